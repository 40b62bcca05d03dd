"""The inner loops of training a hidden layer: gradients of mini-batches and Adam steps.

All weights are one float32 matrix with a column per hidden node. It has a row per feature, then a
row per score. The last column is the scores' biases: its node is always 1.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.network.features import FeatureRows
from dmxlite.common.arrays import Floats, Indices, Mask
from dmxlite.runtime.kernels import kernel, regrouping_kernel

Singles: TypeAlias = NDArray[np.float32]
LANES = 16  # Of float32 in a cache line, and in the widest vector register.
_ONE = np.float32(1)
_MOMENTUM_SHARE, _SQUARE_SHARE = 0.1, 0.001  # Of each new gradient in Adam's running means.
_LEAST_SPREAD = np.float32(1e-6)
# The [7/6] Padé approximant of tanh, good to 1e-4 up to where it reaches 1.
_TANH_ABOVE = tuple(map(np.float32, (135135, 17325, 378)))
_TANH_BELOW = tuple(map(np.float32, (135135, 62370, 3150, 28)))
_TANH_LIMIT = np.float32(4.97)


class Layers(NamedTuple):
    """The weights of a network in training, and which of their rows belong to each output."""

    weights: Singles
    score_rows: Indices  # Where each output's rows start, then where the last one's end.
    is_number: Mask  # Per output.


class Batch(NamedTuple):
    """The working arrays of one mini-batch."""

    hidden: Singles  # [case, node]
    hidden_errors: Singles  # [case, node]
    scores: Floats  # [case, score of one output]


class Descent(NamedTuple):
    """Adam's state. Only the rows that a batch uses are moved, so sparse inputs stay cheap."""

    gradient: Singles
    momentum: Singles
    squares: Singles
    uses: Indices  # Per row: by how many cases of this batch.
    steps: Indices  # Per row.
    rates: Floats  # Per row.
    decays: Floats  # Per row: one use's share of the prior's precision.


def aligned_zeros(rows: int, columns: int) -> Singles:
    """Make a matrix that starts on a cache line. A vector that straddles two is twice as slow."""
    buffer = np.zeros(rows * columns + LANES, dtype=np.float32)
    start = -buffer.ctypes.data // buffer.itemsize % LANES
    return buffer[start : start + rows * columns].reshape(rows, columns)


@kernel
def run_batches(
    layers: Layers,
    rows: FeatureRows,
    answers: Floats,
    case_weights: Floats | None,
    bounds: Indices,
    batch: Batch,
    descent: Descent,
    learn: bool,
) -> float:
    """Return the loss on the batches in `bounds`. With `learn`, take a step after each."""
    loss = 0.0
    for number in range(len(bounds)):
        start, end = bounds[number, 0], bounds[number, 1]
        some = FeatureRows(rows.offsets[start : end + 1], rows.features, rows.values)
        _activate(layers.weights, some, batch)
        for output in range(len(answers)):
            first, stop = layers.score_rows[output], layers.score_rows[output + 1]
            _score(layers.weights, first, stop, end - start, batch)
            own, is_number = answers[output, start:end], layers.is_number[output]
            if case_weights is None:
                loss += _to_errors(batch.scores, stop - first, own, is_number)
            else:
                loss += _to_weighed_errors(
                    batch.scores, stop - first, own, case_weights[start:end], is_number
                )
            if learn:
                _back_from_scores(layers.weights, first, stop, end - start, batch, descent)
        if learn:
            _back_from_hidden(some, batch, descent)
            _step(layers.weights, descent)
    return loss


@kernel
def _activate(weights: Singles, rows: FeatureRows, batch: Batch) -> None:
    """Work out each case's hidden nodes, and clear their errors."""
    offsets, features, values = rows
    hidden, width = batch.hidden, weights.shape[1]
    for case in range(len(offsets) - 1):
        for node in range(width):
            hidden[case, node] = batch.hidden_errors[case, node] = 0
        for entry in range(np.uint64(offsets[case]), np.uint64(offsets[case + 1])):
            feature, value = features[entry], np.float32(values[entry])
            for node in range(width):
                hidden[case, node] += value * weights[feature, node]
    (a, b, c), (d, e, f, g) = _TANH_ABOVE, _TANH_BELOW
    for case in range(len(offsets) - 1):
        for node in range(width):
            x = min(max(hidden[case, node], -_TANH_LIMIT), _TANH_LIMIT)
            y = x * x
            hidden[case, node] = x * (a + y * (b + y * (c + y))) / (d + y * (e + y * (f + y * g)))
        hidden[case, width - 1] = 1


@regrouping_kernel
def _score(weights: Singles, first: int, stop: int, case_count: int, batch: Batch) -> None:
    for score in range(stop - first):
        row = np.uint64(first + score)
        for case in range(case_count):
            total = np.float32(0)
            for node in range(weights.shape[1]):
                total += weights[row, node] * batch.hidden[case, node]
            batch.scores[case, score] = total


@kernel
def _to_errors(scores: Floats, width: int, answers: Floats, is_number: bool) -> float:
    """Turn one output's scores into the gradient by them, and return its loss."""
    loss = 0.0
    for case in range(len(answers)):
        answer, first = answers[case], scores[case, 0]
        if math.isnan(answer):
            for score in range(width):
                scores[case, score] = 0
        elif is_number:
            scores[case, 0] = first - answer
            loss += (first - answer) ** 2 / 2
        elif width == 1:
            odds = math.exp(-abs(first))
            scores[case, 0] = (1 if first > 0 else odds) / (1 + odds) - answer
            loss += math.log(1 + odds) + max(first * (1 - 2 * answer), 0)
        else:
            best, total = first, 0.0
            for score in range(width):
                best = max(best, scores[case, score])
            loss += best - scores[case, int(answer)]
            for score in range(width):
                scores[case, score] = math.exp(scores[case, score] - best)
                total += scores[case, score]
            for score in range(width):
                scores[case, score] = scores[case, score] / total - (score == answer)
            loss += math.log(total)
    return loss


@kernel
def _to_weighed_errors(
    scores: Floats, width: int, answers: Floats, case_weights: Floats, is_number: bool
) -> float:
    """Do as `_to_errors`, with each case's gradient and loss multiplied by its weight."""
    loss = 0.0
    for case, weight in enumerate(case_weights):
        loss += weight * _to_errors(scores[case:], width, answers[case : case + 1], is_number)
        for score in range(width):
            scores[case, score] *= weight
    return loss


@kernel
def _back_from_scores(
    weights: Singles, first: int, stop: int, case_count: int, batch: Batch, descent: Descent
) -> None:
    """Add one output's gradient, and pass its errors back to the hidden nodes."""
    for score in range(stop - first):
        row = np.uint64(first + score)
        descent.uses[row] += case_count
        for case in range(case_count):
            error = np.float32(batch.scores[case, score])
            for node in range(weights.shape[1]):
                batch.hidden_errors[case, node] += error * weights[row, node]
            for node in range(weights.shape[1]):
                descent.gradient[row, node] += error * batch.hidden[case, node]


@kernel
def _back_from_hidden(rows: FeatureRows, batch: Batch, descent: Descent) -> None:
    """Add the first layer's gradient, from the hidden nodes' errors."""
    offsets, features, values = rows
    hidden, errors, _ = batch
    for case in range(len(offsets) - 1):
        for node in range(hidden.shape[1]):
            errors[case, node] *= _ONE - hidden[case, node] * hidden[case, node]
    for case in range(len(offsets) - 1):
        for entry in range(np.uint64(offsets[case]), np.uint64(offsets[case + 1])):
            feature, value = features[entry], np.float32(values[entry])
            descent.uses[feature] += 1
            for node in range(hidden.shape[1]):
                descent.gradient[feature, node] += value * errors[case, node]


@kernel
def _step(weights: Singles, descent: Descent) -> None:
    """Take one Adam step on each row that the batch used, and clear its gradient."""
    gradient, momentum, squares, uses, steps, rates, decays = descent
    for row in range(len(weights)):
        if not uses[row]:
            continue
        steps[row] += 1
        # Plain means until there are enough steps to forget the first ones.
        momentum_share = np.float32(max(1 / steps[row], _MOMENTUM_SHARE))
        square_share = np.float32(max(1 / steps[row], _SQUARE_SHARE))
        rate, decay = np.float32(rates[row]), np.float32(decays[row] * uses[row])
        uses[row] = 0
        for node in range(weights.shape[1]):
            slope = gradient[row, node] + decay * weights[row, node]
            gradient[row, node] = 0
            momentum[row, node] += momentum_share * (slope - momentum[row, node])
            squares[row, node] += square_share * (slope * slope - squares[row, node])
        for node in range(weights.shape[1]):
            spread = np.sqrt(squares[row, node]) + _LEAST_SPREAD
            weights[row, node] -= rate * momentum[row, node] / spread
