"""The next steps of sequences as a nested table, and a model's sample cases."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.model import Continuation, Sequencer
from dmxlite.cases.attributes import SequenceField
from dmxlite.cases.schema import DataType
from dmxlite.common.arrays import Floats
from dmxlite.engine.evaluator.frames import TableColumn
from dmxlite.engine.evaluator.values import Heading, TableType, equal_tables
from dmxlite.engine.query.batches import PredictionBatch
from dmxlite.engine.query.samples import step_columns
from dmxlite.engine.query.statistics import Statistic, ranked_states

_PROBABILITY = Statistic.PROBABILITY.heading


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
