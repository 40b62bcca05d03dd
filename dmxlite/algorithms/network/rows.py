"""A sparse matrix with a row of features per case, and its products."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dmxlite.cases.arrays import Floats, Indices, pooled
from dmxlite.runtime.kernels import kernel, lean_kernel


class FeatureRows(NamedTuple):
    """Case c has entries `offsets[c]` to `offsets[c + 1]`. The arrays may run past the last one."""

    offsets: Indices
    features: NDArray[np.uint32]
    values: Floats

    def times(self, weights: Floats) -> Floats:
        """[case, node] from weights [feature, node]."""
        sums = pooled((len(self.offsets) - 1, weights.shape[1]), np.float64)
        multiply = _times_one if weights.shape[1] == 1 else _times_many
        multiply(*self, np.require(weights, requirements=("C", "W")), sums)
        return sums

    def transposed_times(self, errors: Floats, feature_count: int) -> Floats:
        """[feature, node] from errors [case, node]."""
        sums = np.zeros((feature_count, errors.shape[1]))
        _transposed_times(*self, np.ascontiguousarray(errors), sums)
        return sums


@kernel
def _times_one(
    offsets: Indices, features: NDArray[np.uint32], values: Floats, weights: Floats, sums: Floats
) -> None:
    for case in range(len(sums)):
        total = 0.0
        for entry in range(np.uint64(offsets[case]), np.uint64(offsets[case + 1])):
            total += values[entry] * weights[features[entry], 0]
        sums[case, 0] = total


@lean_kernel
def _times_many(
    offsets: Indices, features: NDArray[np.uint32], values: Floats, weights: Floats, sums: Floats
) -> None:
    """Eight entries of every case at a time: cases share their weights, which so stay cached."""
    longest = 0
    for case in range(len(sums)):
        longest, own = max(longest, offsets[case + 1] - offsets[case]), sums[case]
        for node in range(len(own)):
            own[node] = 0
    for step in range(0, longest, 8):
        for case in range(len(sums)):
            start, stop = offsets[case] + step, offsets[case + 1]
            held, sizes, own = features[start:stop], values[start:stop], sums[case]
            if len(held) < 8:
                for at in range(len(held)):
                    a, p = weights[held[at]], sizes[at]
                    for node in range(len(own)):
                        own[node] += p * a[node]
                continue
            a, b, c, d = weights[held[0]], weights[held[1]], weights[held[2]], weights[held[3]]
            e, f, g, h = weights[held[4]], weights[held[5]], weights[held[6]], weights[held[7]]
            p, q, r, s = sizes[0], sizes[1], sizes[2], sizes[3]
            t, u, v, w = sizes[4], sizes[5], sizes[6], sizes[7]
            for node in range(len(own)):
                first = p * a[node] + q * b[node] + r * c[node] + s * d[node]
                own[node] += first + (t * e[node] + u * f[node] + v * g[node] + w * h[node])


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
