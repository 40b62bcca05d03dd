"""Widens a series' deviations beyond the training errors of its formulas.

Those errors are too small, because they are measured on the values that chose the formulas and are
averaged over the whole history. The constants were set on real monthly and quarterly series and on
synthetic ones.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from dmxlite.algorithms.timeseries.bounds import growth_of
from dmxlite.algorithms.timeseries.periods import persistence_of
from dmxlite.common.arrays import Floats

_LONG = 120  # From this length on, the coefficients are as good as known.
_FOR_COEFFICIENTS, _FOR_THE_TREND = 4.0, 5.0  # Over the length.
_FOR_GROWTH = 0.2  # Of the rate.
_FEWEST_RECENT = 4


@dataclass(frozen=True)
class SeriesWidening:
    """How much one series' variances are widened.

    At h steps from the last value, a variance v of a forecast m becomes `v * (factor +
    factor_per_step * h) + (m * share_per_step * h)²`.
    """

    factor: float = 1.0
    factor_per_step: float = 0.0
    share_per_step: float = 0.0


NO_WIDENING = SeriesWidening()


def widening_of(values: Floats, periods: Sequence[int]) -> SeriesWidening:
    """Allow for a short history, for errors that have grown, and for growth that may not last."""
    shortness, recent_ratio = (
        max(1 / len(values) - 1 / _LONG, 0.0),
        _recent_variance_ratio(values, periods),
    )
    # A short series shows less persistence than it has.
    persistence = min(max(persistence_of(values) + 4 / len(values), 0.0), 1.0)
    return SeriesWidening(
        recent_ratio * (1 + _FOR_COEFFICIENTS * shortness),
        recent_ratio * _FOR_THE_TREND * shortness * persistence**2,
        _FOR_GROWTH * growth_of(values),
    )


def _recent_variance_ratio(values: Floats, periods: Sequence[int]) -> float:
    """The variance of the last third of the changes over that of all, if it is surely higher."""
    changes, period = values[1:] - values[:-1], max(periods, default=0)
    changes = (
        changes[period:] - changes[:-period] if period else changes - changes.sum() / len(changes)
    )
    recent = changes[-(count := len(changes) // 3) :]
    if count < _FEWEST_RECENT or not (squares := changes @ changes):
        return 1.0
    ratio = float(recent @ recent / squares) * len(changes) / count
    return ratio if ratio > 1.2 + 1.5 / math.sqrt(count) else 1.0
