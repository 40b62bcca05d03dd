"""The syntax of a T-SQL SELECT. Names keep their spelling; keywords are in upper case."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias


class SqlLiteral(NamedTuple):
    value: object
    type_name: str = ""  # For N'text' and $1.50. Otherwise the value tells.


class SqlParameter(NamedTuple):
    name: str


class ColumnName(NamedTuple):
    table: str
    name: str


class SqlStar(NamedTuple):
    table: str


class Operation(NamedTuple):
    operator: str
    operands: "tuple[Expression, ...]"


class SqlCase(NamedTuple):
    tests: "tuple[Expression, ...]"  # Conditions, or values that `subject` may equal.
    results: "tuple[Expression, ...]"  # One for each test, then that of ELSE.
    subject: "Expression | None" = None


class Cast(NamedTuple):
    value: "Expression"
    type_name: str
    sizes: tuple[str, ...]
    style: "Expression | None"
    is_try: bool


class SqlSortKey(NamedTuple):
    value: "Expression"
    is_descending: bool


class Window(NamedTuple):
    partition: "tuple[Expression, ...]"
    order: tuple[SqlSortKey, ...]
    frame: str
    base: str = ""  # The name, in lower case, of a window that it adds to.


class SqlCall(NamedTuple):
    name: str
    arguments: "tuple[Expression, ...]"
    is_distinct: bool = False
    within_group: tuple[SqlSortKey, ...] = ()
    ignores_nulls: bool = False
    window: Window | None = None


class Subquery(NamedTuple):
    query: "SqlQuery"


class SqlExists(NamedTuple):
    query: "SqlQuery"


class Quantified(NamedTuple):
    """`value > ALL (query)`. `IN (query)` is `= ANY`."""

    value: "Expression"
    operator: str
    quantifier: str
    query: "SqlQuery"


Expression: TypeAlias = (
    SqlLiteral
    | SqlParameter
    | ColumnName
    | SqlStar
    | Operation
    | SqlCase
    | Cast
    | SqlCall
    | Subquery
    | SqlExists
    | Quantified
)


class Alias(NamedTuple):
    name: str
    columns: tuple[str, ...] = ()


class TableName(NamedTuple):
    schema: str
    name: str
    alias: Alias


class SqlDerivedTable(NamedTuple):
    query: "SqlQuery"
    alias: Alias


class ValueRows(NamedTuple):
    rows: tuple[tuple[Expression, ...], ...]
    alias: Alias


class TableCall(NamedTuple):
    call: SqlCall
    alias: Alias


class Joined(NamedTuple):
    kind: str  # INNER, LEFT, RIGHT, FULL, CROSS, CROSS APPLY or OUTER APPLY.
    left: "From"
    right: "From"
    condition: Expression | None = None


class Pivot(NamedTuple):
    source: "From"
    aggregate: SqlCall
    column: str
    headings: tuple[str, ...]
    alias: Alias


class Unpivot(NamedTuple):
    source: "From"
    value_name: str
    heading_name: str
    headings: tuple[str, ...]
    alias: Alias


From: TypeAlias = TableName | SqlDerivedTable | ValueRows | TableCall | Joined | Pivot | Unpivot


class GroupingSets(NamedTuple):
    keyword: str  # ROLLUP, CUBE or GROUPING SETS; empty for keys in plain parentheses.
    members: "tuple[Expression | GroupingSets, ...]"


class SqlSelectItem(NamedTuple):
    value: Expression
    alias: str


class Top(NamedTuple):
    rows: Expression
    is_percent: bool = False
    with_ties: bool = False


class SqlSelect(NamedTuple):
    is_distinct: bool
    top: Top | None
    items: tuple[SqlSelectItem, ...]
    source: From | None
    where: Expression | None
    group: tuple[Expression | GroupingSets, ...]
    having: Expression | None
    windows: tuple[tuple[str, Window], ...] = ()  # With their names in lower case.


class SetOperation(NamedTuple):
    operator: str  # UNION, UNION ALL, EXCEPT or INTERSECT.
    branches: "tuple[Body, ...]"


class CommonTable(NamedTuple):
    alias: Alias
    query: "SqlQuery"


class SqlQuery(NamedTuple):
    common_tables: tuple[CommonTable, ...]
    body: "Body"
    order: tuple[SqlSortKey, ...] = ()
    offset: Expression | None = None
    fetch: Expression | None = None


Body: TypeAlias = SqlSelect | SetOperation | SqlQuery


class Statement(NamedTuple):
    query: SqlQuery
    most_recursions: int | None


def walk(root: object, stop_at: type | tuple[type, ...] = ()) -> Iterator[object]:
    """A node and all that it holds, but not what nodes of the types `stop_at` hold."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        if isinstance(node, tuple) and not isinstance(node, stop_at):
            waiting.extend(node)
