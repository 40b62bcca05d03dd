"""Rewrites a network that has no hidden layer as an equation in its columns' own units."""

import numpy as np

from dmxlite.algorithms.equations import NUMBER, Equation, reference_state
from dmxlite.algorithms.network.features import Features, deviations_of
from dmxlite.algorithms.network.forward_pass import Network
from dmxlite.algorithms.network.outputs import NumberOutput, Output
from dmxlite.cases.attributes import Attributes
from dmxlite.common.arrays import Floats


def equation_of(features: Features, network: Network, output: Output) -> Equation:
    """Undo the z-scores, and measure each input's states from a reference state."""
    attributes, owners, target = features.attributes, features.owners, output.attribute
    outcomes, weights = _by_outcome(attributes, network, output)
    intercept, slopes = weights[0], weights[1:]
    indicator_count = len(features.states)
    states, means = np.full(len(owners), NUMBER), np.zeros(len(owners))
    states[:indicator_count] = features.states - attributes.state_offsets[owners[:indicator_count]]
    means[indicator_count:] = attributes.marginals.means[features.numbers]
    slopes[indicator_count:] /= deviations_of(attributes)[features.numbers, None]
    intercept -= np.einsum("t,to", means, slopes)

    kept, references = features.allowed_for(target)[1:], {}
    for attribute in np.unique(owners[kept & (states != NUMBER)]).tolist():
        own = np.flatnonzero((owners == attribute) & (states != NUMBER))
        counts = attributes.counts_of(attribute)
        if len(own) < np.count_nonzero(counts):  # An absent row, or a present number, is the base.
            continue
        references[attribute] = reference_state(counts)
        (base,) = own[states[own] == references[attribute]]
        intercept += slopes[base]
        slopes[own] -= slopes[base].copy()
        kept[base] = False
    return Equation(
        target=target,
        outcomes=outcomes,
        attributes=owners[kept],
        states=states[kept],
        means=means[kept],
        coefficients=np.vstack([intercept, slopes[kept]]),
        references=references,
    )


def _by_outcome(
    attributes: Attributes, network: Network, output: Output
) -> tuple[tuple[int, ...], Floats]:
    """Return the target's states, and new weights that give its value or their log odds."""
    weights = network.first_layer[:, network.columns[output.attribute]].copy()
    if isinstance(output, NumberOutput):
        weights *= output.deviation
        weights[0] += output.mean
        return (), weights
    if output.width == 1:
        return tuple(output.node_states), weights
    counts, first = attributes.counts_of(output.attribute), output.node_states.start
    base = reference_state(counts)
    others = [state for state in output.node_states if state != base and counts[state]]
    return (base, *others), weights[:, np.array(others) - first] - weights[:, [base - first]]
