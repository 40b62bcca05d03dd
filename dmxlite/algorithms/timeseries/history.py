"""What a model's forecasts start from: each series' repaired past, and the limits that it sets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dmxlite.algorithms.timeseries.bounds import extents_of
from dmxlite.algorithms.timeseries.declaration import TimeSeriesParameters
from dmxlite.algorithms.timeseries.effects import Effects
from dmxlite.algorithms.timeseries.finishing import FinishingRules
from dmxlite.algorithms.timeseries.fitting import SeriesFit, scaled, with_stand_ins
from dmxlite.algorithms.timeseries.gaps import filled
from dmxlite.algorithms.timeseries.wild_values import FEWEST_TO_CHECK_NEW_POINTS, repaired
from dmxlite.cases.schema import DataType
from dmxlite.cases.series.panels import NewPoints, Panel
from dmxlite.common.arrays import Floats, Mask
from dmxlite.limits import MOST_SLICES

_SLOW = 10  # The average below which rounding each step to a whole number would lose too much.
_SENTINEL = 10  # Times the highest value. A wild value this far below 0 is no real amount.


@dataclass(frozen=True, eq=False)
class History:
    """The past of every series: as it was observed, without effects, and without wild values too.

    The panels are in the units of the data, and have no gaps.
    """

    observed: Panel
    plain: Panel
    believed: Panel  # The plain values, with stand-ins for the wild ones.
    scales: Floats
    fits: Sequence[SeriesFit]
    parameters: TimeSeriesParameters

    @cached_property
    def scaled(self) -> Panel:
        """The believed values divided by their scales. This is what the formulas read."""
        return scaled(self.believed, self.scales)

    @cached_property
    def extents(self) -> Floats:
        """A row for each scaled series, which holds the fields of its `Extent`."""
        return extents_of(self.scaled)

    @cached_property
    def rules(self) -> FinishingRules:
        """The bounds, rounding and widening that finish each series' forecasts."""
        names, (low, high) = self.observed.names, self.parameters.bounds
        types = [column.data_type for column in names.columns]
        is_whole = np.tile([kind is DataType.LONG for kind in types], names.key_count)
        is_date = np.tile([kind is DataType.DATE for kind in types], names.key_count)
        has_default_floor = self._was_never_negative & ~is_date & (low == -np.inf) & (high >= 0)
        floors = np.where(has_default_floor, 0.0, low)
        sizes = self.believed.reduced(np.add, np.abs(self.believed.values))
        jumps = np.append(np.abs(self.plain.values - self.believed.values), 0)
        widenings = [fit.widening for fit in self.fits]
        return FinishingRules(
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
            jump_deviations=jumps[self.observed.offsets[1:] - 1] / 2,
        )

    def continued(self, new: NewPoints, plain_values: Floats) -> tuple["History", Floats]:
        """Return the history with new points added, and what is believed of their plain values."""
        longer, places = self.observed.extended(new)
        observed, new = filled(longer, "Previous"), new._replace(values=plain_values)
        is_plain = self.plain is self.observed
        plain = observed if is_plain else filled(self.plain.extended(new)[0], "Previous")
        believed = filled(self.believed.extended(new)[0], "Previous")
        added = new.counts(len(longer))
        has_no_gap = added == np.bincount(new.series, minlength=len(longer))
        for series in np.flatnonzero((added > 0) & has_no_gap & self.can_check).tolist():
            count = min(added[series], MOST_SLICES)
            recent = plain[series][-MOST_SLICES:]
            believed[series][-count:] = repaired(recent, self.fits[series].periods)[-count:]
        continued = replace(self, observed=observed, plain=plain, believed=believed)
        return continued, believed.values[places]

    @property
    def can_check(self) -> Mask:
        """Whether each series has enough history to call a new point wild."""
        return self.observed.lengths >= FEWEST_TO_CHECK_NEW_POINTS

    @property
    def _was_never_negative(self) -> Mask:
        observed, believed = self.observed, self.believed
        highest = np.repeat(believed.reduced(np.maximum, believed.values), believed.lengths)
        is_sentinel = (self.plain.values != believed.values) & (
            observed.values < -_SENTINEL * highest
        )
        return ~observed.reduced(np.logical_or, (observed.values < 0) & ~is_sentinel)


def history_of(
    panel: Panel,
    scales: Floats,
    fits: Sequence[SeriesFit],
    effects: Effects | None,
    parameters: TimeSeriesParameters,
) -> History:
    """Rebuild a model's history from its stored panel and the stand-ins in its fits."""
    whole = filled(panel, parameters.missing_value_substitution)
    plain = effects.removed(whole) if effects else whole
    return History(whole, plain, with_stand_ins(plain, fits), scales, fits, parameters)
