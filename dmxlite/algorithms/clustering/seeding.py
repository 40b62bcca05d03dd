"""Chooses the clusters that rounds start from, by greedy k-means++."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dmxlite.algorithms.clustering.mixture import Mixture, Scorer, share_wholly
from dmxlite.algorithms.clustering.rounds import TrialCases
from dmxlite.cases.blocks import Block, take_cases
from dmxlite.common.arrays import Floats, Indices
from dmxlite.runtime.threads import ordered_map

# A case with so small a share of a cluster's heaviest weight has no say in how that is split.
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True, eq=False)
class Seeder:
    """Makes starting clusters from trial cases."""

    mixture: Mixture
    random: np.random.Generator
    # Far cases make good starting points, except that they tend to start small clusters.
    favours_far: bool = True

    def clusters(self, trial_cases: TrialCases, count: int) -> Floats:
        """Return the sums of `count` clusters, each of the cases nearest to one starting case.

        There are fewer clusters if fewer cases differ.
        """
        nearness = self._nearness_to(trial_cases, self._starting_cases(trial_cases, count))

        def work(block: Block, weights: Floats | float) -> Floats:
            return self.mixture.tally(block, share_wholly(nearness(block), weights)[0])

        return np.asarray(sum(trial_cases.map(work)))

    def halves(self, trial_cases: TrialCases, sums: Floats, clusters: Indices) -> Floats:
        """Split each of some clusters in two, and return the sums of the halves."""
        scorer = self.mixture.scorer(sums)
        parts = trial_cases.map(
            lambda block, weights: self.mixture.share(scorer(block), weights)[0][clusters]
        )
        members = [own for own in np.hstack([*parts]) if own.any()]

        def halve(task: tuple[Floats, np.random.Generator]) -> Floats:
            weights, random = task
            held = np.flatnonzero(weights > _NEGLIGIBLE * weights.max())
            block = take_cases(trial_cases.block, held)
            own = replace(trial_cases, block=block, weights=weights[held], chunk_size=len(held))
            return replace(self, random=random).clusters(own, 2)

        tasks = zip(members, self.random.spawn(len(members)), strict=True)
        return np.hstack([self.mixture.empty(0), *ordered_map(halve, tasks)])

    def _starting_cases(self, trial_cases: TrialCases, count: int) -> Indices:
        """Pick starting cases one by one: draw a few, and keep the one that brings all nearest."""
        chosen: list[int] = []
        distances, draw_weights, draw_count = (
            np.full(len(trial_cases.block), np.inf),
            trial_cases.weights,
            1,
        )
        while len(chosen) < count and draw_weights.any():
            trial_cases.monitor.check()
            running = np.cumsum(draw_weights)
            drawn = np.searchsorted(running, (1 - self.random.random(draw_count)) * running[-1])
            reached = np.abs(self._nearness_to(trial_cases, drawn)(trial_cases.block))
            np.minimum(reached, distances, out=reached)
            best = np.einsum("ij,j", reached, trial_cases.weights).argmin()
            chosen.append(drawn[best])
            distances, draw_count = reached[best], 2 + int(math.log(count))
            draw_weights = trial_cases.weights * (distances if self.favours_far else distances > 0)
        return np.array(chosen, dtype=np.int64)

    def _nearness_to(self, trial_cases: TrialCases, cases: Indices) -> Scorer:
        alone = self.mixture.tally(take_cases(trial_cases.block, cases), np.eye(len(cases)))
        return self.mixture.nearness(alone)
