"""The last stage of a forecast, which turns what the formulas say into what a query gives.

It holds each value within its limits, returns to the data's units, widens the deviations, puts the
effects back, and rounds whole numbers.
"""

import math
from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.predictions import Forecast
from dmxlite.algorithms.timeseries.effects import StepEffects
from dmxlite.common.arrays import Codes, Floats, Mask
from dmxlite.runtime.kernels import lean_kernel

_LARGEST = 1e150  # Of a forecast or its deviation, which must square without overflow.
_ROUNDING = 1e-9  # Of a scaled series.
_NO_EFFECTS = StepEffects(*np.zeros((4, 0, 0)))


class FinishingRules(NamedTuple):
    """What is done to each series' forecasts. Each field has a value for each series."""

    scales: Floats
    floors: Floats
    ceilings: Floats
    has_default_floor: Mask  # Whether the floor is 0 only because the series was never negative.
    is_whole: Mask
    carries: Mask  # Whether what rounding takes from one step is given to the next.
    widenings: Floats  # [series, field of `Widening`]
    jump_deviations: Floats  # What a wild last value adds, as the jump may turn out to last.


def finished(
    scaled: Forecast,
    given: Floats,
    limits: tuple[Floats, Floats],
    effects: StepEffects | None,
    rules: FinishingRules,
) -> Forecast:
    """Finish a forecast in place. `given` has the new points; `limits` are scaled."""
    _finish(*scaled, given, *limits, *(effects or _NO_EFFECTS), rules)
    return scaled


@lean_kernel
def _finish(
    means: Floats,
    deviations: Floats,
    nodes: Codes,
    is_floored: Mask,
    estimates: Floats,
    given: Floats,
    lows: Floats,
    highs: Floats,
    factors: Floats,
    shifts: Floats,
    doubt_shares: Floats,
    doubts: Floats,
    rules: FinishingRules,
) -> None:
    for series in range(len(means)):
        scale, floor, ceiling = rules.scales[series], rules.floors[series], rules.ceilings[series]
        factor, factor_per_step, share_per_step = rules.widenings[series]
        of_jump, has_default_floor = rules.jump_deviations[series], rules.has_default_floor[series]
        is_whole, carries = rules.is_whole[series], rules.carries[series]
        owed, ahead = 0.0, 0
        for step in range(means.shape[1]):
            mean, deviation = means[series, step], deviations[series, step] * scale
            if not math.isnan(given[series, step]):
                mean = estimate = given[series, step]
                deviation, ahead = 0.0, 0
                nodes[series, step] = -1
            elif not (abs(mean * scale) < _LARGEST and deviation < _LARGEST):
                mean = estimate = deviation = np.nan
                nodes[series, step] = -1
            else:
                mean = min(max(mean, lows[series, step]), highs[series, step])
                ahead += 1
                deviation *= math.sqrt(factor + factor_per_step * ahead)
                if of_jump or share_per_step:
                    of_growth = mean * scale * share_per_step * ahead
                    deviation = math.hypot(deviation, math.hypot(of_jump, of_growth))
                mean *= scale
                if len(factors):
                    mean = mean * factors[series, step] + shifts[series, step]
                    doubt = abs(mean) * doubt_shares[series, step] + doubts[series, step]
                    deviation = math.hypot(deviation * factors[series, step], doubt)
                is_floored[series, step] = has_default_floor and mean < -_ROUNDING * scale
                mean = estimate = min(max(mean, floor), ceiling)
                if is_whole:
                    whole = min(max(np.floor(mean + owed + 0.5), np.floor(mean)), np.ceil(mean))
                    owed += mean - whole if carries else 0.0
                    mean = whole
                mean += 0.0  # Never -0.
            means[series, step], deviations[series, step] = mean, deviation
            estimates[series, step] = estimate
