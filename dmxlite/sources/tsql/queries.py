"""Translates a whole query: WITH, SELECT and its clauses, set operations, ORDER BY and TOP."""

import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial

from dmxlite.errors import ProgrammingError, bracket
from dmxlite.limits import MOST_GROUPING_SETS, MOST_RECURSIONS
from dmxlite.sources.files.grids import GridTable
from dmxlite.sources.rows import QueryParameters
from dmxlite.sources.tsql import nodes, relations, types
from dmxlite.sources.tsql.conversions import as_condition, coerced
from dmxlite.sources.tsql.expressions import expression_kind, has_aggregate, has_subquery, translate
from dmxlite.sources.tsql.from_clause import from_clause, renamed
from dmxlite.sources.tsql.inputs import Inputs, InputTable
from dmxlite.sources.tsql.relations import LateSql, Relation, projection
from dmxlite.sources.tsql.scopes import Groups, QueryTranslator, SqlScope, WindowKeys
from dmxlite.sources.tsql.tokens import invalid, refusal
from dmxlite.sources.tsql.types import SqlType, TypeFamily, common_type, type_of_arrow
from dmxlite.sources.tsql.values import FileText, SqlValue, failure, fill
from dmxlite.sources.values.arrays import is_text

_Order = list[tuple[int, bool]]  # Each key's column, and whether it descends.


class Translation(QueryTranslator):
    """One statement as DuckDB's SQL, and what that SQL needs of each table."""

    def __init__(
        self, statement: nodes.Statement, inputs: Inputs, parameters: QueryParameters
    ) -> None:
        super().__init__(inputs, parameters)
        self._most_recursions = statement.most_recursions or MOST_RECURSIONS
        # DuckDB's name for each table. Its columns are c0, c1... by their positions.
        self.table_names: dict[InputTable, str] = {}
        # The positions of the columns that must also come as their file's text: x0, x1...
        self.text_positions: dict[InputTable, set[int]] = {}
        # And those whose text must also come respelt in the plain form: p0, p1...
        self.plain_positions: dict[InputTable, set[int]] = {}
        self.result = self.query(statement.query, SqlScope(self))

    def table(self, name: nodes.TableName) -> Relation:
        source = self.inputs.input(name)
        own = self.table_names.setdefault(source, f"input{len(self.table_names)}")
        texts = self.text_positions.setdefault(source, set())

        def select_text(position: int, column: SqlType) -> str:
            if column.is_text:
                return f"c{position}"
            texts.add(position)
            return f"x{position}"

        def select_plain(position: int) -> str:
            self.plain_positions.setdefault(source, set()).add(position)
            return f"CAST(p{position} AS VARCHAR)"

        values = []
        for position, arrow in zip(source.positions, source.rows.schema.types, strict=True):
            column, text = type_of_arrow(arrow), None
            if isinstance(source.table, GridTable) and not column.is_opaque:
                text = FileText(
                    source.table, not column.is_text, partial(select_text, position, column)
                )
                column = column._replace(is_guessed=text.is_guessed)
            plain = partial(select_plain, position) if is_text(arrow) else None
            stored = _stored(f"c{position}", column)
            values.append(SqlValue(stored, column, file_text=text, plain_text=plain))
        names = [source.table.unique_names[position] for position in source.positions]
        return projection(names, values, lambda: f"FROM {own}")

    def query(self, query: nodes.SqlQuery, outer: SqlScope) -> Relation:
        definitions: list[tuple[str, LateSql]] = []
        for common in query.common_tables:
            own = self.new_alias()
            table = self._common_table(common, own, outer)
            definitions.append((own, table.sql))
            outer = _with_common_table(outer, common, table, own)
        if isinstance(query.body, nodes.SqlSelect):
            relation = self._select(query.body, query, outer)
        else:
            relation = self._body(query.body, outer)
            order = [(_result_column(key, relation), down) for key, down in query.order]
            relation = _ordered(relation, order, _page(query, outer))
        if not definitions:
            return relation

        def sql() -> str:
            listed = ", ".join(f"{name} AS ({definition()})" for name, definition in definitions)
            return f"WITH RECURSIVE {listed} SELECT * FROM ({relation.sql()})"

        return relation._replace(sql=sql)

    def _body(self, body: nodes.Body, outer: SqlScope) -> Relation:
        if not isinstance(body, nodes.SetOperation):
            return self.query(
                body if isinstance(body, nodes.SqlQuery) else nodes.SqlQuery((), body), outer
            )
        branches = relations.alike(
            body.operator, [self._body(part, outer) for part in body.branches]
        )
        if body.operator == "UNION ALL":
            return relations.union_all(branches)
        if body.operator == "UNION":
            return relations.distinct(relations.union_all(branches))
        join = "ANTI" if body.operator == "EXCEPT" else "SEMI"
        return relations.distinct(relations.matching(join, branches))

    def _common_table(self, common: nodes.CommonTable, own: str, outer: SqlScope) -> Relation:
        """Translate one table of WITH. One that reads itself gets a limit on its depth."""
        body, name = common.query.body, common.alias.name
        branches = body.branches if isinstance(body, nodes.SetOperation) else ()
        steps = [branch for branch in branches if _reads(branch, name)]
        anchors = [branch for branch in branches if not _reads(branch, name)]
        if not (steps and anchors):
            return renamed(self.query(common.query, outer), common.alias)
        if common.query != nodes.SqlQuery((), nodes.SetOperation("UNION ALL", branches)):
            raise invalid(f"{bracket(name)} reads itself, so it must be a plain UNION ALL")
        start = self._body(nodes.SetOperation("UNION ALL", tuple(anchors)), outer)
        columns = [SqlValue(value.sql, value.type._replace(length=None)) for value in start.columns]
        start = renamed(start._replace(columns=columns), common.alias)
        scope = _with_common_table(outer, common, start, own)
        step = self._body(nodes.SetOperation("UNION ALL", tuple(steps)), scope)
        listed = ", ".join(_continued(start, step, name))
        hint = "check that it ends, or raise the limit with OPTION (MAXRECURSION n)"
        too_deep = failure(f"recurses more than {self._most_recursions:,} times", hint)
        depth = f"CASE WHEN last >= {self._most_recursions} THEN {too_deep} ELSE last + 1 END"
        sql = f"""SELECT *, 0 AS depth FROM ({start.sql()}) UNION ALL
            SELECT {listed}, {depth}
            FROM ({step.sql()}) AS r, (SELECT max(depth) AS last FROM {own})"""
        return start._replace(sql=lambda: sql)

    def _select(self, select: nodes.SqlSelect, query: nodes.SqlQuery, outer: SqlScope) -> Relation:
        scope, clauses = self._rows(select, outer)
        if (
            select.group
            or select.having
            or has_aggregate((select.items, select.windows, query.order))
        ):
            scope, clauses = self._groups(select, scope, clauses)
        window_keys = WindowKeys(self.new_alias())
        scope = replace(scope, window_keys=window_keys, named_windows=select.windows)
        names, values = _items(select.items, scope)
        order = [(_sort_column(key, names, values, scope), down) for key, down in query.order]
        relation = projection(names, values, partial(window_keys.from_clause, scope, clauses))
        if select.is_distinct:
            if len(values) > len(names):
                raise invalid("with DISTINCT, ORDER BY takes only what is selected")
            relation = relations.distinct(relation)
        if select.top and query.offset:
            raise invalid("it has both TOP and OFFSET")
        if select.top:
            relation = _top(relation, order, select.top, outer)
        else:
            relation = _ordered(relation, order, _page(query, outer))
        return relation._replace(columns=relation.columns[: len(names)])

    def _rows(self, select: nodes.SqlSelect, outer: SqlScope) -> tuple[SqlScope, LateSql]:
        source = select.source and from_clause(select.source, outer)
        scope = outer.within(source.tables if source else ())
        where = _where(select.where, scope)
        return scope, lambda: f"FROM {source.sql()} {where}" if source else where

    def _groups(
        self, select: nodes.SqlSelect, rows: SqlScope, clauses: LateSql
    ) -> tuple[SqlScope, LateSql]:
        has_totals = any(isinstance(member, nodes.GroupingSets) for member in select.group)
        if _count_sets(nodes.GroupingSets("", select.group)) > MOST_GROUPING_SETS:
            raise refusal(f"more than {MOST_GROUPING_SETS:,} grouping sets")
        groups = Groups(self.new_alias(), has_totals)

        def key_sql(member: nodes.Expression | nodes.GroupingSets) -> str:
            if isinstance(member, nodes.GroupingSets):
                return f"{member.keyword} ({', '.join(map(key_sql, member.members))})"
            if isinstance(member, nodes.SqlLiteral):
                raise refusal("a column's number in GROUP BY", "repeat the expression there")
            if has_subquery(member):
                raise refusal("a sub-query in GROUP BY", "compute it in an inner query")
            if not isinstance(member, nodes.ColumnName):
                groups.key_kinds.add(expression_kind(member))
            return groups.add_key(translate(member, rows))

        keys = list(map(key_sql, select.group))
        scope = replace(rows, groups=groups)
        having = _where(select.having, scope)
        return scope, lambda: f"{groups.from_clause(clauses, keys)} {having}"


def _stored(name: str, column: SqlType) -> str:
    """SQL for a table's column in the one DuckDB type that its family has, if that can hold it."""
    return name if column.is_unsigned or column.is_opaque else f"CAST({name} AS {column.duckdb})"


def _with_common_table(
    scope: SqlScope, common: nodes.CommonTable, table: Relation, own: str
) -> SqlScope:
    reference = table._replace(sql=lambda: f"SELECT * FROM {own}")
    return replace(
        scope, common_tables={**scope.common_tables, common.alias.name.lower(): reference}
    )


def _reads(body: nodes.Body, name: str) -> bool:
    return any(
        isinstance(node, nodes.TableName) and not node.schema and node.name.lower() == name.lower()
        for node in nodes.walk(body)
    )


def _continued(start: Relation, step: Relation, name: str) -> list[str]:
    """SQL for the columns of a recursive step, in the types of the rows that it starts from."""
    if len(start.columns) != len(step.columns):
        raise ProgrammingError("each side of UNION ALL needs equally many columns")
    columns = []
    for first, later in zip(start.columns, step.columns_of("r"), strict=True):
        if common_type([first.type, later.type]).duckdb != first.type.duckdb:
            raise invalid(
                f"{bracket(name)} starts a column as {first.type} and goes on with {later.type}",
                "CAST it to one type on both sides of UNION ALL",
            )
        columns.append(coerced(SqlValue(later.sql, later.type), first.type).sql)
    return columns


def _count_sets(member: nodes.Expression | nodes.GroupingSets) -> int:
    if not isinstance(member, nodes.GroupingSets):
        return 1
    counts = list(map(_count_sets, member.members))
    by_keyword = {"ROLLUP": len(counts) + 1, "CUBE": 1 << len(counts), "GROUPING SETS": sum(counts)}
    return by_keyword.get(member.keyword, math.prod(counts))


def _where(condition: nodes.Expression | None, scope: SqlScope) -> str:
    return f"WHERE {as_condition(translate(condition, scope)).sql}" if condition else ""


def _items(
    items: Sequence[nodes.SqlSelectItem], scope: SqlScope
) -> tuple[list[str], list[SqlValue]]:
    pairs = []
    for node, alias in items:
        if isinstance(node, nodes.SqlStar):
            pairs += scope.star(node.table)
        else:
            own_name = node.name if isinstance(node, nodes.ColumnName) else ""
            pairs.append((alias or own_name, translate(node, scope)))
    return [name for name, _ in pairs], [value for _, value in pairs]


def _selected_columns(key: nodes.Expression, names: list[str]) -> list[int]:
    """Return the positions of the results that a key of ORDER BY names, by number or by name."""
    if isinstance(key, nodes.SqlLiteral):
        if not isinstance(key.value, int) or not 1 <= key.value <= len(names):
            raise invalid(f"ORDER BY {key.value!r} is not the number of a selected column")
        return [key.value - 1]
    name = key.name.lower() if isinstance(key, nodes.ColumnName) else None
    return [position for position, own in enumerate(names) if own.lower() == name]


def _result_column(key: nodes.Expression, relation: Relation) -> int:
    if len(positions := _selected_columns(key, relation.names)) != 1:
        raise invalid("after UNION, EXCEPT or INTERSECT, ORDER BY takes only selected columns")
    return positions[0]


def _sort_column(
    key: nodes.Expression, names: list[str], values: list[SqlValue], scope: SqlScope
) -> int:
    """Return the position of a key of ORDER BY in `values`, to which it is added if need be."""
    is_qualified = isinstance(key, nodes.ColumnName) and key.table
    if not is_qualified and (positions := _selected_columns(key, names)):
        if len({values[position].sql for position in positions}) > 1:
            raise invalid(f"ORDER BY {bracket(names[positions[0]])} could mean several columns")
        return positions[0]
    value, selected = translate(key, scope), [value.sql for value in values]
    if value.sql in selected:
        return selected.index(value.sql)
    values.append(value)
    return len(selected)


def _order_by(relation: Relation, order: _Order) -> str:
    keys = ", ".join(relation.columns[position].sort_key(down) for position, down in order)
    return keys and f"ORDER BY {keys}"


def _ordered(relation: Relation, order: _Order, limit: str = "", condition: str = "") -> Relation:
    clauses = f"{condition} {_order_by(relation, order)} {limit}".strip()
    return (
        relation._replace(sql=lambda: f"SELECT * FROM ({relation.sql()}) {clauses}")
        if clauses
        else relation
    )


def _row_count(node: nodes.Expression, outer: SqlScope, clause: str) -> SqlValue:
    count = translate(node, outer)
    if count.type.family not in (TypeFamily.WHOLE, TypeFamily.TEXT) and not (
        count.type.family is TypeFamily.DECIMAL and not count.type.scale
    ):
        raise invalid(f"{clause} takes a whole number, not {count.type}")
    error = failure(f"asks {clause} for $0 rows")
    sql = fill(f"CASE WHEN $0 < 0 THEN {error} ELSE $0 END", coerced(count, types.BIGINT))
    is_plain = isinstance(count.constant, int) and count.constant >= 0
    return count if is_plain else SqlValue(sql, types.BIGINT)


def _page(query: nodes.SqlQuery, outer: SqlScope) -> str:
    clauses = {"LIMIT": (query.fetch, "FETCH"), "OFFSET": (query.offset, "OFFSET")}
    return " ".join(
        f"{word} {_row_count(node, outer, name).sql}"
        for word, (node, name) in clauses.items()
        if node
    )


def _top(relation: Relation, order: _Order, top: nodes.Top, outer: SqlScope) -> Relation:
    """Translate TOP. PERCENT rounds up, and WITH TIES keeps every row that ranks with the last."""
    if top.with_ties and not order:
        raise invalid("TOP ... WITH TIES needs ORDER BY")
    if top.is_percent:
        share = translate(top.rows, outer)
        if isinstance(share.constant, int | Decimal) and share.constant == 100:
            return _ordered(relation, order)
        error = failure("asks TOP for $0 percent")
        percent = fill(
            f"CASE WHEN $0 BETWEEN 0 AND 100 THEN $0 ELSE {error} END", coerced(share, types.FLOAT)
        )
        most = f"ceil(round(count(*) OVER () * {percent} / 100, 6))"
    else:
        count = _row_count(top.rows, outer, "TOP")
        if count.is_constant and not top.with_ties:
            return _ordered(relation, order, f"LIMIT {count.sql}")
        most = count.sql
    rank = f"{'rank' if top.with_ties else 'row_number'}() OVER ({_order_by(relation, order)})"
    return _ordered(relation, order, condition=f"QUALIFY {rank} <= {most}")
