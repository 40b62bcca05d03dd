"""How well states explain a target: Bayesian Dirichlet scores and entropy, in nats.

Counts have the target's states on their last axis, and every one of those states counts.
"""

import math
from enum import IntEnum

import numpy as np

from dmxlite.cases.arrays import Floats, Indices, owners_of

# Stirling's series is good to 1e-13 from here on.
_STIRLING_FROM = 9


class ScoreMethod(IntEnum):
    ENTROPY = 1
    K2 = 3
    BDEU = 4


def log_gamma(values: Floats | float) -> Floats:
    """ln Γ of positive numbers. SciPy has it too, but takes longer to load than to train."""
    x = np.array(values, dtype=np.float64)
    small = x < _STIRLING_FROM
    few = x[small]
    shifted_by = np.zeros_like(x)
    shifted_by[small] = np.log(math.prod(few + step for step in range(_STIRLING_FROM)))
    x[small] += _STIRLING_FROM
    y = 1 / (x * x)
    series = (1 / 12 - y * (1 / 360 - y * (1 / 1260 - y * (1 / 1680 - y / 1188)))) / x
    return np.asarray((x - 0.5) * np.log(x) - x + math.log(2 * math.pi) / 2 + series - shifted_by)


def bayesian_dirichlet(counts: Floats, prior: Floats | float) -> Floats:
    """The log marginal likelihood of each row of counts, given that row's prior per state."""
    priors = np.asarray(prior, dtype=np.float64)
    state_count = counts.shape[-1]
    of_states = log_gamma(counts + priors[..., None]).sum(axis=-1) - state_count * log_gamma(priors)
    whole = state_count * priors
    return np.asarray(of_states + log_gamma(whole) - log_gamma(whole + counts.sum(axis=-1)))


def entropy_terms(counts: Floats, total: Floats | float) -> Floats:
    """-p ln p for each count's share of the total; 0 for a count of 0."""
    shares = np.divide(counts, total, out=np.ones(counts.shape), where=counts > 0)
    return np.asarray(-shares * np.log(shares))


def entropy(counts: Floats) -> Floats:
    return np.asarray(entropy_terms(counts, counts.sum(axis=-1, keepdims=True)).sum(axis=-1))


def input_gains(counts: Floats, offsets: Indices, method: ScoreMethod) -> Floats:
    """For each input, the score of the cases divided by its states less their score undivided.

    Rows `offsets[i]` to `offsets[i + 1]` of `counts` are input i's states; those without cases
    are ignored. All inputs count the same cases. BDeu's equivalent sample size is 1.
    """
    input_count = len(offsets) - 1
    if not input_count:
        return np.zeros(0)
    undivided = counts[offsets[0] : offsets[1]].sum(axis=0)
    seen = counts.any(axis=1)
    counts, owners = counts[seen], owners_of(offsets)[seen]
    parts = np.bincount(owners)[owners]
    divided = np.bincount(owners, _scores(counts, parts, method), input_count)
    return np.asarray(divided - _scores(undivided, 1, method))


def _scores(counts: Floats, parts: Indices | int, method: ScoreMethod) -> Floats:
    if method is ScoreMethod.ENTROPY:
        return np.asarray(-counts.sum(axis=-1) * entropy(counts))
    prior = 1.0 if method is ScoreMethod.K2 else 1 / (counts.shape[-1] * parts)
    return bayesian_dirichlet(counts, prior)
