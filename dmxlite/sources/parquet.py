"""Parquet files, read a batch at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from dmxlite.errors import OperationalError
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import thread_count
from dmxlite.sources.arrays import empty_batch, plain_batch
from dmxlite.sources.rows import Rows
from dmxlite.sources.tables import Table
from dmxlite.sources.text import reading

_BATCH_ROWS = 1 << 17
# How pandas saves an index that has no name.
_UNNAMED_INDEX = "__index_level_"


class ParquetTable(Table):
    def __init__(self, path: Path) -> None:
        self._path = path
        with _opened(path) as file:
            self._fields = [f for f in file.schema_arrow if not f.name.startswith(_UNNAMED_INDEX)]
        self.names = [field.name for field in self._fields]

    def rows(self, columns: Sequence[int]) -> Rows:
        return _ParquetRows(self._path, pa.schema([self._fields[column] for column in columns]))


class _ParquetRows(Rows):
    def __init__(self, path: Path, stored: pa.Schema) -> None:
        self._path = path
        self._stored = stored
        self.schema = plain_batch(empty_batch(stored), stored.names).schema

    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        names = self._stored.names
        with _opened(self._path) as file:
            if not set(self._stored) <= set(file.schema_arrow):
                raise OperationalError(f"the columns of {self._path} changed after the query began")
            columns = list(dict.fromkeys(names))
            for batch in file.iter_batches(_BATCH_ROWS, None, columns, thread_count() > 1):
                monitor.check()
                yield plain_batch(batch.select(names), names)


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with reading(path), pa.OSFile(str(path)) as source:
            yield pq.ParquetFile(source)
    except (pa.ArrowException, KeyError) as error:
        raise OperationalError(f"cannot read {path} as Parquet: {error}") from None
