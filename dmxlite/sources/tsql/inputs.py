"""The tables that a query reads, and which of their columns it needs."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TypeAlias

from dmxlite.errors import BindError, bracket
from dmxlite.sources.formats.registry import file_formats
from dmxlite.sources.rows import Rows, SourceTable
from dmxlite.sources.tsql import nodes

TableOpener: TypeAlias = Callable[[str], SourceTable]


class InputTable:
    """A table, and the positions of the columns that a query may use."""

    def __init__(self, table: SourceTable, positions: list[int]) -> None:
        self.table = table
        self.positions = positions

    @cached_property
    def rows(self) -> Rows:
        return self.table.rows(self.positions)


class Inputs:
    """The tables of one query, each opened once."""

    def __init__(self, query: nodes.SqlQuery, schemas: Mapping[str, TableOpener]) -> None:
        self._query = query
        self._schemas = schemas
        self._tables: dict[tuple[str, str], SourceTable] = {}
        self._inputs: dict[SourceTable, InputTable] = {}

    def table(self, node: nodes.TableName) -> SourceTable:
        """Open the table that a name means."""
        schema = node.schema.lower() if node.schema.lower() in self._schemas else ""
        if (key := (schema, node.name.lower())) not in self._tables:
            try:
                self._tables[key] = self._schemas[schema](node.name)
            except BindError as error:
                # `sales.csv` reads as a schema and a table, but `dbo.data` may well be just that.
                known = file_formats().get(f".{node.name.lower()}")
                if node.schema and known and not known.is_generic:
                    stem = bracket(node.schema)
                    error.hint = f"a file's table is named without its extension: {stem}"
                raise
        return self._tables[key]

    def input(self, node: nodes.TableName) -> InputTable:
        """Open a table, and choose the columns that the query mentions."""
        if (table := self.table(node)) not in self._inputs:
            if not table.names:
                raise BindError("the source query reads a table that has no columns")
            columns, whole_tables = self._mentioned
            positions = [
                position
                for position, name in enumerate(table.unique_names)
                if name.lower() in columns or node.name.lower() in whole_tables
            ]
            self._inputs[table] = InputTable(table, positions or [0])
        return self._inputs[table]

    @property
    def column_names(self) -> list[str]:
        """The column names of every table that has been opened."""
        return [name for table in self._tables.values() for name in table.unique_names]

    @cached_property
    def _mentioned(self) -> tuple[set[str], set[str]]:
        """The names of the query's columns, and of the tables whose every column it takes."""
        columns, whole_tables, only_tested = set(), set(), set()
        for node in nodes.walk(self._query):
            if isinstance(node, nodes.ColumnName):
                columns.add(node.name.lower())
            elif isinstance(node, nodes.SqlExists):
                only_tested.add(id(node.query.body))
            elif isinstance(node, nodes.TableName) and node.alias.columns:
                whole_tables.add(node.name.lower())
            elif isinstance(node, nodes.Pivot | nodes.Unpivot):
                whole_tables |= _table_names(node.source, "")
            elif isinstance(node, nodes.SqlSelect) and id(node) not in only_tested:
                for value, _ in node.items:
                    if isinstance(value, nodes.SqlStar):
                        whole_tables |= _table_names(node.source, value.table)
        return columns, whole_tables


def _table_names(source: nodes.From | None, alias: str) -> set[str]:
    """The tables in a FROM clause that have this alias; all of them if it is empty."""
    return {
        node.name.lower()
        for node in nodes.walk(source, stop_at=nodes.SqlQuery)
        if isinstance(node, nodes.TableName) and alias.lower() in ("", node.alias.name.lower())
    }
