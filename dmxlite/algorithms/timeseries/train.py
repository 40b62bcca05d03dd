"""Fitting every series of a panel, a few at a time on threads or on a cluster."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from dmxlite.algorithms.timeseries.arima import Arima, fit_arima
from dmxlite.algorithms.timeseries.artxp import LaggedInput, Tree, TreeGrower, own_lags, plain_lags
from dmxlite.algorithms.timeseries.declaration import TimeSeriesParameters
from dmxlite.algorithms.timeseries.envelopes import extent_of
from dmxlite.algorithms.timeseries.outliers import repair_and_find_periods
from dmxlite.algorithms.timeseries.periods import is_supported, spread_of
from dmxlite.algorithms.timeseries.screening import find_leaders
from dmxlite.algorithms.timeseries.smoothing import Smoothing, fit_smoothing
from dmxlite.algorithms.timeseries.widening import NO_WIDENING, SeriesWidening, widening_of
from dmxlite.cases.series.panels import FEWEST_POINTS, Panel
from dmxlite.common.arrays import Floats
from dmxlite.limits import MOST_SLICES
from dmxlite.runtime.chunks import Chunks
from dmxlite.runtime.monitor import Monitor

_SERIES_PER_TASK = 16
_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class Fit:
    """What one series has learnt. It has none of it if it is too short."""

    periods: tuple[int, ...] = ()
    spread: float = 0.0  # Its standard deviation.
    tree: Tree | None = None
    arima: Arima | None = None
    smoothing: Smoothing | None = None
    wild_positions: tuple[int, ...] = ()
    stand_ins: tuple[float, ...] = ()  # For the values at those positions, in the data's units.
    widening: SeriesWidening = NO_WIDENING

    def noting(self, observed: Floats, believed: Floats) -> "Fit":
        """Return a copy that records where a series differs from its repaired last values."""
        skipped = len(observed) - len(believed)
        wild = np.flatnonzero(observed[skipped:] != believed)
        positions, stand_ins = (wild + skipped).tolist(), believed[wild].tolist()
        return replace(self, wild_positions=tuple(positions), stand_ins=tuple(stand_ins))


def scales_of(panel: Panel) -> Floats:
    """Powers of two, which bring each series to about 1 without rounding it."""
    ages = np.repeat(panel.offsets[1:], panel.lengths) - np.arange(len(panel.values))
    largest = panel.reduced(np.maximum, np.abs(panel.values) * (ages <= MOST_SLICES))
    return np.asarray(np.ldexp(1.0, np.frexp(largest)[1]))


def scaled(panel: Panel, scales: Floats) -> Panel:
    with np.errstate(over="ignore"):
        return replace(panel, values=panel.values / np.repeat(scales, panel.lengths))


def with_stand_ins(panel: Panel, fits: Sequence[Fit]) -> Panel:
    result = replace(panel, values=panel.values.copy())
    for series, fit in enumerate(fits):
        if fit.wild_positions:
            result[series][list(fit.wild_positions)] = fit.stand_ins
    return result


def survey(
    panel: Panel, chosen: Sequence[int], parameters: TimeSeriesParameters, monitor: Monitor
) -> list[Fit]:
    """Start the fits of some series, with their periods and wild values. `panel` has no gaps."""
    scales, hints, sensitivity = (
        scales_of(panel),
        parameters.hints,
        parameters.auto_detect_periodicity,
    )

    def surveyed(series: int) -> Fit:
        monitor.check()
        if len(values := panel[series][-MOST_SLICES:] / scales[series]) < FEWEST_POINTS:
            return Fit()
        believed, periods = repair_and_find_periods(values, hints, sensitivity)
        fit = Fit(tuple(periods))
        if (believed == values).all():
            return fit
        return fit.noting(panel[series], believed * scales[series])

    return list(_map_series("finding periods", surveyed, chosen, monitor))


def _map_series(
    stage: str, work: Callable[[int], _Result], series: Sequence[int], monitor: Monitor
) -> Iterator[_Result]:
    size = max(1, min(_SERIES_PER_TASK, len(series) // 64))
    tasks = [series[start : start + size] for start in range(0, len(series), size)]
    chunks = Chunks.of(tasks, monitor.cluster)
    for results in chunks.map(lambda task: [*map(work, task)], monitor, stage):
        yield from results


def report_limits(panel: Panel, parameters: TimeSeriesParameters, monitor: Monitor) -> None:
    early = np.maximum(panel.lengths - MOST_SLICES, 0).sum()
    monitor.count(early, "early value", f"left out: a series is fitted to its last {MOST_SLICES:,}")
    for period in parameters.hints:
        if short := sum(not is_supported(period, length) for length in panel.lengths.tolist()):
            monitor.notice(
                f"the period {period} is ignored in {short:,} series of under two cycles"
            )


@dataclass(frozen=True)
class Trainer:
    """`panel` is scaled, and has neither gaps nor wild values."""

    panel: Panel
    surveyed: Sequence[Fit]
    parameters: TimeSeriesParameters
    monitor: Monitor

    def fit_all(self) -> tuple[Fit, ...]:
        """Each series is fitted alone. Those that others turn out to lead get a new tree."""
        alone = list(_map_series("fitting series", self.fit, range(len(self.panel)), self.monitor))
        fits, surprises = tuple(fit for fit, _ in alone), [each for _, each in alone]
        if not self._has_trees or len(fits) == 1:
            return fits
        leaders = find_leaders(self.panel, surprises, self.monitor)

        def refit(series: int) -> Fit:
            grower = self._grower(series, fits[series].periods, leaders[series])
            return replace(fits[series], tree=self._grow(series, grower))

        refitted = _map_series("linking series", refit, list(leaders), self.monitor)
        led = dict(zip(leaders, refitted, strict=True))
        return tuple(led.get(series, fit) for series, fit in enumerate(fits))

    @property
    def _has_trees(self) -> bool:
        return self.parameters.forecast_method in ("ARTXP", "MIXED")

    def _recent(self, series: int) -> Floats:
        return self.panel[series][-MOST_SLICES:]

    def _grower(
        self, series: int, periods: Sequence[int], leaders: Sequence[LaggedInput]
    ) -> TreeGrower:
        own = self._recent(series)
        histories = {series: own}
        inputs = [LaggedInput(series, lag) for lag in own_lags(len(own), periods)]
        for feeder, lead in leaders:
            stop = self.panel.ends[series] - self.panel.starts[feeder]
            histories[feeder] = self.panel[feeder][stop - len(own) : stop]
            inputs += [LaggedInput(feeder, lag) for lag in sorted({*plain_lags(len(own)), lead})]
        # Growth is not counted on after a last value that breaks with it.
        ends_wildly = len(self.panel[series]) - 1 in self.surveyed[series].wild_positions
        rate = 0.0 if ends_wildly else extent_of(own).rate
        return TreeGrower(histories, inputs, self.parameters, rate)

    def _grow(self, series: int, grower: TreeGrower) -> Tree:
        return grower.grow(max(len(self.panel[series]) - MOST_SLICES, 0), self.monitor)

    def fit(self, series: int) -> tuple[Fit, Floats]:
        """Fit one series alone. Also return its surprises: what its own past does not explain."""
        self.monitor.check()
        values, parameters, surprises = self._recent(series), self.parameters, np.zeros(0)
        if len(values) < FEWEST_POINTS:
            return Fit(), surprises
        periods = self.surveyed[series].periods
        tree = arima = smoothing = None
        if self._has_trees:
            grower = self._grower(series, periods, [])
            tree, surprises = self._grow(series, grower), grower.residuals()
        if self.panel.names.is_target[series] and parameters.forecast_method != "ARTXP":
            arima = fit_arima(values, periods, parameters, self.monitor)
            if parameters.forecast_method == "ENSEMBLE":
                smoothing = fit_smoothing(values, periods)
        fit = replace(
            self.surveyed[series],
            spread=spread_of(values),
            tree=tree,
            arima=arima,
            smoothing=smoothing,
            widening=NO_WIDENING if parameters.is_one_given_arima else widening_of(values, periods),
        )
        return fit, surprises
