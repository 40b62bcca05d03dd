"""A sparse matrix with a row of features per case, and its products."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dmxlite.cases.arrays import Floats, Indices
from dmxlite.runtime.kernels import kernel


class Rows(NamedTuple):
    """Case c has entries `offsets[c]` to `offsets[c + 1]`. The arrays may run past the last one."""

    offsets: Indices
    features: NDArray[np.uint32]
    values: Floats

    def times(self, weights: Floats) -> Floats:
        """[case, node] from weights [feature, node]."""
        sums = np.zeros((len(self.offsets) - 1, weights.shape[1]))
        _times(*self, np.require(weights, requirements=("C", "W")), sums)
        return sums

    def transposed_times(self, errors: Floats, feature_count: int) -> Floats:
        """[feature, node] from errors [case, node]."""
        sums = np.zeros((feature_count, errors.shape[1]))
        _transposed_times(*self, np.ascontiguousarray(errors), sums)
        return sums


@kernel
def _times(
    offsets: Indices, features: NDArray[np.uint32], values: Floats, weights: Floats, sums: Floats
) -> None:
    for case in range(len(sums)):
        entries = range(np.uint64(offsets[case]), np.uint64(offsets[case + 1]))
        if sums.shape[1] == 1:  # The usual case, and much quicker without an inner loop.
            total = 0.0
            for entry in entries:
                total += values[entry] * weights[features[entry], 0]
            sums[case, 0] = total
            continue
        for entry in entries:
            feature, value = features[entry], values[entry]
            for node in range(sums.shape[1]):
                sums[case, node] += value * weights[feature, node]


@kernel
def _transposed_times(
    offsets: Indices, features: NDArray[np.uint32], values: Floats, errors: Floats, sums: Floats
) -> None:
    for case in range(len(errors)):
        entries = range(np.uint64(offsets[case]), np.uint64(offsets[case + 1]))
        if sums.shape[1] == 1:
            error = errors[case, 0]
            for entry in entries:
                sums[features[entry], 0] += values[entry] * error
            continue
        for entry in entries:
            feature, value = features[entry], values[entry]
            for node in range(sums.shape[1]):
                sums[feature, node] += value * errors[case, node]
