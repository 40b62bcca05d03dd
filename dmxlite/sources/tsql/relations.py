"""A query once it is translated, and the steps that make one such query from others.

Its SQL is written last, because an outer query may yet ask for a column's text in its file.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from dmxlite.errors import ProgrammingError
from dmxlite.sources.tsql.conversions import as_text, unified
from dmxlite.sources.tsql.values import SqlValue

LateSql: TypeAlias = Callable[[], str]


class Relation(NamedTuple):
    """A translated query: its columns, and a function that writes its SQL."""

    names: list[str]  # Empty for an expression without a name.
    columns: list[SqlValue]  # The SQL of each is its name in the result of `sql`.
    sql: LateSql

    def columns_of(self, alias: str) -> list[SqlValue]:
        """Return the columns as an outer query sees them, which has `(sql) AS alias` after its
        FROM.
        """
        within = f"{alias}.".__add__
        return [
            _standing_for(column, within(column.sql), within, within) for column in self.columns
        ]

    def selecting(self, values: Sequence[SqlValue]) -> "Relation":
        """Select other values in place of the columns, computed from `columns_of("r")`."""
        return projection(self.names, values, lambda: f"FROM ({self.sql()}) AS r")


def _standing_for(
    value: SqlValue,
    sql: str,
    carry: Callable[[str], str],
    carry_plain: Callable[[str], str] | None = None,
) -> SqlValue:
    """Return `value` under another name.

    `carry` brings its file's text along, if that is asked for.
    """
    text, plain = value.file_text, value.plain_text
    return SqlValue(
        sql,
        value.type,
        file_text=text._replace(select=lambda: carry(text.select())) if text else None,
        plain_text=(lambda: carry_plain(plain())) if plain and carry_plain else None,
    )


def projection(names: list[str], values: Sequence[SqlValue], clauses: LateSql) -> Relation:
    """Make the query `SELECT values`, followed by `clauses`."""
    items = {f"c{position}": value.sql for position, value in enumerate(values)}

    def add(name: str, sql: str) -> str:
        items[name] = sql
        return name

    def sql() -> str:
        listed = ", ".join(f"{item} AS {name}" for name, item in items.items())
        return f"SELECT {listed} {clauses()}"

    columns = [
        _standing_for(
            value, f"c{position}", partial(add, f"x{position}"), partial(add, f"p{position}")
        )
        for position, value in enumerate(values)
    ]
    return Relation(names, columns, sql)


def distinct(relation: Relation) -> Relation:
    """Keep the first of each set of equal rows. 1.1 and 1.10 differ if they are wanted as text."""
    keys = [column.key for column in relation.columns]

    def add(text: str) -> str:
        keys.append(f"lower({text})")
        return text

    def sql() -> str:
        return f"SELECT DISTINCT ON ({', '.join(keys)}) * FROM ({relation.sql()})"

    columns = [_standing_for(column, column.sql, add, str) for column in relation.columns]
    return Relation(relation.names, columns, sql)


def alike(operator: str, branches: Sequence[Relation]) -> list[Relation]:
    """Convert each column of the queries to the highest of the types that they have for it."""
    if len({len(branch.columns) for branch in branches}) > 1:
        raise ProgrammingError(f"each side of {operator} needs equally many columns")
    stacks = zip(*(branch.columns_of("r") for branch in branches), strict=True)
    rows = zip(*map(stacked, stacks), strict=True)
    return [branch.selecting(row) for branch, row in zip(branches, rows, strict=True)]


def stacked(values: Sequence[SqlValue]) -> list[SqlValue]:
    """Convert values that will share a column to one type. All or none then have a file's text."""
    texts = [value.file_text for value in values if value.file_text]
    if not texts:
        return unified(values)
    # Codes may look like numbers in one file and not in the next.
    are_codes = len(texts) == len(values) and any(value.type.is_text for value in values)
    shared = texts[0]._replace(is_guessed=any(text.is_guessed for text in texts))
    results = []
    for value, result in zip(
        values, map(as_text, values) if are_codes else unified(values), strict=True
    ):
        spelt = partial("CAST({} AS VARCHAR)".format, value.sql)
        select = value.file_text.select if value.file_text else spelt
        results.append(result._replace(file_text=shared._replace(select=select)))
    return results


def union_all(branches: Sequence[Relation]) -> Relation:
    """Put together the rows of queries that are `alike`."""

    def add(position: int, name: str) -> str:
        for branch in branches:
            if text := branch.columns[position].file_text:
                text.select()
        return name

    first = branches[0]
    columns = [
        _standing_for(column, column.sql, partial(add, position))
        for position, column in enumerate(first.columns)
    ]
    return Relation(
        first.names, columns, lambda: " UNION ALL ".join(f"({branch.sql()})" for branch in branches)
    )


def matching(join: str, branches: Sequence[Relation]) -> Relation:
    """Keep the first query's rows that the others have (a SEMI join) or lack (an ANTI join)."""
    first, *others = branches

    def sql() -> str:
        joins = []
        for number, other in enumerate(others):
            pairs = zip(first.columns_of("r"), other.columns_of(f"s{number}"), strict=True)
            same = " AND ".join(f"{own.key} IS NOT DISTINCT FROM {its.key}" for own, its in pairs)
            joins.append(f"{join} JOIN ({other.sql()}) AS s{number} ON {same}")
        return f"SELECT r.* FROM ({first.sql()}) AS r {' '.join(joins)}"

    return first._replace(sql=sql)
