"""Keeps a source's query from changing its database: it runs in a transaction that it cannot
commit.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from sqlglot import Dialect, TokenType, tokenize
from sqlglot.errors import TokenError

from dmxlite.errors import ProgrammingError
from dmxlite.runtime.access import external_access_error
from dmxlite.sources.databases.confinement import confined_query
from dmxlite.sources.databases.connecting import Server

_SQLGLOT_NAMES = {"postgresql": "postgres", "mssql": "tsql", "mariadb": "mysql"}
_QUERY_STARTS = {
    TokenType.SELECT,
    TokenType.WITH,
    TokenType.VALUES,
    TokenType.TABLE,
    TokenType.L_PAREN,
}
_NOT_IN_A_QUERY = {TokenType.SEMICOLON, TokenType.INTO}  # MySQL would write INTO OUTFILE.
_READ_ONLY = {
    "sqlite": ("PRAGMA query_only = ON",),
    **dict.fromkeys(("postgresql", "oracle"), ("SET TRANSACTION READ ONLY",)),
    # They give a TIMESTAMP in the session's zone, without saying which that is.
    **dict.fromkeys(
        ("mysql", "mariadb"), ("SET time_zone = '+00:00'", "START TRANSACTION READ ONLY")
    ),
}


def sql_dialect(name: str) -> Dialect:
    """Return sqlglot's dialect for SQLAlchemy's name. An unknown one is taken for standard SQL."""
    return (Dialect.get(_SQLGLOT_NAMES.get(name, name)) or Dialect)()


def confined_for(sql: str, server: Server) -> str:
    """Return the query to send for someone who may read this database's tables and nothing else."""
    dialect = _SQLGLOT_NAMES.get(server.dialect, server.dialect)
    if dialect not in ("sqlite", "postgres", "tsql", "mysql"):
        hint = "only SQL for SQLite, PostgreSQL, SQL Server and MySQL can be checked"
        raise external_access_error(f"query a {server.dialect} database", hint)
    return confined_query(sql, dialect, server.database)


def checked_query(sql: str, dialect: str) -> str:
    """Refuse text that could outlast a rollback, and return the query without its closing
    semicolon.
    """
    try:
        tokens = sql_dialect(dialect).tokenize(sql)
    except TokenError:
        raise ProgrammingError("a quote or a comment in the source query is not closed") from None
    while tokens and tokens[-1].token_type is TokenType.SEMICOLON:
        sql = sql[: tokens.pop().start]
    kinds = [token.token_type for token in tokens]
    if dialect == "mssql":
        # It can roll back any statement, and its scripts use DECLARE and EXEC.
        if _ends_transaction(sql):
            raise ProgrammingError("the source query cannot COMMIT or ROLLBACK")
    elif not kinds or kinds[0] not in _QUERY_STARTS or not _NOT_IN_A_QUERY.isdisjoint(kinds):
        raise ProgrammingError(
            "the source query must be exactly one SELECT",
            hint="a source only reads; to write a table, use COPY (...) TO source.table",
        )
    return sql


def _ends_transaction(script: str) -> bool:
    # Where a statement starts, sqlglot reads all that follows PRINT, FETCH or END as one string.
    without_starts = re.sub(r"(?i)^|;|\bBEGIN\b", " , ", script)
    kinds = {token.token_type for token in tokenize(without_starts, "tsql")}
    return not kinds.isdisjoint((TokenType.COMMIT, TokenType.ROLLBACK))


@contextmanager
def read_only(server: Server) -> Iterator[sa.Connection]:
    """Open a connection that is never committed, and is read-only if the database allows."""
    with server.connection() as connection:
        for statement in _READ_ONLY.get(server.dialect, ()):
            connection.exec_driver_sql(statement)
        yield connection
