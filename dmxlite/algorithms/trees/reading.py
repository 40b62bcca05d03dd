"""The one pass over the cases, which keeps all that growing the trees needs."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.trees.binning import BinnedCases, Bins
from dmxlite.cases.arrays import Codes, Floats, Indices, offsets_of, owners_of
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block, Cases
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

Matrix: TypeAlias = NDArray[np.floating[Any]]
_MOST_DOUBLES = 2**22


@dataclass(frozen=True, eq=False)
class Regressors:
    inputs: Indices
    origins: Floats
    values: Matrix  # [case, regressor], less the origins; NaN is Missing.

    @staticmethod
    def empty(cases: Cases, inputs: Indices) -> "Regressors":
        """A large matrix has single precision, about typical values so that digits are not lost."""
        marginals = cases.attributes.marginals
        origins, spreads = np.zeros(len(inputs)), marginals.variances[inputs]
        fits = ((spreads == 0) | ((spreads > 1e-40) & (spreads < 1e60))).all()
        if len(cases) * len(inputs) <= _MOST_DOUBLES or not fits:
            return Regressors(inputs, origins, np.empty((len(cases), len(inputs))))
        block = cases[cases.chunks(2**10)[0]].block()
        for column, index in enumerate(inputs.tolist()):
            values = np.append(block.numbers_of(index), marginals.means[index])
            origins[column] = np.nanquantile(values, 0.5, method="lower")
        return Regressors(inputs, origins, np.empty((len(cases), len(inputs)), dtype=np.float32))


@dataclass(frozen=True, eq=False)
class TargetValues:
    attributes: Attributes
    dense: dict[int, NDArray[Any]]
    # The nested targets' entries, sorted by attribute.
    items: Codes
    cases: Indices
    values: Floats

    def of(self, target: int) -> NDArray[Any]:
        """Each case's state, or its number."""
        if target in self.dense:
            return self.dense[target]
        column = _blank_column(self.attributes, target)
        start, stop = self.items.searchsorted(np.array([target, target + 1], dtype=np.int32))
        column[self.cases[start:stop]] = self.values[start:stop]
        return column


@dataclass(frozen=True, eq=False)
class TrainingData:
    binned: BinnedCases
    regressors: Regressors
    targets: TargetValues


def read_cases(
    cases: Cases, bins: Bins, regressor_inputs: Indices, targets: Indices, monitor: Monitor
) -> TrainingData:
    attributes = cases.attributes
    matrix = np.empty((len(cases), bins.dense_count), dtype=np.uint8)
    regressors = Regressors.empty(cases, regressor_inputs)
    nested_targets = np.zeros(len(attributes), dtype=np.bool_)
    nested_targets[targets] = True
    dense_targets = targets[targets < attributes.dense_count].tolist()
    dense = {at: _blank_column(attributes, at) for at in dense_targets}

    def read(chunk: slice) -> tuple[NDArray[Any], ...]:
        block = cases[chunk].block()
        for at, column in dense.items():
            column[chunk] = (block.numbers_of if attributes.is_continuous[at] else block.states_of)(
                at
            )
        for position, at in enumerate(regressor_inputs.tolist()):
            regressors.values[chunk, position] = block.numbers_of(at) - regressors.origins[position]
        offsets, entries, marks = bins.apply(block, matrix[chunk])
        return np.diff(offsets), entries, marks, *_entries_of(block, nested_targets, chunk.start)

    parts, chunks = [], cases.chunks()
    for part in ordered_map(read, chunks):
        parts.append(part)
        monitor.progress("binning the inputs", len(parts) / len(chunks))
    lengths, entries, marks, items, owners, values = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(items, kind="stable")
    return TrainingData(
        BinnedCases(bins, matrix, offsets_of(lengths), entries, marks),
        regressors,
        TargetValues(attributes, dense, items[order], owners[order], values[order]),
    )


def _entries_of(
    block: Block, wanted: NDArray[np.bool_], first: int
) -> tuple[Codes, Indices, Floats]:
    entries = np.flatnonzero(wanted[block.items])
    owners = owners_of(block.offsets)[entries] + first if len(entries) else entries
    return block.items[entries], owners, block.values[entries]


def _blank_column(attributes: Attributes, target: int) -> NDArray[Any]:
    if attributes.is_continuous[target]:
        return np.full(attributes.marginals.case_count, np.nan)
    narrowest = np.min_scalar_type(attributes.state_counts[target])
    return np.zeros(attributes.marginals.case_count, dtype=narrowest)
