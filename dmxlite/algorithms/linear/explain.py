"""Exact explanations of a linear regression, whose formula has a term for each input."""

import numpy as np

from dmxlite.algorithms.explain.explainer import ExactExplainer, Explanation
from dmxlite.algorithms.formulas import Formula
from dmxlite.algorithms.linear.regression import term_values
from dmxlite.algorithms.model import Predictor
from dmxlite.cases.blocks import Block
from dmxlite.common.arrays import Floats


class FormulaExplainer(ExactExplainer):
    """Takes the target's mean as the baseline, and credits each regressor from its own mean."""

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
