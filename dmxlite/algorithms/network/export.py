"""Describes a network with no hidden layer as forms from which SQL and PMML are written."""

from collections.abc import Mapping

import numpy as np

from dmxlite.algorithms.forms.building import (
    Sums,
    describe_targets,
    formula,
    smoothing,
    softmax_scores,
)
from dmxlite.algorithms.forms.expressions import Definitions, Expression, Input, Operator
from dmxlite.algorithms.forms.scorings import Estimate, Scores, Scoring, Sum, TreeForm
from dmxlite.algorithms.network import outputs
from dmxlite.algorithms.network.features import Features, deviations_of, reach_of
from dmxlite.algorithms.network.forward_pass import Network
from dmxlite.common.arrays import Floats
from dmxlite.errors import NotSupportedError


def scorings_of(
    features: Features, learnt: Mapping[int, tuple[Network, outputs.Output]]
) -> list[Scoring]:
    """Describe each target. Raise NotSupportedError if its network has a hidden layer."""

    def describe(target: int, definitions: Definitions) -> TreeForm | Scores | None:
        if target not in learnt:
            return None
        (network, output), field = learnt[target], features.attributes.dense[target]
        if network.hidden_count:
            raise NotSupportedError(
                "it has a hidden layer", hint="with HIDDEN_NODE_RATIO = 0, it can be exported"
            )
        weights = network.first_layer[:, network.columns[target]].astype(np.float64)
        if isinstance(output, outputs.NumberOutput):
            weights *= output.deviation
            weights[0] += output.mean
            scale, floor = smoothing(field, output.case_count)
            (total,) = _sums(features, weights, definitions)
            presence, variance = (
                output.presence * scale + floor,
                _variance(output, total, definitions),
            )
            return formula(Estimate(total, presence, variance, output.low, output.high))
        sums = _sums(features, weights, definitions)
        sums = (Sum(0.0), *sums) if output.width == 1 else sums
        return softmax_scores(field, output.case_count, sums, output.node_states, definitions)

    return describe_targets(features.attributes, describe)


def _variance(output: outputs.NumberOutput, total: Sum, definitions: Definitions) -> Expression:
    usual = float(output.unexplained * output.deviation**2)
    if not output.error_slope:
        return usual
    estimate = Operator.CLAMP(definitions.define("sum", total.expression), output.low, output.high)
    return output.error_slope.expression(usual, estimate, definitions)


def _sums(features: Features, weights: Floats, definitions: Definitions) -> tuple[Sum, ...]:
    """Express each score as a sum over the inputs. `weights` is [feature, score]."""
    attributes, sums = features.attributes, Sums(weights[0], definitions)
    offsets, deviations = attributes.state_offsets, deviations_of(attributes)
    by_state = np.zeros((offsets[-1], weights.shape[1]))
    by_state[features.states], of_numbers = np.split(weights[1:], [len(features.states)])
    for index in features.inputs.tolist():
        own = by_state[offsets[index] : offsets[index + 1]]
        if not attributes.is_continuous[index]:
            own[attributes.counts_of(index) == 0] = own[0]
        sums.add_states(attributes.dense[index], own)
    for index, own in zip(features.numbers.tolist(), of_numbers, strict=True):
        if own.any():
            field, mean = attributes.dense[index], float(attributes.marginals.means[index])
            filled = Operator.COALESCE(Input(field.name), mean)
            filled = definitions.define(f"filled({field.name})", filled)
            gap = Operator.SUBTRACT(Operator.CLAMP(filled, *reach_of(field)), mean)
            z = Operator.MULTIPLY(gap, 1 / float(deviations[index]))
            sums.add_number(definitions.define(f"z({field.name})", z), own)
    return sums.built
