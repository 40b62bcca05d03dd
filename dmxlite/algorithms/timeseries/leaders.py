"""Finds the series that help to forecast others. One *leads* another if its surprises come first.

A surprise is what a series' own past does not explain. Trends and seasons that unrelated series
share are no surprise, so they link nothing.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.timeseries.artxp import LaggedInput
from dmxlite.cases.series.panels import Panel
from dmxlite.common.arrays import Floats, Indices, Mask
from dmxlite.limits import MOST_LINKED_SERIES
from dmxlite.runtime.kernels import kernel
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

_LONGEST_LEAD = 12
_MOST_LEADERS = 4
_MOST_SLICES = 1000
_NEARBY = np.full(15, 1 / 15)
_FALSE_ALARMS = 0.002  # The chance of any link at all in a model of unrelated series.
_LEAST_AGREEMENT = 2.5  # Fewer than seven spikes that happen to line up cannot reach it.


def find_leaders(
    panel: Panel, surprises: Sequence[Floats], monitor: Monitor
) -> dict[int, list[LaggedInput]]:
    """Return the leaders of each series that has any, with the lag at which they lead.

    Each series' `surprises` end at its last slice.
    """
    width = len(panel.names.columns)
    size = MOST_LINKED_SERIES // width * width or MOST_LINKED_SERIES
    groups = [
        np.arange(first, min(first + size, len(panel))) for first in range(0, len(panel), size)
    ]
    if len(groups) > 1:
        monitor.notice(
            f"series can feed each other only within groups of {size:,}, in key order", loss=None
        )
    tests = sum(len(group) * (len(group) - 1) for group in groups) * _LONGEST_LEAD
    least_score = -NormalDist().inv_cdf(_FALSE_ALARMS / 2 / tests)
    leaders = defaultdict(list)
    screen = partial(_links_within, panel, surprises, least_score, monitor)
    for done, links in enumerate(ordered_map(screen, groups), start=1):
        monitor.progress("comparing series", done / len(groups))
        for series, leader, lag in links:
            leaders[series].append(LaggedInput(leader, lag))
    return dict(leaders)


def _links_within(
    panel: Panel, surprises: Sequence[Floats], least_score: float, monitor: Monitor, group: Indices
) -> list[list[int]]:
    """Return a series, its leader and the lag, for each link within a group of series."""
    counts = np.array([len(surprises[series]) for series in group])
    # A zero first, for every slice at which a series has no surprise.
    joined = np.concatenate([[0], *(_standardised(surprises[each]) for each in group)])
    starts, ends, links = panel.starts[group], panel.ends[group], []
    for end in np.unique(ends[counts > 0]):
        monitor.check()
        targets = np.flatnonzero((ends == end) & (counts > 0))
        width = min(counts[targets].max(), _MOST_SLICES) + _LONGEST_LEAD
        back = (ends - end)[:, None] + np.arange(width - 1, -1, -1)
        present = (back >= 0) & (back < counts[:, None])
        aligned = joined[np.where(present, counts.cumsum()[:, None] - back, 0)]
        may_lead = panel.names.is_input[group] & (ends >= end) & (starts <= starts[targets, None])
        may_lead[np.arange(len(targets)), targets] = False
        series, leaders, lags = _shortlist(aligned, targets, may_lead, panel.lengths[group] // 4)
        leading = aligned[leaders[:, None], np.arange(_LONGEST_LEAD, width) - lags[:, None]]
        linked = _scores(aligned[series, _LONGEST_LEAD:], leading) > least_score
        links += np.column_stack([group[series], group[leaders], lags])[linked].tolist()
    return links


def _standardised(surprises: Floats) -> Floats:
    """Divide surprises by their size at the time, so that large ones do not outweigh the rest."""
    squares = surprises**2
    if not squares.any():
        return surprises
    nearby = np.convolve(squares, _NEARBY)[len(_NEARBY) // 2 :][: len(squares)]
    return np.asarray(surprises / np.sqrt(nearby + squares.sum() / len(squares) / 20))


def _shortlist(
    aligned: Floats, targets: Indices, may_lead: Mask, longest: Indices
) -> tuple[Indices, Indices, Indices]:
    """Pick the few series that agree most with each target, and the lag at which they do."""
    own = aligned[targets, _LONGEST_LEAD:].astype(np.float32)  # Twice as quick, and it only ranks.
    others = _unit_length(aligned).astype(np.float32)
    best, lags = np.zeros(may_lead.shape, dtype=np.float32), np.ones(may_lead.shape, dtype=np.int8)
    for lag in range(1, _LONGEST_LEAD + 1):
        products = (own * (longest[targets, None] >= lag)) @ others[:, _LONGEST_LEAD - lag : -lag].T
        _keep_higher(products.ravel(), lag, best.ravel(), lags.ravel())
    best *= may_lead
    count = min(_MOST_LEADERS, len(aligned))
    leaders = np.sort(np.argpartition(-best, count - 1, axis=1)[:, :count], axis=1).ravel()
    rows = np.repeat(np.arange(len(targets)), count)
    rows, leaders = (each[best[rows, leaders] > 0] for each in (rows, leaders))
    return targets[rows], leaders, lags[rows, leaders].astype(np.int64)


@kernel
def _keep_higher(
    products: NDArray[np.float32], lag: int, best: NDArray[np.float32], lags: NDArray[np.int8]
) -> None:
    for pair in range(len(best)):
        size, before, lag_before = abs(products[pair]), best[pair], lags[pair]
        best[pair], lags[pair] = max(size, before), lag if size > before else lag_before


def _scores(own: Floats, leading: Floats) -> Floats:
    """Return Fisher's z of each pair of rows, over the slices where both have a value."""
    both = own * leading != 0
    own, leading = _unit_length(own * both), _unit_length(leading * both)
    products = own * leading
    correlations = np.minimum(np.abs(products.sum(axis=1)), 1 - 1e-12)
    squares = (products**2).sum(axis=1) + 1e-200
    # Fewer slices count where both series are lively at the same times,
    counts = np.minimum(both.sum(axis=1), (1 + 2 * correlations**2) / squares)
    # and where the surprises of both come in runs (Bartlett's formula).
    runs = sum(
        _autocorrelation(own, lag) * _autocorrelation(leading, lag)
        for lag in range(1, _LONGEST_LEAD + 1)
    )
    scores = np.arctanh(correlations) * np.sqrt(
        np.maximum(counts / np.maximum(1 + 2 * runs, 1) - 3, 0)
    )
    return np.asarray(np.where(correlations > _LEAST_AGREEMENT * np.sqrt(squares), scores, 0))


def _unit_length(rows: Floats) -> Floats:
    norms = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.where(norms > 0, norms, 1))


def _autocorrelation(rows: Floats, lag: int) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows[:, lag:], rows[:, :-lag]))
