"""SELECT DISTINCT from a model: one column's states, beside the columns that are related to it."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from dmxlite.algorithms.model import Forecaster
from dmxlite.cases.attributes import Attributes, Coding, Numbers, States
from dmxlite.cases.schema import DataType, ModelColumn, ModelTable
from dmxlite.cases.series.roles import find_series_columns
from dmxlite.catalog.objects import MiningModel
from dmxlite.engine.binder.context import Context, trained
from dmxlite.engine.binder.scopes import Scope, table_scope
from dmxlite.engine.evaluator.frames import Frame
from dmxlite.engine.evaluator.ordering import first_of_each, sort_order
from dmxlite.engine.evaluator.queries import CatalogFrames, FrameSource
from dmxlite.engine.evaluator.values import Heading, TableType
from dmxlite.engine.query.related import Hierarchy
from dmxlite.engine.query.states import bucket_ranges, with_ranges
from dmxlite.errors import BindError, bracket
from dmxlite.syntax import nodes
from dmxlite.syntax.walking import find_all


def model_states(
    model: MiningModel, select: nodes.Select, context: Context
) -> tuple[Scope, FrameSource]:
    """Bind the FROM of such a query. The select list says which column's states are the rows."""
    references = list(find_all(select.items, nodes.Reference))
    if not references:
        raise BindError(
            "SELECT DISTINCT from a model lists the states of one column", span=select.items[0].span
        )
    table, subject = _column(model, references[0])
    structure = context.snapshot.structure_of(model)
    hierarchy = Hierarchy(structure, table.table.name if table else None, model.relations)
    siblings = [used for used in (table or model).columns if isinstance(used, ModelColumn)]
    named = {
        found.parts[-1].key for found in find_all((select.items, select.where), nodes.Reference)
    }
    for sibling in siblings:
        if sibling.name.lower() in named and hierarchy.describes(subject.column, sibling.column):
            subject = sibling
    related = [
        sibling for sibling in siblings if hierarchy.describes(sibling.column, subject.column)
    ]

    coding = _coding(model, table, subject, hierarchy, references[0])
    ranges = bucket_ranges(coding)
    states = ranges[1] if isinstance(coding, Numbers) else coding.shown
    values = [hierarchy.look_up(sibling.column, subject.column, states) for sibling in related]
    headings = [Heading(sibling.name, sibling.column.data_type) for sibling in related]
    rows = with_ranges(TableType((Heading(subject.name, coding.data_type), *headings)), coding)
    listed = "that column and those related to it" if related else "that column alone"
    description = f"SELECT DISTINCT {bracket(subject.name)}, which lists {listed},"
    qualifiers = [nodes.Name(each.name) for each in (model, table) if each]
    frame = Frame(dict(enumerate([states, *values, *ranges])), len(states))
    return table_scope(rows, description, context, qualifiers), CatalogFrames(lambda: [frame])


def _column(
    model: MiningModel, reference: nodes.Reference
) -> tuple[ModelTable | None, ModelColumn]:
    """Find the model's column that a name means, and the nested table that holds it, if any."""
    columns: dict[str, tuple[ModelTable | None, ModelColumn]] = {}
    for used in model.columns:
        if isinstance(used, ModelTable):
            columns |= {f"{used.name}.{each.name}": (used, each) for each in used.columns}
        elif not used.column.content.is_key or used in _series_keys(model):
            columns[used.name] = None, used
    path = ".".join(part.key for part in reference.parts)
    for name, found in columns.items():
        if path in (name.lower(), f"{model.name}.{name}".lower()):
            return found
    raise _no_states(model, reference, list(columns))


def _coding(
    model: MiningModel,
    table: ModelTable | None,
    used: ModelColumn,
    hierarchy: Hierarchy,
    reference: nodes.Reference,
) -> Coding:
    """Return the coding whose states are listed.

    States registered by COLUMN_VALUES come first, as they were given, and need no training.
    """
    [registered] = hierarchy.listed([used.column], only_registered=True)
    if len(registered) and model.trained is None:
        return _states([registered])
    learnt = trained(model, reference.span)
    if isinstance(learnt, Forecaster) and used in (keys := _series_keys(model)):
        values = learnt.panel.names.keys[keys.index(used)].shown
        return _states([values.take(sort_order([(values, False)]))])
    codings = dict(_codings(learnt.attributes))
    coding = codings.get(f"{table.name}.{used.name}" if table else used.name)
    if isinstance(coding, States):
        return _states([registered, coding.shown[1:]]) if len(registered) else coding
    if coding:
        return coding
    [known] = hierarchy.listed([used.column])
    if not len(known) and len(hierarchy.path(used.column)) == 1:
        raise _no_states(model, reference, list(codings))
    return _states([registered, known.take(sort_order([(known, False)]))])


def _series_keys(model: MiningModel) -> Sequence[ModelColumn]:
    return find_series_columns(model.columns).keys if model.algorithm.forecasts else ()


def _states(parts: Sequence[pa.Array]) -> States:
    values = pa.concat_arrays(parts)
    distinct = values.filter(first_of_each([values], len(values)))
    return States(DataType.of_arrow(values.type), tuple(distinct.to_pylist()))


def _codings(attributes: Attributes) -> Iterator[tuple[str, Coding]]:
    yield from ((field.name, field.coding) for field in attributes.dense)
    for table in attributes.tables:
        yield from ((f"{table.name}.{field.name}", field.coding) for field in table.fields)
        yield f"{table.name}.{table.key_name}", table.keys
    if sequence := attributes.sequence:
        yield f"{sequence.name}.{sequence.field.name}", sequence.coding


def _no_states(model: MiningModel, reference: nodes.Reference, known: Sequence[str]) -> BindError:
    path = ".".join(part.text for part in reference.parts)
    return BindError(
        f"{model} has no states for {bracket(path)}",
        span=reference.span,
        hint=f"name one of {', '.join(known[:20])}",
    )
