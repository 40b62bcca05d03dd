"""Choosing the buckets of a DISCRETIZED column from its training cases."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np

from dmxlite.cases.attributes import Buckets
from dmxlite.cases.moments import moments_of
from dmxlite.cases.schema import BucketMethod, Column, DataType
from dmxlite.cases.store import Coded, Stored, to_numbers
from dmxlite.cases.wild import PlaceholdersOnly, WildContext, find_fences
from dmxlite.common.arrays import Floats, Indices
from dmxlite.runtime.spill import spill_excess, spill_limit

_Side: TypeAlias = Literal["left", "right"]
# Several columns may be ranked at once.
_SHARES_OF_LIMIT = 8
_MIXTURE_SAMPLE = 1000
_MIXTURE_ROUNDS = 100


def fit_buckets(
    column: Column, read: Callable[[], Iterable[Stored]], is_nested: bool = False
) -> Buckets:
    """Choose buckets for the values that `read` gives in pieces, leaving any wild ones out.

    They come in the store's order, so any prefix of them is a random sample.
    """
    sample, states, fences = np.zeros(0), None, None
    if column.is_numeric:
        moments = moments_of(map(to_numbers, read()))
        # All of a structure's models share these buckets, so no other column has a say.
        # Nor are a nested column's keys at hand, any of which may have a scale of its own.
        context = PlaceholdersOnly() if is_nested else WildContext()
        fences = find_fences(column, moments, lambda: map(to_numbers, read()), context)

    def numbers() -> Iterator[Floats]:
        nonlocal sample, states
        for piece in read():
            if isinstance(piece, Coded):
                states = piece.states
                yield piece.codes[piece.codes > 0].astype(np.float64)
                continue
            yield (values := fences.tamed(to_numbers(piece)) if fences else to_numbers(piece))
            if lacking := _MIXTURE_SAMPLE - len(sample):
                sample = np.append(sample, values[~np.isnan(values)][:lacking])

    ranks = Ranks(numbers())
    if not ranks.count:
        return Buckets(column.data_type, ())
    low, high = ranks.at(np.array([0, ranks.count - 1])).tolist()
    starts, lost_buckets = _equal_areas(ranks, low, high, column.bucket_count)
    if states:
        return Buckets(
            column.data_type, tuple(states[int(code) - 1] for code in (low, *starts, high))
        )
    automatic = column.bucket_method is BucketMethod.AUTOMATIC
    if column.bucket_method is BucketMethod.CLUSTERS or (automatic and lost_buckets):
        clustered = np.unique(ranks.after(_crossings(sample, column.bucket_count), "left"))
        clustered = clustered[(clustered > low) & (clustered <= high)]
        starts = starts if automatic and len(clustered) <= len(starts) else clustered
    below = ranks.before(starts, "left")
    cuts = (below + starts) / 2
    # Whole numbers get a whole cut; and between neighbouring floats the midpoint may round down.
    cuts = np.ceil(cuts) if column.data_type is DataType.LONG else cuts
    bounds = low, *np.where(cuts > below, cuts, starts).tolist(), high
    return Buckets(column.data_type, bounds, fences)


def _equal_areas(ranks: "Ranks", low: float, high: float, bucket_count: int) -> tuple[Floats, bool]:
    """Return the values that start the later buckets, at the gaps nearest each quantile.

    Also return whether ties left fewer buckets than the values could fill.
    """
    quantiles = np.arange(1, bucket_count) * ranks.count / bucket_count
    values = ranks.at(np.ceil(quantiles).astype(np.int64) - 1)
    below, through = ranks.count_before(values, "left"), ranks.count_before(values, "right")
    lower_is_nearer = (quantiles - below <= through - quantiles) & (values > low)
    starts = np.where(lower_is_nearer | (values == high), values, ranks.after(values, "right"))
    if len(starts := np.unique(starts[starts > low])) + 1 == bucket_count:
        return starts, False
    distinct = [low]
    while distinct[-1] < high and len(distinct) < bucket_count:
        distinct += ranks.after(np.array(distinct[-1:]), "right").tolist()
    return (np.array(distinct[1:]), False) if distinct[-1] == high else (starts, True)


def _crossings(sample: Floats, bucket_count: int) -> Floats:
    """Fit a mixture of normal curves, and return the points where neighbouring curves cross."""
    points = np.unique(sample)
    if len(points) < 2:
        return np.zeros(0)
    centre, scale = sample.mean(), np.ptp(sample)
    weights, means, variances = _fit_mixture(
        (sample - centre) / scale, min(bucket_count, len(points))
    )
    crossings = []
    for pair in map(list, pairwise(np.argsort(means))):
        between = np.linspace(means[pair[0]], means[pair[1]], 1001)
        densities = _log_densities(between, weights[pair], means[pair], variances[pair])
        upper_wins = densities[:, 1] >= densities[:, 0]
        if upper_wins[-1] and not upper_wins[0]:
            crossings.append(between[upper_wins.argmax()] * scale + centre)
    return np.array(crossings)


def _fit_mixture(sample: Floats, count: int) -> tuple[Floats, Floats, Floats]:
    """Return the weights, means and variances of a mixture of `count` normal curves.

    EM runs from two starts, quantiles and even steps, and the likelier fit wins.
    """
    steps = (np.arange(count) + 0.5) / count
    fits = []
    for means in np.quantile(np.unique(sample), steps), sample.min() + steps * np.ptp(sample):
        weights = np.full(count, 1 / count)
        variances = np.full(count, sample.var() / count**2)
        for _ in range(_MIXTURE_ROUNDS):
            densities = _log_densities(sample, weights, means, variances)
            peaks = densities.max(axis=1, keepdims=True)
            members = np.exp(densities - peaks)
            totals = members.sum(axis=1, keepdims=True)
            members /= totals
            sizes = members.sum(axis=0) + 1e-12
            weights, means = sizes / len(sample), sample @ members / sizes
            spreads = (members * (sample[:, None] - means) ** 2).sum(axis=0) / sizes
            variances = np.maximum(spreads, 1e-4 * sample.var())
        fits.append((float((np.log(totals) + peaks).sum()), (weights, means, variances)))
    return max(fits, key=lambda fit: fit[0])[1]


def _log_densities(points: Floats, weights: Floats, means: Floats, variances: Floats) -> Floats:
    squares = (points[:, None] - means) ** 2 / variances
    return np.asarray(np.log(weights) - (np.log(variances) + squares) / 2)


class Ranks:
    """Finds numbers by exact rank in a column of any length, leaving NaN out.

    The column is kept as runs that are each sorted on their own, and that may spill to disk. A
    search on the left side stops before equal numbers, and one on the right after them.
    """

    def __init__(self, pieces: Iterable[Floats]) -> None:
        size = spill_limit() // _SHARES_OF_LIMIT
        runs = spill_excess(_sorted_runs(pieces, size // 16), size)
        self._runs = [np.frombuffer(run, np.float64) for run in runs if len(run)]
        self.count = sum(map(len, self._runs))

    def count_before(self, points: Floats, side: _Side) -> Indices:
        """Return how many numbers come before each point."""
        return np.asarray(sum(run.searchsorted(points, side) for run in self._runs))

    def before(self, points: Floats, side: _Side) -> Floats:
        """Return the last number before each point, or minus infinity."""
        found = np.full(len(points), -np.inf)
        for run in self._runs:
            places = run.searchsorted(points, side)
            np.maximum(found, run[places - 1], out=found, where=places > 0)
        return found

    def after(self, points: Floats, side: _Side) -> Floats:
        """Return the first number after each point, or infinity."""
        found = np.full(len(points), np.inf)
        for run in self._runs:
            places = run.searchsorted(points, side)
            np.minimum(found, run.take(places, mode="clip"), out=found, where=places < len(run))
        return found

    def at(self, ranks: Indices) -> Floats:
        """Return the numbers at these ranks, which count from 0.

        Each lies between the runs' own quantiles, and is found by bisection from there.
        """
        quantiles = np.array([run[ranks * len(run) // self.count] for run in self._runs])
        low, high = quantiles.min(axis=0), quantiles.max(axis=0)
        while (low < high).any():
            middle = np.clip((low + high) / 2, low, np.maximum(low, np.nextafter(high, low)))
            is_reached = self.count_before(middle, "right") > ranks
            low = np.where(is_reached, low, self.after(middle, "right"))
            high = np.where(is_reached, self.before(middle, "right"), high)
        return np.asarray(low)


def _sorted_runs(pieces: Iterable[Floats], least: int) -> Iterator[Floats]:
    held, count = [np.zeros(0)], 0
    for piece in pieces:
        held.append(piece)
        if (count := count + len(piece)) >= least:
            yield _sorted(held)
            held, count = held[:1], 0
    yield _sorted(held)


def _sorted(pieces: list[Floats]) -> Floats:
    run = np.concatenate(pieces)
    run.sort()
    count = run.searchsorted(np.nan)
    return run if count == len(run) else run[:count].copy()
