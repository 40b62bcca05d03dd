"""Convert a structure's bindings to the INSERT that trains it from a view's tables."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from dmxlite.errors import DataError, Error, NotSupportedError, bracket
from dmxlite.interop.projects.credentials import Credentials
from dmxlite.interop.projects.definitions import Columns, ProjectColumn
from dmxlite.interop.projects.elements import children, text, word
from dmxlite.interop.projects.omissions import Omissions
from dmxlite.interop.projects.project import Project
from dmxlite.interop.projects.sources import Sources
from dmxlite.interop.projects.views import View, ViewColumn, ViewTable
from dmxlite.sources.data_source import TSQL_MARK
from dmxlite.syntax import nodes

_CLAUSE, _ITEM = "\n  ", "\n    "
_TRIMS = {"right": "RTRIM({})", "left": "LTRIM({})", "leftright": "LTRIM(RTRIM({}))", "none": "{}"}
_ITEM_SETTINGS = "Source DataType DataSize NullProcessing Trimming InvalidXmlCharacters MimeType"
_KEY_SEPARATOR = ", '<|>', "
_SKIP = nodes.InsertColumn(None)


@dataclass(frozen=True)
class Binding:
    """ASSL's DataItem: a view's column, and how its values are cleaned."""

    table: ViewTable
    field: ViewColumn
    template: str


@dataclass(frozen=True)
class InsertConverter:
    """Writes the INSERT of one structure."""

    view: View
    sources: Sources
    credentials: Credentials
    omissions: Omissions

    def convert(self, structure: nodes.Name, columns: Columns) -> nodes.Insert:
        """Build the INSERT, with a SHAPE if the structure has nested tables."""
        scalars = [column for column in columns.values() if not column.nested]
        tables = [column for column in columns.values() if column.nested]
        selected = {column.name.text: [self._binding(column)] for column in scalars}
        listed = [nodes.InsertColumn(column.name) for column in scalars]
        key_names = [column.name.text for column in scalars if column.is_key]
        keys, link = [selected[name][0] for name in key_names], key_names[0]
        if tables and len(keys) > 1:  # RELATE takes one column.
            link = _unused("Case key", [column.name.text for column in columns.values()])
            selected[link] = keys
            listed.append(_SKIP)
        rows: nodes.Source = self._query(keys[0].table, selected)
        if tables:
            rows = nodes.Shape(rows, tuple(self._child(table, link, keys) for table in tables))
        for table in tables:
            inner = (nodes.InsertColumn(column.name) for column in table.nested.values())
            listed.append(nodes.InsertColumn(table.name, (_SKIP, *inner)))
        return nodes.Insert(structure, "STRUCTURE", columns=tuple(listed), source=rows)

    def _child(self, table: ProjectColumn, link: str, keys: Sequence[Binding]) -> nodes.ShapeChild:
        foreign = self._bindings(table, "ForeignKeyColumn", len(keys))
        by_name = {binding.field.name.lower(): binding for binding in foreign}
        if set(by_name) == {key.field.name.lower() for key in keys}:
            foreign = [by_name[key.field.name.lower()] for key in keys]
        selected = {column.name.text: [self._binding(column)] for column in table.nested.values()}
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


def view_of(structure: Element, project: Project) -> View:
    """Return the data source view that a structure is bound to."""
    view_id = text(structure, "Source", "DataSourceViewID")
    if not view_id:
        raise DataError("the structure is not bound to a data source view")
    if view_id.lower() not in project.views:
        raise DataError(
            f"the data source view {bracket(view_id)} is missing; "
            "put its .dsv file in the same folder, or script the whole database"
        )
    return View(project.views[view_id.lower()])


def read_binding(item: Element, view: View, omissions: Omissions) -> Binding:
    """Read a DataItem, with its trimming and its treatment of nulls."""
    if not text(item, "Source", "ColumnID"):
        raise NotSupportedError("it is not bound to a column of the view")
    table = view.table(text(item, "Source", "TableID"))
    field = table.field(text(item, "Source", "ColumnID"))
    omissions.add_unread(item, _ITEM_SETTINGS)
    data_type = word(item, "DataType")
    is_text = data_type in ("wchar", "char")
    template = _TRIMS.get(word(item, "Trimming"), _TRIMS["right"]) if is_text else "{}"
    if word(item, "NullProcessing") == "zeroorblank":
        if data_type == "date":
            omissions.add("its NullProcessing is not converted: a missing date stays missing")
        else:
            blank = "''" if is_text else "0"
            template = f"COALESCE({template}, {blank})"
    return Binding(table, field, template)


@dataclass(frozen=True)
class ViewQuery:
    """Writes the SELECT for a structure's cases, or for one nested table.

    It has a row for each of `table`'s. Other tables are looked up by the view's relationships.
    """

    table: ViewTable
    view: View
    source: nodes.Name
    credentials: Credentials
    omissions: Omissions

    def selecting(self, columns: Mapping[str, Sequence[Binding]]) -> nodes.OpenQuery:
        """Build the OPENQUERY. A column with several bindings joins their values, for RELATE."""
        bindings = [binding for group in columns.values() for binding in group]
        others = dict.fromkeys(
            binding.table for binding in bindings if binding.table is not self.table
        )
        items = [self._item(name, group, bool(others)) for name, group in columns.items()]
        rows = self._joined(list(others), bindings) if others else self._rows(self.table)
        sql = f"{_CLAUSE}SELECT{_ITEM}{f',{_ITEM}'.join(items)}{_CLAUSE}FROM {rows}"
        return nodes.OpenQuery(self.source, nodes.Literal(TSQL_MARK + sql))

    def _item(self, name: str, bindings: Sequence[Binding], is_joined: bool) -> str:
        value_of = self._qualified if is_joined else self._value
        values = [
            binding.template.format(value_of(binding.table, binding.field)) for binding in bindings
        ]
        value = values[0] if len(values) == 1 else f"CONCAT({_KEY_SEPARATOR.join(values)})"
        alias = bracket(name)
        return value if value == alias else f"{value} AS {alias}"

    def _value(self, table: ViewTable, field: ViewColumn) -> str:
        if not field.expression:
            return bracket(field.name)
        where = f"the calculated column {bracket(table.name)}.{bracket(field.name)}"
        return self._enclosed(field.expression, where)

    def _qualified(self, table: ViewTable, field: ViewColumn) -> str:
        return f"{table.alias}.{bracket(field.name)}"

    def _joined(self, others: Sequence[ViewTable], bindings: Sequence[Binding]) -> str:
        used = [(binding.table, binding.field) for binding in bindings]
        conditions = []
        for other in others:
            pairs = [((self.table, a), (other, b)) for a, b in self.view.lookup(self.table, other)]
            used += [side for pair in pairs for side in pair]
            equalities = (f"{self._qualified(*a)} = {self._qualified(*b)}" for a, b in pairs)
            conditions.append(" AND ".join(equalities))
        joins = (
            f"{_CLAUSE}LEFT JOIN {self._derived(other, used)}{_ITEM}ON {condition}"
            for other, condition in zip(others, conditions, strict=True)
        )
        return self._derived(self.table, used) + "".join(joins)

    def _derived(self, table: ViewTable, used: Sequence[tuple[ViewTable, ViewColumn]]) -> str:
        """Select from one table apart, so that a calculated column sees only its own table."""
        fields = dict.fromkeys(field for owner, field in used if owner is table)
        items = [self._item(field.name, [Binding(table, field, "{}")], False) for field in fields]
        return f"(SELECT {', '.join(items)} FROM {self._rows(table)}) AS {table.alias}"

    def _rows(self, table: ViewTable) -> str:
        name = bracket(table.name)
        if table.query:
            return (
                f"{self._enclosed(table.query, f'the named query {bracket(table.name)}')} AS {name}"
            )
        # SQL Server finds a table of dbo without being told, and no other source has that schema.
        if table.schema.lower() in ("", "dbo"):
            return name
        if self.credentials.is_account(table.schema):
            self.omissions.add(
                f"the schema of {bracket(table.name)} is left out: it is an account's"
            )
            return name
        return f"{bracket(table.schema)}.{name}"

    def _enclosed(self, sql: str, where: str) -> str:
        from dmxlite.interop.projects.fragments import enclosed  # It loads sqlglot.

        return enclosed(sql, where, self.credentials, _ITEM)


def _unused(name: str, taken: Collection[str]) -> str:
    while name.lower() in map(str.lower, taken):
        name += "_"
    return name
