"""The training cases in a few large shards, each of which keeps its own cases sorted by node.

A pass names some nodes and says how the tree has been split so far. So a shard depends on no
earlier pass: its sorting is only a cache, which a fresh copy on another worker rebuilds.

The one pass over the cases, which keeps all that growing the trees needs.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from operator import iadd
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.trees.binning import BinnedCases, TreeBins
from dmxlite.algorithms.trees.counting import Divisions, divide
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block, Cases
from dmxlite.common.arrays import Codes, Floats, Indices, offsets_of, owners_of
from dmxlite.runtime.chunks import Chunks, summed
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

Matrix: TypeAlias = NDArray[np.floating[Any]]
_MOST_DOUBLES = 2**22
# Every shard gives a histogram for every node, so they are few.
MOST_CASES = 2**21
_ROWS_PER_DIVISION = 2**16
# Each is a node's place among those of the pass, and the start and stop of some of its rows.
Runs: TypeAlias = list[tuple[int, int, int]]
Sums: TypeAlias = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Regressors:
    inputs: Indices
    origins: Floats
    is_single: bool

    @staticmethod
    def of(cases: Cases, inputs: Indices) -> "Regressors":
        """A large matrix has single precision, about typical values so that digits are not lost."""
        marginals = cases.attributes.marginals
        origins, spreads = np.zeros(len(inputs)), marginals.variances[inputs]
        fits = ((spreads == 0) | ((spreads > 1e-40) & (spreads < 1e60))).all()
        if len(cases) * len(inputs) <= _MOST_DOUBLES or not fits:
            return Regressors(inputs, origins, False)
        block = cases[cases.chunks(2**10)[0]].block()
        for column, index in enumerate(inputs.tolist()):
            values = np.append(block.numbers_of(index), marginals.means[index])
            origins[column] = np.nanquantile(values, 0.5, method="lower")
        return Regressors(inputs, origins, True)


@dataclass(frozen=True, eq=False)
class TargetValues:
    attributes: Attributes
    case_count: int
    dense: dict[int, NDArray[Any]]
    # The nested targets' entries, sorted by attribute.
    items: Codes
    cases: Indices
    values: Floats

    def of(self, target: int) -> NDArray[Any]:
        """Each case's state, or its number."""
        if target in self.dense:
            return self.dense[target]
        column = _blank_column(self.attributes, target, self.case_count)
        start, stop = self.items.searchsorted(np.array([target, target + 1], dtype=np.int32))
        column[self.cases[start:stop]] = self.values[start:stop]
        return column


@dataclass(frozen=True, eq=False)
class TrainingData:
    binned: BinnedCases
    regressors: Matrix  # [case, regressor], less the origins; NaN is Missing.
    targets: TargetValues


@dataclass(frozen=True, eq=False)
class Reader:
    cases: Cases
    bins: TreeBins
    regressors: Regressors
    targets: Indices

    def read(self, part: range, monitor: Monitor) -> TrainingData:
        cases, attributes = self.cases[part.start : part.stop], self.cases.attributes
        inputs, origins = self.regressors.inputs.tolist(), self.regressors.origins
        matrix = np.empty((len(cases), self.bins.dense_count), dtype=np.uint8)
        precision = np.float32 if self.regressors.is_single else np.float64
        regressors = np.empty((len(cases), len(inputs)), dtype=precision)
        is_target = np.zeros(len(attributes), dtype=np.bool_)
        is_target[self.targets] = True
        dense_targets = self.targets[self.targets < attributes.dense_count].tolist()
        dense = {at: _blank_column(attributes, at, len(cases)) for at in dense_targets}

        def read(chunk: slice) -> tuple[NDArray[Any], ...]:
            block = cases[chunk].block()
            for at, column in dense.items():
                is_continuous = attributes.is_continuous[at]
                column[chunk] = block.numbers_of(at) if is_continuous else block.states_of(at)
            for position, at in enumerate(inputs):
                regressors[chunk, position] = block.numbers_of(at) - origins[position]
            offsets, entries, marks = self.bins.apply(block, matrix[chunk])
            return np.diff(offsets), entries, marks, *_entries_of(block, is_target, chunk.start)

        parts, chunks = [], cases.chunks()
        for chunk, arrays in zip(chunks, ordered_map(read, chunks), strict=True):
            parts.append(arrays)
            monitor.progress("binning the inputs", (part.start + chunk.stop) / len(self.cases))
        lengths, entries, marks, *nested = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(nested[0], kind="stable")
        return TrainingData(
            BinnedCases(self.bins, matrix, offsets_of(lengths), entries, marks),
            regressors,
            TargetValues(attributes, len(cases), dense, *(each[order] for each in nested)),
        )


def _entries_of(
    block: Block, wanted: NDArray[np.bool_], first: int
) -> tuple[Codes, Indices, Floats]:
    entries = np.flatnonzero(wanted[block.items])
    owners = owners_of(block.offsets)[entries] + first if len(entries) else entries
    return block.items[entries], owners, block.values[entries]


def _blank_column(attributes: Attributes, target: int, case_count: int) -> NDArray[Any]:
    if attributes.is_continuous[target]:
        return np.full(case_count, np.nan)
    return np.zeros(case_count, dtype=np.int32)


class SortedCases:
    """A shard, as one tree has divided it. Node n has `rows[spans[n, 0] : spans[n, 1]]`."""

    def __init__(self, data: TrainingData, target: int) -> None:
        self.data, self.values = data, data.targets.of(target)
        self.rows = np.arange(len(self.values), dtype=np.uint32)
        self.spans = np.array([[0, len(self.values)]])
        self._followed = 0

    @cached_property
    def states(self) -> Codes:
        """The target's; for a continuous one, whether it has a value."""
        is_continuous = self.values.dtype == np.float64
        return np.asarray(~np.isnan(self.values) if is_continuous else self.values, dtype=np.int32)

    def follow(self, history: Sequence[Divisions], monitor: Monitor) -> None:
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
    data: TrainingData
    by_target: dict[int, SortedCases] = field(default_factory=dict)

    def __reduce__(self) -> tuple[type["Shard"], tuple[TrainingData]]:
        """Without the cache, as a worker may spill a shard to disk while a task is sorting it."""
        return Shard, (self.data,)


def read_shards(reader: Reader, monitor: Monitor) -> Chunks[Shard]:
    """Their number depends on the cases alone. A power of two shares out evenly among threads."""
    case_count = len(reader.cases)
    count = 1 << ((case_count - 1) // MOST_CASES).bit_length()
    bounds = [case_count * at // count for at in range(count + 1)]
    shards = [Shard(reader.read(range(*ends), monitor)) for ends in pairwise(bounds)]
    return Chunks.of(shards, monitor.cluster, most_together=1)


class Summing(NamedTuple):
    """`work` gives the sums of each run. Pieces of one node add up in a fixed order."""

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
        """A large node is cut into pieces, and small ones go together. Each has a run."""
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
