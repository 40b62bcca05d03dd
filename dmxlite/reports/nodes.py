"""The viewers that show nodes: the trees, and the content as `.CONTENT` lists it."""

from collections.abc import Sequence

import numpy as np

from dmxlite.algorithms.content import DistributionRow, NodeType, ValueType
from dmxlite.algorithms.viewer_data import NodeEstimate
from dmxlite.reports.budget import Data, SizeBudget
from dmxlite.reports.viewers.content import ContentNodes, tree_of_node

_MOST_TREES = 300
_MOST_LEARNERS = 20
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
    roots = content.by_commonness(NodeType.TREE, NodeType.REGRESSION_TREE)
    roots, tree_of = roots + content.of_type(NodeType.TIME_SERIES_TREE), tree_of_node(content)
    budget.leave_out(len(roots) - _MOST_TREES, "tree", f"after the first {_MOST_TREES}")
    states = {
        root: _shown_states(content.distribution(root), budget) for root in roots[:_MOST_TREES]
    }
    nodes = np.flatnonzero(np.isin(tree_of, list(states)))
    supports = content.column("NODE_SUPPORT").to_numpy()[nodes]
    order = nodes[np.lexsort((-supports, content.depths[nodes] > 1))].tolist()
    estimates = content.trained.node_estimates()
    has_children = np.isin(np.arange(len(tree_of)), content.parents)

    def figures(node: int) -> Data:
        if shown := states[int(tree_of[node])]:
            rows = content.distribution(node)
            return {"counts": [rows[state].support for state in shown]}
        moments, formula = estimates.get(content.id(node), NodeEstimate(None, None))
        found: Data = {"terms": formula.terms if formula else []}
        if moments:
            mean, variance = moments
            found |= {
                "mean": mean,
                "deviation": variance**0.5,
            }
        if formula:
            found |= {"intercept": formula.intercept, "error": formula.residual_variance**0.5}
        return found

    def described(node: int) -> Data:
        return {
            "at": node,
            "parent": content.parents[node],
            "id": content.id(node),
            "caption": content.caption(node),
            "support": content.support(node),
            "isLeaf": int(not has_children[node]),
            **figures(node),
        }

    trees = [
        {
            "root": root,
            "name": content.attribute_name(root),
            "states": [rows[state].attribute_value for state in shown],
            "hasOthers": bool(shown) and len(shown) < sum(row.support > 0 for row in rows),
        }
        for root, shown in states.items()
        for rows in [content.distribution(root)]
    ]
    why = "of the trees: those with the fewest cases"
    kept = budget.fill(map(described, order), len(order), "node", why)
    is_whole = len(kept) == len(order)
    return {"trees": trees, "nodes": kept, "isWhole": is_whole, "meanDates": content.mean_dates}


def learners_view(content: ContentNodes, budget: SizeBudget) -> Data:
    """Return how each target was learnt: its inputs' shares and, for a blend, what was tried."""
    inputs, members = map(content.of_type, (NodeType.INPUT_ATTRIBUTE, NodeType.BLEND_MEMBER))

    def described(learner: int) -> Data:
        def rows(nodes: Sequence[int]) -> list[Data]:
            return [
                {
                    "name": content.caption(node),
                    "about": content.text("NODE_DESCRIPTION", node),
                    "score": content.number("MSOLAP_NODE_SCORE", node),
                    "weight": content.number("NODE_PROBABILITY", node),
                }
                for node in nodes
                if content.parents[node] == learner
            ]

        return {
            "name": content.attribute_name(learner),
            "about": content.text("NODE_DESCRIPTION", learner),
            "isNumber": content.attribute(learner).field.is_continuous,
            "inputs": rows(inputs),
            "members": rows(members),
        }

    learners = content.by_commonness(NodeType.LEARNER)
    parts = map(described, learners[:_MOST_LEARNERS])
    return {"targets": budget.fill(parts, len(learners), "target", "of the summary")}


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
    why = f"of the histograms of {rows[0].attribute_name}, but for their total: the rarest"
    budget.leave_out(len(seen) - len(commonest), "state", why)
    return sorted(commonest, key=lambda state: state or len(rows))
