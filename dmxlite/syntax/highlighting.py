"""What each stretch of a script is, for an editor to colour. The script may be unfinished."""

from contextlib import suppress
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from lark import Token as Scanned
from lark import UnexpectedToken

from dmxlite.errors import Error
from dmxlite.syntax.lexer import span_of
from dmxlite.syntax.script import split_script
from dmxlite.syntax.tables import dmx_lexer, dmx_parser

Kind: TypeAlias = Literal[
    "keyword", "name", "function", "string", "number", "parameter", "comment", "symbol"
]
_KINDS: dict[str, Kind] = {"STRING": "string", "NUMBER": "number", "PARAMETER": "parameter"}
_UNCLOSED: dict[str, Kind] = {"'": "string", '"': "string", "[": "name", "/": "comment"}


class Token(NamedTuple):
    """A stretch of text, and the kind by which to colour it."""

    kind: Kind
    start: int
    end: int


def tokens(text: str) -> list[Token]:
    """Return a script's tokens and comments in order. They cover all but its blank space."""
    readings = {
        piece.offset + offset: kind
        for piece in split_script(text)
        for offset, kind in _names(piece.text).items()
    }
    found, end = [], 0
    for scanned in dmx_lexer().scan(text)[:-1]:
        span = span_of(scanned)
        found += _comment(text, end, span.start)
        found.append(Token(readings.get(span.start) or _kind(scanned), *span))
        end = span.end
    return found + _comment(text, end, len(text))


def _comment(text: str, start: int, end: int) -> list[Token]:
    gap = text[start:end]
    if not gap.strip():
        return []
    return [Token("comment", end - len(gap.lstrip()), start + len(gap.rstrip()))]


def _kind(token: Scanned) -> Kind:
    if token.type == "UNCLOSED":
        return _UNCLOSED[token[0]]
    if token.type == "NAME":
        return "name"
    return _KINDS.get(token.type, "keyword" if token[0].isalpha() else "symbol")


@lru_cache(maxsize=1024)  # A keystroke changes one statement of a script.
def _names(statement: str) -> dict[int, Kind]:
    """Return, by offset, the words that the parser takes for names, even if they are keywords."""
    run = dmx_parser().parse_interactive(statement, "start")
    names: dict[int, Kind] = {}
    with suppress(UnexpectedToken, Error):
        for token in run.iter_parse():
            if token.type == "NAME":
                start, end = span_of(token)
                names[start] = "function" if statement.startswith("(", end) else "name"
    return names
