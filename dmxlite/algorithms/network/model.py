"""A trained neural-network or logistic-regression model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dmxlite.algorithms.content import Content
from dmxlite.algorithms.equations import Equation
from dmxlite.algorithms.explain.explainer import Explainer
from dmxlite.algorithms.model import Layered, Portable, Regressor, target_state_count
from dmxlite.algorithms.network.content import content_of, target_weights
from dmxlite.algorithms.network.equations import equation_of
from dmxlite.algorithms.network.features import Features
from dmxlite.algorithms.network.forward_pass import Network
from dmxlite.algorithms.network.outputs import NumberOutput, Output
from dmxlite.algorithms.per_target import PerTargetModel
from dmxlite.algorithms.predictions import Prediction
from dmxlite.algorithms.recommendations import Presence
from dmxlite.algorithms.viewer_data import TargetWeights
from dmxlite.cases.blocks import Block
from dmxlite.cases.validation import require, require_rising, require_shape
from dmxlite.common.arrays import Floats, Indices, Mask
from dmxlite.errors import NotSupportedError

if TYPE_CHECKING:
    from dmxlite.algorithms.forms.scorings import Scoring


class NetworkPart(NamedTuple):
    """One target's output, with the network that it may share with other targets."""

    network: Network
    output: Output

    @property
    def target(self) -> int:
        return self.output.attribute


@dataclass(frozen=True, eq=False)
class NetworkModel(PerTargetModel[NetworkPart], Portable, Layered, Regressor):
    """The networks of all the targets that were learnt, and the inputs that they read."""

    inputs: Indices
    networks: tuple[Network, ...]

    def scorings(self) -> "list[Scoring]":
        from dmxlite.algorithms.network.export import scorings_of

        return scorings_of(self._features, self.by_target)

    def tells_unmapped(self) -> Mask:
        return np.zeros(self.attributes.dense_count, dtype=np.bool_)

    def content(self) -> Content:
        return content_of(self._features, self.networks)

    def equations(self) -> list[Equation]:
        if any(network.hidden_count for network in self.networks):
            raise NotSupportedError(
                "a network with a hidden layer has no coefficients",
                hint="use Microsoft_Logistic_Regression, or SystemGetAttributeImportance",
            )
        return [equation_of(self._features, *part) for part in self.parts()]

    def parts(self) -> list[NetworkPart]:
        return [
            NetworkPart(network, output) for network in self.networks for output in network.outputs
        ]

    def predict_with(self, part: NetworkPart, block: Block) -> Prediction:
        def scores(network: Network) -> Floats:
            return network.scores(self._features, block, network.columns[part.target])

        return self._prediction(part, block, scores)

    def inputs_read(self, target: int) -> Indices:
        """Return the selected inputs that the target may read, whether or not it was learnt."""
        return np.intersect1d(np.flatnonzero(self.attributes.inputs_for(target)), self.inputs)

    def inputs_used(self) -> Indices:
        return self.inputs

    def exact_explainer(self, part: NetworkPart) -> Explainer | None:
        from dmxlite.algorithms.network.explain import LogisticExplainer

        return None if part.network.hidden_count else LogisticExplainer(self, self._features, *part)

    def presence(self, block: Block, targets: Indices) -> Presence:
        """Predict many items. Those that share a network share one pass through it."""
        all_scores = lru_cache(1)(lambda network: network.scores(self._features, block))

        def predict(target: int) -> Prediction:
            if (part := self.by_target.get(target)) is None:
                return self.guess(block, target)
            return self._prediction(
                part, block, lambda network: all_scores(network)[:, network.columns[target]]
            )

        return Presence.of(map(predict, targets.tolist()), len(targets), len(block))

    @property
    def layered_targets(self) -> list[int]:
        return list(self.by_target)

    def weights(self, target: int) -> TargetWeights:
        return target_weights(self._features, *self.by_target[target])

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
        self, part: NetworkPart, block: Block, scores: Callable[[Network], Floats]
    ) -> Prediction:
        network, output = part
        inputs = self.attributes.inputs_for(part.target)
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
