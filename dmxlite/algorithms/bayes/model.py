"""A trained Naive Bayes model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.bayes.classifier import Classifier, Evidence
from dmxlite.algorithms.bayes.content import content_of
from dmxlite.algorithms.content import Content
from dmxlite.algorithms.model import Predictor
from dmxlite.algorithms.predictions import Prediction, marginal_prediction, smoothed_prediction
from dmxlite.cases.arrays import Indices, Mask
from dmxlite.cases.blocks import Block


@dataclass(frozen=True, eq=False)
class BayesModel(Predictor):
    classifiers: tuple[Classifier, ...]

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

    @cached_property
    def _by_target(self) -> dict[int, Classifier]:
        return {classifier.target: classifier for classifier in self.classifiers}

    @cached_property
    def _evidence(self) -> Callable[[Classifier], Evidence]:
        return cache(partial(Evidence, self.attributes))
