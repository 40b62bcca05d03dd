"""A model's attributes, and the few values of each that a viewer shows."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import NodeType
from dmxlite.algorithms.model import Forecaster
from dmxlite.cases.attributes import Attribute, Attributes, Buckets, Numbers
from dmxlite.cases.schema import DataType
from dmxlite.common.arrays import Floats
from dmxlite.reports.viewers.content import ContentNodes

_QUARTILES = [NormalDist().inv_cdf(share) for share in (0.25, 0.5, 0.75)]
# An outer range that ends this many deviations out has a normal's octile as its middle.
_REACH = 2 * NormalDist().inv_cdf(0.875) - _QUARTILES[-1]
# Whole numbers with a smaller deviation are so few to a range that half a unit matters.
_FEW_UNITS = 5
_TARGET_NODES = (
    NodeType.TREE,
    NodeType.REGRESSION_TREE,
    NodeType.PREDICTABLE_ATTRIBUTE,
    NodeType.OUTPUT_NODE,
    NodeType.TIME_SERIES_TREE,
    NodeType.ARIMA,
    NodeType.LEARNER,
)
_erfc = np.vectorize(math.erfc, otypes=[np.float64])


class ShownValue(NamedTuple):
    """A state; or a range of a continuous attribute, for which `number` stands."""

    label: str
    state: int
    number: float = math.nan


class Ranges:
    """A continuous attribute, cut at the quartiles of the normal that fits its training cases."""

    def __init__(self, attributes: Attributes, attribute: Attribute) -> None:
        coding = attribute.field.coding
        assert isinstance(coding, Numbers)
        mean = float(attributes.marginals.means[attribute.index])
        deviation = math.sqrt(attributes.marginals.variances[attribute.index])
        digits = 1 - math.floor(math.log10(deviation or 1))
        is_whole = coding.data_type is DataType.LONG
        if is_whole or (coding.data_type is DataType.DATE and digits < 2):
            digits = min(digits, 0)
        cuts = {round(mean + deviation * z, digits) + 0.0 for z in _QUARTILES if deviation}
        # Whole numbers from 2 up to a cut at 4 are 2 and 3, so the range ends half a unit sooner.
        is_count = is_whole and deviation < _FEW_UNITS
        shift = 0.5 * is_count
        self.cuts = sorted(cut for cut in cuts if coding.low < cut - shift < coding.high)
        if is_count and not self.cuts and coding.low < coding.high:  # Nearly all are the least.
            self.cuts = [coding.low + 1]
        self._edges = [cut - shift for cut in self.cuts]
        labels = Buckets(coding.data_type, (coding.low, *self.cuts, coding.high)).labels[1:]
        low = max(coding.low, mean - _REACH * deviation)
        high = min(coding.high, mean + _REACH * deviation)
        middles = [(start + end) / 2 for start, end in pairwise((low, *self._edges, high))]
        if is_count and self.cuts:
            middles[0] = max(min(middles[0], self.cuts[0] - 1), coding.low)
            middles[-1] = min(max(middles[-1], self.cuts[-1]), coding.high)
        self.shown_values = [
            ShownValue(label, 1, middle) for label, middle in zip(labels, middles, strict=True)
        ]

    def shares(self, means: Floats, variances: Floats) -> Floats:
        """Return [range, normal]: how each of some normal distributions falls into the ranges."""
        return normal_shares(self._edges, means, variances)

    def ends_of(self, position: int) -> tuple[float, float]:
        """Return where one of the ranges starts and stops."""
        ends = -math.inf, *self._edges, math.inf
        return ends[position], ends[position + 1]


def normal_shares(edges: Sequence[float], means: Floats, variances: Floats) -> Floats:
    """Return [range, normal]: how some normal distributions fall between rising edges."""
    gaps = means - np.array([-np.inf, *edges, np.inf])[:, None]
    spreads = np.sqrt(2 * variances)
    scaled = np.divide(gaps, spreads, out=np.copysign(np.inf, gaps), where=spreads > 0)
    return np.asarray(np.diff(_erfc(scaled) / 2, axis=0))


def shown_values_of(attributes: Attributes, attribute: Attribute) -> list[ShownValue]:
    """Return the states that some training case has, with a number's ranges in place of it."""
    seen = np.flatnonzero(attributes.counts_of(attribute.index)).tolist()
    shown_values = [ShownValue(attribute.labels[state], state) for state in seen]
    if attribute.field.is_continuous and 1 in seen:
        return shown_values[:-1] + Ranges(attributes, attribute).shown_values
    return shown_values


def stand_ins_for_unknown(
    content: ContentNodes, attribute: Attribute
) -> tuple[list[ShownValue], Floats]:
    """Return the values, and their shares, whose predictions average to that without an input.

    A missing value would do, but where training had some, a model learns what they stand for.
    Then each state counts by its share of the training cases, and a number stands at its mean.
    A hidden layer may put a missing or mean value beyond all the others, so there every listed
    value counts by its share.
    """
    attributes, index = content.trained.attributes, attribute.index
    counts, mean = attributes.counts_of(index), attributes.marginals.means[index : index + 1]
    seen = np.flatnonzero(counts)
    shares = counts[seen] / counts.sum()
    if content.of_type(NodeType.HIDDEN_NODE):
        if attribute.field.is_continuous and 1 in seen:
            variance = attributes.marginals.variances[index : index + 1]
            of_ranges = Ranges(attributes, attribute).shares(mean, variance)[:, 0]
            shares = np.append(shares[:-1], shares[-1] * of_ranges)
        return shown_values_of(attributes, attribute), shares
    if not counts[0] and index < attributes.dense_count:
        return [ShownValue(attribute.labels[0], 0)], np.ones(1)
    shown_values = [
        ShownValue(attribute.labels[state], state, float(mean[0]) if state else math.nan)
        for state in seen.tolist()
    ]
    return shown_values, shares


def predictable_attributes(content: ContentNodes) -> pa.Table:
    """List the targets, each with the first node that is about it alone, if there is one."""
    if isinstance(content.trained, Forecaster):
        series = content.trained.panel.names
        names = [series[int(position)] for position in np.flatnonzero(series.is_target)]
    else:
        names = [
            name for name, attribute in content.attributes.items() if attribute.field.is_target
        ]
    nodes = reversed(content.of_type(*_TARGET_NODES))
    ids = {content.attribute_name(node): content.id(node) for node in nodes}
    return pa.table(
        {
            "ATTRIBUTE_NAME": pa.array(names, pa.string()),
            "NODE_UNIQUE_NAME": pa.array([ids.get(name) for name in names], pa.string()),
        }
    )
