"""The training kernels against finite differences of a loss that is written out plainly."""

import numpy as np
import pytest
from scipy.special import logsumexp

from dmxlite.algorithms.network.features import FeatureRows
from dmxlite.algorithms.network.hidden import prune
from dmxlite.algorithms.network.kernels import Batch, Descent, Layers, aligned_zeros, run_batches
from dmxlite.algorithms.network.linear import (
    divided,
    divided_by_groups,
    factorised,
    hessian_blocks,
    moments,
)
from dmxlite.algorithms.network.outputs import NumberOutput, StateOutput
from dmxlite.common.arrays import offsets_of

CASES, FEATURES, NODES = 30, 6, 16
WIDTHS = [1, 1, 3]  # Of a number, two classes and three.


def sparse(matrix):
    cases, features = np.nonzero(matrix)
    offsets = offsets_of(np.count_nonzero(matrix, axis=1))
    return FeatureRows(offsets, features.astype(np.uint32), matrix[cases, features])


def problem(random):
    inputs = random.normal(size=(CASES, FEATURES)) * (random.random((CASES, FEATURES)) < 0.6)
    answers = np.array(
        [random.normal(size=CASES), random.integers(0, 2, CASES), random.integers(0, 3, CASES)]
    )
    answers[random.random(answers.shape) < 0.2] = np.nan
    return inputs, answers


def plain_loss(kind, scores, answers):
    scores, answers = scores[~np.isnan(answers)], answers[~np.isnan(answers)]
    if kind == 0:
        return ((scores[:, 0] - answers) ** 2).sum() / 2
    if kind == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
    return (logsumexp(scores, axis=1) - scores[np.arange(len(scores)), answers.astype(int)]).sum()


def differences(loss, weights, step=1e-5):
    nudges = np.eye(weights.size).reshape(-1, *weights.shape) * step
    slopes = [(loss(weights + nudge) - loss(weights - nudge)) / (2 * step) for nudge in nudges]
    return np.reshape(slopes, weights.shape)


def test_backpropagation_gives_the_gradient():
    random = np.random.default_rng(0)
    inputs, answers = problem(random)
    score_rows = FEATURES + offsets_of(np.array(WIDTHS))
    shape = score_rows[-1], NODES
    weights = aligned_zeros(*shape)
    weights[:] = random.normal(size=shape) / 2
    start = weights.astype(float)

    def loss(weights):
        hidden = np.tanh(inputs @ weights[:FEATURES])
        hidden[:, -1] = 1
        scores = np.split(hidden @ weights[FEATURES:].T, np.cumsum(WIDTHS[:-1]), axis=1)
        return sum(map(plain_loss, range(3), scores, answers))

    counters, factors = np.zeros((2, shape[0]), dtype=np.int64), np.full((2, shape[0]), 0.0)
    factors[0] = 0.01
    descent = Descent(*(aligned_zeros(*shape) for _ in range(3)), *counters, *factors)
    batch = Batch(aligned_zeros(CASES, NODES), aligned_zeros(CASES, NODES), np.zeros((CASES, 3)))
    layers = Layers(weights, score_rows, np.array([True, False, False]))
    found = run_batches(
        layers, sparse(inputs), answers, None, np.array([[0, CASES]]), batch, descent, True
    )

    expected = differences(loss, start)
    assert found == pytest.approx(loss(start), rel=1e-5)
    # After Adam's first step its momentum is the gradient, and each weight has moved by the rate.
    assert descent.momentum == pytest.approx(expected, rel=1e-3, abs=1e-3)
    assert weights == pytest.approx(start - 0.01 * np.sign(expected), abs=1e-5)


@pytest.mark.parametrize("kind", range(3))
def test_gradients_and_curvatures_of_a_linear_layer(kind):
    random = np.random.default_rng(kind)
    inputs, answers = problem(random)
    rows, answers = sparse(inputs), answers[kind]
    common = {
        "attribute": 0,
        "not_null": False,
        "case_count": 1,
        "baseline": np.zeros(WIDTHS[kind]),
    }
    output = (
        StateOutput(**common, first_state=1)
        if kind
        else NumberOutput(**common, mean=0, deviation=1, presence=1)
    )
    weights = random.normal(size=(FEATURES, output.width))

    def gradient(weights, answers):
        return rows.transposed_times(output.loss(rows.times(weights), answers)[1], FEATURES)

    def loss(weights):
        return plain_loss(kind, inputs @ weights, answers)

    assert output.loss(rows.times(weights), answers)[0] == pytest.approx(loss(weights))
    assert gradient(weights, answers) == pytest.approx(differences(loss, weights), abs=1e-7)

    blocks = hessian_blocks(rows, output.curvatures(rows.times(weights)), FEATURES)
    right = random.normal(size=weights.shape)
    solved = divided(right, factorised(blocks, np.ones(FEATURES)))
    for score in range(output.width):
        move, known = 1e-6 * solved * (np.arange(output.width) == score), np.nan_to_num(answers)
        change = (gradient(weights + move, known) - gradient(weights - move, known)) / 2e-6
        assert change[:, score] + solved[:, score] == pytest.approx(right[:, score], abs=1e-6)


def test_pruning_removes_the_node_that_others_can_stand_in_for():
    random = np.random.default_rng(0)
    activations = np.column_stack([random.normal(size=(500, 4)), np.ones(500)])
    activations[:, 2] = 0.5 * activations[:, 0] - 1
    weights = random.normal(size=(2, 5))
    stays, pruned = prune(activations, weights, 1)
    assert stays.sum() == 4
    assert stays[[1, 3, 4]].all()
    assert (activations * stays) @ pruned.T == pytest.approx(activations @ weights.T, abs=1e-3)


def test_division_by_groups_is_exact_for_independent_inputs():
    """Every pairing of three states, two states and three numbers comes once."""
    first, second, number = np.indices((3, 2, 3)).reshape(3, -1)
    inputs = np.column_stack([np.ones(18), np.eye(3)[first], np.eye(2)[second], number**2])
    curvatures = np.column_stack([(1 + first) * (2 + second), 1 / (1 + number)])
    precisions = np.append(0, np.arange(1, 7))
    summed = moments(sparse(inputs), curvatures, 7)
    summed[1] += precisions[:, None]
    gradient = np.random.default_rng(0).normal(size=(7, 2))
    found = divided_by_groups(gradient, summed, np.array([1, 4, 6]))
    for score, own in enumerate(curvatures.T):
        hessian = inputs.T @ (inputs * own[:, None]) + np.diag(precisions)
        assert hessian @ found[:, score] == pytest.approx(gradient[:, score])


def test_rows_of_any_length_multiply_as_a_matrix_does():
    random = np.random.default_rng(0)
    inputs, weights = np.tril(random.normal(size=(27, 26)), -1), random.normal(size=(26, 5))
    assert sparse(inputs).times(weights) == pytest.approx(inputs @ weights)
