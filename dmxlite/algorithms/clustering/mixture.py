"""A mixture of clusters, whatever its factors are.

All that is known of the clusters is in their *sums*, [statistic, cluster]: first the supports, then
each factor's tallies. The sums of chunks add up, and clusters are picked or ordered as columns.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Protocol

import numpy as np

from dmxlite.algorithms.clustering import kernels
from dmxlite.cases.blocks import Block
from dmxlite.common.arrays import Floats, Indices, Mask, pooled

_LEAST_WEIGHT = 1e-300


class FactorScorer(Protocol):
    """One factor's part in how well each cluster suits a case."""

    def add(self, block: Block, evidence: Mask | None, scores: Floats) -> None:
        """Add to `scores`, [cluster, case].

        `evidence` is None for training cases, where all that is there or absent counts. For a
        query it marks the attributes to go by.
        """


class Factor(Protocol):
    """A part of a case that, within a cluster, is independent of the other parts."""

    @property
    def size(self) -> int:
        """How many statistics it tallies."""

    @property
    def parameter_count(self) -> int:
        """How many free parameters it has in each cluster."""

    def tally(self, block: Block, memberships: Floats, tallies: Floats) -> None:
        """Add the block's statistics to `tallies`, [statistic, cluster]."""

    def likelihood(self, supports: Floats, tallies: Floats) -> FactorScorer:
        """Return a scorer of log likelihoods. An empty cluster stands for all training cases."""

    def nearness(self, supports: Floats, tallies: Floats) -> FactorScorer:
        """Return a scorer of negated distances, for K-means and for choosing starting points."""

    def marginal(self) -> FactorScorer:
        """Return a scorer of the four figures that `Mixture.log_marginal` needs.

        They are the log likelihood of the case's states over all training cases, the mean and the
        variance of that among those cases, and the mean log density of its continuous attributes.
        """


@dataclass(frozen=True, eq=False)
class Scorer:
    """Scores each cluster for each case; higher suits better."""

    start: Floats  # [cluster, 1]
    terms: tuple[FactorScorer, ...]

    def __call__(self, block: Block, evidence: Mask | None = None) -> Floats:
        scores = pooled((len(self.start), len(block)), np.float64)
        scores[:] = self.start
        for term in self.terms:
            term.add(block, evidence, scores)
        return scores


@dataclass(frozen=True, eq=False)
class Mixture:
    """Tallies cases into clusters' sums, and makes scorers from such sums."""

    factors: tuple[Factor, ...]
    is_hard: bool  # K-means: a case goes wholly to its nearest cluster.

    @cached_property
    def rows(self) -> list[slice]:
        """Where each factor's tallies are in the sums."""
        bounds = accumulate((factor.size for factor in self.factors), initial=1)
        return [slice(*ends) for ends in pairwise(bounds)]

    @property
    def size(self) -> int:
        """The number of rows in the sums."""
        return int(self.rows[-1].stop)

    def bic(self, cluster_count: int, log_likelihood: float, case_count: int) -> float:
        """Return the Bayesian information criterion, with the sign that makes higher better."""
        per_cluster = 1 + sum(factor.parameter_count for factor in self.factors)
        return log_likelihood - (cluster_count * per_cluster - 1) / 2 * math.log(case_count)

    def empty(self, cluster_count: int) -> Floats:
        """Return the sums of clusters that have no cases."""
        return np.zeros((self.size, cluster_count))

    def tally(self, block: Block, memberships: Floats) -> Floats:
        """Return the sums of a block's cases, given their memberships, [cluster, case]."""
        sums = self.empty(len(memberships))
        memberships.sum(axis=1, out=sums[0])
        for factor, rows in zip(self.factors, self.rows, strict=True):
            factor.tally(block, memberships, sums[rows])
        return sums

    def likelihood(self, sums: Floats) -> Scorer:
        """Return a scorer that gives the log of a cluster's weight times a case's probability in
        it.
        """
        supports = np.maximum(sums[0], _LEAST_WEIGHT)
        parts = zip(self.factors, self.rows, strict=True)
        terms = tuple(factor.likelihood(sums[0], sums[rows]) for factor, rows in parts)
        return Scorer(np.log(supports / supports.sum())[:, None], terms)

    def nearness(self, sums: Floats) -> Scorer:
        """Return a scorer that gives a case's distance from each cluster, negated."""
        parts = zip(self.factors, self.rows, strict=True)
        terms = tuple(factor.nearness(sums[0], sums[rows]) for factor, rows in parts)
        return Scorer(np.zeros((sums.shape[1], 1)), terms)

    def log_marginal(self, block: Block) -> Floats:
        """The log likelihood of each case with no clusters, to measure the clusters' against.

        It does not fall away for far-out cases, or a cluster that holds a few of those would make
        them the likeliest of all. So every number has its attribute's typical density, and its
        states count no less than one deviation below their mean.
        """
        of_states, mean, variance, of_numbers = self._marginal(block, block.supplied)
        return np.asarray(np.maximum(of_states, mean - np.sqrt(variance)) + of_numbers)

    @cached_property
    def _marginal(self) -> Scorer:
        return Scorer(np.zeros((4, 1)), tuple(factor.marginal() for factor in self.factors))

    def scorer(self, sums: Floats) -> Scorer:
        """Return the scorer that decides memberships: nearness for K-means, or else likelihood."""
        return self.nearness(sums) if self.is_hard else self.likelihood(sums)

    def share(self, scores: Floats, weights: Floats | float = 1.0) -> tuple[Floats, Floats]:
        """Turn `scores` into weighted memberships in place. Also return each case's own score."""
        return (share_wholly if self.is_hard else share_by_likelihood)(scores, weights)


def best_of(scores: Floats) -> tuple[Indices, Floats]:
    """Return each case's best cluster, which is the first on a tie, and its score."""
    clusters, best = np.zeros(scores.shape[1], dtype=np.int64), scores[0].copy()
    kernels.find_best(scores, best, clusters)
    return clusters, best


def share_wholly(scores: Floats, weights: Floats | float = 1.0) -> tuple[Floats, Floats]:
    """Give each case's weight to its best cluster, as `Mixture.share` does under K-means."""
    clusters, best = best_of(scores)
    scores.fill(0)
    scores[clusters, np.arange(len(clusters))] = weights
    return scores, best


def share_by_likelihood(scores: Floats, weights: Floats | float = 1.0) -> tuple[Floats, Floats]:
    """Divide each case's weight by likelihood, as `Mixture.share` does under EM."""
    best, totals = best_of(scores)[1], np.zeros(scores.shape[1])
    kernels.subtract_best(scores, best)
    np.exp(scores, out=scores)  # NumPy's is several times quicker than a kernel's.
    kernels.to_shares(scores, totals + weights, totals)
    return scores, best + np.log(totals)
