"""A network's weights, rearranged by input value so that a page can evaluate it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.model import Layered
from dmxlite.cases.attributes import Attribute, Attributes
from dmxlite.common.arrays import Floats
from dmxlite.reports.viewers.attributes import ShownValue, shown_values_of, stand_ins_for_unknown
from dmxlite.reports.viewers.content import ContentNodes


class InputEffects(NamedTuple):
    """What each value of an input adds to the first layer's sums. An unknown input adds nothing."""

    attribute: Attribute
    shown_values: Sequence[ShownValue]
    sums: Floats  # [shown value, node of the first layer]
    unknown_sums: Floats  # Likewise for `stand_ins_for_unknown`, whose shares follow.
    unknown_shares: Floats


@dataclass(frozen=True, eq=False)
class TargetNetwork:
    """The part of a network that predicts one target."""

    target: Attribute
    states: Sequence[str]  # Of the outputs, which softmax joins. A number has one, its z-score.
    inputs: Sequence[InputEffects]
    biases: Floats
    second_layer: Floats | None  # [output, tanh of each first sum and then the bias]


def network_of(content: ContentNodes, target: int) -> TargetNetwork:
    """Work out what each listed value of each input adds to the network of one target."""
    attributes, weights = content.trained.attributes, content.trained_as(Layered).weights(target)
    inputs, biases = [], weights.first_layer[:, -1].copy()
    for index in np.unique(weights.input_attributes).tolist():
        attribute, nodes = attributes[index], np.flatnonzero(weights.input_attributes == index)
        shown_values = shown_values_of(attributes, attribute)
        unknown, shares = stand_ins_for_unknown(content, attribute)
        tried = [*shown_values, *unknown, ShownValue(attribute.labels[0], 0)]
        states = weights.input_states[nodes].tolist()
        readings = np.array([_readings(attributes, attribute, state, tried) for state in states])
        sums = (weights.first_layer[:, nodes] @ readings).T
        if index < attributes.dense_count:
            # A query that leaves the input out gets what its Missing state adds.
            biases += (if_missing := sums[-1].copy())
            sums -= if_missing
        of_values, of_unknown = np.split(sums[:-1], [len(shown_values)])
        inputs.append(InputEffects(attribute, shown_values, of_values, of_unknown, shares))
    labels = [attributes[target].labels[state] for state in weights.output_states]
    return TargetNetwork(attributes[target], labels, inputs, biases, weights.second_layer)


def _readings(
    attributes: Attributes, attribute: Attribute, state: int, shown_values: Sequence[ShownValue]
) -> Floats:
    """Return the z-score that the input node of one state reads at each shown."""
    index, marginals = attribute.index, attributes.marginals
    if attribute.field.is_continuous and state:
        gaps = np.array([shown.number for shown in shown_values]) - marginals.means[index]
        return np.asarray(np.nan_to_num(gaps) / (math.sqrt(marginals.variances[index]) or 1))
    share = attributes.counts_of(index)[state] / marginals.case_count
    states = np.array([shown.state for shown in shown_values])
    is_read = attributes.counts_of(index)[states] > 0  # Missing may never have been.
    return np.asarray(((states == state) - share) * is_read / math.sqrt(share * (1 - share)))
