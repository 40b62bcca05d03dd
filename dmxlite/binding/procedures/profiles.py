"""The procedures behind the viewers of states and of clusters."""

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import NodeType
from dmxlite.binding.procedures.registry import Arguments, procedure
from dmxlite.binding.procedures.viewing import (
    StateChoice,
    find_node,
    read_choice,
    read_listing,
    read_share,
)
from dmxlite.cases.arrays import Mask
from dmxlite.cases.attributes import Attribute
from dmxlite.sources.frames import frame_rows
from dmxlite.sources.rows import Rows
from dmxlite.viewers.clusters import cluster_profiles, profile_table
from dmxlite.viewers.listing import ContentNodes
from dmxlite.viewers.profiles import Profiles
from dmxlite.viewers.states import state_profiles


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
    listing = read_listing(arguments, "profiles of a target's states", kind)
    node = find_node(listing, arguments.text_or_blank("the node"), kind, "a target", arguments.span)
    return listing.attributes[listing.attribute_name(node)], state_profiles(listing, node)


def _states(choice: StateChoice, profiles: Profiles) -> Mask:
    return choice.among(len(profiles.groups), choice.level.state)


def _read_clusters(arguments: Arguments) -> ContentNodes:
    return read_listing(arguments, "clusters", NodeType.CLUSTER)


def _read_cluster(arguments: Arguments, listing: ContentNodes) -> Mask:
    """No cluster is marked for a blank id, or for the root's."""
    node_id, node = arguments.text_or_blank("the node"), 0
    if node_id not in ("", listing.id(0)):
        node = find_node(listing, node_id, NodeType.CLUSTER, "a cluster", arguments.span)
    return np.asarray(np.array(listing.of_type(NodeType.CLUSTER)) == node)


def _read_options(arguments: Arguments) -> tuple[float, bool]:
    return read_share(arguments), arguments.flag("rescale")
