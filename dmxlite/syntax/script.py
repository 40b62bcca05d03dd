"""Work on DMX text that needs no parser: finding statements, and finding literals."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dmxlite.syntax.lexical import (
    BRACKETED,
    BYTE_ORDER_MARK,
    COMMENT,
    LINE_COMMENT,
    NUMBER,
    PARAMETER,
    STRING,
    UNCLOSED,
    WORD,
)

_BLANKS = r"[^\S\r\n]*+"
_GO_LINE = rf"(?<![^\r\n]){_BLANKS}[Gg][Oo]{_BLANKS}(?:{LINE_COMMENT})?(?![^\r\n])"
_SCRIPT_PART = re.compile(
    rf"(?P<separator>;|{_GO_LINE})"
    rf"|[\r\n]++|[^\S\r\n]++|{COMMENT}"
    rf"""|(?P<code>{STRING}|{BRACKETED}|{UNCLOSED}|(?>{_BLANKS}[^\s;'"\[/-]++)++|.)"""
)

# A sign after one of these cannot be a subtraction or an addition.
_BEFORE_OPERAND = r"(?:[,(=<>*/+]|-(?!-)|(?ai:SELECT|WHERE|AND|OR|NOT))"
_BEFORE_SIGNED = rf"{_BEFORE_OPERAND}\s*+(?=[+-]\.?[0-9])"
_NOT_LITERAL = (
    rf"\s++|{BRACKETED}|{COMMENT}"
    rf"|(?!{_BEFORE_SIGNED}|{NUMBER}|{STRING})(?:{WORD}|{PARAMETER}|{UNCLOSED}|.)"
)
_FRAGMENT_AND_LITERAL = re.compile(
    rf"((?>{_NOT_LITERAL})*+(?:{_BEFORE_SIGNED})?)({STRING}|[+-]?{NUMBER}|\Z)"
)


class StatementText(NamedTuple):
    """One statement, from its first token to its last, and where it starts in the script."""

    text: str
    offset: int


def split_script(text: str) -> Iterator[StatementText]:
    """The statements of a script, which `;` and lines holding only GO separate."""
    start = end = None
    for kind, part_start, part_end in _parts(text):
        if kind == "code":
            start = part_start if start is None else start
            end = part_end
        elif start is not None:
            yield StatementText(text[start:end], start)
            start = None
    if start is not None:
        yield StatementText(text[start:end], start)


def is_complete(text: str) -> bool:
    """Whether the text ends with `;` or a GO line, comments aside."""
    kinds = [kind for kind, _, _ in _parts(text)]
    return kinds[-1:] == ["separator"]


def mask_literals(text: str) -> tuple[tuple[str, ...], list[str]]:
    """The text around the string and number literals, and the literals as they are written.

    There is one more fragment than there are tokens. A sign is part of a token only where it is
    sure to be part of the parser's Literal; after a word such as THEN it stays in the fragment.
    """
    parts = _FRAGMENT_AND_LITERAL.split(text)
    tokens = parts[2::3]
    count = tokens.index("")
    return tuple(parts[1 : 3 * count + 2 : 3]), tokens[:count]


def _parts(text: str) -> Iterator[tuple[str, int, int]]:
    """The kind, start and end of everything but space and comments."""
    body = text.removeprefix(BYTE_ORDER_MARK)
    skipped = len(text) - len(body)
    for match in _SCRIPT_PART.finditer(body):
        if match.lastgroup:
            yield match.lastgroup, match.start() + skipped, match.end() + skipped
