"""Arranging training points, which come in any order, as a panel of series."""

from dataclasses import replace

import numpy as np

from dmxlite.cases.attributes import States
from dmxlite.cases.fitting import Sample
from dmxlite.cases.schema import DataType, Scalar
from dmxlite.cases.series.absent_inputs import with_absent_inputs
from dmxlite.cases.series.calendars import Even
from dmxlite.cases.series.inputs import KnownColumn
from dmxlite.cases.series.panels import FEWEST_POINTS, KeyColumn, Panel, SeriesNames, ValueColumn
from dmxlite.cases.series.recognition import fit_timeline, misfits
from dmxlite.cases.series.roles import Points, SeriesColumns
from dmxlite.cases.series.rows import PresentValues, SortedPoints, sort_points
from dmxlite.cases.series.steps import Spacing
from dmxlite.cases.series.zones import HOUR, is_skipped
from dmxlite.cases.store import Coded
from dmxlite.common.arrays import Floats, Indices, offsets_of, owners_of
from dmxlite.errors import DataError, bracket, counted
from dmxlite.limits import MOST_ADDED_ZEROS
from dmxlite.runtime.losses import Loss
from dmxlite.runtime.monitor import Monitor

ZEROS_FILLED = "filled in with 0 by MISSING_VALUE_SUBSTITUTION"
_LONGEST_LULL = 1_000  # Slices in which no series has a value, if that is most of the history.
_ONLY_LEADS = (
    "has no effect on the same slice, and counts only where ARTXP finds that it leads a series; "
    "if its future values are known, mark it REGRESSOR"
)


def encode_series(
    roles: SeriesColumns, sample: Sample, spacing: Spacing, monitor: Monitor
) -> Panel:
    """Arrange training cases as a panel. Series that are sparse or uneven are refused."""
    points = roles.points(sample)
    if not len(points.times):
        raise DataError("no case has a nested row, so there is no series")
    key_columns, keys = _number_keys(points)
    if roles.table and roles.time is roles.table.key:
        text = f"left out for having no row in {bracket(roles.table.name)}"
        monitor.count(len(sample.rows) - (keys.max() + 1), "case", text, loss=Loss.ROW)
    columns = tuple(
        ValueColumn(column.name, column.column.data_type, column.is_input, column.is_target)
        for column in roles.values
    )
    names = SeriesNames(key_columns, columns)
    known = tuple(_known_column(column.name, points) for column in roles.inputs)
    rows = sort_points(names, known, points, np.arange(len(keys)), keys, monitor)
    cells = rows.cells()
    for used, given in zip(roles.values + roles.inputs, [*rows.values, *rows.inputs], strict=True):
        _require_a_value(used.name, given)
    if not spacing.absent_is_zero:
        _require_a_series(rows, cells)
    timeline = fit_timeline(rows.keys, rows.times, roles.time.column.data_type, spacing.step)
    ticks = timeline.ticks(rows.times)
    if (is_misfit := misfits(timeline, rows.keys, ticks)).any():
        raise rows.uneven(is_misfit.argmax(), _uneven_hint(spacing))

    slices = ticks // timeline.step
    starts, lengths = _extents(rows, cells, slices, spacing)
    positions = slices[cells.rows] - starts[cells.series]
    if spacing.absent_is_zero:
        _check_zeros(rows, cells, slices[cells.rows], lengths)
    else:
        rows.refuse_sparse(cells, positions, lengths)
    offsets = offsets_of(lengths)
    values = np.full(offsets[-1], np.nan)
    values[offsets[cells.series] + positions] = cells.values
    is_absent = np.isnan(values)
    if spacing.absent_is_zero:
        values[is_absent] = 0
        monitor.count(np.count_nonzero(is_absent), "missing value", ZEROS_FILLED, loss=None)
    panel = Panel(names, timeline, starts, offsets, values, absent_is_zero=spacing.absent_is_zero)
    if known:
        panel = replace(panel, inputs=rows.known_inputs(slices[:, None] - starts[rows.series]))
        if is_absent.any():
            inputs = with_absent_inputs(panel, is_absent, rows, slices, monitor)
            panel = replace(panel, inputs=inputs)
        _report_inputs(panel, monitor)
    for column in columns:
        if not column.is_target:
            monitor.notice(f"{bracket(column.name)} {_ONLY_LEADS}", loss=None)
    _fill_skipped_hours(panel, monitor)
    return panel


def _number_keys(points: Points) -> tuple[tuple[KeyColumn, ...], Indices]:
    """Return the combinations of keys that occur, in order, and the number of each row's."""
    columns = [column for column in points.keys if column]
    keys = firsts = np.zeros(len(points.times), dtype=np.int64)
    for column in columns:
        combined = keys * (len(column.states) + 1) + column.codes.astype(np.int64)
        _, firsts, keys = np.unique(combined, return_index=True, return_inverse=True)
    return tuple(KeyColumn(key.data_type, _states(key, firsts)) for key in columns), keys


def _states(column: Coded, rows: Indices) -> tuple[Scalar, ...]:
    return tuple(column.states[code - 1] for code in column.codes[rows].tolist() if code)


def _known_column(name: str, points: Points) -> KnownColumn:
    if not isinstance(stored := points.columns[name], Coded):
        return KnownColumn(name)
    firsts = np.unique(stored.codes, return_index=True)[1]
    return KnownColumn(name, States(stored.data_type, _states(stored, firsts)))


def _extents(
    rows: SortedPoints, cells: PresentValues, slices: Indices, spacing: Spacing
) -> tuple[Indices, Indices]:
    """Return each series' first slice and its length. One with no value starts at its first row."""
    counts = np.bincount(cells.series, minlength=len(rows.names))
    bounds, has_values = offsets_of(counts), counts > 0
    starts = np.repeat(slices[rows.is_first], len(rows.values))
    starts[has_values] = slices[cells.rows[bounds[:-1][has_values]]]
    ends = starts.copy()
    ends[has_values] = slices[cells.rows[bounds[1:][has_values] - 1]] + 1
    if spacing.absent_is_zero:
        ends = np.maximum(starts, ends[has_values].max())
    return starts, ends - starts


def _check_zeros(
    rows: SortedPoints, cells: PresentValues, slices: Indices, lengths: Indices
) -> None:
    """Refuse to add more zeros than the limit, or to run every series on to a mistyped time."""
    distinct, firsts = np.unique(slices, return_index=True)
    gaps = np.diff(distinct, prepend=distinct[0])
    if gaps.max() > max(_LONGEST_LULL, 0.75 * gaps.sum()):
        raise DataError(
            f"no series has a value in the {counted(gaps.max() - 1, 'slice')} before "
            f"{rows.spell_time(cells.rows[firsts[gaps.argmax()]])}",
            hint="check that time, the one before it, and TIME_STEP",
        )
    if (zeros := lengths.sum(dtype=float) - len(slices)) > MOST_ADDED_ZEROS:
        raise DataError(
            f"the series lack {zeros:,.0f} values, and at most {MOST_ADDED_ZEROS:,} can be filled",
            hint="add the rows up to a longer TIME_STEP, or train on fewer series or less history",
        )


def _uneven_hint(spacing: Spacing) -> str:
    if spacing.step:
        return (
            f"TIME_STEP is '{spacing.step}', and a step takes one row; round the times and add "
            "the rows up with GROUP BY in the source query"
        )
    return (
        "all series need the same step between times; if many steps have no row, declare it, as "
        "in TIME_STEP = '1 day'; or else round the times in the source query"
    )


def _require_a_value(name: str, values: Floats) -> None:
    if np.isnan(values).all():
        raise DataError(
            f"{bracket(name)} has no value in any series",
            hint="fill it from the source, or leave it out of the model",
        )


def _require_a_series(rows: SortedPoints, cells: PresentValues) -> None:
    """Refuse a panel in which no predicted series is long enough to learn from."""
    counts = np.bincount(cells.series, minlength=len(rows.names))
    series = int(np.where(rows.names.is_target, counts, -1).argmax())
    if counts[series] < FEWEST_POINTS:
        times = " and ".join(map(rows.spell_time, cells.rows[cells.series == series]))
        found = f"only {counted(counts[series], 'value')}, at {times}"
        raise DataError(
            f"{rows.names.describe(series)} is too short: it has {found}",
            hint=f"at least one predicted series needs {FEWEST_POINTS} values",
        )


def _fill_skipped_hours(panel: Panel, monitor: Monitor) -> None:
    """Give the hour that local clocks skip in spring the value before it, in place.

    It is no gap in the data, and with it every day keeps the same number of slices.
    """
    timeline = panel.timeline
    is_even = timeline.data_type is DataType.DATE and isinstance(timeline.calendar, Even)
    if not (is_even and timeline.step <= HOUR):
        return
    gaps = np.flatnonzero(np.isnan(panel.values))
    series = np.searchsorted(panel.offsets, gaps, side="right") - 1
    skipped = gaps[is_skipped(panel.dates(series, gaps - panel.offsets[series]).astype(np.int64))]
    for place in skipped.tolist():
        panel.values[place] = panel.values[place - 1]
    text = "given the value before: the clocks went forward then"
    monitor.count(np.count_nonzero(~np.isnan(panel.values[skipped])), "slice", text, loss=None)


def _report_inputs(panel: Panel, monitor: Monitor) -> None:
    """Give notices about known inputs that are blank, or that never change."""
    given = panel.inputs.between(np.zeros_like(panel.lengths), panel.lengths)
    is_target = panel.names.is_target[owners_of(panel.offsets)]
    for column, values, past in zip(
        panel.inputs.columns, given.T, panel.past_inputs.T, strict=True
    ):
        name = bracket(column.name)
        text = f"of {name} missing, and taken to be the series' {column.usual_name}"
        monitor.count(np.count_nonzero(np.isnan(values) & is_target), "past value", text, loss=None)
        changes = panel.reduced(np.maximum, past) > panel.reduced(np.minimum, past)
        if not (changes & panel.names.is_target).any():
            text = f"{name} never changes within a series, so it has no effect on the forecasts"
            monitor.notice(text, loss=Loss.INPUT)
