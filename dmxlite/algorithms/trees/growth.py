"""Growing one tree, greedily, in waves of nodes that share their passes over the cases.

A wave takes the newest nodes, so that few histograms are alive at once. What a node becomes does
not depend on its wave.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from dmxlite.algorithms.formulas import Formula
from dmxlite.algorithms.trees.counting import Counts, Divisions, count_states
from dmxlite.algorithms.trees.shards import Passes, Runs, SortedCases, Summing
from dmxlite.algorithms.trees.splits import SURE_GAIN, NodeSplit
from dmxlite.common.arrays import Floats
from dmxlite.limits import MOST_TREE_DEPTH
from dmxlite.runtime.threads import free_threads

# A first split needs odds of about 7 to 1, so that pure noise gives no tree.
_LEAST_ROOT_GAIN = 2.0
_CELLS_PER_WAVE = 2**22
# Cells of the histograms that one split's children may need at once.
_MOST_FAMILY_CELLS = 2**19


@dataclass(eq=False, slots=True)
class Branch:
    """A node while its tree grows."""

    number: int
    depth: int
    size: float
    split: NodeSplit | None = None
    children: list["Branch"] = field(default_factory=list)
    counts: Counts | None = None  # Of a leaf: its cases in each state of the target.
    formula: Formula | None = None
    extremes: Floats | None = None  # [least or greatest, the formula's regressors and the target]


class Siblings(NamedTuple):
    """A node alone; or siblings, largest first, with the histogram of them all."""

    branches: list[Branch]
    histogram: Counts | None = None


class Proposal(NamedTuple):
    """A node's best split, if it has one. The grower may still refuse it."""

    branch: Branch
    split: NodeSplit | None
    histogram: Counts | None = None  # If the children's add up to it.


class TreeTarget(Protocol):
    """What differs between a discrete and a continuous target."""

    @property
    def histogram_cells(self) -> int:
        """How many numbers one node's histogram holds, which bounds the size of a wave."""

    def examine(self, wave: list[Siblings]) -> Iterable[Proposal]:
        """Propose the best split of each node that might have one."""


class Grower:
    """Grows one tree, by accepting or refusing the splits that its target proposes.

    Noise is to give no tree, so either the first split or, if `judged_whole`, all of the splits
    together must gain more than noise does. Weak inputs can pass only the second test.
    """

    def __init__(self, passes: Passes, target: TreeTarget, judged_whole: bool) -> None:
        self._passes, self._target, self._monitor = passes, target, passes.monitor
        self._judged_whole = judged_whole
        self._branches: list[Branch] = []
        self._waiting: list[Siblings] = []

    def grow(self, case_count: float, state_count: int) -> Branch:
        """Split nodes until none gains, count the leaves' states, and return the root."""
        root = Branch(0, 0, case_count)
        self._branches, self._waiting = [root], [Siblings([root])]
        unsettled = case_count
        while wave := self._next_wave():
            proposals = self._target.examine(wave)
            divided = [self._divide(*proposal) for proposal in proposals if self._accepts(proposal)]
            if divided:
                splits = [branch.split for branch in divided if branch.split]
                self._passes.history.append(Divisions.of([node.number for node in divided], splits))
            unsettled -= sum(node.size for family in wave for node in family.branches)
            unsettled += sum(node.size for node in divided)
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
            self._monitor.count(
                1, "node", f"left unsplit at the greatest depth, {MOST_TREE_DEPTH}", loss=None
            )
            return False
        least_gain = 0 if branch.depth or self._judged_whole else _LEAST_ROOT_GAIN
        return split is not None and split.gain > least_gain

    def _divide(self, branch: Branch, split: NodeSplit | None, histogram: Counts | None) -> Branch:
        assert split
        sizes = enumerate(split.sizes, start=len(self._branches))
        children = [Branch(number, branch.depth + 1, size) for number, size in sizes]
        branch.split, branch.children = split, children
        self._branches += children
        if histogram is None or (len(children) - 1) * histogram.size > _MOST_FAMILY_CELLS:
            self._waiting += [Siblings([child]) for child in children]
        else:
            self._waiting.append(
                Siblings(sorted(children, key=lambda sibling: -sibling.size), histogram)
            )
        return branch

    def _count_leaves(self, state_count: int) -> None:
        leaves = [branch for branch in self._branches if not branch.split]
        summing = Summing(partial(_count_states, state_count), 2**18, 2**12)
        counted = self._passes.add_up([leaf.number for leaf in leaves], summing, is_last=True)
        for leaf, counts in zip(leaves, counted, strict=True):
            leaf.counts = counts


def _count_states(state_count: int, cases: SortedCases, runs: Runs) -> Counts:
    return count_states(cases.states, state_count, cases.rows, np.array(runs), cases.data.weights)
