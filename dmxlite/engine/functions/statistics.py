"""The functions that describe the prediction of a plain column.

They are PredictProbability and the other statistics, PredictHistogram, PredictNodeId, and RangeMin
and its kin. Each asks a `Target` for its column.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from functools import partial

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.model import Predictor
from dmxlite.algorithms.predictions import Prediction, adjust, given_known, marginal_prediction
from dmxlite.algorithms.thresholds import predicted_states
from dmxlite.cases.attributes import UNSEEN, Existence, Field, Numbers, SequenceField, TableField
from dmxlite.cases.schema import DataType, ModelTable, Scalar, Threshold, state_key
from dmxlite.cases.store import count_capped, from_numbers
from dmxlite.common.arrays import Floats, Indices
from dmxlite.engine.binder.functions import (
    ASKING_A_TREE,
    FunctionCall,
    function,
    option_of,
    scores_cases,
    without_predict,
)
from dmxlite.engine.evaluator.frames import Frame, TableColumn
from dmxlite.engine.evaluator.values import Bound, Constant, Heading, TableType, equal_tables
from dmxlite.engine.functions.clusters import (
    MEMBERSHIPS,
    cluster_probability,
    clusters_of,
    is_cluster,
)
from dmxlite.engine.query.batches import PredictionBatch, predicted
from dmxlite.engine.query.prediction_scope import prediction_scope
from dmxlite.engine.query.states import RANGE_FUNCTIONS, bucket_ranges, require_state, with_ranges
from dmxlite.errors import BindError, bracket
from dmxlite.syntax import nodes

NULL_OPTIONS = ("EXCLUDE_NULL", "INCLUDE_NULL")
_ALWAYS_ZERO = ("$PROBABILITYVARIANCE", "$PROBABILITYSTDEV")


class Statistic(Enum):
    """A number that describes a predicted state. Its value is the name of its histogram column."""

    SUPPORT = "$SUPPORT"
    PROBABILITY = "$PROBABILITY"
    ADJUSTED = "$ADJUSTEDPROBABILITY"
    VARIANCE = "$VARIANCE"
    STDEV = "$STDEV"

    @property
    def heading(self) -> Heading:
        """Its column in a histogram."""
        return Heading(self.value, DataType.DOUBLE)


STATISTIC_FUNCTIONS = {
    "PredictSupport": Statistic.SUPPORT,
    "PredictProbability": Statistic.PROBABILITY,
    "PredictAdjustedProbability": Statistic.ADJUSTED,
    "PredictVariance": Statistic.VARIANCE,
    "PredictStdev": Statistic.STDEV,
}


@dataclass(frozen=True, eq=False)
class Target:
    """An attribute that a query predicts, with the columns that it gives for a batch of cases."""

    model: Predictor
    index: int
    field: Field
    threshold: Threshold | None = None
    if_known: bool = False  # Its probabilities are given that it is known.

    def prediction(self, batch: PredictionBatch) -> Prediction:
        """Return the model's prediction, or the marginals if the model does not predict the
        attribute.
        """
        attributes = self.model.attributes
        if self.field.is_target:
            prediction = batch.prediction(self.model, self.index)
        else:
            prediction = marginal_prediction(attributes, self.index, len(batch.block))
        return given_known(prediction, attributes, self.index) if self.if_known else prediction

    def states(self, batch: PredictionBatch, with_missing: bool = False) -> Indices:
        """Return the code of each case's predicted state. Missing can win only `with_missing`."""
        prediction = (replace(self, if_known=False) if self.if_known else self).prediction(batch)
        asked = self.model.attributes, self.index, self.threshold, with_missing
        question = "states", self.index, with_missing
        return np.asarray(batch.once(question, lambda _: predicted_states(prediction, *asked)))

    def value(self, batch: PredictionBatch, with_missing: bool = False) -> pa.Array:
        """Return each case's predicted state or its estimate, in the column's own type."""
        prediction = self.prediction(batch)
        if prediction.mean is not None and not with_missing:
            return from_numbers(self._means(batch), self.field.coding.data_type)
        return self._shown(batch, self.states(batch, with_missing), None)

    def statistic(
        self,
        batch: PredictionBatch,
        statistic: Statistic,
        states: Indices,
        cases: Indices | None = None,
    ) -> pa.Array:
        """Return a statistic for pairs of a case and a state. An unseen state gives 0.

        Without `cases`, there is one state for each case of the batch.
        """
        prediction = self.prediction(batch)
        if UNSEEN not in (states if states.strides[0] else states[:1]):
            return pa.array(self._statistic(prediction, statistic, states, cases))
        values = self._statistic(prediction, statistic, np.maximum(states, 0), cases)
        return pa.array(np.where(states == UNSEEN, 0.0, values))

    def of_predicted(
        self, batch: PredictionBatch, statistic: Statistic, with_missing: bool = False
    ) -> pa.Array:
        """Return a statistic of each case's predicted state."""
        return self.statistic(batch, statistic, self.states(batch, with_missing))

    def bucket_range(self, batch: PredictionBatch, part: int) -> pa.Array:
        """Return the lower bound (part 0), midpoint (1) or upper bound (2) of each predicted
        bucket.
        """
        return bucket_ranges(self.field.coding)[part].take(self.states(batch))

    def statistic_of(self, statistic: Statistic, state: Bound) -> Bound:
        """Make the expression for a statistic of `state`, which may differ from row to row."""

        def evaluate(frame: Frame) -> pa.Array:
            states, cases = codes_of(state, frame, self.code), frame.outermost
            return self.statistic(cases.subject_as(PredictionBatch), statistic, states, cases.rows)

        return Bound(DataType.DOUBLE, evaluate)

    def code(self, state: Scalar) -> int:
        """Return the code of a state that a query names."""
        coding = self.field.coding
        if isinstance(coding, Existence):
            return 0 if state is None or state_key(state) == "missing" else 1
        return 0 if isinstance(coding, Numbers) else coding.code(state)

    def node_ids(self, batch: PredictionBatch) -> pa.Array:
        """Return the id of the node behind each case's prediction, or NULL if there is none."""
        prediction = self.prediction(batch)
        if prediction.node_ids is None:
            return pa.nulls(len(batch.block), pa.string())
        ids = prediction.node_ids()
        return ids if prediction.outcomes is None else ids.take(prediction.outcomes)

    def histogram_type(self, name: str) -> TableType:
        """Return the columns of PredictHistogram.

        The first, which lists the states, is called `name`.
        """
        columns = (
            Heading(name, self.field.coding.data_type),
            *(statistic.heading for statistic in Statistic),
        )
        hidden = tuple(Heading(each, DataType.DOUBLE) for each in _ALWAYS_ZERO)
        table = TableType(columns, hidden)
        for function_name, statistic in STATISTIC_FUNCTIONS.items():
            table = table.answering(function_name, name, statistic.heading)
        return with_ranges(table, self.field.coding)

    def histogram(self, batch: PredictionBatch) -> TableColumn:
        """Return a table for each case: the states by falling probability, then Missing."""
        prediction = self.prediction(batch)
        case_count, state_count = len(batch.block), prediction.probability.shape[1]
        states = prediction.per_case(ranked_states).ravel()
        cases = np.repeat(np.arange(case_count), state_count)

        def load(position: int) -> pa.Array:
            if position == 0:
                return self._shown(batch, states, cases)
            if position <= len(Statistic):
                return self.statistic(batch, list(Statistic)[position - 1], states, cases)
            if (position := position - 1 - len(Statistic) - len(_ALWAYS_ZERO)) >= 0:
                return bucket_ranges(self.field.coding)[position].take(states)
            return pa.array(np.zeros(len(states)))

        return equal_tables(state_count, case_count, load)

    def _means(self, batch: PredictionBatch) -> Floats:
        """Return the estimates, with one notice of those that the column's type cannot hold."""
        means, data_type = self.prediction(batch).mean, self.field.coding.data_type
        assert means is not None
        name, monitor = self.field.name, batch.monitor
        batch.once(("capped", self.index), lambda _: count_capped(means, data_type, name, monitor))
        return means

    def _shown(self, batch: PredictionBatch, states: Indices, cases: Indices | None) -> pa.Array:
        coding = self.field.coding
        if not isinstance(coding, Numbers):
            return coding.shown.take(states)
        means = self._means(batch) if cases is None else self._means(batch)[cases]
        return from_numbers(np.where(states > 0, means, np.nan), coding.data_type)

    def _statistic(
        self, prediction: Prediction, statistic: Statistic, states: Indices, cases: Indices | None
    ) -> Floats:
        match statistic:
            case Statistic.SUPPORT:
                return prediction.at(prediction.support, states, cases)
            case Statistic.PROBABILITY:
                return prediction.at(prediction.probability, states, cases)
            case Statistic.ADJUSTED if prediction.adjusted is not None:
                return prediction.at(prediction.adjusted, states, cases)
            case Statistic.ADJUSTED:
                attributes = self.model.attributes
                shares = attributes.counts_of(self.index) / attributes.marginals.case_count
                return adjust(prediction.at(prediction.probability, states, cases), shares[states])
        if prediction.variance is None:
            return np.zeros(len(states))
        variances = prediction.variance if cases is None else prediction.variance[cases]
        variances = np.where(states > 0, variances, 0.0)
        return variances if statistic is Statistic.VARIANCE else np.sqrt(variances)


@function(
    "PredictHistogram",
    "column | Cluster()",
    "Each state or cluster with its statistics, likeliest first.",
    example="PredictHistogram(Bought)",
    query=ASKING_A_TREE,
    gives_table=True,
    applies_to=scores_cases,
)
def _predict_histogram(call: FunctionCall) -> Bound:
    if is_cluster(call.arguments[0]):
        return call.per_case(predicted(MEMBERSHIPS, clusters_of(call).histogram))
    target, reference = plain_target(call), without_predict(call.arguments[0])
    assert isinstance(reference, nodes.Reference)
    return call.per_case(
        predicted(target.histogram_type(reference.parts[-1].text), target.histogram)
    )


@function(
    "PredictNodeId",
    "column | Cluster()",
    "The NODE_UNIQUE_NAME of the node that made the prediction.",
    example="PredictNodeId(Bought)",
    query=ASKING_A_TREE,
)
def _predict_node_id(call: FunctionCall) -> Bound:
    ids = (
        clusters_of(call).node_id if is_cluster(call.arguments[0]) else plain_target(call).node_ids
    )
    return call.per_case(predicted(DataType.TEXT, ids))


def _statistic(statistic: Statistic, call: FunctionCall) -> Bound:
    if statistic is Statistic.PROBABILITY and is_cluster(call.arguments[0]):
        if len(call.arguments) > 2:
            raise call.error("nothing can follow a cluster's caption", call.arguments[-1])
        return cluster_probability(call, call.arguments[-1])
    target = plain_target(call)
    rest = list(call.arguments[1:])
    if statistic is Statistic.PROBABILITY and rest and option_of(rest[-1]) == "IF_KNOWN":
        target, rest = replace(target, if_known=True), rest[:-1]
    if len(rest) > 1:
        raise call.error("only IF_KNOWN can follow the state", rest[-1])
    if not rest or option_of(rest[0]) in NULL_OPTIONS:
        of_predicted = partial(
            target.of_predicted, statistic=statistic, with_missing=lets_missing_win(call)
        )
        return call.per_case(predicted(DataType.DOUBLE, of_predicted))
    return target.statistic_of(statistic, bind_state(call, target, rest[0]))


def bind_state(call: FunctionCall, target: Target, node: nodes.Expression) -> Bound:
    """Bind an argument that gives a state. A literal or a parameter must name one that exists."""
    state = call.operand(node)
    coding = target.field.coding
    if isinstance(coding, Numbers) and not state.is_null:
        raise BindError(
            f"{bracket(target.field.name)} is continuous, so it has no states",
            span=state.span,
            hint="use PredictStdev for its spread, or declare it DISCRETIZED",
        )
    typed = state.to(coding.data_type)
    if isinstance(typed, Constant) and typed.value is not None:
        require_state(typed.value, target.field, prediction_scope(call).structure, state.span)
    return typed


def _range(position: int, call: FunctionCall) -> Bound:
    target = plain_target(call)
    coding = target.field.coding
    if not bucket_ranges(coding):
        raise call.error(f"{bracket(target.field.name)} is not discretized", call.arguments[0])
    return call.per_case(predicted(coding.data_type, partial(target.bucket_range, part=position)))


function(
    "PredictProbability",
    "column [, state] [, IF_KNOWN]",
    "The probability of a state: by default the predicted one; NULL asks for Missing. "
    "With IF_KNOWN, it is given that the column is not missing, as in measures and charts.",
    example="PredictProbability(Bought, 1)",
    query=ASKING_A_TREE,
    applies_to=scores_cases,
)(partial(_statistic, Statistic.PROBABILITY))
for _name, _example, _doc in (
    ("PredictAdjustedProbability", "Bought, 1", "The probability, favouring rare states,"),
    ("PredictSupport", "Bought", "The training cases behind the prediction"),
):
    function(
        _name,
        "column [, state]",
        f"{_doc} of a state: by default the predicted one; NULL asks for Missing.",
        example=f"{_name}({_example})",
        query=ASKING_A_TREE,
        applies_to=scores_cases,
    )(partial(_statistic, STATISTIC_FUNCTIONS[_name]))
for _name, _kind in ("PredictVariance", Statistic.VARIANCE), ("PredictStdev", Statistic.STDEV):
    _doc = f"The {_kind.name.lower()} of an estimate; 0 for a discrete column."
    function(_name, "column", _doc, example=f"{_name}(Income)", query=ASKING_A_TREE)(
        partial(_statistic, _kind)
    )
for _position, _part in enumerate(("lower bound", "midpoint", "upper bound")):
    function(
        RANGE_FUNCTIONS[_position],
        "column",
        f"The {_part} of the predicted bucket, or of each listed one.",
        example=f"{RANGE_FUNCTIONS[_position]}(Band)",
        query="SELECT {} AS Age\nFROM DemoBayes NATURAL PREDICTION JOIN (SELECT 0 AS Cars) AS t",
        applies_to=scores_cases,
    )(partial(_range, _position))


def target_of(call: FunctionCall, node: nodes.Expression) -> Target | TableField | SequenceField:
    """Return what the model predicts for the column or nested table that an argument names."""
    scope = prediction_scope(call)
    used = scope.predictable(node)
    attributes = scope.predictor.attributes
    if attributes.sequence and attributes.sequence.name == used.name:
        return attributes.sequence
    if isinstance(used, ModelTable):
        return next(table for table in attributes.tables if table.name == used.name)
    index = [field.name for field in attributes.dense].index(used.name)
    scope.reserve_cells(attributes.dense[index].coding.state_count)
    return Target(scope.predictor, index, attributes.dense[index], used.threshold)


def plain_target(call: FunctionCall) -> Target:
    """Return the predictable column that the first argument names. A nested table is refused."""
    target = target_of(call, without_predict(call.arguments[0]))
    if not isinstance(target, Target):
        ask = "PredictAssociation" if isinstance(target, TableField) else "PredictSequence"
        raise BindError(
            f"{call.function.name} takes a plain column, not the table {bracket(target.name)}",
            span=call.arguments[0].span,
            hint=f"write {ask}({bracket(target.name)}, INCLUDE_STATISTICS)",
        )
    return target


def lets_missing_win(call: FunctionCall) -> bool:
    """Whether INCLUDE_NULL is an option of the call, or of a Predict that is its first argument."""
    first = call.arguments[0]
    arguments = (
        *call.arguments[1:],
        *(first.arguments[1:] if isinstance(first, nodes.Function) else ()),
    )
    return any(option_of(argument) == "INCLUDE_NULL" for argument in arguments)


def ranked_states(probability: Floats) -> Indices:
    """Return each row's states by falling probability, then Missing."""
    order = np.zeros(probability.shape, dtype=np.int64)
    order[:, :-1] = np.argsort(-probability[:, 1:], axis=1, kind="stable") + 1
    return order


def codes_of(values: Bound, frame: Frame, code: Callable[[Scalar], int]) -> Indices:
    """Evaluate an expression, and turn each row's value into a state's code."""
    if isinstance(values, Constant):  # As `broadcast_to` would give it, in a tenth of the time.
        return np.ndarray(frame.length, np.int64, np.array([code(values.value)]), strides=0)
    given = values.array(frame).dictionary_encode(null_encoding="encode")
    codes = np.array([*map(code, given.dictionary.to_pylist())], dtype=np.int64)
    return np.asarray(codes[given.indices.to_numpy()])
