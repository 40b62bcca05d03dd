"""Recommended items as a nested table."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.model import Predictor
from dmxlite.algorithms.recommendations import ItemRequest, Recommendations
from dmxlite.cases.attributes import Field
from dmxlite.cases.schema import DataType
from dmxlite.common.arrays import owners_of
from dmxlite.engine.evaluator.frames import Frame, TableColumn
from dmxlite.engine.evaluator.values import Heading, TableType
from dmxlite.engine.query.batches import PredictionBatch
from dmxlite.engine.query.statistics import (
    RANGE_FUNCTIONS,
    STATISTIC_FUNCTIONS,
    Statistic,
    Target,
    bucket_ranges,
)

NODE_ID = Heading("$NODEID", DataType.TEXT)
_STATISTICS = (Statistic.SUPPORT, Statistic.PROBABILITY, Statistic.ADJUSTED)
_Ask: TypeAlias = Callable[[Target, PredictionBatch], pa.Array]
_Load: TypeAlias = Callable[[PredictionBatch, Recommendations], pa.Array]


class ItemTable:
    """The key, the other nested columns, and whichever statistics were asked for."""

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
            **{_heading(field): partial(self._each, field, Target.value) for field in fields},
            Statistic.SUPPORT.heading: lambda _, items: pa.array(items.support),
            Statistic.PROBABILITY.heading: lambda _, items: pa.array(items.probability),
            Statistic.ADJUSTED.heading: lambda _, items: pa.array(items.adjusted),
            NODE_ID: lambda _, items: items.node_ids(),
        }
        hidden = [each.heading for each in _STATISTICS if not statistics] + [NODE_ID] * (
            not node_id
        )
        self.type = TableType(
            tuple(each for each in self._loads if each not in hidden), tuple(hidden)
        )
        self.type = self.type.answering("Predict", key.name, key).answering(
            "PredictNodeId", key.name, NODE_ID
        )
        for function, statistic in STATISTIC_FUNCTIONS.items():
            if statistic in _STATISTICS:
                self.type = self.type.answering(function, key.name, statistic.heading)
        for field in fields:
            self._answer_for(field)

    def rows(self, scoring: PredictionBatch) -> TableColumn:
        request, headings = self._request, self.type.columns + self.type.hidden
        items = scoring.once(request, lambda block: self._model.recommend(block, request))
        return TableColumn(
            items.offsets,
            Frame.of(len(items.keys), lambda at: self._loads[headings[at]](scoring, items)),
        )

    def _answer_for(self, field: Field) -> None:
        """Let a sub-select call the prediction functions on a nested column."""
        self.type = self.type.answering("Predict", field.name, _heading(field))
        asks: list[tuple[str, DataType, _Ask]] = [("PredictNodeId", DataType.TEXT, Target.node_ids)]
        for function, statistic in STATISTIC_FUNCTIONS.items():
            asks.append(
                (function, DataType.DOUBLE, partial(Target.of_likeliest, statistic=statistic))
            )
        for part, function in enumerate(RANGE_FUNCTIONS if bucket_ranges(field.coding) else ()):
            asks.append((function, field.coding.data_type, partial(Target.bucket_range, part=part)))
        for function, data_type, ask in asks:
            self.type = self.type.answering(function, field.name, data_type)
            self._loads[self.type.hidden[-1]] = partial(self._each, field, ask, data_type=data_type)

    def _each(
        self,
        field: Field,
        ask: _Ask,
        scoring: PredictionBatch,
        items: Recommendations,
        data_type: DataType | None = None,
    ) -> pa.Array:
        """Each item's own answer, since a nested column is an attribute per key."""
        cases, attributes = owners_of(items.offsets), self._request.table.attributes_of(field)
        order = np.argsort(items.keys, kind="stable")
        keys, starts = np.unique(items.keys[order], return_index=True)
        parts = [pa.array([], (data_type or field.coding.data_type).arrow)]
        for key, rows in zip(keys, np.split(order, starts[1:]), strict=False):
            # A scoring of its own, so that thousands of predictions are not all kept.
            own = PredictionBatch(lambda: scoring.block, scoring.monitor)
            answers = ask(Target(self._model, attributes[key], field), own)
            parts.append(answers.take(cases[rows]))
        return pa.concat_arrays(parts).take(np.argsort(order))


def _heading(field: Field) -> Heading:
    return Heading(field.name, field.coding.data_type)
