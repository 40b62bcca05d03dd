"""Finding the series of a stored model whose formulas run away or follow one last wild value.

What a model's forecasts start from: each series' repaired history, and the limits it sets.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dmxlite.algorithms.timeseries.declaration import TimeSeriesParameters
from dmxlite.algorithms.timeseries.envelopes import Finishing, extents_of, limits_of
from dmxlite.algorithms.timeseries.gaps import filled
from dmxlite.algorithms.timeseries.outliers import FEWEST_TO_DOUBT_NEW_POINTS, repaired
from dmxlite.algorithms.timeseries.train import Fit, scaled, with_stand_ins
from dmxlite.cases.schema import DataType
from dmxlite.cases.series.panels import NewPoints, Panel
from dmxlite.common.arrays import Floats, Indices, Mask
from dmxlite.limits import MOST_SLICES

_SLOW = 10  # The average below which rounding each step to a whole number would lose too much.
_SENTINEL = 10  # Times the highest value. A wild value this far below 0 is no real amount.
CHECKED_STEPS = 60
_NEAR_STEPS = 12
_FAR_OUTSIDE = 3  # Times the distance between the limits.
_FOLLOWS = 0.25  # Of the way from a stand-in to its wild value.
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Outset:
    """Both panels are in the units of the data, and have no gaps."""

    observed: Panel
    believed: Panel  # With stand-ins for the wild values.
    scales: Floats
    fits: Sequence[Fit]
    parameters: TimeSeriesParameters

    @cached_property
    def history(self) -> Panel:
        """What the formulas read."""
        return scaled(self.believed, self.scales)

    @cached_property
    def extents(self) -> Floats:
        return extents_of(self.history)

    @cached_property
    def rules(self) -> Finishing:
        names, (low, high) = self.observed.names, self.parameters.bounds
        types = [column.data_type for column in names.columns]
        is_whole = np.tile([kind is DataType.LONG for kind in types], names.key_count)
        is_date = np.tile([kind is DataType.DATE for kind in types], names.key_count)
        has_default_floor = self._was_never_negative & ~is_date & (low == -np.inf) & (high >= 0)
        floors = np.where(has_default_floor, 0.0, low)
        sizes = self.believed.reduced(np.add, np.abs(self.believed.values))
        jumps = np.append(np.abs(self.observed.values - self.believed.values), 0)
        widenings = [fit.widening for fit in self.fits]
        return Finishing(
            scales=self.scales.copy(),
            # A LONG column's bounds are whole, so that rounding cannot pass them.
            floors=np.where(is_whole, np.ceil(floors), floors),
            ceilings=np.where(is_whole, np.floor(high), high),
            has_default_floor=has_default_floor,
            is_whole=is_whole,
            carries=sizes < _SLOW * self.believed.lengths,
            widenings=np.array(
                [(w.factor, w.factor_per_step, w.share_per_step) for w in widenings], dtype=float
            ),
            doubts=jumps[self.observed.offsets[1:] - 1] / 2,
        )

    def continued(self, new: NewPoints) -> tuple["Outset", Floats]:
        """Return the outset with new points added, and their values with stand-ins where wild."""
        longer, places = self.observed.extended(new)
        observed = filled(longer, "Previous")
        believed = filled(self.believed.extended(new)[0], "Previous")
        added = new.counts(len(longer))
        has_no_gap = added == np.bincount(new.series, minlength=len(longer))
        for series in np.flatnonzero((added > 0) & has_no_gap & self.can_doubt).tolist():
            count = min(added[series], MOST_SLICES)
            recent = observed[series][-MOST_SLICES:]
            believed[series][-count:] = repaired(recent, self.fits[series].periods)[-count:]
        outset = replace(self, observed=observed, believed=believed)
        return outset, believed.values[places]

    @property
    def can_doubt(self) -> Mask:
        """Whether each series has enough history to call a new point wild."""
        return self.observed.lengths >= FEWEST_TO_DOUBT_NEW_POINTS

    @property
    def _was_never_negative(self) -> Mask:
        observed, believed = self.observed, self.believed
        highest = np.repeat(believed.reduced(np.maximum, believed.values), believed.lengths)
        is_sentinel = (observed.values != believed.values) & (
            observed.values < -_SENTINEL * highest
        )
        return ~observed.reduced(np.logical_or, (observed.values < 0) & ~is_sentinel)


def outset_of(
    panel: Panel, scales: Floats, fits: Sequence[Fit], parameters: TimeSeriesParameters
) -> Outset:
    whole = filled(panel, parameters.missing_value_substitution)
    return Outset(whole, with_stand_ins(whole, fits), scales, fits, parameters)


def faulty_series(outset: Outset, means: Floats) -> Indices:
    """`means` is what the formulas say with no limits, scaled, as [series, step]."""
    history, near = outset.history, means[:, :_NEAR_STEPS]
    believed = replace(history, values=history.values.copy())
    follows_wild = np.zeros(len(history), dtype=np.bool_)
    for series in np.flatnonzero(history.lengths).tolist():
        recent = believed[series][-MOST_SLICES:]
        recent[:] = repaired(recent, outset.fits[series].periods)
        if jump := history[series][-1] - recent[-1]:
            shares = (near[series] - recent[-1]) / jump
            follows_wild[series] = ((shares > _FOLLOWS) | (shares < -1)).any()
    # A drift that reaches the limits only after many steps is sound until then.
    lows, highs = limits_of(outset.extents, _NEAR_STEPS)
    leaves_soon = np.abs(near - near.clip(lows, highs)) > _ROUNDING
    lows, highs = limits_of(extents_of(believed), CHECKED_STEPS)
    room = _FAR_OUTSIDE * np.maximum(highs - lows, np.maximum(highs, -lows)) + _ROUNDING
    explodes = (means < lows - room) | (means > highs + room)
    return np.flatnonzero(follows_wild | leaves_soon.any(axis=1) | explodes.any(axis=1))
