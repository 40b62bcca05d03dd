"""How surprising each value is beside one other input of its case, that input's partner.

Distances miss an odd combination of two inputs when there are many others. So each input is cut
into bins, and counted against the input that tells most about it. Bin 0 is unknown.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dmxlite.algorithms.anomalies.inputs import ScaledCases
from dmxlite.cases.validation import require, require_counts, require_shape, require_within
from dmxlite.common.arrays import Floats, Indices, Mask
from dmxlite.runtime.monitor import Monitor

_MOST_RANGES, _BIN_COUNT = 24, 32
# A value near a cut may fall on either side. So a range counts as having at least this share of
# the cases of those beside it, if its input has more than a few values.
_SPILL, _FEW_VALUES = 0.5, 12
_FEWEST_IN_A_BIN = 5  # Rarer states share the last bin.
_PRIOR_CASES = 4.0
_LEAST_GAIN = 0.03  # In nats for each case. An input with no such partner is judged alone.
_MOST_COMPARISONS, _FEWEST_COMPARED = 2**26, 2**11


@dataclass(frozen=True, eq=False)
class Pairs:
    """Each input's bins and partner, and the counts of their pairs of bins."""

    is_number: Mask  # Per input.
    spills: Mask  # Per input: whether its ranges share their cases with those beside them.
    # [input, bound], rising and padded with infinity: a number's cuts, or the states with bins.
    bounds: Floats
    partners: Indices  # An input that has none is its own.
    counts: Floats  # [input, partner's bin, own bin]. Row 0 counts every case.

    @staticmethod
    def of(cases: ScaledCases, is_number: Mask, monitor: Monitor) -> "Pairs":
        """Bin the inputs, find their partners, and count these cases."""
        bounds = np.full((len(is_number), _BIN_COUNT - 2), np.inf)
        for row, values, is_ranged in zip(bounds, cases.values, is_number, strict=True):
            own = (_cuts if is_ranged else _common_states)(values[~np.isnan(values)])
            row[: len(own)] = own
        bins = _bins(cases.values, is_number, bounds)
        compared = bins[:, : max(_FEWEST_COMPARED, _MOST_COMPARISONS // max(1, len(bins)) ** 2)]
        positions = monitor.tracked("pairing the inputs", range(len(bins)), len(bins))
        partners = np.array([_partner(own, compared) for own in positions], dtype=np.int64)
        counts = _counts(_given(bins, partners), bins)
        is_varied = [len(np.unique(own[~np.isnan(own)])) > _FEW_VALUES for own in cases.values]
        return Pairs(is_number, is_number & is_varied, bounds, partners, counts)

    def validate(self, is_number: Mask) -> None:
        """Raise ValueError unless the saved arrays fit each other and these inputs."""
        count = len(is_number)
        require(np.array_equal(self.is_number, is_number))
        require_shape((count, _BIN_COUNT - 2), self.bounds)
        require_shape((count,), self.partners, self.spills)
        require_within(self.partners, count)
        require_counts((count, _BIN_COUNT, _BIN_COUNT), self.counts)

    def surprises(self, cases: ScaledCases) -> Floats:
        """Return [input, case]: how many nats more surprising than usual each value is, or 0.

        A state is at least as surprising as it is rare.
        """
        bins = _bins(cases.values, self.is_number, self.bounds)
        excesses = self._excesses.take(_cells(_given(bins, self.partners), bins))
        return np.asarray(np.maximum(excesses, cases.rarities))

    @cached_property
    def _excesses(self) -> Floats:
        counts, spilt = self.counts, self.counts.copy()
        by_partner = spilt.transpose(0, 2, 1)
        for tables, spills in (spilt, self.spills), (by_partner, self.spills[self.partners]):
            known = tables[:, 1:, 1:]
            beside = _SPILL * known * spills[:, None, None]
            np.maximum(known[..., 1:], beside[..., :-1], out=known[..., 1:])
            np.maximum(known[..., :-1], beside[..., 1:], out=known[..., :-1])
        surprises = _surprises(spilt)
        usual = np.zeros((len(counts), _BIN_COUNT, 1))
        for rows in slice(1), slice(1, None):  # Without the partner, and with it.
            totals = np.maximum(counts[:, rows].sum(axis=(1, 2), keepdims=True), 1)
            usual[:, rows] = (counts * surprises)[:, rows].sum(axis=(1, 2), keepdims=True) / totals
        return np.asarray((surprises - usual) * (np.arange(_BIN_COUNT) > 0))


def _cuts(values: Floats) -> Floats:
    count = min(max(3, int(math.sqrt(len(values)) / 3)), _MOST_RANGES)
    ranks = np.arange(1, count) * len(values) // count
    return np.unique(np.sort(values)[ranks]) if len(values) else values


def _common_states(values: Floats) -> Floats:
    states, counts = np.unique(values, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[: _BIN_COUNT - 2]
    return np.sort(states[commonest[counts[commonest] >= _FEWEST_IN_A_BIN]])


def _bins(values: Floats, is_number: Mask, bounds: Floats) -> Indices:
    bins = np.empty(values.shape, dtype=np.int64)
    for position, own in enumerate(values):
        places = bounds[position].searchsorted(own)
        if not is_number[position]:
            places[bounds[position].take(places, mode="clip") != own] = _BIN_COUNT - 2
        bins[position] = places + 1
    return np.where(np.isnan(values), 0, bins)


def _given(bins: Indices, partners: Indices) -> Indices:
    """Return the bins of each input's partner, which are unknown if it has none."""
    return np.asarray(bins[partners] * (partners != np.arange(len(partners)))[:, None])


def _cells(given: Indices, bins: Indices) -> Indices:
    return (np.arange(len(given))[:, None] * _BIN_COUNT + given) * _BIN_COUNT + bins


def _counts(given: Indices, bins: Indices) -> Floats:
    """Count the cases whose own bin is known, as `Pairs.counts` has them."""
    shape = len(given), _BIN_COUNT, _BIN_COUNT
    counts = np.bincount(_cells(given, bins).ravel(), minlength=math.prod(shape)).reshape(shape)
    counts[:, 0], counts[:, :, 0] = counts.sum(axis=1), 0
    return counts.astype(np.float64)


def _surprises(counts: Floats) -> Floats:
    """Return -ln of each bin's chance given its partner's, with one such case left uncounted."""
    overall = counts[:, :1]
    shares = np.maximum(overall, 0.5) / np.maximum(overall.sum(axis=2, keepdims=True), 1)
    others, rows = np.maximum(counts - 1, 0), np.maximum(counts.sum(axis=2, keepdims=True) - 1, 0)
    return np.asarray(-np.log((others + _PRIOR_CASES * shares) / (rows + _PRIOR_CASES)))


def _partner(position: int, bins: Indices) -> int:
    """Find the input that makes this one least surprising, or else return this one."""
    counts = _counts(bins, bins[position])
    surprises = _surprises(counts)
    gains = (counts * (surprises[:, :1] - surprises)).sum(axis=(1, 2))
    gains[position] = 0
    return int(gains.argmax()) if gains.max() > _LEAST_GAIN * counts[0, 0].sum() else position
