"""Ranks what might be predicted for a case, by the rules that fire for it and by popularity.

The things ranked are *choices*: a table's keys, or an attribute's states. An *offer* is one way to
score a choice, which is either a rule that predicts it or its share of the training cases.
"""

from dataclasses import dataclass

import numpy as np

from dmxlite.algorithms.association.itemsets import Baskets, Itemsets, Unsigned
from dmxlite.algorithms.association.rules import Rules
from dmxlite.algorithms.recommendations import Candidates, RankBy
from dmxlite.cases.blocks import Block
from dmxlite.common.arrays import Codes, Floats, Indices, Mask, offsets_of
from dmxlite.runtime.kernels import kernel
from dmxlite.runtime.threads import ordered_map

_MOST_CASES_PER_CALL = 2**12
_MOST_STEPS_PER_CALL = 2**28


def adjusted_probability(probability: Floats, share: Floats) -> Floats:
    """Return $ADJUSTEDPROBABILITY, which favours a choice that is likelier than in training."""
    lift = np.maximum(1, probability / np.where(share > 0, share, 1))
    return np.asarray(-np.expm1(-probability * lift))


@dataclass(frozen=True, eq=False)
class Offers:
    """All the offers: first the rules, from the most trusted, and then each choice's popularity."""

    rule: Indices  # -1 for popularity.
    choice: Indices
    support: Floats
    probability: Floats
    adjusted: Floats

    @staticmethod
    def of(rules: Rules, choice_of_item: Indices, counts: Floats, case_count: int) -> "Offers":
        """Collect the offers for some choices.

        `choice_of_item` is -1 for items that are no choice. `counts` has each choice's training
        cases.
        """
        rule = np.flatnonzero(choice_of_item[rules.right] >= 0)
        trust = rules.support[rule], rules.importance[rule], rules.probability[rule]
        rule = rule[np.lexsort([-measure for measure in trust])]
        choice = np.concatenate([choice_of_item[rules.right[rule]], np.arange(len(counts))])
        shares = counts / case_count
        probability = np.concatenate([rules.probability[rule], shares])
        return Offers(
            rule=np.concatenate([rule, np.full(len(counts), -1)]),
            choice=choice,
            support=np.concatenate([rules.support[rule], counts]),
            probability=probability,
            adjusted=adjusted_probability(probability, shares[choice]),
        )

    def best_first(self, ranking: RankBy) -> Indices:
        """Return the offers' numbers, from the highest score. Ties go in the order of choices."""
        scores = {
            RankBy.PROBABILITY: self.probability,
            RankBy.ADJUSTED: self.adjusted,
            RankBy.SUPPORT: self.support,
        }
        return np.lexsort([self.choice, -scores[ranking]])


class Ranker:
    """Gives each choice its most trusted offer that holds for a case, and lists them in `order`."""

    def __init__(self, itemsets: Itemsets, rules: Rules, offers: Offers, order: Indices) -> None:
        self.offers, self._order = offers, order
        left = rules.left[offers.rule[offers.rule >= 0]]
        needed = _with_ancestors(itemsets, left)
        tree, left = itemsets.where(needed), offsets_of(needed)[left]
        rank = np.empty_like(order)
        rank[order] = np.arange(len(order))
        self._index = (
            tree.child_offsets,
            tree.item,
            offsets_of(np.bincount(left, minlength=len(tree))),
            np.argsort(left, kind="stable"),
            offers.choice,
            rank,
            order[offers.rule[order] < 0],
        )
        self._item_count = itemsets.of_size(1).stop - 1
        self._node_count, self._rule_count = len(tree), len(left)
        self._choice_count = len(order) - len(left)

    def top(
        self, block: Block, baskets: Baskets, count: int, candidates: Candidates, keys: range
    ) -> tuple[Indices, Indices]:
        """Return the offsets and offers of each case's first `count` choices.

        A case owns choice k if it has one of the `keys.step` attributes from `keys[k]`.
        """
        count = min(count, self._choice_count)
        steps = self._node_count + len(self._order) + count * min(count, self._rule_count)
        step = max(1, min(_MOST_CASES_PER_CALL, _MOST_STEPS_PER_CALL // steps))
        owned = block.offsets, block.items, keys.start, keys.stop, keys.step
        wanted = candidates is not Candidates.INPUT_ONLY, candidates is not Candidates.EXCLUSIVE
        offsets = np.zeros(len(block) + 1, dtype=np.int64)

        def rank(first: int) -> Indices:
            lengths = offsets[first + 1 : first + 1 + step]
            ranks = np.empty(len(lengths) * count, dtype=np.int64)
            query = first, count, *baskets, *owned, *wanted
            return self._order[
                ranks[: _rank(*query, *self._index, *self._scratch(), lengths, ranks)]
            ]

        offers = np.concatenate([self._order[:0], *ordered_map(rank, range(0, len(block), step))])
        return offsets.cumsum(), offers

    def _scratch(self) -> tuple[Codes, Codes, Codes, Indices]:
        return (
            np.zeros(self._item_count, dtype=np.int32),
            np.zeros(self._choice_count, dtype=np.int32),
            np.empty(self._node_count, dtype=np.int32),
            np.empty((3, self._choice_count + 1), dtype=np.int64),
        )


def _with_ancestors(itemsets: Itemsets, numbers: Indices) -> Mask:
    """Mark some itemsets and their ancestors. Single items stay too, to keep their numbers."""
    needed = itemsets.size <= 1
    while len(numbers := numbers[~needed[numbers]]):
        needed[numbers] = True
        numbers = itemsets.parent[numbers]
    return needed


@kernel
def _rank(
    first: int,
    count: int,
    offsets: Unsigned,
    items: Unsigned,
    entry_offsets: Indices,
    entry_attributes: Codes,
    keys_start: int,
    keys_stop: int,
    keys_step: int,
    wants_absent: bool,
    wants_owned: bool,
    child_offsets: Indices,
    item_of_node: Indices,
    offer_offsets: Indices,
    offers_by_node: Indices,
    choice_of: Indices,
    rank_of: Indices,
    popular: Indices,
    item_marks: Codes,
    choice_marks: Codes,
    queue: Codes,
    scratch: Indices,
    lengths: Indices,
    ranks: Indices,
) -> int:
    """Write the ranks of some cases' best offers, and return how many were written.

    Marks hold the number of the last case to set them, so that they need no clearing.
    """
    best, met, top = scratch[0], scratch[1], scratch[2]
    written = 0
    for case in range(first, first + len(lengths)):
        # The case's own choices start from their popularity. Those not `met` are never listed.
        mark, met_count = case + 1, 0
        for entry in range(entry_offsets[case], entry_offsets[case + 1]):
            if keys_start <= entry_attributes[entry] < keys_stop:
                choice = (entry_attributes[entry] - keys_start) // keys_step
                if wants_owned and choice_marks[choice] != mark:
                    met[met_count] = choice
                    met_count += 1
                choice_marks[choice], best[choice] = mark, len(offers_by_node) + choice

        # Visit the left sides that the case holds, and keep each choice's best offer.
        queued = 0
        for entry in range(offsets[case], offsets[case + 1]):
            item_marks[items[entry]], queue[queued] = mark, items[entry] + 1
            queued += 1
        while queued:
            queued -= 1
            node = queue[queued]
            for child in range(child_offsets[node], child_offsets[node + 1]):
                queue[queued] = child
                queued += item_marks[item_of_node[child]] == mark
            for place in range(offer_offsets[node], offer_offsets[node + 1]):
                offer = offers_by_node[place]
                choice = choice_of[offer]
                if choice_marks[choice] == mark:
                    best[choice] = min(best[choice], offer)
                elif wants_absent:
                    choice_marks[choice], best[choice], met[met_count] = mark, offer, choice
                    met_count += 1

        top_count = _sort_first(met[:met_count], best, rank_of, count, top)
        # Merge those with the choices that have only their popularity.
        start, taken, place = written, 0, 0 if wants_absent else len(popular)
        for _ in range(count):
            while place < len(popular) and choice_marks[choice_of[popular[place]]] == mark:
                place += 1
            rank = rank_of[popular[place]] if place < len(popular) else len(rank_of)
            if taken < top_count and top[taken] < rank:
                rank, taken = top[taken], taken + 1
            elif place < len(popular):
                place += 1
            else:
                break
            ranks[written] = rank
            written += 1
        lengths[case - first] = written - start
    return written


@kernel
def _sort_first(met: Indices, best: Indices, rank_of: Indices, count: int, top: Indices) -> int:
    """Insert the ranks of the choices met into `top`, keeping only the first `count`."""
    kept = 0
    for choice in met:
        rank, place = rank_of[best[choice]], kept
        while place and top[place - 1] > rank:
            top[place] = top[place - 1]
            place -= 1
        top[place] = rank
        kept = min(kept + 1, count)
    return kept
