"""INSERT INTO name.COLUMN_VALUES: states and their related values, given without training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from dmxlite.cases.conversion import ConversionError, convert_column
from dmxlite.cases.schema import Column, Table
from dmxlite.cases.store import SourceColumn
from dmxlite.catalog.objects import MiningModel, Structure, ValueList
from dmxlite.catalog.snapshots import Outcome, Snapshot
from dmxlite.engine.binder.context import Context
from dmxlite.engine.evaluator.ordering import first_of_each
from dmxlite.engine.evaluator.values import Heading, TableType
from dmxlite.engine.query.related import value_list
from dmxlite.engine.select import bind_rows
from dmxlite.engine.statements.column_lists import (
    bind_column_list,
    check_order,
    listable_columns,
    typed_rows,
)
from dmxlite.errors import BindError, Span, bracket, counted
from dmxlite.syntax import nodes


@dataclass(frozen=True)
class _Level:
    """Columns of one level, by their positions in the source or in its nested table `within`."""

    table: str | None
    columns: Mapping[Column, int]
    within: int | None = None

    def read(self, rows: pa.Table) -> ValueList:
        """Convert this level's columns of the source, and return their distinct rows."""
        given = [each.combine_chunks() for each in rows.columns]
        if self.within is not None:
            given = given[self.within].flatten().flatten()
        values = [_converted(given[at], column) for column, at in self.columns.items()]
        first = first_of_each(values, len(values[0]))
        names = [each.name for each in self.columns]
        return value_list(self.table, names, [each.filter(first) for each in values])


def insert_column_values(node: nodes.Insert, context: Context) -> Outcome:
    """Read states from a source, and register them with the structure."""
    target = context.model_or_structure(node.name, node.kind)
    structure = context.snapshot.structure_of(target) if isinstance(target, MiningModel) else target
    if node.source is None or node.by_name:
        hint = f"write INSERT INTO {node.name}.COLUMN_VALUES (column, ...) OPENQUERY(...)"
        raise BindError("COLUMN_VALUES needs columns and a source", span=node.span, hint=hint)
    if node.options:
        raise BindError("COLUMN_VALUES takes no options", span=node.options[0].span)
    rows = bind_rows(node.source, context)
    source = TableType.of_arrow(rows.schema)
    # One nested table's columns may come from plain rows, with no SHAPE around them.
    is_flat = (
        len(node.columns) == 1
        and bool(node.columns[0].nested)
        and not any(isinstance(each.type, TableType) for each in source.columns)
    )
    headings = [Heading("", source)] if is_flat else source.columns
    listable = listable_columns(target.columns, structure.columns)
    source_columns = bind_column_list(
        node.columns, listable, headings, str(target), node.span, needs_keys=False
    )
    check_order(node.columns, source_columns, headings, context.monitor)
    levels = _levels(structure, source_columns, node.name.span)
    if is_flat:
        [level] = levels = [replace(each, within=None) for each in levels]
        rows = rows.expecting({(at,): each.data_type for each, at in level.columns.items()})
    else:
        rows = typed_rows(rows, structure, source_columns)
    table = pa.Table.from_batches(rows.batches(context.monitor), rows.schema)
    return _register([level.read(table) for level in levels], structure, context.snapshot)


def _register(new: Sequence[ValueList], structure: Structure, snapshot: Snapshot) -> Outcome:
    """Add lists to a structure, each in place of any earlier list of the same columns."""
    replaced = [(values.table, set(values.columns)) for values in new]
    kept = [old for old in structure.registered if (old.table, set(old.columns)) not in replaced]
    structure = replace(structure, registered=(*kept, *new))
    size = counted(sum(len(values.rows) for values in new), "row")
    return Outcome(snapshot.putting(structure), f"registered {size} for {structure}")


def _levels(
    structure: Structure, source_columns: Mapping[str, SourceColumn], span: Span
) -> list[_Level]:
    """Group the listed columns by level. Each must have states, or be RELATED TO another."""
    listed = [
        (column, source_columns[column.name])
        for column in structure.columns
        if column.name in source_columns
    ]
    flat = {column: source.position for column, source in listed if isinstance(column, Column)}
    levels = [_Level(None, flat)]
    for table, source in listed:
        if isinstance(table, Table):
            fields = source.fields
            inner = {each: fields[each.name] for each in table.columns if each.name in fields}
            levels.append(_Level(table.name, inner, source.position))
    if not (levels := [each for each in levels if each.columns]):
        raise BindError("every column is skipped", span=span, hint="name at least one")
    for level in levels:
        for column in level.columns:
            has_states = not column.is_numeric and (level.table or not column.content.is_key)
            if not has_states and not column.related_to:
                content = column.content.value
                raise BindError(
                    f"{bracket(column.name)} is {content}, so it has no states to list",
                    span=span,
                    hint="list discrete columns, nested keys and the columns RELATED TO them",
                )
    return levels


def _converted(values: pa.Array, column: Column) -> pa.Array:
    try:
        return convert_column(values, column.data_type)
    except ConversionError as error:
        raise error.in_column(column.name) from None
