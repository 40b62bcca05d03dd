"""What the names in one part of a query mean."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count

from dmxlite.errors import BindError, bracket, did_you_mean
from dmxlite.sources.rows import QueryParameters
from dmxlite.sources.tsql import nodes
from dmxlite.sources.tsql.inputs import Inputs
from dmxlite.sources.tsql.relations import LateSql, Relation
from dmxlite.sources.tsql.tokens import invalid
from dmxlite.sources.tsql.values import SqlValue, constant


class QueryTranslator(ABC):
    """What all the parts of one statement share: its tables, its parameters and its aliases."""

    def __init__(self, inputs: Inputs, parameters: QueryParameters) -> None:
        self.inputs = inputs
        self.parameters = parameters
        self._numbers = count()

    def new_alias(self) -> str:
        return f"t{next(self._numbers)}"

    @abstractmethod
    def query(self, query: nodes.SqlQuery, outer: "SqlScope") -> Relation: ...

    @abstractmethod
    def table(self, name: nodes.TableName) -> Relation: ...


@dataclass
class AliasedTable:
    """One table in a FROM clause, under the name that the query has for it."""

    alias: str
    names: list[str]
    columns: list[SqlValue]

    @cached_property
    def by_name(self) -> dict[str, list[tuple[str, SqlValue]]]:
        found: dict[str, list[tuple[str, SqlValue]]] = {}
        for name, column in zip(self.names, self.columns, strict=True):
            found.setdefault(name.lower(), []).append((name, column))
        return found


class Groups:
    """A GROUP BY, as two queries: one computes keys and arguments, and one sums them up."""

    def __init__(self, alias: str, has_totals: bool) -> None:
        self.alias = alias
        self._has_totals = has_totals
        self._row_values: dict[str, str] = {}
        self._group_values: dict[str, str] = {}
        self._text_keys: list[str] = []
        self.keys: dict[str, SqlValue] = {}  # By its SQL for a row, each key's value for a group.
        self.key_kinds: set[object] = set()

    def per_row(self, value: SqlValue) -> SqlValue:
        """Have the inner query compute a row's value, and return it as an aggregate's argument."""
        if value.is_constant:
            return value
        return SqlValue(self._row_column(value.sql), value.type)

    def per_group(self, sql: str) -> str:
        """Have the grouping query compute this SQL, and return the name of its result."""
        name = self._group_values.setdefault(sql, f"g{len(self._group_values)}")
        return f"{self.alias}.{name}"

    def key_column(self, key: SqlValue) -> str:
        """Return the column that stands for a key after GROUP BY."""
        return self._row_column(key.key)

    def add_key(self, key: SqlValue) -> str:
        """Make an expression a key, and return its column for GROUP BY."""
        column = shown = self.key_column(key)
        if key.type.is_text:  # The spelling of the group's first row.
            shown = f"first({self._row_column(key.sql)})"
            shown = f"CASE WHEN grouping({column}) = 0 THEN {shown} END"
        # One more column to group by would split the totals.
        text = None if self._has_totals else key.file_text

        def select_text() -> str:
            assert text
            spelt = self._row_column(text.select())
            self._text_keys.append(self._row_column(f"lower({text.select()})"))
            return self.per_group(f"first({spelt})")

        carried = text and text._replace(select=select_text)
        self.keys[key.sql] = SqlValue(self.per_group(shown), key.type, file_text=carried)
        return column

    def from_clause(self, row_clauses: LateSql, keys: list[str]) -> str:
        rows = ", ".join(f"{sql} AS {name}" for sql, name in self._row_values.items()) or "1"
        groups = ", ".join(f"{sql} AS {name}" for sql, name in self._group_values.items())
        listed = ", ".join(keys + self._text_keys) or "()"
        grouped = f"FROM (SELECT {rows} {row_clauses()}) GROUP BY {listed}"
        return f"FROM (SELECT {groups or 'count(*)'} {grouped}) AS {self.alias}"

    def _row_column(self, sql: str) -> str:
        return self._row_values.setdefault(sql, f"r{len(self._row_values)}")


class WindowKeys:
    """The keys after OVER that may fail or are random.

    DuckDB takes those only from an inner query.
    """

    def __init__(self, alias: str) -> None:
        self._alias = alias
        self._names: dict[str, str] = {}

    def usable(self, key: SqlValue) -> SqlValue:
        """Return a key in a form that OVER takes, moving it to the inner query if need be."""
        if not any(call in key.sql for call in ("error(", "uuid()", "random()")):
            return key
        name = self._names.setdefault(key.sql, f"w{len(self._names)}")
        return SqlValue(f"{self._alias}.{name}", key.type)

    def from_clause(self, scope: "SqlScope", clauses: LateSql) -> str:
        if not self._names:
            return clauses()
        # Each table passes through as one struct, so `t1.c0` means what it did.
        columns = (column.sql for table in scope.tables for column in table.columns)
        tables = (
            [scope.groups.alias] if scope.groups else sorted({sql.split(".")[0] for sql in columns})
        )
        keys = [f"{sql} AS {name}" for sql, name in self._names.items()]
        return f"FROM (SELECT {', '.join(tables + keys)} {clauses()}) AS {self._alias}"


@dataclass(frozen=True)
class SqlScope:
    """The tables, groups and windows that names can mean in one part of a query."""

    translator: QueryTranslator
    common_tables: Mapping[str, Relation] = field(default_factory=dict)
    tables: tuple[AliasedTable, ...] = ()
    outer: "SqlScope | None" = None
    groups: Groups | None = None
    window_keys: WindowKeys | None = None  # None where OVER cannot stand.
    named_windows: tuple[tuple[str, nodes.Window], ...] = ()

    def within(self, tables: tuple[AliasedTable, ...]) -> "SqlScope":
        """Return the scope of a query inside this one, whose FROM has these tables."""
        return SqlScope(self.translator, self.common_tables, tables, self)

    @property
    def of_rows(self) -> "SqlScope":
        """The same names before the rows are grouped."""
        return replace(self, groups=None, window_keys=None)

    def whole_window(self, window: nodes.Window) -> nodes.Window:
        """Complete a window with the clauses of the named ones that it adds to."""
        unused = dict(self.named_windows)
        if len(unused) < len(self.named_windows):
            raise invalid("two windows have the same name")
        while window.base:
            if not (base := unused.pop(window.base, None)):
                raise invalid(f"the window {bracket(window.base)} is not defined after WINDOW")
            if any(own and its for own, its in zip(window[:3], base, strict=False)):
                raise invalid(f"a window repeats a clause that {bracket(window.base)} has")
            window = nodes.Window(
                window.partition or base.partition,
                window.order or base.order,
                window.frame or base.frame,
                base.base,
            )
        return window

    def column(self, node: nodes.ColumnName) -> SqlValue:
        """Find a column in this query's tables, or else in those of the queries around it."""
        scope: SqlScope | None = self
        while scope:
            found = scope.matches(node)
            if len(found) > 1:
                raise BindError(
                    f"the source query has more than one column {bracket(node.name)}",
                    hint="a column that two tables have needs its table's name",
                )
            if found:
                return scope._grouped(*found[0])
            scope = None if node.table and scope._tables_named(node.table) else scope.outer
        if not node.table and node.name.upper() in ("TRUE", "FALSE"):
            return constant(node.name.upper() == "TRUE")
        raise self._unknown(node)

    def matches(self, node: nodes.ColumnName) -> list[tuple[str, SqlValue]]:
        """Return the columns of this query's own tables that have the name."""
        tables = self._tables_named(node.table)
        return [pair for table in tables for pair in table.by_name.get(node.name.lower(), ())]

    def star(self, alias: str) -> list[tuple[str, SqlValue]]:
        """Return the names and columns that `alias.*` stands for, or `*` if the alias is empty."""
        if not (tables := self._tables_named(alias)):
            raise invalid(f"{alias and bracket(alias) + '.'}* needs a table after FROM")
        pairs = (pair for table in tables for pair in zip(table.names, table.columns, strict=True))
        return [(name, self._grouped(name, column)) for name, column in pairs]

    def _tables_named(self, alias: str) -> list[AliasedTable]:
        return [table for table in self.tables if alias.lower() in ("", table.alias.lower())]

    def _grouped(self, name: str, column: SqlValue) -> SqlValue:
        if self.groups is None:
            return column
        if column.sql not in self.groups.keys:
            raise invalid(
                f"{bracket(name)} is neither in GROUP BY nor in an aggregate",
                "add it to GROUP BY, or take its MIN, MAX or SUM",
            )
        return self.groups.keys[column.sql]

    def _unknown(self, node: nodes.ColumnName) -> BindError:
        known = [name for table in self.tables for name in table.names]
        known += self.translator.inputs.column_names
        name = bracket(node.name)
        if node.table:
            name = f"{bracket(node.table)}.{name}"
        hint = did_you_mean(node.name, dict.fromkeys(filter(None, known)))
        if node.name.lower() in map(str.lower, known):
            hint = "check its table's name, and that each inner query selects it"
        return BindError(f"the source query's tables have no column {name}", hint=hint)
