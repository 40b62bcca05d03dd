"""Parquet files, read and written a batch at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from dmxlite.cases.datatypes import DataType
from dmxlite.errors import DataError, OperationalError, bracket
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import thread_count
from dmxlite.sources.arrays import empty_batch, plain_batch
from dmxlite.sources.rows import Rows
from dmxlite.sources.tables import Table
from dmxlite.sources.targets import Batches, appended_order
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
            batches = file.iter_batches(_BATCH_ROWS, None, columns, thread_count() > 1)
            for batch in monitor.tracked("reading rows", batches, file.metadata.num_rows, len):
                yield plain_batch(batch.select(names), names)


def write_parquet(stream: BinaryIO, schema: pa.Schema, batches: Batches, old: Path | None) -> None:
    stored = schema
    if old:
        with _opened(old) as file:
            stored = file.schema_arrow
        batches = chain(
            _stored_batches(old),
            _appended(batches, appended_order(schema, stored.names, old), stored, old),
        )
    with pq.ParquetWriter(stream, stored) as writer:
        for batch in batches:
            writer.write_batch(batch)


def _stored_batches(path: Path) -> Iterator[pa.RecordBatch]:
    with _opened(path) as file:
        yield from file.iter_batches(_BATCH_ROWS)


def _appended(batches: Batches, order: list[int], stored: pa.Schema, path: Path) -> Batches:
    """The batches in the file's column order and types."""

    def cast(values: pa.Array, field: pa.Field) -> pa.Array:
        # Arrow would also turn numbers into truth values, and drop a nested table's columns.
        if _shape(values.type) == _shape(field.type) or values.null_count == len(values):
            with suppress(pa.ArrowException):
                if field.nullable or not values.null_count:
                    return values.cast(field.type)
        raise DataError(
            f"cannot append to {path}: its column {bracket(field.name)} is {field.type}, "
            "which cannot hold the query's values"
        )

    for batch in batches:
        yield pa.record_batch(list(map(cast, batch.select(order).columns, stored)), schema=stored)


def _shape(kind: pa.DataType) -> object:
    if pa.types.is_list(kind) and pa.types.is_struct(kind.value_type):
        return [(field.name, _shape(field.type)) for field in kind.value_type]
    return DataType.DOUBLE if pa.types.is_integer(kind) else DataType.of_arrow(kind)


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with reading(path), pa.OSFile(str(path)) as source:
            yield pq.ParquetFile(source)
    except (pa.ArrowException, KeyError) as error:
        raise OperationalError(f"cannot read {path} as Parquet: {error}") from None
