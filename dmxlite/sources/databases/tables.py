"""T-SQL over a database that speaks another SQL: it hands over columns, as a file would."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import sqlalchemy as sa
from sqlglot import exp

from dmxlite.sources.databases.connecting import Server
from dmxlite.sources.databases.readonly import sql_dialect
from dmxlite.sources.query import select
from dmxlite.sources.rows import Parameters, Rows
from dmxlite.sources.tables import Table, named

_WITHOUT_SCHEMAS = ("sqlite", "mysql", "mariadb")  # Theirs are other databases.


def tsql_rows(
    server: Server, sql: str, send: Callable[[str], Rows], parameters: Parameters
) -> Rows:
    """`send` runs a query in the database's own SQL."""

    def open_table(schema: str | None, name: str) -> Table:
        found = named(name, {each: each for each in _table_names(server, schema)})
        return _DatabaseTable(exp.table_(found, schema, quoted=True), server, send)

    schemas = {each.lower(): partial(open_table, each) for each in _schema_names(server)}
    return select(sql, partial(open_table, None), schemas, parameters)


def _schema_names(server: Server) -> list[str]:
    if server.dialect in _WITHOUT_SCHEMAS:
        return []
    with server.connection() as connection:
        return sa.inspect(connection).get_schema_names()


def _table_names(server: Server, schema: str | None) -> list[str]:
    with server.connection() as connection:
        inspector = sa.inspect(connection)
        names = inspector.get_table_names(schema) + inspector.get_view_names(schema)
        with suppress(NotImplementedError):
            names += inspector.get_materialized_view_names(schema)
    return names


class _DatabaseTable(Table):
    def __init__(self, table: exp.Table, server: Server, send: Callable[[str], Rows]) -> None:
        self._table = table
        self._dialect = sql_dialect(server.dialect)
        self._send = send
        self.names = self._selected(exp.select("*").where("1 = 0")).schema.names

    def rows(self, columns: Sequence[int]) -> Rows:
        return self._selected(
            exp.select(*(exp.column(self.names[c], quoted=True) for c in columns))
        )

    def _selected(self, query: exp.Select) -> Rows:
        return self._send(query.from_(self._table).sql(self._dialect))
