"""Trying a linear model and a network, by the trainers of `algorithms/network/`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.automatic.inputs import DerivedCases, Reader
from dmxlite.algorithms.automatic.members import NetworkMember
from dmxlite.algorithms.automatic.trials import Folds, Trial
from dmxlite.algorithms.network.examples import EncodedCases, Examples
from dmxlite.algorithms.network.features import Features
from dmxlite.algorithms.network.forward_pass import Network
from dmxlite.algorithms.network.hidden import HiddenFit
from dmxlite.algorithms.network.linear import PenalisedLoss, minimise
from dmxlite.algorithms.network.outputs import Output
from dmxlite.cases.blocks import Block
from dmxlite.common.arrays import Floats, Indices
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

# Of the normal prior on the linear model's weights, from the narrowest.
_PRECISIONS = (1024.0, 256.0, 64.0, 16.0, 4.0, 1.0, 0.25, 0.03, 1e-3, 1e-6)
_TOLERANCE = 1e-4  # As a share of the loss.
_LEAST_GAIN = 3e-4
_MOST_JUDGING = 2**13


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

    def examples(self, cases: Indices) -> Examples:
        """Return the first of these cases, which are a fair sample of them."""
        taken = self.derived.taking(cases[: self.most_cases])
        encoded = EncodedCases(taken, self.features, self.output.width)
        return Examples(encoded, [self.output], self.monitor)

    def held_out(self, folds: Folds) -> list[Block]:
        return [self.derived.taking(fold.held_out).block() for fold in folds.folds]

    def network(self, first: Floats, second: Floats | None = None) -> Network:
        return Network((self.output,), self.features.centred(first), second)

    def scores(self, networks: Sequence[Network], blocks: Sequence[Block]) -> Floats:
        pairs = zip(networks, blocks, strict=True)
        return np.concatenate([network.scores(self.features, block) for network, block in pairs])

    def trial(self, name: str, networks: Sequence[Network], scores: Floats) -> Trial:
        member = NetworkMember(inputs=self.features.inputs, network=_mean_of(networks))
        return Trial(name, member, scores)


def try_linear(derived: DerivedCases, folds: Folds, most_cases: int, monitor: Monitor) -> Trial:
    """Fit a linear model under ever wider priors, until the held-out cases no longer gain."""
    fitting, goal = _Fitting.of(derived, Reader.LINEAR, most_cases, monitor), derived.goal
    examples = [fitting.examples(fold.fitted) for fold in folds.folds]
    held_out, start = fitting.held_out(folds), np.zeros((len(fitting.features), goal.output.width))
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
    if folds.refits:
        everything = fitting.examples(np.arange(len(goal)))
        fitted = [fit(best, least / count + 1e-12, (everything, fitted[-1]))]
    return fitting.trial("a linear model", [*map(fitting.network, fitted)], scores)


def try_network(
    derived: DerivedCases,
    folds: Folds,
    hidden_count: int,
    most_cases: int,
    most_rounds: int,
    monitor: Monitor,
) -> Trial:
    """Fit a network to each fold, from a start of its own, until its held-out cases stop it."""
    fitting = _Fitting.of(derived, Reader.NETWORK, most_cases, monitor)

    def fit(job: tuple[int, bool]) -> Network:
        number, refits = job
        fitted, held_out = folds.folds[number]
        schedule = HiddenFit(
            fitting.features, [fitting.output], hidden_count, number, fitting.monitor, most_rounds
        )
        judged = fitting.examples(held_out[:_MOST_JUDGING])
        return fitting.network(*schedule.layers(fitting.examples(fitted), judged, refits))

    jobs = [(number, False) for number in range(len(folds))] + [
        (len(folds) - 1, True)
    ] * folds.refits
    networks = list(monitor.tracked("trying a network", ordered_map(fit, jobs), len(jobs)))
    scores = fitting.scores(networks[: len(folds)], fitting.held_out(folds))
    return fitting.trial("a network", networks[-1:] if folds.refits else networks, scores)


def _mean_of(networks: Sequence[Network]) -> Network:
    """Return one network whose scores are the mean of theirs."""
    outputs, firsts = networks[0].outputs, [network.first_layer for network in networks]
    seconds = [it.second_layer / len(networks) for it in networks if it.second_layer is not None]
    if not seconds:
        return Network(outputs, np.mean(firsts, axis=0), None)
    biases = np.sum([second[:, -1:] for second in seconds], axis=0)
    second = np.hstack([*(second[:, :-1] for second in seconds), biases])
    return Network(outputs, np.hstack(firsts), second)
