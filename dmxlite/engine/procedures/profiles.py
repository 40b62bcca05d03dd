"""The procedures that profile groups of cases: those in a target's states, or in clusters."""

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import NodeType
from dmxlite.cases.attributes import Attribute, Attributes
from dmxlite.common.arrays import Mask
from dmxlite.engine.procedures.arguments import Argument, Arguments, flag, text_or_blank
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
    read_cluster,
    read_content,
    read_score_limits,
    read_two_choices,
    rounded,
)
from dmxlite.reports.viewers.content import ContentNodes
from dmxlite.reports.viewers.profiles import (
    Profiles,
    profile_table,
    profiles_with_steps,
    state_profiles,
)
from dmxlite.sources.frames import frame_rows
from dmxlite.sources.rows import Rows

_NODE = text_or_blank("'node'", called="the node")
_OTHER_NODE = text_or_blank("'other'", called="the node")
_RESCALE = flag("rescale")
_ATTRIBUTE_COUNT = rounded("attribute_count")
_FIRST_ATTRIBUTE = rounded("first_attribute")


@procedure(
    "GetAttributeHistogram",
    [MODEL, _NODE],
    "The cases in each state of a target.",
    example="GetAttributeHistogram('DemoBayes', '100000003')",
)
def _histogram(arguments: Arguments) -> Rows:
    _, _, profiles = _read_target(arguments)
    return frame_rows(pa.table({"VALUE": list(profiles.groups), "SUPPORT": profiles.sizes}))


@procedure(
    "GetAttributeCharacteristics",
    [MODEL, _NODE, CHOICE, MIN_PROBABILITY],
    "The commonest input states among the cases with a target value.",
    example="GetAttributeCharacteristics('DemoBayes', '100000003', 1, 1, 0.2)",
)
def _characteristics(arguments: Arguments) -> Rows:
    attributes, target, profiles = _read_target(arguments)
    states = _states(find_choice(arguments.read(CHOICE), target, attributes), profiles)
    return frame_rows(profiles.characteristics(states, arguments.read(MIN_PROBABILITY)))


@procedure(
    "GetAttributeDiscrimination",
    [MODEL, _NODE, FIRST_CHOICE, SECOND_CHOICE, MIN_PROBABILITY, _RESCALE],
    "The input states that tell two target values apart.",
    example="GetAttributeDiscrimination('DemoBayes', '100000003', 1, 1, 0, 1, 0, TRUE)",
)
def _discrimination(arguments: Arguments) -> Rows:
    attributes, target, profiles = _read_target(arguments)
    first, second = read_two_choices(arguments, target, attributes)
    sides = _states(first, profiles), _states(second, profiles)
    return frame_rows(_discriminated(profiles, sides, arguments))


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
    chosen = _chosen_cluster(arguments, _NODE, content)
    groups = chosen if chosen.any() else ~chosen
    return frame_rows(
        profiles_with_steps(content).characteristics(groups, arguments.read(MIN_PROBABILITY))
    )


@procedure(
    "GetClusterDiscrimination",
    [MODEL, _NODE, _OTHER_NODE, MIN_PROBABILITY, _RESCALE],
    "The values that tell two clusters apart. A node of '' stands for all the rest.",
    example="GetClusterDiscrimination('DemoClusters', '001', '', 0, TRUE)",
)
def _cluster_discrimination(arguments: Arguments) -> Rows:
    content = _read_clusters(arguments)
    first, second = (_chosen_cluster(arguments, node, content) for node in (_NODE, _OTHER_NODE))
    if not (first | second).any():
        raise arguments.error("one of the two nodes must be a cluster")
    sides = first if first.any() else ~second, second if second.any() else ~first
    table = _discriminated(profiles_with_steps(content), sides, arguments)
    return frame_rows(table.select(["Attributes", "Values", "Score"]))


def _read_target(arguments: Arguments) -> tuple[Attributes, Attribute, Profiles]:
    kind = NodeType.PREDICTABLE_ATTRIBUTE
    content = read_content(arguments, "profiles of a target's states", kind)
    node = find_node(content, arguments.read(_NODE), kind, "a target", arguments.span)
    return content.trained.attributes, content.attribute(node), state_profiles(content, node)


def _states(choice: StateChoice, profiles: Profiles) -> Mask:
    return choice.among(len(profiles.groups), choice.value.state)


def _read_clusters(arguments: Arguments) -> ContentNodes:
    return read_content(arguments, "clusters", NodeType.CLUSTER)


def _chosen_cluster(arguments: Arguments, argument: Argument[str], content: ContentNodes) -> Mask:
    """Read a node id, and mark that cluster. None is marked for a blank id, or for the root's."""
    node = read_cluster(arguments, argument, content)
    return np.asarray(np.array(content.of_type(NodeType.CLUSTER)) == node)


def _discriminated(profiles: Profiles, sides: tuple[Mask, Mask], arguments: Arguments) -> pa.Table:
    limits = read_score_limits(arguments)
    table = profiles.discrimination(*sides, limits.probability, arguments.read(_RESCALE))
    return limits.applied(table, "Score")
