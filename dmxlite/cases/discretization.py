"""Choosing a discretized column's buckets from training cases."""

from itertools import pairwise

import numpy as np

from dmxlite.cases.arrays import Floats, Indices
from dmxlite.cases.codings import Buckets
from dmxlite.cases.columns import BucketMethod, Column
from dmxlite.cases.datatypes import DataType
from dmxlite.cases.stored import Coded, Stored, to_numbers

_MIXTURE_SAMPLE = 1000
_MIXTURE_ROUNDS = 100


def fit_buckets(column: Column, values: Stored) -> Buckets:
    """`values` come in the store's order, so any prefix of them is a random sample."""
    if isinstance(values, Coded):
        return _text_buckets(column, values)
    numbers = to_numbers(values)
    numbers = numbers[~np.isnan(numbers)]
    if not len(numbers):
        return Buckets(column.data_type, ())
    distinct, counts = np.unique(numbers, return_counts=True)
    starts = _equal_areas(counts, column.bucket_count)
    lost_buckets = len(starts) + 1 < min(column.bucket_count, len(distinct))
    automatic = column.bucket_method is BucketMethod.AUTOMATIC
    if column.bucket_method is BucketMethod.CLUSTERS or (automatic and lost_buckets):
        clustered = _clusters(numbers[:_MIXTURE_SAMPLE], distinct, column.bucket_count)
        starts = starts if automatic and len(clustered) <= len(starts) else clustered
    below, above = distinct[starts - 1], distinct[starts]
    cuts = (below + above) / 2
    # Whole numbers get a whole cut; and between neighbouring floats the midpoint may round down.
    cuts = np.ceil(cuts) if column.data_type is DataType.LONG else cuts
    cuts = np.where(cuts > below, cuts, above)
    return Buckets(column.data_type, (float(distinct[0]), *cuts.tolist(), float(distinct[-1])))


def _text_buckets(column: Column, values: Coded) -> Buckets:
    counts = np.bincount(values.codes, minlength=1)[1:]
    seen = np.flatnonzero(counts)
    if not len(seen):
        return Buckets(column.data_type, ())
    bounds = seen[[0, *_equal_areas(counts[seen], column.bucket_count), -1]]
    return Buckets(column.data_type, tuple(values.states[state] for state in bounds))


def _equal_areas(counts: Indices, bucket_count: int) -> Indices:
    """The distinct values that start the later buckets: the gaps nearest each quantile."""
    cases_below_gap = np.cumsum(counts)[:-1]
    if len(counts) <= bucket_count:
        return np.arange(1, len(counts))
    quantiles = np.arange(1, bucket_count) * counts.sum() / bucket_count
    above = np.searchsorted(cases_below_gap, quantiles).clip(1, len(cases_below_gap) - 1)
    lower_is_nearer = quantiles - cases_below_gap[above - 1] <= cases_below_gap[above] - quantiles
    return np.asarray(np.unique(above - lower_is_nearer) + 1)


def _clusters(sample: Floats, distinct: Floats, bucket_count: int) -> Indices:
    """The distinct values that start the later buckets: where a mixture's components cross."""
    points = np.unique(sample)
    if len(points) < 2:
        return np.zeros(0, dtype=np.int64)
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
    starts = np.unique(np.searchsorted(distinct, crossings))
    return starts[(starts > 0) & (starts < len(distinct))]


def _fit_mixture(sample: Floats, count: int) -> tuple[Floats, Floats, Floats]:
    """One-dimensional EM from two starts, quantiles and even steps; the likelier fit wins."""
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
