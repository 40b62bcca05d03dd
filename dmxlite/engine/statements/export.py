"""EXPORT and IMPORT. What writes and reads the files is imported only when one of them runs."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from os.path import expanduser
from pathlib import Path

from dmxlite.catalog.objects import MiningModel, SourceDefinition, Structure
from dmxlite.catalog.snapshots import Outcome, Snapshot
from dmxlite.engine.binder.context import Context, trained
from dmxlite.engine.query.filters import check_filters
from dmxlite.engine.statements.registry import statement
from dmxlite.engine.statements.versions import summarised
from dmxlite.engine.statements.written_rows import without_cases
from dmxlite.errors import (
    BindError,
    NotSupportedError,
    ProgrammingError,
    bracket,
    counted,
    placed_at,
)
from dmxlite.syntax import nodes
from dmxlite.syntax.parser import parse_statement
from dmxlite.syntax.walking import find_all


@statement(nodes.Export, is_private=lambda node, snapshot: True)
def _export(node: nodes.Export, context: Context) -> Outcome:
    export = _export_formatted if node.format else _export_archive
    return Outcome(context.snapshot, export(node, _path(node, context), context))


@statement(nodes.Import)
def _import(node: nodes.Import, context: Context) -> Outcome:
    from dmxlite.catalog.archive import read_archive

    snapshot, path = context.snapshot, _path(node, context)
    found = read_archive(path)
    for model in found.models.values():
        for kept in (model, *model.earlier):
            check_filters(
                kept, found.structure_of(replace(kept, structure=model.structure)), context
            )
    if node.new_name:
        found = _renamed(found, node.new_name, node.kind, path)
    if clash := next(_clashes(found, snapshot), None):
        raise ProgrammingError(
            f"{path.name} holds {clash}, which exists already",
            hint=f"DROP {clash} first, or write IMPORT FROM ... AS new_name",
        )
    return Outcome(snapshot.putting(*found.objects), f"imported {_summary(found)}")


def _renamed(found: Snapshot, name: nodes.Name, kind: str | None, path: Path) -> Snapshot:
    """Give the name to a file's one model, or else to its one structure, whose models follow."""
    models = list(found.models.values())
    is_model = kind == "MODEL" or (kind is None and len(models) == 1)
    if len(found.structures) != 1 or (is_model and len(models) != 1):
        raise BindError(
            f"AS names one {'model' if is_model else 'structure'}, "
            f"but {path.name} holds {_summary(found)}",
            span=name.span,
            hint="export each to a file of its own, or import them and RENAME them",
        )
    [structure] = found.structures.values()
    own = f"{name.text}_Structure" if is_model else name.text

    def moved(model: MiningModel) -> MiningModel:
        new = name.text if is_model else f"{name.text}_{model.name}"
        return replace(model, name=new, structure=own)

    waiting = () if is_model else tuple(map(moved, structure.earlier))
    renamed = replace(structure, name=own, earlier=waiting)
    return found.dropping(structure).putting(renamed, *map(moved, models))


def _export_archive(node: nodes.Export, path: Path, context: Context) -> str:
    """Write objects to a file that IMPORT reads, and return the status."""
    from dmxlite.catalog.archive import write_archive

    chosen, notices = _chosen(node.objects, context)
    if node.dependencies:
        for name in _source_names(chosen.structures.values()):
            if source := context.snapshot.sources.get(name.key):
                chosen = chosen.putting(source)
            else:
                notices.append(f"data source {name} is not in the catalog, so it was left out")
    for notice in notices:
        context.monitor.notice(notice, loss=None)
    write_archive(path, chosen, context.monitor)
    return f"exported {_summary(chosen)}"


def _export_formatted(node: nodes.Export, path: Path, context: Context) -> str:
    """Write one model as PMML or SQL, for another tool to score with, and return the status."""
    from dmxlite.interop.exporting import write_export

    named, *others = node.objects
    if others or named.kind != "MODEL" or node.dependencies:
        raise BindError(
            f"FORMAT {node.format} exports one model, and nothing with it",
            span=node.span,
            hint="write EXPORT MINING MODEL name TO 'file' FORMAT ... for each model",
        )
    model = context.model_to_read(named.name)
    trained(model, named.name.span)
    if node.dialect is None:
        from dmxlite.interop.pmml.write.document import MARK, pmml_of

        text, title = pmml_of(model), "PMML"
    else:
        from dmxlite.interop.sql.dialects import find_dialect
        from dmxlite.interop.sql.query import MARK, sql_of

        with placed_at(node.dialect.span):
            dialect = find_dialect(context.text_value(node.dialect))
        text, title = sql_of(model, dialect, context.monitor), f"SQL for {dialect.title}"
    context.monitor.check()
    write_export(path, text, MARK, context.monitor)
    return f"exported {model} as {title}"


def _path(node: nodes.Export | nodes.Import, context: Context) -> Path:
    if node.password:
        raise NotSupportedError(
            "exports are not encrypted, so WITH PASSWORD is refused",
            span=node.password.span,
            hint="leave it out; an export holds no password, and another tool can encrypt it",
        )
    if not (text := context.text_value(node.file)) or "\0" in text:
        raise BindError("this is not a file's name", span=node.file.span)
    return context.folder / expanduser(text)  # noqa: PTH111 (Path's raises)


def _chosen(named: Iterable[nodes.MiningObject], context: Context) -> tuple[Snapshot, list[str]]:
    """Gather the named objects into a snapshot, with notices of the cases that stay behind.

    A structure brings its models and cases. A model brings its structure, but the cases only if it
    has DRILLTHROUGH.
    """
    snapshot, chosen = context.snapshot, Snapshot()
    with_cases: set[str] = set()
    whole: set[str] = set()
    for entry in named:
        if entry.kind == "MODEL":
            models = [_exported_model(entry.name, chosen, context)]
            structure = snapshot.structure_of(models[0])
        else:
            structure = context.structure(entry.name)
            models = snapshot.models_of(structure)
        chosen = chosen.putting(structure, *models)
        if entry.kind != "MODEL":
            whole.add(structure.name)
        if entry.kind != "MODEL" or (models[0].drillthrough and not models[0].is_outdated):
            with_cases.add(structure.name)
    bare = [
        each
        for each in chosen.structures.values()
        if each.name not in with_cases or each.store is None
    ]
    notices = [
        f"the cases stay behind; EXPORT MINING STRUCTURE {bracket(each.name)} takes them along"
        for each in bare
        if each.origin and each.name not in with_cases
    ]
    for structure in bare:
        models = [summarised(model, context) for model in chosen.models_of(structure)]
        chosen = chosen.putting(without_cases(structure), *models)
    parts = (part for part in chosen.structures.values() if part.name not in whole)
    return chosen.putting(*(replace(part, baselines=(), earlier=()) for part in parts)), notices


def _exported_model(name: nodes.Name, chosen: Snapshot, context: Context) -> MiningModel:
    """Return a model with all its versions, or the one version that is named."""
    model = context.model_to_read(name)
    if (other := chosen.models.get(model.name.lower())) and other.version != model.version:
        raise BindError(
            f"a file cannot hold two of {model}",
            span=name.span,
            hint="name it without a version, which exports all that it keeps",
        )
    is_one = isinstance(context.with_version(name), nodes.VersionedName)
    return replace(model, earlier=()) if is_one else model


def _source_names(structures: Iterable[Structure]) -> list[nodes.Name]:
    """Name the data sources that the structures' last INSERTs read."""
    texts = (each.origin.statement for each in structures if each.origin)
    statements = tuple(parse_statement(text) for text in texts if text)
    return [query.data_source for query in find_all(statements, nodes.OpenQuery)]


def _clashes(found: Snapshot, catalog: Snapshot) -> Iterator[str]:
    """Name the objects of a file whose names are taken, as DROP would have them."""
    for key, structure in found.structures.items():
        if key in catalog.structures:
            yield f"MINING STRUCTURE {bracket(structure.name)}"
    for key, model in found.models.items():
        if key in catalog.models:
            yield f"MINING MODEL {bracket(model.name)}"
    for key, source in found.sources.items():
        # Two exports may well depend on the same source.
        if (own := catalog.sources.get(key)) and not _is_same_source(own, source):
            yield f"DATA SOURCE {bracket(source.name)}"


def _is_same_source(one: SourceDefinition, other: SourceDefinition) -> bool:
    is_same_place = (one.location, one.folder.resolve()) == (other.location, other.folder.resolve())
    return is_same_place and one.options == other.options


def _summary(objects: Snapshot) -> str:
    groups = {
        "structure": objects.structures,
        "model": objects.models,
        "data source": objects.sources,
    }
    return (
        ", ".join(counted(len(group), noun) for noun, group in groups.items() if group) or "nothing"
    )
