"""A trained time series model, which blends its methods into forecasts."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import Content
from dmxlite.algorithms.model import Forecaster
from dmxlite.algorithms.predictions import Forecast
from dmxlite.algorithms.timeseries.arima_forecasts import PackedArimas
from dmxlite.algorithms.timeseries.artxp import TIME, Leaf, leaves_of, walk
from dmxlite.algorithms.timeseries.artxp_forecasts import FutureSteps, PackedTrees, forecast_trees
from dmxlite.algorithms.timeseries.bounds import limits_of
from dmxlite.algorithms.timeseries.content import (
    answering_ids,
    equation_figures_of,
    estimates_of,
    nodes_of,
)
from dmxlite.algorithms.timeseries.declaration import TimeSeriesParameters
from dmxlite.algorithms.timeseries.finishing import FinishingRules, finished
from dmxlite.algorithms.timeseries.fitting import (
    SeriesFit,
    SeriesFitter,
    count_wild,
    fit_panel,
    scaled,
    start_fits,
    with_stand_ins,
)
from dmxlite.algorithms.timeseries.gaps import with_oldest_replaced
from dmxlite.algorithms.timeseries.history import History, history_of
from dmxlite.algorithms.timeseries.mending import CHECKED_STEPS, faulty_series
from dmxlite.algorithms.timeseries.wild_values import repaired
from dmxlite.algorithms.viewer_data import NodeEstimate
from dmxlite.cases.series.panels import NO_POINTS, NewPoints, Panel
from dmxlite.cases.validation import require, require_shape
from dmxlite.common.arrays import Floats, Indices
from dmxlite.limits import MOST_SLICES
from dmxlite.runtime.monitor import Monitor

_UNSTABLE = 10  # Times the series' own deviation.
_UNREAL = 10  # Of a scaled series, whose history is within 1 of 0.

_ARTXP_ODDS = 0.4  # Against ARIMA, where both fit equally well.
_ENSEMBLE_ODDS = (1.5, 1, 1)
_ROUNDING = 1e-26  # Of the variance of a scaled series.


@dataclass(frozen=True, eq=False)
class SeriesModel(Forecaster):
    """The training series, with what was learnt about each.

    `fits` describe each series after it is divided by its entry of `scales`.
    """

    parameters: TimeSeriesParameters
    scales: Floats
    fits: tuple[SeriesFit, ...]

    def content(self) -> Content:
        return Content.of_nodes(nodes_of(self.panel, self.scales, self.fits))

    def node_estimates(self) -> dict[str, NodeEstimate]:
        return estimates_of(self.panel, self.scales, self.fits)

    def equation_figures(self) -> dict[str, list[tuple[str, float]]]:
        return equation_figures_of(self.panel, self.scales, self.fits)

    @cached_property
    def node_ids(self) -> pa.Array:
        return pa.array(answering_ids(self.panel, self.fits), pa.string())

    @cached_property
    def seasons(self) -> Indices:
        return np.array([(*fit.periods, 1)[0] for fit in self.fits])

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        return self._history.rules.floors, self._history.rules.ceilings

    def forecast(self, step_count: int, monitor: Monitor, new: NewPoints = NO_POINTS) -> Forecast:
        given = new.as_matrix(len(self.panel), step_count)
        # New points may be on any scale. What overflows ends as NULL.
        with np.errstate(over="ignore", invalid="ignore"):
            if len(new.values):
                future, rules = self._future_with(new, step_count, monitor)
            else:
                future = FutureSteps(given, given, *limits_of(self._history.extents, step_count))
                rules = self._history.rules
            blend = self._blend(future, monitor)
        return finished(blend, given, (future.lows, future.highs), rules)

    def hindcast(self, step_count: int, monitor: Monitor) -> Forecast:
        past, gap = Forecast.unknown(len(self.panel), step_count), self.parameters.gap
        reach = min(step_count + gap - 1, gap * self.parameters.historic_model_count)
        for cut in range(gap, min(reach, self.panel.lengths.max()) + 1, gap):
            if cut not in self._historic:
                earlier = self.without_last(cut, monitor.about(f"without the last {cut:,}"))
                self._historic[cut] = earlier.forecast(gap, monitor)
            first, skipped = max(step_count - cut, 0), max(cut - step_count, 0)
            steps, historic = slice(first, first + gap - skipped), self._historic[cut]
            past.means[:, steps] = historic.means[:, skipped:]
            past.deviations[:, steps] = historic.deviations[:, skipped:]
            past.is_floored[:, steps] = historic.is_floored[:, skipped:]
        return past

    def replacing(self, new: NewPoints, monitor: Monitor) -> "SeriesModel":
        substitute = self.parameters.missing_value_substitution
        panel, fits = (
            with_oldest_replaced(self._history.observed, new, substitute, monitor),
            list(self.fits),
        )
        added, can_check = new.counts(len(panel)), self._history.can_check
        for series in np.flatnonzero(added).tolist():
            recent = panel[series][-MOST_SLICES:]
            believed = repaired(recent, fits[series].periods)
            if not can_check[series]:
                believed[-added[series] :] = recent[-added[series] :]
            fits[series] = fits[series].with_wild_values(panel[series], believed)
            count_wild(np.count_nonzero((believed != recent)[-added[series] :]), monitor)
        return replace(self, panel=panel, fits=tuple(fits))

    def without_last(self, slices: int, monitor: Monitor) -> "SeriesModel":
        panel = self.panel.without_last(slices)
        scales, fits = fit_panel(panel, self.parameters, monitor)
        return replace(self, panel=panel, scales=scales, fits=fits)

    def mended(self) -> "SeriesModel":
        """Fit again the series whose formulas run away, or take a last wild value for the level."""
        history, monitor, shape = self._history, Monitor(), (len(self.panel), CHECKED_STEPS)
        unknown, endless = np.full(shape, np.nan), np.full(shape, np.inf)
        with np.errstate(over="ignore", invalid="ignore"):
            means = self._blend(FutureSteps(unknown, unknown, -endless, endless), monitor).means
            faulty = faulty_series(history, means).tolist()
        if not faulty:
            return self
        fits, started = (
            list(self.fits),
            start_fits(history.observed, faulty, self.parameters, monitor),
        )
        for series, fit in zip(faulty, started, strict=True):
            fits[series] = fit
        panel = scaled(with_stand_ins(history.observed, fits), self.scales)
        fitter = SeriesFitter(panel, tuple(fits), self.parameters, monitor)
        for series in faulty:
            fits[series], _ = fitter.fit(series)
        return replace(self, fits=tuple(fits))

    def validate(self) -> None:
        panel, names = self.panel, self.panel.names
        require(len(names) == len(self.fits) > 0 and (self.scales > 0).all())
        require_shape((len(names),), self.scales)
        panel.validate()
        for series, fit in enumerate(self.fits):
            _validate_fit(fit, series, panel)

    @cached_property
    def _historic(self) -> dict[int, Forecast]:
        """The historic models' forecasts, by the slices left out. They are made on first use."""
        return {}

    @cached_property
    def _history(self) -> History:
        return history_of(self.panel, self.scales, self.fits, self.parameters)

    @cached_property
    def _trees(self) -> PackedTrees:
        return PackedTrees.of([fit.tree for fit in self.fits])

    @cached_property
    def _spreads(self) -> Floats:
        return np.array([fit.spread for fit in self.fits])

    @cached_property
    def _arimas(self) -> PackedArimas:
        return PackedArimas.of([fit.arima for fit in self.fits])

    @cached_property
    def _tree_weights(self) -> Floats:
        """ARTXP's weight in each series that has an ARIMA model, as a column."""
        smoothing = self.parameters.prediction_smoothing
        fits = (fit for fit in self.fits if fit.arima)
        return np.array([_artxp_weight(fit, smoothing) if fit.tree else 0.0 for fit in fits])[
            :, None
        ]

    def _future_with(
        self, new: NewPoints, step_count: int, monitor: Monitor
    ) -> tuple[FutureSteps, FinishingRules]:
        """Prepare a join's new points for forecasting, and adjust the limits and rules to them."""
        history, believed = self._history.continued(new)
        count_wild(np.count_nonzero(believed != new.values), monitor)
        given, believed = (values / self.scales[new.series] for values in (new.values, believed))
        # A leader's spike is what its followers are waiting for, unless it is no real amount.
        passed = new._replace(values=np.where(np.abs(given) < _UNREAL, given, believed))
        for_others, for_itself = (
            points.as_matrix(len(self.panel), step_count)
            for points in (passed, new._replace(values=believed))
        )
        limits = limits_of(self._stretched_by_leaders(history.extents, passed), step_count)
        return FutureSteps(for_others, for_itself, *limits), history.rules

    def _stretched_by_leaders(self, extents: Floats, new: NewPoints) -> Floats:
        """Let each series leave its range as far as its leaders' new points, scaled, push it."""
        trees, owners, before = self._trees, self._trees.owners(), self._history.extents
        values, beyond = new.values, np.zeros(len(extents))
        within = values.clip(before[new.series, 0], before[new.series, 1])
        np.maximum.at(beyond, new.series, np.abs(values - within))
        pushes = np.abs(trees.coefficients) * beyond[trees.sources] * (trees.sources != owners)
        stretched = extents.copy()
        stretched[:, :2] += np.outer(np.bincount(owners, pushes, len(extents)), (-1, 1))
        return stretched

    def _blend(self, future: FutureSteps, monitor: Monitor) -> Forecast:
        """Return ARTXP's forecasts, with each series' other methods mixed in."""
        blend, series, weights = (
            self._artxp(future, monitor),
            self._arimas.series,
            self._tree_weights,
        )
        usable = ~np.isnan(blend.means[series]) & (weights > 0)
        for mixed, other in zip(
            blend[:2], self._without_trees(future.believed[series], monitor), strict=True
        ):
            mixed[series] = np.where(usable, weights * mixed[series] + (1 - weights) * other, other)
        own_nodes = len(self._trees.highs) + series[:, None]
        blend.nodes[series] = np.where(usable, blend.nodes[series], own_nodes)
        return blend

    def _without_trees(self, known: Floats, monitor: Monitor) -> tuple[Floats, Floats]:
        """Return the means and deviations of ARIMA or of the ensemble, as [ARIMA model, step]."""
        # Uncertainty grows from the last new point.
        steps = np.arange(known.shape[1])
        ahead = steps - 1 - np.maximum.accumulate(np.where(np.isnan(known), -1, steps), axis=1)
        means, deviations = self._arimas.forecast(self._history.scaled, known, ahead, monitor)
        if self.parameters.forecast_method != "ENSEMBLE":
            return means, deviations
        for row, series in enumerate(self._arimas.series.tolist()):
            monitor.check()
            fit, past = self.fits[series], self._history.scaled[series][-MOST_SLICES:]
            assert fit.smoothing
            values = np.concatenate([past, known[row]])
            members = [(means[row], deviations[row])]
            members += fit.smoothing.forecasts(values, len(past), ahead[row])
            means[row], deviations[row] = np.tensordot(_ensemble_weights(fit), members, axes=1)
        return means, deviations

    def _artxp(self, future: FutureSteps, monitor: Monitor) -> Forecast:
        """Forecast by the trees alone. A series is NaN from the step where it becomes unstable."""
        if not len(self._trees.highs):
            return Forecast.unknown(*future.given.shape)
        forecast = forecast_trees(self._trees, self._history.scaled, future, monitor)
        excess = forecast.deviations * self.parameters.instability_sensitivity
        is_sound = excess <= _UNSTABLE * self._spreads[:, None]
        forecast.means[~np.logical_and.accumulate(is_sound, axis=1)] = np.nan
        return forecast


def _validate_fit(fit: SeriesFit, series: int, panel: Panel) -> None:
    length, end = panel.lengths[series], panel.ends[series]
    for _, node in walk(fit.tree) if fit.tree else ():
        is_leaf = isinstance(node, Leaf)
        require(node.support > 0)
        for read in node.terms if isinstance(node, Leaf) else [node]:
            require(0 <= read.series < len(panel))
            if is_leaf or read.lag != TIME:
                require(read.lag > 0 and end <= panel.ends[read.series])
                require(end - read.lag >= panel.starts[read.series])
    require(len(fit.wild_positions) == len(fit.stand_ins))
    require(all(0 <= position < length for position in fit.wild_positions))
    periods = [*fit.periods, *(fit.smoothing.periods if fit.smoothing else ())]
    if fit.arima:
        factors = fit.arima.factors
        require(
            fit.arima.support > 0 and factors and all(factor.differences >= 0 for factor in factors)
        )
        require(sum(factor.period * factor.differences for factor in factors) < length)
        periods += [factor.period for factor in factors]
    require(all(0 < period < length for period in periods))


def _artxp_weight(fit: SeriesFit, smoothing: float) -> float:
    """Return ARTXP's weight under MIXED.

    At a `smoothing` of 0.5 it follows from how well each method fits. From there it moves in a
    straight line to 1 at a smoothing of 0, and to 0 at a smoothing of 1.
    """
    assert fit.tree and fit.arima
    variance = sum(leaf.variance * leaf.support for leaf in leaves_of(fit.tree)) / fit.tree.support
    ratio = (fit.arima.deviation**2 + _ROUNDING) / (variance + _ROUNDING)
    odds = _ARTXP_ODDS * ratio**2
    fitted = odds / (1 + odds)
    return 1 - (1 - fitted) * 2 * smoothing if smoothing < 0.5 else fitted * 2 * (1 - smoothing)


def _ensemble_weights(fit: SeriesFit) -> Floats:
    """Weigh ARIMA, exponential smoothing and Theta by their inverse one-step variances."""
    assert fit.arima and fit.smoothing
    members = fit.arima, fit.smoothing.damped, fit.smoothing.theta
    precisions = np.array([1 / (each.deviation**2 + _ROUNDING) for each in members])
    return np.asarray(precisions * _ENSEMBLE_ODDS / (precisions @ _ENSEMBLE_ODDS))
