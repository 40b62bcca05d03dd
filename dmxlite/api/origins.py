"""Tracing a result's column back to the content, schema rowset or procedure that it shows."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

from dmxlite.engine.binder.expressions import item_name
from dmxlite.syntax import nodes

_CONTENT = "content", "dimension_content"
_ROWSETS_OF_MODELS = {
    **dict.fromkeys(_CONTENT, "DMSCHEMA_MINING_MODEL_CONTENT"),
    "pmml": "DMSCHEMA_MINING_MODEL_CONTENT_PMML",
}


class ColumnOrigin(NamedTuple):
    """A column of a schema rowset or of a procedure. Both names are in upper case."""

    owner: str
    column: str  # A nested one is `TABLE.COLUMN`.


_Finder: TypeAlias = Callable[[str], ColumnOrigin | None]


def column_origin(statement: nodes.Statement, column: str) -> ColumnOrigin | None:
    """Say which column of a schema rowset or a procedure a result's column shows unchanged.

    A model's content counts as its rowset. Name a nested column `table.column`. Any other column,
    such as a computed one or a source's, gives None.
    """
    return _in_rows(statement, column.upper())


def _in_rows(node: object, name: str) -> ColumnOrigin | None:
    match node:
        case nodes.Call():
            return ColumnOrigin(node.name[-1].text.upper(), name)
        case nodes.DerivedTable():
            return _in_rows(node.table, name)
        case nodes.Select():
            return _selected(node, name, partial(_in_rows, node.table))
        case nodes.NamedTable(parts=(first, last)) if first.key == "$system":
            return ColumnOrigin(last.text.upper(), name)
        case nodes.NamedTable(parts=(_, *_, last)) if last.key in _ROWSETS_OF_MODELS:
            return ColumnOrigin(_ROWSETS_OF_MODELS[last.key], name)
    return None


def _selected(select: nodes.Select, name: str, find: _Finder) -> ColumnOrigin | None:
    """Trace a column through a select list. `find` traces those of what it selects from."""
    has_star, candidates = False, []
    for item in select.items:
        own = item_name(item).upper()
        if isinstance(item.expression, nodes.Star):
            has_star = True
        elif f"{name}.".startswith(f"{own}."):
            candidates.append(_of_item(item.expression, name.removeprefix(own), find))
    if candidates:  # Several nested tables may be called Expression.
        return candidates[0] if len(candidates) == 1 else _agreed(candidates)
    return find(name) if has_star else None


def _of_item(item: nodes.Expression, inner: str, find: _Finder) -> ColumnOrigin | None:
    """Trace an item or, if `inner` is `.column`, that column of its nested table."""
    match item:
        case nodes.Reference(parts=(*_, last)):
            return find(last.text.upper() + inner)
        case nodes.Select(table=nodes.NamedTable(parts=(*_, table))) if inner:
            return _selected(item, inner[1:], lambda name: find(f"{table.text.upper()}.{name}"))
    return None


def _agreed(candidates: list[ColumnOrigin | None]) -> ColumnOrigin | None:
    found = set(filter(None, candidates))
    return found.pop() if len(found) == 1 else None
