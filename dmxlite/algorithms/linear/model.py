"""A trained linear regression model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import Content
from dmxlite.algorithms.explain.explainer import Explainer
from dmxlite.algorithms.linear.content import content_of
from dmxlite.algorithms.linear.regression import Estimator, Regression
from dmxlite.algorithms.model import (
    NodeSorter,
    Portable,
    Predictor,
    check_terms,
    target_state_count,
)
from dmxlite.algorithms.predictions import Prediction, marginal_prediction
from dmxlite.cases.blocks import Block
from dmxlite.cases.validation import require, require_counts, require_rising
from dmxlite.common.arrays import Indices, Mask

if TYPE_CHECKING:
    from dmxlite.algorithms.forms.scorings import Scoring


@dataclass(frozen=True, eq=False)
class LinearModel(Predictor, NodeSorter, Portable):
    regressions: tuple[Regression, ...]

    def scorings(self) -> "list[Scoring]":
        from dmxlite.algorithms.linear.export import scorings_of

        return scorings_of(self.attributes, self._by_target)

    def content(self) -> Content:
        return content_of(self.attributes, self.regressions)

    def predict(self, block: Block, target: int) -> Prediction:
        regression = self._by_target.get(target)
        if regression is None:
            return marginal_prediction(self.attributes, target, len(block))
        estimates = self._estimator(regression).estimates(block)
        return Prediction(
            probability=regression.probability[None],
            support=regression.counts[None],
            outcomes=np.zeros(len(block), dtype=np.int64),
            mean=estimates,
            variance=regression.variances(estimates),
            node_ids=lambda: pa.array([regression.node_id]),
        )

    def inputs_read(self, target: int) -> Indices:
        if regression := self._by_target.get(target):
            return np.unique(regression.formula.regressors % len(self.attributes))
        return np.zeros(0, dtype=np.int64)

    def explainer(self, target: int) -> Explainer:
        from dmxlite.algorithms.explain.explainer import FormulaExplainer

        if regression := self._by_target.get(target):
            return FormulaExplainer(self, target, regression.formula)
        return super().explainer(target)

    def in_node(self, block: Block, node_id: str) -> Mask:
        """Nothing divides the cases, so each node has them all."""
        return np.ones(len(block), dtype=np.bool_)

    def validate(self) -> None:
        attributes = self.attributes
        require(not attributes.discrete)
        for each in self.regressions:
            require_counts((target_state_count(attributes, each.target),), each.counts)
            require(attributes.is_continuous[each.target])
            require_rising(each.formula.regressors, 2 * len(attributes))
            check_terms(each.formula)

    @cached_property
    def _by_target(self) -> dict[int, Regression]:
        return {regression.target: regression for regression in self.regressions}

    @cached_property
    def _estimator(self) -> Callable[[Regression], Estimator]:
        return cache(partial(Estimator, self.attributes))
