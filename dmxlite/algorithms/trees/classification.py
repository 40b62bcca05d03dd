"""A discrete target, as a growing tree sees it."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.trees.counting import Counter
from dmxlite.algorithms.trees.growth import Task
from dmxlite.algorithms.trees.search import Scoring
from dmxlite.algorithms.trees.walk import Rows
from dmxlite.cases.arrays import Floats

# Cells of the histograms that a split may hold for its children.
_MOST_WAITING_CELLS = 2**19


class DiscreteTarget:
    """Splits are scored on *classes*: the states seen in training, the rarest pooled if need be."""

    def __init__(
        self, counter: Counter, states: NDArray[Any], totals: Floats, scoring: Scoring
    ) -> None:
        ranks = np.argsort(np.argsort(-totals, kind="stable"))
        labels = np.minimum(ranks, scoring.class_count - 1).astype(np.uint16)[states]
        self._count = partial(counter.count_classes, labels, scoring.class_count)
        self._counter = counter
        self._states = states
        self._state_count = len(totals)
        self._scoring = scoring

    def examine(self, task: Task, may_split: bool) -> tuple[Floats, Scoring] | None:
        if not may_split:
            return None
        histogram = self._histogram(task.rows) if task.histogram is None else task.histogram
        seen = int(np.count_nonzero(histogram[-1]))
        return (histogram, self._scoring._replace(seen_classes=seen)) if seen > 1 else None

    def hand_down(self, histogram: Floats, children: list[Task]) -> list[Task]:
        """The largest child is never counted: it has what the others leave."""
        largest, *others = children
        if len(others) * histogram.size > _MOST_WAITING_CELLS:
            return children
        counted = [Task(largest.branch, largest.rows, histogram)]
        for branch, rows, _ in others:
            own = self._histogram(rows)
            histogram -= own
            counted.append(Task(branch, rows, own))
        return counted

    def count_states(self, rows: Rows) -> Floats:
        return np.bincount(self._states.take(rows), minlength=self._state_count).astype(np.float64)

    def _histogram(self, rows: Rows) -> Floats:
        return self._counter.add_up(self._count, rows)
