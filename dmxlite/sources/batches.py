"""Joins Arrow batches, and sets them aside to be read again."""

import sys
from collections.abc import Iterable, Iterator

import pyarrow as pa

from dmxlite.runtime.spill import SpillFile, spill_limit

# A database is slower than a disk, so to hold more of its rows would save no time.
DATABASE_BYTES = 64 << 20
_GATHERED_BYTES = 8 << 20


def empty_batch(schema: pa.Schema) -> pa.RecordBatch:
    """Return a batch that has this schema and no rows."""
    return pa.record_batch([pa.nulls(0, field.type) for field in schema], schema=schema)


def one_batch(batches: list[pa.RecordBatch], schema: pa.Schema) -> pa.RecordBatch:
    """Join batches into one. A single batch is not copied."""
    if len(batches) > 1:
        return pa.concat_batches(batches)
    return batches[0] if batches else empty_batch(schema)


def gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Join small batches that follow one another and have one schema.

    Each batch costs its reader some work for each column, however few its rows.
    """
    waiting: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        size += batch.nbytes
        if waiting and (size > _GATHERED_BYTES or batch.schema != waiting[0].schema):
            yield one_batch(waiting, waiting[0].schema)
            waiting, size = [], batch.nbytes
        waiting.append(batch)
    if waiting:
        yield one_batch(waiting, waiting[0].schema)


def set_aside(
    batches: Iterable[pa.RecordBatch], most_bytes: int = sys.maxsize
) -> list[pa.RecordBatch]:
    """Read all the batches now, and return them as a list that can be read again.

    Those past `most_bytes` or the spill limit go to a spill file, and are read from disk as they
    are used.
    """
    held, places, bytes_left = [], [], min(most_bytes, spill_limit())
    with SpillFile() as file:
        for batch in batches:
            if bytes_left < 0:
                places.append((file.append(batch.serialize()), batch.schema))
            else:
                held.append(batch)
                bytes_left -= batch.nbytes
        data = pa.py_buffer(file.mapped())
    return held + [pa.ipc.read_record_batch(data[place], schema) for place, schema in places]


def is_spilled(batches: Iterable[pa.RecordBatch]) -> bool:
    """Whether these batches are larger than the spill limit."""
    return sum(batch.nbytes for batch in batches) > spill_limit()
