"""The input layer as content shows it: a node per state or number, each reading a z-score."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dmxlite.algorithms.network.features import Features
from dmxlite.cases.arrays import Floats, Indices, owners_of


@dataclass(frozen=True, eq=False)
class Units:
    """Input nodes in the order of attributes and states. A number stands at its Existing state."""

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
        return owners_of(self.features.attributes.state_offsets)[self.states]

    def weights(self, of_features: Floats) -> tuple[Floats, Floats]:
        """The same sums, as weights [input node, node] and biases.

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
