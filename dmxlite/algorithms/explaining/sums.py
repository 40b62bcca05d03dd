"""Models whose score is already a sum with a term for each input."""

from typing import TYPE_CHECKING

import numpy as np

from dmxlite.algorithms.explaining.explainer import ExactExplainer, Explanation
from dmxlite.algorithms.formulas import Formula
from dmxlite.algorithms.linear.terms import term_values
from dmxlite.algorithms.model import Predictor
from dmxlite.cases.arrays import Floats
from dmxlite.cases.blocks import Block
from dmxlite.cases.mixing import values_of

if TYPE_CHECKING:  # It loads Numba, which a formula does not need.
    from dmxlite.algorithms.bayes.classifier import Evidence


class BayesExplainer(ExactExplainer):
    """The baseline is the prior, and each input adds its weight of evidence."""

    def __init__(self, model: Predictor, target: int, evidence: "Evidence") -> None:
        super().__init__(model, target, np.flatnonzero(model.attributes.counts_of(target)))
        self._evidence = evidence

    def _explain(self, block: Block, state: int) -> Explanation:
        states = values_of(block, self.inputs).astype(np.int64)
        return Explanation(*self._evidence.terms(states, block, self._contrast(state)))


class FormulaExplainer(ExactExplainer):
    """The baseline is the target's mean, and each regressor counts from its own."""

    def __init__(self, model: Predictor, target: int, formula: Formula) -> None:
        super().__init__(model, target)
        self._formula = formula

    def _explain(self, block: Block, state: int) -> Explanation:
        formula = self._formula
        owners = formula.regressors % len(block.attributes)
        offsets: Floats = term_values(block, formula.regressors) - formula.means[:, None]
        offsets[np.isnan(offsets) | ~block.supplied[owners, None]] = 0
        contributions = np.zeros((len(self.inputs), len(block)))
        with np.errstate(over="ignore", invalid="ignore"):
            for term, row in enumerate(self.inputs.searchsorted(owners)):
                contributions[row] += formula.coefficients[term] * offsets[term]
        return Explanation(formula.mean, contributions)
