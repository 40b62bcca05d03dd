"""FLATTENED: nested tables become `outer.inner` columns."""

import numpy as np
import pyarrow as pa

from dmxlite.cases.arrays import offsets_of, owners_of


def flatten(batch: pa.RecordBatch) -> pa.RecordBatch:
    """One row per nested row. Several tables are stacked; a row with no nested row still shows."""
    lengths = {
        position: values.value_lengths().fill_null(0).to_numpy()
        for position, values in enumerate(batch.columns)
        if pa.types.is_list(values.type)
    }
    if not lengths:
        return batch
    offsets = offsets_of(np.maximum(sum(lengths.values()), 1))
    outer_rows = pa.array(owners_of(offsets))
    next_free = offsets[:-1].copy()
    names, columns = [], []
    for position, (name, values) in enumerate(zip(batch.schema.names, batch.columns, strict=True)):
        if position not in lengths:
            names.append(name)
            columns.append(values.take(outer_rows))
            continue
        rows = values.flatten()
        if len(rows) < len(outer_rows):
            nested_rows = np.arange(len(rows))
            shifts = next_free - offsets_of(lengths[position])[:-1]
            sources = np.full(len(outer_rows), -1)
            sources[nested_rows + np.repeat(shifts, lengths[position])] = nested_rows
            rows = rows.take(pa.array(sources, mask=sources < 0))
        next_free += lengths[position]
        names += [f"{name}.{field.name}" for field in rows.type]
        columns += rows.flatten()
    return flatten(pa.RecordBatch.from_arrays(columns, names))


def flatten_schema(schema: pa.Schema) -> pa.Schema:
    empty = [pa.array([], field.type) for field in schema]
    return flatten(pa.RecordBatch.from_arrays(empty, schema=schema)).schema
