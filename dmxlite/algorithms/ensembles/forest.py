"""Training Random_Forest, by scikit-learn's forests."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from dmxlite.algorithms.deviations import LEAST_SHARE, MOST_CHECKED
from dmxlite.algorithms.ensembles.assembly import GrownTrees, assemble
from dmxlite.algorithms.ensembles.bins import Binned, Bins, Feature, features_of, matrix_of
from dmxlite.algorithms.ensembles.declaration import ForestParameters
from dmxlite.algorithms.ensembles.model import Ensemble, EnsembleModel, ScoreScale
from dmxlite.algorithms.ensembles.train import (
    FOLD_COUNT,
    folds_of,
    scores_of,
    train_ensembles,
    with_spread,
)
from dmxlite.algorithms.learners import LearningTask
from dmxlite.cases.blocks import Cases
from dmxlite.cases.weights import weighed, weights_at
from dmxlite.common.arrays import Floats
from dmxlite.limits import MOST_FOREST_NUMBERS
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import free_threads

# A thread grows trees on about so many cases in all between two reports of progress.
_CASES_PER_STEP = 2**17
# On fewer cases than this, growing a tree is mostly Python, which threads cannot share.
_FEWEST_FOR_THREADS = 2**11
_NUMBERS_PER_NODE = 4  # Besides its values.
_SHARE_DRAWN = 1 - 1 / math.e
# With fewer cases than this for each of the inputs' states, their order is partly fitted to noise.
_CASES_PER_STATE = 50
# With fewer trees than this, those that did not draw a case are too few to stand for the forest.
_FEWEST_JUDGED = 40
_TRUSTS = np.linspace(1, 0.05, 20)
# Trusting a forest less must add so much to the log likelihood of the answers.
_DOUBT_COST = 1.0


class _GrownForest(NamedTuple):
    ensemble: Ensemble | None
    forest: Any
    inputs: NDArray[Any]
    state_count: int  # Of the inputs whose states were put in order.


def train(cases: Cases, parameters: ForestParameters, monitor: Monitor) -> EnsembleModel:
    """Train a forest for each target."""
    return train_ensembles(cases, parameters, _forest_for, monitor)


def _forest_for(
    task: LearningTask, bins: Bins, binned: Binned, parameters: ForestParameters, monitor: Monitor
) -> Ensemble | None:
    """Grow a forest, and try it on unseen cases to learn how far it can be trusted."""
    parameters = replace(parameters, minimum_support=_least_cases(task, parameters, monitor))
    ensemble, forest, inputs, state_count = _grow(task, bins, binned, parameters, monitor)
    is_judged = parameters.tree_count >= _FEWEST_JUDGED
    if not ensemble or (len(task.classes) and not is_judged):
        return ensemble
    # A tree that did not draw a case may well have drawn others of its group, or later ones.
    # A heavy case is drawn by nearly every tree.
    has_unseen = task.split.is_random and task.weights is None
    if state_count * _CASES_PER_STATE > len(task.answers) or not has_unseen:
        scores = _cross_validated(task, bins, binned, parameters, monitor)
    else:
        scores = _out_of_bag(forest, inputs)
    answers, overall = task.answers[: len(scores)], _overall_scores(task)
    if task.split.is_ordered:  # No trial is judged on the earliest cases.
        is_tried = task.split.fold_parts(FOLD_COUNT) >= 0
        answers, scores = answers[is_tried], scores[is_tried]
        task = replace(task, weights=weights_at(task.weights, is_tried))
    scores = np.where(np.isnan(scores), overall, scores)
    trust = _best_trust(task, answers, scores, overall) if is_judged else 1.0
    ensemble = replace(ensemble, baseline=(1 - trust) * overall, values=trust * ensemble.values)
    if len(task.classes):
        return ensemble
    return with_spread(ensemble, answers, (overall + trust * (scores - overall))[:, 0], len(scores))


def _grow(
    task: LearningTask, bins: Bins, binned: Binned, parameters: ForestParameters, monitor: Monitor
) -> _GrownForest:
    """Grow the trees, a few at a time so as to report progress."""
    features = [
        _ranked(feature, binned, task) if feature.is_unordered else feature
        for feature in features_of(task.attributes, bins, binned)
    ]
    if not features:
        return _GrownForest(None, None, binned, 0)
    inputs = matrix_of(features, binned, np.float32)
    threads = free_threads() if len(inputs) >= _FEWEST_FOR_THREADS else 1
    forest = (RandomForestClassifier if len(task.classes) else RandomForestRegressor)(
        max_depth=parameters.maximum_depth or None,
        min_samples_leaf=parameters.minimum_support,
        max_features=parameters.input_share or ("sqrt" if len(task.classes) else 0.5),
        random_state=parameters.seed,
        warm_start=True,  # The trees are those that one call would grow.
        n_jobs=threads,
    )
    count, step = parameters.tree_count, threads * max(1, _CASES_PER_STEP // len(inputs))
    for done in range(0, count, step):
        monitor.progress("growing", done / count)
        forest.set_params(n_estimators=min(done + step, count))
        forest.fit(inputs, task.answers, task.weights)
    ensemble = assemble(task, bins, _read([each.tree_ for each in forest.estimators_], features))
    state_count = sum(np.count_nonzero(own.counts) - 2 for own in features if own.is_unordered)
    return _GrownForest(ensemble, forest, inputs, int(state_count))


def _ranked(feature: Feature, binned: Binned, task: LearningTask) -> Feature:
    """Put a feature's states in order, since the forest splits only at thresholds.

    States that say alike of the target become neighbours. They go by their mean answer or, for
    classes, along the main axis on which their shares differ.
    """
    states, weights = binned[feature.position].astype(np.int64), task.weights
    counts = np.bincount(states, weights, len(feature.counts))
    seen = np.flatnonzero(counts)
    if width := len(task.classes):
        table = np.bincount(states * width + task.answers, weights, len(counts) * width)
        table = table.reshape(-1, width)[seen]
        excess = table / counts[seen, None] - table.sum(axis=0) / counts.sum()
        axis = np.linalg.svd(excess * np.sqrt(counts[seen, None]), full_matrices=False).Vh[0]
        # An axis has no direction of its own, and rounding must not settle a tie.
        means = np.round(excess @ axis * (-1 if axis[-1] < 0 else 1), 12)
    else:
        means = np.bincount(states, weighed(task.answers, weights))[seen] / counts[seen]
    numbers = np.full(len(counts), np.nan)
    numbers[seen[np.argsort(means, kind="stable")]] = np.arange(len(seen))
    return feature._replace(numbers=numbers)


def _least_cases(task: LearningTask, parameters: ForestParameters, monitor: Monitor) -> int:
    """Return MINIMUM_SUPPORT, raised if the forest would be too large.

    Trees grow with the cases, and every node has a value for every class.
    """
    most_nodes = 2 * _SHARE_DRAWN * len(task.answers) * parameters.tree_count
    needed = math.ceil(most_nodes * (_NUMBERS_PER_NODE + len(task.classes)) / MOST_FOREST_NUMBERS)
    if needed <= parameters.minimum_support:
        return parameters.minimum_support
    monitor.notice(
        f"MINIMUM_SUPPORT raised to {needed:,} to bound the forest for {task.name}", loss=None
    )
    return needed


def _out_of_bag(forest: Any, inputs: NDArray[Any]) -> Floats:
    """Give the first cases' [case, score] by the trees that did not draw them; NaN if all did."""
    checked = np.ascontiguousarray(inputs[:MOST_CHECKED])
    totals = np.zeros((len(checked), forest.estimators_[0].tree_.max_n_classes))
    votes = np.zeros((len(checked), 1))
    for tree, drawn in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        unseen = np.flatnonzero(np.bincount(drawn, minlength=len(checked))[: len(checked)] == 0)
        totals[unseen] += tree.tree_.predict(checked.take(unseen, axis=0))
        votes[unseen] += 1
    return _as_scores(totals / np.where(votes, votes, np.nan))


def _cross_validated(
    task: LearningTask, bins: Bins, binned: Binned, parameters: ForestParameters, monitor: Monitor
) -> Floats:
    """Score each case by a smaller forest whose order of states it had no part in; or NaN."""
    scores = np.full((len(task.answers), len(_overall_scores(task))), np.nan)
    smaller = replace(parameters, tree_count=math.ceil(parameters.tree_count / FOLD_COUNT))
    quiet = replace(monitor, on_progress=None)
    for fitted, held_out in folds_of(task):
        rest = replace(task, answers=task.answers[fitted], weights=weights_at(task.weights, fitted))
        if trial := _grow(rest, bins, binned[:, fitted], smaller, quiet).ensemble:
            scores[held_out] = scores_of(trial, bins, binned[:, held_out]).T
    return scores


def _overall_scores(task: LearningTask) -> Floats:
    """Return the scores of a guess: the classes' shares, or the answers' mean."""
    if len(task.classes):
        return _as_scores(np.bincount(task.answers, task.weights) / len(task.answers))
    return np.full(1, np.average(task.answers, weights=task.weights))


def _as_scores(values: Floats) -> Floats:
    """Drop the first of two classes, since only the second has a score."""
    return values[..., 1:] if values.shape[-1] == 2 else values


def _best_trust(
    task: LearningTask, answers: NDArray[Any], scores: Floats, overall: Floats
) -> float:
    """Find the forest's weight in the blend with a guess that best predicts the answers.

    Deep trees fit noise too, so where the inputs say little, a forest alone is worse than a guess.
    """
    if len(task.classes) > 2:
        scores, overall = scores[np.arange(len(answers)), answers], overall[answers]
    elif len(task.classes):
        scores, overall = (np.where(answers, own, 1 - own) for own in (scores[:, 0], overall))
    blends = overall + _TRUSTS[:, None] * (scores.ravel() - overall)
    if len(task.classes):  # Predictions add one case to each state.
        losses = -weighed(np.log(blends + 1 / len(task.answers)), task.weights).sum(axis=1)
    else:
        squares = weighed((blends - answers) ** 2, task.weights)
        losses = np.log(squares.mean(axis=1) + LEAST_SHARE) * len(answers) / 2
    return float(_TRUSTS[np.argmin(losses + _DOUBT_COST * (_TRUSTS < 1))])


def _read(trees: Sequence[Any], features: Sequence[Feature]) -> GrownTrees:
    def joined(name: str) -> NDArray[Any]:
        return np.concatenate([getattr(tree, name) for tree in trees])

    def gains(tree: Any) -> Floats:
        losses = tree.impurity * tree.weighted_n_node_samples
        return np.asarray(losses - losses[tree.children_left] - losses[tree.children_right])

    values = _as_scores(joined("value")[:, 0])
    return GrownTrees(
        features=features,
        scale=ScoreScale.PROBABILITY,
        baseline=np.zeros(values.shape[1]),
        sizes=np.array([tree.node_count for tree in trees]),
        first_scores=np.zeros(len(trees), dtype=np.int64),
        splits=joined("feature").clip(-1),
        children=np.column_stack([joined("children_left"), joined("children_right")]),
        thresholds=joined("threshold"),
        missing_first=joined("missing_go_to_left") > 0,
        covers=joined("weighted_n_node_samples"),
        values=values / len(trees),
        gains=np.concatenate([gains(tree) for tree in trees]),
    )
