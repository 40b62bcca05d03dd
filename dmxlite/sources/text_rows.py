"""The rules for a file's text, applied to the text of frames, Parquet files and databases.

A column keeps its type. Text that is wanted as numbers, dates or truth values is respelt in the
plain form that the engine converts, unless it is plain already.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.arrays import lengths_of, offsets_of
from dmxlite.cases.conversion import ConversionError
from dmxlite.cases.datatypes import DataType
from dmxlite.cases.source_options import SourceOptions
from dmxlite.errors import bracket
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.arrays import is_text
from dmxlite.sources.cells import Cells, DoubtfulValueError, Pieces, count_missing
from dmxlite.sources.notation import Notation, is_declared_missing
from dmxlite.sources.rows import ColumnPath, Expected, Part, Rows
from dmxlite.sources.spool import is_spilled, set_aside
from dmxlite.sources.tables import Table

_PLAIN = {
    DataType.LONG: r"^[+-]?\d+$",
    DataType.DOUBLE: r"^[+-]?\d+(\.\d+)?([eE][+-]?\d+)?$",
    DataType.DATE: r"^\d{4}-\d\d-\d\d",
    DataType.BOOLEAN: r"(?i)^(true|false|yes|no|[tfyn01])$",
}


class MaskedTable(Table):
    """A table of typed columns, whose MISSING values are null before any query sees them."""

    def __init__(self, table: Table, options: SourceOptions) -> None:
        self.names = table.names
        self._table = table
        self._options = options

    def rows(self, columns: Sequence[int]) -> Rows:
        return masked(self._table.rows(columns), self._options)


def masked(rows: Rows, options: SourceOptions) -> Rows:
    """The rows with null for each text or number that the MISSING option names."""
    return _MaskedRows(rows, options) if options.missing else rows


class _MaskedRows(Rows):
    def __init__(self, rows: Rows, options: SourceOptions) -> None:
        self.schema = rows.schema
        self._rows = rows
        self._options = options

    def expecting(self, types: Expected) -> Rows:
        return _MaskedRows(self._rows.expecting(types), self._options)

    def split(self) -> list[Part]:
        return [Part(first, _MaskedRows(rows, self._options)) for first, rows in self._rows.split()]

    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        for batch in self._rows.batches(monitor):
            yield without_declared_missing(batch, self._options, monitor)


class TextRows(Rows):
    """Rows whose text, where another type is expected of it, is judged by its whole column."""

    def __init__(
        self, rows: Rows, options: SourceOptions, wanted: Expected | None = None, first_row: int = 0
    ) -> None:
        self.schema = rows.schema
        self._rows = rows
        self._options = options
        self._first_row = first_row
        self._wanted = {
            path: data_type
            for path, data_type in (wanted or {}).items()
            if data_type is not DataType.TEXT and is_text(_type_at(self.schema, path))
        }

    def expecting(self, types: Expected) -> Rows:
        return TextRows(self._rows.expecting(types), self._options, types, self._first_row)

    def split(self) -> list[Part]:
        return [
            Part(first, TextRows(rows, self._options, self._wanted, first))
            for first, rows in self._rows.split()
        ]

    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        batches = self._rows.batches(monitor)
        return self._respelt(batches, monitor) if self._wanted else batches

    def _respelt(
        self, batches: Iterator[pa.RecordBatch], monitor: Monitor
    ) -> Iterator[pa.RecordBatch]:
        """Batches pass one at a time, until one has a value that only later ones can settle."""
        readers = [
            _ColumnText(self.schema, path, data_type, self._options, self._first_row)
            for path, data_type in self._wanted.items()
        ]
        for batch in batches:
            held = [batch]
            if not all(reader.can_read_alone(batch) for reader in readers):
                held = set_aside(chain(held, batches))
            columns = [(reader.path, reader.read(held, monitor)) for reader in readers]
            for number, respelt in enumerate(held):
                for path, pieces in columns:
                    if pieces is not None:
                        text = _spelt(pieces[number], _type_at(self.schema, path))
                        respelt = _replaced(respelt, path, text)
                yield respelt


class _ColumnText:
    """Reads one column in stretches. What one stretch shows of its notation binds the next."""

    def __init__(
        self,
        schema: pa.Schema,
        path: ColumnPath,
        data_type: DataType,
        options: SourceOptions,
        first_row: int,
    ) -> None:
        self.path = path
        self._schema = schema
        self._data_type = data_type
        self._options = replace(options, missing=None)
        self._row = first_row if len(path) == 1 else 0
        self._unit: str | None = None
        self._tried: tuple[pa.RecordBatch, Cells | None] | None = None

    def can_read_alone(self, batch: pa.RecordBatch) -> bool:
        """Whether the next batch leaves no doubt that later ones could settle."""
        cells = self._cells([batch])
        self._tried = batch, cells
        try:
            return cells is None or not (cells.read_as(self._data_type) and cells.is_read_as_series)
        except ConversionError as error:
            return not isinstance(error, DoubtfulValueError)

    def read(self, batches: list[pa.RecordBatch], monitor: Monitor) -> Pieces | None:
        """The column's values in the next batches, or None if its text is plain."""
        tried, is_alone = self._tried, len(batches) == 1
        cells = tried[1] if tried and is_alone and tried[0] is batches[0] else self._cells(batches)
        first_row = self._row
        self._row += sum(len(_column(batch, self.path)) for batch in batches)
        if cells is None:
            if self._data_type is DataType.DOUBLE and not self._options.decimal:
                self._note_points(batches)
            return None
        try:
            pieces = cells.read_as(self._data_type)
        except ConversionError as error:
            *table, name = _names(self._schema, self.path)
            raise error.in_column(name, first_row, *table) from None
        cells.report(self._data_type, monitor, _label(self._schema, self.path))
        self._unit = cells.unit
        if cells.chosen:
            option = "DECIMAL" if self._data_type.is_number else "DATE_ORDER"
            self._options = self._options.setting(option, cells.chosen)
        return pieces

    def _note_points(self, batches: list[pa.RecordBatch]) -> None:
        """A plain number that has been passed on with a point has settled the decimal mark."""
        pieces = (_column(batch, self.path).cast(pa.string()) for batch in batches)
        if any(pc.match_substring(piece, ".").true_count for piece in pieces):
            self._options = replace(self._options, decimal=".")

    def _cells(self, batches: list[pa.RecordBatch]) -> Cells | None:
        pieces = [_column(batch, self.path) for batch in batches]
        if all(map(self._is_plain, pieces)):
            return None
        text = [piece.cast(pa.string()) for piece in pieces]
        return Cells(text, Notation(self._options, unit=self._unit), is_spilled(batches))

    def _is_plain(self, values: pa.Array) -> bool:
        text = values.dictionary if pa.types.is_dictionary(values.type) else values
        is_whole = self._data_type is DataType.DOUBLE and self._options.decimal == ","
        pattern = _PLAIN[DataType.LONG if is_whole else self._data_type]
        return not pc.match_substring_regex(text, pattern).false_count


def without_declared_missing(
    batch: pa.RecordBatch, options: SourceOptions, monitor: Monitor
) -> pa.RecordBatch:
    """`masked` for one batch."""
    for path in _paths(batch.schema) if options.missing else ():
        values = _column(batch, path)
        if is_text(values.type) or DataType.of_arrow(values.type).is_number:
            flat = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
            kept = pc.if_else(is_declared_missing(flat, Notation(options)), None, values)
            count_missing([flat], [kept], monitor, _label(batch.schema, path))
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


def _spelt(values: pa.Array, text_type: pa.DataType) -> pa.Array:
    text = values.cast(pa.string())
    if values.type == DataType.DATE.arrow:
        text = pc.replace_substring_regex(text, r"( 00:00:00)?\.000000$", "")
    return text.cast(text_type)
