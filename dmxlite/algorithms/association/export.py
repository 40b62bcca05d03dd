"""Describes an association model as a `RuleSet`, the form from which PMML is written."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from dmxlite.algorithms.forms.scorings import Rule, RuleSet
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.schema import DataType, Scalar

if TYPE_CHECKING:
    from dmxlite.algorithms.association.model import AssociationModel


def rule_set_of(model: "AssociationModel") -> RuleSet:
    """Return the model's items, listed itemsets and rules.

    Every state is an item, even a rare one, since items that no rule predicts rank by popularity.
    """
    attributes, items, rules = model.attributes, model.items, model.rules
    offsets, members = model.itemsets.members(np.arange(len(model.itemsets)))
    is_item = np.ones(attributes.state_offsets[-1], dtype=np.bool_)
    is_item[attributes.state_offsets[:-1]] = False
    numbers = (is_item.cumsum() - 1)[attributes.state_offsets[items.attribute] + items.state]
    flat = numbers[members].tolist()
    itemsets = [tuple(sorted(flat[start:stop])) for start, stop in pairwise(offsets.tolist())]
    counts = attributes.marginals.counts[is_item].tolist()
    supports: dict[tuple[int, ...], int] = {
        (number,): int(count) for number, count in enumerate(counts)
    }
    for number in np.union1d(np.flatnonzero(model.listed), rules.left).tolist():
        supports[itemsets[number]] = int(model.itemsets.support[number])
    lefts = [itemsets[number] for number in rules.left.tolist()]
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
    """Name every item as `attribute=state`."""
    return tuple(
        f"{attribute.name}={label}" for attribute in attributes for label in attribute.labels[1:]
    )
