"""PredictAssociation: the items that a model recommends, as a nested table."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.model import Predictor
from dmxlite.algorithms.recommendations import Candidates, ItemRequest, RankBy, Recommendations
from dmxlite.cases.attributes import Field, SequenceField, TableField
from dmxlite.cases.schema import DataType
from dmxlite.common.arrays import owners_of
from dmxlite.engine.binder.context import whole_number
from dmxlite.engine.binder.functions import (
    FunctionCall,
    function,
    option_of,
    scores_cases,
    without_predict,
)
from dmxlite.engine.evaluator.frames import Frame, TableColumn
from dmxlite.engine.evaluator.values import Bound, Heading, TableType
from dmxlite.engine.functions.sequences import predict_sequence
from dmxlite.engine.functions.statistics import (
    NULL_OPTIONS,
    STATISTIC_FUNCTIONS,
    Statistic,
    Target,
    target_of,
)
from dmxlite.engine.query.batches import PredictionBatch, predicted
from dmxlite.engine.query.prediction_scope import prediction_scope
from dmxlite.engine.query.related import with_related_columns
from dmxlite.engine.query.states import RANGE_FUNCTIONS, bucket_ranges
from dmxlite.errors import BindError, bracket, did_you_mean
from dmxlite.syntax import nodes

_CANDIDATES = {each.value: each for each in Candidates}
_RANKINGS = {each.value: each for each in RankBy}
_TABLE_OPTIONS = (*_CANDIDATES, *_RANKINGS, "INCLUDE_STATISTICS", "INCLUDE_NODE_ID", *NULL_OPTIONS)
NODE_ID = Heading("$NODEID", DataType.TEXT)
_STATISTICS = (Statistic.SUPPORT, Statistic.PROBABILITY, Statistic.ADJUSTED)
_Ask: TypeAlias = Callable[[Target, PredictionBatch], pa.Array]
_Load: TypeAlias = Callable[[PredictionBatch, Recommendations], pa.Array]


@function(
    "PredictAssociation",
    "table [, option ...] [, n]",
    "The n best items of a nested table. Options: EXCLUSIVE, INCLUSIVE or INPUT_ONLY; "
    "INCLUDE_STATISTICS; INCLUDE_NODE_ID; and $PROBABILITY, $ADJUSTEDPROBABILITY or $SUPPORT.",
    example="PredictAssociation(Products, INCLUDE_STATISTICS, 3)",
    query="SELECT {} AS Offers\nFROM DemoBaskets NATURAL PREDICTION JOIN\n"
    "  (SELECT (SELECT 'Road-750' AS Model) AS Products) AS t",
    gives_table=True,
    applies_to=lambda algorithm: algorithm.predicts_tables and scores_cases(algorithm),
)
def predict_association(call: FunctionCall) -> Bound:
    """Bind PredictAssociation, or Predict of a nested table."""
    scope = prediction_scope(call)
    table = target_of(call, without_predict(call.arguments[0]))
    if isinstance(table, SequenceField):
        return predict_sequence(call)
    if not isinstance(table, TableField):
        raise BindError(
            f"{bracket(table.field.name)} is not a nested table",
            span=call.arguments[0].span,
            hint="PredictHistogram ranks the states of a plain column",
        )
    request, options = ItemRequest(table), [option_of(argument) for argument in call.arguments[1:]]
    for argument, option in zip(call.arguments[1:], options, strict=True):
        if isinstance(argument, nodes.Literal | nodes.Parameter) and request.count is None:
            count = whole_number(
                scope.context.value(argument), "the number of items", argument.span
            )
            request = replace(request, count=min(count, len(table.keys.values)))
        elif option in _CANDIDATES:
            request = replace(request, candidates=_CANDIDATES[option])
        elif option in _RANKINGS:
            request = replace(request, ranking=_RANKINGS[option])
        elif option not in _TABLE_OPTIONS:
            raise BindError(
                f"{call.function.name} takes options and one number here",
                span=argument.span,
                hint=did_you_mean(option or "", _TABLE_OPTIONS),
            )
    scope.reserve_cells(scope.predictor.items_held(request))
    items = ItemTable(
        scope.predictor, request, "INCLUDE_STATISTICS" in options, "INCLUDE_NODE_ID" in options
    )
    rows = predicted(items.type, items.rows)
    return call.per_case(with_related_columns(scope.model, scope.structure, table.name, rows))


class ItemTable:
    """The table of recommendations: the key, the other nested columns, and the statistics.

    Statistics that the call did not ask for are hidden columns.
    """

    def __init__(
        self, model: Predictor, request: ItemRequest, statistics: bool, node_id: bool
    ) -> None:
        self._model = model
        self._request = request
        table = request.table
        key = Heading(table.key_name, table.keys.data_type)
        fields = [field for field in table.fields if field.name != table.key_name]
        self._loads: dict[Heading, _Load] = {
            key: lambda _, items: table.keys.shown.take(items.keys + 1),
            **{_heading(field): partial(self._per_item, field, Target.value) for field in fields},
            Statistic.SUPPORT.heading: lambda _, items: pa.array(items.support),
            Statistic.PROBABILITY.heading: lambda _, items: pa.array(items.probability),
            Statistic.ADJUSTED.heading: lambda _, items: pa.array(items.adjusted),
            NODE_ID: lambda _, items: items.node_ids(),
        }
        hidden = [] if statistics else [statistic.heading for statistic in _STATISTICS]
        if not node_id:
            hidden.append(NODE_ID)
        self.type = TableType(
            tuple(each for each in self._loads if each not in hidden), tuple(hidden)
        )
        self.type = self.type.answering("Predict", key.name, key).answering(
            "PredictNodeId", key.name, NODE_ID
        )
        for function_name, statistic in STATISTIC_FUNCTIONS.items():
            if statistic in _STATISTICS:
                self.type = self.type.answering(function_name, key.name, statistic.heading)
        for field in fields:
            self._answer_for(field)

    def rows(self, batch: PredictionBatch) -> TableColumn:
        """Return each case's recommended items."""
        request, headings = self._request, self.type.columns + self.type.hidden
        items = batch.once(request, lambda block: self._model.recommend(block, request))
        return TableColumn(
            items.offsets,
            Frame.of(
                len(items.keys), lambda position: self._loads[headings[position]](batch, items)
            ),
        )

    def _answer_for(self, field: Field) -> None:
        """Let a sub-select call the prediction functions on a nested column."""
        self.type = self.type.answering("Predict", field.name, _heading(field))
        asks: list[tuple[str, DataType, _Ask]] = [("PredictNodeId", DataType.TEXT, Target.node_ids)]
        for function_name, statistic in STATISTIC_FUNCTIONS.items():
            asks.append(
                (function_name, DataType.DOUBLE, partial(Target.of_predicted, statistic=statistic))
            )
        for part, function_name in enumerate(
            RANGE_FUNCTIONS if bucket_ranges(field.coding) else ()
        ):
            asks.append(
                (function_name, field.coding.data_type, partial(Target.bucket_range, part=part))
            )
        for function_name, data_type, ask in asks:
            self.type = self.type.answering(function_name, field.name, data_type)
            self._loads[self.type.hidden[-1]] = partial(
                self._per_item, field, ask, data_type=data_type
            )

    def _per_item(
        self,
        field: Field,
        ask: _Ask,
        batch: PredictionBatch,
        items: Recommendations,
        data_type: DataType | None = None,
    ) -> pa.Array:
        """Return each item's own answer to `ask`, since a nested column has an attribute for each
        key.
        """
        cases, attributes = owners_of(items.offsets), self._request.table.attributes_of(field)
        order = np.argsort(items.keys, kind="stable")
        keys, starts = np.unique(items.keys[order], return_index=True)
        parts = [pa.array([], (data_type or field.coding.data_type).arrow)]
        for key, rows in zip(keys, np.split(order, starts[1:]), strict=False):
            # A batch of its own, so that thousands of predictions are not all kept.
            own = PredictionBatch(lambda: batch.block, batch.monitor)
            answers = ask(Target(self._model, attributes[key], field), own)
            parts.append(answers.take(cases[rows]))
        return pa.concat_arrays(parts).take(np.argsort(order))


def _heading(field: Field) -> Heading:
    return Heading(field.name, field.coding.data_type)
