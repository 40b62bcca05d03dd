"""Rewriting a source so that some of its words are read as missing, for a suggested model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from dmxlite.binding.context import Context, GivenSource, source_names
from dmxlite.binding.procedures.drafts import unused_name
from dmxlite.limits import MOST_NAME_CHARACTERS
from dmxlite.sources.locations import DataSource, open_location
from dmxlite.sources.text import uncompressed
from dmxlite.syntax import nodes


@dataclass(frozen=True)
class MaskedFiles:
    """A new data source for the same files, with more in its MISSING option."""

    definition: nodes.CreateDataSource
    query: nodes.OpenQuery
    context: Context  # One in which the source exists already.


def masked_files(node: nodes.Source, words: Sequence[str], context: Context) -> MaskedFiles | None:
    """None unless the node queries files whose location the connection may know."""
    if not isinstance(node, nodes.OpenQuery | nodes.OpenRowset) or not context.access.external:
        return None
    source: DataSource
    if isinstance(node, nodes.OpenQuery):
        source, stem = context.data_source(node.data_source), node.data_source.text
    else:
        written = context.text_value(node.connection)
        source, stem = open_location(written, context.folder), uncompressed(Path(written)).stem
    if (location := source.files_from(context.folder)) is None:
        return None
    marks = list(dict.fromkeys(chain(source.options.missing or (), map(str.strip, words))))
    options = source.options.setting("MISSING", marks)
    taken = set(map(str.lower, source_names(context.snapshot, context.sources)))
    name = nodes.Name(unused_name(stem or "Files", taken))
    settings = tuple(
        nodes.SourceOption(nodes.Name(option), _literals(value))
        for option, value in options.given().items()
    )
    given = GivenSource(name.text, source.with_options(options))
    return MaskedFiles(
        nodes.CreateDataSource(name, nodes.Literal(location), options=settings),
        nodes.OpenQuery(name, node.sql, span=node.span),
        replace(context, sources={**context.sources, name.key: given}),
    )


def masking_select(
    node: nodes.Source, names: Sequence[str], words: Mapping[int, Sequence[str]]
) -> nodes.Source | None:
    """A SELECT from any source, with NULL for each column's words. None if it cannot be written."""
    if isinstance(node, nodes.Shape):
        parent = masking_select(node.parent, names[: -len(node.children)], words)
        return parent and replace(node, parent=parent)
    are_names = all(0 < len(name) <= MOST_NAME_CHARACTERS for name in names)
    if not are_names or len(set(map(str.lower, names))) < len(names):
        return None
    table: nodes.Function | nodes.Parameter | nodes.Select | nodes.Call
    match node:
        case nodes.OpenQuery():
            source = nodes.Reference((node.data_source,))
            table = nodes.Function(nodes.Name("OPENQUERY"), (source, node.sql))
        case nodes.OpenRowset():
            table = nodes.Function(
                nodes.Name("OPENROWSET"), (node.provider, node.connection, node.sql)
            )
        case nodes.Parameter() | nodes.Select() | nodes.Call():
            table = node
        case _:
            return None
    items = [_item(nodes.Name(name), words.get(position)) for position, name in enumerate(names)]
    return nodes.Select(tuple(items), nodes.DerivedTable(table, nodes.Name("t")))


def _item(name: nodes.Name, words: Sequence[str] | None) -> nodes.SelectItem:
    column = nodes.Reference((name,))
    if not words:
        return nodes.SelectItem(column)
    branch = nodes.When(nodes.In(column, _literals(tuple(words))), nodes.Literal(None))
    return nodes.SelectItem(nodes.Case(None, (branch,), column), name)


def _literals(value: bool | int | str | tuple[str, ...]) -> tuple[nodes.Literal, ...]:
    return tuple(map(nodes.Literal, value if isinstance(value, tuple) else [value]))
