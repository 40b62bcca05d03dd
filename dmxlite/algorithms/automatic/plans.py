"""Which learners to try, and how much work each may do.

Work is estimated from the sizes of the data, in nanoseconds of a typical processor. No clock is
read, so a model is the same however busy its machine is.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from dmxlite.algorithms.automatic.boosting import Boosting, Recipe, can_boost
from dmxlite.algorithms.automatic.candidates import Candidate, Folds
from dmxlite.algorithms.automatic.goal import Goal
from dmxlite.algorithms.automatic.inputs import DerivedCases, Reader
from dmxlite.algorithms.automatic.networks import NetworkPlan, try_linear, try_network
from dmxlite.algorithms.learners import LearningTask
from dmxlite.algorithms.network.features import Features
from dmxlite.algorithms.network.outputs import NumberOutput
from dmxlite.runtime.monitor import Monitor

_USUAL_EFFORT, _GROWTH_PER_EFFORT = 3, 2.5
_MOST_CELLS = 2**25
# What one learner may spend at the usual effort, and the cases past which that grows.
_BUDGET, _BUDGETED_CASES = 1e9, 40_000
_FEW_CLASSES = 4

_MOST_NETWORK_WEIGHTS, _MOST_NETWORK_CELLS = 2**19, 2**24
_FEWEST_NETWORK_CASES = 5_000

_FEWEST_ROUNDS, _MOST_ROUNDS = 30, 400
# The learning rates of all the rounds that can be afforded add up to about this.
_TOTAL_RATE, _LOWEST_RATE, _HIGHEST_RATE = 30.0, 0.02, 0.25
# The usual trees get the fewest rounds even if those take so many budgets.
_MOST_OVERSPENT = 4.0
# Larger trees are tried if the usual ones leave under this share of the linear model's loss.
_DEPTH_PAYS, _CASES_FOR_DEPTH = 0.85, 2_000
_HOPELESS = 2.0  # No more trees are tried if they leave so many times the network's loss.
_SKEWED = 0.5


def most_cases(input_count: int, effort: int) -> int:
    """Return how many cases are learnt from, if they have so many inputs."""
    return int(_MOST_CELLS * 2.0 ** (effort - _USUAL_EFFORT) / max(input_count, 16))


@dataclass(frozen=True, eq=False)
class Plan:
    """Tries the learners that suit one target's cases."""

    task: LearningTask
    derived: DerivedCases
    folds: Folds
    effort: int
    monitor: Monitor

    def candidates(self) -> Iterator[Candidate]:
        """Try the linear model, the networks and the trees, in that order."""
        derived, folds, monitor = self.derived, self.folds, self.monitor
        linear = try_linear(derived, folds, self._linear_cases(), monitor)
        yield linear
        yield (network := self._network("a network", Reader.NETWORK, 127))
        if self.effort > 1 and Reader.RANGES_NETWORK in derived.readers:
            yield self._network("a network of ranges", Reader.RANGES_NETWORK, 63)
        if can_boost(monitor) and (boosting := Boosting(self.task, derived, folds)).features:
            yield from filter(None, self._boosted(boosting, linear, network))

    def _boosted(
        self, boosting: Boosting, linear: Candidate, network: Candidate
    ) -> Iterator[Candidate | None]:
        """Try the usual trees, and then those that their loss gives reason to try."""
        goal, is_thorough = self.derived.goal, self.effort > _USUAL_EFFORT
        support = max(2, min(20, len(goal) // 40))
        low_support = max(2, support // 4)
        leaves = 63 if len(goal) > _BUDGETED_CASES else 31 if goal.output.width < 5 else 15
        tried = partial(self._within_budget, boosting)
        yield (usual := tried(Recipe("boosted trees", leaves, support), _MOST_OVERSPENT))
        if self.folds.is_ordered or is_thorough:  # Trees alone cannot carry a trend on.
            yield tried(Recipe("trees added to the linear model", leaves, support, base=linear))
        if _is_amount(goal):
            yield tried(Recipe("trees that multiply", leaves // 2, support, in_logs=True))
        loss = self._loss(usual)
        if self.effort == 1 or (loss > _HOPELESS * self._loss(network) and not is_thorough):
            return
        depth_pays = loss < _DEPTH_PAYS * self._loss(linear) and len(goal) >= _CASES_FOR_DEPTH
        if depth_pays or is_thorough:
            yield tried(Recipe("large trees", 2 * leaves + 1, low_support, split_share=0.6))
        if not depth_pays or is_thorough:
            yield tried(Recipe("small random trees", 4, low_support, is_random=True))
        if is_thorough or self.folds.is_ordered:
            yield tried(Recipe("random trees", leaves, low_support, is_random=True))

    def _within_budget(
        self, boosting: Boosting, recipe: Recipe, budgets: float = 1
    ) -> Candidate | None:
        """Try a recipe, with steps as small as its budget allows; or not if it costs too much."""
        features, share = boosting.features, boosting.input_share
        per_case = 30 + len(features) * share * math.log2(recipe.leaves) / 2
        per_leaf = 4_000 + 8 * share * boosting.bin_count
        leaves = min(recipe.leaves, len(self.derived.goal) / recipe.support / 2)
        per_tree = self.folds.fitted_count * per_case + self.folds.model_count * leaves * per_leaf
        affordable = self._budget / per_tree / self.derived.goal.output.width
        if affordable * budgets < _FEWEST_ROUNDS:
            return None
        most_rounds = _MOST_ROUNDS * 2.0 ** (self.effort - _USUAL_EFFORT)
        rounds = int(max(_FEWEST_ROUNDS, min(affordable, most_rounds)))
        rate = min(max(_TOTAL_RATE / rounds, _LOWEST_RATE), _HIGHEST_RATE)
        # A split at a random place gains less, and so needs a longer step.
        return boosting.try_recipe(recipe, rounds, rate * (1 + recipe.is_random), self.monitor)

    def _linear_cases(self) -> int:
        """Return how many cases a linear model is fitted to. It makes some tens of passes."""
        entries = len(self.derived.inputs_for(Reader.LINEAR))
        per_case = 40 * (entries + 40) * self.derived.goal.output.width * self.folds.model_count
        return max(_FEWEST_NETWORK_CASES, int(self._budget / per_case))

    def _network(self, name: str, reader: Reader, hidden_count: int) -> Candidate:
        """Try a network, narrower if it would be too large, for the passes it can afford."""
        derived, width = self.derived, self.derived.goal.output.width
        features = Features.of(derived.block.attributes, derived.inputs_for(reader))
        while hidden_count > 15 and hidden_count * (len(features) + width) > _MOST_NETWORK_WEIGHTS:
            hidden_count //= 2
        per_case = 100 + hidden_count * (len(features.inputs) + 2 * width) / 3
        passes = int(self._budget / per_case / self.folds.model_count)
        case_count = _MOST_NETWORK_CELLS // (len(derived.readers) + width)
        plan = NetworkPlan(name, reader, hidden_count, case_count, passes)
        return try_network(derived, self.folds, plan, self.monitor)

    def _loss(self, candidate: Candidate | None) -> float:
        held_out, goal = self.folds.held_out, self.derived.goal
        scores = candidate.scores if candidate else goal.guesses(len(held_out))
        return goal.loss(scores, held_out)[0]

    @property
    def _budget(self) -> float:
        goal = self.derived.goal
        by_size = max(1, len(goal) / _BUDGETED_CASES, math.sqrt(goal.output.width / _FEW_CLASSES))
        return _BUDGET * by_size * _GROWTH_PER_EFFORT ** (self.effort - _USUAL_EFFORT)


def _is_amount(goal: Goal) -> bool:
    """Say whether a target is like a count or a price: never negative, with a long upper tail."""
    is_never_negative = isinstance(goal.output, NumberOutput) and goal.output.low >= 0
    return is_never_negative and goal.skewness > _SKEWED
