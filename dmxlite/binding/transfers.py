"""EXPORT and IMPORT: which objects go into a file, and whether those in one fit the catalog."""

from collections.abc import Callable, Iterable
from os.path import expanduser
from pathlib import Path

from dmxlite.binding.context import Context
from dmxlite.binding.filters import bind_saved_filters
from dmxlite.binding.formatted_exports import bind_formatted_export
from dmxlite.binding.written_rows import without_cases
from dmxlite.catalog.catalog import Outcome
from dmxlite.catalog.objects import Structure
from dmxlite.catalog.snapshot import Snapshot
from dmxlite.errors import BindError, NotSupportedError, bracket
from dmxlite.execution.transfers import export_objects, import_objects
from dmxlite.runtime.monitor import Monitor
from dmxlite.syntax import nodes
from dmxlite.syntax.parser import parse_statement
from dmxlite.syntax.walking import find_all


def bind_export(node: nodes.Export, context: Context) -> Callable[[Monitor], Outcome]:
    if node.format:
        return bind_formatted_export(node, _path(node, context), context)
    path, (chosen, notices) = _path(node, context), _chosen(node.objects, context)
    if node.dependencies:
        for name in _source_names(chosen.structures.values()):
            if source := context.snapshot.sources.get(name.key):
                chosen = chosen.putting(source)
            else:
                notices.append(f"data source {name} is not in the catalog, so it was left out")

    def export(monitor: Monitor) -> Outcome:
        for notice in notices:
            monitor.notice(notice)
        return Outcome(context.snapshot, export_objects(chosen, path, monitor))

    return export


def bind_import(node: nodes.Import, context: Context) -> Callable[[Monitor], Outcome]:
    path = _path(node, context)
    return lambda _: import_objects(context.snapshot, path, bind_saved_filters)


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
    """A structure brings its models and cases. A model brings cases only to drill through to."""
    snapshot, chosen = context.snapshot, Snapshot()
    with_cases: set[str] = set()
    for each in named:
        if each.kind == "MODEL":
            models = [context.model(each.name)]
            structure = snapshot.structure_of(models[0])
        else:
            structure = context.structure(each.name)
            models = snapshot.models_of(structure)
        chosen = chosen.putting(structure, *models)
        if each.kind != "MODEL" or models[0].drillthrough:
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
    return chosen.putting(*map(without_cases, bare)), notices


def _source_names(structures: Iterable[Structure]) -> list[nodes.Name]:
    texts = (each.origin.statement for each in structures if each.origin)
    statements = tuple(parse_statement(text) for text in texts if text)
    return [query.data_source for query in find_all(statements, nodes.OpenQuery)]
