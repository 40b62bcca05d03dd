"""Trying boosted trees, which LightGBM grows, and reading them into an `Ensemble`.

All folds take their rounds in step, and stop together when their joint loss no longer falls.
Each runs on one thread, so the number of threads changes nothing.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.automatic.goal import Goal
from dmxlite.algorithms.automatic.inputs import DerivedCases, Reader
from dmxlite.algorithms.automatic.members import TreesMember
from dmxlite.algorithms.automatic.trials import Folds, Trial
from dmxlite.algorithms.ensembles.assembly import GrownTrees, assemble
from dmxlite.algorithms.ensembles.bins import Bins, Feature, features_of, matrix_of
from dmxlite.algorithms.ensembles.model import ScoreScale
from dmxlite.algorithms.learners import LearningTask
from dmxlite.algorithms.network.outputs import NumberOutput
from dmxlite.common.arrays import Floats, Indices, offsets_of, owners_of, places_in
from dmxlite.errors import OperationalError
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

_ROUNDS_AT_ONCE = 5
# Boosting stops when the rounds since the best are this many, and this share of all.
_PATIENCE, _PATIENT_SHARE = 15, 0.15
_LEAST_GAIN = 2e-4  # As a share of the loss.
_WORDS_PER_SET = 8  # Of 32 bits, one for each state.
_SMALLEST_CHANCE = 1e-15
_SHARED_SETTINGS = {
    "verbosity": -1,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "metric": "None",
    "boost_from_average": False,
    "feature_pre_filter": False,
    "enable_bundle": False,
    "min_data_in_bin": 1,
    "max_bin": 255,
}


@dataclass(frozen=True)
class Recipe:
    """One way to boost."""

    name: str
    most_rounds: int
    settings: Mapping[str, float] = field(default_factory=dict)  # LightGBM's own.
    in_logs: bool = False  # Whether the trees multiply, which suits counts and amounts.


class Boosting:
    """The cases as LightGBM reads them, on which any number of recipes can be tried."""

    def __init__(self, task: LearningTask, derived: DerivedCases, folds: Folds) -> None:
        self._task, self._goal, self._folds = task, derived.goal, folds
        everything = derived.taking(np.arange(len(derived.goal)))
        self._bins = Bins.of(everything, derived.inputs_for(Reader.TREES))
        binned = self._bins.apply(derived.block)
        features = features_of(derived.block.attributes, self._bins, binned)
        self.features = sorted(features, key=lambda feature: not feature.is_unordered)
        self._matrix = matrix_of(self.features, binned, np.float32)

    def trial(self, recipe: Recipe, monitor: Monitor) -> Trial | None:
        """Try a recipe. Return None if its trees do no better than guessing."""
        goal, folds, link = self._goal, self._folds, _Link.of(self._goal, recipe)
        settings = {**_SHARED_SETTINGS, **link.settings, **recipe.settings}
        data = self._data(link, settings)
        boosters = [_booster(data, settings, *fold) for fold in folds.folds]
        rounds, scores = self._boost(boosters, link, recipe, monitor)
        if not rounds:
            return None
        if folds.refits:
            boosters = [_lightgbm().Booster(settings, data)]
            for _ in range(rounds):
                monitor.check()
                boosters[0].update()
        texts = [booster.model_to_string(num_iteration=rounds) for booster in boosters]
        grown = _read(texts, self.features, link.start)
        task = replace(self._task, target=goal.output.attribute)
        if not grown or not (ensemble := assemble(task, self._bins, grown)):
            return None
        return Trial(recipe.name, TreesMember(ensemble=ensemble, log_shift=link.shift), scores)

    def _data(self, link: "_Link", settings: Mapping[str, object]) -> Any:
        return _lightgbm().Dataset(
            self._matrix,
            label=link.labels,
            weight=self._goal.weights if np.ptp(self._goal.weights) else None,
            init_score=np.tile(link.start, (len(self._goal), 1)).squeeze(),
            categorical_feature=list(range(sum(it.is_unordered for it in self.features))),
            params=settings,
        )

    def _boost(
        self, boosters: Sequence[Any], link: "_Link", recipe: Recipe, monitor: Monitor
    ) -> tuple[int, Floats]:
        """Return the best number of rounds, and the held-out cases' scores after so many."""

        def advance(booster: Any) -> Floats:
            for _ in range(_ROUNDS_AT_ONCE):
                monitor.check()
                booster.update()
            return link.scores(_held_out_predictions(booster))

        goal, held_out = self._goal, self._folds.held_out
        best, best_scores = 0, goal.guesses(len(held_out))
        least = goal.loss(best_scores, held_out)[0]
        for rounds in range(_ROUNDS_AT_ONCE, recipe.most_rounds + 1, _ROUNDS_AT_ONCE):
            scores = np.concatenate(list(ordered_map(advance, boosters)))
            if (loss := goal.loss(scores, held_out)[0]) < least * (1 - _LEAST_GAIN):
                least, best, best_scores = loss, rounds, scores
            elif rounds - best >= max(_PATIENCE, _PATIENT_SHARE * rounds):
                break
            monitor.progress(f"trying {recipe.name}", rounds / recipe.most_rounds)
        return best, best_scores


@dataclass(frozen=True)
class _Link:
    """How a goal is put to LightGBM, and how its predictions become the goal's scores."""

    settings: Mapping[str, object]
    labels: Floats
    start: Floats  # What the trees are added to.
    shift: float | None = None  # For logs: the z-score of 0, negated.

    @staticmethod
    def of(goal: Goal, recipe: Recipe) -> "_Link":
        output = goal.output
        if isinstance(output, NumberOutput) and recipe.in_logs:
            shift = output.mean / output.deviation
            labels = np.maximum(goal.answers + shift, 0)
            return _Link({"objective": "tweedie"}, labels, np.log([shift]), shift)
        settings: dict[str, object] = {"objective": "l2" if goal.is_number else "binary"}
        if output.width > 1:
            settings = {"objective": "multiclass", "num_class": output.width}
        return _Link(settings, goal.answers, output.baseline)

    def scores(self, predictions: Floats) -> Floats:
        if self.settings["objective"] in ("l2", "tweedie"):
            return predictions[:, None] - (self.shift or 0)
        logs = np.log(np.maximum(predictions, _SMALLEST_CHANCE))
        if predictions.ndim > 1:
            return np.asarray(logs - logs.mean(axis=1, keepdims=True))
        return np.asarray(logs - np.log(np.maximum(1 - predictions, _SMALLEST_CHANCE)))[:, None]


def _lightgbm() -> ModuleType:
    try:
        import lightgbm
    except OSError as error:
        raise OperationalError(
            f"Automatic needs LightGBM, which could not be loaded: {error}",
            hint="install OpenMP: `brew install libomp` on macOS, or libgomp on Linux",
        ) from error
    return lightgbm


def _booster(data: Any, settings: Mapping[str, object], fitted: Indices, held_out: Indices) -> Any:
    booster = _lightgbm().Booster(dict(settings), data.subset(fitted))
    return booster.add_valid(data.subset(held_out), "held out")


def _held_out_predictions(booster: Any) -> Floats:
    """Return the predictions that LightGBM keeps up to date, which it shows only to a measure."""
    shown: list[Floats] = []

    def measure(predictions: Floats, _: object) -> tuple[str, float, bool]:
        shown.append(predictions.copy())
        return "", 0.0, False

    booster.eval_valid(measure)
    return shown[0]


def _read(texts: Sequence[str], features: Sequence[Feature], start: Floats) -> GrownTrees | None:
    """Read the mean of some models from LightGBM's text. Return None if no tree has a split.

    It lists each tree's branches, parents first, apart from its leaves. A child of -1 is leaf 0.
    """
    text = "".join(text.partition("end of trees")[0] for text in texts)

    def listed(name: str, dtype: type = np.int64) -> NDArray[Any]:
        return np.array(" ".join(re.findall(f"\n{name}=(.*)", text)).split(), dtype=dtype)

    leaf_counts = listed("num_leaves")
    if not (is_grown := leaf_counts > 1).any():  # The value of a tree without a split is 0.
        return None
    of_grown, branch_counts = is_grown.repeat(leaf_counts), leaf_counts[is_grown] - 1
    sizes = 2 * branch_counts + 1
    is_branch = places_in(offsets_of(sizes)) < branch_counts.repeat(sizes)

    def per_node(of_branches: NDArray[Any], of_leaves: NDArray[Any] | float) -> NDArray[Any]:
        values = np.empty((len(is_branch), *of_branches.shape[1:]), dtype=of_branches.dtype)
        values[is_branch], values[~is_branch] = of_branches, of_leaves
        return values

    children = np.column_stack([listed("left_child"), listed("right_child")])
    leaves = branch_counts.repeat(branch_counts)[:, None] + ~children
    children = per_node(np.where(children < 0, leaves, children), -1)
    kinds, thresholds = listed("decision_type"), listed("threshold", np.float64)
    has_set = kinds & 1 > 0
    thresholds[has_set] = np.arange(np.count_nonzero(has_set))  # They come in the branches' order.
    # Bit 1 sends NaN left, but only where bits 2 and 3 say that there was any. Otherwise it is 0.
    missing_first = ~has_set & ((kinds & 2 > 0) | (kinds >> 2 == 0))
    zeros = np.zeros(len(kinds))
    covers = per_node(zeros, np.maximum(listed("leaf_count")[of_grown], 1))
    totals = per_node(zeros, listed("leaf_value", np.float64)[of_grown] / len(texts)) * covers
    _add_up(children, sizes, covers, totals)
    return GrownTrees(
        features=features,
        scale=ScoreScale.LOG_ODDS,
        baseline=start,
        sizes=sizes,
        first_scores=np.flatnonzero(is_grown) % len(start),
        splits=per_node(listed("split_feature"), -1),
        children=children,
        thresholds=per_node(np.where(has_set | (thresholds < 2**15), thresholds, np.inf), 0),
        missing_first=per_node(missing_first, False),
        with_sets=range(sum(feature.is_unordered for feature in features)),
        sets=_sets(listed("cat_boundaries"), listed("cat_threshold", np.uint32)),
        covers=covers,
        values=(totals / covers)[:, None],
        gains=per_node(listed("split_gain", np.float64), 0),
    )


def _sets(bounds: Indices, words: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Give each set of states a row of bits. The `bounds` of each tree's sets start again at 0."""
    offsets = offsets_of(np.diff(bounds)[bounds[1:] > 0])
    sets = np.zeros((len(offsets) - 1, _WORDS_PER_SET), dtype=np.uint32)
    sets[owners_of(offsets), places_in(offsets)] = words
    return sets


def _add_up(children: Indices, sizes: Indices, *amounts: Floats) -> None:
    """Give each branch the sum of its leaves' amounts."""
    roots = offsets_of(sizes)[:-1]
    for place in reversed(range(sizes.max() // 2)):
        own = roots[sizes // 2 > place]
        for amount in amounts:
            amount[own + place] = amount[children[own + place] + own[:, None]].sum(axis=1)
