"""Measuring how much a classifier's inputs repeat each other, which makes it overconfident."""

import numpy as np

from dmxlite.algorithms.bayes.classifier import (
    Classifier,
    WeightSums,
    evidence_share,
    log_likelihoods,
)
from dmxlite.algorithms.discounting import best_discount
from dmxlite.cases.arrays import Floats
from dmxlite.cases.blocks import Block, Cases, take_cases

_MOST_CASES = 2**12
_MOST_CELLS = 2**20
_MOST_LOG_ODDS = 650.0  # Their odds still add up without overflow.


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
    if len(states) < 2 or len(classifier.inputs) < 2:
        return 0.0
    places = np.full(len(totals), -1)
    places[states] = np.arange(len(states))
    own = places.take(block.states_of(target))
    cases = np.flatnonzero(own >= 0)[: _MOST_CELLS // len(states)]
    if len(cases) < len(block):
        block, own = take_cases(block, cases), own[cases]
    # Rows for every state as the counts stand, then for each with one of its cases left out.
    rows, left_out = np.tile(states, 2), np.arange(2).repeat(len(states))[:, None]
    add_up = WeightSums(
        attributes, classifier, log_likelihoods(attributes, classifier, rows, left_out)
    )
    sums, input_counts = add_up(block), add_up.input_counts(block)
    # Everything is taken against the case's own state, whose log odds are then 0.
    own_sums = sums[own + len(states), np.arange(len(own))]
    others = np.arange(len(states) - 1)[:, None]
    others = others + (others >= own)  # [other state, case]
    evidence = sums[others, np.arange(len(own))] - own_sums
    priors = np.log(totals[states]).take(others) - np.log(totals[states] - 1).take(own)
    if input_counts.min() == input_counts.max():
        input_counts = input_counts[:1]

    def overlap_at(discount: float) -> float:
        """With every input present, equal steps of the discount take off equal shares."""
        return discount / (len(classifier.inputs) * (1 - discount) + discount)

    def log_likelihood(discount: float) -> float:
        logs: Floats = priors + evidence * evidence_share(overlap_at(discount), input_counts)
        odds = np.exp(np.minimum(logs, _MOST_LOG_ODDS, out=logs), out=logs)
        return -float(np.log(1 + odds.sum(axis=0)).sum())

    return overlap_at(best_discount(log_likelihood))
