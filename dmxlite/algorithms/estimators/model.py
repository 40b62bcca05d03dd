"""A trained model of an added algorithm, and the matrix of numbers that its estimators take."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dmxlite.algorithms.content import ContentNode
from dmxlite.algorithms.estimators.archive import Archive
from dmxlite.algorithms.estimators.declaration import wrapping_errors
from dmxlite.algorithms.learners import Learner, LearnersModel, input_node
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block, take_cases
from dmxlite.cases.validation import require_offsets, require_rising
from dmxlite.common.arrays import Floats, Indices, offsets_of
from dmxlite.errors import OperationalError

_CELLS_AT_ONCE = 2**22
_ROUNDING = 1e-3


@dataclass(frozen=True, eq=False)
class MatrixColumns:
    """How inputs become an estimator's matrix: a 0/1 column per state but Missing, and numbers.

    Unless the estimator takes NaN, a missing number is the training cases' mean, and one that was
    ever missing in training has a second column, which is 1 where it is.
    """

    inputs: Indices
    offsets: Indices  # Input i has the columns `offsets[i]` to `offsets[i + 1]`.
    keeps_nan: bool

    @staticmethod
    def of(attributes: Attributes, inputs: Indices, keeps_nan: bool) -> "MatrixColumns":
        """Lay out the columns of these inputs, without those that no training case had."""
        marginals = attributes.marginals
        missing = attributes.missing_counts[inputs]
        is_flagged = attributes.is_continuous[inputs] & (missing > 0) & (not keeps_nan)
        widths, has_values = attributes.state_counts[inputs] - 1, missing < marginals.case_count
        return MatrixColumns(
            inputs[has_values], offsets_of((widths + is_flagged)[has_values]), keeps_nan
        )

    @property
    def width(self) -> int:
        """How many columns there are."""
        return int(self.offsets[-1])

    def matrix(self, block: Block) -> Floats:
        """Return a block as [case, column]."""
        attributes, matrix = block.attributes, np.zeros((len(block), self.width))
        for position, index in enumerate(self.inputs.tolist()):
            own = matrix[:, self.offsets[position] : self.offsets[position + 1]]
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
class FittedEstimator(Learner):
    """The estimator for one target, with the columns that it was fitted to."""

    columns: MatrixColumns
    archive: Archive
    summary: str

    def outputs(self, block: Block) -> Floats:
        name, estimator = self.archive.algorithm, self.archive.estimator
        outputs = np.empty((len(block), len(self.classes) or 1))
        step = max(1, _CELLS_AT_ONCE // self.columns.width)
        for start in range(0, len(block), step):
            rows = np.arange(start, min(start + step, len(block)))
            part = block if step >= len(block) else take_cases(block, rows)
            outputs[rows] = outputs_of(
                name, estimator, self.columns.matrix(part), len(self.classes)
            )
        return outputs

    def describe(self) -> str:
        return self.summary

    def nodes(self, attributes: Attributes, parent: str) -> Iterator[ContentNode]:
        """List the inputs, each with its place in the estimator's matrix."""
        for position, index in enumerate(self.columns.inputs.tolist()):
            first, stop = self.columns.offsets[position : position + 2].tolist()
            text = f"column {first}" if stop == first + 1 else f"columns {first} to {stop - 1}"
            yield input_node(attributes, index, parent, text)


@dataclass(frozen=True, eq=False)
class EstimatorModel(LearnersModel[FittedEstimator]):
    """A fitted estimator for each target."""

    learners: tuple[FittedEstimator, ...]

    def inputs_of(self, fitted: FittedEstimator) -> Indices:
        return fitted.columns.inputs

    def validate(self) -> None:
        for fitted in self.learners:
            fitted.validate(self.attributes)
            require_rising(fitted.columns.inputs, len(self.attributes))
            require_offsets(
                fitted.columns.offsets, len(fitted.columns.inputs), fitted.columns.width
            )


def outputs_of(algorithm: str, estimator: Any, matrix: Floats, class_count: int) -> Floats:
    """Have an estimator predict, check its answers, and return them as `Learner.outputs` does.

    A classifier that gives no probabilities is taken to be sure.
    """
    with wrapping_errors(algorithm, "predict"):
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
