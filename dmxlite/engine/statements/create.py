"""New models: CREATE MINING MODEL, ADD MINING MODEL and SELECT INTO.

New data sources and structures, and making room for a new object's name.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from dmxlite.algorithms.algorithm import Algorithm
from dmxlite.algorithms.parameters import AlgorithmParameter
from dmxlite.algorithms.registry import algorithm_names, find_algorithm
from dmxlite.cases.schema import (
    Column,
    ContentType,
    ModelColumn,
    ModelTable,
    Table,
    is_predictable,
    spell,
)
from dmxlite.cases.store import HoldoutSizes, Share
from dmxlite.catalog.objects import MiningModel, SourceDefinition, Structure, default_seed
from dmxlite.catalog.versions import CatalogObject, Outcome, Snapshot
from dmxlite.engine.binder.context import Context, cached_cases
from dmxlite.engine.binder.options import bind_source_options
from dmxlite.engine.query.filters import case_filter_text, row_filter_text
from dmxlite.engine.statements.columns import bind_columns, bind_uses, uses_of
from dmxlite.engine.statements.training import Training
from dmxlite.errors import BindError, Span, bracket, did_you_mean, placed_at
from dmxlite.runtime.access import external_access_error
from dmxlite.runtime.monitor import Monitor
from dmxlite.syntax import nodes


def create_data_source(node: nodes.CreateDataSource, context: Context) -> Outcome:
    snapshot = make_room(node.name, context.snapshot, context.snapshot.sources, node.or_replace)
    location, options = (
        context.text_value(node.location),
        bind_source_options(node.options, context),
    )
    source = SourceDefinition(node.name.text, location, context.folder, options)
    overridden = (
        ", but the location given at start-up wins" if node.name.key in context.sources else ""
    )
    return Outcome(snapshot.putting(source), f"created data source {node.name}{overridden}")


def create_structure(node: nodes.CreateStructure, context: Context) -> Outcome:
    snapshot = make_room(node.name, context.snapshot, context.snapshot.structures, node.or_replace)
    columns = bind_columns(node.columns, node.name.span, context, for_model=False)
    structure = Structure(node.name.text, columns, is_session=node.session)
    structure = holding_out(structure, node.holdout, context)
    return Outcome(snapshot.putting(structure), f"created {structure}")


def make_room(
    name: nodes.Name, snapshot: Snapshot, known: Mapping[str, CatalogObject], or_replace: bool
) -> Snapshot:
    if name.key not in known:
        return snapshot
    if not or_replace:
        hint = "choose another name, or write CREATE OR REPLACE"
        raise BindError(f"{name} exists already", span=name.span, hint=hint)
    return snapshot.dropping(known[name.key])


def name_in_use(name: nodes.Name, kind: str) -> BindError:
    hint = f"choose another name, or DROP MINING {kind} {name}"
    return BindError(f"{name} exists already", span=name.span, hint=hint)


def holding_out(structure: Structure, node: nodes.Holdout | None, context: Context) -> Structure:
    if node is None:
        return structure
    scalars = (each.key if isinstance(each, Table) else each for each in structure.columns)
    if any(each.content is ContentType.KEY_TIME for each in scalars):
        raise BindError("a structure with a KEY TIME cannot hold out cases", span=node.span)
    seed = context.whole_value(node.seed, "the seed", -(2**63)) if node.seed else 0
    test, validation = (_share(limits, context) for limits in (node.test, node.validation))
    holdout = HoldoutSizes(test, validation, seed or default_seed(structure.name))
    return replace(structure, holdout=holdout)


def _share(limits: Sequence[nodes.Limit], context: Context) -> Share:
    amounts: dict[str, int] = {}
    for limit in limits:
        if limit.unit in amounts:
            raise BindError(f"{limit.unit} is given twice", span=limit.span)
        most = 100 if limit.unit == "PERCENT" else None
        amounts[limit.unit] = context.whole_value(limit.amount, limit.unit, 0, most)
    return Share(amounts.get("PERCENT"), amounts.get("CASES"))


def create_model(node: nodes.CreateModel, context: Context) -> Outcome:
    snapshot, name = _room_for_model(node, context)
    columns = bind_columns(node.columns, node.name.span, context, for_model=True)
    structure = Structure(name, columns, is_session=node.session)
    structure = holding_out(structure, node.holdout, context)
    model = _model(node, uses_of(node.columns), structure, context)
    return Outcome(snapshot.putting(structure, model), f"created {model}")


def create_model_from_pmml(node: nodes.CreateModelFromPmml, context: Context) -> Outcome:
    from dmxlite.interop.pmml.importing import import_model

    snapshot, name = _room_for_model(node, context)
    bare = Structure(name, (), is_session=node.session)
    with placed_at(node.pmml.span):
        structure, model = import_model(context.text_value(node.pmml), node.name.text, bare)
    return Outcome(snapshot.putting(structure, model), f"created {model} from PMML")


def add_model(node: nodes.AddModel, context: Context) -> Outcome:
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
    return Outcome(context.snapshot.putting(model), f"added {model} to {structure}")


def select_into(node: nodes.SelectInto, context: Context) -> Callable[[Monitor], Outcome]:
    original = context.model(node.original)
    structure = context.snapshot.structure_of(original)
    if node.name.key in context.snapshot.models:
        raise name_in_use(node.name, "MODEL")
    spans = [node.using.span] * len(original.columns)
    model = _checked_model(node, original.columns, spans, structure, context)
    model = replace(model, row_filters=original.row_filters, case_filter=original.case_filter)
    model = replace(model, is_session=original.is_session)
    if node.filter:
        model = replace(model, case_filter=case_filter_text(node.filter, model, structure, context))
    if original.trained is None:
        return lambda _: Outcome(context.snapshot.putting(model), f"added {model} to {structure}")
    cached_cases(structure, node.original.span)
    return Training(context, structure, [model], load=None)


def _room_for_model(
    node: nodes.CreateModel | nodes.CreateModelFromPmml, context: Context
) -> tuple[Snapshot, str]:
    """And the name of the model's own structure."""
    snapshot = make_room(node.name, context.snapshot, context.snapshot.models, node.or_replace)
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
    return _checked_model(node, columns, spans, structure, context)


def _checked_model(
    node: nodes.CreateModel | nodes.AddModel | nodes.SelectInto,
    columns: tuple[ModelColumn | ModelTable, ...],
    spans: Sequence[Span],
    structure: Structure,
    context: Context,
) -> MiningModel:
    """An untrained model, if the algorithm takes the columns, which stand at `spans`."""
    algorithm = _algorithm(node.using.algorithm)
    for used, span in zip(columns, spans, strict=True):
        _check_content(used, algorithm, span)
    if not algorithm.finds_clusters and not any(map(is_predictable, columns)):
        raise BindError(
            f"{algorithm.name} needs a column to predict",
            span=node.name.span,
            hint="put PREDICT after one of the model's columns",
        )
    parameters = algorithm.parameters(**_settings(node.using, algorithm, context))
    with placed_at(node.using.span):
        parameters.check(columns)
    model = MiningModel(
        node.name.text, structure.name, columns, algorithm, parameters, node.drillthrough
    )
    written = {each.name.text.upper(): context.value(each.value) for each in node.using.settings}
    plain = {name: spell(v) if isinstance(v, datetime) else v for name, v in written.items()}
    return replace(model, settings=plain)


def _require_vouched(declared: AlgorithmParameter, value: object) -> None:
    """An estimator may take any text for a file's name or a URL."""
    listed = declared.search if isinstance(declared.search, tuple) else ()
    if isinstance(value, str) and value not in (declared.default, *listed):
        hint = "it may give only the registered text, or one that the registration's search lists"
        raise external_access_error(f"give an estimator its own text for {declared.name}", hint)


def _algorithm(name: nodes.Name) -> Algorithm[Any]:
    if algorithm := find_algorithm(name.text):
        return algorithm
    hint = did_you_mean(name.text, algorithm_names())
    raise BindError(f"there is no algorithm {name}", span=name.span, hint=hint)


def _settings(using: nodes.Using, algorithm: Algorithm[Any], context: Context) -> dict[str, object]:
    settings: dict[str, object] = {}
    for setting in using.settings:
        if setting.name.key in settings:
            raise BindError(f"{setting.name.text} is set twice", span=setting.span)
        with placed_at(setting.span):
            value = algorithm.parameters.read(setting.name.text, context.value(setting.value))
            if not (algorithm.is_built_in or context.access.external):
                _require_vouched(algorithm.parameters.declared()[setting.name.text.upper()], value)
        settings[setting.name.key] = value
    return settings


def _check_content(used: ModelColumn | ModelTable, algorithm: Algorithm[Any], span: Span) -> None:
    if isinstance(used, ModelTable):
        if is_predictable(used) and not algorithm.predicts_tables:
            raise BindError(f"{algorithm.name} cannot predict a nested table", span=span)
        declared: list[Column] = [inner.renamed for inner in used.columns]
    elif used.is_target and used.column.content.is_key:
        raise BindError(f"the key {bracket(used.name)} cannot be predicted", span=span)
    else:
        declared = [used.renamed]
    for each in declared:
        content = (
            ContentType.DISCRETE
            if each.existence_only and not each.content.is_key
            else each.content
        )
        if content not in algorithm.content_types:
            raise BindError(
                f"{algorithm.name} cannot use {bracket(each.name)}, which is {content.value}",
                span=span,
                hint=_content_hint(content, algorithm),
            )


def _content_hint(content: ContentType, algorithm: Algorithm[Any]) -> str:
    if content is ContentType.CONTINUOUS and ContentType.DISCRETIZED in algorithm.content_types:
        return (
            "leave it out, or declare it DISCRETIZED; to keep both, give the structure a "
            "DISCRETIZED copy, and select the source's column twice in the INSERT"
        )
    taken = ", ".join(kind.value for kind in ContentType if kind in algorithm.content_types)
    return f"it takes {taken}"
