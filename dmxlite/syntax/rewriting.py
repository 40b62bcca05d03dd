"""Walking a syntax tree, whatever its nodes."""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from typing import Any, TypeVar

from dmxlite.syntax.nodes import Node

_Node = TypeVar("_Node", bound=Node)


def find_all(tree: object, kind: type[_Node]) -> Iterator[_Node]:
    if isinstance(tree, kind):
        yield tree
    elif isinstance(tree, Node):
        yield from find_all(tuple(getattr(tree, at.name) for at in fields(tree)), kind)
    elif isinstance(tree, tuple):
        for each in tree:
            yield from find_all(each, kind)


def replace_all(tree: Any, kind: type[_Node], by: Callable[[_Node], Node]) -> Any:
    if isinstance(tree, kind):
        return by(tree)
    if isinstance(tree, Node):
        parts = {at.name: replace_all(getattr(tree, at.name), kind, by) for at in fields(tree)}
        return replace(tree, **parts)
    return tuple(replace_all(each, kind, by) for each in tree) if type(tree) is tuple else tree
