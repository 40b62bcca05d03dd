"""Rounds of EM and of K-means: share the cases among the clusters, then tally the clusters anew."""

import math
from dataclasses import dataclass

import numpy as np

from dmxlite.algorithms.clustering.mixture import Mixture
from dmxlite.algorithms.clustering.samples import RoundCases
from dmxlite.cases.arrays import Floats, Mask
from dmxlite.cases.blocks import Block

MOST_ROUNDS = 200
# With fewer cases than this, the tolerance for supports shrinks in proportion.
_TOLERANCE_CASES = 10_000
# The gain that counts as none, per unit of tolerance: per case for EM, as a share for K-means.
_IDLE_GAIN = 1e-5
# A support is a sum of fractions, so a cluster of one case may have a little under 1.
_SUPPORT_SLACK = 1e-3


@dataclass(frozen=True, eq=False)
class Round:
    """The clusters in `sums` gave the cases `score` in all, and drew those that `tallied` sums."""

    sums: Floats
    score: float
    tallied: Floats

    @property
    def supports(self) -> Floats:
        return np.asarray(self.tallied[0])


@dataclass(frozen=True, eq=False)
class Rounds:
    """Rounds over one sample."""

    mixture: Mixture
    sample: RoundCases
    tolerance: float
    minimum_support: float

    def run(self, sums: Floats) -> Round:
        sums = np.ascontiguousarray(sums)  # Picking columns may leave another layout.
        mixture, scorer = self.mixture, self.mixture.scorer(sums)

        def work(block: Block, weights: Floats | float) -> tuple[float, Floats]:
            memberships, scores = mixture.share(scorer(block), weights)
            return float((scores * weights).sum()), mixture.tally(block, memberships)

        score, tallied = 0.0, np.zeros_like(sums)
        for chunk_score, chunk_sums in self.sample.map(work):
            score += chunk_score
            tallied += chunk_sums
        return Round(sums, score, tallied)

    def converge(self, sums: Floats, most_rounds: int = MOST_ROUNDS) -> Round:
        """Go on until the supports all but stop moving, or the score all but stops rising."""
        latest = self.run(sums)
        case_count = float(latest.supports.sum())
        least_moved = self.tolerance * min(1, case_count / _TOLERANCE_CASES)
        for _ in range(most_rounds - 1):
            before, latest = latest, self.run(latest.tallied)
            scale = abs(before.score) if self.mixture.is_hard else case_count
            if (
                abs(latest.score - before.score) <= self.tolerance * _IDLE_GAIN * scale
                or np.abs(latest.supports - before.supports).sum() < least_moved
            ):
                break
        return latest

    def small(self, found: Round) -> Mask:
        """The clusters that count as empty. The largest never does."""
        small = found.supports < max(self.minimum_support - _SUPPORT_SLACK, _SUPPORT_SLACK)
        small[found.supports.argmax()] = False
        return small

    def without_small(self, found: Round, most_rounds: int = MOST_ROUNDS) -> Round:
        """Drop small clusters by halves, as the cases of some may be enough for the others."""
        while small_count := np.count_nonzero(self.small(found)):
            kept = np.argsort(found.supports, kind="stable")[math.ceil(small_count / 2) :]
            found = self.converge(found.tallied.take(np.sort(kept), axis=1), most_rounds)
        return found
