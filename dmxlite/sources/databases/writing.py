"""Writing a database table, in one transaction.

Whether rows fit the columns of a table that exists.

A database refuses text that is too long. But it rounds a number, drops a time of day or puts a
question mark for a letter without a word, so those are looked for before anything is written.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from sqlalchemy.dialects import mssql

from dmxlite.cases.conversion import convert_column, convert_or_null
from dmxlite.cases.schema import DataType, spell
from dmxlite.errors import BindError, DataError, NotSupportedError, bracket
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.batches import DATABASE_BYTES, set_aside
from dmxlite.sources.databases.connecting import Server
from dmxlite.sources.databases.mysql import telling_of_rows_left
from dmxlite.sources.databases.postgresql import copy_into, require_short_names
from dmxlite.sources.databases.sqlserver import drain, encoding_of
from dmxlite.sources.databases.tables import DeclaredColumn, declared_columns
from dmxlite.sources.writers.targets import (
    Batches,
    Mode,
    already_exists,
    other_columns,
    require_flat,
)

_NARROW_TEXT = re.compile(r"(?:char|varchar|text)\b.*COLLATE (\w+)", re.IGNORECASE)
_LONGEST_SHOWN = 40
_HINT = "round or convert it in the query, or give the table's column a type that holds it"
_SQL_TYPES: dict[DataType, sa.types.TypeEngine[Any]] = {
    DataType.LONG: sa.BigInteger(),
    DataType.DOUBLE: sa.Double(),
    DataType.TEXT: sa.Text().with_variant(sa.Unicode(), "mssql"),
    DataType.DATE: sa.DateTime().with_variant(mssql.DATETIME2, "mssql"),
    DataType.BOOLEAN: sa.Boolean(),
}
_UNDOES_CREATE_AND_DROP = ("sqlite", "postgresql", "mssql")
# Without these modes it cuts text to fit, and gives a new key in the place of 0.
_STRICT_MYSQL = """SET time_zone = '+00:00', sql_mode =
    CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES', 'NO_AUTO_VALUE_ON_ZERO')"""
# How each transaction starts.
_OPENINGS = {
    "sqlite": "BEGIN IMMEDIATE",  # Its driver would begin only at the first INSERT.
    "postgresql": "SET lock_timeout = '30s'; SET TIME ZONE 'UTC'",
    "mssql": "SET LOCK_TIMEOUT 30000; SET XACT_ABORT, ANSI_WARNINGS ON",
    "mysql": _STRICT_MYSQL,
    "mariadb": _STRICT_MYSQL,
}


class ColumnFit:
    """Checks the values that are to be appended to one column."""

    def __init__(
        self, connection: sa.Connection, name: str, declared: DeclaredColumn, given: pa.DataType
    ) -> None:
        self._name = name
        self._declared = declared
        self._stores_as_given = connection.dialect.name == "sqlite"
        narrow = connection.dialect.name == "mssql" and _NARROW_TEXT.match(declared.written)
        self._encoding = encoding_of(connection, narrow[1]) if narrow else None
        # Left to spell a DOUBLE itself, a database keeps only some of its digits.
        is_spelt = given == pa.float64() and declared.arrow == pa.string()
        self.sent_as = DataType.TEXT if is_spelt else DataType.of_arrow(given)

    def checked(self, values: pa.Array, first_row: int, monitor: Monitor) -> pa.Array:
        """The values to send."""
        if values.type != self.sent_as.arrow:
            return convert_column(values, self.sent_as)
        if (changed := self._changed(values, monitor)) is not None and changed.true_count:
            row = changed.index(True).as_py()
            shown = spell(values[row].as_py())[:_LONGEST_SHOWN]
            raise DataError(
                f"row {first_row + row + 1:,}: the table's column {bracket(self._name)} is "
                f"{self._declared.written}, which would change {shown!r}",
                hint=_HINT,
            )
        return values

    def _changed(self, values: pa.Array, monitor: Monitor) -> pa.Array | None:
        """True for each value that the column would hold as another."""
        if (held := self._declared.arrow) is None or held == pa.timestamp("us"):
            return None
        if held == pa.string():
            is_narrowed = self._encoding and values.type == held
            return _unencodable(values, self._encoding or "") if is_narrowed else None
        if pa.types.is_floating(held):
            if values.type != pa.int64():
                return None
            return pc.not_equal(values, values.cast(held, safe=False).cast(pa.int64(), safe=False))
        if self._stores_as_given:
            return None
        if held == pa.time64("us"):
            return values.is_valid() if pa.types.is_timestamp(values.type) else None
        if held == pa.date32():
            dates = convert_or_null(values, DataType.DATE)
            return pc.not_equal(dates, pc.floor_temporal(dates, unit="day"))
        return self._rounded(convert_or_null(values, DataType.DOUBLE), held, monitor)

    def _rounded(self, numbers: pa.Array, held: pa.DataType, monitor: Monitor) -> pa.Array | None:
        if held == pa.bool_():
            return pc.and_(pc.not_equal(numbers, 0), pc.not_equal(numbers, 1))
        if not (places := getattr(held, "scale", 0)):
            return pc.not_equal(numbers, pc.trunc(numbers))
        # To declare the places of a decimal is to ask for that rounding.
        count = sum(round(number, places) != number for number in numbers.drop_null().to_pylist())
        text = f"rounded for column {bracket(self._name)}, which is {self._declared.written}"
        monitor.count(count, "number", text)
        return None


def fitted(
    batches: list[pa.RecordBatch], fits: Sequence[ColumnFit], monitor: Monitor
) -> list[pa.RecordBatch]:
    """The batches to send, once every value has been checked."""
    sent, first_row = [], 0
    for batch in batches:
        monitor.check()
        pairs = zip(fits, batch.columns, strict=True)
        columns = [fit.checked(values, first_row, monitor) for fit, values in pairs]
        sent.append(pa.record_batch(columns, names=batch.schema.names))
        first_row += len(batch)
    return sent


def _unencodable(texts: pa.Array, encoding: str) -> pa.Array:
    unusual = texts.filter(pc.invert(pc.string_is_ascii(texts))).unique().to_pylist()
    lost = [text for text in unusual if text.encode(encoding, "replace").decode(encoding) != text]
    return pc.is_in(texts, pa.array(lost, pa.string()))


class _Destination(NamedTuple):
    table: sa.Table  # With the columns to fill, spelt as the database has them.
    exists: bool
    fits: list[ColumnFit]  # Empty unless rows are to be appended to it.


def write_table(
    server: Server,
    name: str,
    owner: str | None,
    schema: pa.Schema,
    batches: Batches,
    mode: Mode,
    monitor: Monitor,
) -> None:
    require_flat(schema, "a database table")
    telling: Any = nullcontext()
    if server.file is None or server.file.exists():
        with server.connection() as connection:  # Fail before the query runs.
            table = _destination(connection, name, owner, schema, mode).table
        telling = telling_of_rows_left(server, table) if server.is_mysql else telling
    # The query may read this very table, so it ends before any lock is taken.
    spool = set_aside(batches, DATABASE_BYTES)
    with telling, server.connection() as connection:
        if opening := _OPENINGS.get(server.dialect):
            connection.exec_driver_sql(opening)
        table, exists, fits = _destination(connection, name, owner, schema, mode)
        if server.dialect == "mssql":  # A trigger's error may follow its other results.
            sa.event.listen(
                connection, "after_cursor_execute", lambda _, cursor, *__: drain(cursor)
            )
        if exists and mode is Mode.OVERWRITE:
            table.drop(connection)
        if not fits:
            table.create(connection)
        rows = _watched(fitted(spool, fits, monitor) if fits else spool, monitor)
        (copy_into if server.is_psycopg else _insert)(connection, table, rows)
        connection.commit()


def _destination(
    connection: sa.Connection, name: str, owner: str | None, schema: pa.Schema, mode: Mode
) -> _Destination:
    inspector = sa.inspect(connection)
    if owner:
        owner = _spelling(owner, inspector.get_schema_names()) or owner
    found = _spelling(name, inspector.get_table_names(owner))
    label = f"table {bracket(found or name)}"
    names, fits = schema.names, []
    if found and mode is Mode.REFUSE:
        raise already_exists(label)
    if found and mode is Mode.APPEND:
        existing = declared_columns(connection, found, owner)
        names = [_spelling(given, existing) for given in names]
        if None in names:
            raise other_columns(schema, list(existing), label)
        pairs = zip(names, schema.types, strict=True)
        fits = [ColumnFit(connection, column, existing[column], given) for column, given in pairs]
    elif connection.dialect.name not in _UNDOES_CREATE_AND_DROP:
        raise NotSupportedError(
            f"COPY cannot create {label}: this database could not undo that if it failed",
            hint="create the table there, and use WITH APPEND",
        )
    elif connection.dialect.name == "postgresql":
        require_short_names([name, *names])
    types = [fit.sent_as for fit in fits] or list(map(DataType.of_arrow, schema.types))
    columns = [
        sa.Column(column, _SQL_TYPES[data_type], key=f"c{position}")
        for position, (column, data_type) in enumerate(zip(names, types, strict=True))
    ]
    table = sa.Table(found or name, sa.MetaData(), *columns, schema=owner)
    return _Destination(table, bool(found), fits)


def _spelling(name: str, known: Iterable[str]) -> str | None:
    alike = [other for other in known if other.lower() == name.lower()]
    if len(alike) > 1 and name not in alike:
        choices = " or ".join(map(bracket, sorted(alike)))
        raise BindError(f"{bracket(name)} could be {choices}", hint="write it in the same case")
    return name if name in alike else next(iter(alike), None)


def _watched(batches: Iterable[pa.RecordBatch], monitor: Monitor) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield batch
        monitor.check()


def _insert(connection: sa.Connection, table: sa.Table, batches: Batches) -> None:
    for batch in filter(len, batches):
        connection.execute(table.insert(), batch.rename_columns(table.columns.keys()).to_pylist())
