"""The statements that make a data source, a structure or a mining model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from dmxlite.cases.schema import (
    Column,
    DataType,
    ModelColumn,
    ModelTable,
    Table,
    has_key_time,
)
from dmxlite.cases.store import HoldoutSizes, Share, SplitKind
from dmxlite.catalog.objects import (
    CatalogObject,
    MiningModel,
    SourceDefinition,
    Structure,
    default_seed,
)
from dmxlite.catalog.snapshots import Outcome, Snapshot
from dmxlite.engine.binder.context import Context, cached_cases
from dmxlite.engine.binder.options import bind_source_options
from dmxlite.engine.binder.scopes import ColumnNames
from dmxlite.engine.query.filters import case_filter_text, row_filter_text
from dmxlite.engine.statements.columns import bind_columns, bind_uses, uses_of
from dmxlite.engine.statements.registry import is_session_object, statement
from dmxlite.engine.statements.training import train_models
from dmxlite.engine.statements.using import checked_model
from dmxlite.engine.statements.versions import replacing_model, replacing_structure, with_added
from dmxlite.errors import BindError, Span, bracket, placed_at
from dmxlite.syntax import nodes


@statement(nodes.CreateDataSource)
def _create_data_source(node: nodes.CreateDataSource, context: Context) -> Outcome:
    snapshot = _without_replaced(
        node.name, context.snapshot, context.snapshot.sources, node.or_replace
    )
    location = context.text_value(node.location)
    options = bind_source_options(node.options, context)
    source = SourceDefinition(node.name.text, location, context.folder, options)
    overridden = (
        ", but the location given at start-up wins" if node.name.key in context.sources else ""
    )
    return Outcome(snapshot.putting(source), f"created data source {node.name}{overridden}")


@statement(nodes.CreateStructure, is_private=lambda node, snapshot: node.session)
def _create_structure(node: nodes.CreateStructure, context: Context) -> Outcome:
    snapshot = _without_replaced(
        node.name, context.snapshot, context.snapshot.structures, node.or_replace
    )
    columns = bind_columns(node.columns, node.name.span, context, for_model=False)
    structure = Structure(node.name.text, columns, is_session=node.session)
    structure = _with_holdout(structure, node.holdout, context)
    structure = replacing_structure(structure, context)
    return Outcome(snapshot.putting(structure), f"created {structure}")


@statement(nodes.CreateModel, is_private=lambda node, snapshot: node.session)
def _create_model(node: nodes.CreateModel, context: Context) -> Outcome:
    snapshot, name = _prepare_names(node, context)
    columns = bind_columns(node.columns, node.name.span, context, for_model=True)
    structure = Structure(name, columns, is_session=node.session)
    structure = _with_holdout(structure, node.holdout, context)
    model = replacing_model(_model(node, uses_of(node.columns), structure, context), context)
    return Outcome(snapshot.putting(structure, model), f"created {model}")


@statement(nodes.CreateModelFromPmml, is_private=lambda node, snapshot: node.session)
def _create_model_from_pmml(node: nodes.CreateModelFromPmml, context: Context) -> Outcome:
    from dmxlite.interop.pmml.importing import import_model

    snapshot, name = _prepare_names(node, context)
    bare = Structure(name, (), is_session=node.session)
    with placed_at(node.pmml.span):
        structure, model = import_model(context.text_value(node.pmml), node.name.text, bare)
    model = replacing_model(model, context)
    return Outcome(snapshot.putting(structure, model), f"created {model} from PMML")


@statement(
    nodes.AddModel,
    is_private=lambda node, snapshot: (
        node.session or is_session_object(node.structure, "STRUCTURE", snapshot)
    ),
)
def _add_model(node: nodes.AddModel, context: Context) -> Outcome:
    structure = context.structure(node.structure)
    if node.name.key in context.snapshot.models:
        raise name_in_use(node.name, "MODEL")
    model = _model(node, node.columns, structure, context)
    row_filters = {
        used.name: row_filter_text(use.filter, used.table, structure, context)
        for use, used in zip(node.columns, model.columns, strict=False)
        if use.filter and isinstance(used, ModelTable)
    }
    model = replace(model, row_filters=row_filters, is_session=node.session)
    if node.filter:
        model = replace(model, case_filter=case_filter_text(node.filter, model, structure, context))
    return Outcome(with_added(model, structure, context), f"added {model} to {structure}")


@statement(
    nodes.SelectInto,
    is_private=lambda node, snapshot: is_session_object(node.original, "MODEL", snapshot),
)
def _select_into(node: nodes.SelectInto, context: Context) -> Outcome:
    """Add a copy of a model with another algorithm, and train it if the original is trained."""
    original = context.model_to_read(node.original)
    structure = context.snapshot.structure_of(original)
    if node.name.key in context.snapshot.models:
        raise name_in_use(node.name, "MODEL")
    spans = [node.using.span] * len(original.columns)
    model = checked_model(node, original.columns_without_thresholds, spans, structure, context)
    model = replace(model, row_filters=original.row_filters, case_filter=original.case_filter)
    model = replace(model, is_session=original.is_session)
    if node.filter:
        model = replace(model, case_filter=case_filter_text(node.filter, model, structure, context))
    if original.trained is None:
        return Outcome(with_added(model, structure, context), f"added {model} to {structure}")
    cached_cases(structure, node.original.span)
    trained, report = train_models([model], structure, context)
    return Outcome(with_added(trained[0], structure, context), "; ".join(report), 0)


def name_in_use(name: nodes.Name, kind: str) -> BindError:
    """Make the error for a name that is taken, in a statement that has no OR REPLACE."""
    hint = f"choose another name, or DROP MINING {kind} {name}"
    return BindError(f"{name} exists already", span=name.span, hint=hint)


def _without_replaced(
    name: nodes.Name, snapshot: Snapshot, known: Mapping[str, CatalogObject], or_replace: bool
) -> Snapshot:
    """Drop the object that has this name if OR REPLACE was written, and else refuse the name."""
    if name.key not in known:
        return snapshot
    if not or_replace:
        hint = "choose another name, or write CREATE OR REPLACE"
        raise BindError(f"{name} exists already", span=name.span, hint=hint)
    return snapshot.dropping(known[name.key])


def _prepare_names(
    node: nodes.CreateModel | nodes.CreateModelFromPmml, context: Context
) -> tuple[Snapshot, str]:
    """Free the name of a new model.

    Return the snapshot, and the name of the model's own structure.
    """
    snapshot = _without_replaced(
        node.name, context.snapshot, context.snapshot.models, node.or_replace
    )
    name = f"{node.name.text}_Structure"
    if (leftover := snapshot.structures.get(name.lower())) and snapshot.models_of(leftover):
        raise BindError(
            f"the model's own structure would be {bracket(name)}, which has other models",
            span=node.name.span,
            hint=f"choose another name, or DROP MINING STRUCTURE {bracket(name)}",
        )
    return snapshot, name


def _model(
    node: nodes.CreateModel | nodes.AddModel,
    uses: Sequence[nodes.ColumnUse],
    structure: Structure,
    context: Context,
) -> MiningModel:
    columns = bind_uses(uses, structure.columns, str(structure), node.name.span)
    spans = [use.span for use in uses] or [node.name.span] * len(columns)
    columns = tuple(
        _without_group_input(used, span, structure.holdout)
        for used, span in zip(columns, spans, strict=True)
    )
    return checked_model(node, columns, spans, structure, context)


def _with_holdout(structure: Structure, node: nodes.Holdout | None, context: Context) -> Structure:
    if node is None:
        return structure
    if has_key_time(structure.columns):
        raise BindError("a structure with a KEY TIME cannot hold out cases", span=node.span)
    seed = context.whole_value(node.seed, "the seed", -(2**63)) if node.seed else 0
    test, validation = (_share(limits, context) for limits in (node.test, node.validation))
    holdout = HoldoutSizes(test, validation, seed or default_seed(structure.name))
    if node.split:
        column = _split_column(node.split, structure)
        holdout = replace(holdout, kind=SplitKind(node.split.kind), column=column.name)
    return replace(structure, holdout=holdout)


def _split_column(node: nodes.SplitBy, structure: Structure) -> Column:
    names = ColumnNames((own.name for own in structure.columns), str(structure))
    column = structure.columns[names.position(node.column)]
    if isinstance(column, Table):
        raise BindError(
            f"a holdout cannot go by {node.column}, which is a nested table",
            span=node.column.span,
            hint="name a column that has one value for each case",
        )
    if column.is_weight:
        raise BindError(f"a holdout cannot go by the WEIGHT {node.column}", span=node.column.span)
    if node.kind == "ORDER" and column.data_type in (DataType.TEXT, DataType.BOOLEAN):
        raise BindError(
            f"{node.column} is {column.data_type.value}, which does not say what came later",
            span=node.column.span,
            hint="order by a DATE, LONG or DOUBLE column",
        )
    return column


def _without_group_input(
    used: ModelColumn | ModelTable, span: Span, holdout: HoldoutSizes
) -> ModelColumn | ModelTable:
    """Keep a model from reading the group column: the groups that it is asked about are new."""
    is_group = isinstance(used, ModelColumn) and used.column.name == holdout.column
    if not is_group or holdout.kind is not SplitKind.GROUP:
        return used
    if used.is_target:
        raise BindError(
            f"{bracket(used.name)} cannot be predicted, since the holdout is grouped by it",
            span=span,
            hint="group by the column that says which cases belong together, such as a customer",
        )
    return replace(used, is_input=False)


def _share(limits: Sequence[nodes.Limit], context: Context) -> Share:
    amounts: dict[str, int] = {}
    for limit in limits:
        if limit.unit in amounts:
            raise BindError(f"{limit.unit} is given twice", span=limit.span)
        most = 100 if limit.unit == "PERCENT" else None
        amounts[limit.unit] = context.whole_value(limit.amount, limit.unit, 0, most)
    return Share(amounts.get("PERCENT"), amounts.get("CASES"))
