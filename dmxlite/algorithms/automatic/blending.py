"""Weighing the learners by their scores for the cases that they had not seen."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import lsq_linear

from dmxlite.algorithms.automatic.goal import Goal
from dmxlite.common.arrays import Floats, Indices

# A whole weight must gain so many nats, or guessing keeps it: stopping early flatters a learner.
_COST = 2.0
# Of the normal prior that draws the weights together, which matters where the cases are few.
_PRECISION = 30.0
_HIGHEST_WEIGHT = 1.25
# A member that weighs less costs more time in predicting than it is worth.
_LEAST_WEIGHT = 0.05
_MOST_STEPS, _SETTLED = 20, 1e-7
_LEAST_CURVATURE = 1e-13
_LEAST_LOSS = 1e-24


def blend_weights(goal: Goal, held_out: Indices, scores: Sequence[Floats]) -> Floats:
    """Return a weight for each learner's scores, as measured from those of guessing.

    None is negative. They add up to about 1, or to less where the learners are too sure.
    """
    moves = np.array(scores) - goal.output.baseline
    is_kept = np.ones(len(moves), dtype=np.bool_)
    weights = np.zeros(len(moves))
    while is_kept.any():
        weights[is_kept] = _fitted(goal, held_out, moves[is_kept])
        lightest = int(np.argmin(np.where(is_kept, weights, np.inf)))
        if weights[lightest] >= _LEAST_WEIGHT:
            break
        is_kept[lightest], weights[lightest] = False, 0
    return weights


def _fitted(goal: Goal, held_out: Indices, moves: Floats) -> Floats:
    """Minimise the penalised loss, by Newton's steps that keep within the bounds."""
    count, output = len(moves), goal.output
    prior = _PRECISION * (np.eye(count) - 1 / count)

    def judged(weights: Floats) -> tuple[float, Floats, Floats]:
        scores = output.baseline + np.einsum("m,mcs->cs", weights, moves)
        loss, errors = goal.loss(scores, held_out)
        scale = 1.0
        if goal.is_number:  # The errors' variance is fitted too, which puts the loss in nats.
            loss = max(loss, _LEAST_LOSS)
            loss, scale = len(held_out) / 2 * np.log(loss), len(held_out) / 2 / loss
        curvatures = scale * output.curvatures(scores) * goal.weights[held_out, None]
        slope = scale * np.einsum("mcs,cs->m", moves, errors) + prior @ weights + _COST
        hessian = np.einsum("mcs,ncs->mn", moves * curvatures, moves) + prior
        return loss + weights @ prior @ weights / 2 + _COST * weights.sum(), slope, hessian

    weights = np.full(count, 1 / count)
    loss, slope, hessian = judged(weights)
    for _ in range(_MOST_STEPS):
        step = _bounded_step(weights, slope, hessian)
        while np.abs(step).max() > _SETTLED and (after := judged(weights + step))[0] > loss:
            step /= 2
        if np.abs(step).max() <= _SETTLED:
            break
        weights, (loss, slope, hessian) = weights + step, after
    return weights


def _bounded_step(weights: Floats, slope: Floats, hessian: Floats) -> Floats:
    """Return the step that minimises a quadratic, as a bounded least-squares problem."""
    sizes, axes = np.linalg.eigh(hessian)
    roots = np.sqrt(sizes.clip(min=_LEAST_CURVATURE * max(1, sizes.max())))
    bounds = -weights, _HIGHEST_WEIGHT - weights
    found = lsq_linear(roots[:, None] * axes.T, -(slope @ axes) / roots, bounds, method="bvls")
    return np.asarray(found.x.clip(*bounds))
