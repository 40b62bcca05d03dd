"""Fitting a copy of the registered estimator to each target."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from dmxlite.algorithms.deviations import Spread, spread_for
from dmxlite.algorithms.estimators.archive import Archive
from dmxlite.algorithms.estimators.declaration import (
    EstimatorParameters,
    Registration,
    registration_of,
    weight_arguments,
    wrapping_errors,
)
from dmxlite.algorithms.estimators.model import (
    EstimatorModel,
    FittedEstimator,
    MatrixColumns,
    outputs_of,
)
from dmxlite.algorithms.learners import LearningTask, learn_each, limit_matrix_size
from dmxlite.algorithms.selection import select_attributes
from dmxlite.cases.blocks import Block, Cases
from dmxlite.cases.weights import weights_at
from dmxlite.common.arrays import Floats
from dmxlite.errors import NotSupportedError
from dmxlite.runtime.monitor import Monitor

# A regressor's error is measured on a fifth of so many cases, by a trial fit on the rest.
_FEWEST_TRIED, _MOST_TRIED = 50, 10_000


def train(cases: Cases, parameters: EstimatorParameters, monitor: Monitor) -> EstimatorModel:
    """Fit the registered estimator to each selected target."""
    registration = registration_of(parameters.algorithm)
    selected = select_attributes(cases, parameters, monitor)
    blocks = list(cases.map(lambda block: block, monitor, "encoding the inputs"))
    learn = partial(_fit, registration, parameters, blocks)
    return EstimatorModel(
        cases.attributes, learn_each(blocks, cases.split(), selected, learn, monitor)
    )


def _fit(
    registration: Registration,
    parameters: EstimatorParameters,
    blocks: Sequence[Block],
    task: LearningTask,
    monitor: Monitor,
) -> FittedEstimator | None:
    name = parameters.algorithm
    with wrapping_errors(name, f"learn {task.name}"):
        estimator = _configured(registration, parameters, task)
        has_tags = hasattr(estimator, "__sklearn_tags__")
        keeps_nan = bool(has_tags and get_tags(estimator).input_tags.allow_nan)
        columns = MatrixColumns.of(task.attributes, task.inputs, keeps_nan)
        if not columns.width:
            return None
        limit_matrix_size(len(task.known), columns.width)
        matrix = np.concatenate([columns.matrix(block) for block in blocks])
        matrix = matrix if task.known.all() else matrix[task.known]
        spread = Spread(0.0, 0.0, 0.0)
        if not len(task.classes):
            spread = _trial_spread(name, estimator, matrix, task)
        monitor.check()
        estimator.fit(matrix, task.answers, **_weighing(name, estimator, task.weights))
        summary = " ".join(repr(estimator).split())
    if len(task.classes) and not hasattr(estimator, "predict_proba"):
        monitor.notice(
            f"{name} gives no probabilities, so each prediction counts as sure; "
            "CalibratedClassifierCV would add them",
            loss=None,
        )
    return FittedEstimator(
        target=task.target,
        classes=task.classes,
        case_count=len(task.answers),
        variance=spread.variance,
        growth=spread.growth,
        centre=spread.centre,
        columns=columns,
        archive=Archive.of(name, estimator),
        summary=summary,
    )


def _configured(
    registration: Registration, parameters: EstimatorParameters, task: LearningTask
) -> Any:
    """Return a copy of the target's estimator, with the arguments of USING set.

    They are checked again, since the estimator may not be the one that they were given for.
    """
    target, read = task.attributes[task.target].name, registration.algorithm.parameters.read
    estimator = clone(registration.estimator_for(target, is_continuous=not len(task.classes)))
    given = {key: read(key, value) for key, value in parameters.arguments}
    own = [key for key in estimator.get_params() if key.lower() in given]
    return estimator.set_params(**{key: given[key.lower()] for key in own})


def _weighing(name: str, estimator: Any, weights: Floats | None) -> dict[str, Floats]:
    """Return the arguments of `fit` that weigh the cases."""
    if weights is None:
        return {}
    if not (arguments := weight_arguments(estimator)):  # It was registered anew since CREATE.
        raise NotSupportedError(f"{name} cannot use a WEIGHT column: it takes no sample_weight")
    return {argument: weights.copy() for argument in arguments}


def _trial_spread(name: str, estimator: Any, matrix: Floats, task: LearningTask) -> Spread:
    """Measure a regressor's errors on cases that a trial copy was not fitted to.

    Many estimators make no error at all on the cases that they were fitted to.
    """
    if len(answers := task.answers) < _FEWEST_TRIED:
        return Spread(float(answers.var()), 0.0, 0.0)
    count, trial = min(len(answers), _MOST_TRIED), clone(estimator)
    fitted, held_out = task.split[np.arange(count)].holdout(count - count * 4 // 5)
    weighing = _weighing(name, trial, weights_at(task.weights, fitted))
    trial.fit(matrix[fitted], answers[fitted], **weighing)  # Copies: some overwrite their input.
    estimates = outputs_of(name, trial, matrix[held_out], 0)[:, 0]
    spread = spread_for(answers[held_out], estimates, len(estimates))
    # Nothing is known of how an estimator errs, so no case is trusted more than the average.
    mean_square = float(np.mean((estimates - answers[held_out]) ** 2))
    return spread._replace(variance=max(spread.variance, mean_square))
