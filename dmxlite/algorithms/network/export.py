"""Describes a network as forms from which SQL and PMML are written."""

from collections.abc import Mapping

import numpy as np

from dmxlite.algorithms.forms.building import (
    FieldReader,
    Sums,
    define_tanh,
    describe_targets,
    formula,
    own_column,
    smoothing,
    softmax_scores,
)
from dmxlite.algorithms.forms.expressions import Definitions, Expression, Input, Operator
from dmxlite.algorithms.forms.scorings import Estimate, Scores, Scoring, Sum, TreeForm
from dmxlite.algorithms.network import outputs
from dmxlite.algorithms.network.features import Features, deviations_of, reach_of
from dmxlite.algorithms.network.forward_pass import Network
from dmxlite.cases.attributes import Numbers
from dmxlite.common.arrays import Floats


def scorings_of(
    features: Features, learnt: Mapping[int, tuple[Network, outputs.Output]]
) -> list[Scoring]:
    """Describe each target's network."""

    def describe(target: int, definitions: Definitions) -> TreeForm | Scores | None:
        if target not in learnt:
            return None
        (network, output), field = learnt[target], features.attributes.dense[target]
        sums = score_sums(features, network, network.columns[target], definitions)
        if isinstance(output, outputs.NumberOutput):
            total = sums[0].rescaled(output.deviation, output.mean)
            scale, floor = smoothing(field, output.case_count)
            variance = _variance(output, total, definitions)
            if network.hidden_count:
                variance = _widened(variance, features, target, definitions)
            presence = output.presence * scale + floor
            return formula(Estimate(total, presence, variance, output.low, output.high))
        sums = (Sum(0.0), *sums) if output.width == 1 else sums
        return softmax_scores(field, output.case_count, sums, output.node_states, definitions)

    return describe_targets(features.attributes, describe)


def score_sums(
    features: Features,
    network: Network,
    columns: slice,
    definitions: Definitions,
    read: FieldReader = own_column,
) -> tuple[Sum, ...]:
    """Express some of a network's scores."""
    first = network.first_layer.astype(np.float64)
    if network.second_layer is None:
        return _sums(features, first[:, columns], definitions, read)
    *by_neuron, biases = network.second_layer[columns].astype(np.float64).T
    sums = Sums(biases, definitions)
    for total, weights in zip(_sums(features, first, definitions, read), by_neuron, strict=True):
        sums.add_number(define_tanh(total.expression, definitions), weights)
    return sums.built


def _widened(
    variance: Expression, features: Features, target: int, definitions: Definitions
) -> Expression:
    """Widen a variance by the square of 1 plus what `Features.excesses` gives."""
    attributes, excesses = features.attributes, []
    for index in features.numbers[attributes.inputs_for(target)[features.numbers]].tolist():
        field = attributes.dense[index]
        assert isinstance(field.coding, Numbers)
        low, high = field.coding.low, field.coding.high
        value = Operator.COALESCE(Input(field.name), low)
        beyond = Operator.MAX(Operator.SUBTRACT(value, high), Operator.SUBTRACT(low, value))
        excesses.append(Operator.DIVIDE(beyond, high - low))
    if not excesses:
        return variance
    excess = Operator.CLAMP(definitions.define("excess", Operator.MAX(*excesses)), 0.0, 1.0)
    factor = definitions.define("widening", Operator.ADD(1.0, excess))
    return Operator.MULTIPLY(variance, Operator.MULTIPLY(factor, factor))


def _variance(output: outputs.NumberOutput, total: Sum, definitions: Definitions) -> Expression:
    usual = float(output.unexplained * output.deviation**2)
    if not output.error_slope:
        return usual
    estimate = Operator.CLAMP(definitions.define("sum", total.expression), output.low, output.high)
    return output.error_slope.expression(usual, estimate, definitions)


def _sums(
    features: Features, weights: Floats, definitions: Definitions, read: FieldReader
) -> tuple[Sum, ...]:
    """Express each score as a sum over the inputs. `weights` is [feature, score]."""
    attributes, sums = features.attributes, Sums(weights[0], definitions, read)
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
            filled = Operator.COALESCE(read(field), mean)
            filled = definitions.define(f"filled({field.name})", filled)
            gap = Operator.SUBTRACT(Operator.CLAMP(filled, *reach_of(field)), mean)
            z = Operator.MULTIPLY(gap, 1 / float(deviations[index]))
            sums.add_number(definitions.define(f"z({field.name})", z), own)
    return sums.built
