"""The trees in a model's content.

A model's content, node by node. What a viewer can show follows from the node types.
"""

from functools import cached_property
from typing import TypeVar

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import DistributionRow, NodeType
from dmxlite.algorithms.model import Model
from dmxlite.cases.attributes import Attribute
from dmxlite.catalog.content import ContentColumns
from dmxlite.catalog.objects import MiningModel
from dmxlite.common.arrays import Indices

TREE_TYPES = NodeType.TREE, NodeType.REGRESSION_TREE, NodeType.TIME_SERIES_TREE
_Capability = TypeVar("_Capability", bound=Model)


class ContentNodes(ContentColumns):
    """Nodes are known by their positions in the content."""

    def __init__(self, model: MiningModel, trained: Model) -> None:
        super().__init__(model, trained)
        self.model = model
        self.trained = trained

    def trained_as(self, capability: type[_Capability]) -> _Capability:
        """Return the trained model as one with a capability that its node types imply."""
        assert isinstance(self.trained, capability)
        return self.trained

    @cached_property
    def types(self) -> Indices:
        return np.asarray(self.column("NODE_TYPE").to_numpy())

    def of_type(self, *types: NodeType) -> list[int]:
        return [int(node) for node in np.flatnonzero(np.isin(self.types, types))]

    def id(self, node: int) -> str:
        return self.text("NODE_UNIQUE_NAME", node)

    def caption(self, node: int) -> str:
        return self.text("NODE_CAPTION", node)

    def attribute_name(self, node: int) -> str:
        return self.text("ATTRIBUTE_NAME", node)

    def support(self, node: int) -> float:
        return self.number("NODE_SUPPORT", node)

    def text(self, column: str, node: int) -> str:
        return str(self.column(column)[node].as_py())

    def number(self, column: str, node: int) -> float:
        return float(self.column(column)[node].as_py())

    def distribution(self, node: int, most_rows: int | None = None) -> list[DistributionRow]:
        rows = self.column("NODE_DISTRIBUTION")[node].values[:most_rows]
        return list(map(DistributionRow, *(field.to_pylist() for field in rows.flatten())))

    @cached_property
    def depths(self) -> Indices:
        """The root's is 0."""
        depths, ancestors = np.zeros(len(self.parents), dtype=np.int64), self.parents
        while (has_one := ancestors >= 0).any():
            depths += has_one
            ancestors = np.where(has_one, self.parents[ancestors], -1)
        return depths

    @cached_property
    def attributes(self) -> dict[str, Attribute]:
        return {attribute.name: attribute for attribute in self.trained.attributes}


def tree_of_node(content: ContentNodes) -> Indices:
    """Each node's ancestor just under the root, or itself. Content is listed depth first."""
    nodes = np.arange(len(content.parents))
    return np.maximum.accumulate(np.where(content.parents == 0, nodes, 0))


def tree_depths(content: ContentNodes) -> pa.Table:
    trees = pa.array(content.of_type(*TREE_TYPES), pa.int64())
    depths = np.zeros(len(content.parents), dtype=np.int64)
    np.maximum.at(depths, tree_of_node(content), content.depths)
    names = {name: content.column(name) for name in ("ATTRIBUTE_NAME", "NODE_UNIQUE_NAME")}
    return pa.table({**names, "TREE_DEPTH": depths}).take(trees)
