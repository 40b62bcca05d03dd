"""Sorting rows by several columns, for ORDER BY in DMX and in a source's query."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.common.arrays import Indices


def stable_order(keys: Iterable[tuple[pa.Array | pa.ChunkedArray, bool]]) -> Indices:
    """Return the rows' positions in sorted order. A key is a column and whether it descends.

    NULL is the lowest value, and rows that tie keep their order. Text is compared exactly, so a
    caller that ignores letter case lowers it first.
    """
    columns, directions = [], []
    for values, descending in keys:
        # Arrow puts NULL at the same end in either direction.
        parts = [pc.is_valid(values), values] if values.null_count else [values]
        columns += parts
        directions += ["descending" if descending else "ascending"] * len(parts)
    names = [str(position) for position in range(len(columns))]
    order = pc.sort_indices(pa.table(columns, names), list(zip(names, directions, strict=True)))
    return np.asarray(order.to_numpy(), dtype=np.int64)
