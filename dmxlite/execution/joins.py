"""A prediction join's frames: a source's rows, each also encoded as a case for the model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from dmxlite.algorithms.model import Predictor
from dmxlite.algorithms.predictions import Prediction
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block
from dmxlite.cases.columns import ModelColumn, ModelTable, Table
from dmxlite.cases.encoder import Encoder
from dmxlite.cases.reading import ColumnReader, TableReader, is_modest, read_literals
from dmxlite.cases.store import Feed
from dmxlite.execution import queries
from dmxlite.execution.frames import Frame, Value
from dmxlite.execution.queries import Arguments
from dmxlite.execution.singletons import WrittenRows
from dmxlite.execution.values import TableType, from_arrow
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows

_CELLS_PER_BATCH = 2**22


class Scoring:
    """One batch of cases. What several expressions need is worked out once."""

    def __init__(self, encode: Callable[[], Block]) -> None:
        self._encode = encode
        self._block: Block | None = None
        self._answers: dict[object, Any] = {}

    @property
    def block(self) -> Block:
        if self._block is None:
            self._block = self._encode()
        return self._block

    def once(self, question: object, answer: Callable[[Block], Any]) -> Any:
        if question not in self._answers:
            self._answers[question] = answer(self.block)
        return self._answers[question]

    def prediction(self, model: Predictor, target: int) -> Prediction:
        prediction: Prediction = self.once(target, lambda block: model.predict(block, target))
        return prediction


@dataclass(frozen=True)
class Join:
    """A frame's keys are the positions of the source's columns, or functions of a `Scoring`."""

    attributes: Attributes
    source: Rows
    table: TableType
    feeds: tuple[tuple[ModelColumn | ModelTable, Feed], ...]  # Nested fields go by model name.
    cells_per_case: int  # The widest thing that the query computes; it bounds a batch.
    notices: tuple[str, ...] = ()

    def frames(self, monitor: Monitor, arguments: Arguments) -> Iterator[Frame]:
        for notice in self.notices:
            monitor.notice(notice)
        if isinstance(source := self.source, WrittenRows):
            array = partial(source.array, arguments=arguments)
            values = partial(source.values, arguments=arguments)
            yield self._frame(array, values, range(len(source)), monitor)
            return
        most_rows = max(1, min(queries.BATCH_ROWS, _CELLS_PER_BATCH // self.cells_per_case))
        first_row = 0
        for batch in queries.sliced(source.batches(monitor), most_rows):
            yield self._frame(batch.column, None, range(first_row, first_row + len(batch)), monitor)
            first_row += len(batch)

    def _frame(
        self,
        array: Callable[[int], pa.Array],
        literals: Callable[[int], list[Any]] | None,
        rows: range,
        monitor: Monitor,
    ) -> Frame:
        def read(column: ModelColumn | ModelTable, feed: Feed, trusting: bool) -> Any:
            if isinstance(column, ModelTable):
                rows_reader = table_reader(column, feed)
                rows_reader.add(array(feed.position))
                return rows_reader.finish(monitor)
            if literals:
                return read_literals(literals(feed.position), column.renamed)
            values = array(feed.position)
            if trusting and column.column.is_continuous_double and values.type == pa.float64():
                return values
            return ColumnReader(column.renamed, first_row=rows.start).only_batch(values)

        def encode(trusting: bool = True) -> Block:
            """One look at all the doubles is quicker than one at each, until it finds a fault."""
            columns = {column.name: read(column, feed, trusting) for column, feed in self.feeds}
            block = Encoder(self.attributes, columns, monitor)(range(len(rows)))
            is_sound = literals or not trusting or is_modest(block.numbers)
            return block if is_sound else encode(trusting=False)

        scoring = Scoring(encode)

        def load(key: int | Callable[[Scoring], Value]) -> Value:
            if isinstance(key, int):
                return from_arrow(array(key), self.table.columns[key])
            return key(scoring)

        return Frame.of(len(rows), load)


def table_reader(table: ModelTable, feed: Feed) -> TableReader:
    """Reads the mapped columns only, under the model's names."""
    mapped = tuple(each.renamed for each in table.columns if each.name in feed.fields)
    return TableReader(Table(table.name, mapped), feed.fields)
