"""Two kinds of `Rows` that are not a SELECT's: a data source's, and a procedure's."""

from collections.abc import Callable, Iterator

import pyarrow as pa

from dmxlite.engine.evaluator import queries
from dmxlite.errors import Span, placed_at
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Expected, Rows, RowsPart


class PlacedRows(Rows):
    """Wraps a source's rows, so that their errors point at where the statement names the source."""

    def __init__(self, rows: Rows, span: Span) -> None:
        self.schema = rows.schema
        self._rows = rows
        self._span = span

    def expecting(self, types: Expected) -> Rows:
        with placed_at(self._span):
            return PlacedRows(self._rows.expecting(types), self._span)

    def split(self) -> list[RowsPart]:
        return [RowsPart(first, PlacedRows(rows, self._span)) for first, rows in self._rows.split()]

    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        with placed_at(self._span):
            yield from self._rows.batches(monitor)


class ComputedRows(Rows):
    """Rows that a function works out all at once, when they are read."""

    def __init__(self, schema: pa.Schema, compute: Callable[[Monitor], pa.Table]) -> None:
        self.schema = schema
        self._compute = compute

    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        yield from self._compute(monitor).to_batches(queries.BATCH_ROWS)
