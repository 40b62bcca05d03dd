"""A finished tree, as arrays over its nodes. The root is node 0, and siblings are neighbours.

Where a continuous input may be cut. Cuts are round, so a caption can show them exactly.
"""

import math
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.formulas import Formula
from dmxlite.cases.schema import DataType, spell
from dmxlite.cases.store import MICROSECONDS_A_DAY, SECONDS_A_DAY
from dmxlite.common.arrays import Floats, Indices, Mask, offsets_of, owners_of

MOST_CUTS = 254
_LATEST_SHARE = 0.05
_POWERS, _OWN_AND_NEXT = 10.0 ** np.arange(309), np.array([[0], [1]])
_EVEN = np.linspace(0, 1, MOST_CUTS + 1)
# Closer together towards the ends, where a rare but telling range tends to lie.
_QUANTILES = (_EVEN + 3 * (1 - np.cos(np.pi * _EVEN)) / 2) / 4


def candidate_cuts(sample: Floats, data_type: DataType) -> Floats:
    """A cut between all neighbouring values or, if there are too many, between quantiles."""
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
    """Round cuts above `lows` and up to `highs`, kept away from both where the type allows."""
    if data_type is DataType.DATE:
        return _roundest(lows, highs, data_type)
    quarters = (highs - lows) / 4
    above, up_to = lows + quarters, highs - quarters
    if data_type is DataType.LONG:
        above, up_to = np.floor(above), np.ceil(up_to)
    return _roundest(above, up_to, data_type)


def spell_cut(cut: float, data_type: DataType) -> str:
    if data_type is DataType.DATE:
        return spell(datetime(1970, 1, 1) + timedelta(seconds=round(cut * SECONDS_A_DAY)))
    return spell(int(cut) if data_type is DataType.LONG else float(cut))


def _roundest(lows: Floats, highs: Floats, data_type: DataType) -> Floats:
    """NaN where two dates have no whole second between them."""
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


@dataclass(frozen=True, eq=False, kw_only=True)
class Formulas:
    """A `Formula` per node, packed: node n has the terms `offsets[n]` to `offsets[n + 1]`."""

    offsets: Indices
    mean: Floats
    variance: Floats
    residual_variance: Floats
    regressors: Indices
    coefficients: Floats
    gains: Floats
    means: Floats
    variances: Floats
    # Each node's estimate is held between `low` and `high`, and each term's regressor likewise.
    low: Floats
    high: Floats
    lows: Floats
    highs: Floats
    # A case's variance gains this share of the square of what the terms add to its node's mean.
    growth: float = 0.0

    @staticmethod
    def of(formulas: list[Formula], limits: list[Floats]) -> "Formulas":
        """`limits` has, per node, [low or high, each regressor and then the estimate]."""
        packed = {
            each.name: np.hstack([getattr(formula, each.name) for formula in formulas])
            for each in fields(Formula)
        }
        lengths = np.array([len(formula.regressors) for formula in formulas])
        packed["low"], packed["high"] = np.stack([own[:, -1] for own in limits], axis=1)
        packed["lows"], packed["highs"] = np.hstack([own[:, :-1] for own in limits])
        return Formulas(offsets=offsets_of(lengths), growth=0.0, **packed)

    def __getitem__(self, node: int) -> Formula:
        terms = slice(self.offsets[node], self.offsets[node + 1])
        return Formula(
            mean=float(self.mean[node]),
            variance=float(self.variance[node]),
            residual_variance=float(self.residual_variance[node]),
            regressors=self.regressors[terms],
            coefficients=self.coefficients[terms],
            gains=self.gains[terms],
            means=self.means[terms],
            variances=self.variances[terms],
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Tree:
    target: int
    child_offsets: Indices  # Node n has the children `child_offsets[n]` to `child_offsets[n + 1]`.
    inputs: Indices  # The attribute that a node splits on; -1 for a leaf.
    gains: Floats
    # What leads to a node: its state, or the low end of its range. These rise among siblings, and
    # a last one may have NaN: Missing for a continuous input, any other state for a discrete one.
    bounds: Floats
    defaults: Indices  # The child for a value that no bound claims.
    has_missing: Mask  # Whether any of the node's training cases lack the input that it splits on.
    counts: Floats  # [node, state of the target]
    probabilities: Floats  # Likewise.
    formulas: Formulas | None

    def __len__(self) -> int:
        return len(self.inputs)

    def children(self, node: int) -> range:
        return range(self.child_offsets[node], self.child_offsets[node + 1])

    @cached_property
    def greatest_shift(self) -> float:
        """No training value of a continuous target lies farther than this from their mean."""
        assert self.formulas
        return math.sqrt(self.counts[0, 1]) * math.sqrt(self.formulas.variance[0])

    @cached_property
    def parents(self) -> Indices:
        return np.concatenate([[-1], owners_of(self.child_offsets)])

    @cached_property
    def ids(self) -> pa.Array:
        """A child adds two hex digits to its parent's id, or more if it has over 255 siblings.

        Siblings' ids are equally long, so a node's id starts with those of its ancestors alone.
        """
        ids = [f"0{self.target:08x}"]
        for node, count in enumerate(np.diff(self.child_offsets).tolist()):
            digits = 2 * math.ceil((count - 1).bit_length() / 8)
            ids += [f"{ids[node]}{child:0{digits}x}" for child in range(count)]
        return pa.array(ids, pa.string())
