"""Choosing nodes' splits from their histograms, with the kernels of `search.py`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.trees.binning import TreeBins
from dmxlite.algorithms.trees.inheritance import rescore
from dmxlite.algorithms.trees.search import SplitSettings, search_nodes
from dmxlite.common.arrays import Floats, Indices

# Noise seldom gains as much, even with many inputs to choose from.
SURE_GAIN = 3.0


class NodeSplit(NamedTuple):
    """How a node divides its cases: by which feature, and which bins each child takes."""

    feature: int
    gain: float
    firsts: list[int]  # Each child's first occupied bin; -1 for "any other state".
    lasts: list[int]
    sizes: list[float]
    default: int  # The child for bins that no child names.
    has_missing: bool


@dataclass(frozen=True)
class Splitter:
    """Finds the best splits of one tree's nodes."""

    bins: TreeBins
    features: Indices  # Those that the tree may use.
    settings: SplitSettings
    rescored_from: float  # A node of so many cases gets the second score of `inheritance.rescore`.

    def may_split(self, size: float) -> bool:
        """Say whether a node of so many cases could have two children."""
        least_cases = self.settings.least_cases / self.settings.case_size
        return size >= 2 * least_cases and len(self.features) > 0

    def best_splits(
        self, histograms: Sequence[NDArray[Any]], settings: SplitSettings
    ) -> list[NodeSplit | None]:
        """Return each node's best split, or None if no split gains anything.

        Blank targets have no say, until nothing else parts a node. It may then be split on them.
        """
        # A lone one may be large, and need no copy.
        is_lone = len(histograms) == 1
        stack = np.asarray(histograms[0][None] if is_lone else histograms, dtype=np.float64)
        splits = self._search(stack, settings, self.rescored_from, 0)
        if not settings.first_class:
            return splits
        unsplit = [node for node, split in enumerate(splits) if not split and stack[node, -1, 0]]
        classes = stack[unsplit, :, : settings.class_count]
        presence = np.stack([classes[..., 0], classes[..., 1:].sum(axis=2)], axis=2)
        by_presence = self.settings._replace(class_count=2, first_class=0)
        found = self._search(np.ascontiguousarray(presence), by_presence, math.inf, SURE_GAIN)
        for node, split in zip(unsplit, found, strict=True):
            splits[node] = split
        return splits

    def _search(
        self, stack: Floats, settings: SplitSettings, rescored_from: float, least_gain: float
    ) -> list[NodeSplit | None]:
        count, room = len(stack), self.bins.most_bins + 3
        choices, gains = np.zeros((count, 4), dtype=np.int64), np.full(count, -np.inf)
        children = np.empty((count, 3, room), dtype=np.int64)
        is_rescored = stack[:, -1].sum(axis=1) >= rescored_from
        search_nodes(
            *(stack, self.bins.starts, self.bins.is_ordered, self.features, settings),
            np.empty((room, stack.shape[2])),
            np.empty((5, room), dtype=np.int64),
            np.empty(len(self.features)),
            *(np.where(is_rescored, -np.inf, least_gain), choices, gains, children),
        )
        if is_rescored.any():
            costs = settings.parameter_cost, math.log(len(self.features)) / 2
            scratch = np.empty((3 + room, stack.shape[2] - settings.first_class))
            found = self.bins.starts, choices, children
            rescore(stack, is_rescored, settings.first_class, *found, *costs, scratch, gains)
        splits: list[NodeSplit | None] = [None] * count
        for node, gain in enumerate(gains.tolist()):
            if gain > least_gain:
                feature, child_count, default, has_missing = choices[node].tolist()
                firsts, lasts, sizes = children[node, :, :child_count].tolist()
                sizes = [size / settings.case_size for size in sizes]
                splits[node] = NodeSplit(
                    feature, gain, firsts, lasts, sizes, default, has_missing > 0
                )
        return splits
