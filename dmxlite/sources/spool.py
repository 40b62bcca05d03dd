"""Batches set aside to be read again: in memory, or in a temporary file if they are many."""

import weakref
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile
from threading import Lock

import pyarrow as pa

from dmxlite.errors import OperationalError

_MEMORY_BYTES = 64 << 20


class Spool:
    """The batches may differ in their types."""

    def __init__(self, batches: Iterable[pa.RecordBatch]) -> None:
        self._file = SpooledTemporaryFile(_MEMORY_BYTES)  # noqa: SIM115 (it lives as long as self)
        weakref.finalize(self, self._file.close)
        self._lock = Lock()
        self._parts = [self._written(batch) for batch in batches]

    def _written(self, batch: pa.RecordBatch) -> tuple[pa.Schema, int, int]:
        try:
            return batch.schema, self._file.tell(), self._file.write(batch.serialize())
        except OSError as error:
            raise OperationalError(
                f"cannot keep rows in the temporary folder: {error.strerror}",
                hint="free some space there, or set TMPDIR to another folder",
            ) from None

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        for schema, start, size in self._parts:
            with self._lock:
                self._file.seek(start)
                data = self._file.read(size)
            yield pa.ipc.read_record_batch(pa.py_buffer(data), schema)
