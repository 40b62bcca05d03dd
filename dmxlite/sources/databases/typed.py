"""Finds the types that a table's columns are declared with, and reads its rows in them for T-SQL to
compute on.
"""

import re
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from dmxlite.cases.conversion import ConversionError, convert_column
from dmxlite.cases.schema import DataType
from dmxlite.cases.source_options import SourceOptions
from dmxlite.errors import DataError, bracket
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.databases.rows import DatabaseRows
from dmxlite.sources.rows import ColumnPath, Expected, Rows
from dmxlite.sources.values.notation import Notation
from dmxlite.sources.values.text_rows import MaskedRows, TextRows

_TIMESTAMP, _TIME = DataType.DATE.arrow, pa.time64("us")
_MOST_DIGITS = 38
_NAME_AND_SIZES = re.compile(r"\s*(\w*)[^(]*(?:\(\s*(\d+)\s*(?:,\s*(\d+))?)?")
_TYPES = {
    name: arrow
    for names, arrow in (
        ("tinyint smallint mediumint int integer bigint int2 int4 int8", pa.int64()),
        ("bit bool boolean", pa.bool_()),
        ("money smallmoney", pa.decimal128(19, 4)),
        ("real", pa.float32()),
        ("float double float4 float8", pa.float64()),
        ("date", pa.date32()),
        ("time", pa.time64("us")),
        ("datetime datetime2 smalldatetime datetimeoffset timestamp", pa.timestamp("us")),
        ("char character nchar varchar varchar2 nvarchar nvarchar2 clob", pa.string()),
        ("text ntext tinytext mediumtext longtext", pa.string()),
    )
    for name in names.split()
}
# Where a name means something else than it does in the others.
_OWN_TYPES = {
    ("sqlite", "real"): pa.float64(),
    ("mysql", "float"): pa.float32(),
    ("mariadb", "float"): pa.float32(),
    ("oracle", "date"): pa.timestamp("us"),
}
_DECIMALS = ("dec", "decimal", "numeric", "number")


class DeclaredColumn(NamedTuple):
    """A column's declared type, and the Arrow type that holds the same values."""

    written: str  # Its type, in the database's words.
    arrow: pa.DataType | None  # None for a type that is not known here.


def declared_columns(
    connection: sa.Connection, name: str, owner: str | None
) -> dict[str, DeclaredColumn]:
    """Look up the declared types of a table's or a view's columns, by name."""
    dialect = connection.dialect
    if dialect.name == "sqlite":  # SQLAlchemy would take `bit` and `datetime2` for numbers.
        listing = "SELECT name, type FROM pragma_table_xinfo(?, ?)"
        written = [
            tuple(row) for row in connection.exec_driver_sql(listing, (name, owner or "main"))
        ]
    else:
        with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):  # Unknown types.
            columns = sa.inspect(connection).get_columns(name, owner)
        written = [(column["name"], _written(column["type"], dialect)) for column in columns]
    return {column: DeclaredColumn(text, _arrow(text, dialect.name)) for column, text in written}


def _written(sql_type: Any, dialect: sa.Dialect) -> str:
    with suppress(sa.exc.CompileError):
        return str(getattr(sql_type, "data_type", sql_type).compile(dialect))  # Under a domain.
    return ""


def _arrow(written: str, dialect: str) -> pa.DataType | None:
    text = written.lower()
    parts = _NAME_AND_SIZES.match(text)
    if parts is None or text.endswith("]"):  # An array.
        return None
    name, size, scale = parts[1], int(parts[2] or 0), int(parts[3] or 0)
    if name in _DECIMALS:
        is_exact = 0 < size <= _MOST_DIGITS and scale <= size
        return pa.decimal128(size, scale) if is_exact else pa.float64()
    if (name == "bit" and (size > 1 or "varying" in text)) or (name == "time" and "with " in text):
        return None
    return _OWN_TYPES.get((dialect, name)) or _TYPES.get(name)


class TypedRows(Rows):
    """A table's rows, converted to `types`.

    None stands for a column that is to stay as it is read.
    """

    def __init__(
        self, rows: DatabaseRows, types: Sequence[pa.DataType | None], options: SourceOptions
    ) -> None:
        self._given = rows, types, options
        pairs = zip(rows.schema, types, strict=True)
        self.schema = pa.schema((field.name, arrow or field.type) for field, arrow in pairs)
        exact: dict[ColumnPath, DataType] = {}
        from_text: dict[ColumnPath, DataType] = {}
        for position, (own, arrow) in enumerate(zip(rows.schema.types, types, strict=True)):
            if arrow and own == pa.string():
                from_text[position,] = DataType.of_arrow(arrow)
            elif arrow and pa.types.is_decimal(arrow):
                exact[position,] = DataType.TEXT  # Which keeps every digit.
        self._rows = TextRows(
            MaskedRows(rows.expecting(exact), options), Notation(options), from_text
        )

    def expecting(self, types: Expected) -> Rows:
        """Let a decimal of no declared size, which is else a float, keep its digits for a LONG or
        TEXT.
        """
        rows, declared, options = self._given
        exact: Expected = {
            (position,): types[position,]
            for position, (own, arrow) in enumerate(zip(rows.schema.types, declared, strict=True))
            if own == pa.float64() and arrow in (own, None) and (position,) in types
        }
        kept = [None if (number,) in exact else arrow for number, arrow in enumerate(declared)]
        return TypedRows(rows.expecting(exact), kept, options)

    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        first_row = 0
        for batch in self._rows.batches(monitor):
            pairs = zip(batch.columns, self.schema, strict=True)
            columns = [_typed(values, field, first_row) for values, field in pairs]
            yield pa.record_batch(columns, schema=self.schema)
            first_row += len(batch)


def fitting_type(
    column: DatabaseRows, declared: pa.DataType | None, options: SourceOptions, monitor: Monitor
) -> pa.DataType | None:
    """Return the declared type of one column, if its values keep to that; SQLite does not make
    them.

    Otherwise return a wider type that loses nothing, or None. Text that is declared as dates stays
    so, and fails at its first other value, since as text it would compare wrongly without a word.
    """
    if declared is None or declared == column.schema.types[0]:
        return declared
    data_type = DataType.of_arrow(declared)
    for arrow in dict.fromkeys([declared, pa.float64() if data_type.is_number else declared]):
        try:
            deque(TypedRows(column, [arrow], options).batches(monitor.apart()), maxlen=0)
        except DataError:
            continue
        return arrow
    is_dated_text = data_type is DataType.DATE and column.schema.types[0] == pa.string()
    return _TIMESTAMP if is_dated_text else None


def _typed(values: pa.Array, field: pa.Field, first_row: int) -> pa.Array:
    if values.type == field.type:
        return values
    try:
        if pa.types.is_decimal(field.type):
            digits = pc.ascii_trim_whitespace(values.cast(pa.string()))
            return pc.if_else(pc.equal(digits, "NaN"), None, digits).cast(field.type)
        if field.type == _TIME:
            moments = pc.binary_join_element_wise("1970-01-01", values.cast(pa.string()), " ")
            return moments.cast(_TIMESTAMP).cast(_TIME)
        if values.type == pa.int64() and field.type == pa.float64():
            return values.cast(field.type)  # Which fails where it might round.
        converted = convert_column(values, DataType.of_arrow(field.type))
        if (held := converted.cast(field.type)).cast(converted.type).equals(converted):
            return held
    except ConversionError as error:
        raise error.in_column(field.name, first_row) from None
    except pa.ArrowInvalid:
        pass
    raise DataError(f"column {bracket(field.name)} holds a value that is not of its declared type")
