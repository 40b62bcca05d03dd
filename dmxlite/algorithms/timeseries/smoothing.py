"""Exponential smoothing with a damped trend, and Theta, for one seasonally adjusted series.

Levels, trends and seasonal indices are worked out from the values at each forecast, so a model
holds only its smoothing weights.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from dmxlite.algorithms.timeseries.periods import classical_pattern
from dmxlite.algorithms.timeseries.wild_values import sum_of_jumps
from dmxlite.common.arrays import Floats, Indices
from dmxlite.runtime.kernels import kernel

_LEVEL_WEIGHTS = (0.01, 0.03, 0.06, 0.1, 0.15, 0.2, 0.27, 0.35, 0.45, 0.55, 0.7, 0.85, 1.0)
# A row for each choice of the level's weight, the trend's share of it, and the damping.
_LEVEL_ONLY = np.array([(weight, 0.0, 0.0) for weight in _LEVEL_WEIGHTS])
_TRENDS = (0.02, 0.06, 0.15, 0.4), (0.85, 0.93, 0.98)
_TRENDED = np.vstack([_LEVEL_ONLY, list(product(_LEVEL_WEIGHTS, *_TRENDS))])
_THETA_LINE = 0.7  # The classical method keeps half of the line; this measures better.
# In deviance.
_COST_OF_A_TREND = 8
_COST_OF_THE_WHOLE_LINE = 6


@dataclass(frozen=True)
class Smoother:
    """The weights of one exponential smoothing model."""

    level_weight: float
    trend_share: float
    damping: float
    line_share: float  # How much of the series' least-squares line continues undamped.
    deviation: float  # Of a one-step error, seasonally adjusted.

    def forecast(self, adjusted: Floats, known: int, ahead: Indices) -> tuple[Floats, Floats]:
        """Return the values after the first `known`, with NaNs forecast, and their deviations."""
        line = self.line_share * _line(adjusted, known)
        values = adjusted - line
        _smooth(values, known, self.level_weight, self.trend_share, self.damping)
        dampings = np.cumsum(self.damping ** np.arange(len(values) - known)) - 1
        response = self.level_weight * (1 + self.trend_share * dampings)
        response[0] = 1
        return (values + line)[known:], self.deviation * np.sqrt(np.cumsum(response**2))[ahead]


@dataclass(frozen=True)
class Smoothing:
    """A series' seasons, and the two smoothers that the ensemble adds to ARIMA."""

    periods: tuple[int, ...]
    multiplies: bool  # Whether seasons scale the series, or add to it.
    damped: Smoother
    theta: Smoother

    def forecasts(
        self, values: Floats, known: int, ahead: Indices
    ) -> Iterator[tuple[Floats, Floats]]:
        """Yield each smoother's `forecast`, with the seasons put back in."""
        multiplies = self.multiplies and _can_multiply(values[:known])
        factors, shifts = _seasons(values, known, self.periods, multiplies)
        adjusted = (values - shifts) / factors
        for smoother in self.damped, self.theta:
            means, deviations = smoother.forecast(adjusted, known, ahead)
            yield means * factors[known:] + shifts[known:], deviations * factors[known:]


def fit_smoothing(values: Floats, periods: Sequence[int]) -> Smoothing:
    """Choose how a series' seasons act, and fit both smoothers to what the seasons leave."""
    multiplies = bool(periods) and _can_multiply(values)
    if multiplies:
        scaled, added = (classical_pattern(values, periods[0], each) for each in (True, False))
        multiplies = scaled.strength >= added.strength
    factors, shifts = _seasons(values, len(values), periods, multiplies)
    adjusted = (values - shifts) / factors
    freedom = max(len(values) - 1 - sum(periods), len(values) / 2)
    gradual = _gradual_share(adjusted)
    half_score, half = _fit(adjusted, _TRENDED, gradual / 2, freedom)
    whole_score, whole = _fit(adjusted, _TRENDED, gradual, freedom)
    damped = whole if whole_score + _COST_OF_THE_WHOLE_LINE < half_score else half
    _, theta = _fit(adjusted, _LEVEL_ONLY, gradual * _THETA_LINE, freedom)
    return Smoothing(tuple(periods), multiplies, damped, theta)


def _fit(
    adjusted: Floats, choices: Floats, line_share: float, freedom: float
) -> tuple[float, Smoother]:
    """Try each choice of weights, and return the lowest score with its smoother."""
    squares = np.zeros(len(choices))
    _grid(adjusted - line_share * _line(adjusted, len(adjusted)), choices, squares)
    scores = len(adjusted) * np.log(squares + 1e-300) + _COST_OF_A_TREND * (choices[:, 1] > 0)
    best = scores.argmin()
    weight, share, damping = choices[best].tolist()
    deviation = math.sqrt(squares[best] / freedom)
    return scores[best], Smoother(weight, share, damping, line_share, deviation)


def _gradual_share(values: Floats) -> float:
    """The share of a rise or fall that was gradual, if most came in a few jumps; or else 1."""
    jumps, rise = sum_of_jumps(values[1:] - values[:-1]), float(values[-1] - values[0])
    return max(1 - jumps / rise, 0.0) if 2 * jumps * rise > rise * rise else 1.0


def _can_multiply(values: Floats) -> bool:
    return bool(values.min() > 1e-6 * values.max() > 0)


def _seasons(
    values: Floats, known: int, periods: Sequence[int], multiplies: bool
) -> tuple[Floats, Floats]:
    """What seasons multiply each value by, and what they add to it."""
    factors, shifts = np.ones(len(values)), np.zeros(len(values))
    for period in periods:
        pattern = classical_pattern(((values - shifts) / factors)[:known], period, multiplies)
        # Indices that are mostly noise shrink towards none at all.
        indices = pattern.indices[np.arange(len(values)) % period] * max(0, 1 - pattern.noise)
        if multiplies:
            factors *= 1 + indices
        else:
            shifts += indices
    return factors, shifts


def _line(values: Floats, known: int) -> Floats:
    """The least-squares slope of the first `known` values, times the time from their middle."""
    times = np.arange(len(values)) - (known - 1) / 2
    slope = times[:known] @ (values[:known] - values[0]) / (times[:known] @ times[:known])
    return np.asarray(slope * times)


@kernel
def _smooth(values: Floats, known: int, weight: float, share: float, damping: float) -> float:
    """Return the sum of squared one-step errors. A NaN is replaced by its forecast."""
    # A pass backwards in time finds the level and the trend to start from.
    level, trend = values[known - 1], 0.0
    for time in range(known - 1, -1, -1):
        error = values[time] - level - damping * trend
        level += damping * trend + weight * error
        trend = damping * trend + weight * share * error
    level, trend, squares = level + damping * trend, -trend, 0.0
    for time in range(len(values)):
        if math.isnan(values[time]):
            values[time] = level + damping * trend
        error = values[time] - level - damping * trend
        level += damping * trend + weight * error
        trend = damping * trend + weight * share * error
        squares += error * error
    return squares


@kernel
def _grid(values: Floats, choices: Floats, squares: Floats) -> None:
    for row in range(len(choices)):
        squares[row] = _smooth(
            values, len(values), choices[row, 0], choices[row, 1], choices[row, 2]
        )
