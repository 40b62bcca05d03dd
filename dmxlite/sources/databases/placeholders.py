"""Passes the `@name` parameters of a database's own SQL to its driver, apart from the text."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple
from uuid import uuid4

from sqlglot.errors import TokenError

from dmxlite.cases.schema import spell
from dmxlite.sources.databases.connecting import Server
from dmxlite.sources.databases.readonly import sql_dialect
from dmxlite.sources.rows import QueryParameters
from dmxlite.sources.tsql.tokens import tokenize
from dmxlite.sources.tsql.types import REFUSED_TYPES, SYNONYMS, TYPES

_NAME = re.compile(r"(?<![@\w])@\w+")
_VARIABLE_TYPES = {bool: "bit", int: "bigint", float: "float", datetime: "datetime2"}
_AFTER_DECLARED = {*TYPES, *SYNONYMS, *REFUSED_TYPES, "table", "cursor", "sysname"}


class DriverQuery(NamedTuple):
    """A query as a driver takes it: text with placeholders, and their values."""

    sql: str
    values: tuple[object, ...] = ()


def driver_query(
    sql: str, server: Server, parameters: QueryParameters, rewrite: Callable[[str], str] = str
) -> DriverQuery:
    """Replace a query's parameters with the driver's placeholders.

    Other `@name`s are left to the database.

    `rewrite` is applied to the text while it has a quoted mark in the place of each parameter.
    """
    find = _script_variables if server.dialect == "mssql" else _variables
    names: list[str] = []
    mark, pieces, end = uuid4().hex, [], 0
    for start, name in find(sql, server) if parameters.given and "@" in sql else ():
        if name[1:].lower() in parameters.given:
            pieces += [sql[end:start], f" '{mark}{len(names)}' "]
            names.append(name)
            end = start + len(name)
    first, *rest = re.split(rf"'{mark}(\d+)'", rewrite("".join(pieces) + sql[end:]))
    if not rest:
        return DriverQuery(first)
    names, texts = [names[int(number)] for number in rest[::2]], [first, *rest[1::2]]
    values = [parameters.value(name[1:]) for name in names]
    if server.dialect == "mssql":
        # As variables they suit every place, such as `EXEC report @year = @year`.
        variables = dict(zip(map(str.lower, names), values, strict=True))
        declared = ", ".join(
            f"{name} {_VARIABLE_TYPES.get(type(value), 'nvarchar(max)')} = {server.placeholder(1)}"
            for name, value in variables.items()
        )
        script = _escaped(_interleaved(texts, names), server)
        return DriverQuery(f"DECLARE {declared}; {script}", tuple(variables.values()))
    if server.is_psycopg:  # Its rows come by COPY, for which the driver quotes values itself.
        from psycopg.sql import Literal

        return DriverQuery(
            _interleaved(texts, [f"({Literal(value).as_string()})" for value in values])
        )
    if server.dialect == "sqlite":  # It holds dates as text.
        values = [spell(value) if isinstance(value, datetime) else value for value in values]
    places = [server.placeholder(number) for number in range(1, len(names) + 1)]
    return DriverQuery(
        _interleaved([_escaped(text, server) for text in texts], places), tuple(values)
    )


def _interleaved(texts: list[str], between: list[str]) -> str:
    return "".join(text + filler for text, filler in zip(texts, [*between, ""], strict=True))


def _escaped(text: str, server: Server) -> str:
    return text.replace("%", "%%") if server.placeholder(1) == "%s" else text


def _variables(sql: str, server: Server) -> Iterator[tuple[int, str]]:
    """Yield where each `@name` outside quotes and comments starts, and that name."""
    try:
        tokens = sql_dialect(server.dialect).tokenize(sql)
    except TokenError:
        return  # The check of the query says what is wrong.
    for token in tokens:
        if name := _NAME.match(sql, token.start):
            yield token.start, name[0]


def _script_variables(sql: str, server: Server) -> Iterator[tuple[int, str]]:
    """Like `_variables` for SQL Server, but without those that the script declares itself."""
    tokens = [token for token in tokenize(sql) if token.keyword != "AS"]
    own = set()
    if any(token.keyword == "DECLARE" for token in tokens):
        own = {
            token.text.lower()
            for (before, _), (token, after) in zip(
                pairwise(tokens), pairwise(tokens[1:]), strict=False
            )
            if before.keyword == "DECLARE"
            or (before.keyword == "," and after.keyword.lower() in _AFTER_DECLARED)
        }
    for token in tokens:
        if token.kind == "parameter" and token.text.lower() not in own:
            yield token.start, token.text
