"""Completing what is being typed at a cursor.

The grammar says what kind of thing fits there, and the catalog gives the names. Inside the SQL of
an OPENQUERY, the data source gives its tables and columns.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from lark import Token

from dmxlite.algorithms.registry import algorithm_names, find_algorithm
from dmxlite.cases.schema import BucketMethod, Column, DataType, ModelColumn, ModelTable, Table
from dmxlite.cases.source_options import OPTION_NAMES
from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.engine.binder.context import Context, source_names
from dmxlite.engine.binder.functions import FUNCTIONS, LIBRARIES
from dmxlite.engine.procedures import PROCEDURES
from dmxlite.engine.query.content import CONTENT
from dmxlite.engine.rowsets import ROWSETS
from dmxlite.errors import Error, OperationalError
from dmxlite.syntax import nodes
from dmxlite.syntax.caret import Caret, read_caret
from dmxlite.syntax.lexer import is_contextual
from dmxlite.syntax.query_printer import format_name
from dmxlite.syntax.script import BRACKETED, unbracketed
from dmxlite.syntax.tables import dmx_lexer

_NAME = rf"{BRACKETED}|\w+"
_QUOTED = r"(?>[^']|'')*+"
_OPEN_QUERY = re.compile(rf"(?i:OPENQUERY)\s*\(\s*({_NAME})\s*,\s*'({_QUOTED})")
_TABLE = re.compile(rf"\b(?i:FROM|JOIN)\s+(?:(?:{_NAME})\.)*({_NAME})")
_BEGUN_NAME = re.compile(r"(\b(?i:FROM|JOIN)\s+)?(\[[^\[\]]*|\b\w*|)\Z")
Offer: TypeAlias = tuple[str, str]  # A name, and its kind.
_AnyColumn: TypeAlias = Column | Table | ModelColumn | ModelTable
_BEFORE_OBJECT = frozenset({"FROM", "INTO", "MODEL", "STRUCTURE", "UPDATE"})
_WORD_BREAK = re.compile(r"[\W_]|[a-z](?=[A-Z0-9])")
_SELECTS_ALL = re.compile(r"\*\s*(,|FROM\b)", re.IGNORECASE)
_OPTION = re.compile(r"\$[A-Z]+|\b[A-Z][A-Z_]{7,}\b")  # As functions' declarations write them.


class Completion(NamedTuple):
    """One suggestion. Its `text` replaces what lies between `start` and the cursor."""

    text: str
    kind: str
    start: int


def complete(text: str, offset: int, context: Context) -> list[Completion]:
    """Return what may be typed at an offset in unfinished text, the closest matches first."""
    if inner := _names_in_sql(text, offset, context):
        found = _matching([*_as(inner.kind, inner.names)], text[inner.start : offset], inner.start)
        return [each._replace(text=each.text.replace("'", "''")) for each in found]
    if (caret := read_caret(text, offset)) is None:
        return []
    typed = text[caret.start : offset]
    offers = [*_Names(caret, context).offers()] if caret.takes_name else []
    if not typed.startswith("["):
        offers += _as("keyword", caret.keywords)
    return _matching(offers, typed, caret.start)


def _matching(offered: Iterable[Offer], typed: str, start: int) -> list[Completion]:
    """Keep the offers that start with the typed word, then names with a later word that does."""
    offers, wanted = dict.fromkeys(offered), unbracketed(typed).lower()
    first = [offer for offer in offers if offer[0].lower().startswith(wanted)]
    inside = [
        (name, kind) for name, kind in offers if kind != "keyword" and _is_word_in(wanted, name)
    ]
    return [
        Completion(name if kind == "keyword" else format_name(nodes.Name(name)), kind, start)
        for name, kind in first + inside
    ]


class _Names:
    """The names that fit at one cursor."""

    def __init__(self, caret: Caret, context: Context) -> None:
        self._before = caret.before
        self._rules = caret.rules
        self._tokens = [*caret.before, *caret.after]
        self._context = context
        self._snapshot = context.snapshot
        self._previous = [token.upper() for token in caret.before[-3:]]

    def offers(self) -> Iterator[Offer]:
        rules = self._rules
        if self._previous[-1:] == ["."]:
            yield from self._members()
        elif self._previous[-1:] == ["BY"] and self._before[0].type == "INSERT" and not rules:
            yield "NAME", "keyword"
        elif self._previous[-1:] == ["BY"] and self._before[0].type == "CREATE":
            yield from _as("column", self._declared_columns())
        elif "data_source" in rules:
            yield from _as("source", source_names(self._snapshot, self._context.sources))
        elif "algorithm" in rules:
            yield from _as("algorithm", algorithm_names())
        elif "setting" in rules:
            yield from _as("parameter", self._parameters())
        elif "source_option" in rules:
            yield from _as("parameter", OPTION_NAMES)
        elif "method" in rules:
            yield from _as("method", (each.value for each in BucketMethod))
        elif self._previous[-1:] == ["CALL"] and "dotted_name" in rules:
            yield from _as("procedure", sorted(each.name for each in PROCEDURES.values()))
        elif rules & {"model", "structure", "mining_object", "dotted_name"}:
            yield from self._tables()
        elif "call_argument" in rules:
            yield from self._objects("structure", "model")
        elif "reference" in rules:
            yield from self._operands()
        elif "column" in rules or (self._previous[-1:] == ["AS"] and self._is_in_joined_rows()):
            yield from _as("column", self._columns())

    def _tables(self) -> Iterator[Offer]:
        named = self._previous[-1:] if self._previous[-2:-1] == ["MINING"] else []
        named = self._previous[-3:-2] if self._previous[-1:] == ["EXISTS"] else named
        if named:
            yield from self._objects(named[0].lower())
        elif self._rules & {"mining_object", "named_table"}:
            if self._open_brackets():
                nested = (each for each in self._own_columns() if hasattr(each, "columns"))
                yield from _as("column", (each.name for each in nested))
            yield from self._objects("model", "structure")
            if "named_table" in self._rules:
                yield "$SYSTEM", "schema"
        else:
            yield from self._objects("model" if "model" in self._rules else "structure")

    def _objects(self, *kinds: str) -> Iterator[Offer]:
        for kind in kinds:
            known = self._snapshot.models if kind == "model" else self._snapshot.structures
            yield from _as(kind, sorted(each.name for each in known.values()))

    def _operands(self) -> Iterator[Offer]:
        yield from _as("column", self._columns())
        for library in LIBRARIES.values():
            yield from _as("function", sorted(each.name for each in library.values()))
        for opening in self._open_brackets()[-1:]:
            if called := FUNCTIONS.get(self._before[opening - 1].lower()):
                yield from _as("option", _OPTION.findall(f"{called.signature} {called.doc}"))

    def _members(self) -> Iterator[Offer]:
        """Offer what may follow a name and a dot."""
        if len(self._before) < 3:
            return
        key = _key(self._before[-2])
        if self._previous[0] == "VERSION":
            yield "CONTENT", "rowset"
        elif self._previous[0] in _BEFORE_OBJECT:
            yield from _as("rowset", self._rowsets(key))
        elif named := self._find(key):
            yield from _as("column", _column_names(named.columns))
        elif tables := [each for each in self._own_columns() if each.name.lower() == key]:
            yield from _as("column", _column_names(getattr(tables[0], "columns", ())))
        elif self._before[-3].type == "CALL":
            yield from _as("procedure", sorted(each.name for each in PROCEDURES.values()))
        else:
            yield from _as("column", self._joined_columns())

    def _rowsets(self, key: str) -> list[str]:
        if key == "$system":
            return sorted(each.name for each in ROWSETS.values())
        if key in self._snapshot.models:
            return ["CONTENT", "CASES", "SAMPLE_CASES"]
        return ["CASES"] if key in self._snapshot.structures else []

    def _columns(self) -> list[str]:
        """Return the columns of the rowset that the statement reads, or else of its model."""
        for dot, name in pairwise(self._tokens):
            if dot.type == "DOT" and (rowset := ROWSETS.get(_key(name))):
                return [name for name, _ in rowset.table.columns]
            if dot.type == "DOT" and _key(name) == "content":
                return [name for name, _ in CONTENT.columns]
        return _column_names(self._own_columns())

    def _own_columns(self) -> Sequence[_AnyColumn]:
        """Return the columns of the model or structure that the statement is about."""
        for keyword, name in pairwise(self._tokens):
            if keyword.type in _BEFORE_OBJECT and (found := self._find(_key(name), keyword.type)):
                return found.columns
        # A select list is typed before its FROM. The newest model is the likeliest.
        has_subject = any(token.type in ("FROM", "CREATE") for token in self._tokens)
        newest = next(reversed([*self._snapshot.models.values()]), None)
        return newest.columns if newest and not has_subject else ()

    def _declared_columns(self) -> Iterator[str]:
        """Yield the case-level columns of the CREATE that is being typed."""
        depth = 0
        for name, after in pairwise(self._before):
            depth += (name.type == "LPAR") - (name.type == "RPAR")
            if depth == 1 and after.type in DataType.__members__:
                yield unbracketed(name)

    def _joined_columns(self) -> Iterator[str]:
        """Yield the names in the select list of a join's source, as far as its text tells them."""
        types = [token.type for token in self._tokens]
        source = self._tokens[types.index("JOIN") :] if "JOIN" in types else []
        for sql in [token for token in source if token.type == "STRING"][:1]:
            if "OPENQUERY" in types:
                if _SELECTS_ALL.search(sql):
                    named = unbracketed(source[source.index(sql) - 2])
                    yield from _source_columns(named, sql[1:-1], self._context)
                source = dmx_lexer().scan(sql[1:-1])
        for (before, name), after in zip(pairwise(source), source[2:], strict=False):
            ends_item = after.type in ("COMMA", "FROM") or (before.type, after) == ("AS", ")")
            if ends_item and before.type != "LPAR" and (name.type == "NAME" or is_contextual(name)):
                yield unbracketed(name)

    def _parameters(self) -> Iterable[str]:
        try:
            algorithm = find_algorithm(_key(self._before[self._open_brackets()[-1] - 1]))
        except OperationalError:  # Its package is broken, as running the statement will say.
            return ()
        return algorithm.parameters.declared() if algorithm else ()

    def _find(self, key: str, after: str = "") -> MiningModel | Structure | None:
        model = None if after == "STRUCTURE" else self._snapshot.models.get(key)
        return model or self._snapshot.structures.get(key)

    def _is_in_joined_rows(self) -> bool:
        openings = self._open_brackets()
        return any(self._before[opening - 1].type == "JOIN" for opening in openings)

    def _open_brackets(self) -> list[int]:
        openings = []
        for number, token in enumerate(self._before):
            if token.type == "LPAR":
                openings.append(number)
            elif token.type == "RPAR":
                openings.pop()
        return openings


class _SqlNames(NamedTuple):
    """The tables or columns that fit at a cursor inside the SQL of an OPENQUERY."""

    start: int  # Of the name being typed.
    kind: str
    names: list[str]


def _names_in_sql(text: str, offset: int, context: Context) -> _SqlNames | None:
    """Return the names that fit inside an OPENQUERY's SQL, or None if the cursor is elsewhere."""
    for call in _OPEN_QUERY.finditer(text):
        if call.start(2) <= offset <= call.end(2):
            before = text[call.start(2) : offset]
            begun = _BEGUN_NAME.search(before)
            assert begun is not None
            start, source = offset - len(begun[2]), unbracketed(call[1])
            if before.count("''") % 2:  # In a string of the SQL's own.
                return _SqlNames(start, "", [])
            if begun[1]:
                return _SqlNames(start, "table", _tables(source, context))
            return _SqlNames(start, "column", _source_columns(source, call[2], context))
    return None


def _source_columns(source: str, sql: str, context: Context) -> list[str]:
    """Return the columns of the tables that `sql` reads.

    Before it has a FROM, return those of the source's table if it has only one.
    """
    tables = _tables(source, context)
    read = {unbracketed(name).lower() for name in _TABLE.findall(sql.replace("''", "'"))}
    if read or len(tables) > 1:
        tables = [table for table in tables if table.lower() in read]
    with suppress(Error, OSError):
        opened = context.data_source(nodes.Name(source))
        return [name for table in tables for name in opened.columns(table)]
    return []


def _tables(source: str, context: Context) -> list[str]:
    with suppress(Error):  # Running the statement will say what is wrong.
        return context.data_source(nodes.Name(source)).tables()
    return []


def _is_word_in(typed: str, name: str) -> bool:
    """Whether a later word of the name starts with `typed`, as `hist` does in PredictHistogram."""
    if typed not in name.lower() or name.lower().startswith(typed):
        return False
    return any(name[word.end() :].lower().startswith(typed) for word in _WORD_BREAK.finditer(name))


def _as(kind: str, names: Iterable[str]) -> Iterator[Offer]:
    return ((name, kind) for name in names)


def _column_names(columns: Sequence[_AnyColumn]) -> list[str]:
    nested = [inner for each in columns for inner in getattr(each, "columns", ())]
    return [each.name for each in (*columns, *nested)]


def _key(token: Token) -> str:
    return unbracketed(token).lower()
