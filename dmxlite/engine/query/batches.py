"""A prediction join's frames: a source's rows, each also encoded as a case for the model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import chain
from typing import Any

import pyarrow as pa

from dmxlite.algorithms.model import Predictor
from dmxlite.algorithms.predictions import Prediction
from dmxlite.cases.attributes import Attributes, fences_of
from dmxlite.cases.blocks import Block
from dmxlite.cases.encoder import BatchReader, Encoder
from dmxlite.cases.literal_tables import LiteralTables
from dmxlite.cases.literals import LiteralEncoder, Place
from dmxlite.cases.reading import is_modest
from dmxlite.cases.schema import DataType, ModelColumn, ModelTable
from dmxlite.cases.store import NestedRows, SourceColumn, Stored
from dmxlite.engine.evaluator import queries
from dmxlite.engine.evaluator.frames import Frame, Value
from dmxlite.engine.evaluator.grouping import EachFrame
from dmxlite.engine.evaluator.queries import Arguments
from dmxlite.engine.evaluator.rows import WrittenRows, read_mapped, rows_in
from dmxlite.engine.evaluator.values import TableType, from_arrow
from dmxlite.runtime.chunks import Chunks
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Part, Rows

_CELLS_PER_BATCH = 2**22
_DOUBLE = pa.float64()


class PredictionBatch:
    """One batch of cases. What several expressions need is worked out once."""

    def __init__(self, encode: Callable[[], Block], monitor: Monitor) -> None:
        self.monitor = monitor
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
    """A frame's keys are the positions of the source's columns, or functions of the batch."""

    attributes: Attributes
    source: Rows
    table: TableType
    feeds: tuple[
        tuple[ModelColumn | ModelTable, SourceColumn], ...
    ]  # Nested fields go by model name.
    cells_per_case: int  # The widest thing that the query computes; it bounds a batch.
    notices: tuple[str, ...] = ()

    def frames(self, monitor: Monitor, arguments: Arguments, first_row: int = 0) -> Iterator[Frame]:
        for notice in self.notices:
            monitor.notice(notice)
        most_rows = max(1, min(queries.BATCH_ROWS, _CELLS_PER_BATCH // self.cells_per_case))
        if isinstance(source := self.source, WrittenRows):
            for part in source.sliced(most_rows):
                encode = partial(self._written_block, part, arguments, first_row, monitor)
                array = partial(part.array, arguments=arguments)
                yield self._frame(array, PredictionBatch(encode, monitor), len(part))
                first_row += len(part)
            return
        for batch in queries.sliced(source.batches(monitor), most_rows):
            encode = partial(self._block, batch, first_row, monitor)
            yield self._frame(batch.column, PredictionBatch(encode, monitor), len(batch))
            first_row += len(batch)

    def remote_frames(self, monitor: Monitor) -> EachFrame | None:
        """Workers read the parts of the source for themselves, if it can be split."""
        if not (parts := self.source.split()):
            return None
        for notice in self.notices:
            monitor.notice(notice)
        chunks = Chunks.of(parts, monitor.cluster, most_together=1)
        blank = replace(self, source=parts[0].rows, notices=())

        def each_frame(work: Callable[[Frame], Any]) -> Iterator[Any]:
            def of_part(part: Part) -> list[Any]:
                join = replace(blank, source=part.rows)
                return [*map(work, join.frames(monitor, (), part.first_row))]

            return chain.from_iterable(chunks.map(of_part, monitor, "reading rows"))

        return each_frame

    def _frame(
        self, array: Callable[[int], pa.Array], scoring: PredictionBatch, length: int
    ) -> Frame:
        def load(key: int | Callable[[PredictionBatch], Value]) -> Value:
            if isinstance(key, int):
                return from_arrow(array(key), self.table.columns[key])
            return key(scoring)

        return Frame.of(length, load)

    def _block(
        self, batch: pa.RecordBatch, first_row: int, monitor: Monitor, trusting: bool = True
    ) -> Block:
        """One look at all the doubles is quicker than one at each, until it finds a fault."""

        def read(used: ModelColumn | ModelTable, feed: SourceColumn) -> Stored | NestedRows:
            values = batch.column(feed.position)
            if isinstance(used, ModelTable):
                return read_mapped(used, feed, [values], monitor)
            if trusting and used.name in self._unchanged and values.type == _DOUBLE:
                return values
            return self._readers[used.name](values, first_row)

        columns = {used.name: read(used, feed) for used, feed in self.feeds}
        block = Encoder(self.attributes, columns, monitor)(range(len(batch)))
        is_sound = not trusting or is_modest(block.numbers)
        return block if is_sound else self._block(batch, first_row, monitor, trusting=False)

    def _written_block(
        self, source: WrittenRows, arguments: Arguments, first_row: int, monitor: Monitor
    ) -> Block:
        rows = source.rows(arguments)
        if not self._table_feeds:
            return self._literals(rows, first_row, self._without_tables(range(len(rows))), monitor)
        cases = [
            {used.name: rows_in(row[feed.position], arguments) for used, feed in self._table_feeds}
            for row in rows
        ]
        tables = self._usual_tables(cases) or self._tables_block(
            partial(source.array, arguments=arguments), len(rows), monitor
        )
        return self._literals(rows, first_row, tables, monitor)

    def _tables_block(
        self, array: Callable[[int], pa.Array], length: int, monitor: Monitor
    ) -> Block:
        tables = {
            used.name: read_mapped(used, feed, [array(feed.position)], monitor)
            for used, feed in self._table_feeds
        }
        return Encoder(self.attributes, tables, monitor)(range(length))

    @cached_property
    def _unchanged(self) -> set[str]:
        """The columns whose values reach a block as they are, and so can be checked there."""
        return {
            field.name
            for field in self.attributes.continuous
            if field.coding.data_type is DataType.DOUBLE and not fences_of(field.coding)
        }

    @cached_property
    def _readers(self) -> dict[str, BatchReader]:
        columns = (used for used, _ in self.feeds if isinstance(used, ModelColumn))
        return {used.name: BatchReader(used.renamed) for used in columns}

    @cached_property
    def _usual_tables(self) -> LiteralTables:
        blank = self._tables_block(lambda _: pa.nulls(1), 1, Monitor())
        return LiteralTables(blank, {used.name: feed.fields for used, feed in self._table_feeds})

    @cached_property
    def _table_feeds(self) -> list[tuple[ModelTable, SourceColumn]]:
        return [(used, feed) for used, feed in self.feeds if isinstance(used, ModelTable)]

    @cached_property
    def _without_tables(self) -> Callable[[range], Block]:
        return cache(Encoder(self.attributes, {}))

    @cached_property
    def _literals(self) -> LiteralEncoder:
        places = {
            used.name: Place(feed.position, used.renamed)
            for used, feed in self.feeds
            if isinstance(used, ModelColumn)
        }
        return LiteralEncoder(self.attributes, places)
