"""The procedures that list a model's targets, trees and items, and the links among them."""

import pyarrow as pa

from dmxlite.algorithms.content import NodeType
from dmxlite.algorithms.model import RuleBook
from dmxlite.engine.binder.context import capability
from dmxlite.engine.evaluator.rows import ComputedRows
from dmxlite.engine.procedures.arguments import Argument, Arguments, text_or_blank
from dmxlite.engine.procedures.registry import procedure
from dmxlite.engine.procedures.viewer_arguments import MODEL, read_cluster, read_content, rounded
from dmxlite.errors import BindError
from dmxlite.reports.viewers.attributes import predictable_attributes
from dmxlite.reports.viewers.content import TREE_TYPES, ContentNodes, tree_depths
from dmxlite.reports.viewers.graphs import (
    DEPENDENT_TYPES,
    Graph,
    attribute_graph,
    cluster_graph,
    item_graph,
)
from dmxlite.reports.viewers.profiles import cluster_profiles
from dmxlite.reports.viewers.rules import item_table, rules_of, single_items
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.frames import frame_rows
from dmxlite.sources.rows import Rows
from dmxlite.syntax import nodes


def _take_centre(arguments: Arguments) -> str:
    """Take the node that may come before `max_nodes`. A lone number is `max_nodes`."""
    is_blank = isinstance(given := arguments.upcoming, nodes.Literal) and given.value == ""
    is_given = arguments.count_left > 1 or is_blank
    return text_or_blank("the node").take(arguments) if is_given else ""


_CENTRE = Argument("'node'", _take_centre, is_skippable=True)
_MAX_NODES = rounded("max_nodes").optional(0)
_NEW_IDS = text_or_blank("'new;ids'", called="the list of ids")
_SHOWN_IDS = text_or_blank("'shown;ids'", called="the list of ids")


@procedure(
    "GetPredictableAttributes",
    [MODEL],
    "Each target's name and node id.",
    example="GetPredictableAttributes('DemoBayes')",
)
def _targets(arguments: Arguments) -> Rows:
    return frame_rows(predictable_attributes(read_content(arguments)))


@procedure(
    "CalculateTreeDepths",
    [MODEL],
    "How many levels each tree has.",
    example="CalculateTreeDepths('DemoTree')",
)
def _depths(arguments: Arguments) -> Rows:
    return frame_rows(tree_depths(read_content(arguments, "trees", *TREE_TYPES)))


@procedure(
    "DTGetNodeGraph",
    [MODEL, _MAX_NODES],
    "The links from inputs to targets.",
    example="DTGetNodeGraph('DemoTree')",
)
def _attribute_graph(arguments: Arguments) -> Rows:
    return _strongest(attribute_graph(_read_dependencies(arguments)), arguments)


@procedure(
    "DTAddNodes",
    [MODEL, _NEW_IDS, _SHOWN_IDS],
    "The links among new attributes, and between them and those already shown.",
    example="DTAddNodes('DemoTree', '0;1', '2;3')",
)
def _added_links(arguments: Arguments) -> Rows:
    content = _read_dependencies(arguments)
    new, shown = (_read_attribute_ids(arguments, ids, content) for ids in (_NEW_IDS, _SHOWN_IDS))
    links = Graph({}, attribute_graph(content).links_touching(new, shown)).table()
    return frame_rows(links.drop_columns(["NODE_TYPE", "NODE_CAPTION"]))


@procedure(
    "ARGetNodes",
    [MODEL],
    "The itemsets of one item, the commonest first.",
    example="ARGetNodes('DemoBaskets')",
)
def _items(arguments: Arguments) -> Rows:
    return frame_rows(item_table(_read_rule_book(arguments)))


@procedure(
    "ARGetNodeGraph",
    [MODEL, _MAX_NODES],
    "The rules from one item to another.",
    example="ARGetNodeGraph('DemoBaskets', 10)",
)
def _item_graph(arguments: Arguments) -> Rows:
    content = _read_rule_book(arguments)
    return _strongest(item_graph(rules_of(content), single_items(content)), arguments)


@procedure(
    "GetNodeGraph",
    [MODEL, _CENTRE, _MAX_NODES],
    "How alike each pair of clusters is; or one cluster and each other.",
    example="GetNodeGraph('DemoClusters')",
)
def _cluster_graph(arguments: Arguments) -> Rows:
    content = read_content(arguments, "clusters", NodeType.CLUSTER)
    graph = cluster_graph(content, cluster_profiles(content))
    centre = read_cluster(arguments, _CENTRE, content)
    return _strongest(graph.around(content.id(centre)) if centre else graph, arguments)


def _strongest(graph: Graph, arguments: Arguments) -> Rows:
    most_nodes = arguments.read(_MAX_NODES)
    kept = graph.strongest(most_nodes) if most_nodes else graph
    table = kept.table()

    def compute(monitor: Monitor) -> pa.Table:
        monitor.count(
            len(graph.captions) - len(kept.captions), "node", "left out by max_nodes", loss=None
        )
        return table

    return ComputedRows(table.schema, compute)


def _read_dependencies(arguments: Arguments) -> ContentNodes:
    return read_content(arguments, "dependency network of attributes", *DEPENDENT_TYPES)


def _read_rule_book(arguments: Arguments) -> ContentNodes:
    content = read_content(arguments)
    capability(content.model, RuleBook, "listing items", arguments.span)
    return content


def _read_attribute_ids(
    arguments: Arguments, argument: Argument[str], content: ContentNodes
) -> set[str]:
    ids = {part.strip() for part in arguments.read(argument).split(";")} - {""}
    if unknown := ids - set(map(str, range(len(content.trained.attributes)))):
        raise BindError(
            f"{content.model} has no attribute with the id {min(unknown)!r}",
            span=arguments.span,
            hint="join ids with semicolons; GetModelAttributes lists them",
        )
    return ids
