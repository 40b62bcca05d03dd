"""RELATED TO columns in a prediction query: each describes the state that is predicted."""

from dataclasses import replace
from functools import partial

from dmxlite.cases.columns import ModelColumn, ModelTable
from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.execution.frames import Frame, TableColumn, Value
from dmxlite.execution.relations import Hierarchy
from dmxlite.execution.values import Bound, Heading, TableType


def predictable_subject(
    model: MiningModel, structure: Structure, used: ModelColumn
) -> ModelColumn | None:
    """The nearest predictable column that a case-level column is related to."""
    if used.column.related_to is None:
        return None
    targets = [each for each in model.columns if isinstance(each, ModelColumn) and each.is_target]
    path = Hierarchy(structure, None).path(used.column)[1:]
    return next((each for up in path for each in targets if each.column.name == up.name), None)


def related_value(
    model: MiningModel, structure: Structure, used: ModelColumn, subject: ModelColumn, state: Bound
) -> Bound:
    look_up = partial(
        Hierarchy(structure, None, model.relations).look_up, used.column, subject.column
    )
    return Bound(used.column.data_type, lambda frame: look_up(state.evaluate(frame)))


def with_related_columns(
    model: MiningModel, structure: Structure, name: str, items: Bound
) -> Bound:
    """Put the columns that are related to a predicted table's key straight after it."""
    table = next(each for each in model.columns if each.name == name)
    assert isinstance(table, ModelTable) and isinstance(items.type, TableType)
    hierarchy, key = Hierarchy(structure, table.table.name, model.relations), table.key.column
    related = [
        each
        for each in table.columns
        if not each.is_attribute and hierarchy.describes(each.column, key)
    ]
    if not related:
        return items

    def load(rows: Frame, at: int) -> Value:
        if 0 < at <= len(related):
            return hierarchy.look_up(related[at - 1].column, key, rows.read(0))
        return rows.read(at and at - len(related))

    def evaluate(frame: Frame) -> TableColumn:
        nested = items.evaluate(frame)
        return TableColumn(nested.offsets, Frame.of(nested.rows.length, partial(load, nested.rows)))

    first, *others = items.type.columns
    added = [Heading(each.name, each.column.data_type) for each in related]
    calls = tuple((function, of, at and at + len(related)) for function, of, at in items.type.calls)
    return Bound(replace(items.type, columns=(first, *added, *others), calls=calls), evaluate)
