"""Putting the inputs on one scale: numbers as z-scores, and states with their rarities."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dmxlite.cases.attributes import Attributes, Existence
from dmxlite.cases.blocks import Block, values_of
from dmxlite.common.arrays import Floats, Indices, Mask

# A z-score is held within this, so that sums of squares fit single precision.
_FARTHEST = 1e9
# A constant is taken to vary by this share of itself, so that any other value is far from it.
_LEAST_SPREAD = 1e-9
_UNSEEN_COUNT = 0.5


class ScaledCases(NamedTuple):
    """Some cases' inputs, as [input, case]."""

    values: Floats  # A z-score, or a state's code. NaN is unknown.
    rarities: Floats  # Of each state; 0 for a number, or if unknown.


@dataclass(frozen=True, eq=False)
class InputScales:
    """Reads a model's inputs from blocks."""

    attributes: Attributes
    inputs: Indices  # Rising.

    @cached_property
    def is_number(self) -> Mask:
        """Whether each input is continuous."""
        return np.asarray(self.attributes.is_continuous[self.inputs])

    def read(self, block: Block) -> ScaledCases:
        """Return a block's inputs. One that is missing, or that the query lacks, is unknown."""
        values = values_of(block, self.inputs)
        rarities = np.zeros(values.shape)
        is_state, is_number = ~self.is_number, self.is_number
        states = values[is_state].astype(np.int64)
        starts = self.attributes.state_offsets[self.inputs[is_state], None]
        rarities[is_state] = self._rarities[starts + states]
        values[is_state] = np.where(
            self._can_be_blank[is_state, None] & (states == 0), np.nan, states
        )
        means, spreads = self._moments[:, is_number, None]
        with np.errstate(over="ignore"):
            values[is_number] = ((values[is_number] - means) / spreads).clip(-_FARTHEST, _FARTHEST)
        absent = ~block.supplied[self.inputs]
        values[absent], rarities[absent] = np.nan, 0
        return ScaledCases(values, rarities)

    @cached_property
    def _can_be_blank(self) -> Mask:
        """Whether each input's Missing is unknown, and not a state such as an absent row."""
        is_existence = self.attributes.each(lambda own: isinstance(own.coding, Existence), np.bool_)
        return np.asarray((self.inputs < self.attributes.dense_count) & ~is_existence[self.inputs])

    @cached_property
    def _moments(self) -> Floats:
        marginals = self.attributes.marginals
        means, deviations = marginals.means[self.inputs], np.sqrt(marginals.variances[self.inputs])
        return np.array([means, np.where(deviations, deviations, _LEAST_SPREAD * (1 + abs(means)))])

    @cached_property
    def _rarities(self) -> Floats:
        """Each state's rarity, laid out by `state_offsets`."""
        offsets = self.attributes.state_offsets
        rarities = np.zeros(offsets[-1])
        for position in np.flatnonzero(~self.is_number).tolist():
            index, first = self.inputs[position], int(self._can_be_blank[position])
            counts = self.attributes.counts_of(index)[first:]
            rarities[offsets[index] + first : offsets[index + 1]] = rarities_of(counts)
        return rarities


def rarities_of(counts: Floats) -> Floats:
    """Return how rare each state is beside the others of its column, in nats.

    It is -ln of the share of cases that are left if no state may have more than this one. So among
    equally common states none is rare, however many they are.
    """
    rising, counts = np.sort(counts), np.maximum(counts, _UNSEEN_COUNT)
    fewer = rising.searchsorted(counts)
    left = np.append(0, rising.cumsum())[fewer] + counts * (len(rising) - fewer)
    return np.asarray(-np.log(left / rising.sum()))
