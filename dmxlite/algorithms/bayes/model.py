"""A trained Naive Bayes model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.bayes.classifier import Classifier, Evidence
from dmxlite.algorithms.bayes.content import content_of
from dmxlite.algorithms.content import Content
from dmxlite.algorithms.explain.explainer import Explainer
from dmxlite.algorithms.model import Portable, Predictor, target_state_count
from dmxlite.algorithms.predictions import Prediction, marginal_prediction, smoothed_prediction
from dmxlite.cases.blocks import Block
from dmxlite.cases.validation import require, require_counts, require_rising, require_shape
from dmxlite.common.arrays import Indices, Mask

if TYPE_CHECKING:
    from dmxlite.algorithms.forms.scorings import Scoring


@dataclass(frozen=True, eq=False)
class BayesModel(Predictor, Portable):
    classifiers: tuple[Classifier, ...]

    def scorings(self) -> "list[Scoring]":
        from dmxlite.algorithms.bayes.export import scorings_of

        return scorings_of(self.attributes, self._by_target)

    def content(self) -> Content:
        return content_of(self.attributes, self.classifiers)

    def predict(self, block: Block, target: int) -> Prediction:
        classifier = self._by_target.get(target)
        if classifier is None:
            return marginal_prediction(self.attributes, target, len(block))
        dense = self.attributes.dense
        return smoothed_prediction(
            self._evidence(classifier).posterior(block),
            self.attributes.marginals.case_count,
            not_null=target < len(dense) and dense[target].not_null,
            node_ids=lambda: pa.repeat(classifier.node_id, len(block)),
        )

    def learnt(self, targets: Indices) -> Mask:
        return np.isin(targets, list(self._by_target))

    def inputs_read(self, target: int) -> Indices:
        classifier = self._by_target.get(target)
        return classifier.inputs if classifier else np.zeros(0, dtype=np.int64)

    def explainer(self, target: int) -> Explainer:
        from dmxlite.algorithms.explain.explainer import BayesExplainer

        if classifier := self._by_target.get(target):
            return BayesExplainer(self, target, self._evidence(classifier))
        return super().explainer(target)

    def validate(self) -> None:
        attributes = self.attributes
        require(not attributes.is_continuous.any())
        for each in self.classifiers:
            require_rising(each.inputs, len(attributes))
            require(0 <= each.overlap <= 1)
            require_shape(each.inputs.shape, each.scores)
            input_states = attributes.state_counts[each.inputs].sum()
            require_counts((input_states, target_state_count(attributes, each.target)), each.counts)

    @cached_property
    def _by_target(self) -> dict[int, Classifier]:
        return {classifier.target: classifier for classifier in self.classifiers}

    @cached_property
    def _evidence(self) -> Callable[[Classifier], Evidence]:
        return cache(partial(Evidence, self.attributes))
