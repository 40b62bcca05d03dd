"""Read a DataSourceView: the tables, named queries and relationships that its XSD describes."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple
from xml.etree.ElementTree import Element

from dmxlite.errors import DataError, bracket
from dmxlite.interop.projects.elements import attribute, children, name_of, tag, text

_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")


class ViewColumn(NamedTuple):
    """A column of a view's table, which may be calculated."""

    name: str
    expression: str  # Empty unless it is calculated.


@dataclass(frozen=True, eq=False)
class ViewTable:
    """A table or a named query of a view."""

    key: str
    alias: str  # For joins. Its ID will not do: that holds its schema, which may be an account.
    source: str  # The ID of its data source.
    schema: str
    name: str
    query: str  # Empty unless it is a named query.
    fields: Mapping[str, ViewColumn]

    def field(self, column_id: str) -> ViewColumn:
        """Return the column with this ID, in any letter case."""
        if column_id.lower() not in self.fields:
            raise DataError(f"the view's {bracket(self.name)} has no column {bracket(column_id)}")
        return self.fields[column_id.lower()]


class _End(NamedTuple):
    table: str
    columns: list[str]


class View:
    """A data source view's tables, and the relationships between them."""

    def __init__(self, element: Element) -> None:
        self._name = name_of(element)
        self._source = text(element, "DataSourceID")
        self._schemas = children(element, "Schema", "schema")
        listed = (
            table
            for schema in self._schemas
            for table in children(schema, "element", "complexType", "choice", "element")
        )
        self._tables = {table.key: table for table in map(self._table, listed, count(1))}

    def table(self, table_id: str) -> ViewTable:
        """Return the table with this ID, in any letter case."""
        if table_id.lower() not in self._tables:
            raise DataError(f"the view {bracket(self._name)} has no table {bracket(table_id)}")
        return self._tables[table_id.lower()]

    def lookup(self, child: ViewTable, parent: ViewTable) -> list[tuple[ViewColumn, ViewColumn]]:
        """Return the pairs of columns by which a row of `child` finds its row of `parent`."""
        found = [
            (near.columns, far.columns)
            for near, far in self._relationships()
            if (near.table, far.table) == (child.key, parent.key)
            and len(near.columns) == len(far.columns) > 0
        ]
        if len(found) != 1 or child.source.lower() != parent.source.lower():
            raise DataError(
                f"it reads {bracket(parent.name)}, to which {bracket(child.name)} needs exactly "
                "one many-to-one relationship within one data source"
            )
        return [(child.field(a), parent.field(b)) for a, b in zip(*found[0], strict=True)]

    def _table(self, element: Element, number: int) -> ViewTable:
        columns = children(element, "complexType", "sequence", "element")
        return ViewTable(
            key=attribute(element, "name").lower(),
            alias=f"t{number}",
            source=attribute(element, "DataSourceID") or self._source,
            schema=attribute(element, "DbSchemaName"),
            name=attribute(element, "DbTableName") or _own_name(element),
            query=attribute(element, "QueryDefinition"),
            fields={attribute(column, "name").lower(): _field(column) for column in columns},
        )

    def _relationships(self) -> Iterator[tuple[_End, _End]]:
        """Yield the two ends of each relationship: its child, then its parent."""
        elements = [element for schema in self._schemas for element in schema.iter()]
        keys = {
            attribute(element, "name"): element
            for element in elements
            if tag(element) in ("unique", "key")
        }
        for element in elements:
            if tag(element) == "keyref" and attribute(element, "refer") in keys:
                yield _selected(element), _selected(keys[attribute(element, "refer")])
            elif tag(element) == "relationship":
                yield _side(element, "child"), _side(element, "parent")


def _field(element: Element) -> ViewColumn:
    name = attribute(element, "DbColumnName") or _own_name(element)
    return ViewColumn(name, attribute(element, "ComputedColumnExpression"))


def _own_name(element: Element) -> str:
    """Return an element's name, with XML's `_x0020_` escapes undone."""

    def character(escape: re.Match[str]) -> str:
        found = chr(int(escape[1], 16))
        return found if found.isprintable() else escape[0]

    return _ESCAPE.sub(character, attribute(element, "name"))


def _selected(constraint: Element) -> _End:
    table = "".join(attribute(selector, "xpath") for selector in children(constraint, "selector"))
    columns = [attribute(field, "xpath") for field in children(constraint, "field")]
    return _End(table.removeprefix(".//").lower(), columns)


def _side(relationship: Element, side: str) -> _End:
    return _End(
        attribute(relationship, side).lower(), attribute(relationship, f"{side}key").split()
    )
