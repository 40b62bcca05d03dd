"""Reads an Arrow stream as a table, as its rows are needed."""

from collections.abc import Iterator, Sequence
from itertools import count
from threading import Lock
from typing import TYPE_CHECKING

import pyarrow as pa

from dmxlite.errors import DataError, InterfaceError, OperationalError
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.batches import empty_batch
from dmxlite.sources.rows import Rows, SourceTable
from dmxlite.sources.values.arrays import plain_batch

if TYPE_CHECKING:
    pass

_KEPT_BYTES = 64 << 20


class StreamTable(SourceTable):
    """A stream of batches, which cannot be rewound.

    Its first batches are kept, so that a query may scan a short stream more than once.
    """

    def __init__(self, reader: pa.RecordBatchReader) -> None:
        self.names = reader.schema.names
        self._reader = reader
        self._kept: list[pa.RecordBatch] = []
        self._batch_count = self._byte_count = 0
        self._lock = Lock()

    def rows(self, columns: Sequence[int]) -> Rows:
        return _StreamRows(self, self._reader.schema, list(columns))

    def batch(self, number: int) -> pa.RecordBatch | None:
        """Return the batch of this number, reading it if it is the next. None marks the end."""
        with self._lock:
            if number == self._batch_count:
                return self._next()
            if number < len(self._kept):
                return self._kept[number]
        raise InterfaceError(
            f"the query reads a stream twice, but only its first {_KEPT_BYTES >> 20} MB are kept",
            hint="pass a table, such as reader.read_all(), or write the rows to a Parquet file",
        )

    def _next(self) -> pa.RecordBatch | None:
        try:
            batch = next(self._reader, None)
        except Exception as error:  # A reader may run any code.
            reason = str(error).partition(". Detail: ")[0]  # A Python traceback follows.
            raise OperationalError(f"the stream of rows failed: {reason}") from None
        if batch is not None:
            self._batch_count += 1
            self._byte_count += batch.nbytes
            if self._byte_count <= _KEPT_BYTES:
                self._kept.append(batch)
        return batch


class _StreamRows(Rows):
    def __init__(self, table: StreamTable, given: pa.Schema, columns: list[int]) -> None:
        self._table = table
        self._columns = columns
        self.schema = self._chosen(empty_batch(given)).schema

    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        for number in count():
            monitor.check()
            if (batch := self._table.batch(number)) is None:
                return
            yield self._chosen(batch)

    def _chosen(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        chosen = batch.select(self._columns)
        try:
            return plain_batch(chosen, chosen.schema.names)
        except (pa.ArrowException, UnicodeError) as error:
            raise DataError(f"the stream's rows cannot be read: {error}") from None
