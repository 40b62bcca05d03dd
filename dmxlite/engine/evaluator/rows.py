"""A source's column, converted for the model column that it is mapped to.

Rows written out in a statement. They stay Python values, which is quickest for so few.

Rows that are not a SELECT's: a source's with a place for its errors, and a procedure's.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import TypeAlias

import pyarrow as pa

from dmxlite.cases.conversion import convert_value
from dmxlite.cases.reading import ColumnReader, TableReader
from dmxlite.cases.schema import ModelColumn, ModelTable, Scalar, Table
from dmxlite.cases.store import NestedRows, SourceColumn, Stored
from dmxlite.engine.evaluator import queries
from dmxlite.engine.evaluator.queries import Arguments
from dmxlite.engine.evaluator.values import Heading, TableType
from dmxlite.errors import Span, placed_at
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Expected, Part, Rows

Cell: TypeAlias = "Scalar | LiteralSlot | WrittenRows"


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


@dataclass(frozen=True, slots=True)
class LiteralSlot:
    """A value that each run of the plan supplies."""

    position: int


class WrittenRows(Rows):
    def __init__(self, table: TableType, cells: list[list[Cell]]) -> None:
        """`cells` has a list per column."""
        self.table = table
        self.schema = pa.schema(table.fields)
        self._cells = cells
        self._rows = list(zip(*cells, strict=True))

    def __len__(self) -> int:
        return len(self._cells[0])

    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        columns = [self.array(position, ()) for position in range(len(self._cells))]
        yield pa.RecordBatch.from_arrays(columns, schema=self.schema)

    def sliced(self, most_rows: int) -> list["WrittenRows"]:
        if len(self) <= most_rows:
            return [self]
        return [
            WrittenRows(self.table, [cells[start : start + most_rows] for cells in self._cells])
            for start in range(0, len(self), most_rows)
        ]

    def rows(self, arguments: Arguments) -> list[list[Cell]]:
        return [_filled(row, arguments) for row in self._rows]

    def array(self, position: int, arguments: Arguments) -> pa.Array:
        return _array([self], position, self.table.columns[position], arguments)


def rows_in(cell: Cell, arguments: Arguments) -> list[list[Cell]]:
    """A nested table's rows. NULL has none."""
    return cell.rows(arguments) if isinstance(cell, WrittenRows) else []


def _filled(cells: Sequence[Cell], arguments: Arguments) -> list[Cell]:
    return [arguments[cell.position] if type(cell) is LiteralSlot else cell for cell in cells]


def _array(
    parts: list[WrittenRows], position: int, heading: Heading, arguments: Arguments
) -> pa.Array:
    """One column of several tables, end to end."""
    if isinstance(heading.type, TableType):
        cells = [cell for part in parts for cell in part._cells[position]]
        tables = [cell for cell in cells if isinstance(cell, WrittenRows)]
        headings = enumerate(heading.type.columns)
        columns = [_array(tables, at, inner, arguments) for at, inner in headings]
        lengths = (len(cell) if isinstance(cell, WrittenRows) else 0 for cell in cells)
        offsets = pa.array(list(accumulate(lengths, initial=0)), pa.int32())
        rows = pa.StructArray.from_arrays(columns, fields=heading.type.fields)
        return pa.ListArray.from_arrays(offsets, rows)
    written = [value for part in parts for value in _filled(part._cells[position], arguments)]
    return pa.array([convert_value(value, heading.type) for value in written], heading.type.arrow)


def read_mapped(
    used: ModelColumn | ModelTable, feed: SourceColumn, parts: Iterable[pa.Array], monitor: Monitor
) -> Stored | NestedRows:
    """`parts` go end to end. A table has only its mapped columns, under the model's names."""
    reader: ColumnReader | TableReader
    if isinstance(used, ModelTable):
        mapped = tuple(each.renamed for each in used.columns if each.name in feed.fields)
        reader = TableReader(Table(used.name, mapped), feed.fields)
    else:
        reader = ColumnReader(used.renamed)
    for values in parts:
        monitor.check()
        reader.add(values)
    return reader.finish(monitor) if isinstance(reader, TableReader) else reader.finish()
