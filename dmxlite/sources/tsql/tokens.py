"""T-SQL text as tokens, and the errors for text that has no place in a query."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from dmxlite.errors import Error, NotSupportedError, ProgrammingError

_Item = TypeVar("_Item")

_DIGITS = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
_OTHER_LETTER = r"[^\x00-\x7f\s]"  # Such as the vowel signs of Thai and Hindi, which \w lacks.
_TOKEN = re.compile(
    rf"""(?P<space>\s+|--[^\r\n]*)
    |(?P<comment>/\*)
    |(?P<text>[Nn]?'[^']*(?:''[^']*)*')
    |(?P<name>\[[^\]]*(?:\]\][^\]]*)*\]|"[^"]*(?:""[^"]*)*")
    |(?P<binary>0[xX][0-9a-fA-F]*)
    |(?P<number>\$[+-]?{_DIGITS}|{_DIGITS}(?:[eE][+-]?[0-9]+)?)
    |(?P<parameter>@[\w@$\#]+)
    |(?P<word>[\w\#](?:[\w@$\#]|{_OTHER_LETTER})*)
    |(?P<symbol><>|<=|>=|!=|!<|!>|::|\|\||.)""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")
_RESERVED = frozenset(
    """ALL AND ANY AS BETWEEN BY CASE COLLATE CROSS DISTINCT ELSE END ESCAPE EXCEPT EXISTS FETCH
    FOR FROM FULL GROUP HAVING IN INNER INTERSECT INTO IS JOIN LIKE NOT NULL ON OPTION OR ORDER
    OUTER OVER PIVOT SELECT THEN TOP UNION UNPIVOT WHEN WHERE WITH""".split()
)
# What people write and dmxlite lacks, by its first token: its name, and what to write instead.
REFUSED = {
    "FOR": ("FOR XML, FOR JSON or FOR SYSTEM_TIME", "to join a group's texts, use STRING_AGG"),
    "REPEATABLE": ("REPEATABLE", "for the same rows each time, test a key, as in Id % 10 = 0"),
    "{": ("this ODBC escape in braces", "write T-SQL's own form"),
    "LIMIT": ("LIMIT", "write SELECT TOP 10"),
    "USING": ("USING", "write the join's condition after ON"),
    "NATURAL": ("NATURAL JOIN", "write the join's condition after ON"),
    "QUALIFY": ("QUALIFY", "filter the window's result in an outer query"),
    "ILIKE": ("ILIKE", "LIKE ignores case"),
    "NULLS": ("NULLS FIRST or NULLS LAST", "sort first by IIF(column IS NULL, 1, 0)"),
    "::": ("the operator ::", "write CAST(value AS type)"),
}
# These may name a column, but need AS to be an alias.
_NO_BARE_ALIAS = frozenset({"LEFT", "RIGHT", "TABLESAMPLE", "WINDOW", *REFUSED})


class SqlToken(NamedTuple):
    """One word, name, value or symbol. `kind` is its group in `_TOKEN`, or "end"."""

    kind: str
    text: str
    start: int
    keyword: str  # A bare word or a symbol, in upper case. Otherwise empty.

    @property
    def unquoted(self) -> str:
        if self.kind not in ("text", "name"):
            return self.text
        quote = self.text[-1]
        return self.text.lstrip("Nn")[1:-1].replace(quote * 2, quote)

    @property
    def is_name(self) -> bool:
        return self.kind == "name" or (self.kind == "word" and self.keyword not in _RESERVED)

    @property
    def is_bare_alias(self) -> bool:
        return self.is_name and self.keyword not in _NO_BARE_ALIAS


def refusal(what: str, hint: str | None = None) -> Error:
    """Return the error for something that a source's query cannot use here."""
    return NotSupportedError(f"the source query cannot use {what}", hint=hint)


def invalid(reason: str, hint: str | None = None) -> Error:
    """Return the error for a query that is not valid T-SQL."""
    return ProgrammingError(f"the source query is not valid: {reason}", hint=hint)


def tokenize(sql: str) -> Iterator[SqlToken]:
    """Yield the tokens of a query, without its spaces and comments."""
    position = 0
    while match := _TOKEN.match(sql, position):
        kind, text, position = str(match.lastgroup), match[0], match.end()
        if kind == "comment":
            position = _comment_end(sql, match.start())
        elif kind == "symbol" and text in "'\"[":
            raise invalid(f"the {text} on its line {_line(sql, position)} is not closed")
        elif kind != "space":
            keyword = text.upper() if kind in ("word", "symbol") else ""
            yield SqlToken(kind, text, match.start(), keyword)


def _comment_end(sql: str, start: int) -> int:
    depth = 0
    for mark in _COMMENT_MARK.finditer(sql, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    raise invalid(f"the comment on its line {_line(sql, start)} is not closed")


def _line(sql: str, position: int) -> int:
    return sql.count("\n", 0, position) + 1


class TokenReader:
    """A query's tokens, and how many of them a parser has taken."""

    def __init__(self, sql: str) -> None:
        self._sql = sql
        self._tokens = [*tokenize(sql), SqlToken("end", "", len(sql), "")]
        self.position = 0

    def peek(self, ahead: int = 0) -> SqlToken:
        return self._tokens[min(self.position + ahead, len(self._tokens) - 1)]

    def take(self) -> SqlToken:
        if (token := self.peek()).kind == "end":
            raise self.unexpected()
        self.position += 1
        return token

    def is_at(self, *keywords: str) -> bool:
        """Whether these keywords come next, in this order."""
        return all(self.peek(ahead).keyword == word for ahead, word in enumerate(keywords))

    def accept(self, *keywords: str) -> bool:
        """Take these keywords if they come next, and say whether they did."""
        if is_there := self.is_at(*keywords):
            self.position += len(keywords)
        return is_there

    def accept_one_of(self, *keywords: str) -> str:
        """Take and return the next keyword if it is one of these. Otherwise return empty text."""
        return self.take().keyword if self.peek().keyword in keywords else ""

    def expect(self, *keywords: str) -> None:
        for keyword in keywords:
            if not self.accept(keyword):
                raise self.unexpected(keyword)

    def name(self) -> str:
        if not self.peek().is_name:
            raise self.unexpected("a name")
        return self.take().unquoted

    def whole_number(self) -> int:
        text = self.peek().text
        if not (text.isascii() and text.isdigit() and len(text) < 19):
            raise self.unexpected("a whole number")
        return int(self.take().text)

    def listed(self, item: Callable[[], _Item]) -> tuple[_Item, ...]:
        """Parse one or more items, with commas between them."""
        items = [item()]
        while self.accept(","):
            items.append(item())
        return tuple(items)

    def enclosed(self, item: Callable[[], _Item]) -> tuple[_Item, ...]:
        """Parse a list of items in parentheses."""
        self.expect("(")
        items = self.listed(item)
        self.expect(")")
        return items

    def unexpected(self, wanted: str = "") -> Error:
        """Return the error for the next token, where `wanted` should have stood."""
        token = self.peek()
        if token.keyword in REFUSED:
            return refusal(*REFUSED[token.keyword])
        is_end = token.kind == "end"
        shown = self._tokens[self.position - 1] if is_end else token
        place = f"{shown.text[:40]!r}, on its line {_line(self._sql, shown.start)}"
        hint = f"{wanted} is needed there" if wanted else None
        if token.keyword in _RESERVED and wanted in ("a name", "a value"):
            hint = f"{hint}; a column of that name is written [{token.text}]"
        return invalid(f"it ends too soon after {place}" if is_end else f"unexpected {place}", hint)
