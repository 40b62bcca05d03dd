"""Forecasts from the trees of all series. They advance together, since they read each other."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.predictions import Forecast
from dmxlite.algorithms.timeseries.artxp import Leaf, Tree, walk
from dmxlite.cases.series.panels import Panel
from dmxlite.common.arrays import Codes, Floats, Indices, offsets_of
from dmxlite.runtime.kernels import kernel, lean_kernel
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

_CELLS_PER_CALL = 2**20
_LONGEST_CHAIN = 5  # Of series that pass their uncertainty on to the next.


class PackedTrees(NamedTuple):
    """The trees of all series, packed into arrays for the kernels.

    Nodes are in the order of `walk`. A split is a node with one term and a `high` child, and its
    low child is the next node.
    """

    roots: Indices  # Per series; -1 if it has no tree.
    highs: Indices  # Per node; 0 for a leaf.
    constants: Floats  # The cut or the intercept.
    variances: Floats
    offsets: Indices  # Of each node's terms.
    sources: Indices  # Per term.
    lags: Indices
    coefficients: Floats

    @staticmethod
    def of(trees: Sequence[Tree | None]) -> "PackedTrees":
        """Pack the trees, given one or None for each series."""
        roots, nodes, terms = (
            [],
            list[tuple[int, float, float, int]](),
            list[tuple[int, int, float]](),
        )
        for tree in trees:
            roots.append(len(nodes) if tree else -1)
            for _, node in walk(tree) if tree else ():
                if isinstance(node, Leaf):
                    nodes.append((0, node.intercept, node.variance, len(node.terms)))
                    terms += [(term.series, term.lag, term.coefficient) for term in node.terms]
                else:
                    high = len(nodes) + 1 + len(list(walk(node.low)))
                    nodes.append((high, node.cut, 0, 1))
                    terms.append((node.series, node.lag, 0))
        highs, constants, variances, counts = np.array(nodes, dtype=float).reshape(-1, 4).T.copy()
        sources, lags, coefficients = np.array(terms, dtype=float).reshape(-1, 3).T.copy()
        highs, counts, sources, lags = (
            column.astype(np.int64) for column in (highs, counts, sources, lags)
        )
        return PackedTrees(
            np.array(roots),
            highs,
            constants,
            variances,
            offsets_of(counts),
            sources,
            lags,
            coefficients,
        )

    def owners(self) -> Indices:
        """Return the series whose tree each term is in."""
        rooted = np.flatnonzero(self.roots >= 0)
        firsts = self.offsets[np.append(self.roots[rooted], -1)]
        return np.repeat(rooted, firsts[1:] - firsts[:-1])


class FutureSteps(NamedTuple):
    """What is known of the steps to come: new points, and the limits on a forecast.

    Each array is [series, step], and scaled.
    """

    given: Floats  # New points as other series read them, with NaN where a forecast is wanted.
    believed: Floats  # As their own series reads them, with stand-ins for the wild ones.
    lows: Floats
    highs: Floats


def forecast_trees(
    packed: PackedTrees, panel: Panel, future: FutureSteps, monitor: Monitor
) -> Forecast:
    """Forecast every series that has a tree, within its limits."""
    step_count, means = future.given.shape[1], future.believed.copy()
    leaves = np.full(means.shape, -1, dtype=np.int32)
    stride = max(1, _CELLS_PER_CALL // len(panel))
    for step in range(0, step_count, stride):
        monitor.check()
        stop = min(step + stride, step_count)
        _advance(packed, panel.values, panel.offsets, panel.ends, step, stop, future, means, leaves)
    deviations = np.sqrt(_variances(packed, panel, leaves, monitor))
    is_floored = np.zeros(means.shape, dtype=np.bool_)
    return Forecast(means, deviations, leaves, is_floored, np.empty(means.shape))


def _variances(packed: PackedTrees, panel: Panel, leaves: Codes, monitor: Monitor) -> Floats:
    """Return the variance of each forecast, [series, step], given the leaf that made it.

    It is exact for a series' own errors. The errors of its leaders count as independent shocks.
    """
    owners = packed.owners()
    reaches, is_led = np.zeros(len(panel), dtype=np.int64), np.zeros(len(panel), dtype=np.bool_)
    np.maximum.at(reaches, owners, np.minimum(packed.lags, leaves.shape[1]))
    is_led[owners[packed.sources != owners]] = True
    variances = np.zeros(leaves.shape)
    size = max(1, _CELLS_PER_CALL // 4 // (leaves.shape[1] * (int(reaches.max()) + 1)))

    def in_parts(series: Indices) -> Iterator[Indices]:
        for first in range(0, len(series), size):
            monitor.check()
            yield series[first : first + size]

    def propagate(part: Indices) -> None:
        _propagate_each(packed, part, reaches, panel.ends, leaves, variances)

    list(ordered_map(propagate, in_parts(np.flatnonzero(~is_led))))
    # These read each other's variances, so they take turns.
    for part in in_parts(np.tile(np.flatnonzero(is_led), _LONGEST_CHAIN)):
        propagate(part)
    return variances


@lean_kernel
def _advance(
    packed: PackedTrees,
    past: Floats,
    offsets: Indices,
    ends: Indices,
    first: int,
    stop: int,
    future: FutureSteps,
    means: Floats,
    leaves: Codes,
) -> None:
    """Forecast steps `first` to `stop` of every series, and note the leaf that gave each."""

    # A leader ends no earlier than a series that it leads, so its value is already known.
    def value_of(term: int, series: int, time: int) -> float:
        source = packed.sources[term]
        step = time - packed.lags[term] - ends[source]
        if step < 0:
            return float(past[offsets[source + 1] + step])
        is_given = source != series and not math.isnan(future.given[source, step])
        return float(future.given[source, step] if is_given else means[source, step])

    for step in range(first, stop):
        for series in range(len(means)):
            node, time = packed.roots[series], ends[series] + step
            if node < 0 or not math.isnan(means[series, step]):
                continue
            while packed.highs[node]:
                term, position = packed.offsets[node], offsets[series + 1] - offsets[series] + step
                # A lag of 0 is the time.
                tested = value_of(term, series, time) if packed.lags[term] else position
                node = node + 1 if tested < packed.constants[node] else packed.highs[node]
            total = packed.constants[node]
            for term in range(packed.offsets[node], packed.offsets[node + 1]):
                total += packed.coefficients[term] * value_of(term, series, time)
            total = min(max(total, future.lows[series, step]), future.highs[series, step])
            means[series, step], leaves[series, step] = total, node


@kernel
def _propagate_each(
    packed: PackedTrees,
    chosen: Indices,
    reaches: Indices,
    ends: Indices,
    leaves: Codes,
    variances: Floats,
) -> None:
    for series in chosen:
        recent = np.zeros((reaches[series] + 1, reaches[series] + 1))
        _propagate(packed, series, ends, leaves, recent, variances)


@lean_kernel
def _propagate(
    packed: PackedTrees,
    series: int,
    ends: Indices,
    leaves: Codes,
    recent: Floats,
    variances: Floats,
) -> None:
    """Carry one series' errors through its formulas, and fill its row of `variances`.

    `recent` holds the covariances of the last few steps' errors, by step modulo its size.
    """
    size = len(recent)
    for step in range(leaves.shape[1]):
        node, now = leaves[series, step], step % size
        for other in range(size):
            recent[now, other] = 0.0
        variance = 0.0
        if node >= 0:
            variance = packed.variances[node]
            terms = range(packed.offsets[node], packed.offsets[node + 1])
            for term in terms:
                source, weight = packed.sources[term], packed.coefficients[term]
                then = step - packed.lags[term] + ends[series] - ends[source]
                if then >= 0 and source != series:
                    variance += weight * weight * variances[source, then]
                elif then >= 0:
                    for other in range(size):
                        recent[now, other] += weight * recent[then % size, other]
            for term in terms:
                then = step - packed.lags[term]
                if then >= 0 and packed.sources[term] == series:
                    variance += packed.coefficients[term] * recent[now, then % size]
        for other in range(size):
            recent[other, now] = recent[now, other]
        recent[now, now] = variances[series, step] = abs(variance)
