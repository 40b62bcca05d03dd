"""A mining model's content as columns, for queries and viewers to read.

The algorithm gives the nodes. This adds the model's name, the captions that UPDATE changed, and
the columns that follow from others.
"""

from collections.abc import Callable, Mapping
from functools import cache, cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.algorithms.model import Clusterer, Model
from dmxlite.catalog.objects import MiningModel
from dmxlite.common.arrays import Indices, Mask

CATALOG_NAME = "dmxlite"


class ContentColumns:
    """A model's content as Arrow columns, each built when `column(name)` first asks for it."""

    def __init__(self, model: MiningModel, trained: Model) -> None:
        content = trained.content()
        self.node_count = content.node_count
        self._has_clusters = isinstance(trained, Clusterer)
        self._builders: Mapping[str, Callable[[], pa.Array]] = {
            **content.columns,
            "MODEL_CATALOG": lambda: pa.repeat(CATALOG_NAME, self.node_count),
            "MODEL_SCHEMA": lambda: pa.nulls(self.node_count, pa.string()),
            "MODEL_NAME": lambda: pa.repeat(model.name, self.node_count),
            "NODE_NAME": lambda: self.column("NODE_UNIQUE_NAME"),
            "NODE_CAPTION": lambda: self._captions(
                content.columns["NODE_CAPTION"](), model.captions
            ),
            "NODE_GUID": lambda: pa.nulls(self.node_count, pa.string()),
            "CHILDREN_CARDINALITY": self._child_counts,
        }
        # Builders of costly columns for some nodes alone, given their rising positions.
        self.of_some = {
            name: build
            for name, build in content.of_some.items()
            if not (name == "NODE_CAPTION" and model.captions)
        }
        self.column = cache(lambda name: self._builders[name]())

    def find(self, node_id: str) -> int | None:
        """Return the position of the node with this id, in any letter case, or None.

        A clustering model's ids are numbers, so leading zeros do not count in them.
        """
        ids, wanted = pc.utf8_lower(self.column("NODE_UNIQUE_NAME")), node_id.lower()
        if self._has_clusters and wanted.isdecimal():
            ids, wanted = pc.utf8_ltrim(ids, "0"), wanted.lstrip("0")
        position = pc.index(ids, wanted).as_py()
        return None if position < 0 else int(position)

    def descendants(self, position: int) -> Mask:
        """Mark the nodes below this one, at any depth."""
        below = np.zeros(self.node_count, dtype=np.bool_)
        generation = self.parents == position
        while generation.any():
            below |= generation
            generation = generation[self.parents] & (self.parents >= 0)
        return below

    @cached_property
    def parents(self) -> Indices:
        """Each node's parent's position; -1 for the root."""
        found = pc.index_in(self.column("PARENT_UNIQUE_NAME"), self.column("NODE_UNIQUE_NAME"))
        return np.asarray(found.fill_null(-1).to_numpy(), dtype=np.int64)

    def _captions(self, original: pa.Array, changed: Mapping[str, str]) -> pa.Array:
        if not changed:
            return original
        positions = pc.index_in(self.column("NODE_UNIQUE_NAME"), pa.array(list(changed)))
        return pc.coalesce(pa.array(list(changed.values())).take(positions), original)

    def _child_counts(self) -> pa.Array:
        return pa.array(np.bincount(self.parents[self.parents >= 0], minlength=self.node_count))
