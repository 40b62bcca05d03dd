"""Works out how far from its history a series' forecast may go.

The limits start one range of the history beyond its highest and lowest values, and widen slowly. A
series that has risen or fallen steadily may also go on doing so.
"""

import math
from typing import NamedTuple

import numpy as np

from dmxlite.cases.series.panels import Panel
from dmxlite.common.arrays import Floats, Indices
from dmxlite.limits import MOST_SLICES
from dmxlite.runtime.kernels import kernel

_STEADY = 0.8  # The share of the variance that a line explains.
_FEWEST_STEADY = 8
_WIDEST_MARGIN = 1.5  # Times the history's largest size, or its range.
# Times what the history shows, for it may be gathering pace.
_MOST_SLOPE, _MOST_RATE = 2.0, 1.25


class Extent(NamedTuple):
    """Where a series has been, and how steadily it moves."""

    low: float
    high: float
    length: float
    slope: float  # For each slice; 0 unless it is steady.
    rate: float  # Of growth away from 0, as a logarithm; 0 unless it is steady.
    rate_slices: float  # How long that growth has lasted.


def extent_of(values: Floats) -> Extent:
    """Measure the extent of one series."""
    return Extent(*_extent(np.array(values)))


def growth_of(values: Floats) -> float:
    """Return the rate, as a logarithm, at which a whole series has steadily grown; or 0."""
    return (
        _growth(np.array(values), np.empty(len(values))) if len(values) >= _FEWEST_STEADY else 0.0
    )


def extents_of(panel: Panel) -> Floats:
    """Return a row for each series, which holds the fields of its `Extent`."""
    extents = np.zeros((len(panel), len(Extent._fields)))
    _fill_extents(np.array(panel.values), np.array(panel.offsets), MOST_SLICES, extents)
    return extents


def limits_of(extents: Floats, step_count: int) -> tuple[Floats, Floats]:
    """Return the lowest and highest forecasts, as [series, step]."""
    lows, highs = np.empty((len(extents), step_count)), np.empty((len(extents), step_count))
    _fill_limits(extents, lows, highs)
    return lows, highs


@kernel
def _trend(values: Floats) -> tuple[float, float]:
    """Return the least-squares slope, and the share of the variance that it explains."""
    count, total, squares, moment = len(values), 0.0, 0.0, 0.0
    for time in range(count):
        value = values[time] - values[0]
        total, squares = total + value, squares + value * value
        moment += value * (time - (count - 1) / 2)
    slope, spread = moment * 12 / (count * (count * count - 1.0)), squares - total * total / count
    return slope, slope * moment / spread if spread > 0 else 0.0


@kernel
def _growth(values: Floats, logarithms: Floats) -> float:
    """Return the exponential rate at which values of one sign grow; 0 if a line fits as well."""
    for time in range(len(values)):
        if values[time] * values[-1] <= 0:
            return 0.0
        logarithms[time] = math.log(abs(values[time]))
    rate, fit = _trend(logarithms[: len(values)])
    return max(rate, 0.0) if fit > max(_STEADY, _trend(values)[1]) else 0.0


@kernel
def _extent(values: Floats) -> tuple[float, float, float, float, float, float]:
    length, low, high = len(values), math.inf, -math.inf
    changes, scratch = np.zeros(length), np.zeros(length)
    for time in range(length):
        low, high = min(low, values[time]), max(high, values[time])
        changes[time] = values[time] - values[max(time - 1, 0)]
    slope = rate = rate_slices = 0.0
    count = length
    # The whole history, then its last half, its last quarter and so on.
    while count >= _FEWEST_STEADY or count == length > 2:
        first = length - count
        recent_slope, fit = _trend(values[first:])
        if fit > _STEADY and abs(recent_slope) > abs(slope):
            slope = recent_slope
        # Growth on top of a fixed amount shows in the changes.
        recent_rate = _growth(values[first:], scratch)
        if count >= _FEWEST_STEADY:
            recent_rate = max(recent_rate, _growth(changes[first + 1 :], scratch))
        if recent_rate > 0:
            rate, rate_slices = max(rate, recent_rate), max(rate_slices, count)
        count //= 2
    return low, high, float(length), _MOST_SLOPE * slope, _MOST_RATE * rate, rate_slices


@kernel
def _fill_extents(values: Floats, offsets: Indices, most: int, extents: Floats) -> None:
    for series in range(len(extents)):
        stop = offsets[series + 1]
        for field, number in enumerate(_extent(values[max(offsets[series], stop - most) : stop])):
            extents[series, field] = number


@kernel
def _fill_limits(extents: Floats, lows: Floats, highs: Floats) -> None:
    for series in range(len(extents)):
        low, high, length = extents[series, 0], extents[series, 1], extents[series, 2]
        slope, factor = extents[series, 3], math.exp(extents[series, 4])
        size, span = max(abs(low), abs(high)), high - low
        widest, widening, grown = _WIDEST_MARGIN * max(size, span), 3 * span / length, size
        for step in range(lows.shape[1]):
            if step < extents[series, 5]:
                grown *= factor
            margin = min(span + widening * (step + 1), widest) + (grown - size)
            lows[series, step] = low - margin + min(slope, 0.0) * (step + 1)
            highs[series, step] = high + margin + max(slope, 0.0) * (step + 1)
