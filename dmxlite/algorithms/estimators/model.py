"""A trained model of an added algorithm.

Cases as the matrix of numbers that an estimator takes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dmxlite.algorithms.content import ContentNode
from dmxlite.algorithms.estimators.archive import Archive
from dmxlite.algorithms.estimators.declaration import blaming
from dmxlite.algorithms.learners import Learner, LearnersModel, input_node
from dmxlite.algorithms.model import check_learner
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block, take_cases
from dmxlite.cases.validation import require_offsets, require_rising
from dmxlite.common.arrays import Floats, Indices, offsets_of
from dmxlite.errors import OperationalError

_CELLS_AT_ONCE = 2**22
_ROUNDING = 1e-3


@dataclass(frozen=True, eq=False)
class Columns:
    """A 0/1 column for each state but Missing, and a column for each number, as it is.

    Unless the estimator takes NaN, a missing number is the training cases' mean, and one that was
    ever missing in training has a second column, which is 1 where it is.
    """

    inputs: Indices
    offsets: Indices  # Input i has the columns `offsets[i]` to `offsets[i + 1]`.
    keeps_nan: bool

    @staticmethod
    def of(attributes: Attributes, inputs: Indices, keeps_nan: bool) -> "Columns":
        marginals = attributes.marginals
        missing = attributes.missing_counts[inputs]
        is_flagged = attributes.is_continuous[inputs] & (missing > 0) & (not keeps_nan)
        widths, has_values = attributes.state_counts[inputs] - 1, missing < marginals.case_count
        return Columns(inputs[has_values], offsets_of((widths + is_flagged)[has_values]), keeps_nan)

    @property
    def width(self) -> int:
        return int(self.offsets[-1])

    def matrix(self, block: Block) -> Floats:
        attributes, matrix = block.attributes, np.zeros((len(block), self.width))
        for at, index in enumerate(self.inputs.tolist()):
            own = matrix[:, self.offsets[at] : self.offsets[at + 1]]
            if not attributes.is_continuous[index]:
                states = block.states_of(index)
                cases = states.nonzero()[0]
                own[cases, states[cases] - 1] = 1
                continue
            own[:, 0] = numbers = block.numbers_of(index)
            if not self.keeps_nan:
                missing = np.isnan(numbers)
                own[missing, 0], own[missing, 1:] = attributes.marginals.means[index], 1
        return matrix


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted(Learner):
    columns: Columns
    archive: Archive
    summary: str

    def outputs(self, block: Block) -> Floats:
        name, estimator = self.archive.algorithm, self.archive.estimator
        outputs = np.empty((len(block), len(self.classes) or 1))
        step = max(1, _CELLS_AT_ONCE // self.columns.width)
        for start in range(0, len(block), step):
            rows = np.arange(start, min(start + step, len(block)))
            part = block if step >= len(block) else take_cases(block, rows)
            outputs[rows] = ask(name, estimator, self.columns.matrix(part), len(self.classes))
        return outputs

    def describe(self) -> str:
        return self.summary

    def nodes(self, attributes: Attributes, parent: str) -> Iterator[ContentNode]:
        """The inputs, each with its place in the estimator's matrix."""
        for at, index in enumerate(self.columns.inputs.tolist()):
            first, stop = self.columns.offsets[at : at + 2].tolist()
            text = f"column {first}" if stop == first + 1 else f"columns {first} to {stop - 1}"
            yield input_node(attributes, index, parent, text)


@dataclass(frozen=True, eq=False)
class EstimatorModel(LearnersModel[Fitted]):
    learners: tuple[Fitted, ...]

    def inputs_of(self, fitted: Fitted) -> Indices:
        return fitted.columns.inputs

    def validate(self) -> None:
        for each in self.learners:
            check_learner(each, self.attributes)
            require_rising(each.columns.inputs, len(self.attributes))
            require_offsets(each.columns.offsets, len(each.columns.inputs), each.columns.width)


def ask(algorithm: str, estimator: Any, matrix: Floats, class_count: int) -> Floats:
    """As `Learner.outputs`. A classifier that gives no probabilities is taken to be sure."""
    with blaming(algorithm, "predict"):
        if class_count and hasattr(estimator, "predict_proba"):
            outputs = np.asarray(estimator.predict_proba(matrix), dtype=np.float64)
        else:
            outputs = np.asarray(estimator.predict(matrix), dtype=np.float64).reshape(-1, 1)
            outputs = 1.0 * (outputs == np.arange(class_count)) if class_count else outputs
    is_sound = outputs.shape == (len(matrix), class_count or 1) and np.isfinite(outputs).all()
    if not class_count and is_sound:
        return outputs
    if is_sound and outputs.min() > -_ROUNDING:
        totals = outputs.clip(0).sum(axis=1, keepdims=True)
        if np.abs(totals - 1).max() < _ROUNDING:
            return np.asarray(outputs.clip(0) / totals)
    wanted = f"{class_count} probabilities that add up to 1" if class_count else "a finite number"
    raise OperationalError(f"{algorithm} did not give {wanted} for each case")
