"""Starting points, chosen by greedy k-means++."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dmxlite.algorithms.clustering.mixture import Mixture, Scorer, share_wholly
from dmxlite.algorithms.clustering.samples import HeldCases
from dmxlite.cases.arrays import Floats, Indices
from dmxlite.cases.blocks import Block, take_cases
from dmxlite.runtime.threads import ordered_map


@dataclass(frozen=True, eq=False)
class Seeder:
    mixture: Mixture
    random: np.random.Generator
    # Far cases make good starting points, except that they tend to start small clusters.
    favours_far: bool = True

    def clusters(self, held: HeldCases, count: int) -> Floats:
        """The sums of `count` clusters, each of the cases nearest to one starting case.

        There are fewer if fewer cases differ.
        """
        nearness = self._nearness_to(held, self._starting_cases(held, count))

        def work(block: Block, weights: Floats | float) -> Floats:
            return self.mixture.tally(block, share_wholly(nearness(block), weights)[0])

        return np.asarray(sum(held.map(work)))

    def halves(self, held: HeldCases, sums: Floats, clusters: Indices) -> Floats:
        """The sums of the two halves of each of some clusters."""
        scorer = self.mixture.scorer(sums)
        parts = held.map(
            lambda block, weights: self.mixture.share(scorer(block), weights)[0][clusters]
        )
        members = [own for own in np.hstack([*parts]) if own.any()]

        def halve(task: tuple[Floats, np.random.Generator]) -> Floats:
            own = replace(held, weights=task[0], chunk_size=len(held.block))
            return replace(self, random=task[1]).clusters(own, 2)

        tasks = zip(members, self.random.spawn(len(members)), strict=True)
        return np.hstack([self.mixture.empty(0), *ordered_map(halve, tasks)])

    def _starting_cases(self, held: HeldCases, count: int) -> Indices:
        """Again and again, draw a few cases and add the one that brings all cases nearest."""
        chosen: list[int] = []
        distances, appeal, draw_count = np.full(len(held.block), np.inf), held.weights, 1
        while len(chosen) < count and appeal.any():
            held.monitor.check()
            running = np.cumsum(appeal)
            drawn = np.searchsorted(running, (1 - self.random.random(draw_count)) * running[-1])
            reached = np.abs(self._nearness_to(held, drawn)(held.block))
            np.minimum(reached, distances, out=reached)
            best = np.einsum("ij,j", reached, held.weights).argmin()
            chosen.append(drawn[best])
            distances, draw_count = reached[best], 2 + int(math.log(count))
            appeal = held.weights * (distances if self.favours_far else distances > 0)
        return np.array(chosen, dtype=np.int64)

    def _nearness_to(self, held: HeldCases, cases: Indices) -> Scorer:
        alone = self.mixture.tally(take_cases(held.block, cases), np.eye(len(cases)))
        return self.mixture.nearness(alone)
