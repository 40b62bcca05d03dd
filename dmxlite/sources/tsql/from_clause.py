"""Translates what follows FROM: tables, joins, APPLY, UNPIVOT and the functions that give rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from dmxlite.errors import ProgrammingError, bracket
from dmxlite.sources.tsql import nodes, types
from dmxlite.sources.tsql.conversions import as_condition, as_number, as_text, unified
from dmxlite.sources.tsql.expressions import has_aggregate, translate
from dmxlite.sources.tsql.relations import LateSql, Relation, projection, stacked
from dmxlite.sources.tsql.scopes import AliasedTable, SqlScope
from dmxlite.sources.tsql.tokens import invalid, refusal
from dmxlite.sources.tsql.values import SqlValue, constant, failure, fill, quoted

TABLE_FUNCTIONS = ("STRING_SPLIT", "GENERATE_SERIES")


class FromClause(NamedTuple):
    """A translated FROM clause: the tables that it brings into scope, and its SQL."""

    tables: tuple[AliasedTable, ...]
    sql: LateSql


def from_clause(node: nodes.From, outer: SqlScope) -> FromClause:
    """Translate one table, join or other source of rows after FROM."""
    match node:
        case nodes.TableName(schema, name, alias):
            common = None if schema else outer.common_tables.get(name.lower())
            return _aliased(common or outer.translator.table(node), alias, outer)
        case nodes.SqlDerivedTable(query, alias):
            return _aliased(outer.translator.query(query, outer), alias, outer)
        case nodes.ValueRows(rows, alias):
            return _aliased(_value_rows(rows, outer), alias, outer)
        case nodes.TableCall(call, alias) if call.name == "GENERATE_SERIES":
            return _aliased(_series(*_call_arguments(call, outer)), alias, outer)
        case nodes.TableCall():
            return _split_rows(None, node, False, outer)
        case nodes.Joined():
            return _joined(node, outer)
        case nodes.Pivot():
            return _pivoted(node, outer)
        case nodes.Unpivot():
            return _unpivoted(node, outer)


def renamed(relation: Relation, alias: nodes.Alias) -> Relation:
    """Give a query's columns the names that its alias lists, if it lists any."""
    if alias.columns and len(alias.columns) != len(relation.names):
        counts = f"{len(alias.columns)} names for {len(relation.names)} columns"
        raise invalid(f"{bracket(alias.name)} has {counts}")
    return relation._replace(names=list(alias.columns) or relation.names)


def _aliased(relation: Relation, alias: nodes.Alias, outer: SqlScope) -> FromClause:
    own = outer.translator.new_alias()
    table = AliasedTable(alias.name, renamed(relation, alias).names, relation.columns_of(own))
    return FromClause((table,), lambda: f"({relation.sql()}) AS {own}")


def _value_rows(rows: Sequence[Sequence[nodes.Expression]], outer: SqlScope) -> Relation:
    if len(set(map(len, rows))) > 1:
        raise invalid("each row of VALUES needs equally many values")
    stacks = [
        unified([translate(node, outer) for node in stack]) for stack in zip(*rows, strict=True)
    ]
    listed = ", ".join(
        f"({', '.join(value.sql for value in row)})" for row in zip(*stacks, strict=True)
    )
    columns = [SqlValue(f"col{position}", stack[0].type) for position, stack in enumerate(stacks)]
    return projection([""] * len(columns), columns, lambda: f"FROM (VALUES {listed})")


def _joined(join: nodes.Joined, outer: SqlScope) -> FromClause:
    left = from_clause(join.left, outer)
    is_apply, keeps_unmatched = join.kind.endswith("APPLY"), join.kind == "OUTER APPLY"
    if (
        is_apply
        and isinstance(join.right, nodes.TableCall)
        and join.right.call.name == "STRING_SPLIT"
    ):
        return _split_rows(left, join.right, keeps_unmatched, outer)
    right = from_clause(join.right, outer.within(left.tables) if is_apply else outer)
    tables = left.tables + right.tables
    aliases = [table.alias.lower() for table in left.tables if table.alias]
    if repeated := [table.alias for table in right.tables if table.alias.lower() in aliases]:
        raise invalid(f"two tables are named {bracket(repeated[0])}", "give one an alias with AS")
    kind, condition = join.kind, ""
    if is_apply:
        kind, condition = ("LEFT", "ON true") if keeps_unmatched else ("CROSS", "")
    elif join.condition:
        condition = f"ON {as_condition(translate(join.condition, outer.within(tables))).sql}"
    return FromClause(tables, lambda: f"({left.sql()} {kind} JOIN {right.sql()} {condition})")


def _split_text(
    text: SqlValue, separator: SqlValue, has_ordinal: SqlValue | None = None
) -> dict[str, SqlValue]:
    """Return the columns of STRING_SPLIT by name, each as SQL for a list of its values."""
    mark = separator.written_text("the separator of STRING_SPLIT")
    if len(mark) != 1:
        raise invalid(f"the separator of STRING_SPLIT must be one character, not {mark!r}")
    if has_ordinal and has_ordinal.constant not in (0, 1, None):
        raise invalid("the third argument of STRING_SPLIT must be 0 or 1")
    split, pattern = "string_split", mark
    if mark.lower() != mark.upper():
        split, pattern = "string_split_regex", f"(?i){mark}"
    pieces = f"{split}({as_text(text).sql}, {quoted(pattern)})"
    lists = {"value": SqlValue(pieces, types.VARCHAR)}
    if has_ordinal and has_ordinal.constant:
        lists["ordinal"] = SqlValue(f"generate_series(1, len({pieces}))", types.BIGINT)
    return lists


def _series(start: SqlValue, stop: SqlValue, step: SqlValue | None = None) -> Relation:
    numbers = unified([as_number(number) for number in (start, stop, step or constant(1))])
    if numbers[0].type.family is not types.TypeFamily.WHOLE:
        raise refusal("GENERATE_SERIES with fractions", "generate whole numbers and divide them")
    error = failure("gives GENERATE_SERIES the step $2")
    template = f"CASE WHEN $2 = 0 THEN {error} ELSE $2 END" if step else "1 - 2 * ($0 > $1)::BIGINT"
    rows = f"generate_series({numbers[0].sql}, {numbers[1].sql}, {fill(template, *numbers)})"
    return projection(
        ["value"], [SqlValue("n", types.BIGINT)], lambda: f"FROM {rows} AS series (n)"
    )


def _call_arguments(call: nodes.SqlCall, scope: SqlScope) -> list[SqlValue]:
    if call.name not in TABLE_FUNCTIONS:
        raise ProgrammingError(
            f"the source query can read only the source's tables, not {call.name[:60]}(...)",
            hint=f"the only functions that give rows are {' and '.join(TABLE_FUNCTIONS)}",
        )
    if len(call.arguments) not in (2, 3) or call != nodes.SqlCall(call.name, call.arguments):
        raise invalid(f"{call.name} takes two or three arguments")
    return [translate(argument, scope) for argument in call.arguments]


def _split_rows(
    left: FromClause | None, node: nodes.TableCall, keeps_unmatched: bool, outer: SqlScope
) -> FromClause:
    """Repeat each row of `left`, once for each piece of its text.

    A join would shuffle the pieces.
    """
    tables = left.tables if left else ()
    lists = _split_text(*_call_arguments(node.call, outer.within(tables)))
    template = "CASE WHEN len($0) > 0 THEN $0 ELSE [NULL] END" if keeps_unmatched else "$0"
    values = [column for table in tables for column in table.columns]
    values += [
        SqlValue(f"unnest({fill(template, listed)})", listed.type) for listed in lists.values()
    ]
    relation = projection([], values, lambda: f"FROM {left.sql()}" if left else "")
    own = outer.translator.new_alias()
    columns = iter(relation.columns_of(own))
    names = renamed(relation._replace(names=list(lists)), node.alias).names
    headings = [(table.alias, table.names) for table in tables] + [(node.alias.name, names)]
    tables = tuple(
        AliasedTable(alias, names, list(islice(columns, len(names)))) for alias, names in headings
    )
    return FromClause(tables, lambda: f"({relation.sql()}) AS {own}")


def _unpivoted(node: nodes.Unpivot, outer: SqlScope) -> FromClause:
    source = from_clause(node.source, outer)
    scope = outer.within(source.tables)
    listed = [scope.column(nodes.ColumnName("", heading)) for heading in node.headings]
    turned = {column.sql for column in listed}
    spellings = {column.sql: name for name, column in scope.star("")}
    kept = [(name, column) for name, column in scope.star("") if column.sql not in turned]
    has_text = any(column.type.is_text for column in listed)
    values = stacked(list(map(as_text, listed)) if has_text else listed)
    headings = [constant(spellings.get(column.sql, "")) for column in listed]
    stacks = [_stack(values), _stack(headings)]
    names = [name for name, _ in kept] + [node.value_name, node.heading_name]
    rows = projection(
        names, [column for _, column in kept] + stacks, lambda: f"FROM {source.sql()}"
    )
    present = rows._replace(
        sql=lambda: f"SELECT * FROM ({rows.sql()}) WHERE {rows.columns[-2].sql} IS NOT NULL"
    )
    return _aliased(present, node.alias, outer)


def _stack(values: Sequence[SqlValue]) -> SqlValue:
    """Put values of one type each in a row of its own."""

    def select_text() -> str:
        texts = (value.file_text.select() for value in values if value.file_text)
        return f"unnest([{', '.join(texts)}])"

    first = values[0]
    text = first.file_text and first.file_text._replace(select=select_text)
    return SqlValue(
        f"unnest([{', '.join(value.sql for value in values)}])", first.type, file_text=text
    )


def _pivoted(pivot: nodes.Pivot, outer: SqlScope) -> FromClause:
    """Translate PIVOT: group by all other columns, and sum up each heading's rows."""
    aggregate = pivot.aggregate
    summed = aggregate.arguments[0] if len(aggregate.arguments) == 1 else None
    if not has_aggregate(aggregate) or not isinstance(summed, nodes.ColumnName):
        raise invalid("PIVOT takes an aggregate of one column")
    source = from_clause(pivot.source, outer)
    names, columns = zip(*outer.within(source.tables).star(""), strict=True)
    rows = projection(list(names), columns, lambda: f"FROM {source.sql()}")
    summed, turned = nodes.ColumnName("", summed.name), nodes.ColumnName("", pivot.column)
    used = summed.name.lower(), turned.name.lower()
    keys = tuple(nodes.ColumnName("", name) for name in names if name.lower() not in used)
    items = [nodes.SqlSelectItem(key, "") for key in keys]
    for heading in pivot.headings:
        cell = nodes.SqlCase((nodes.SqlLiteral(heading),), (summed, nodes.SqlLiteral(None)), turned)
        items.append(nodes.SqlSelectItem(aggregate._replace(arguments=(cell,)), heading))
    table = nodes.TableName("", "", nodes.Alias(""))
    select = nodes.SqlSelect(False, None, tuple(items), table, None, keys, None)
    scope = replace(outer, common_tables={table.name: rows})
    return _aliased(outer.translator.query(nodes.SqlQuery((), select), scope), pivot.alias, outer)
