"""Trying a linear model and a network, by the trainers of `algorithms/network/`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.automatic.candidates import Candidate, Folds
from dmxlite.algorithms.automatic.inputs import DerivedCases, Reader
from dmxlite.algorithms.automatic.members import NetworkMember
from dmxlite.algorithms.network.examples import EncodedCases, Examples
from dmxlite.algorithms.network.features import Features
from dmxlite.algorithms.network.forward_pass import Network
from dmxlite.algorithms.network.hidden import LONG_ROUND, MOST_ROUNDS, SHORT_ROUND, HiddenFit
from dmxlite.algorithms.network.linear import PenalisedLoss, minimise
from dmxlite.algorithms.network.outputs import Output
from dmxlite.cases.blocks import Block, Cases
from dmxlite.cases.splits import Fold
from dmxlite.common.arrays import Floats
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

# Of the normal prior on the linear model's weights, from the narrowest.
_PRECISIONS = (1024.0, 256.0, 64.0, 16.0, 4.0, 1.0, 0.25, 0.03, 1e-3, 1e-6)
_TOLERANCE = 1e-4  # As a share of the loss.
_LEAST_GAIN = 3e-4
_MOST_JUDGING = 2**14
_FEWEST_ROUNDS, _MOST_PASSES_OF_A_CASE = 4, 300


class NetworkPlan(NamedTuple):
    """A network to try, and the limits of its training."""

    name: str
    reader: Reader
    hidden_count: int
    most_cases: int
    most_passes: int  # Of one case through one fold's network.


class _Fitting(NamedTuple):
    """The derived cases as a network's trainer takes them."""

    derived: DerivedCases
    features: Features
    most_cases: int
    monitor: Monitor

    @staticmethod
    def of(derived: DerivedCases, reader: Reader, most_cases: int, monitor: Monitor) -> "_Fitting":
        features = Features.of(derived.block.attributes, derived.inputs_for(reader))
        return _Fitting(derived, features, most_cases, replace(monitor, on_progress=None))

    @property
    def output(self) -> Output:
        return self.derived.goal.output

    def divided(self, fold: Fold) -> tuple[Cases, Cases]:
        """Return the cases to fit, or the first of them, and the cases that are held out."""
        derived = self.derived.for_fold(fold)
        return derived.taking(fold.fitted[: self.most_cases]), derived.taking(fold.held_out)

    def examples(self, cases: Cases) -> Examples:
        encoded = EncodedCases(cases, self.features, self.output.width)
        return Examples(encoded, [self.output], self.monitor)

    def network(self, first: Floats, second: Floats | None = None) -> Network:
        return Network((self.output,), self.features.centred(first), second)

    def scores(self, networks: Sequence[Network], blocks: Sequence[Block]) -> Floats:
        pairs = zip(networks, blocks, strict=True)
        return np.concatenate([network.scores(self.features, block) for network, block in pairs])

    def member(self, *networks: Network) -> NetworkMember:
        return NetworkMember(inputs=self.features.inputs, network=_mean_of(networks))


def try_linear(derived: DerivedCases, folds: Folds, most_cases: int, monitor: Monitor) -> Candidate:
    """Fit a linear model under ever wider priors, until the held-out cases no longer gain."""
    fitting, goal = _Fitting.of(derived, Reader.LINEAR, most_cases, monitor), derived.goal
    divided = [*map(fitting.divided, folds.folds)]
    examples = [fitting.examples(fitted) for fitted, _ in divided]
    held_out = [cases.block() for _, cases in divided]
    start = np.zeros((len(fitting.features), goal.output.width))
    start[0] = goal.output.baseline

    def fit(precision: float, mean_loss: float, pair: tuple[Examples, Floats]) -> Floats:
        own, weights = pair
        allowed = np.ones(len(weights), dtype=np.bool_)
        loss = PenalisedLoss(own, goal.output, allowed, precision, own.chunk_count)
        return minimise(loss, weights, _TOLERANCE * mean_loss * len(own), lambda _: None)[0]

    fitted, scores = [start] * len(folds), goal.guesses(len(folds.held_out))
    least, best, count = goal.loss(scores, folds.held_out)[0], _PRECISIONS[0], len(scores)
    for precision in monitor.tracked("trying a linear model", _PRECISIONS, len(_PRECISIONS)):
        pairs = zip(examples, fitted, strict=True)
        tried = list(ordered_map(partial(fit, precision, least / count + 1e-12), pairs))
        own = fitting.scores([*map(fitting.network, tried)], held_out)
        loss = goal.loss(own, folds.held_out)[0]
        gain = 1 - loss / least if least else 0
        if gain > 0:
            least, best, fitted, scores = loss, precision, tried, own
        # Few cases move no weight far under the narrowest priors, so those say little.
        if gain < _LEAST_GAIN and precision < len(examples[0]) / 16:
            break
    fold_members = [fitting.member(fitting.network(weights)) for weights in fitted]
    if folds.is_ordered:
        everything = fitting.examples(derived.taking(np.arange(len(goal))[:most_cases]))
        fitted = [fit(best, least / count + 1e-12, (everything, fitted[-1]))]
    return Candidate(
        "a linear model", fitting.member(*map(fitting.network, fitted)), scores, fold_members
    )


def try_network(
    derived: DerivedCases, folds: Folds, plan: NetworkPlan, monitor: Monitor
) -> Candidate:
    """Fit a network to each fold, from a start of its own, until its held-out cases stop it."""
    fitting = _Fitting.of(derived, plan.reader, plan.most_cases, monitor)
    count = len(folds.folds[-1].fitted)
    passes = min(plan.most_passes, _MOST_PASSES_OF_A_CASE * count)
    rounds = min(
        max(passes // min(max(count, SHORT_ROUND), LONG_ROUND), _FEWEST_ROUNDS), MOST_ROUNDS
    )

    def fit(number: int, refits: bool = False) -> tuple[Network, Floats]:
        fitted, held_out = fitting.divided(folds.folds[number])
        schedule = HiddenFit(
            fitting.features, [fitting.output], plan.hidden_count, number, fitting.monitor, rounds
        )
        examples = fitting.examples(fitted), fitting.examples(held_out[:_MOST_JUDGING])
        network = fitting.network(*schedule.layers(*examples, refits))
        return network, fitting.scores([network], [held_out.block()])

    fits = monitor.tracked(f"trying {plan.name}", ordered_map(fit, range(len(folds))), len(folds))
    networks, scores = zip(*fits, strict=True)
    if folds.is_ordered:
        networks = (fit(len(folds) - 1, refits=True)[0],)
    return Candidate(plan.name, fitting.member(*networks), np.concatenate(scores))


def _mean_of(networks: Sequence[Network]) -> Network:
    """Return one network whose scores are the mean of theirs."""
    outputs, firsts = networks[0].outputs, [network.first_layer for network in networks]
    seconds = [it.second_layer / len(networks) for it in networks if it.second_layer is not None]
    if not seconds:
        return Network(outputs, np.mean(firsts, axis=0), None)
    biases = np.sum([second[:, -1:] for second in seconds], axis=0)
    second = np.hstack([*(second[:, :-1] for second in seconds), biases])
    return Network(outputs, np.hstack(firsts), second)
