"""Writing a Parquet file, a batch at a time."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dmxlite.cases.schema import DataType
from dmxlite.errors import DataError, bracket
from dmxlite.sources.files.parquet import batches_of, open_parquet
from dmxlite.sources.writers.targets import Batches, FileCopy, appended_order

# Keys and chances seldom repeat, and the writer's search for repeats is slow: it gives up here.
_DICTIONARY_BYTES = 1 << 15
# Arithmetic leaves this much in a number's last digits: 0.1 * 3 is 0.30000000000000004.
_RELATIVE_NOISE = 1e-15


def write_parquet(stream: BinaryIO, copy: FileCopy) -> None:
    """Write a Parquet file.

    To append, the old rows are written again, and the new take their types.
    """
    stored, batches, path = copy.schema, copy.batches, copy.path
    if copy.appends:
        with open_parquet(path) as file:
            stored = file.schema_arrow
        order = appended_order(copy.schema, stored.names, path)
        batches = chain(_stored_batches(path), _appended(batches, order, stored, path))
    with pq.ParquetWriter(stream, stored, dictionary_pagesize_limit=_DICTIONARY_BYTES) as writer:
        for batch in batches:
            writer.write_batch(batch)


def _stored_batches(path: Path) -> Iterator[pa.RecordBatch]:
    with open_parquet(path) as file:
        yield from batches_of(file, range(file.num_row_groups), None)


def _appended(batches: Batches, order: list[int], stored: pa.Schema, path: Path) -> Batches:
    """Yield the batches in the file's column order and types."""

    def cast(values: pa.Array, field: pa.Field) -> pa.Array:
        # Arrow would also turn numbers into truth values, and drop a nested table's columns.
        if _shape(values.type) == _shape(field.type) or values.null_count == len(values):
            with suppress(pa.ArrowException):
                held = values.cast(field.type)
                if (field.nullable or not values.null_count) and _are_same(values, held):
                    return held
        raise DataError(
            f"cannot append to {path}: its column {bracket(field.name)} is {field.type}, "
            "which cannot hold the query's values",
            hint="round or convert them in the query, or copy to a new file",
        )

    for batch in batches:
        yield pa.record_batch(list(map(cast, batch.select(order).columns, stored)), schema=stored)


def _are_same(values: pa.Array, held: pa.Array) -> bool:
    """Whether a cast kept every value. Arrow rounds numbers and cuts off times without a word."""
    if values.type == held.type or values.null_count == len(values):
        return True
    if pa.types.is_list(values.type):
        return all(map(_are_same, values.flatten().flatten(), held.flatten().flatten()))
    if pa.types.is_floating(held.type) or pa.types.is_decimal(held.type):
        # Single precision holds 0.1 as well as double does, so compare the digits.
        held, values = held.cast(pa.string()).cast(pa.float64()), values.cast(pa.float64())
        return np.allclose(held, values, rtol=_RELATIVE_NOISE, atol=0, equal_nan=True)
    return bool(values.equals(held.cast(values.type)))


def _shape(kind: pa.DataType) -> object:
    """Return what two types must share for a cast between them to make sense."""
    if pa.types.is_list(kind) and pa.types.is_struct(kind.value_type):
        return [(field.name, _shape(field.type)) for field in kind.value_type]
    return DataType.DOUBLE if pa.types.is_integer(kind) else DataType.of_arrow(kind)
