"""Fits every series of a panel, a few at a time, on threads or on a cluster.

A series' *observed* values are those of the data. Its *believed* values have a stand-in for each
wild one.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, SupportsInt, TypeVar

import numpy as np

from dmxlite.algorithms.timeseries.arima import Arima, fit_arima
from dmxlite.algorithms.timeseries.artxp import (
    LaggedInput,
    Tree,
    TreeGrower,
    own_lags,
    plain_lags,
)
from dmxlite.algorithms.timeseries.bounds import extent_of
from dmxlite.algorithms.timeseries.declaration import TimeSeriesParameters
from dmxlite.algorithms.timeseries.effect_fitting import fit_effects, terms_of, with_year
from dmxlite.algorithms.timeseries.effects import Effects
from dmxlite.algorithms.timeseries.gaps import filled
from dmxlite.algorithms.timeseries.leaders import find_leaders
from dmxlite.algorithms.timeseries.periods import WEEK, is_supported, spread_of
from dmxlite.algorithms.timeseries.pools import Pool, fit_pools
from dmxlite.algorithms.timeseries.seasons import SAMPLED_SERIES, calendar_search, pooled_search
from dmxlite.algorithms.timeseries.smoothing import Smoothing, fit_smoothing
from dmxlite.algorithms.timeseries.widening import NO_WIDENING, SeriesWidening, widening_of
from dmxlite.algorithms.timeseries.wild_values import repair_and_find_periods
from dmxlite.cases.series.panels import FEWEST_POINTS, Panel
from dmxlite.common.arrays import Floats
from dmxlite.limits import MOST_SLICES
from dmxlite.runtime.chunks import Chunks
from dmxlite.runtime.monitor import Monitor

_SERIES_PER_TASK = 16
# Against each other member of a pool. Under ENSEMBLE, ARIMA stands for the two smoothers as well.
_ARIMA_ODDS = {"MIXED": 1.0, "ENSEMBLE": 2.2}
_LONGEST_BLENDED_PERIOD = 60  # In a blend, ARIMA leaves a longer second period to the others.
_NAMED_SERIES = 3
_DAYS_IN_A_YEAR = 365.25
_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class SeriesFit:
    """What was learnt about one series. A series that is too short keeps all the defaults."""

    periods: tuple[int, ...] = ()
    spread: float = 0.0  # Its standard deviation.
    tree: Tree | None = None
    arima: Arima | None = None
    smoothing: Smoothing | None = None
    wild_positions: tuple[int, ...] = ()
    stand_ins: tuple[float, ...] = ()  # For the values at those positions, in the data's units.
    widening: SeriesWidening = NO_WIDENING
    tree_widening: float = 1.0  # Of the tree's variances, if it has met only a few cycles.

    def with_wild_values(self, observed: Floats, believed: Floats) -> "SeriesFit":
        """Return a copy that records each wild value's position, and what stands in for it.

        `believed` is the end of the `observed` series, with its wild values repaired.
        """
        skipped = len(observed) - len(believed)
        wild = np.flatnonzero(observed[skipped:] != believed)
        positions, stand_ins = (wild + skipped).tolist(), believed[wild].tolist()
        return replace(self, wild_positions=tuple(positions), stand_ins=tuple(stand_ins))


class PanelFit(NamedTuple):
    """What was learnt about a panel, by the names of the model's fields."""

    scales: Floats
    fits: tuple[SeriesFit, ...]  # To each series' plain values, divided by its scale.
    effects: Effects | None
    pools: tuple[Pool, ...]


def fit_panel(panel: Panel, parameters: TimeSeriesParameters, monitor: Monitor) -> PanelFit:
    """Fit the effects, then each series' own methods, then the pools that blend them."""
    whole, every = filled(panel, parameters.missing_value_substitution), range(len(panel))
    terms, search = (
        terms_of(whole, parameters, monitor),
        calendar_search(panel.timeline, parameters),
    )
    assumed = {*search.hints, *search.expected}
    effects = fit_effects(whole, terms, [sorted(assumed)] * len(panel), monitor)
    plain = effects.removed(whole) if effects else whole
    started = start_fits(plain, every, parameters, monitor)
    # An effect can hide a period, and a period that was not allowed for blurs the effects.
    is_stale = bool(effects) and not all(assumed.issuperset(fit.periods) for fit in started)
    if not panel.timeline.cycles and 2 * sum(WEEK in fit.periods for fit in started) > len(panel):
        terms = with_year(terms, _DAYS_IN_A_YEAR, panel)  # These are probably days.
        is_stale = bool(len(terms))
    if is_stale:
        effects = fit_effects(whole, terms, [sorted(fit.periods) for fit in started], monitor)
        plain = effects.removed(whole) if effects else whole
        started = start_fits(plain, every, parameters, monitor)
    believed = with_stand_ins(plain, started)
    scales = scales_of(believed)
    believed = scaled(believed, scales)
    fits = SeriesFitter(believed, started, parameters, monitor).fit_all()
    if (odds := _ARIMA_ODDS.get(parameters.forecast_method)) is None:
        return PanelFit(scales, fits, effects, ())
    periods, arimas = [fit.periods for fit in fits], [fit.arima for fit in fits]
    return PanelFit(scales, fits, effects, fit_pools(believed, periods, arimas, odds, monitor))


def start_fits(
    panel: Panel, chosen: Sequence[int], parameters: TimeSeriesParameters, monitor: Monitor
) -> list[SeriesFit]:
    """Start the fits of some series, with their periods and wild values. `panel` has no gaps."""
    scales = scales_of(panel)

    def recent(series: int) -> Floats:
        return np.asarray(panel[series][-MOST_SLICES:] / scales[series])

    sampled = np.unique(np.linspace(0, len(panel) - 1, SAMPLED_SERIES).round().astype(np.int64))
    search = pooled_search(
        [*map(recent, sampled.tolist())], calendar_search(panel.timeline, parameters), monitor
    )

    def start(series: int) -> SeriesFit:
        monitor.check()
        if len(values := recent(series)) < FEWEST_POINTS:
            return SeriesFit()
        believed, periods = repair_and_find_periods(values, search)
        fit = SeriesFit(tuple(periods))
        if (believed == values).all():
            return fit
        return fit.with_wild_values(panel[series], believed * scales[series])

    return list(_map_series("finding periods", start, chosen, monitor))


@dataclass(frozen=True)
class SeriesFitter:
    """Fits the forecasting methods to series whose fits `start_fits` has begun.

    `panel` is scaled, and has neither gaps nor wild values.
    """

    panel: Panel
    started: Sequence[SeriesFit]
    parameters: TimeSeriesParameters
    monitor: Monitor

    def fit_all(self) -> tuple[SeriesFit, ...]:
        """Fit each series alone, then grow a new tree for each that turns out to have leaders."""
        alone = list(_map_series("fitting series", self.fit, range(len(self.panel)), self.monitor))
        fits, surprises = tuple(fit for fit, _ in alone), [own for _, own in alone]
        if not self._has_trees or len(fits) == 1:
            return fits
        leaders = find_leaders(self.panel, surprises, self.monitor)

        def refit(series: int) -> SeriesFit:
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
        for leader, lead in leaders:
            stop = self.panel.ends[series] - self.panel.starts[leader]
            histories[leader] = self.panel[leader][stop - len(own) : stop]
            inputs += [LaggedInput(leader, lag) for lag in sorted({*plain_lags(len(own)), lead})]
        # Growth is not counted on after a last value that breaks with it.
        ends_wildly = len(self.panel[series]) - 1 in self.started[series].wild_positions
        rate = 0.0 if ends_wildly else extent_of(own).rate
        return TreeGrower(histories, inputs, self.parameters, rate)

    def _grow(self, series: int, grower: TreeGrower) -> Tree:
        return grower.grow(max(len(self.panel[series]) - MOST_SLICES, 0), self.monitor)

    def fit(self, series: int) -> tuple[SeriesFit, Floats]:
        """Fit one series alone. Also return its surprises: what its own past does not explain."""
        self.monitor.check()
        values, parameters, surprises = self._recent(series), self.parameters, np.zeros(0)
        if len(values) < FEWEST_POINTS:
            return SeriesFit(), surprises
        periods = self.started[series].periods
        tree = arima = smoothing = None
        if self._has_trees:
            grower = self._grower(series, periods, [])
            tree, surprises = self._grow(series, grower), grower.residuals
        if self.panel.names.is_target[series] and parameters.forecast_method != "ARTXP":
            is_alone = parameters.forecast_method == "ARIMA"
            longest = (
                math.inf if is_alone else max(_LONGEST_BLENDED_PERIOD, min(periods, default=0))
            )
            own = [period for period in periods if period <= longest]
            arima = fit_arima(values, own, parameters, self.monitor)
            if parameters.forecast_method == "ENSEMBLE":
                smoothing = fit_smoothing(values, periods)
        fit = replace(
            self.started[series],
            spread=spread_of(values),
            tree=tree,
            arima=arima,
            smoothing=smoothing,
            widening=NO_WIDENING if parameters.is_one_given_arima else widening_of(values, periods),
            tree_widening=len(values) / (len(values) - max(periods, default=0)),
        )
        return fit, surprises


def scales_of(panel: Panel) -> Floats:
    """Return a power of two for each series, which brings it to about 1 without rounding it."""
    ages = np.repeat(panel.offsets[1:], panel.lengths) - np.arange(len(panel.values))
    largest = panel.reduced(np.maximum, np.abs(panel.values) * (ages <= MOST_SLICES))
    return np.asarray(np.ldexp(1.0, np.frexp(largest)[1]))


def scaled(panel: Panel, scales: Floats) -> Panel:
    """Return the panel with each series divided by its scale."""
    with np.errstate(over="ignore"):
        return replace(panel, values=panel.values / np.repeat(scales, panel.lengths))


def with_stand_ins(panel: Panel, fits: Sequence[SeriesFit]) -> Panel:
    """Return a copy of the panel in which stand-ins replace the wild values."""
    result = replace(panel, values=panel.values.copy())
    for series, fit in enumerate(fits):
        if fit.wild_positions:
            result[series][list(fit.wild_positions)] = fit.stand_ins
    return result


def _map_series(
    stage: str, work: Callable[[int], _Result], series: Sequence[int], monitor: Monitor
) -> Iterator[_Result]:
    """Run `work` on each series, a few to a task, and yield the results in order."""
    size = max(1, min(_SERIES_PER_TASK, len(series) // 64))
    tasks = [series[start : start + size] for start in range(0, len(series), size)]
    chunks = Chunks.of(tasks, monitor.cluster)
    for results in chunks.map(lambda task: [*map(work, task)], monitor, stage):
        yield from results


def report_limits(panel: Panel, parameters: TimeSeriesParameters, monitor: Monitor) -> None:
    """Give notices about series and early values that are not fitted, and hints too long to use."""
    too_short = np.flatnonzero(panel.names.is_target & (panel.lengths < FEWEST_POINTS)).tolist()
    fate = "too short to fit: the forecast is its last value, if it has one"
    for series in too_short[:_NAMED_SERIES]:
        monitor.notice(f"{panel.names.describe(series)} is {fate}", loss=None)
    if others := len(too_short[_NAMED_SERIES:]):
        more = f"each of {others:,} more series" if others > 1 else "one more series"
        monitor.notice(f"{more} is {fate}", loss=None)
    early = np.maximum(panel.lengths - MOST_SLICES, 0).sum()
    monitor.count(
        early, "early value", f"left out: a series is fitted to its last {MOST_SLICES:,}", loss=None
    )
    for period in parameters.hints:
        if short := sum(not is_supported(period, length) for length in panel.lengths.tolist()):
            monitor.notice(
                f"the period {period} is ignored in {short:,} series of under two cycles", loss=None
            )


def count_wild(number: SupportsInt, monitor: Monitor) -> None:
    """Give a notice that counts wild values, if there are any."""
    monitor.count(number, "wild value", "not followed: too far from the values nearby", loss=None)
