"""Single numbers that say how good a model's outcomes are."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from dmxlite.algorithms.model import Clusterer, Model
from dmxlite.cases.blocks import Cases
from dmxlite.cases.encoder import Encoder
from dmxlite.cases.fitting import Sample
from dmxlite.cases.schema import Scalar
from dmxlite.cases.weights import weighed, weight_of
from dmxlite.common.arrays import Floats, Mask
from dmxlite.runtime.monitor import Monitor
from dmxlite.validation import curves
from dmxlite.validation.outcomes import Classified, Estimated, Outcomes, TargetColumn, score


class Measure(NamedTuple):
    """One named number, under the `test` that SSAS lists it in.

    `value` is None where it is undefined, as a mean over no cases is.
    """

    test: str
    name: str
    value: float | None


# From outcomes, the position of a state among those asked about, and a threshold.
Judge: TypeAlias = Callable[[Outcomes, int | None, float | None], list[Measure]]


@dataclass(frozen=True)
class Question:
    """What a model is measured on: a target, and perhaps one state and a threshold for it.

    For an existence target, a `state` of False means Missing.
    """

    target: TargetColumn
    state: Scalar = None
    threshold: float | None = None

    @property
    def position(self) -> int | None:
        """The state's position among those that the outcomes were asked about; None for none."""
        return None if self.state is None else 0

    @property
    def deciding_measure(self) -> str:
        """The name of the measure by which tuning and importance judge."""
        return "Root Mean Square Error" if self.target.is_continuous else "Log Score"

    def outcomes(self, model: Model, sample: Sample, monitor: Monitor) -> Outcomes:
        """Score the model on the sample, keeping the chances that this question needs."""
        states = () if self.state is None else (self.state,)
        return score(model, self.target, sample, monitor, states)


def measure_clusters(model: Model, sample: Sample, monitor: Monitor) -> list[Measure]:
    """Return the one measure of a clustering: the mean likelihood of the sample's cases."""
    assert isinstance(model, Clusterer)
    sample = sample.without_weightless(monitor)
    encoder = Encoder(model.attributes, sample.columns, sample.scoring_monitor(monitor))
    cases = Cases(model.attributes, encoder, sample.rows)
    chunks = cases.map(model.case_likelihood, monitor, "scoring")
    likelihood = _mean(np.concatenate([[], *chunks]), sample.weights)
    return [Measure("Clustering", "Case Likelihood", likelihood)]


def accuracy(
    outcomes: Outcomes, position: int | None = None, threshold: float | None = None
) -> list[Measure]:
    """Return SSAS's measures. `position` picks one of the states that were asked about."""
    weights = outcomes.weights
    if isinstance(outcomes, Estimated):
        estimation = {
            "Root Mean Square Error": _root_mean_square(outcomes.errors, weights),
            "Mean Absolute Error": _mean(np.abs(outcomes.errors), weights),
            "Log Score": _mean(outcomes.log_scores, weights),
        }
        return _measures("Estimation", estimation)
    log_scores = outcomes.log_scores
    totals = np.bincount(outcomes.actual, weights)
    shares = totals[outcomes.actual] / (totals.sum() or 1)
    likelihood = {
        "Log Score": _mean(log_scores, weights),
        "Lift": _mean(log_scores - np.log(shares), weights),
        "Root Mean Square Error": _root_mean_square(1 - outcomes.chance_of_actual, weights),
    }
    counts = _counts(outcomes, position, threshold)
    return _measures("Classification", counts) + _measures("Likelihood", likelihood)


def scores(
    outcomes: Outcomes, position: int | None = None, threshold: float | None = None
) -> list[Measure]:
    """Return the figure that sums up each chart, and the usual ratios of the counts."""
    if isinstance(outcomes, Estimated):
        actual, weights = outcomes.actual, outcomes.weights
        spread = weighed((actual - (_mean(actual, weights) or 0)) ** 2, weights).sum()
        unexplained = _ratio(weighed(outcomes.errors**2, weights).sum(), spread)
        estimation = {
            "Scatter Score": curves.scatter_score(outcomes),
            "R Squared": None if unexplained is None else 1 - unexplained,
        }
        return _measures("Estimation", estimation)
    counts, ranking = _counts(outcomes, position, threshold), outcomes.ranking(position)
    order = {"Lift Score": curves.lift_score(ranking, of_all_cases=position is None)}
    if position is None:
        ratios = {"Accuracy": _ratio(counts["Pass"], counts["Pass"] + counts["Fail"])}
    else:
        ratios = _ratios(*counts.values())
        order["AUC"] = curves.area_under_roc(ranking)
        order["Average Precision"] = curves.average_precision(ranking)
    return [
        *_measures("Classification", ratios),
        *_measures("Ranking", order),
        Measure("Likelihood", "Calibration Error", curves.calibration_error(ranking)),
    ]


def _counts(
    outcomes: Classified, position: int | None, threshold: float | None
) -> dict[str, float]:
    """Count passes and failures or, for one state, true and false positives and negatives."""
    cases: dict[str, Mask]
    if position is None:
        passed = outcomes.right
        if threshold is not None:
            passed &= outcomes.chance_of_actual > threshold
        cases = {"Pass": passed, "Fail": ~passed}
    else:
        state, chances = outcomes.asked[position], outcomes.chances[position]
        called = outcomes.predicted == state if threshold is None else chances > threshold
        actual = outcomes.actual == state
        cases = {
            "True Positive": called & actual,
            "False Positive": called & ~actual,
            "True Negative": ~called & ~actual,
            "False Negative": ~called & actual,
        }
    return {name: weight_of(mask, outcomes.weights) for name, mask in cases.items()}


def _ratios(
    found: float, false_alarms: float, spared: float, missed: float
) -> dict[str, float | None]:
    return {
        "Accuracy": _ratio(found + spared, found + false_alarms + spared + missed),
        "Precision": _ratio(found, found + false_alarms),
        "Recall": _ratio(found, found + missed),
        "F1": _ratio(2 * found, 2 * found + false_alarms + missed),
    }


def _measures(test: str, values: Mapping[str, float | None]) -> list[Measure]:
    return [Measure(test, name, value) for name, value in values.items()]


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _mean(values: Floats, weights: Floats | None) -> float | None:
    return float(np.average(values, weights=weights)) if len(values) else None


def _root_mean_square(values: Floats, weights: Floats | None) -> float | None:
    return float(np.sqrt(np.average(values**2, weights=weights))) if len(values) else None
