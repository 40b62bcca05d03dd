"""Walking a syntax tree, whatever its nodes."""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from typing import Any, TypeVar

from dmxlite.syntax.nodes import Node

_Node = TypeVar("_Node", bound=Node)


def parts_of(tree: object) -> tuple[object, ...]:
    """Return a node's fields but for its span, or a tuple's items. Anything else has no parts."""
    if isinstance(tree, Node):
        return tuple(value for name, value in vars(tree).items() if name != "span")
    return tree if isinstance(tree, tuple) else ()


def find_all(tree: object, kind: type[_Node]) -> Iterator[_Node]:
    """Yield the nodes of one kind in a tree, without looking inside those that are found."""
    if isinstance(tree, kind):
        yield tree
    else:
        for part in parts_of(tree):
            yield from find_all(part, kind)


def replace_all(tree: Any, kind: type[_Node], by: Callable[[_Node], Node]) -> Any:
    """Return a copy of a tree in which `by` has replaced each outermost node of one kind."""
    if isinstance(tree, kind):
        return by(tree)
    if isinstance(tree, Node):
        parts = {
            field.name: replace_all(getattr(tree, field.name), kind, by) for field in fields(tree)
        }
        return replace(tree, **parts)
    return tuple(replace_all(item, kind, by) for item in tree) if type(tree) is tuple else tree
