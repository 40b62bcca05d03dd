"""Guessing, which is what a model has to beat."""

from dataclasses import dataclass

import numpy as np

from dmxlite.algorithms.content import Content
from dmxlite.algorithms.model import Predictor
from dmxlite.algorithms.predictions import Prediction, marginal_prediction
from dmxlite.cases.blocks import Block
from dmxlite.common.arrays import Indices, Mask


@dataclass(frozen=True, eq=False)
class Guess(Predictor):
    """Answers every case with the training cases' shares or mean, and recommends best sellers.

    It is made from another model's attributes, and is never saved.
    """

    def predict(self, block: Block, target: int) -> Prediction:
        return marginal_prediction(self.attributes, target, len(block))

    def learnt(self, targets: Indices) -> Mask:
        return np.zeros(len(targets), dtype=np.bool_)

    def content(self) -> Content:
        return Content.of_nodes([])

    def validate(self) -> None:
        """Check nothing, since it has no arrays of its own."""
