"""A trained time series model, which blends its methods into forecasts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import Content
from dmxlite.algorithms.model import Forecaster
from dmxlite.algorithms.predictions import Forecast
from dmxlite.algorithms.timeseries.arima_forecasts import PackedArimas
from dmxlite.algorithms.timeseries.artxp import TIME, Leaf, walk
from dmxlite.algorithms.timeseries.artxp_forecasts import FutureSteps, PackedTrees, forecast_trees
from dmxlite.algorithms.timeseries.bounds import limits_of
from dmxlite.algorithms.timeseries.content import (
    answering_ids,
    equation_figures_of,
    estimates_of,
    nodes_of,
)
from dmxlite.algorithms.timeseries.declaration import TimeSeriesParameters
from dmxlite.algorithms.timeseries.effects import Effects
from dmxlite.algorithms.timeseries.finishing import FinishingRules, finished
from dmxlite.algorithms.timeseries.fitting import (
    PanelFit,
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
from dmxlite.algorithms.timeseries.mixing import (
    ensemble_weights,
    last_value_forecasts,
    mixes_of,
    steps_ahead,
)
from dmxlite.algorithms.timeseries.pools import Pool, Projections
from dmxlite.algorithms.timeseries.quantiles import quantiles_of
from dmxlite.algorithms.timeseries.wild_values import repaired
from dmxlite.algorithms.viewer_data import NodeEstimate
from dmxlite.cases.series.panels import FEWEST_POINTS, NO_POINTS, NewPoints, Panel
from dmxlite.cases.validation import require, require_shape
from dmxlite.common.arrays import Floats, Indices
from dmxlite.limits import MOST_SLICES
from dmxlite.runtime.monitor import Monitor

_MOST_KEPT = 2**20  # Forecasts.
_UNSTABLE = 10  # Times the series' own deviation.
_UNREAL = 10  # Of a scaled series, whose history is within 1 of 0.


class _Ends(NamedTuple):
    """The methods as they stand at the series' ends, so that no forecast reads the history."""

    arimas: PackedArimas
    projections: list[Projections]  # For each pool.
    mix: Floats  # For each ARIMA model: ARTXP's weight, and the pool's share of what that leaves.


@dataclass(frozen=True, eq=False)
class SeriesModel(Forecaster):
    """The training series, with what was learnt about each.

    `fits` and `pools` describe each series without its `effects`, and divided by its scale.
    """

    parameters: TimeSeriesParameters
    scales: Floats
    fits: tuple[SeriesFit, ...]
    effects: Effects | None = None
    pools: tuple[Pool, ...] = ()

    def content(self) -> Content:
        return Content.of_nodes(nodes_of(self.panel, self._fitted))

    def node_estimates(self) -> dict[str, NodeEstimate]:
        return estimates_of(self.panel, self.scales, self.fits)

    def equation_figures(self) -> dict[str, list[tuple[str, float]]]:
        return equation_figures_of(self.panel, self._fitted)

    @cached_property
    def node_ids(self) -> pa.Array:
        return pa.array(answering_ids(self.panel, self.fits), pa.string())

    @cached_property
    def seasons(self) -> Indices:
        return np.array([(*fit.periods, 1)[0] for fit in self.fits])

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        return self._history.rules.floors, self._history.rules.ceilings

    def read_history(self, monitor: Monitor) -> _Ends:
        """Bring each method to the end of its series. A reopened model does so when first asked."""
        if not self._known_ends:
            panel, models = self._history.scaled, [fit.arima for fit in self.fits if fit.arima]
            series = np.flatnonzero([fit.arima is not None for fit in self.fits])
            ends = _Ends(
                PackedArimas.of(models, series, panel).caught_up(panel, monitor),
                [pool.projections(panel, monitor) for pool in self.pools],
                mixes_of(self._fitted, self.parameters)[series],
            )
            self._known_ends[:] = [ends]
            _ = self._trees, self._history.extents, self._history.rules  # These are kept too.
        return self._known_ends[0]

    def forecast(self, step_count: int, monitor: Monitor, new: NewPoints = NO_POINTS) -> Forecast:
        given = new.as_matrix(len(self.panel), step_count)
        # New points may be on any scale. What overflows ends as NULL.
        with np.errstate(over="ignore", invalid="ignore"):
            if len(new.values):
                future, rules = self._future_with(new, step_count, monitor)
                blend, limits = self._blend(future, monitor), (future.lows, future.highs)
            else:
                limits, rules = limits_of(self._history.extents, step_count), self._history.rules
                blend = self._kept_blend(FutureSteps(given, given, *limits), monitor)
        effects = self.effects.ahead(self.panel, step_count, new, monitor) if self.effects else None
        return finished(blend, given, limits, effects, rules)

    def quantiles(self, forecast: Forecast, series: Indices, probability: float) -> Floats:
        floors, ceilings = (bound[series] for bound in self.bounds)
        found = quantiles_of(forecast, series, probability, self.pools, self._history.observed)
        found = np.where(self._history.rules.is_whole[series], np.floor(found + 0.5), found)
        return np.where(forecast.deviations > 0, np.clip(found, floors, ceilings), forecast.means)

    def hindcast(self, step_count: int, monitor: Monitor) -> Forecast:
        past, gap = Forecast.unknown(len(self.panel), step_count), self.parameters.gap
        reach = min(step_count + gap - 1, gap * self.parameters.historic_model_count)
        for cut in range(gap, min(reach, self.panel.lengths.max()) + 1, gap):
            if cut not in self._historic:
                earlier = self.without_last(cut, monitor.about(f"without the last {cut:,}"))
                self._historic[cut] = historic = earlier.forecast(gap, monitor)
                # The last value of a series' first few would say nothing of the model.
                for values in historic.means, historic.deviations, historic.estimates:
                    values[earlier._short] = np.nan
            first, skipped = max(step_count - cut, 0), max(cut - step_count, 0)
            steps, historic = slice(first, first + gap - skipped), self._historic[cut]
            past.means[:, steps] = historic.means[:, skipped:]
            past.deviations[:, steps] = historic.deviations[:, skipped:]
            past.is_floored[:, steps] = historic.is_floored[:, skipped:]
            past.estimates[:, steps] = historic.estimates[:, skipped:]
        return past

    def replacing(self, new: NewPoints, monitor: Monitor) -> "SeriesModel":
        substitute = self.parameters.missing_value_substitution
        panel, fits = (
            with_oldest_replaced(self._history.observed, new, substitute, monitor),
            list(self.fits),
        )
        added, can_check, effects = new.counts(len(panel)), self._history.can_check, self.effects
        if effects:
            effects = replace(effects, moves=effects.moves + added)
        plain = effects.removed(panel) if effects else panel
        for series in np.flatnonzero(added * panel.lengths).tolist():
            recent = plain[series][-MOST_SLICES:]
            believed = repaired(recent, fits[series].periods)
            if not can_check[series]:
                believed[-added[series] :] = recent[-added[series] :]
            fits[series] = fits[series].with_wild_values(plain[series], believed)
            count_wild(np.count_nonzero((believed != recent)[-added[series] :]), monitor)
        return replace(self, panel=panel, fits=tuple(fits), effects=effects)

    def without_last(self, slices: int, monitor: Monitor) -> "SeriesModel":
        panel = self.panel.without_last(slices)
        return replace(self, panel=panel, **fit_panel(panel, self.parameters, monitor)._asdict())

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
        if self.effects:
            self.effects.validate(panel)
        for pool in self.pools:
            pool.validate(panel)
            require(all(self.fits[series].arima for series in pool.series.tolist()))

    @property
    def _fitted(self) -> PanelFit:
        return PanelFit(self.scales, self.fits, self.effects, self.pools)

    @cached_property
    def _historic(self) -> dict[int, Forecast]:
        """The historic models' forecasts, by the slices left out. They are made on first use."""
        return {}

    @cached_property
    def _history(self) -> History:
        return history_of(self.panel, self.scales, self.fits, self.effects, self.parameters)

    @cached_property
    def _trees(self) -> PackedTrees:
        return PackedTrees.of([fit.tree for fit in self.fits])

    @cached_property
    def _spreads(self) -> Floats:
        return np.array([fit.spread for fit in self.fits])

    @cached_property
    def _tree_stretches(self) -> Floats:
        return np.sqrt([fit.tree_widening for fit in self.fits])

    @cached_property
    def _known_ends(self) -> list[_Ends]:
        """It has one item, once `read_history` has made that."""
        return []

    def _future_with(
        self, new: NewPoints, step_count: int, monitor: Monitor
    ) -> tuple[FutureSteps, FinishingRules]:
        """Prepare a join's new points for forecasting, and adjust the limits and rules to them."""
        plain = self.effects.removed_from_points(self.panel, new) if self.effects else new.values
        history, believed = self._history.continued(new, plain)
        count_wild(np.count_nonzero(believed != plain), monitor)
        given, believed = (values / self.scales[new.series] for values in (plain, believed))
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

    @cached_property
    def _kept(self) -> dict[int, Forecast]:
        """The latest blend from the series' own ends, by its steps."""
        return {}

    def _kept_blend(self, future: FutureSteps, monitor: Monitor) -> Forecast:
        """Return `_blend` of no new points, which is the same whatever the known inputs are.

        It spares each query of one series, or of another plan, from blending them all again.
        """
        step_count = future.given.shape[1]
        if future.given.size > _MOST_KEPT:
            return self._blend(future, monitor)
        if (blend := self._kept.get(step_count)) is None:
            self._kept.clear()
            self._kept[step_count] = blend = self._blend(future, monitor)
        return Forecast._make(map(np.array, blend))

    def _blend(self, future: FutureSteps, monitor: Monitor) -> Forecast:
        """Return ARTXP's forecasts, with each series' other methods mixed in."""
        blend, ends = self._artxp(future, monitor), self.read_history(monitor)
        series, weights = ends.arimas.series, ends.mix[:, :1]
        rows = slice(None) if len(series) == len(self.panel) else series  # A slice copies nothing.
        usable = ~np.isnan(blend.means[rows]) & (weights > 0)
        for mixed, other in zip(blend[:2], self._without_trees(ends, future, monitor), strict=True):
            mixed[rows] = np.where(usable, weights * mixed[rows] + (1 - weights) * other, other)
        own_nodes = len(self._trees.highs) + series[:, None]
        blend.nodes[rows] = np.where(usable, blend.nodes[rows], own_nodes)
        if len(short := self._short):
            lasts = self._history.scaled, short, future.believed[short]
            blend.means[short], blend.deviations[short] = last_value_forecasts(*lasts)
        return blend

    @cached_property
    def _short(self) -> Indices:
        """The series that have values, but too few to fit."""
        return np.flatnonzero((self.panel.lengths > 0) & (self.panel.lengths < FEWEST_POINTS))

    def _without_trees(
        self, ends: _Ends, future: FutureSteps, monitor: Monitor
    ) -> tuple[Floats, Floats]:
        """Return the means and deviations of all the other methods, as [ARIMA model, step]."""
        panel, arimas = self._history.scaled, ends.arimas
        known = future.believed[arimas.series]
        ahead = steps_ahead(known)
        means = arimas.forecast(panel, known, monitor)
        of_arima = arimas.deviations_at(ahead, monitor)
        deviations = of_arima.copy()
        if self.parameters.forecast_method == "ENSEMBLE":
            self._add_smoothers(arimas.series, known, ahead, means, deviations, monitor)
        for pool, projections in zip(self.pools, ends.projections, strict=True):
            rows = arimas.series.searchsorted(pool.series)
            limits = np.array([future.lows[pool.series], future.highs[pool.series]])
            blend, disagreements = pool.forecast(
                panel, projections, known[rows], means[rows], limits, monitor
            )
            spread = pool.calibration.deviations(of_arima[rows], blend, disagreements, ahead[rows])
            shares = ends.mix[rows, 1:]
            means[rows] += shares * (blend - means[rows])
            deviations[rows] += shares * (spread - deviations[rows])
        return means, deviations

    def _add_smoothers(
        self,
        chosen: Indices,
        known: Floats,
        ahead: Indices,
        means: Floats,
        deviations: Floats,
        monitor: Monitor,
    ) -> None:
        """Average exponential smoothing and Theta into some series' means and deviations."""
        for row, series in enumerate(chosen.tolist()):
            monitor.check()
            fit, past = self.fits[series], self._history.scaled[series][-MOST_SLICES:]
            assert fit.smoothing
            values = np.concatenate([past, known[row]])
            members = [(means[row], deviations[row])]
            members += fit.smoothing.forecasts(values, len(past), ahead[row])
            means[row], deviations[row] = np.tensordot(ensemble_weights(fit), members, axes=1)

    def _artxp(self, future: FutureSteps, monitor: Monitor) -> Forecast:
        """Forecast by the trees alone. A series is NaN from the step where it becomes unstable."""
        if not len(self._trees.highs):
            return Forecast.unknown(*future.given.shape)
        forecast = forecast_trees(self._trees, self._history.scaled, future, monitor)
        excess = forecast.deviations * self.parameters.instability_sensitivity
        is_sound = excess <= _UNSTABLE * self._spreads[:, None]
        forecast.means[~np.logical_and.accumulate(is_sound, axis=1)] = np.nan
        forecast.deviations[:] *= self._tree_stretches[:, None]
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
    require(fit.tree_widening >= 1)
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
