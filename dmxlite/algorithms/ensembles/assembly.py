"""Turning scikit-learn's trees, which test features' numbers, into an ensemble that tests bins."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.ensembles.bins import Bins, Feature
from dmxlite.algorithms.ensembles.kernels import Turns
from dmxlite.algorithms.ensembles.model import Ensemble, ScoreScale
from dmxlite.algorithms.learners import LearningTask
from dmxlite.common.arrays import Floats, Indices, Mask, offsets_of

_ABOVE_EVERY_BIN = 2**16


@dataclass(frozen=True, eq=False, kw_only=True)
class GrownTrees:
    """The nodes of scikit-learn's trees, one tree after another.

    Other fields are as in `Ensemble`.
    """

    features: Sequence[Feature]
    scale: ScoreScale  # For a discrete target.
    baseline: Floats
    sizes: Indices  # Per tree.
    first_scores: Indices
    splits: Indices  # A position in `features`; -1 for a leaf.
    children: Indices  # Numbered within each tree.
    # A number up to its node's threshold goes to the first child. For a feature in
    # `with_sets`, the threshold is instead a row of `sets`, which has a bit for each such number.
    thresholds: Floats
    missing_first: Mask
    with_sets: range = range(0)
    sets: NDArray[np.uint32] | None = None
    covers: Floats
    values: Floats
    gains: Floats


def assemble(task: LearningTask, bins: Bins, grown: GrownTrees) -> Ensemble | None:
    """Make the ensemble, or None if no tree has a split. Its variance is still to be measured."""
    branches = np.flatnonzero(grown.splits >= 0)
    if not len(branches):
        return None
    positions = np.array([feature.position for feature in grown.features])[grown.splits[branches]]
    used = np.flatnonzero(np.bincount(positions))
    roots = offsets_of(grown.sizes)[:-1]
    splits, first_turns = np.full(len(grown.splits), -1), np.zeros(len(grown.splits), np.int32)
    splits[branches] = used.searchsorted(positions)
    turns, first_turns[branches] = _turns(grown, branches)
    children = np.where(
        splits[:, None] < 0, -1, grown.children + roots.repeat(grown.sizes)[:, None]
    )
    gains = np.bincount(splits[branches], grown.gains[branches].clip(0))
    return Ensemble(
        target=task.target,
        classes=task.classes,
        case_count=len(task.answers),
        variance=0.0,
        bins=bins.keeping(used),
        scale=grown.scale if len(task.classes) else ScoreScale.VALUE,
        baseline=grown.baseline,
        roots=roots,
        first_scores=grown.first_scores,
        splits=splits.astype(np.int32),
        children=np.ascontiguousarray(children, dtype=np.int32),
        first_turns=first_turns,
        covers=grown.covers,
        values=np.ascontiguousarray(grown.values),
        turns=turns,
        gains=gains / (gains.sum() or 1),
    )


def _turns(grown: GrownTrees, branches: Indices) -> tuple[Turns, Indices]:
    """Return each distinct condition's turn for every bin, and where each branch's turns start."""
    thresholds = np.where(np.isinf(grown.thresholds), _ABOVE_EVERY_BIN, grown.thresholds)
    keys = grown.splits[branches] << 32 | thresholds[branches].astype(np.int64) << 1
    keys, conditions = np.unique(keys | grown.missing_first[branches], return_inverse=True)
    ends = keys.searchsorted(np.arange(1, len(grown.features)) << 32)
    # A tree that is one leaf reads some turn for the first input, so there are enough for any.
    tables = [
        np.zeros((1, max(len(feature.numbers) for feature in grown.features)), dtype=np.bool_)
    ]
    for position, own in enumerate(np.split(keys[:, None], ends)):
        numbers, limits = grown.features[position].numbers, (own & 2**32 - 1) >> 1
        if grown.sets is not None and position in grown.with_sets:
            bits = np.nan_to_num(numbers).astype(np.uint32)
            goes_second = grown.sets[limits, bits // 32] >> bits % 32 & 1 == 0
        else:
            goes_second = numbers > limits
        tables.append(np.where(np.isnan(numbers), own & 1 == 0, goes_second))
    starts = offsets_of(np.concatenate([np.full(*table.shape) for table in tables]))
    turns = np.concatenate([table.ravel() for table in tables]).astype(np.uint8)
    return turns, starts[conditions + 1]
