"""PredictSequence: the likeliest next steps of a sequence, as a nested table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.model import Continuation, Sequencer
from dmxlite.cases.attributes import SequenceField
from dmxlite.cases.schema import ContentType, DataType
from dmxlite.common.arrays import Floats
from dmxlite.engine.binder.context import capability, whole_number
from dmxlite.engine.binder.functions import FunctionCall, function, option_of
from dmxlite.engine.evaluator.frames import TableColumn
from dmxlite.engine.evaluator.values import Bound, Heading, TableType, equal_tables
from dmxlite.engine.functions.statistics import Statistic, ranked_states, target_of
from dmxlite.engine.query.batches import PredictionBatch, predicted
from dmxlite.engine.query.prediction_scope import prediction_scope
from dmxlite.engine.query.samples import step_columns
from dmxlite.errors import BindError, did_you_mean
from dmxlite.limits import MOST_STEPS
from dmxlite.syntax import nodes

_PROBABILITY = Statistic.PROBABILITY.heading
_OPTIONS = ("INCLUDE_STATISTICS", "EXCLUSIVE")


@function(
    "PredictSequence",
    "table [, n | first, last] [, INCLUDE_STATISTICS]",
    "The likeliest next n steps of a sequence, or a range of them. In a sub-select, "
    "PredictProbability(column) gives each step's chance, and PredictHistogram(column) "
    "that of every state.",
    example="PredictSequence(Path, 2)",
    query="SELECT {} AS Next\nFROM DemoPaths NATURAL PREDICTION JOIN\n"
    "  (SELECT (SELECT 1 AS Step, 'Road-750' AS Model) AS Path) AS t",
    gives_table=True,
    applies_to=lambda algorithm: ContentType.KEY_SEQUENCE in algorithm.content_types,
)
def predict_sequence(call: FunctionCall) -> Bound:
    """Bind PredictSequence, or Predict of a table that has a KEY SEQUENCE."""
    scope = prediction_scope(call)
    if not isinstance(sequence := target_of(call, call.arguments[0]), SequenceField):
        raise call.error("this is not a nested table with a KEY SEQUENCE", call.arguments[0])
    options: list[str | None] = []
    numbers: list[int] = []
    for argument in call.arguments[1:]:
        if (option := option_of(argument)) in _OPTIONS:
            options.append(option)
        elif option:
            hint = did_you_mean(option, _OPTIONS)
            raise BindError(f"a sequence has no option {option}", span=argument.span, hint=hint)
        elif isinstance(argument, nodes.Literal | nodes.Parameter) and len(numbers) < 2:
            value = scope.context.value(argument)
            numbers.append(whole_number(value, "a step", argument.span, 1, MOST_STEPS))
        else:
            raise call.error("steps are given as one whole number or two", argument)
    first, last = [1, 1, *numbers][-2:]
    if last < first:
        raise call.error("the last step cannot come before the first")
    model = capability(scope.model, Sequencer, "predicting a sequence", scope.span)
    scope.reserve_cells(max(last * sequence.coding.state_count, len(model.cluster_ids)))
    steps = NextSteps(model, sequence, range(first, last + 1), "INCLUDE_STATISTICS" in options)
    return call.per_case(predicted(steps.type, steps.rows))


@dataclass(frozen=True, eq=False)
class NextSteps:
    """The table of a sequence's next steps. Hidden columns hold each step's statistics."""

    model: Sequencer
    sequence: SequenceField
    steps: range  # Counted from 1.
    shows_probability: bool

    @cached_property
    def type(self) -> TableType:
        """The table's columns, and the calls that they answer."""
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

    def rows(self, batch: PredictionBatch) -> TableColumn:
        """Return each case's next steps."""
        first, last = self.steps[0], self.steps[-1]
        found: Continuation = batch.once(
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
        return equal_tables(len(self.steps), len(found.states), lambda position: loads[position]())

    def _histograms(self, chances: Floats) -> TableColumn:
        """Return a table for each step: the states by falling probability, then Missing for the
        end.
        """
        order = ranked_states(chances)
        columns = (
            self.sequence.coding.shown.take(order.ravel()),
            pa.array(np.take_along_axis(chances, order, axis=1).ravel()),
        )
        return equal_tables(chances.shape[1], len(chances), columns.__getitem__)
