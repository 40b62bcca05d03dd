"""What can be selected from a model or structure besides predictions: cases, content and states."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from dmxlite.binding.context import Context, cached_cases, trained
from dmxlite.binding.scopes import Named, Scope, table_scope
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.codings import Coding, Numbers
from dmxlite.cases.columns import Column, ModelColumn, ModelTable, Table
from dmxlite.cases.store import CaseStore
from dmxlite.cases.stored import NestedRows
from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.errors import BindError, Span, bracket
from dmxlite.execution.browsing import CONTENT, Nodes, case_frames
from dmxlite.execution.frames import Frame
from dmxlite.execution.queries import FrameSource
from dmxlite.execution.statistics import bucket_ranges, with_ranges
from dmxlite.execution.values import Bound, Heading, TableType, column
from dmxlite.syntax import nodes


@dataclass(kw_only=True)
class CasesScope(Scope):
    """Its frames are over a `CaseBatch`."""

    structure: Structure
    model: MiningModel | None = None


@dataclass(kw_only=True)
class ContentScope(Scope):
    model: MiningModel
    nodes: Nodes


def structure_scope(
    structure: Structure, context: Context, names: Sequence[nodes.Name | None] = ()
) -> CasesScope:
    return CasesScope(
        context=context,
        description=str(structure),
        columns=[Named(each.name, _structure_column(each)) for each in structure.columns],
        qualifiers=frozenset(name.key for name in names if name),
        structure=structure,
    )


def structure_cases(
    structure: Structure, table: nodes.NamedTable, context: Context
) -> tuple[Scope, FrameSource]:
    store = cached_cases(structure, table.span)
    scope = structure_scope(structure, context, [*table.parts, table.alias])
    return scope, lambda *_: case_frames(store, structure.columns, store.everything)


def model_cases(
    model: MiningModel, table: nodes.NamedTable, context: Context
) -> tuple[Scope, FrameSource]:
    structure = context.snapshot.structure_of(model)
    if not model.drillthrough:
        raise BindError(
            f"{model} was not created WITH DRILLTHROUGH",
            span=table.span,
            hint=f"its cases are also in MINING STRUCTURE {bracket(structure.name)}.CASES",
        )
    trained(model, table.span)
    store = cached_cases(structure, table.span)
    scope = CasesScope(
        context=context,
        description=str(model),
        columns=[Named(each.name, model_column(model, each)) for each in model.columns],
        qualifiers=frozenset(name.key for name in (*table.parts, table.alias) if name),
        calls={
            ("structurecolumn", each.name.lower()): _structure_column(each)
            for each in structure.columns
        },
        structure=structure,
        model=model,
    )
    return scope, lambda *_: case_frames(
        store, structure.columns, model.passing(store, store.everything)
    )


def content_scope(
    model: MiningModel, names: Sequence[nodes.Name | None], span: Span, context: Context
) -> ContentScope:
    plain = table_scope(CONTENT, f"the content of {model}", context, names)
    return ContentScope(**vars(plain), model=model, nodes=Nodes(model, trained(model, span)))


def model_content(
    model: MiningModel, table: nodes.NamedTable, context: Context
) -> tuple[Scope, FrameSource]:
    scope = content_scope(model, [*table.parts, table.alias], table.span, context)
    return scope, lambda *_: [scope.nodes.frame]


def model_states(
    model: MiningModel, select: nodes.Select, context: Context
) -> tuple[Scope, FrameSource]:
    """SELECT DISTINCT from a model: the states of the one column that the first item names."""
    first = select.items[0].expression
    if isinstance(first, nodes.Function) and first.arguments:
        first = first.arguments[0]
    if not isinstance(first, nodes.Reference):
        raise BindError(
            "SELECT DISTINCT from a model lists the states of one column", span=first.span
        )
    *qualifiers, name = first.parts
    coding = _coding(model, trained(model, select.table.span).attributes, first)
    ranges = bucket_ranges(coding)
    columns = [ranges[1] if isinstance(coding, Numbers) else coding.shown, *ranges]
    table = with_ranges(TableType((Heading(name.text, coding.data_type),)), coding)
    description = f"SELECT DISTINCT {name}, which lists that column alone,"
    scope = table_scope(table, description, context, [nodes.Name(model.name), *qualifiers])
    return scope, lambda *_: [Frame.of(coding.state_count, columns.__getitem__)]


def _coding(model: MiningModel, attributes: Attributes, reference: nodes.Reference) -> Coding:
    codings = dict(_codings(attributes))
    path = ".".join(part.text for part in reference.parts)
    for name, coding in codings.items():
        if path.lower() in (name.lower(), f"{model.name}.{name}".lower()):
            return coding
    raise BindError(
        f"{model} has no states for {bracket(path)}",
        span=reference.span,
        hint=f"name one of {', '.join(list(codings)[:20])}",
    )


def _codings(attributes: Attributes) -> Iterator[tuple[str, Coding]]:
    yield from ((field.name, field.coding) for field in attributes.dense)
    for table in attributes.tables:
        yield from ((f"{table.name}.{field.name}", field.coding) for field in table.fields)
        yield f"{table.name}.{table.key_name}", table.keys
    if sequence := attributes.sequence:
        yield f"{sequence.name}.{sequence.field.name}", sequence.coding


def _structure_column(declared: Column | Table) -> Bound:
    if isinstance(declared, Column):
        return column(declared.data_type, lambda batch: batch.scalar(declared.name))
    shown = [(each.name, each) for each in declared.columns]
    return _nested_column(declared, shown, lambda store: store.nested(declared))


def model_column(model: MiningModel, used: ModelColumn | ModelTable) -> Bound:
    if isinstance(used, ModelColumn):
        return _structure_column(used.column)
    shown = [(each.name, each.column) for each in used.columns]
    return _nested_column(used.table, shown, lambda store: model.nested_rows(store, used))


def _nested_column(
    table: Table, shown: Sequence[tuple[str, Column]], rows: Callable[[CaseStore], NestedRows]
) -> Bound:
    """All the structure's nested columns follow the shown ones, for StructureColumn to reach."""
    names = [each.name for _, each in shown] + [each.name for each in table.columns]
    table_type = TableType(tuple(Heading(name, each.data_type) for name, each in shown))
    for each in table.columns:
        table_type = table_type.answering("StructureColumn", each.name, each.data_type)
    return column(table_type, lambda batch: batch.table(rows(batch.store), names))
