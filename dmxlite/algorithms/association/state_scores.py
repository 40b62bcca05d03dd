"""Predicts the state of one attribute from the rules that fire."""

from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.association.itemsets import BasketReader
from dmxlite.algorithms.association.ranking import Offers, Ranker
from dmxlite.algorithms.association.rules import MinedRules
from dmxlite.algorithms.recommendations import Candidates
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block
from dmxlite.common.arrays import Floats, Indices, offsets_of


class StateScores(NamedTuple):
    """What the rules say of each state of a target, for some cases."""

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
    """Scale a target's discount by how wide each case's choice of rules was.

    The best of few rules owes less to luck. Even so, one case's chance is left to the other states.
    """
    return np.maximum(discount * breadth, min(discount, 1 / (case_count + 1)))


def winners(scores: Floats) -> tuple[Indices, Indices]:
    """Locate each row's highest score. Missing wins only if it is the only state."""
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
