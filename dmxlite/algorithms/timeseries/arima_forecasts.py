"""Forecasts from the ARIMA models of many series at once."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.timeseries.arima import Arima
from dmxlite.algorithms.timeseries.kernels import MEMORY, run_each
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
    memories: Floats  # Of the models' filters, in the order of the terms.
    reached: Indices  # Where in the panel's values each filter goes on.

    @staticmethod
    def of(models: Sequence[Arima], series: Indices, panel: Panel) -> "PackedArimas":
        """Pack the models of some series, with each filter at the start of its series."""
        polynomials = [each for model in models for each in model.polynomials]
        sizes = np.array([len(each) for each in polynomials], dtype=np.int64)
        starts = np.maximum(panel.offsets[series], panel.offsets[series + 1] - MOST_SLICES)
        return PackedArimas(
            series,
            np.array([model.mean for model in models], dtype=np.float64),
            np.array([model.deviation for model in models], dtype=np.float64),
            offsets_of(sizes),
            np.concatenate([np.zeros(0), *polynomials]),
            np.zeros(MEMORY * sizes.sum()),
            starts + sizes[::3] - 1,
        )

    def caught_up(self, panel: Panel, monitor: Monitor, cuts: Indices | int = 0) -> "PackedArimas":
        """Return the models once they have read their series, except for the last `cuts` values."""
        stops = panel.offsets[self.series + 1] - cuts
        memories = self._run(panel, stops, np.empty((len(stops), 0)), monitor)
        return self._replace(memories=memories, reached=stops)

    def forecast(self, panel: Panel, known: Floats, monitor: Monitor) -> Floats:
        """Return `known`, [model, step], with forecasts in place of its NaNs."""
        means = known.copy()
        self._run(panel, self.reached, means, monitor)
        return means

    def deviations_at(self, ahead: Indices, monitor: Monitor) -> Floats:
        """Return the deviations, given how many forecasts precede each since the last value."""
        deviations = np.empty(ahead.shape)

        def run(part: slice, offsets: Indices) -> None:
            _fill_deviations(
                offsets, self.terms, self.deviations[part], ahead[part], deviations[part]
            )

        self._in_parts(run, ahead.shape[1], monitor)
        return deviations

    def _run(self, panel: Panel, stops: Indices, futures: Floats, monitor: Monitor) -> Floats:
        """Filter up to `stops` and then through `futures`, and return the filters' new memories."""
        memories = self.memories.copy()

        def run(part: slice, offsets: Indices) -> None:
            models = self.means[part], offsets, self.terms, memories
            run_each(panel.values, self.reached[part], stops[part], *models, futures[part])

        self._in_parts(run, stops - self.reached + futures.shape[1], monitor)
        return memories

    def _in_parts(
        self, run: Callable[[slice, Indices], None], slices: Indices | int, monitor: Monitor
    ) -> None:
        """Call `run` on a few models at a time, with their offsets. Each has `slices` to go."""
        costs = slices * np.diff(self.offsets[::3])
        size = max(1, _PRODUCTS_PER_CALL // int(costs.max(initial=1)))
        for _ in ordered_map(
            lambda first: run(slice(first, first + size), self.offsets[3 * first :]),
            range(0, len(self.series), size),
        ):
            monitor.check()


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
