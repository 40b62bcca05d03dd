"""Forecasts from the ARIMA models of many series at once."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.timeseries.arima import Arima
from dmxlite.algorithms.timeseries.kernels import run_each
from dmxlite.cases.series.panels import Panel
from dmxlite.common.arrays import Floats, Indices, offsets_of
from dmxlite.limits import MOST_SLICES
from dmxlite.runtime.kernels import kernel
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

_PRODUCTS_PER_CALL = 2**20


class PackedArimas(NamedTuple):
    """The ARIMA models of all the series that have one, packed into arrays for the kernels."""

    series: Indices
    means: Floats
    deviations: Floats
    offsets: Indices  # Each model has three polynomials, as `Arima` lists them.
    terms: Floats

    @staticmethod
    def of(models: Sequence[Arima | None]) -> "PackedArimas":
        """Pack the models, given one or None for each series."""
        fitted = {series: model for series, model in enumerate(models) if model}
        polynomials = [each for model in fitted.values() for each in model.polynomials]
        return PackedArimas(
            np.array(list(fitted), dtype=np.int64),
            np.array([model.mean for model in fitted.values()], dtype=np.float64),
            np.array([model.deviation for model in fitted.values()], dtype=np.float64),
            offsets_of(np.array([len(each) for each in polynomials], dtype=np.int64)),
            np.concatenate([np.zeros(0), *polynomials]),
        )

    def forecast(
        self, panel: Panel, known: Floats, ahead: Indices, monitor: Monitor, cuts: Indices | int = 0
    ) -> tuple[Floats, Floats]:
        """Return `known`, [model, step], with forecasts in place of its NaNs, and the deviations.

        `ahead` is how many forecasts stand between each step and the last value given. `cuts` is
        how many of each series' last values to forecast without.
        """
        means, deviations = known.copy(), np.empty(known.shape)
        ends = panel.offsets[self.series + 1]
        starts, stops = np.maximum(panel.offsets[self.series], ends - MOST_SLICES), ends - cuts
        costs = (stops - starts + known.shape[1]) * np.diff(self.offsets[::3])
        size = max(1, _PRODUCTS_PER_CALL // int(costs.max(initial=1)))

        def run(first: int) -> None:
            part, models = slice(first, first + size), (self.offsets[3 * first :], self.terms)
            run_each(
                panel.values, starts[part], stops[part], self.means[part], *models, means[part]
            )
            _fill_deviations(*models, self.deviations[part], ahead[part], deviations[part])

        for _ in ordered_map(run, range(0, len(means), size)):
            monitor.check()
        return means, deviations


@kernel
def _fill_deviations(
    offsets: Indices, terms: Floats, of_shocks: Floats, ahead: Indices, deviations: Floats
) -> None:
    """Work out each step's deviation from the model's impulse response.

    It is a shock's deviation, times the root of the running sum of the squared response.
    """
    step_count = deviations.shape[1]
    response = np.empty(step_count)
    for model in range(len(deviations)):
        ma = terms[offsets[3 * model + 2] : offsets[3 * model + 3]]
        for step in range(step_count):
            response[step] = ma[step] if step < len(ma) else 0.0
        # Divide by the differences, and then by the AR side.
        for side in range(3 * model, 3 * model + 2):
            divisor = terms[offsets[side] : offsets[side + 1]]
            for step in range(step_count):
                total = response[step]
                for lag in range(1, min(step + 1, len(divisor))):
                    total -= divisor[lag] * response[np.uint64(step - lag)]
                response[step] = total
        total = 0.0
        for step in range(step_count):
            total += response[step] ** 2
            response[step] = math.sqrt(total)
        for step in range(step_count):
            deviations[model, step] = response[ahead[model, step]] * of_shocks[model]
