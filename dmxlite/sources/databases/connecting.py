"""Connects to a database by its URL, with errors that never show its password."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from urllib.parse import quote, quote_plus

import sqlalchemy as sa

from dmxlite.errors import (
    DataError,
    Error,
    NotSupportedError,
    OperationalError,
    ProgrammingError,
    UnreachableError,
)
from dmxlite.passwords import without_passwords
from dmxlite.runtime.imports import needing
from dmxlite.sources.databases import sqlserver
from dmxlite.sources.databases.drivers import EXTRAS, driver_of

_SECRET_SETTING = re.compile("pass|pwd|secret|token|odbc_connect", re.IGNORECASE)
# By PEP 249's names, which every driver has classes for.
_ERRORS: dict[str, type[Error]] = {
    "DataError": DataError,
    "IntegrityError": DataError,
    "ProgrammingError": ProgrammingError,
}
_URL_HINT = (
    "write dialect+driver://user:password@host:port/database, with any @ in the password as %40"
)


class Server:
    """A database that can be connected to.

    `file` is where a SQLite database is, if it is not in memory.
    """

    def __init__(self, location: str, base: Path) -> None:
        url = _parsed(location)
        self.dialect = url.get_backend_name()
        self.database = url.database
        self.is_psycopg = url.drivername == "postgresql+psycopg"
        self.is_mysql = self.dialect in ("mysql", "mariadb")
        self.file = None
        if url.drivername == "mssql+mssqlpython":
            url = sqlserver.with_login(url)
        if self.dialect == "sqlite" and url.database not in (None, "", ":memory:"):
            self.file = base / (url.database or "").removeprefix("file:")
            # SQLite refuses a host in a URI, so a Windows share's goes into the path.
            uri = re.sub("^file://(?!/)", "file:////", self.file.as_uri())
            url = url.set(database=uri).update_query_dict({"uri": "true"})
        self._url = url
        self._engine = self._created_engine()

    def placeholder(self, number: int) -> str:
        """Return the driver's mark for the place of a query's value, counted from 1."""
        if self._url.drivername == "mssql+mssqlpython":
            return "?"  # It calls its style pyformat, but takes that only with names.
        styles = {"qmark": "?", "format": "%s", "pyformat": "%s"}
        return styles.get(self._engine.dialect.paramstyle, f":{number}")

    @contextmanager
    def connection(self) -> Iterator[sa.Connection]:
        """Open a connection, with the driver's errors as ours.

        Whatever is not committed is rolled back.
        """
        connection = None
        try:
            with self._engine.connect() as connection:
                yield connection
        except (sa.exc.SQLAlchemyError, self._engine.dialect.loaded_dbapi.Error) as error:
            failure = self._translated(getattr(error, "orig", None) or error)
            raise (failure if connection else _unreachable(failure)) from None
        except Exception as error:
            if connection:
                raise
            # Drivers raise what they like for a setting or a library that they cannot use.
            raise _unreachable(self._translated(error)) from None

    def _created_engine(self) -> sa.Engine:
        name = self._url.drivername
        try:
            with needing(EXTRAS[name], "this database") if name in EXTRAS else nullcontext():
                if name == "mssql+mssqlpython":
                    import_module("sqlalchemy.dialects.mssql.mssqlpython")  # It came in 2.1.
                # At exit, psycopg would wait for ever to roll back a stream that was left unread.
                reset = None if self.is_psycopg else "rollback"
                return sa.create_engine(
                    self._url, poolclass=sa.NullPool, pool_reset_on_return=reset
                )
        except ImportError as error:
            raise NotSupportedError(
                f"the driver for {name}:// is not installed: {error}",
                hint="install it with pip; SQLAlchemy's page on this dialect names the package",
            ) from None
        except sa.exc.NoSuchModuleError:
            raise NotSupportedError(
                f"SQLAlchemy knows no database called {name}://",
                hint="use sqlite://, postgresql://, mysql:// or mssql://, or install its dialect",
            ) from None
        except (sa.exc.SQLAlchemyError, ValueError) as error:
            raise _unreachable(self._translated(error)) from None

    def _translated(self, error: Exception) -> Error:
        names = (kind.__name__ for kind in type(error).__mro__)
        kind = next((_ERRORS[name] for name in names if name in _ERRORS), OperationalError)
        # The rest may quote the statement as the driver wrapped it.
        reason, hint = str(error).strip().partition("\n")[0], None
        if self.dialect == "mssql":
            reason, hint = sqlserver.explained(error)
        elif self.is_mysql and len(error.args) == 2:  # A number, and the text.
            reason = str(error.args[1]).partition("\n")[0]
        for secret in self._secrets():
            reason = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", reason)
        return kind(f"the database says: {without_passwords(reason)}", hint=hint)

    def _secrets(self) -> list[str]:
        secrets = [self._url.password or ""]
        for name, values in self._url.normalized_query.items():
            secrets += values if _SECRET_SETTING.search(name) else ()
        return [
            form
            for secret in filter(None, secrets)
            for form in (secret, quote(secret), quote_plus(secret))
        ]


def _unreachable(failure: Error) -> Error:
    return UnreachableError(failure.message, hint=failure.hint)


def _parsed(location: str) -> sa.URL:
    try:
        url = sa.make_url(location)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    # After a bare @ in a password, the rest of it would be taken for the host, and shown.
    if url is None or (url.password is not None and "@" in f"{url.host}{url.database}"):
        raise OperationalError("the database's URL is not valid", hint=_URL_HINT)
    # The driver would be handed this, and could then roll nothing back.
    url = url.difference_update_query(["autocommit"])
    return url.set(drivername=driver_of(location))
