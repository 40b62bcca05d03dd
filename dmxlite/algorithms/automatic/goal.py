"""What every learner aims at: one target's answers, and the loss of scores for them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dmxlite.algorithms.learners import LearningTask
from dmxlite.algorithms.network.features import reach_of
from dmxlite.algorithms.network.outputs import NumberOutput, Output, StateOutput
from dmxlite.common.arrays import Floats, Indices

_ALL = slice(None)


@dataclass(frozen=True, eq=False)
class Goal:
    """The answers of the cases that have one. Scores for them are as a network's `Output` says."""

    output: Output
    answers: Floats  # A class from 0, or a z-score.
    weights: Floats  # They average 1.

    @staticmethod
    def of(task: LearningTask) -> "Goal | None":
        """Return a task's goal, or None if its answers do not vary."""
        field, count = task.attributes[task.target].field, len(task.answers)
        weights = np.ones(count) if task.weights is None else task.weights
        if len(task.classes):
            logs = np.log(np.bincount(task.answers, weights, len(task.classes)).clip(min=1e-2))
            states = StateOutput(
                attribute=task.target,
                not_null=field.not_null,
                case_count=count,
                baseline=np.diff(logs) if len(logs) == 2 else logs - logs.mean(),
                first_state=1,
            )
            return Goal(states, task.answers.astype(np.float64), weights)
        mean = float(np.average(task.answers, weights=weights))
        deviation = float(np.average((task.answers - mean) ** 2, weights=weights) ** 0.5)
        if not (deviation and np.ptp(task.answers)):
            return None
        low, high = reach_of(field)
        number = NumberOutput(
            attribute=task.target,
            not_null=field.not_null,
            case_count=count,
            baseline=np.zeros(1),
            mean=mean,
            deviation=deviation,
            presence=1.0,
            low=low,
            high=high,
        )
        return Goal(number, (task.answers - mean) / deviation, weights)

    def __len__(self) -> int:
        return len(self.answers)

    @property
    def is_number(self) -> bool:
        """Whether the target is continuous."""
        return isinstance(self.output, NumberOutput)

    @cached_property
    def skewness(self) -> float:
        """That of a continuous target; otherwise 0."""
        return float(np.average(self.answers**3, weights=self.weights)) if self.is_number else 0.0

    def loss(self, scores: Floats, cases: Indices | slice = _ALL) -> tuple[float, Floats]:
        """Return the total loss of some cases' scores, and its gradient, as [case, score]."""
        return self.output.loss(scores, self.answers[cases], self.weights[cases])

    def guesses(self, count: int) -> Floats:
        """Return the scores of guessing, for so many cases."""
        return np.tile(self.output.baseline, (count, 1))
