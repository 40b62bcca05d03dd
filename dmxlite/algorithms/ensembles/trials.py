"""Trying an ensemble on training cases that it was not grown on."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from dmxlite.algorithms.deviations import spread_for
from dmxlite.algorithms.ensembles.bins import Binned, Bins
from dmxlite.algorithms.ensembles.model import Ensemble
from dmxlite.algorithms.tasks import Task
from dmxlite.cases.arrays import Floats, Mask

FOLD_COUNT = 4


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
