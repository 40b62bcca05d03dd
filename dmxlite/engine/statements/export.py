"""EXPORT and IMPORT: which objects go into a file, and whether those in one fit the catalog.

EXPORT with a FORMAT: one model, for another tool to score with.

EXPORT and IMPORT. Their machinery loads only when one of them runs.
"""

from collections.abc import Callable, Iterable
from functools import partial
from os.path import expanduser
from pathlib import Path

from dmxlite.catalog.objects import Structure
from dmxlite.catalog.versions import Outcome, Snapshot
from dmxlite.engine.binder.context import Context, trained
from dmxlite.engine.query.filters import check_filters
from dmxlite.engine.statements.written_rows import without_cases
from dmxlite.errors import (
    BindError,
    NotSupportedError,
    ProgrammingError,
    bracket,
    counted,
    placed_at,
)
from dmxlite.runtime.monitor import Monitor
from dmxlite.syntax import nodes
from dmxlite.syntax.parser import parse_statement
from dmxlite.syntax.walking import find_all


def export_objects(chosen: Snapshot, path: Path, monitor: Monitor) -> str:
    from dmxlite.catalog.archive import write_archive

    write_archive(path, chosen, monitor)
    return f"exported {_summary(chosen)}"


def import_objects(path: Path, context: Context) -> Outcome:
    from dmxlite.catalog.archive import read_archive

    snapshot, found = context.snapshot, read_archive(path)
    for model in found.models.values():
        check_filters(model, found.structure_of(model), context)
    clashes = [
        *(
            f"MINING STRUCTURE {bracket(each.name)}"
            for key, each in found.structures.items()
            if key in snapshot.structures
        ),
        *(
            f"MINING MODEL {bracket(each.name)}"
            for key, each in found.models.items()
            if key in snapshot.models
        ),
        # Two exports may well depend on the same source.
        *(
            f"DATA SOURCE {bracket(each.name)}"
            for key, each in found.sources.items()
            if (own := snapshot.sources.get(key))
            and (own.location, own.folder.resolve(), own.options)
            != (each.location, each.folder.resolve(), each.options)
        ),
    ]
    if clashes:
        raise ProgrammingError(
            f"{path.name} holds {clashes[0]}, which exists already",
            hint=f"DROP {clashes[0]} first, or import into another catalog",
        )
    return Outcome(snapshot.putting(*found.objects), f"imported {_summary(found)}")


def _summary(objects: Snapshot) -> str:
    groups = {
        "structure": objects.structures,
        "model": objects.models,
        "data source": objects.sources,
    }
    return (
        ", ".join(counted(len(group), noun) for noun, group in groups.items() if group) or "nothing"
    )


def bind_formatted_export(
    node: nodes.Export, path: Path, context: Context
) -> Callable[[Monitor], Outcome]:
    from dmxlite.interop.exporting import write_export

    named, *others = node.objects
    if others or named.kind != "MODEL" or node.dependencies:
        raise BindError(
            f"FORMAT {node.format} exports one model, and nothing with it",
            span=node.span,
            hint="write EXPORT MINING MODEL name TO 'file' FORMAT ... for each model",
        )
    model = context.model(named.name)
    trained(model, named.name.span)
    write: Callable[[Monitor], str]
    if node.dialect is None:
        from dmxlite.interop.pmml.write.document import MARK, pmml_of

        write, title = lambda _: pmml_of(model), "PMML"
    else:
        from dmxlite.interop.sql.dialects import find_dialect
        from dmxlite.interop.sql.query import MARK, sql_of

        with placed_at(node.dialect.span):
            dialect = find_dialect(context.text_value(node.dialect))
        write, title = partial(sql_of, model, dialect), f"SQL for {dialect.title}"

    def export(monitor: Monitor) -> Outcome:
        text = write(monitor)
        monitor.check()
        write_export(path, text, MARK, monitor)
        return Outcome(context.snapshot, f"exported {model} as {title}")

    return export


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
    return lambda _: import_objects(path, context)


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
