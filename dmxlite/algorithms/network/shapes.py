"""Which targets share a network, and how large each network is."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dmxlite.algorithms.network.features import Features
from dmxlite.algorithms.network.outputs import Output
from dmxlite.algorithms.network.units import Units
from dmxlite.errors import OperationalError, bracket
from dmxlite.limits import MOST_HIDDEN_NODES, MOST_NETWORK_TARGET_STATES, MOST_WEIGHTS

_MOST_SHARED_OUTPUT_NODES = 500
_SIZE_LIMITS = "MAXIMUM_STATES, MAXIMUM_INPUT_ATTRIBUTES or MAXIMUM_OUTPUT_ATTRIBUTES"


@dataclass(frozen=True, eq=False)
class NetworkShape:
    outputs: tuple[Output, ...]
    hidden_count: int


def shapes_of(
    features: Features, outputs: Sequence[Output], hidden_ratio: float
) -> list[NetworkShape]:
    """Raises OperationalError, before any work is done, if they would be too large."""
    attributes, units = features.attributes, Units(features)
    hint = f"lower {'HIDDEN_NODE_RATIO, ' if hidden_ratio else ''}{_SIZE_LIMITS}"
    shapes, weight_count = [], 0
    for sharing in _sharing(features, outputs):
        target = sharing[0].attribute
        input_count = np.count_nonzero(attributes.inputs_for(target)[units.owners])
        output_count = sum(len(output.node_states) for output in sharing)
        if output_count > MOST_NETWORK_TARGET_STATES:
            raise OperationalError(
                f"{bracket(attributes[target].name)} has {output_count:,} states, "
                f"and this algorithm can predict {MOST_NETWORK_TARGET_STATES:,} at most",
                hint="lower MAXIMUM_STATES, or declare the column CONTINUOUS or DISCRETIZED",
            )
        size = hidden_ratio * math.sqrt(input_count * output_count)
        if size > MOST_HIDDEN_NODES:
            raise OperationalError(
                f"the network for {bracket(attributes[target].name)} would have over "
                f"{MOST_HIDDEN_NODES:,} hidden nodes",
                hint=hint,
            )
        hidden_count = max(1, round(size)) if size else 0
        weight_count += len(units) * (hidden_count or output_count) + hidden_count * output_count
        if weight_count > MOST_WEIGHTS:
            raise OperationalError(f"the model would have over {MOST_WEIGHTS:,} weights", hint=hint)
        shapes.append(NetworkShape(sharing, hidden_count))
    return shapes


def _sharing(features: Features, outputs: Sequence[Output]) -> Iterator[tuple[Output, ...]]:
    """Targets that may read every input share networks. Any other has its own."""
    groups = features.attributes.groups
    read = set(groups[features.inputs].tolist())
    shared: list[Output] = []
    node_count = 0
    for output in outputs:
        if features.attributes.is_input[output.attribute] or groups[output.attribute] in read:
            yield (output,)
            continue
        if shared and node_count + len(output.node_states) > _MOST_SHARED_OUTPUT_NODES:
            yield tuple(shared)
            shared, node_count = [], 0
        shared.append(output)
        node_count += len(output.node_states)
    if shared:
        yield tuple(shared)
