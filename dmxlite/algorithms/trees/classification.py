"""A discrete target, as a growing tree sees it: each node has a histogram of its classes."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from dmxlite.algorithms.trees.binning import TreeBins
from dmxlite.algorithms.trees.counting import Counts, count_classes
from dmxlite.algorithms.trees.growth import Branch, Proposal, Siblings
from dmxlite.algorithms.trees.shards import Passes, Runs, SortedCases, Summing
from dmxlite.algorithms.trees.splits import Splitter
from dmxlite.common.arrays import CACHED_NUMBERS, Floats, Indices
from dmxlite.runtime.threads import ordered_map

_CELLS_PER_RUN = 2**20


class DiscreteTarget:
    """Proposes splits for a discrete target.

    They are scored on *classes*: the states seen in training, the rarest pooled if need be.
    """

    def __init__(self, passes: Passes, splitter: Splitter, totals: Floats) -> None:
        class_count = splitter.settings.class_count
        if splitter.settings.first_class:  # Blanks come first, however few they are.
            totals = np.append(np.inf, totals[1:])
        ranks = np.argsort(np.argsort(-totals, kind="stable"))
        self._passes, self._splitter = passes, splitter
        self.histogram_cells = splitter.bins.histogram_rows * class_count
        self._counting = class_histograms(splitter.bins, np.minimum(ranks, class_count - 1))

    def examine(self, wave: list[Siblings]) -> Iterator[Proposal]:
        """Propose the best split of each node that is large enough to have one."""
        may_split = self._splitter.may_split
        families = [family for family in wave if may_split(family.branches[0].size)]
        nodes = [node for node in self._histograms(families) if may_split(node[0].size)]
        step = max(1, 2 * CACHED_NUMBERS // self.histogram_cells)
        groups = (nodes[start : start + step] for start in range(0, len(nodes), step))
        return chain.from_iterable(ordered_map(self._propose, groups))

    def _histograms(self, families: list[Siblings]) -> Iterator[tuple[Branch, Counts]]:
        """Yield each node's histogram. The largest of some siblings has what the others leave."""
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
        splits = self._splitter.best_splits(histograms, self._splitter.settings)
        return list(map(Proposal, branches, splits, histograms))


def class_histograms(bins: TreeBins, classes: Indices) -> Summing:
    """Say how a pass sums histograms of the classes, given each state's class."""
    narrow = classes.astype(np.uint32)

    def count(cases: SortedCases, runs: Runs) -> Counts:
        binned, weights = cases.data.binned, cases.data.weights
        return count_classes(binned, cases.states, narrow, cases.rows, np.array(runs), weights)

    # Enough rows to be worth a histogram of their own.
    cells = bins.histogram_rows * (int(classes.max()) + 1)
    most_rows = max(2**8, max(_CELLS_PER_RUN, 4 * cells) // max(16, bins.dense_count))
    return Summing(count, most_rows, max(1, 4 * CACHED_NUMBERS // cells))
