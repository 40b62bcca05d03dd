"""The one pass over the cases, which keeps all that growing the trees needs."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.trees.binning import BinnedCases, TreeBins
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block, Cases
from dmxlite.common.arrays import Codes, Floats, Indices, offsets_of, owners_of
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

Matrix: TypeAlias = NDArray[np.floating[Any]]
_MOST_DOUBLES = 2**22


@dataclass(frozen=True, eq=False)
class Regressors:
    """The inputs that formulas may use, and how their values are stored."""

    inputs: Indices
    origins: Floats
    is_single: bool

    @staticmethod
    def of(cases: Cases, inputs: Indices) -> "Regressors":
        """Choose how to store these inputs.

        A large matrix has single precision, about typical values so that digits are not lost.
        """
        marginals = cases.attributes.marginals
        origins, spreads = np.zeros(len(inputs)), marginals.variances[inputs]
        fits = ((spreads == 0) | ((spreads > 1e-40) & (spreads < 1e60))).all()
        if len(cases) * len(inputs) <= _MOST_DOUBLES or not fits:
            return Regressors(inputs, origins, False)
        block = cases[cases.chunks(2**10)[0]].block()
        for column, index in enumerate(inputs.tolist()):
            values = np.append(block.numbers_of(index), marginals.means[index])
            origins[column] = np.nanquantile(values, 0.5, method="lower")
        return Regressors(inputs, origins, True)


@dataclass(frozen=True, eq=False)
class TargetValues:
    """The values of all targets for some cases: a column each, or entries if they are nested."""

    attributes: Attributes
    case_count: int
    dense: dict[int, NDArray[Any]]
    # The nested targets' entries, sorted by attribute.
    items: Codes
    cases: Indices
    values: Floats

    def of(self, target: int) -> NDArray[Any]:
        """Return each case's state of the target, or its number."""
        if target in self.dense:
            return self.dense[target]
        column = _blank_column(self.attributes, target, self.case_count)
        start, stop = self.items.searchsorted(np.array([target, target + 1], dtype=np.int32))
        column[self.cases[start:stop]] = self.values[start:stop]
        return column


@dataclass(frozen=True, eq=False)
class TrainingData:
    """All that is kept of one shard's cases."""

    binned: BinnedCases
    regressors: Matrix  # [case, regressor], less the origins; NaN is Missing.
    targets: TargetValues
    weights: Floats | None


@dataclass(frozen=True, eq=False)
class DataReader:
    """Encodes and bins the cases, a shard at a time."""

    cases: Cases
    bins: TreeBins
    regressors: Regressors
    targets: Indices
    worth: float  # What the weights are multiplied by.

    def read(self, part: range, monitor: Monitor) -> TrainingData:
        """Read this range of the cases."""
        cases, attributes = self.cases[part.start : part.stop], self.cases.attributes
        inputs, origins = self.regressors.inputs.tolist(), self.regressors.origins
        matrix = np.empty((len(cases), self.bins.dense_count), dtype=np.uint8)
        precision = np.float32 if self.regressors.is_single else np.float64
        regressors = np.empty((len(cases), len(inputs)), dtype=precision)
        is_target = np.zeros(len(attributes), dtype=np.bool_)
        is_target[self.targets] = True
        dense_targets = self.targets[self.targets < attributes.dense_count].tolist()
        dense = {index: _blank_column(attributes, index, len(cases)) for index in dense_targets}

        def read(chunk: slice) -> tuple[NDArray[Any], ...]:
            block = cases[chunk].block()
            for index, column in dense.items():
                is_continuous = attributes.is_continuous[index]
                column[chunk] = block.numbers_of(index) if is_continuous else block.states_of(index)
            for position, index in enumerate(inputs):
                regressors[chunk, position] = block.numbers_of(index) - origins[position]
            offsets, entries, marks = self.bins.apply(block, matrix[chunk])
            return np.diff(offsets), entries, marks, *_entries_of(block, is_target, chunk.start)

        parts, chunks = [], cases.chunks()
        for chunk, arrays in zip(chunks, ordered_map(read, chunks), strict=True):
            parts.append(arrays)
            monitor.progress("binning the inputs", (part.start + chunk.stop) / len(self.cases))
        lengths, entries, marks, *nested = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(nested[0], kind="stable")
        return TrainingData(
            BinnedCases(self.bins, matrix, offsets_of(lengths), entries, marks),
            regressors,
            TargetValues(attributes, len(cases), dense, *(array[order] for array in nested)),
            None if (weights := cases.weights) is None else weights * self.worth,
        )


def _entries_of(
    block: Block, wanted: NDArray[np.bool_], first: int
) -> tuple[Codes, Indices, Floats]:
    entries = np.flatnonzero(wanted[block.items])
    owners = owners_of(block.offsets)[entries] + first if len(entries) else entries
    return block.items[entries], owners, block.values[entries]


def _blank_column(attributes: Attributes, target: int, case_count: int) -> NDArray[Any]:
    if attributes.is_continuous[target]:
        return np.full(case_count, np.nan)
    return np.zeros(case_count, dtype=np.int32)
