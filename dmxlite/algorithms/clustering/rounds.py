"""Starting points, chosen by greedy k-means++.

Rounds of EM and of K-means: share the cases among the clusters, then tally the clusters anew.

The cases that a round passes over: all of them, or a few held in memory that stand for all.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, TypeVar

import numpy as np

from dmxlite.algorithms.clustering.mixture import Mixture, Scorer, share_wholly
from dmxlite.cases.blocks import Block, Cases, take_cases
from dmxlite.common.arrays import Floats, Indices, Mask
from dmxlite.runtime.chunks import Chunks
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

_Result = TypeVar("_Result")
# Cases times clusters in a chunk: its scores then stay in the processor's cache.
_SCORES_PER_CHUNK = 2**17
_LEAST_CHUNK = 256
# Half of the usual trial, so that its rounds keep two threads busy.
_HELD_CHUNK = 4400
MOST_ROUNDS = 200
# With fewer cases than this, the tolerance for supports shrinks in proportion.
_TOLERANCE_CASES = 10_000
# The gain that counts as none, per unit of tolerance: per case for EM, as a share for K-means.
_IDLE_GAIN = 1e-5
# A support is a sum of fractions, so a cluster of one case may have a little under 1.
_SUPPORT_SLACK = 1e-3


class RoundCases(Protocol):
    def map(self, work: Callable[[Block, Floats | float], _Result]) -> Iterator[_Result]:
        """Run `work` on each chunk and its cases' weights."""


def chunk_size(cluster_count: int) -> int:
    return max(_LEAST_CHUNK, _SCORES_PER_CHUNK // cluster_count)


@dataclass(frozen=True, eq=False)
class StreamedCases:
    """Cases that are encoded afresh on each pass, or that a cluster holds."""

    cases: Cases
    chunk_size: int
    monitor: Monitor
    stage: str

    def map(self, work: Callable[[Block, Floats | float], _Result]) -> Iterator[_Result]:
        return self.blocks.map(lambda block: work(block, 1.0), self.monitor, self.stage)

    @cached_property
    def blocks(self) -> Chunks[Block]:
        return self.cases.spread(self.monitor, self.chunk_size)

    def first(self, count: int) -> "StreamedCases":
        """A sample stays on this machine, where a round takes less than a trip to a cluster."""
        if count >= len(self.cases):
            return self
        return replace(self, cases=self.cases[:count], monitor=replace(self.monitor, cluster=None))


@dataclass(frozen=True, eq=False)
class HeldCases:
    """Cases in memory, each with the number of training cases that it stands for."""

    block: Block
    weights: Floats
    chunk_size: int
    monitor: Monitor

    def map(self, work: Callable[[Block, Floats | float], _Result]) -> Iterator[_Result]:
        for result in ordered_map(lambda chunk: work(*chunk), self._chunks):
            self.monitor.check()
            yield result

    @cached_property
    def _chunks(self) -> list[tuple[Block, Floats]]:
        weights = np.split(self.weights, range(self.chunk_size, len(self.block), self.chunk_size))
        return list(zip(split_cases(self.block, self.chunk_size), weights, strict=True))


def hold(
    mixture: Mixture, source: StreamedCases, size: int, case_count: int, random: np.random.Generator
) -> HeldCases:
    """About `size` cases, whose weights add up to `case_count`.

    Half are drawn evenly and half by their distance from the centre, so that a small group that
    lies far out is not missed.
    """
    cases, weights = source.cases, np.ones(len(source.cases))
    if len(cases) > size:
        nearness = mixture.nearness(mixture.empty(1))
        distances = -np.concatenate(list(source.map(lambda block, _: nearness(block)[0])))
        mean = distances.mean()
        chances = (1 + distances / mean if mean > 0 else 2 * weights) * (size / 2 / len(cases))
        drawn = np.flatnonzero(random.random(len(cases)) < chances)
        cases, weights = cases[drawn], 1 / np.minimum(chances[drawn], 1)
    weights *= case_count / weights.sum()
    return HeldCases(cases.block(), weights, min(source.chunk_size, _HELD_CHUNK), source.monitor)


def split_cases(block: Block, most_cases: int) -> Iterator[Block]:
    if len(block) <= most_cases:
        yield block
        return
    for start in range(0, len(block), most_cases):
        yield take_cases(block, np.arange(start, min(start + most_cases, len(block))))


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
