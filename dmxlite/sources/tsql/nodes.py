"""The syntax of a T-SQL SELECT. Names keep their spelling; keywords are in upper case."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias


class SqlLiteral(NamedTuple):
    """A written number, text or NULL."""

    value: object
    type_name: str = ""  # For N'text' and $1.50. Otherwise the value tells.


class SqlParameter(NamedTuple):
    """`@name`"""

    name: str


class ColumnName(NamedTuple):
    """`table.name`, where `table` is empty if it is not written."""

    table: str
    name: str


class SqlStar(NamedTuple):
    """`*` or `table.*`"""

    table: str


class Operation(NamedTuple):
    """An operator with its operands. `operator` is a key of `OPERATORS`."""

    operator: str
    operands: "tuple[Expression, ...]"


class SqlCase(NamedTuple):
    """`CASE [subject] WHEN test THEN result ... END`"""

    tests: "tuple[Expression, ...]"  # Conditions, or values that `subject` may equal.
    results: "tuple[Expression, ...]"  # One for each test, then that of ELSE.
    subject: "Expression | None" = None


class Cast(NamedTuple):
    """CAST, CONVERT or their TRY_ forms."""

    value: "Expression"
    type_name: str
    sizes: tuple[str, ...]
    style: "Expression | None"
    is_try: bool


class SqlSortKey(NamedTuple):
    """`value [ASC | DESC]`"""

    value: "Expression"
    is_descending: bool


class Window(NamedTuple):
    """The clauses after OVER."""

    partition: "tuple[Expression, ...]"
    order: tuple[SqlSortKey, ...]
    frame: str
    base: str = ""  # The name, in lower case, of a window that it adds to.


class SqlCall(NamedTuple):
    """A call of a function, with any clauses that follow it."""

    name: str
    arguments: "tuple[Expression, ...]"
    is_distinct: bool = False
    within_group: tuple[SqlSortKey, ...] = ()
    ignores_nulls: bool = False
    window: Window | None = None


class Subquery(NamedTuple):
    """A query that stands for one value."""

    query: "SqlQuery"


class SqlExists(NamedTuple):
    """`EXISTS (query)`"""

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
    """`AS name [(columns)]`"""

    name: str
    columns: tuple[str, ...] = ()


class TableName(NamedTuple):
    """A table of the source, or one that WITH defines."""

    schema: str
    name: str
    alias: Alias


class SqlDerivedTable(NamedTuple):
    """`(query) AS alias`"""

    query: "SqlQuery"
    alias: Alias


class ValueRows(NamedTuple):
    """`(VALUES (...), ...) AS alias`"""

    rows: tuple[tuple[Expression, ...], ...]
    alias: Alias


class TableCall(NamedTuple):
    """A function that gives rows, such as STRING_SPLIT."""

    call: SqlCall
    alias: Alias


class Joined(NamedTuple):
    """Two sources of rows, joined or applied."""

    kind: str  # INNER, LEFT, RIGHT, FULL, CROSS, CROSS APPLY or OUTER APPLY.
    left: "From"
    right: "From"
    condition: Expression | None = None


class Pivot(NamedTuple):
    """`source PIVOT (aggregate FOR column IN (headings)) AS alias`"""

    source: "From"
    aggregate: SqlCall
    column: str
    headings: tuple[str, ...]
    alias: Alias


class Unpivot(NamedTuple):
    """`source UNPIVOT (value_name FOR heading_name IN (headings)) AS alias`"""

    source: "From"
    value_name: str
    heading_name: str
    headings: tuple[str, ...]
    alias: Alias


From: TypeAlias = TableName | SqlDerivedTable | ValueRows | TableCall | Joined | Pivot | Unpivot


class GroupingSets(NamedTuple):
    """Several keys of GROUP BY that are written together."""

    keyword: str  # ROLLUP, CUBE or GROUPING SETS; empty for keys in plain parentheses.
    members: "tuple[Expression | GroupingSets, ...]"


class SqlSelectItem(NamedTuple):
    """One item after SELECT. `alias` is empty if it has none."""

    value: Expression
    alias: str


class Top(NamedTuple):
    """`TOP rows [PERCENT] [WITH TIES]`"""

    rows: Expression
    is_percent: bool = False
    with_ties: bool = False


class SqlSelect(NamedTuple):
    """One SELECT, without WITH or ORDER BY."""

    is_distinct: bool
    top: Top | None
    items: tuple[SqlSelectItem, ...]
    source: From | None
    where: Expression | None
    group: tuple[Expression | GroupingSets, ...]
    having: Expression | None
    windows: tuple[tuple[str, Window], ...] = ()  # With their names in lower case.


class SetOperation(NamedTuple):
    """Queries with one operator between them all."""

    operator: str  # UNION, UNION ALL, EXCEPT or INTERSECT.
    branches: "tuple[Body, ...]"


class CommonTable(NamedTuple):
    """`alias AS (query)`, after WITH."""

    alias: Alias
    query: "SqlQuery"


class SqlQuery(NamedTuple):
    """A whole query: `[WITH ...] body [ORDER BY ... [OFFSET ... [FETCH ...]]]`"""

    common_tables: tuple[CommonTable, ...]
    body: "Body"
    order: tuple[SqlSortKey, ...] = ()
    offset: Expression | None = None
    fetch: Expression | None = None


Body: TypeAlias = SqlSelect | SetOperation | SqlQuery


class Statement(NamedTuple):
    """The outermost query, with its MAXRECURSION hint."""

    query: SqlQuery
    most_recursions: int | None


def walk(root: object, stop_at: type | tuple[type, ...] = ()) -> Iterator[object]:
    """Yield a node and all that it holds, but not what nodes of the types `stop_at` hold."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        if isinstance(node, tuple) and not isinstance(node, stop_at):
            waiting.extend(node)
