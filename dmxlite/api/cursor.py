"""The cursor of PEP 249, which holds one `Result` after another."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

from dmxlite.api.result import Description, Result, Row
from dmxlite.errors import InterfaceError

if TYPE_CHECKING:
    from dmxlite.api.connection import Connection, Parameters


class Cursor:
    """Runs statements and fetches the last one's rows, for code written against PEP 249.

    Each thread needs its own.
    """

    lastrowid = None

    def __init__(self, connection: "Connection") -> None:
        self.connection = connection
        self.arraysize = 1
        self._result = Result.empty()
        self._is_closed = False

    @property
    def result(self) -> Result:
        """The last statement's result, which also has its notices, and its rows as a DataFrame."""
        self._require_open()
        return self._result

    @property
    def description(self) -> Description | None:
        return self._result.description

    @property
    def rowcount(self) -> int:
        return self._result.rowcount

    def execute(self, text: str, parameters: "Parameters" = None) -> Self:
        self._clear()
        self._result = self.connection.execute(text, parameters)
        return self

    def executemany(self, text: str, parameter_sets: Iterable["Parameters"]) -> Self:
        self._clear()
        self._result = self.connection.executemany(text, parameter_sets)
        return self

    def executescript(self, text: str, parameters: "Parameters" = None) -> Self:
        """Run every statement of a script, and keep the last one's result."""
        self._clear()
        self._result = [self._result, *self.connection.executescript(text, parameters)][-1]
        return self

    def fetchone(self) -> Row | None:
        return self.result.fetchone()

    def fetchmany(self, size: int | None = None) -> list[Row]:
        return self.result.fetchmany(self.arraysize if size is None else size)

    def fetchall(self) -> list[Row]:
        return self.result.fetchall()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Row:
        return next(self.result)

    def setinputsizes(self, sizes: object) -> None:
        """PEP 249 asks for this, and lets it do nothing."""

    def setoutputsize(self, size: int, column: int | None = None) -> None:
        """PEP 249 asks for this, and lets it do nothing."""

    def close(self) -> None:
        self._result.close()
        self._is_closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _clear(self) -> None:
        """Drop the last result, so that a statement that fails does not leave older rows behind."""
        self._require_open()
        self._result = Result.empty()

    def _require_open(self) -> None:
        if self._is_closed or self.connection.closed:
            raise InterfaceError(f"the {'cursor' if self._is_closed else 'connection'} is closed")
