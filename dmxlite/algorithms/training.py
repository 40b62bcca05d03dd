"""Training one model on chosen cases. INSERT and cross-validation both come through here."""

from collections.abc import Sequence
from typing import Any

from dmxlite.algorithms.algorithm import Algorithm
from dmxlite.algorithms.model import Model
from dmxlite.algorithms.parameters import Parameters
from dmxlite.cases.columns import ModelColumn, ModelTable
from dmxlite.cases.fitting import Sample, fit_attributes
from dmxlite.runtime.monitor import Monitor


def train_model(
    algorithm: Algorithm[Any],
    parameters: Parameters,
    columns: Sequence[ModelColumn | ModelTable],
    sample: Sample,
    unfiltered: Sample,
    monitor: Monitor,
) -> Model:
    attributes = fit_attributes(columns, sample, unfiltered, parameters.state_limit, monitor)
    return algorithm.train(sample.encoded(attributes), parameters, monitor)
