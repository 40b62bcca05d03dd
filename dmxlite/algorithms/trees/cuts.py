"""Where a continuous input may be cut. Cuts are round, so a caption can show them exactly."""

from datetime import datetime, timedelta

import numpy as np

from dmxlite.cases.schema import DataType, spell
from dmxlite.cases.store import MICROSECONDS_A_DAY, SECONDS_A_DAY
from dmxlite.common.arrays import Floats

MOST_CUTS = 254
_LATEST_SHARE = 0.05
_POWERS, _OWN_AND_NEXT = 10.0 ** np.arange(309), np.array([[0], [1]])
_EVEN = np.linspace(0, 1, MOST_CUTS + 1)
# Closer together towards the ends, where a rare but telling range tends to lie.
_QUANTILES = (_EVEN + 3 * (1 - np.cos(np.pi * _EVEN)) / 2) / 4


def candidate_cuts(sample: Floats, data_type: DataType) -> Floats:
    """Put a cut between all neighbouring values or, if there are too many, between quantiles."""
    values, counts = np.unique(sample, return_counts=True)
    if len(values) <= len(_QUANTILES):
        cuts = central_cuts(values[:-1], values[1:], data_type)
    else:
        # A value that fills many quantiles needs only a few.
        weights = np.cumsum(np.minimum(counts, 4 * len(values) // MOST_CUTS))
        values = values[weights.searchsorted(_QUANTILES * weights[-1])]
        rises = values[:-1] < values[1:]
        cuts = _roundest(values[:-1][rises], values[1:][rises], data_type)
    if data_type is DataType.DATE and len(sample):
        # The last range of dates also answers for all the future, which a few odd days must not do.
        cuts = cuts[cuts <= np.quantile(sample, 1 - _LATEST_SHARE, method="higher")]
    return np.asarray(cuts[~np.isnan(cuts)])


def central_cuts(lows: Floats, highs: Floats, data_type: DataType) -> Floats:
    """Return round cuts above `lows` and up to `highs`, away from both where the type allows."""
    if data_type is DataType.DATE:
        return _roundest(lows, highs, data_type)
    quarters = (highs - lows) / 4
    above, up_to = lows + quarters, highs - quarters
    if data_type is DataType.LONG:
        above, up_to = np.floor(above), np.ceil(up_to)
    return _roundest(above, up_to, data_type)


def spell_cut(cut: float, data_type: DataType) -> str:
    """Write a cut as a caption shows it."""
    if data_type is DataType.DATE:
        return spell(datetime(1970, 1, 1) + timedelta(seconds=round(cut * SECONDS_A_DAY)))
    return spell(int(cut) if data_type is DataType.LONG else float(cut))


def _roundest(lows: Floats, highs: Floats, data_type: DataType) -> Floats:
    """Return a round value in each gap; NaN where two dates have no whole second between them."""
    if data_type is DataType.DATE:
        cuts, choices = np.full(len(lows), np.nan), _calendar_points(lows, highs)
    else:
        cuts, choices = highs, _decimal_points(lows, highs)
    for choice in choices:
        cuts = np.where((lows < choice) & (choice <= highs), choice, cuts)
    return np.asarray(cuts + 0.0)  # Never -0.


def _decimal_points(lows: Floats, highs: Floats) -> list[Floats]:
    """The multiples nearest the middle of the power of ten that fits the gap, and of the next."""
    exponents = (
        np.floor(np.log10(np.maximum(highs - lows, 1e-305))).astype(np.int64) + _OWN_AND_NEXT
    )
    # Powers below 1 are inexact, so divide by their inverses: 3 / 10 is 0.3, but 3 * 0.1 is not.
    up, down = _POWERS.take(exponents, mode="clip"), _POWERS.take(-exponents, mode="clip")
    return list(np.floor((lows + highs) / 2 * down / up + 0.5) * up / down)


def _calendar_points(lows: Floats, highs: Floats) -> list[Floats]:
    """Starts of the second, minute, hour, day, month and year, at each gap's end and middle."""
    days = np.array([highs, (lows + highs) / 2])
    moments = np.round(days * SECONDS_A_DAY).astype(np.int64).astype("datetime64[s]")
    starts = [moments.astype(f"datetime64[{unit}]").astype(moments.dtype) for unit in "smhDMY"]
    # The encoder's own arithmetic, so that a date on a cut compares equal to it.
    return list(np.concatenate(starts).astype(np.int64) * 1e6 / MICROSECONDS_A_DAY)
