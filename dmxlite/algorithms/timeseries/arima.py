"""Seasonal ARIMA for one series: choosing and fitting it, and forecasting from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dmxlite.algorithms.timeseries.declaration import MOST_ORDER, TimeSeriesParameters
from dmxlite.algorithms.timeseries.differences import (
    differencing,
    plain_differences,
    seasonal_differences,
    spread_of,
)
from dmxlite.algorithms.timeseries.likelihood import AR, MA, polynomial
from dmxlite.algorithms.timeseries.orders import search_orders
from dmxlite.cases.arrays import Floats
from dmxlite.runtime.monitor import Monitor

_NEAR_A_WALK = 0.95
_CANCELS_A_DIFFERENCE = 0.99
_ROUNDING = 1e-14  # Of values that are scaled to about 1.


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
