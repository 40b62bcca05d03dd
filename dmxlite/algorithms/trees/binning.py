"""The inputs, binned once: a byte each where that is enough, and sparse entries otherwise.

An input's bin 0 is Missing. A discrete input then has a bin per state, and a last bin for the
states too rare ever to fill a leaf. A continuous one has a bin per range between its cuts.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.trees.cuts import MOST_CUTS, candidate_cuts
from dmxlite.cases.attributes import Attributes, Numbers
from dmxlite.cases.blocks import Block, Cases
from dmxlite.common.arrays import Codes, Floats, Indices, Mask, offsets_of
from dmxlite.runtime.kernels import kernel
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

Bytes: TypeAlias = NDArray[np.uint8]
_SAMPLED_VALUES = 2**15
_GRID_CELLS = 2**11


@dataclass(frozen=True, eq=False)
class TreeBins:
    """The inputs' bins. An input's position here is its *feature* number; dense ones come first."""

    attributes: Attributes
    inputs: Indices  # Per feature, its attribute.
    dense_count: int
    starts: Indices  # Where each feature's bins start among all bins.
    meanings: tuple[Floats, ...]  # Per feature and bin: its state, or the cut where it starts.

    @staticmethod
    def of(cases: Cases, inputs: Indices, least_cases: int, monitor: Monitor) -> "TreeBins":
        """Choose the bins of these inputs.

        A state with under `least_cases` gets none of its own.
        """
        attributes = cases.attributes
        cuts = _fit_cuts(cases, inputs[attributes.is_continuous[inputs]], monitor)

        def meaning(index: int) -> Floats:
            if index in cuts:
                return np.concatenate([[np.nan, -np.inf], cuts[index]])
            common = np.flatnonzero(attributes.counts_of(index)[1:] >= least_cases) + 1
            return np.concatenate([[0], common, [np.nan]])

        meanings = {index: meaning(index) for index in inputs.tolist()}
        dense = [
            attribute
            for attribute in meanings
            if attribute < attributes.dense_count and len(meanings[attribute]) <= 256
        ]
        order = dense + sorted(meanings.keys() - dense)
        return TreeBins(
            attributes,
            np.array(order, dtype=np.int64),
            len(dense),
            offsets_of(np.array([len(meanings[attribute]) for attribute in order], dtype=np.int64)),
            tuple(meanings[attribute] for attribute in order),
        )

    @cached_property
    def is_ordered(self) -> Mask:
        """Whether each feature is continuous, so that its bins are ranges."""
        return np.asarray(self.attributes.is_continuous[self.inputs])

    @cached_property
    def most_bins(self) -> int:
        """The most bins that any feature has."""
        return max(map(len, self.meanings), default=0)

    @property
    def histogram_rows(self) -> int:
        """How many rows a histogram has: one for each bin, and a last one for all the cases."""
        return int(self.starts[-1]) + 1

    def apply(self, block: Block, matrix: Bytes) -> tuple[Indices, Codes, Indices]:
        """Fill the block's rows of the dense matrix, and give its offsets, entries and marks."""
        features, tables, of_state, cuts = self._lookups
        grid = np.empty(_GRID_CELLS, dtype=np.uint8)
        _bin_dense(block.codes, block.numbers, self.inputs, tables, of_state, cuts, grid, matrix)
        if self.dense_count == len(self.inputs):
            return np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int64)
        sparse = self.inputs[self.dense_count :]
        wide = sparse[sparse < self.attributes.dense_count]
        offsets = np.zeros(len(block) + 1, dtype=np.int64)
        marks = np.zeros(len(block), dtype=np.int64)
        entries = np.empty(len(block.items) + len(wide) * len(block), dtype=np.int32)
        cases = block.codes, wide, block.offsets, block.items, block.values
        lookups = features, tables, of_state, cuts, self.starts, self.is_ordered
        _bin_sparse(*(cases + lookups), offsets, entries, marks)
        return offsets, entries[: offsets[-1]].copy(), marks

    @cached_property
    def _lookups(self) -> tuple[Indices, Indices, Codes, Floats]:
        """Each attribute's feature; each feature's start in the states' bins, or row of cuts."""
        attributes = self.attributes
        features = np.full(len(attributes), -1)
        features[self.inputs] = np.arange(len(self.inputs))
        tables = np.where(
            self.is_ordered, self.is_ordered.cumsum() - 1, attributes.state_offsets[self.inputs]
        )
        of_state = np.zeros(attributes.state_offsets[-1], dtype=np.int32)
        cuts = np.full((self.is_ordered.sum(), MOST_CUTS + 3), np.inf)
        for feature, meaning in enumerate(self.meanings):
            if self.is_ordered[feature]:
                cuts[tables[feature], : len(meaning)] = meaning
            else:
                own = of_state[tables[feature] :][: attributes.state_counts[self.inputs[feature]]]
                own[:] = len(meaning) - 1
                own[meaning[:-1].astype(np.int64)] = np.arange(len(meaning) - 1)
        return features, tables, of_state, cuts


@dataclass(frozen=True, eq=False)
class BinnedCases:
    """Some cases' inputs as bins: a matrix of the dense features, and entries for the others."""

    bins: TreeBins
    matrix: Bytes  # [case, dense feature]: the bin within the feature.
    # The other features, where not Missing, as bins among all bins. Unused if there are none.
    offsets: Indices
    entries: Codes
    # Per case, bit `feature % 64` of each entry: a quick way to tell that a feature is Missing.
    marks: Indices


def _fit_cuts(cases: Cases, continuous: Indices, monitor: Monitor) -> dict[int, Floats]:
    """Choose each continuous input's cuts from its first values, which are a random sample."""
    attributes = cases.attributes
    most = min(_SAMPLED_VALUES, max(2**10, 2**21 // max(1, len(continuous))))
    lacking = {
        attribute: min(most, int(attributes.counts_of(attribute)[1]))
        for attribute in continuous.tolist()
    }
    samples: dict[int, list[Floats]] = {attribute: [np.zeros(0)] for attribute in lacking}
    for chunk in cases.chunks():
        if not (short := [attribute for attribute, count in lacking.items() if count > 0]):
            break
        monitor.check()
        block = cases[chunk].block()
        for attribute in short:
            values = block.numbers_of(attribute)
            samples[attribute].append(values[~np.isnan(values)])
            lacking[attribute] -= len(samples[attribute][-1])

    def fit(index: int) -> Floats:
        coding = attributes[index].field.coding
        assert isinstance(coding, Numbers)
        sample = np.concatenate(samples[index])
        extremes = [coding.low, coding.high] if len(sample) >= most else []
        return candidate_cuts(np.append(sample, extremes), coding.data_type)

    mapper = ordered_map if len(cases) > 2**13 else map
    return dict(zip(samples, mapper(fit, samples), strict=True))


@kernel
def _range_of(cuts: Floats, table: int, value: float) -> int:
    """Find a value's bin by a binary search without branches. NaN stays in bin 0."""
    found = np.uint64(0)
    for level in range(8):
        step = np.uint64(128 >> level)
        found += step * np.uint64(value >= cuts[np.uint64(table), found + step])
    return np.int64(found)  # type: ignore[return-value]


@kernel
def _grid_cell(value: float, low: float, scale: float) -> np.uint32:
    """Return a value's cell in the grid.

    It never falls as the value rises, whatever the rounding.
    """
    place = (value - low) * scale
    return np.uint32(min(place if place > 0 else 0.0, _GRID_CELLS - 1.0))


@kernel
def _bin_numbers(
    values: Floats, cuts: Floats, table: int, grid: Bytes, matrix: Bytes, feature: int
) -> None:
    """Bin one feature's values through an even grid over its cuts.

    The grid gives a value's bin or the one before, unless cuts crowd.
    """
    own, last = cuts[table], 2
    while own[last + 1] < np.inf:
        last += 1
    low, scale, cell = own[2], _GRID_CELLS / (own[last] - own[2]), 0
    for following in range(2, last + 2):
        stop = _grid_cell(own[following], low, scale) + 1 if following <= last else _GRID_CELLS
        while cell < stop:
            grid[cell] = following - 1
            cell += 1
    for case in range(len(matrix)):
        value = values[case]
        found = np.int64(grid[_grid_cell(value, low, scale)])
        found += value >= own[np.uint64(found + 1)]
        if value >= own[np.uint64(found + 1)]:
            found = np.int64(_range_of(cuts, table, value))
        matrix[case, np.uint64(feature)] = found * (value == value)


@kernel
def _bin_dense(
    codes: Codes,
    numbers: Floats,
    inputs: Indices,
    tables: Indices,
    of_state: Codes,
    cuts: Floats,
    grid: Bytes,
    matrix: Bytes,
) -> None:
    for feature in range(matrix.shape[1]):
        attribute, table = inputs[feature], tables[feature]
        if attribute < len(codes):
            for case in range(len(matrix)):
                matrix[case, feature] = of_state[np.uint64(table + codes[attribute, case])]
        else:
            _bin_numbers(numbers[attribute - len(codes)], cuts, table, grid, matrix, feature)


@kernel
def _bin_sparse(
    codes: Codes,
    wide: Indices,
    item_offsets: Indices,
    items: Codes,
    values: Floats,
    features: Indices,
    tables: Indices,
    of_state: Codes,
    cuts: Floats,
    starts: Indices,
    is_ordered: Mask,
    offsets: Indices,
    entries: Codes,
    marks: Indices,
) -> None:
    count = 0
    for case in range(len(offsets) - 1):
        for attribute in wide:
            feature = features[attribute]
            if codes[attribute, case]:
                entries[count] = (
                    starts[feature] + of_state[tables[feature] + codes[attribute, case]]
                )
                marks[case] |= 1 << feature % 64
                count += 1
        for entry in range(item_offsets[case], item_offsets[case + 1]):
            feature = features[items[entry]]
            if feature < 0:
                continue
            if is_ordered[feature]:
                entries[count] = starts[feature] + _range_of(cuts, tables[feature], values[entry])
            else:
                entries[count] = starts[feature] + of_state[tables[feature] + int(values[entry])]
            marks[case] |= 1 << feature % 64
            count += 1
        offsets[case + 1] = count
