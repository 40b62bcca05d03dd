"""What a model knows of one target, and the posterior that follows from it."""

from dataclasses import dataclass

import numpy as np

from dmxlite.algorithms.bayes.kernels import StateNumbering, add_weights, count_known
from dmxlite.cases.attributes import Attributes, Existence
from dmxlite.cases.blocks import Block
from dmxlite.common.arrays import Codes, Floats, Indices, Mask, owners_of

# Weights gathered at a time: few enough to stay in the processor's cache.
_PIECE = 2**16


@dataclass(frozen=True, eq=False, kw_only=True)
class Classifier:
    """One target's counts against the states of the inputs that it depends on."""

    target: int
    inputs: Indices
    scores: Floats  # Per input.
    counts: Floats  # [state of an input, state of the target], input by input.
    overlap: float = 0.0  # How far the inputs repeat each other: 0 is not at all, and 1 wholly.

    @property
    def node_id(self) -> str:
        """The id of the target's node in the content."""
        return f"1{self.target:08x}"


class Evidence:
    """A classifier's counts as logarithms, over the target's states that training saw."""

    def __init__(self, attributes: Attributes, classifier: Classifier) -> None:
        totals = attributes.counts_of(classifier.target)
        self._state_count, self._seen = len(totals), np.flatnonzero(totals)
        self._prior, self._overlap = np.log(totals[self._seen]), classifier.overlap
        weights = log_likelihoods(attributes, classifier, self._seen)
        self._sums = WeightSums(attributes, classifier, weights)

    def posterior(self, block: Block) -> Floats:
        """Return the probability of each of the target's states, as [case, state]."""
        if self._overlap:
            logs = self._sums(block)
            logs[1:] *= evidence_share(self._overlap, self._sums.input_counts(block))
            logs += self._prior[:, None]
        else:
            logs = self._sums(block, self._prior)
        logs -= logs.max(axis=0)
        odds = np.exp(logs, out=logs)
        odds /= odds.sum(axis=0)
        posterior = np.zeros((self._state_count, len(block)))
        posterior[self._seen] = odds
        return posterior.T

    def terms(self, states: Indices, block: Block, contrast: Floats) -> tuple[float, Floats]:
        """Split a weighted sum of the log posteriors into the prior's part and the inputs'.

        `contrast` has the weights. The inputs' part is [input, case].
        """
        terms = self._sums.terms(states, block.supplied, contrast)
        shares = evidence_share(self._overlap, self._sums.input_counts(block))
        return float(contrast @ self._prior), terms * shares


class WeightSums:
    """Adds up, for each case, the weights of the states that its inputs are in.

    Missing counts only for an input that records existence, and only if the query maps it.
    Such an input's weights are relative to Missing, so that an absent nested row costs no work.
    All rows of weights are relative to the first, whose own are therefore 0.
    """

    def __init__(self, attributes: Attributes, classifier: Classifier, weights: Floats) -> None:
        """`weights` is [row, state of an input]."""
        self._numbering = numbering = StateNumbering.of(
            attributes, classifier.target, classifier.inputs
        )
        owners, missing = owners_of(numbering.offsets), numbering.offsets[:-1]
        weights = weights - weights[0]
        by_existence = np.ones(len(numbering.inputs), dtype=np.bool_)
        by_existence[: numbering.dense_count] = [
            isinstance(attributes.dense[index].coding, Existence)
            for index in numbering.dense_inputs
        ]
        self._by_existence, self._by_value = (
            numbering.inputs[by_existence],
            numbering.inputs[~by_existence],
        )
        self._if_absent = weights[:, missing] * by_existence
        self._weights = np.ascontiguousarray(weights - self._if_absent[:, owners])
        self._weights[:, missing] = 0

    def __call__(self, block: Block, starts: Floats | float = 0.0) -> Floats:
        """Return the sums as [row, case], each row counted from its start."""
        numbering = self._numbering
        supplied = block.supplied.take(numbering.inputs)
        logs = np.empty((len(self._weights), len(block)))
        logs[:] = (starts + self._if_absent.sum(axis=1, where=supplied))[:, None]
        add_weights(
            block.codes, numbering.dense_inputs, numbering.offsets, self._weights[1:], logs[1:]
        )
        if numbering.has_nested:
            self._add_nested_logs(block, logs)
        return logs

    def input_counts(self, block: Block) -> Codes:
        """Return how many inputs count for each case."""
        always = np.count_nonzero(block.supplied.take(self._by_existence))
        counts = np.full(len(block), always, dtype=np.int32)
        count_known(block.codes, self._by_value, counts)
        return counts

    def terms(self, states: Indices, supplied: Mask, contrast: Floats) -> Floats:
        """Return each input's part in a weighted sum of the rows, as [input, case]."""
        numbering = self._numbering
        if_absent = contrast @ self._if_absent * supplied.take(numbering.inputs)
        terms = (contrast @ self._weights).take(states + numbering.offsets[:-1, None])
        return np.asarray(terms + if_absent[:, None])

    def _add_nested_logs(self, block: Block, logs: Floats) -> None:
        states, holders = self._numbering.nested_states(block, range(len(block)))
        starts = np.flatnonzero(np.diff(holders, prepend=-1))
        step = max(1, _PIECE // max(1, len(states)))
        for start in range(1, len(logs), step):
            weights = self._weights[start : start + step].take(states, axis=1)
            logs[start : start + step, holders[starts]] += np.add.reduceat(weights, starts, axis=1)


def log_likelihoods(
    attributes: Attributes, classifier: Classifier, states: Indices, left_out: Indices | int = 0
) -> Floats:
    """Return ln P(input's state | target's state), as [one of `states`, state of an input].

    `left_out` cases are taken off each count.
    """
    sizes = attributes.state_counts[classifier.inputs]
    totals = attributes.counts_of(classifier.target)[states, None] - left_out
    counts = np.maximum(classifier.counts.T[states] - left_out, 0)
    return np.asarray(np.log((counts + 1) / (totals + sizes.repeat(sizes))))


def evidence_share(overlap: float, input_counts: Codes) -> Floats:
    """Return the share of each case's evidence that counts, given how far its inputs overlap.

    A lone input repeats no other, and counts in full.
    """
    return np.asarray(1 / (1 + overlap * np.maximum(input_counts - 1, 0)))
