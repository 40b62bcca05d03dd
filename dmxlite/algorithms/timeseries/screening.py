"""Which series help to forecast which others: those whose surprises come a few slices earlier.

Trends and seasons that unrelated series share are no surprise, so they link nothing.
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
_MOST_FEEDERS = 4
_MOST_SLICES = 1000
_NEARBY = np.full(15, 1 / 15)
_FALSE_ALARMS = 0.002  # The chance of any link at all in a model of unrelated series.
_LEAST_AGREEMENT = 2.5  # Fewer than seven spikes that happen to line up cannot reach it.


def find_leaders(
    panel: Panel, surprises: Sequence[Floats], monitor: Monitor
) -> dict[int, list[LaggedInput]]:
    """Each series' feeders, with the lag at which they lead. `surprises` end with their series."""
    width = len(panel.names.columns)
    size = MOST_LINKED_SERIES // width * width or MOST_LINKED_SERIES
    groups = [np.arange(at, min(at + size, len(panel))) for at in range(0, len(panel), size)]
    if len(groups) > 1:
        monitor.notice(f"series can feed each other only within groups of {size:,}, in key order")
    tests = sum(len(group) * (len(group) - 1) for group in groups) * _LONGEST_LEAD
    least_score = -NormalDist().inv_cdf(_FALSE_ALARMS / 2 / tests)
    leaders = defaultdict(list)
    screen = partial(_screen, panel, surprises, least_score, monitor)
    for done, links in enumerate(ordered_map(screen, groups), start=1):
        monitor.progress("comparing series", done / len(groups))
        for series, feeder, lag in links:
            leaders[series].append(LaggedInput(feeder, lag))
    return dict(leaders)


def _screen(
    panel: Panel, surprises: Sequence[Floats], least_score: float, monitor: Monitor, group: Indices
) -> list[list[int]]:
    """A series, its feeder and the lag, for each link within the group."""
    counts = np.array([len(surprises[series]) for series in group])
    # A zero first, for every slice at which a series has no surprise.
    joined = np.concatenate([[0], *(_tamed(surprises[each]) for each in group)])
    starts, ends, links = panel.starts[group], panel.ends[group], []
    for end in np.unique(ends[counts > 0]):
        monitor.check()
        targets = np.flatnonzero((ends == end) & (counts > 0))
        width = min(counts[targets].max(), _MOST_SLICES) + _LONGEST_LEAD
        back = (ends - end)[:, None] + np.arange(width - 1, -1, -1)
        present = (back >= 0) & (back < counts[:, None])
        aligned = joined[np.where(present, counts.cumsum()[:, None] - back, 0)]
        may_feed = panel.names.is_input[group] & (ends >= end) & (starts <= starts[targets, None])
        may_feed[np.arange(len(targets)), targets] = False
        series, feeders, lags = _shortlist(aligned, targets, may_feed, panel.lengths[group] // 4)
        leading = aligned[feeders[:, None], np.arange(_LONGEST_LEAD, width) - lags[:, None]]
        linked = _scores(aligned[series, _LONGEST_LEAD:], leading) > least_score
        links += np.column_stack([group[series], group[feeders], lags])[linked].tolist()
    return links


def _tamed(surprises: Floats) -> Floats:
    """Over their size at the time, so that neither outliers nor lively spells outweigh the rest."""
    squares = surprises**2
    if not squares.any():
        return surprises
    nearby = np.convolve(squares, _NEARBY)[len(_NEARBY) // 2 :][: len(squares)]
    return np.asarray(surprises / np.sqrt(nearby + squares.sum() / len(squares) / 20))


def _shortlist(
    aligned: Floats, targets: Indices, may_feed: Mask, longest: Indices
) -> tuple[Indices, Indices, Indices]:
    """For each target, the few feeders that agree with it most, and the lag at which they do."""
    own = aligned[targets, _LONGEST_LEAD:].astype(np.float32)  # Twice as quick, and it only ranks.
    others = _unit(aligned).astype(np.float32)
    best, lags = np.zeros(may_feed.shape, dtype=np.float32), np.ones(may_feed.shape, dtype=np.int8)
    for lag in range(1, _LONGEST_LEAD + 1):
        products = (own * (longest[targets, None] >= lag)) @ others[:, _LONGEST_LEAD - lag : -lag].T
        _keep_higher(products.ravel(), lag, best.ravel(), lags.ravel())
    best *= may_feed
    count = min(_MOST_FEEDERS, len(aligned))
    feeders = np.sort(np.argpartition(-best, count - 1, axis=1)[:, :count], axis=1).ravel()
    rows = np.repeat(np.arange(len(targets)), count)
    rows, feeders = (each[best[rows, feeders] > 0] for each in (rows, feeders))
    return targets[rows], feeders, lags[rows, feeders].astype(np.int64)


@kernel
def _keep_higher(
    products: NDArray[np.float32], lag: int, best: NDArray[np.float32], lags: NDArray[np.int8]
) -> None:
    for pair in range(len(best)):
        size, before, lag_before = abs(products[pair]), best[pair], lags[pair]
        best[pair], lags[pair] = max(size, before), lag if size > before else lag_before


def _scores(own: Floats, leading: Floats) -> Floats:
    """Fisher's z of each pair of rows, where both have a value."""
    both = own * leading != 0
    own, leading = _unit(own * both), _unit(leading * both)
    products = own * leading
    correlations = np.minimum(np.abs(products.sum(axis=1)), 1 - 1e-12)
    squares = (products**2).sum(axis=1) + 1e-200
    # Fewer slices count where both series are lively at the same times,
    counts = np.minimum(both.sum(axis=1), (1 + 2 * correlations**2) / squares)
    # and where the surprises of both come in runs (Bartlett's formula).
    runs = sum(
        _repetition(own, lag) * _repetition(leading, lag) for lag in range(1, _LONGEST_LEAD + 1)
    )
    scores = np.arctanh(correlations) * np.sqrt(
        np.maximum(counts / np.maximum(1 + 2 * runs, 1) - 3, 0)
    )
    return np.asarray(np.where(correlations > _LEAST_AGREEMENT * np.sqrt(squares), scores, 0))


def _unit(rows: Floats) -> Floats:
    norms = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.where(norms > 0, norms, 1))


def _repetition(rows: Floats, lag: int) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows[:, lag:], rows[:, :-lag]))
