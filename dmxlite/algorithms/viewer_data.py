"""The arrays that models hand to viewers, so that no viewer parses them out of the content."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import DistributionRow, histogram
from dmxlite.cases.attributes import Attribute
from dmxlite.common.arrays import Codes, Floats, Indices


class ClusterHistogram(NamedTuple):
    """One attribute's distribution in each group: all training cases, and then each cluster."""

    attribute: Attribute
    counts: Floats  # [state, group]
    shares: Floats  # [state, group]
    moments: Floats  # [mean or variance, group]. They mean nothing for a discrete attribute.

    def rows(self, group: int) -> list[DistributionRow]:
        """Return one group's rows, as NODE_DISTRIBUTION lists them."""
        figures = self.counts[:, group], self.shares[:, group]
        return histogram(self.attribute, *figures, *self.moments[:, group])


class InputGain(NamedTuple):
    """What one split, or one term of a formula, gains by reading an input attribute."""

    source: int
    target: int
    gain: float


class NodeFormula(NamedTuple):
    """A tree node's linear formula: `intercept + Σ coefficient · regressor`."""

    intercept: float
    residual_variance: float
    terms: Sequence[tuple[str, float]]  # Each regressor's name and coefficient.


class NodeEstimate(NamedTuple):
    """How a tree's node estimates a number: by its cases' mean, by a formula, or by both."""

    moments: tuple[float, float] | None  # The mean and the variance. A date's are in days.
    formula: NodeFormula | None


class TargetWeights(NamedTuple):
    """The weights of the part of a network that predicts one target.

    Each input node reads one state of one attribute, as a z-score. A number's node is at state 1.
    """

    input_attributes: Indices  # Per input node, rising.
    input_states: Indices  # Per input node.
    first_layer: Floats  # [hidden node, or output node if there are none; input node, then bias]
    second_layer: Floats | None  # [output node; hidden node, then bias]
    output_states: range  # Per output node.


class Item(NamedTuple):
    """One state of one attribute, as an itemset or a rule names it."""

    name: str
    long_name: str
    value: str

    @property
    def caption(self) -> str:
        return f"{self.name} = {self.value}"


@dataclass(frozen=True, eq=False)
class ItemLists:
    """Rules or itemsets, as lists of positions in `items`, with the measures of each list.

    List n is `members[offsets[n] : offsets[n + 1]]`. A rule's last member is its right side.
    """

    items: list[Item]
    ids: pa.Array  # Of the lists' nodes in the content.
    offsets: Indices
    members: Codes
    support: Floats
    probability: Floats
    importance: Floats  # NaN for an itemset.

    def __len__(self) -> int:
        return len(self.support)

    def of_size(self, size: int) -> Indices:
        """Return the positions of the lists that have this many items."""
        return np.flatnonzero(np.diff(self.offsets) == size)
