"""What every data source can do."""

from abc import ABC, abstractmethod
from pathlib import Path

from dmxlite.cases.source_options import NO_OPTIONS, SourceOptions
from dmxlite.errors import NotSupportedError
from dmxlite.limits import MOST_CONFINED_SQL_CHARACTERS
from dmxlite.runtime.access import external_access_error
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import NO_PARAMETERS, QueryParameters, Rows
from dmxlite.sources.values.notation import Notation
from dmxlite.sources.values.text_rows import TextRows
from dmxlite.sources.writers.targets import Target

# A query that starts so means on any database what it means on SQL Server, and on files.
TSQL_MARK = "/* T-SQL */"


class DataSource(ABC):
    options = NO_OPTIONS

    @abstractmethod
    def query(self, sql: str, parameters: QueryParameters = NO_PARAMETERS) -> Rows:
        """The rows of one SELECT. Its names and types are checked now."""

    def confined_query(self, sql: str, parameters: QueryParameters = NO_PARAMETERS) -> Rows:
        """The same, if the SELECT does no more than read this source's tables."""
        require_short(sql)  # The translation itself knows no way out of the tables.
        return self.query(sql, parameters)

    def tables(self) -> list[str]:
        """Those that are quick to list: files and frames, but not a database's."""
        return []

    def columns(self, table: str) -> list[str]:
        """Those of one of `tables`."""
        return []

    def folder(self) -> Path | None:
        """Where its files are."""
        return None

    def reporting_to(self, monitor: Monitor) -> "DataSource":
        """The same source. One that reads whole files to check a query says how far it is."""
        return self

    def with_options(self, options: SourceOptions) -> "DataSource":
        """The same source, with other options."""
        return self

    def read_result(self, rows: Rows) -> Rows:
        """A query's rows as the options have them read."""
        return TextRows(rows, Notation(self.options))

    def target(self, table: str, schema: str | None) -> Target:
        """A table for COPY to write."""
        raise NotSupportedError(
            "COPY can write a table only in a source that is a database",
            hint=f"to write a file, quote its name: TO '{table}.csv'",
        )


class Confined(DataSource):
    """A source as a connection without external access has it."""

    def __init__(self, source: DataSource) -> None:
        self._source = source
        self.options = source.options

    def with_options(self, options: SourceOptions) -> DataSource:
        return Confined(self._source.with_options(options))

    def read_result(self, rows: Rows) -> Rows:
        return self._source.read_result(rows)

    def query(self, sql: str, parameters: QueryParameters = NO_PARAMETERS) -> Rows:
        return self._source.confined_query(sql, parameters)

    def tables(self) -> list[str]:
        return self._source.tables()

    def columns(self, table: str) -> list[str]:
        return self._source.columns(table)

    def reporting_to(self, monitor: Monitor) -> DataSource:
        return Confined(self._source.reporting_to(monitor))

    def target(self, table: str, schema: str | None) -> Target:
        raise external_access_error("write to a data source")


def require_short(sql: str) -> None:
    if len(sql) > MOST_CONFINED_SQL_CHARACTERS:
        action = f"use a source query of over {MOST_CONFINED_SQL_CHARACTERS:,} characters"
        raise external_access_error(action, "put it in a view, or select less")
