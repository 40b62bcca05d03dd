"""Predicting the state of one attribute from the rules that fire."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.association.itemsets import BasketReader, Items, Itemsets, Rules
from dmxlite.algorithms.association.ranking import Offers, Ranker
from dmxlite.algorithms.recommendations import Candidates
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block
from dmxlite.cases.validation import (
    require,
    require_counts,
    require_rising,
    require_shape,
    require_within,
)
from dmxlite.common.arrays import Floats, Indices, offsets_of


@dataclass(frozen=True, eq=False)
class MinedRules:
    """The rules of some cases, with the items and itemsets that their numbers refer to."""

    items: Items
    itemsets: Itemsets
    rules: Rules

    def signatures(self, rules: Indices) -> list[tuple[object, ...]]:
        """What tells a rule from others, whichever cases it was mined from."""
        states = list(zip(self.items.attribute.tolist(), self.items.state.tolist(), strict=True))
        offsets, members = self.itemsets.members(self.rules.left[rules])
        lefts = (members[start:stop].tolist() for start, stop in pairwise(offsets.tolist()))
        return [
            (states[right], *sorted(states[item] for item in left))
            for left, right in zip(lefts, self.rules.right[rules].tolist(), strict=True)
        ]

    def validate(self, attributes: Attributes) -> None:
        items, itemsets, rules = self.items, self.itemsets, self.rules
        require_shape((len(items),), items.attribute, items.state, items.support)
        require_within(items.attribute, len(attributes))
        require(
            ((items.state > 0) & (items.state < attributes.state_counts[items.attribute])).all()
        )
        parent, item, size = itemsets.parent, itemsets.item, itemsets.size
        require_shape((len(itemsets),), parent, item, size, itemsets.support)
        require((parent[0], item[0], size[0]) == (-1, -1, 0))
        require_within(parent[1:], len(itemsets))
        require_within(item[1:], len(items))
        require((size[1:] == size[parent[1:]] + 1).all() and (size == 1).sum() == len(items))
        require_rising(parent[1:] * len(items) + item[1:], len(itemsets) * len(items))
        require((parent < np.arange(len(parent))).all())
        require_shape((len(rules),), rules.left, rules.right, rules.support, rules.importance)
        require_counts((len(rules),), rules.probability)
        require_within(rules.left, len(itemsets), start=1)
        require_within(rules.right, len(items))


class StateScores(NamedTuple):
    probability: Floats  # [case, state], Missing first.
    support: Floats  # Likewise.
    rule: Indices  # Likewise; -1 where none fired.
    # Per case, how wide its choice of rules was: 0 with one input item, 1 with the usual number.
    breadth: Floats


class StateScorer:
    """Gives each state its most probable firing rule, or else its share of `counts`."""

    def __init__(
        self, attributes: Attributes, mined: MinedRules, target: int, counts: Floats
    ) -> None:
        state_of = np.where(mined.items.attribute == target, mined.items.state, -1)
        offers = Offers.of(mined.rules, state_of, counts, int(counts.sum()))
        order = np.argsort(offers.choice, kind="stable")
        self._ranker = Ranker(mined.itemsets, mined.rules, offers, order)
        self._read_baskets = BasketReader(attributes, mined.items)
        self._state_count = len(counts)
        self._is_input = attributes.inputs_for(target)[mined.items.attribute]
        self._usual_items = mined.items.support[self._is_input].sum() / counts.sum()

    def __call__(self, block: Block) -> StateScores:
        baskets, offers = self._read_baskets(block), self._ranker.offers
        _, chosen = self._ranker.top(
            block, baskets, self._state_count, Candidates.INCLUSIVE, range(0)
        )
        chosen = chosen.reshape(len(block), self._state_count)
        probability = _as_distribution(offers.probability[chosen])
        breadth = np.ones(len(block))
        if self._usual_items > 1:
            item_counts = np.diff(offsets_of(self._is_input[baskets.items])[baskets.offsets])
            breadth = np.log(item_counts.clip(1, self._usual_items)) / np.log(self._usual_items)
        return StateScores(probability, offers.support[chosen], offers.rule[chosen], breadth)


def discounts_by_case(discount: float, breadth: Floats, case_count: int) -> Floats:
    """The best of few rules owes less to luck. Even so, one case's chance is left to the others."""
    return np.maximum(discount * breadth, min(discount, 1 / (case_count + 1)))


def winners(scores: Floats) -> tuple[Indices, Indices]:
    """Where each row's highest score is, Missing aside unless it is the only state."""
    first = min(1, scores.shape[1] - 1)
    return np.arange(len(scores)), scores[:, first:].argmax(axis=1) + first


def _as_distribution(scores: Floats) -> Floats:
    """Make each row sum to 1: its winner keeps its score, and the others keep their proportions.

    States take their scores from different rules, so the scores alone are no distribution.
    """
    best = winners(scores)
    won = scores[best]
    scores[best] = 0
    others = scores.sum(axis=1)
    scores *= ((1 - won) / np.where(others > 0, others, 1))[:, None]
    scores[best] = won
    return scores
