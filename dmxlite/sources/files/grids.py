"""Tables whose types must be guessed from their cells: CSV files, sheets and JSON Lines.

Such a file is read to its end first, since any row may decide a column's type.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence, Set
from functools import partial
from threading import Lock

import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.conversion import ConversionError
from dmxlite.cases.schema import DataType
from dmxlite.errors import DataError, OperationalError, bracket
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map
from dmxlite.sources.files.footers import Footer
from dmxlite.sources.files.headings import HeaderRows
from dmxlite.sources.rows import Expected, Rows, SourceTable
from dmxlite.sources.values.cells import Cells, Pieces
from dmxlite.sources.values.notation import Notation


class Grid(ABC):
    """One reading of a file: its column names, its cells, and what was skipped."""

    names: list[str]
    notation: Notation
    heading = HeaderRows(0)
    empty_rows = 0
    footer: Footer | None = None
    on_parsed: Callable[[float], None] | None = None  # Hears what share of the file is parsed.

    @abstractmethod
    def cells(self, columns: Sequence[int]) -> list[Cells]:
        """Return the cells of these columns, all cut into pieces at the same rows."""

    def report(self, monitor: Monitor, label: str) -> None:
        """Give notice of the rows that were skipped, once the cells have been read."""
        self.heading.report(monitor, label)
        monitor.count(self.empty_rows, "empty row", f"of {label} skipped", loss=None)
        if self.footer:
            monitor.notice(f"the last row of {label} {self.footer.value}", loss=None)


class GridTable(SourceTable):
    """A table that is read through a `Grid`, which `load` makes.

    The grid that was read to learn names and types is kept for the first reading of rows, and no
    longer. A later reading loads the file again.
    """

    def __init__(self, label: str, load: Callable[[], Grid]) -> None:
        self._label = label
        self._load = load
        self._lock = Lock()
        self._grid: Grid | None = load()
        self.names = self._grid.names
        self.notation = self._grid.notation

    def rows(self, columns: Sequence[int]) -> Rows:
        with self._lock:
            grid = self._opened()
            grid.on_parsed = partial(self.monitor.progress, f"parsing {self._label}")
            grid.on_parsed(0)
            cells = grid.cells(columns)
            types = ordered_map(lambda column: column.guessed[0].type, cells)
            guessed = list(self.monitor.tracked(f"converting {self._label}", types, len(cells)))
        return _GridRows(self, list(columns), guessed)

    def read(
        self, columns: list[int], schema: pa.Schema, declared: Set[int], monitor: Monitor
    ) -> list[Pieces]:
        """Read these columns in the schema's types, and give notice of what was skipped or guessed.

        `declared` has the positions of those whose types the reader asked for.
        """
        with self._lock:
            grid, self._grid = self._opened(), None
        cells, types = grid.cells(columns), schema.types
        monitor.check()
        grid.report(monitor, self._label)
        readings = list(zip(columns, types, strict=True))
        firsts = {reading: position for position, reading in reversed(list(enumerate(readings)))}

        def typed(position: int) -> Pieces:
            column, name = cells[position], self.names[columns[position]]
            if pa.types.is_nested(types[position]):
                column.report(DataType.TEXT, monitor, name)
                return column.guessed
            data_type = DataType.of_arrow(types[position])
            try:
                pieces = column.read_as(data_type)
            except ConversionError as error:
                placed = error.in_column(name)
                raise DataError(f"{self._label}, {placed.message}", hint=placed.hint) from None
            if firsts[readings[position]] == position:
                place = f"column {bracket(name)} of {self._label}"
                column.report(data_type, monitor, place)
                is_left = data_type is DataType.TEXT and position not in declared
                if is_left and (reason := column.why_text()):
                    monitor.notice(f"{place} stays text: {reason}", loss=None)
            return pieces

        return list(ordered_map(typed, range(len(columns))))

    def _opened(self) -> Grid:
        grid = self._grid or self._load()
        if grid.names != self.names:
            raise OperationalError(f"the columns of {self._label} changed after the query began")
        self._grid = grid
        return grid


class _GridRows(Rows):
    def __init__(
        self,
        table: GridTable,
        columns: list[int],
        types: list[pa.DataType],
        declared: Set[int] = frozenset(),
    ) -> None:
        self._declared = declared
        self._table = table
        self._columns = columns
        names = [table.names[column] for column in columns]
        self.schema = pa.schema(zip(names, types, strict=True))

    def expecting(self, types: Expected) -> Rows:
        chosen = [
            types[position,].arrow if (position,) in types and not pa.types.is_nested(own) else own
            for position, own in enumerate(self.schema.types)
        ]
        return _GridRows(self._table, self._columns, chosen, {path[0] for path in types})

    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        columns = self._table.read(self._columns, self.schema, self._declared, monitor)
        pieces = range(len(columns[0]))
        for piece in monitor.tracked("reading rows", pieces, len(pieces)):
            batch = pa.record_batch([column[piece] for column in columns], schema=self.schema)
            if len(batch):
                yield batch


class VerbatimText(Cells):
    """Text that stays as it is, unless it is wanted as another type."""

    def __init__(self, raw: Pieces, notation: Notation, is_large: bool = False) -> None:
        super().__init__(raw, notation, is_large)
        self.guessed = self._raw

    def read_as(self, data_type: DataType) -> Pieces:
        return self._raw if data_type is DataType.TEXT else super().read_as(data_type)

    def why_text(self) -> None:
        """Nothing was guessed."""


def empty_rows(table: pa.RecordBatch) -> pa.Array | None:
    """Mark the rows that have nothing in any column. Return None if there are none."""
    empty = None
    for column in sorted(table.columns, key=lambda column: column.null_count):
        is_text = column.type == pa.string()
        blank = pc.utf8_is_space(column).fill_null(True) if is_text else column.is_null()
        empty = blank if empty is None else pc.and_(empty, blank)
        if not empty.true_count:
            return None
    return empty
