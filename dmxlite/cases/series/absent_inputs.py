"""Works out the known inputs of slices that have no row, such as the days without a sale.

Giving them the usual value would leave a promotion only on days that had a sale. It would then
seem to cause those sales, and in a back-test it would give them away.
"""

from collections.abc import Iterator

import numpy as np

from dmxlite.cases.series.inputs import KnownInputs
from dmxlite.cases.series.panels import Panel, SeriesNames
from dmxlite.cases.series.rows import SortedPoints
from dmxlite.common.arrays import Floats, Indices, Mask, owners_of, places_in
from dmxlite.errors import bracket
from dmxlite.runtime.monitor import Monitor

_REACH = 3  # Times a series' mean distance between values. A value says nothing further away.


def with_absent_inputs(
    panel: Panel, is_absent: Mask, rows: SortedPoints, slices: Indices, monitor: Monitor
) -> KnownInputs:
    """Return the panel's inputs, with values added where `is_absent` marks its `values`.

    `rows` are those that the panel was made from, and `slices` has the slice of each.
    """
    past = panel.inputs.between(np.zeros_like(panel.lengths), panel.lengths)
    owners, positions = owners_of(panel.offsets), places_in(panel.offsets)
    is_wanted = is_absent[:, None] & np.isnan(past)
    for column, values, given, wanted in zip(
        rows.known, past.T, rows.inputs, is_wanted.T, strict=True
    ):
        for groups in _groupings(panel.names):
            monitor.check()
            places = np.flatnonzero(wanted & np.isnan(values))
            series = owners[places]
            keys, times = series // len(rows.values), panel.starts[series] + positions[places]
            count = len(groups)
            values[places] = _shared(
                slices * count + groups[rows.keys], given, times * count + groups[keys]
            )
        places = np.flatnonzero(wanted & np.isnan(values))
        values[places] = _nearest(panel, owners, values, places)
        monitor.count(
            np.count_nonzero(panel.names.is_target[owners[places]] & ~np.isnan(values[places])),
            "past value",
            f"of {bracket(column.name)} missing, and taken from the series' nearest row; that can "
            "understate its effect, so give it for every slice if you can",
            loss=None,
        )
    added = is_wanted.any(axis=1)
    return panel.inputs.overlaid(
        KnownInputs(rows.known, owners[added], positions[added], past[added])
    )


def _groupings(names: SeriesNames) -> Iterator[Indices]:
    """Yield ways of numbering the keys that might share an input: all alike, then by each KEY."""
    yield np.zeros(names.key_count, dtype=np.int64)
    if len(names.keys) > 1:
        for column in names.keys:
            codes = column.shown.dictionary_encode(null_encoding="encode").indices
            yield np.asarray(codes, dtype=np.int64)


def _shared(cells: Indices, values: Floats, wanted: Indices) -> Floats:
    """Look up the wanted cells, if the rows of each cell always agree. What is unknown is NaN.

    A *cell* numbers one slice of one group of keys.
    """
    cells, values = cells[~np.isnan(values)], values[~np.isnan(values)]
    distinct, firsts, numbers, counts = np.unique(cells, True, True, True)
    # Rows that have agreed on only one value show nothing.
    if (values != values[firsts][numbers]).any() or len(np.unique(values[firsts[counts > 1]])) < 2:
        return np.full(len(wanted), np.nan)
    found = distinct.searchsorted(wanted).clip(max=len(distinct) - 1)
    return np.where(distinct[found] == wanted, values[firsts[found]], np.nan)


def _nearest(panel: Panel, owners: Indices, values: Floats, places: Indices) -> Floats:
    """Return the value that is nearest to each place in its own series, or NaN if none is near."""
    given = np.flatnonzero(~np.isnan(values))
    if not len(given):
        return values[places]
    series = owners[places]
    sides = given[(given.searchsorted(places) + np.array([[-1], [0]])).clip(0, len(given) - 1)]
    distances = np.where(owners[sides] == series, np.abs(sides - places), np.inf)
    counts = np.bincount(owners[given], minlength=len(panel)).clip(1)
    is_near = distances.min(axis=0) <= (_REACH * panel.lengths / counts)[series]
    return np.where(is_near, values[np.choose(distances.argmin(axis=0), sides)], np.nan)
