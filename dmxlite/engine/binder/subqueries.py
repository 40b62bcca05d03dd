"""Sub-selects that stand alone: they read the catalog, a source or a CALL, and no enclosing row.

Each is run once, while its statement is bound, and is a constant from then on. A sub-select of a
nested table differs from row to row, and `expressions.py` binds it.
"""

from dataclasses import replace

import pyarrow as pa

from dmxlite.cases.schema import DataType
from dmxlite.engine.binder.context import Context
from dmxlite.engine.binder.grouping import GroupScope
from dmxlite.engine.binder.scopes import Scope
from dmxlite.engine.evaluator.values import Constant, TableType, constant, from_arrow
from dmxlite.errors import BindError, DataError, bracket, placed_at
from dmxlite.sources.rows import Rows
from dmxlite.syntax import nodes
from dmxlite.syntax.walking import find_all

_Subquery = nodes.Select | nodes.Singleton | nodes.Call
_MOST_NAMES_LISTED = 10


def stands_alone(select: nodes.Select, scope: Scope) -> bool:
    """Whether a sub-select reads something other than a table of the enclosing row.

    A nested table wins over a model or a structure of the same name.
    """
    match select.table:
        case nodes.NamedTable(parts, span=span):
            key, snapshot = parts[0].key, scope.context.snapshot
            is_known = (
                key == "$system" or key in snapshot.structures or scope.context.is_model(parts[0])
            )
            is_browsed = len(parts) > 1 and parts[-1].key in ("cases", "content")
            if type(scope) is Scope and not scope.columns:
                return True  # There is no enclosing row.
            table = nodes.Reference(parts, span=span)
            return (is_known or is_browsed) and not _names_table(table, scope)
        case nodes.DerivedTable(nodes.Function(name)):
            return name.key in ("openquery", "openrowset")
        case nodes.DerivedTable(nodes.Select() as inner):
            return stands_alone(inner, scope)
    return True


def bind_value(node: _Subquery, scope: Scope) -> Constant:
    """Run a query of one column and at most one row, and return its value. No row gives NULL."""
    known = scope.context.subquery_values
    if (node, "value") not in known:
        known[node, "value"] = _only_cell(node, _rows(node, scope), scope.context)
    return known[node, "value"]


def bind_exists(node: nodes.Select, scope: Scope) -> Constant:
    """Run a query as far as its first row, and return whether it has one."""
    known = scope.context.subquery_values
    if (node, "exists") not in known:
        batches = _rows(node, scope).batches(scope.context.monitor)
        known[node, "exists"] = constant(any(map(len, batches)), DataType.BOOLEAN)
    return known[node, "exists"]


def with_values_written(call: nodes.Function, scope: Scope) -> nodes.Function:
    """Write in the whole numbers and texts that a call's sub-selects give.

    Some arguments, such as the number of items to recommend, must be literals.
    """

    def written(node: nodes.Expression) -> nodes.Expression:
        if not isinstance(node, _Subquery):
            return node
        if isinstance(node, nodes.Select) and not stands_alone(node, scope):
            return node
        value = bind_value(node, scope).value
        return nodes.Literal(value, span=node.span) if isinstance(value, int | str) else node

    return replace(call, arguments=tuple(map(written, call.arguments)))


def _names_table(reference: nodes.Reference, scope: Scope) -> bool:
    for level in scope.chain():
        if found := (level.rows if isinstance(level, GroupScope) else level).find(reference):
            return isinstance(found.type, TableType)
    return False


def _rows(node: _Subquery, scope: Scope) -> Rows:
    """Bind the query, and say so if it fails by naming a column of the enclosing row."""
    try:
        return scope.context.bind_rows(node, scope.context)
    except BindError as error:
        rows = scope.rows if isinstance(scope, GroupScope) else scope
        for reference in find_all(node, nodes.Reference):
            if error.span in [part.span for part in reference.parts] and rows.find(reference):
                error.hint = "only a sub-select of a nested table can use the enclosing row"
        raise


def _only_cell(node: _Subquery, rows: Rows, context: Context) -> Constant:
    heading, *others = TableType.of_arrow(rows.schema).columns
    if others:
        names = ", ".join(map(bracket, rows.schema.names[:_MOST_NAMES_LISTED]))
        choose = "write (SELECT column FROM (CALL ...) WHERE ...) with"
        raise BindError(
            f"a single value is needed here, but this query has {len(others) + 1} columns",
            span=node.span,
            hint=f"{choose if isinstance(node, nodes.Call) else 'select'} one of {names}",
        )
    if isinstance(heading.type, TableType):
        raise BindError(
            "a single value is needed here, but this query gives a nested table",
            span=node.span,
            hint="write SELECT FLATTENED, with one column of the table",
        )
    cells: list[pa.Scalar] = []
    with placed_at(node.span):
        for batch in rows.batches(context.monitor):
            cells += list(from_arrow(batch.column(0)[:2], heading))  # type: ignore[arg-type]
            if len(cells) > 1:
                raise DataError(
                    "a single value is needed here, but this query gives more than one row",
                    hint="choose a row with WHERE or TOP 1, or use an aggregate such as MAX",
                )
    return constant(cells[0].as_py() if cells else None, heading.type)
