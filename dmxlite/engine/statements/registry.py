"""Declaring a statement that changes the catalog, and running one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from dmxlite.catalog.objects import CatalogObject
from dmxlite.catalog.snapshots import Outcome, Snapshot
from dmxlite.engine.binder.context import Context
from dmxlite.syntax import nodes

_Node = TypeVar("_Node", bound=nodes.Node)
_Run: TypeAlias = Callable[[_Node, Context], Outcome]


@dataclass(frozen=True)
class _Declared:
    run: _Run[Any]
    is_private: Callable[[Any, Snapshot], bool] | None


_STATEMENTS: dict[type[nodes.Node], _Declared] = {}


def statement(
    kind: type[_Node], *, is_private: Callable[[_Node, Snapshot], bool] | None = None
) -> Callable[[_Run[_Node]], _Run[_Node]]:
    """Declare the function that runs one kind of node.

    `is_private` says whether a given statement changes SESSION objects at most. If so it needs no
    write access, and does not wait for its turn to change the shared catalog.
    """

    def register(run: _Run[_Node]) -> _Run[_Node]:
        _STATEMENTS[kind] = _Declared(run, is_private)
        return run

    return register


def run_change(node: nodes.Statement, context: Context) -> Outcome:
    """Run a statement against the context's snapshot. Nothing is published yet."""
    return _STATEMENTS[type(node)].run(node, context)


def is_private(node: nodes.Statement, snapshot: Snapshot) -> bool:
    """Say whether a statement changes SESSION objects at most."""
    test = _STATEMENTS[type(node)].is_private
    return test is not None and test(node, snapshot)


def is_session_object(name: nodes.Name, kind: str | None, snapshot: Snapshot) -> bool:
    """Say whether a name is a SESSION object's. `kind` is MODEL, STRUCTURE, or None for either."""
    found: CatalogObject | None = None
    if kind in ("MODEL", None):
        found = snapshot.models.get(name.key)
    if kind in ("STRUCTURE", None):
        found = found or snapshot.structures.get(name.key)
    return found is not None and snapshot.is_session(found)


def names_session_object(
    node: nodes.Insert | nodes.Delete | nodes.Drop | nodes.Rename, snapshot: Snapshot
) -> bool:
    """Say whether the model or structure that a statement names is a SESSION object."""
    return is_session_object(node.name, node.kind, snapshot)
