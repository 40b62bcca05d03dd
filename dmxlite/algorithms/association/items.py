"""Items, which are attribute states, and cases as baskets of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dmxlite.cases.arrays import Codes, Floats, Indices
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block
from dmxlite.runtime.kernels import kernel

# Kernels index faster by unsigned numbers, which cannot count from the end.
Unsigned: TypeAlias = NDArray[np.uint32]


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
