"""Sums over a node's cases, and dividing them among its children, a piece at a time."""

from collections.abc import Callable, Iterator
from functools import reduce
from operator import iadd
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.trees.binning import BinnedCases, Bytes
from dmxlite.algorithms.trees.splits import Split
from dmxlite.cases.arrays import Codes, Floats, Indices
from dmxlite.runtime.kernels import kernel
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

# Positions of cases, rising. Unsigned indices spare the kernels a check for negative ones.
Rows: TypeAlias = NDArray[np.uint32]
Labels: TypeAlias = NDArray[np.uint16]
_Result = TypeVar("_Result")


class Counter:
    def __init__(self, binned: BinnedCases, monitor: Monitor) -> None:
        self.bins = binned.bins
        self._cases = binned.matrix, binned.offsets, binned.entries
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
            ends = np.zeros(len(split.firsts) + 1, dtype=np.int64)
            scratch = np.empty((2, len(piece)), dtype=np.uint32)
            _sort_by_child(*self._cases, split.feature, start, child_of, piece, scratch, ends)
            bounds = [0, *ends.tolist()]
            return [piece[bounds[child] : bounds[child + 1]] for child in range(len(ends) - 1)]

        if len(rows) <= 2**17:
            return sort(rows)
        return [np.concatenate(parts) for parts in zip(*self._each(sort, rows, 2**17), strict=True)]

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
) -> None:
    for row in rows:
        label = labels[row]
        histogram[len(histogram) - 1, label] += 1
        for feature in range(matrix.shape[1]):
            histogram[starts[feature] + matrix[row, feature], label] += 1
        if len(entries):
            for entry in range(offsets[row], offsets[row + 1]):
                histogram[entries[entry], label] += 1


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
def _sort_by_child(
    matrix: Bytes,
    offsets: Indices,
    entries: Codes,
    feature: int,
    start: int,
    child_of: Rows,
    rows: Rows,
    scratch: Rows,
    ends: Indices,
) -> None:
    """A stable counting sort in place, which leaves where each child's rows end in `ends`."""
    for at, row in enumerate(rows):
        if feature < matrix.shape[1]:
            child = child_of[matrix[row, np.uint64(feature)]]
        else:
            child = child_of[0]
            for entry in range(offsets[row], offsets[row + 1]):
                if start <= entries[entry] < start + len(child_of):
                    child = child_of[entries[entry] - start]
        scratch[0, at], scratch[1, at] = row, child
        ends[child + np.uint32(1)] += 1
    for child in range(1, len(ends)):
        ends[child] += ends[child - 1]
    for at in range(len(rows)):
        child = scratch[1, at]
        rows[np.uint64(ends[child])] = scratch[0, at]
        ends[child] += 1
