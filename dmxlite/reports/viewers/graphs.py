"""Graphs of weighted links: between attributes, between items, and between clusters."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, combinations
from typing import NamedTuple

import pyarrow as pa

from dmxlite.algorithms.content import NodeType
from dmxlite.algorithms.model import Predictor
from dmxlite.algorithms.viewer_data import InputGain, Item, ItemLists
from dmxlite.common.arrays import table_of
from dmxlite.reports.viewers.content import ContentNodes, tree_of_node
from dmxlite.reports.viewers.profiles import Profiles

DEPENDENT_TYPES = (
    NodeType.TREE,
    NodeType.REGRESSION_TREE,
    NodeType.PREDICTABLE_ATTRIBUTE,
    NodeType.LEARNER,
)
_NODE, _LINK = 1, 2
_SCHEMA = pa.schema(
    {
        "NODE_TYPE": pa.int64(),
        "NODE_UNIQUE_NAME_1": pa.string(),
        "NODE_UNIQUE_NAME_2": pa.string(),
        "NODE_CAPTION": pa.string(),
        "MSOLAP_NODE_SCORE": pa.float64(),
    }
)


class Edge(NamedTuple):
    """A link from one node id to another."""

    source: str
    target: str
    strength: float


@dataclass(frozen=True)
class Graph:
    """Captioned nodes, and the links between them."""

    captions: Mapping[str, str]  # By node id.
    links: list[Edge]  # The strongest first.

    @staticmethod
    def of(captions: Mapping[str, str], links: Iterable[Edge]) -> "Graph":
        """Make a graph from links in any order."""
        return Graph(captions, sorted(links, key=lambda link: -link.strength))

    def strongest(self, most_nodes: int) -> "Graph":
        """Return the graph of the strongest links' nodes, with all the links among them."""
        kept: dict[str, str] = {}
        for ends in chain((link[:2] for link in self.links), zip(self.captions)):
            if len(kept) + sum(end not in kept for end in ends) <= most_nodes:
                kept |= {end: self.captions[end] for end in ends}
        return Graph(kept, self.links_touching(kept, kept))

    def around(self, node: str) -> "Graph":
        """Return the graph with only the links of one node, which comes first."""
        captions = {node: self.captions[node], **self.captions}
        return Graph(captions, self.links_touching([node], captions))

    def links_touching(self, new: Collection[str], shown: Collection[str]) -> list[Edge]:
        """Return the links with one end among `new`, and the other there or among `shown`."""
        both = {*new, *shown}
        return [
            link
            for link in self.links
            if (link.source in new and link.target in both)
            or (link.target in new and link.source in both)
        ]

    def table(self) -> pa.Table:
        """List the nodes and then the links, as SSAS's graph procedures do."""
        nodes = [(_NODE, node, None, caption, None) for node, caption in self.captions.items()]
        links = [(_LINK, link.source, link.target, None, link.strength) for link in self.links]
        return table_of([*nodes, *links], _SCHEMA)


def attribute_graph(content: ContentNodes) -> Graph:
    """Link each input to the targets that it helps to predict.

    A node's id is its attribute's number.
    """
    model = content.trained_as(Predictor)
    strengths: dict[tuple[int, int], float] = defaultdict(float)
    for source, target, gain in chain(_scored_inputs(content), model.input_gains()):
        strengths[source, target] += max(gain, 0)
    targets = (content.attribute(node).index for node in content.of_type(*DEPENDENT_TYPES))
    shown = chain(targets, *strengths)
    captions = {str(index): model.attributes[index].short_name for index in shown}
    links = (Edge(str(source), str(target), total) for (source, target), total in strengths.items())
    return Graph.of(captions, links)


def item_graph(rules: ItemLists, node_ids: Mapping[Item, str]) -> Graph:
    """Link items by the rules from one to another. An item with no node is known by its caption."""
    ids = [node_ids.get(item, f"{item.long_name} = {item.value}") for item in rules.items]
    pairs = rules.of_size(2)
    lefts, rights = (rules.members[rules.offsets[pairs] + side].tolist() for side in (0, 1))
    links = zip(lefts, rights, rules.probability[pairs].tolist(), strict=True)
    captions = {node: item.caption for item, node in node_ids.items()}
    captions |= {ids[item]: rules.items[item].caption for item in lefts + rights}
    return Graph.of(captions, (Edge(ids[left], ids[right], p) for left, right, p in links))


def cluster_graph(content: ContentNodes, profiles: Profiles) -> Graph:
    """Link every pair of clusters by how alike their profiles are."""
    ids, overlaps = list(map(content.id, content.of_type(NodeType.CLUSTER))), profiles.overlaps()
    pairs = combinations(range(len(ids)), 2)
    links = (Edge(ids[one], ids[other], float(overlaps[one, other])) for one, other in pairs)
    return Graph.of(dict(zip(ids, profiles.groups, strict=True)), links)


def _scored_inputs(content: ContentNodes) -> Iterator[InputGain]:
    """Yield the inputs that the content lists under a target, each with its node's score."""
    target_nodes = tree_of_node(content)
    for node in content.of_type(NodeType.INPUT_ATTRIBUTE):
        source, target = content.attribute(node), content.attribute(int(target_nodes[node]))
        yield InputGain(source.index, target.index, content.number("MSOLAP_NODE_SCORE", node))
