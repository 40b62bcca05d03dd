"""Fitting one target with no hidden layer: logistic, softmax or ridge regression."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from dmxlite.algorithms.network.curvature import (
    divided,
    divided_by_groups,
    factorised,
    hessian_blocks,
    moments,
)
from dmxlite.algorithms.network.examples import ExampleChunk, Examples
from dmxlite.algorithms.network.lbfgs import MOST_ROUNDS, dot, minimise
from dmxlite.algorithms.network.outputs import Output
from dmxlite.algorithms.network.rows import FeatureRows
from dmxlite.cases.arrays import Floats, Mask
from dmxlite.runtime.monitor import Monitor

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
    """The loss on the first `chunk_count` chunks, plus the prior's."""

    examples: Examples
    output: Output
    allowed: Mask  # The other features' weights stay 0.
    precision: float
    chunk_count: int

    @property
    def precisions(self) -> Floats:
        """[feature, 1]"""
        return np.append(_BIAS_PRECISION, np.full(len(self.allowed) - 1, self.precision))[:, None]

    def evaluate(self, weights: Floats) -> tuple[float, Floats]:
        def of_chunk(chunk: ExampleChunk) -> tuple[float, Floats]:
            loss, errors = self.output.loss(chunk.rows.times(weights), chunk.answers[0])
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
        """From all the cases, since a rare state may have none among the first."""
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
        """Part of the Hessian, scaled up from the first chunks."""

        def of_chunk(chunk: ExampleChunk) -> Floats:
            curvatures = self.output.curvatures(chunk.rows.times(weights))
            curvatures[np.isnan(chunk.answers[0])] = 0
            return hessian(chunk.rows, curvatures, len(weights))

        scale = self.examples.cases_in(self.chunk_count) / self.examples.cases_in(chunk_count)
        return reduce(np.add, self.examples.map(of_chunk, chunk_count)) * scale


def fit_linear(
    fitted: Examples, held_out: Examples, output: Output, allowed: Mask, monitor: Monitor
) -> Floats:
    """The most probable weights [feature, score] under a standard normal prior.

    A narrower prior is taken instead if it does clearly better on the held-out cases.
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
        weights, converged = minimise(*narrower, tolerance, lambda _: None)
    monitor.count(not converged, "target", f"not fully fitted after {MOST_ROUNDS} rounds")
    return weights


def _narrowed(
    loss: PenalisedLoss, weights: Floats, held_out: Examples
) -> tuple[PenalisedLoss, Floats] | None:
    """The best of ever narrower priors, with its weights roughly fitted; None if no better."""

    def of_chunk(chunk: ExampleChunk) -> float:
        return loss.output.loss(chunk.rows.times(weights), chunk.answers[0])[0]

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
