"""Converts Python objects, as in a DataFrame's cells or parsed JSON, to Arrow columns."""

from collections import Counter
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from dmxlite.cases.schema import spell
from dmxlite.errors import DataError, bracket
from dmxlite.sources.values.arrays import is_too_sparse

if TYPE_CHECKING:
    pass

SPARSE_HINT = 'keep items as values in a list, such as [{"Item": "tea", "Quantity": 2}]'
_LISTS = (list, tuple, set, frozenset, np.ndarray)


def from_objects(objects: list[Any], name: str) -> pa.Array:
    """Convert Python values to one column: in their own type if they share one, and else as text.

    Lists become nested tables. `name` is the column's.
    """
    import pandas as pd

    kinds = set(map(type, objects))
    if any(issubclass(kind, _LISTS) for kind in kinds):
        return _nested_tables(objects, name)
    missing = pd.isna(np.fromiter(objects, dtype=object, count=len(objects)))
    if missing.any():
        objects = [None if gap else value for value, gap in zip(objects, missing, strict=True)]
        kinds = set(map(type, objects))
    kinds.discard(type(None))
    if kinds == {dict}:
        _require_shared_keys(list(filter(None, objects)), name)
    # Arrow would take some mixtures by changing values: True to 1.0, or a time to its day.
    if len(kinds) <= 1 or all(map(_is_number, kinds)):
        with suppress(pa.ArrowException, TypeError, OverflowError):
            return pa.array(objects)
    return pa.array([None if value is None else spell(value) for value in objects], pa.string())


def _is_number(kind: type) -> bool:
    return kind is not bool and issubclass(kind, int | float | np.integer | np.floating)


def _nested_tables(cells: list[Any], name: str) -> pa.Array:
    tables = [_nested_rows(cell, name, row) for row, cell in enumerate(cells)]
    offsets = pa.array(np.cumsum([0, *map(len, tables)]), pa.int32())
    rows = list(chain.from_iterable(tables))
    if not any(isinstance(row, dict) for row in rows):
        return pa.ListArray.from_arrays(offsets, from_objects(rows, name))
    if not all(isinstance(row, dict) for row in rows):
        raise DataError(f"the lists in column {bracket(name)} mix dicts with other values")
    _require_shared_keys(rows, name)
    # INSERT goes by position, so the columns' order must not be that of whichever row is first.
    orders = Counter(map(tuple, rows))
    ranked = sorted(orders, key=lambda order: (-len(order), -orders[order], [*map(str, order)]))
    keys = list(dict.fromkeys(chain.from_iterable(ranked))) or [name]
    columns = [from_objects([row.get(key) for row in rows], str(key)) for key in keys]
    return pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays(columns, map(str, keys)))


def _require_shared_keys(rows: list[dict[Any, Any]], name: str) -> None:
    """Refuse dicts whose keys vary so much that a column for each would be nearly empty."""
    key_count = len(set(chain.from_iterable(rows)))
    if is_too_sparse(key_count * len(rows), sum(map(len, rows))):
        raise DataError(
            f"column {bracket(name)} has {key_count:,} different keys in {len(rows):,} objects, "
            "which is too sparse to read as a column for each key",
            hint=SPARSE_HINT,
        )


def _nested_rows(cell: Any, name: str, row: int) -> list[Any]:
    import pandas as pd

    if isinstance(cell, _LISTS):
        return list(cell)
    if pd.isna(cell) is True:
        return []
    raise DataError(
        f"column {bracket(name)}, row {row + 1:,}: {cell!r} is not a list, as other rows are",
        hint="a nested table is a list of dicts, or of single values, in every row",
    )
