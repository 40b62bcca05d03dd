"""New data sources and structures, and making room for a new object's name."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from dmxlite.binding.columns import bind_columns
from dmxlite.binding.context import Context
from dmxlite.cases.columns import ContentType, Table
from dmxlite.cases.source_options import NO_OPTIONS, SourceOptions
from dmxlite.cases.store import HoldoutSizes, Share
from dmxlite.catalog.catalog import Outcome
from dmxlite.catalog.objects import SourceDefinition, Structure
from dmxlite.catalog.snapshot import CatalogObject, Snapshot
from dmxlite.errors import BindError, placed_at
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


def bind_source_options(written: Sequence[nodes.SourceOption], context: Context) -> SourceOptions:
    """Check the entries of a WITH list, and give the options that they set."""
    options = NO_OPTIONS
    for option in written:
        if option.name.text.upper() in options.given():
            hint = "to list several values, write MISSING = ('?', '-')"
            raise BindError(f"{option.name} is given twice", span=option.span, hint=hint)
        values = [context.value(value) for value in option.values]
        with placed_at(option.span):
            options = options.setting(option.name.text, values if values[1:] else values[0])
    return options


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


def default_seed(structure_name: str) -> int:
    """What the seed 0 stands for."""
    return zlib.crc32(structure_name.lower().encode(errors="replace"))


def _share(limits: Sequence[nodes.Limit], context: Context) -> Share:
    amounts: dict[str, int] = {}
    for limit in limits:
        if limit.unit in amounts:
            raise BindError(f"{limit.unit} is given twice", span=limit.span)
        most = 100 if limit.unit == "PERCENT" else None
        amounts[limit.unit] = context.whole_value(limit.amount, limit.unit, 0, most)
    return Share(amounts.get("PERCENT"), amounts.get("CASES"))
