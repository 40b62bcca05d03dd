"""A network's weights, from its content, in a form that a page can evaluate."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.content import DistributionRow, NodeType, ValueType
from dmxlite.cases.attributes import Attribute, Attributes
from dmxlite.common.arrays import Floats
from dmxlite.reports.viewers.attributes import ShownValue, levels_of, unknown_levels
from dmxlite.reports.viewers.content import ContentNodes


class Shifts(NamedTuple):
    """What each value of an input adds to the first layer's sums. An unknown input adds nothing."""

    attribute: Attribute
    levels: Sequence[ShownValue]
    sums: Floats  # [level, node of the first layer]
    unknown_sums: Floats  # Likewise for `unknown_levels`, whose shares follow.
    unknown_shares: Floats


@dataclass(frozen=True, eq=False)
class Circuit:
    """The part of a network that predicts one target."""

    target: Attribute
    states: Sequence[str]  # Of the outputs, which softmax joins. A number has one, its z-score.
    inputs: Sequence[Shifts]
    biases: Floats
    second_layer: Floats | None  # [output, tanh of each first sum and then the bias]


def output_nodes(content: ContentNodes) -> dict[str, list[int]]:
    """By the target's name."""
    nodes = defaultdict(list)
    for node in content.of_type(NodeType.OUTPUT_NODE):
        nodes[content.attribute_name(node)].append(node)
    return nodes


def circuit_of(content: ContentNodes, outputs: Sequence[int]) -> Circuit:
    network = content.parents[content.parents[outputs[0]]]
    hidden = [
        node
        for node in content.of_type(NodeType.HIDDEN_NODE)
        if content.parents[content.parents[node]] == network
    ]
    sources, weights = _weights(content, hidden or outputs)
    units = {content.id(node): node for node in content.of_type(NodeType.INPUT_NODE)}
    columns = defaultdict(list)
    for column, source in enumerate(sources[:-1]):
        columns[content.attribute_name(units[source])].append(column)
    inputs, biases = [], weights[:, -1].copy()
    for name, own in columns.items():
        attributes, attribute = content.trained.attributes, content.attributes[name]
        levels = levels_of(attributes, attribute)
        rows = [content.distribution(units[sources[column]])[0] for column in own]
        unknown, shares = unknown_levels(content, attribute)
        tried = [*levels, *unknown, ShownValue(attribute.labels[0], 0)]
        readings = np.array([_readings(attributes, attribute, row, tried) for row in rows])
        sums = (weights[:, own] @ readings).T
        if attribute.index < attributes.dense_count:
            # A query that leaves the input out gets what its Missing state adds.
            biases += (if_missing := sums[-1].copy())
            sums -= if_missing
        of_levels, of_unknown = np.split(sums[:-1], [len(levels)])
        inputs.append(Shifts(attribute, levels, of_levels, of_unknown, shares))
    return Circuit(
        target=content.attributes[content.attribute_name(outputs[0])],
        states=[content.distribution(node)[-1].attribute_value for node in outputs],
        inputs=inputs,
        biases=biases,
        second_layer=_weights(content, outputs)[1] if hidden else None,
    )


def _weights(content: ContentNodes, nodes: Sequence[int]) -> tuple[list[str], Floats]:
    """The ids of a layer's sources, the bias last, and weights [node, source]."""
    rows = content.column("NODE_DISTRIBUTION").take(nodes).flatten()
    rows = rows.filter(rows.field("VALUETYPE").to_numpy() == ValueType.COEFFICIENT)
    weights = rows.field("ATTRIBUTE_VALUE").cast("float64").to_numpy().reshape(len(nodes), -1)
    return rows.field("ATTRIBUTE_NAME")[: weights.shape[1]].to_pylist(), weights


def _readings(
    attributes: Attributes,
    attribute: Attribute,
    unit: DistributionRow,
    levels: Sequence[ShownValue],
) -> Floats:
    """The z-score that an input node reads at each level."""
    if unit.value_type == ValueType.CONTINUOUS:
        numbers = np.array([level.number for level in levels])
        mean = attributes.marginals.means[attribute.index]
        return np.asarray(np.nan_to_num(numbers - mean) / (math.sqrt(unit.variance) or 1))
    is_missing = unit.value_type == ValueType.MISSING
    state = 0 if is_missing else attribute.labels.index(unit.attribute_value, 1)
    share = attributes.counts_of(attribute.index)[state] / attributes.marginals.case_count
    states = np.array([level.state for level in levels])
    is_read = attributes.counts_of(attribute.index)[states] > 0  # Missing may never have been.
    return np.asarray(((states == state) - share) * is_read / math.sqrt(share * (1 - share)))
