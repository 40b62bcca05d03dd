"""Scopes, which say what names mean inside one SELECT, and finding a column by its name."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeVar

from dmxlite.engine.binder.context import Context
from dmxlite.engine.evaluator.values import Bound, TableType, column, from_outer
from dmxlite.errors import BindError, bracket, did_you_mean
from dmxlite.syntax import nodes

_Scope = TypeVar("_Scope", bound="Scope")


class Named(NamedTuple):
    """A column that a scope offers: its name, and the expression that reads it."""

    name: str
    bound: Bound


@dataclass(kw_only=True)
class Scope:
    """What names mean inside one SELECT. A sub-select's scope falls back on the enclosing one.

    `hidden` columns can be named, but `*` leaves them out. `qualifiers` are the names, in lower
    case, that may stand before a column's.
    """

    context: Context
    description: str  # As in "<description> has no column [x]".
    columns: Sequence[Named] = ()
    hidden: Sequence[Named] = ()
    qualifiers: frozenset[str] = frozenset()
    # Calls that each row answers for itself, by function and argument in lower case.
    calls: Mapping[tuple[str, str], Bound] = field(default_factory=dict)
    outer: "Scope | None" = None

    def resolve(self, reference: nodes.Reference) -> Bound:
        """Bind a name in this scope or an enclosing one, or raise an error."""
        for depth, scope in enumerate(self.chain()):
            if found := scope.find(reference):
                return from_outer(found, depth)
        raise self.unknown(reference)

    def find(self, reference: nodes.Reference) -> Bound | None:
        """Bind a name in this scope alone. Return None if it means nothing here."""
        *qualifiers, name = reference.parts
        if any(qualifier.key not in self.qualifiers for qualifier in qualifiers):
            return None
        found = self._by_key.get(name.key, [])
        if len(found) > 1:
            raise BindError(
                f"{self.description} has {len(found)} columns named {name}",
                span=name.span,
                hint="give them different names with AS",
            )
        return found[0] if found else None

    def unknown(self, reference: nodes.Reference) -> BindError:
        """Make the error for a name that no scope knows."""
        *qualifiers, name = reference.parts
        for qualifier in qualifiers:
            if not any(qualifier.key in scope.qualifiers for scope in self.chain()):
                return self._unknown_qualifier(qualifier, name)
        known = [each.name for scope in self.chain() for each in scope.columns]
        return BindError(
            f"{self.description} has no column {name}",
            span=name.span,
            hint=did_you_mean(name.text, known) or "text goes in 'single quotes'",
        )

    def star(self, qualifier: nodes.Name | None) -> Sequence[Named]:
        """Return the columns that `*` or `qualifier.*` stands for."""
        if qualifier and qualifier.key not in self.qualifiers:
            raise BindError(f"nothing here is named {qualifier}", span=qualifier.span)
        return self.columns

    def is_implied(self, qualifier: nodes.Name) -> bool:
        """Whether a name with this qualifier always means the same as the name alone."""
        return False

    def chain(self) -> Iterator["Scope"]:
        """Yield this scope and then each enclosing one."""
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def enclosing(self, kind: type[_Scope]) -> _Scope | None:
        """Return the nearest scope of this class, which may be this one, or None."""
        return next((scope for scope in self.chain() if isinstance(scope, kind)), None)

    @property
    def depth(self) -> int:
        """How many scopes enclose this one."""
        return self.outer.depth + 1 if self.outer else 0

    def _unknown_qualifier(self, qualifier: nodes.Name, name: nodes.Name) -> BindError:
        columns = [each for scope in self.chain() for each in scope.columns]
        if any(each.name.lower() == qualifier.key for each in columns):
            hint = f"reach a nested column with a sub-select: (SELECT {name} FROM {qualifier})"
        elif any(each.name.lower() == f"{qualifier.key}.{name.key}" for each in columns):
            hint = f"a flattened column has one name: {bracket(f'{qualifier.text}.{name.text}')}"
        else:
            known = sorted(key for scope in self.chain() for key in scope.qualifiers)
            hint = did_you_mean(qualifier.text, known) or "name a source with AS"
        return BindError(
            f"{qualifier} is not a model or an alias here", span=qualifier.span, hint=hint
        )

    @cached_property
    def _by_key(self) -> dict[str, list[Bound]]:
        by_key: dict[str, list[Bound]] = {}
        for name, bound in (*self.columns, *self.hidden):
            by_key.setdefault(name.lower(), []).append(bound)
        return by_key


def keys_of(*names: nodes.Name | None) -> frozenset[str]:
    """Return some names in lower case, leaving out those that are None."""
    return frozenset(name.key for name in names if name)


def table_scope(
    table: TableType,
    description: str,
    context: Context,
    names: Sequence[nodes.Name | None] = (),
    outer: Scope | None = None,
) -> Scope:
    """Make the scope of frames whose columns are those of `table`. `names` may qualify them."""
    headings = enumerate(table.columns + table.hidden)
    columns = [
        Named(name, column(column_type, position)) for position, (name, column_type) in headings
    ]
    return Scope(
        context=context,
        description=description,
        columns=columns[: len(table.columns)],
        hidden=columns[len(table.columns) :],
        qualifiers=keys_of(*names),
        calls={
            (call.lower(), of.lower()): columns[position].bound
            for call, of, position in table.calls
        },
        outer=outer,
    )


class ColumnNames:
    """Finds columns by name, in a time that does not grow with their number.

    `owner` is what an error says has no such column.
    """

    def __init__(self, known: Iterable[str], owner: str) -> None:
        self._known, self._owner = list(known), owner
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(self._known):
            self._positions.setdefault(name.lower(), []).append(position)

    def position(self, name: nodes.Name) -> int:
        """Return the position of the one column that has this name, or raise an error."""
        found = self._positions.get(name.key, [])
        if len(found) > 1:
            raise BindError(f"{self._owner} has {len(found)} columns named {name}", span=name.span)
        if not found:
            hint = did_you_mean(name.text, self._known)
            raise BindError(f"{self._owner} has no column {name}", span=name.span, hint=hint)
        return found[0]


def position_of(name: nodes.Name, known: Sequence[str], owner: str) -> int:
    """Find one name among `known`. To find many, make a `ColumnNames`."""
    return ColumnNames(known, owner).position(name)


def loosely(name: str) -> str:
    """Return a name without its case, spaces and underscores, for matching it to others."""
    return name.lower().replace(" ", "").replace("_", "")
