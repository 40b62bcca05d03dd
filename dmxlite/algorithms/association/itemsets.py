"""Rules: each way to split an itemset into a left side and one predictable item.

Frequent itemsets, held as a prefix tree in flat arrays.

Items, which are attribute states, and cases as baskets of them.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block
from dmxlite.common.arrays import Codes, Floats, Indices, Mask, offsets_of
from dmxlite.runtime.kernels import kernel
from dmxlite.runtime.monitor import Monitor

# Kernels index faster by unsigned numbers, which cannot count from the end.
Unsigned: TypeAlias = NDArray[np.uint32]
_ITEMSETS_PER_CALL = 2**15


class Baskets(NamedTuple):
    """Case c holds `items[offsets[c]:offsets[c + 1]]`, in no particular order."""

    offsets: Unsigned
    items: Unsigned


@dataclass(frozen=True, eq=False)
class Items:
    """The frequent states of all attributes, numbered from the commonest. Missing is no item."""

    attribute: Indices
    state: Indices
    support: Indices

    @staticmethod
    def frequent(attributes: Attributes, least_support: int) -> "Items":
        counts, offsets = attributes.marginals.counts, attributes.state_offsets
        is_item = counts >= least_support
        is_item[offsets[:-1]] = False
        cells = np.flatnonzero(is_item)
        cells = cells[np.argsort(-counts[cells], kind="stable")]
        attribute = np.searchsorted(offsets, cells, side="right") - 1
        return Items(attribute, cells - offsets[attribute], counts[cells].astype(np.int64))

    def __len__(self) -> int:
        return len(self.support)

    def first(self, count: int) -> "Items":
        return Items(self.attribute[:count], self.state[:count], self.support[:count])


@dataclass(frozen=True, eq=False)
class BasketReader:
    attributes: Attributes
    items: Items

    def __call__(self, block: Block) -> Baskets:
        offsets = np.zeros(len(block) + 1, dtype=np.uint32)
        items = np.empty(block.codes.size + len(block.items), dtype=np.uint32)
        entries = block.codes, block.offsets, block.items, block.values
        _list_items(*entries, self.attributes.state_offsets, self._item_of_state, offsets, items)
        return Baskets(offsets, items[: offsets[-1]])

    @cached_property
    def _item_of_state(self) -> Codes:
        offsets = self.attributes.state_offsets
        numbers = np.full(offsets[-1], -1, dtype=np.int32)
        numbers[offsets[self.items.attribute] + self.items.state] = np.arange(len(self.items))
        return numbers


@kernel
def _list_items(
    codes: Codes,
    entry_offsets: Indices,
    entry_attributes: Codes,
    entry_states: Floats,
    state_offsets: Indices,
    item_of_state: Codes,
    offsets: Unsigned,
    items: Unsigned,
) -> None:
    # Each state is written, and kept only if it is an item: a branch would often be mispredicted.
    count = 0
    for case in range(len(offsets) - 1):
        for attribute in range(len(codes)):
            item = item_of_state[state_offsets[attribute] + codes[attribute, case]]
            items[count] = item
            count += item >= 0
        for entry in range(np.uint64(entry_offsets[case]), np.uint64(entry_offsets[case + 1])):
            state = state_offsets[np.uint32(entry_attributes[entry])] + int(entry_states[entry])
            item = item_of_state[np.uint64(state)]
            items[np.uint64(count)] = item
            count += item >= 0
        offsets[case + 1] = count


@dataclass(frozen=True, eq=False)
class Itemsets:
    """An itemset is its parent plus one item, which is commoner than all of the parent's.

    They are sorted by parent, then item, and so by size. Number 0 is the empty set, and number
    i + 1 holds item i alone. Every subset of an itemset is there too.
    """

    parent: Indices
    item: Indices
    support: Indices
    size: Indices

    @staticmethod
    def of_items(supports: Indices, case_count: int) -> "Itemsets":
        item = np.arange(-1, len(supports))
        size = (item >= 0).astype(np.int64)
        return Itemsets(size - 1, item, np.concatenate([[case_count], supports]), size)

    def __len__(self) -> int:
        return len(self.parent)

    @property
    def largest_size(self) -> int:
        return int(self.size[-1])

    def of_size(self, size: int) -> slice:
        return slice(*np.searchsorted(self.size, [size, size + 1]).tolist())

    def extended(self, parent: Indices, item: Indices, support: Indices) -> "Itemsets":
        """With more itemsets, which sort after these."""
        return Itemsets(
            np.concatenate([self.parent, parent]),
            np.concatenate([self.item, item]),
            np.concatenate([self.support, support]),
            np.concatenate([self.size, self.size[parent] + 1]),
        )

    def where(self, kept: Mask) -> "Itemsets":
        """Only the `kept`, which must include their own parents, numbered afresh."""
        parent = offsets_of(kept)[self.parent[kept]]
        parent[0] = -1
        return Itemsets(parent, self.item[kept], self.support[kept], self.size[kept])

    def members(self, numbers: Indices, spare: int = 0) -> tuple[Indices, Codes]:
        """The offsets and items of some itemsets: each from its rarest, then `spare` places."""
        offsets = offsets_of(self.size[numbers] + spare)
        items = np.empty(offsets[-1], dtype=np.int32)
        _list_members(self.parent, self.item, numbers.copy(), offsets[1:] - spare, items)
        return offsets, items

    @cached_property
    def child_offsets(self) -> Indices:
        """Itemset s has the children numbered from `child_offsets[s]` to `child_offsets[s + 1]`."""
        return offsets_of(np.bincount(self.parent[1:], minlength=len(self))) + 1


@kernel
def _list_members(
    parent: Indices, item: Indices, numbers: Indices, ends: Indices, items: Codes
) -> None:
    for row in range(len(numbers)):
        itemset, place = numbers[row], ends[row]
        while itemset > 0:
            place -= 1
            items[place], itemset = item[itemset], parent[itemset]


@dataclass(frozen=True, eq=False)
class Rules:
    left: Indices  # An itemset.
    right: Indices  # An item.
    support: Indices
    probability: Floats
    importance: Floats

    def __len__(self) -> int:
        return len(self.left)

    def where(self, kept: Mask) -> "Rules":
        columns = (getattr(self, field.name) for field in fields(self))
        return self if kept.all() else Rules(*(column[kept] for column in columns))


@dataclass(frozen=True, eq=False)
class RuleFinder:
    attributes: Attributes
    items: Items
    itemsets: Itemsets
    listed: Mask  # Per itemset: whether it may give rules.

    def find(self, least_probability: float, monitor: Monitor) -> Rules:
        """In the order of their itemsets."""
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
    """`splits[itemset - first, position]` is an item, and the itemset that is left without it."""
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
    """Append the splits that are rules: the fields of `Rules`, but importance before its log."""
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
