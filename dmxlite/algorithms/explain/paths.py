"""TreeSHAP, for any trees whose conditions are look-ups in a table.

A leaf adds to the prediction its value times a factor for each input on its path: `on` if that
input is known, where `on` is 1 if the case meets all the path's conditions on it, and otherwise
`share`, the part of the training cases that do. Input i's Shapley value in such a product is

    value * (on_i - share_i) * integral from 0 to 1 of the product over the others of f(t),

where f(t) = share + t * (on - share). That is a polynomial, so Gauss-Legendre quadrature is exact.
Leaves share their ancestors' factors, and one pass down and up a tree gives all inputs' values.
"""

from typing import NamedTuple

import numpy as np

from dmxlite.common.arrays import Codes, Floats, Indices, offsets_of
from dmxlite.runtime.kernels import kernel

# So many cases go through a tree together, in vector instructions and within a core's cache.
_TILE = 128


class Edges(NamedTuple):
    """The edge that leads to each node.

    A case follows it if `turns[first_turns + bin]` is `turn`.
    """

    parents: Indices  # -1 for a root.
    inputs: Indices  # A row of the bins.
    first_turns: Indices  # -1 for a term, which every case of its parent reaches.
    turn: Indices
    shares: Floats  # Of its parent's training cases. 0 for a term: unknown, it adds nothing.


class Terms(NamedTuple):
    """The terms of the leaves' formulas, each of which hangs below its leaf as a node.

    Node `first + k` is worth `slopes[k] * (x - centres[k])`, with x held in its limits.
    """

    first: int
    slopes: Floats
    centres: Floats
    lows: Floats
    highs: Floats
    numbers: Floats  # [input, case]; a term in NaN is 0.
    leaves: Indices  # Per case, with the factor by which the terms of that leaf alone shrink.
    shrinkages: Floats


class _Shape(NamedTuple):
    roots: Indices
    child_offsets: Indices
    children: Indices
    levels_back: Indices  # To the nearest edge above on the same input, or else to the root.
    point_counts: Indices  # Per tree.
    points: Floats  # [count, point]
    weights: Floats  # Likewise.


class Paths:
    """Some trees, arranged for working out Shapley values."""

    def __init__(self, edges: Edges, turns: Codes) -> None:
        self._edges, self._turns = edges, turns
        parents = edges.parents
        depths, levels_back = _look_back(edges)
        self._depth = int(depths.max())
        self._reaches, roots = np.ones(len(parents)), np.arange(len(parents))
        distinct = np.zeros(len(parents), dtype=np.int64)
        for depth in range(1, self._depth + 1):
            level = np.flatnonzero(depths == depth)
            self._reaches[level] = self._reaches[parents[level]] * edges.shares[level]
            distinct[level] = distinct[parents[level]] + (levels_back[level] == depth)
            roots[level] = roots[parents[level]]
        np.maximum.at(distinct, roots, distinct.copy())
        roots = np.flatnonzero(parents < 0)
        child_offsets = offsets_of(np.bincount(parents + 1, minlength=len(parents) + 1))[1:]
        children, counts = np.argsort(parents, kind="stable"), (distinct[roots] + 1) // 2
        self._shape = _Shape(
            roots, child_offsets, children, levels_back, counts, *_quadratures(int(counts.max()))
        )

    def __len__(self) -> int:
        return len(self._reaches)

    def mean(self, values: Floats) -> float:
        """Return the mean prediction on the training cases. `values` are 0 above the leaves."""
        return float((self._reaches * values).sum())

    def shapley_values(self, bins: Codes, values: Floats, terms: Terms | None = None) -> Floats:
        """Return the contributions as [input, case], as `bins` is.

        An input whose bin is -1 is never known, and gets 0.
        """
        none = np.zeros(0)
        no_leaves = np.zeros(0, np.int64)
        terms = terms or Terms(len(self), none, none, none, none, none[None], no_leaves, none)
        levels, width = self._depth + 1, min(_TILE, bins.shape[1])
        found = np.zeros(bins.shape)
        _add_trees(
            *(self._edges, self._turns, self._shape, values, terms, bins),
            np.empty((2, levels), dtype=np.int64),
            np.empty(levels),
            np.empty((levels + 1, width)),
            np.empty((2, levels, len(self._shape.points), width)),
            found,
        )
        return found


def _look_back(edges: Edges) -> tuple[Indices, Indices]:
    """Return each node's depth, and its `levels_back`."""
    parents, inputs = edges.parents, edges.inputs
    depths, levels_back = np.zeros((2, len(parents)), dtype=np.int64)
    nodes = np.flatnonzero(parents >= 0)
    above = parents[nodes]
    while len(nodes):
        depths[nodes] += 1
        is_root = parents[above] < 0
        found = nodes[(levels_back[nodes] == 0) & (is_root | (inputs[above] == inputs[nodes]))]
        levels_back[found] = depths[found]
        nodes, above = nodes[~is_root], parents[above[~is_root]]
    return depths, levels_back


def _quadratures(most: int) -> tuple[Floats, Floats]:
    """Return Gauss-Legendre points and weights on [0, 1]. Row n is exact up to degree 2n - 1."""
    points, weights = np.zeros((2, most + 1, most + 1))
    for count in range(1, most + 1):
        wide_points, wide_weights = np.polynomial.legendre.leggauss(count)
        points[count, :count], weights[count, :count] = (wide_points + 1) / 2, wide_weights / 2
    return points, weights


@kernel
def _add_trees(
    edges: Edges,
    turns: Codes,
    shape: _Shape,
    values: Floats,
    terms: Terms,
    bins: Codes,
    stack: Indices,
    shares: Floats,
    on: Floats,
    per_point: Floats,
    found: Floats,
) -> None:
    """Walk every tree depth first, and add each input's credit to `found`.

    Each level keeps the factors' `products` so far, and their `sums` over the leaves.
    """
    path, next_child = stack[0], stack[1]
    products, sums, worth = per_point[0], per_point[1], on[-1]
    shares[0], on[0], products[0] = 1, 1, 1
    for start in range(0, bins.shape[1], _TILE):
        count = min(_TILE, bins.shape[1] - start)
        for tree, root in enumerate(shape.roots):
            point_count = shape.point_counts[tree]
            level, path[0], next_child[0], sums[0] = 0, root, shape.child_offsets[root], 0
            while level or next_child[0] < shape.child_offsets[root + 1]:
                descends = next_child[level] < shape.child_offsets[path[level] + 1]
                if descends:
                    node = shape.children[next_child[level]]
                    next_child[level] += 1
                    level += 1
                    path[level], next_child[level] = node, shape.child_offsets[node]
                node = path[level]
                row, earlier = edges.inputs[node], level - shape.levels_back[node]
                before = shares[earlier]
                share = shares[level] = before * edges.shares[node]
                if descends:
                    if node < terms.first:
                        own, first = bins[row, start:], edges.first_turns[node]
                        for case in range(count):
                            turn = turns[np.uint64(first + max(own[case], 0))]
                            follows = on[earlier, case] * (turn == edges.turn[node])
                            on[level, case] = -1.0 if own[case] < 0 else follows
                            worth[case] = values[node]
                    else:
                        _price_term(terms, node, edges.parents[node], row, start, worth[:count])
                        for case in range(count):
                            on[level, case] = on[earlier, case]
                # Three kinds of case: still on the path, leaving it here, and off it already.
                # One that does not know the input has an `on` of -1, and is always of the third.
                for point in range(point_count):
                    t = shape.points[point_count, point]
                    factor, replaced = share + t * (1 - share), before + t * (1 - before)
                    if descends:
                        stays, leaves = factor / replaced, share * (1 - t) / replaced
                        off = edges.shares[node]
                        for case in range(count):
                            ratio = leaves if on[earlier, case] else off
                            ratio = stays if on[level, case] else ratio
                            ratio = off if on[level, case] < 0 else ratio
                            product = products[level - 1, point, case] * ratio
                            products[level, point, case] = product
                            sums[level, point, case] = product * worth[case]
                    else:
                        weight, credited = (
                            shape.weights[point_count, point],
                            (1 - before) / replaced,
                        )
                        stays = weight * ((1 - share) / factor - credited)
                        leaves = weight * (-1 / (1 - t) - credited)
                        credits = found[row, start:]
                        for case in range(count):
                            gain = leaves if on[earlier, case] else 0.0
                            gain = stays if on[level, case] else gain
                            gain = 0.0 if on[level, case] < 0 else gain
                            credits[case] += gain * sums[level, point, case]
                        for case in range(count):
                            sums[level - 1, point, case] += sums[level, point, case]
                level -= not descends


@kernel
def _price_term(terms: Terms, node: int, leaf: int, row: int, start: int, worth: Floats) -> None:
    """Write what one term of a formula is worth to each case of a tile."""
    term = node - terms.first
    low, high, centre = terms.lows[term], terms.highs[term], terms.centres[term]
    for case in range(len(worth)):
        value = terms.numbers[row, start + case]
        offset = 0.0 if np.isnan(value) else min(max(value, low), high) - centre
        shrinkage = terms.shrinkages[start + case] if terms.leaves[start + case] == leaf else 1.0
        worth[case] = terms.slopes[term] * offset * shrinkage
