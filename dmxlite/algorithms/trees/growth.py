"""Growing one tree: greedily, and depth first so that few histograms are alive at once."""

from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np

from dmxlite.algorithms.formulas import Formula
from dmxlite.algorithms.trees.counting import Counter
from dmxlite.algorithms.trees.search import Scoring
from dmxlite.algorithms.trees.splits import Split, best_split
from dmxlite.algorithms.trees.walk import Rows
from dmxlite.cases.arrays import Floats, Indices
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

MOST_DEPTH = 256
# A first split needs odds of about 7 to 1, so that pure noise gives no tree.
_LEAST_ROOT_GAIN = 2.0


@dataclass(eq=False, slots=True)
class Branch:
    """A node while its tree grows."""

    depth: int
    split: Split | None = None
    children: list["Branch"] = field(default_factory=list)
    counts: Floats | None = None  # Of a leaf: its cases in each state of the target.
    formula: Formula | None = None


class Task(NamedTuple):
    branch: Branch
    rows: Rows
    histogram: Floats | None = None


class Target(Protocol):
    """What differs between a discrete and a continuous target."""

    def examine(self, task: Task, may_split: bool) -> tuple[Floats, Scoring] | None:
        """The node's histogram and how to score it; None if no split could help."""

    def hand_down(self, histogram: Floats, children: list[Task]) -> list[Task]:
        """The children, largest first, with their histograms if the parent's makes those cheap."""

    def count_states(self, rows: Rows) -> Floats: ...


@dataclass(frozen=True)
class Grower:
    counter: Counter
    target: Target
    features: Indices
    least_cases: int
    monitor: Monitor

    def grow(self, case_count: int) -> Branch:
        """Large nodes are split a level at a time; each smaller one is finished by one thread."""
        root = Branch(0)
        large = max(2**12, case_count // 16)

        def advance(task: Task) -> list[Task]:
            if len(task.rows) > large:
                return self._expand(task)
            stack = [task]
            while stack:
                stack += self._expand(stack.pop())
            return []

        tasks = [Task(root, np.arange(case_count, dtype=np.uint32))]
        while tasks:
            tasks = _largest_first(list(chain.from_iterable(ordered_map(advance, tasks))))
            self.monitor.progress("growing", 1 - sum(len(task.rows) for task in tasks) / case_count)
        return root

    def _expand(self, task: Task) -> list[Task]:
        self.monitor.check()
        branch = task.branch
        if examined := self.target.examine(task, self._may_split(task.rows)):
            branch.split = self._choose(branch, *examined)
        if not examined or not branch.split:
            branch.counts = self.target.count_states(task.rows)
            return []
        parts = self.counter.divide(task.rows, branch.split)
        branch.children = [Branch(branch.depth + 1) for _ in parts]
        tasks = _largest_first(list(map(Task, branch.children, parts)))
        return (
            self.target.hand_down(examined[0], tasks) if self._may_split(tasks[0].rows) else tasks
        )

    def _choose(self, branch: Branch, histogram: Floats, scoring: Scoring) -> Split | None:
        split = best_split(histogram, self.counter.bins, self.features, scoring)
        if split and branch.depth == MOST_DEPTH:
            self.monitor.count(1, "node", f"left unsplit at the greatest depth, {MOST_DEPTH}")
            return None
        return split if split and (branch.depth or split.gain > _LEAST_ROOT_GAIN) else None

    def _may_split(self, rows: Rows) -> bool:
        return len(rows) >= 2 * self.least_cases and len(self.features) > 0


def _largest_first(tasks: list[Task]) -> list[Task]:
    return sorted(tasks, key=lambda task: -len(task.rows))
