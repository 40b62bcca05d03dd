"""The loops over a shard's cases: sums for some nodes, and dividing nodes among their children."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.trees.binning import BinnedCases, Bytes
from dmxlite.algorithms.trees.splits import NodeSplit
from dmxlite.algorithms.trees.walk import Rows
from dmxlite.common.arrays import Codes, Floats, Indices, offsets_of
from dmxlite.runtime.kernels import inlined_kernel, lean_kernel

Counts: TypeAlias = NDArray[Any]  # Of uint32, or of floats if the cases are weighed.
_READ_AHEAD = 128


class Divisions(NamedTuple):
    """Some splits, packed. Their children take the next numbers among the nodes, in this order."""

    nodes: Indices
    features: Indices
    defaults: Indices
    offsets: Indices  # Where each one's children start in `firsts` and `lasts`.
    firsts: Indices
    lasts: Indices

    @staticmethod
    def of(nodes: Sequence[int], splits: Sequence[NodeSplit]) -> "Divisions":
        """Pack the splits of these nodes."""
        return Divisions(
            np.array(nodes),
            np.array([split.feature for split in splits]),
            np.array([split.default for split in splits]),
            offsets_of(np.array([len(split.firsts) for split in splits])),
            np.array([first for split in splits for first in split.firsts]),
            np.array([last for split in splits for last in split.lasts]),
        )


def count_classes(
    binned: BinnedCases,
    states: Codes,
    classes: Counts,
    rows: Rows,
    runs: Indices,
    weights: Floats | None,
) -> Counts:
    """Count cases as [run, bin, class]. `classes` has each state's class."""
    shape = len(runs), binned.bins.histogram_rows, int(classes.max()) + 1
    histograms = _no_counts(shape, weights)
    firsts = binned.bins.starts.astype(np.uint64) * np.uint64(shape[2])
    cases = binned.matrix, binned.offsets, binned.entries
    _count_classes(*cases, firsts, states, classes, rows, runs, weights, histograms)
    return histograms


def count_states(
    states: Codes, state_count: int, rows: Rows, runs: Indices, weights: Floats | None
) -> Counts:
    """Count cases as [run, state]."""
    counts = _no_counts((len(runs), state_count), weights)
    _count_states(states, rows, runs, weights, counts)
    return counts


def _no_counts(shape: tuple[int, ...], weights: Floats | None) -> Counts:
    return np.zeros(shape, dtype=np.uint32 if weights is None else np.float64)


def sum_products(
    binned: BinnedCases,
    variables: Floats,
    residuals: Floats,
    rows: Rows,
    weights: Floats | None,
    histogram: Floats,
) -> None:
    """Add each row's counts, products of variables and squared residual to its bins' rows.

    `variables` is [variable, row]. The first is 1; without a target value, all are 0.
    """
    cases = binned.matrix, binned.offsets, binned.entries
    starts, terms = binned.bins.starts.astype(np.uint32), np.empty(histogram.shape[1])
    _sum_products(*cases, starts, rows, variables, residuals, weights, terms, histogram)


def divide(
    binned: BinnedCases,
    divisions: Divisions,
    splits: range,
    rows: Rows,
    parents: Indices,
    children: Indices,
) -> None:
    """For some of the splits, sort the parent's span of `rows` and fill in the children's spans."""
    most_rows = np.diff(parents[splits.start : splits.stop]).max()
    cases = binned.matrix, binned.offsets, binned.entries, binned.marks, binned.bins.starts
    table = np.empty(binned.bins.most_bins, dtype=np.uint32)
    scratch = np.empty((2, most_rows), dtype=np.uint32)
    _divide(*cases, divisions, splits.start, splits.stop, rows, parents, children, table, scratch)


@lean_kernel
def _count_classes(
    matrix: Bytes,
    offsets: Indices,
    entries: Codes,
    first_cells: NDArray[np.uint64],
    states: Codes,
    classes: Counts,
    rows: Rows,
    runs: Indices,
    weights: Floats | None,
    histograms: Counts,
) -> int:
    """Fill the histograms. The result only keeps the compiler from dropping the reads ahead."""
    touched, width = 0, np.uint64(histograms.shape[2])
    for run in range(len(runs)):
        cells, stop = histograms[run].reshape(-1), runs[run, 2]
        for start in range(runs[run, 1], stop, _READ_AHEAD):
            some = rows[start : min(start + _READ_AHEAD, stop)]
            # A tight loop waits for many scattered rows at once, which is 4 times faster.
            for row in some[: len(some) if matrix.shape[1] else 0]:
                touched += matrix[row, 0] + matrix[row, -1] + states[row]
            for row in some:
                label = np.uint64(classes[np.uint32(states[row])])
                weight = 1 if weights is None else weights[row]
                cells[first_cells[-1] + label] += weight
                for feature in range(matrix.shape[1]):
                    cells[first_cells[feature] + matrix[row, feature] * width + label] += weight
                if len(entries):
                    for entry in range(offsets[row], offsets[row + 1]):
                        cells[np.uint64(entries[entry]) * width + label] += weight
    return touched


@lean_kernel
def _count_states(
    states: Codes, rows: Rows, runs: Indices, weights: Floats | None, counts: Counts
) -> None:
    for run in range(len(runs)):
        for row in rows[runs[run, 1] : runs[run, 2]]:
            counts[run, np.uint32(states[row])] += 1 if weights is None else weights[row]


@lean_kernel
def _sum_products(
    matrix: Bytes,
    offsets: Indices,
    entries: Codes,
    starts: Rows,
    rows: Rows,
    variables: Floats,
    residuals: Floats,
    weights: Floats | None,
    terms: Floats,
    histogram: Floats,
) -> None:
    for place, row in enumerate(rows):
        terms[0], terms[1] = 1 - variables[0, place], variables[0, place]
        column = 2
        for first in range(len(variables)):
            for second in range(first, len(variables)):
                terms[column] = variables[first, place] * variables[second, place]
                column += 1
        terms[column] = residuals[place] ** 2
        if weights is not None:
            for column in range(len(terms)):
                terms[column] *= weights[row]
        _add_to(histogram, len(histogram) - 1, terms)
        for feature in range(matrix.shape[1]):
            _add_to(histogram, np.int64(starts[feature] + matrix[row, feature]), terms)
        if len(entries):
            for entry in range(offsets[row], offsets[row + 1]):
                _add_to(histogram, np.int64(entries[entry]), terms)


@inlined_kernel
def _add_to(histogram: Floats, row: int | np.int64, terms: Floats) -> None:
    for column in range(len(terms)):
        histogram[row, column] += terms[column]


@lean_kernel
def _find_children(
    matrix: Bytes,
    offsets: Indices,
    entries: Codes,
    marks: Indices,
    feature: int,
    start: int,
    child_of: Rows,
    rows: Rows,
    children: Rows,
) -> None:
    if feature < matrix.shape[1]:
        for place, row in enumerate(rows):
            children[place] = child_of[matrix[row, np.uint64(feature)]]
        return
    mark = 1 << feature % 64
    for place, row in enumerate(rows):
        own = 0
        if marks[row] & mark:
            for entry in range(offsets[row], offsets[row + 1]):
                position = entries[np.uint64(entry)] - start
                own = position if 0 <= position < len(child_of) else own
        children[place] = child_of[own]


@lean_kernel
def _divide(
    matrix: Bytes,
    offsets: Indices,
    entries: Codes,
    marks: Indices,
    starts: Indices,
    divisions: Divisions,
    first_split: int,
    stop_split: int,
    rows: Rows,
    parents: Indices,
    children: Indices,
    table: Rows,
    scratch: Rows,
) -> None:
    for split in range(first_split, stop_split):
        feature = divisions.features[split]
        eldest, stop = divisions.offsets[split], divisions.offsets[split + 1]
        child_of = table[: starts[feature + 1] - starts[feature]]
        child_of[:] = divisions.defaults[split]
        for child in range(eldest, stop):
            for own_bin in range(max(divisions.firsts[child], 0), divisions.lasts[child] + 1):
                child_of[own_bin] = child - eldest
        own, chosen = rows[parents[split, 0] : parents[split, 1]], scratch[0]
        start = starts[feature]
        _find_children(matrix, offsets, entries, marks, feature, start, child_of, own, chosen)
        _sort_rows(own, chosen, scratch[1], parents[split, 0], children[eldest:stop])


@lean_kernel
def _sort_rows(rows: Rows, chosen: Rows, spare: Rows, start: int, spans: Indices) -> None:
    """Sort `rows` stably by their `chosen` children, and give each child its span from `start`."""
    if len(spans) == 2:  # Half the work, and the usual case.
        left = right = np.uint64(0)
        for place in range(len(rows)):
            rows[left] = spare[right] = rows[place]
            left, right = left + np.uint64(chosen[place] == 0), right + chosen[place]
        for place in range(np.int64(right)):
            rows[left + np.uint64(place)] = spare[place]
        spans[0, 0], spans[1, 1] = start, start + len(rows)
        spans[0, 1] = spans[1, 0] = start + np.int64(left)
        return
    spans[:, 1] = 0
    for place in range(len(rows)):
        spare[place] = rows[place]
        spans[chosen[place], 1] += 1
    end = start
    for child in range(len(spans)):
        spans[child, 0], spans[child, 1], end = end, end, end + spans[child, 1]
    for place in range(len(rows)):
        rows[np.uint64(spans[chosen[place], 1] - start)] = spare[place]
        spans[chosen[place], 1] += 1
