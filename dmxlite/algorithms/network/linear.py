"""Fits one target with no hidden layer: logistic, softmax or ridge regression.

The loss is convex, and is minimised by L-BFGS. Estimates of its Hessian, score by score, make the
steps close to Newton's. They are factorised by kernels, because LAPACK's threads would compete with
the pool and change the rounding.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.network.examples import ExampleChunk, Examples
from dmxlite.algorithms.network.features import FeatureRows
from dmxlite.algorithms.network.outputs import Output
from dmxlite.cases.weights import weighed
from dmxlite.common.arrays import Floats, Indices, Mask
from dmxlite.runtime.kernels import kernel
from dmxlite.runtime.monitor import Monitor

MOST_ROUNDS = 500
_MOST_STEPS_REMEMBERED = 10
_MOST_WEIGHTS_REMEMBERED = 2**25
_MOST_BACKTRACKS = 30
_SUFFICIENT_FALL = 1e-4
_STALE_SHARE = 0.95
# Next to nothing, but it keeps the bias of a class with no fitted case finite.
_BIAS_PRECISION = 1e-4
_NARROWER_PRECISIONS = (4.0, 16.0, 64.0, 256.0, 1024.0, 4096.0)
# In nats.
_TOLERANCE_PER_CASE = 1e-11
_ROUGH_TOLERANCE = 0.05
_CLEAR_GAIN = 1.0
# This many cases estimate the curvature, and give the start where there are far more.
_PILOT_CASES = 2**15
# Past these sizes a whole Hessian costs more than the passes that it saves.
_MOST_HESSIAN_FEATURES = 1_000
_MOST_HESSIAN_CELLS = 2**23
_MOST_HESSIAN_ENTRIES_PER_CASE = 64


@dataclass(frozen=True, eq=False)
class PenalisedLoss:
    """The `Objective` to minimise: the loss on the first `chunk_count` chunks, plus the prior's."""

    examples: Examples
    output: Output
    allowed: Mask  # The other features' weights stay 0.
    precision: float
    chunk_count: int

    @property
    def precisions(self) -> Floats:
        """The prior's precision for each feature, as a column."""
        return np.append(_BIAS_PRECISION, np.full(len(self.allowed) - 1, self.precision))[:, None]

    def evaluate(self, weights: Floats) -> tuple[float, Floats]:
        def of_chunk(chunk: ExampleChunk) -> tuple[float, Floats]:
            scores = chunk.rows.times(weights)
            loss, errors = self.output.loss(scores, chunk.answers[0], chunk.case_weights)
            return loss, chunk.rows.transposed_times(errors, len(weights))

        gradient = self.precisions * weights
        total = dot(gradient, weights) / 2
        for loss, part in self.examples.map(of_chunk, self.chunk_count):
            total += loss
            gradient += part
        return total, gradient * self.allowed[:, None]

    def inverse_curvature(self, weights: Floats) -> Callable[[Floats], Floats]:
        divide = self._by_blocks(weights) if self._blocks_pay(weights) else self._by_groups(weights)
        if self.output.width == 1:
            return divide
        # Shifting all of a softmax's scores changes nothing, which separate blocks cannot know.
        return lambda gradient: _centred(divide(gradient))

    def _blocks_pay(self, weights: Floats) -> bool:
        """Whether the model is small enough for whole blocks of the Hessian to save time."""
        return bool(
            len(weights) <= _MOST_HESSIAN_FEATURES
            and len(weights) * weights.size <= _MOST_HESSIAN_CELLS
            and np.diff(self.examples.chunk(0).rows.offsets).mean()
            <= _MOST_HESSIAN_ENTRIES_PER_CASE
        )

    def _by_blocks(self, weights: Floats) -> Callable[[Floats], Floats]:
        blocks = self._estimate(hessian_blocks, weights, self.examples.chunks_holding(_PILOT_CASES))
        blocks[:, ~self.allowed] = blocks[:, :, ~self.allowed] = 0
        return partial(divided, factors=factorised(blocks, self.precisions[:, 0]))

    def _by_groups(self, weights: Floats) -> Callable[[Floats], Floats]:
        """Approximate the Hessian as if the inputs were independent.

        It is taken from all the cases, since a rare state may have none among the first.
        """
        summed = self._estimate(moments, weights, self.chunk_count) * self.allowed[:, None]
        summed[1] += self.precisions
        starts = self.examples.features.group_starts
        return partial(divided_by_groups, moments=summed, starts=starts)

    def _estimate(
        self,
        hessian: Callable[[FeatureRows, Floats, int], Floats],
        weights: Floats,
        chunk_count: int,
    ) -> Floats:
        """Estimate part of the Hessian from the first chunks, scaled up to all of them."""

        def of_chunk(chunk: ExampleChunk) -> Floats:
            curvatures = self.output.curvatures(chunk.rows.times(weights))
            curvatures[np.isnan(chunk.answers[0])] = 0
            return hessian(chunk.rows, weighed(curvatures.T, chunk.case_weights).T, len(weights))

        scale = self.examples.cases_in(self.chunk_count) / self.examples.cases_in(chunk_count)
        return reduce(np.add, self.examples.map(of_chunk, chunk_count)) * scale


def fit_linear(
    fitted: Examples,
    held_out: Examples,
    output: Output,
    allowed: Mask,
    monitor: Monitor,
    refitted: Examples | None = None,
) -> Floats:
    """Return the most probable weights, [feature, score], under a standard normal prior.

    A narrower prior is taken instead if it does clearly better on the held-out cases. Given
    `refitted`, those cases are then fitted under the prior that was chosen.
    """
    loss = PenalisedLoss(fitted, output, allowed, 1.0, fitted.chunk_count)
    start = np.zeros((len(allowed), output.width))
    start[0] = output.baseline
    if len(fitted) > 4 * _PILOT_CASES:
        pilot = replace(loss, chunk_count=fitted.chunks_holding(_PILOT_CASES))
        start, _ = minimise(pilot, start, _ROUGH_TOLERANCE, lambda _: None)
    tolerance, report = _TOLERANCE_PER_CASE * len(fitted), partial(monitor.progress, "fitting")
    weights, converged = minimise(loss, start, tolerance, report)
    if held_out.has_answers() and (narrower := _narrowed(loss, weights, held_out)):
        loss, weights = narrower
        weights, converged = minimise(loss, weights, tolerance, lambda _: None)
    if refitted:
        loss = PenalisedLoss(refitted, output, allowed, loss.precision, refitted.chunk_count)
        weights, converged = minimise(loss, weights, tolerance, lambda _: None)
    monitor.count(
        not converged, "target", f"not fully fitted after {MOST_ROUNDS} rounds", loss=None
    )
    return weights


def _narrowed(
    loss: PenalisedLoss, weights: Floats, held_out: Examples
) -> tuple[PenalisedLoss, Floats] | None:
    """Try ever narrower priors. Return the best with its rough weights, or None if none helps."""

    def of_chunk(chunk: ExampleChunk) -> float:
        return loss.output.loss(chunk.rows.times(weights), chunk.answers[0], chunk.case_weights)[0]

    first = least = sum(held_out.map(of_chunk, held_out.chunk_count))
    best = None
    for precision in _NARROWER_PRECISIONS:
        loss = replace(loss, precision=precision)
        weights, _ = minimise(loss, weights, _ROUGH_TOLERANCE, lambda _: None)
        if (
            held_loss := sum(held_out.map(of_chunk, held_out.chunk_count))
        ) > least - _ROUGH_TOLERANCE:
            break
        least, best = held_loss, (loss, weights)
    return best if least < first - _CLEAR_GAIN else None


def _centred(weights: Floats) -> Floats:
    return np.asarray(weights - weights.mean(axis=1, keepdims=True))


class Objective(Protocol):
    """A convex loss that `minimise` can work on."""

    def evaluate(self, weights: Floats) -> tuple[float, Floats]:
        """Return the loss and its gradient."""

    def inverse_curvature(self, weights: Floats) -> Callable[[Floats], Floats]:
        """Return a function that multiplies by an estimated inverse Hessian at these weights."""


class _Step(NamedTuple):
    move: Floats
    gradient_change: Floats
    curvature: float  # Their product.


def minimise(
    objective: Objective, weights: Floats, tolerance: float, report: Callable[[float], None]
) -> tuple[Floats, bool]:
    """Run L-BFGS. Return the weights, and whether their loss is within `tolerance` of the least.

    That test is an estimate. `report` is told in each round how far the work has come, from 0 to 1.
    """
    remembered = min(_MOST_STEPS_REMEMBERED, 1 + _MOST_WEIGHTS_REMEMBERED // weights.size)
    steps: deque[_Step] = deque(maxlen=remembered)
    loss, gradient = objective.evaluate(weights)
    most_digits, loss_when_estimated = 0.0, np.inf
    for number in range(MOST_ROUNDS):
        # Curvature changes fastest at the start, and hardly once the loss has all but settled.
        if number.bit_count() <= 1 and loss < loss_when_estimated * _STALE_SHARE:
            divide, loss_when_estimated = objective.inverse_curvature(weights), loss
            steps.clear()
        direction = _direction(gradient, steps, divide)
        slope = dot(gradient, direction)
        if -slope <= tolerance:
            return weights, True
        digits = float(np.log10(-slope / tolerance))
        most_digits = max(most_digits, digits)
        report(1 - digits / most_digits)

        size = 1.0
        for _ in range(_MOST_BACKTRACKS):
            next_loss, next_gradient = objective.evaluate(weights + size * direction)
            if next_loss <= loss + _SUFFICIENT_FALL * size * slope:
                break
            size *= max(0.1, -slope * size / (2 * (next_loss - loss - slope * size)))
        else:
            return weights, True  # Only rounding error is left.
        move, change = size * direction, next_gradient - gradient
        if (curvature := dot(move, change)) > 0:
            steps.append(_Step(move, change, curvature))
        weights, loss, gradient = weights + move, next_loss, next_gradient
    return weights, False


def _direction(gradient: Floats, steps: deque[_Step], divide: Callable[[Floats], Floats]) -> Floats:
    """Return the direction of the next step, by the two-loop recursion of L-BFGS."""
    direction, shares = -gradient, []
    for step in reversed(steps):
        shares.append(dot(step.move, direction) / step.curvature)
        direction -= shares[-1] * step.gradient_change
    direction = divide(direction)
    if steps:
        _, change, curvature = steps[-1]
        direction *= curvature / dot(change, divide(change))
    for step, share in zip(steps, reversed(shares), strict=True):
        direction += (share - dot(step.gradient_change, direction) / step.curvature) * step.move
    return direction


def dot(first: Floats, second: Floats) -> float:
    """Return the sum of the products of two matrices' entries.

    It avoids BLAS, whose own threads would compete with the pool and change the rounding.
    """
    return float(np.einsum("ij,ij", first, second))


def hessian_blocks(rows: FeatureRows, curvatures: Floats, feature_count: int) -> Floats:
    """Return each score's Hessian, [score, feature, feature], from curvatures [case, score].

    The blocks of chunks add up. Each pair of features is counted on one side of the diagonal only,
    whichever comes first.
    """
    blocks = np.zeros((curvatures.shape[1], feature_count, feature_count))
    _add_products(*rows, np.ascontiguousarray(curvatures), blocks)
    return blocks


def moments(rows: FeatureRows, curvatures: Floats, feature_count: int) -> Floats:
    """Return the Hessian's first column and its diagonal, as [2, feature, score].

    The moments of chunks add up.
    """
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
    """Return the blocks' upper Cholesky factors, with a prior's precisions on their diagonals."""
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
