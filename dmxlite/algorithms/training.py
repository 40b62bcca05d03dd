"""Training one model on chosen cases. INSERT and cross-validation both come through here."""

from collections.abc import Sequence
from typing import Any

from dmxlite.algorithms.algorithm import Algorithm
from dmxlite.algorithms.model import Model
from dmxlite.algorithms.parameters import Parameters
from dmxlite.cases.columns import ModelColumn, ModelTable
from dmxlite.cases.fitting import Sample, fit_attributes
from dmxlite.cases.layouts import find_layout
from dmxlite.cases.panels import SeriesCases
from dmxlite.cases.series import encode_series
from dmxlite.runtime.monitor import Monitor


def train_model(
    algorithm: Algorithm[Any],
    parameters: Parameters,
    columns: Sequence[ModelColumn | ModelTable],
    sample: Sample,
    unfiltered: Sample,
    monitor: Monitor,
) -> Model:
    limit, sequence_limit = parameters.state_limit, parameters.sequence_state_limit
    # A panel's series each have a scale of their own, so no value is wild among all of them.
    attributes = fit_attributes(
        columns, sample, unfiltered, limit, monitor, sequence_limit, keeps_wild=algorithm.forecasts
    )
    cases: Any
    if algorithm.forecasts:
        cases = SeriesCases(attributes, encode_series(find_layout(columns), sample, monitor))
    else:
        cases = sample.encoded(attributes)
    return algorithm.train(cases, parameters, monitor)
