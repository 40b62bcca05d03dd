"""A trained neural-network or logistic-regression model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from dmxlite.algorithms.content import Content
from dmxlite.algorithms.explain.explainer import Explainer
from dmxlite.algorithms.model import Portable, Predictor, target_state_count
from dmxlite.algorithms.network.content import content_of
from dmxlite.algorithms.network.features import Features
from dmxlite.algorithms.network.network import Network
from dmxlite.algorithms.network.outputs import NumberOutput, Output
from dmxlite.algorithms.predictions import Prediction, marginal_prediction
from dmxlite.algorithms.recommendations import Presence
from dmxlite.cases.blocks import Block
from dmxlite.cases.validation import require, require_rising, require_shape
from dmxlite.common.arrays import Floats, Indices, Mask

if TYPE_CHECKING:
    from dmxlite.algorithms.forms.scorings import Scoring


@dataclass(frozen=True, eq=False)
class NetworkModel(Predictor, Portable):
    inputs: Indices
    networks: tuple[Network, ...]

    def scorings(self) -> "list[Scoring]":
        from dmxlite.algorithms.network.export import scorings_of

        return scorings_of(self._features, self._by_target)

    def content(self) -> Content:
        return content_of(self._features, self.networks)

    def predict(self, block: Block, target: int) -> Prediction:
        def scores(network: Network) -> Floats:
            return network.scores(self._features, block, network.columns[target])

        return self._prediction(block, target, scores)

    def learnt(self, targets: Indices) -> Mask:
        return np.isin(targets, list(self._by_target))

    def inputs_read(self, target: int) -> Indices:
        return np.intersect1d(super().inputs_read(target), self.inputs)

    def explainer(self, target: int) -> Explainer:
        from dmxlite.algorithms.network.explain import LogisticExplainer

        if target in self._by_target and not self._by_target[target][0].hidden_count:
            return LogisticExplainer(self, self._features, *self._by_target[target])
        return super().explainer(target)

    def presence(self, block: Block, targets: Indices) -> Presence:
        """Items that share a network share one pass through it."""
        all_scores = lru_cache(1)(lambda network: network.scores(self._features, block))

        def predict(target: int) -> Prediction:
            return self._prediction(
                block, target, lambda network: all_scores(network)[:, network.columns[target]]
            )

        return Presence.of(map(predict, targets.tolist()), len(targets), len(block))

    def validate(self) -> None:
        attributes = self.attributes
        require_rising(self.inputs, len(attributes))
        feature_count = len(Features.of(attributes, self.inputs))
        for network in self.networks:
            for output in network.outputs:
                require(output.node_states.stop == target_state_count(attributes, output.attribute))
                require(output.node_states.start in (0, 1) and output.case_count > 0)
                is_number = isinstance(output, NumberOutput)
                require(is_number == attributes.is_continuous[output.attribute])
                classes = len(output.node_states)
                require_shape((classes if classes > 2 else 1,), output.baseline)
            width, hidden = sum(each.width for each in network.outputs), network.hidden_count
            require(width and (hidden or network.second_layer is None))
            require_shape((feature_count, hidden or width), network.first_layer)
            if network.second_layer is not None:
                require_shape((width, hidden + 1), network.second_layer)

    def _prediction(
        self, block: Block, target: int, scores: Callable[[Network], Floats]
    ) -> Prediction:
        if target not in self._by_target:
            return marginal_prediction(self.attributes, target, len(block))
        network, output = self._by_target[target]
        inputs = self.attributes.inputs_for(target)
        if not (block.supplied & inputs).any():
            return output.overall(len(block))
        prediction = output.prediction(scores(network))
        if prediction.variance is None or not network.hidden_count:
            return prediction
        if (excesses := self._features.excesses(block, inputs)) is None:
            return prediction
        # A hidden layer's curves are guesses where no training case lay.
        return replace(prediction, variance=prediction.variance * (1 + excesses) ** 2)

    @cached_property
    def _features(self) -> Features:
        return Features.of(self.attributes, self.inputs)

    @cached_property
    def _by_target(self) -> dict[int, tuple[Network, Output]]:
        return {
            output.attribute: (network, output)
            for network in self.networks
            for output in network.outputs
        }
