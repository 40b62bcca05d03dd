"""The `\\tree` command, which draws a model's content as the tree that it is."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, TypeAlias

from dmxlite.common.display.text import cropped, visible
from dmxlite.errors import bracket, counted
from dmxlite.shell.listings import unquoted
from dmxlite.shell.session import ShellSession

_Node: TypeAlias = dict[str, Any]
_DEFAULT_DEPTH = 4
_MOST_CHILDREN = 25
_MOST_STATES = 3
_HIDDEN = " [+]"
_ROOT_TYPES = (2, 25)  # Of a tree that classifies, and of one that estimates.
_TREE_NODE_TYPES = (*_ROOT_TYPES, 3, 4)  # With the splits and the leaves.
_CLUSTER_TYPE = 5
_ESTIMATE, _BUCKET = 3, 5  # Of VALUETYPE. Those after a bucket belong to formulas.
_BOX_TWIGS = ("├─ ", "└─ ", "│  ", "   ")
_ASCII_TWIGS = ("|- ", "`- ", "|  ", "   ")
_NODES = """
    SELECT NODE_UNIQUE_NAME AS Id, PARENT_UNIQUE_NAME AS Parent, NODE_TYPE AS Type,
        NODE_CAPTION AS Caption, ATTRIBUTE_NAME AS Attribute, NODE_SUPPORT AS Cases,
        NODE_DESCRIPTION AS Description,
        (SELECT ATTRIBUTE_NAME AS Attribute, ATTRIBUTE_VALUE AS Value, PROBABILITY AS Share,
            VALUETYPE AS Type FROM NODE_DISTRIBUTION) AS Outcomes
    FROM {}.CONTENT"""


def show_tree(session: ShellSession, argument: str) -> None:
    """Draw the content of the model that `argument` names, to any depth given after the name."""
    with_depth = re.fullmatch(r"(.+?) +([0-9]{1,9})", argument)
    name, depth = (with_depth[1], int(with_depth[2])) if with_depth else (argument, _DEFAULT_DEPTH)
    children: dict[str | None, list[_Node]] = defaultdict(list)
    for node in session.query(_NODES.format(bracket(unquoted(name)))):
        if node["Caption"] or node["Parent"] is None:  # The others hold only numbers.
            children[node["Parent"]].append(node)
    (root,) = children[None]
    if not children[root["Id"]]:
        session.terminal.status(rf"it has no named nodes to draw; \report {name} shows it")
        return
    root["Caption"] = root["Caption"] or unquoted(name)
    # A model's own node says nothing where its children are decision trees.
    tops = [node for node in children[root["Id"]] if node["Type"] in _TREE_NODE_TYPES] or [root]
    twigs = _BOX_TWIGS if session.terminal.encoding == "utf-8" else _ASCII_TWIGS
    lines = [line for top in tops for line in _lines(top, children, depth, twigs)]
    width = session.terminal.width
    session.show_text("".join(f"{cropped(visible(line), width)}\n" for line in lines))
    if any(line.endswith(_HIDDEN) for line in lines):
        session.terminal.status(rf"\tree {name} {depth + 2} goes deeper")


def _lines(
    top: _Node, children: dict[str | None, list[_Node]], depth: int, twigs: tuple[str, ...]
) -> Iterator[str]:
    """Yield a line for each node from `top` down. A stack takes the place of recursion."""
    pending: list[tuple[_Node | str, str, str, int]] = [(top, "", "", 0)]
    while pending:
        node, twig, margin, level = pending.pop()
        if isinstance(node, str):
            yield twig + node
            continue
        below: list[_Node | str] = [*children[node["Id"]]]
        hidden = _HIDDEN if below and level == depth else ""
        yield twig + _label(node) + hidden
        if len(below) > _MOST_CHILDREN:
            below[_MOST_CHILDREN:] = [f"... {len(below) - _MOST_CHILDREN:,} more"]
        for number, child in enumerate([] if hidden else reversed(below)):
            is_last = number == 0
            pending.append((child, margin + twigs[is_last], margin + twigs[2 + is_last], level + 1))


def _label(node: _Node) -> str:
    is_top = node["Type"] in _ROOT_TYPES
    caption = (is_top and node["Attribute"]) or node["Caption"]
    cases = f": {counted(round(node['Cases']), 'case')}" if node["Cases"] else ""
    outcomes = ", ".join(_outcomes(node)) if node["Type"] in _TREE_NODE_TYPES else ""
    if node["Type"] == _CLUSTER_TYPE:
        outcomes = (node["Description"] or "").replace(" ,\n", ", ")
    return f"{caption}{cases}{outcomes and ' -> '}{outcomes}"


def _outcomes(node: _Node) -> list[str]:
    """Describe what a tree's node predicts: its mean, or its likeliest states."""
    own = [row for row in node["Outcomes"] if row["Attribute"] == node["Attribute"]]
    if means := [row for row in own if row["Type"] == _ESTIMATE]:
        mean = means[0]["Value"]
        return [f"mean {float(mean):.6g}" if re.fullmatch(r"[-+.\de]+", mean) else f"mean {mean}"]
    states = [row for row in own if row["Type"] <= _BUCKET and row["Share"] >= 0.005]
    states.sort(key=lambda row: -row["Share"])
    return [f"{row['Value']} ({row['Share']:.0%})" for row in states[:_MOST_STATES]]
