"""Runs rounds of EM or K-means.

A round divides the cases among the clusters, and tallies them anew. It passes either over all the
cases, or over a few trial cases in memory that stand for the rest.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, TypeVar

import numpy as np

from dmxlite.algorithms.clustering.mixture import Mixture
from dmxlite.cases.blocks import Block, Cases, take_cases
from dmxlite.cases.weights import weighed
from dmxlite.common.arrays import Floats, Mask
from dmxlite.runtime.chunks import Chunks
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

_Result = TypeVar("_Result")
# Cases times clusters in a chunk: its scores then stay in the processor's cache.
_SCORES_PER_CHUNK = 2**17
_LEAST_CHUNK = 256
# Half of the usual trial, so that its rounds keep two threads busy.
_TRIAL_CHUNK = 4400
MOST_ROUNDS = 200
# With fewer cases than this, the tolerance for supports shrinks in proportion.
_TOLERANCE_CASES = 10_000
# The gain that counts as none, per unit of tolerance: per case for EM, as a share for K-means.
_IDLE_GAIN = 1e-5
# A support is a sum of fractions, so a cluster of one case may have a little under 1.
_SUPPORT_SLACK = 1e-3


class RoundCases(Protocol):
    """The cases that a round passes over."""

    def map(self, work: Callable[[Block, Floats | float], _Result]) -> Iterator[_Result]:
        """Run `work` on each chunk and its cases' weights."""


@dataclass(frozen=True, eq=False)
class StreamedCases:
    """Training cases that are encoded afresh on each pass, or that Dask's workers hold."""

    cases: Cases
    chunk_size: int
    monitor: Monitor
    stage: str

    def map(self, work: Callable[[Block, Floats | float], _Result]) -> Iterator[_Result]:
        return self.blocks.map(
            lambda block: work(block, 1.0 if block.weights is None else block.weights),
            self.monitor,
            self.stage,
        )

    @cached_property
    def blocks(self) -> Chunks[Block]:
        return self.cases.spread(self.monitor, self.chunk_size)

    def first(self, count: int) -> "StreamedCases":
        """Return the first `count` cases.

        A sample stays on this machine, where a round takes less time than a trip to the workers.
        """
        if count >= len(self.cases):
            return self
        return replace(self, cases=self.cases[:count], monitor=replace(self.monitor, cluster=None))


@dataclass(frozen=True, eq=False)
class TrialCases:
    """Cases in memory, each with the number of training cases that it stands for."""

    block: Block
    weights: Floats
    chunk_size: int
    monitor: Monitor

    def map(self, work: Callable[[Block, Floats | float], _Result]) -> Iterator[_Result]:
        for result in ordered_map(lambda chunk: work(*chunk), self._chunks):
            self.monitor.check()
            yield result

    def first(self, count: int) -> "TrialCases":
        """Return the first `count` cases, with weights that stand for as many as all did."""
        if count >= len(self.block):
            return self
        weights = self.weights[:count] * (self.weights.sum() / self.weights[:count].sum())
        return replace(self, block=take_cases(self.block, np.arange(count)), weights=weights)

    @cached_property
    def _chunks(self) -> list[tuple[Block, Floats]]:
        weights = np.split(self.weights, range(self.chunk_size, len(self.block), self.chunk_size))
        return list(zip(split_cases(self.block, self.chunk_size), weights, strict=True))


@dataclass(frozen=True, eq=False)
class Round:
    """The outcome of one round.

    The clusters in `sums` gave the cases a total of `score`. `tallied` has the sums of the cases
    that each cluster drew, from which the next round starts.
    """

    sums: Floats
    score: float
    tallied: Floats

    @property
    def supports(self) -> Floats:
        return np.asarray(self.tallied[0])


@dataclass(frozen=True, eq=False)
class RoundRunner:
    """Runs rounds over one set of cases."""

    mixture: Mixture
    sample: RoundCases
    tolerance: float
    minimum_support: float

    def run(self, sums: Floats) -> Round:
        """Run one round, starting from the clusters in `sums`."""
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
        """Run rounds until the supports almost stop moving, or the score almost stops rising."""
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
        """Mark the clusters that are under the minimum support. The largest is never marked."""
        small = found.supports < max(self.minimum_support - _SUPPORT_SLACK, _SUPPORT_SLACK)
        small[found.supports.argmax()] = False
        return small

    def without_small(self, found: Round, most_rounds: int = MOST_ROUNDS) -> Round:
        """Drop small clusters, half of them at a time, since their cases may rescue the others."""
        while small_count := np.count_nonzero(self.small(found)):
            kept = np.argsort(found.supports, kind="stable")[math.ceil(small_count / 2) :]
            found = self.converge(found.tallied.take(np.sort(kept), axis=1), most_rounds)
        return found


def chunk_size(cluster_count: int) -> int:
    """Return how many cases to take at a time, so that their scores stay in the cache."""
    return max(_LEAST_CHUNK, _SCORES_PER_CHUNK // cluster_count)


def draw_trial_cases(
    mixture: Mixture, source: StreamedCases, size: int, case_count: int, random: np.random.Generator
) -> TrialCases:
    """Draw about `size` cases, with weights that add up to `case_count`.

    Half are drawn evenly and half by their distance from the centre, so that a small group that
    lies far out is not missed.
    """
    cases = source.cases
    weights = weighed(np.ones(len(cases)), cases.weights)
    if len(cases) > size:
        nearness = mixture.nearness(mixture.empty(1))
        distances = -np.concatenate(list(source.map(lambda block, _: nearness(block)[0])))
        mean = np.average(distances, weights=cases.weights)
        chances = (1 + distances / mean if mean > 0 else 2) * weights * (size / 2 / weights.sum())
        drawn = np.flatnonzero(random.random(len(cases)) < chances)
        cases, weights = cases[drawn], weights[drawn] / np.minimum(chances[drawn], 1)
    weights *= case_count / weights.sum()
    return TrialCases(cases.block(), weights, min(source.chunk_size, _TRIAL_CHUNK), source.monitor)


def split_cases(block: Block, most_cases: int) -> Iterator[Block]:
    """Cut a block into blocks of at most this many cases."""
    if len(block) <= most_cases:
        yield block
        return
    for start in range(0, len(block), most_cases):
        yield take_cases(block, np.arange(start, min(start + most_cases, len(block))))
