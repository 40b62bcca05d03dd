"""Training: count each target against its inputs, and keep the inputs that it depends on."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from dmxlite.algorithms.bayes.classifier import Classifier
from dmxlite.algorithms.bayes.counting import StateNumbering, complete, tally
from dmxlite.algorithms.bayes.declaration import BayesParameters
from dmxlite.algorithms.bayes.model import BayesModel
from dmxlite.algorithms.bayes.overconfidence import checking_cases, find_overlap
from dmxlite.algorithms.scores import ScoreMethod, input_gains
from dmxlite.algorithms.selection import Selected, select_attributes
from dmxlite.cases.arrays import Indices
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block, Cases
from dmxlite.errors import DataError, bracket
from dmxlite.limits import MOST_BAYES_COUNTS
from dmxlite.runtime.chunks import Chunks, summed
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

_CELLS_PER_PASS = 2**21
_STAGE = "counting"


def train(cases: Cases, parameters: BayesParameters, monitor: Monitor) -> BayesModel:
    attributes = cases.attributes
    selected = select_attributes(cases, parameters, monitor)
    least_probability = parameters.minimum_dependency_probability
    finish = partial(_classifier, attributes, checking_cases(cases), least_probability, monitor)
    classifiers: list[Classifier] = []
    kept_cells, blocks = 0, cases.spread(monitor)
    for layouts in _passes(attributes, selected):
        is_only_pass = len(layouts) == len(selected.targets)
        tallies = _count(
            blocks, layouts, monitor if is_only_pass else replace(monitor, on_progress=None)
        )
        for classifier in ordered_map(finish, zip(layouts, tallies, strict=True)):
            kept_cells += classifier.counts.size
            _limit_cells(kept_cells, "the model")
            classifiers.append(classifier)
        monitor.progress(_STAGE, len(classifiers) / len(selected.targets))
    return BayesModel(attributes, tuple(classifiers))


def _passes(attributes: Attributes, selected: Selected) -> Iterator[list[StateNumbering]]:
    """As many targets at a time as have room for their tables."""
    layouts: list[StateNumbering] = []
    taken = 0
    for target in selected.targets.tolist():
        inputs = selected.inputs[attributes.inputs_for(target)[selected.inputs]]
        layout = StateNumbering.of(attributes, target, inputs)
        cells = layout.state_count * int(attributes.state_counts[target])
        _limit_cells(cells, bracket(attributes[target].name))
        if layouts and taken + cells > _CELLS_PER_PASS:
            yield layouts
            layouts, taken = [], 0
        layouts.append(layout)
        taken += cells
    if layouts:
        yield layouts


def _limit_cells(cells: int, subject: str) -> None:
    if cells > MOST_BAYES_COUNTS:
        raise DataError(
            f"{subject} needs counts for more than {MOST_BAYES_COUNTS:,} pairs of states",
            hint="lower MAXIMUM_STATES, MAXIMUM_INPUT_ATTRIBUTES or MAXIMUM_OUTPUT_ATTRIBUTES",
        )


def _count(blocks: Chunks[Block], layouts: list[StateNumbering], monitor: Monitor) -> list[Indices]:
    def tally_all(block: Block) -> list[Indices]:
        tallies = []
        for layout in layouts:
            monitor.check()  # With long baskets, a chunk is seconds of work over all targets.
            tallies.append(tally(layout, block))
        return tallies

    return summed(blocks.map(tally_all, monitor, _STAGE))


def _classifier(
    attributes: Attributes,
    sample: Block,
    least_probability: float,
    monitor: Monitor,
    counted: tuple[StateNumbering, Indices],
) -> Classifier:
    layout, tallied = counted
    counts = complete(layout, tallied, attributes)
    scores = input_gains(counts, layout.offsets, ScoreMethod.K2)
    # The score is the log odds of dependence. An input that never varies scores 0, yet has none.
    varies = np.add.reduceat(counts.any(axis=1), layout.offsets[:-1], dtype=np.int64) > 1
    kept = varies * np.exp(-np.logaddexp(0, -scores)) >= least_probability
    target = bracket(attributes[layout.target].column)
    text = f"of {target} left out, below MINIMUM_DEPENDENCY_PROBABILITY"
    monitor.count(np.count_nonzero(~kept), "input", text)
    classifier = Classifier(
        target=layout.target,
        inputs=layout.inputs[kept],
        scores=scores[kept],
        counts=counts[kept.repeat(np.diff(layout.offsets))],
    )
    return replace(classifier, overlap=find_overlap(classifier, sample))
