"""Builds the content: the marginals, the input layer, and each network's hidden and output layers.

Networks are trained on sparse features, but the content shows an input node for each state or
number, which reads a z-score. `InputNodes` converts the weights from one to the other.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import (
    DISTRIBUTION_ROW,
    NODE_COLUMNS,
    Content,
    ContentNode,
    NodeType,
    ValueType,
    overall_histogram,
    xml_text,
)
from dmxlite.algorithms.network.features import Features
from dmxlite.algorithms.network.forward_pass import Network
from dmxlite.algorithms.network.outputs import Output
from dmxlite.algorithms.viewer_data import TargetWeights
from dmxlite.cases.schema import spell
from dmxlite.common.arrays import Floats, Indices, Mask, owners_of

_ID_DIGITS = {
    NodeType.MODEL: 0,
    NodeType.NETWORK_MARGINALS: 1,
    NodeType.NETWORK: 2,
    NodeType.INPUT_LAYER: 3,
    NodeType.HIDDEN_LAYER: 4,
    NodeType.OUTPUT_LAYER: 5,
    NodeType.INPUT_NODE: 6,
    NodeType.HIDDEN_NODE: 7,
    NodeType.OUTPUT_NODE: 8,
}


def content_of(features: Features, networks: Sequence[Network]) -> Content:
    """Return the content. The weights are listed only if NODE_DISTRIBUTION is read."""
    builder = _Builder(features)
    runs = [builder.top()]
    for number, network in enumerate(networks):
        runs += builder.network(number, network)
    return Content.of_nodes(
        [node for run in runs for node in run.nodes],
        NODE_DISTRIBUTION=lambda: pa.concat_arrays([run.distributions() for run in runs]),
    )


def target_weights(features: Features, network: Network, output: Output) -> TargetWeights:
    """Return the weights that lead to one target, in terms of the content's nodes."""
    input_nodes, columns = InputNodes(features), network.columns[output.attribute]
    read, first = input_nodes.first_layer(network)
    if network.second_layer is None:
        first, second = output.node_weights(first[columns]), None
    else:
        second = output.node_weights(network.second_layer[columns])
    return TargetWeights(
        input_nodes.owners[read], input_nodes.own_states[read], first, second, output.node_states
    )


@dataclass(frozen=True, eq=False)
class InputNodes:
    """The input nodes, in the order of attributes and states. A number has its Existing state."""

    features: Features

    def __len__(self) -> int:
        return len(self.states)

    @cached_property
    def states(self) -> Indices:
        """Each node's place among all states. See `state_offsets`."""
        attributes = self.features.attributes
        owners, marginals = owners_of(attributes.state_offsets), attributes.marginals
        shown = np.isin(owners, self.features.inputs)
        shown &= (marginals.counts > 0) & (marginals.counts < marginals.case_count)
        shown[attributes.state_offsets[:-1][attributes.is_continuous] + 1] = False
        shown[self.features.number_states] = True
        return np.flatnonzero(shown)

    @cached_property
    def owners(self) -> Indices:
        """Each node's attribute."""
        return owners_of(self.features.attributes.state_offsets)[self.states]

    @cached_property
    def own_states(self) -> Indices:
        """Each node's state within its attribute."""
        return self.states - self.features.attributes.state_offsets[self.owners]

    def first_layer(self, network: Network) -> tuple[Mask, Floats]:
        """Return which input nodes a network reads, and weights [node, those and then the bias]."""
        read = self.features.attributes.inputs_for(network.outputs[0].attribute)[self.owners]
        weights, biases = self.weights(network.first_layer)
        return read, np.column_stack([weights[read].T, biases])

    def weights(self, of_features: Floats) -> tuple[Floats, Floats]:
        """Convert the features' weights to weights [input node, node] and biases of equal effect.

        An attribute's states are centred on their average effect, which the bias takes.
        """
        features, attributes = self.features, self.features.attributes
        of_indicators, of_numbers = np.split(of_features[1:], [len(features.states)])
        shares = attributes.marginals.counts / attributes.marginals.case_count
        holders = features.owners[: len(features.states)]
        averages = np.zeros((len(features.inputs), of_features.shape[1]))
        weighted = of_indicators * shares[features.states, None]
        np.add.at(averages, np.searchsorted(features.inputs, holders), weighted)

        effects = -averages[np.searchsorted(features.inputs, self.owners)]
        is_node = np.isin(features.states, np.setdiff1d(self.states, features.number_states))
        effects[np.searchsorted(self.states, features.states[is_node])] += of_indicators[is_node]
        share = shares[self.states, None]
        weights = effects * np.sqrt(share * (1 - share))
        # A number's Missing node has no Existing node beside it, and so does the work of both.
        alone = attributes.is_continuous[self.owners] & ~np.isin(
            self.states, features.number_states
        )
        weights[alone] /= 1 - share[alone]
        weights[np.searchsorted(self.states, features.number_states)] = of_numbers
        return weights, of_features[0] + averages.sum(axis=0)


class _NodeRun(NamedTuple):
    """Consecutive nodes, with a function that builds their distributions.

    They can have millions of weights, so those are built as Arrow, and only on request.
    """

    nodes: Sequence[ContentNode]
    distributions: Callable[[], pa.Array]


class _Builder:
    """Makes the content's nodes, a run at a time."""

    def __init__(self, features: Features) -> None:
        self._attributes = attributes = features.attributes
        self._input_nodes = InputNodes(features)
        self._histogram = cache(partial(overall_histogram, attributes))
        self._root = _node(NodeType.MODEL, None)
        self._input_layer = _node(NodeType.INPUT_LAYER, self._root)
        pairs = zip(
            self._input_nodes.owners.tolist(), self._input_nodes.own_states.tolist(), strict=True
        )
        self._inputs = [
            self._state_node(NodeType.INPUT_NODE, self._input_layer, 0, position, *pair)
            for position, pair in enumerate(pairs)
        ]
        self._input_ids = _ids(self._inputs)

    def top(self) -> _NodeRun:
        rows = [
            row for position in range(len(self._attributes)) for row in self._histogram(position)
        ]
        marginals = replace(_node(NodeType.NETWORK_MARGINALS, self._root), node_distribution=rows)
        return _plain([self._root, marginals, self._input_layer, *self._inputs])

    def network(self, number: int, network: Network) -> Iterator[_NodeRun]:
        top = _node(NodeType.NETWORK, self._root, number)
        hidden_layer = _node(NodeType.HIDDEN_LAYER, top, number)
        output_layer = _node(NodeType.OUTPUT_LAYER, top, number)
        hidden = [
            _node(NodeType.HIDDEN_NODE, hidden_layer, number, position)
            for position in range(network.hidden_count)
        ]
        states = [(each.attribute, state) for each in network.outputs for state in each.node_states]
        outputs = [
            self._state_node(NodeType.OUTPUT_NODE, output_layer, number, position, *pair)
            for position, pair in enumerate(states)
        ]
        yield _plain([top, hidden_layer])
        if hidden:
            yield _NodeRun(hidden, lambda: _weighted(hidden, *self._from_inputs(network)))
        yield _plain([output_layer])
        yield _NodeRun(outputs, lambda: _weighted(outputs, *self._into_outputs(network, hidden)))

    def _from_inputs(self, network: Network) -> tuple[pa.Array, Floats]:
        """The input nodes that the network reads, and weights [node, those and then the bias]."""
        read, weights = self._input_nodes.first_layer(network)
        return self._input_ids.filter(read), weights

    def _into_outputs(
        self, network: Network, hidden: Sequence[ContentNode]
    ) -> tuple[pa.Array, Floats]:
        if network.second_layer is None:
            sources, of_scores = self._from_inputs(network)
        else:
            sources, of_scores = _ids(hidden), network.second_layer
        of_nodes = [
            output.node_weights(of_scores[network.columns[output.attribute]])
            for output in network.outputs
        ]
        return sources, np.concatenate(of_nodes)

    def _state_node(
        self, kind: NodeType, layer: ContentNode, number: int, index: int, owner: int, state: int
    ) -> ContentNode:
        attribute, row = self._attributes[owner], self._histogram(owner)[state]
        is_number = row.value_type is ValueType.CONTINUOUS
        mean = float(self._attributes.marginals.means[owner])
        return replace(
            _node(kind, layer, number, index),
            attribute_name=attribute.name,
            msolap_model_column=attribute.column,
            node_description=attribute.name + ("" if is_number else f"={row.attribute_value}"),
            node_rule=_scaling(attribute.name, mean, math.sqrt(row.variance)) if is_number else "",
            node_distribution=[row._replace(support=0.0, probability=0.0)],
        )


def _node(
    kind: NodeType, parent: ContentNode | None, network: int = 0, index: int = 0
) -> ContentNode:
    return ContentNode(
        node_unique_name=f"{_ID_DIGITS[kind]}{network:08x}{index:08x}",
        parent_unique_name=parent.node_unique_name if parent else None,
        node_type=kind,
    )


def _ids(nodes: Sequence[ContentNode]) -> pa.Array:
    return pa.array([node.node_unique_name for node in nodes], pa.string())


def _scaling(name: str, mean: float, deviation: float) -> str:
    return (
        f'<NormContinuous field="{xml_text(name)}">'
        f'<LinearNorm orig="{spell(mean - deviation)}" norm="-1" />'
        f'<LinearNorm orig="{spell(mean + deviation)}" norm="1" />'
        "</NormContinuous>"
    )


def _plain(nodes: Sequence[ContentNode]) -> _NodeRun:
    return _NodeRun(nodes, partial(_own_rows, nodes))


def _own_rows(nodes: Sequence[ContentNode]) -> pa.Array:
    return pa.array([node.node_distribution for node in nodes], NODE_COLUMNS["NODE_DISTRIBUTION"])


def _weighted(nodes: Sequence[ContentNode], sources: pa.Array, weights: Floats) -> pa.Array:
    """Build distributions: for each node a row per source, one for the bias, then its own rows."""
    names = pa.concat_arrays([sources, pa.array([""])])
    zeros = pa.array(np.zeros(weights.size))
    fields = [
        pa.concat_arrays([names] * len(nodes)),
        pa.array(weights.ravel()).cast(pa.string()),
        *(zeros, zeros, zeros),
        pa.array(np.full(weights.size, ValueType.COEFFICIENT, dtype=np.int64)),
    ]
    rows = pa.StructArray.from_arrays(fields, fields=list(DISTRIBUTION_ROW))
    order: Indices = np.arange(weights.size).reshape(weights.shape)
    if own := _own_rows(nodes).flatten():
        order = np.hstack([order, weights.size + np.arange(len(own)).reshape(len(nodes), -1)])
        rows = pa.concat_arrays([rows, own]).take(order.ravel())
    return pa.ListArray.from_arrays(np.arange(len(nodes) + 1) * order.shape[1], rows)
