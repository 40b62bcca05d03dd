"""Recommending a table's items, of which feature selection may have left most without a tree."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.predictions import adjust
from dmxlite.algorithms.recommendations import Candidates, ItemRequest, Ranking, Recommendations
from dmxlite.algorithms.trees.tree import Tree
from dmxlite.cases.arrays import Indices, offsets_of, owners_of
from dmxlite.cases.attributes import Attributes, TableField
from dmxlite.cases.blocks import Block

# The case and the key of each nested row.
_Held: TypeAlias = tuple[Indices, Indices]


class ItemRanker:
    """Ranks *outcomes*, once: each node of an item's tree, or an item that has no tree.

    A case's recommendations are then the lowest ranks among the outcomes that it reaches.
    """

    def __init__(
        self, attributes: Attributes, trees: Mapping[int, Tree], request: ItemRequest
    ) -> None:
        targets = np.array(request.table.attributes_of(request.field), dtype=np.int64)
        has_tree = np.isin(targets, list(trees))
        self._trees = [trees[target] for target in targets[has_tree].tolist()]
        sizes = np.ones(len(targets), dtype=np.int64)
        sizes[has_tree] = [len(tree) for tree in self._trees]
        starts = offsets_of(sizes)
        self._keys, self._tree_starts = owners_of(starts), starts[:-1][has_tree].tolist()

        case_count = attributes.marginals.case_count
        absent = attributes.marginals.counts[attributes.state_offsets[targets]]
        self._support = case_count - absent[self._keys]
        shares = self._support / case_count
        self._probability, self._ids = shares.copy(), np.full(len(shares), None, dtype=object)
        for start, tree in zip(self._tree_starts, self._trees, strict=True):
            own = slice(start, start + len(tree))
            self._support[own] = tree.counts[:, 1:].sum(axis=1)
            self._probability[own] = tree.probabilities[:, 1:].sum(axis=1)
            self._ids[own] = tree.ids.to_pylist()
        self._adjusted = adjust(self._probability, shares)
        scores = {
            Ranking.PROBABILITY: self._probability,
            Ranking.ADJUSTED: self._adjusted,
            Ranking.SUPPORT: self._support,
        }
        self._by_rank = np.argsort(-scores[request.ranking], kind="stable")
        self._ranks = np.argsort(self._by_rank)
        self._plain_ranks = np.where(has_tree, len(shares), self._ranks[starts[:-1]])
        self._best_plain = np.sort(self._plain_ranks[~has_tree])
        self._columns = np.where(has_tree, has_tree.cumsum() - 1, -1)

    def rank(
        self, nodes_of: Callable[[Tree, Block], Indices], block: Block, request: ItemRequest
    ) -> Recommendations:
        count = min(len(self._columns), len(self._keys) if request.count is None else request.count)
        held = _held(block, request.table)
        reached = np.empty((len(self._trees), len(block)), dtype=np.int64)
        for column, (start, tree) in enumerate(zip(self._tree_starts, self._trees, strict=True)):
            reached[column] = self._ranks[start:].take(nodes_of(tree, block))
        pairs = np.concatenate(
            [
                self._of_trees(reached.T.copy(), held, request.candidates, count),
                self._of_others(len(block), held, request.candidates, count),
            ]
        )
        cases, ranks = np.divmod(np.sort(pairs), len(self._keys))
        lengths = np.bincount(cases, minlength=len(block))
        outcomes = self._by_rank[ranks[_positions(lengths) < count]]
        return Recommendations(
            offsets=offsets_of(np.minimum(lengths, count)),
            keys=self._keys[outcomes],
            support=self._support[outcomes],
            probability=self._probability[outcomes],
            adjusted=self._adjusted[outcomes],
            node_ids=lambda: pa.array(self._ids[outcomes], pa.string()),
        )

    def _of_trees(self, ranks: Indices, held: _Held, wanted: Candidates, count: int) -> Indices:
        """The best of [case, tree], each as the one number `case * outcome count + rank`."""
        never = len(self._keys)
        if wanted is not Candidates.INCLUSIVE:
            cases, columns = held[0], self._columns[held[1]]
            holds = np.zeros(ranks.shape, dtype=np.bool_)
            holds[cases[columns >= 0], columns[columns >= 0]] = True
            ranks[holds if wanted is Candidates.EXCLUSIVE else ~holds] = never
        best = np.sort(ranks, axis=1)[:, :count]
        return np.asarray((np.arange(len(best))[:, None] * never + best)[best < never])

    def _of_others(self, case_count: int, held: _Held, wanted: Candidates, count: int) -> Indices:
        """Likewise for the items without a tree: enough to spare those that the case holds."""
        never = len(self._keys)
        cases, ranks = held[0], self._plain_ranks[held[1]]
        own = (cases * never + ranks)[ranks < never]
        if wanted is Candidates.INPUT_ONLY:
            return np.asarray(own)
        lengths = count + np.bincount(own // never, minlength=case_count)
        lengths = np.minimum(lengths, len(self._best_plain))
        pairs = owners_of(offsets_of(lengths)) * never + self._best_plain[_positions(lengths)]
        return np.asarray(pairs if wanted is Candidates.INCLUSIVE else pairs[~np.isin(pairs, own)])


def _held(block: Block, table: TableField) -> _Held:
    inside = (block.items >= table.span.start) & (block.items < table.span.stop)
    cases, keys = (
        owners_of(block.offsets)[inside],
        (block.items[inside] - table.first) // len(table.fields),
    )
    # A row has an entry for each of its fields.
    is_first = np.diff(cases * len(table.keys.values) + keys, prepend=-1) > 0
    return cases[is_first], keys[is_first].astype(np.int64)


def _positions(lengths: Indices) -> Indices:
    """Each element's position within its list."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) - offsets[:-1].repeat(lengths)
