"""A finished tree, as arrays over its nodes. The root is node 0, and siblings are neighbours."""

import math
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.formulas import Formula
from dmxlite.common.arrays import Floats, Indices, Mask, offsets_of, owners_of


@dataclass(frozen=True, eq=False, kw_only=True)
class Formulas:
    """A `Formula` per node, packed: node n has the terms `offsets[n]` to `offsets[n + 1]`."""

    offsets: Indices
    mean: Floats
    variance: Floats
    residual_variance: Floats
    regressors: Indices
    coefficients: Floats
    gains: Floats
    means: Floats
    variances: Floats
    # Each node's estimate is held between `low` and `high`, and each term's regressor likewise.
    low: Floats
    high: Floats
    lows: Floats
    highs: Floats
    # A case's variance gains this share of the square of what the terms add to its node's mean.
    growth: float = 0.0

    @staticmethod
    def of(formulas: list[Formula], limits: list[Floats]) -> "Formulas":
        """Pack the nodes' formulas. `limits` has [low or high, regressor or estimate] for each.

        The estimate's limits come last.
        """
        packed = {
            each.name: np.hstack([getattr(formula, each.name) for formula in formulas])
            for each in fields(Formula)
        }
        lengths = np.array([len(formula.regressors) for formula in formulas])
        packed["low"], packed["high"] = np.stack([own[:, -1] for own in limits], axis=1)
        packed["lows"], packed["highs"] = np.hstack([own[:, :-1] for own in limits])
        return Formulas(offsets=offsets_of(lengths), growth=0.0, **packed)

    def __getitem__(self, node: int) -> Formula:
        terms = slice(self.offsets[node], self.offsets[node + 1])
        return Formula(
            mean=float(self.mean[node]),
            variance=float(self.variance[node]),
            residual_variance=float(self.residual_variance[node]),
            regressors=self.regressors[terms],
            coefficients=self.coefficients[terms],
            gains=self.gains[terms],
            means=self.means[terms],
            variances=self.variances[terms],
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Tree:
    """The decision tree for one target."""

    target: int
    child_offsets: Indices  # Node n has the children `child_offsets[n]` to `child_offsets[n + 1]`.
    inputs: Indices  # The attribute that a node splits on; -1 for a leaf.
    gains: Floats
    # What leads to a node: its state, or the low end of its range. These rise among siblings, and
    # a last one may have NaN: Missing for a continuous input, any other state for a discrete one.
    bounds: Floats
    defaults: Indices  # The child for a value that no bound claims.
    has_missing: Mask  # Whether any of the node's training cases lack the input that it splits on.
    counts: Floats  # [node, state of the target]
    probabilities: Floats  # Likewise.
    formulas: Formulas | None

    def __len__(self) -> int:
        return len(self.inputs)

    def children(self, node: int) -> range:
        """Return the numbers of a node's children. A leaf has none."""
        return range(self.child_offsets[node], self.child_offsets[node + 1])

    def depth_first(self) -> list[int]:
        """Return the nodes' numbers in the order that the content lists them."""
        order, stack = [], [0]
        while stack:
            order.append(stack.pop())
            stack += reversed(self.children(order[-1]))
        return order

    @cached_property
    def greatest_shift(self) -> float:
        """A bound on how far any training value of a continuous target lies from their mean."""
        assert self.formulas
        return math.sqrt(self.counts[0, 1]) * math.sqrt(self.formulas.variance[0])

    @cached_property
    def parents(self) -> Indices:
        """Each node's parent; -1 for the root."""
        return np.concatenate([[-1], owners_of(self.child_offsets)])

    @cached_property
    def ids(self) -> pa.Array:
        """Each node's id in the content.

        A child adds two hex digits to its parent's id, or more if it has over 255 siblings.
        Siblings' ids are equally long, so a node's id starts with those of its ancestors alone.
        """
        ids = [f"0{self.target:08x}"]
        for node, count in enumerate(np.diff(self.child_offsets).tolist()):
            digits = 2 * math.ceil((count - 1).bit_length() / 8)
            ids += [f"{ids[node]}{child:0{digits}x}" for child in range(count)]
        return pa.array(ids, pa.string())
