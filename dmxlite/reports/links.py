"""The viewers of links: between attributes, and the rules between items."""

from collections.abc import Iterator

import numpy as np

from dmxlite.cases.arrays import Floats, Indices
from dmxlite.reports.room import Data, SizeBudget
from dmxlite.viewers.graphs import Graph, attribute_graph, item_graph
from dmxlite.viewers.listing import ContentNodes
from dmxlite.viewers.rules import Item, ItemLists, itemsets_of, rules_of

_MOST_NODES = 40
_MOST_LINKS = 200
_MOST_LISTS = 100_000


def dependencies_view(listing: ContentNodes, room: SizeBudget) -> Data:
    return _drawn(attribute_graph(listing), room)


def rules_view(listing: ContentNodes, room: SizeBudget) -> Data:
    """Rules and itemsets are rows of figures, followed by the numbers of their items."""
    rules, itemsets = rules_of(listing), itemsets_of(listing)
    numbers: dict[Item, int] = {}

    def rows(lists: ItemLists, order: Indices, *figures: Floats) -> Iterator[list[float]]:
        heads = np.column_stack([each[order[:_MOST_LISTS]].round(4) for each in figures]).tolist()
        for at, head in zip(order[:_MOST_LISTS].tolist(), heads, strict=True):
            members = lists.members[lists.offsets[at] : lists.offsets[at + 1]].tolist()
            yield head + [numbers.setdefault(lists.items[each], len(numbers)) for each in members]

    by_importance = np.argsort(np.argsort(-rules.importance, kind="stable"))
    best = np.argsort(np.minimum(by_importance, np.arange(len(rules))), kind="stable")
    rule_rows = rows(rules, best, rules.probability, rules.importance, rules.support)
    itemset_rows = rows(itemsets, np.arange(len(itemsets)), itemsets.support)
    weak = "of the tables: those lowest in both probability and importance"
    rare = "of the tables: the rarest"
    view = {
        "rules": room.share(0.7).fill(rule_rows, len(rules), "rule", weak),
        "itemsets": room.share(0.3).fill(itemset_rows, len(itemsets), "itemset", rare),
        "graph": _drawn(item_graph(rules, {}), room),
    }
    return view | {"items": list(numbers)}


def _drawn(graph: Graph, room: SizeBudget) -> Data:
    kept = graph.strongest(_MOST_NODES)
    links, numbers = kept.links[:_MOST_LINKS], {node: at for at, node in enumerate(kept.captions)}
    why = "of the dependency network: the weakest"
    room.leave_out(len(graph.captions) - len(numbers), "node", why)
    room.leave_out(len(graph.links) - len(links), "link", why)
    return {
        "nodes": list(kept.captions.values()),
        "links": [[numbers[link.source], numbers[link.target], link.strength] for link in links],
    }
