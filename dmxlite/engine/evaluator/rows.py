"""A source's column, converted for the model column that it is mapped to.

Rows written out in a statement. They stay Python values, which is quickest for so few.

Rows that are not a SELECT's: a source's with a place for its errors, and a procedure's.
"""

from collections.abc import Callable, Iterator

import pyarrow as pa

from dmxlite.engine.evaluator import queries
from dmxlite.errors import Span, placed_at
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Expected, Part, Rows


class PlacedRows(Rows):
    """A source whose errors point at where the statement names it."""

    def __init__(self, rows: Rows, span: Span) -> None:
        self.schema = rows.schema
        self._rows = rows
        self._span = span

    def expecting(self, types: Expected) -> Rows:
        with placed_at(self._span):
            return PlacedRows(self._rows.expecting(types), self._span)

    def split(self) -> list[Part]:
        return [Part(first, PlacedRows(rows, self._span)) for first, rows in self._rows.split()]

    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        with placed_at(self._span):
            yield from self._rows.batches(monitor)


class ComputedRows(Rows):
    """Rows that come all at once, when they are first read."""

    def __init__(self, schema: pa.Schema, compute: Callable[[Monitor], pa.Table]) -> None:
        self.schema = schema
        self._compute = compute

    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        yield from self._compute(monitor).to_batches(queries.BATCH_ROWS)
