"""Batches of rows whose columns are computed only when an expression reads them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from dmxlite.common.arrays import Indices, Selection, as_indices, owners_of, select_lists


def _itself(data: object) -> object:
    return data


class _Memo(dict[Hashable, Any]):
    def __init__(self, load: Callable[[Any], Any]) -> None:
        self._load = load

    def __missing__(self, key: Hashable) -> Any:
        self[key] = value = self._load(key)
        return value


@dataclass(frozen=True)
class Deferred:
    """A value that is cheaper to compute for a few rows than for all."""

    everything: Callable[[], "Value"]
    take: Callable[[Indices], "Value"]


@dataclass(slots=True)
class Frame:
    """Some rows of a batch. Within a sub-select, `outer` has each row's enclosing row."""

    whole: dict[Hashable, Any]  # Values for the whole batch, by key.
    length: int
    rows: Indices | None = None  # None: all of the batch.
    outer: "Frame | None" = None

    @staticmethod
    def of(length: int, load: Callable[[Any], Any]) -> "Frame":
        return Frame(_Memo(load), length)

    @staticmethod
    def over(length: int, data: object) -> "Frame":
        """A frame whose keys are functions of `data`."""
        return Frame.of(length, lambda reader: reader(data))

    def read(self, key: Hashable) -> "Value":
        value = self.whole[key]
        if self.rows is not None:
            return value.take(self.rows)
        return value.everything() if type(value) is Deferred else value

    def take(self, positions: Selection) -> "Frame":
        if isinstance(positions, range) and len(positions) == self.length:
            return self
        chosen = as_indices(positions)
        rows = chosen if self.rows is None else self.rows[chosen]
        return Frame(self.whole, len(chosen), rows, self.outer and self.outer.take(chosen))

    @property
    def data(self) -> Any:
        """What the keys are functions of."""
        return self.whole[_itself]

    @property
    def outermost(self) -> "Frame":
        return self.outer.outermost if self.outer else self

    @property
    def positions(self) -> Indices:
        return np.arange(self.length) if self.rows is None else self.rows


@dataclass(slots=True)
class TableColumn:
    """A column of tables. The keys of `rows` are the positions of the table's columns."""

    offsets: Indices
    rows: Frame

    def take(self, positions: Indices) -> "TableColumn":
        offsets, rows = select_lists(self.offsets, positions)
        return TableColumn(offsets, self.rows.take(rows))

    def within(self, outer: Frame) -> Frame:
        """The nested rows, each able to see the row that holds it."""
        inner = self.rows
        return Frame(inner.whole, inner.length, inner.rows, outer.take(owners_of(self.offsets)))


# An Arrow array or a `TableColumn`; the expression's type says which.
Value: TypeAlias = Any
