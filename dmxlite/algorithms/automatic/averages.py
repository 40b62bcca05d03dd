"""Reading a column of many states by how common each state is, and by its cases' outcomes."""

from dataclasses import dataclass, replace

import numpy as np

from dmxlite.algorithms.automatic.goal import Goal
from dmxlite.common.arrays import Codes, Floats, Indices, Mask

_MOST_AVERAGED_CLASSES = 10
_PRIOR_CASES = 0.5, 2.0, 8.0, 32.0, 128.0


@dataclass(frozen=True, eq=False)
class StateAverages:
    """Works out each state's log frequency, and its mean outcomes less the overall means."""

    states: Codes  # Per case.
    state_count: int
    parts: Indices  # Per case.
    outcomes: Floats  # [outcome, case]: the answer, or whether it is each of the commonest classes.
    weights: Floats
    prior_cases: float = 0.0  # A mean is shrunk as if by so many cases of the overall mean.

    @staticmethod
    def of(states: Codes, state_count: int, goal: Goal, parts: Indices) -> "StateAverages":
        """Choose the shrinkage that predicts best."""
        outcomes = goal.answers[None]
        if goal.output.width > 1:
            commonest = np.argsort(-goal.output.baseline, kind="stable")[:_MOST_AVERAGED_CLASSES]
            outcomes = goal.answers == commonest[:, None]
        outcomes = outcomes - np.average(outcomes, axis=1, weights=goal.weights)[:, None]
        averages = StateAverages(states, state_count, parts, outcomes, goal.weights)
        totals = averages._totals_of_others(np.ones(len(states), dtype=np.bool_))

        def loss(prior_cases: float) -> float:
            means = replace(averages, prior_cases=prior_cases)._averaged(totals)
            return float(((outcomes - means) ** 2 * goal.weights).sum())

        return replace(averages, prior_cases=min(_PRIOR_CASES, key=loss))

    def table(self) -> Floats:
        """Return the values for new cases, as [derived input, state]."""
        totals = self._totals(np.ones(len(self.states), dtype=np.bool_)).sum(axis=1)
        return np.vstack([self._frequencies, self._averaged(totals)])

    def of_cases(self, is_fitted: Mask) -> Floats:
        """Return [derived input, case], with means of the fitted cases outside each case's part.

        If held-out cases were in those means, a learner could work out their answers.
        """
        means = self._averaged(self._totals_of_others(is_fitted))
        return np.vstack([self._frequencies[self.states], means])

    @property
    def _frequencies(self) -> Floats:
        counts = np.bincount(self.states, minlength=self.state_count)
        return np.asarray(np.log(counts.clip(min=1)))

    def _totals(self, is_fitted: Mask) -> Floats:
        """Return the fitted cases' weight and weighted outcomes, as [total, part, state]."""
        cells, part_count = self.parts * self.state_count + self.states, self.parts.max() + 1
        weights = self.weights * is_fitted
        amounts = weights, *(self.outcomes * weights)
        sums = [np.bincount(cells, amount, part_count * self.state_count) for amount in amounts]
        return np.reshape(sums, (len(sums), part_count, self.state_count))

    def _totals_of_others(self, is_fitted: Mask) -> Floats:
        by_part = self._totals(is_fitted)
        own = by_part[:, self.parts, self.states] * is_fitted
        return np.asarray(by_part.sum(axis=1)[:, self.states] - own)

    def _averaged(self, totals: Floats) -> Floats:
        return np.asarray(totals[1:] / (totals[0] + self.prior_cases))
