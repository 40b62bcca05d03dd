"""What can be selected from a model or structure besides predictions: cases and content."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from dmxlite.binding.context import Context, cached_cases, trained
from dmxlite.binding.scopes import Named, Scope, keys_of, table_scope
from dmxlite.cases.columns import Column, ModelColumn, ModelTable, Table
from dmxlite.cases.store import CaseStore, once_per_store
from dmxlite.cases.stored import NestedRows
from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.errors import BindError, Span, bracket
from dmxlite.execution.browsing import case_frames
from dmxlite.execution.content import CONTENT, ContentColumns
from dmxlite.execution.queries import FrameSource
from dmxlite.execution.values import Bound, Heading, TableType, column
from dmxlite.syntax import nodes

_DIMENSION_COLUMNS = """
    ATTRIBUTE_NAME NODE_NAME NODE_UNIQUE_NAME NODE_TYPE NODE_CAPTION CHILDREN_CARDINALITY
    PARENT_UNIQUE_NAME NODE_DESCRIPTION NODE_RULE MARGINAL_RULE NODE_PROBABILITY
    MARGINAL_PROBABILITY NODE_SUPPORT
    """.split()


@dataclass(kw_only=True)
class CasesScope(Scope):
    """Its frames are over a `CaseBatch`."""

    structure: Structure
    model: MiningModel | None = None


@dataclass(kw_only=True)
class ContentScope(Scope):
    model: MiningModel
    nodes: ContentColumns


def structure_scope(
    structure: Structure, context: Context, names: Sequence[nodes.Name | None] = ()
) -> CasesScope:
    return CasesScope(
        context=context,
        description=str(structure),
        columns=[Named(each.name, _structure_column(each)) for each in structure.columns],
        qualifiers=keys_of(*names),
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
        qualifiers=keys_of(*table.parts, table.alias),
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
    return ContentScope(
        **vars(plain), model=model, nodes=ContentColumns(model, trained(model, span))
    )


def model_content(
    model: MiningModel, table: nodes.NamedTable, context: Context
) -> tuple[Scope, FrameSource]:
    scope = content_scope(model, [*table.parts, table.alias], table.span, context)
    return scope, lambda *_: [scope.nodes.frame]


def dimension_content(
    model: MiningModel, table: nodes.NamedTable, context: Context
) -> tuple[Scope, FrameSource]:
    scope, frames = model_content(model, table, context)
    kept = [each for each in scope.columns if each.name in _DIMENSION_COLUMNS]
    return replace(scope, columns=kept), frames


def _structure_column(declared: Column | Table) -> Bound:
    if isinstance(declared, Column):
        return column(declared.data_type, lambda batch: batch.scalar(declared.name))
    shown = [(each.name, each) for each in declared.columns]
    return _nested_column(declared, shown, lambda store: store.nested(declared))


def model_column(model: MiningModel, used: ModelColumn | ModelTable) -> Bound:
    if isinstance(used, ModelColumn):
        return _structure_column(used.column)
    shown = [(each.name, each.column) for each in used.columns]
    rows = once_per_store(lambda store: model.nested_rows(store, used))
    return _nested_column(used.table, shown, rows)


def _nested_column(
    table: Table, shown: Sequence[tuple[str, Column]], rows: Callable[[CaseStore], NestedRows]
) -> Bound:
    """All the structure's nested columns follow the shown ones, for StructureColumn to reach."""
    names = [each.name for _, each in shown] + [each.name for each in table.columns]
    table_type = TableType(tuple(Heading(name, each.data_type) for name, each in shown))
    for each in table.columns:
        table_type = table_type.answering("StructureColumn", each.name, each.data_type)
    return column(table_type, lambda batch: batch.table(rows(batch.store), names))
