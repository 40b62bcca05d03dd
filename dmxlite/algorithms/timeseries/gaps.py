"""Fills the gaps in series, as MISSING_VALUE_SUBSTITUTION says."""

from dataclasses import replace

import numpy as np

from dmxlite.cases.series.panels import NewPoints, Panel
from dmxlite.common.arrays import Floats
from dmxlite.errors import DataError
from dmxlite.runtime.monitor import Monitor

_WORKING_DAYS_APART = 2  # At most, on average.


def filled(panel: Panel, substitute: str | float) -> Panel:
    """Return the panel with its gaps filled, or raise DataError if `substitute` is 'None'.

    Only earlier values fill a gap, so a series' future never leaks into its past.
    """
    gaps = np.flatnonzero(np.isnan(panel.values))
    if not len(gaps):
        return panel
    owners = np.searchsorted(panel.offsets, gaps, side="right") - 1
    if substitute == "None":
        series = int(owners[0])
        raise DataError(
            f"{panel.names.describe(series)} has no value at "
            f"{panel.spell_time(series, gaps[0] - panel.offsets[series])}",
            hint=_gap_hint(panel),
        )
    result = replace(panel, values=panel.values.copy())
    for series in np.unique(owners).tolist():
        _fill(result[series], substitute)
    return result


def _gap_hint(panel: Panel) -> str:
    """Say what to write for each thing that a gap may mean."""
    hint = (
        "supply it, or add a parameter: MISSING_VALUE_SUBSTITUTION = 'Previous' if the value is "
        "unknown, or MISSING_VALUE_SUBSTITUTION = 0 if there was none"
    )
    if panel.timeline.has_dates and panel.timeline.days_per_slice < _WORKING_DAYS_APART:
        hint += "; if it was a public holiday, also name the country, as in HOLIDAYS = 'US'"
    return hint


def count_gaps(panel: Panel, monitor: Monitor) -> None:
    """Give a notice that counts the gaps to be filled, if there are any."""
    gap_count = np.count_nonzero(np.isnan(panel.values))
    monitor.count(gap_count, "missing value", "filled in by MISSING_VALUE_SUBSTITUTION", loss=None)


def with_oldest_replaced(
    panel: Panel, new: NewPoints, substitute: str | float, monitor: Monitor
) -> Panel:
    """Add new points at the end of each series, and drop as many of its oldest values.

    This is REPLACE_MODEL_CASES. The panel keeps the same slices.
    """
    longer, _ = panel.extended(new)
    count_gaps(longer, monitor)
    moves = np.repeat((longer.offsets - panel.offsets)[1:], panel.lengths)
    values = filled(longer, substitute).values[np.arange(len(moves)) + moves]
    inputs = longer.inputs.without_first(longer.lengths - panel.lengths)
    return replace(panel, values=values, inputs=inputs)


def _fill(values: Floats, substitute: str | float) -> None:
    known = ~np.isnan(values)
    if substitute == "Previous":
        values[:] = values[known][known.cumsum() - 1]
    elif substitute == "Mean":
        values[~known] = (np.nancumsum(values) / known.cumsum())[~known]
    else:
        values[~known] = substitute
