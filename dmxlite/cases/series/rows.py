"""Points in order of key and time, and the errors that name one of them."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmxlite.cases.encoder import recoding
from dmxlite.cases.schema import spell
from dmxlite.cases.series.inputs import KnownColumn, KnownInputs
from dmxlite.cases.series.panels import SeriesNames
from dmxlite.cases.series.roles import Points
from dmxlite.cases.series.steps import REPEATED_TIME_HINT
from dmxlite.cases.series.timelines import stamps_of
from dmxlite.cases.store import Coded
from dmxlite.common.arrays import Floats, Indices, Mask
from dmxlite.errors import DataError, bracket, counted
from dmxlite.limits import MOST_SLICES_PER_POINT
from dmxlite.runtime.losses import Loss
from dmxlite.runtime.monitor import Monitor

_MOST_STATES_NAMED = 3


class PresentValues(NamedTuple):
    """The values that are not missing, by series and then by time."""

    series: Indices
    rows: Indices
    values: Floats


class SortedPoints(NamedTuple):
    """Points sorted by key and time."""

    names: SeriesNames
    known: tuple[KnownColumn, ...]
    keys: Indices
    times: pa.Array
    values: Floats  # [column, row]
    inputs: Floats  # [known column, row]

    def cells(self) -> PresentValues:
        """Return all the values that are not missing."""
        columns, rows = np.nonzero(~np.isnan(self.values))
        series = self.keys[rows] * len(self.values) + columns
        order = np.argsort(series, kind="stable")
        return PresentValues(series[order], rows[order], self.values[columns, rows][order])

    @property
    def is_first(self) -> Mask:
        """Whether each row is the first of its key."""
        return np.asarray(np.diff(self.keys, prepend=-1) != 0)

    @property
    def series(self) -> Indices:
        """The series of each row's key, as [row, column]."""
        return self.keys[:, None] * len(self.values) + np.arange(len(self.values))

    def known_inputs(self, positions: Indices) -> KnownInputs:
        """Return the rows' inputs, given where each row lies in its `series`."""
        values = np.repeat(self.inputs.T, len(self.values), axis=0)
        return KnownInputs(self.known, self.series.ravel(), positions.ravel(), values)

    def spell_time(self, row: int | np.intp) -> str:
        return spell(self.times[row].as_py())

    def describe(self, row: int | np.intp) -> str:
        first_series = int(self.keys[row]) * len(self.values)
        return f"series {bracket(self.names.key_label(first_series) or self.names[first_series])}"

    def uneven(self, row: int | np.intp, hint: str) -> DataError:
        """Make the error for a row that has no slice of its own."""
        message = f"{self.describe(row)} is not evenly spaced at {self.spell_time(row)}"
        return DataError(message, hint=hint)

    def refuse_sparse(self, cells: PresentValues, positions: Indices, lengths: Indices) -> None:
        """Refuse a series that is nearly all gaps.

        One mistyped time could otherwise ask for more slices than memory holds.
        """
        counts = np.bincount(cells.series, minlength=len(lengths))
        if (is_sparse := lengths > MOST_SLICES_PER_POINT * counts).any():
            own = cells.series == is_sparse.argmax()
            gaps = np.diff(positions[own], prepend=-1) - 1
            raise DataError(
                f"{self.names.describe(int(is_sparse.argmax()))} has a gap of "
                f"{counted(gaps.max(), 'slice')} before "
                f"{self.spell_time(cells.rows[own][gaps.argmax()])}",
                hint=f"check that time; at least 1 slice in {MOST_SLICES_PER_POINT} needs a value",
            )


def sort_points(
    names: SeriesNames,
    known: tuple[KnownColumn, ...],
    points: Points,
    rows: Indices,
    keys: Indices,
    monitor: Monitor,
) -> SortedPoints:
    """Sort the chosen rows of some points, which belong to `keys`. A repeated time is refused."""
    stamps = stamps_of(points.times)[rows]
    order = np.lexsort((stamps, keys))
    rows, keys, stamps = rows[order], keys[order], stamps[order]
    values = np.array([points.numbers(column.name)[rows] for column in names.columns])
    inputs = np.array([_input_values(column, points, monitor)[rows] for column in known])
    inputs = inputs.reshape(len(known), len(rows))
    result = SortedPoints(names, known, keys, points.times.take(rows), values, inputs)
    if (repeats := (stamps[1:] == stamps[:-1]) & ~result.is_first[1:]).any():
        row = repeats.argmax()
        message = f"{result.describe(row)} has two rows at {result.spell_time(row)}"
        raise DataError(message, hint=REPEATED_TIME_HINT)
    return result


def _input_values(column: KnownColumn, points: Points, monitor: Monitor) -> Floats:
    """Return a known input's numbers or codes. A state that the model lacks counts as missing."""
    stored = points.columns.get(column.name)
    if not (column.states and isinstance(stored, Coded)):
        return points.numbers(column.name)
    codes = recoding(column.states, stored)[stored.codes]
    is_unseen = (codes <= 0) & (stored.codes > 0)
    unseen = [repr(spell(stored.states[code - 1])) for code in np.unique(stored.codes[is_unseen])]
    named = ", ".join(unseen[:_MOST_STATES_NAMED]) + ", ..." * (len(unseen) > _MOST_STATES_NAMED)
    text = f"of {bracket(column.name)} not seen in training, and read as missing: {named}"
    monitor.count(np.count_nonzero(is_unseen), "value", text, loss=Loss.STATE)
    return np.where(codes > 0, codes, np.nan)
