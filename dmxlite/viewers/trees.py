"""The trees in a model's content."""

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import NodeType
from dmxlite.cases.arrays import Indices
from dmxlite.viewers.listing import ContentNodes

TREE_TYPES = NodeType.TREE, NodeType.REGRESSION_TREE, NodeType.TIME_SERIES_TREE


def tree_of_node(listing: ContentNodes) -> Indices:
    """Each node's ancestor just under the root, or itself. Content is listed depth first."""
    nodes = np.arange(len(listing.parents))
    return np.maximum.accumulate(np.where(listing.parents == 0, nodes, 0))


def tree_depths(listing: ContentNodes) -> pa.Table:
    trees = pa.array(listing.of_type(*TREE_TYPES), pa.int64())
    depths = np.zeros(len(listing.parents), dtype=np.int64)
    np.maximum.at(depths, tree_of_node(listing), listing.depths)
    names = {name: listing.column(name) for name in ("ATTRIBUTE_NAME", "NODE_UNIQUE_NAME")}
    return pa.table({**names, "TREE_DEPTH": depths}).take(trees)
