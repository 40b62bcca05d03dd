"""Applies the rules for a file's text to the text of DataFrames, Parquet files and databases.

A column keeps its type. Text that is wanted as numbers, dates or Booleans is respelt in the plain
form that the engine converts, unless it is plain already.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.conversion import ConversionError, convert_or_null
from dmxlite.cases.schema import DataType
from dmxlite.cases.source_options import SourceOptions
from dmxlite.common.arrays import lengths_of, offsets_of
from dmxlite.errors import bracket
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.batches import set_aside
from dmxlite.sources.rows import ColumnPath, Expected, Rows, RowsPart, SourceTable
from dmxlite.sources.values.arrays import is_text
from dmxlite.sources.values.cells import (
    Cells,
    DoubtfulValueError,
    Pieces,
    count_missing,
    report_null_words,
)
from dmxlite.sources.values.notation import (
    DECIMAL_MARKS,
    Notation,
    is_declared_missing,
    without_missing_marks,
)

_PLAIN = {
    DataType.LONG: r"^[+-]?\d+$",
    DataType.DOUBLE: r"^[+-]?\d+(\.\d+)?([eE][+-]?\d+)?$",
    DataType.DATE: r"^\d{4}-\d\d-\d\d",
    DataType.BOOLEAN: r"(?i)^(true|false|yes|no|[tfyn01])$",
}


class MaskedTable(SourceTable):
    """A table of typed columns, whose MISSING values are null before any query sees them."""

    def __init__(self, table: SourceTable, options: SourceOptions) -> None:
        self.names = table.names
        self.notation = Notation(options)
        self._table = table

    def rows(self, columns: Sequence[int]) -> Rows:
        return MaskedRows(self._table.rows(columns), self.notation.options)


class MaskedRows(Rows):
    """Rows with null for each text or number that the MISSING option names.

    In the columns that are `kept_as_text`, other words such as NA stay, and a notice says so.
    """

    def __init__(
        self, rows: Rows, options: SourceOptions, kept_as_text: Sequence[ColumnPath] = ()
    ) -> None:
        self.schema = rows.schema
        self._rows = rows
        self._options = options
        self._kept_as_text = kept_as_text

    def expecting(self, types: Expected) -> Rows:
        kept = [
            path
            for path, data_type in types.items()
            if data_type is DataType.TEXT and is_text(_type_at(self.schema, path))
        ]
        return MaskedRows(self._rows.expecting(types), self._options, kept)

    def split(self) -> list[RowsPart]:
        return [
            RowsPart(first, MaskedRows(rows, self._options, self._kept_as_text))
            for first, rows in self._rows.split()
        ]

    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        labels = {path: _label(self.schema, path) for path in self._kept_as_text}
        for batch in self._rows.batches(monitor):
            batch = without_declared_missing(batch, self._options, monitor)
            for path, label in labels.items():
                report_null_words(_column(batch, path), monitor, label)
            yield batch


class TextRows(Rows):
    """Rows whose text, where another type is expected of it, is judged by its whole column.

    A column that is `wanted` as None is respelt if it is numbers or dates, its words aside.
    """

    def __init__(
        self,
        rows: Rows,
        notation: Notation,
        wanted: Mapping[ColumnPath, DataType | None] | None = None,
        first_row: int = 0,
    ) -> None:
        self.schema = rows.schema
        self._rows = rows
        self._notation = notation
        self._first_row = first_row
        self._wanted = {
            path: data_type
            for path, data_type in (wanted or {}).items()
            if data_type is not DataType.TEXT and is_text(_type_at(self.schema, path))
        }

    def expecting(self, types: Expected) -> Rows:
        return TextRows(self._rows.expecting(types), self._notation, types, self._first_row)

    def split(self) -> list[RowsPart]:
        return [
            RowsPart(first, TextRows(rows, self._notation, self._wanted, first))
            for first, rows in self._rows.split()
        ]

    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        batches = self._rows.batches(monitor)
        return self._respelt(batches, monitor) if self._wanted else batches

    def _respelt(
        self, batches: Iterator[pa.RecordBatch], monitor: Monitor
    ) -> Iterator[pa.RecordBatch]:
        """Respell each batch as it comes, until one has a value that only later ones can settle.

        All the remaining batches are then set aside and judged together.
        """
        known = replace(self._notation, options=replace(self._notation.options, missing=None))
        notations, first_rows = dict.fromkeys(self._wanted, known), Counter[ColumnPath]()
        first_rows.update({path: self._first_row for path in self._wanted if len(path) == 1})

        def sections(held: list[pa.RecordBatch]) -> dict[ColumnPath, _ColumnSection]:
            return {
                path: _ColumnSection(
                    [_column(batch, path) for batch in held], wanted, notations[path]
                )
                for path, wanted in self._wanted.items()
            }

        for batch in batches:
            columns = sections(held := [batch])
            if any(column.is_doubtful for column in columns.values()):
                columns = sections(held := set_aside(chain(held, batches)))
            for path, column in columns.items():
                if column.error and self._wanted[path]:
                    *table, name = _names(self.schema, path)
                    raise column.error.in_column(name, first_rows[path], *table)
                column.report(monitor, _label(self.schema, path))
                notations[path] = column.shown_notation()
                first_rows[path] += sum(map(len, column.pieces))
            for number, respelt in enumerate(held):
                for path, column in columns.items():
                    respelt = _replaced(respelt, path, column.respelt(number))
                yield respelt


class _ColumnSection:
    """Some consecutive pieces of a column of text, read together."""

    def __init__(self, pieces: Pieces, wanted: DataType | None, notation: Notation) -> None:
        self.pieces = pieces
        self.error: ConversionError | None = None
        self._notation = notation
        self._values: Pieces | None = None
        self._cells: Cells | None = None
        self._keeps_words = wanted is None
        if all(_is_plain(piece, wanted, notation) for piece in pieces):
            return
        texts = [piece.cast(pa.string()) for piece in pieces]
        if self._keeps_words:
            texts = [pc.if_else(_is_word(text), None, text) for text in texts]
        self._cells = cells = Cells(texts, notation, len(pieces) > 1, is_computed_on=wanted is None)
        try:
            values = cells.read_as(wanted) if wanted else cells.guessed
            if values[0].type == pa.string() and not cells.first_value:  # Only marks are there.
                values = cells.read_as(DataType.LONG)
            self._values = None if values[0].type == pa.string() else values
            self.error = None if wanted else cells.doubt
        except ConversionError as error:
            self.error = error
            if wanted and len(texts) == 1 and error.cell:
                self._defer(texts[0], error.row, wanted)

    def _defer(self, text: pa.Array, row: int, wanted: DataType) -> None:
        """Leave a value for the engine to refuse, so that a query gives the rows before it."""
        if not convert_or_null(text[row : row + 1], wanted)[0].is_valid:
            before = _ColumnSection([text[:row]], wanted, self._notation)
            if not before.error:
                respelt = pa.concat_arrays([before.respelt(0), text[row:]])
                self.pieces, self.error = [respelt.cast(self.pieces[0].type)], None

    @property
    def is_doubtful(self) -> bool:
        """Whether later values could lead to another reading of these."""
        is_series = bool(self._cells and self._cells.is_read_as_series)
        return is_series or isinstance(self.error, DoubtfulValueError)

    def report(self, monitor: Monitor, column: str) -> None:
        if self._cells and self._values:
            self._cells.report(DataType.of_arrow(self._values[0].type), monitor, column)

    def shown_notation(self) -> Notation:
        """Return the notation that later values must keep to, given what these have shown."""
        notation, cells = self._notation, self._cells
        if not cells:
            is_open = not (notation.options.decimal or notation.shown_decimal)
            texts = (piece.cast(pa.string()) for piece in self.pieces)
            has_point = is_open and any(pc.match_substring(text, ".").true_count for text in texts)
            chosen = "." if has_point else None
        else:
            notation = replace(notation, unit=cells.unit)
            chosen = cells.chosen if self._values else None
        if not chosen:
            return notation
        option = "DECIMAL" if chosen in DECIMAL_MARKS else "DATE_ORDER"
        return replace(notation, options=notation.options.setting(option, chosen))

    def respelt(self, number: int) -> pa.Array:
        """Return one piece in its plain spelling, and in the Arrow type that it came in."""
        given = self.pieces[number]
        if self._values is None:
            return given
        text = (values := self._values[number]).cast(pa.string())
        if values.type == DataType.DATE.arrow:
            text = pc.replace_substring_regex(text, r"( 00:00:00)?\.000000$", "")
        if self._keeps_words:
            words = given.cast(pa.string())
            text = pc.if_else(_is_word(words), words, text)
        return text.cast(given.type)


def _is_plain(values: pa.Array, wanted: DataType | None, notation: Notation) -> bool:
    text = values.dictionary if pa.types.is_dictionary(values.type) else values
    patterns = _PLAIN | (
        {} if notation.decimal == "." else {DataType.DOUBLE: _PLAIN[DataType.LONG]}
    )
    pattern = patterns[wanted] if wanted else "|".join(patterns.values())
    return not pc.match_substring_regex(text, pattern).false_count


def _is_word(text: pa.Array) -> pa.Array:
    """Mark the values that have no digit, and are no mark for a missing value."""
    is_kept = without_missing_marks(pc.utf8_trim_whitespace(text)).is_valid()
    return pc.and_(is_kept, pc.invert(pc.match_substring_regex(text, r"\d")))


def without_declared_missing(
    batch: pa.RecordBatch, options: SourceOptions, monitor: Monitor
) -> pa.RecordBatch:
    """Return a batch with null for each text or number that the MISSING option names."""
    for path in _paths(batch.schema) if options.missing else ():
        values = _column(batch, path)
        if is_text(values.type) or DataType.of_arrow(values.type).is_number:
            flat = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
            kept = pc.if_else(is_declared_missing(flat, Notation(options)), None, values)
            count_missing([flat], [kept], monitor, _label(batch.schema, path), loss=None)
            batch = _replaced(batch, path, kept)
    return batch


def _nested_fields(arrow_type: pa.DataType) -> list[pa.Field]:
    is_table = pa.types.is_list(arrow_type) and pa.types.is_struct(arrow_type.value_type)
    return list(arrow_type.value_type) if is_table else []


def _paths(schema: pa.Schema) -> Iterator[ColumnPath]:
    for position, arrow_type in enumerate(schema.types):
        inner = range(len(_nested_fields(arrow_type)))
        yield from ((position, number) for number in inner) if inner else [(position,)]


def _type_at(schema: pa.Schema, path: ColumnPath) -> pa.DataType | None:
    outer = schema.field(path[0]).type
    if len(path) == 1:
        return outer
    return fields[path[1]].type if (fields := _nested_fields(outer)) else None


def _names(schema: pa.Schema, path: ColumnPath) -> list[str]:
    outer = schema.field(path[0])
    return [outer.name, *(_nested_fields(outer.type)[number].name for number in path[1:])]


def _label(schema: pa.Schema, path: ColumnPath) -> str:
    return f"column {'.'.join(map(bracket, _names(schema, path)))}"


def _column(batch: pa.RecordBatch, path: ColumnPath) -> pa.Array:
    outer = batch.column(path[0])
    return outer if len(path) == 1 else outer.flatten().flatten()[path[1]]


def _replaced(batch: pa.RecordBatch, path: ColumnPath, values: pa.Array) -> pa.RecordBatch:
    if len(path) > 1:
        lists = batch.column(path[0])
        columns = lists.flatten().flatten()
        columns[path[1]] = values
        rows = pa.StructArray.from_arrays(columns, fields=list(lists.type.value_type))
        values = pa.ListArray.from_arrays(offsets_of(lengths_of(lists)), rows, lists.type)
    return batch.set_column(path[0], batch.field(path[0]), values)
