"""Translates between a network's scores and a target.

A number has one score, its z-score. Two classes have one, the log odds of the second. More classes
have a score each, under a softmax.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from dmxlite.algorithms.deviations import ErrorSlope
from dmxlite.algorithms.network.features import deviations_of, reach_of
from dmxlite.algorithms.predictions import Prediction, smoothed_prediction
from dmxlite.cases.blocks import Block, Cases
from dmxlite.cases.weights import weighed
from dmxlite.common.arrays import Floats, Indices
from dmxlite.runtime.monitor import Monitor

_EMPTY_STATE_COUNT = 0.01


@dataclass(frozen=True, eq=False, kw_only=True)
class Output(ABC):
    """One target of a network: the answers to learn, the loss, and what its scores predict."""

    attribute: int
    not_null: bool
    case_count: int  # The fitted cases with an answer.
    baseline: Floats  # The scores that give the training cases' own distribution.

    @property
    def width(self) -> int:
        """The number of scores that it has."""
        return len(self.baseline)

    @property
    @abstractmethod
    def node_states(self) -> range:
        """The states that have output nodes in the content."""

    def node_weights(self, of_scores: Floats) -> Floats:
        """Turn a row of weights for each score into a row for each output node of the content."""
        if len(self.node_states) == self.width:
            return of_scores
        return np.concatenate([-of_scores, of_scores]) / 2

    @abstractmethod
    def answers(self, block: Block) -> Floats:
        """Return each case's class or z-score, or NaN if it has none."""

    def loss(
        self, scores: Floats, answers: Floats, case_weights: Floats | None = None
    ) -> tuple[float, Floats]:
        """Return the loss of the cases that have an answer, and its gradient, [case, score]."""
        known = ~np.isnan(answers)
        losses, errors = self._losses(scores, np.where(known, answers, 0))
        shares = weighed(known, case_weights)
        return float((losses * shares).sum()), errors * shares[:, None]

    @abstractmethod
    def _losses(self, scores: Floats, answers: Floats) -> tuple[Floats, Floats]: ...

    @abstractmethod
    def curvatures(self, scores: Floats) -> Floats:
        """Return the loss's second derivative by each score."""

    @abstractmethod
    def prediction(self, scores: Floats) -> Prediction: ...

    def overall(self, case_count: int) -> Prediction:
        """Return the prediction for cases of which nothing is known."""
        return self.prediction(np.tile(self.baseline, (case_count, 1)))


@dataclass(frozen=True, eq=False, kw_only=True)
class StateOutput(Output):
    """A discrete target, whose states are the classes."""

    first_state: int  # 0 if Missing is a class, as an absent row is; 1 if it is no answer.

    @property
    def node_states(self) -> range:
        return range(self.first_state, self.first_state + max(2, self.width))

    def answers(self, block: Block) -> Floats:
        classes = block.states_of(self.attribute) - self.first_state
        return np.where(classes < 0, np.nan, classes)

    def chances(self, scores: Floats) -> Floats:
        """Return the probability that goes with each score."""
        if self.width == 1:
            return np.asarray(0.5 + 0.5 * np.tanh(scores / 2))
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def _losses(self, scores: Floats, answers: Floats) -> tuple[Floats, Floats]:
        """Return each case's cross-entropy, and its gradient."""
        errors = self.chances(scores)
        if self.width == 1:
            against = scores[:, 0] * (1 - 2 * answers)
            losses = np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))
            errors[:, 0] -= answers
        else:
            cases, classes = np.arange(len(scores)), answers.astype(np.int64)
            best = scores.argmax(axis=1)
            losses = scores[cases, best] - scores[cases, classes] - np.log(errors[cases, best])
            errors[cases, classes] -= 1
        return losses, errors

    def curvatures(self, scores: Floats) -> Floats:
        chances = self.chances(scores)
        return chances * (1 - chances)

    def prediction(self, scores: Floats) -> Prediction:
        chances = self.chances(scores)
        posterior = np.zeros((self.node_states.stop, len(scores))).T  # Each state's together.
        posterior[:, -self.width :] = chances
        if self.width == 1:
            posterior[:, -2] = 1 - chances[:, 0]
        return smoothed_prediction(posterior, self.case_count, not_null=self.not_null)


@dataclass(frozen=True, eq=False, kw_only=True)
class NumberOutput(Output):
    """A continuous target, whose one score is its z-score."""

    mean: float
    deviation: float
    presence: float  # The chance of having a value.
    unexplained: float = 1.0  # The mean squared error of the z-score.
    low: float = -math.inf  # An estimate is held between these.
    high: float = math.inf
    error_slope: ErrorSlope | None = None

    @property
    def node_states(self) -> range:
        return range(1, 2)

    def answers(self, block: Block) -> Floats:
        return (block.numbers_of(self.attribute) - self.mean) / self.deviation

    def _losses(self, scores: Floats, answers: Floats) -> tuple[Floats, Floats]:
        errors = scores - answers[:, None]
        return errors[:, 0] ** 2 / 2, errors

    def curvatures(self, scores: Floats) -> Floats:
        return np.ones_like(scores)

    def estimates(self, scores: Floats) -> Floats:
        """Turn scores into the target's units, held between `low` and `high`."""
        return (self.mean + self.deviation * scores[:, 0]).clip(self.low, self.high)

    def prediction(self, scores: Floats) -> Prediction:
        estimates, usual = self.estimates(scores), self.unexplained * self.deviation**2
        error_slope = self.error_slope
        return smoothed_prediction(
            np.array([[1 - self.presence, self.presence]]),
            self.case_count,
            not_null=self.not_null,
            outcomes=np.zeros(len(scores), dtype=np.int64),
            mean=estimates,
            variance=error_slope.variances(usual, estimates)
            if error_slope
            else np.full(len(scores), usual),
        )

    def overall(self, case_count: int) -> Prediction:
        return Output.overall(replace(self, unexplained=1.0, error_slope=None), case_count)


def outputs_for(fitted: Cases, targets: Indices, monitor: Monitor) -> list[Output]:
    """Make an output for each target that can be learnt: it varies, and has fitted cases."""
    deviations = deviations_of(fitted.attributes)
    outputs = (
        _number_output(fitted, target, float(deviations[target]), monitor)
        if fitted.attributes.is_continuous[target]
        else _state_output(fitted, target, monitor)
        for target in targets.tolist()
    )
    return [output for output in outputs if output and output.case_count]


def _number_output(
    fitted: Cases, target: int, deviation: float, monitor: Monitor
) -> NumberOutput | None:
    if not deviation:
        return None
    attributes = fitted.attributes
    counts, (low, high) = attributes.counts_of(target), reach_of(attributes[target].field)
    return NumberOutput(
        attribute=target,
        not_null=attributes[target].field.not_null,
        case_count=_count_values(fitted, target, monitor),
        baseline=np.zeros(1),
        mean=float(attributes.marginals.means[target]),
        deviation=deviation,
        presence=1.0 if target < attributes.dense_count else float(counts[1] / counts.sum()),
        low=low,
        high=high,
    )


def _state_output(fitted: Cases, target: int, monitor: Monitor) -> StateOutput | None:
    attributes = fitted.attributes
    field = attributes[target].field
    first = int(not attributes.learns_missing(target))
    counts = attributes.counts_of(target)[first:]
    if np.count_nonzero(counts) < 2:
        return None
    logs = np.log(np.maximum(counts, _EMPTY_STATE_COUNT))
    return StateOutput(
        attribute=target,
        not_null=field.not_null,
        case_count=_count_values(fitted, target, monitor) if first else len(fitted),
        baseline=np.diff(logs) if len(logs) == 2 else logs - logs.mean(),
        first_state=first,
    )


def _count_values(cases: Cases, target: int, monitor: Monitor) -> int:
    if not cases.attributes.counts_of(target)[0]:
        return len(cases)
    counts = cases.map(lambda block: np.count_nonzero(block.states_of(target)), monitor, "counting")
    return int(sum(counts))
