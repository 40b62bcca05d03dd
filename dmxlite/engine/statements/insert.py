"""INSERT: which cases to load, from which source columns, and which models to train."""

from collections.abc import Sequence
from dataclasses import replace

from dmxlite.catalog.objects import MiningModel, Origin, Structure
from dmxlite.engine.binder.context import Context
from dmxlite.engine.evaluator.values import TableType
from dmxlite.engine.select import bind_rows
from dmxlite.engine.statements.column_lists import (
    bind_feeds,
    check_order,
    check_shape,
    listable_columns,
    typed_rows,
)
from dmxlite.engine.statements.training import Load, Training
from dmxlite.engine.statements.written_rows import INSERT_WITHOUT_ROWS
from dmxlite.errors import BindError, Error, bracket
from dmxlite.syntax import nodes
from dmxlite.syntax.parser import parse_statement


def bind_insert(node: nodes.Insert, context: Context) -> Training:
    if suffix := node.suffix:
        raise BindError(
            f"cannot insert into {suffix}", span=suffix.span, hint=f"write {node.name} alone"
        )
    snapshot = context.snapshot
    target = context.model_or_structure(node.name, node.kind)
    structure = snapshot.structure_of(target) if isinstance(target, MiningModel) else target
    siblings = snapshot.models_of(structure)
    named = [target] if isinstance(target, MiningModel) else siblings
    if not node.or_replace:
        _refuse_content(node, target, structure, siblings)
        named = [model for model in named if model.trained is None]

    if node.source:
        load = _load(node, node.source, target, structure, context)
    elif structure.store is None or node.or_replace:
        load = _load_again(node, structure, context)
    else:
        load = None
    # A model that learnt from the old cases could later be tested on them.
    stale = [model for model in siblings if load and model.trained]
    bystanders = [model for model in stale if model is not target and target is not structure]
    if load and structure.origin and bystanders:
        _refuse_fewer_columns(structure.origin, load.origin, bystanders[0], node.name)
    keys = {model.name for model in (*named, *stale)}
    return Training(context, structure, [model for model in siblings if model.name in keys], load)


def _refuse_content(
    node: nodes.Insert,
    target: MiningModel | Structure,
    structure: Structure,
    siblings: Sequence[MiningModel],
) -> None:
    """Training is never incremental."""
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


def _refuse_fewer_columns(
    old: Origin, new: Origin, bystander: MiningModel, name: nodes.Name
) -> None:
    def fed(origin: Origin) -> set[str]:
        feeds = {bracket(column): feed for column, feed in origin.feeds.items()}
        return {
            *feeds,
            *(f"{table}.{bracket(inner)}" for table in feeds for inner in feeds[table].fields),
        }

    if lost := sorted(fed(old) - fed(new)):
        raise BindError(
            f"{bystander} shares these cases, which would lose {lost[0]}",
            span=name.span,
            hint="list that column too, or INSERT OR REPLACE INTO the structure",
        )


def _load(
    node: nodes.Insert,
    source: nodes.Source,
    target: MiningModel | Structure,
    structure: Structure,
    context: Context,
) -> Load:
    rows = bind_rows(source, context)
    table = TableType.of_arrow(rows.schema)
    listable = listable_columns(target.columns, structure.columns)
    feeds = bind_feeds(node.columns, listable, table.columns, str(target), node.name.span)
    check_order(node.columns, feeds, table.columns, context.monitor)
    origin = Origin(context.text, context.script_folder, feeds)
    return Load(typed_rows(rows, structure, feeds), origin)


def _load_again(node: nodes.Insert, structure: Structure, context: Context) -> Load:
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
        rows = bind_rows(
            first.source, replace(context, text=origin.statement, script_folder=origin.folder)
        )
        headings = TableType.of_arrow(rows.schema).columns
        check_shape(first.columns, headings, node.span)
        check_order(first.columns, origin.feeds, headings, context.monitor, is_repeat=True)
    except Error as error:
        message = f"the last source of {structure} cannot be read again: {error.message}"
        raise type(error)(message, span=node.name.span, hint=error.hint) from None
    return Load(typed_rows(rows, structure, origin.feeds), origin)
