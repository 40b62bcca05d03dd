"""COPY to a database table, in one transaction."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from typing import Any, NamedTuple

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects import mssql

from dmxlite.cases.schema import DataType
from dmxlite.errors import BindError, NotSupportedError, bracket
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.batches import DATABASE_BYTES, set_aside
from dmxlite.sources.databases.column_fit import ColumnFit, checked_batches
from dmxlite.sources.databases.connecting import Server
from dmxlite.sources.databases.mysql import reporting_rows_left
from dmxlite.sources.databases.postgresql import copy_into, require_short_names
from dmxlite.sources.databases.sqlserver import drain
from dmxlite.sources.databases.typed import declared_columns
from dmxlite.sources.writers.targets import (
    Batches,
    Mode,
    already_exists,
    other_columns,
    require_flat,
)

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
    """Create, replace or append to the table `name`, in the database's schema `owner`."""
    require_flat(schema, "a database table")
    reporting: Any = nullcontext()
    if server.file is None or server.file.exists():
        with server.connection() as connection:  # Fail before the query runs.
            table = _destination(connection, name, owner, schema, mode).table
        reporting = reporting_rows_left(server, table) if server.is_mysql else reporting
    # The query may read this very table, so it ends before any lock is taken.
    held = set_aside(batches, DATABASE_BYTES)
    with reporting, server.connection() as connection:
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
        rows = _watched(checked_batches(held, fits, monitor) if fits else held, monitor)
        insert = _insert_into_sqlite if server.dialect == "sqlite" else _insert
        (copy_into if server.is_psycopg else insert)(connection, table, rows)
        connection.commit()


def _destination(
    connection: sa.Connection, name: str, owner: str | None, schema: pa.Schema, mode: Mode
) -> _Destination:
    """Find the table, check that the mode allows writing it, and match its columns."""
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
    """Return the database's own spelling of a name, or None if it has no such name."""
    alike = [other for other in known if other.lower() == name.lower()]
    if len(alike) > 1 and name not in alike:
        choices = " or ".join(map(bracket, sorted(alike)))
        raise BindError(f"{bracket(name)} could be {choices}", hint="write it in the same case")
    return name if name in alike else next(iter(alike), None)


def _watched(batches: Iterable[pa.RecordBatch], monitor: Monitor) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield batch
        monitor.check()


def _insert_into_sqlite(connection: sa.Connection, table: sa.Table, batches: Batches) -> None:
    """Hand the driver its rows directly, since SQLAlchemy's work on each takes most of the time.

    Arrow spells a date as SQLAlchemy does.
    """
    statement = str(table.insert().compile(connection))
    for batch in filter(len, batches):
        columns = (
            (column.cast(pa.string()) if pa.types.is_temporal(column.type) else column).to_pylist()
            for column in batch.columns
        )
        rows = zip(*columns, strict=True)
        connection.exec_driver_sql(statement, list(rows))


def _insert(connection: sa.Connection, table: sa.Table, batches: Batches) -> None:
    for batch in filter(len, batches):
        connection.execute(table.insert(), batch.rename_columns(table.columns.keys()).to_pylist())
