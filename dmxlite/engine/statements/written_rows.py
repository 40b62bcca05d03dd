"""Clearing a structure's cases, with any that are written out in the INSERT that it remembers."""

from contextlib import suppress
from dataclasses import replace

from dmxlite.catalog.objects import Structure
from dmxlite.syntax import nodes
from dmxlite.syntax.parser import parse_statement
from dmxlite.syntax.walking import find_all

# What is remembered of such an INSERT. It has no source, as no statement that loads cases has.
INSERT_WITHOUT_ROWS = "INSERT INTO Cleared"
# A query's database is not known here, and these between them read most SQL.
_SQL_DIALECTS = ("tsql", "postgres", "mysql")


def without_cases(structure: Structure) -> Structure:
    """Return the structure without its cases.

    If its last INSERT wrote rows out, that is forgotten too.
    """
    origin = structure.origin
    if origin and origin.statement and _writes_out_rows(parse_statement(origin.statement)):
        origin = replace(origin, statement=INSERT_WITHOUT_ROWS)
    return replace(structure, store=None, origin=origin)


def _writes_out_rows(insert: nodes.Statement) -> bool:
    if any(find_all(tuple(find_all(insert, nodes.Singleton)), nodes.Literal)):
        return True
    queries = [query.sql for query in find_all(insert, nodes.OpenQuery)]
    queries += [query.sql for query in find_all(insert, nodes.OpenRowset)]
    texts = (str(query.value) for query in queries if isinstance(query, nodes.Literal))
    return any(map(_sql_writes_out_rows, texts))


def _sql_writes_out_rows(sql: str) -> bool:
    """Whether a query lists rows of constants, by VALUES or by a SELECT that reads no table."""
    import sqlglot
    from sqlglot import exp

    def is_constant(rows: exp.Expr) -> bool:
        # A sub-query in an expression gives one value, and not rows.
        owner = rows.find_ancestor(exp.Condition, exp.Where, exp.From, exp.Join, exp.CTE)
        if isinstance(owner, exp.Condition | exp.Where):
            return False
        if any(table.name.lower() not in ("", "dual") for table in rows.find_all(exp.Table)):
            return False
        # Not `CROSS APPLY (SELECT price * 2)`, which computes from the rows of a table.
        is_computed = not rows.args.get("from_") and rows.find(exp.Column)
        return not is_computed and rows.find(exp.Literal) is not None

    def is_setting(rows: exp.Expr, tree: exp.Expr) -> bool:
        """One row that is joined to a table's, as in `WITH p AS (SELECT 2020 AS since)`."""
        if isinstance(rows, exp.Values) or tree.find(exp.SetOperation):
            return False
        names = {"", "dual", *(cte.alias.lower() for cte in tree.find_all(exp.CTE))}
        first = tree.args["from_"].this if tree.args.get("from_") else None
        return isinstance(first, exp.Table) and first.name.lower() not in names

    for dialect in _SQL_DIALECTS:
        with suppress(sqlglot.errors.SqlglotError, RecursionError):
            tree = sqlglot.parse_one(sql, dialect)
            listed = filter(is_constant, tree.find_all(exp.Select, exp.Values))
            return not all(is_setting(rows, tree) for rows in listed)
    return False
