"""Finds the rules: the ways to split an itemset into a left side and one predictable item."""

from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np

from dmxlite.algorithms.association.itemsets import Items, Itemsets
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.validation import (
    require,
    require_counts,
    require_rising,
    require_shape,
    require_within,
)
from dmxlite.common.arrays import Codes, Floats, Indices, Mask
from dmxlite.runtime.kernels import kernel
from dmxlite.runtime.monitor import Monitor

_ITEMSETS_PER_CALL = 2**15


@dataclass(frozen=True, eq=False)
class Rules:
    """Association rules and their measures, as one array for each field."""

    left: Indices  # An itemset.
    right: Indices  # An item.
    support: Indices
    probability: Floats
    importance: Floats

    def __len__(self) -> int:
        return len(self.left)

    def where(self, kept: Mask) -> "Rules":
        """Return only the `kept` rules."""
        columns = (getattr(self, field.name) for field in fields(self))
        return self if kept.all() else Rules(*(column[kept] for column in columns))


@dataclass(frozen=True, eq=False)
class MinedRules:
    """The rules of some cases, with the items and itemsets that their numbers refer to."""

    items: Items
    itemsets: Itemsets
    rules: Rules

    def signatures(self, rules: Indices) -> list[tuple[object, ...]]:
        """Identify some rules by their states, so that two minings' rules can be matched."""
        states = list(zip(self.items.attribute.tolist(), self.items.state.tolist(), strict=True))
        offsets, members = self.itemsets.members(self.rules.left[rules])
        lefts = (members[start:stop].tolist() for start, stop in pairwise(offsets.tolist()))
        return [
            (states[right], *sorted(states[item] for item in left))
            for left, right in zip(lefts, self.rules.right[rules].tolist(), strict=True)
        ]

    def validate(self, attributes: Attributes) -> None:
        """Check the arrays of a saved model, so that no kernel reads out of bounds."""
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


@dataclass(frozen=True, eq=False)
class RuleFinder:
    """Splits frequent itemsets into rules."""

    attributes: Attributes
    items: Items
    itemsets: Itemsets
    listed: Mask  # Per itemset: whether it may give rules.

    def find(self, least_probability: float, monitor: Monitor) -> Rules:
        """Return the rules that are at least this probable, in the order of their itemsets."""
        itemsets, attribute = self.itemsets, self.items.attribute
        tree = itemsets.parent, itemsets.item, itemsets.child_offsets
        roles = self.attributes.is_input[attribute], self.attributes.is_target[attribute]
        tests = self.listed, *roles, self.attributes.groups[attribute], float(least_probability)
        most = itemsets.size.sum()
        whole, real = np.empty((3, most), dtype=np.int64), np.empty((2, most))
        # Taking its item from a single one leaves the empty set.
        splits = np.zeros((len(attribute), 1, 2), dtype=np.int32)
        splits[:, 0, 0] = np.arange(len(attribute))
        count = 0
        for size in range(2, itemsets.largest_size + 1):
            level, smaller = itemsets.of_size(size), splits
            splits = np.empty((level.stop - level.start, size, 2), dtype=np.int32)
            _split(*tree, level.start, smaller, splits)
            for row in range(0, len(splits), _ITEMSETS_PER_CALL):
                first, part = level.start + row, splits[row : row + _ITEMSETS_PER_CALL]
                count = _select(itemsets.support, first, part, *tests, count, whole, real)
                monitor.progress("finding rules", (first + len(part)) / len(itemsets))
        left, right, support = (column[:count].copy() for column in whole)
        return Rules(left, right, support, real[0, :count].copy(), np.log10(real[1, :count]))


@kernel
def _split(
    parent: Indices,
    item: Indices,
    child_offsets: Indices,
    first: int,
    smaller: Codes,
    splits: Codes,
) -> None:
    """List the ways to take one item out of each itemset of a size, from those of the size below.

    `splits[itemset - first, position]` is an item, and the itemset that is left without it.
    """
    last = splits.shape[1] - 1
    for row in range(len(splits)):
        itemset = first + row
        parent_row = parent[itemset] - (first - len(smaller))
        for position in range(last):
            # Find the last item among the children of what the parent would leave.
            rest = smaller[parent_row, position, 1]
            child, count = child_offsets[rest], child_offsets[rest + 1] - child_offsets[rest]
            while count > 1:
                half = count // 2
                child += half * (item[child + half] <= item[itemset])
                count -= half
            splits[row, position, 0], splits[row, position, 1] = (
                smaller[parent_row, position, 0],
                child,
            )
        splits[row, last, 0], splits[row, last, 1] = item[itemset], parent[itemset]


@kernel
def _select(
    support: Indices,
    first: int,
    splits: Codes,
    listed: Mask,
    is_input: Mask,
    is_target: Mask,
    groups: Indices,
    least_probability: float,
    count: int,
    whole: Indices,
    real: Floats,
) -> int:
    """Append the splits that are rules, and return the new count.

    `whole` and `real` get the fields of `Rules`, except that importance is not yet a logarithm.
    """
    for row in range(len(splits)):
        both = support[first + row]
        for position in range(splits.shape[1] if listed[first + row] else 0):
            right, left = splits[row, position, 0], splits[row, position, 1]
            probability = both / support[left]
            if probability < least_probability or not is_target[right]:
                continue
            inputs = 0
            for other in range(splits.shape[1]):
                item = splits[row, other, 0]
                inputs += is_input[item] & (groups[item] != groups[right])
            if inputs == splits.shape[1] - 1:
                given_left = (both + 1) / (support[left] + 2)
                otherwise = (support[right + 1] - both + 1) / (support[0] - support[left] + 2)
                whole[0, count], whole[1, count], whole[2, count] = left, right, both
                real[0, count], real[1, count] = probability, given_left / otherwise
                count += 1
    return count
