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
from dmxlite.algorithms.model import Portable, StateCounter, target_state_count
from dmxlite.algorithms.per_target import PerTargetModel
from dmxlite.algorithms.predictions import Prediction, smoothed_prediction
from dmxlite.cases.attributes import Existence
from dmxlite.cases.blocks import Block
from dmxlite.cases.validation import require, require_counts, require_rising, require_shape
from dmxlite.common.arrays import Floats, Indices, Mask, offsets_of

if TYPE_CHECKING:
    from dmxlite.algorithms.forms.scorings import Scoring


@dataclass(frozen=True, eq=False)
class BayesModel(PerTargetModel[Classifier], Portable, StateCounter):
    """A classifier for each target."""

    classifiers: tuple[Classifier, ...]

    def scorings(self) -> "list[Scoring]":
        from dmxlite.algorithms.bayes.export import scorings_of

        return scorings_of(self.attributes, self.by_target)

    def tells_unmapped(self) -> Mask:
        return np.array([isinstance(it.coding, Existence) for it in self.attributes.dense], bool)

    def content(self) -> Content:
        return content_of(self.attributes, self.classifiers)

    def parts(self) -> tuple[Classifier, ...]:
        return self.classifiers

    def predict_with(self, classifier: Classifier, block: Block) -> Prediction:
        dense, target = self.attributes.dense, classifier.target
        return smoothed_prediction(
            self._evidence(classifier).posterior(block),
            self.attributes.marginals.case_count,
            not_null=target < len(dense) and dense[target].not_null,
            node_ids=lambda: pa.repeat(classifier.node_id, len(block)),
        )

    def inputs_of(self, classifier: Classifier) -> Indices:
        return classifier.inputs

    def exact_explainer(self, classifier: Classifier) -> Explainer:
        from dmxlite.algorithms.bayes.explain import BayesExplainer

        return BayesExplainer(self, classifier.target, self._evidence(classifier))

    def counts_by_input(self, target: int) -> dict[int, Floats]:
        classifier = self.by_target[target]
        offsets = offsets_of(self.attributes.state_counts[classifier.inputs])
        return {
            int(classifier.inputs[place]): classifier.counts[offsets[place] : offsets[place + 1]]
            for place in np.argsort(-classifier.scores, kind="stable")
        }

    def validate(self) -> None:
        attributes = self.attributes
        require(not attributes.is_continuous.any())
        for classifier in self.classifiers:
            require_rising(classifier.inputs, len(attributes))
            require(0 <= classifier.overlap <= 1)
            require_shape(classifier.inputs.shape, classifier.scores)
            input_states = attributes.state_counts[classifier.inputs].sum()
            target_states = target_state_count(attributes, classifier.target)
            require_counts((input_states, target_states), classifier.counts)

    @cached_property
    def _evidence(self) -> Callable[[Classifier], Evidence]:
        return cache(partial(Evidence, self.attributes))
