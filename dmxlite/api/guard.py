"""Turning every way that a statement can fail into a `dmxlite.Error` that knows its place."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from types import TracebackType

import pyarrow as pa

from dmxlite.errors import DataError, Error, InternalError, OperationalError, Span
from dmxlite.runtime.monitor import Monitor

# Arrow has a class for some overflows of its 32-bit offsets, and only words for the others.
_OVERFLOW = re.compile("offset overflow|overflowed binary array|input array too large")


@dataclass(slots=True)
class Guard:
    """A context for all work on one statement, which starts at `offset` in `script`.

    If the work fails, it cancels the statement's other threads and gives the error a line and a
    column. `conceal`, if given, first takes locations out of the message. `roll_back`, if given,
    ends the transaction that the statement is in.
    """

    monitor: Monitor
    script: str | None  # None for work that has no text, whose errors have no place.
    offset: int = 0
    path: str | None = None
    conceal: Callable[[Error], None] | None = None
    roll_back: Callable[[], bool] | None = None  # Says whether it was still open.

    def __enter__(self) -> None:
        pass

    def __exit__(
        self,
        kind: type[BaseException] | None,
        raised: BaseException | None,
        _: TracebackType | None,
    ) -> None:
        if raised is None:
            return
        self.monitor.cancelled.set()  # Other threads may still be at work on the statement.
        is_rolled_back = self.roll_back and self.roll_back()
        if not isinstance(raised, Exception):
            return
        error = _as_error(raised)
        if is_rolled_back:
            error.hint = "; ".join(filter(None, (error.hint, "the transaction was rolled back")))
        if error is not raised:
            error.__cause__ = raised
        if self.conceal:
            self.conceal(error)
        if self.script is not None:
            rest = self.script[self.offset :]
            start = len(rest) - len(rest.lstrip())
            error.at(Span(start, start + len(rest[start:].partition("\n")[0])))
            error.locate(self.script, self.offset, self.path)
        if error is not raised:
            raise error


def _as_error(raised: Exception) -> Error:
    if isinstance(raised, Error):
        return raised
    if isinstance(raised, MemoryError):
        return OperationalError("there is not enough memory for this statement")
    if isinstance(raised, UnicodeError):
        return DataError(f"some text is not valid Unicode: {raised}")
    if isinstance(raised, pa.ArrowCapacityError) or _OVERFLOW.search(str(raised)):
        return OperationalError(
            "this statement needs over 2 GB of one column's text at once",
            hint="shorten the text with LEFT, or leave out the column or some of the rows",
        )
    return InternalError(
        f"dmxlite failed unexpectedly ({type(raised).__name__}: {raised})",
        hint="the catalog is unchanged; please report this, with the statement",
    )
