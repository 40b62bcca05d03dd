"""Permutation importance: how much worse a model scores once an input is shuffled among cases."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.model import Predictor
from dmxlite.algorithms.predictions import given_known
from dmxlite.cases.attributes import Attributes, TableField
from dmxlite.cases.blocks import Block, Cases, swapped
from dmxlite.cases.fitting import Sample
from dmxlite.cases.hashing import scramble
from dmxlite.cases.weights import weighed
from dmxlite.common.arrays import Floats, Indices, Mask, owners_of, places_in
from dmxlite.errors import bracket
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map
from dmxlite.validation.outcomes import Estimated, Outcomes
from dmxlite.validation.partitions import ModelUnderTest

_MOST_ITEMS = 50
_CELLS_PER_CHUNK = 2**20


class Importance(NamedTuple):
    """How much shuffling one input worsens a measure; None if no case could be scored."""

    attribute: str
    measure: str
    average: float | None
    deviation: float | None  # Of the population.


class ShuffledInput(NamedTuple):
    """The attributes that are shuffled as one: a column, a table, an item or a sequence."""

    name: str
    attributes: Mask
    is_sequence: bool = False


def importances(
    tested: ModelUnderTest,
    sample: Sample,
    outcomes: Outcomes,
    repeats: int,
    most_cases: int,
    monitor: Monitor,
) -> list[Importance]:
    """Shuffle each input `repeats` times, and return them with the most important first.

    `outcomes` are the model's on the sample as it stands. A `most_cases` of 0 is all.
    """
    model, target = tested.model.trained, tested.asked.target
    assert isinstance(model, Predictor)
    index, measure = target.find(model.attributes)[0], tested.asked.deciding_measure
    inputs = list(_inputs(model, index, monitor))
    if not len(outcomes.cases):
        return [Importance(shuffled.name, measure, None, None) for shuffled in inputs]
    random = np.random.default_rng(0)
    cases = replace(sample, rows=outcomes.cases).encoded(model.attributes)
    drawn = random.permutation(_in_order_of_content(cases, outcomes))[: most_cases or None]
    why = f"left out of the importances, which use a random {len(drawn):,}"
    monitor.count(len(cases) - len(drawn), "case", why, loss=None)
    test = _ShuffleTest(model, index, cases[drawn], outcomes.taking(drawn), inputs, monitor)
    rounds = monitor.tracked("shuffling", range(repeats), repeats)
    rises = np.array([test.rises(random.permutation(len(drawn))) for _ in rounds])
    found = zip(inputs, rises.mean(axis=0).tolist(), rises.std(axis=0).tolist(), strict=True)
    ranked = sorted(found, key=lambda each: -each[1])
    return [Importance(shuffled.name, measure, *figures) for shuffled, *figures in ranked]


def _in_order_of_content(cases: Cases, outcomes: Outcomes) -> Indices:
    """Order the cases by what they hold, so that any order of a source gives the same shuffles."""
    answers = outcomes.actual.astype(np.float64)
    hashes = ordered_map(
        lambda chunk: _fingerprints(cases[chunk].block(), answers[chunk]), cases.chunks()
    )
    fingerprints, weights = np.concatenate(list(hashes)), outcomes.weights
    return np.argsort(fingerprints if weights is None else _folded(fingerprints, weights))


def _inputs(model: Predictor, target: int, monitor: Monitor) -> Iterator[ShuffledInput]:
    """Yield what to shuffle.

    Aliases of a column go together, as each would stand in for the other.
    """
    attributes = model.attributes
    allowed, groups = attributes.inputs_for(target), attributes.groups
    dense = np.flatnonzero(allowed[: attributes.dense_count])
    for group in np.unique(groups[dense]):
        names = (attributes[index].name for index in dense[groups[dense] == group])
        yield ShuffledInput(", ".join(names), allowed & (groups == group))
    for table in attributes.tables:
        if (whole := allowed & np.isin(groups, groups[table.first : table.span.stop])).any():
            yield ShuffledInput(table.name, whole)
        for key in _commonest_keys(attributes, table, model.inputs_read(target), monitor):
            row = groups == groups[table.first + key * len(table.fields)]
            yield ShuffledInput(f"{table.name}({table.keys.labels[key + 1]})", allowed & row)
    if attributes.sequence and attributes.sequence.field.is_input:
        yield ShuffledInput(attributes.sequence.name, np.zeros_like(allowed), is_sequence=True)


def _commonest_keys(
    attributes: Attributes, table: TableField, read: Indices, monitor: Monitor
) -> list[int]:
    """Return the commonest of a table's keys that the model reads, numbered from 0."""
    read = read[(read >= table.first) & (read < table.span.stop)]
    absences = attributes.missing_counts[read]
    keys = (read[np.argsort(absences, kind="stable")] - table.first) // len(table.fields)
    distinct = list(dict.fromkeys(keys.tolist()))
    why = f"of {bracket(table.name)} shuffled only with the whole table"
    monitor.count(max(0, len(distinct) - _MOST_ITEMS), "rarer item", why, loss=None)
    return distinct[:_MOST_ITEMS]


@dataclass(frozen=True, eq=False)
class _ShuffleTest:
    """Scores a model on some cases, with one input at a time taken from other cases."""

    model: Predictor
    target: int
    cases: Cases
    outcomes: Outcomes
    inputs: list[ShuffledInput]
    monitor: Monitor

    def rises(self, donors: Indices) -> Floats:
        """Return the rise in the loss as each input in turn is taken from the donors."""
        size = max(1, _CELLS_PER_CHUNK // int(self.model.attributes.state_counts[self.target]))
        parts = ordered_map(lambda chunk: self._sums(chunk, donors), self.cases.chunks(size))
        weights = self.outcomes.weights
        losses = np.sum(list(parts), axis=0) / (
            len(self.cases) if weights is None else weights.sum()
        )
        if isinstance(self.outcomes, Estimated):
            losses = np.sqrt(losses)
        return np.asarray(losses[1:] - losses[0])

    def _sums(self, chunk: slice, donors: Indices) -> list[float]:
        """Return a chunk's loss as it stands, and then with each input shuffled."""
        own, given = self.cases[chunk].block(), self.cases[donors[chunk]].block()
        outcomes = self.outcomes.taking(np.arange(chunk.start, chunk.stop))
        sums, read = [self._loss(own, outcomes)], self.model.inputs_read(self.target)
        for shuffled in self.inputs:
            self.monitor.check()
            if shuffled.is_sequence:
                sums.append(self._loss(replace(own, sequences=given.sequences), outcomes))
            elif shuffled.attributes[read].any():
                sums.append(self._loss(swapped(own, given, shuffled.attributes), outcomes))
            else:
                sums.append(sums[0])
        return sums

    def _loss(self, block: Block, outcomes: Outcomes) -> float:
        prediction = self.model.predict(block, self.target)
        if isinstance(outcomes, Estimated):
            assert prediction.mean is not None
            return float(weighed((prediction.mean - outcomes.actual) ** 2, outcomes.weights).sum())
        prediction = given_known(prediction, self.model.attributes, self.target)
        # A state that the model lacks has no chance, however the inputs are shuffled.
        is_modelled = outcomes.actual < outcomes.possible.stop
        chances = prediction.at(prediction.probability, outcomes.actual * is_modelled)
        log_scores = replace(outcomes, chance_of_actual=chances).log_scores
        return -float(weighed(log_scores, outcomes.weights)[is_modelled].sum())


def _fingerprints(block: Block, answers: Floats) -> NDArray[np.uint64]:
    """Hash all that each case holds, and its answer. The case's key plays no part."""
    hashes = _folded(np.zeros(len(block), dtype=np.uint64), answers)
    for values in *block.codes, *block.numbers:
        hashes = _folded(hashes, values)
    lists = [(block.offsets, block.items, block.values)]
    if block.sequences:
        offsets, states = block.sequences
        lists.append((offsets, states, places_in(offsets).astype(np.float64)))
    for offsets, keys, values in lists:
        np.add.at(hashes, owners_of(offsets), _folded(keys.astype(np.uint64), values))
    return hashes


def _folded(hashes: NDArray[np.uint64], values: Floats) -> NDArray[np.uint64]:
    bits = np.nan_to_num(values + 0.0, nan=np.inf).view(np.uint64)
    return scramble(scramble(hashes + np.uint64(1)) ^ bits)
