"""The procedures behind the viewers of states and of clusters.

The procedure behind the viewer of networks.

Reading the arguments that the viewers' procedures share.
"""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import NodeType
from dmxlite.algorithms.model import Predictor
from dmxlite.cases.attributes import UNSEEN, Attribute, Attributes, Numbers
from dmxlite.cases.schema import DataType, Scalar, spell, state_key
from dmxlite.cases.store import to_number
from dmxlite.common.arrays import Mask
from dmxlite.engine.binder.context import capability, converted, trained
from dmxlite.engine.evaluator.rows import ComputedRows
from dmxlite.engine.procedures.registry import Arguments, procedure
from dmxlite.errors import BindError, DataError, Span, bracket, did_you_mean
from dmxlite.reports.viewers.attributes import Ranges, ShownValue
from dmxlite.reports.viewers.content import ContentNodes
from dmxlite.reports.viewers.influences import INFLUENCES, Inputs, influence_table
from dmxlite.reports.viewers.profiles import (
    Profiles,
    cluster_profiles,
    profile_table,
    state_profiles,
)
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.frames import frame_rows
from dmxlite.sources.rows import Rows

MISSING, THAT_STATE, OTHER_STATES = range(3)
_XML_HINT = (
    "write '' or '<NewDataSet><Table1><InputName>Age</InputName><InputValue>30</InputValue>"
    "</Table1></NewDataSet>'"
)


class StateChoice(NamedTuple):
    """A value, and the kind that says how to read it."""

    level: ShownValue
    kind: int

    def among(self, count: int, position: int) -> Mask:
        """The chosen ones of `count` outcomes, of which the value is at `position`."""
        return np.asarray((np.arange(count) == position) != (self.kind == OTHER_STATES))


def read_content(arguments: Arguments, needs: str = "", *types: NodeType) -> ContentNodes:
    """A trained model's content. With `types`, it must have such nodes, which `needs` names."""
    model = arguments.model("the model's name")
    listing = ContentNodes(model, trained(model, arguments.span))
    if types and not listing.of_type(*types):
        raise BindError(
            f"{model}, which uses {model.algorithm.name}, has no {needs}", span=arguments.span
        )
    return listing


def find_node(listing: ContentNodes, node_id: str, kind: NodeType, what: str, span: Span) -> int:
    node = listing.find(node_id)
    if node is None or listing.types[node] != kind:
        ids = [f"'{listing.id(each)}'" for each in listing.of_type(kind)]
        raise BindError(
            f"{node_id!r} is not the node id of {what} of {listing.model}",
            span=span,
            hint=f"choose from {', '.join(ids[:8])}{', ...' if len(ids) > 8 else ''}",
        )
    return node


def find_attribute(listing: ContentNodes, name: str, is_target: bool, span: Span) -> Attribute:
    known = [
        each
        for each in listing.attributes.values()
        if (each.field.is_target if is_target else each.field.is_input)
    ]
    for attribute in known:
        if attribute.name.lower() == name.lower():
            return attribute
    raise BindError(
        f"{listing.model} has no {'predictable' if is_target else 'input'} attribute "
        f"{bracket(name)}",
        span=span,
        hint=did_you_mean(name, (each.name for each in known)),
    )


def find_level(attribute: Attribute, value: Scalar, span: Span) -> ShownValue:
    """A state by its caption or by a value in it; a number as it stands."""
    coding, text = attribute.field.coding, spell(value)
    if value is None:
        return ShownValue(text, 0)
    if isinstance(coding, Numbers):
        data_type = DataType.DATE if coding.data_type is DataType.DATE else DataType.DOUBLE
        number = converted(value, data_type, span)
        return ShownValue(text, int(number is not None), to_number(number))
    labels = list(map(state_key, attribute.labels))
    if state_key(text) in labels:
        return ShownValue(text, len(labels) - 1 - labels[::-1].index(state_key(text)))
    if (state := coding.code(converted(value, coding.data_type, span))) == UNSEEN:
        hint = did_you_mean(text, attribute.labels)
        raise BindError(f"{bracket(attribute.name)} has no state {text!r}", span=span, hint=hint)
    return ShownValue(text, state)


def read_choice(
    arguments: Arguments, attribute: Attribute, first: StateChoice | None = None
) -> StateChoice:
    """With the kind for all other states, a blank second value stands for the `first`."""
    value, span = arguments.value("the value"), arguments.span
    kind = arguments.whole("the kind", MISSING, OTHER_STATES)
    if first and kind == OTHER_STATES and value in (None, ""):
        return StateChoice(first.level, kind)
    return StateChoice(find_level(attribute, None if kind == MISSING else value, span), kind)


def read_share(arguments: Arguments) -> float:
    if not 0 <= (share := arguments.number("min_probability")) <= 1:
        raise arguments.error("min_probability must be from 0 to 1")
    return share


@procedure(
    "GetAttributeScores",
    "'model', 'xml', 'target', value1, kind, value2, kind, min_probability",
    "Which of two outcomes each input value favours, with the inputs in the XML held fixed.",
    example="GetAttributeScores('DemoLogistic', '', 'Bought', 1, 1, 0, 1, 0)",
)
def _attribute_scores(arguments: Arguments) -> Rows:
    listing = read_content(arguments, "network", NodeType.NETWORK)
    model = capability(listing.model, Predictor, "scoring inputs", arguments.span)
    fixed = _read_fixed(arguments, listing)
    target = find_attribute(listing, arguments.text("the target"), True, arguments.span)
    if not model.attributes.counts_of(target.index)[1:].any():
        raise BindError(f"no training case has a {bracket(target.name)}", span=arguments.span)
    first = read_choice(arguments, target)
    second = read_choice(arguments, target, first)
    sides = _side(model.attributes, target, first), _side(model.attributes, target, second)
    least_probability = read_share(arguments)
    usable = model.attributes.inputs_for(target.index)
    names = dict.fromkeys(map(listing.attribute_name, listing.of_type(NodeType.INPUT_NODE)))
    inputs = [each for each in map(listing.attributes.__getitem__, names) if usable[each.index]]

    def compute(monitor: Monitor) -> pa.Table:
        return influence_table(
            model, listing, target, sides, inputs, fixed, least_probability, monitor
        )

    return ComputedRows(INFLUENCES, compute)


def _side(attributes: Attributes, target: Attribute, choice: StateChoice) -> Mask:
    """A number stands for the range that holds it."""
    if not target.field.is_continuous:
        return choice.among(len(target.labels), choice.level.state)
    cuts = Ranges(attributes, target).cuts
    position = choice.level.state and bisect_right(cuts, choice.level.number) + 1
    return choice.among(len(cuts) + 2, position)


def _read_fixed(arguments: Arguments, listing: ContentNodes) -> Inputs:
    from dmxlite.common.markup import local_name, parse_xml

    text, span = arguments.text_or_blank("the XML").strip(), arguments.span
    try:
        elements = parse_xml(text, "the list of inputs").iter() if text else iter(())
    except DataError as error:
        raise BindError(error.message, span=span, hint=_XML_HINT) from None
    fixed = {}
    for row in (each for each in elements if local_name(each) == "Table1"):
        attribute = find_attribute(listing, row.findtext("{*}InputName", ""), False, span)
        is_missing = row.findtext("{*}InputValueType", "").strip() == str(MISSING)
        value = None if is_missing else row.findtext("{*}InputValue")
        fixed[attribute.index] = find_level(attribute, value, span)
    return fixed


@procedure(
    "GetAttributeHistogram",
    "'model', 'node'",
    "The cases in each state of a target.",
    example="GetAttributeHistogram('DemoBayes', '100000003')",
)
def _histogram(arguments: Arguments) -> Rows:
    _, profiles = _read_target(arguments)
    return frame_rows(pa.table({"VALUE": list(profiles.groups), "SUPPORT": profiles.sizes}))


@procedure(
    "GetAttributeCharacteristics",
    "'model', 'node', value, kind, min_probability",
    "The commonest input states among the cases with a target value.",
    example="GetAttributeCharacteristics('DemoBayes', '100000003', 1, 1, 0.2)",
)
def _characteristics(arguments: Arguments) -> Rows:
    target, profiles = _read_target(arguments)
    states = _states(read_choice(arguments, target), profiles)
    return frame_rows(profiles.characteristics(states, read_share(arguments)))


@procedure(
    "GetAttributeDiscrimination",
    "'model', 'node', value1, kind, value2, kind, min_probability, rescale",
    "The input states that tell two target values apart.",
    example="GetAttributeDiscrimination('DemoBayes', '100000003', 1, 1, 0, 1, 0, TRUE)",
)
def _discrimination(arguments: Arguments) -> Rows:
    target, profiles = _read_target(arguments)
    first = read_choice(arguments, target)
    second = read_choice(arguments, target, first)
    sides = _states(first, profiles), _states(second, profiles)
    return frame_rows(profiles.discrimination(*sides, *_read_options(arguments)))


@procedure(
    "GetClusters",
    "'model'",
    "Each cluster's name and node id.",
    example="GetClusters('DemoClusters')",
)
def _clusters(arguments: Arguments) -> Rows:
    listing = _read_clusters(arguments)
    names, ids = listing.column("NODE_CAPTION"), listing.column("NODE_UNIQUE_NAME")
    table = pa.table({"ClusterName": names, "ClusterUniqueNodeID": ids})
    return frame_rows(table.take(listing.of_type(NodeType.CLUSTER)))


@procedure(
    "GetClusterProfiles",
    "'model', attribute_count, first_attribute",
    "Attributes' histograms over all cases and in each cluster.",
    example="GetClusterProfiles('DemoClusters', 3, 0)",
)
def _cluster_profiles(arguments: Arguments) -> Rows:
    listing = _read_clusters(arguments)
    count, first = arguments.whole("attribute_count"), arguments.whole("first_attribute")
    return frame_rows(profile_table(listing, slice(first, first + count if count else None)))


@procedure(
    "GetClusterCharacteristics",
    "'model', 'node', min_probability",
    "The commonest values in a cluster; in all cases if the node is ''.",
    example="GetClusterCharacteristics('DemoClusters', '001', 0.1)",
)
def _cluster_characteristics(arguments: Arguments) -> Rows:
    listing = _read_clusters(arguments)
    chosen = _read_cluster(arguments, listing)
    groups = chosen if chosen.any() else ~chosen
    return frame_rows(cluster_profiles(listing).characteristics(groups, read_share(arguments)))


@procedure(
    "GetClusterDiscrimination",
    "'model', 'node', 'other', min_probability, rescale",
    "The values that tell two clusters apart. A node of '' stands for all the rest.",
    example="GetClusterDiscrimination('DemoClusters', '001', '', 0, TRUE)",
)
def _cluster_discrimination(arguments: Arguments) -> Rows:
    listing = _read_clusters(arguments)
    first, second = _read_cluster(arguments, listing), _read_cluster(arguments, listing)
    if not (first | second).any():
        raise arguments.error("one of the two nodes must be a cluster")
    sides = first if first.any() else ~second, second if second.any() else ~first
    table = cluster_profiles(listing).discrimination(*sides, *_read_options(arguments))
    return frame_rows(table.select(["Attributes", "Values", "Score"]))


def _read_target(arguments: Arguments) -> tuple[Attribute, Profiles]:
    kind = NodeType.PREDICTABLE_ATTRIBUTE
    listing = read_content(arguments, "profiles of a target's states", kind)
    node = find_node(listing, arguments.text_or_blank("the node"), kind, "a target", arguments.span)
    return listing.attributes[listing.attribute_name(node)], state_profiles(listing, node)


def _states(choice: StateChoice, profiles: Profiles) -> Mask:
    return choice.among(len(profiles.groups), choice.level.state)


def _read_clusters(arguments: Arguments) -> ContentNodes:
    return read_content(arguments, "clusters", NodeType.CLUSTER)


def _read_cluster(arguments: Arguments, listing: ContentNodes) -> Mask:
    """No cluster is marked for a blank id, or for the root's."""
    node_id, node = arguments.text_or_blank("the node"), 0
    if node_id not in ("", listing.id(0)):
        node = find_node(listing, node_id, NodeType.CLUSTER, "a cluster", arguments.span)
    return np.asarray(np.array(listing.of_type(NodeType.CLUSTER)) == node)


def _read_options(arguments: Arguments) -> tuple[float, bool]:
    return read_share(arguments), arguments.flag("rescale")
