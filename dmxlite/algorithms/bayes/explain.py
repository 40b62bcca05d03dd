"""Exact explanations of Naive Bayes, whose log odds have a term for each input."""

import numpy as np

from dmxlite.algorithms.bayes.classifier import Evidence
from dmxlite.algorithms.explain.explainer import ExactExplainer, Explanation
from dmxlite.algorithms.model import Predictor
from dmxlite.cases.blocks import Block, values_of


class BayesExplainer(ExactExplainer):
    """Takes the prior as the baseline, and credits each input with its weight of evidence."""

    def __init__(self, model: Predictor, target: int, evidence: Evidence) -> None:
        super().__init__(model, target, np.flatnonzero(model.attributes.counts_of(target)))
        self._evidence = evidence

    def _explain(self, block: Block, state: int) -> Explanation:
        states = values_of(block, self.inputs).astype(np.int64)
        return Explanation(*self._evidence.terms(states, block, self._contrast(state)))
