"""Fits a network that has a hidden layer, by Adam.

`HiddenFit` decides how wide the layer starts, when the steps shrink and when to stop.
`NetworkTrainer` holds the weights and takes the steps.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dmxlite.algorithms.network.examples import ExampleChunk, Examples
from dmxlite.algorithms.network.features import Features
from dmxlite.algorithms.network.kernels import (
    LANES,
    Batch,
    Descent,
    Layers,
    Singles,
    aligned_zeros,
    run_batches,
)
from dmxlite.algorithms.network.outputs import NumberOutput, Output
from dmxlite.common.arrays import Floats, Indices, Mask, offsets_of
from dmxlite.runtime.monitor import Monitor

_RIDGE = 0.01  # Keeps the matrix that `prune` inverts from being singular.
_BATCH_CASES = 64
# The weights are sampled for their average, and a cancellation seen, between kernel calls.
_MOST_BATCHES_PER_CALL = 16
_PRODUCTS_PER_CALL = 2**27
_PRUNING_CASES = 4_096
# Adam's step sizes for the weights of states, of numbers, and of scores.
_STATE_RATE, _NUMBER_RATE, _SCORE_RATE = 0.01, 0.03, 0.003
_FEW_NUMBERS = 5  # More than this many in a case share that step size.
# With more entries in a case, each gets smaller steps and a narrower prior, or noise is learnt.
_FEW_ENTRIES = 25
# Of the prior on each weight. Squared errors of z-scores are small, so they get a weaker one.
_CLASS_PRECISION, _NUMBER_PRECISION = 1.0, 0.2
_ROUND_SHARE = 0.5  # Of the latest round in the running average.
MOST_ROUNDS = 500
# A round is a pass over the cases, within these bounds, unless judging it would take too long.
SHORT_ROUND, LONG_ROUND = 2**12, 2**15
_FITTED_PER_JUDGED = 2
_PATIENCE = 3  # Rounds without a gain before the steps are made smaller.
_LEAST_GAIN = 1e-4  # As a share of the loss.
_SLOWING = 0.4
_MOST_SLOWINGS = 3
# A narrow layer gets stuck in poor minima, so it starts wider if there are cases enough for that.
_NARROW, _WIDENED = 32, 63
_CASES_PER_WIDENED_WEIGHT = 8
_WIDE_ROUNDS = 16
_SHARE_REMOVED = 0.15


class NetworkTrainer:
    """A network with a hidden layer, while it is being trained.

    Besides the weights that it steps, it keeps their running average, which is far steadier.
    """

    def __init__(
        self,
        features: Features,
        outputs: Sequence[Output],
        hidden_count: int,
        fitted: Sequence[Examples],
        round_cases: int,
        seed: int,
        monitor: Monitor,
    ) -> None:
        self._features, self._fitted, self._monitor = features, fitted, monitor
        self._random = np.random.default_rng(seed)
        self._chunks, self._round_cases = _shuffled_chunks(fitted, self._random), round_cases
        self._nodes = np.arange(hidden_count)
        self._allowed = features.allowed_for(outputs[0].attribute)
        widths = np.array([output.width for output in outputs])
        # Spare columns fill the last vector. Their weights are all 0, and so get no gradient.
        shape = len(features) + int(widths.sum()), math.ceil((hidden_count + 1) / LANES) * LANES
        is_number = np.array([isinstance(output, NumberOutput) for output in outputs])
        self._layers = Layers(aligned_zeros(*shape), len(features) + offsets_of(widths), is_number)
        self._batch = Batch(
            aligned_zeros(_BATCH_CASES, shape[1]),
            aligned_zeros(_BATCH_CASES, shape[1]),
            np.zeros((_BATCH_CASES, widths.max())),
        )
        entries = features.presence[self._allowed].sum()
        crowding = max(1.0, entries / _FEW_ENTRIES)
        self._descent = Descent(
            gradient=aligned_zeros(*shape),
            momentum=aligned_zeros(*shape),
            squares=aligned_zeros(*shape),
            uses=np.zeros(shape[0], dtype=np.int64),
            steps=np.zeros(shape[0], dtype=np.int64),
            rates=self._rates(crowding),
            decays=self._decays(crowding),
        )
        products = _BATCH_CASES * (entries + widths.sum()) * shape[1]
        self._per_call = int(np.clip(_PRODUCTS_PER_CALL / products, 1, _MOST_BATCHES_PER_CALL))
        self._start(entries, np.concatenate([output.baseline for output in outputs]))
        self._average = aligned_zeros(*shape)
        self._is_averaging = False

    @property
    def hidden_count(self) -> int:
        return len(self._nodes)

    def train_round(self) -> None:
        """Step through whole chunks until a round's worth of cases have been seen."""
        weights, seen = self._layers.weights, 0
        total, call_count = np.zeros_like(weights), 0
        while seen < self._round_cases:
            chunk = next(self._chunks)
            # Cases are in random order already, and are read far faster in runs.
            bounds = _batches(chunk, int(self._random.integers(_BATCH_CASES)))
            seen += chunk.answers.shape[1]
            for _ in self._run(weights, chunk, self._random.permutation(bounds), learn=True):
                total += weights
                call_count += 1
        share = _ROUND_SHARE if self._is_averaging else 1
        self._average += share * (total / call_count - self._average)
        self._is_averaging = True

    def slow_down(self, factor: float) -> None:
        """Multiply every step size by a factor."""
        self._descent.rates[:] *= factor

    def loss(self, examples: Examples) -> float:
        """Return the loss of the averaged weights, summed over cases and outputs."""
        chunks = (examples.chunk(position) for position in range(examples.chunk_count))
        return sum(
            sum(self._run(self._average, chunk, _batches(chunk, 0), False)) for chunk in chunks
        )

    def layers(self) -> tuple[Floats, Floats]:
        """Return the averaged weights, as a `Network` holds them."""
        return self._split(self._average)

    def remove_nodes(self, count: int) -> None:
        """Remove the hidden nodes that the others can best stand in for."""
        weights, rows = self._layers.weights, self._fitted[0].chunk(0).rows
        first, second = self._split(weights)
        sums = rows._replace(offsets=rows.offsets[: _PRUNING_CASES + 1]).times(first)
        stays, second = prune(np.column_stack([np.tanh(sums), np.ones(len(sums))]), second, count)
        weights[len(first) :, [*self._nodes, -1]] = second
        removed, self._nodes = self._nodes[~stays[:-1]], self._nodes[stays[:-1]]
        weights[:, removed] = self._descent.momentum[:, removed] = 0
        self._is_averaging = False

    def _split(self, weights: Singles) -> tuple[Floats, Floats]:
        first, second = np.split(weights, [len(self._features)])
        first, second = first.take(self._nodes, axis=1), second.take([*self._nodes, -1], axis=1)
        return first.astype(np.float64), second.astype(np.float64)

    def _run(
        self, weights: Singles, chunk: ExampleChunk, bounds: Indices, learn: bool
    ) -> Iterator[float]:
        layers = self._layers._replace(weights=weights)
        for start in range(0, len(bounds), self._per_call):
            self._monitor.check()
            some = bounds[start : start + self._per_call]
            yield run_batches(layers, *chunk, some, self._batch, self._descent, learn)

    def _start(self, entries: float, baseline: Floats) -> None:
        """Draw random weights that give each node's sum a variance of about 1."""
        first, second = np.split(self._layers.weights, [len(self._features)])
        count, normal = self.hidden_count, self._random.standard_normal
        drawn = normal((len(first), count), np.float32) * self._allowed[:, None]
        first[:, :count] = drawn / math.sqrt(entries)
        first[0, :count] = drawn[0] - np.einsum("f,fn", self._features.means[1:], first[1:, :count])
        second[:, :count] = normal((len(second), count)) / math.sqrt(count)
        second[:, -1] = baseline

    def _rates(self, crowding: float) -> Floats:
        features = self._features
        is_state = np.arange(len(features)) <= len(features.states)
        of_numbers = _NUMBER_RATE / max(1, features.presence[~is_state].sum() / _FEW_NUMBERS)
        rates = np.full(len(self._layers.weights), _SCORE_RATE)
        rates[: len(features)] = (
            np.where(is_state, _STATE_RATE / crowding, of_numbers) * self._allowed
        )
        return rates

    def _decays(self, crowding: float) -> Floats:
        """Return each row's weight decay. The prior counts once in a pass, so its uses share it."""
        uses = np.full(len(self._layers.weights), float(sum(map(len, self._fitted))))
        uses[: len(self._features)] *= self._features.presence / crowding**2
        precision = _NUMBER_PRECISION if self._layers.is_number.all() else _CLASS_PRECISION
        return np.asarray(precision / uses)


@dataclass(frozen=True, eq=False)
class HiddenFit:
    """The schedule by which one network with a hidden layer is fitted."""

    features: Features
    outputs: Sequence[Output]
    hidden_count: int
    seed: int
    monitor: Monitor
    most_rounds: int = MOST_ROUNDS

    def layers(self, fitted: Examples, held_out: Examples, refit: bool) -> tuple[Floats, Floats]:
        """Return the weights that do best on the held-out cases, or on the fitted ones if none are.

        With `refit`, as many rounds as that took are then run afresh on both sets together.
        """
        judged = held_out if held_out.has_answers() else fitted
        layers, slowings = self._search(self._trainer([fitted], judged), judged)
        if not refit or judged is fitted:
            return layers
        trainer = self._trainer([fitted, held_out], judged)
        for slowing in slowings:
            trainer.slow_down(slowing)
            trainer.train_round()
        return trainer.layers()

    def _search(
        self, trainer: NetworkTrainer, judged: Examples
    ) -> tuple[tuple[Floats, Floats], list[float]]:
        """Train until the loss stops falling, and return the best weights.

        Also return the factor by which the steps were scaled before each round that led to them.
        """
        least, slowings, stale, level = math.inf, [], 0, 0
        for _ in range(self.most_rounds):
            self.monitor.progress("fitting", level / (_MOST_SLOWINGS + 1))
            slows = stale == _PATIENCE
            level += slows
            if stale == 2 * _PATIENCE or level > _MOST_SLOWINGS:
                break
            slowings.append(_SLOWING if slows else 1)
            trainer.slow_down(slowings[-1])
            trainer.train_round()
            loss = trainer.loss(judged)
            stale = 0 if loss < least * (1 - _LEAST_GAIN) else stale + 1
            if loss < least:
                least, best = loss, (trainer.layers(), slowings.copy())
        return best

    def _trainer(self, fitted: Sequence[Examples], judged: Examples) -> NetworkTrainer:
        """Start a network. A narrow one starts wider, and is trained and pruned to its size."""
        width = self.hidden_count
        if width < _NARROW:
            per_node = len(self.features) + sum(output.width for output in self.outputs)
            affordable = len(fitted[0]) // (_CASES_PER_WIDENED_WEIGHT * per_node)
            width = max(width, min(affordable, _WIDENED))
        longest = max(LONG_ROUND, _FITTED_PER_JUDGED * len(judged))
        round_cases = max(SHORT_ROUND, min(sum(map(len, fitted)), longest))
        trainer = NetworkTrainer(
            self.features, self.outputs, width, fitted, round_cases, self.seed, self.monitor
        )
        for _ in range(_WIDE_ROUNDS if width > self.hidden_count else 0):
            trainer.train_round()
        while surplus := trainer.hidden_count - self.hidden_count:
            trainer.train_round()
            trainer.remove_nodes(min(surplus, math.ceil(trainer.hidden_count * _SHARE_REMOVED)))
        return trainer


def prune(activations: Floats, weights: Floats, count: int) -> tuple[Mask, Floats]:
    """Choose `count` nodes to remove. Return those that stay, and weights that make up for it.

    `activations` is [case, node] and `weights` is [score, node]. The last node, the bias, stays.
    This is the optimal brain surgeon's rule, which is exact for a linear layer.
    """
    gram = np.einsum("ci,cj->ij", activations, activations)
    inverse = np.linalg.inv(gram + _RIDGE * np.eye(len(gram)))
    stays = np.ones(len(gram), dtype=np.bool_)
    for _ in range(count):
        nodes = np.flatnonzero(stays)[:-1]
        node = nodes[((weights[:, nodes] ** 2).sum(axis=0) / inverse[nodes, nodes]).argmin()]
        stand_ins = inverse[node] / inverse[node, node]
        weights = weights - weights[:, [node]] * stand_ins
        inverse -= inverse[:, [node]] * stand_ins
        stays[node] = False
    return stays, weights


def _shuffled_chunks(
    parts: Sequence[Examples], random: np.random.Generator
) -> Iterator[ExampleChunk]:
    """Yield the chunks without end, in a new order on each pass."""
    places = [(part, chunk) for part in parts for chunk in range(part.chunk_count)]
    while True:
        for position in random.permutation(len(places)):
            part, chunk = places[position]
            yield part.chunk(chunk)


def _batches(chunk: ExampleChunk, shift: int) -> Indices:
    """Return where each batch starts and stops, [batch, 2]. The first is `shift` cases short."""
    case_count = chunk.answers.shape[1]
    shift = shift if case_count > _BATCH_CASES else 0
    edges = np.arange(-shift, case_count + _BATCH_CASES, _BATCH_CASES).clip(0, case_count)
    return np.column_stack([edges[:-1], edges[1:]])
