"""Work on DMX text that needs no parser: finding its statements, and finding its literals.

The patterns for DMX's tokens are here too, and the lexer and the printer share them.
"""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from dmxlite.errors import ParseError
from dmxlite.limits import MOST_NESTING

RESERVED = frozenset({
    "AND", "AS", "BY", "CASE", "DISTINCT", "EXISTS", "FALSE", "FLATTENED", "FROM", "INTO", "IS",
    "JOIN", "NATURAL", "NOT", "NULL", "ON", "OR", "ORDER", "SELECT", "TOP", "TRUE", "UNION",
    "USING", "WHERE", "WITH",
})  # fmt: skip
# Repeats are possessive, so that no input makes a pattern backtrack. A group that is so repeated
# is also atomic, since before Python 3.11.5 the repeat kept what its last, failed try had read.
WORD = r"\$?[^\W\d]\w*+"
BRACKETED = r"\[[^\]]*+(?>\]\][^\]]*+)*+\]"
PARAMETER = r"@\w++"
NUMBER = r"(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?"
STRING = r"""(?:'[^']*+(?>''[^']*+)*+'|"[^"]*+(?>""[^"]*+)*+")"""
LINE_COMMENT = r"(?:--|//)[^\r\n]*+"
COMMENT = rf"(?:{LINE_COMMENT}|/\*(?s:.*?)\*/)"
# Tried after the patterns above: what they could not close takes the rest of the text.
UNCLOSED = r"""(?:['"\[]|/\*)(?s:.*+)"""
BYTE_ORDER_MARK = "\ufeff"
_INTEGERS = range(-(2**63), 2**63)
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


def keyword_spelling(word: str) -> str:
    """Put a word in upper case if it is ASCII, so that no other letter becomes a keyword's."""
    return word.upper() if word.isascii() else word


def unbracketed(word: str) -> str:
    """Remove the brackets from a name, which may be only partly typed."""
    return re.sub(r"^\[|\](\])|\]$", r"\1", word) if word.startswith("[") else str(word)


def literal_value(token: str) -> int | float | str:
    """Return the value of a string or number token. Whole numbers beyond 64 bits become floats."""
    first = token[0]
    if first in "'\"":
        return token[1:-1].replace(first * 2, first)
    number = float(token)
    if math.isinf(number):
        raise ParseError("this number is too large", hint="the largest DOUBLE is about 1.8e308")
    digits = token.lstrip("+-")
    if not digits.isdigit():
        return number
    magnitude = int(digits.lstrip("0") or "0")  # int() limits digits, leading zeros included.
    whole = -magnitude if first == "-" else magnitude
    return whole if whole in _INTEGERS else number


def too_deep() -> ParseError:
    """Return the error for a statement that is nested past the limit."""
    return ParseError(
        f"this is nested more than {MOST_NESTING} levels deep",
        hint="a chain such as a OR b OR c needs no parentheses and may have any length",
    )


class StatementText(NamedTuple):
    """One statement, from its first token to its last, and where it starts in the script."""

    text: str
    offset: int


def split_script(text: str) -> Iterator[StatementText]:
    """Yield the statements of a script, which `;` and lines holding only GO separate."""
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
    """Split text into the fragments around its strings and numbers, and those literals as written.

    There is one more fragment than there are literals. A sign is part of a literal only where it is
    sure to be part of the parser's Literal; after a word such as THEN it stays in the fragment.
    """
    parts = _FRAGMENT_AND_LITERAL.split(text)
    tokens = parts[2::3]
    count = tokens.index("")
    return tuple(parts[1 : 3 * count + 2 : 3]), tokens[:count]


def _parts(text: str) -> Iterator[tuple[str, int, int]]:
    """Yield the kind, start and end of everything but space and comments."""
    body = text.removeprefix(BYTE_ORDER_MARK)
    skipped = len(text) - len(body)
    for match in _SCRIPT_PART.finditer(body):
        if match.lastgroup:
            yield match.lastgroup, match.start() + skipped, match.end() + skipped
