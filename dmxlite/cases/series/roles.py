"""Which of a model's columns hold the time, the name of a series and its values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
import pyarrow as pa

from dmxlite.cases.fitting import Sample
from dmxlite.cases.reading import ColumnReader
from dmxlite.cases.schema import ContentType, ModelColumn, ModelTable
from dmxlite.cases.store import Coded, NestedRows, Stored, take, to_arrow, to_numbers
from dmxlite.common.arrays import Floats, as_indices, owners_of, select_lists
from dmxlite.errors import BindError, bracket

_SHAPES = (
    "write (Region TEXT KEY, Month DATE KEY TIME, Sales DOUBLE CONTINUOUS PREDICT); "
    "the KEY is optional, and the last two may be in a nested table"
)


class Points(NamedTuple):
    """The values of some series, with a row for each key and time, in no order."""

    keys: Coded | None
    times: pa.Array
    values: list[Floats]  # Per value column.


@dataclass(frozen=True)
class SeriesColumns:
    """The columns that hold a model's time, its series key and its values.

    A nested table, if there is one, holds the values and either the time or the key.
    """

    time: ModelColumn
    key: ModelColumn | None
    values: tuple[ModelColumn, ...]
    table: ModelTable | None

    def path(self, column: ModelColumn) -> tuple[str, ...]:
        """Return a column's name, after its table's if it is nested."""
        if self.table and column is not self.table.key and column.column.content.is_key:
            return (column.name,)
        return (self.table.name, column.name) if self.table else (column.name,)

    def points(self, sample: Sample) -> Points:
        """Read a sample's points.

        A value column that the sample lacks is missing throughout. If it lacks the key, `keys` is
        None.
        """
        cases, nested = sample.rows, None
        if self.table:
            nested = cast(NestedRows, sample.columns[self.table.name])
            offsets, rows = select_lists(nested.offsets, cases)
            cases = as_indices(cases)[owners_of(offsets)]

        def read(column: ModelColumn) -> Stored | None:
            if nested and len(self.path(column)) > 1:
                inner = nested.columns.get(column.name)
                return None if inner is None else take(inner, rows)
            stored = sample.columns.get(column.name)
            return None if stored is None else take(stored, cases)

        keys = read(self.key) if self.key else None
        if self.key and isinstance(keys, pa.Array):
            reader = ColumnReader(replace(self.key.renamed, content=ContentType.DISCRETE))
            reader.add(keys)
            keys = reader.finish()
        values = [
            np.full(len(cases), np.nan) if stored is None else to_numbers(stored)
            for stored in map(read, self.values)
        ]
        return Points(keys, to_arrow(read(self.time), range(len(cases))), values)


def find_series_columns(columns: Sequence[ModelColumn | ModelTable]) -> SeriesColumns:
    """Give each of a model's columns its role, or raise BindError if they describe no series."""
    scalars = [used for used in columns if isinstance(used, ModelColumn)]
    tables = [used for used in columns if isinstance(used, ModelTable)]
    if len(tables) > 1:
        raise BindError("a time series model can use only one nested table", hint=_SHAPES)
    table = tables[0] if tables else None
    inner = list(table.columns) if table else []
    times = _with_content([*scalars, *inner], ContentType.KEY_TIME)
    keys = _with_content([*scalars, *inner], ContentType.KEY)
    if len(times) != 1:
        raise BindError("a time series model needs exactly one KEY TIME column", hint=_SHAPES)
    if len(keys) > 1:
        raise BindError(
            f"{bracket(keys[0].name)} and {bracket(keys[1].name)} cannot both name the series",
            hint="join them into one KEY in the source query",
        )
    values = _with_content(scalars, ContentType.CONTINUOUS)
    if table and values:
        raise BindError(
            f"{bracket(values[0].name)} must be in {bracket(table.name)}, with the other series",
            hint=_SHAPES,
        )
    if table:
        values = _with_content(inner, ContentType.CONTINUOUS)
        if table.is_target and not any(used.is_target for used in values):
            values = [replace(used, is_target=True) for used in values]
    values = [used for used in values if used.is_attribute]
    if not any(used.is_target for used in values):
        raise BindError("a time series model needs a CONTINUOUS column to predict", hint=_SHAPES)
    return SeriesColumns(times[0], keys[0] if keys else None, tuple(values), table)


def _with_content(columns: Sequence[ModelColumn], content: ContentType) -> list[ModelColumn]:
    return [used for used in columns if used.column.content is content]
