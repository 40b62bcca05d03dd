"""The viewers that show nodes: the trees, and the content as `.CONTENT` lists it."""

from collections.abc import Sequence

import numpy as np

from dmxlite.algorithms.content import DistributionRow, NodeType, ValueType
from dmxlite.reports.budget import Data, SizeBudget
from dmxlite.reports.viewers.content import TREE_TYPES, ContentNodes, tree_of_node

_MOST_TREES = 300
_MOST_STATES = 10
_MOST_CONTENT_NODES = 2000
_MOST_DISTRIBUTION_ROWS = 200
_CONTENT_COLUMNS = """
    NODE_UNIQUE_NAME NODE_TYPE NODE_CAPTION ATTRIBUTE_NAME NODE_DESCRIPTION NODE_SUPPORT
    NODE_PROBABILITY MARGINAL_PROBABILITY MSOLAP_NODE_SCORE CHILDREN_CARDINALITY MARGINAL_RULE
""".split()


def trees_view(content: ContentNodes, budget: SizeBudget) -> Data:
    """Return the trees, with as many nodes as fit.

    Those with the most cases are kept, so a kept node's parent always is too.
    """
    roots, tree_of = content.of_type(*TREE_TYPES), tree_of_node(content)
    budget.leave_out(len(roots) - _MOST_TREES, "tree", f"after the first {_MOST_TREES}")
    states = {
        root: _shown_states(content.distribution(root), budget) for root in roots[:_MOST_TREES]
    }
    nodes = np.flatnonzero(np.isin(tree_of, list(states)))
    supports = content.column("NODE_SUPPORT").to_numpy()[nodes]
    order = nodes[np.lexsort((-supports, content.depths[nodes] > 1))].tolist()

    def described(node: int) -> Data:
        rows, shown = content.distribution(node), states[int(tree_of[node])]
        support = content.support(node)
        return {
            "at": node,
            "parent": content.parents[node],
            "id": content.id(node),
            "caption": content.caption(node),
            "support": support,
            **({"counts": [rows[state].support for state in shown]} if shown else _formula(rows)),
        }

    trees = [
        {
            "root": root,
            "name": content.attribute_name(root),
            "states": [rows[state].attribute_value for state in shown],
        }
        for root, shown in states.items()
        for rows in [content.distribution(root)]
    ]
    why = "of the trees: those with the fewest cases"
    return {"trees": trees, "nodes": budget.fill(map(described, order), len(order), "node", why)}


def content_view(content: ContentNodes, budget: SizeBudget) -> Data:
    """Return the first nodes of each type, each after its ancestors."""
    by_type = np.lexsort((content.depths, content.types))
    ranks = np.empty(len(by_type), dtype=np.int64)
    sorted_types = content.types[by_type]
    ranks[by_type] = np.arange(len(by_type)) - np.searchsorted(sorted_types, sorted_types)
    for depth in range(1, content.depths.max() + 1):
        level = np.flatnonzero(content.depths == depth)
        ranks[level] = np.maximum(ranks[level], ranks[content.parents[level]])
    order = np.lexsort((content.depths, ranks))[:_MOST_CONTENT_NODES].tolist()
    lengths = content.column("NODE_DISTRIBUTION").value_lengths().to_numpy()

    def described(node: int) -> Data:
        return {
            "at": node,
            "parent": content.parents[node],
            "values": [content.column(name)[node].as_py() for name in _CONTENT_COLUMNS],
            "rows": content.distribution(node, _MOST_DISTRIBUTION_ROWS),
        }

    nodes = budget.fill(map(described, order), len(ranks), "node", "of the content viewer")
    beyond = (lengths[order[: len(nodes)]] - _MOST_DISTRIBUTION_ROWS).clip(0).sum()
    budget.leave_out(beyond, "distribution row", f"after a node's {_MOST_DISTRIBUTION_ROWS}th")
    return {
        "columns": _CONTENT_COLUMNS,
        "nodes": nodes,
        "nodeTypes": {kind.value: _spelt(kind.name) for kind in NodeType},
        "valueTypes": {kind.value: _spelt(kind.name) for kind in ValueType},
    }


def _spelt(name: str) -> str:
    return name.replace("_", " ").capitalize().replace("Arima", "ARIMA")


def _shown_states(rows: Sequence[DistributionRow], budget: SizeBudget) -> list[int]:
    """Choose a histogram's commonest states, in order with Missing last. A formula has none."""
    if not rows or any(row.value_type == ValueType.INTERCEPT for row in rows):
        return []
    seen = [state for state, row in enumerate(rows) if row.support]
    commonest = sorted(seen, key=lambda state: -rows[state].support)[:_MOST_STATES]
    why = f"of the histograms of {rows[0].attribute_name}: the rarest"
    budget.leave_out(len(seen) - len(commonest), "state", why)
    return sorted(commonest, key=lambda state: state or len(rows))


def _formula(rows: Sequence[DistributionRow]) -> Data:
    """Return a regression node's formula. Its mean stays text, since it may be a date."""
    formula: Data = {"terms": []}
    for row in rows:
        if row.value_type == ValueType.CONTINUOUS:
            formula |= {"mean": row.attribute_value, "deviation": row.variance**0.5}
        elif row.value_type == ValueType.INTERCEPT:
            formula |= {"intercept": float(row.attribute_value), "error": row.variance**0.5}
        elif row.value_type == ValueType.COEFFICIENT:
            formula["terms"].append([row.attribute_name, float(row.attribute_value)])
    return formula
