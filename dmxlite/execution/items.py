"""Recommended items as a nested table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.model import Predictor
from dmxlite.algorithms.recommendations import ItemRequest, Recommendations
from dmxlite.cases.arrays import owners_of
from dmxlite.cases.attributes import Field
from dmxlite.cases.datatypes import DataType
from dmxlite.execution.frames import Frame, Nested
from dmxlite.execution.joins import Scoring
from dmxlite.execution.statistics import Statistic, Target
from dmxlite.execution.values import Heading, TableType

NODE_ID = Heading("$NODEID", DataType.TEXT)
_STATISTICS = [Statistic.SUPPORT.heading, Statistic.PROBABILITY.heading, Statistic.ADJUSTED.heading]
_PER_ITEM = {
    "PredictSupport": Statistic.SUPPORT.heading,
    "PredictProbability": Statistic.PROBABILITY.heading,
    "PredictAdjustedProbability": Statistic.ADJUSTED.heading,
    "PredictNodeId": NODE_ID,
}


@dataclass(frozen=True, eq=False)
class ItemTable:
    model: Predictor
    request: ItemRequest
    with_statistics: bool
    with_node_id: bool

    @cached_property
    def type(self) -> TableType:
        """The key, the other nested columns, and whichever statistics were asked for."""
        table = self.request.table
        shown = [Heading(table.key_name, table.keys.data_type)]
        shown += [Heading(field.name, field.coding.data_type) for field in self._value_fields]
        hidden: list[Heading] = []
        (shown if self.with_statistics else hidden).extend(_STATISTICS)
        (shown if self.with_node_id else hidden).append(NODE_ID)
        table_type = TableType(tuple(shown), tuple(hidden))
        for function, heading in _PER_ITEM.items():
            table_type = table_type.answering(function, table.key_name, heading)
        for heading in shown[: len(self._value_fields) + 1]:
            table_type = table_type.answering("Predict", heading.name, heading)
        return table_type

    def rows(self, scoring: Scoring) -> Nested:
        request, table_type = self.request, self.type
        items: Recommendations = scoring.once(
            request, lambda block: self.model.recommend(block, request)
        )
        numbers = dict(
            zip(_STATISTICS, (items.support, items.probability, items.adjusted), strict=True)
        )

        def load(position: int) -> pa.Array:
            if position == 0:
                return request.table.keys.shown.take(items.keys + 1)
            if position <= len(self._value_fields):
                return self._values(scoring, items, self._value_fields[position - 1])
            heading = (table_type.columns + table_type.hidden)[position]
            return items.node_ids() if heading == NODE_ID else pa.array(numbers[heading])

        return Nested(items.offsets, Frame.of(len(items.keys), load))

    @property
    def _value_fields(self) -> list[Field]:
        table = self.request.table
        return [field for field in table.fields if field.name != table.key_name]

    def _values(self, scoring: Scoring, items: Recommendations, field: Field) -> pa.Array:
        """Each item's own prediction of a nested column."""
        cases, attributes = owners_of(items.offsets), self.request.table.attributes_of(field)
        order = np.argsort(items.keys, kind="stable")
        keys, starts = np.unique(items.keys[order], return_index=True)
        parts = [pa.array([], field.coding.data_type.arrow)]
        for key, rows in zip(keys, np.split(order, starts[1:]), strict=False):
            # A scoring of its own, so that thousands of predictions are not all kept.
            values = Target(self.model, attributes[key], field).value(
                Scoring(lambda: scoring.block)
            )
            parts.append(values.take(cases[rows]))
        return pa.concat_arrays(parts).take(np.argsort(order))
