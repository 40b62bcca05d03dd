"""The cases that a round passes over: all of them, or a few held in memory that stand for all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, TypeVar

import numpy as np

from dmxlite.algorithms.clustering.mixture import Mixture
from dmxlite.cases.arrays import Floats
from dmxlite.cases.blocks import Block, Cases, take_cases
from dmxlite.runtime.chunks import Chunks
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

_Result = TypeVar("_Result")
# Cases times clusters in a chunk: its scores then stay in the processor's cache.
_SCORES_PER_CHUNK = 2**17
_LEAST_CHUNK = 256
# Half of the usual trial, so that its rounds keep two threads busy.
_HELD_CHUNK = 4400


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
