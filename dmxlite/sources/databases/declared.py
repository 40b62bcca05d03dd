"""The types that a table's columns are declared with, as the Arrow types that hold the same."""

import re
import warnings
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa
import sqlalchemy as sa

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
    written: str  # Its type, in the database's words.
    arrow: pa.DataType | None  # None for a type that is not known here.


def declared_columns(
    connection: sa.Connection, name: str, owner: str | None
) -> dict[str, DeclaredColumn]:
    """A table's or a view's columns, by name."""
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
