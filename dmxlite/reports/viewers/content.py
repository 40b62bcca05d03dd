"""A model's content, node by node. Its node types decide which viewers it has."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import DistributionRow, NodeType
from dmxlite.algorithms.model import Model
from dmxlite.cases.attributes import Attribute
from dmxlite.cases.fitting import Sample
from dmxlite.cases.schema import DataType
from dmxlite.catalog.content import ContentColumns
from dmxlite.catalog.objects import MiningModel
from dmxlite.common.arrays import Indices

TREE_TYPES = NodeType.TREE, NodeType.REGRESSION_TREE, NodeType.TIME_SERIES_TREE
_Capability = TypeVar("_Capability", bound=Model)


class ContentNodes(ContentColumns):
    """A trained model with its content. A node is known by its position in the content."""

    def __init__(
        self,
        model: MiningModel,
        trained: Model,
        training: Callable[[], Sample | None] = lambda: None,
    ) -> None:
        """`training` gives the cases that the model learnt from, if they are still held."""
        super().__init__(model, trained)
        self.model = model
        self.trained = trained
        self.training = training

    def trained_as(self, capability: type[_Capability]) -> _Capability:
        """Return the trained model as one with a capability that its node types imply."""
        assert isinstance(self.trained, capability)
        return self.trained

    @cached_property
    def types(self) -> Indices:
        return np.asarray(self.column("NODE_TYPE").to_numpy())

    def of_type(self, *types: NodeType) -> list[int]:
        """Return the nodes that have any of these types, in order."""
        return [int(node) for node in np.flatnonzero(np.isin(self.types, types))]

    def id(self, node: int) -> str:
        return self.text("NODE_UNIQUE_NAME", node)

    def caption(self, node: int) -> str:
        return self.text("NODE_CAPTION", node)

    def attribute_name(self, node: int) -> str:
        return self.text("ATTRIBUTE_NAME", node)

    def attribute(self, node: int) -> Attribute:
        """Return the attribute that a node is about."""
        return self.attributes[self.attribute_name(node)]

    def support(self, node: int) -> float:
        return self.number("NODE_SUPPORT", node)

    def text(self, column: str, node: int) -> str:
        return str(self.column(column)[node].as_py())

    def number(self, column: str, node: int) -> float:
        return float(self.column(column)[node].as_py())

    def distribution(self, node: int, most_rows: int | None = None) -> list[DistributionRow]:
        """Return a node's NODE_DISTRIBUTION, or its first `most_rows` rows."""
        rows = self.column("NODE_DISTRIBUTION")[node].values[:most_rows]
        return list(map(DistributionRow, *(field.to_pylist() for field in rows.flatten())))

    @cached_property
    def depths(self) -> Indices:
        """How far each node is below the root, whose own depth is 0."""
        depths, ancestors = np.zeros(len(self.parents), dtype=np.int64), self.parents
        while (has_one := ancestors >= 0).any():
            depths += has_one
            ancestors = np.where(has_one, self.parents[ancestors], -1)
        return depths

    @cached_property
    def attributes(self) -> dict[str, Attribute]:
        """The model's attributes, by name."""
        return {attribute.name: attribute for attribute in self.trained.attributes}

    @cached_property
    def mean_dates(self) -> dict[str, float]:
        """The mean day of each continuous attribute that is a date, by name."""
        means = self.trained.attributes.marginals.means
        return {
            name: float(np.floor(means[attribute.index]))
            for name, attribute in self.attributes.items()
            if attribute.field.is_continuous and attribute.field.coding.data_type is DataType.DATE
        }

    def commonest_first(self, indices: Sequence[int] | Indices) -> Indices:
        """Return an order for attributes: the case's own as they are, then items by their cases."""
        attributes, chosen = self.trained.attributes, np.asarray(indices, dtype=np.int64)
        is_item, absences = chosen >= attributes.dense_count, np.full(len(chosen), -1.0)
        absences[is_item] = attributes.missing_counts[chosen[is_item]]
        return np.argsort(absences, kind="stable")

    def by_commonness(self, *types: NodeType) -> list[int]:
        """Return the nodes of these types, with those about the commonest items first."""
        nodes = self.of_type(*types)
        if not self.trained.attributes.tables:
            return nodes
        order = self.commonest_first([self.attribute(node).index for node in nodes])
        return [nodes[place] for place in order]


def tree_of_node(content: ContentNodes) -> Indices:
    """Return each node's ancestor just under the root, or the node itself if it is there.

    This relies on the content being listed depth first.
    """
    nodes = np.arange(len(content.parents))
    return np.maximum.accumulate(np.where(content.parents == 0, nodes, 0))


def tree_depths(content: ContentNodes) -> pa.Table:
    """List each tree's target, root and number of levels."""
    trees = pa.array(content.of_type(*TREE_TYPES), pa.int64())
    depths = np.zeros(len(content.parents), dtype=np.int64)
    np.maximum.at(depths, tree_of_node(content), content.depths)
    names = {name: content.column(name) for name in ("ATTRIBUTE_NAME", "NODE_UNIQUE_NAME")}
    return pa.table({**names, "TREE_DEPTH": depths}).take(trees)
