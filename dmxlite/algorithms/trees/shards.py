"""The training cases in a few large shards, each of which keeps its own cases sorted by node.

A pass names some nodes and says how the tree has been split so far. So a shard depends on no
earlier pass: its sorting is only a cache, which a fresh copy on another worker rebuilds.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from operator import iadd
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.trees.counting import Divisions, divide
from dmxlite.algorithms.trees.data import DataReader, TrainingData
from dmxlite.common.arrays import Codes, Indices
from dmxlite.runtime.chunks import Chunks, summed
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

# Every shard gives a histogram for every node, so they are few.
MOST_CASES = 2**21
_ROWS_PER_DIVISION = 2**16
# Each is a node's place among those of the pass, and the start and stop of some of its rows.
Runs: TypeAlias = list[tuple[int, int, int]]
Sums: TypeAlias = NDArray[Any]


class SortedCases:
    """A shard, as one tree has divided it. Node n has `rows[spans[n, 0] : spans[n, 1]]`."""

    def __init__(self, data: TrainingData, target: int) -> None:
        self.data, self.values = data, data.targets.of(target)
        self.rows = np.arange(len(self.values), dtype=np.uint32)
        self.spans = np.array([[0, len(self.values)]])
        self._followed = 0

    @cached_property
    def states(self) -> Codes:
        """Each case's state of the target; for a continuous one, whether it has a value."""
        is_continuous = self.values.dtype == np.float64
        return np.asarray(~np.isnan(self.values) if is_continuous else self.values, dtype=np.int32)

    def follow(self, history: Sequence[Divisions], monitor: Monitor) -> None:
        """Sort the cases by those of the tree's splits that they have not yet been sorted by."""
        for divisions in history[self._followed :]:
            monitor.check()
            self._divide(divisions)
            self._followed += 1

    def _divide(self, divisions: Divisions) -> None:
        parents = self.spans[divisions.nodes]
        children = np.empty((len(divisions.firsts), 2), dtype=np.int64)
        sizes = parents[:, 1] - parents[:, 0]
        starts = np.flatnonzero(np.diff((sizes.cumsum() - sizes) // _ROWS_PER_DIVISION, prepend=-1))

        def some(splits: tuple[int, int]) -> None:
            divide(self.data.binned, divisions, range(*splits), self.rows, parents, children)

        list(ordered_map(some, pairwise([*starts.tolist(), len(sizes)])))
        self.spans = np.concatenate([self.spans, children])


@dataclass(eq=False)
class Shard:
    """Some training cases, with their sorting for each tree that is growing."""

    data: TrainingData
    by_target: dict[int, SortedCases] = field(default_factory=dict)

    def __reduce__(self) -> tuple[type["Shard"], tuple[TrainingData]]:
        """Pickle without the sortings, as a worker may spill a shard while a task is sorting it."""
        return Shard, (self.data,)


def read_shards(reader: DataReader, monitor: Monitor) -> Chunks[Shard]:
    """Read all the cases into shards, whose number depends on the cases alone.

    It is a power of two, which shares out evenly among threads.
    """
    case_count = len(reader.cases)
    count = 1 << ((case_count - 1) // MOST_CASES).bit_length()
    bounds = [case_count * shard // count for shard in range(count + 1)]
    shards = [Shard(reader.read(range(*ends), monitor)) for ends in pairwise(bounds)]
    return Chunks.of(shards, monitor.cluster, most_together=1)


class Summing(NamedTuple):
    """What a pass adds up: `work` gives the sums of each run of rows.

    Pieces of one node add up in a fixed order.
    """

    work: Callable[[SortedCases, Runs], Iterable[Sums]]
    most_rows: int  # In a run, and roughly in a call of `work`.
    most_runs: int  # In a call.
    add: Callable[[Sums, Sums], Any] = iadd  # Joins a piece's sums to the total, in place.


@dataclass(frozen=True)
class Passes:
    """Sums over the cases in the nodes of one growing tree. The root is node 0."""

    shards: Chunks[Shard]
    target: int
    monitor: Monitor
    history: list[Divisions] = field(default_factory=list)

    def add_up(self, nodes: Sequence[int], summing: Summing, is_last: bool = False) -> list[Sums]:
        """Make one pass, and return the sums for each node. The last frees the shards' sortings."""
        if not nodes:
            return []
        one_pass = _Pass(self.target, self.history, nodes, summing, is_last, self.monitor)
        return summed(self.shards.map(one_pass, self.monitor), summing.add)


@dataclass(frozen=True)
class _Pass:
    target: int
    history: list[Divisions]
    nodes: Sequence[int]
    summing: Summing
    is_last: bool
    monitor: Monitor

    def __call__(self, shard: Shard) -> list[Sums]:
        cases = shard.by_target.pop(self.target, None) or SortedCases(shard.data, self.target)
        cases.follow(self.history, self.monitor)
        if not self.is_last:
            shard.by_target[self.target] = cases
        totals: list[Sums] = []
        jobs = self._jobs(cases.spans[self.nodes])
        for runs, sums in ordered_map(lambda runs: (runs, self.summing.work(cases, runs)), jobs):
            self.monitor.check()
            for (place, _, _), own in zip(runs, sums, strict=True):
                if place < len(totals):
                    self.summing.add(totals[place], own)
                else:
                    totals.append(own)
        return totals

    def _jobs(self, spans: Indices) -> Iterator[Runs]:
        """Yield the runs for each call of `work`.

        Large nodes are cut up, and small ones go together.
        """
        most_rows, most_runs = self.summing.most_rows, self.summing.most_runs
        runs: Runs = []
        size = 0
        for place, (start, stop) in enumerate(spans.tolist()):
            for first in range(start, max(stop, start + 1), most_rows):
                runs.append((place, first, min(first + most_rows, stop)))
                size += runs[-1][2] - first
                if size >= most_rows or len(runs) == most_runs:
                    yield runs
                    runs, size = [], 0
        if runs:
            yield runs
