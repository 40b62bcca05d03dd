"""Opens the data source that a location names: a folder, a file, a URL or DataFrames."""

import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from dmxlite.cases.source_options import NO_OPTIONS, SourceOptions
from dmxlite.errors import InterfaceError, NotSupportedError, UnreachableError
from dmxlite.passwords import without_passwords
from dmxlite.runtime.imports import needing
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.data_source import DataSource
from dmxlite.sources.databases.drivers import extra_for
from dmxlite.sources.files.lookup import column_names, file_table, table_names
from dmxlite.sources.frames import frame_table
from dmxlite.sources.rows import NO_PARAMETERS, QueryParameters, Rows, SourceTable, named
from dmxlite.sources.values.text_rows import MaskedTable
from dmxlite.sources.writers.targets import Target

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_URL = re.compile(r"\s*[\w+:]{2,}://")
_CONNECTION_STRING = re.compile(
    r"(^|;)\s*(provider|driver|dsn|server|data source|database|initial catalog|password|pwd)\s*=",
    re.IGNORECASE,
)


def open_location(
    location: str | os.PathLike[str] | Mapping[str, object],
    base: Path,
    options: SourceOptions = NO_OPTIONS,
) -> DataSource:
    """Return the data source at a location. A relative path starts from `base`.

    Nothing is looked at until a query needs it.
    """
    if isinstance(location, Mapping):
        return _Frames(location, options)
    if not isinstance(location, str | os.PathLike):
        raise InterfaceError(
            f"a source's location cannot be a {type(location).__name__}",
            hint='give a folder, a file, a URL, or frames by name: {"orders": frame}',
        )
    return _TextLocation(os.fspath(location), base.absolute(), options)


class _Frames(DataSource):
    """DataFrames or Arrow streams, each a table under its key."""

    def __init__(self, frames: Mapping[str, object], options: SourceOptions) -> None:
        self._frames = frames
        self.options = options

    def with_options(self, options: SourceOptions) -> DataSource:
        return _Frames(self._frames, options)

    def query(self, sql: str, parameters: QueryParameters = NO_PARAMETERS) -> Rows:
        return _select(sql, parameters, self._table)

    def tables(self) -> list[str]:
        return [str(key) for key in self._frames]

    def columns(self, table: str) -> list[str]:
        is_stream = not hasattr(self._frame(table), "shape")  # Looking would use it up.
        return [] if is_stream else self._table(table).unique_names

    def _table(self, name: str) -> SourceTable:
        return MaskedTable(frame_table(self._frame(name)), self.options)

    def _frame(self, name: str) -> object:
        return self._frames[named(name, {key: str(key) for key in self._frames})]


class _TextLocation(DataSource):
    """A location given as text. It is resolved at each use, since it may hold `${VARIABLES}`."""

    def __init__(self, location: str, base: Path, options: SourceOptions) -> None:
        self._location = location
        self._base = base
        self.options = options

    def with_options(self, options: SourceOptions) -> DataSource:
        return _TextLocation(self._location, self._base, options)

    def query(self, sql: str, parameters: QueryParameters = NO_PARAMETERS) -> Rows:
        return self._current().query(sql, parameters)

    def confined_query(self, sql: str, parameters: QueryParameters = NO_PARAMETERS) -> Rows:
        return self._current().confined_query(sql, parameters)

    def tables(self) -> list[str]:
        return self._current().tables()

    def columns(self, table: str) -> list[str]:
        return self._current().columns(table)

    def folder(self) -> Path | None:
        return self._current().folder()

    def reporting_to(self, monitor: Monitor) -> DataSource:
        return self._current().reporting_to(monitor)

    def target(self, table: str, schema: str | None) -> Target:
        return self._current().target(table, schema)

    def _current(self) -> DataSource:
        """Return the database or the files that the text names now."""
        location = _VARIABLE.sub(_variable, self._location)
        if _URL.match(location):
            with needing(extra_for(location), "a database"):
                from dmxlite.sources.databases.source import Database
            return Database.at(location.strip(), self._base, self.options)
        if _CONNECTION_STRING.search(location):
            raise NotSupportedError(
                "an OLE DB or ODBC connection string cannot be a location",
                hint="give a folder, a file such as a workbook, or a URL; SQL Server's is "
                "mssql://user:${PASSWORD}@host/database",
            )
        path = self._base / os.path.expanduser(location)  # noqa: PTH111 (Path's raises)
        # A variable's value may be a secret, so it is not shown.
        return _Files(
            path, str(path) if location == self._location else self._location, self.options
        )


class _Files(DataSource):
    """One file, or a folder whose files are its tables."""

    def __init__(
        self, path: Path, shown: str, options: SourceOptions, monitor: Monitor | None = None
    ) -> None:
        self.options = options
        self._path = path
        self._shown = shown
        self._monitor = monitor or Monitor()

    def reporting_to(self, monitor: Monitor) -> DataSource:
        return _Files(self._path, self._shown, self.options, monitor)

    def folder(self) -> Path:
        return self._path if self._path.is_dir() else self._path.parent

    def query(self, sql: str, parameters: QueryParameters = NO_PARAMETERS) -> Rows:
        return _select(sql, parameters, partial(self._table, *self._entries()))

    def tables(self) -> list[str]:
        return table_names(self._entries()[0])

    def columns(self, table: str) -> list[str]:
        return column_names(self._entries()[0], table, self.options)

    def _entries(self) -> tuple[list[Path], list[Path]]:
        """List the files, and the folders that may be tables.

        The source's own folder comes last.
        """
        path = self._path
        try:
            files = [path] if path.is_file() else sorted(filter(Path.is_file, path.iterdir()))
            folders = [] if path.is_file() else [*sorted(filter(Path.is_dir, path.iterdir())), path]
        except (OSError, ValueError) as error:
            shown, reason = without_passwords(self._shown), getattr(error, "strerror", error)
            raise UnreachableError(
                f"cannot open the data source at {shown}: {reason}",
                hint="if it has moved, run CREATE OR REPLACE DATA SOURCE, or pass --source",
            ) from None
        # Excel keeps a small ~$book.xlsx beside a workbook that it has open.
        return [file for file in files if not file.name.startswith("~$")], folders

    def _table(self, files: list[Path], folders: list[Path], name: str) -> SourceTable:
        table = file_table(files, folders, name, self.options)
        table.monitor = self._monitor
        return table


def _select(
    sql: str, parameters: QueryParameters, open_table: Callable[[str], SourceTable]
) -> Rows:
    from dmxlite.sources.tsql.select import select

    return select(sql, open_table, parameters=parameters)


def _variable(match: re.Match[str]) -> str:
    if match[1] not in os.environ:
        raise UnreachableError(
            f"the data source needs the environment variable {match[1]}, which is not set"
        )
    return os.environ[match[1]]
