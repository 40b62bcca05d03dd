"""SELECT FLATTENED: turns nested tables into plain columns named `outer.inner`."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.common.arrays import lengths_of, offsets_of


def flatten(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Return a row for each nested row, repeating the outer values.

    The rows of several tables are stacked one below another. An outer row that has no nested row
    still appears once.
    """
    lengths = {
        position: lengths_of(values)
        for position, values in enumerate(batch.columns)
        if pa.types.is_list(values.type)
    }
    if not lengths:
        return batch
    row_counts = np.maximum(sum(lengths.values()), 1)
    next_free = offsets_of(row_counts)
    row_count, next_free = next_free[-1], next_free[:-1]
    outer_rows = cache(lambda: np.repeat(np.arange(len(batch)), row_counts))
    names, columns = [], []
    for position, (name, values) in enumerate(zip(batch.schema.names, batch.columns, strict=True)):
        if position not in lengths:
            names.append(name)
            columns.append(pc.take(values, outer_rows(), boundscheck=False))
            continue
        rows = values.flatten()
        if len(rows) < row_count:
            nested_rows = np.arange(len(rows))
            shifts = next_free - offsets_of(lengths[position])[:-1]
            sources = np.full(row_count, -1)
            sources[nested_rows + np.repeat(shifts, lengths[position])] = nested_rows
            rows = rows.take(pa.array(sources, mask=sources < 0))
        next_free += lengths[position]
        names += [f"{name}.{field.name}" for field in rows.type]
        columns += rows.flatten()
    return flatten(pa.RecordBatch.from_arrays(columns, names))


def flatten_schema(schema: pa.Schema) -> pa.Schema:
    """Return the schema that `flatten` gives to batches of this schema."""
    empty = [pa.array([], field.type) for field in schema]
    return flatten(pa.RecordBatch.from_arrays(empty, schema=schema)).schema
