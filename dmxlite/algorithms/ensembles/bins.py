"""Inputs as small whole numbers, so that every kind of split is a look-up in one table.

scikit-learn is not shown the bins themselves, but a *feature*: a number for each bin of an input.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.trees.cuts import MOST_CUTS, central_cuts
from dmxlite.cases.attributes import Attributes, States
from dmxlite.cases.blocks import Block, Cases
from dmxlite.cases.schema import DataType
from dmxlite.common.arrays import Codes, Floats, Indices, Mask, offsets_of
from dmxlite.runtime.kernels import kernel

Binned: TypeAlias = NDArray[np.uint16]
_SAMPLED_CASES = 2**16
# scikit-learn bins a sample of the cases, and fails if that has nothing but NaN for a feature.
_LEAST_SHARE_PRESENT = 0.01


@dataclass(frozen=True, eq=False)
class Bins:
    """How some inputs' values become bins.

    Bin 0 is Missing. A state is its own bin; a number's is 1 plus the cuts that it reaches.
    """

    inputs: Indices  # Attribute numbers, rising.
    cut_offsets: Indices  # Input i has the cuts `cut_offsets[i]` to `cut_offsets[i + 1]`.
    cuts: Floats

    @staticmethod
    def of(cases: Cases, inputs: Indices) -> "Bins":
        """Choose the cuts of these inputs from a sample of the cases."""
        attributes = cases.attributes
        sample = cases[:_SAMPLED_CASES].block()

        def cuts_for(index: int) -> Floats:
            if not attributes.is_continuous[index]:
                return np.zeros(0)
            values = sample.numbers_of(index)
            data_type = attributes[index].field.coding.data_type
            return _even_cuts(values[~np.isnan(values)], data_type)

        return Bins._packed(inputs, [cuts_for(index) for index in inputs.tolist()])

    @staticmethod
    def _packed(inputs: Indices, cuts: list[Floats]) -> "Bins":
        lengths = np.array([len(each) for each in cuts], dtype=np.int64)
        return Bins(inputs, offsets_of(lengths), np.concatenate([np.zeros(0), *cuts]))

    def cuts_of(self, position: int) -> Floats:
        """Return the cuts of the input at this position. A discrete one has none."""
        return self.cuts[self.cut_offsets[position] : self.cut_offsets[position + 1]]

    def keeping(self, positions: Indices) -> "Bins":
        """Return the bins of only the inputs at these positions."""
        return Bins._packed(
            self.inputs[positions], [self.cuts_of(position) for position in positions.tolist()]
        )

    def counts(self, attributes: Attributes) -> Indices:
        """Return how many bins each input has."""
        return np.asarray(attributes.state_counts[self.inputs] + np.diff(self.cut_offsets))

    def apply(self, block: Block) -> Binned:
        """Bin a block, as [input, case]."""
        binned = np.zeros((len(self.inputs), len(block)), dtype=np.uint16)
        _bin(
            *(block.codes, block.numbers, block.offsets, block.items, block.values),
            *(block.attributes.is_continuous, self.inputs, self.cut_offsets, self.cuts),
            binned,
        )
        return binned


def _even_cuts(sample: Floats, data_type: DataType) -> Floats:
    """Put round cuts between all neighbouring values or, if too many, at even quantiles."""
    values, counts = np.unique(sample, return_counts=True)
    before = np.arange(len(values) - 1)
    if len(before) > MOST_CUTS:
        # A value that would fill many bins needs only one.
        ranks = np.cumsum(np.minimum(counts, len(sample) / MOST_CUTS))
        quantiles = np.linspace(0, ranks[-1], MOST_CUTS + 2)[1:-1]
        before = np.unique(ranks[:-2].searchsorted(quantiles))
    cuts = central_cuts(values[before], values[before + 1], data_type)
    return np.asarray(cuts[~np.isnan(cuts)])


@kernel
def _bin(
    codes: Codes,
    numbers: Floats,
    offsets: Indices,
    items: Codes,
    values: Floats,
    is_continuous: Mask,
    inputs: Indices,
    cut_offsets: Indices,
    cuts: Floats,
    binned: Binned,
) -> None:
    for position, attribute in enumerate(inputs):
        row = binned[position]
        if attribute < len(codes):
            for case, state in enumerate(codes[attribute]):
                row[case] = state
        elif attribute < len(codes) + len(numbers):
            _bin_numbers(
                numbers[attribute - len(codes)],
                cuts[cut_offsets[position] : cut_offsets[position + 1]],
                row,
            )
    for case in range(binned.shape[1] if len(inputs) else 0):
        for entry in range(offsets[case], offsets[case + 1]):
            position = min(_reached(inputs, items[entry] - 1), len(inputs) - 1)
            if inputs[position] != items[entry]:
                continue
            if is_continuous[items[entry]]:
                own = cuts[cut_offsets[position] : cut_offsets[position + 1]]
                binned[position, case] = 1 + _reached(own, values[entry])
            else:
                binned[position, case] = values[entry]


@kernel
def _bin_numbers(numbers: Floats, cuts: Floats, row: Binned) -> None:
    """Bin by a binary search that takes each step for all cases, so that none waits on another."""
    width = len(cuts) + 1
    while width > 1:
        half = width // 2
        middles = cuts[half - 1 :]
        for case in range(len(row)):
            row[case] += half * (numbers[case] >= middles[row[case]])
        width -= half
    for case in range(len(row)):
        row[case] += not np.isnan(numbers[case])


@kernel
def _reached(rising: Floats | Indices, value: float) -> int:
    """Count how many of `rising` are at most `value`."""
    low, width = 0, len(rising) + 1
    while width > 1:
        half = width // 2
        low += half * (value >= rising[low + half - 1])
        width -= half
    return low


class Feature(NamedTuple):
    """One input as scikit-learn is shown it."""

    position: int  # Among the inputs of the bins.
    counts: Indices  # Cases per bin.
    numbers: Floats  # Per bin: a whole number from 0, or NaN.
    is_unordered: bool


def features_of(attributes: Attributes, bins: Bins, binned: Binned) -> Iterator[Feature]:
    """Yield a feature for each input that varies. A state that no case has counts as Missing."""
    for position, size in enumerate(bins.counts(attributes).tolist()):
        counts = np.bincount(binned[position], minlength=size)
        if np.count_nonzero(counts) < 2:
            continue
        numbers = np.arange(size, dtype=np.float64)
        has_values = int(np.count_nonzero(counts[1:])) > 1
        coding = attributes[bins.inputs[position]].field.coding
        if is_unordered := has_values and isinstance(coding, States):
            numbers = np.where(counts > 0, np.cumsum((counts > 0) & (numbers > 0)) - 1, np.nan)
        if is_unordered or (has_values and counts[1:].sum() >= _LEAST_SHARE_PRESENT * counts.sum()):
            numbers[0] = np.nan
        yield Feature(position, counts, numbers, is_unordered)


def matrix_of(features: Sequence[Feature], binned: Binned, dtype: type) -> NDArray[Any]:
    """Make scikit-learn's [case, feature] matrix, with each feature together in memory."""
    columns: NDArray[Any] = np.empty((len(features), binned.shape[1]), dtype=dtype)
    for feature, column in zip(features, columns, strict=True):
        feature.numbers.astype(dtype).take(binned[feature.position], out=column, mode="clip")
    return columns.T
