"""SELECT FROM model.CASES: the structure's cases that pass a model's filters, in its columns."""

from dmxlite.cases.schema import ModelColumn, ModelTable
from dmxlite.catalog.objects import MiningModel
from dmxlite.catalog.training import FilterMasks
from dmxlite.engine.binder.context import Context, cached_cases, require_present_cases, trained
from dmxlite.engine.binder.scopes import Named, Scope, keys_of
from dmxlite.engine.evaluator.queries import CatalogFrames, FrameSource
from dmxlite.engine.evaluator.values import Bound
from dmxlite.engine.query.cases import CasesScope, case_frames, model_table, structure_column
from dmxlite.engine.query.filters import filter_masks
from dmxlite.errors import BindError, bracket
from dmxlite.syntax import nodes


def model_cases(
    model: MiningModel, table: nodes.NamedTable, context: Context
) -> tuple[Scope, FrameSource]:
    """Bind `model.CASES`, which a model has only if it was created WITH DRILLTHROUGH."""
    structure = context.snapshot.structure_of(model)
    if not model.drillthrough:
        raise BindError(
            f"{model} was not created WITH DRILLTHROUGH",
            span=table.span,
            hint=f"its cases are also in MINING STRUCTURE {bracket(structure.name)}.CASES",
        )
    trained(model, table.span)
    require_present_cases(model, table.span, "a version is kept without its cases")
    store = cached_cases(structure, table.span)
    masks = filter_masks(model, structure, context)
    scope = CasesScope(
        context=context,
        description=str(model),
        columns=[Named(used.name, _model_column(used, masks)) for used in model.columns],
        qualifiers=keys_of(*table.parts, table.alias),
        calls={
            ("structurecolumn", column.name.lower()): structure_column(column)
            for column in structure.columns
        },
        structure=structure,
        model=model,
        masks=masks,
    )
    return scope, CatalogFrames(
        lambda: case_frames(store, structure.columns, masks.passing(store.everything))
    )


def _model_column(used: ModelColumn | ModelTable, masks: FilterMasks) -> Bound:
    if isinstance(used, ModelColumn):
        return structure_column(used.column)
    return model_table(used, lambda store: masks.nested_rows(store, used))
