"""A trained linear regression model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import Content
from dmxlite.algorithms.linear.content import content_of
from dmxlite.algorithms.linear.regression import Estimator, Regression
from dmxlite.algorithms.model import NodeSorter, Predictor
from dmxlite.algorithms.predictions import Prediction, marginal_prediction
from dmxlite.cases.arrays import Mask
from dmxlite.cases.blocks import Block


@dataclass(frozen=True, eq=False)
class LinearModel(Predictor, NodeSorter):
    regressions: tuple[Regression, ...]

    def content(self) -> Content:
        return content_of(self.attributes, self.regressions)

    def predict(self, block: Block, target: int) -> Prediction:
        regression = self._by_target.get(target)
        if regression is None:
            return marginal_prediction(self.attributes, target, len(block))
        return Prediction(
            probability=regression.probability[None],
            support=regression.counts[None],
            outcomes=np.zeros(len(block), dtype=np.int64),
            mean=self._estimator(regression).estimates(block),
            variance=np.broadcast_to(regression.formula.residual_variance, len(block)),
            node_ids=lambda: pa.array([regression.node_id]),
        )

    def in_node(self, block: Block, node_id: str) -> Mask:
        """Nothing divides the cases, so each node has them all."""
        return np.ones(len(block), dtype=np.bool_)

    @cached_property
    def _by_target(self) -> dict[int, Regression]:
        return {regression.target: regression for regression in self.regressions}

    @cached_property
    def _estimator(self) -> Callable[[Regression], Estimator]:
        return cache(partial(Estimator, self.attributes))
