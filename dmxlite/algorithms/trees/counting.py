"""Sums over a node's cases, and dividing them among its children, a piece at a time."""

from collections.abc import Callable, Iterator
from functools import reduce
from itertools import pairwise
from operator import iadd
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.trees.binning import BinnedCases, Bytes
from dmxlite.algorithms.trees.splits import Split
from dmxlite.algorithms.trees.walk import Rows, sort_by_child
from dmxlite.cases.arrays import Codes, Floats, Indices
from dmxlite.runtime.kernels import kernel
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

Labels: TypeAlias = NDArray[np.uint16]
_Result = TypeVar("_Result")
_READ_AHEAD = 128
_ROWS_PER_SORT = 2**17


class Counter:
    def __init__(self, binned: BinnedCases, monitor: Monitor) -> None:
        self.bins = binned.bins
        self._cases = binned.matrix, binned.offsets, binned.entries
        self._marks = binned.marks
        self._starts = binned.bins.starts.astype(np.uint32)
        self._monitor = monitor
        self._piece_size = max(2**8, min(2**16, 2**22 // max(1, binned.bins.dense_count)))

    def add_up(self, work: Callable[[Rows], Floats], rows: Rows, most: int = 2**16) -> Floats:
        """The sum of `work` over pieces whose bounds and order do not depend on the threads."""
        size = min(most, self._piece_size)
        return work(rows) if len(rows) <= size else reduce(iadd, self._each(work, rows, size))

    def count_classes(self, labels: Labels, class_count: int, rows: Rows) -> Floats:
        histogram = np.zeros((self.bins.histogram_rows, class_count))
        _count_classes(*self._cases, self._starts, rows, labels, histogram)
        return histogram

    def sum_products(self, variables: Floats, residuals: Floats, rows: Rows) -> Floats:
        """`variables` is [variable, row]. The first is 1; without a target value, all are 0."""
        terms = np.empty(3 + len(variables) * (len(variables) + 1) // 2)
        histogram = np.zeros((self.bins.histogram_rows, len(terms)))
        _sum_products(*self._cases, self._starts, rows, variables, residuals, terms, histogram)
        return histogram

    def divide(self, rows: Rows, split: Split) -> list[Rows]:
        """Each child's rows. `rows` is used up."""
        start, stop = self.bins.starts[split.feature : split.feature + 2].tolist()
        child_of = np.full(stop - start, split.default, dtype=np.uint32)
        for child, (first, last) in enumerate(zip(split.firsts, split.lasts, strict=True)):
            if first >= 0:
                child_of[first : last + 1] = child

        def sort(piece: Rows) -> list[Rows]:
            ends = np.empty(len(split.firsts), dtype=np.int64)
            children, spare = np.empty((2, len(piece) + 1), dtype=np.uint32)
            _find_children(
                *self._cases, self._marks, split.feature, start, child_of, piece, children
            )
            sort_by_child(piece, children[:-1], spare, ends)
            return [piece[begin:end] for begin, end in pairwise([0, *ends.tolist()])]

        if len(rows) <= _ROWS_PER_SORT:
            return sort(rows)
        pieces = self._each(sort, rows, _ROWS_PER_SORT)
        return [np.concatenate(parts) for parts in zip(*pieces, strict=True)]

    def _each(self, work: Callable[[Rows], _Result], rows: Rows, most: int) -> Iterator[_Result]:
        for result in ordered_map(work, np.array_split(rows, -(-len(rows) // most))):
            self._monitor.check()
            yield result


@kernel
def _count_classes(
    matrix: Bytes,
    offsets: Indices,
    entries: Codes,
    starts: Rows,
    rows: Rows,
    labels: Labels,
    histogram: Floats,
) -> int:
    """The result means nothing, but keeps the compiler from dropping the reads ahead."""
    touched = 0
    for start in range(0, len(rows), _READ_AHEAD):
        some = rows[start : start + _READ_AHEAD]
        # A tight loop waits for many scattered rows at once, which makes counting 4 times faster.
        for row in some[: len(some) if matrix.shape[1] else 0]:
            touched += matrix[row, 0] + matrix[row, -1] + labels[row]
        for row in some:
            label = labels[row]
            histogram[-1, label] += 1
            for feature in range(matrix.shape[1]):
                histogram[starts[feature] + matrix[row, feature], label] += 1
            if len(entries):
                for entry in range(offsets[row], offsets[row + 1]):
                    histogram[entries[entry], label] += 1
    return touched


@kernel
def _sum_products(
    matrix: Bytes,
    offsets: Indices,
    entries: Codes,
    starts: Rows,
    rows: Rows,
    variables: Floats,
    residuals: Floats,
    terms: Floats,
    histogram: Floats,
) -> None:
    for at, row in enumerate(rows):
        terms[0], terms[1] = 1 - variables[0, at], variables[0, at]
        column = 2
        for first in range(len(variables)):
            for second in range(first, len(variables)):
                terms[column] = variables[first, at] * variables[second, at]
                column += 1
        terms[column] = residuals[at] ** 2
        _add_to(histogram, len(histogram) - 1, terms)
        for feature in range(matrix.shape[1]):
            _add_to(histogram, np.int64(starts[feature] + matrix[row, feature]), terms)
        if len(entries):
            for entry in range(offsets[row], offsets[row + 1]):
                _add_to(histogram, np.int64(entries[entry]), terms)


@kernel
def _add_to(histogram: Floats, row: int | np.int64, terms: Floats) -> None:
    for column in range(len(terms)):
        histogram[row, column] += terms[column]


@kernel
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
        for at, row in enumerate(rows):
            children[at] = child_of[matrix[row, np.uint64(feature)]]
        return
    mark = 1 << feature % 64
    for at, row in enumerate(rows):
        own = 0
        if marks[row] & mark:
            for entry in range(offsets[row], offsets[row + 1]):
                position = entries[np.uint64(entry)] - start
                own = position if 0 <= position < len(child_of) else own
        children[at] = child_of[own]
