"""A rule book's rules and itemsets as arrays, over numbered items."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.model import RuleBook, RulePage
from dmxlite.common.arrays import Floats, Indices, offsets_of
from dmxlite.reports.viewers.content import ContentNodes

_BY_FALLING_PROBABILITY = 1
_BY_FALLING_SUPPORT = 5


class Item(NamedTuple):
    name: str
    long_name: str
    value: str

    @property
    def caption(self) -> str:
        return f"{self.name} = {self.value}"


@dataclass(frozen=True, eq=False)
class ItemLists:
    """List n has the items `members[offsets[n] : offsets[n + 1]]`. A rule's last is its right."""

    items: list[Item]
    ids: pa.Array
    offsets: Indices
    members: Indices
    support: Floats
    probability: Floats
    importance: Floats

    def __len__(self) -> int:
        return len(self.support)

    def of_size(self, size: int) -> Indices:
        return np.flatnonzero(np.diff(self.offsets) == size)


def rules_of(content: ContentNodes) -> ItemLists:
    """The likeliest first."""
    assert isinstance(content.trained, RuleBook)
    page = _everything(content, _BY_FALLING_PROBABILITY)
    return _read(content, content.trained.list_rules(page, 0, -math.inf))


def itemsets_of(content: ContentNodes) -> ItemLists:
    """The commonest first."""
    assert isinstance(content.trained, RuleBook)
    page = _everything(content, _BY_FALLING_SUPPORT)
    return _read(content, content.trained.list_itemsets(page, 0, 0))


def single_items(content: ContentNodes) -> dict[Item, str]:
    """The node id of each one-item itemset."""
    itemsets = itemsets_of(content)
    return {
        itemsets.items[itemsets.members[itemsets.offsets[at]]]: itemsets.ids[at].as_py()
        for at in itemsets.of_size(1)
    }


def item_table(content: ContentNodes) -> pa.Table:
    items = single_items(content)
    columns = {
        "NODE_UNIQUE_NAME_1": list(items.values()),
        "NODE_CAPTION": [item.caption for item in items],
        "ATTRIBUTE_NAME": [item.name for item in items],
        "ATTRIBUTE_LONG_NAME": [item.long_name for item in items],
        "ATTRIBUTE_VALUE": [item.value for item in items],
    }
    return pa.table(columns, pa.schema(dict.fromkeys(columns, pa.string())))


def _everything(content: ContentNodes, sort: int) -> RulePage:
    return RulePage(first=0, last=len(content.types), sort=sort, pattern="", long_names=True)


def _read(content: ContentNodes, page: pa.Table) -> ItemLists:
    headings = page.filter(page["NODE_UNIQUE_NAME"].is_valid())
    names, values = (
        page[column].drop_null().combine_chunks().dictionary_encode()
        for column in ("ATTRIBUTE_NAME", "ATTRIBUTE_VALUE")
    )
    long_names, states = names.dictionary.to_pylist(), values.dictionary.to_pylist()
    codes = names.indices.to_numpy().astype(np.int64) * len(states) + values.indices.to_numpy()
    distinct = pa.array(codes).dictionary_encode()
    pairs = (divmod(code, len(states)) for code in distinct.dictionary.to_pylist())
    return ItemLists(
        items=[
            Item(content.attributes[long_names[at]].short_name, long_names[at], states[state])
            for at, state in pairs
        ],
        ids=headings["NODE_UNIQUE_NAME"],
        offsets=offsets_of(headings["NODE_SIZE"].to_numpy()),
        members=distinct.indices.to_numpy(),
        support=headings["NODE_SUPPORT"].to_numpy(),
        probability=headings["NODE_PROBABILITY"].to_numpy(),
        importance=headings["NODE_LIFT"].to_numpy(),
    )
