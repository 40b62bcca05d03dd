"""Measuring how much a classifier's inputs repeat each other, which makes it overconfident."""

import numpy as np

from dmxlite.algorithms.bayes.classifier import (
    Classifier,
    WeightSums,
    evidence_share,
    log_likelihoods,
    with_counting_row,
)
from dmxlite.algorithms.discounting import best_discount
from dmxlite.cases.arrays import Floats
from dmxlite.cases.blocks import Block, Cases, take_cases

_MOST_CASES = 2**13
_MOST_CELLS = 2**21


def checking_cases(cases: Cases) -> Block:
    """A random sample of the training cases, larger where a target is often unknown."""
    attributes = cases.attributes
    is_target = attributes.is_target[: attributes.dense_count]
    most_blanks = attributes.missing_counts[: attributes.dense_count][is_target].max(initial=0)
    wanted = _MOST_CASES * len(cases) / max(1, len(cases) - most_blanks)
    return cases[: int(min(wanted, max(256, _MOST_CELLS / max(1, len(is_target)))))].block()


def find_overlap(classifier: Classifier, block: Block) -> float:
    """The overlap that best predicts the cases, each from the counts without itself."""
    attributes, target = block.attributes, classifier.target
    totals = attributes.counts_of(target)
    first = 0 if attributes.learns_missing(target) else 1
    # A state's only case has no other to be judged by.
    states = np.flatnonzero(totals[first:] > 1) + first
    actual = block.states_of(target)
    cases = np.flatnonzero(np.isin(actual, states))[: _MOST_CELLS // max(1, len(states))]
    if len(states) < 2 or len(classifier.inputs) < 2 or not len(cases):
        return 0.0
    block, own = take_cases(block, cases), states.searchsorted(actual[cases])
    tables = [log_likelihoods(attributes, classifier, states, left_out) for left_out in (0, 1)]
    sums = WeightSums(attributes, classifier, with_counting_row(np.vstack(tables)))(block)
    input_counts = sums[-1]
    is_own = np.arange(len(states))[:, None] == own
    evidence = np.where(is_own, sums[len(states) : -1], sums[: len(states)])
    # Against the case's own state, whose log odds are then 0.
    evidence -= evidence[own, np.arange(len(own))]
    priors = np.log(totals[states, None] - is_own) - np.log(totals[states[own]] - 1)

    def overlap_at(discount: float) -> float:
        """With every input present, equal steps of the discount take off equal shares."""
        return discount / (len(classifier.inputs) * (1 - discount) + discount)

    def log_likelihood(discount: float) -> float:
        logs: Floats = priors + evidence * evidence_share(overlap_at(discount), input_counts)
        top = logs.max(axis=0)
        return -float((top + np.log(np.exp(logs - top).sum(axis=0))).sum())

    return overlap_at(best_discount(log_likelihood))
