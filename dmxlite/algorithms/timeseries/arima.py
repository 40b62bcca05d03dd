"""Chooses and fits a seasonal ARIMA model for one series.

The series is differenced until it is stationary, and the ARMA orders are then searched stepwise.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from dmxlite.algorithms.timeseries.declaration import MOST_ORDER, TimeSeriesParameters
from dmxlite.algorithms.timeseries.kernels import AR, MA, fit_best, polynomial
from dmxlite.algorithms.timeseries.periods import spread_of
from dmxlite.algorithms.timeseries.stationarity import (
    differenced,
    differencing,
    plain_differences,
    seasonal_differences,
)
from dmxlite.common.arrays import Floats, Indices
from dmxlite.runtime.monitor import Monitor

# p and q for each period in turn, then 1 if there is a mean.
Orders: TypeAlias = tuple[int, ...]
_ROUGHLY, _CLOSELY = 0.03, 1e-5  # The least fall in deviance that is worth another iteration.
_LONG = 250
# How many more steps like its last a candidate is given to catch up with the best. This loses
# nothing in back-tests of short series. In long ones, the true orders can be slow to show.
_HOPE = 2.0
_NEAR_A_WALK = 0.95
_CANCELS_A_DIFFERENCE = 0.99
_ROUNDING = 1e-14  # Of values that are scaled to about 1.


@dataclass(frozen=True)
class ArimaFactor:
    """The part of an ARIMA model that belongs to one period.

    `ar` and `ma` are partial autocorrelations, not coefficients.
    """

    period: int
    ar: tuple[float, ...]
    differences: int
    ma: tuple[float, ...]

    def coefficients(self, side: int) -> list[float]:
        """Return the AR side's φ or the MA side's θ, as in `x[t] = Σ φ x + e[t] + Σ θ e`."""
        terms = polynomial(*_as_arrays([replace(self, period=1)]), side)[1:]
        return list((terms if side == MA else -terms).tolist())


@dataclass(frozen=True, eq=False)
class Arima:
    """One series' fitted ARIMA model, which is a product of factors."""

    factors: tuple[ArimaFactor, ...]  # The first has period 1.
    mean: float  # Of the differenced series.
    deviation: float  # Of a shock.
    deviance: float
    support: int  # The differenced values that it was fitted to.
    coefficient_count: int

    @cached_property
    def polynomials(self) -> tuple[Floats, Floats, Floats]:
        """The lag polynomials of the differences, of the AR side and of the MA side."""
        periods, orders = zip(
            *((factor.period, factor.differences) for factor in self.factors), strict=True
        )
        model = _as_arrays(self.factors)
        return differencing(periods, orders), polynomial(*model, AR), polynomial(*model, MA)


def fit_arima(
    values: Floats, periods: Sequence[int], parameters: TimeSeriesParameters, monitor: Monitor
) -> Arima:
    """Fit the best ARIMA model to a scaled series, choosing the orders that are not set."""
    seasonal = seasonal_differences(values, periods)

    def fit(order: int) -> Arima:
        return _fit(values, [1, *periods], [order, *seasonal], parameters, monitor)

    if parameters.arima_difference_order >= 0:
        return fit(parameters.arima_difference_order)
    most = 2 - sum(seasonal)
    order = plain_differences(differenced(values, periods, seasonal), most)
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
    """Difference the series as given for each period, and fit the best ARMA orders to the rest."""
    changes = differenced(values, periods, differences)
    total = sum(differences)
    allowed = _plain_orders(parameters, len(changes))
    allowed += [range(2)] * (2 * len(periods) - 2)
    allowed.append(range(1 if total == 0 else 0, 2 if total < 2 else 1))
    centre = changes[-1] if total == 0 else 0.0
    changes = changes - centre
    spread = spread_of(changes)
    if is_exact := spread <= _ROUNDING:
        allowed = [orders[:1] for orders in allowed[:-1]] + [allowed[-1][-1:]]
        spread = max(abs(float(changes[-1])), _ROUNDING)
    best = _search_orders(changes / spread, periods, tuple(allowed), monitor)

    *sides, mean = (
        tuple(row[:count]) for row, count in zip(best.slots.tolist(), best.orders, strict=True)
    )
    factors = map(ArimaFactor, periods, sides[::2], differences, sides[1::2])
    deviation = math.sqrt(best.variance) * spread
    return Arima(
        factors=tuple(
            factor
            for factor in factors
            if factor.period == 1 or factor.ar or factor.differences or factor.ma
        ),
        mean=float(centre + sum(mean) * spread),
        deviation=0.0 if is_exact and deviation <= 2 * _ROUNDING else deviation,
        deviance=best.deviance + 2 * len(changes) * math.log(spread),
        support=len(changes),
        coefficient_count=sum(best.orders),
    )


def _plain_orders(parameters: TimeSeriesParameters, length: int) -> list[range]:
    """Return the non-seasonal p and q to try.

    Orders that the user set are lowered until each term has two values, or the fit would seem to be
    exact.
    """
    given = [parameters.arima_ar_order, parameters.arima_ma_order]
    while sum(max(order, 0) for order in given) > length // 2:
        given[given.index(max(given))] -= 1
    return [range(MOST_ORDER + 1) if order < 0 else range(order, order + 1) for order in given]


def _as_arrays(factors: Sequence[ArimaFactor]) -> tuple[Indices, Indices, Floats]:
    """Return the factors' periods, orders and parameters, as the kernels take them."""
    periods = np.array([factor.period for factor in factors])
    orders = np.array([(len(factor.ar), len(factor.ma)) for factor in factors])
    partials = np.array([partial for factor in factors for partial in (*factor.ar, *factor.ma)])
    return periods, orders, partials


def _has_root(factor: ArimaFactor, side: int, beyond: float) -> bool:
    """Whether one side has a term `1 - rB` with r between `beyond` and 1."""
    if not (factor.ar, factor.ma)[side]:
        return False
    terms = polynomial(*_as_arrays([factor]), side).tolist()
    return bool(sum(term / beyond**power for power, term in enumerate(terms)) < 0)


class _Candidate(NamedTuple):
    """One choice of orders, with the parameters fitted for it."""

    orders: Orders
    slots: Floats  # A row of parameters for each of `orders`, and zeros after those that it uses.
    deviance: float
    variance: float


def _search_orders(
    values: Floats, periods: Sequence[int], allowed: tuple[range, ...], monitor: Monitor
) -> _Candidate:
    """Find the best orders by moving to a better neighbour until there is none.

    `values` has a deviation of about 1. Each order stays within its range in `allowed`.
    """
    length, cycles, slots = len(values), np.array(periods), np.zeros((len(allowed), MOST_ORDER + 1))
    slots[-1, 0] = values.sum() / length
    # AICc forecasts short series best, and BIC finds the true orders of long ones.
    cost, most = max(2.0, math.log(length) * min(1, length / _LONG)), length // 3
    best, *others = _starts(allowed, length >= _LONG)
    fit, hope = partial(fit_best, values, cycles), math.inf if length >= _LONG else _HOPE
    fresh = [best, *(orders for orders in others if sum(orders) <= most)]
    score, tried = math.inf, set[Orders]()
    while fresh:
        monitor.check()
        row, score, _, _ = fit(np.array(fresh), slots, _ROUGHLY, hope, cost, score)
        if row < 0:
            break
        best = fresh[row]
        tried.update(fresh)
        fresh = [
            orders
            for orders in _neighbours(best, allowed)
            if orders not in tried and sum(orders) <= most
        ]
    *_, deviance, variance = fit(np.array([best]), slots, _CLOSELY, hope, cost, math.inf)
    return _Candidate(best, slots, deviance, variance * length / max(length - sum(best), 1))


@cache
def _starts(allowed: tuple[range, ...], is_long: bool) -> list[Orders]:
    """List the orders that the search starts from, as far as they are allowed.

    Some are large, because small ones cannot reach a cycle or a distant lag one step at a time.
    """
    *sides, with_mean = allowed
    seasons = len(sides) // 2 - 1
    starts = [pair * (seasons + 1) for pair in ((0, 0), (1, 0), (0, 1), (1, 1))]
    starts += [(order, 0, *(1, 0) * seasons) for order in ((2, 4, 6) if is_long else (2,))]
    within = (
        [order if order in side else side[0] for order, side in zip(start, sides, strict=True)]
        for start in starts
    )
    return list(dict.fromkeys((*orders, with_mean[-1]) for orders in within))


@lru_cache(maxsize=4096)
def _neighbours(orders: Orders, allowed: tuple[range, ...]) -> list[Orders]:
    """List the orders one step away: one order moves by 1, or a factor's p and q together do."""
    found = []
    for place, move in product(range(len(orders)), (-1, 1)):
        if (order := orders[place] + move) in allowed[place]:
            found.append((*orders[:place], order, *orders[place + 1 :]))
            is_p = place % 2 == 0 and place + 1 < len(orders)
            if is_p and (q := orders[place + 1] + move) in allowed[place + 1]:
                found.append((*orders[:place], order, q, *orders[place + 2 :]))
    return found
