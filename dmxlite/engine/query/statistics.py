"""A model's prediction as columns: the predicted value, its statistics and its histogram."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.model import Predictor
from dmxlite.algorithms.predictions import Prediction, adjust, given_known, marginal_prediction
from dmxlite.cases.attributes import UNSEEN, Buckets, Coding, Existence, Field, Numbers
from dmxlite.cases.schema import DataType, Scalar, state_key
from dmxlite.cases.store import count_capped, from_numbers
from dmxlite.common.arrays import Floats, Indices
from dmxlite.engine.evaluator.frames import Frame, TableColumn
from dmxlite.engine.evaluator.values import Bound, Constant, Heading, TableType, equal_tables
from dmxlite.engine.query.batches import PredictionBatch

RANGE_FUNCTIONS = ("RangeMin", "RangeMid", "RangeMax")
_ALWAYS_ZERO = ("$PROBABILITYVARIANCE", "$PROBABILITYSTDEV")


class Statistic(Enum):
    SUPPORT = "$SUPPORT"
    PROBABILITY = "$PROBABILITY"
    ADJUSTED = "$ADJUSTEDPROBABILITY"
    VARIANCE = "$VARIANCE"
    STDEV = "$STDEV"

    @property
    def heading(self) -> Heading:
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
    """An attribute that a query predicts."""

    model: Predictor
    index: int
    field: Field
    if_known: bool = False  # Its probabilities are given that it is known.

    def prediction(self, scoring: PredictionBatch) -> Prediction:
        attributes = self.model.attributes
        if self.field.is_target:
            prediction = scoring.prediction(self.model, self.index)
        else:
            prediction = marginal_prediction(attributes, self.index, len(scoring.block))
        return given_known(prediction, attributes, self.index) if self.if_known else prediction

    def likeliest(self, scoring: PredictionBatch, with_missing: bool = False) -> Indices:
        prediction = self.prediction(scoring)
        question = "likeliest", self.index, with_missing
        return np.asarray(scoring.once(question, lambda _: prediction.likeliest(with_missing)))

    def value(self, scoring: PredictionBatch, with_missing: bool = False) -> pa.Array:
        prediction = self.prediction(scoring)
        if prediction.mean is not None and not with_missing:
            return from_numbers(self._means(scoring), self.field.coding.data_type)
        return self._shown(scoring, self.likeliest(scoring, with_missing), None)

    def statistic(
        self,
        scoring: PredictionBatch,
        statistic: Statistic,
        states: Indices,
        cases: Indices | None = None,
    ) -> pa.Array:
        """For pairs of a case and a state; `cases` defaults to all. An unseen state gives 0."""
        prediction = self.prediction(scoring)
        if UNSEEN not in (states if states.strides[0] else states[:1]):
            return pa.array(self._statistic(prediction, statistic, states, cases))
        values = self._statistic(prediction, statistic, np.maximum(states, 0), cases)
        return pa.array(np.where(states == UNSEEN, 0.0, values))

    def of_likeliest(
        self, scoring: PredictionBatch, statistic: Statistic, with_missing: bool = False
    ) -> pa.Array:
        return self.statistic(scoring, statistic, self.likeliest(scoring, with_missing))

    def bucket_range(self, scoring: PredictionBatch, part: int) -> pa.Array:
        """One of `bucket_ranges`, for the predicted bucket."""
        return bucket_ranges(self.field.coding)[part].take(self.likeliest(scoring))

    def statistic_of(self, statistic: Statistic, state: Bound) -> Bound:
        """For the state that an expression gives, which may differ from row to row."""

        def evaluate(frame: Frame) -> pa.Array:
            states, cases = codes_of(state, frame, self.code), frame.outermost
            return self.statistic(cases.subject_as(PredictionBatch), statistic, states, cases.rows)

        return Bound(DataType.DOUBLE, evaluate)

    def code(self, state: Scalar) -> int:
        coding = self.field.coding
        if isinstance(coding, Existence):
            return 0 if state is None or state_key(state) == "missing" else 1
        return 0 if isinstance(coding, Numbers) else coding.code(state)

    def node_ids(self, scoring: PredictionBatch) -> pa.Array:
        prediction = self.prediction(scoring)
        if prediction.node_ids is None:
            return pa.nulls(len(scoring.block), pa.string())
        ids = prediction.node_ids()
        return ids if prediction.outcomes is None else ids.take(prediction.outcomes)

    def histogram_type(self, name: str) -> TableType:
        columns = Heading(name, self.field.coding.data_type), *(each.heading for each in Statistic)
        hidden = tuple(Heading(each, DataType.DOUBLE) for each in _ALWAYS_ZERO)
        table = TableType(columns, hidden)
        for function, statistic in STATISTIC_FUNCTIONS.items():
            table = table.answering(function, name, statistic.heading)
        return with_ranges(table, self.field.coding)

    def histogram(self, scoring: PredictionBatch) -> TableColumn:
        """The states by falling probability, then Missing."""
        prediction = self.prediction(scoring)
        case_count, state_count = len(scoring.block), prediction.probability.shape[1]
        states = prediction.per_case(ranked_states).ravel()
        cases = np.repeat(np.arange(case_count), state_count)

        def load(position: int) -> pa.Array:
            if position == 0:
                return self._shown(scoring, states, cases)
            if position <= len(Statistic):
                return self.statistic(scoring, list(Statistic)[position - 1], states, cases)
            if (position := position - 1 - len(Statistic) - len(_ALWAYS_ZERO)) >= 0:
                return bucket_ranges(self.field.coding)[position].take(states)
            return pa.array(np.zeros(len(states)))

        return equal_tables(state_count, case_count, load)

    def _means(self, scoring: PredictionBatch) -> Floats:
        """For showing in the column's own type."""
        means, data_type = self.prediction(scoring).mean, self.field.coding.data_type
        assert means is not None
        name, monitor = self.field.name, scoring.monitor
        scoring.once(
            ("capped", self.index), lambda _: count_capped(means, data_type, name, monitor)
        )
        return means

    def _shown(self, scoring: PredictionBatch, states: Indices, cases: Indices | None) -> pa.Array:
        coding = self.field.coding
        if not isinstance(coding, Numbers):
            return coding.shown.take(states)
        means = self._means(scoring) if cases is None else self._means(scoring)[cases]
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


def ranked_states(probability: Floats) -> Indices:
    """Each row's states by falling probability, then Missing."""
    order = np.zeros(probability.shape, dtype=np.int64)
    order[:, :-1] = np.argsort(-probability[:, 1:], axis=1, kind="stable") + 1
    return order


def codes_of(values: Bound, frame: Frame, code: Callable[[Scalar], int]) -> Indices:
    if isinstance(values, Constant):  # As `broadcast_to` would give it, in a tenth of the time.
        return np.ndarray(frame.length, np.int64, np.array([code(values.value)]), strides=0)
    given = values.array(frame).dictionary_encode(null_encoding="encode")
    codes = np.array([*map(code, given.dictionary.to_pylist())], dtype=np.int64)
    return np.asarray(codes[given.indices.to_numpy()])


def bucket_ranges(coding: Coding) -> tuple[pa.Array, ...]:
    """Each state's lower bound, midpoint and upper bound; a continuous column is one bucket."""
    if isinstance(coding, Numbers):
        coding = Buckets(coding.data_type, (coding.low, coding.high))
    return (coding.lows, coding.shown, coding.highs) if isinstance(coding, Buckets) else ()


def with_ranges(table: TableType, coding: Coding) -> TableType:
    """Add `bucket_ranges` as hidden columns to a table whose first column lists states."""
    for function in RANGE_FUNCTIONS if isinstance(coding, Buckets | Numbers) else ():
        table = table.answering(function, table.columns[0].name, coding.data_type)
    return table
