"""Binds and checks rows that are written out, as `SELECT ... UNION SELECT ...` without FROM."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from dmxlite.cases.conversion import ConversionError, convert_value
from dmxlite.cases.schema import Column, DataType, ModelColumn, ModelTable, Table
from dmxlite.engine.binder.coercion import common_type
from dmxlite.engine.binder.context import Context
from dmxlite.engine.binder.expressions import constant_value, item_name
from dmxlite.engine.binder.parameters import type_of
from dmxlite.engine.binder.scopes import loosely
from dmxlite.engine.evaluator.values import Heading, TableType, Type
from dmxlite.engine.evaluator.written import Cell, LiteralSlot, WrittenRows
from dmxlite.engine.query.mapping import ColumnMap
from dmxlite.engine.query.prediction_scope import PredictionScope
from dmxlite.errors import BindError, DataError, Span, bracket, counted, did_you_mean
from dmxlite.syntax import nodes

# How alike two names must be, as difflib scores them, for one to be taken as a slip for the other.
_LIKENESS, _LIKENESS_OF_PART = 0.72, 0.6


class _Typed(NamedTuple):
    cell: Cell
    type: Type | None  # None for NULL.
    span: Span


def written_values(node: nodes.Singleton) -> Iterator[nodes.Literal | nodes.Parameter]:
    """Yield the items that are a plain literal or parameter, with those of nested tables."""
    for row in node.rows:
        for item in row:
            if isinstance(item.expression, nodes.Singleton):
                yield from written_values(item.expression)
            elif isinstance(item.expression, nodes.Literal | nodes.Parameter):
                yield item.expression


def bind_singleton(
    node: nodes.Singleton,
    context: Context,
    arguments: Sequence[nodes.Literal | nodes.Parameter] = (),
) -> WrittenRows:
    """Bind rows that are written out. The values of `arguments` are left for each run to supply."""
    # Equal literals compare equal wherever they stand, so they are told apart by identity.
    slots = {id(argument): LiteralSlot(position) for position, argument in enumerate(arguments)}
    return _bind_table(node, context, slots)


def _bind_table(
    node: nodes.Singleton, context: Context, slots: Mapping[int, LiteralSlot]
) -> WrittenRows:
    first = node.rows[0]
    for row in node.rows:
        if len(row) != len(first):
            raise BindError(
                f"this SELECT has {counted(len(row), 'value')}, but the first has {len(first)}",
                span=Span(row[0].span.start, row[-1].span.end),
            )
    _refuse_reordering(node)
    rows = [[_cell(item.expression, context, slots) for item in row] for row in node.rows]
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


def _cell(node: nodes.Expression, context: Context, slots: Mapping[int, LiteralSlot]) -> _Typed:
    if isinstance(node, nodes.Singleton):
        table = _bind_table(node, context, slots)
        return _Typed(table, table.table, node.span)
    value = constant_value(node, context)
    return _Typed(slots.get(id(node), value), None if value is None else type_of(value), node.span)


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
            Heading(
                name, _column_type([(table.columns[position].type, span) for table, span in tables])
            )
            for position, (name, _) in enumerate(tables[0][0].columns)
        )
    )


def check_singleton(
    singleton: nodes.Singleton, columns: ColumnMap, scope: PredictionScope
) -> list[str]:
    """Refuse a join's written values that are misnamed or do not convert, pointing at each.

    Return the names of the others that go unused. Call it after the clauses are bound, when the
    scope knows which values they read.
    """
    structure = scope.context.snapshot.structure_of(scope.model)
    used = {source_path[0] for source_path in columns.pairs.values()}
    items = [item for position, item in enumerate(singleton.rows[0]) if position not in used]
    known = [*scope.model.columns, *structure.columns]
    unmapped = columns.unmapped_inputs()
    if scope.model.algorithm.forecasts:  # It reads every column.
        unmapped = [used.name for used in scope.model.columns if (used.name,) not in columns.pairs]
    spare = [*_spare(items, known, unmapped, scope)]
    spare += _spare_nested(singleton, columns, scope)
    _refuse_unconvertible(singleton, columns, scope.context)
    return spare


def _spare(
    items: Sequence[nodes.SelectItem],
    known: Sequence[Column | Table | ModelColumn | ModelTable],
    unmapped: Sequence[str],
    scope: PredictionScope,
) -> Iterator[str]:
    """Yield the name of each value that nothing reads and no known column matches.

    One that is nearly that of an `unmapped` input is refused, as it would leave that one missing.
    """
    known_names = {loosely(column.name) for column in known} if items else set()
    for item in items:
        name = item_name(item)
        if name.lower() in scope.source_columns_used or loosely(name) in known_names:
            continue
        if not item.alias:
            raise BindError("this value has no name", span=item.span, hint="name it with AS")
        if meant := [other for other in unmapped if _is_near_miss(loosely(name), loosely(other))]:
            raise BindError(
                f"{scope.model} has no column {bracket(name)}",
                span=item.alias.span,
                hint=did_you_mean(name, meant),
            )
        yield bracket(name)


def _is_near_miss(given: str, meant: str) -> bool:
    """Whether a name has a letter wrong or its letters out of order, or is most of the other."""
    if len(given) == len(meant) > 2 and (
        sum(map(str.__ne__, given, meant)) == 1 or sorted(given) == sorted(meant)
    ):
        return True
    is_part = len(given) > 2 and (given in meant or meant in given)  # Id is no slip for Kids.
    least = _LIKENESS_OF_PART if is_part else _LIKENESS
    return bool(get_close_matches(given, [meant], cutoff=least))


def _spare_nested(
    singleton: nodes.Singleton, columns: ColumnMap, scope: PredictionScope
) -> Iterator[str]:
    for used, source_column in columns.mapped_columns():
        item = singleton.rows[0][source_column.position]
        read_by_query = item_name(item).lower() in scope.source_columns_used
        if (
            isinstance(used, ModelTable)
            and isinstance(item.expression, nodes.Singleton)
            and not read_by_query
        ):
            mapped = set(source_column.fields.values())
            items = [
                inner
                for position, inner in enumerate(item.expression.rows[0])
                if position not in mapped
            ]
            unmapped = [
                inner.name for inner in used.columns if inner.name not in source_column.fields
            ]
            for name in _spare(items, [*used.columns, *used.table.columns], unmapped, scope):
                yield f"{bracket(used.name)}.{name}"


def _refuse_unconvertible(singleton: nodes.Singleton, columns: ColumnMap, context: Context) -> None:
    """Refuse a value that does not convert to its column's type.

    Running the plan would fail too, but could not point at the value.
    """
    for used, source_column in columns.mapped_columns():
        if isinstance(used, ModelTable):
            continue
        for row in singleton.rows:
            if isinstance(
                node := row[source_column.position].expression, nodes.Literal | nodes.Parameter
            ):
                try:
                    convert_value(context.value(node), used.column.data_type)
                except ConversionError as error:
                    message = f"column {bracket(used.name)}: {error.message}"
                    raise DataError(
                        message, span=node.span, hint="write NULL if it is unknown"
                    ) from None
