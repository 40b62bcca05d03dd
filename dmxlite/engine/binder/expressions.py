"""Binds expressions, and the clauses of a SELECT.

They share a file because each can hold the other: a sub-select is an expression.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.schema import DataType, Scalar, spell
from dmxlite.common.names import unique_names
from dmxlite.engine.binder.coercion import Operand, alike, comparable, operand_of
from dmxlite.engine.binder.context import Context, converted, whole_number
from dmxlite.engine.binder.functions import bind_call, is_aggregate
from dmxlite.engine.binder.grouping import GroupScope, group_scope, is_grouped
from dmxlite.engine.binder.parameters import type_of
from dmxlite.engine.binder.scopes import Named, Scope, table_scope
from dmxlite.engine.binder.subqueries import (
    bind_exists,
    bind_value,
    stands_alone,
    with_values_written,
)
from dmxlite.engine.evaluator import operators
from dmxlite.engine.evaluator.frames import Frame
from dmxlite.engine.evaluator.tables import Clauses, sub_select
from dmxlite.engine.evaluator.values import (
    Bound,
    Constant,
    Heading,
    SingleCell,
    TableType,
    constant,
)
from dmxlite.errors import BindError, NotSupportedError
from dmxlite.syntax import nodes
from dmxlite.syntax.query_printer import format_expression

# What could only be meant as T-SQL reads it: [a-z], [0-9a-f] or [^abc].
_CHARACTER_CLASS = re.compile(r"\[(?:(?:[^\W_]-[^\W_])+|\^[^\[\]]+)\]")


def bind_expression(node: nodes.Expression, scope: Scope) -> Bound:
    """Resolve an expression's names in a scope and check its types."""
    if isinstance(scope, GroupScope) and (of_group := scope.of_group(node)):
        return of_group
    match node:
        case nodes.Literal() | nodes.Parameter():
            value = scope.context.value(node)
            return constant(converted(value, type_of(value), node.span), type_of(value))
        case nodes.Reference():
            return scope.resolve(node)
        case nodes.Function():
            return bind_call(with_values_written(node, scope), scope, bind_expression)
        case nodes.Signed():
            sign = nodes.Literal(-1 if node.operator == "-" else 1, span=node.span)
            return _arithmetic(
                nodes.Arithmetic((sign, node.operand), ("*",), span=node.span), scope
            )
        case nodes.Arithmetic():
            return _arithmetic(node, scope)
        case nodes.Case():
            return _case(node, scope)
        case nodes.Select() if not stands_alone(node, scope):
            return _sub_select(node, scope)
        case nodes.Select() | nodes.Singleton() | nodes.Call():
            return bind_value(node, scope)
        case nodes.Star():
            raise BindError("* can stand only as an item of a select list", span=node.span)
    return _predicate(node, scope)


def bind_condition(node: nodes.Expression, scope: Scope) -> Bound:
    """Bind an expression that must be true or false, such as that of WHERE."""
    return _operand(node, scope).to_condition()


def constant_value(node: nodes.Expression, context: Context) -> Scalar:
    """Work out now the value of an expression that names no column."""
    if isinstance(node, nodes.Literal | nodes.Parameter):
        return context.value(node)
    operand = _operand(node, Scope(context=context, description="a SELECT without FROM"))
    value: Scalar = operand.to_scalar().array(Frame({}, 1))[0].as_py()
    return value


def bind_clauses(select: nodes.Select, scope: Scope) -> tuple[Clauses, list[Heading]]:
    """Bind all of a SELECT but its FROM. Return the clauses, and the result's columns."""
    if not is_grouped(select):
        return _clauses(select, select.where, scope)
    where = bind_condition(select.where, scope) if select.where else None
    groups = group_scope(select, scope, bind_expression)
    clauses, headings = _clauses(select, select.having, groups)
    return replace(clauses, grouping=groups.grouping(where)), headings


def _clauses(
    select: nodes.Select, condition: nodes.Expression | None, scope: Scope
) -> tuple[Clauses, list[Heading]]:
    items = [named for item in select.items for named in _items(item, scope)]
    if not items:
        raise BindError("there is no column for * to select", span=select.items[0].span)
    if select.distinct and any(isinstance(item.bound.type, TableType) for item in items):
        raise BindError("DISTINCT cannot compare nested tables", span=select.span)
    aliases = {item.alias.key for item in select.items if item.alias}
    clauses = Clauses(
        items=tuple(item.bound for item in items),
        where=bind_condition(condition, scope) if condition else None,
        order_by=tuple(
            (_sort_key(key.expression, items, aliases, scope), key.descending)
            for key in select.order_by
        ),
        top=scope.context.whole_value(select.top, "TOP") if select.top else None,
        distinct=select.distinct,
    )
    return clauses, [Heading(item.name, item.bound.type) for item in items]


def has_rows(table: Bound) -> Bound:
    """EXISTS: make the condition that a nested table has a row."""
    return Bound(DataType.BOOLEAN, lambda frame: pa.array(np.diff(table.tables(frame).offsets) > 0))


def _operand(node: nodes.Expression, scope: Scope) -> Operand:
    return operand_of(bind_expression(node, scope), node.span)


def _predicate(node: nodes.Expression, scope: Scope) -> Bound:
    match node:
        case nodes.Comparison():
            return _compare(node.operator, _operand(node.left, scope), node.right, scope, node.left)
        case nodes.Logical():
            conditions = [bind_condition(operand, scope) for operand in node.operands]
            return operators.combine(node.operator, conditions)
        case nodes.Not():
            return operators.negate(bind_condition(node.operand, scope))
        case nodes.IsNull():
            return _is_null(_operand(node.operand, scope))
        case nodes.In():
            return _among(_operand(node.operand, scope), node.choices, scope)
        case nodes.Between():
            operand, ends = _operand(node.operand, scope), ((">=", node.low), ("<=", node.high))
            return operators.combine(
                "AND", [_compare(sign, operand, end, scope) for sign, end in ends]
            )
        case nodes.Like():
            return _like(node, scope)
    assert isinstance(node, nodes.Exists)
    if isinstance(node.table, nodes.Select) and stands_alone(node.table, scope):
        return bind_exists(node.table, scope)
    return has_rows(_table(node.table, scope)[0])


def _compare(
    operator: str,
    left: Operand,
    right_node: nodes.Expression,
    scope: Scope,
    left_node: nodes.Expression | None = None,
) -> Bound:
    right = _operand(right_node, scope)
    # DMX reads `= NULL` as IS NULL, but only when NULL is written out.
    if nodes.Literal(None) in (left_node, right_node) and operator in ("=", "<>"):
        is_null = _is_null(right if left.is_null else left)
        return is_null if operator == "=" else operators.negate(is_null)
    if left.is_null or right.is_null:
        return constant(None, DataType.BOOLEAN)
    return operators.compare(operator, *_sides(operator, left, right, scope))


def _among(operand: Operand, choices: Sequence[nodes.Expression], scope: Scope) -> Bound:
    """Bind IN. Constants in a row that compare in one type are looked up all at once."""
    tests: list[Bound | tuple[Bound, list[Scalar]]] = []
    for choice in choices:
        right = _operand(choice, scope)
        if operand.is_null or right.is_null:
            tests.append(_compare("=", operand, choice, scope))
            continue
        own, other = _sides("=", operand, right, scope)
        if not isinstance(other, Constant) or other.value is None:
            tests.append(operators.compare("=", own, other))
        elif tests and isinstance(last := tests[-1], tuple) and last[0].type is own.type:
            last[1].append(other.value)
        else:
            tests.append((own, [other.value]))
    return operators.combine(
        "OR", [operators.among(*test) if isinstance(test, tuple) else test for test in tests]
    )


def _sides(operator: str, left: Operand, right: Operand, scope: Scope) -> tuple[Bound, Bound]:
    """Convert the two sides of a comparison to one type."""
    written = scope.context.text[right.span.start : right.span.end]
    if (
        left.type is DataType.TEXT
        and written.isdecimal()
        and operator in ("=", "<>")
        and not isinstance(left.bound, Constant)
    ):
        right = Operand(constant(written, DataType.TEXT), right.span)  # A node id keeps its zeros.
    return comparable(operator, left, right)


def _like(node: nodes.Like, scope: Scope) -> Bound:
    text = _operand(node.operand, scope).to(DataType.TEXT)
    if (pattern := constant_value(node.pattern, scope.context)) is None:
        return constant(None, DataType.BOOLEAN)
    matches = operators.like(text, spell(pattern))
    if found := _CHARACTER_CLASS.search(spell(pattern)):
        raise NotSupportedError(
            f"DMX's LIKE has no ranges or sets of characters, such as {found[0]}",
            span=node.pattern.span,
            hint="use LIKE in the source's own query, or InStr to find this very text",
        )
    return matches


def _is_null(operand: Operand) -> Bound:
    return operators.apply(DataType.BOOLEAN, pc.is_null, operand.to_scalar())


def _arithmetic(node: nodes.Arithmetic, scope: Scope) -> Bound:
    operands = [_operand(operand, scope) for operand in node.operands]
    kinds = {operand.type for operand in operands if not operand.is_null}
    if kinds == {DataType.TEXT} and set(node.operators) == {"+"}:
        return operators.calculate(alike(operands), node.operators, DataType.TEXT, node.span)
    numbers = [operand.to_number() for operand in operands]
    whole = "/" not in node.operators and all(each.type is DataType.LONG for each in numbers)
    result = DataType.LONG if whole else DataType.DOUBLE
    return operators.calculate(numbers, node.operators, result, node.span)


def _case(node: nodes.Case, scope: Scope) -> Bound:
    subject = _operand(node.subject, scope) if node.subject else None
    conditions = [
        _compare("=", subject, branch.condition, scope)
        if subject
        else bind_condition(branch.condition, scope)
        for branch in node.branches
    ]
    outcomes = [*(branch.result for branch in node.branches), node.otherwise or nodes.Literal(None)]
    results = alike([_operand(outcome, scope) for outcome in outcomes])
    return operators.choose(list(zip(conditions, results, strict=False)), otherwise=results[-1])


def _table(node: nodes.Expression, scope: Scope) -> tuple[Bound, TableType]:
    table = bind_expression(node, scope)
    if not isinstance(table.type, TableType):
        raise BindError(
            f"a table is needed here, not a {table.type.value}",
            span=node.span,
            hint="name a nested table, or call a function such as PredictHistogram",
        )
    return table, table.type


def _sub_select(select: nodes.Select, scope: Scope) -> Bound:
    source = select.table
    assert not isinstance(source, nodes.PredictionJoin)  # That stands alone.
    if select.flattened:
        raise BindError("FLATTENED belongs in the outermost SELECT", span=select.span)
    if isinstance(source, nodes.NamedTable):
        table, table_type = _table(nodes.Reference(source.parts, span=source.span), scope)
        names, description = [*source.parts, source.alias], f"table {source.parts[-1]}"
    elif source.options:
        raise BindError("a sub-select's table takes no options", span=source.options[0].span)
    else:
        table, table_type = _table(source.table, scope)
        names, description = [source.alias], "the sub-select's table"
    inner = table_scope(table_type, description, scope.context, names, outer=scope)
    clauses, headings = bind_clauses(select, inner)
    rows = Bound(
        TableType(_named_apart(headings)),
        lambda frame: sub_select(table.tables(frame), frame, clauses),
    )
    has_one_row = clauses.grouping and not (select.group_by or select.having or select.top)
    if not has_one_row or len(headings) > 1:
        return rows
    cell = Bound(headings[0].type, lambda frame: rows.tables(frame).rows.read(0))
    return SingleCell(rows.type, rows.evaluate, cell)


def _named_apart(headings: Sequence[Heading]) -> tuple[Heading, ...]:
    """Make the names of a sub-select's columns unique.

    A nested row is a dict in Python and an object in JSON, so its names cannot repeat.
    """
    names = unique_names([heading.name for heading in headings], as_keys=True)
    return tuple(Heading(name, heading.type) for name, heading in zip(names, headings, strict=True))


def _items(item: nodes.SelectItem, scope: Scope) -> Sequence[Named]:
    if isinstance(item.expression, nodes.Star):
        return scope.star(item.expression.qualifier)
    return [Named(item_name(item), bind_expression(item.expression, scope))]


def item_name(item: nodes.SelectItem) -> str:
    """Return the name of the column that an item of a select list gives."""
    match item.expression:
        case _ if item.alias:
            return item.alias.text
        case nodes.Reference(parts=(*_, name)):
            return name.text.upper() if name.text.startswith("$") else name.text
        case nodes.Function(name=name) if name.key == "cluster":
            return "$CLUSTER"
        case nodes.Function() as call if is_aggregate(call):
            return format_expression(call)
    return "Expression"


def _sort_key(
    node: nodes.Expression, items: Sequence[Named], aliases: set[str], scope: Scope
) -> Bound:
    """Bind a key of ORDER BY, which may be an item's position or its alias."""
    match node:
        case nodes.Literal(value=int(position)):
            bound = items[
                whole_number(position, "a column's position", node.span, 1, len(items)) - 1
            ].bound
        case nodes.Reference(parts=(name,)) if name.key in aliases:
            bound = next(item.bound for item in items if item.name.lower() == name.key)
        case _:
            bound = bind_expression(node, scope)
    return operand_of(bound, node.span).to_scalar()
