"""The trees of all series as arrays, and their forecasts, made together one step at a time."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.predictions import Forecast
from dmxlite.algorithms.timeseries.artxp import LagSplit, Leaf, Tree
from dmxlite.cases.series.panels import Panel
from dmxlite.common.arrays import Codes, Floats, Indices, offsets_of
from dmxlite.runtime.kernels import kernel
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

_CELLS_PER_CALL = 2**20
_LONGEST_CHAIN = 5  # Of series that pass their uncertainty on to the next.


def walk(tree: Tree, path: str = "") -> Iterator[tuple[str, Tree]]:
    """Parents first, each with the hex digits that its id adds to the root's."""
    yield path, tree
    if isinstance(tree, LagSplit):
        yield from walk(tree.low, f"{path}00")
        yield from walk(tree.high, f"{path}01")


class Forest(NamedTuple):
    """Nodes are in the order of `walk`. A split is a node with one term, and a `high` child."""

    roots: Indices  # Per series; -1 if it has no tree.
    highs: Indices  # Per node; 0 for a leaf.
    constants: Floats  # The cut or the intercept.
    variances: Floats
    offsets: Indices  # Of each node's terms.
    sources: Indices  # Per term.
    lags: Indices
    coefficients: Floats

    @staticmethod
    def of(trees: Sequence[Tree | None]) -> "Forest":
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
                    terms += [(each.series, each.lag, each.coefficient) for each in node.terms]
                else:
                    high = len(nodes) + 1 + len(list(walk(node.low)))
                    nodes.append((high, node.cut, 0, 1))
                    terms.append((node.series, node.lag, 0))
        highs, constants, variances, counts = np.array(nodes, dtype=float).reshape(-1, 4).T.copy()
        sources, lags, coefficients = np.array(terms, dtype=float).reshape(-1, 3).T.copy()
        highs, counts, sources, lags = (
            each.astype(np.int64) for each in (highs, counts, sources, lags)
        )
        return Forest(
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


class Future(NamedTuple):
    """What is known of the steps to come. Each array is [series, step], and scaled."""

    given: Floats  # New points as other series read them, with NaN where a forecast is wanted.
    believed: Floats  # As their own series reads them, with stand-ins for the wild ones.
    lows: Floats
    highs: Floats


def simulate(forest: Forest, panel: Panel, future: Future, monitor: Monitor) -> Forecast:
    """Forecast every series that has a tree, within its limits."""
    step_count, means = future.given.shape[1], future.believed.copy()
    leaves = np.full(means.shape, -1, dtype=np.int32)
    stride = max(1, _CELLS_PER_CALL // len(panel))
    for step in range(0, step_count, stride):
        monitor.check()
        stop = min(step + stride, step_count)
        _advance(forest, panel.values, panel.offsets, panel.ends, step, stop, future, means, leaves)
    deviations = np.sqrt(_variances(forest, panel, leaves, monitor))
    return Forecast(means, deviations, leaves, np.zeros(means.shape, dtype=np.bool_))


def _variances(forest: Forest, panel: Panel, leaves: Codes, monitor: Monitor) -> Floats:
    """Exact in a series' own errors. Those of its feeders count as independent shocks."""
    owners = forest.owners()
    reaches, is_fed = np.zeros(len(panel), dtype=np.int64), np.zeros(len(panel), dtype=np.bool_)
    np.maximum.at(reaches, owners, np.minimum(forest.lags, leaves.shape[1]))
    is_fed[owners[forest.sources != owners]] = True
    variances = np.zeros(leaves.shape)
    size = max(1, _CELLS_PER_CALL // 4 // (leaves.shape[1] * (int(reaches.max()) + 1)))

    def in_parts(series: Indices) -> Iterator[Indices]:
        for first in range(0, len(series), size):
            monitor.check()
            yield series[first : first + size]

    def propagate(part: Indices) -> None:
        _propagate_each(forest, part, reaches, panel.ends, leaves, variances)

    list(ordered_map(propagate, in_parts(np.flatnonzero(~is_fed))))
    # These read each other's variances, so they take turns.
    for part in in_parts(np.tile(np.flatnonzero(is_fed), _LONGEST_CHAIN)):
        propagate(part)
    return variances


@kernel
def _advance(
    forest: Forest,
    past: Floats,
    offsets: Indices,
    ends: Indices,
    first: int,
    stop: int,
    future: Future,
    means: Floats,
    leaves: Codes,
) -> None:
    # A feeder ends no earlier than what it feeds, so an earlier step has supplied its value.
    def value_of(term: int, series: int, time: int) -> float:
        source = forest.sources[term]
        step = time - forest.lags[term] - ends[source]
        if step < 0:
            return float(past[offsets[source + 1] + step])
        is_given = source != series and not math.isnan(future.given[source, step])
        return float(future.given[source, step] if is_given else means[source, step])

    for step in range(first, stop):
        for series in range(len(means)):
            node, time = forest.roots[series], ends[series] + step
            if node < 0 or not math.isnan(means[series, step]):
                continue
            while forest.highs[node]:
                term, position = forest.offsets[node], offsets[series + 1] - offsets[series] + step
                # A lag of 0 is the time.
                tested = value_of(term, series, time) if forest.lags[term] else position
                node = node + 1 if tested < forest.constants[node] else forest.highs[node]
            total = forest.constants[node]
            for term in range(forest.offsets[node], forest.offsets[node + 1]):
                total += forest.coefficients[term] * value_of(term, series, time)
            total = min(max(total, future.lows[series, step]), future.highs[series, step])
            means[series, step], leaves[series, step] = total, node


@kernel
def _propagate_each(
    forest: Forest,
    chosen: Indices,
    reaches: Indices,
    ends: Indices,
    leaves: Codes,
    variances: Floats,
) -> None:
    for series in chosen:
        recent = np.zeros((reaches[series] + 1, reaches[series] + 1))
        _propagate(forest, series, ends, leaves, recent, variances)


@kernel
def _propagate(
    forest: Forest, series: int, ends: Indices, leaves: Codes, recent: Floats, variances: Floats
) -> None:
    """`recent` holds the covariances of the last few steps' errors, by step modulo its size."""
    size = len(recent)
    for step in range(leaves.shape[1]):
        node, now = leaves[series, step], step % size
        for other in range(size):
            recent[now, other] = 0.0
        variance = 0.0
        if node >= 0:
            variance = forest.variances[node]
            terms = range(forest.offsets[node], forest.offsets[node + 1])
            for term in terms:
                source, weight = forest.sources[term], forest.coefficients[term]
                then = step - forest.lags[term] + ends[series] - ends[source]
                if then >= 0 and source != series:
                    variance += weight * weight * variances[source, then]
                elif then >= 0:
                    for other in range(size):
                        recent[now, other] += weight * recent[then % size, other]
            for term in terms:
                then = step - forest.lags[term]
                if then >= 0 and forest.sources[term] == series:
                    variance += forest.coefficients[term] * recent[now, then % size]
        for other in range(size):
            recent[other, now] = recent[now, other]
        recent[now, now] = variances[series, step] = abs(variance)
