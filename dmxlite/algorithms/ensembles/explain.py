"""Exact explanations of an ensemble, by TreeSHAP over all of its trees."""

from typing import TYPE_CHECKING

import numpy as np

from dmxlite.algorithms.ensembles.kernels import UNKNOWN, mark_unknowns
from dmxlite.algorithms.explain.explainer import ExactExplainer, Explanation, Scale
from dmxlite.algorithms.explain.paths import Edges, Paths
from dmxlite.algorithms.model import Predictor
from dmxlite.algorithms.predictions import smoothed_prediction
from dmxlite.cases.blocks import Block
from dmxlite.common.arrays import Floats, Indices, owners_of

if TYPE_CHECKING:
    from dmxlite.algorithms.ensembles.model import Ensemble


class TreeShares:
    """Shares a weighted sum of an ensemble's scores among its inputs."""

    def __init__(self, ensemble: "Ensemble") -> None:
        self._ensemble = ensemble
        self.paths = Paths(_edges(ensemble), ensemble.turns.astype(np.int32))
        self._values: dict[bytes, tuple[float, Floats]] = {}

    def explain(self, block: Block, weights: Floats) -> Explanation:
        """Explain `weights @ scores` for a block's cases."""
        if (key := weights.tobytes()) not in self._values:
            self._values[key] = self._values_for(weights)
        baseline, values = self._values[key]
        binned = self._ensemble.bins.apply(block)
        mark_unknowns(binned, self._ensemble.bins.inputs, block)
        bins = np.where(binned == UNKNOWN, -1, binned.astype(np.int32))
        return Explanation(baseline, self.paths.shapley_values(bins, values))

    def _values_for(self, weights: Floats) -> tuple[float, Floats]:
        """Return the baseline, and what each node is worth."""
        ensemble = self._ensemble
        trees = owners_of(np.append(ensemble.roots, len(ensemble.splits)))
        scores = ensemble.first_scores[trees, None] + np.arange(ensemble.values.shape[1])
        values = (ensemble.values * weights[scores]).sum(axis=1) * (ensemble.splits < 0)
        return float(weights @ ensemble.baseline) + self.paths.mean(values), values


class EnsembleExplainer(ExactExplainer):
    """Explains one ensemble. It is given `classes` if its scores are log odds."""

    def __init__(self, model: Predictor, ensemble: "Ensemble", classes: Indices | None) -> None:
        super().__init__(model, ensemble.target, classes)
        self._ensemble, self._shares = ensemble, TreeShares(ensemble)

    @property
    def work(self) -> int:
        return len(self._shares.paths)

    def _explain(self, block: Block, state: int) -> Explanation:
        constant, weights = self._from_scores(state)
        baseline, contributions = self._shares.explain(block, weights)
        return Explanation(constant + baseline, contributions)

    def _from_scores(self, state: int) -> tuple[float, Floats]:
        """Return the constant, and the weight of each score, that give the figure on the scale."""
        ensemble, attributes = self._ensemble, self.model.attributes
        if self.scale is Scale.VALUE:
            return 0, np.ones(1)
        if self.scale is Scale.LOG_ODDS:
            return 0, self._contrast(state)[-len(ensemble.baseline) :]
        # Smoothing is linear, so the contributions can add up to PredictProbability itself.
        ends = np.arange(2.0)[:, None].repeat(attributes.state_counts[self.target], axis=1)
        not_null = attributes[self.target].field.not_null
        smoothed = smoothed_prediction(ends, ensemble.case_count, not_null=not_null)
        least, most = smoothed.probability[:, state]
        weights = (ensemble.classes == state) * (most - least)
        if len(weights) > len(ensemble.baseline):
            return least + weights[0], np.diff(weights)
        return least, weights


def _edges(ensemble: "Ensemble") -> Edges:
    inner = np.flatnonzero(ensemble.splits >= 0)
    parents, turn = np.full(len(ensemble.splits), -1), np.zeros(len(ensemble.splits), np.int64)
    parents[ensemble.children[inner]] = inner[:, None]
    turn[ensemble.children[inner, 1]] = 1
    return Edges(
        parents=parents,
        inputs=ensemble.splits[parents].astype(np.int64),
        first_turns=ensemble.first_turns[parents].astype(np.int64),
        turn=turn,
        shares=ensemble.covers / np.maximum(ensemble.covers[parents], 1),
    )
