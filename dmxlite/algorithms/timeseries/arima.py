"""The ARIMA models of all series as arrays, and their forecasts.

Seasonal ARIMA for one series: choosing and fitting it, and forecasting from it.

The stepwise search for the ARMA orders of a stationary series.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial
from itertools import product
from operator import attrgetter
from typing import NamedTuple, TypeAlias

import numpy as np

from dmxlite.algorithms.timeseries.declaration import MOST_ORDER, TimeSeriesParameters
from dmxlite.algorithms.timeseries.kernels import AR, MA, fit_each, polynomial, run_each
from dmxlite.algorithms.timeseries.periods import (
    differencing,
    plain_differences,
    seasonal_differences,
    spread_of,
)
from dmxlite.cases.series.panels import Panel
from dmxlite.common.arrays import Floats, Indices, offsets_of
from dmxlite.limits import MOST_SLICES
from dmxlite.runtime.kernels import kernel
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

# p and q for each period in turn, then 1 if there is a mean.
Orders: TypeAlias = tuple[int, ...]
_ROUGHLY, _CLOSELY = 0.03, 1e-5  # The least fall in deviance that is worth another iteration.
_LONG = 250
_NEAR_A_WALK = 0.95
_CANCELS_A_DIFFERENCE = 0.99
_ROUNDING = 1e-14  # Of values that are scaled to about 1.
_PRODUCTS_PER_CALL = 2**20


class Candidate(NamedTuple):
    score: float  # Lower is better.
    orders: Orders
    slots: Floats  # A row of parameters for each of `orders`, and zeros after those that it uses.
    deviance: float
    variance: float


def search_orders(
    values: Floats, periods: Sequence[int], allowed: tuple[range, ...], monitor: Monitor
) -> Candidate:
    """`values` has a spread of about 1. Each order stays within its range in `allowed`."""
    best_of = partial(_best_of, values, np.array(periods))
    slots = np.zeros((len(allowed), MOST_ORDER + 1))
    slots[-1, 0] = values.sum() / len(values)
    simplest, *others = _starts(allowed, len(values) >= _LONG)
    most = len(values) // 3
    tried = [simplest, *(each for each in others if sum(each) <= most)]
    best = best_of(tried, slots, _ROUGHLY)
    while fresh := [
        each
        for each in _neighbours(best.orders, allowed)
        if sum(each) <= most and each not in tried
    ]:
        monitor.check()
        tried += fresh
        best = min(best, best_of(fresh, best.slots, _ROUGHLY), key=attrgetter("score"))
    return best_of([best.orders], best.slots, _CLOSELY)


def _best_of(
    values: Floats, periods: Indices, candidates: Sequence[Orders], start: Floats, tolerance: float
) -> Candidate:
    slots, results = start[None].repeat(len(candidates), axis=0), np.empty((len(candidates), 2))
    fit_each(values, periods, np.array(candidates), slots, tolerance, results)
    length = len(values)
    # AICc forecasts short series best, and BIC finds the true orders of long ones.
    cost = max(2, math.log(length) * min(1, length / _LONG)) * length
    scores = [
        deviance + cost * (count + 1) / max(length - count - 2, 0.5)
        if deviance < math.inf
        else math.inf
        for count, deviance in zip(map(sum, candidates), results[:, 0].tolist(), strict=True)
    ]
    best = scores.index(min(scores))
    deviance, variance = results[best].tolist()
    unbiased = variance * length / max(length - sum(candidates[best]), 1)
    return Candidate(scores[best], candidates[best], slots[best], deviance, unbiased)


@cache
def _starts(allowed: tuple[range, ...], is_long: bool) -> list[Orders]:
    """As far as they are allowed. A cycle or a distant lag is out of reach from the small ones."""
    *sides, with_mean = allowed
    seasons = len(sides) // 2 - 1
    starts = [pair * (seasons + 1) for pair in ((0, 0), (1, 0), (0, 1), (1, 1))]
    starts += [(order, 0, *(1, 0) * seasons) for order in ((2, 4, 6) if is_long else (2,))]
    within = (
        [order if order in each else each[0] for order, each in zip(start, sides, strict=True)]
        for start in starts
    )
    return list(dict.fromkeys((*orders, with_mean[-1]) for orders in within))


@lru_cache(maxsize=4096)
def _neighbours(orders: Orders, allowed: tuple[range, ...]) -> list[Orders]:
    """One order a step up or down, or a factor's p and q together."""
    found = []
    for at, move in product(range(len(orders)), (-1, 1)):
        if (order := orders[at] + move) in allowed[at]:
            found.append((*orders[:at], order, *orders[at + 1 :]))
            is_p = at % 2 == 0 and at + 1 < len(orders)
            if is_p and (q := orders[at + 1] + move) in allowed[at + 1]:
                found.append((*orders[:at], order, q, *orders[at + 2 :]))
    return found


@dataclass(frozen=True)
class ArimaFactor:
    """What one period adds. `ar` and `ma` are partial autocorrelations."""

    period: int
    ar: tuple[float, ...]
    differences: int
    ma: tuple[float, ...]

    def coefficients(self, side: int) -> list[float]:
        """φ or θ, as in `x[t] = Σ φ x + e[t] + Σ θ e`."""
        terms = _product([replace(self, period=1)], side)[1:]
        return list((terms if side == MA else -terms).tolist())


@dataclass(frozen=True, eq=False)
class Arima:
    factors: tuple[ArimaFactor, ...]  # The first has period 1.
    mean: float  # Of the differenced series.
    deviation: float  # Of a shock.
    deviance: float
    support: int  # The differenced values that it was fitted to.
    coefficient_count: int

    @cached_property
    def polynomials(self) -> tuple[Floats, Floats, Floats]:
        """Of the differences, the AR side and the MA side."""
        periods, orders = zip(
            *((each.period, each.differences) for each in self.factors), strict=True
        )
        return differencing(periods, orders), _product(self.factors, AR), _product(self.factors, MA)


def fit_arima(
    values: Floats, periods: Sequence[int], parameters: TimeSeriesParameters, monitor: Monitor
) -> Arima:
    seasonal = seasonal_differences(values, periods)

    def fit(order: int) -> Arima:
        return _fit(values, [1, *periods], [order, *seasonal], parameters, monitor)

    if parameters.arima_difference_order >= 0:
        return fit(parameters.arima_difference_order)
    most = 2 - sum(seasonal)
    order = plain_differences(np.convolve(values, differencing(periods, seasonal), "valid"), most)
    model = fit(order)
    # The test can be wrong either way, and then a root of the fitted model shows it.
    plain = model.factors[0]
    if order < most and _has_root(plain, AR, _NEAR_A_WALK):
        return fit(order + 1)
    if order and not model.mean and _has_root(plain, MA, _CANCELS_A_DIFFERENCE):
        return fit(order - 1)
    return model


def _fit(
    values: Floats,
    periods: Sequence[int],
    differences: Sequence[int],
    parameters: TimeSeriesParameters,
    monitor: Monitor,
) -> Arima:
    changes = np.convolve(values, differencing(periods, differences), "valid")
    total = sum(differences)
    allowed = _plain_orders(parameters, len(changes))
    allowed += [range(2)] * (2 * len(periods) - 2)
    allowed.append(range(1 if total == 0 else 0, 2 if total < 2 else 1))
    centre = changes[-1] if total == 0 else 0.0
    changes -= centre
    spread = spread_of(changes)
    if is_exact := spread <= _ROUNDING:
        allowed = [each[:1] for each in allowed[:-1]] + [allowed[-1][-1:]]
        spread = max(abs(float(changes[-1])), _ROUNDING)
    best = search_orders(changes / spread, periods, tuple(allowed), monitor)

    *sides, mean = (
        tuple(row[:count]) for row, count in zip(best.slots.tolist(), best.orders, strict=True)
    )
    factors = map(ArimaFactor, periods, sides[::2], differences, sides[1::2])
    deviation = math.sqrt(best.variance) * spread
    return Arima(
        factors=tuple(
            each for each in factors if each.period == 1 or each.ar or each.differences or each.ma
        ),
        mean=float(centre + sum(mean) * spread),
        deviation=0.0 if is_exact and deviation <= 2 * _ROUNDING else deviation,
        deviance=best.deviance + 2 * len(changes) * math.log(spread),
        support=len(changes),
        coefficient_count=sum(best.orders),
    )


def _plain_orders(parameters: TimeSeriesParameters, length: int) -> list[range]:
    """The p and q to try. Given ones get two values each, or the fit would seem to be exact."""
    given = [parameters.arima_ar_order, parameters.arima_ma_order]
    while sum(max(order, 0) for order in given) > length // 2:
        given[given.index(max(given))] -= 1
    return [range(MOST_ORDER + 1) if order < 0 else range(order, order + 1) for order in given]


def _product(factors: Sequence[ArimaFactor], side: int) -> Floats:
    periods = np.array([each.period for each in factors])
    orders = np.array([(len(each.ar), len(each.ma)) for each in factors])
    partials = np.array([partial for each in factors for partial in (*each.ar, *each.ma)])
    return polynomial(periods, orders, partials, side)


def _has_root(factor: ArimaFactor, side: int, beyond: float) -> bool:
    """Whether one side has a term `1 - rB` with r between `beyond` and 1."""
    terms = _product([factor], side).tolist()
    return bool(sum(term / beyond**power for power, term in enumerate(terms)) < 0)


class Filters(NamedTuple):
    """Of the series that have an ARIMA model."""

    series: Indices
    means: Floats
    deviations: Floats
    offsets: Indices  # Each model has three polynomials, as `Arima` lists them.
    terms: Floats

    @staticmethod
    def of(models: Sequence[Arima | None]) -> "Filters":
        fitted = {series: model for series, model in enumerate(models) if model}
        polynomials = [each for model in fitted.values() for each in model.polynomials]
        return Filters(
            np.array(list(fitted), dtype=np.int64),
            np.array([model.mean for model in fitted.values()], dtype=np.float64),
            np.array([model.deviation for model in fitted.values()], dtype=np.float64),
            offsets_of(np.array([len(each) for each in polynomials], dtype=np.int64)),
            np.concatenate([np.zeros(0), *polynomials]),
        )

    def forecast(
        self, panel: Panel, known: Floats, ahead: Indices, monitor: Monitor
    ) -> tuple[Floats, Floats]:
        """`known`, [model, step], with its NaNs filled; and the deviations.

        `ahead` is how many forecasts stand between each step and the last value given.
        """
        means, deviations = known.copy(), np.empty(known.shape)
        stops = panel.offsets[self.series + 1]
        starts = np.maximum(panel.offsets[self.series], stops - MOST_SLICES)
        costs = (stops - starts + known.shape[1]) * np.diff(self.offsets[::3])
        size = max(1, _PRODUCTS_PER_CALL // int(costs.max(initial=1)))

        def run(first: int) -> None:
            part, models = slice(first, first + size), (self.offsets[3 * first :], self.terms)
            run_each(
                panel.values, starts[part], stops[part], self.means[part], *models, means[part]
            )
            _spread(*models, self.deviations[part], ahead[part], deviations[part])

        for _ in ordered_map(run, range(0, len(means), size)):
            monitor.check()
        return means, deviations


@kernel
def _spread(
    offsets: Indices, terms: Floats, of_shocks: Floats, ahead: Indices, deviations: Floats
) -> None:
    """A shock's deviation, times the root of the running sum of its squared impulse response."""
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
