"""Binds a SELECT that has aggregates or GROUP BY. Its list, HAVING and ORDER BY speak of groups."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from dmxlite.cases.schema import DataType
from dmxlite.engine.binder.coercion import Operand, operand_of
from dmxlite.engine.binder.context import whole_number
from dmxlite.engine.binder.functions import FUNCTIONS, Binder, is_aggregate
from dmxlite.engine.binder.scopes import Named, Scope
from dmxlite.engine.evaluator.aggregates import Aggregate, Count, Distinct, ExactSum, Extreme
from dmxlite.engine.evaluator.grouping import Grouping
from dmxlite.engine.evaluator.values import Bound, column, constant
from dmxlite.errors import BindError, Span
from dmxlite.syntax import nodes
from dmxlite.syntax.printer import format_node
from dmxlite.syntax.walking import parts_of


def is_grouped(select: nodes.Select) -> bool:
    """Whether a SELECT has GROUP BY, HAVING or an aggregate of its own."""
    return bool(select.group_by or select.having) or _has_aggregate((select.items, select.order_by))


@dataclass(kw_only=True)
class GroupScope(Scope):
    """The scope of a grouped SELECT, which stands in for `rows`, the scope of its FROM.

    An expression here must be made of keys, aggregates and values of enclosing queries.
    """

    rows: Scope
    select: nodes.Select
    bind: Binder
    _keys: list[Bound] = field(default_factory=list)
    _aggregates: list[tuple[Aggregate, Bound]] = field(default_factory=list)
    _known: dict[Hashable, Bound] = field(
        default_factory=dict
    )  # Keys and aggregates, by `_canonical`.
    _aliases_open: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        for node in map(self._key_expression, self.select.group_by):
            operand = self._operand(node)
            self._known[self._canonical(node)] = column(operand.type, len(self._keys))
            self._keys.append(operand.to_scalar())

    def grouping(self, where: Bound | None) -> Grouping:
        """Return the plan of the grouping.

        Call it last, when all the aggregates have been bound.
        """
        return Grouping(where, tuple(self._keys), tuple(self._aggregates))

    def of_group(self, node: nodes.Expression) -> Bound | None:
        """Bind a key or an aggregate. Return None if `node` must be bound from its parts."""
        if (canonical := self._canonical(node)) in self._known:
            return self._known[canonical]
        if isinstance(node, nodes.Function) and is_aggregate(node):
            aggregate, argument, result = self._aggregate(node)
            self._known[canonical] = column(result, len(self._keys) + len(self._aggregates))
            self._aggregates.append((aggregate, argument))
            return self._known[canonical]
        if isinstance(node, nodes.Function) and not node.library and node.name.key in FUNCTIONS:
            self.bind(node, self.rows)  # Its own mistakes come first.
            raise _ungrouped(format_node(node), node.span)
        return None

    def find(self, reference: nodes.Reference) -> Bound | None:
        if self.rows.find(reference):
            raise _ungrouped(format_node(reference), reference.span)
        aliased, name = self._aliased(reference), reference.parts[-1].key
        if aliased is None or name in self._aliases_open:
            return None
        self._aliases_open.add(name)  # An item cannot be defined by itself.
        bound = self.bind(aliased, self)
        self._aliases_open.remove(name)
        return bound

    def unknown(self, reference: nodes.Reference) -> BindError:
        return self.rows.unknown(reference)

    def star(self, qualifier: nodes.Name | None) -> Sequence[Named]:
        star = next(item for item in self.select.items if isinstance(item.expression, nodes.Star))
        raise BindError(
            "* cannot stand beside aggregates or GROUP BY", span=star.span, hint="list the columns"
        )

    def _operand(self, node: nodes.Expression) -> Operand:
        return operand_of(self.bind(node, self.rows), node.span)

    def _key_expression(self, node: nodes.Expression) -> nodes.Expression:
        """Resolve a key that is an item's position, or an item's alias that no column has."""
        items = self.select.items
        match node:
            case nodes.Literal(value=int(position)):
                at = whole_number(position, "a column's position", node.span, 1, len(items))
                return items[at - 1].expression
            case nodes.Reference() if not self.rows.find(node):
                return self._aliased(node) or node
        return node

    def _aliased(self, reference: nodes.Reference) -> nodes.Expression | None:
        path = [part.key for part in reference.parts]
        named = (item for item in self.select.items if item.alias and [item.alias.key] == path)
        return next((each.expression for each in named), None)

    def _aggregate(self, node: nodes.Function) -> tuple[Aggregate, Bound, DataType]:
        """Bind a call to an aggregate. Return the aggregate, its argument and its type."""
        name = node.name.key
        if len(node.arguments) != 1:
            raise BindError(f"{name.upper()} takes one argument", span=node.span)
        if name == "count" and isinstance(node.arguments[0], nodes.Star):
            return Count(), constant(True, DataType.BOOLEAN), DataType.LONG
        operand = self._operand(node.arguments[0])
        if name in ("min", "max"):
            return Extreme(name), operand.to_scalar(), operand.type
        aggregate: Aggregate
        if name == "count":
            aggregate, argument, result = Count(), operand.to_scalar(), DataType.LONG
        else:
            argument = operand.to_number()
            is_whole = name == "sum" and argument.type is DataType.LONG
            result = DataType.LONG if is_whole else DataType.DOUBLE
            aggregate = ExactSum(result, node.span, averaged=name == "avg")
        return Distinct(aggregate) if node.distinct else aggregate, argument, result

    def _canonical(self, node: object) -> Hashable:
        """Return a value that is equal for any two spellings of one expression."""
        match node:
            case nodes.Name():
                return node.key
            case nodes.Literal():
                return node
            case nodes.Parameter():
                return "@", node.name.lower()
            case nodes.Reference(parts=(*qualifiers, name)) if (
                qualifiers and self._is_qualifier_needless(node)
            ):
                return self._canonical(nodes.Reference((name,)))
            case nodes.Node() | tuple():
                return type(node).__name__, *map(self._canonical, parts_of(node))
        return node

    def _is_qualifier_needless(self, qualified: nodes.Reference) -> bool:
        """Whether the name alone means the same. In a join, `t.Bought` is not `Bought`."""
        *qualifiers, name = qualified.parts
        rows = self.rows
        if rows.is_implied(qualifiers[0]):
            return True
        found = rows.find(qualified)
        return found is not None and found is rows.find(nodes.Reference((name,)))


def group_scope(select: nodes.Select, rows: Scope, bind: Binder) -> GroupScope:
    """Make the scope of a grouped SELECT from the scope of its FROM."""
    return GroupScope(
        context=rows.context,
        description=rows.description,
        outer=rows.outer,
        rows=rows,
        select=select,
        bind=bind,
    )


def _has_aggregate(node: object) -> bool:
    if isinstance(node, nodes.Function) and is_aggregate(node):
        return True
    return not isinstance(node, nodes.Select | nodes.Call) and any(
        map(_has_aggregate, parts_of(node))
    )


def _ungrouped(written: str, span: Span) -> BindError:
    return BindError(
        f"{written} may differ from row to row of a group",
        span=span,
        hint="add it to GROUP BY, or put it inside an aggregate such as MIN or AVG",
    )
