"""INSERT INTO name.COLUMN_VALUES: states and their related values, given without training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from dmxlite.cases.conversion import ConversionError, convert_column
from dmxlite.cases.schema import Column, Table
from dmxlite.cases.store import SourceColumn
from dmxlite.catalog.objects import MiningModel, Structure, ValueList
from dmxlite.catalog.versions import Outcome, Snapshot
from dmxlite.engine.binder.context import Context
from dmxlite.engine.evaluator.ordering import first_of_each
from dmxlite.engine.evaluator.values import Heading, TableType
from dmxlite.engine.query.related import value_list
from dmxlite.engine.select import bind_rows
from dmxlite.engine.statements.column_lists import (
    bind_feeds,
    check_order,
    listable_columns,
    typed_rows,
)
from dmxlite.errors import BindError, Span, bracket, counted
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows
from dmxlite.syntax import nodes


@dataclass(frozen=True)
class _Level:
    """Columns of one level, by their positions in the source or in its nested table `within`."""

    table: str | None
    columns: Mapping[Column, int]
    within: int | None = None

    def read(self, rows: pa.Table) -> ValueList:
        given = [each.combine_chunks() for each in rows.columns]
        if self.within is not None:
            given = given[self.within].flatten().flatten()
        values = [_converted(given[at], column) for column, at in self.columns.items()]
        first = first_of_each(values, len(values[0]))
        names = [each.name for each in self.columns]
        return value_list(self.table, names, [each.filter(first) for each in values])


@dataclass(frozen=True)
class StateRegistration:
    snapshot: Snapshot
    structure: Structure
    rows: Rows
    levels: Sequence[_Level]

    def __call__(self, monitor: Monitor) -> Outcome:
        rows = pa.Table.from_batches(self.rows.batches(monitor), self.rows.schema)
        new = [each.read(rows) for each in self.levels]
        replaced = [(each.table, set(each.columns)) for each in new]
        old = self.structure.registered
        kept = [each for each in old if (each.table, set(each.columns)) not in replaced]
        structure = replace(self.structure, registered=(*kept, *new))
        size = counted(sum(len(each.rows) for each in new), "row")
        return Outcome(self.snapshot.putting(structure), f"registered {size} for {structure}")


def bind_column_values(node: nodes.Insert, context: Context) -> StateRegistration:
    target = context.model_or_structure(node.name, node.kind)
    structure = context.snapshot.structure_of(target) if isinstance(target, MiningModel) else target
    if node.source is None:
        hint = f"write INSERT INTO {node.name}.COLUMN_VALUES (column, ...) OPENQUERY(...)"
        raise BindError("COLUMN_VALUES needs columns and a source", span=node.span, hint=hint)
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
    feeds = bind_feeds(node.columns, listable, headings, str(target), node.span, needs_keys=False)
    check_order(node.columns, feeds, headings, context.monitor)
    levels = _levels(structure, feeds, node.name.span)
    if is_flat:
        [level] = levels = [replace(each, within=None) for each in levels]
        rows = rows.expecting({(at,): each.data_type for each, at in level.columns.items()})
    else:
        rows = typed_rows(rows, structure, feeds)
    return StateRegistration(context.snapshot, structure, rows, levels)


def _levels(structure: Structure, feeds: Mapping[str, SourceColumn], span: Span) -> list[_Level]:
    fed = [(each, feeds[each.name]) for each in structure.columns if each.name in feeds]
    levels = [_Level(None, {each: feed.position for each, feed in fed if isinstance(each, Column)})]
    for table, feed in fed:
        if isinstance(table, Table):
            inner = {
                each: feed.fields[each.name] for each in table.columns if each.name in feed.fields
            }
            levels.append(_Level(table.name, inner, feed.position))
    if not (levels := [each for each in levels if each.columns]):
        raise BindError("every column is skipped", span=span, hint="name at least one")
    for level in levels:
        for each in level.columns:
            has_states = not each.is_numeric and (level.table or not each.content.is_key)
            if not has_states and not each.related_to:
                raise BindError(
                    f"{bracket(each.name)} is {each.content.value}, so it has no states to list",
                    span=span,
                    hint="list discrete columns, nested keys and the columns RELATED TO them",
                )
    return levels


def _converted(values: pa.Array, column: Column) -> pa.Array:
    try:
        return convert_column(values, column.data_type)
    except ConversionError as error:
        raise error.in_column(column.name) from None
