"""Training Naive Bayes: count each target against its inputs, and keep those that it depends on.

Inputs that repeat each other make a classifier overconfident, so their overlap is measured last.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from dmxlite.algorithms.bayes.classifier import (
    Classifier,
    WeightSums,
    evidence_share,
    log_likelihoods,
)
from dmxlite.algorithms.bayes.declaration import BayesParameters
from dmxlite.algorithms.bayes.kernels import StateNumbering, complete_counts, tally
from dmxlite.algorithms.bayes.model import BayesModel
from dmxlite.algorithms.discounting import best_discount
from dmxlite.algorithms.scores import ScoreMethod, input_gains
from dmxlite.algorithms.selection import Selected, select_attributes
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block, Cases, take_cases
from dmxlite.cases.trials import trial_cases
from dmxlite.cases.weights import weighed
from dmxlite.common.arrays import Floats, Indices
from dmxlite.errors import DataError, bracket
from dmxlite.limits import MOST_BAYES_COUNTS
from dmxlite.runtime.chunks import Chunks, summed
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

_MOST_CASES = 2**12
_MOST_CELLS = 2**20
_MOST_LOG_ODDS = 650.0  # Their odds still add up without overflow.
_CELLS_PER_PASS = 2**21
_STAGE = "counting"


def train(cases: Cases, parameters: BayesParameters, monitor: Monitor) -> BayesModel:
    """Train a classifier for each selected target."""
    selected = select_attributes(cases, parameters, monitor)
    classifiers = _classifiers(cases, selected, parameters, monitor)
    if trial := trial_cases(cases, monitor):
        judged = _classifiers(trial.fitted, selected, parameters, monitor.apart())
        find = partial(_find_overlap, block=trial.judging, is_counted=False)
    else:
        judged, find = classifiers, partial(_find_overlap, block=_overlap_sample(cases))
    pairs = zip(classifiers, ordered_map(find, judged), strict=True)
    return BayesModel(cases.attributes, tuple(replace(own, overlap=found) for own, found in pairs))


def _classifiers(
    cases: Cases, selected: Selected, parameters: BayesParameters, monitor: Monitor
) -> list[Classifier]:
    attributes = cases.attributes
    finish = partial(_classifier, attributes, parameters.minimum_dependency_probability, monitor)
    classifiers: list[Classifier] = []
    kept_cells, blocks = 0, cases.spread(monitor)
    for numberings in _passes(attributes, selected):
        is_only_pass = len(numberings) == len(selected.targets)
        tallies = _count(
            blocks, numberings, monitor if is_only_pass else replace(monitor, on_progress=None)
        )
        for classifier in ordered_map(finish, zip(numberings, tallies, strict=True)):
            kept_cells += classifier.counts.size
            _limit_cells(kept_cells, "the model")
            classifiers.append(classifier)
        monitor.progress(_STAGE, len(classifiers) / len(selected.targets))
    return classifiers


def _passes(attributes: Attributes, selected: Selected) -> Iterator[list[StateNumbering]]:
    """Group the targets so that one pass over the cases can hold a group's tables."""
    numberings: list[StateNumbering] = []
    taken = 0
    for target in selected.targets.tolist():
        inputs = selected.inputs[attributes.inputs_for(target)[selected.inputs]]
        numbering = StateNumbering.of(attributes, target, inputs)
        cells = numbering.state_count * int(attributes.state_counts[target])
        _limit_cells(cells, bracket(attributes[target].name))
        if numberings and taken + cells > _CELLS_PER_PASS:
            yield numberings
            numberings, taken = [], 0
        numberings.append(numbering)
        taken += cells
    if numberings:
        yield numberings


def _limit_cells(cells: int, subject: str) -> None:
    if cells > MOST_BAYES_COUNTS:
        raise DataError(
            f"{subject} needs counts for more than {MOST_BAYES_COUNTS:,} pairs of states",
            hint="lower MAXIMUM_STATES, MAXIMUM_INPUT_ATTRIBUTES or MAXIMUM_OUTPUT_ATTRIBUTES",
        )


def _count(
    blocks: Chunks[Block], numberings: list[StateNumbering], monitor: Monitor
) -> list[Indices | Floats]:
    def tally_all(block: Block) -> list[Indices | Floats]:
        tallies = []
        for numbering in numberings:
            monitor.check()  # With long baskets, a chunk is seconds of work over all targets.
            tallies.append(tally(numbering, block))
        return tallies

    return summed(blocks.map(tally_all, monitor, _STAGE))


def _classifier(
    attributes: Attributes,
    least_probability: float,
    monitor: Monitor,
    counted: tuple[StateNumbering, Indices | Floats],
) -> Classifier:
    """Make a target's classifier from its tallies, without the inputs that say too little."""
    numbering, tallied = counted
    counts = complete_counts(numbering, tallied, attributes)
    scores = input_gains(counts, numbering.offsets, ScoreMethod.K2)
    # The score is the log odds of dependence. An input that never varies scores 0, yet has none.
    varies = np.add.reduceat(counts.any(axis=1), numbering.offsets[:-1], dtype=np.int64) > 1
    kept = varies * np.exp(-np.logaddexp(0, -scores)) >= least_probability
    target = bracket(attributes[numbering.target].column)
    text = f"of {target} left out, below MINIMUM_DEPENDENCY_PROBABILITY"
    monitor.count(np.count_nonzero(~kept), "input", text, loss=None)
    return Classifier(
        target=numbering.target,
        inputs=numbering.inputs[kept],
        scores=scores[kept],
        counts=counts[kept.repeat(np.diff(numbering.offsets))],
    )


def _overlap_sample(cases: Cases) -> Block:
    """Return a random sample of the training cases, larger where a target is often unknown."""
    attributes = cases.attributes
    is_target = attributes.is_target[: attributes.dense_count]
    most_blanks = attributes.missing_counts[: attributes.dense_count][is_target].max(initial=0)
    wanted = _MOST_CASES * len(cases) / max(1, len(cases) - most_blanks)
    return cases[: int(min(wanted, max(256, _MOST_CELLS / max(1, len(is_target)))))].block()


def _find_overlap(classifier: Classifier, block: Block, is_counted: bool = True) -> float:
    """Find the overlap that best predicts the cases, each from the counts without itself.

    `is_counted` says whether the classifier's counts include them.
    """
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
    if not len(cases):
        return 0.0
    if len(cases) < len(block):
        block, own = take_cases(block, cases), own[cases]
    # Rows for every state as the counts stand, then for each with one of its cases left out.
    rows, left_out = np.tile(states, 2), np.repeat([0, int(is_counted)], len(states))[:, None]
    add_up = WeightSums(
        attributes, classifier, log_likelihoods(attributes, classifier, rows, left_out)
    )
    sums, input_counts = add_up(block), add_up.input_counts(block)
    # Everything is taken against the case's own state, whose log odds are then 0.
    own_sums = sums[own + len(states), np.arange(len(own))]
    others = np.arange(len(states) - 1)[:, None]
    others = others + (others >= own)  # [other state, case]
    evidence = sums[others, np.arange(len(own))] - own_sums
    priors = np.log(totals[states]).take(others) - np.log(totals[states] - is_counted).take(own)
    if input_counts.min() == input_counts.max():
        input_counts = input_counts[:1]

    def overlap_at(discount: float) -> float:
        """With every input present, equal steps of the discount take off equal shares."""
        return discount / (len(classifier.inputs) * (1 - discount) + discount)

    def log_likelihood(discount: float) -> float:
        logs: Floats = priors + evidence * evidence_share(overlap_at(discount), input_counts)
        odds = np.exp(np.minimum(logs, _MOST_LOG_ODDS, out=logs), out=logs)
        return -float(weighed(np.log(1 + odds.sum(axis=0)), block.weights).sum())

    return overlap_at(best_discount(log_likelihood))
