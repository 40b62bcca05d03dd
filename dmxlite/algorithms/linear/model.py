"""A trained linear regression model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import Content
from dmxlite.algorithms.equations import Equation
from dmxlite.algorithms.explain.explainer import Explainer
from dmxlite.algorithms.formulas import check_terms, formula_estimate
from dmxlite.algorithms.linear.content import content_of, term_names
from dmxlite.algorithms.linear.regression import FormulaEvaluator, Regression
from dmxlite.algorithms.model import NodeSorter, Portable, Regressor, target_state_count
from dmxlite.algorithms.per_target import PerTargetModel
from dmxlite.algorithms.predictions import Prediction
from dmxlite.algorithms.viewer_data import InputGain, NodeEstimate
from dmxlite.cases.blocks import Block
from dmxlite.cases.validation import require, require_counts, require_rising
from dmxlite.common.arrays import Indices, Mask

if TYPE_CHECKING:
    from dmxlite.algorithms.forms.scorings import Scoring


@dataclass(frozen=True, eq=False)
class LinearModel(PerTargetModel[Regression], NodeSorter, Portable, Regressor):
    """A least-squares formula for each target."""

    regressions: tuple[Regression, ...]

    def scorings(self) -> "list[Scoring]":
        from dmxlite.algorithms.linear.export import scorings_of

        return scorings_of(self.attributes, self.by_target)

    def tells_unmapped(self) -> Mask:
        return np.zeros(self.attributes.dense_count, dtype=np.bool_)

    def content(self) -> Content:
        return content_of(self.attributes, self.regressions)

    def equations(self) -> list[Equation]:
        return [regression.equation(self.attributes) for regression in self.regressions]

    def node_estimates(self) -> dict[str, NodeEstimate]:
        return {
            part.node_id: formula_estimate(part.formula, term_names(self.attributes, part))
            for part in self.regressions
        }

    def parts(self) -> tuple[Regression, ...]:
        return self.regressions

    def predict_with(self, regression: Regression, block: Block) -> Prediction:
        estimates = self._evaluator(regression).estimates(block)
        return Prediction(
            probability=regression.probability[None],
            support=regression.counts[None],
            outcomes=np.zeros(len(block), dtype=np.int64),
            mean=estimates,
            variance=regression.variances(estimates),
            node_ids=lambda: pa.array([regression.node_id]),
        )

    def inputs_of(self, regression: Regression) -> Indices:
        return np.unique(regression.formula.regressors % len(self.attributes))

    def input_gains(self) -> list[InputGain]:
        """Return each term's gain. That of a nested number's presence goes to the number."""
        return [
            InputGain(int(regressor) % len(self.attributes), part.target, float(gain))
            for part in self.regressions
            for regressor, gain in zip(part.formula.regressors, part.formula.gains, strict=True)
        ]

    def exact_explainer(self, regression: Regression) -> Explainer:
        from dmxlite.algorithms.linear.explain import FormulaExplainer

        return FormulaExplainer(self, regression.target, regression.formula)

    def in_node(self, block: Block, node_id: str) -> Mask:
        """Mark every case, since nothing divides them among the nodes."""
        return np.ones(len(block), dtype=np.bool_)

    def validate(self) -> None:
        attributes = self.attributes
        require(not attributes.discrete)
        for regression in self.regressions:
            require_counts((target_state_count(attributes, regression.target),), regression.counts)
            require(attributes.is_continuous[regression.target])
            require_rising(regression.formula.regressors, 2 * len(attributes))
            check_terms(regression.formula)

    @cached_property
    def _evaluator(self) -> Callable[[Regression], FormulaEvaluator]:
        return cache(partial(FormulaEvaluator, self.attributes))
