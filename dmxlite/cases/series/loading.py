"""Arranging points, which come in any order, as a panel of series or as a continuation of one."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmxlite.cases.attributes import States
from dmxlite.cases.encoder import recoding
from dmxlite.cases.fitting import Sample
from dmxlite.cases.schema import spell
from dmxlite.cases.series.calendars import Timeline, fit_timeline, stamps_of
from dmxlite.cases.series.panels import (
    FEWEST_POINTS,
    NO_POINTS,
    NewPoints,
    Panel,
    SeriesNames,
    ValueColumn,
)
from dmxlite.cases.series.roles import Points, SeriesColumns
from dmxlite.common.arrays import Floats, Indices, Mask, offsets_of
from dmxlite.errors import DataError, bracket, counted
from dmxlite.limits import MOST_SLICES_PER_POINT
from dmxlite.runtime.losses import Loss
from dmxlite.runtime.monitor import Monitor


class _Rows(NamedTuple):
    """Points sorted by key and time."""

    names: SeriesNames
    keys: Indices
    times: pa.Array
    values: Floats  # [column, row]

    def cells(self) -> tuple[Indices, Indices, Floats]:
        """Return the series, row and value of all that is not missing, by series and time."""
        columns, rows = np.nonzero(~np.isnan(self.values))
        series = self.keys[rows] * len(self.values) + columns
        order = np.argsort(series, kind="stable")
        return series[order], rows[order], self.values[columns, rows][order]

    @property
    def is_first(self) -> Mask:
        return np.asarray(np.diff(self.keys, prepend=-1) != 0)

    def spell_time(self, row: int | np.intp) -> str:
        return spell(self.times[row].as_py())

    def describe(self, row: int | np.intp) -> str:
        first_series = int(self.keys[row]) * len(self.values)
        return f"series {bracket(self.names.key_label(first_series) or self.names[first_series])}"


def encode_series(roles: SeriesColumns, sample: Sample, monitor: Monitor) -> Panel:
    """Arrange training cases as a panel. Series that are short, sparse or uneven are refused."""
    points = roles.points(sample)
    if not len(points.times):
        raise DataError("no case has a nested row, so there is no series")
    keys, codes = None, np.zeros(len(points.times), dtype=np.int64)
    if points.keys:
        used, codes = np.unique(points.keys.codes, return_inverse=True)
        keys = States(points.keys.data_type, tuple(points.keys.states[code - 1] for code in used))
    if roles.table and roles.time is roles.table.key:
        text = f"left out for having no row in {bracket(roles.table.name)}"
        monitor.count(len(sample.rows) - (codes.max() + 1), "case", text, loss=Loss.ROW)
    columns = tuple(
        ValueColumn(column.name, column.column.data_type, column.is_input, column.is_target)
        for column in roles.values
    )
    rows = _sorted(SeriesNames(keys, columns), codes, points)
    series, cell_rows, values = rows.cells()
    bounds = offsets_of(np.bincount(series, minlength=len(rows.names)))
    _refuse_short(rows, bounds, cell_rows)
    timeline = fit_timeline(rows.keys, rows.times, roles.time.column.data_type)
    ticks = timeline.ticks(rows.times)
    if (misfits := _misfits(rows, ticks, timeline)).any():
        raise _uneven(rows, misfits.argmax())

    slices = (ticks // timeline.step)[cell_rows]
    starts = slices[bounds[:-1]]
    positions = slices - starts[series]
    lengths = positions[bounds[1:] - 1] + 1
    _refuse_sparse(rows, lengths, bounds, cell_rows, positions)
    offsets = offsets_of(lengths)
    spread = np.full(offsets[-1], np.nan)
    spread[offsets[series] + positions] = values
    return Panel(rows.names, timeline, starts, offsets, spread)


def encode_new_points(panel: Panel, points: Points, monitor: Monitor) -> NewPoints:
    """Arrange a prediction query's points as continuations of a panel's series.

    Each key's rows follow its series' ends in order of time, whatever those times are.
    """
    if points.times.null_count:
        raise DataError("a new point has no time", hint="give each a time, or just number them")
    rows = _sorted(panel.names, _known_keys(panel.names, points, monitor), points)
    if not len(rows.keys):
        return NO_POINTS
    series, cell_rows, values = rows.cells()
    steps = _steps_of(rows, panel, monitor)[cell_rows]
    bounds = offsets_of(np.bincount(series, minlength=len(panel)))
    new = NewPoints(series, steps, values)
    _refuse_sparse(rows, new.counts(len(panel)) - panel.lengths, bounds, cell_rows, steps)
    return new


def _steps_of(rows: _Rows, panel: Panel, monitor: Monitor) -> Indices:
    """Return each row's step from its key's first row.

    Times leave gaps only if they count in the model's own steps.
    """
    firsts, runs = np.flatnonzero(rows.is_first), np.cumsum(rows.is_first) - 1
    places = np.arange(len(runs))
    if rows.times.type == panel.timeline.data_type.arrow:
        ticks = panel.timeline.ticks(rows.times)
        slices = ticks // panel.timeline.step
        ends = panel.ends.reshape(panel.names.key_count, -1).max(axis=1)
        follows_on = slices[firsts] == ends[rows.keys[firsts]]
        text = "of new points placed right after the training data, though stamped otherwise"
        monitor.count(np.count_nonzero(~follows_on), "run", text, loss=None)
        has_a_step = np.bincount(runs, (np.diff(slices, prepend=0) == 1) & ~rows.is_first) > 0
        is_even = np.bincount(runs, _misfits(rows, ticks, panel.timeline)) == 0
        places = np.where((is_even & (follows_on | has_a_step))[runs], slices, places)
    return np.asarray(places - places[firsts][runs])


def _known_keys(names: SeriesNames, points: Points, monitor: Monitor) -> Indices:
    """Return the number of each row's key, which is negative if the model lacks it."""
    if points.keys is None or names.keys is None:
        return np.zeros(len(points.times), dtype=np.int64)
    codes = recoding(names.keys, points.keys).astype(np.int64)[points.keys.codes] - 1
    if len(codes) and codes.max() < 0:
        raise DataError(
            f"the model has no series {points.keys.dictionary[points.keys.codes.max()].as_py()!r}",
            hint=f"its series include {', '.join(map(repr, names.keys.values[:5]))}",
        )
    monitor.count(
        np.count_nonzero(codes < 0),
        "new row",
        "left out: the model has no such series",
        loss=Loss.ROW,
    )
    return np.asarray(codes)


def _sorted(names: SeriesNames, keys: Indices, points: Points) -> _Rows:
    stamps = stamps_of(points.times)
    order = np.lexsort((stamps, keys))
    order = order[keys[order] >= 0]
    values = np.array([column[order] for column in points.values])
    rows = _Rows(names, keys[order], points.times.take(order), values)
    stamps = stamps[order]
    if (repeats := (stamps[1:] == stamps[:-1]) & ~rows.is_first[1:]).any():
        row = repeats.argmax()
        raise DataError(
            f"{rows.describe(row)} has two rows at {rows.spell_time(row)}",
            hint="add them up with GROUP BY in the source query, or give each series its own KEY",
        )
    return rows


def _misfits(rows: _Rows, ticks: Indices, timeline: Timeline) -> Mask:
    """Return which rows lie between two slices, or in the slice of the row before."""
    crowded = (np.diff(ticks, prepend=0) <= 0) & ~rows.is_first
    return np.asarray(crowded | (ticks % timeline.step != timeline.phases[rows.keys]))


def _uneven(rows: _Rows, row: np.intp) -> DataError:
    return DataError(
        f"{rows.describe(row)} is not evenly spaced at {rows.spell_time(row)}",
        hint="all series need the same step between times; round the times in the source query, "
        "or number the rows and make that number the KEY TIME",
    )


def _refuse_short(rows: _Rows, bounds: Indices, cell_rows: Indices) -> None:
    counts = np.diff(bounds)
    if (short := counts < FEWEST_POINTS).any():
        series = int(short.argmax())
        times = " and ".join(map(rows.spell_time, cell_rows[bounds[series] : bounds[series + 1]]))
        found = f"only {counted(counts[series], 'value')}, at {times}" if times else "no value"
        raise DataError(
            f"{rows.names.describe(series)} is too short: it has {found}",
            hint=f"a series needs {FEWEST_POINTS}; leave it out of the source, or FILTER it",
        )


def _refuse_sparse(
    rows: _Rows, lengths: Indices, bounds: Indices, cell_rows: Indices, positions: Indices
) -> None:
    """Refuse a series that is nearly all gaps.

    One mistyped time could otherwise ask for more slices than memory holds.
    """
    if (sparse := lengths > MOST_SLICES_PER_POINT * np.diff(bounds)).any():
        series = int(sparse.argmax())
        gaps = np.diff(positions[bounds[series] : bounds[series + 1]], prepend=-1)
        raise DataError(
            f"{rows.names.describe(series)} has a gap of {counted(gaps.max() - 1, 'slice')} "
            f"before {rows.spell_time(cell_rows[bounds[series] + gaps.argmax()])}",
            hint=f"check that time; at least 1 slice in {MOST_SLICES_PER_POINT} needs a value",
        )
