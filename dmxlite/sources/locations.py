"""Data sources: what a location names, and which tables are there."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TypeVar

from dmxlite.errors import (
    BindError,
    InterfaceError,
    NotSupportedError,
    OperationalError,
    bracket,
    did_you_mean,
)
from dmxlite.sources.frames import FrameTable
from dmxlite.sources.rows import Rows
from dmxlite.sources.tables import Table

_Entry = TypeVar("_Entry")

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_DATABASE = re.compile(
    r"^[\w+:]{2,}://|(^|;)\s*(provider|driver|dsn|server|data source|password|pwd)\s*=",
    re.IGNORECASE,
)
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_FORMATS_HINT = (
    "a table is a .csv, .tsv or .parquet file; the first two may end in .gz, .bz2, .zst or .lz4"
)


class DataSource(ABC):
    @abstractmethod
    def query(self, sql: str) -> Rows:
        """The rows of one SELECT. Its names and types are checked now."""


def open_location(
    location: str | os.PathLike[str] | Mapping[str, object], base: Path
) -> DataSource:
    """A folder, a file or named frames. Nothing is looked at until a query needs it."""
    if isinstance(location, Mapping):
        return _Frames(location)
    if not isinstance(location, str | os.PathLike):
        raise InterfaceError(
            f"a source's location cannot be a {type(location).__name__}",
            hint='give a folder, a file, or frames by name: {"orders": frame}',
        )
    return _Written(os.fspath(location), base.absolute())


class _Frames(DataSource):
    def __init__(self, frames: Mapping[str, object]) -> None:
        self._frames = frames

    def query(self, sql: str) -> Rows:
        return _select(sql, self._table)

    def _table(self, name: str) -> Table:
        names = {key: str(key) for key in self._frames}
        return FrameTable(self._frames[_named(name, names)])


class _Written(DataSource):
    """A location given as text, whose meaning depends on the environment at each use."""

    def __init__(self, location: str, base: Path) -> None:
        self._location = location
        self._base = base

    def query(self, sql: str) -> Rows:
        location = _VARIABLE.sub(_variable, self._location)
        if _DATABASE.search(location):
            raise NotSupportedError(
                "databases and URLs are not supported as data sources yet",
                hint="point the source at a folder of CSV or Parquet files",
            )
        path = self._base / os.path.expanduser(location)  # noqa: PTH111 (Path's raises)
        try:
            files = [path] if path.is_file() else sorted(filter(Path.is_file, path.iterdir()))
        except (OSError, ValueError) as error:
            # A variable's value may be a secret, so it is not shown.
            shown = path if location == self._location else self._location
            reason = getattr(error, "strerror", error)
            raise OperationalError(f"cannot open the data source at {shown}: {reason}") from None
        return _select(sql, partial(_file_table, files))


def _select(sql: str, open_table: Callable[[str], Table]) -> Rows:
    from dmxlite.sources.query import select

    return select(sql, open_table)


def _variable(match: re.Match[str]) -> str:
    if match[1] not in os.environ:
        raise OperationalError(
            f"the data source needs the environment variable {match[1]}, which is not set"
        )
    return os.environ[match[1]]


def _named(name: str, names: Mapping[_Entry, str]) -> _Entry:
    found = [entry for entry, own in names.items() if own.lower() == name.lower()]
    if not found:
        hint = did_you_mean(name, names.values()) or _FORMATS_HINT
        raise BindError(f"the data source has no table {bracket(name)}", hint=hint)
    if len(found) > 1:
        raise BindError(
            f"table {bracket(name)} could be {' or '.join(map(str, found))}",
            hint="rename or remove all but one",
        )
    return found[0]


def _file_table(files: list[Path], name: str) -> Table:
    stems = {file: _uncompressed(file).stem for file in files}
    tables = {file: stem for file, stem in stems.items() if _format(file) in _READERS}
    same = [file for file, stem in stems.items() if stem.lower() == name.lower()]
    if same and not any(file in tables for file in same):
        raise NotSupportedError(f"cannot read {same[0].name} as a table", hint=_FORMATS_HINT)
    file = _named(name, tables)
    return _READERS[_format(file)](file)


def _uncompressed(file: Path) -> Path:
    return file.with_suffix("") if file.suffix.lower() in _COMPRESSIONS else file


def _format(file: Path) -> str:
    return _uncompressed(file).suffix.lower()


def _delimited(file: Path) -> Table:
    from dmxlite.sources.delimited import DelimitedTable

    return DelimitedTable(file, _COMPRESSIONS.get(file.suffix.lower()))


def _parquet(file: Path) -> Table:
    from dmxlite.sources.parquet import ParquetTable

    return ParquetTable(file)


_READERS = {".csv": _delimited, ".tsv": _delimited, ".parquet": _parquet}
