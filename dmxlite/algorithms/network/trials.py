"""Checking a network on cases that it was not fitted to, and toning it down if it learnt noise."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.network.features import Features
from dmxlite.algorithms.network.network import Network
from dmxlite.algorithms.network.outputs import NumberOutput, Output
from dmxlite.cases.arrays import Floats
from dmxlite.cases.blocks import Block, Cases
from dmxlite.runtime.monitor import Monitor

_MOST_CASES = 2**11
# How much of its distance from the baseline a score may keep.
_SHARES = np.array([1.0, 0.8, 0.6, 0.4, 0.2, 0.0])
_CLEAR_GAIN = 1.0  # In nats.


class NetworkTrial(NamedTuple):
    """A network's scores for cases that it had not seen, beside their answers."""

    scores: Floats  # [case, score]
    answers: Floats  # [case, output]

    @staticmethod
    def of(network: Network, features: Features, cases: Cases, monitor: Monitor) -> "NetworkTrial":
        def of_block(block: Block) -> NetworkTrial:
            answers = np.column_stack([output.answers(block) for output in network.outputs])
            return NetworkTrial(network.scores(features, block), answers)

        return NetworkTrial.joined(
            list(cases[:_MOST_CASES].map(of_block, monitor, "measuring errors"))
        )

    @staticmethod
    def joined(trials: Sequence["NetworkTrial"]) -> "NetworkTrial":
        return NetworkTrial(*map(np.concatenate, zip(*trials, strict=True)))


def toned_down(network: Network, trial: NetworkTrial) -> Network:
    """Return the network with its scores moved towards the baseline, where that clearly helps.

    Each estimate also gets the mean squared error that it then has in the trial.
    """
    is_hidden = network.second_layer is not None
    layer = (network.first_layer.T if network.second_layer is None else network.second_layer).copy()
    outputs = []
    for output, answers in zip(network.outputs, trial.answers.T, strict=True):
        columns = network.columns[output.attribute]
        share, tried = _best_share(output, trial.scores[:, columns], answers)
        if share < 1:
            layer[columns] *= share
            layer[columns, -1 if is_hidden else 0] += (1 - share) * output.baseline
        outputs.append(tried)
    if is_hidden:
        return Network(tuple(outputs), network.first_layer, layer)
    return Network(tuple(outputs), np.ascontiguousarray(layer.T), None)


def _best_share(output: Output, scores: Floats, answers: Floats) -> tuple[float, Output]:
    def loss(share: float) -> float:
        return output.loss(output.baseline + share * (scores - output.baseline), answers)[0]

    # The loss is convex in the share, so the search ends when it first rises.
    losses = [loss(1.0)]
    for share in _SHARES[1:].tolist():
        if (next_loss := loss(share)) >= losses[-1]:
            break
        losses.append(next_loss)
    best = len(losses) - 1 if losses[-1] < losses[0] - _CLEAR_GAIN else 0
    if isinstance(output, NumberOutput) and (count := np.count_nonzero(~np.isnan(answers))):
        # Few errors tell their own size only roughly: this is the variance of Student's t.
        output = replace(output, unexplained=2 * losses[best] / max(int(count) - 3, 1))
    return float(_SHARES[best]), output
