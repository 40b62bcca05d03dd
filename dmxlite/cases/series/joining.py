"""Arranging the rows of a prediction join as new points and future inputs of a panel's series."""

from functools import cached_property

import numpy as np

from dmxlite.cases.attributes import States
from dmxlite.cases.encoder import recoding
from dmxlite.cases.schema import DataType, spell
from dmxlite.cases.series.calendars import DAY, Even
from dmxlite.cases.series.loading import ZEROS_FILLED
from dmxlite.cases.series.panels import NO_POINTS, NewPoints, Panel, SeriesNames
from dmxlite.cases.series.recognition import misfits
from dmxlite.cases.series.roles import Points
from dmxlite.cases.series.rows import SortedPoints, sort_points
from dmxlite.cases.series.timelines import stamps_of
from dmxlite.cases.series.zones import HOUR
from dmxlite.common.arrays import Indices, Mask, offsets_of, owners_of, places_in, select_lists
from dmxlite.errors import DataError
from dmxlite.runtime.losses import Loss
from dmxlite.runtime.monitor import Monitor

_MOST_STEP_NUMBER = 999  # A larger number is likelier to be a year than a step.


def encode_new_points(panel: Panel, points: Points, monitor: Monitor) -> NewPoints:
    """Arrange a prediction query's points as continuations of a panel's series.

    If a key's rows hold values, they follow its series' ends in order of time, whatever those
    times are. If they hold only known inputs, each goes to the step that its time names.
    """
    if points.times.null_count:
        raise DataError("a new point has no time", hint="give each a time, or just number them")
    matched = _matched_keys(panel.names, points, monitor)
    rows = sort_points(panel.names, panel.inputs.columns, points, *matched, monitor)
    if not len(rows.keys):
        return NO_POINTS
    if (rows.known or panel.absent_is_zero) and rows.times.type == panel.timeline.data_type.arrow:
        rows = _without_training_values(rows, panel)
    steps, is_used = _Placing(panel, rows, monitor).steps()
    cells = rows.cells()
    cell_steps = steps[cells.rows, cells.series % len(rows.values)]
    new = NewPoints(cells.series, cell_steps, cells.values)
    rows.refuse_sparse(cells, cell_steps, new.counts(len(panel)) - panel.lengths)
    if panel.absent_is_zero and len(new.values):
        new = _with_zeros(new, len(panel), monitor)
    if rows.known:
        rows = rows._replace(inputs=np.where(is_used, rows.inputs, np.nan))
        new = new._replace(inputs=rows.known_inputs(panel.lengths[rows.series] + steps))
    return new


def _without_training_values(rows: SortedPoints, panel: Panel) -> SortedPoints:
    """Blank a key's past values if they just repeat the training data.

    One table often holds both the history and the plan, and its history is no new points.
    """
    positions = panel.timeline.slices(rows.times)[:, None] - panel.starts[rows.series]
    is_past = positions < panel.lengths[rows.series]
    places = np.clip(panel.offsets[rows.series] + positions, 0, len(panel.values) - 1)
    is_same = (positions >= 0) & (panel.values[places] == rows.values.T)
    differs = is_past & ~is_same & ~np.isnan(rows.values.T)
    is_repeated = is_past & ~np.isin(rows.keys, rows.keys[np.nonzero(differs)[0]])[:, None]
    return rows._replace(values=np.where(is_repeated.T, np.nan, rows.values))


class _Placing:
    """Works out the step of each of a join's rows. A *run* is all the rows of one key."""

    def __init__(self, panel: Panel, rows: SortedPoints, monitor: Monitor) -> None:
        self._panel, self._rows, self._monitor = panel, rows, monitor
        self._runs = np.cumsum(rows.is_first) - 1
        self._firsts = np.flatnonzero(rows.is_first)[self._runs]
        self._has_value = np.asarray(~np.isnan(rows.values).all(axis=0))
        self._ends = panel.ends[rows.series]  # [row, column]
        self._is_models_type = rows.times.type == panel.timeline.data_type.arrow

    def steps(self) -> tuple[Indices, Mask]:
        """Return each row's step in each of its key's series, and whether the row is of use."""
        rows, is_used = self._rows, np.ones(len(self._runs), dtype=np.bool_)
        only_inputs = ~self._any_in_run(self._has_value) & bool(rows.known)
        is_dated = self._is_dated(only_inputs)
        in_order = self._steps_in_order(~is_dated & ~only_inputs)
        if only_inputs.any() and (numbers := self._step_numbers()) is not None:
            in_order = np.where(only_inputs, numbers - 1, in_order)
        steps = np.repeat(in_order[:, None], len(rows.values), axis=1)
        if is_dated.any():
            slices, is_open = self._dated_slices(is_dated)
            steps[is_dated] = (slices[:, None] - self._ends)[is_dated]
            is_past = is_dated & (steps < 0).all(axis=1)
            is_used = ~is_past & (is_open | self._has_value | ~is_dated)
            for left_out, reason in (
                (is_past, "their times are in the training data"),
                (~is_used & ~is_past, "the model's calendar skips their times"),
            ):
                text = f"of the join left out: {reason}"
                self._monitor.count(np.count_nonzero(left_out), "row", text, loss=None)
        return steps, is_used

    def _any_in_run(self, holds: Mask) -> Mask:
        return np.asarray(np.bincount(self._runs, holds)[self._runs] > 0)

    def _step_numbers(self) -> Indices | None:
        """Return the times, if they are small whole numbers that could count steps."""
        stamps = stamps_of(self._rows.times)
        is_number = self._rows.times.type != DataType.DATE.arrow
        counts = is_number and np.isin(stamps, range(1, _MOST_STEP_NUMBER + 1)).all()
        return stamps.astype(np.int64) if counts else None

    def _is_dated(self, only_inputs: Mask) -> Mask:
        """Return which rows go where their times say, and not just after their series' ends."""
        panel, rows = self._panel, self._rows
        if not self._is_models_type or not (rows.known or panel.absent_is_zero):
            return np.zeros(len(self._runs), dtype=np.bool_)
        ahead = panel.timeline.slices(rows.times) - self._ends.max(axis=1)
        if (ahead < 0).all() and self._step_numbers() is not None:
            text = "the times are all before the end of the training data, so they count steps"
            if only_inputs.any():
                self._monitor.notice(text, loss=None)
            return np.zeros(len(self._runs), dtype=np.bool_)
        is_ahead = ~self._any_in_run(self._has_value & (ahead < 0))
        follows_on = panel.absent_is_zero | self._any_in_run(ahead == 0)
        is_even = ~self._any_in_run(self._misfits)
        return np.asarray(only_inputs | (is_ahead & follows_on & is_even))

    @cached_property
    def _ticks(self) -> Indices:
        return self._panel.timeline.ticks(self._rows.times)

    @cached_property
    def _misfits(self) -> Mask:
        return misfits(self._panel.timeline, self._rows.keys, self._ticks)

    def _steps_in_order(self, is_reported: Mask) -> Indices:
        """Return each row's step from its run's first.

        Times leave gaps only if they count in the model's own steps.
        """
        rows, firsts, places = self._rows, self._firsts, np.arange(len(self._runs))
        if self._is_models_type:
            slices = self._ticks // self._panel.timeline.step
            follows_on = (slices == self._ends.max(axis=1))[firsts]
            moved = np.count_nonzero(~follows_on & rows.is_first & is_reported)
            text = "of new points placed right after the training data, though stamped otherwise"
            self._monitor.count(moved, "run", text, loss=None)
            has_a_step = self._any_in_run((np.diff(slices, prepend=0) == 1) & ~rows.is_first)
            is_even = ~self._any_in_run(self._misfits)
            places = np.where(is_even & (follows_on | has_a_step), slices, places)
        return np.asarray(places - places[firsts])

    def _dated_slices(self, is_dated: Mask) -> tuple[Indices, Mask]:
        """Return each row's slice, and whether the calendar has its time at all.

        A plan may list the days on which a shop is closed. Any other stray time is refused.
        """
        timeline, rows = self._panel.timeline, self._rows
        is_open = timeline.is_open(rows.times)
        # The clocks may have changed since training, which then saw no sign of their zone.
        is_daily = timeline.has_dates and timeline.calendar == Even() and timeline.step >= DAY
        slack = HOUR if is_daily else 0
        slices, beyond = np.divmod(self._ticks - timeline.phases[rows.keys] + slack, timeline.step)
        checked = np.flatnonzero(is_dated & is_open)
        is_stray = beyond[checked] > 2 * slack
        is_stray[1:] |= (np.diff(slices[checked]) == 0) & (np.diff(rows.keys[checked]) == 0)
        if is_stray.any():
            row = checked[is_stray.argmax()]
            step = timeline.spell(rows.keys[row], self._ends[row].max())
            hint = f"give known inputs one row for each of the model's steps; the next is {step}"
            raise rows.uneven(row, hint)
        return slices, is_open


def _with_zeros(new: NewPoints, series_count: int, monitor: Monitor) -> NewPoints:
    """Give 0 to the steps that have no value, up to the last new point of any series."""
    is_continued = new.counts(series_count) > 0
    offsets = offsets_of(is_continued * (new.steps.max() + 1))
    values = np.zeros(offsets[-1])
    values[offsets[new.series] + new.steps] = new.values
    monitor.count(len(values) - len(new.values), "missing value", ZEROS_FILLED, loss=None)
    return NewPoints(owners_of(offsets), places_in(offsets), values)


def _matched_keys(names: SeriesNames, points: Points, monitor: Monitor) -> tuple[Indices, Indices]:
    """Pair rows with the model's keys. A row that lacks a KEY column goes with all its values."""
    key_count = names.key_count
    groups = np.zeros(key_count + len(points.times), dtype=np.int64)  # The keys, then the rows.
    for column, given in zip(names.keys, points.keys, strict=True):
        if given:
            states = States(column.data_type, tuple(dict.fromkeys(column.values)))
            codes = [states.codes_of(column.values)[1:], recoding(states, given)[given.codes]]
            combined = groups * states.state_count + np.maximum(np.concatenate(codes), 0)
            groups = np.unique(combined, return_inverse=True)[1]
    of_keys, of_rows = groups[:key_count], groups[key_count:]
    sizes = np.bincount(of_keys, minlength=groups.max() + 1)
    if len(of_rows) and not sizes[of_rows].any():
        values = (spell(given.dictionary[given.codes[0]].as_py()) for given in points.keys if given)
        labels = (names.key_label(series) for series in names.of_column(0)[:5].tolist())
        raise DataError(
            f"the model has no series {' / '.join(values)!r}",
            hint=f"its series include {', '.join(map(repr, labels))}",
        )
    text = "left out: the model has no such series"
    monitor.count(np.count_nonzero(sizes[of_rows] == 0), "new row", text, loss=Loss.ROW)
    offsets, places = select_lists(offsets_of(sizes), of_rows)
    return owners_of(offsets), np.argsort(of_keys, kind="stable")[places]
