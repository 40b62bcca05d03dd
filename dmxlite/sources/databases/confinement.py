"""Checks the SQL of someone who may read a database's tables and nothing else.

A SELECT can read files, open connections and show settings, through functions and system views.
Functions are therefore allowed by name, and whatever is not understood is refused.
"""

import re
from itertools import pairwise

import sqlglot
from sqlglot import Token, TokenType, exp
from sqlglot.errors import ErrorLevel, SqlglotError

from dmxlite.errors import AccessError, ProgrammingError
from dmxlite.runtime.access import external_access_error
from dmxlite.sources.data_source import require_short
from dmxlite.sources.tsql.from_clause import TABLE_FUNCTIONS
from dmxlite.sources.tsql.functions import FUNCTIONS as TSQL_FUNCTIONS

FUNCTIONS = frozenset(
    """
    abs acos age ascii asin atan atan2 atn2 avg btrim cast ceil ceiling char char_length charindex
    choose chr coalesce concat concat_ws convert corr cos count count_big cume_dist date date_part
    date_trunc dateadd datediff datefromparts datename datepart datetime day degrees dense_rank
    eomonth exp extract first_value floor format getdate getutcdate greatest group_concat ifnull iif
    initcap instr isnull julianday lag last_value lcase lead least left len length ln log log10
    lower lpad ltrim max min mod month now ntile nullif percent_rank percentile_cont
    percentile_disc pi position pow power radians rank replace reverse right round row_number rpad
    rtrim sign sin split_part sqrt square stddev stddev_pop stddev_samp stdev stdevp strftime
    string_agg strpos stuff substr substring sum sysdatetime tan time to_char to_date to_timestamp
    translate trim trunc try_cast try_convert ucase upper var var_pop var_samp variance varp year
    """.split()
)
# The keywords and types that a parenthesis may follow.
_SYNTAX = frozenset(
    """
    all and any apply as between by case cube distinct else except exists filter from group having
    in intersect join lateral like limit not offset on or over rollup select some then top union
    using values when where with
    datetime2 decimal float nchar numeric nvarchar timestamp varchar
    """.split()
)
_TSQL_WORDS = frozenset(
    [*map(str.lower, [*TSQL_FUNCTIONS, *TABLE_FUNCTIONS]), "pivot", "unpivot", "sets", "option"]
)
_REFUSED_NODES = (
    exp.Command,
    exp.DDL,
    exp.DML,
    exp.Dot,  # PostgreSQL reads (value).name as a call of the function.
    exp.Into,
    exp.Lock,
    exp.NextValueFor,
    exp.Parameter,
    exp.Placeholder,
    exp.SessionParameter,
)
_SYSTEM_SCHEMA = re.compile(r"pg_.*|sys|information_schema|mysql|performance_schema")
_SYSTEM_TABLE = re.compile(
    r"(pg|pragma|sqlite)_.*|dbstat"
    r"|sys(altfiles|cacheobjects|configures|curconfigs|databases|devices|files|logins"
    r"|oledbusers|processes|remotelogins|servers)"
)
_BEFORE_DECLARATIONS = (TokenType.ALIAS, TokenType.WITH, TokenType.RECURSIVE)
_NAME = re.compile(r"\w")


def require_known_functions(sql: str, dialect: str) -> None:
    """Refuse a query that calls any function that is not listed here."""
    require_short(sql)
    try:
        tokens = sqlglot.tokenize(sql, dialect)
    except SqlglotError:
        raise ProgrammingError("a quote or a comment in the source query is not closed") from None
    known = FUNCTIONS | _SYNTAX | (_TSQL_WORDS if dialect == "tsql" else frozenset())
    for position, (name, following) in enumerate(pairwise(tokens)):
        if following.token_type is TokenType.L_PAREN and _is_unknown_call(tokens, position, known):
            hint = "it may use only the common functions of text, numbers, dates and groups"
            raise external_access_error(f"call {name.text}() in a source query", hint)


def confined_query(sql: str, dialect: str, database: str | None) -> str:
    """Check that a query only reads the database's own tables, and return the text to send.

    That is the query as sqlglot writes it, so that the database cannot read it in another way.
    """
    require_short(sql)
    try:
        written = _parse(sql, dialect).sql(
            dialect, comments=False, unsupported_level=ErrorLevel.RAISE
        )
        query = _parse(written, dialect)
    except (SqlglotError, RecursionError):
        raise _not_one_select() from None
    if "\\" in written:  # Whether it escapes a quote depends on the database's settings.
        raise external_access_error(
            "use a backslash in a source query", "write CHAR(92) or CHR(92)"
        )
    require_known_functions(written, dialect)
    for node in query.walk():
        if _reaches_out(node, dialect, (database or "").lower()):
            hint = "it may select only from the source's own tables and views"
            raise external_access_error(f"use {node.sql(dialect)} in a source query", hint)
    return written


def _is_unknown_call(tokens: list[Token], position: int, known: frozenset[str]) -> bool:
    name, before = tokens[position], tokens[position - 1].token_type if position else None
    is_quoted = name.token_type in (TokenType.IDENTIFIER, TokenType.STRING)
    if not (is_quoted or _NAME.search(name.text)) or before in _BEFORE_DECLARATIONS:
        return False  # An operator, a type, or a table's name before its columns.
    word = name.text.lower().rpartition(" ")[2]  # ORDER BY is one token.
    return is_quoted or before is TokenType.DOT or word not in known


def _parse(sql: str, dialect: str) -> exp.Query:
    statements = sqlglot.parse(sql, dialect)
    if len(statements) != 1 or not isinstance(query := statements[0], exp.Query):
        raise _not_one_select()
    return query


def _not_one_select() -> AccessError:
    return external_access_error(
        "send a database anything but one plain SELECT",
        "check the query's syntax, or put it in a view and select from that",
    )


def _reaches_out(node: exp.Expr, dialect: str, database: str) -> bool:
    if isinstance(node, exp.In):
        return bool(node.args.get("field"))  # SQLite's `IN table`.
    if isinstance(node, exp.Lateral):
        return not isinstance(node.this, exp.Query)
    if not isinstance(node, exp.Table):
        return isinstance(node, _REFUSED_NODES)
    # MySQL's schemas are other databases.
    named_database = node.db if dialect == "mysql" else node.catalog
    return (
        not isinstance(node.this, exp.Identifier)
        or named_database.lower() not in ("", database)
        or bool(node.this.args.get("temporary") or node.this.args.get("global_"))
        or bool(_SYSTEM_SCHEMA.fullmatch(node.db.lower().strip()))
        or bool(_SYSTEM_TABLE.fullmatch(node.name.lower().strip()))
    )
