"""The simple methods that a pool blends. Each forecasts all the rows of some windows at once.

They hold no coefficients: all that they know they read from the window.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import TypeAlias

import numpy as np

from dmxlite.algorithms.timeseries.windows import Windows, fading
from dmxlite.common.arrays import Floats, Indices, Mask

# What a member has read from some windows. It takes a number of steps, and gives [row, step].
Projection: TypeAlias = Callable[[int], Floats]
# Takes windows, and their periods from the shortest.
Member: TypeAlias = Callable[[Windows, Sequence[int]], Projection]

_LEVEL_WEIGHTS = (0.03, 0.1, 0.25, 0.5, 1.0)
_SMOOTHED_SLICES = 48
_CHOOSINESS = 8  # The power of the squared errors by which the level's weights are compared.
_CYCLE_FADING = 0.25
_LOG_OFFSET = 0.05  # Of the mean. It keeps a value near 0 from looking like a huge fall.
_LARGEST_LOGARITHM = 50


def members_for(is_seasonal: bool, is_slow: bool, single_cycle: int) -> dict[str, Member]:
    """Return the methods that suit a kind of series, by the names that the content gives them.

    `single_cycle` is a cycle of the calendar that the series have been through only once, or 0.
    """
    if is_slow:
        sales: dict[str, Member] = {
            "Intermittent Demand": partial(_intermittent, (0.03, 0.1, 0.2)),
            "Steady Intermittent Demand": partial(_intermittent, (0.01,)),
        }
        seasons: dict[str, Member] = {
            "Half Trend": partial(_trended, 0.5),
            "Usual Cycle": _usual_cycle,
        }
        return sales | seasons if is_seasonal else sales
    trends: dict[str, Member] = {
        "Half Trend": partial(_in_logarithms, partial(_trended, 0.5)),
        "Whole Trend": partial(_trended, 1.0),
    }
    if single_cycle:
        trends["Last Cycle"] = partial(_in_logarithms, partial(_last_cycle, single_cycle))
    if not is_seasonal:
        return trends
    return {
        "Half Trend": trends["Half Trend"],
        "Usual Cycle": _usual_cycle,
        "Shifted Cycle": partial(_in_logarithms, _shifted_cycle),
    }


@dataclass(frozen=True, eq=False)
class _Curve:
    """A projection that adds a move to some cycles, each of which is [row, phase]."""

    cycles: Sequence[Floats]
    moves: Floats | float = 0.0  # A column. It is the move of each step, or the one that fades.
    half_life: int = 0  # In steps; 0 if the moves add up to a line.

    def __call__(self, steps: int) -> Floats:
        ahead = np.arange(steps)
        shape = 0.5 ** ((ahead + 1) / self.half_life) if self.half_life else ahead + 1.0
        cycles = (cycle.take(ahead % cycle.shape[1], axis=1) for cycle in self.cycles)
        return np.asarray(sum(cycles, self.moves * shape))


def _in_logarithms(member: Member, windows: Windows, periods: Sequence[int]) -> Projection:
    """Run a method on the logarithms of the rows that are positive, so that seasons multiply."""
    values = windows.values
    is_positive = values.min(axis=1, keepdims=True) > 0
    offsets = _LOG_OFFSET * values.mean(axis=1, keepdims=True) * is_positive
    values = values + offsets
    np.log(values, out=values, where=is_positive)
    projection = member(windows._replace(values=values), periods)
    return partial(_from_logarithms, projection, is_positive, offsets)


def _from_logarithms(
    projection: Projection, is_positive: Mask, offsets: Floats, steps: int
) -> Floats:
    forecasts = projection(steps)
    grown = np.exp(np.minimum(forecasts, _LARGEST_LOGARITHM)) - offsets
    return np.where(is_positive, grown, forecasts)


def _intermittent(speeds: Sequence[float], windows: Windows, periods: Sequence[int]) -> Projection:
    """Teunter, Syntetos and Babai's method: the chance of a sale, times the size of one.

    Both are smoothed, the size more slowly, and the answers at each speed are averaged.
    """
    values, is_real = windows.values, windows.is_real
    sold = (values != 0) * is_real
    quick, slow = (
        np.column_stack([fading(values.shape[1], speed * share) for speed in speeds])
        for share in (1, 0.5)
    )
    chances = sold @ quick / (is_real @ quick)
    sizes = (values * is_real) @ slow / (sold @ slow + 1e-300)
    return _Curve([(chances * sizes).mean(axis=1, keepdims=True)])


def _usual_cycle(windows: Windows, periods: Sequence[int]) -> Projection:
    """Return to the average of the last eight cycles, halfway in each of the shortest period."""
    usual, departure = _cycle_and_departure(windows, periods[-1], 8, 0.3)
    return _Curve([usual], departure, half_life=periods[0])


def _shifted_cycle(windows: Windows, periods: Sequence[int]) -> Projection:
    """Repeat the last three cycles' average, moved as far as the series has lately been from it."""
    usual, departure = _cycle_and_departure(windows, periods[-1], 3, min(2 / periods[0], 0.5))
    return _Curve([usual + departure])


def _last_cycle(cycle: int, windows: Windows, periods: Sequence[int]) -> Projection:
    """Repeat the last cycle, moved as far as the latest values lie from those a cycle before."""
    changes = windows.values[:, cycle:] - windows.values[:, :-cycle]
    weights = windows.is_real[:, :-cycle] * fading(changes.shape[1], _CYCLE_FADING)
    change = np.average(changes, axis=1, weights=weights, keepdims=True)
    return _Curve([windows.values[:, -cycle:] + change])


def _cycle_and_departure(
    windows: Windows, period: int, most_cycles: int, rate: float
) -> tuple[Floats, Floats]:
    """Return the average cycle, and how far the latest values lie from the one before them."""
    cycles = windows.values.reshape(len(windows.values), -1, period)
    counts = windows.counts // period
    usual = _averaged(cycles, _cycle_weights(np.minimum(counts, most_cycles), cycles.shape[1]))
    earlier = _cycle_weights(np.clip(counts - 1, 1, most_cycles), cycles.shape[1] - 1)
    departures = cycles[:, -1] - _averaged(cycles[:, :-1], earlier)
    return usual, (departures @ fading(period, rate))[:, None]


def _cycle_weights(counts: Indices, cycle_count: int) -> Floats:
    """Return fading weights for each row's last `counts` cycles, as [row, cycle]."""
    is_used = np.arange(cycle_count, 0, -1) <= counts[:, None]
    weights = fading(cycle_count, _CYCLE_FADING) * is_used
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _averaged(cycles: Floats, weights: Floats) -> Floats:
    return np.asarray((weights[:, None, :] @ cycles)[:, 0])


def _trended(line_share: float, windows: Windows, periods: Sequence[int]) -> Projection:
    """Take out the seasons and a share of the window's line, and smooth the level of the rest."""
    width = windows.values.shape[1]
    rest, patterns = windows.values, []
    for period in periods:
        pattern = _pattern(Windows(rest, windows.counts), period)
        rest = rest - pattern[:, np.arange(-width, 0) % period]
        patterns.append(pattern)
    counts, is_real = windows.counts[:, None], windows.is_real
    times = np.arange(-width, 0) + (counts + 1) / 2
    moments = np.einsum("ij,ij->i", rest, times * is_real)[:, None]
    slopes = line_share * moments * 12 / (counts * (counts**2 - 1.0))
    recent = (rest - slopes * times)[:, -_SMOOTHED_SLICES:]
    level = _level(Windows(recent, np.minimum(windows.counts, _SMOOTHED_SLICES)))
    return _Curve([*patterns, level + slopes * times[:, -1:]], slopes)


def _pattern(windows: Windows, period: int) -> Floats:
    """Return the seasonal pattern of the next cycle, with its noise filtered out.

    Each frequency of the pattern keeps the share of its power that the noise does not account for.
    """
    values, width = windows.values, windows.values.shape[1]
    sums = np.cumsum(np.column_stack([np.zeros(len(values)), values]), axis=1)
    means = (sums[:, period:] - sums[:, :-period]) / period
    # The centred moving average, which goes on at its mean slope in the last half cycle.
    slope = (means[:, -1] - means[np.arange(len(values)), width - windows.counts]) / (
        windows.counts - period
    )
    times = np.arange(width % period, width)
    before, after = (np.clip(times - half // 2, 0, width - period) for half in (period, period - 1))
    beyond = np.maximum(times - (width - 1 - period // 2), 0)
    trend = (means[:, before] + means[:, after]) / 2 + slope[:, None] * beyond
    cycles = (values[:, width % period :] - trend).reshape(len(values), -1, period)
    weights = _cycle_weights(windows.counts // period, cycles.shape[1])
    pattern = _averaged(cycles, weights)
    pattern -= pattern.mean(axis=1, keepdims=True)
    overlap = (weights**2).sum(axis=1, keepdims=True)
    scatter = _averaged((cycles - pattern[:, None]) ** 2, weights).mean(axis=1, keepdims=True)
    spectrum = np.fft.rfft(pattern)
    power = np.abs(spectrum) ** 2 / period
    if period > 12:
        power = (np.roll(power, 1, axis=1) + 2 * power + np.roll(power, -1, axis=1)) / 4
    noise = scatter * overlap / (1 - overlap)
    return np.fft.irfft(spectrum * power / (power + noise + 1e-300), period)


def _level(windows: Windows) -> Floats:
    """Smooth each row at several speeds, and average the last levels of those that fit best."""
    values, is_real = windows.values, windows.is_real
    matrices = _smoothing_matrices()
    levels = (values * is_real) @ matrices / (is_real @ matrices + 1e-300)
    errors = (values[:, 1:] - levels[:, :, :-1]) * is_real[:, :-1]
    squares = np.einsum("wrt,wrt->wr", errors, errors) + 1e-100
    weights = (squares.min(axis=0) / squares) ** _CHOOSINESS
    level = (weights * levels[:, :, -1]).sum(axis=0) / weights.sum(axis=0)
    return np.asarray(level[:, None])


@cache
def _smoothing_matrices() -> Floats:
    """[speed, slice, later slice]: the part that a value has in the level after a later one."""
    ages = np.arange(_SMOOTHED_SLICES) - np.arange(_SMOOTHED_SLICES)[:, None]
    weights = np.array(_LEVEL_WEIGHTS)[:, None, None]
    return np.asarray(weights * (1 - weights) ** np.abs(ages) * (ages >= 0))
