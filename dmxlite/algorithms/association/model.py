"""A trained association model, which recommends items and predicts states from its rules."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.association import rowsets
from dmxlite.algorithms.association.content import RuleNodes, content_of
from dmxlite.algorithms.association.itemsets import BasketReader, Items, Itemsets
from dmxlite.algorithms.association.ranking import Offers, Ranker, adjusted_probability
from dmxlite.algorithms.association.rules import MinedRules, Rules
from dmxlite.algorithms.association.state_scores import StateScorer, discounts_by_case, winners
from dmxlite.algorithms.content import Content
from dmxlite.algorithms.model import NodeSorter, Predictor, RuleBook, RulePage
from dmxlite.algorithms.predictions import Prediction
from dmxlite.algorithms.recommendations import ItemRequest, RankBy, Recommendations
from dmxlite.algorithms.viewer_data import ItemLists
from dmxlite.cases.blocks import Block
from dmxlite.cases.validation import require, require_shape
from dmxlite.common.arrays import Indices, Mask

if TYPE_CHECKING:
    from dmxlite.algorithms.forms.scorings import RuleSet

_CACHED_RANKERS = 64


@dataclass(frozen=True, eq=False)
class AssociationModel(Predictor, NodeSorter, RuleBook):
    """The frequent items, itemsets and rules of the training cases."""

    items: Items
    itemsets: Itemsets
    listed: Mask  # Per itemset. The others are there because larger ones grow from them.
    rules: Rules
    most_predicted: int  # 0 is no limit.
    # By case-level attribute, if any has one: how far its chances are drawn towards its shares.
    discounts: tuple[float, ...] = ()
    # If a lone target was blank in some cases, it is predicted by the rules of the others.
    of_known_cases: MinedRules | None = None

    def baskets(self) -> "RuleSet":
        from dmxlite.algorithms.association.export import rule_set_of

        return rule_set_of(self)

    def content(self) -> Content:
        return content_of(self._nodes)

    def statistics(self) -> pa.Table:
        return rowsets.statistics(self._nodes)

    def all_rules(self) -> ItemLists:
        return self._nodes.all_rules()

    def all_itemsets(self) -> ItemLists:
        return self._nodes.all_itemsets()

    def list_rules(
        self, page: RulePage, least_probability: float, least_importance: float
    ) -> pa.Table:
        return rowsets.list_rules(self._nodes, page, least_probability, least_importance)

    def list_itemsets(self, page: RulePage, least_size: int, least_support: float) -> pa.Table:
        return rowsets.list_itemsets(self._nodes, page, least_size, least_support)

    def in_node(self, block: Block, node_id: str) -> Mask:
        """Mark the cases that hold all the items of an itemset or a rule."""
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
        items = (self.of_known_cases or self._mined).items
        return np.intersect1d(super().inputs_read(target), items.attribute)

    def predict(self, block: Block, target: int) -> Prediction:
        case_count = self.attributes.marginals.case_count
        shares = self.attributes.counts_of(target) / case_count
        probability, support, rules, breadth = self._state_scorer(target)(block)
        if self.of_known_cases:
            probability *= 1 - shares[0]
            probability[:, 0], support[:, 0] = shares[0], self.attributes.missing_counts[target]
        if target < len(self.discounts):
            discounts = discounts_by_case(self.discounts[target], breadth, case_count)
            probability += discounts[:, None] * (shares - probability)
        return Prediction(
            probability=probability,
            support=support,
            adjusted=adjusted_probability(probability, shares),
            node_ids=lambda: self._nodes.rule_ids(self._as_listed(rules[winners(probability)])),
        )

    def validate(self) -> None:
        require(self.most_predicted >= 0 and not self.attributes.is_continuous.any())
        require_shape((len(self.itemsets),), self.listed)
        require(all(0 <= discount <= 1 for discount in self.discounts))
        self._mined.validate(self.attributes)
        if self.of_known_cases:
            self.of_known_cases.validate(self.attributes)

    @cached_property
    def _mined(self) -> MinedRules:
        return MinedRules(self.items, self.itemsets, self.rules)

    @cached_property
    def _nodes(self) -> RuleNodes:
        return RuleNodes(self.attributes, self.items, self.itemsets, self.listed, self.rules)

    @cached_property
    def _read_baskets(self) -> BasketReader:
        return BasketReader(self.attributes, self.items)

    @cached_property
    def _item_ranker(self) -> Callable[[range, RankBy], Ranker]:
        return lru_cache(_CACHED_RANKERS)(self._rank_items)

    @cached_property
    def _state_scorer(self) -> Callable[[int], StateScorer]:
        return lru_cache(_CACHED_RANKERS)(self._score_states)

    def _rank_items(self, targets: range, ranking: RankBy) -> Ranker:
        """Make a ranker whose choices are a table's keys. `targets` has an attribute for each."""
        attributes, marginals = (
            np.arange(targets.start, targets.stop, targets.step),
            self.attributes.marginals,
        )
        key_of = np.full(len(self.attributes), -1)
        key_of[attributes] = np.arange(len(targets))
        counts = marginals.case_count - self.attributes.missing_counts[attributes]
        offers = Offers.of(self.rules, key_of[self.items.attribute], counts, marginals.case_count)
        return Ranker(self.itemsets, self.rules, offers, offers.best_first(ranking))

    def _score_states(self, target: int) -> StateScorer:
        counts = self.attributes.counts_of(target)
        if self.of_known_cases:
            return StateScorer(self.attributes, self.of_known_cases, target, np.r_[0, counts[1:]])
        return StateScorer(self.attributes, self._mined, target, counts)

    def _as_listed(self, rules: Indices) -> Indices:
        """Return the content's number for each rule behind a prediction, or -1 if it has none."""
        if not self.of_known_cases:
            return rules
        fired = np.unique(rules[rules >= 0])
        numbers = [self._rule_numbers.get(key, -1) for key in self.of_known_cases.signatures(fired)]
        return np.array([-1, *numbers]).take(fired.searchsorted(rules, side="right"))

    @cached_property
    def _rule_numbers(self) -> dict[tuple[object, ...], int]:
        signatures = self._mined.signatures(np.arange(len(self.rules)))
        return {signature: number for number, signature in enumerate(signatures)}
