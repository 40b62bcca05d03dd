"""The procedures that profile groups of cases: those in a target's states, or in clusters."""

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import NodeType
from dmxlite.cases.attributes import Attribute
from dmxlite.common.arrays import Mask
from dmxlite.engine.procedures.arguments import Argument, Arguments, flag, text_or_blank, whole
from dmxlite.engine.procedures.registry import procedure
from dmxlite.engine.procedures.viewer_arguments import (
    CHOICE,
    FIRST_CHOICE,
    MIN_PROBABILITY,
    MODEL,
    SECOND_CHOICE,
    StateChoice,
    find_choice,
    find_node,
    read_content,
    read_two_choices,
)
from dmxlite.reports.viewers.content import ContentNodes
from dmxlite.reports.viewers.profiles import (
    Profiles,
    cluster_profiles,
    profile_table,
    state_profiles,
)
from dmxlite.sources.frames import frame_rows
from dmxlite.sources.rows import Rows

_NODE = text_or_blank("'node'", called="the node")
_OTHER_NODE = text_or_blank("'other'", called="the node")
_RESCALE = flag("rescale")
_ATTRIBUTE_COUNT = whole("attribute_count")
_FIRST_ATTRIBUTE = whole("first_attribute")


@procedure(
    "GetAttributeHistogram",
    [MODEL, _NODE],
    "The cases in each state of a target.",
    example="GetAttributeHistogram('DemoBayes', '100000003')",
)
def _histogram(arguments: Arguments) -> Rows:
    _, profiles = _read_target(arguments)
    return frame_rows(pa.table({"VALUE": list(profiles.groups), "SUPPORT": profiles.sizes}))


@procedure(
    "GetAttributeCharacteristics",
    [MODEL, _NODE, CHOICE, MIN_PROBABILITY],
    "The commonest input states among the cases with a target value.",
    example="GetAttributeCharacteristics('DemoBayes', '100000003', 1, 1, 0.2)",
)
def _characteristics(arguments: Arguments) -> Rows:
    target, profiles = _read_target(arguments)
    states = _states(find_choice(arguments.read(CHOICE), target), profiles)
    return frame_rows(profiles.characteristics(states, arguments.read(MIN_PROBABILITY)))


@procedure(
    "GetAttributeDiscrimination",
    [MODEL, _NODE, FIRST_CHOICE, SECOND_CHOICE, MIN_PROBABILITY, _RESCALE],
    "The input states that tell two target values apart.",
    example="GetAttributeDiscrimination('DemoBayes', '100000003', 1, 1, 0, 1, 0, TRUE)",
)
def _discrimination(arguments: Arguments) -> Rows:
    target, profiles = _read_target(arguments)
    first, second = read_two_choices(arguments, target)
    sides = _states(first, profiles), _states(second, profiles)
    return frame_rows(profiles.discrimination(*sides, *_read_options(arguments)))


@procedure(
    "GetClusters",
    [MODEL],
    "Each cluster's name and node id.",
    example="GetClusters('DemoClusters')",
)
def _clusters(arguments: Arguments) -> Rows:
    content = _read_clusters(arguments)
    names, ids = content.column("NODE_CAPTION"), content.column("NODE_UNIQUE_NAME")
    table = pa.table({"ClusterName": names, "ClusterUniqueNodeID": ids})
    return frame_rows(table.take(content.of_type(NodeType.CLUSTER)))


@procedure(
    "GetClusterProfiles",
    [MODEL, _ATTRIBUTE_COUNT, _FIRST_ATTRIBUTE],
    "Attributes' histograms over all cases and in each cluster.",
    example="GetClusterProfiles('DemoClusters', 3, 0)",
)
def _cluster_profiles(arguments: Arguments) -> Rows:
    content = _read_clusters(arguments)
    count, first = arguments.read(_ATTRIBUTE_COUNT), arguments.read(_FIRST_ATTRIBUTE)
    return frame_rows(profile_table(content, slice(first, first + count if count else None)))


@procedure(
    "GetClusterCharacteristics",
    [MODEL, _NODE, MIN_PROBABILITY],
    "The commonest values in a cluster; in all cases if the node is ''.",
    example="GetClusterCharacteristics('DemoClusters', '001', 0.1)",
)
def _cluster_characteristics(arguments: Arguments) -> Rows:
    content = _read_clusters(arguments)
    chosen = _read_cluster(arguments, _NODE, content)
    groups = chosen if chosen.any() else ~chosen
    return frame_rows(
        cluster_profiles(content).characteristics(groups, arguments.read(MIN_PROBABILITY))
    )


@procedure(
    "GetClusterDiscrimination",
    [MODEL, _NODE, _OTHER_NODE, MIN_PROBABILITY, _RESCALE],
    "The values that tell two clusters apart. A node of '' stands for all the rest.",
    example="GetClusterDiscrimination('DemoClusters', '001', '', 0, TRUE)",
)
def _cluster_discrimination(arguments: Arguments) -> Rows:
    content = _read_clusters(arguments)
    first, second = (_read_cluster(arguments, node, content) for node in (_NODE, _OTHER_NODE))
    if not (first | second).any():
        raise arguments.error("one of the two nodes must be a cluster")
    sides = first if first.any() else ~second, second if second.any() else ~first
    table = cluster_profiles(content).discrimination(*sides, *_read_options(arguments))
    return frame_rows(table.select(["Attributes", "Values", "Score"]))


def _read_target(arguments: Arguments) -> tuple[Attribute, Profiles]:
    kind = NodeType.PREDICTABLE_ATTRIBUTE
    content = read_content(arguments, "profiles of a target's states", kind)
    node = find_node(content, arguments.read(_NODE), kind, "a target", arguments.span)
    return content.attributes[content.attribute_name(node)], state_profiles(content, node)


def _states(choice: StateChoice, profiles: Profiles) -> Mask:
    return choice.among(len(profiles.groups), choice.value.state)


def _read_clusters(arguments: Arguments) -> ContentNodes:
    return read_content(arguments, "clusters", NodeType.CLUSTER)


def _read_cluster(arguments: Arguments, argument: Argument[str], content: ContentNodes) -> Mask:
    """Read a node id, and mark that cluster. None is marked for a blank id, or for the root's."""
    node_id, node = arguments.read(argument), 0
    if node_id not in ("", content.id(0)):
        node = find_node(content, node_id, NodeType.CLUSTER, "a cluster", arguments.span)
    return np.asarray(np.array(content.of_type(NodeType.CLUSTER)) == node)


def _read_options(arguments: Arguments) -> tuple[float, bool]:
    return arguments.read(MIN_PROBABILITY), arguments.read(_RESCALE)
