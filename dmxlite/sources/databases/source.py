"""A database as a source and as a target."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from dmxlite.cases.source_options import NO_OPTIONS, SourceOptions
from dmxlite.errors import OperationalError, UnreachableError
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.data_source import TSQL_MARK, DataSource
from dmxlite.sources.databases.confinement import require_known_functions
from dmxlite.sources.databases.connecting import Server
from dmxlite.sources.databases.fetching import fetched_rows
from dmxlite.sources.databases.placeholders import driver_query
from dmxlite.sources.databases.postgresql import copied_rows
from dmxlite.sources.databases.readonly import checked_query, confined_for
from dmxlite.sources.databases.rows import DatabaseRows
from dmxlite.sources.databases.tables import TableReading, tsql_rows
from dmxlite.sources.databases.writing import write_table
from dmxlite.sources.rows import NO_PARAMETERS, QueryParameters, Rows
from dmxlite.sources.values.text_rows import MaskedRows
from dmxlite.sources.writers.targets import Target


@dataclass(frozen=True)
class Database(DataSource):
    """A database at a URL.

    A query is sent in the database's own SQL. One that starts with `TSQL_MARK` is run here instead,
    over columns that are fetched from its tables, unless the database is SQL Server.
    """

    _server: Server
    options: SourceOptions = NO_OPTIONS
    _monitor: Monitor = field(default_factory=Monitor)

    @staticmethod
    def at(location: str, base: Path, options: SourceOptions) -> "Database":
        return Database(Server(location, base), options)

    def reporting_to(self, monitor: Monitor) -> DataSource:
        return Database(self._server, self.options, monitor)

    def query(self, sql: str, parameters: QueryParameters = NO_PARAMETERS) -> Rows:
        if self._is_foreign(sql):
            return tsql_rows(self._reading(self._sent), sql, parameters)
        return MaskedRows(self._sent(*driver_query(sql, self._server, parameters)), self.options)

    def confined_query(self, sql: str, parameters: QueryParameters = NO_PARAMETERS) -> Rows:
        if self._is_foreign(sql):
            require_known_functions(sql, "tsql")
            return tsql_rows(self._reading(self._sent_confined), sql, parameters)
        checked = partial(confined_for, server=self._server)
        return MaskedRows(
            self._sent(*driver_query(sql, self._server, parameters, checked)), self.options
        )

    def folder(self) -> Path | None:
        return self._server.file and self._server.file.parent

    def target(self, table: str, schema: str | None) -> Target:
        if self._server.dialect == "sqlite" and not self._server.file:
            raise OperationalError(
                "a SQLite database in memory would be gone when COPY ends",
                hint="give it a file: sqlite:///results.db",
            )
        return partial(write_table, self._server, table, schema)

    def _is_foreign(self, sql: str) -> bool:
        """Whether the query is marked as T-SQL, and the database speaks something else."""
        is_marked = sql.lstrip().upper().startswith(TSQL_MARK)
        return is_marked and self._server.dialect != "mssql"

    def _reading(self, send: Callable[[str], DatabaseRows]) -> TableReading:
        return TableReading(self._existing(), send, self.options, self._monitor)

    def _existing(self) -> Server:
        if (file := self._server.file) and not file.is_file():  # SQLite would create it.
            raise UnreachableError(f"there is no SQLite database at {file}")
        return self._server

    def _sent(self, sql: str, values: tuple[object, ...] = ()) -> DatabaseRows:
        """Check a query in the database's own SQL, and return its rows."""
        statement = checked_query(sql, self._server.dialect)
        if self._server.is_psycopg:
            return copied_rows(self._server, statement)
        return fetched_rows(self._existing(), sql, self._monitor, values)

    def _sent_confined(self, sql: str) -> DatabaseRows:
        return self._sent(confined_for(sql, self._server))
