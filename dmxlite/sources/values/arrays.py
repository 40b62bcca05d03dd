"""Converts Arrow's many layouts to the few that the engine computes on."""

from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.conversion import without_nan
from dmxlite.common.arrays import lengths_of, offsets_of
from dmxlite.limits import MOST_CELLS_PER_VALUE, MOST_EMPTY_CELLS

if TYPE_CHECKING:
    import pandas as pd

PERIOD = "pandas.period"
_LISTS = (
    pa.ListType,
    pa.LargeListType,
    pa.FixedSizeListType,
    pa.ListViewType,
    pa.LargeListViewType,
)


def plain_array(values: pa.Array, name: str) -> pa.Array:
    """Return the same values in a plain layout: NaN as null, no views, and any list as a nested
    table.

    `name` names the one column of a list of single values.
    """
    given = values.type
    if pa.types.is_floating(given):
        return without_nan(values.cast(pa.float32()) if given == pa.float16() else values)
    if given == pa.string_view():
        return values.cast(pa.large_string())
    if isinstance(given, pa.BaseExtensionType):
        if given.extension_name == PERIOD:
            return spelt_periods(values.to_pandas().array)
        spelt = [None if value is None else str(value) for value in values.to_pylist()]
        return pa.array(spelt, pa.string())
    if pa.types.is_dictionary(given):
        distinct = plain_array(values.dictionary, name)
        indices = values.indices
        if distinct.null_count:
            indices = pc.if_else(distinct.is_valid().take(indices), indices, None)
        return pa.DictionaryArray.from_arrays(indices, distinct, safe=False)
    if pa.types.is_run_end_encoded(given):
        return plain_array(pc.run_end_decode(values), name)
    if pa.types.is_map(given):
        return _nested_table(values.cast(pa.list_(given.field(0))), name)
    return _nested_table(values, name) if isinstance(values.type, _LISTS) else values


def spelt_periods(periods: "pd.arrays.PeriodArray") -> pa.Array:
    """Spell pandas' periods as text that reads as their first day.

    Months and calendar quarters keep their own spelling, and others get that day's.
    """
    is_own = periods.freqstr in ("M", "Q-DEC")
    spelt = periods.astype(str) if is_own else periods.to_timestamp().astype(str)
    return pa.array(list(spelt), pa.string(), mask=periods.isna(), from_pandas=True)


def plain_batch(batch: pa.RecordBatch, names: list[str]) -> pa.RecordBatch:
    """Apply `plain_array` to each column, and give the columns these names."""
    return pa.record_batch(list(map(plain_array, batch.columns, names)), names=names)


def is_text(arrow_type: pa.DataType | None) -> bool:
    """Whether a type is that of text, be it plain or a dictionary."""
    if arrow_type is not None and pa.types.is_dictionary(arrow_type):
        arrow_type = arrow_type.value_type
    return arrow_type in (pa.string(), pa.large_string())


def is_too_sparse(cells: int, filled: int, most_empty: int = MOST_EMPTY_CELLS) -> bool:
    """Whether a table with so few cells filled would take memory out of proportion to them."""
    return cells > most_empty + MOST_CELLS_PER_VALUE * filled


def _nested_table(lists: pa.Array, name: str) -> pa.Array:
    rows = lists.flatten()
    if pa.types.is_struct(rows.type):
        names, columns = [field.name for field in rows.type], rows.flatten()
    else:
        names, columns = [name], [rows]
    plain = pa.StructArray.from_arrays(list(map(plain_array, columns, names)), names)
    return pa.ListArray.from_arrays(offsets_of(lengths_of(lists)), plain)
