"""A discrete target, as a growing tree sees it.

Growing one tree, greedily, in waves of nodes that share their passes over the cases.

A wave takes the newest nodes, so that few histograms are alive at once. What a node becomes does
not depend on its wave.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np

from dmxlite.algorithms.formulas import Formula
from dmxlite.algorithms.trees.binning import TreeBins
from dmxlite.algorithms.trees.counting import Counts, Divisions, count_classes, count_states
from dmxlite.algorithms.trees.shards import Passes, Runs, SortedCases, Summing
from dmxlite.algorithms.trees.splits import SURE_GAIN, Split, Splitter
from dmxlite.common.arrays import CACHED_NUMBERS, Floats, Indices
from dmxlite.limits import MOST_TREE_DEPTH
from dmxlite.runtime.threads import free_threads, ordered_map

# A first split needs odds of about 7 to 1, so that pure noise gives no tree.
_LEAST_ROOT_GAIN = 2.0
_CELLS_PER_WAVE = 2**22
# Cells of the histograms that one split's children may need at once.
_MOST_FAMILY_CELLS = 2**19
_CELLS_PER_RUN = 2**20


@dataclass(eq=False, slots=True)
class Branch:
    """A node while its tree grows."""

    number: int
    depth: int
    size: int
    split: Split | None = None
    children: list["Branch"] = field(default_factory=list)
    counts: Counts | None = None  # Of a leaf: its cases in each state of the target.
    formula: Formula | None = None
    extremes: Floats | None = None  # [least or greatest, the formula's regressors and the target]


class Siblings(NamedTuple):
    """A node alone; or siblings, largest first, with the histogram of them all."""

    branches: list[Branch]
    histogram: Counts | None = None


class Proposal(NamedTuple):
    branch: Branch
    split: Split | None
    histogram: Counts | None = None  # If the children's add up to it.


class TreeTarget(Protocol):
    """What differs between a discrete and a continuous target."""

    @property
    def histogram_cells(self) -> int: ...

    def examine(self, wave: list[Siblings]) -> Iterable[Proposal]:
        """The best split of each node that might have one."""


class Grower:
    """Noise is to give no tree, so either the first split or, if `judged_whole`, all of the splits
    together must gain more than noise does. Weak inputs can pass only the second test.
    """

    def __init__(self, passes: Passes, target: TreeTarget, judged_whole: bool) -> None:
        self._passes, self._target, self._monitor = passes, target, passes.monitor
        self._judged_whole = judged_whole
        self._branches: list[Branch] = []
        self._waiting: list[Siblings] = []

    def grow(self, case_count: int, state_count: int) -> Branch:
        root = Branch(0, 0, case_count)
        self._branches, self._waiting = [root], [Siblings([root])]
        unsettled = case_count
        while wave := self._next_wave():
            proposals = self._target.examine(wave)
            divided = [self._divide(*each) for each in proposals if self._accepts(each)]
            if divided:
                splits = [branch.split for branch in divided if branch.split]
                self._passes.history.append(Divisions.of([each.number for each in divided], splits))
            unsettled -= sum(each.size for family in wave for each in family.branches)
            unsettled += sum(each.size for each in divided)
            self._monitor.progress("growing", 1 - unsettled / case_count)
        gains = (branch.split.gain for branch in self._branches if branch.split)
        if self._judged_whole and sum(gains) <= SURE_GAIN:
            root.split, root.children, self._branches = None, [], [root]
        self._count_leaves(state_count)
        return root

    def _next_wave(self) -> list[Siblings]:
        room = max(2 * free_threads(), _CELLS_PER_WAVE // self._target.histogram_cells)
        wave = []
        while self._waiting and room > 0:
            wave.append(self._waiting.pop())
            room -= len(wave[-1].branches)
        return wave

    def _accepts(self, proposal: Proposal) -> bool:
        branch, split, _ = proposal
        if split and branch.depth == MOST_TREE_DEPTH:
            self._monitor.count(1, "node", f"left unsplit at the greatest depth, {MOST_TREE_DEPTH}")
            return False
        least_gain = 0 if branch.depth or self._judged_whole else _LEAST_ROOT_GAIN
        return split is not None and split.gain > least_gain

    def _divide(self, branch: Branch, split: Split | None, histogram: Counts | None) -> Branch:
        assert split
        sizes = enumerate(split.sizes, start=len(self._branches))
        children = [Branch(number, branch.depth + 1, size) for number, size in sizes]
        branch.split, branch.children = split, children
        self._branches += children
        if histogram is None or (len(children) - 1) * histogram.size > _MOST_FAMILY_CELLS:
            self._waiting += [Siblings([child]) for child in children]
        else:
            self._waiting.append(Siblings(sorted(children, key=lambda each: -each.size), histogram))
        return branch

    def _count_leaves(self, state_count: int) -> None:
        leaves = [branch for branch in self._branches if not branch.split]
        summing = Summing(partial(_count_states, state_count), 2**18, 2**12)
        counted = self._passes.add_up([leaf.number for leaf in leaves], summing, is_last=True)
        for leaf, counts in zip(leaves, counted, strict=True):
            leaf.counts = counts


def _count_states(state_count: int, cases: SortedCases, runs: Runs) -> Counts:
    return count_states(cases.states, state_count, cases.rows, np.array(runs))


class DiscreteTarget:
    """Splits are scored on *classes*: the states seen in training, the rarest pooled if need be."""

    def __init__(self, passes: Passes, splitter: Splitter, totals: Floats) -> None:
        class_count = splitter.scoring.class_count
        if splitter.scoring.first_class:  # Blanks come first, however few they are.
            totals = np.append(np.inf, totals[1:])
        ranks = np.argsort(np.argsort(-totals, kind="stable"))
        self._passes, self._splitter = passes, splitter
        self.histogram_cells = splitter.bins.histogram_rows * class_count
        self._counting = counting(splitter.bins, np.minimum(ranks, class_count - 1))

    def examine(self, wave: list[Siblings]) -> Iterator[Proposal]:
        may_split = self._splitter.may_split
        families = [each for each in wave if may_split(each.branches[0].size)]
        nodes = [each for each in self._histograms(families) if may_split(each[0].size)]
        step = max(1, 2 * CACHED_NUMBERS // self.histogram_cells)
        groups = (nodes[start : start + step] for start in range(0, len(nodes), step))
        return chain.from_iterable(ordered_map(self._propose, groups))

    def _histograms(self, families: list[Siblings]) -> Iterator[tuple[Branch, Counts]]:
        """The largest of some siblings is never counted: it has what the others leave."""
        numbers = [
            branch.number for branches, rest in families for branch in branches[rest is not None :]
        ]
        counted = iter(self._passes.add_up(numbers, self._counting))
        for (largest, *others), rest in families:
            if rest is None:
                rest = next(counted)
            for branch in others:
                rest -= (own := next(counted))
                yield branch, own
            yield largest, rest

    def _propose(self, nodes: list[tuple[Branch, Counts]]) -> list[Proposal]:
        self._passes.monitor.check()
        branches, histograms = zip(*nodes, strict=True)
        splits = self._splitter.best_splits(histograms, self._splitter.scoring)
        return list(map(Proposal, branches, splits, histograms))


def counting(bins: TreeBins, classes: Indices) -> Summing:
    """Histograms of the classes, given each state's class."""
    narrow = classes.astype(np.uint32)

    def count(cases: SortedCases, runs: Runs) -> Counts:
        return count_classes(cases.data.binned, cases.states, narrow, cases.rows, np.array(runs))

    # Enough rows to be worth a histogram of their own.
    cells = bins.histogram_rows * (int(classes.max()) + 1)
    most_rows = max(2**8, max(_CELLS_PER_RUN, 4 * cells) // max(16, bins.dense_count))
    return Summing(count, most_rows, max(1, 4 * CACHED_NUMBERS // cells))
