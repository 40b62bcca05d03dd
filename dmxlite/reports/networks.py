"""The viewer of networks. The page evaluates them, so that its reader can fix any inputs."""

import numpy as np

from dmxlite.algorithms.model import Predictor
from dmxlite.cases.encoder import Encoder
from dmxlite.reports.room import Data, SizeBudget
from dmxlite.viewers.listing import ContentNodes
from dmxlite.viewers.networks import Circuit, Shifts, circuit_of, output_nodes

_MOST_TARGETS = 10


def networks_view(listing: ContentNodes, room: SizeBudget) -> Data:
    outputs, model = list(output_nodes(listing).values()), listing.trained
    assert isinstance(model, Predictor)
    room.leave_out(len(outputs) - _MOST_TARGETS, "target", f"after the first {_MOST_TARGETS}")
    circuits = [circuit_of(listing, nodes) for nodes in outputs[:_MOST_TARGETS]]
    return {
        "targets": [_described(model, each, room.share(1 / len(circuits))) for each in circuits]
    }


def _unknown(shifts: Shifts) -> Data:
    """The sums that stand for not knowing an input. Where they are its values', only the shares."""
    is_same = np.array_equal(shifts.unknown_sums.round(5), shifts.sums.round(5))
    return {
        "shares": shifts.unknown_shares,
        "sums": None if is_same else shifts.unknown_sums.round(5),
    }


def _described(model: Predictor, circuit: Circuit, room: SizeBudget) -> Data:
    target, marginals = circuit.target, model.attributes.marginals
    inputs = (
        {
            "name": each.attribute.name,
            "values": [level.label for level in each.levels],
            "sums": each.sums.round(5),
            "unknown": _unknown(each),
        }
        for each in sorted(circuit.inputs, key=lambda each: -np.abs(each.sums).max())
    )
    why = f"of the viewer of {target.name}: the weakest"
    described = {
        "name": target.name,
        "inputs": room.fill(inputs, len(circuit.inputs), "input", why),
        "biases": circuit.biases,
        "secondLayer": circuit.second_layer,
    }
    if target.field.is_continuous:
        mean, variance = marginals.means[target.index], marginals.variances[target.index]
        return described | {"mean": mean, "deviation": np.sqrt(variance)}
    unknown = model.predict(Encoder(model.attributes, {})(range(1)), target.index)
    return described | {
        "states": circuit.states,
        # A prediction shares out these cases, and then adds one to each state.
        "cases": unknown.support.sum(),
        "addedCases": len(target.labels) - target.field.not_null,
    }
