"""Decides how often a series must be differenced before it is stationary."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from dmxlite.algorithms.timeseries.periods import classical_pattern
from dmxlite.cases.series.panels import FEWEST_POINTS
from dmxlite.common.arrays import Floats
from dmxlite.runtime.kernels import kernel

_STRONG_SEASON = 0.64
# A needless first difference does little harm to a forecast, and a needless second one much.
_KPSS_LIMITS = (0.2, 1.2)


def seasonal_differences(values: Floats, periods: Sequence[int]) -> list[int]:
    """Return 1 for the strongest period if it is strong enough to difference, and 0 for others."""
    strengths = {
        period: classical_pattern(values, period, multiplies=False).strength
        for period in periods
        if len(values) - period >= FEWEST_POINTS
    }
    strongest = max(strengths, key=lambda period: (round(strengths[period], 9), period), default=0)
    return [int(period == strongest and strengths[period] > _STRONG_SEASON) for period in periods]


def plain_differences(values: Floats, most: int) -> int:
    """Return how many non-seasonal differences the KPSS test asks for, up to `most`."""
    for order, limit in enumerate(_KPSS_LIMITS[:most]):
        if _kpss(values) <= limit:
            return order
        values = values[1:] - values[:-1]
    return most


def differenced(values: Floats, periods: Sequence[int], orders: Sequence[int]) -> Floats:
    """Return the series' changes over each period, taken as often as its order says."""
    for period, order in zip(periods, orders, strict=True):
        for _ in range(order):
            values = values[period:] - values[:-period]
    return values


@lru_cache(maxsize=256)
def differencing(periods: tuple[int, ...], orders: tuple[int, ...]) -> Floats:
    """Multiply out `1 - B^period` for each difference, by rising power of the lag B."""
    product = np.zeros(
        1 + sum(period * order for period, order in zip(periods, orders, strict=True))
    )
    product[0] = 1
    for period, order in zip(periods, orders, strict=True):
        for _ in range(order):
            product[period:] -= product[:-period]
    return product


@kernel
def _kpss(values: Floats) -> float:
    """Return the KPSS statistic, which is high for a series that wanders from its mean."""
    length, mean = len(values), 0.0
    for value in values:
        mean += value / length
    reach = int(3 * math.sqrt(length) / 13)
    running = wandering = long_run = 0.0
    for time in range(length):
        deviation = values[time] - mean
        running += deviation
        wandering += running * running
        long_run += deviation * deviation
        for lag in range(1, min(reach, time) + 1):
            long_run += 2 * (1 - lag / (reach + 1)) * deviation * (values[time - lag] - mean)
    # Values are scaled to about 1, so that any less is rounding.
    return wandering / (length * long_run) if long_run > 1e-28 * length else 0.0
