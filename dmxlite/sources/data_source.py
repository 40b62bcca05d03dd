"""`DataSource`, the interface to a named folder, file, database or set of DataFrames."""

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
    """Something that OPENQUERY can read. A subclass needs only `query`."""

    options = NO_OPTIONS

    @abstractmethod
    def query(self, sql: str, parameters: QueryParameters = NO_PARAMETERS) -> Rows:
        """Return the rows of one SELECT. Its names and types are checked now."""

    def confined_query(self, sql: str, parameters: QueryParameters = NO_PARAMETERS) -> Rows:
        """Like `query`, but refuse a SELECT that does more than read this source's tables."""
        require_short(sql)  # The translation itself knows no way out of the tables.
        return self.query(sql, parameters)

    def tables(self) -> list[str]:
        """List the tables, if that is quick: those of files and DataFrames, not a database's."""
        return []

    def columns(self, table: str) -> list[str]:
        """List the columns of one of `tables`."""
        return []

    def folder(self) -> Path | None:
        """Return the folder that holds the source's files, if it has any."""
        return None

    def reporting_to(self, monitor: Monitor) -> "DataSource":
        """Return the same source with a monitor, which hears the progress of checking a query.

        That check may have to read whole files.
        """
        return self

    def with_options(self, options: SourceOptions) -> "DataSource":
        """Return the same source with other options."""
        return self

    def read_result(self, rows: Rows) -> Rows:
        """Wrap a query's rows, so that their text is read as numbers and dates by this source's
        options.
        """
        return TextRows(rows, Notation(self.options))

    def target(self, table: str, schema: str | None) -> Target:
        """Return the target through which COPY writes one of this source's tables."""
        raise NotSupportedError(
            "COPY can write a table only in a source that is a database",
            hint=f"to write a file, quote its name: TO '{table}.csv'",
        )


class Confined(DataSource):
    """A source for a connection without external access: it may read the tables and do nothing
    else.
    """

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
    """Refuse a query that is too long for a connection without external access."""
    if len(sql) > MOST_CONFINED_SQL_CHARACTERS:
        action = f"use a source query of over {MOST_CONFINED_SQL_CHARACTERS:,} characters"
        raise external_access_error(action, "put it in a view, or select less")
