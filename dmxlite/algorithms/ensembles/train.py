"""What training either ensemble shares: bin the inputs once, then grow trees for each target.

Trying an ensemble on training cases that it was not grown on.

From scikit-learn's trees, which test its features' numbers, to an ensemble, which tests bins.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.deviations import spread_for
from dmxlite.algorithms.ensembles.bins import Binned, Bins, Feature
from dmxlite.algorithms.ensembles.declaration import EnsembleParameters
from dmxlite.algorithms.ensembles.kernels import Turns
from dmxlite.algorithms.ensembles.model import Ensemble, EnsembleModel, ScoreScale
from dmxlite.algorithms.learners import Task, learn_each, require_room
from dmxlite.algorithms.selection import select_attributes
from dmxlite.cases.blocks import Cases
from dmxlite.common.arrays import Floats, Indices, Mask, offsets_of
from dmxlite.runtime.monitor import Monitor

_ABOVE_EVERY_BIN = 2**16
FOLD_COUNT = 4
_Parameters = TypeVar("_Parameters", bound=EnsembleParameters)


@dataclass(frozen=True, eq=False, kw_only=True)
class Grown:
    """The trees' nodes, one tree after another. What is not described is as in `Ensemble`."""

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


def assemble(task: Task, bins: Bins, grown: Grown) -> Ensemble | None:
    """None if no tree has a split. Its variance is still to be measured."""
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


def _turns(grown: Grown, branches: Indices) -> tuple[Turns, Indices]:
    """Each distinct condition's turn for every bin, and where each branch's turns start."""
    thresholds = np.where(np.isinf(grown.thresholds), _ABOVE_EVERY_BIN, grown.thresholds)
    keys = grown.splits[branches] << 32 | thresholds[branches].astype(np.int64) << 1
    keys, conditions = np.unique(keys | grown.missing_first[branches], return_inverse=True)
    ends = keys.searchsorted(np.arange(1, len(grown.features)) << 32)
    # A tree that is one leaf reads some turn for the first input, so there are enough for any.
    tables = [np.zeros((1, max(len(each.numbers) for each in grown.features)), dtype=np.bool_)]
    for at, own in enumerate(np.split(keys[:, None], ends)):
        numbers, limits = grown.features[at].numbers, (own & 2**32 - 1) >> 1
        if grown.sets is not None and at in grown.with_sets:
            bits = np.nan_to_num(numbers).astype(np.uint32)
            goes_second = grown.sets[limits, bits // 32] >> bits % 32 & 1 == 0
        else:
            goes_second = numbers > limits
        tables.append(np.where(np.isnan(numbers), own & 1 == 0, goes_second))
    starts = offsets_of(np.concatenate([np.full(*table.shape) for table in tables]))
    turns = np.concatenate([table.ravel() for table in tables]).astype(np.uint8)
    return turns, starts[conditions + 1]


def set_aside(task: Task, start: int, stop: int) -> Mask:
    """Mark these cases, which are a fair sample; but leave one of each class to be fitted."""
    aside = np.zeros(len(task.answers), dtype=np.bool_)
    aside[start:stop] = True
    if len(task.classes):
        for absent in np.flatnonzero(np.bincount(task.answers, ~aside) == 0).tolist():
            aside[np.argmax(task.answers == absent)] = False
    return aside


def folds_of(task: Task) -> list[Mask]:
    """The cases that each trial of a cross-validation sets aside."""
    ends = [len(task.answers) * fold // FOLD_COUNT for fold in range(FOLD_COUNT + 1)]
    return [fold for own in pairwise(ends) if (fold := set_aside(task, *own)).any()]


def scores_of(ensemble: Ensemble, bins: Bins, binned: Binned) -> Floats:
    """[score, case], for cases that are binned on all of the task's inputs."""
    read = binned[bins.inputs.searchsorted(ensemble.bins.inputs)]
    return ensemble.scores(np.ascontiguousarray(read))


def with_spread(
    ensemble: Ensemble, answers: Floats, estimates: Floats, unseen_count: int
) -> Ensemble:
    """Return the ensemble with a variance that covers these errors."""
    variance, growth, centre = spread_for(answers, estimates, unseen_count)
    return replace(ensemble, variance=variance, growth=growth, centre=centre)


def train_ensembles(
    cases: Cases,
    parameters: _Parameters,
    grow: Callable[[Task, Bins, Binned, _Parameters, Monitor], Ensemble | None],
    monitor: Monitor,
) -> EnsembleModel:
    attributes = cases.attributes
    selected = select_attributes(cases, parameters, monitor)
    require_room(len(cases), len(selected.inputs))
    bins = Bins.of(cases, selected.inputs)
    read = cases.map(lambda block: (block, bins.apply(block)), monitor, "binning the inputs")
    blocks, parts = zip(*read, strict=True)
    binned = np.concatenate(parts, axis=1)

    def learn(task: Task, monitor: Monitor) -> Ensemble | None:
        positions = bins.inputs.searchsorted(task.inputs)
        own_bins, own = bins.keeping(positions), binned[positions].compress(task.known, axis=1)
        if len(task.classes):
            return grow(task, own_bins, own, parameters, monitor)
        # scikit-learn's gradients have single precision, and its tolerances are absolute.
        centre = attributes.marginals.means[task.target]
        spread = attributes.marginals.variances[task.target] ** 0.5
        task = replace(task, answers=(task.answers - centre) / spread)
        ensemble = grow(task, own_bins, own, parameters, monitor)
        return _rescaled(ensemble, centre, spread) if ensemble else None

    def learn_or_say(task: Task, monitor: Monitor) -> Ensemble | None:
        if not (ensemble := learn(task, monitor)) and task.target < attributes.dense_count:
            monitor.notice(
                f"{task.name} left to the overall distribution: no input could split its cases; "
                "lower MINIMUM_SUPPORT, or add cases or inputs"
            )
        return ensemble

    return EnsembleModel(
        attributes, learn_each(blocks, selected, learn_or_say, monitor, stops_soon=True)
    )


def _rescaled(ensemble: Ensemble, centre: float, spread: float) -> Ensemble:
    return replace(
        ensemble,
        variance=float(ensemble.variance * spread**2),
        centre=float(centre + spread * ensemble.centre),
        baseline=centre + spread * ensemble.baseline,
        values=spread * ensemble.values,
    )
