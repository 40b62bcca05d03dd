"""CSV and TSV files."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dmxlite.cases.datatypes import DataType
from dmxlite.errors import DataError, counted
from dmxlite.runtime.threads import thread_count
from dmxlite.sources.cells import Cells
from dmxlite.sources.grids import Grid, empty_rows
from dmxlite.sources.layout import Layout, find_layout
from dmxlite.sources.text import read_utf8

_BLOCK_BYTES = 4 << 20
_QUIET_BYTES = 8 * _BLOCK_BYTES


class _Watched(io.RawIOBase):
    """Bytes that say how far Arrow has read them, which it does without copying."""

    def __init__(self, data: pa.Buffer, on_read: Callable[[float], None]) -> None:
        self._reader = pa.BufferReader(data)
        self._on_read = on_read

    def readable(self) -> bool:
        return True

    def read_buffer(self, size: int) -> pa.Buffer:
        self._on_read(self._reader.tell() / self._reader.size())
        return self._reader.read_buffer(size)


class DelimitedGrid(Grid):
    def __init__(self, path: Path) -> None:
        self._parser = _Parser(path)
        layout = self._parser.layout
        self.names = layout.names
        self.decimal_mark = layout.decimal_mark
        self.title_lines = layout.title_lines
        self._cells: dict[int, Cells] = {}

    def cells(self, columns: Sequence[int]) -> list[Cells]:
        if new := sorted(set(columns) - set(self._cells)):
            self._parser.on_parsed = self.on_parsed
            table = self._parser.table(new)
            self.empty_rows = self._parser.empty_rows
            for column, raw in zip(new, table.columns, strict=True):
                if raw.type == pa.string():
                    self._cells[column] = Cells(raw, self.decimal_mark)
                else:
                    self._cells[column] = _Doubles(raw, partial(self._parser.text, column))
        return [self._cells[column] for column in columns]


class _Doubles(Cells):
    """Numbers that were parsed with the file. Their text is read only if another type is wanted."""

    def __init__(self, values: pa.ChunkedArray, text: Callable[[], pa.ChunkedArray]) -> None:
        self.guessed = values
        self._read_text = text

    def read_as(self, data_type: DataType) -> pa.ChunkedArray:
        if data_type is DataType.DOUBLE:
            return self.guessed
        return Cells(self._read_text(), ".").read_as(data_type)


class _Parser:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._data = read_utf8(path)
        layout = find_layout(self._data)
        if layout is None:
            raise DataError(f"{path} is empty", hint="a table needs at least a row of column names")
        self.layout: Layout = layout
        self.on_parsed: Callable[[float], None] | None = None
        self.empty_rows = 0

    def table(self, columns: list[int]) -> pa.Table:
        """These columns as text, or as doubles."""
        doubles = [column for column in columns if column in self.layout.fractional]
        table = self._with_doubles(columns, doubles) if doubles else None
        return self._without_empty_rows(self._parse(columns) if table is None else table)

    def text(self, column: int) -> pa.ChunkedArray:
        return self._fractional_text[str(column)]

    @cached_property
    def _fractional_text(self) -> pa.Table:
        return self._without_empty_rows(self._parse(self.layout.fractional))

    def _with_doubles(self, columns: list[int], doubles: list[int]) -> pa.Table | None:
        """Skips the text of columns that begin like 0.25, if they are plain numbers throughout."""
        with suppress(pa.ArrowInvalid):
            table = self._read(columns, doubles)
            if all(pc.all(pc.is_finite(table[str(column)])).as_py() for column in doubles):
                return table
        return None

    def _without_empty_rows(self, table: pa.Table) -> pa.Table:
        empty = empty_rows(table)
        if empty is not None and table.num_columns < self.layout.field_count:
            empty = empty_rows(self._parse(range(self.layout.field_count)))
        self.empty_rows = 0 if empty is None else pc.sum(empty).as_py()
        return table if empty is None else table.filter(pc.invert(empty))

    def _parse(self, columns: Sequence[int]) -> pa.Table:
        try:
            return self._read(columns, [])
        except pa.ArrowInvalid as error:
            self._check_rows()
            raise DataError(f"cannot read {self._path}: {error}") from None

    def _read(self, columns: Sequence[int], doubles: list[int]) -> pa.Table:
        layout = self.layout
        names = [str(column) for column in range(layout.field_count)]
        chosen = pa.schema(
            (names[column], pa.float64() if column in doubles else pa.string())
            for column in columns
        )
        quoted = self._data.find(b'"', layout.body_start) >= 0
        body = self._quoted_body() if quoted else memoryview(self._data)[layout.body_start :]
        if not body:
            return chosen.empty_table()

        def skip_blank(row: pyarrow.csv.InvalidRow) -> str:
            return "error" if row.text.replace(layout.separator, "").strip() else "skip"

        source = pa.py_buffer(body)
        if self.on_parsed and len(body) > _QUIET_BYTES:
            source = _Watched(source, self.on_parsed)
        return pyarrow.csv.read_csv(
            source,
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
