"""Training Gradient_Boosted_Trees, by scikit-learn's HistGradientBoosting.

That has no public way to take binned inputs, to report a round or to show its trees, so this uses
private names. Each model is therefore checked against what scikit-learn says in public, and
`pyproject.toml` bounds its version.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sklearn
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import ThreadpoolController

from dmxlite.algorithms.deviations import MOST_CHECKED
from dmxlite.algorithms.ensembles.assembly import GrownTrees, assemble
from dmxlite.algorithms.ensembles.bins import Binned, Bins, Feature, features_of, matrix_of
from dmxlite.algorithms.ensembles.declaration import BoostingParameters
from dmxlite.algorithms.ensembles.model import Ensemble, EnsembleModel, ScoreScale
from dmxlite.algorithms.ensembles.train import (
    folds_of,
    scores_of,
    set_aside,
    train_ensembles,
    with_spread,
)
from dmxlite.algorithms.learners import LearningTask
from dmxlite.cases.blocks import Cases
from dmxlite.cases.splits import Fold
from dmxlite.cases.weights import weights_at
from dmxlite.common.arrays import Floats, offsets_of
from dmxlite.errors import NotSupportedError
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import free_threads

# Fewer cases, or groups, than this say too little about when to stop.
_FEWEST_SET_ASIDE = 100
# With fewer numbers than this for each, threads spend longer meeting than working.
_CELLS_PER_THREAD = 2**16
# A loss that is lower by no more than the loss of so many cases may be so by chance.
_CHANCE_CASES = 4
_RARE_SHARE = 0.05
_COMPARED_CASES = 128


class _ReportsRounds:
    """Takes over the check after each round: to report it, and to skip the training loss."""

    on_round: Callable[[int], None]
    rounds_seen = -1  # There is a check before the first round too.

    def _check_early_stopping_loss(self: Any, *_: object, **given: Floats | None) -> bool:
        self.rounds_seen += 1
        self.on_round(self.rounds_seen)
        with _private_names():
            if given["y_val"] is None:
                return False
            checked = given["y_val"], given["raw_predictions_val"], given["sample_weight_val"]
            self.validation_score_.append(-self._loss(*checked))
            return bool(self._should_stop(self.validation_score_))


class _TakesBins:
    """Fits on each feature's bins, as [case, feature], which then need no coding or sorting.

    It still predicts from the features' numbers.
    """

    features: Sequence[Feature]  # The unordered ones first.

    def _preprocess_X(self: Any, inputs: NDArray[Any], *, reset: bool) -> Any:  # noqa: N802
        if not reset:
            return inputs
        self.n_features_in_ = len(self.features)
        is_unordered = np.array([feature.is_unordered for feature in self.features])
        self.is_categorical_ = self._is_categorical_remapped = is_unordered
        return inputs, [_seen_numbers(own) if own.is_unordered else None for own in self.features]

    def _bin_data(self: Any, inputs: Binned, *_: object, is_training_data: bool) -> NDArray[Any]:
        """Have scikit-learn bin each number once, and look the cases up in the result."""
        with _private_names():
            if is_training_data:
                most = self.max_bins
                self._bin_mapper.fit(_padded([_seen_numbers(own)[:most] for own in self.features]))
            tables = self._bin_mapper.transform(_padded([own.numbers for own in self.features]))
        rows = [table.take(bins) for table, bins in zip(tables.T, inputs.T, strict=True)]
        return np.array(rows).T if is_training_data else np.column_stack(rows)


def _seen_numbers(feature: Feature) -> Floats:
    return feature.numbers[(feature.counts > 0) & ~np.isnan(feature.numbers)]


def _padded(columns: Sequence[Floats]) -> Floats:
    """Put columns side by side, with NaN below the shorter ones."""
    matrix = np.full((max(map(len, columns)), len(columns)), np.nan)
    for position, column in enumerate(columns):
        matrix[: len(column), position] = column
    return matrix


class _Classifier(_TakesBins, _ReportsRounds, HistGradientBoostingClassifier):  # type: ignore[misc]
    pass


class _Regressor(_TakesBins, _ReportsRounds, HistGradientBoostingRegressor):  # type: ignore[misc]
    pass


class _Fit(NamedTuple):
    ensemble: Ensemble | None
    losses: Floats  # The total on the cases set aside, at the start and after each round.


def train(cases: Cases, parameters: BoostingParameters, monitor: Monitor) -> EnsembleModel:
    """Train boosted trees for each target."""
    return train_ensembles(cases, parameters, _boosted_for, monitor)


def _boosted_for(
    task: LearningTask, bins: Bins, binned: Binned, parameters: BoostingParameters, monitor: Monitor
) -> Ensemble | None:
    """Boost one target, stopping when the cases that are set aside no longer gain."""
    fold = set_aside(task, len(task.answers) * parameters.holdout_percentage // 100)
    is_few = task.split[fold.held_out].unit_count < _FEWEST_SET_ASIDE
    # One stretch of time is no fair sample, and the model must not go without the latest cases.
    if is_few or task.split.is_ordered:
        return _boost_on_all(task, bins, binned, parameters, monitor)
    ensemble = _fit(task, bins, binned, fold, parameters, monitor).ensemble
    if not ensemble or len(task.classes):
        return ensemble
    if not task.split.is_random:  # Errors in the groups that it knows say nothing of new ones.
        checked = fold.held_out[:MOST_CHECKED]
        estimates = scores_of(ensemble, bins, binned[:, checked])[0]
        return with_spread(ensemble, task.answers[checked], estimates, len(checked))
    # Few cases are set aside, so the fitted ones, their errors scaled to match, show the tails.
    answers = task.answers[-MOST_CHECKED:]
    is_aside = np.arange(len(task.answers))[-MOST_CHECKED:] >= fold.held_out[0]
    estimates = scores_of(ensemble, bins, binned[:, -MOST_CHECKED:])[0]
    errors = answers - estimates
    if errors[~is_aside].any():
        errors[~is_aside] *= max(1, abs(errors[is_aside]).mean() / abs(errors[~is_aside]).mean())
    return with_spread(ensemble, estimates + errors, estimates, int(is_aside.sum()))


def _boost_on_all(
    task: LearningTask, bins: Bins, binned: Binned, parameters: BoostingParameters, monitor: Monitor
) -> Ensemble | None:
    """Set no case aside. Cross-validation says when to stop, and how large the errors are."""
    stops, quiet = parameters.holdout_percentage > 0, replace(monitor, on_progress=None)
    folds = folds_of(task) if stops or not len(task.classes) else []
    trials = [_fit(task, bins, binned, fold, parameters, quiet, is_trial=True) for fold in folds]
    if stops and any(trial.ensemble for trial in trials):
        rounds = np.arange(parameters.tree_count + 1)
        losses = sum(trial.losses.take(rounds, mode="clip") for trial in trials)
        is_as_good = losses <= np.min(losses) * (1 + _CHANCE_CASES / len(task.answers))
        parameters = replace(parameters, tree_count=max(1, int(np.argmax(is_as_good))))
    ensemble = _fit(task, bins, binned, task.split.holdout(0), parameters, monitor).ensemble
    if not ensemble or len(task.classes):
        return ensemble
    estimates = np.zeros(len(task.answers))  # The answers' mean.
    for (_, held_out), (trial, _) in zip(folds, trials, strict=True):
        if trial:
            shortened = replace(trial, roots=trial.roots[: parameters.tree_count])
            estimates[held_out] = scores_of(shortened, bins, binned[:, held_out])[0]
    checked = np.sort(np.concatenate([fold.held_out for fold in folds]))
    return with_spread(ensemble, task.answers[checked], estimates[checked], len(checked))


def _fit(
    task: LearningTask,
    bins: Bins,
    binned: Binned,
    fold: Fold,
    parameters: BoostingParameters,
    monitor: Monitor,
    is_trial: bool = False,
) -> _Fit:
    """Boost on the cases that are not set aside. A trial keeps the rounds that were of no use."""
    fitted = binned.take(fold.fitted, axis=1)
    # scikit-learn's trees number the unordered features first.
    features = sorted(features_of(task.attributes, bins, fitted), key=lambda f: not f.is_unordered)
    if not features:
        return _Fit(None, np.zeros(1))
    booster = _booster(task, features, parameters)
    booster.on_round = lambda done: monitor.progress("boosting", done / parameters.tree_count)
    booster.features, positions = features, [feature.position for feature in features]
    inputs, answers = fitted[positions].T, task.answers[fold.fitted]
    aside = fold.held_out
    checked = binned.take(aside, axis=1)[positions].T, task.answers[aside]
    stops = len(aside) and parameters.holdout_percentage
    weights = weights_at(task.weights, aside)
    checks = {"X_val": checked[0], "y_val": checked[1], "sample_weight_val": weights}
    with _openmp().limit(limits=min(free_threads(), max(1, inputs.size // _CELLS_PER_THREAD))):
        booster.fit(
            inputs, answers, weights_at(task.weights, fold.fitted), **checks if stops else {}
        )
    if not is_trial:
        _drop_useless_rounds(booster)
    with _private_names():
        ensemble = assemble(task, bins, _read(booster, features))
    compared = fitted[:, :_COMPARED_CASES]
    _compare(booster, matrix_of(features, compared, np.float64), ensemble, bins, compared)
    size = len(aside) if weights is None else weights.sum()
    return _Fit(ensemble, -booster.validation_score_ * size)


def _drop_useless_rounds(booster: Any) -> None:
    """Drop the last rounds, which scikit-learn took only to see that they were of no use."""
    if booster.rounds_seen != booster.n_iter_:
        raise _incompatible("it did not report its rounds")
    if booster.n_iter_ < booster.max_iter:
        with _private_names():
            del booster._predictors[max(1, int(np.argmax(booster.validation_score_))) :]


def _compare(
    booster: Any, inputs: Floats, ensemble: Ensemble | None, bins: Bins, binned: Binned
) -> None:
    """Check that the ensemble scores some cases as the booster does.

    Without a split, all are alike.
    """
    with _openmp().limit(limits=1):
        score = booster.predict if isinstance(booster, _Regressor) else booster.decision_function
        theirs = score(inputs).reshape(len(inputs), -1).T
    ours = scores_of(ensemble, bins, binned) if ensemble else theirs[:, :1]
    if not np.allclose(ours, theirs):
        raise _incompatible("its trees, once read, do not predict as it does")


@contextmanager
def _private_names() -> Iterator[None]:
    """Report a failure to use scikit-learn's private names as an unsupported version."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise _incompatible(f"{type(error).__name__}: {error}") from error


def _incompatible(symptom: str) -> NotSupportedError:
    return NotSupportedError(
        f"Gradient_Boosted_Trees cannot train with scikit-learn {sklearn.__version__}: {symptom}",
        hint="install a version of it from 1.7 to 1.9; models that are already trained still work",
    )


@cache
def _openmp() -> Any:
    return ThreadpoolController().select(user_api="openmp")


def _booster(
    task: LearningTask, features: Sequence[Feature], parameters: BoostingParameters
) -> Any:
    return (_Classifier if len(task.classes) else _Regressor)(
        max_iter=parameters.tree_count,
        learning_rate=parameters.learning_rate,
        max_leaf_nodes=parameters.maximum_leaves,
        max_depth=parameters.maximum_depth or None,
        min_samples_leaf=parameters.minimum_support,
        l2_regularization=_penalty(task, parameters),
        max_features=parameters.input_share,
        categorical_features=[feature.is_unordered for feature in features],
        early_stopping=True,
        validation_fraction=None,
        random_state=parameters.seed,
    )


def _penalty(task: LearningTask, parameters: BoostingParameters) -> float:
    """Return L2_PENALTY or its default.

    A rare state's loss has little curvature, so that unchecked steps would overshoot.
    """
    if parameters.l2_penalty is not None:
        return parameters.l2_penalty
    if not len(task.classes):
        return 0.0
    return float(np.bincount(task.answers).min() < _RARE_SHARE * len(task.answers))


def _read(booster: Any, features: Sequence[Feature]) -> GrownTrees:
    """Copy the booster's trees out of its private arrays."""
    trees = [tree for of_round in booster._predictors for tree in of_round]
    sizes = np.array([len(tree.nodes) for tree in trees])
    nodes = np.concatenate([tree.nodes for tree in trees])
    sets = [tree.raw_left_cat_bitsets for tree in trees]
    first_sets = offsets_of(np.array([len(each) for each in sets]))[:-1].repeat(sizes)
    children = np.column_stack([nodes["left"], nodes["right"]]).astype(np.int64)
    return GrownTrees(
        features=features,
        scale=ScoreScale.LOG_ODDS,
        baseline=booster._baseline_prediction[0],
        sizes=sizes,
        first_scores=np.arange(len(trees)) % booster.n_trees_per_iteration_,
        splits=np.where(nodes["is_leaf"], -1, nodes["feature_idx"]),
        children=children,
        thresholds=np.where(
            nodes["is_categorical"], first_sets + nodes["bitset_idx"], nodes["num_threshold"]
        ),
        missing_first=nodes["missing_go_to_left"] > 0,
        with_sets=range(sum(feature.is_unordered for feature in features)),
        sets=np.concatenate(sets),
        covers=nodes["count"].astype(np.float64),
        values=_means(nodes, children + offsets_of(sizes)[:-1].repeat(sizes)[:, None])[:, None],
        gains=nodes["gain"],
    )


def _means(nodes: Any, children: Any) -> Floats:
    """Give each inner node its leaves' mean.

    scikit-learn applies the learning rate to leaves alone.
    """
    totals = nodes["value"] * nodes["count"]
    for depth in reversed(range(nodes["depth"].max())):
        level = np.flatnonzero((nodes["depth"] == depth) & (nodes["is_leaf"] == 0))
        totals[level] = totals[children[level]].sum(axis=1)
    return np.asarray(np.where(nodes["is_leaf"], nodes["value"], totals / nodes["count"]))
