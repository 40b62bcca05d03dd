"""Rows that are written out in a statement, as in a singleton query.

They stay Python values, which is quickest for so few.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from dmxlite.cases.conversion import convert_value
from dmxlite.cases.schema import Scalar
from dmxlite.common.arrays import Indices, offsets_of
from dmxlite.engine.evaluator.queries import Arguments
from dmxlite.engine.evaluator.values import Heading, TableType
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows

Cell: TypeAlias = "Scalar | LiteralSlot | WrittenRows"


@dataclass(frozen=True, slots=True)
class LiteralSlot:
    """Stands for a value that each run of the plan supplies: its argument at `position`."""

    position: int


class WrittenRows(Rows):
    """A table of written values. A cell is a value, a `LiteralSlot` or a nested table."""

    def __init__(self, table: TableType, cells: list[list[Cell]]) -> None:
        """Take the cells as one list for each column."""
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
        """Cut the table into parts of at most `most_rows` rows."""
        if len(self) <= most_rows:
            return [self]
        return [
            WrittenRows(self.table, [cells[start : start + most_rows] for cells in self._cells])
            for start in range(0, len(self), most_rows)
        ]

    def rows(self, arguments: Arguments) -> list[list[Cell]]:
        """Return the cells row by row, with the arguments in their slots."""
        return [_filled(row, arguments) for row in self._rows]

    def array(self, position: int, arguments: Arguments) -> pa.Array:
        """Return one column as an Arrow array, with the arguments in their slots."""
        return _array([self], position, self.table.columns[position], arguments)

    def nested(self, position: int, arguments: Arguments) -> tuple[Indices, list[pa.Array]]:
        """Return a column of tables as each table's length, and the columns of all their rows."""
        table = self.table.columns[position].type
        if not isinstance(table, TableType):  # A NULL stands for a table with no rows.
            return np.zeros(len(self), dtype=np.int64), []
        return _nested(self._cells[position], table, arguments)


def _filled(cells: Sequence[Cell], arguments: Arguments) -> list[Cell]:
    return [arguments[cell.position] if type(cell) is LiteralSlot else cell for cell in cells]


def _array(
    parts: list[WrittenRows], position: int, heading: Heading, arguments: Arguments
) -> pa.Array:
    """Return one column of several tables, end to end."""
    if isinstance(heading.type, TableType):
        cells = [cell for part in parts for cell in part._cells[position]]
        lengths, columns = _nested(cells, heading.type, arguments)
        rows = pa.StructArray.from_arrays(columns, fields=heading.type.fields)
        return pa.ListArray.from_arrays(pa.array(offsets_of(lengths), pa.int32()), rows)
    written = [value for part in parts for value in _filled(part._cells[position], arguments)]
    return pa.array([convert_value(value, heading.type) for value in written], heading.type.arrow)


def _nested(
    cells: Sequence[Cell], table: TableType, arguments: Arguments
) -> tuple[Indices, list[pa.Array]]:
    tables = [cell for cell in cells if isinstance(cell, WrittenRows)]
    lengths = [len(cell) if isinstance(cell, WrittenRows) else 0 for cell in cells]
    columns = [_array(tables, index, inner, arguments) for index, inner in enumerate(table.columns)]
    return np.array(lengths, dtype=np.int64), columns
