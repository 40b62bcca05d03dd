"""How well states explain a target: Bayesian Dirichlet scores and entropy, in nats.

Counts have the target's states on their last axis, and every one of those states counts.
"""

import math
from enum import IntEnum
from functools import lru_cache

import numpy as np

from dmxlite.common.arrays import Floats, Indices, owners_of

# Stirling's series is good to 1e-13 from here on.
_STIRLING_FROM = 9
_TABLED_COUNTS = 256


class ScoreMethod(IntEnum):
    """The ways to score a division of the cases, numbered as in SCORE_METHOD."""

    ENTROPY = 1
    K2 = 3
    BDEU = 4


def log_gamma(values: Floats | float) -> Floats:
    """Return ln Γ of positive numbers. SciPy has it too, but takes longer to load than to train."""
    x = np.array(values, dtype=np.float64)
    small = x < _STIRLING_FROM
    few = x[small]
    shifted_by = np.log((few[:, None] + np.arange(_STIRLING_FROM)).prod(axis=1))
    x[small] += _STIRLING_FROM
    y = 1 / (x * x)
    series = (1 / 12 - y * (1 / 360 - y * (1 / 1260 - y * (1 / 1680 - y / 1188)))) / x
    result = np.asarray((x - 0.5) * np.log(x) - x + math.log(2 * math.pi) / 2 + series)
    result[small] -= shifted_by
    return result


def bayesian_dirichlet(counts: Floats, prior: float) -> Floats:
    """Return the log marginal likelihood of each row of counts, given a prior per state."""
    of_states = _row_sums(_log_rising(prior, counts))
    return np.asarray(of_states - _log_rising(prior * counts.shape[-1], _row_sums(counts)))


def _log_rising(prior: float, counts: Floats) -> Floats:
    """ln Γ(prior + count) - ln Γ(prior). Small whole counts, the usual kind, come from a table."""
    table = _log_gammas_from(prior)
    whole = np.minimum(counts, _TABLED_COUNTS - 1).astype(np.int64)
    result, others = np.asarray(table[whole]), whole != counts
    if others.any():
        result[others] = log_gamma(prior + counts[others])
    return np.asarray(result - table[0])


@lru_cache(maxsize=256)
def _log_gammas_from(prior: float) -> Floats:
    return log_gamma(prior + np.arange(_TABLED_COUNTS, dtype=np.float64))


def _row_sums(counts: Floats) -> Floats:
    # Several times quicker than `sum` over an axis this short.
    return np.asarray(np.einsum("...i->...", counts))


def entropy_terms(counts: Floats, total: Floats | float) -> Floats:
    """Return -p ln p for each count's share of the total; 0 for a count of 0."""
    shares = np.divide(counts, total, out=np.ones(counts.shape), where=counts > 0)
    return np.asarray(-shares * np.log(shares))


def entropy(counts: Floats) -> Floats:
    """Return the entropy of each row of counts."""
    return np.asarray(entropy_terms(counts, counts.sum(axis=-1, keepdims=True)).sum(axis=-1))


def input_gains(counts: Floats, offsets: Indices, method: ScoreMethod) -> Floats:
    """Return how much better the target scores with the cases divided by each input's states.

    Rows `offsets[i]` to `offsets[i + 1]` of `counts` are input i's states; those without cases are
    ignored. All inputs count the same cases. BDeu's equivalent sample size is 1.
    """
    input_count = len(offsets) - 1
    if not input_count:
        return np.zeros(0)
    undivided = counts[offsets[0] : offsets[1]].sum(axis=0)
    seen = np.flatnonzero(_row_sums(counts))
    # The undivided cases are scored with the rest, as one more input that has a single state.
    counts = np.concatenate([counts.take(seen, axis=0), undivided[None]])
    owners = np.append(owners_of(offsets)[seen], input_count)
    # Only BDeu's prior depends on the number of parts.
    parts = np.bincount(owners)[owners] if method is ScoreMethod.BDEU else np.ones_like(owners)
    scores = np.empty(len(counts))
    for part_count in np.flatnonzero(np.bincount(parts)).tolist():
        rows = np.flatnonzero(parts == part_count)
        scores[rows] = _scores(counts.take(rows, axis=0), part_count, method)
    totals = np.bincount(owners, scores)
    return np.asarray(totals[:-1] - totals[-1])


def _scores(counts: Floats, parts: int, method: ScoreMethod) -> Floats:
    if method is ScoreMethod.ENTROPY:
        return np.asarray(-counts.sum(axis=-1) * entropy(counts))
    prior = 1.0 if method is ScoreMethod.K2 else 1 / (counts.shape[-1] * parts)
    return bayesian_dirichlet(counts, prior)
