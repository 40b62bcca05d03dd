"""Items, the baskets of items that cases hold, and the frequent itemsets.

An item is one state of an attribute. Itemsets are held as a prefix tree in flat arrays.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block
from dmxlite.common.arrays import Codes, Floats, Indices, Mask, offsets_of
from dmxlite.runtime.kernels import kernel

# Kernels index faster by unsigned numbers, which cannot count from the end.
Unsigned: TypeAlias = NDArray[np.uint32]


class Baskets(NamedTuple):
    """The items of some cases. Case c holds `items[offsets[c]:offsets[c + 1]]`, in any order."""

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
        """Return the states that at least `least_support` training cases have."""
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
        """Return the `count` commonest items."""
        return Items(self.attribute[:count], self.state[:count], self.support[:count])


@dataclass(frozen=True, eq=False)
class BasketReader:
    """Turns a block of cases into their baskets of frequent items."""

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
    """Frequent itemsets. Each is its parent plus one item, commoner than all of the parent's.

    They are sorted by parent, then item, and so by size. Number 0 is the empty set, and number i +
    1 holds item i alone. Every subset of an itemset is there too.
    """

    parent: Indices
    item: Indices
    support: Indices
    size: Indices

    @staticmethod
    def of_items(supports: Indices, case_count: int) -> "Itemsets":
        """Return the empty set, and an itemset for each single item."""
        item = np.arange(-1, len(supports))
        size = (item >= 0).astype(np.int64)
        return Itemsets(size - 1, item, np.concatenate([[case_count], supports]), size)

    def __len__(self) -> int:
        return len(self.parent)

    @property
    def largest_size(self) -> int:
        return int(self.size[-1])

    def of_size(self, size: int) -> slice:
        """Return the numbers of the itemsets that have this many items."""
        return slice(*np.searchsorted(self.size, [size, size + 1]).tolist())

    def extended(self, parent: Indices, item: Indices, support: Indices) -> "Itemsets":
        """Return a copy with more itemsets, which must sort after these."""
        return Itemsets(
            np.concatenate([self.parent, parent]),
            np.concatenate([self.item, item]),
            np.concatenate([self.support, support]),
            np.concatenate([self.size, self.size[parent] + 1]),
        )

    def where(self, kept: Mask) -> "Itemsets":
        """Return the `kept` itemsets, numbered afresh. Their parents must be kept too."""
        parent = offsets_of(kept)[self.parent[kept]]
        parent[0] = -1
        return Itemsets(parent, self.item[kept], self.support[kept], self.size[kept])

    def members(self, numbers: Indices, spare: int = 0) -> tuple[Indices, Codes]:
        """Return the offsets and items of some itemsets, each starting from its rarest item.

        Each is followed by `spare` unfilled places.
        """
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
