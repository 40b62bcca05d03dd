"""Choosing a node's split."""

from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.trees.binning import Bins
from dmxlite.algorithms.trees.declaration import SplitMethod
from dmxlite.algorithms.trees.search import Scoring, try_inputs
from dmxlite.cases.arrays import Floats, Indices


class Split(NamedTuple):
    feature: int
    gain: float
    firsts: list[int]  # Each child's first occupied bin; -1 for "any other state".
    lasts: list[int]
    default: int  # The child for bins that no child names.
    has_missing: bool


def best_split(histogram: Floats, bins: Bins, features: Indices, scoring: Scoring) -> Split | None:
    """Try every input with one cut at most, and then the best continuous one with more."""
    room = bins.most_bins + 3
    sums, slots = np.empty((room, histogram.shape[1])), np.empty((5, room), dtype=np.int64)
    gains = np.empty(len(features))
    node = histogram, bins.starts, bins.is_ordered, scoring, sums, slots

    def retry(at: int, rival: float) -> Split:
        children, default, missing = try_inputs(*node, features[at : at + 1], rival, gains[at:])
        firsts, lasts = slots[3:, :children].tolist()
        return Split(int(features[at]), float(gains[at]), firsts, lasts, default, missing)

    try_inputs(*node, features, np.inf, gains)
    ordered = np.flatnonzero(bins.is_ordered[features])
    if len(ordered) and scoring.split_method != SplitMethod.BINARY:
        at = int(ordered[gains[ordered].argmax()])
        gains[at] = 0
        split = retry(at, 0.0 if scoring.split_method == SplitMethod.COMPLETE else gains.max())
        if gains.argmax() == at:
            return split if split.gain > 0 else None
    best = int(gains.argmax())
    return retry(best, np.inf) if gains[best] > 0 else None
