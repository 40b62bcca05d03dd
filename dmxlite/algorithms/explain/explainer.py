"""What every way of explaining a prediction gives, and what the exact ways share."""

from abc import ABC, abstractmethod
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dmxlite.cases.blocks import Block
from dmxlite.common.arrays import Floats, Indices

if TYPE_CHECKING:
    from dmxlite.algorithms.model import Predictor


class Scale(Enum):
    """The units in which an explanation's figures add up."""

    VALUE = "value"
    PROBABILITY = "probability"
    LOG_ODDS = "log odds"  # Of a state against its rival; with several, the mean over them.


class Explanation(NamedTuple):
    """A baseline and contributions that add up to each case's prediction; NaN if it has none."""

    baseline: float
    contributions: Floats  # [input, case]


class Explainer(ABC):
    """Explains a model's predictions of one target.

    `inputs` rise; `len(attributes)` among them stands for the sequence.
    """

    def __init__(self, model: "Predictor", target: int) -> None:
        self.model, self.target = model, target
        self.inputs = model.inputs_read(target)
        self.scale = Scale.VALUE if model.attributes.is_continuous[target] else Scale.PROBABILITY

    @abstractmethod
    def explain(self, block: Block, state: int) -> Explanation:
        """Share out each case's prediction of `state`, which a continuous target ignores.

        A case's answer does not depend on the block's other cases.
        """

    @property
    def work(self) -> int:
        """About how many numbers one case takes. It bounds a block's size."""
        return len(self.inputs)

    def _predicted(self, block: Block, state: int) -> Floats:
        prediction = self.model.predict(block, self.target)
        if prediction.mean is not None:
            return prediction.mean
        return prediction.rows_of(prediction.probability[:, state])


class ExactExplainer(Explainer):
    """An explainer that reads the model's own arrays, instead of sampling its predictions.

    If it is given `classes`, the states that the model scores, it works in log odds.
    """

    def __init__(self, model: "Predictor", target: int, classes: Indices | None = None) -> None:
        super().__init__(model, target)
        self._classes = np.zeros(0, dtype=np.int64) if classes is None else classes
        if classes is not None:
            self.scale = Scale.LOG_ODDS

    def explain(self, block: Block, state: int) -> Explanation:
        attributes, nothing = self.model.attributes, (len(self.inputs), len(block))
        is_log_odds = self.scale is Scale.LOG_ODDS
        if is_log_odds and not self._contrast(state).any():
            return Explanation(np.nan, np.zeros(nothing))
        if (block.supplied & attributes.inputs_for(self.target)).any():
            return self._explain(block, state)
        # Asked without any input, a model gives the training cases' own distribution.
        if not is_log_odds:
            return Explanation(float(self._predicted(block, state)[0]), np.zeros(nothing))
        logs = np.log(np.maximum(attributes.counts_of(self.target)[self._classes], 1))
        return Explanation(float(self._contrast(state) @ logs), np.zeros(nothing))

    @abstractmethod
    def _explain(self, block: Block, state: int) -> Explanation: ...

    def _contrast(self, state: int) -> Floats:
        """Return the weights that turn the classes' scores into a state's log odds, or zeros.

        Missing, and a state that no training case had, are rivals only if there is no other.
        """
        is_asked = self._classes == state
        counts = self.model.attributes.counts_of(self.target)[self._classes]
        rivals = ~is_asked & (self._classes > 0) & (counts > 0)
        rivals = rivals if rivals.any() else ~is_asked
        if not is_asked.any() or not rivals.any():
            return np.zeros(len(self._classes))
        return np.asarray(is_asked - rivals / rivals.sum())
