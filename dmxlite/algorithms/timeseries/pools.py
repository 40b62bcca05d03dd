"""Blends several methods for each series, with weights from back-tests within its own history.

A *pool* is the series of one column that have the same cycles and are all slow sellers, or all
not. They share a regression and the evidence of their back-tests. A pool's *members* are ARIMA,
that regression, and the methods of `members`.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from dmxlite.algorithms.timeseries.arima import Arima
from dmxlite.algorithms.timeseries.arima_forecasts import PackedArimas
from dmxlite.algorithms.timeseries.calibration import SCORES, Calibration, calibrated
from dmxlite.algorithms.timeseries.lag_regression import LagRegression, fit_lag_regressions
from dmxlite.algorithms.timeseries.members import Member, Projection, members_for
from dmxlite.algorithms.timeseries.periods import is_supported
from dmxlite.algorithms.timeseries.wild_values import sum_of_jumps
from dmxlite.algorithms.timeseries.windows import Windows, width_for
from dmxlite.cases.series.panels import Panel
from dmxlite.cases.validation import require, require_counts, require_rising, require_shape
from dmxlite.common.arrays import Floats, Indices, Mask
from dmxlite.limits import LONGEST_PERIOD, MOST_SLICES
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

_FEWEST_VALUES = 8  # To join a pool, and before the origin of a back-test.
_FEWEST_REPEATS = 6  # Values of a second cycle.
RECENT = 120  # The values by which a series is judged slow.
_SLOW_ZEROS = 0.25  # The share of a slow seller's recent values that are 0,
_LUMPY = 2.0  # or the ratio of their mean to their median.
_FEW_RESTARTS, _STEADY_RUN = 2.5, 6
_TESTS_WANTED, _FEWEST_ORIGINS, _MOST_ORIGINS = 900, 3, 12
# The powers of a member's error, in its pool and in one series, that its weight is divided by.
_POOL_POWER, _SERIES_POWER = 5.0, 1.4
_HINDSIGHT = 130.0  # The share by which a coefficient flatters ARIMA, times the squared length.
REGRESSION = "Shared Regression"
# Each member's odds before any back-test.
_ODDS = {
    REGRESSION: 1.0,
    "Half Trend": 1.3,
    "Whole Trend": 0.5,
    "Usual Cycle": 1.0,
    "Shifted Cycle": 0.6,
    "Last Cycle": 1.0,
    "Intermittent Demand": 3.0,
    "Steady Intermittent Demand": 1.0,
}
_CELLS_PER_CALL = 2**16
# Runs of a pool's series, each with what the members after ARIMA have read from them.
Projections: TypeAlias = list[tuple[slice, list[Projection]]]


@dataclass(frozen=True, eq=False)
class Pool:
    """Some series that are alike, with each one's weights for the members that suit them."""

    series: Indices
    periods: tuple[int, ...]  # From the shortest.
    is_slow: bool
    single_cycle: int  # A cycle of the calendar that they hold only once, or 0.
    regression: LagRegression
    weights: Floats  # [series, member], with ARIMA first. Each row adds up to 1.
    calibration: Calibration

    @property
    def members(self) -> dict[str, Member]:
        """The members after ARIMA, by name."""
        simple = members_for(bool(self.periods), self.is_slow, self.single_cycle)
        return {REGRESSION: self.regression} | simple

    def projections(self, panel: Panel, monitor: Monitor) -> Projections:
        """Let the members after ARIMA read each series up to its end."""

        def read(part: slice) -> tuple[slice, list[Projection]]:
            monitor.check()
            windows = self._windows(panel, self.series[part])
            return part, [member(windows, self.periods) for member in self.members.values()]

        width = width_for(max(self.periods, default=1))
        return list(ordered_map(read, _parts(len(self.series), width)))

    def forecast(
        self,
        panel: Panel,
        projections: Projections,
        known: Floats,
        of_arima: Floats,
        limits: Floats,
        monitor: Monitor,
    ) -> tuple[Floats, Floats]:
        """Return the blend in place of the NaNs of `known`, and the members' variance about it.

        `known` and ARIMA's means are [series of the pool, step], and `limits` has their lowest and
        highest values.
        """
        others, variances = np.empty((2, *known.shape))
        for part, own in projections:
            monitor.check()
            others[part], variances[part] = self._blend(own, part, limits[:, part])
        given = np.flatnonzero(~np.isnan(known).all(axis=1))

        def run(part: slice) -> None:
            rows = given[part]
            others[rows], variances[rows] = self._after_points(
                panel, rows, known[rows], limits[:, rows], monitor
            )

        width = width_for(max(self.periods, default=1)) + known.shape[1]
        list(ordered_map(run, _parts(len(given), width)))
        weights, departures = self.weights[:, :1], of_arima.clip(*limits) - others
        return others + weights * departures, (1 - weights) * (variances + weights * departures**2)

    def _windows(self, panel: Panel, series: Indices) -> Windows:
        cycle, bounds = max(self.periods, default=1), panel.offsets[[series, series + 1]]
        return Windows.of(panel.values, bounds[0], bounds[1], width_for(cycle), cycle)

    def _blend(
        self, projections: Sequence[Projection], rows: Indices | slice, limits: Floats
    ) -> tuple[Floats, Floats]:
        """Return the mean and the variance of the members after ARIMA, each as [row, step]."""
        means = np.empty((len(projections), *limits.shape[1:]))
        for own, projection in zip(means, projections, strict=True):
            np.fmin(np.fmax(projection(limits.shape[2]), limits[0], out=own), limits[1], out=own)
        weights = self.weights[rows, 1:]
        shares = weights / weights.sum(axis=1, keepdims=True)
        blend = np.einsum("rm,mrs->rs", shares, means)
        if not np.isfinite(blend).all():
            blend = np.nan_to_num(blend)
        means -= blend
        return blend, np.einsum("rm,mrs->rs", shares, np.square(means, out=means))

    def _after_points(
        self, panel: Panel, chosen: Indices, known: Floats, limits: Floats, monitor: Monitor
    ) -> tuple[Floats, Floats]:
        """Return `_blend` for some of the pool's series, which have new points in `known`."""
        past, counts = self._windows(panel, self.series[chosen])
        width, members = past.shape[1], self.members.values()
        values, variances = np.hstack([past, known]), np.zeros(known.shape)
        # Each turn forecasts the next run of unknown steps, from all that comes before it.
        while len(rows := np.flatnonzero((is_open := np.isnan(values[:, width:])).any(axis=1))):
            monitor.check()
            firsts = is_open[rows].argmax(axis=1)[:, None]
            is_run = is_open[rows] & (np.cumsum(~is_open[rows], axis=1) == firsts)
            windows = Windows(
                values[rows[:, None], firsts + np.arange(width)],
                np.minimum(counts[rows] + firsts[:, 0], width),
            )
            within, steps = np.nonzero(is_run)
            ahead, owners = steps - firsts[within, 0], rows[within]
            reach = np.minimum(firsts + np.arange(ahead.max() + 1), known.shape[1] - 1)
            projections = [member(windows, self.periods) for member in members]
            blend, spread = self._blend(projections, chosen[rows], limits[:, rows[:, None], reach])
            values[owners, width + steps] = blend[within, ahead]
            variances[owners, steps] = spread[within, ahead]
        return values[:, width:], variances

    def validate(self, panel: Panel) -> None:
        """Raise ValueError unless the pool fits the panel."""
        count, calibration, cycle = len(self.series), self.calibration, max(self.periods, default=1)
        require_rising(self.series, len(panel))
        require(count and all(1 < period <= LONGEST_PERIOD for period in self.periods))
        require(list(self.periods) == sorted(self.periods))
        require(panel.lengths[self.series].min() >= max(2 * cycle, _FEWEST_VALUES))
        require(0 <= self.single_cycle < min(panel.lengths[self.series].min(), width_for(cycle)))
        require(self.regression.weights.ndim == 1)
        require(0 < len(self.regression.weights) <= width_for(cycle))
        require_counts((count, len(self.members) + 1), self.weights)
        require_counts((count,), calibration.stretches, calibration.sizes)
        require_shape(SCORES.shape, calibration.shape)
        require(0 < calibration.horizon <= LONGEST_PERIOD)


def fit_pools(
    panel: Panel,
    periods: Sequence[Sequence[int]],
    arimas: Sequence[Arima | None],
    arima_odds: float,
    monitor: Monitor,
) -> tuple[Pool, ...]:
    """Sort the series into pools, and back-test each pool's members.

    `panel` is scaled, and has neither gaps nor wild values. `arima_odds` is the weight of ARIMA
    against each other member before any back-test.
    """
    alike, is_slow = defaultdict(list), slow_sellers(panel)
    for series, arima in enumerate(arimas):
        if not (arima and arima.deviation > 0 and panel.lengths[series] >= _FEWEST_VALUES):
            continue
        if is_slow[series] or not _has_shifted(panel[series], periods[series]):
            column = series % len(panel.names.columns)
            own_periods, slow = tuple(sorted(periods[series])), bool(is_slow[series])
            single = 0 if own_periods or slow else _single_cycle(panel, series)
            alike[column, own_periods, slow, single].append(series)
    pools = []
    for (_, shared, slow, single), own in monitor.tracked(
        "back-testing", alike.items(), len(alike)
    ):
        models = [arima for series in own if (arima := arimas[series])]
        back_test = _BackTest(panel, np.array(own), shared, slow, single, models, monitor)
        pools.append(back_test.pool(arima_odds))
    return tuple(pools)


def slow_sellers(panel: Panel) -> Mask:
    """Return which series have lately been 0 often, or sold mostly in bursts."""
    ages = np.repeat(panel.offsets[1:], panel.lengths) - np.arange(len(panel.values))
    is_recent, is_zero = ages <= RECENT, panel.values == 0
    counts = np.clip(panel.lengths, 1, RECENT)

    def mean(values: Floats | Mask) -> Floats:
        return np.asarray(panel.reduced(np.add, np.where(is_recent, values, 0.0)) / counts)

    is_small = _LUMPY * panel.values < np.repeat(mean(panel.values), panel.lengths)
    is_lumpy = (mean(is_small) > 0.5) & (mean(panel.values < 0) == 0)
    # A series that has only grown is small for half of its history too.
    changes = np.abs(np.diff(panel.values, prepend=panel.values[:1]))
    changes[panel.offsets[:-1][panel.lengths > 0]] = 0
    is_lumpy &= 2 * mean(changes) > mean(panel.values)
    # The zeros before a launch, or of one closure, make no slow seller.
    restarts = mean((changes == panel.values) & ~is_zero) * counts
    has_resumed = (restarts < _FEW_RESTARTS) & (mean(is_zero & (ages <= _STEADY_RUN)) == 0)
    return np.asarray(((mean(is_zero) >= _SLOW_ZEROS) & ~has_resumed) | is_lumpy)


def _single_cycle(panel: Panel, series: int) -> int:
    """Return the calendar's cycle if the series is too short for it to be a period; or else 0.

    The series must still have enough of a second cycle to back-test the first on.
    """
    cycle, length = round(min(panel.timeline.cycles, default=0)), panel.lengths[series]
    is_testable = cycle < width_for(1) and length >= cycle + max(cycle // 5, _FEWEST_REPEATS)
    return cycle if is_testable and not is_supported(cycle, length) else 0


def _has_shifted(values: Floats, periods: Sequence[int]) -> bool:
    """Whether the level has lately jumped. The members would take that for a trend, or undo it."""
    recent = values[-width_for(max(periods, default=1)) :]
    jumps = abs(sum_of_jumps(recent[1:] - recent[:-1]))
    return bool(jumps and 2 * min(jumps, abs(recent[-1] - recent[0])) > np.ptp(recent))


def _parts(row_count: int, width: int) -> Iterator[slice]:
    size = max(1, _CELLS_PER_CALL // width)
    return (slice(first, first + size) for first in range(0, row_count, size))


@dataclass(frozen=True)
class _BackTest:
    """Forecasts a pool's series from earlier origins, and weighs the members by their errors."""

    panel: Panel
    series: Indices
    periods: tuple[int, ...]
    is_slow: bool
    single_cycle: int
    arimas: Sequence[Arima]
    monitor: Monitor

    @property
    def _members(self) -> dict[str, Member]:
        return members_for(bool(self.periods), self.is_slow, self.single_cycle)

    def pool(self, arima_odds: float) -> Pool:
        panel, series, cycle = self.panel, self.series, max(self.periods, default=1)
        lengths, stops = panel.lengths[series], panel.offsets[series + 1]
        fewest = max(2 * cycle, self.single_cycle + 2, _FEWEST_VALUES)
        spare = np.minimum(lengths - fewest, lengths // 2)
        horizon, cuts = self._origins(int(np.median(lengths)), int(spare.max()))
        regression, *earlier = fit_lag_regressions(
            panel, series, self.periods, [0, *cuts.tolist()], not self.is_slow
        )
        is_tested = cuts[:, None] <= spare
        forecasts, deviations = self._forecasts(cuts, is_tested, horizon, earlier)
        places = (stops - cuts[:, None])[:, :, None] + np.arange(horizon)
        # Later origins count for more, as they are more like the future.
        counted = (is_tested[:, :, None] & (places < stops[:, None])) / (
            1 + cuts[:, None, None] / (2 * horizon)
        )
        errors = (panel.values[np.where(counted > 0, places, 0)] - forecasts) * (counted > 0)

        names = REGRESSION, *self._members
        odds = np.array([1 if self.is_slow else arima_odds, *(_ODDS[name] for name in names)])
        weights = self._weights(errors, counted, odds)
        blended, means = (
            np.einsum("mosh,sm->osh", table, weights) for table in (errors, forecasts)
        )
        span = max(cycle, 2 * horizon)
        recent = Windows.of(panel.values, stops - lengths, stops, span, cycle).values
        sizes = recent.mean(axis=1) * (recent.min(axis=1) >= 0)
        calibration = calibrated(
            blended / deviations, means, counted, sizes, lengths.clip(max=MOST_SLICES)
        )
        kind = self.periods, self.is_slow, self.single_cycle
        return Pool(series, *kind, regression, weights, calibration)

    def _origins(self, length: int, most: int) -> tuple[int, Indices]:
        """Return how many steps to test, and how many values each origin leaves out."""
        shortest = self.periods[0] if self.periods else 1
        usual = 4 * shortest if 4 < shortest < 10 else min(2 * shortest, 48)
        horizon = max(min(max(usual, 8), length // 6), 2)
        count = min(max(_TESTS_WANTED // len(self.series), _FEWEST_ORIGINS), _MOST_ORIGINS)
        last = min(horizon * (1 + count / 3), most)
        cuts = np.unique(np.linspace(min(horizon, last) / 2, last, count).round().astype(np.int64))
        return horizon, cuts[cuts > 0]

    def _forecasts(
        self, cuts: Indices, is_tested: Mask, horizon: int, regressions: Sequence[LagRegression]
    ) -> tuple[Floats, Floats]:
        """Return the forecasts as [member, origin, series, step], and ARIMA's deviations.

        ARIMA keeps the coefficients of the whole history, since fitting is most of a training.
        """
        panel, periods, cycle = self.panel, self.periods, max(self.periods, default=1)
        members, width = self._members.values(), width_for(cycle)
        shape = len(self.series), horizon
        forecasts = np.zeros((len(members) + 2, len(cuts), *shape))
        starts, left_out = panel.offsets[self.series], cuts[:, None] * is_tested
        stops = panel.offsets[self.series + 1] - left_out
        unknown, ahead = np.full(shape, np.nan), np.tile(np.arange(horizon), (shape[0], 1))
        arimas, most = PackedArimas.of(self.arimas, self.series, panel), left_out.max(0, initial=0)
        # The filters go through the history once, from the earliest origin to the latest.
        for origin, cut in reversed(list(enumerate(cuts.tolist()))):
            arimas = arimas.caught_up(panel, self.monitor, np.minimum(cut, most))
            forecasts[0, origin] = arimas.forecast(panel, unknown, self.monitor)

        def run(part: slice) -> None:
            self.monitor.check()
            firsts = np.tile(starts[part], len(cuts))
            windows = Windows.of(panel.values, firsts, stops[:, part].ravel(), width, cycle)
            by_origin = (field.reshape(len(cuts), -1, *field.shape[1:]) for field in windows)
            for origin, (values, counts) in enumerate(zip(*by_origin, strict=True)):
                projection = regressions[origin](Windows(values, counts), periods)
                forecasts[1, origin, part] = projection(horizon)
            for position, member in enumerate(members, start=2):
                means = member(windows, periods)(horizon)
                forecasts[position, :, part] = means.reshape(len(cuts), -1, horizon)

        if len(cuts):
            list(ordered_map(run, _parts(len(self.series), width * len(cuts))))
        return forecasts, arimas.deviations_at(ahead, self.monitor)

    def _weights(self, errors: Floats, counted: Floats, odds: Floats) -> Floats:
        """Weigh the members by their errors in each series and in the whole pool.

        A slow seller is judged by squared errors, as absolute ones are least for forecasts of 0.
        """
        power, is_tested = 1 + self.is_slow, counted.any(axis=(0, 2))
        losses = np.log(np.einsum("mosh,osh->sm", np.abs(errors) ** power, counted) + 1e-30) / power
        # ARIMA's coefficients have seen the values that it is tested on.
        counts = np.array([arima.coefficient_count + 1 for arima in self.arimas])
        lengths = np.minimum(self.panel.lengths[self.series], MOST_SLICES)
        losses[:, 0] += _HINDSIGHT * counts / lengths**2 * is_tested
        losses = np.minimum(losses - losses.min(axis=1, keepdims=True), 3)
        losses += losses**2 / 2  # A member that is far worse than the best gets next to nothing.
        shared = losses.sum(axis=0) / (np.count_nonzero(is_tested) + 3)
        weights = odds * np.exp(-_POOL_POWER * shared - _SERIES_POWER * losses)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))
