"""Trying boosted trees, which LightGBM grows.

All folds take their rounds in step, and stop together when their joint loss no longer falls.
Each runs on one thread, so the number of threads changes nothing.
"""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np

from dmxlite.algorithms.automatic.candidates import Candidate, Folds
from dmxlite.algorithms.automatic.goal import Goal
from dmxlite.algorithms.automatic.inputs import DerivedCases, Reader
from dmxlite.algorithms.automatic.members import Member, TreesMember
from dmxlite.algorithms.automatic.tree_text import read_trees
from dmxlite.algorithms.ensembles.assembly import assemble
from dmxlite.algorithms.ensembles.bins import Bins, features_of, matrix_of
from dmxlite.algorithms.learners import LearningTask
from dmxlite.algorithms.network.outputs import NumberOutput
from dmxlite.cases.blocks import Block
from dmxlite.common.arrays import Floats
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

_ROUNDS_AT_ONCE = 5
# Boosting stops when the rounds since the best are this many, and this share of all.
_PATIENCE, _PATIENT_SHARE = 15, 0.15
_LEAST_GAIN = 2e-4  # As a share of the loss.
_LEAST_NATS = 0.1
# The share of the inputs that a tree is shown, and their most bins. Wide tables get fewer of both.
_FINE, _COARSE, _MANY_BINS = (0.6, 255), (0.3, 63), 15_000
_FEWEST_INPUTS = 5
# If the folds' trees have more splits than this, one model of all the cases takes their place.
_MOST_AVERAGED = 10_000
_SMALLEST_CHANCE = 1e-15
_QUIETENED = threading.local()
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
    "lambda_l2": 1,
}


@dataclass(frozen=True)
class Recipe:
    """One way to boost."""

    name: str
    leaves: int
    support: int  # The fewest cases in a leaf.
    split_share: float = 1.0  # Of a tree's inputs, drawn afresh for each split.
    is_random: bool = False  # Whether each input is tried at one random cut, which is smoother.
    in_logs: bool = False  # Whether the trees multiply, which suits counts and prices.
    base: Candidate | None = None  # The learner whose errors the trees correct, if any.

    @property
    def settings(self) -> dict[str, object]:
        """The recipe as LightGBM's parameters."""
        return {
            "num_leaves": self.leaves,
            "min_data_in_leaf": self.support,
            "min_data_per_group": 2 * self.support,
            "feature_fraction_bynode": self.split_share,
            "extra_trees": self.is_random,
        }


class Boosting:
    """The cases as LightGBM reads them, on which any number of recipes can be tried."""

    def __init__(self, task: LearningTask, derived: DerivedCases, folds: Folds) -> None:
        self._derived, self._goal, self._folds = derived, derived.goal, folds
        self._task = replace(task, target=derived.goal.output.attribute)
        everything = derived.taking(np.arange(len(derived.goal)))
        self._bins = Bins.of(everything, derived.inputs_for(Reader.TREES))
        features = features_of(
            derived.block.attributes, self._bins, self._bins.apply(derived.block)
        )
        self.features = sorted(features, key=lambda feature: not feature.is_unordered)
        bin_counts = np.array([len(feature.counts) for feature in self.features])
        share, self._most_bins = _COARSE if bin_counts.sum() > _MANY_BINS else _FINE
        self.input_share = max(share, min(1, _FEWEST_INPUTS / max(1, len(self.features))))
        self.bin_count = int(np.minimum(bin_counts, self._most_bins).sum())

    def try_recipe(
        self, recipe: Recipe, most_rounds: int, rate: float, monitor: Monitor
    ) -> Candidate | None:
        """Try a recipe. Return None if its trees add nothing to what they start from."""
        folds, base, link = self._folds, recipe.base, _Link.of(self._goal, recipe)
        settings = {**_SHARED_SETTINGS, **link.settings, **recipe.settings, "learning_rate": rate}
        settings |= {"feature_fraction": self.input_share, "max_bin": self._most_bins}

        def start(number: int) -> Any:
            monitor.check()
            fold, below = folds.folds[number], base.fold_members[number] if base else None
            data = self._data(self._derived.for_fold(fold).block, link, below, settings)
            booster = _lightgbm().Booster(settings | {"seed": number}, data.subset(fold.fitted))
            return booster.add_valid(data.subset(fold.held_out), "held out")

        boosters = list(ordered_map(start, range(len(folds))))
        rounds, scores = self._boost(boosters, link, recipe, most_rounds, monitor)
        split_count = rounds * len(link.start) * (recipe.leaves - 1) * len(folds)
        if rounds and (folds.is_ordered or (len(folds) > 1 and split_count > _MOST_AVERAGED)):
            data = self._data(self._derived.block, link, base.member if base else None, settings)
            boosters = [_lightgbm().Booster(settings, data)]
            _advance(boosters[0], rounds, monitor)
        texts = [booster.model_to_string(num_iteration=rounds) for booster in boosters if rounds]
        grown = read_trees(texts, self.features, link.start)
        if not grown or not (ensemble := assemble(self._task, self._bins, grown)):
            return None
        member = TreesMember(ensemble=ensemble, log_shift=link.shift)
        return Candidate(recipe.name, member, scores, base=base)

    def _data(
        self, block: Block, link: "_Link", below: Member | None, settings: Mapping[str, object]
    ) -> Any:
        starts = below.scores(block) if below else np.tile(link.start, (len(block), 1))
        return _lightgbm().Dataset(
            matrix_of(self.features, self._bins.apply(block), np.float32),
            label=link.labels,
            weight=block.weights,
            init_score=starts.squeeze(),
            categorical_feature=list(range(sum(it.is_unordered for it in self.features))),
            params=settings,
        )

    def _boost(
        self,
        boosters: Sequence[Any],
        link: "_Link",
        recipe: Recipe,
        most_rounds: int,
        monitor: Monitor,
    ) -> tuple[int, Floats]:
        """Return the best number of rounds, and the held-out cases' scores after so many."""

        def advance(booster: Any) -> Floats:
            _advance(booster, _ROUNDS_AT_ONCE, monitor)
            return link.scores(_held_out_predictions(booster))

        goal, held_out = self._goal, self._folds.held_out
        best, best_scores = 0, recipe.base.scores if recipe.base else goal.guesses(len(held_out))
        least, slack = goal.loss(best_scores, held_out)[0], 0 if goal.is_number else _LEAST_NATS
        for rounds in range(_ROUNDS_AT_ONCE, most_rounds + 1, _ROUNDS_AT_ONCE):
            scores = np.concatenate(list(ordered_map(advance, boosters)))
            if (loss := goal.loss(scores, held_out)[0]) < least - max(least * _LEAST_GAIN, slack):
                least, best, best_scores = loss, rounds, scores
            elif rounds - best >= max(_PATIENCE, _PATIENT_SHARE * rounds):
                break
            monitor.progress(f"trying {recipe.name}", rounds / most_rounds)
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


def can_boost(monitor: Monitor) -> bool:
    """Load LightGBM, or else give a notice of how to install the library that it lacks."""
    try:
        _lightgbm()
    except OSError:
        monitor.notice(
            "no trees were tried, so the model may be weaker: LightGBM could not be loaded; "
            "install OpenMP, which is `brew install libomp` on macOS, the package libgomp1 on "
            "Debian, and the Visual C++ Redistributable on Windows",
            loss=None,
        )
        return False
    return True


def _lightgbm() -> ModuleType:
    import lightgbm

    return lightgbm


def _advance(booster: Any, rounds: int, monitor: Monitor) -> None:
    if not hasattr(_QUIETENED, "data"):
        # LightGBM prints on any thread on which it has not yet read that it is to be quiet.
        _QUIETENED.data = _lightgbm().Dataset(np.eye(2), params=_SHARED_SETTINGS).construct()
    for _ in range(rounds):
        monitor.check()
        booster.update()


def _held_out_predictions(booster: Any) -> Floats:
    """Return the predictions that LightGBM keeps up to date, which it shows only to a measure."""
    shown: list[Floats] = []

    def measure(predictions: Floats, _: object) -> tuple[str, float, bool]:
        shown.append(predictions.copy())
        return "", 0.0, False

    booster.eval_valid(measure)
    return shown[0]
