"""A trained time series model, and its forecasts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import SupportsInt

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import Content
from dmxlite.algorithms.model import Forecaster
from dmxlite.algorithms.predictions import Forecast
from dmxlite.algorithms.timeseries.arima import Filters
from dmxlite.algorithms.timeseries.artxp import TIME, Leaf
from dmxlite.algorithms.timeseries.blending import artxp_weight, ensemble_weights
from dmxlite.algorithms.timeseries.content import answering_ids, nodes_of
from dmxlite.algorithms.timeseries.declaration import TimeSeriesParameters
from dmxlite.algorithms.timeseries.envelopes import Finishing, finished, limits_of
from dmxlite.algorithms.timeseries.forest import Forest, Future, simulate, walk
from dmxlite.algorithms.timeseries.gaps import count_gaps, filled, pushed_on
from dmxlite.algorithms.timeseries.outliers import repaired
from dmxlite.algorithms.timeseries.outsets import CHECKED_STEPS, Outset, faulty_series, outset_of
from dmxlite.algorithms.timeseries.train import (
    Fit,
    Trainer,
    report_limits,
    scaled,
    scales_of,
    survey,
    with_stand_ins,
)
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.schema import DataType
from dmxlite.cases.series.calendars import Fractions, Timeline
from dmxlite.cases.series.panels import NO_POINTS, NewPoints, Panel, SeriesCases
from dmxlite.cases.validation import require, require_offsets, require_shape, require_values
from dmxlite.common.arrays import Floats, Indices
from dmxlite.limits import MOST_SLICES
from dmxlite.runtime.monitor import Monitor

_UNSTABLE = 10  # Times the series' own deviation.
_UNREAL = 10  # Of a scaled series, whose history is within 1 of 0.


def train(cases: SeriesCases, parameters: TimeSeriesParameters, monitor: Monitor) -> "SeriesModel":
    count_gaps(cases.panel, monitor)
    report_limits(cases.panel, parameters, monitor)
    model = _fitted(cases.attributes, cases.panel, parameters, monitor)
    _count_wild(sum(len(fit.wild_positions) for fit in model.fits), monitor)
    lowered = sum(
        len(plain.ar) < parameters.arima_ar_order or len(plain.ma) < parameters.arima_ma_order
        for plain in (fit.arima.factors[0] for fit in model.fits if fit.arima)
    )
    monitor.count(lowered, "ARIMA model", "given lower orders than were set: too few values")
    return model


def _fitted(
    attributes: Attributes, panel: Panel, parameters: TimeSeriesParameters, monitor: Monitor
) -> "SeriesModel":
    whole = filled(panel, parameters.missing_value_substitution)
    surveyed = survey(whole, range(len(whole)), parameters, monitor)
    believed = with_stand_ins(whole, surveyed)
    scales = scales_of(believed)
    fits = Trainer(scaled(believed, scales), surveyed, parameters, monitor).fit_all()
    return SeriesModel(attributes, panel, parameters, scales, fits)


def _count_wild(number: SupportsInt, monitor: Monitor) -> None:
    monitor.count(number, "wild value", "not followed: too far from the values nearby")


@dataclass(frozen=True, eq=False)
class SeriesModel(Forecaster):
    """`fits` speak of each series divided by its scale."""

    parameters: TimeSeriesParameters
    scales: Floats
    fits: tuple[Fit, ...]

    def content(self) -> Content:
        return Content.of_nodes(nodes_of(self.panel, self.scales, self.fits))

    @cached_property
    def node_ids(self) -> pa.Array:
        return pa.array(answering_ids(self.panel, self.fits), pa.string())

    @cached_property
    def seasons(self) -> Indices:
        return np.array([(*fit.periods, 1)[0] for fit in self.fits])

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        return self._outset.rules.floors, self._outset.rules.ceilings

    def forecast(self, step_count: int, monitor: Monitor, new: NewPoints = NO_POINTS) -> Forecast:
        given = new.as_matrix(len(self.panel), step_count)
        # New points may be on any scale. What overflows ends as NULL.
        with np.errstate(over="ignore", invalid="ignore"):
            if len(new.values):
                future, rules = self._future_with(new, step_count, monitor)
            else:
                future = Future(given, given, *limits_of(self._outset.extents, step_count))
                rules = self._outset.rules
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
        panel, fits = pushed_on(self._outset.observed, new, substitute, monitor), list(self.fits)
        added, can_doubt = new.counts(len(panel)), self._outset.can_doubt
        for series in np.flatnonzero(added).tolist():
            recent = panel[series][-MOST_SLICES:]
            believed = repaired(recent, fits[series].periods)
            if not can_doubt[series]:
                believed[-added[series] :] = recent[-added[series] :]
            fits[series] = fits[series].noting(panel[series], believed)
            _count_wild(np.count_nonzero((believed != recent)[-added[series] :]), monitor)
        return replace(self, panel=panel, fits=tuple(fits))

    def without_last(self, slices: int, monitor: Monitor) -> "SeriesModel":
        return _fitted(self.attributes, self.panel.without_last(slices), self.parameters, monitor)

    def mended(self) -> "SeriesModel":
        """Fit again the series whose formulas run away, or take a last wild value for the level."""
        outset, monitor, shape = self._outset, Monitor(), (len(self.panel), CHECKED_STEPS)
        unknown, endless = np.full(shape, np.nan), np.full(shape, np.inf)
        with np.errstate(over="ignore", invalid="ignore"):
            means = self._blend(Future(unknown, unknown, -endless, endless), monitor).means
            faulty = faulty_series(outset, means).tolist()
        if not faulty:
            return self
        fits, surveyed = list(self.fits), survey(outset.observed, faulty, self.parameters, monitor)
        for series, fit in zip(faulty, surveyed, strict=True):
            fits[series] = fit
        history = scaled(with_stand_ins(outset.observed, fits), self.scales)
        trainer = Trainer(history, tuple(fits), self.parameters, monitor)
        for series in faulty:
            fits[series], _ = trainer.fit(series)
        return replace(self, fits=tuple(fits))

    def validate(self) -> None:
        panel, names = self.panel, self.panel.names
        require(len(names) == len(self.fits) > 0 and (self.scales > 0).all())
        _validate_timeline(panel.timeline, names.key_count)
        if names.keys:
            require_values(names.keys.values, names.keys.data_type)
        require_shape((len(names),), panel.starts, self.scales)
        require(panel.values.ndim == 1 and not np.isinf(panel.values).any())
        require_offsets(panel.offsets, len(names), len(panel.values))
        require(not np.isnan(panel.values[panel.offsets[:-1][panel.lengths > 0]]).any())
        for series, fit in enumerate(self.fits):
            _validate_fit(fit, series, panel)

    @cached_property
    def _historic(self) -> dict[int, Forecast]:
        """By the slices left out. Historic models are trained when a query first needs them."""
        return {}

    @cached_property
    def _outset(self) -> Outset:
        return outset_of(self.panel, self.scales, self.fits, self.parameters)

    @cached_property
    def _forest(self) -> Forest:
        return Forest.of([fit.tree for fit in self.fits])

    @cached_property
    def _spreads(self) -> Floats:
        return np.array([fit.spread for fit in self.fits])

    @cached_property
    def _filters(self) -> Filters:
        return Filters.of([fit.arima for fit in self.fits])

    @cached_property
    def _tree_weights(self) -> Floats:
        """[ARIMA model, 1]"""
        smoothing = self.parameters.prediction_smoothing
        fits = (fit for fit in self.fits if fit.arima)
        return np.array([artxp_weight(fit, smoothing) if fit.tree else 0.0 for fit in fits])[
            :, None
        ]

    def _future_with(
        self, new: NewPoints, step_count: int, monitor: Monitor
    ) -> tuple[Future, Finishing]:
        outset, believed = self._outset.continued(new)
        _count_wild(np.count_nonzero(believed != new.values), monitor)
        given, believed = (values / self.scales[new.series] for values in (new.values, believed))
        # A leader's spike is what its followers are waiting for, unless it is no real amount.
        passed = new._replace(values=np.where(np.abs(given) < _UNREAL, given, believed))
        for_others, for_itself = (
            points.as_matrix(len(self.panel), step_count)
            for points in (passed, new._replace(values=believed))
        )
        limits = limits_of(self._stretched_by_feeders(outset.extents, passed), step_count)
        return Future(for_others, for_itself, *limits), outset.rules

    def _stretched_by_feeders(self, extents: Floats, new: NewPoints) -> Floats:
        """Let each series leave its range as far as its feeders' new points, scaled, push it."""
        forest, owners, before = self._forest, self._forest.owners(), self._outset.extents
        values, beyond = new.values, np.zeros(len(extents))
        within = values.clip(before[new.series, 0], before[new.series, 1])
        np.maximum.at(beyond, new.series, np.abs(values - within))
        pushes = np.abs(forest.coefficients) * beyond[forest.sources] * (forest.sources != owners)
        stretched = extents.copy()
        stretched[:, :2] += np.outer(np.bincount(owners, pushes, len(extents)), (-1, 1))
        return stretched

    def _blend(self, future: Future, monitor: Monitor) -> Forecast:
        """ARTXP's forecasts, with each series' other methods mixed in."""
        blend, series, weights = (
            self._artxp(future, monitor),
            self._filters.series,
            self._tree_weights,
        )
        usable = ~np.isnan(blend.means[series]) & (weights > 0)
        for mixed, other in zip(
            blend[:2], self._without_trees(future.believed[series], monitor), strict=True
        ):
            mixed[series] = np.where(usable, weights * mixed[series] + (1 - weights) * other, other)
        own_nodes = len(self._forest.highs) + series[:, None]
        blend.nodes[series] = np.where(usable, blend.nodes[series], own_nodes)
        return blend

    def _without_trees(self, known: Floats, monitor: Monitor) -> tuple[Floats, Floats]:
        """The means and deviations of ARIMA, or of the ensemble, as [ARIMA model, step]."""
        # Uncertainty grows from the last new point.
        steps = np.arange(known.shape[1])
        ahead = steps - 1 - np.maximum.accumulate(np.where(np.isnan(known), -1, steps), axis=1)
        means, deviations = self._filters.forecast(self._outset.history, known, ahead, monitor)
        if self.parameters.forecast_method != "ENSEMBLE":
            return means, deviations
        for row, series in enumerate(self._filters.series.tolist()):
            monitor.check()
            fit, history = self.fits[series], self._outset.history[series][-MOST_SLICES:]
            assert fit.smoothing
            values = np.concatenate([history, known[row]])
            members = [(means[row], deviations[row])]
            members += fit.smoothing.forecasts(values, len(history), ahead[row])
            means[row], deviations[row] = np.tensordot(ensemble_weights(fit), members, axes=1)
        return means, deviations

    def _artxp(self, future: Future, monitor: Monitor) -> Forecast:
        if not len(self._forest.highs):
            return Forecast.unknown(*future.given.shape)
        forecast = simulate(self._forest, self._outset.history, future, monitor)
        excess = forecast.deviations * self.parameters.instability_sensitivity
        is_sound = excess <= _UNSTABLE * self._spreads[:, None]
        forecast.means[~np.logical_and.accumulate(is_sound, axis=1)] = np.nan
        return forecast


def _validate_timeline(timeline: Timeline, key_count: int) -> None:
    require_shape((key_count,), timeline.phases, timeline.rests)
    is_fractional = isinstance(timeline.calendar, Fractions)
    require(timeline.rests.dtype == (np.float64 if is_fractional else np.int64))
    require(0 < timeline.step < 2**63)
    require(timeline.data_type is DataType.DOUBLE or not is_fractional)


def _validate_fit(fit: Fit, series: int, panel: Panel) -> None:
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
            fit.arima.support > 0 and factors and all(each.differences >= 0 for each in factors)
        )
        require(sum(each.period * each.differences for each in factors) < length)
        periods += [each.period for each in factors]
    require(all(0 < period < length for period in periods))
