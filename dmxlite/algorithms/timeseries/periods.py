"""Finds a series' periods and its pattern over one of them, and measures how it varies."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from dmxlite.common.arrays import Floats
from dmxlite.runtime.kernels import kernel

WEEK, _DAY = 7, 24  # In days, and in hours.
LONG_YEAR = 200  # The fewest slices of a year that is too long to have an index for each.
_NO_PERIOD = 1
_MOST_PERIODS = 3  # Unless more are hinted.
CUSTOMARY = (4, 7, 12, 24, 52)
_FEWEST_CUSTOMARY_CYCLES = 2.25  # Other periods need three.
_COST_OF_A_PHASE = 2.5  # In deviance.
_SURELY_LONGER = 2.5  # The normal score by which a period must beat a divisor that is as likely.
_SMOOTH = 12  # The shortest period whose pattern may be too smooth for a test of its phases.
_LEAST_AGREEMENT = 0.3  # A correlation.
_ROUNDING = 1e-20  # Of a sum of squares.


def is_supported(period: int, length: int) -> bool:
    """Whether a series of this length holds two cycles of the period."""
    return length >= 2 * period


class PeriodSearch(NamedTuple):
    """What is known of a series' periods before it is looked at."""

    hints: tuple[int, ...]
    sensitivity: float
    expected: Mapping[int, float]  # The normal score that each needs, from the shortest period.
    is_wary: bool  # Whether any other period is unlikely, and so must stand out.
    longest: int


def find_periods(values: Floats, search: PeriodSearch) -> list[int]:
    """Return the hints that the series is long enough for, then the other periods that it shows."""
    periods = [period for period in search.hints if is_supported(period, len(values))]
    longest, sensitivity = min(len(values) // 3, search.longest), search.sensitivity
    if sensitivity == 0 or longest < 2:
        return periods
    rest, floor = _without_patterns(values, periods)

    def accept(period: int, least_score: float) -> None:
        is_open = period not in periods and is_supported(period, len(values))
        if is_open and _expected_score(rest, period, floor) > least_score:
            _remove_pattern(rest, period, rest)
            periods.append(period)

    for period, least_score in search.expected.items():
        accept(period, least_score)
    hinted = list(periods)
    chance, least_share = sensitivity**6 / 4, (1 - sensitivity) ** 2
    if search.is_wary:
        chance, least_share = chance**2, 1 - sensitivity
    least_scores = _least_scores(longest, int(len(values) / _FEWEST_CUSTOMARY_CYCLES), chance)
    while len(periods) < _MOST_PERIODS:
        # With a week, these are days, and their year is left to the effects.
        scores = least_scores[:LONG_YEAR] if WEEK in periods else least_scores
        period = _best_period(rest, scores, least_share, floor)
        if period == 1 or period in periods or not _repeats(rest, period):
            break
        period = _week_or_day_within(rest, period)
        _remove_pattern(rest, period, rest)
        periods.append(period)
        if period == _DAY and not search.expected:
            accept(WEEK * _DAY, _SURELY_LONGER)
    # A short period within a longer one is only a harmonic of it.
    return [
        period
        for period in periods
        if period in hinted or period >= 7 or sum(other % period == 0 for other in periods) == 1
    ]


def scores_of(values: Floats, hints: Sequence[int], periods: Sequence[int]) -> list[float]:
    """Return the normal score of each period, beyond the hints and the periods before it.

    It is NaN where the series is too short.
    """
    supported = [period for period in hints if is_supported(period, len(values))]
    (rest, floor), scores = _without_patterns(values, supported), []
    for period in periods:
        if len(values) >= 6 and is_supported(period, len(values)):
            scores.append(_expected_score(rest, period, floor))
            _remove_pattern(rest, period, rest)
        else:
            scores.append(math.nan)
    return scores


def _without_patterns(values: Floats, periods: Sequence[int]) -> tuple[Floats, float]:
    """Return what the periods leave of a series, and the sum of squares that is only rounding."""
    rest = values - values[-1]
    floor = _ROUNDING * float(rest @ rest) + 1e-300
    for period in periods:
        _remove_pattern(rest, period, rest)
    return rest, floor


def _expected_score(values: Floats, period: int, floor: float) -> float:
    """The normal score of a mean for each phase, or of one smooth wave if that is surer."""
    if len(values) - 3 <= period:
        return -math.inf
    rest, unexplained = np.empty(len(values)), np.empty(period + 1)
    for cycle in period, 1:
        unexplained[cycle] = max(_unexplained(values, cycle, rest), floor)
    score = _score(1, period, unexplained, len(values) - 3)
    if period < _SMOOTH or score > 3 or unexplained[1] <= floor:
        return score
    angles = np.arange(1, len(rest)) * 2 * np.pi / period
    terms = np.column_stack([rest[:-1], np.cos(angles), np.sin(angles)])
    errors = rest[1:] - terms @ np.linalg.lstsq(terms, rest[1:], rcond=None)[0]
    unexplained[3] = max(float(errors @ errors), floor)
    # Wandering looks more like a wave than the test allows for.
    return max(score, _score(1, 3, unexplained, len(values) - 3) - 1)


def _week_or_day_within(values: Floats, period: int) -> int:
    """Return 24 or 7 if that explains most of what the longer period does; or else the period."""
    rest = np.empty(len(values))
    for short in _DAY, WEEK:
        if period % short == 0 and period > 2 * short:
            none, some, whole = (_unexplained(values, cycle, rest) for cycle in (1, short, period))
            if 2 * some < none + whole:
                return short
    return period


def _repeats(values: Floats, period: int) -> bool:
    """Whether the earlier and later cycles show the same pattern. A few lined-up bursts do not."""
    count = len(values) // period
    cycles = values[len(values) - count * period :].reshape(count, period)
    slope = (cycles[-1].mean() - cycles[0].mean()) / (count - 1) / period
    cycles = cycles - cycles.mean(axis=1, keepdims=True) - slope * np.arange(period)
    early, late = cycles[: count // 2].sum(axis=0), cycles[count // 2 :].sum(axis=0)
    early, late = early - early.mean(), late - late.mean()
    return bool(early @ late > _LEAST_AGREEMENT * math.sqrt((early @ early) * (late @ late)))


@lru_cache(maxsize=1024)
def _least_scores(longest: int, longest_customary: int, chance: float) -> Floats:
    """Return the score that each period must reach in order to be accepted.

    The customary periods share one `chance` of a false alarm, and all periods share another.
    """
    chance = max(chance, 1e-300)
    customary = [period for period in CUSTOMARY if period <= longest_customary]
    scores = np.full(max([longest, *customary]) + 1, np.inf)
    scores[: longest + 1] = -NormalDist().inv_cdf(chance / longest)
    scores[customary] = -NormalDist().inv_cdf(chance / max(len(customary), 1))
    return scores


@kernel
def _remove_pattern(values: Floats, period: int, rest: Floats) -> None:
    """Fit a straight line and a mean for each phase, and put what they leave in `rest`."""
    length, slope_top, slope_bottom = len(values), 0.0, 0.0
    for phase in range(period):
        count, total = (length - phase + period - 1) // period, 0.0
        for time in range(phase, length, period):
            total += values[time]
        mean, middle = total / count, phase + period * (count - 1) / 2
        for time in range(phase, length, period):
            rest[time] = values[time] - mean
            slope_top += rest[time] * (time - middle)
            slope_bottom += (time - middle) ** 2
    slope = slope_top / slope_bottom
    for phase in range(period):
        middle = phase + period * ((length - phase + period - 1) // period - 1) / 2
        for time in range(phase, length, period):
            rest[time] -= slope * (time - middle)


@kernel
def _score(simpler: int, period: int, unexplained: Floats, freedom: int) -> float:
    """The F statistic of a period against a divisor, as Wilson and Hilferty's normal score."""
    used, left = period - simpler, freedom - period
    root = (max(unexplained[simpler] / unexplained[period] - 1, 0.0) * left / used) ** (1 / 3)
    first, second = 2 / (9 * used), 2 / (9 * left)
    return float(((1 - second) * root - (1 - first)) / math.sqrt(first + second * root * root))


@kernel
def _unexplained(values: Floats, period: int, rest: Floats) -> float:
    """The squares that a line, a pattern and AR(1) errors leave. `rest` gets those errors."""
    _remove_pattern(values, period, rest)
    before = together = after = 0.0
    for time in range(1, len(rest)):
        before += rest[time - 1] * rest[time - 1]
        together += rest[time - 1] * rest[time]
        after += rest[time] * rest[time]
    # A correlation near -1 would pass for the period 2.
    return after - max(together, 0.0) ** 2 / (before + 1e-300)


@kernel
def _best_period(values: Floats, least_scores: Floats, least_share: float, floor: float) -> int:
    """The period whose pattern most surely improves on a line with AR(1) errors; 1 if none does."""
    rest, unexplained, freedom = np.zeros(len(values)), np.zeros(len(least_scores)), len(values) - 3
    none = int(_NO_PERIOD)  # Numba would compile `_score` again for a constant.
    best, best_cost = none, math.inf
    for period in range(1, len(least_scores)):
        unexplained[period] = max(_unexplained(values, period, rest), floor)
        cost = len(values) * math.log(unexplained[period]) + period * _COST_OF_A_PHASE
        is_better = period > 1 and cost < best_cost
        if is_better and _score(none, period, unexplained, freedom) > least_scores[period]:
            best, best_cost = period, cost
    for divisor in range(2, best):
        needed = _SURELY_LONGER + least_scores[best] - least_scores[divisor]
        if best % divisor == 0 and _score(divisor, best, unexplained, freedom) < needed:
            best = divisor
            break
    left = unexplained[best] / (freedom - best) / (unexplained[1] / (freedom - 1))
    return best if left < 1 - least_share else 1


class SeasonalPattern(NamedTuple):
    """How a series departs from its trend at each phase of a period."""

    indices: Floats  # By phase, from the series' first slice.
    strength: float  # The share of the detrended variance that they explain.
    noise: float  # The variance of an index's estimate, as a share of the indices' variance.


def classical_pattern(values: Floats, period: int, multiplies: bool) -> SeasonalPattern:
    """Measure the mean departure from a centred moving average at each phase.

    The indices average 0. If the seasons multiply, an index is the ratio minus 1.
    """
    indices = np.zeros(period)
    total, unexplained = _fit_pattern(values, multiplies, indices)
    count = len(values) - period // 2 * 2
    noise = (
        unexplained
        / max(count - period, 1)
        * period
        / count
        / (float(indices @ indices) / period + 1e-200)
    )
    return SeasonalPattern(
        indices, 1 - unexplained / total if total > 1e-28 * count else 0.0, noise
    )


@kernel
def _fit_pattern(values: Floats, multiplies: bool, indices: Floats) -> tuple[float, float]:
    period = len(indices)
    half, counts = period // 2, np.zeros(period)
    total = squares = 0.0
    for time in range(half, len(values) - half):
        trend = 0.0 if period % 2 else -(values[time - half] + values[time + half]) / 2
        for near in range(time - half, time + half + 1):
            trend += values[near]
        trend /= period
        departure = values[time] / trend - 1 if multiplies else values[time] - trend
        indices[time % period] += departure
        counts[time % period] += 1
        total, squares = total + departure, squares + departure * departure
    explained = centre = 0.0
    for phase in range(period):
        indices[phase] /= counts[phase]
        explained += counts[phase] * indices[phase] ** 2
        centre += indices[phase] / period
    for phase in range(period):
        indices[phase] = (indices[phase] - centre) / (1 + centre if multiplies else 1)
    return squares - total * total / (len(values) - 2 * half), max(squares - explained, 0.0)


def spread_of(values: Floats) -> float:
    """The standard deviation, in a quarter of the time that NumPy's takes for a short series."""
    deviations = values - values.sum() / len(values)
    return math.sqrt(deviations @ deviations / len(values))


def persistence_of(values: Floats) -> float:
    """The correlation of each value with the next; 0 if all are equal."""
    deviations = values - values.sum() / len(values)
    return float(deviations[1:] @ deviations[:-1] / (deviations @ deviations + 1e-300))
