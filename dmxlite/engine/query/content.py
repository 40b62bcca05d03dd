"""A model's content as a frame."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.algorithms.content import NODE_COLUMNS
from dmxlite.algorithms.model import Model
from dmxlite.catalog.objects import MiningModel
from dmxlite.common.arrays import Indices, Mask
from dmxlite.engine.evaluator.frames import Deferred, Frame, Value
from dmxlite.engine.evaluator.values import TableType, from_arrow

CATALOG_NAME = "dmxlite"
CONTENT = TableType.of_arrow(
    [
        pa.field(name, NODE_COLUMNS.get(name, pa.int64() if "CARDINALITY" in name else pa.string()))
        for name in """
        MODEL_CATALOG MODEL_SCHEMA MODEL_NAME ATTRIBUTE_NAME NODE_NAME NODE_UNIQUE_NAME
        NODE_TYPE NODE_GUID NODE_CAPTION CHILDREN_CARDINALITY PARENT_UNIQUE_NAME
        NODE_DESCRIPTION NODE_RULE MARGINAL_RULE NODE_PROBABILITY MARGINAL_PROBABILITY
        NODE_DISTRIBUTION NODE_SUPPORT MSOLAP_MODEL_COLUMN MSOLAP_NODE_SCORE
        MSOLAP_NODE_SHORT_CAPTION
        """.split()
    ]
)


class ContentColumns:
    """A model's content with the columns that follow from it, for one query."""

    def __init__(self, model: MiningModel, trained: Model) -> None:
        content = trained.content()
        self._count = content.node_count
        self._builders: Mapping[str, Callable[[], pa.Array]] = {
            **content.columns,
            "MODEL_CATALOG": lambda: pa.repeat(CATALOG_NAME, self._count),
            "MODEL_SCHEMA": lambda: pa.nulls(self._count, pa.string()),
            "MODEL_NAME": lambda: pa.repeat(model.name, self._count),
            "NODE_NAME": lambda: self.column("NODE_UNIQUE_NAME"),
            "NODE_CAPTION": lambda: self._captions(
                content.columns["NODE_CAPTION"](), model.captions
            ),
            "NODE_GUID": lambda: pa.nulls(self._count, pa.string()),
            "CHILDREN_CARDINALITY": self._child_counts,
        }
        self._of_some = {
            name: build
            for name, build in content.of_some.items()
            if not (name == "NODE_CAPTION" and model.captions)
        }
        self.column = cache(lambda name: self._builders[name]())

    @property
    def frame(self) -> Frame:
        return Frame.of(self._count, self._value)

    def find(self, node_id: str) -> int | None:
        position = pc.index(pc.utf8_lower(self.column("NODE_UNIQUE_NAME")), node_id.lower()).as_py()
        return None if position < 0 else int(position)

    def descendants(self, position: int) -> Mask:
        below = np.zeros(self._count, dtype=np.bool_)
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

    def _value(self, position: int) -> Value:
        heading = CONTENT.columns[position]
        everything = cache(lambda: from_arrow(self.column(heading.name), heading))
        if not (build := self._of_some.get(heading.name)):
            return everything()

        def take(rows: Indices) -> Value:
            if (rows[1:] > rows[:-1]).all():
                return from_arrow(build(rows), heading)
            nodes, places = np.unique(rows, return_inverse=True)
            return take(nodes).take(places)

        return Deferred(everything, take)

    def _captions(self, original: pa.Array, changed: Mapping[str, str]) -> pa.Array:
        if not changed:
            return original
        positions = pc.index_in(self.column("NODE_UNIQUE_NAME"), pa.array(list(changed)))
        return pc.coalesce(pa.array(list(changed.values())).take(positions), original)

    def _child_counts(self) -> pa.Array:
        return pa.array(np.bincount(self.parents[self.parents >= 0], minlength=self._count))
