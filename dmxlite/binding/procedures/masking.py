"""Rewriting a source so that some of its words are read as missing, for a suggested model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from dmxlite.cases.source_options import SourceOptions
from dmxlite.limits import MOST_NAME_CHARACTERS
from dmxlite.syntax import nodes


def with_missing(
    node: nodes.OpenQuery | nodes.OpenRowset, words: Iterable[str], options: SourceOptions
) -> nodes.Source:
    """The same query, with a MISSING option that adds these words to those in force."""
    marks = tuple(dict.fromkeys(chain(options.missing or (), map(str.strip, words))))
    others = (option for option in node.options if option.name.key != "missing")
    missing = nodes.SourceOption(nodes.Name("MISSING"), _literals(marks))
    return replace(node, options=(*others, missing))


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
    options = node.options if isinstance(node, nodes.OpenQuery | nodes.OpenRowset) else ()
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
    return nodes.Select(tuple(items), nodes.DerivedTable(table, nodes.Name("t"), options))


def _item(name: nodes.Name, words: Sequence[str] | None) -> nodes.SelectItem:
    column = nodes.Reference((name,))
    if not words:
        return nodes.SelectItem(column)
    branch = nodes.When(nodes.In(column, _literals(words)), nodes.Literal(None))
    return nodes.SelectItem(nodes.Case(None, (branch,), column), name)


def _literals(words: Iterable[str]) -> tuple[nodes.Literal, ...]:
    return tuple(map(nodes.Literal, words))
