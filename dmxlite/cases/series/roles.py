"""Which of a model's columns hold the time, the name of a series, its values and its inputs."""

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
    "there may be any number of KEYs, and the last two columns may be in a nested table"
)


class Points(NamedTuple):
    """The values of some series, with a row for each key and time, in no order."""

    keys: list[Coded | None]  # Per KEY column; None if the source lacks it.
    times: pa.Array
    columns: dict[str, Stored]  # The values and known inputs that the source has, by name.

    def numbers(self, name: str) -> Floats:
        """Return a continuous column, which is missing throughout if the source lacks it."""
        stored = self.columns.get(name)
        return np.full(len(self.times), np.nan) if stored is None else to_numbers(stored)


@dataclass(frozen=True)
class SeriesColumns:
    """The columns that hold a model's time, its series keys, its values and its known inputs.

    A nested table, if there is one, holds the values and either the time or one of the keys.
    """

    time: ModelColumn
    keys: tuple[ModelColumn, ...]
    values: tuple[ModelColumn, ...]
    inputs: tuple[ModelColumn, ...]
    table: ModelTable | None

    def path(self, column: ModelColumn) -> tuple[str, ...]:
        """Return a column's name, after its table's if it is nested."""
        if self.table and any(column.column is inner.column for inner in self.table.columns):
            return self.table.name, column.name
        return (column.name,)

    def points(self, sample: Sample) -> Points:
        """Read a sample's points."""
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

        def read_key(key: ModelColumn) -> Coded | None:
            if isinstance(stored := read(key), pa.Array):
                reader = ColumnReader(replace(key.renamed, content=ContentType.DISCRETE))
                reader.add(stored)
                stored = reader.finish()
            return stored

        found = ((column.name, read(column)) for column in (*self.values, *self.inputs))
        return Points(
            [*map(read_key, self.keys)],
            to_arrow(read(self.time), range(len(cases))),
            {name: stored for name, stored in found if stored is not None},
        )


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
    inputs = [used for used in (*scalars, *inner) if _is_known_input(used)]
    values = _series_among(scalars)
    if table and values:
        raise BindError(
            f"{bracket(values[0].name)} must be in {bracket(table.name)}, with the other series",
            hint=_SHAPES,
        )
    if table:
        values = _series_among(inner)
        if table.is_target and not any(used.is_target for used in values):
            values = [replace(used, is_target=True) for used in values]
    values = [used for used in values if used.is_attribute]
    if not any(used.is_target for used in values):
        raise BindError("a time series model needs a CONTINUOUS column to predict", hint=_SHAPES)
    return SeriesColumns(times[0], tuple(keys), tuple(values), tuple(inputs), table)


def check_series_columns(columns: Sequence[ModelColumn | ModelTable]) -> None:
    """Raise BindError if a new model's columns describe no series, or some could not be used."""
    roles = find_series_columns(columns)
    named: set[str] = set()
    for used in (*roles.keys, *roles.values, *roles.inputs):
        if used.name.lower() in named:
            raise BindError(
                f"{bracket(used.name)} names both a nested column and one of the case",
                hint="give one of them another name",
            )
        named.add(used.name.lower())
    scalars = [used for used in columns if isinstance(used, ModelColumn)]
    for used in (*scalars, *(roles.table.columns if roles.table else ())):
        name, column = bracket(used.name), used.column
        if column.existence_only and not column.content.is_key:
            raise BindError(f"a time series model cannot use {name}, which is MODEL_EXISTENCE_ONLY")
        if column.content is ContentType.DISCRETE and not _is_known_input(used):
            raise BindError(
                f"{name} is DISCRETE, so it cannot be a series",
                hint="if its future values are known, as a promotion's are, mark it REGRESSOR "
                "and do not predict it; if it names the series, make it a KEY",
            )


def _is_known_input(used: ModelColumn) -> bool:
    return used.column.is_regressor and not used.is_target


def _series_among(columns: Sequence[ModelColumn]) -> list[ModelColumn]:
    continuous = _with_content(columns, ContentType.CONTINUOUS)
    return [used for used in continuous if not _is_known_input(used)]


def _with_content(columns: Sequence[ModelColumn], content: ContentType) -> list[ModelColumn]:
    return [used for used in columns if used.column.content is content]
