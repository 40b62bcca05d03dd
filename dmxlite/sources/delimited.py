"""CSV and TSV files. A query's columns are read whole, since any row may decide their type."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from threading import Lock

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dmxlite.cases.conversion import ConversionError
from dmxlite.cases.datatypes import DataType
from dmxlite.errors import DataError, OperationalError, counted
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map, thread_count
from dmxlite.sources.cells import Cells
from dmxlite.sources.layout import Layout, find_layout
from dmxlite.sources.rows import Expected, Rows
from dmxlite.sources.tables import Table
from dmxlite.sources.text import decode, reading

_BLOCK_BYTES = 4 << 20


class DelimitedTable(Table):
    """What is read to learn names and types is kept for the first reading of rows, no longer."""

    def __init__(self, path: Path, compression: str | None) -> None:
        self._path = path
        self._compression = compression
        self._lock = Lock()
        self._text: _Text | None = _Text(path, compression)
        self.names = self._text.layout.names
        self.decimal_mark = self._text.layout.decimal_mark

    def rows(self, columns: Sequence[int]) -> Rows:
        with self._lock:
            cells = self._opened().cells(columns)
            guessed = list(ordered_map(lambda column: column.guessed.type, cells))
        return _DelimitedRows(self, list(columns), list(map(DataType.of_arrow, guessed)))

    def read(
        self, columns: list[int], types: list[DataType], monitor: Monitor
    ) -> list[pa.ChunkedArray]:
        with self._lock:
            text, self._text = self._opened(), None
        cells = text.cells(columns)
        monitor.check()
        name = self._path.name
        monitor.count(text.layout.title_lines, "line", f"above the header of {name} skipped")
        monitor.count(text.empty_rows, "empty row", f"of {name} skipped")

        def typed(position: int) -> pa.ChunkedArray:
            try:
                return cells[position].read_as(types[position])
            except ConversionError as error:
                placed = error.in_column(self.names[columns[position]])
                raise DataError(f"{name}, {placed.message}", hint=placed.hint) from None

        return list(ordered_map(typed, range(len(columns))))

    def _opened(self) -> "_Text":
        text = self._text or _Text(self._path, self._compression)
        if text.layout.names != self.names:
            raise OperationalError(f"the columns of {self._path} changed after the query began")
        self._text = text
        return text


class _DelimitedRows(Rows):
    def __init__(self, table: DelimitedTable, columns: list[int], types: list[DataType]) -> None:
        self._table = table
        self._columns = columns
        self._types = types
        fields = zip(columns, types, strict=True)
        self.schema = pa.schema([(table.names[column], kind.arrow) for column, kind in fields])

    def expecting(self, types: Expected) -> Rows:
        chosen = [types.get((position,), kind) for position, kind in enumerate(self._types)]
        return _DelimitedRows(self._table, self._columns, chosen)

    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        columns = self._table.read(self._columns, self._types, monitor)
        yield from pa.table(columns, schema=self.schema).to_batches()


class _Text:
    """One reading of a file."""

    def __init__(self, path: Path, compression: str | None) -> None:
        self._path = path
        self._data = _as_utf8(path, compression)
        layout = find_layout(self._data)
        if layout is None:
            raise DataError(f"{path} is empty", hint="a table needs at least a row of column names")
        self.layout: Layout = layout
        self.empty_rows = 0
        self._cells: dict[int, Cells] = {}

    def cells(self, columns: Sequence[int]) -> list[Cells]:
        if new := sorted(set(columns) - set(self._cells)):
            table = self._without_empty_rows(self._parse(new))
            for column, raw in zip(new, table.columns, strict=True):
                self._cells[column] = Cells(raw, self.layout.decimal_mark)
        return [self._cells[column] for column in columns]

    def _without_empty_rows(self, table: pa.Table) -> pa.Table:
        empty = _empty_rows(table)
        if empty is not None and table.num_columns < self.layout.field_count:
            empty = _empty_rows(self._parse(range(self.layout.field_count)))
        self.empty_rows = 0 if empty is None else pc.sum(empty).as_py()
        return table if empty is None else table.filter(pc.invert(empty))

    def _parse(self, columns: Sequence[int]) -> pa.Table:
        layout = self.layout
        names = [str(column) for column in range(layout.field_count)]
        chosen = pa.schema([(names[column], pa.string()) for column in columns])
        quoted = self._data.find(b'"', layout.body_start) >= 0
        body = self._quoted_body() if quoted else memoryview(self._data)[layout.body_start :]
        if not body:
            return chosen.empty_table()

        def skip_blank(row: pyarrow.csv.InvalidRow) -> str:
            return "error" if row.text.replace(layout.separator, "").strip() else "skip"

        try:
            return pyarrow.csv.read_csv(
                pa.py_buffer(body),
                pyarrow.csv.ReadOptions(
                    column_names=names, block_size=_BLOCK_BYTES, use_threads=thread_count() > 1
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=layout.separator,
                    newlines_in_values=quoted,
                    invalid_row_handler=skip_blank,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=chosen,
                    include_columns=chosen.names,
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid as error:
            self._check_rows()
            raise DataError(f"cannot read {self._path}: {error}") from None

    def _quoted_body(self) -> bytes | memoryview:
        # Arrow lets an open quote swallow the rest of the file.
        if self._data.count(b'"', self.layout.body_start) % 2:
            self._check_rows()
        body = memoryview(self._data)[self.layout.body_start :]
        if not self.layout.padded:
            return body
        # Nor does it see a quote that follows a space.
        separator = re.escape(self.layout.separator.encode())
        return re.sub(rb'("[^"]*")|(?<=%s) +' % separator, rb"\1", bytes(body))

    def _check_rows(self) -> None:
        """Raise for the first malformed row. This is slow, but unlike Arrow it knows the line."""
        layout = self.layout
        body = io.StringIO(self._data[layout.body_start :].decode(), newline="")
        reader = csv.reader(body, delimiter=layout.separator, skipinitialspace=True, strict=True)
        above = len(self._data[: layout.body_start].splitlines())
        line = above + 1
        hint = (
            'put a value that holds a separator or a quote in "quotes", and double its own quotes'
        )
        try:
            for row in reader:
                if len(row) != layout.field_count and "".join(row).strip():
                    found = f"{counted(len(row), 'field')}, but the table has {layout.field_count}"
                    raise DataError(f"{self._path}, line {line:,}: {found}", hint=hint)
                line = above + reader.line_num + 1
        except csv.Error:
            message = f"{self._path}, line {line:,}: a quote does not close where its value ends"
            raise DataError(message, hint=hint) from None


def _as_utf8(path: Path, compression: str | None) -> bytes:
    with reading(path):
        data = path.read_bytes()
        if compression:
            data = pa.input_stream(pa.py_buffer(data), compression).read()
    text = decode(data, path)
    if text.isascii() and len(text) == len(data):
        return data
    # An accent may be stored apart from its letter, which would make one state two.
    return unicodedata.normalize("NFC", text).encode()


def _empty_rows(table: pa.Table) -> pa.ChunkedArray | None:
    """Which rows have nothing in any of these columns; None if there are none."""
    empty = None
    for column in sorted(table.columns, key=lambda column: column.null_count):
        blank = pc.utf8_is_space(column).fill_null(True)
        empty = blank if empty is None else pc.and_(empty, blank)
        if not pc.any(empty).as_py():
            return None
    return empty
