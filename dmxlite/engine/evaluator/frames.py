"""Frames: batches of rows whose columns are worked out when an expression first reads them.

An expression gets a column from a frame in one of two ways. `Frame.read` takes a column's
position. `Frame.compute` takes a function of the frame's *subject*, which is the object that the
rows stand for, such as a batch of cases that a model can be asked about.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from dmxlite.common.arrays import Indices, Mask, Selection, as_indices, owners_of, select_lists
from dmxlite.errors import DataError

_Subject = TypeVar("_Subject")
# A column: one of single values, or one of nested tables. The expression's type says which.
Value: TypeAlias = "pa.Array | TableColumn"


class Suspects(NamedTuple):
    """Some of the rows that one run of IsError asks about."""

    asker: object
    rows: Indices

    def take(self, positions: Indices | Mask) -> "Suspects":
        """Return those at some positions."""
        return Suspects(self.asker, self.rows[positions])


class FailedRowsError(DataError):
    """Tells IsError of rows that are sure to fail. Others may fail too."""

    def __init__(self, suspects: Suspects) -> None:
        super().__init__("some rows have no value")
        self.suspects = suspects


@dataclass(slots=True)
class Frame:
    """Some rows of a batch.

    The frames that `take` makes share the batch's columns, so each is worked out only once.
    """

    columns: Mapping[int, "Value | Deferred"]  # Those of the whole batch, by position.
    length: int
    subject: object = None
    rows: Indices | None = None  # Which of the batch's rows these are. None means all.
    find_outer: "Callable[[], Frame] | None" = None  # Few sub-selects read `outer`, so it waits.
    computed: dict[Hashable, Value] = field(default_factory=dict)  # What `compute` has found.
    suspects: Suspects | None = None  # Within IsError, the row that fails if each of these does.

    @staticmethod
    def of(
        length: int, load: Callable[[int], "Value | Deferred"], subject: object = None
    ) -> "Frame":
        """Make a frame that calls `load` with a column's position when it is first read."""
        return Frame(_LazyColumns(load), length, subject)

    @staticmethod
    def over(length: int, subject: object) -> "Frame":
        """Make a frame whose columns are all computed from its subject."""
        return Frame({}, length, subject)

    def read(self, position: int) -> Value:
        """Return these rows of the column at a position."""
        value = self.columns[position]
        if self.rows is not None:
            return value.take(self.rows)
        return value.everything() if isinstance(value, Deferred) else value

    def compute(self, kind: type[_Subject], function: Callable[[_Subject], Value]) -> Value:
        """Return these rows of the column that `function` makes from the subject."""
        if (value := self.computed.get(function)) is None:
            value = self.computed[function] = function(self.subject_as(kind))
        return value if self.rows is None else value.take(self.rows)

    def subject_as(self, kind: type[_Subject]) -> _Subject:
        """Return the subject. Binding has made sure that it is of this class."""
        assert isinstance(self.subject, kind)
        return self.subject

    def take(self, positions: Selection) -> "Frame":
        """Return a frame of some of these rows. No column is copied until it is read."""
        if isinstance(positions, range) and len(positions) == self.length:
            return self
        chosen = as_indices(positions)
        rows = chosen if self.rows is None else self.rows[chosen]
        outer = self._changed_outer(lambda outer: outer.take(chosen))
        suspects = self.suspects and self.suspects.take(chosen)
        return Frame(self.columns, len(chosen), self.subject, rows, outer, self.computed, suspects)

    def suspected(self, suspects: Suspects) -> "Frame":
        """Return the same rows, for IsError to evaluate its argument on."""
        outer = self._changed_outer(lambda outer: outer.suspected(suspects))
        return replace(self, suspects=suspects, find_outer=outer)

    def blame(self, failing: Callable[[], Mask]) -> None:
        """Within IsError, raise an error that names the failing rows. Elsewhere, do nothing.

        An operation calls this just before it raises its own error.
        """
        if self.suspects:
            raise FailedRowsError(self.suspects.take(np.broadcast_to(failing(), self.length)))

    def _changed_outer(self, change: "Callable[[Frame], Frame]") -> "Callable[[], Frame] | None":
        find = self.find_outer
        return cache(lambda: change(find())) if find else None

    @property
    def outer(self) -> "Frame | None":
        """Within a sub-select, the row that encloses each of these."""
        return self.find_outer() if self.find_outer else None

    @property
    def outermost(self) -> "Frame":
        """The row of the outermost query that encloses each of these rows."""
        return self.outer.outermost if self.outer else self

    @property
    def positions(self) -> Indices:
        """Each row's position in the whole batch."""
        return np.arange(self.length) if self.rows is None else self.rows


@dataclass(slots=True)
class TableColumn:
    """A column of nested tables: all their rows end to end, and where each table starts."""

    offsets: Indices
    rows: Frame

    def take(self, positions: Indices) -> "TableColumn":
        """Return the tables at some positions."""
        offsets, rows = select_lists(self.offsets, positions)
        return TableColumn(offsets, self.rows.take(rows))

    def within(self, outer: Frame) -> Frame:
        """Return the nested rows, each able to see the row of `outer` that holds its table."""
        enclosing = cache(lambda: outer.take(owners_of(self.offsets)))
        suspects = outer.suspects and enclosing().suspects
        return replace(self.rows, find_outer=enclosing, suspects=suspects)


@dataclass(frozen=True)
class Deferred:
    """A column that is cheaper to work out for a few rows than for all."""

    everything: Callable[[], Value]
    take: Callable[[Indices], Value]


class _LazyColumns(dict[int, "Value | Deferred"]):
    """Loads each column when it is first looked up, and keeps it."""

    def __init__(self, load: Callable[[int], "Value | Deferred"]) -> None:
        self._load = load

    def __missing__(self, position: int) -> "Value | Deferred":
        self[position] = value = self._load(position)
        return value
