"""The trees as `.CONTENT` lists them, depth first. A column is built only if a query reads it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import (
    NODE_COLUMNS,
    Content,
    ContentNode,
    DistributionRow,
    NodeType,
    histogram,
    join_predicates,
)
from dmxlite.algorithms.formulas import formula_rows
from dmxlite.algorithms.trees.conditions import Wording, wordings_of
from dmxlite.algorithms.trees.tree import Tree
from dmxlite.cases.attributes import Attributes
from dmxlite.common.arrays import Floats, Indices

ROOT_ID = "0"
_ROOT = ContentNode(node_unique_name=ROOT_ID, parent_unique_name=None, node_type=NodeType.MODEL)


def content_of(attributes: Attributes, trees: Sequence[Tree]) -> Content:
    """Build the content: a root, and under it each tree."""
    listings = [_Listing(attributes, tree) for tree in trees]

    def build(name: str) -> pa.Array:
        parts = [pa.array([getattr(_ROOT, name.lower())], NODE_COLUMNS[name])]
        for listing in listings:
            values = pa.array(_COLUMNS[name](listing), NODE_COLUMNS[name])
            parts.append(values.take(listing.depth_first))
        return pa.concat_arrays(parts)

    def distributions(positions: Indices) -> pa.Array:
        rows: list[list[DistributionRow]] = [[]] if 0 in positions[:1] else []
        for listing, (start, stop) in zip(listings, pairwise(firsts), strict=True):
            own = positions[slice(*positions.searchsorted([start, stop]))] - start
            if len(own):
                rows += map(listing.distribution, listing.depth_first.to_numpy()[own].tolist())
        return pa.array(rows, NODE_COLUMNS["NODE_DISTRIBUTION"])

    firsts = list(accumulate(map(len, trees), initial=1))
    return Content(
        firsts[-1],
        {name: partial(build, name) for name in NODE_COLUMNS},
        {"NODE_DISTRIBUTION": distributions},
    )


@dataclass(frozen=True)
class _Listing:
    """One tree's columns, in the order of its node numbers."""

    attributes: Attributes
    tree: Tree

    @cached_property
    def depth_first(self) -> pa.Array:
        return pa.array(self.tree.depth_first())

    @cached_property
    def supports(self) -> Floats:
        return np.asarray(self.tree.counts.sum(axis=1))

    @cached_property
    def wordings(self) -> list[Wording]:
        wordings = [Wording("All", ())]
        for node in np.flatnonzero(self.tree.inputs >= 0).tolist():
            wordings += wordings_of(self.attributes, self.tree, node)
        return wordings

    def paths(self, step: Callable[[Wording], tuple[str, ...]]) -> list[tuple[str, ...]]:
        """Return for each node what `step` gives for every condition on the way to it."""
        paths: list[tuple[str, ...]] = [()]
        for parent, wording in zip(self.tree.parents[1:], self.wordings[1:], strict=True):
            paths.append(paths[parent] + step(wording))
        return paths

    def captions(self) -> list[str]:
        return [wording.caption for wording in self.wordings]

    def descriptions(self) -> list[str]:
        return [" and ".join(path) or "All" for path in self.paths(lambda step: (step.caption,))]

    def rules(self) -> list[str]:
        return [join_predicates(path) for path in self.paths(lambda step: step.predicates)]

    def parent_ids(self) -> list[str]:
        return [ROOT_ID, *self.tree.ids.take(self.tree.parents[1:]).to_pylist()]

    def types(self) -> list[int]:
        root = NodeType.REGRESSION_TREE if self.tree.formulas else NodeType.TREE
        below = np.where(self.tree.inputs[1:] < 0, NodeType.DISTRIBUTION, NodeType.INTERIOR)
        return [root, *below.tolist()]

    def distribution(self, node: int) -> list[DistributionRow]:
        tree = self.tree
        states = tree.counts[node], tree.probabilities[node]
        if not tree.formulas:
            return histogram(self.attributes[tree.target], *states)
        return formula_rows(self.attributes, tree.target, tree.formulas[node], *states)


_COLUMNS: dict[str, Callable[[_Listing], Any]] = {
    "NODE_UNIQUE_NAME": lambda listing: listing.tree.ids,
    "PARENT_UNIQUE_NAME": _Listing.parent_ids,
    "NODE_TYPE": _Listing.types,
    "ATTRIBUTE_NAME": lambda listing: (
        [listing.attributes[listing.tree.target].name] * len(listing.tree)
    ),
    "NODE_CAPTION": _Listing.captions,
    "NODE_DESCRIPTION": _Listing.descriptions,
    "NODE_RULE": _Listing.rules,
    "MARGINAL_RULE": lambda listing: [
        join_predicates(step.predicates) for step in listing.wordings
    ],
    "NODE_PROBABILITY": lambda listing: listing.supports / listing.supports[0],
    "MARGINAL_PROBABILITY": lambda listing: (
        listing.supports / listing.supports[listing.tree.parents.clip(0)]
    ),
    "NODE_DISTRIBUTION": lambda listing: list(map(listing.distribution, range(len(listing.tree)))),
    "NODE_SUPPORT": lambda listing: listing.supports,
    "MSOLAP_MODEL_COLUMN": lambda listing: (
        [listing.attributes[listing.tree.target].column] * len(listing.tree)
    ),
    "MSOLAP_NODE_SCORE": lambda listing: listing.tree.gains,
    "MSOLAP_NODE_SHORT_CAPTION": _Listing.captions,
}
