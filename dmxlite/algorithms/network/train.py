"""Trains a neural-network or logistic-regression model.

It sets cases aside, decides which targets share a network, and fits each network. It then checks
the network on cases that it has not seen, and shrinks its scores if it has learnt noise.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.deviations import fit_error_slopes
from dmxlite.algorithms.network.content import InputNodes
from dmxlite.algorithms.network.declaration import LogisticParameters
from dmxlite.algorithms.network.examples import EncodedCases, Examples
from dmxlite.algorithms.network.features import Features
from dmxlite.algorithms.network.forward_pass import Network
from dmxlite.algorithms.network.hidden import MOST_ROUNDS, HiddenFit
from dmxlite.algorithms.network.linear import fit_linear
from dmxlite.algorithms.network.model import NetworkModel
from dmxlite.algorithms.network.outputs import NumberOutput, Output, outputs_for
from dmxlite.algorithms.selection import select_attributes
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block, Cases
from dmxlite.cases.weights import weighed, weight_of
from dmxlite.common.arrays import Floats, Indices
from dmxlite.errors import OperationalError, bracket
from dmxlite.limits import MOST_HIDDEN_NODES, MOST_NETWORK_TARGET_STATES, MOST_WEIGHTS
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

_MOST_SHARED_OUTPUT_NODES = 500
_SIZE_LIMITS = "MAXIMUM_STATES, MAXIMUM_INPUT_ATTRIBUTES or MAXIMUM_OUTPUT_ATTRIBUTES"
_MOST_TRIAL_CASES = 2**11
# How much of its distance from the baseline a score may keep.
_SHARES = np.array([1.0, 0.8, 0.6, 0.4, 0.2, 0.0])
_CLEAR_GAIN = 1.0  # In nats.
_FEWEST_HELD_OUT = 10
# Beside a sample, more than this many would cost time and tell no more.
_AMPLE_HELD_OUT = 30_000
# With no holdout, a trial on the other cases finds how long a hidden layer should be trained.
_TRIAL_PERCENTAGE = 15
_MEASURED_AT_ONCE = 2**12
_FOLDS = 5
# A round is over a hundred passes through so few cases, so these are enough to show overfitting.
_ROUNDS_PER_FOLD = 20


def train(cases: Cases, parameters: LogisticParameters, monitor: Monitor) -> NetworkModel:
    """Fit a network for each target or group of targets, and measure its errors."""
    attributes = cases.attributes
    selected = select_attributes(cases, parameters, monitor)
    seed = parameters.holdout_seed % 2**64
    fitted, held_out = _fitted_and_held_out(cases, parameters, seed, monitor)
    outputs = outputs_for(fitted, selected.targets, monitor)
    features = Features.of(attributes, _usable_inputs(attributes, selected.inputs, outputs))
    shapes = shapes_of(features, outputs, parameters.hidden_ratio)
    is_hidden = any(shape.hidden_count for shape in shapes)
    # Where several fits run at once, the progress of each would mean nothing.
    is_alone = len(shapes if is_hidden else outputs) == 1
    inner = monitor if is_alone else replace(monitor, on_progress=None)
    fitter = _Fitter.of(fitted, held_out, features, shapes, seed, inner)
    # If there are too few cases to hold any out, cross-validation does the holdout's job.
    uses_folds = parameters.holdout_percentage and not len(held_out) and len(fitted) >= _FOLDS
    quiet = replace(monitor, on_progress=None).apart()
    folds = [
        (_Fitter.of(rest, rest[:0], features, shapes, seed, quiet), own)
        for rest, own in (_folds(fitted) if uses_folds else ())
    ]

    # The latest cases judge a trial, but they are too telling for the final network to go without.
    final = None
    if len(held_out) and (used := cases[: len(fitted) + len(held_out)]).split().is_ordered:
        final = fitter.refitting(used, shapes)

    def fit(shape: NetworkShape) -> Network:
        network = fitter.fit(shape)
        if final and shape.hidden_count:
            trial = NetworkTrial.of(network, features, held_out, inner)
            network = shrunk_to_baseline(final.fit(shape), trial)
        elif final:
            measured = _with_errors(network, features, (held_out, fitted), inner)
            network = replace(final.fit(shape), outputs=measured.outputs)
        elif folds:
            trials = [
                NetworkTrial.of(other.fit(shape, _ROUNDS_PER_FOLD), features, own, quiet)
                for other, own in folds
            ]
            network = shrunk_to_baseline(network, NetworkTrial.joined(trials))
        else:
            # Without a hidden layer, the holdout has already chosen how narrow the prior is.
            if shape.hidden_count and len(held_out):
                network = shrunk_to_baseline(
                    network, NetworkTrial.of(network, features, held_out, inner)
                )
            network = _with_errors(network, features, (held_out, fitted), inner)
        return _with_error_slopes(network, features, cases, inner)

    networks = []
    for network in ordered_map(fit, shapes):
        networks.append(network)
        monitor.progress("fitting", len(networks) / len(shapes))
    return NetworkModel(attributes, features.inputs, tuple(networks))


def _fitted_and_held_out(
    cases: Cases, parameters: LogisticParameters, seed: int, monitor: Monitor
) -> tuple[Cases, Cases]:
    """Apply SAMPLE_SIZE and HOLDOUT_PERCENTAGE. Return the cases to fit, and those held out."""
    percentage = parameters.holdout_percentage
    held_count = _held_count(len(cases), percentage)
    fitted_count = len(cases) - held_count
    if 0 < parameters.sample_size < fitted_count:
        fitted_count = parameters.sample_size
        in_proportion = fitted_count * percentage // (100 - percentage)
        held_count = min(held_count, max(_AMPLE_HELD_OUT, in_proportion))
    used = cases[: fitted_count + held_count]
    monitor.count(len(cases) - len(used), "case", "left out, past SAMPLE_SIZE", loss=None)
    return _divided(used, held_count, seed)


def _held_count(case_count: int, percentage: int) -> int:
    count = case_count * percentage // 100
    return count if count >= _FEWEST_HELD_OUT else 0


def _divided(cases: Cases, held_count: int, seed: int) -> tuple[Cases, Cases]:
    """Hold out some cases as the structure does. Return the cases to fit, and those held out."""
    if not held_count:
        return cases, cases[:0]
    if not (split := cases.split()).is_random:
        fold = split.holdout(held_count)
        return cases[fold.fitted], cases[fold.held_out]
    is_held = np.zeros(len(cases), dtype=np.bool_)
    is_held[np.random.default_rng(seed).choice(len(cases), held_count, replace=False)] = True
    return cases[np.flatnonzero(~is_held)], cases[np.flatnonzero(is_held)]


def _folds(cases: Cases) -> Iterator[tuple[Cases, Cases]]:
    """Yield, for each fold, the cases to fit and its own."""
    if not (split := cases.split()).is_random:
        yield from ((cases[fitted], cases[own]) for fitted, own in split.folds(_FOLDS))
        return
    for fold in range(_FOLDS):
        is_own = np.arange(len(cases)) % _FOLDS == fold
        yield cases[np.flatnonzero(~is_own)], cases[np.flatnonzero(is_own)]


def _usable_inputs(attributes: Attributes, inputs: Indices, outputs: Sequence[Output]) -> Indices:
    """Drop the inputs that no target may read, such as a lone target itself."""
    groups = {attributes.groups[output.attribute] for output in outputs}
    return inputs[attributes.groups[inputs] != groups.pop()] if len(groups) == 1 else inputs


@dataclass(frozen=True, eq=False)
class NetworkShape:
    """The targets of one network, and the size of its hidden layer."""

    outputs: tuple[Output, ...]
    hidden_count: int


def shapes_of(
    features: Features, outputs: Sequence[Output], hidden_ratio: float
) -> list[NetworkShape]:
    """Plan the networks. Raise OperationalError, before any fitting, if they are too large."""
    attributes, input_nodes = features.attributes, InputNodes(features)
    hint = f"lower {'HIDDEN_NODE_RATIO, ' if hidden_ratio else ''}{_SIZE_LIMITS}"
    shapes, weight_count = [], 0
    for sharing in _grouped_by_network(features, outputs):
        target = sharing[0].attribute
        input_count = np.count_nonzero(attributes.inputs_for(target)[input_nodes.owners])
        output_count = sum(len(output.node_states) for output in sharing)
        if output_count > MOST_NETWORK_TARGET_STATES:
            raise OperationalError(
                f"{bracket(attributes[target].name)} has {output_count:,} states, "
                f"and this algorithm can predict {MOST_NETWORK_TARGET_STATES:,} at most",
                hint="lower MAXIMUM_STATES, or declare the column CONTINUOUS or DISCRETIZED",
            )
        size = hidden_ratio * math.sqrt(input_count * output_count)
        if size > MOST_HIDDEN_NODES:
            raise OperationalError(
                f"the network for {bracket(attributes[target].name)} would have over "
                f"{MOST_HIDDEN_NODES:,} hidden nodes",
                hint=hint,
            )
        hidden_count = max(1, round(size)) if size else 0
        weight_count += (
            len(input_nodes) * (hidden_count or output_count) + hidden_count * output_count
        )
        if weight_count > MOST_WEIGHTS:
            raise OperationalError(f"the model would have over {MOST_WEIGHTS:,} weights", hint=hint)
        shapes.append(NetworkShape(sharing, hidden_count))
    return shapes


def _grouped_by_network(
    features: Features, outputs: Sequence[Output]
) -> Iterator[tuple[Output, ...]]:
    """Group the outputs. Those that may read every input share networks, and others do not."""
    groups = features.attributes.groups
    read = set(groups[features.inputs].tolist())
    shared: list[Output] = []
    node_count = 0
    for output in outputs:
        if features.attributes.is_input[output.attribute] or groups[output.attribute] in read:
            yield (output,)
            continue
        if shared and node_count + len(output.node_states) > _MOST_SHARED_OUTPUT_NODES:
            yield tuple(shared)
            shared, node_count = [], 0
        shared.append(output)
        node_count += len(output.node_states)
    if shared:
        yield tuple(shared)


@dataclass(frozen=True, eq=False)
class _Fitter:
    """Fits networks to one set of cases, and judges them on another."""

    learnt: EncodedCases
    judged: EncodedCases
    refit: bool
    seed: int
    monitor: Monitor
    both: EncodedCases | None = None  # If given, a network without a hidden layer is refitted too.

    @staticmethod
    def of(
        fitted: Cases,
        held_out: Cases,
        features: Features,
        shapes: Sequence[NetworkShape],
        seed: int,
        monitor: Monitor,
    ) -> "_Fitter":
        refit = any(shape.hidden_count for shape in shapes) and not len(held_out)
        if refit:
            fitted, held_out = _divided(fitted, _held_count(len(fitted), _TRIAL_PERCENTAGE), seed)
        learnt, judged = (_encoded(part, features, shapes) for part in (fitted, held_out))
        return _Fitter(learnt, judged, refit, seed, monitor)

    def refitting(self, both: Cases, shapes: Sequence[NetworkShape]) -> "_Fitter":
        """Return a fitter that makes the same choices, and then fits both sets together."""
        return replace(self, refit=True, both=_encoded(both, self.learnt.features, shapes))

    def fit(self, shape: NetworkShape, most_rounds: int = MOST_ROUNDS) -> Network:
        features, outputs = self.learnt.features, shape.outputs
        if not shape.hidden_count:
            weights = np.hstack(list(ordered_map(self._fit_linear, outputs)))
            return Network(outputs, features.centred(weights), None)
        hidden = HiddenFit(
            features, outputs, shape.hidden_count, self.seed, self.monitor, most_rounds
        )
        first, second = hidden.layers(*self._examples(outputs), self.refit)
        return Network(outputs, features.centred(first), second)

    def _fit_linear(self, output: Output) -> Floats:
        allowed = self.learnt.features.allowed_for(output.attribute)
        both = Examples(self.both, [output], self.monitor) if self.both else None
        return fit_linear(*self._examples([output]), output, allowed, self.monitor, both)

    def _examples(self, outputs: Sequence[Output]) -> tuple[Examples, Examples]:
        learnt, judged = (
            Examples(each, outputs, self.monitor) for each in (self.learnt, self.judged)
        )
        return learnt, judged


def _encoded(cases: Cases, features: Features, shapes: Sequence[NetworkShape]) -> EncodedCases:
    widest = max((sum(output.width for output in shape.outputs) for shape in shapes), default=1)
    return EncodedCases(cases, features, widest)


class NetworkTrial(NamedTuple):
    """A network's scores for cases that it had not seen, beside their answers."""

    scores: Floats  # [case, score]
    answers: Floats  # [case, output]
    case_weights: Floats

    @staticmethod
    def of(network: Network, features: Features, cases: Cases, monitor: Monitor) -> "NetworkTrial":
        def of_block(block: Block) -> NetworkTrial:
            answers = np.column_stack([output.answers(block) for output in network.outputs])
            case_weights = weighed(np.ones(len(block)), block.weights)
            return NetworkTrial(network.scores(features, block), answers, case_weights)

        return NetworkTrial.joined(
            list(cases[:_MOST_TRIAL_CASES].map(of_block, monitor, "measuring errors"))
        )

    @staticmethod
    def joined(trials: Sequence["NetworkTrial"]) -> "NetworkTrial":
        return NetworkTrial(*map(np.concatenate, zip(*trials, strict=True)))


def shrunk_to_baseline(network: Network, trial: NetworkTrial) -> Network:
    """Return the network with its scores moved towards the baseline, where that clearly helps.

    Each estimate also gets the mean squared error that it then has in the trial.
    """
    is_hidden = network.second_layer is not None
    layer = (network.first_layer.T if network.second_layer is None else network.second_layer).copy()
    outputs = []
    for output, answers in zip(network.outputs, trial.answers.T, strict=True):
        columns = network.columns[output.attribute]
        share, tried = _best_share(output, trial.scores[:, columns], answers, trial.case_weights)
        if share < 1:
            layer[columns] *= share
            layer[columns, -1 if is_hidden else 0] += (1 - share) * output.baseline
        outputs.append(tried)
    if is_hidden:
        return Network(tuple(outputs), network.first_layer, layer)
    return Network(tuple(outputs), np.ascontiguousarray(layer.T), None)


def _best_share(
    output: Output, scores: Floats, answers: Floats, case_weights: Floats
) -> tuple[float, Output]:
    def loss(share: float) -> float:
        shrunk = output.baseline + share * (scores - output.baseline)
        return output.loss(shrunk, answers, case_weights)[0]

    # The loss is convex in the share, so the search ends when it first rises.
    losses = [loss(1.0)]
    for share in _SHARES[1:].tolist():
        if (next_loss := loss(share)) >= losses[-1]:
            break
        losses.append(next_loss)
    best = len(losses) - 1 if losses[-1] < losses[0] - _CLEAR_GAIN else 0
    if isinstance(output, NumberOutput) and (count := weight_of(~np.isnan(answers), case_weights)):
        # Few errors tell their own size only roughly: this is the variance of Student's t.
        output = replace(output, unexplained=2 * losses[best] / max(count - 3, 1))
    return float(_SHARES[best]), output


def _with_errors(
    network: Network, features: Features, choices: Sequence[Cases], monitor: Monitor
) -> Network:
    """Give each estimate its mean squared error on the first of `choices` that has its values."""
    estimates = [output for output in network.outputs if isinstance(output, NumberOutput)]

    def sums(block: Block) -> Floats:
        answers = np.array([estimate.answers(block) for estimate in estimates])
        columns = [network.columns[estimate.attribute].start for estimate in estimates]
        squares = (network.scores(features, block).T[columns] - answers) ** 2
        counts = weighed(~np.isnan(squares), block.weights).sum(axis=1)
        return np.array([np.nansum(weighed(squares, block.weights), axis=1), counts])

    measured: dict[Output, Output] = {}
    for cases in choices:
        if len(measured) < len(estimates) and len(cases):
            parts = list(cases.map(sums, monitor, "measuring errors", _MEASURED_AT_ONCE))
            for estimate, (total, count) in zip(estimates, np.sum(parts, axis=0).T, strict=True):
                if count and estimate not in measured:
                    measured[estimate] = replace(estimate, unexplained=float(total / count))
    return replace(network, outputs=tuple(measured.get(each, each) for each in network.outputs))


def _with_error_slopes(
    network: Network, features: Features, cases: Cases, monitor: Monitor
) -> Network:
    """Give each estimate the way in which its errors grow."""
    estimates = [output for output in network.outputs if isinstance(output, NumberOutput)]

    def estimate(block: Block) -> list[Floats]:
        scores = network.scores(features, block)
        return [own.estimates(scores[:, network.columns[own.attribute]]) for own in estimates]

    error_slopes = fit_error_slopes(cases, [own.attribute for own in estimates], estimate, monitor)
    widened: dict[Output, Output] = {
        own: replace(own, error_slope=error_slope)
        for own, error_slope in zip(estimates, error_slopes, strict=True)
    }
    return replace(network, outputs=tuple(widened.get(own, own) for own in network.outputs))
