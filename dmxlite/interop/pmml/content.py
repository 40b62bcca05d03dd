"""The content of a model that came from PMML: its trees' nodes and its clusters."""

from collections.abc import Iterator, Sequence

import numpy as np

from dmxlite.algorithms.content import Content, ContentNode, DistributionRow, NodeType, histogram
from dmxlite.algorithms.forms.scorings import Estimate, Scoring, Shares, TreeForm, TreeNode
from dmxlite.algorithms.model import cluster_caption
from dmxlite.algorithms.viewer_data import NodeEstimate
from dmxlite.cases.attributes import Attribute, Attributes

_ROOT_ID = "0"


def content_of(attributes: Attributes, scorings: Sequence[Scoring]) -> Content:
    """List a root, the clusters, and the nodes of each tree that has a split."""
    nodes = [
        ContentNode(node_unique_name=_ROOT_ID, parent_unique_name=None, node_type=NodeType.MODEL)
    ]
    targets = {attribute.name: attribute for attribute in attributes if attribute.field.is_target}
    for position, scoring in enumerate(scorings):
        if scoring.finds_clusters:
            nodes += _clusters(scoring)
        elif isinstance(scoring.form, TreeForm) and len(scoring.form.nodes) > 1:
            nodes += _tree_nodes(position, scoring.form, targets[scoring.name])
    return Content.of_nodes(nodes)


def estimates_of(scorings: Sequence[Scoring]) -> dict[str, NodeEstimate]:
    """Return, by node id, the mean and variance of each tree node that predicts a number."""
    return {
        str(node_id(position, number)): NodeEstimate(_moments(node.outcome), None)
        for position, scoring in enumerate(scorings)
        if isinstance(scoring.form, TreeForm)
        for number, node in enumerate(scoring.form.nodes)
        if isinstance(node.outcome, Estimate)
    }


def node_id(tree: int, node: int) -> str | None:
    """Return the id of a tree's node, or None for -1, which is no node."""
    return None if node < 0 else f"{tree + 1}.{node}"


def cluster_id(position: int) -> str:
    """Return the node id of the cluster at this position."""
    return f"{position + 1:03}"


def _clusters(scoring: Scoring) -> Iterator[ContentNode]:
    for cluster in range(len(scoring.states)):
        support = scoring.counts[cluster + 1] if scoring.counts else 0.0
        share = support / (sum(scoring.counts) or 1)
        yield ContentNode(
            node_unique_name=cluster_id(cluster),
            parent_unique_name=_ROOT_ID,
            node_type=NodeType.CLUSTER,
            node_caption=cluster_caption(cluster),
            msolap_node_short_caption=cluster_caption(cluster),
            node_probability=share,
            marginal_probability=share,
            node_support=support,
        )


def _tree_nodes(position: int, tree: TreeForm, target: Attribute) -> Iterator[ContentNode]:
    """Yield a tree's nodes. They were read depth first, which is the order that content has."""
    parents = {
        to: number for number, node in enumerate(tree.nodes) for _, to in node.routes if to > number
    }
    root_type = NodeType.REGRESSION_TREE if target.field.is_continuous else NodeType.TREE
    for number, node in enumerate(tree.nodes):
        caption, parent = node.caption if number else "All", parents.get(number, -1)
        own_type = NodeType.INTERIOR if node.routes else NodeType.DISTRIBUTION
        yield ContentNode(
            node_unique_name=str(node_id(position, number)),
            parent_unique_name=node_id(position, parent) or _ROOT_ID,
            node_type=own_type if number else root_type,
            attribute_name=target.name,
            node_caption=caption,
            node_description=caption,
            node_probability=node.support / (tree.nodes[0].support or 1),
            marginal_probability=node.support / (tree.nodes[max(parent, 0)].support or 1),
            node_distribution=_distribution(node, target),
            node_support=node.support,
            msolap_model_column=target.column,
            msolap_node_short_caption=caption,
        )


def _distribution(node: TreeNode, target: Attribute) -> list[DistributionRow]:
    if isinstance(outcome := node.outcome, Shares):
        counts = np.array([max(0, node.support - sum(outcome.counts)), *outcome.counts])
        shares = np.array([max(0, 1 - sum(outcome.probabilities)), *outcome.probabilities])
        return histogram(target, counts, shares.round(15))
    if outcome is None:
        return []
    figures = np.array([0, node.support]), np.array([0.0, 1.0])
    return histogram(target, *figures, *_moments(outcome))


def _moments(estimate: Estimate) -> tuple[float, float]:
    variance = estimate.variance if isinstance(estimate.variance, float) else 0.0
    return estimate.sum.constant, variance
