"""The procedures behind SSAS's association viewer.

The procedures that list a model's attributes, trees and items, and the links among them.
"""

import math

import pyarrow as pa

from dmxlite.algorithms.content import NodeType
from dmxlite.algorithms.model import RuleBook, RulePage
from dmxlite.engine.binder.context import capability
from dmxlite.engine.evaluator.rows import ComputedRows
from dmxlite.engine.procedures.registry import Arguments, procedure
from dmxlite.engine.procedures.viewers import read_content
from dmxlite.errors import BindError
from dmxlite.reports.viewers.attributes import model_attributes, predictable_attributes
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


@procedure(
    "GetModelAttributes",
    "'model'",
    "Each attribute's number, name, usage and state count.",
    example="GetModelAttributes('DemoTree')",
)
def _attributes(arguments: Arguments) -> Rows:
    return frame_rows(model_attributes(read_content(arguments).trained.attributes))


@procedure(
    "GetPredictableAttributes",
    "'model'",
    "Each target's name and node id.",
    example="GetPredictableAttributes('DemoBayes')",
)
def _targets(arguments: Arguments) -> Rows:
    return frame_rows(predictable_attributes(read_content(arguments)))


@procedure(
    "CalculateTreeDepths",
    "'model'",
    "How many levels each tree has.",
    example="CalculateTreeDepths('DemoTree')",
)
def _depths(arguments: Arguments) -> Rows:
    return frame_rows(tree_depths(read_content(arguments, "trees", *TREE_TYPES)))


@procedure(
    "DTGetNodeGraph",
    "'model' [, max_nodes]",
    "The links from inputs to targets.",
    example="DTGetNodeGraph('DemoTree')",
)
def _attribute_graph(arguments: Arguments) -> Rows:
    return _strongest(attribute_graph(_read_dependencies(arguments)), arguments)


@procedure(
    "DTAddNodes",
    "'model', 'new;ids', 'shown;ids'",
    "The links among new attributes, and between them and those already shown.",
    example="DTAddNodes('DemoTree', '0;1', '2;3')",
)
def _added_links(arguments: Arguments) -> Rows:
    listing = _read_dependencies(arguments)
    new, shown = (_read_attribute_ids(arguments, listing) for _ in range(2))
    return frame_rows(Graph({}, attribute_graph(listing).links_touching(new, shown)).table())


@procedure(
    "ARGetNodes",
    "'model'",
    "The itemsets of one item, the commonest first.",
    example="ARGetNodes('DemoBaskets')",
)
def _items(arguments: Arguments) -> Rows:
    return frame_rows(item_table(_read_rule_book(arguments)))


@procedure(
    "ARGetNodeGraph",
    "'model' [, max_nodes]",
    "The rules from one item to another.",
    example="ARGetNodeGraph('DemoBaskets', 10)",
)
def _item_graph(arguments: Arguments) -> Rows:
    listing = _read_rule_book(arguments)
    return _strongest(item_graph(rules_of(listing), single_items(listing)), arguments)


@procedure(
    "GetNodeGraph",
    "'model' [, max_nodes]",
    "How alike each pair of clusters is.",
    example="GetNodeGraph('DemoClusters')",
)
def _cluster_graph(arguments: Arguments) -> Rows:
    listing = read_content(arguments, "clusters", NodeType.CLUSTER)
    return _strongest(cluster_graph(listing, cluster_profiles(listing)), arguments)


def _strongest(graph: Graph, arguments: Arguments) -> Rows:
    most_nodes = arguments.whole("max_nodes") if arguments else 0
    kept = graph.strongest(most_nodes) if most_nodes else graph
    table = kept.table()

    def compute(monitor: Monitor) -> pa.Table:
        monitor.count(len(graph.captions) - len(kept.captions), "node", "left out by max_nodes")
        return table

    return ComputedRows(table.schema, compute)


def _read_dependencies(arguments: Arguments) -> ContentNodes:
    return read_content(arguments, "dependency network of attributes", *DEPENDENT_TYPES)


def _read_rule_book(arguments: Arguments) -> ContentNodes:
    listing = read_content(arguments)
    capability(listing.model, RuleBook, "listing items", arguments.span)
    return listing


def _read_attribute_ids(arguments: Arguments, listing: ContentNodes) -> set[str]:
    text = arguments.text_or_blank("the list of ids")
    ids = {part.strip() for part in text.split(";")} - {""}
    if unknown := ids - set(map(str, range(len(listing.trained.attributes)))):
        raise BindError(
            f"{listing.model} has no attribute with the id {min(unknown)!r}",
            span=arguments.span,
            hint="join ids with semicolons; GetModelAttributes lists them",
        )
    return ids


@procedure(
    "GetStatistics",
    "'model'",
    "The ranges of support, size, probability and importance.",
    example="GetStatistics('DemoBaskets')",
)
def _statistics(arguments: Arguments) -> Rows:
    return frame_rows(_rule_book(arguments).statistics())


@procedure(
    "GetRules",
    "'model', first, last, sort, min_probability, min_importance, 'pattern', long_names",
    "A page of rules. sort is 0 for probability, 2 importance or 8 text, plus 1 to descend.",
    example="GetRules('DemoBaskets', 0, 4, 1, 0.4, 0, '', FALSE)",
)
def _rules(arguments: Arguments) -> Rows:
    book = _rule_book(arguments)
    page, probability, importance = _page(arguments, "min_probability", "min_importance")
    return frame_rows(book.list_rules(page, probability, importance))


@procedure(
    "GetItemsets",
    "'model', first, last, sort, min_size, min_support, 'pattern', long_names",
    "A page of itemsets. sort is 4 for support, 6 size or 8 text, plus 1 to descend.",
    example="GetItemsets('DemoBaskets', 0, 4, 5, 2, 10, '', FALSE)",
)
def _itemsets(arguments: Arguments) -> Rows:
    book = _rule_book(arguments)
    page, size, support = _page(arguments, "min_size", "min_support")
    return frame_rows(book.list_itemsets(page, math.ceil(size), support))


def _rule_book(arguments: Arguments) -> RuleBook:
    model = arguments.model("the model's name")
    return capability(model, RuleBook, "listing rules", arguments.span)


def _page(
    arguments: Arguments, first_floor: str, second_floor: str
) -> tuple[RulePage, float, float]:
    first, last, sort = (
        arguments.whole("first"),
        arguments.whole("last"),
        arguments.whole("sort", 0, 9),
    )
    floors = arguments.number(first_floor), arguments.number(second_floor)
    pattern = arguments.text_or_blank("the pattern")
    long_names = arguments.flag("long_names")
    return RulePage(
        first=first, last=last, sort=sort, pattern=pattern, long_names=long_names
    ), *floors
