"""What models answer: a `Prediction` of one attribute for some cases, or a `Forecast` of series."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dmxlite.cases.attributes import Attributes, Existence
from dmxlite.common.arrays import Codes, Floats, Indices, Mask
from dmxlite.errors import BindError
from dmxlite.limits import MOST_FORECASTS, MOST_STEPS

ROOT_PRIOR = 16.0
# What a notice says of the series that `Forecast.is_floored` marks.
FLOORED = "held at 0 for never having been negative; set MINIMUM_SERIES_VALUE to allow less"


@dataclass(frozen=True, eq=False, kw_only=True)
class Prediction:
    """Distributions over an attribute's states, Missing first. A continuous one has two states.

    Where many cases share an answer, as in a tree's leaf, there is a row per *outcome* and
    `outcomes` gives each case's row. Otherwise there is a row per case.
    """

    probability: Floats  # [row, state]
    support: Floats  # [row, state]
    outcomes: NDArray[np.integer[Any]] | None = None
    adjusted: Floats | None = None  # [row, state]; None for the usual `adjust`.
    mean: Floats | None = None  # Per case, for a continuous attribute.
    variance: Floats | None = None  # Likewise.
    node_ids: Callable[[], pa.Array] | None = None  # Per row: the node that answered.

    def rows_of(self, table: NDArray[Any]) -> NDArray[Any]:
        """Expand an array that has a row per outcome to one that has a row per case."""
        return table if self.outcomes is None else table.take(self.outcomes, axis=0)

    def at(self, table: Floats, states: Indices, cases: Indices | None = None) -> Floats:
        """Pick the entries of `table` for pairs of a case and a state; `cases` defaults to all."""
        if cases is None and len(states) and not states.strides[0]:  # One state, broadcast.
            return np.asarray(table[:, states[0]][... if self.outcomes is None else self.outcomes])
        rows: NDArray[np.integer[Any]]
        if self.outcomes is None:
            rows = np.arange(len(table)) if cases is None else cases
        else:
            rows = self.outcomes if cases is None else self.outcomes[cases]
        if not table.flags.c_contiguous:
            return np.asarray(table[rows, states])
        return table.take(rows * np.int64(table.shape[1]) + states)  # Twice as quick.

    def per_case(self, derive: Callable[[Floats], Indices]) -> Indices:
        """Derive something from each case's row of `probability`, by whichever way is less work."""
        if self.outcomes is not None and len(self.outcomes) < len(self.probability):
            return derive(self.rows_of(self.probability))
        return self.rows_of(derive(self.probability))

    def likeliest(self, with_missing: bool = False) -> Indices:
        """Return each case's likeliest state, the first on a tie; Missing if it has no other."""
        first = 0 if with_missing or self.probability.shape[1] == 1 else 1
        return self.per_case(lambda probability: probability[:, first:].argmax(axis=1) + first)


def has_unknowns(attributes: Attributes, target: int) -> bool:
    """Say whether a discrete target was known in some training cases and unknown in others.

    Missing is no unknown where it stands for an absent row, or for the rarest states.
    """
    field = attributes[target].field
    if field.is_capped or field.is_continuous or isinstance(field.coding, Existence):
        return False
    return bool(0 < attributes.missing_counts[target] < attributes.marginals.case_count)


def given_known(prediction: Prediction, attributes: Attributes, target: int) -> Prediction:
    """Return the prediction given that the target is known: the states share Missing's chance.

    If no training case lacked the target, Missing has only its smoothing, and nothing changes.
    """
    if not has_unknowns(attributes, target):
        return prediction
    chances = prediction.probability.copy()
    chances[:, 0] = 0
    # A row that is sure of Missing says nothing of the states.
    chances[~chances.any(axis=1), 1:] = attributes.counts_of(target)[1:]
    # Summed in one order however many rows there are, so that a threshold holds to the last bit.
    chances /= chances.cumsum(axis=1)[:, -1:]
    return replace(prediction, probability=chances)


def leaf_probabilities(counts: Floats, seen: Mask, prior: float = ROOT_PRIOR) -> Floats:
    """Turn counts into probabilities, adding `prior` cases that the `seen` states share."""
    smoothed = counts + prior * seen / seen.sum()
    return np.asarray(smoothed / (counts.sum(axis=-1, keepdims=True) + prior))


def adjust(probability: Floats, training_share: Floats | float) -> Floats:
    """Return $ADJUSTEDPROBABILITY, which favours states that are rare in training."""
    return np.asarray(probability * (1 - training_share) ** (17 / 3))


def smoothed_prediction(
    posterior: Floats,
    case_count: float,
    *,
    not_null: bool = False,
    outcomes: NDArray[np.integer[Any]] | None = None,
    mean: Floats | None = None,
    variance: Floats | None = None,
    node_ids: Callable[[], pa.Array] | None = None,
) -> Prediction:
    """Share `case_count` training cases as the posterior says, and add one case to each state.

    `posterior` is [row, state], Missing first, and each row adds up to 1. For a target that is
    declared NOT NULL, Missing gets no added case.
    """
    probability = posterior * float(case_count)
    smoothed = probability[:, int(not_null) :]
    smoothed += 1
    probability /= case_count + smoothed.shape[1]
    return Prediction(
        probability=probability,
        support=probability * case_count,
        outcomes=outcomes,
        mean=mean,
        variance=variance,
        node_ids=node_ids,
    )


def marginal_prediction(attributes: Attributes, target: int, case_count: int) -> Prediction:
    """Predict the training cases' own distribution, as for a target that was not learnt."""
    counts = attributes.counts_of(target)[None]
    marginals = attributes.marginals
    continuous = attributes.is_continuous[target]
    mean = marginals.means[target] if counts[0, -1] else np.nan
    return Prediction(
        probability=counts / marginals.case_count,
        support=counts,
        outcomes=np.zeros(case_count, dtype=np.int64),
        mean=np.full(case_count, mean) if continuous else None,
        variance=np.full(case_count, marginals.variances[target]) if continuous else None,
    )


class Forecast(NamedTuple):
    """What a model says of its series over some steps.

    Each array is [series, step]. The first two are NaN where the model has no answer.
    """

    means: Floats
    deviations: Floats
    nodes: Codes  # The node that answered, as a position in the model's `node_ids`; or -1.
    is_floored: Mask  # Whether it was raised to 0 only because the series was never negative.
    estimates: Floats  # The means before they were rounded to whole numbers.

    @staticmethod
    def unknown(series_count: int, step_count: int) -> "Forecast":
        """Make a forecast that has no answer at any step."""
        shape = series_count, step_count
        nodes = np.full(shape, -1, dtype=np.int32)
        is_floored = np.zeros(shape, dtype=np.bool_)
        means, deviations, estimates = np.full((3, *shape), np.nan)
        return Forecast(means, deviations, nodes, is_floored, estimates)


def limit_forecast_size(series_count: int, step_count: int) -> None:
    """Refuse a forecast of too many steps. Every step of every series is held in memory at once."""
    if step_count > (most := min(MOST_STEPS, MOST_FORECASTS // series_count)):
        raise BindError(
            f"{step_count:,} steps are too many: this model can give {most:,}",
            hint=f"the limits are {MOST_STEPS:,} steps, and {MOST_FORECASTS:,} over all series",
        )
