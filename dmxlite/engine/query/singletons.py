"""`SELECT ... UNION SELECT ...` without FROM: rows written out in the statement."""

from collections.abc import Sequence
from typing import NamedTuple

from dmxlite.cases.schema import DataType
from dmxlite.engine.binder.coercion import common_type
from dmxlite.engine.binder.context import Context, type_of
from dmxlite.engine.binder.expressions import constant_value, item_name
from dmxlite.engine.evaluator.rows import Cell, LiteralSlot, WrittenRows
from dmxlite.engine.evaluator.values import Heading, TableType, Type
from dmxlite.errors import BindError, Span, counted
from dmxlite.syntax import nodes


class _Typed(NamedTuple):
    cell: Cell
    type: Type | None  # None for NULL.
    span: Span


def bind_singleton(node: nodes.Singleton, context: Context, reusable: bool = False) -> WrittenRows:
    """With `reusable`, literals and parameters become arguments of the plan."""
    first = node.rows[0]
    for row in node.rows:
        if len(row) != len(first):
            raise BindError(
                f"this SELECT has {counted(len(row), 'value')}, but the first has {len(first)}",
                span=Span(row[0].span.start, row[-1].span.end),
            )
    _refuse_reordering(node)
    rows = [[_cell(item.expression, context, reusable) for item in row] for row in node.rows]
    columns = list(zip(*rows, strict=True))
    headings = tuple(
        Heading(item_name(item), _column_type([(each.type, each.span) for each in cells]))
        for item, cells in zip(first, columns, strict=True)
    )
    return WrittenRows(TableType(headings), [[each.cell for each in cells] for cells in columns])


def _refuse_reordering(node: nodes.Singleton) -> None:
    names = [item_name(item).lower() for item in node.rows[0]]
    known = set(names)
    for row in node.rows[1:]:
        for name, item in zip(names, row, strict=True):
            if item.alias and item.alias.key != name and item.alias.key in known:
                raise BindError(
                    f"{item.alias} stands in another place in the first SELECT",
                    span=item.alias.span,
                    hint="UNION goes by position, so write the values in one order",
                )


def _cell(node: nodes.Expression, context: Context, reusable: bool) -> _Typed:
    if isinstance(node, nodes.Singleton):
        table = bind_singleton(node, context, reusable)
        return _Typed(table, table.table, node.span)
    cell: Cell
    if reusable and isinstance(node, nodes.Literal | nodes.Parameter):
        value, cell = context.peek(node), LiteralSlot(len(context.arguments))
        context.arguments.append(node)
    else:
        value = cell = constant_value(node, context)
    return _Typed(cell, None if value is None else type_of(value), node.span)


def _column_type(cells: Sequence[tuple[Type | None, Span]]) -> Type:
    known = [(each, span) for each, span in cells if each is not None]
    shapes = [len(each.columns) if isinstance(each, TableType) else 0 for each, _ in known]
    for shape, (_, span) in zip(shapes, known, strict=True):
        if shape != shapes[0]:
            wanted = f"a table of {counted(shapes[0], 'column')}" if shapes[0] else "a single value"
            raise BindError(f"the first SELECT has {wanted} here, and so must this one", span=span)
    tables = [(each, span) for each, span in known if isinstance(each, TableType)]
    if not tables:
        return common_type([each for each, _ in known if isinstance(each, DataType)])
    return TableType(
        tuple(
            Heading(name, _column_type([(table.columns[at].type, span) for table, span in tables]))
            for at, (name, _) in enumerate(tables[0][0].columns)
        )
    )
