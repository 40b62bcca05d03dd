"""Finds the wild values of a series, such as a sentinel or one last spike, and their stand-ins.

A value's surprise is how far it lies from the median of its neighbours on one side, once the trend
and the seasons are taken out. A wild value surprises from both sides, where a change of level does
so only from one. The last value has one side, so it is believed once the one before agrees with it.
"""

import math
from collections.abc import Sequence

import numpy as np

from dmxlite.algorithms.timeseries.periods import PeriodSearch, find_periods
from dmxlite.common.arrays import Floats, Indices
from dmxlite.runtime.kernels import kernel, lean_kernel

_FEWEST_VALUES = 6  # Fewer cannot say what is ordinary.
# A join's points are given on purpose, so it takes this much history to call them wild.
FEWEST_TO_CHECK_NEW_POINTS = 12
# In ordinary surprises, each of which is about 1.4 deviations of normal noise.
_WILD_AT_THE_END, _WILD, _ABSURD = 3.5, 10.0, 1000.0
_JUMP = 5.0  # In ordinary changes.
_FEW, _RARE = 3, 0.03  # A count, and a share of the values.
_MOST_CODES = 0.07  # A share of the values.
_PEAKS_VARY = 1.5  # By so many times their usual height.
_SALES_VARY = 3.0  # Occasional sales differ in size far more than noise does.
_HUGE_PEAK = 5.0  # Times the size of most values.
_NEIGHBOURS, _MANY_NEIGHBOURS = 5, 21  # On one side. Many see past a run of 11 wild values.
_NEARBY = 7
_MOST_ROUNDS = 4
_GROSS = 1 / 8  # Of the largest repair.


def repair_and_find_periods(values: Floats, search: PeriodSearch) -> tuple[Floats, list[int]]:
    """Return the series with stand-ins for its wild values, and its periods.

    A sentinel hides a period, and a yearly peak looks wild until its period is known. So the
    grossest values are replaced first, and then the periods are sought again.
    """
    partly = values
    for _ in range(_MOST_ROUNDS):
        periods = find_periods(partly, search)
        wholly = repaired(values, periods)
        if not (is_left := (wholly != values) & (partly == values)).any():
            break
        left = np.abs(wholly - values) * is_left
        partly = np.where(left > _GROSS * left.max(), wholly, partly)
    return wholly, periods


def repaired(values: Floats, periods: Sequence[int]) -> Floats:
    """Return a copy of a series that has no gaps, with stand-ins for its wild values."""
    result = np.array(values)
    if len(values) >= _FEWEST_VALUES:
        _repair(result, np.array(sorted(periods, reverse=True) or [1]))
    return result


@lean_kernel
def _quantile(values: Floats, share: float) -> float:
    """Return the value that a share of the values lie below. This reorders them."""
    rank, low, high = int(share * (len(values) - 1)), 0, len(values) - 1
    while low < high:
        pivot, left, right = values[rank], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        low, high = left if right < rank else low, right if rank < left else high
    return float(values[rank])


@lean_kernel
def _median(values: Floats, scratch: Floats) -> float:
    """Return the median. Of two middle values it takes the one nearer 0: the other may be wild."""
    count = len(values)
    for time in range(count):
        scratch[time] = values[time]
    lower = _quantile(scratch[:count], 0.5)
    if count % 2 or lower >= 0:
        return lower
    upper = _quantile(scratch[:count], (count / 2 + 0.5) / (count - 1))
    return upper if abs(upper) < abs(lower) else lower


@kernel
def _take_out_season(
    rest: Floats, period: int, bulk: float, patterns: Floats, leeway: Floats, scratch: Floats
) -> None:
    """Move each phase's median departure from its cycle out of `rest` and into `patterns`."""
    length, departures = len(rest), np.empty(len(rest))
    for start in range(0, length, period):
        first = min(start, length - period)
        level = _median(rest[first : first + period], scratch)
        for time in range(start, first + period):
            departures[time] = rest[time] - level
    for phase in range(period):
        for time in range(phase, length, period):
            scratch[time // period] = departures[time]
        usual = _median(scratch[: (length - phase - 1) // period + 1], scratch)
        shown = missed = 0
        for time in range(phase, length, period):
            is_shown = 10 * departures[time] * usual > usual * usual
            shown, missed = shown + is_shown, missed + (not is_shown)
        if missed and shown <= _FEW and abs(usual) > _HUGE_PEAK * bulk:
            continue  # These are sentinels that happen to lie a period apart.
        for time in range(phase, length, period):
            rest[time] -= usual
            patterns[time] += usual
            leeway[time] += _PEAKS_VARY * abs(usual)


@lean_kernel
def _find_surprises(rest: Floats, surprises: Floats, scratch: Floats) -> float:
    """Compare each value with those before it, and return the largest difference."""
    largest = 0.0
    for time in range(1, len(rest)):
        surprises[time] = rest[time] - _median(rest[max(time - _NEIGHBOURS, 0) : time], scratch)
        largest = max(largest, abs(surprises[time]))
    return largest


@lean_kernel
def _ordinary_surprise(
    surprises: Floats, level: float, slope: float, scratch: Floats
) -> tuple[float, int]:
    """The size of an ordinary surprise, among those that are not 0; and how many those are."""
    count = 0
    for surprise in surprises:
        if abs(surprise) > 1e-9 * (abs(level) + abs(slope)):
            scratch[count], count = abs(surprise), count + 1
    if count == 0:
        return abs(slope), count
    size = min(_quantile(scratch[:count], 0.75), 10 * _quantile(scratch[:count], 0.5))
    if level != 0 and 5 * count < len(surprises):
        return min(size, abs(slope) or abs(level)), count  # These few may all be wild.
    return max(size, abs(slope) / 2), count


@kernel
def _repair(values: Floats, periods: Indices) -> None:
    """Replace the wild values in place. `periods` go from the longest.

    `patterns` holds the trend and the seasons, and `rest` what they leave of the values.
    """
    length, observed = len(values), values.copy()
    rest, scratch = np.zeros(length), np.zeros(length)
    surprises, patterns, leeway = np.zeros(length), np.zeros(length), np.zeros(length)
    lag = max(max(length // 4, 2) // periods[0], 1) * periods[0]
    for time in range(lag, length):
        rest[time] = (values[time] - values[time - lag]) / lag
    slope, level = _median(rest[lag:], scratch), _median(values, scratch)
    for time in range(length):
        patterns[time] = slope * time
        rest[time], scratch[time] = values[time] - patterns[time], abs(values[time])
    bulk = _quantile(scratch, 0.75)
    for period in periods:
        if period > 1:
            _take_out_season(rest, period, bulk, patterns, leeway, scratch)

    largest = _find_surprises(rest, surprises, scratch)
    for reach in _NEIGHBOURS, _MANY_NEIGHBOURS:
        ordinary, count = _ordinary_surprise(surprises, level, slope, scratch)
        if 2 * count < length:
            ordinary *= _SALES_VARY
        if largest > _WILD * ordinary and (reach == _NEIGHBOURS or length >= 2 * reach):
            _repair_within(values, rest, patterns, leeway, reach, ordinary, scratch)
            largest = _find_surprises(rest, surprises, scratch)

    end = length
    # Once the last value is found wild, the one before it has nothing to vouch for it either.
    for last in length - 1, length - 2:
        ordinary, _ = _ordinary_surprise(surprises[:last], level, slope, scratch)
        least = _WILD_AT_THE_END * max(ordinary, _nearby_change(rest, last, scratch)) + leeway[last]
        if end < length and surprises[last] * surprises[-1] > 0:
            least /= 2  # It leads up to a value that is wild.
        # A return to an earlier level, as after a closure, is no surprise.
        earlier = _median(rest[max(last - _MANY_NEIGHBOURS, 0) : last], scratch)
        size = min(abs(surprises[last]), abs(rest[last] - earlier)) - 1e-9 * abs(values[last])
        if size <= least or _has_precedent(values[:end], surprises[:end]):
            break
        end = last
    for time in range(end, length):
        # The last still counts as a small change, so that it moves the forecast the right way.
        nudge = _nearby_change(rest, time, scratch) / 2 if time == length - 1 else 0.0
        rest[time] = _continuation(rest, time, scratch) + math.copysign(nudge, surprises[time])
        values[time] = rest[time] + patterns[time]
    for time in range(end):
        if values[time] != observed[time]:
            values[time] = _interpolation(values, time, periods[0], scratch)


@lean_kernel
def _has_precedent(values: Floats, surprises: Floats) -> bool:
    """Whether the last surprise is believable: others were like it, or the series led up to it."""
    precedents, last = 0, surprises[-1]
    for time in range(1, len(surprises) - 1):
        precedents += surprises[time] / last > 1 / 2 >= surprises[time - 1] / last
    first, second, third = values[-3] - values[-4], values[-2] - values[-3], values[-1] - values[-2]
    gathers_pace = first / second > 1 / 4 and second / third > 1 / 4
    return bool(precedents >= _FEW or surprises[-2] / last > 1 / 3 or gathers_pace)


@lean_kernel
def _continuation(values: Floats, time: int, scratch: Floats) -> float:
    """Carry the three values before a slice on at their recent pace, and take the median."""
    count = min(time - 2, 5)
    for back in range(count):
        scratch[back] = (values[time - 1 - back] - values[time - 3 - back]) / 2
    is_steady = _quantile(scratch[:count], 0.0) * _quantile(scratch[:count], 1.0) > 0
    pace = _quantile(scratch[:count], 0.5) if is_steady else 0.0
    for back in range(3):
        scratch[back] = values[time - 1 - back] + pace * (back + 1)
    return _quantile(scratch[:3], 0.5)


@lean_kernel
def _interpolation(values: Floats, time: int, period: int, scratch: Floats) -> float:
    """Average the values one period either side, each moved by as much as its neighbours differ."""
    total, sides = 0.0, 0
    for other in time - period, time + period:
        if 0 <= other < len(values):
            count = 0
            for near in range(-2, 3):
                is_inside = min(time, other) + near >= 0 and max(time, other) + near < len(values)
                if period > 1 and near != 0 and is_inside:
                    scratch[count], count = values[time + near] - values[other + near], count + 1
            total += values[other] + (_median(scratch[:count], scratch) if count else 0.0)
            sides += 1
    return total / sides if sides else float(values[time])


@kernel
def _repair_within(
    values: Floats,
    rest: Floats,
    patterns: Floats,
    leeway: Floats,
    reach: int,
    ordinary: float,
    scratch: Floats,
) -> None:
    """Replace the wild values, except the last, in `values` and in `rest`."""
    length, sizes, nearer = len(values), np.zeros(len(values)), np.zeros(len(values))
    for time in range(length - 1):
        after = _median(rest[time + 1 : min(time + 1 + reach, length)], scratch)
        before = _median(rest[max(time - reach, 0) : time], scratch) if time else after
        nearer[time] = min(max(rest[time], min(before, after)), max(before, after))
        sizes[time] = abs(rest[time] - nearer[time])
    for time in range(length):
        scratch[time] = sizes[time]
    # Bursts that come more than a few times are the series' habit, and belong in its average.
    habit = 2 * _quantile(scratch, 1 - max(_FEW / (length - 1), _RARE) + 1e-9)
    original = values.copy()
    for time in range(length - 1):
        size = sizes[time] - leeway[time]
        if size <= _WILD * ordinary or size <= _WILD * _nearby_change(rest, time, scratch):
            continue
        repeats = 0
        for value in original:
            repeats += value == original[time]
        # A code for "unknown" is always the same. So is a standard order, but that is not low.
        is_a_code = 1 < repeats <= _FEW + _MOST_CODES * length and rest[time] < nearer[time]
        if size > min(habit, _ABSURD * ordinary) or is_a_code:
            # Not by subtraction, which would lose the digits of a value beside a huge one.
            rest[time] = nearer[time]
            values[time] = nearer[time] + patterns[time]


@kernel
def sum_of_jumps(changes: Floats) -> float:
    """Add up the changes that dwarf the rest. They are shifts of level, and no trend."""
    count, scratch = len(changes), np.empty(len(changes))
    if count < 2 * _FEWEST_VALUES:
        return 0.0
    middle = _median(changes, scratch)
    for time in range(count):
        scratch[time] = abs(changes[time] - middle)
    least, total, largest = _JUMP * _quantile(scratch[:count], 0.75) + 1e-12, 0.0, 0.0
    for change in changes:
        if abs(change - middle) > least:
            total, largest = total + change - middle, max(largest, abs(change - middle))
    return total if abs(total) <= _FEW * largest else 0.0  # Many steps one way are a trend.


@lean_kernel
def _nearby_change(values: Floats, centre: int, scratch: Floats) -> float:
    """The median change from slice to slice around one, which is high in a lively spell."""
    count = 0
    for time in range(max(centre - _NEARBY, 1), min(centre + _NEARBY + 1, len(values))):
        scratch[count], count = abs(values[time] - values[time - 1]), count + 1
    return _quantile(scratch[:count], 0.5)
