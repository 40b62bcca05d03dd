"""The errors of PEP 249, each able to point at a place in a statement."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

from dmxlite.passwords import without_passwords

_EXCERPT_WIDTH = 100


class Span(NamedTuple):
    """Character offsets into a statement's text; `end` is exclusive."""

    start: int
    end: int


NOWHERE = Span(0, 0)


class Warning(Exception):  # noqa: N818
    """PEP 249 asks for this. It is never raised: what it would say is in a result's notices."""


class Error(Exception):
    """Any failure of dmxlite. `line` and `column` count from 1; None when it has no place."""

    def __init__(self, message: str, *, span: Span | None = None, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.span = span
        self.hint = hint
        self.path: str | None = None
        self.line: int | None = None
        self.column: int | None = None
        self._excerpt: list[str] = []

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle without calling the constructor, whose arguments differ among subclasses."""
        return _blank_error, (type(self), *self.args), vars(self)

    def at(self, span: Span) -> Self:
        """Place an error that a lower layer raised without knowing the statement."""
        self.span = self.span or span
        return self

    def locate(self, text: str, offset: int = 0, path: str | None = None) -> Self:
        """Turn the span, which counts from `offset` in `text`, into a line and a column."""
        if self.span is None or self.line is not None:
            return self
        start = min(self.span.start + offset, len(text))
        line_start = text.rfind("\n", 0, start) + 1
        line = text[line_start:].partition("\n")[0].rstrip("\r").replace("\t", " ")
        self.path = path
        self.line = text.count("\n", 0, start) + 1
        self.column = start - line_start + 1
        # Programs write whole statements on one line, so show only the part around the fault.
        left = max(0, self.column - _EXCERPT_WIDTH // 2) if len(line) > _EXCERPT_WIDTH else 0
        shown = without_passwords(line)[left : left + _EXCERPT_WIDTH]
        indent = self.column - 1 - left
        width = max(1, min(self.span.end - self.span.start, len(shown) - indent))
        self._excerpt = [f"  {shown}", f"  {' ' * indent}{'^' * width}"]
        return self

    def __str__(self) -> str:
        file = f"{self.path}:" if self.path else ""
        place = f" at {file}{self.line}:{self.column}" if self.line else ""
        hint = [f"hint: {self.hint}"] if self.hint else []
        return "\n".join([f"error{place}: {self.message}", *self._excerpt, *hint])


def _blank_error(kind: type[Error], *arguments: object) -> Error:
    return kind.__new__(kind, *arguments)


class InterfaceError(Error):
    """The Python API was used wrongly."""


class DatabaseError(Error):
    """A statement failed."""


class DataError(DatabaseError):
    """The data does not suit the statement: a value that will not convert, a division by zero."""


class IntegrityError(DataError):
    """A key is repeated or missing, a NOT NULL column has no value, or an ASSERT has failed."""


class OperationalError(DatabaseError):
    """Something outside the statement failed: a file, a source, memory, a cancellation."""


class UnreachableError(OperationalError):
    """A data source cannot be opened. The message may say where it is."""


class AccessError(OperationalError):
    """The connection's access does not allow what the statement does."""


class InternalError(DatabaseError):
    """A fault in dmxlite itself."""


class NotSupportedError(DatabaseError):
    """Valid DMX that dmxlite does not run."""


class ProgrammingError(DatabaseError):
    """The statement is wrong."""


class ParseError(ProgrammingError):
    """The text is not DMX."""


class BindError(ProgrammingError):
    """A name or a type does not fit the catalog."""


class UnknownModelError(BindError):
    """A program has asked for the predictions of a model or a version that is not there."""


@contextmanager
def placed_at(span: Span) -> Iterator[None]:
    """Give this span to any error in the block that has none."""
    try:
        yield
    except Error as error:
        raise error.at(span) from None


def bracket(name: str) -> str:
    """Spell a name as DMX delimits it."""
    return f"[{name.replace(']', ']]')}]"


def did_you_mean(
    name: str, known: Iterable[str], most_listed: int = 8, *, most_close: int = 1
) -> str | None:
    """Return a hint that offers the closest known names, or else lists the first few."""
    from difflib import get_close_matches

    by_key = {candidate.lower(): candidate for candidate in known}
    if close := get_close_matches(name.lower(), by_key, n=most_close):
        return f"did you mean {' or '.join(bracket(by_key[key]) for key in close)}?"
    listed = [bracket(candidate) for candidate in list(by_key.values())[:most_listed]]
    more = ", ..." if len(by_key) > most_listed else ""
    return f"choose from {', '.join(listed)}{more}" if listed else None


def counted(count: int, noun: str) -> str:
    """Spell a count with its noun, as in `1 case` or `1,200 cases`."""
    return f"{count:,} {noun}{'' if count == 1 or noun == 'series' else 's'}"


def require_text(value: object, what: str) -> None:
    """Refuse an argument of the Python API that is not a string. `what` names it."""
    if not isinstance(value, str):
        raise InterfaceError(f"{what} must be text, not a {type(value).__name__}")
