"""The plan of a prediction join: a source's rows, cut into batches that a model is asked about."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from threading import Lock
from typing import TypeVar, cast

import pyarrow as pa

from dmxlite.algorithms.model import Predictor
from dmxlite.algorithms.predictions import Prediction
from dmxlite.cases.blocks import Block
from dmxlite.engine.evaluator import queries
from dmxlite.engine.evaluator.frames import Frame, Value
from dmxlite.engine.evaluator.queries import Arguments, FrameSource
from dmxlite.engine.evaluator.values import Bound, TableType, Type, computed, frame_of
from dmxlite.engine.evaluator.written import WrittenRows
from dmxlite.engine.query.encoding import JoinEncoder
from dmxlite.engine.query.mapping import NONE_UNMAPPED, Unmapped
from dmxlite.runtime.chunks import Chunks
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows, RowsPart

_CELLS_PER_BATCH = 2**22
# Many columns take long to set up, so one more part of a batch shares that for each so many.
_COLUMNS_PER_PART = 32
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Join(FrameSource):
    """Gives frames whose columns are the source's, and whose subject is a `PredictionBatch`."""

    source: Rows
    table: TableType  # The source's columns.
    encoder: JoinEncoder
    cells_per_case: int  # The widest thing that the query computes. It limits a batch's rows.
    unmapped: Unmapped = NONE_UNMAPPED
    can_use_cluster: bool = False

    def frames(self, monitor: Monitor, arguments: Arguments, first_row: int = 0) -> Iterator[Frame]:
        """Give the source's rows as frames. Errors number the rows from `first_row`."""
        self.unmapped.report(monitor)
        most_rows = most_cases(self.cells_per_case)
        if isinstance(source := self.source, WrittenRows):
            for rows in source.sliced(most_rows):
                yield self._written_frame(rows, arguments, first_row, monitor)
                first_row += len(rows)
        else:
            sharing = 1 + len(self.encoder.mapped) // _COLUMNS_PER_PART
            rows_at_once = min(most_rows * sharing, queries.BATCH_ROWS)
            for batch in queries.sliced(source.batches(monitor), rows_at_once):
                yield from self._frames_of(batch, most_rows, first_row, monitor)
                first_row += len(batch)

    def map_on_cluster(
        self, work: Callable[[Frame], _Result], monitor: Monitor
    ) -> Iterator[_Result] | None:
        """Have workers read the parts of the source for themselves, if it can be split."""
        if not (self.can_use_cluster and (parts := self.source.split())):
            return None
        self.unmapped.report(monitor)
        chunks = Chunks.of(parts, monitor.cluster, most_together=1)
        # Workers are sent this in place of `self`, which holds the whole source.
        template = replace(self, source=parts[0].rows, unmapped=NONE_UNMAPPED)

        def of_part(part: RowsPart) -> list[_Result]:
            join = replace(template, source=part.rows)
            return [*map(work, join.frames(monitor, (), part.first_row))]

        return chain.from_iterable(chunks.map(of_part, monitor, "reading rows"))

    def _frames_of(
        self, batch: pa.RecordBatch, most_rows: int, first_row: int, monitor: Monitor
    ) -> Iterator[Frame]:
        encode = _SharedEncoder(partial(self.encoder.read_batch, batch, first_row, monitor))
        start = 0
        for part in queries.sliced([batch], most_rows):
            cases = PredictionBatch(partial(encode, range(start, start + len(part))), monitor)
            yield frame_of(part.column, len(part), self.table, cases)
            start += len(part)

    def _written_frame(
        self, rows: WrittenRows, arguments: Arguments, first_row: int, monitor: Monitor
    ) -> Frame:
        encoder = self.encoder
        cases = PredictionBatch(
            lambda: encoder.encode_written(rows, arguments, first_row, monitor), monitor
        )
        return frame_of(
            lambda position: rows.array(position, arguments), len(rows), self.table, cases
        )


class _SharedEncoder:
    """Encodes parts of one batch. The first thread to ask converts the columns for all parts.

    Threads take turns, since a short call for each of many columns would have them fight for the
    interpreter's lock. One encodes while the others run the model.
    """

    def __init__(self, read: Callable[[], Callable[[range], Block]]) -> None:
        self._read = read
        self._encode: Callable[[range], Block] | None = None
        self._lock = Lock()

    def __call__(self, rows: range) -> Block:
        with self._lock:
            self._encode = self._encode or self._read()
            return self._encode(rows)


class PredictionBatch:
    """One batch of cases, and what a model has said about them so far.

    The expressions of a query share it, so that the model is asked each question only once.
    """

    def __init__(self, encode: Callable[[], Block], monitor: Monitor) -> None:
        self.monitor = monitor
        self._encode = encode
        self._block: Block | None = None
        self._answers: dict[Hashable, object] = {}

    @property
    def block(self) -> Block:
        """The cases as the model sees them. They are encoded when first needed."""
        if self._block is None:
            self._block = self._encode()
        return self._block

    def once(self, question: Hashable, answer: Callable[[Block], _Result]) -> _Result:
        """Return `answer` of the block, or what it gave when this question was first asked."""
        if question not in self._answers:
            self._answers[question] = answer(self.block)
        return cast(_Result, self._answers[question])

    def prediction(self, model: Predictor, target: int) -> Prediction:
        """Return the model's prediction of one target for these cases."""
        return self.once(target, lambda block: model.predict(block, target))


def most_cases(cells_per_case: int) -> int:
    """Return how many cases a batch may have, if each needs so many values at once."""
    return max(1, min(queries.BATCH_ROWS, _CELLS_PER_BATCH // cells_per_case))


def predicted(column_type: Type, ask: Callable[[PredictionBatch], Value]) -> Bound:
    """Make an expression from a function that answers for each case of a `PredictionBatch`."""
    return computed(column_type, PredictionBatch, ask)
