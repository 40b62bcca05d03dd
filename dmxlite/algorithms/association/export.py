"""An association model as the neutral `RuleSet`, and back."""

from itertools import pairwise
from typing import cast

import numpy as np

from dmxlite.algorithms.association.itemsets import Items, Itemsets, Rules
from dmxlite.algorithms.association.model import AssociationModel
from dmxlite.algorithms.forms.scorings import Rule, RuleSet
from dmxlite.cases.attributes import Attributes, Existence, Field, Marginals, States, TableField
from dmxlite.cases.schema import DataType, Scalar, state_key


def baskets_of(model: AssociationModel) -> RuleSet:
    """Every state is an item, frequent or not, since popularity ranks those that no rule offers."""
    attributes, items, rules = model.attributes, model.items, model.rules
    offsets, members = model.itemsets.members(np.arange(len(model.itemsets)))
    is_item = np.ones(attributes.state_offsets[-1], dtype=np.bool_)
    is_item[attributes.state_offsets[:-1]] = False
    numbers = (is_item.cumsum() - 1)[attributes.state_offsets[items.attribute] + items.state]
    flat = numbers[members].tolist()
    itemsets = [tuple(sorted(flat[start:stop])) for start, stop in pairwise(offsets.tolist())]
    counts = attributes.marginals.counts[is_item].tolist()
    supports: dict[tuple[int, ...], int] = {(at,): int(count) for at, count in enumerate(counts)}
    for at in np.union1d(np.flatnonzero(model.listed), rules.left).tolist():
        supports[itemsets[at]] = int(model.itemsets.support[at])
    lefts = [itemsets[at] for at in rules.left.tolist()]
    figures = numbers[rules.right].tolist(), rules.support.tolist(), rules.probability.tolist()
    table = attributes.tables[0] if len(attributes.tables) == 1 else None
    is_plain = table and len(table.keys.values) == len(attributes) == len(counts)
    is_plain = is_plain and table and table.fields[0].name == table.key_name
    return RuleSet(
        table=table.name if table else "Items",
        key=table.key_name if table else "Item",
        data_type=table.keys.data_type if table and is_plain else DataType.TEXT,
        case_count=attributes.marginals.case_count,
        items=table.keys.values if table and is_plain else _conditions(attributes),
        supports=supports,
        rules=tuple(map(Rule, lefts, *figures)),
        most_predicted=model.most_predicted,
    )


def _conditions(attributes: Attributes) -> tuple[Scalar, ...]:
    return tuple(f"{each.name}={label}" for each in attributes for label in each.labels[1:])


def model_of(baskets: RuleSet) -> AssociationModel:
    """`baskets` has the support of every item alone, and of every rule's left side."""
    counts = np.array([baskets.supports[at,] for at in range(len(baskets.items))])
    by_value = sorted(range(len(counts)), key=lambda at: cast(str, state_key(baskets.items[at])))
    attributes = _attributes(baskets, by_value, counts[by_value].tolist())
    items = Items.frequent(attributes, 0)
    item_of = dict(
        zip(np.array(by_value)[items.attribute].tolist(), range(len(items)), strict=True)
    )

    def path(itemset: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(map(item_of.__getitem__, itemset), reverse=True))

    supports = {path(itemset): support for itemset, support in baskets.supports.items()}
    paths = {each[:size] for each in supports for size in range(len(each) + 1)}
    numbers = {each: at for at, each in enumerate(sorted(paths, key=lambda p: (len(p), p)))}
    itemsets = Itemsets(
        np.array([numbers[each[:-1]] if each else -1 for each in numbers]),
        np.array([each[-1] if each else -1 for each in numbers]),
        np.array([supports.get(each, 0) if each else baskets.case_count for each in numbers]),
        np.array([len(each) for each in numbers]),
    )
    left = np.array([numbers[path(rule.left)] for rule in baskets.rules], dtype=np.int64)
    right = np.array([item_of[rule.right] for rule in baskets.rules], dtype=np.int64)
    both = np.array([rule.support for rule in baskets.rules], dtype=np.int64)
    given_left = (both + 1) / (itemsets.support[left] + 2)
    otherwise = (items.support[right] - both + 1) / (
        baskets.case_count - itemsets.support[left] + 2
    )
    probability = np.array([rule.probability for rule in baskets.rules], dtype=np.float64)
    return AssociationModel(
        attributes=attributes,
        items=items,
        itemsets=itemsets,
        listed=np.array([each in supports for each in numbers]),
        rules=Rules(left, right, both, probability, np.log10(given_left / otherwise)),
        most_predicted=baskets.most_predicted,
    )


def _attributes(baskets: RuleSet, order: list[int], counts: list[int]) -> Attributes:
    field = Field(baskets.key, Existence(), True, True, False, False, baskets.key)
    keys = States(baskets.data_type, tuple(baskets.items[at] for at in order))
    table = TableField(baskets.table, baskets.key, keys, (field,), 0, baskets.table)
    by_state = np.array([(baskets.case_count - count, count) for count in counts], np.float64)
    none = np.zeros(len(counts))
    return Attributes((), (), (table,), Marginals(baskets.case_count, by_state.ravel(), none, none))
