"""INSERT, which loads a structure's cases from a source and trains its models."""

from collections.abc import Sequence
from dataclasses import replace
from time import time
from typing import NamedTuple

from dmxlite.cases.loading import load_store
from dmxlite.cases.store import CaseStore
from dmxlite.catalog.objects import MiningModel, Origin, Structure
from dmxlite.catalog.snapshots import Outcome
from dmxlite.engine.binder.context import Context
from dmxlite.engine.evaluator.values import TableType
from dmxlite.engine.select import bind_rows
from dmxlite.engine.statements.by_name import list_by_name
from dmxlite.engine.statements.column_lists import (
    bind_column_list,
    check_order,
    check_shape,
    listable_columns,
    typed_rows,
)
from dmxlite.engine.statements.column_values import insert_column_values
from dmxlite.engine.statements.registry import names_session_object, statement
from dmxlite.engine.statements.skipped_keys import KeySkipping, bind_key_skipping
from dmxlite.engine.statements.training import train_models
from dmxlite.engine.statements.written_rows import INSERT_WITHOUT_ROWS
from dmxlite.errors import BindError, DataError, Error, bracket, counted
from dmxlite.runtime.losses import Loss
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows
from dmxlite.syntax import nodes
from dmxlite.syntax.parser import parse_statement


class _Load(NamedTuple):
    """Rows to load as a structure's cases, and the INSERT to remember them by."""

    rows: Rows
    origin: Origin
    skipping: KeySkipping


@statement(nodes.Insert, is_private=names_session_object)
def _insert(node: nodes.Insert, context: Context) -> Outcome:
    if suffix := node.suffix:
        if suffix.key == "column_values":
            return insert_column_values(node, context)
        raise BindError(
            f"cannot insert into {suffix}", span=suffix.span, hint=f"write {node.name} alone"
        )
    snapshot = context.snapshot
    target = context.model_or_structure(node.name, node.kind)
    structure = snapshot.structure_of(target) if isinstance(target, MiningModel) else target
    siblings = snapshot.models_of(structure)
    named = [target] if isinstance(target, MiningModel) else siblings
    if not node.or_replace:
        _refuse_filled(node, target, structure, siblings)
        named = [model for model in named if model.trained is None]

    if node.source:
        load = _bind_load(node, node.source, target, structure, context)
    elif structure.store is None or node.or_replace:
        load = _bind_last_load(node, structure, context)
    else:
        load = None
    # A model that learnt from the old cases could later be tested on them.
    stale = [model for model in siblings if load and model.trained]
    bystanders = [model for model in stale if model is not target and target is not structure]
    if load and structure.origin and bystanders:
        _refuse_fewer_columns(structure.origin, load.origin, bystanders[0], node.name)
    names = {model.name for model in (*named, *stale)}
    models = [model for model in siblings if model.name in names]
    outcome = _run(structure, load, models, context)
    for model in models:
        _check_targets(node, outcome.snapshot.models[model.name.lower()], context.monitor)
    return outcome


def _run(
    structure: Structure, load: _Load | None, models: Sequence[MiningModel], context: Context
) -> Outcome:
    """Load the cases, unless those that the structure holds will do, and train the models."""
    count, loading = 0, []
    if load:
        store = _read_cases(structure, load, context.monitor)
        structure = replace(
            structure, store=store, origin=load.origin, processed=time(), baselines=()
        )
        count = len(store.everything)
        held_out = f" ({store.training.start:,} held out)" if store.training.start else ""
        loading.append(f"loaded {counted(count, 'case')}{held_out}")
    trained, training = train_models(models, structure, context)
    status = "; ".join(loading + training) or f"every model of {structure} is trained already"
    return Outcome(context.snapshot.putting(structure, *trained), status, count)


def _read_cases(structure: Structure, load: _Load, monitor: Monitor) -> CaseStore:
    monitor.progress("reading cases", 0)
    for column in structure.columns:
        if column.name not in load.origin.feeds:
            monitor.notice(
                f"{bracket(column.name)} is not listed, so every case lacks it", loss=Loss.INPUT
            )
    feeds = load.origin.feeds
    batches = load.skipping.applied(load.rows.batches(monitor), structure.columns, feeds, monitor)
    return load_store(structure.columns, feeds, batches, structure.holdout, monitor)


def _refuse_filled(
    node: nodes.Insert,
    target: MiningModel | Structure,
    structure: Structure,
    siblings: Sequence[MiningModel],
) -> None:
    """Refuse an INSERT without OR REPLACE into what is loaded or trained already, since training
    never adds to what was learnt.

    Also refuse to train one of several models while their structure holds no cases.
    """
    again = "write INSERT OR REPLACE INTO to train afresh, or DELETE FROM it first"
    if isinstance(target, MiningModel) and target.trained:
        raise BindError(f"{target} is trained already", span=node.name.span, hint=again)
    others = [model for model in siblings if model is not target]
    if node.source and (structure.store or any(model.trained for model in others)):
        if target is structure:
            holds = "is loaded already" if structure.store else "has trained models"
            raise BindError(f"{structure} {holds}", span=node.name.span, hint=again)
        if others:
            hint = f"to use its cases, write INSERT INTO MINING MODEL {node.name} with no source"
            raise BindError(f"{structure} is loaded already", span=node.name.span, hint=hint)
    if not node.source and structure.store is None and target is not structure and others:
        hint = f"load it with INSERT INTO MINING STRUCTURE {bracket(structure.name)}"
        raise BindError(f"{structure} holds no cases", span=node.name.span, hint=hint)


def _check_targets(node: nodes.Insert, model: MiningModel, monitor: Monitor) -> None:
    """Refuse to replace a model by one whose target has lost all its states but one.

    That one would give every case the same answer, with certainty. After CREATE OR REPLACE, a
    plain INSERT has no trained model to protect, and so gives a notice.
    """
    before = _target_states(model.earlier[0]) if model.earlier else {}
    for name, states in _target_states(model).items() if before else ():
        if len(states) < 2 <= len(before.get(name, ())):
            left = f"only {states[0]!r}" if states else "none"
            text = (
                f"the target {bracket(name)} of {model} had {len(before[name]):,} states, "
                f"but the new training cases have {left}"
            )
            if node.or_replace:
                hint = f"check the source; if it is right, DELETE FROM {bracket(model.name)} first"
                raise DataError(text, span=node.name.span, hint=hint)
            monitor.notice(text, loss=Loss.TARGET)


def _target_states(model: MiningModel) -> dict[str, list[str]]:
    """Name the states that each discrete case-level target had in training."""
    assert model.trained is not None
    attributes = model.trained.attributes
    return {
        field.name: [
            field.coding.labels[state]
            for state in attributes.counts_of(index).nonzero()[0]
            if state or attributes.learns_missing(index)
        ]
        for index, field in enumerate(attributes.discrete)
        if field.is_target
    }


def _refuse_fewer_columns(
    old: Origin, new: Origin, bystander: MiningModel, name: nodes.Name
) -> None:
    """Refuse to load fewer columns than before when another trained model shares the cases."""
    if lost := sorted(_listed(old) - _listed(new)):
        raise BindError(
            f"{bystander} shares these cases, which would lose {lost[0]}",
            span=name.span,
            hint="list that column too, or INSERT OR REPLACE INTO the structure",
        )


def _listed(origin: Origin) -> set[str]:
    fields = {bracket(name): column.fields for name, column in origin.feeds.items()}
    nested = (f"{table}.{bracket(inner)}" for table in fields for inner in fields[table])
    return {*fields, *nested}


def _bind_load(
    node: nodes.Insert,
    source: nodes.Source,
    target: MiningModel | Structure,
    structure: Structure,
    context: Context,
) -> _Load:
    rows = bind_rows(source, context)
    table = TableType.of_arrow(rows.schema)
    listable = listable_columns(target.columns, structure.columns)
    listed, span = node.columns, node.name.span
    if node.by_name:
        listed = list_by_name(target, structure, source, table.columns, span, context.monitor)
    source_columns = bind_column_list(listed, listable, table.columns, str(target), span)
    if not node.by_name:
        check_order(listed, source_columns, table.columns, context.monitor)
    origin = Origin(context.text, context.script_folder, source_columns)
    skipping = bind_key_skipping(node.options, structure.columns, context)
    return _Load(typed_rows(rows, structure, source_columns), origin, skipping)


def _bind_last_load(node: nodes.Insert, structure: Structure, context: Context) -> _Load:
    """Bind the source of the INSERT that last loaded the structure, to read it again."""
    if (origin := structure.origin) is None:
        raise BindError(
            f"{structure} has never been loaded, so a source is needed",
            span=node.name.span,
            hint=f"write INSERT INTO {node.name} (column, ...) OPENQUERY(source, 'SELECT ...')",
        )
    if not origin.statement:
        raise BindError(
            f"the last INSERT into {structure} held a password, so it was not saved",
            span=node.name.span,
            hint="give the source again, with ${VAR} in the password's place",
        )
    if origin.statement == INSERT_WITHOUT_ROWS:
        raise BindError(
            f"the last INSERT into {structure} wrote its rows out, so it went with the cases",
            span=node.name.span,
            hint="give the rows or another source again",
        )
    first = parse_statement(origin.statement)
    assert isinstance(first, nodes.Insert) and first.source is not None
    try:
        earlier = replace(context, text=origin.statement, script_folder=origin.folder)
        if first.by_name:  # The source's columns may have moved since.
            return _pair_again(first, node, origin, structure, earlier)
        rows = bind_rows(first.source, earlier)
        headings = TableType.of_arrow(rows.schema).columns
        check_shape(first.columns, headings, node.span)
        check_order(first.columns, origin.feeds, headings, context.monitor, is_repeat=True)
        skipping = bind_key_skipping(first.options, structure.columns, earlier)
    except Error as error:
        message = f"the last source of {structure} cannot be read again: {error.message}"
        raise type(error)(message, span=node.name.span, hint=error.hint) from None
    return _Load(typed_rows(rows, structure, origin.feeds), origin, skipping)


def _pair_again(
    first: nodes.Insert, node: nodes.Insert, origin: Origin, structure: Structure, context: Context
) -> _Load:
    """Bind an INSERT ... BY NAME again, by the names of the model that it went into, if any."""
    assert first.source is not None
    models = {model.name.lower(): model for model in context.snapshot.models_of(structure)}
    is_of_structure = first.kind == "STRUCTURE" or (
        first.kind is None and first.name.key == structure.name.lower()
    )
    # A model may have been renamed since.
    model = None if is_of_structure else models.get(first.name.key) or models.get(node.name.key)
    load = _bind_load(first, first.source, model or structure, structure, context)
    if lost := sorted(_listed(origin) - _listed(load.origin)):
        raise BindError(f"it no longer has a column for {lost[0]}")
    return load
