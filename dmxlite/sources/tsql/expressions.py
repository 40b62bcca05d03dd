"""Translates an expression: its names by its scope, and its calls and operators by their tables."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from dmxlite.errors import Error
from dmxlite.sources.tsql import choices, nodes, types
from dmxlite.sources.tsql.conversions import converted
from dmxlite.sources.tsql.dates import DatePart, date_part
from dmxlite.sources.tsql.functions import ARGUMENTS, FUNCTIONS, Role, SqlFunction, find_function
from dmxlite.sources.tsql.operators import OPERATORS, comparable
from dmxlite.sources.tsql.relations import Relation
from dmxlite.sources.tsql.scopes import SqlScope
from dmxlite.sources.tsql.tokens import invalid, refusal
from dmxlite.sources.tsql.types import declared_type
from dmxlite.sources.tsql.values import SqlValue, cast, constant

_TAKE_DISTINCT = frozenset("AVG COUNT COUNT_BIG MAX MIN STDEV STDEVP SUM VAR VARP".split())
_SKIP_NULLS = frozenset("FIRST_VALUE LAST_VALUE LAG LEAD".split())
_OF_KEYS = ("GROUPING", "GROUPING_ID")


def translate(node: nodes.Expression, scope: SqlScope) -> SqlValue:
    """Return DuckDB's SQL for an expression, with its T-SQL type."""
    # A long sum is as deep as it is long, so its left side is followed in a loop.
    operations = []
    while not (value := _group_key(node, scope)) and isinstance(node, nodes.Operation):
        operations.append(node)
        node = node.operands[0]
    value = value or _operand(node, scope)
    for operator, (_, *others) in reversed(operations):
        value = OPERATORS[operator].translate(value, *(translate(other, scope) for other in others))
    return value


def expression_kind(node: nodes.Expression) -> object:
    """Return what two expressions must share to be the same, and is quick to compare."""
    return type(node), node.operator if isinstance(node, nodes.Operation) else ""


def has_aggregate(root: object) -> bool:
    """Whether these expressions sum up the rows of their own query."""
    return any(
        isinstance(node, nodes.SqlCall)
        and not node.window
        and node.name in FUNCTIONS
        and FUNCTIONS[node.name].role is Role.GROUP
        for node in nodes.walk(root, stop_at=nodes.SqlQuery)
    )


def has_subquery(root: object) -> bool:
    """Whether there is a query anywhere in these expressions."""
    return any(isinstance(node, nodes.SqlQuery) for node in nodes.walk(root))


def _group_key(node: nodes.Expression, scope: SqlScope) -> SqlValue | None:
    """Return the expression's value for a group, if the query groups by it."""
    if scope.groups and expression_kind(node) in scope.groups.key_kinds and not has_subquery(node):
        with suppress(Error):  # It may hold an aggregate, and is then no key.
            return scope.groups.keys.get(translate(node, scope.of_rows).sql)
    return None


def _operand(node: nodes.Expression, scope: SqlScope) -> SqlValue:
    match node:
        case nodes.ColumnName():
            return scope.column(node)
        case nodes.SqlLiteral(value, "money"):
            return converted(constant(value), types.MONEY)
        case nodes.SqlLiteral(value, type_name):
            return constant(value)._replace(type=types.NVARCHAR) if type_name else constant(value)
        case nodes.SqlParameter(name):
            return constant(scope.translator.parameters.value(name))
        case nodes.SqlCase(tests, results, subject):
            branches = _translated(tests, scope), _translated(results, scope)
            if subject is None:
                return choices.case(*branches)
            return choices.simple_case(translate(subject, scope), *branches)
        case nodes.Cast():
            return _cast(node, scope)
        case nodes.SqlCall():
            return _call(node, scope)
        case nodes.SqlExists(query):
            return SqlValue(f"(EXISTS ({scope.translator.query(query, scope).sql()}))", types.BIT)
        case nodes.Subquery(query):
            relation, column = _one_column(query, scope)
            return SqlValue(
                f"({relation.selecting([SqlValue(column.sql, column.type)]).sql()})", column.type
            )
        case nodes.Quantified(value, operator, quantifier, query):
            relation, column = _one_column(query, scope)
            left, right = comparable([translate(value, scope), column], operator)
            rows = f"SELECT {right} FROM ({relation.sql()}) AS r"
            return SqlValue(f"({left} {operator} {quantifier} ({rows}))", types.BIT)
    raise invalid("* can stand only in the list after SELECT, and in COUNT(*)")


def _translated(expressions: Sequence[nodes.Expression], scope: SqlScope) -> list[SqlValue]:
    return [translate(expression, scope) for expression in expressions]


def _one_column(query: nodes.SqlQuery, scope: SqlScope) -> tuple[Relation, SqlValue]:
    relation = scope.translator.query(query, scope)
    if len(relation.columns) > 1:
        raise invalid("a sub-query that stands for a value must select one column")
    return relation, relation.columns_of("r")[0]


def _cast(node: nodes.Cast, scope: SqlScope) -> SqlValue:
    target, style = declared_type(node.type_name, node.sizes), None
    value = translate(node.value, scope)
    if node.style:
        given = translate(node.style, scope).constant
        if given is None:
            return cast("NULL", target)
        if not isinstance(given, int) or given < 0:
            raise refusal("anything but a written number or a parameter as the style of CONVERT")
        style = given
    return converted(value, target, style, node.is_try)


def _call(call: nodes.SqlCall, scope: SqlScope) -> SqlValue:
    function = find_function(call.name)
    if call.window and scope.window_keys:
        call = call._replace(window=scope.whole_window(call.window))
    _require_form(call, function)
    if function.role is Role.ROW:
        return function.translate(_arguments(call, function, scope))
    if call.window:
        return _window_call(call, call.window, function, scope)
    return _group_call(call, function, scope)


def _require_form(call: nodes.SqlCall, function: SqlFunction) -> None:
    is_percentile = call.name.startswith("PERCENTILE")
    misfits = {
        "DISTINCT": call.is_distinct and call.name not in _TAKE_DISTINCT,
        "IGNORE NULLS": call.ignores_nulls and call.name not in _SKIP_NULLS,
        "WITHIN GROUP": call.within_group and "WITHIN" not in function.signature,
        "OVER": call.window
        and (function.role is Role.ROW or call.name in (*_OF_KEYS, "STRING_AGG")),
    }
    for clause, is_misfit in misfits.items():
        if is_misfit:
            raise refusal(f"{clause} with {call.name}")
    if function.role is Role.WINDOW and not call.window:
        raise invalid(f"{call.name} needs OVER")
    if is_percentile and (len(call.within_group) != 1 or (call.window and call.window.order)):
        raise invalid(f"{call.name} is written {function.signature} OVER (PARTITION BY ...)")


def _arguments(
    call: nodes.SqlCall, function: SqlFunction, scope: SqlScope
) -> list[SqlValue | DatePart]:
    arguments: list[SqlValue | DatePart] = []
    for parameter, node in zip(
        function.parameters(len(call.arguments)), call.arguments, strict=True
    ):
        if parameter == "part":
            if not isinstance(node, nodes.ColumnName):
                raise invalid(f"{call.name} takes a date part first, such as day, without quotes")
            arguments.append(date_part(node.name))
        elif isinstance(node, nodes.SqlStar) and call.name.startswith("COUNT"):
            if node.table or call.is_distinct:
                raise invalid(f"{call.name} takes one value, or * alone")
            arguments.append(constant(1))
        else:
            arguments.append(ARGUMENTS[parameter](translate(node, scope)))
    return arguments


def _values(call: nodes.SqlCall, function: SqlFunction, scope: SqlScope) -> list[SqlValue]:
    return [value for value in _arguments(call, function, scope) if isinstance(value, SqlValue)]


def _summary(
    call: nodes.SqlCall, function: SqlFunction, arguments: Sequence[SqlValue | bool]
) -> SqlValue:
    """Translate the bare call of a function of groups or windows."""
    first = arguments[0] if arguments else None
    is_distinct = call.is_distinct or call.name == "APPROX_COUNT_DISTINCT"
    if is_distinct and isinstance(first, SqlValue) and call.name not in ("MIN", "MAX"):
        arguments = [SqlValue(f"DISTINCT {first.key}", first.type)]
    return function.translate(arguments)


def _with_clause(call: SqlValue, clause: str) -> str:
    """Put a clause after the last argument of a bare call."""
    return f"{call.sql[:-1]} {clause})"


def _in_own_type(sql: str, call: SqlValue) -> SqlValue:
    return SqlValue(sql, call.type) if call.type.is_opaque else cast(sql, call.type)


def _group_call(call: nodes.SqlCall, function: SqlFunction, scope: SqlScope) -> SqlValue:
    # In a sub-query's WHERE, an aggregate of the outer query's columns belongs to that query.
    columns = [node for node in nodes.walk(call.arguments) if isinstance(node, nodes.ColumnName)]
    while columns and not scope.groups and scope.outer and not any(map(scope.matches, columns)):
        scope = scope.outer
    if not (groups := scope.groups):
        raise invalid(
            f"{call.name} cannot stand in WHERE, ON, GROUP BY or another aggregate",
            "test it after HAVING, or compute it in an inner query",
        )
    arguments = _values(call, function, scope.of_rows)
    if call.name in _OF_KEYS:
        if any(key.sql not in groups.keys for key in arguments):
            raise invalid(f"{call.name} takes only what the query groups by")
        arguments = [SqlValue(groups.key_column(key), key.type) for key in arguments]
    else:
        arguments = list(map(groups.per_row, arguments))
    summary = _summary(call, function, arguments)
    order = ", ".join(
        groups.per_row(SqlValue(*translate(value, scope.of_rows)[:2])).sort_key(is_descending)
        for value, is_descending in call.within_group
    )
    sql = _with_clause(summary, f"ORDER BY {order}") if order else summary.sql
    return _in_own_type(groups.per_group(sql), summary)


def _window_call(
    call: nodes.SqlCall, window: nodes.Window, function: SqlFunction, scope: SqlScope
) -> SqlValue:
    if not (keys := scope.window_keys):
        raise invalid(
            f"{call.name} with OVER can stand only in SELECT or ORDER BY, outside other such calls",
            "compute it in an inner query",
        )
    scope = replace(scope, window_keys=None)
    arguments: list[SqlValue | bool] = [*_values(call, function, scope)]
    for value, is_descending in call.within_group:
        arguments += [translate(value, scope), is_descending]
    summary = _summary(call, function, arguments)
    sql = _with_clause(summary, "IGNORE NULLS") if call.ignores_nulls else summary.sql
    partition = ", ".join(keys.usable(value).key for value in _translated(window.partition, scope))
    order = ", ".join(
        keys.usable(translate(value, scope)).sort_key(down) for value, down in window.order
    )
    clauses = [
        partition and f"PARTITION BY {partition}",
        order and f"ORDER BY {order}",
        window.frame,
    ]
    return _in_own_type(f"{sql} OVER ({' '.join(clauses)})", summary)
