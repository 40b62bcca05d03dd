"""The next steps of sequences as a nested table, and a model's sample cases."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.model import Continuation, Sequencer
from dmxlite.cases.attributes import Numbers, SequenceField
from dmxlite.cases.blocks import Block
from dmxlite.cases.schema import DataType
from dmxlite.cases.store import from_numbers
from dmxlite.common.arrays import Floats, Indices, places_in
from dmxlite.engine.evaluator.frames import Frame, TableColumn, Value
from dmxlite.engine.evaluator.queries import Arguments
from dmxlite.engine.evaluator.values import Heading, TableType, equal_tables
from dmxlite.engine.query.batches import PredictionBatch
from dmxlite.engine.query.statistics import Statistic, ranked_states
from dmxlite.runtime.monitor import Monitor

_PROBABILITY = Statistic.PROBABILITY.heading


def step_columns(sequence: SequenceField) -> tuple[Heading, Heading]:
    state = Heading(sequence.field.name, sequence.field.coding.data_type)
    return Heading(sequence.key_name, sequence.key_type), state


@dataclass(frozen=True, eq=False)
class NextSteps:
    model: Sequencer
    sequence: SequenceField
    steps: range  # Counted from 1.
    shows_probability: bool

    @cached_property
    def type(self) -> TableType:
        key, state = step_columns(self.sequence)
        histogram = Heading(f"PredictHistogram({state.name})", TableType((state, _PROBABILITY)))
        columns = Heading("$SEQUENCE", DataType.LONG), key, state, _PROBABILITY, histogram
        shown = columns.index(_PROBABILITY) + self.shows_probability
        return (
            TableType(columns[:shown], columns[shown:])
            .answering("Predict", state.name, state)
            .answering("PredictProbability", state.name, _PROBABILITY)
            .answering("PredictHistogram", state.name, histogram)
        )

    def rows(self, scoring: PredictionBatch) -> TableColumn:
        first, last = self.steps[0], self.steps[-1]
        found: Continuation = scoring.once(
            ("next steps", last), lambda block: self.model.continuation(block, last)
        )
        states = found.states[:, first - 1 :].ravel()
        chances = found.probabilities[:, first - 1 :].reshape(len(states), -1)
        loads = (
            lambda: pa.array(np.tile(np.arange(first, last + 1), len(found.states))),
            lambda: pa.nulls(len(states), self.sequence.key_type.arrow),
            lambda: self.sequence.coding.shown.take(states),
            lambda: pa.array(chances[np.arange(len(states)), states]),
            lambda: self._histograms(chances),
        )
        return equal_tables(len(self.steps), len(found.states), lambda at: loads[at]())

    def _histograms(self, chances: Floats) -> TableColumn:
        """The states by falling probability, then Missing, which is the end."""
        order = ranked_states(chances)
        columns = (
            self.sequence.coding.shown.take(order.ravel()),
            pa.array(np.take_along_axis(chances, order, axis=1).ravel()),
        )
        return equal_tables(chances.shape[1], len(chances), columns.__getitem__)


@dataclass(frozen=True, eq=False)
class DrawnCases:
    """What the keys of a frame of sample cases are functions of."""

    block: Block
    clusters: Indices

    def key(self, data_type: DataType) -> pa.Array:
        return _as_keys(np.arange(len(self.block)), data_type)

    def attribute(self, index: int) -> pa.Array:
        coding = self.block.attributes.dense[index].coding
        if isinstance(coding, Numbers):
            return from_numbers(self.block.numbers_of(index), coding.data_type)
        return coding.shown.take(self.block.states_of(index))

    def steps(self, sequence: SequenceField) -> Value:
        assert self.block.sequences is not None
        offsets, states = self.block.sequences
        places = places_in(offsets)
        columns = _as_keys(places, sequence.key_type), sequence.coding.shown.take(states)
        return TableColumn(offsets, Frame.of(len(states), columns.__getitem__))


def sample_frames(model: Sequencer, monitor: Monitor, arguments: Arguments) -> Iterator[Frame]:
    drawn = DrawnCases(*model.sample_cases(monitor))
    yield Frame.over(len(drawn.block), drawn)


def _as_keys(places: Indices, data_type: DataType) -> pa.Array:
    """Counted from 1. Text is padded, so that it sorts as the numbers do."""
    if data_type is DataType.TEXT:
        return pa.array([f"{place + 1:04}" for place in places.tolist()], pa.string())
    return from_numbers((places + 1).astype(np.float64), data_type)
