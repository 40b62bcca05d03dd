"""SQL Server, where one text may give many results, and an error may come after any of them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from typing import Any
from uuid import UUID

import sqlalchemy as sa

from dmxlite.errors import ProgrammingError
from dmxlite.runtime.interrupting import interruptible
from dmxlite.runtime.losses import Loss
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.databases import rows
from dmxlite.sources.databases.rows import DriverColumn, DriverResult, Values

_LAYERS = re.compile(r"^(.*?\[(Microsoft|unixODBC)\])?(\[[^\]]*\])* ?| \(\d+\) \(SQL\w+\).*$")
_LOGIN_SETTINGS = ("authentication", "trusted_connection", "uid")
_HINTS = {
    r"ODBC SQL type -?\d+ is not yet supported": "CAST a sql_variant, hierarchyid or spatial "
    "column to a plain type in the query",
    "Failed to load the driver": "on Debian or Ubuntu, install libltdl7, libkrb5-3 and "
    "libgssapi-krb5-2; on macOS, OpenSSL",
    "Can't open lib|Data source name not found": "install the ODBC driver that the URL names, or "
    "write mssql://user:password@host/database, which needs none",
    "Empty value for keyword": "write mssql://user:password@host/database, or for a DSN "
    "mssql+pyodbc://user:password@name",
    "certificate": "add ?TrustServerCertificate=yes to the URL, if you trust the network",
}


def with_login(url: sa.URL) -> sa.URL:
    """Ask for Windows authentication if a URL has no user, since mssql-python must be told."""
    is_told = any(key.lower() in _LOGIN_SETTINGS for key in url.query)
    return url if url.username or is_told else url.update_query_dict({"Trusted_Connection": "yes"})


def explained(error: Exception) -> tuple[str, str | None]:
    """Return an error in the server's own words, without those of the layers that passed it on, and
    any advice.
    """
    texts = [text for text in error.args if isinstance(text, str)] or [""]
    said = getattr(error, "ddbc_error", None) or max(texts, key=len)  # The other is a code.
    reason = _LAYERS.sub("", " ".join(said.split()))
    return reason, next((hint for sign, hint in _HINTS.items() if re.search(sign, reason)), None)


@contextmanager
def script_result(
    connection: sa.Connection, sql: str, values: Values, monitor: Monitor
) -> Iterator[DriverResult]:
    """Run a script, and give its first result that has columns.

    Once that is read, the rest of the script must succeed.
    """
    cursor: Any = connection.connection.cursor()

    def quietly(action: Any) -> None:
        with suppress(connection.dialect.loaded_dbapi.Error):  # It would hide the first error.
            action()

    try:
        with interruptible(lambda: quietly(cursor.cancel), monitor):
            cursor.execute(sql, *([tuple(values)] if values else []))
            while not cursor.description:
                if not cursor.nextset():
                    raise ProgrammingError(
                        "the source query gives no rows",
                        hint="a script or a procedure must hold a SELECT that has no INTO",
                    )
            columns = list(map(_column, cursor.description))
            yield DriverResult(columns, iter(lambda: cursor.fetchmany(rows.BATCH_ROWS), []))
            left_out = drain(cursor)
            monitor.count(
                left_out,
                "later result",
                "of the source query left out: it has several",
                loss=Loss.ROW,
            )
    finally:
        quietly(cursor.close)


def _column(described: Any) -> DriverColumn:
    name, kind, scale = described[0], described[1], described[5]
    if kind is UUID:  # SQL Server and pyodbc write it in upper case.
        return DriverColumn(name, str, lambda keys: [key and str(key).upper() for key in keys])
    if kind is Decimal:
        return DriverColumn(name, float if scale else int)
    return DriverColumn(name, kind)


def drain(cursor: Any) -> int:
    """Read to the end, which raises any error that is yet to come.

    Return how many results were passed.
    """
    count = 0
    while cursor.nextset():
        count += bool(cursor.description)
        while cursor.description and cursor.fetchmany(rows.BATCH_ROWS):
            pass  # An error may be among the rows.
    return count


def encoding_of(connection: sa.Connection, collation: str) -> str:
    """Return Python's name for the code page in which a collation holds `char` and `varchar`."""
    query = sa.text("SELECT CAST(COLLATIONPROPERTY(:name, 'CodePage') AS int)")
    page = connection.scalar(query, {"name": collation})
    return "utf-8" if page in (None, 0, 65001) else f"cp{page}"
