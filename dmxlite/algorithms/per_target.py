"""The base of models that learn each target separately."""

from abc import abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Generic, Protocol, TypeVar

import numpy as np

from dmxlite.algorithms.deviations import Ageing, ageings_of
from dmxlite.algorithms.explain.explainer import Explainer
from dmxlite.algorithms.model import Predictor
from dmxlite.algorithms.predictions import Prediction, marginal_prediction
from dmxlite.cases.blocks import Block
from dmxlite.common.arrays import Indices, Mask


class Part(Protocol):
    """What was learnt about one target, such as a tree or a formula."""

    @property
    def target(self) -> int:
        """The index of the attribute that it predicts."""


_Part = TypeVar("_Part", bound=Part)


class PerTargetModel(Predictor, Generic[_Part]):
    """A model with one part for each target that it learnt. It guesses any other target.

    A subclass lists its `parts`, and says how to predict with one.
    """

    @abstractmethod
    def parts(self) -> Iterable[_Part]:
        """Return what was learnt, with at most one part for a target."""

    @abstractmethod
    def predict_with(self, part: _Part, block: Block) -> Prediction:
        """Predict the part's target for these cases."""

    def inputs_of(self, part: _Part) -> Indices:
        """Return the inputs that the part reads, rising. By default that is all that it may."""
        return super().inputs_read(part.target)

    def exact_explainer(self, part: _Part) -> Explainer | None:
        """Return an explainer that reads the part's own arrays, or None to have it sampled."""
        return None

    def predict(self, block: Block, target: int) -> Prediction:
        part = self.by_target.get(target)
        return self.guess(block, target) if part is None else self.predict_with(part, block)

    def guess(self, block: Block, target: int) -> Prediction:
        """Predict from the target's marginals alone."""
        return marginal_prediction(self.attributes, target, len(block))

    def learnt(self, targets: Indices) -> Mask:
        return np.isin(targets, list(self.by_target))

    def inputs_read(self, target: int) -> Indices:
        part = self.by_target.get(target)
        return np.zeros(0, dtype=np.int64) if part is None else self.inputs_of(part)

    def inputs_used(self) -> Indices:
        is_used = np.zeros(len(self.attributes), dtype=np.bool_)
        for target in self.by_target:
            is_used[self.inputs_read(target)] = True
        return np.flatnonzero(is_used)

    def explainer(self, target: int) -> Explainer:
        part = self.by_target.get(target)
        exact = None if part is None else self.exact_explainer(part)
        return exact or super().explainer(target)

    @cached_property
    def by_target(self) -> dict[int, _Part]:
        """The parts, each under its target."""
        return {part.target: part for part in self.parts()}

    @cached_property
    def ageings(self) -> dict[int, list[Ageing]]:
        """For each target, how its variance grows with dates that lie beyond those of training."""
        return {
            target: ageings_of(self.attributes, target, self.inputs_read(target))
            for target in self.by_target
        }
