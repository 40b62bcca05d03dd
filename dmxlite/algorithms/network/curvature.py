"""The Hessian of a linear model's loss, score by score, and division by it.

These are kernels because LAPACK's threads would compete with the pool and change the rounding.
"""

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.network.rows import FeatureRows
from dmxlite.cases.arrays import Floats, Indices
from dmxlite.runtime.kernels import kernel


def hessian_blocks(rows: FeatureRows, curvatures: Floats, feature_count: int) -> Floats:
    """[score, feature, feature] from curvatures [case, score]. Chunks' blocks add up.

    Each pair of features is counted on one side of the diagonal only, whichever comes first.
    """
    blocks = np.zeros((curvatures.shape[1], feature_count, feature_count))
    _add_products(*rows, np.ascontiguousarray(curvatures), blocks)
    return blocks


def moments(rows: FeatureRows, curvatures: Floats, feature_count: int) -> Floats:
    """[2, feature, score]: the Hessian's first column, and its diagonal. Chunks' moments add up."""
    squares = rows._replace(values=rows.values[: rows.offsets[-1]] ** 2)
    return np.array([each.transposed_times(curvatures, feature_count) for each in (rows, squares)])


def divided_by_groups(gradient: Floats, moments: Floats, starts: Indices) -> Floats:
    """Divide by the Hessian that groups of features would have if they were independent.

    Each of `starts` begins a group, such as an attribute's states, of which a case has one at
    most. About its means, a group's block is a diagonal less an outer product, which the
    Sherman-Morrison formula inverts. The diagonal in `moments` includes the prior.
    """
    (sums, diagonal), sizes = moments[:, 1:], np.diff(starts, append=len(gradient))
    total, leanings = moments[1, 0], sums / diagonal
    steps = (gradient[1:] - sums * (gradient[0] / total)) / diagonal
    shared = np.add.reduceat(sums * steps, starts - 1)
    # Only rounding error can leave less.
    left = np.maximum(total - np.add.reduceat(sums * leanings, starts - 1), 1e-12 * total)
    steps += leanings * np.repeat(shared / left, sizes, axis=0)
    return np.vstack([(gradient[0] - (sums * steps).sum(axis=0)) / total, steps])


def factorised(blocks: Floats, precisions: Floats) -> Floats:
    """The upper Cholesky factors of the blocks, with a prior's precisions on their diagonals."""
    factors = np.ascontiguousarray(blocks + blocks.transpose(0, 2, 1))
    diagonal = np.arange(len(precisions))
    factors[:, diagonal, diagonal] = blocks[:, diagonal, diagonal] + precisions
    _factorise(factors, float(precisions.min()))
    return factors


def divided(gradient: Floats, factors: Floats) -> Floats:
    """Solve each block for its column of `gradient`, which is [feature, score]."""
    solutions = gradient.T.copy()
    _solve(factors, solutions)
    return solutions.T


@kernel
def _add_products(
    offsets: Indices,
    features: NDArray[np.uint32],
    values: Floats,
    curvatures: Floats,
    blocks: Floats,
) -> None:
    for score in range(len(blocks)):
        for case in range(len(curvatures)):
            stop = np.uint64(offsets[case + 1])
            for first in range(np.uint64(offsets[case]), stop):
                feature, weighted = features[first], values[first] * curvatures[case, score]
                for second in range(first, stop):
                    blocks[score, feature, features[second]] += weighted * values[second]


@kernel
def _factorise(factors: Floats, least_pivot: float) -> None:
    for block in factors:
        for row in range(len(block)):
            own = block[row, row:]
            for above in range(row):
                earlier, weight = block[above, row:], block[above, row]
                for column in range(len(own)):
                    own[column] -= weight * earlier[column]
            own[0] = max(own[0], least_pivot)  # Only rounding error can make it less.
            root = np.sqrt(own[0])
            for column in range(len(own)):
                own[column] /= root


@kernel
def _solve(factors: Floats, solutions: Floats) -> None:
    for score in range(len(factors)):
        factor, solution = factors[score], solutions[score]
        for row in range(len(solution)):
            solution[row] /= factor[row, row]
            for later in range(row + 1, len(solution)):
                solution[later] -= factor[row, later] * solution[row]
        for row in range(len(solution) - 1, -1, -1):
            total = solution[row]
            for later in range(row + 1, len(solution)):
                total -= factor[row, later] * solution[later]
            solution[row] = total / factor[row, row]
