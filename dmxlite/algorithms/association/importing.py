"""Builds an association model from a `RuleSet` that was read from PMML."""

from typing import cast

import numpy as np

from dmxlite.algorithms.association.itemsets import Items, Itemsets
from dmxlite.algorithms.association.model import AssociationModel
from dmxlite.algorithms.association.rules import Rules
from dmxlite.algorithms.forms.scorings import RuleSet
from dmxlite.cases.attributes import Attributes, Existence, Field, Marginals, States, TableField
from dmxlite.cases.schema import state_key


def model_of(rule_set: RuleSet) -> AssociationModel:
    """Return a model that has the rule set's items, itemsets and rules.

    `rule_set` has the support of every single item, and of every rule's left side.
    """
    counts = np.array([rule_set.supports[number,] for number in range(len(rule_set.items))])
    by_value = sorted(
        range(len(counts)), key=lambda number: cast(str, state_key(rule_set.items[number]))
    )
    attributes = _attributes(rule_set, by_value, counts[by_value].tolist())
    items = Items.frequent(attributes, 0)
    item_of = dict(
        zip(np.array(by_value)[items.attribute].tolist(), range(len(items)), strict=True)
    )

    def path_of(itemset: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(map(item_of.__getitem__, itemset), reverse=True))

    supports = {path_of(itemset): support for itemset, support in rule_set.supports.items()}
    paths = {path[:size] for path in supports for size in range(len(path) + 1)}
    numbers = {path: number for number, path in enumerate(sorted(paths, key=lambda p: (len(p), p)))}
    itemsets = Itemsets(
        np.array([numbers[path[:-1]] if path else -1 for path in numbers]),
        np.array([path[-1] if path else -1 for path in numbers]),
        np.array([supports.get(path, 0) if path else rule_set.case_count for path in numbers]),
        np.array([len(path) for path in numbers]),
    )
    left = np.array([numbers[path_of(rule.left)] for rule in rule_set.rules], dtype=np.int64)
    right = np.array([item_of[rule.right] for rule in rule_set.rules], dtype=np.int64)
    both = np.array([rule.support for rule in rule_set.rules], dtype=np.int64)
    given_left = (both + 1) / (itemsets.support[left] + 2)
    otherwise = (items.support[right] - both + 1) / (
        rule_set.case_count - itemsets.support[left] + 2
    )
    probability = np.array([rule.probability for rule in rule_set.rules], dtype=np.float64)
    return AssociationModel(
        attributes=attributes,
        items=items,
        itemsets=itemsets,
        listed=np.array([path in supports for path in numbers]),
        rules=Rules(left, right, both, probability, np.log10(given_left / otherwise)),
        most_predicted=rule_set.most_predicted,
    )


def _attributes(rule_set: RuleSet, order: list[int], counts: list[int]) -> Attributes:
    """Make the attributes of one predictable nested table, whose keys are the items in `order`."""
    field = Field(
        rule_set.key,
        Existence(),
        is_input=True,
        is_target=True,
        is_regressor=False,
        not_null=False,
        structure_column=rule_set.key,
    )
    keys = States(rule_set.data_type, tuple(rule_set.items[at] for at in order))
    table = TableField(rule_set.table, rule_set.key, keys, (field,), 0, rule_set.table)
    by_state = np.array([(rule_set.case_count - count, count) for count in counts], np.float64)
    none = np.zeros(len(counts))
    return Attributes(
        (), (), (table,), Marginals(rule_set.case_count, by_state.ravel(), none, none)
    )
