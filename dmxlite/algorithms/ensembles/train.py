"""What training either ensemble shares: binning the inputs, and trying trees on unseen cases."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

import numpy as np

from dmxlite.algorithms.deviations import spread_for
from dmxlite.algorithms.ensembles.bins import Binned, Bins
from dmxlite.algorithms.ensembles.declaration import EnsembleParameters
from dmxlite.algorithms.ensembles.model import Ensemble, EnsembleModel
from dmxlite.algorithms.learners import LearningTask, learn_each, limit_matrix_size
from dmxlite.algorithms.selection import select_attributes
from dmxlite.cases.blocks import Cases
from dmxlite.cases.splits import Fold
from dmxlite.common.arrays import Floats
from dmxlite.runtime.monitor import Monitor

FOLD_COUNT = 4
_Parameters = TypeVar("_Parameters", bound=EnsembleParameters)


def train_ensembles(
    cases: Cases,
    parameters: _Parameters,
    grow: Callable[[LearningTask, Bins, Binned, _Parameters, Monitor], Ensemble | None],
    monitor: Monitor,
) -> EnsembleModel:
    """Bin the inputs, and have `grow` make an ensemble for each target.

    A continuous target is standardized for `grow`, and its ensemble is scaled back.
    """
    attributes = cases.attributes
    selected = select_attributes(cases, parameters, monitor)
    limit_matrix_size(len(cases), len(selected.inputs))
    bins = Bins.of(cases, selected.inputs)
    read = cases.map(lambda block: (block, bins.apply(block)), monitor, "binning the inputs")
    blocks, parts = zip(*read, strict=True)
    binned = np.concatenate(parts, axis=1)

    def learn(task: LearningTask, monitor: Monitor) -> Ensemble | None:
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

    def learn_or_say(task: LearningTask, monitor: Monitor) -> Ensemble | None:
        if not (ensemble := learn(task, monitor)) and task.target < attributes.dense_count:
            monitor.notice(
                f"{task.name} left to the overall distribution: no input could split its cases; "
                "lower MINIMUM_SUPPORT, or add cases or inputs",
                loss=None,
            )
        return ensemble

    return EnsembleModel(
        attributes,
        learn_each(blocks, cases.split(), selected, learn_or_say, monitor, stops_soon=True),
    )


def _rescaled(ensemble: Ensemble, centre: float, spread: float) -> Ensemble:
    return replace(
        ensemble,
        variance=float(ensemble.variance * spread**2),
        centre=float(centre + spread * ensemble.centre),
        baseline=centre + spread * ensemble.baseline,
        values=spread * ensemble.values,
    )


def set_aside(task: LearningTask, count: int) -> Fold:
    """Set about so many cases aside to judge the trees."""
    return _with_every_class(task, task.split.holdout(count))


def folds_of(task: LearningTask) -> list[Fold]:
    """Return the trials of a cross-validation."""
    if task.split.is_random:
        cases = np.arange(len(task.answers))
        ends = [len(cases) * fold // FOLD_COUNT for fold in range(FOLD_COUNT + 1)]
        folds = [Fold(np.delete(cases, slice(*own)), cases[slice(*own)]) for own in pairwise(ends)]
    else:
        folds = task.split.folds(FOLD_COUNT)
    return [own for fold in folds if len((own := _with_every_class(task, fold)).held_out)]


def _with_every_class(task: LearningTask, fold: Fold) -> Fold:
    """Fit the first case of any class that the fold would not: scikit-learn must see each."""
    if not len(task.classes):
        return fold
    counts = np.bincount(task.answers[fold.fitted], minlength=len(task.classes))
    firsts = [np.argmax(task.answers == absent) for absent in np.flatnonzero(counts == 0)]
    if not firsts:
        return fold
    return Fold(np.union1d(fold.fitted, firsts), np.setdiff1d(fold.held_out, firsts))


def scores_of(ensemble: Ensemble, bins: Bins, binned: Binned) -> Floats:
    """Return [score, case] for cases that are binned on all of the task's inputs."""
    read = binned[bins.inputs.searchsorted(ensemble.bins.inputs)]
    return ensemble.scores(np.ascontiguousarray(read))


def with_spread(
    ensemble: Ensemble, answers: Floats, estimates: Floats, unseen_count: int
) -> Ensemble:
    """Return the ensemble with a variance that covers these errors."""
    variance, growth, centre = spread_for(answers, estimates, unseen_count)
    return replace(ensemble, variance=variance, growth=growth, centre=centre)
