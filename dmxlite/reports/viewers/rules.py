"""A model's rules and single items, for the viewers of associations."""

import pyarrow as pa

from dmxlite.algorithms.model import RuleBook
from dmxlite.algorithms.viewer_data import Item, ItemLists
from dmxlite.reports.viewers.content import ContentNodes


def rules_of(content: ContentNodes) -> ItemLists:
    """Return all of the model's rules, the likeliest first."""
    return content.trained_as(RuleBook).all_rules()


def single_items(content: ContentNodes) -> dict[Item, str]:
    """Return the node id of each itemset of one item, the commonest first."""
    itemsets = content.trained_as(RuleBook).all_itemsets()
    return {
        itemsets.items[itemsets.members[itemsets.offsets[single]]]: itemsets.ids[single].as_py()
        for single in itemsets.of_size(1)
    }


def item_table(content: ContentNodes) -> pa.Table:
    """List the itemsets of one item, the commonest first."""
    items = single_items(content)
    columns = {
        "NODE_UNIQUE_NAME_1": list(items.values()),
        "NODE_CAPTION": [item.caption for item in items],
        "ATTRIBUTE_NAME": [item.name for item in items],
        "ATTRIBUTE_LONG_NAME": [item.long_name for item in items],
        "ATTRIBUTE_VALUE": [item.value for item in items],
    }
    return pa.table(columns, pa.schema(dict.fromkeys(columns, pa.string())))
