"""Trains an association model, and says in a notice why it has no itemsets or no rules."""

import numpy as np

from dmxlite.algorithms.association.declaration import AssociationParameters
from dmxlite.algorithms.association.discounts import (
    cases_with_known_target,
    find_discounts,
    mine_rules,
)
from dmxlite.algorithms.association.itemsets import Items
from dmxlite.algorithms.association.mining import ItemsetCap, ItemsetLimits, mine
from dmxlite.algorithms.association.model import AssociationModel
from dmxlite.algorithms.association.rules import MinedRules, RuleFinder, Rules
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Cases
from dmxlite.common.arrays import Indices
from dmxlite.errors import bracket, counted
from dmxlite.runtime.monitor import Monitor

_DEFAULT_LIMITS = (
    AssociationParameters().minimum_support,
    AssociationParameters().minimum_probability,
)
_FEW_ITEMS = 0.1  # Of a table's.


def train(cases: Cases, parameters: AssociationParameters, monitor: Monitor) -> AssociationModel:
    """Mine the itemsets, split them into rules, and find the case-level targets' discounts."""
    limits = ItemsetLimits.of(parameters, len(cases))
    cap = ItemsetCap(limits)
    items, itemsets = mine(cases, cap, monitor)
    finder = RuleFinder(cases.attributes, items, itemsets, limits.listed(itemsets))
    likely = finder.find(parameters.minimum_probability, monitor)
    rules = likely.where(likely.importance >= parameters.minimum_importance)
    advice = "raise MAXIMUM_ITEMSET_COUNT" if cap.was_reached else "lower MINIMUM_SUPPORT"
    if not finder.listed.any():
        monitor.notice(
            f"no itemsets or rules: {_why_no_itemsets(finder, limits, advice)}", loss=None
        )
    elif not len(rules) and _has_lone_items(cases, monitor):
        monitor.notice(
            "no rules: no case holds more than one item; "
            "is the case's KEY that of a basket, and not of one of its lines?",
            loss=None,
        )
    elif not len(rules):
        monitor.notice(
            f"no rules: {_why_no_rules(finder, likely, limits, advice, monitor)}", loss=None
        )
    elif (parameters.minimum_support, parameters.minimum_probability) == _DEFAULT_LIMITS:
        _note_narrow_rules(cases.attributes, items.attribute[rules.right], monitor)
    known = cases_with_known_target(cases, monitor)
    of_known = mine_rules(known, parameters, len(known), monitor) if known else None
    predicting = of_known or MinedRules(items, itemsets, rules)
    return AssociationModel(
        attributes=cases.attributes,
        items=items,
        itemsets=itemsets,
        listed=finder.listed,
        rules=rules,
        most_predicted=parameters.optimized_prediction_count,
        discounts=find_discounts(known or cases, predicting, parameters, monitor),
        of_known_cases=of_known,
    )


def _note_narrow_rules(attributes: Attributes, predicted: Indices, monitor: Monitor) -> None:
    """Say if rules lead to so few of a table's items that it is recommended by popularity."""
    for table in attributes.tables:
        inside = predicted[(predicted >= table.span.start) & (predicted < table.span.stop)]
        reached = len(np.unique((inside - table.first) // len(table.fields)))
        if 0 < reached < _FEW_ITEMS * len(table.keys.values):
            monitor.notice(
                f"rules lead to only {reached:,} of the {len(table.keys.values):,} items of "
                f"{bracket(table.name)}, so recommendations are mostly the best sellers; "
                "try MINIMUM_SUPPORT = 10 and MINIMUM_PROBABILITY = 0.01",
                loss=None,
            )


def _has_lone_items(cases: Cases, monitor: Monitor) -> bool:
    """Whether the model has only nested attributes, and no case has more than one of them."""
    if cases.attributes.dense_count:
        return False
    sizes = cases.map(lambda block: np.diff(block.offsets).max(), monitor, "sizing the baskets")
    return bool(max(sizes) <= 1)


def _why_no_itemsets(finder: RuleFinder, limits: ItemsetLimits, advice: str) -> str:
    itemsets = finder.itemsets
    if not len(finder.items):
        supports = Items.frequent(finder.attributes, 1).support
        if not len(supports):
            return "the training cases hold no items"
        return (
            f"the commonest item is in {counted(int(supports[0]), 'case')} and an itemset needs "
            f"{limits.least_support:,}; {advice}"
        )
    if itemsets.largest_size < limits.least_size:
        largest = counted(itemsets.largest_size, "item")
        return f"the largest has only {largest}; lower MINIMUM_ITEMSET_SIZE, or {advice}"
    return f"each is in over {counted(limits.most_support, 'case')}; raise MAXIMUM_SUPPORT"


def _why_no_rules(
    finder: RuleFinder, likely: Rules, limits: ItemsetLimits, advice: str, monitor: Monitor
) -> str:
    if len(likely):
        return f"the highest importance is {likely.importance.max():.6g}; lower MINIMUM_IMPORTANCE"
    if len(possible := finder.find(0, monitor)):
        highest = possible.probability.max()
        return f"the highest probability is {highest:.6g}; lower MINIMUM_PROBABILITY, or {advice}"
    if limits.largest_size == 1:
        return "a rule needs two items; raise MAXIMUM_ITEMSET_SIZE"
    if not finder.attributes.is_input.any():
        return "the model has no inputs; declare a column PREDICT rather than PREDICT_ONLY"
    return f"no itemset holds a predictable item and an input; {advice}"
