"""An interpreter for DMX, the data mining language of SQL Server Analysis Services.

Importing it is cheap: the engine loads at `connect`, and the parser when it is first needed.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, BinaryIO

from dmxlite.api.pep249 import (
    BINARY,
    DATETIME,
    NUMBER,
    ROWID,
    STRING,
    Binary,
    Date,
    DateFromTicks,
    Time,
    TimeFromTicks,
    Timestamp,
    TimestampFromTicks,
)
from dmxlite.errors import (
    AccessError,
    DatabaseError,
    DataError,
    Error,
    IntegrityError,
    InterfaceError,
    InternalError,
    NotSupportedError,
    OperationalError,
    ProgrammingError,
    Warning,
    require_text,
)
from dmxlite.runtime.access import FULL_ACCESS, Access

if TYPE_CHECKING:
    from collections.abc import Collection, Iterator, Mapping

    from dmxlite.api.connection import Connection, Location
    from dmxlite.api.cursor import Cursor
    from dmxlite.api.origins import column_origin
    from dmxlite.api.result import Result
    from dmxlite.api.topics import Topic as Topic
    from dmxlite.interop.projects.script import Conversion
    from dmxlite.runtime.monitor import ProgressCallback
    from dmxlite.syntax.highlighting import Token
    from dmxlite.syntax.nodes import Statement

__version__ = "0.3.0"
__all__ = [
    "BINARY",
    "DATETIME",
    "NUMBER",
    "ROWID",
    "STRING",
    "Access",
    "AccessError",
    "Binary",
    "Connection",
    "Cursor",
    "DataError",
    "DatabaseError",
    "Date",
    "DateFromTicks",
    "Error",
    "IntegrityError",
    "InterfaceError",
    "InternalError",
    "NotSupportedError",
    "OperationalError",
    "ProgrammingError",
    "Result",
    "Time",
    "TimeFromTicks",
    "Timestamp",
    "TimestampFromTicks",
    "Warning",
    "apilevel",
    "check",
    "column_origin",
    "connect",
    "convert",
    "help_topics",
    "is_complete",
    "paramstyle",
    "parse",
    "read_script",
    "register_algorithm",
    "threadsafety",
    "tokens",
]

apilevel = "2.0"
threadsafety = 2
paramstyle = "named"


def connect(
    catalog: str | os.PathLike[str] | None = None,
    *,
    sources: Mapping[str, Location] | None = None,
    on_progress: ProgressCallback | None = None,
    access: Access = FULL_ACCESS,
    scheduler: str | None = None,
    strict: bool = False,
) -> Connection:
    """Open the catalog in a folder, which is made if need be; with no folder, one in memory.

    `sources` names folders, files or mappings of DataFrames for OPENQUERY. `on_progress` is called,
    from any thread, with a stage and the share of it that is done. `access` limits what statements
    may touch. `scheduler` is the address of a Dask cluster to train and predict on. With `strict`,
    a statement that would lose data, as by leaving an input unmapped, fails and writes nothing.
    """
    if not hasattr(sources or {}, "items"):
        raise InterfaceError("sources must be a mapping", hint='write sources={"Shop": "folder"}')
    from dmxlite.api.connection import Connection, checked_access, open_catalog

    connection = Connection(
        open_catalog(catalog, checked_access(access).write), on_progress, access, scheduler, strict
    )
    for name, location in (sources or {}).items():
        connection.add_source(name, location)
    return connection


def convert(
    path: str | os.PathLike[str], *, sources: Mapping[str, str | os.PathLike[str]] | None = None
) -> Conversion:
    """Convert an SSAS project, a .dmm file or an XMLA script to DMX.

    The result has the `script`, and a list of its `omissions`. `sources` gives the locations to
    write for the project's data sources.
    """
    from dmxlite.api import converting

    return converting.convert(path, sources or {})


def register_algorithm(
    name: str,
    estimator: object,
    regressor: object = None,
    *,
    description: str = "",
    trusted: Collection[object] = (),
    search: Mapping[str, Collection[object]] | None = None,
) -> None:
    """Let `USING name` train a scikit-learn classifier or regressor, or one of each.

    It holds for the whole process, and replaces an earlier registration of that name. `trusted`
    lists other packages' classes and functions that the estimator holds once it is fitted, which
    reading a saved model may then make. `search` lists, for some of the estimator's parameters,
    the values that SystemTuneModel tries.
    """
    from dmxlite.algorithms.estimators.declaration import register
    from dmxlite.algorithms.registry import find_built_in

    require_text(name, "an algorithm's name")
    if built_in := find_built_in(name):
        raise InterfaceError(f"{built_in.name} is built in", hint="choose another name")
    register(name, estimator, regressor, description, trusted, search)


def parse(text: str) -> list[Statement]:
    """Parse a script's statements without running them.

    A span counts from its statement's start.
    """
    statements = []
    for parsed in _parse_each(text, None):
        if isinstance(parsed, Error):
            raise parsed
        statements.append(parsed)
    return statements


def check(text: str, path: str | os.PathLike[str] | None = None) -> list[Error]:
    """Return the syntax error of each statement that has one. `path` names the script in them."""
    shown_path = None if path is None else str(path)
    return [parsed for parsed in _parse_each(text, shown_path) if isinstance(parsed, Error)]


def is_complete(text: str) -> bool:
    """Whether typed text ends a statement, with `;` or a GO line."""
    from dmxlite.syntax import script

    return script.is_complete(text)


def tokens(text: str) -> list[Token]:
    """Return the `kind`, `start` and `end` of each token and comment, for an editor to colour."""
    from dmxlite.syntax import highlighting

    require_text(text, "a script")
    return highlighting.tokens(text)


def help_topics(words: str = "") -> list[Topic]:
    """Return the built-in manual's entries on `words`, or all of them.

    Each has a `kind`, a `name`, a `syntax`, a `doc` and an `example`.
    """
    from dmxlite.api.topics import find_topics

    require_text(words, "a topic")
    return find_topics(words)


def read_script(file: str | os.PathLike[str] | BinaryIO) -> str:
    """Read a file or a stream as text, whether it was saved as UTF-8, UTF-16 or Windows-1252."""
    from pathlib import Path

    from dmxlite.runtime.files import failing_to
    from dmxlite.sources.files.decoding import decode, read_text

    if isinstance(file, str | os.PathLike):
        return read_text(Path(file))
    with failing_to("read the input"):
        return decode(file.read(), "the input")


def load_ipython_extension(shell: object) -> None:
    """Register the notebook magics. IPython calls this for `%load_ext dmxlite`."""
    from dmxlite.api.notebook import register

    register(shell)


def _parse_each(text: str, path: str | None) -> Iterator[Statement | Error]:
    from dmxlite.syntax.parser import parse_statement
    from dmxlite.syntax.script import split_script

    require_text(text, "a script")
    for piece in split_script(text):
        try:
            yield parse_statement(piece.text)
        except Error as error:
            yield error.locate(text, piece.offset, path)


if not TYPE_CHECKING:  # A type checker that saw this would accept any misspelt name.

    def __getattr__(name: str) -> object:
        if name in ("Connection", "Cursor", "Result"):
            from dmxlite.api import connection

            return getattr(connection, name)
        if name == "column_origin":
            from dmxlite.api.origins import column_origin

            return column_origin
        raise AttributeError(f"module 'dmxlite' has no attribute {name!r}")
