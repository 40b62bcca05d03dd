"""Explains a network that has no hidden layer. Its scores have a term for each input."""

import numpy as np

from dmxlite.algorithms.explain.explainer import ExactExplainer, Explanation
from dmxlite.algorithms.model import Predictor
from dmxlite.algorithms.network.features import Features
from dmxlite.algorithms.network.forward_pass import Network
from dmxlite.algorithms.network.outputs import NumberOutput, Output
from dmxlite.cases.blocks import Block
from dmxlite.common.arrays import Floats, owners_of


class LogisticExplainer(ExactExplainer):
    """Gives each input its own term of the score, measured from that term's training mean.

    The baseline is the training cases' mean score.
    """

    def __init__(
        self, model: Predictor, features: Features, network: Network, output: Output
    ) -> None:
        classes = None if isinstance(output, NumberOutput) else np.array(output.node_states)
        super().__init__(model, output.attribute, classes)
        self._features, self._output = features, output
        self._layer = network.first_layer[:, network.columns[output.attribute]]
        # Each feature's input. The constant, and those that this target may not read, go last.
        rows = np.full(len(model.attributes) + 1, len(self.inputs))
        rows[self.inputs] = np.arange(len(self.inputs))
        self._rows = rows[np.concatenate([[-1], features.owners])]

    def _explain(self, block: Block, state: int) -> Explanation:
        features, weights = self._features, self._weights(state)
        averages = weights * features.means
        baseline = float(averages.sum())
        averages[features.unmapped(block)] = 0
        offsets, held, values = features.rows(block, 0, len(block))
        held, values, row_count = held[: offsets[-1]], values[: offsets[-1]], len(self.inputs) + 1
        cells = self._rows[held] * len(block) + owners_of(offsets)
        sums = np.bincount(cells, weights[held] * values, row_count * len(block))
        terms = sums.reshape(row_count, -1) - np.bincount(self._rows, averages, row_count)[:, None]
        contributions = np.asarray(terms[:-1], dtype=np.float64)
        if isinstance(output := self._output, NumberOutput):
            # Where the estimate is held within its limits, every term gives way in proportion.
            totals = contributions.sum(axis=0)
            held_totals = totals.clip(output.low - baseline, output.high - baseline)
            is_held = (held_totals != totals) & (totals != 0)
            contributions[:, is_held] *= held_totals[is_held] / totals[is_held]
        return Explanation(baseline, contributions)

    def _weights(self, state: int) -> Floats:
        """Return each feature's weight, in log odds or in the target's units."""
        if isinstance(output := self._output, NumberOutput):
            weights: Floats = self._layer[:, 0] * output.deviation
            weights[0] += output.mean
            return weights
        return np.asarray(output.node_weights(self._layer.T).T @ self._contrast(state))
