"""Runs T-SQL over a database that speaks another SQL.

The database only hands over columns, as a file would.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import sqlalchemy as sa
from sqlglot import exp

from dmxlite.cases.schema import DataType
from dmxlite.cases.source_options import SourceOptions
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.databases.connecting import Server
from dmxlite.sources.databases.readonly import sql_dialect
from dmxlite.sources.databases.rows import DatabaseColumn, DatabaseRows
from dmxlite.sources.databases.typed import TypedRows, declared_columns, fitting_type
from dmxlite.sources.rows import QueryParameters, Rows, SourceTable, named
from dmxlite.sources.tsql.select import select
from dmxlite.sources.values.notation import Notation

_WITHOUT_SCHEMAS = ("sqlite", "mysql", "mariadb")  # Theirs are other databases.


class TableReading(NamedTuple):
    """How a database's tables are read."""

    server: Server
    send: Callable[[str], DatabaseRows]  # Runs a query in the database's own SQL.
    options: SourceOptions
    monitor: Monitor


def tsql_rows(reading: TableReading, sql: str, parameters: QueryParameters) -> Rows:
    """Return the rows of a T-SQL query over the database's tables and views."""

    def open_table(schema: str | None, name: str) -> SourceTable:
        found = named(name, {known: known for known in _table_names(reading.server, schema)})
        return _DatabaseTable(reading, schema, found)

    schemas = {name.lower(): partial(open_table, name) for name in _schema_names(reading.server)}
    rows = select(sql, partial(open_table, None), schemas, parameters)
    if not any(map(_is_whole_decimal, rows.schema.types)):
        return rows
    return DatabaseRows(list(map(_result_column, rows.schema)), rows.batches)


def _is_whole_decimal(arrow: pa.DataType) -> bool:
    return bool(pa.types.is_decimal(arrow) and arrow.scale == 0)


def _result_column(field: pa.Field) -> DatabaseColumn:
    """Type a result's column.

    A decimal without a fraction is a LONG, as from SQL Server: a DOUBLE would round a key.
    """
    data_type = DataType.LONG if _is_whole_decimal(field.type) else DataType.of_arrow(field.type)
    return DatabaseColumn(field.name, data_type, is_loose=pa.types.is_decimal(field.type))


def _schema_names(server: Server) -> list[str]:
    if server.dialect in _WITHOUT_SCHEMAS:
        return []
    with server.connection() as connection:
        return sa.inspect(connection).get_schema_names()


def _table_names(server: Server, schema: str | None) -> list[str]:
    with server.connection() as connection:
        inspector: Any = sa.inspect(connection)
        names: list[str] = inspector.get_table_names(schema) + inspector.get_view_names(schema)
        with suppress(NotImplementedError):
            names += inspector.get_materialized_view_names(schema)
        if server.dialect == "postgresql":
            names += inspector.get_foreign_table_names(schema)
    return names


class _DatabaseTable(SourceTable):
    def __init__(self, reading: TableReading, schema: str | None, name: str) -> None:
        self.notation = Notation(reading.options)
        self._reading = reading
        self._table = exp.table_(name, schema, quoted=True)
        self.names = self._selected(exp.select("*").where("1 = 0")).schema.names
        with reading.server.connection() as connection:
            self._declared = declared_columns(connection, name, schema)

    def rows(self, columns: Sequence[int]) -> Rows:
        server, _, options, monitor = self._reading
        names = [self.names[position] for position in columns]
        rows = self._selected(exp.select(*(exp.column(name, quoted=True) for name in names)))
        types = list(map(self._declared_type, names))
        if not server.is_psycopg:  # Whose rows keep to their types, and have yet to be fetched.
            types = [
                fitting_type(rows.column(position), declared, options, monitor)
                for position, declared in enumerate(types)
            ]
        return TypedRows(rows, types, options)

    def _declared_type(self, name: str) -> pa.DataType | None:
        arrow = self._declared[name].arrow if name in self._declared else None
        return pa.float64() if arrow == pa.float32() else arrow  # So that 0.1 stays 0.1.

    def _selected(self, query: exp.Select) -> DatabaseRows:
        dialect = sql_dialect(self._reading.server.dialect)
        return self._reading.send(query.from_(self._table).sql(dialect))
