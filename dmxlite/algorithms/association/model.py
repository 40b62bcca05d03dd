"""A trained association model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.association import rowsets
from dmxlite.algorithms.association.content import content_of
from dmxlite.algorithms.association.items import BasketReader, Items
from dmxlite.algorithms.association.itemsets import Itemsets
from dmxlite.algorithms.association.nodes import Nodes
from dmxlite.algorithms.association.ranking import Offers, Ranker, adjust
from dmxlite.algorithms.association.rules import Rules
from dmxlite.algorithms.content import Content
from dmxlite.algorithms.model import NodeSorter, Page, Predictor, RuleBook
from dmxlite.algorithms.predictions import Prediction
from dmxlite.algorithms.recommendations import Candidates, ItemRequest, Ranking, Recommendations
from dmxlite.cases.arrays import Floats, Indices, Mask
from dmxlite.cases.blocks import Block
from dmxlite.cases.sound_arrays import (
    require,
    require_counts,
    require_rising,
    require_shape,
    require_within,
)

if TYPE_CHECKING:
    from dmxlite.algorithms.scoring.forms import Baskets

_CACHED_RANKERS = 64


@dataclass(frozen=True, eq=False)
class AssociationModel(Predictor, NodeSorter, RuleBook):
    items: Items
    itemsets: Itemsets
    listed: Mask  # Per itemset. The others are there because larger ones grow from them.
    rules: Rules
    most_predicted: int  # 0 is no limit.

    def baskets(self) -> "Baskets":
        from dmxlite.algorithms.association.scoring import baskets_of

        return baskets_of(self)

    def content(self) -> Content:
        return content_of(self._nodes)

    def statistics(self) -> pa.Table:
        return rowsets.statistics(self._nodes)

    def list_rules(self, page: Page, least_probability: float, least_importance: float) -> pa.Table:
        return rowsets.list_rules(self._nodes, page, least_probability, least_importance)

    def list_itemsets(self, page: Page, least_size: int, least_support: float) -> pa.Table:
        return rowsets.list_itemsets(self._nodes, page, least_size, least_support)

    def in_node(self, block: Block, node_id: str) -> Mask:
        """A case is in an itemset or a rule if it holds all of its items."""
        inside = np.ones(len(block), dtype=np.bool_)
        for item in self._nodes.items_in(int(node_id)):
            inside &= block.states_of(int(self.items.attribute[item])) == self.items.state[item]
        return inside

    def recommend(self, block: Block, request: ItemRequest) -> Recommendations:
        table = request.table
        ranker = self._item_ranker(table.attributes_of(request.field), request.ranking)
        offsets, chosen = ranker.top(
            block,
            self._read_baskets(block),
            self.items_held(request),
            request.candidates,
            table.span[:: len(table.fields)],
        )
        offers = ranker.offers
        return Recommendations(
            offsets=offsets,
            keys=offers.choice[chosen],
            support=offers.support[chosen],
            probability=offers.probability[chosen],
            adjusted=offers.adjusted[chosen],
            node_ids=lambda: self._nodes.rule_ids(offers.rule[chosen]),
        )

    def items_held(self, request: ItemRequest) -> int:
        limits = len(request.table.keys.values), request.count, self.most_predicted or None
        return min(limit for limit in limits if limit is not None)

    def inputs_read(self, target: int) -> Indices:
        return np.intersect1d(super().inputs_read(target), self.items.attribute)

    def predict(self, block: Block, target: int) -> Prediction:
        ranker = self._state_ranker(target)
        shares = self.attributes.counts_of(target) / self.attributes.marginals.case_count
        baskets = self._read_baskets(block)
        _, chosen = ranker.top(block, baskets, len(shares), Candidates.INCLUSIVE, range(0))
        chosen = chosen.reshape(len(block), len(shares))
        probability = _as_distribution(ranker.offers.probability[chosen])
        return Prediction(
            probability=probability,
            support=ranker.offers.support[chosen],
            adjusted=adjust(probability, shares),
            node_ids=lambda: self._nodes.rule_ids(ranker.offers.rule[chosen[_best(probability)]]),
        )

    def validate(self) -> None:
        attributes, items, itemsets, rules = self.attributes, self.items, self.itemsets, self.rules
        require(self.most_predicted >= 0 and not attributes.is_continuous.any())
        require_shape((len(items),), items.attribute, items.state, items.support)
        require_within(items.attribute, len(attributes))
        require(
            ((items.state > 0) & (items.state < attributes.state_counts[items.attribute])).all()
        )
        parent, item, size = itemsets.parent, itemsets.item, itemsets.size
        require_shape((len(itemsets),), parent, item, size, itemsets.support, self.listed)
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

    @cached_property
    def _nodes(self) -> Nodes:
        return Nodes(self.attributes, self.items, self.itemsets, self.listed, self.rules)

    @cached_property
    def _read_baskets(self) -> BasketReader:
        return BasketReader(self.attributes, self.items)

    @cached_property
    def _item_ranker(self) -> Callable[[range, Ranking], Ranker]:
        return lru_cache(_CACHED_RANKERS)(self._rank_items)

    @cached_property
    def _state_ranker(self) -> Callable[[int], Ranker]:
        return lru_cache(_CACHED_RANKERS)(self._rank_states)

    def _rank_items(self, targets: range, ranking: Ranking) -> Ranker:
        """The choices are a table's keys, and `targets` has an attribute for each."""
        attributes, marginals = (
            np.arange(targets.start, targets.stop, targets.step),
            self.attributes.marginals,
        )
        key_of = np.full(len(self.attributes), -1)
        key_of[attributes] = np.arange(len(targets))
        counts = marginals.case_count - self.attributes.missing_counts[attributes]
        offers = Offers.of(self.rules, key_of[self.items.attribute], counts, marginals.case_count)
        return Ranker(self.itemsets, self.rules, offers, offers.best_first(ranking))

    def _rank_states(self, target: int) -> Ranker:
        """The choices are the target's states, left in their own order."""
        state_of = np.where(self.items.attribute == target, self.items.state, -1)
        counts, case_count = self.attributes.counts_of(target), self.attributes.marginals.case_count
        offers = Offers.of(self.rules, state_of, counts, case_count)
        return Ranker(self.itemsets, self.rules, offers, np.argsort(offers.choice, kind="stable"))


def _best(scores: Floats) -> tuple[Indices, Indices]:
    """Where each row's highest score is, Missing aside unless it is the only state."""
    first = min(1, scores.shape[1] - 1)
    return np.arange(len(scores)), scores[:, first:].argmax(axis=1) + first


def _as_distribution(scores: Floats) -> Floats:
    """Make each row sum to 1: its winner keeps its score, and the others keep their proportions.

    States take their scores from different rules, so the scores alone are no distribution.
    """
    winners = _best(scores)
    won = scores[winners]
    scores[winners] = 0
    others = scores.sum(axis=1)
    scores *= ((1 - won) / np.where(others > 0, others, 1))[:, None]
    scores[winners] = won
    return scores
