"""Accuracy measures of one model on one partition of cases."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.model import Clusterer, Model, Predictor
from dmxlite.cases.arrays import Floats, Indices, Mask
from dmxlite.cases.blocks import Block
from dmxlite.cases.codings import UNSEEN, DiscreteCoding, Existence, Numbers, States
from dmxlite.cases.datatypes import Scalar
from dmxlite.cases.encoder import recoding
from dmxlite.cases.fitting import Sample
from dmxlite.cases.stored import Coded, Stored, to_numbers
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map
from dmxlite.validation.targets import TargetColumn, actual_states

_LEAST_PROBABILITY = 1e-300
_LEAST_VARIANCE = 1e-100
_CELLS_PER_CHUNK = 2**22


class Measure(NamedTuple):
    """`value` is None where no case has a value of the target to take a mean over."""

    test: str
    name: str
    value: float | None


@dataclass(frozen=True)
class Question:
    """What is being measured. For an existence target, a `state` of False means Missing."""

    target: TargetColumn
    state: Scalar = None
    threshold: float | None = None


def measure(question: Question, model: Model, sample: Sample, monitor: Monitor) -> list[Measure]:
    assert isinstance(model, Predictor)
    index, field = question.target.find(model.attributes)
    actual = question.target.values(sample)
    if isinstance(field.coding, Numbers):
        return _estimation(model, index, sample, to_numbers(actual), monitor)
    return _classification(model, index, field.coding, sample, actual, question, monitor)


def measure_clusters(model: Model, sample: Sample, monitor: Monitor) -> list[Measure]:
    assert isinstance(model, Clusterer)
    chunks = sample.encoded(model.attributes).map(model.case_likelihood, monitor, "scoring")
    return [Measure("Clustering", "Case Likelihood", _mean(np.concatenate([[], *chunks])))]


def _estimation(
    model: Predictor, index: int, sample: Sample, actual: Floats, monitor: Monitor
) -> list[Measure]:
    def estimate(block: Block) -> Floats:
        prediction = model.predict(block, index)
        return np.array([prediction.mean, prediction.variance], dtype=np.float64)

    estimates = sample.encoded(model.attributes).map(estimate, monitor, "scoring")
    means, variances = np.concatenate([np.zeros((2, 0)), *estimates], axis=1)
    known = ~np.isnan(actual) & ~np.isnan(means)
    errors, variances = (means - actual)[known], np.maximum(variances[known], _LEAST_VARIANCE)
    with np.errstate(over="ignore"):
        log_densities = -(np.log(2 * np.pi * variances) + errors**2 / variances) / 2
    return [
        Measure("Estimation", "Root Mean Square Error", _root_mean_square(errors)),
        Measure("Estimation", "Mean Absolute Error", _mean(np.abs(errors))),
        Measure("Estimation", "Log Score", _mean(np.maximum(log_densities, -1e200))),
    ]


def _classification(
    model: Predictor,
    index: int,
    coding: DiscreteCoding,
    sample: Sample,
    actual: Stored,
    question: Question,
    monitor: Monitor,
) -> list[Measure]:
    states, identities = actual_states(actual, coding)
    with_missing = question.target.is_existence
    chosen, is_chosen = _chosen_state(question.state, coding, actual, states)
    cases = sample.encoded(model.attributes)
    chunks = cases.chunks(max(1, _CELLS_PER_CHUNK // coding.state_count))

    def answer(chunk: slice) -> Floats:
        monitor.check()
        prediction = model.predict(cases[chunk].block(), index)
        asked = states[chunk], np.full(len(states[chunk]), chosen)
        chances = [prediction.at(prediction.probability, each) * (each != UNSEEN) for each in asked]
        return np.array([prediction.likeliest(with_missing), *chances])

    answers = np.concatenate([np.zeros((3, 0)), *ordered_map(answer, chunks)], axis=1)
    known = (states != 0) | with_missing
    likeliest, chance_of_actual, chance_of_chosen = answers[:, known]
    if question.state is None:
        counts = pass_counts(likeliest == states[known], chance_of_actual, question.threshold)
    else:
        threshold = question.threshold
        called = likeliest == chosen if threshold is None else chance_of_chosen > threshold
        counts = confusion_counts(called, is_chosen[known])
    return counts + likelihood(chance_of_actual, identities[known])


def _chosen_state(
    state: Scalar, coding: DiscreteCoding, actual: Stored, states: Indices
) -> tuple[int, Mask]:
    """The model's code for the state in question, and which cases are really in it."""
    code = int(bool(state)) if isinstance(coding, Existence) else coding.code(state)
    if isinstance(coding, States) and isinstance(actual, Coded):
        return code, recoding(States(coding.data_type, (state,)), actual)[actual.codes] == 1
    return code, states == code


def pass_counts(right: Mask, chance_of_actual: Floats, threshold: float | None) -> list[Measure]:
    passed = right if threshold is None else right & (chance_of_actual > threshold)
    return _counts({"Pass": passed, "Fail": ~passed})


def confusion_counts(called: Mask, actual: Mask) -> list[Measure]:
    return _counts(
        {
            "True Positive": called & actual,
            "False Positive": called & ~actual,
            "True Negative": ~called & ~actual,
            "False Negative": ~called & actual,
        }
    )


def likelihood(chance_of_actual: Floats, actual: Indices) -> list[Measure]:
    """Lift compares with guessing each state by its share of the cases being scored."""
    log_chances = np.log(np.maximum(chance_of_actual, _LEAST_PROBABILITY))
    shares = np.bincount(actual)[actual] / max(1, len(actual))
    return [
        Measure("Likelihood", "Log Score", _mean(log_chances)),
        Measure("Likelihood", "Lift", _mean(log_chances - np.log(shares))),
        Measure("Likelihood", "Root Mean Square Error", _root_mean_square(1 - chance_of_actual)),
    ]


def _counts(cases: dict[str, Mask]) -> list[Measure]:
    return [Measure("Classification", name, float(mask.sum())) for name, mask in cases.items()]


def _mean(values: Floats) -> float | None:
    return float(values.mean()) if len(values) else None


def _root_mean_square(values: Floats) -> float | None:
    return float(np.sqrt((values**2).mean())) if len(values) else None
