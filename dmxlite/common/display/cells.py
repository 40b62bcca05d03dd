"""Spells the values of Arrow columns for people to read. Text tables and Markdown share it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.common.text_formats import is_table

NULL = "NULL"


@dataclass(frozen=True, eq=False)
class ScalarCells:
    """A column of single values, each spelt as text."""

    name: str
    cells: list[str]
    numeric: bool


@dataclass(frozen=True, eq=False)
class NestedCells:
    """A column of nested tables, whose rows lie one table after another in `columns`."""

    name: str
    columns: list["ColumnCells"]
    spans: list[range]  # For each outer row, its rows in `columns`.
    left_out: list[int]  # For each outer row, how many more it has.


ColumnCells: TypeAlias = ScalarCells | NestedCells


class CellReader(NamedTuple):
    """Turns Arrow columns into cells of text.

    `escape` is applied to all text that came from the user or the data. Each nested table is cut to
    `most_nested_rows`.
    """

    escape: Callable[[str], str]
    most_nested_rows: int | None = None

    def columns(self, rows: pa.Table) -> list[ColumnCells]:
        return self._columns(rows.schema.names, [array.combine_chunks() for array in rows.columns])

    def _columns(self, names: Sequence[str], arrays: Sequence[pa.Array]) -> list[ColumnCells]:
        return [
            (self._nested if is_table(array.type) else self._scalar)(self.escape(name), array)
            for name, array in zip(names, arrays, strict=True)
        ]

    def _scalar(self, name: str, array: pa.Array) -> ScalarCells:
        spell: Callable[[Any], str]
        values = array.to_pylist()
        if pa.types.is_floating(array.type):
            spell = "{:.2f}".format if _are_hundredths(values) else rounded
        elif pa.types.is_integer(array.type):
            spell = str
        else:
            spell = self._text
        cells = [NULL if value is None else spell(value) for value in values]
        return ScalarCells(name, cells, numeric=spell != self._text)

    def _nested(self, name: str, lists: pa.Array) -> NestedCells:
        lengths = [length or 0 for length in lists.value_lengths().to_pylist()]
        if self.most_nested_rows:
            lists = pc.list_slice(lists, 0, self.most_nested_rows)
        shown = [min(length, self.most_nested_rows or length) for length in lengths]
        rows = lists.flatten()
        return NestedCells(
            name,
            self._columns([field.name for field in rows.type], rows.flatten()),
            spans_of(shown),
            [length - count for length, count in zip(lengths, shown, strict=True)],
        )

    def _text(self, value: object) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, datetime) and value.timetz() == time():
            return str(value.date())
        return self.escape(str(value))


def spans_of(lengths: Sequence[int]) -> list[range]:
    """Return consecutive ranges of these lengths, starting from 0."""
    return [range(*ends) for ends in pairwise(accumulate(lengths, initial=0))]


def _are_hundredths(values: Sequence[float | None]) -> bool:
    """Whether these look like prices: two decimals show each exactly, and not all are whole."""
    if any(value and not (abs(value) < 1e15 and round(value, 2) == value) for value in values):
        return False
    return any(value and not value.is_integer() for value in values)


def rounded(value: float) -> str:
    """Spell a float briefly.

    Only a whole number prints without decimals, and only zero prints as 0.
    """
    size = abs(value)
    if value and not 0.001 <= size < 1e15:
        return f"{value:.4g}" if size >= 1 else f"{value:.2e}"
    if value.is_integer():
        return str(int(value))
    return f"{value:.4f}" if size < 1000 else f"{value:.2f}"
