"""A structure's bindings as the INSERT that trains it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from dmxlite.errors import DataError, Error, NotSupportedError, bracket
from dmxlite.interop.projects.credentials import Credentials
from dmxlite.interop.projects.elements import children, text
from dmxlite.interop.projects.omissions import Omissions
from dmxlite.interop.projects.project import Project
from dmxlite.interop.projects.queries import Binding, ViewQuery, read_binding
from dmxlite.interop.projects.sources import Sources
from dmxlite.interop.projects.structures import Columns, ProjectColumn
from dmxlite.interop.projects.views import View, ViewTable
from dmxlite.syntax import nodes

_SKIP = nodes.InsertColumn(None)


def view_of(structure: Element, project: Project) -> View:
    view_id = text(structure, "Source", "DataSourceViewID")
    if not view_id:
        raise DataError("the structure is not bound to a data source view")
    if view_id.lower() not in project.views:
        raise DataError(
            f"the data source view {bracket(view_id)} is missing; "
            "put its .dsv file in the same folder, or script the whole database"
        )
    return View(project.views[view_id.lower()])


@dataclass(frozen=True)
class InsertConverter:
    view: View
    sources: Sources
    credentials: Credentials
    omissions: Omissions

    def convert(self, structure: nodes.Name, columns: Columns) -> nodes.Insert:
        scalars = [each for each in columns.values() if not each.nested]
        tables = [each for each in columns.values() if each.nested]
        selected = {each.name.text: [self._binding(each)] for each in scalars}
        listed = [nodes.InsertColumn(each.name) for each in scalars]
        key_names = [each.name.text for each in scalars if each.is_key]
        keys, link = [selected[name][0] for name in key_names], key_names[0]
        if tables and len(keys) > 1:  # RELATE takes one column.
            link = _unused("Case key", [each.name.text for each in columns.values()])
            selected[link] = keys
            listed.append(_SKIP)
        rows: nodes.Source = self._query(keys[0].table, selected)
        if tables:
            rows = nodes.Shape(rows, tuple(self._child(each, link, keys) for each in tables))
        for table in tables:
            inner = (nodes.InsertColumn(each.name) for each in table.nested.values())
            listed.append(nodes.InsertColumn(table.name, (_SKIP, *inner)))
        return nodes.Insert(structure, "STRUCTURE", columns=tuple(listed), source=rows)

    def _child(self, table: ProjectColumn, link: str, keys: Sequence[Binding]) -> nodes.ShapeChild:
        foreign = self._bindings(table, "ForeignKeyColumn", len(keys))
        by_name = {each.field.name.lower(): each for each in foreign}
        if set(by_name) == {each.field.name.lower() for each in keys}:
            foreign = [by_name[each.field.name.lower()] for each in keys]
        selected = {each.name.text: [self._binding(each)] for each in table.nested.values()}
        own_link = _unused(link, selected)
        rows = self._query(foreign[0].table, {own_link: foreign, **selected})
        return nodes.ShapeChild(rows, nodes.Name(link), nodes.Name(own_link), table.name)

    def _binding(self, column: ProjectColumn) -> Binding:
        if column.named_by is not None:
            return self._read(column, [column.named_by])[0]
        return self._bindings(column, "KeyColumn", 1)[0]

    def _bindings(self, column: ProjectColumn, kind: str, count: int) -> list[Binding]:
        items = children(column.element, f"{kind}s", kind)
        if len(items) != count:
            raise NotSupportedError(f"{column.name} has {len(items)} {kind}s, and needs {count}")
        return self._read(column, items)

    def _read(self, column: ProjectColumn, items: Sequence[Element]) -> list[Binding]:
        omissions = self.omissions.about(f"column {column.name}")
        try:
            return [read_binding(item, self.view, omissions) for item in items]
        except Error as error:
            raise DataError(f"{column.name} cannot be read: {error.message}") from None

    def _query(
        self, table: ViewTable, selected: Mapping[str, Sequence[Binding]]
    ) -> nodes.OpenQuery:
        source = self.sources.find(table.source)
        query = ViewQuery(table, self.view, source, self.credentials, self.omissions)
        return query.selecting(selected)


def _unused(name: str, taken: Collection[str]) -> str:
    while name.lower() in map(str.lower, taken):
        name += "_"
    return name
