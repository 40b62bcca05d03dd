"""Builds the content: the clusters, and the nodes of their chains."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.clustering.content import (
    CONDITION_SEPARATOR,
    LEAST_DISTINCTIVENESS,
    cluster_histograms,
    cluster_nodes,
    descriptions,
    distributions,
)
from dmxlite.algorithms.clustering.histograms import ClusterProfiles
from dmxlite.algorithms.content import (
    DISTRIBUTION_ROW,
    Content,
    ContentNode,
    NodeType,
    histogram,
)
from dmxlite.algorithms.sequences.chains import observed_chances
from dmxlite.algorithms.viewer_data import ClusterHistogram
from dmxlite.cases.attributes import Attribute, SequenceField
from dmxlite.common.arrays import Floats, Mask

_ROOT_ID = "0"
_MOST_STEPS_DESCRIBED = 5
_LEAST_POSITIVE = np.finfo(np.float64).tiny


@dataclass(frozen=True)
class NodeNumbering:
    """Gives the nodes their ids.

    After the clusters come their chains, and then the chain of all cases. A chain has one node of
    its own, and one for each state.
    """

    state_count: int
    cluster_count: int

    @property
    def cluster_ids(self) -> tuple[str, ...]:
        return tuple(map(str, range(1, self.cluster_count + 1)))

    def chain_id(self, chain: int) -> int:
        """Return the id of a chain's own node."""
        return self.cluster_count + 1 + chain * (self.state_count + 1)

    def clusters_of(self, node_id: str) -> Mask:
        """Mark a node's cluster, or every cluster for the root and the chain of all cases."""
        number, first = int(node_id), self.chain_id(0)
        cluster = number - 1 if number < first else (number - first) // (self.state_count + 1)
        is_own = np.arange(self.cluster_count) == cluster
        return np.asarray(is_own if is_own.any() else ~is_own)


def content_of(
    profiles: ClusterProfiles, transitions: Floats, overall: Floats, score: float
) -> Content:
    """Return the content. Descriptions and distributions are worked out only when read."""
    sequence = profiles.histograms.attributes.sequence
    assert sequence is not None
    numbering, counts = NodeNumbering(*transitions.shape[1:]), np.dstack([transitions, overall])
    root, *clusters = cluster_nodes(profiles, _ROOT_ID, numbering.cluster_ids, score)
    root = replace(root, node_probability=0.0, marginal_probability=0.0)
    below = list(_chain_nodes(sequence, numbering, counts))

    def described() -> pa.Array:
        parts = zip(_distinctive_steps(sequence, counts), descriptions(profiles), strict=True)
        own = [CONDITION_SEPARATOR.join(filter(None, [*steps, others])) for steps, others in parts]
        return pa.array(["All", *own, *(node.node_description for node in below)])

    def distributed() -> pa.Array:
        histograms = [visits_histogram(sequence, counts), *cluster_histograms(profiles)]
        above = distributions(histograms, numbering.cluster_count)
        return pa.concat_arrays([above, _chain_distributions(_as_attribute(sequence), counts)])

    nodes = [root, *clusters, *below]
    return Content.of_nodes(nodes, NODE_DESCRIPTION=described, NODE_DISTRIBUTION=distributed)


def _chain_nodes(
    sequence: SequenceField, numbering: NodeNumbering, counts: Floats
) -> Iterator[ContentNode]:
    def node(number: int, parent: str, kind: NodeType, caption: str) -> ContentNode:
        return ContentNode(
            node_unique_name=str(number),
            parent_unique_name=parent,
            node_type=kind,
            node_caption=caption,
            node_description=caption,
            msolap_node_short_caption=caption,
        )

    for chain, parent in enumerate([*numbering.cluster_ids, _ROOT_ID]):
        own = numbering.chain_id(chain)
        yield node(own, parent, NodeType.SEQUENCE, f"Sequence level for cluster {chain + 1}")
        visits = counts[:, :, chain].sum(axis=1).tolist()
        for state, label in enumerate(sequence.field.coding.labels):
            caption = f"Transition row for sequence state {state}"
            row = node(own + 1 + state, str(own), NodeType.TRANSITION, caption)
            yield replace(row, msolap_node_short_caption=label, node_support=visits[state])


def _as_attribute(sequence: SequenceField) -> Attribute:
    """Present the sequence as an attribute. It has no number among the model's attributes."""
    field = sequence.field
    return Attribute(-1, f"{sequence.name}.{field.name}", field.name, sequence.name, field)


def visits_histogram(sequence: SequenceField, counts: Floats) -> ClusterHistogram:
    """Count the steps into each state. Missing counts the empty sequences.

    `counts` is [from, to, chain], with the chain of all cases last.
    """
    visits = np.roll(counts.sum(axis=0).T, 1, axis=0)
    visits[:, 0] = np.roll(counts[0, 0], 1)
    shares = np.array([own / max(own.sum(), _LEAST_POSITIVE) for own in visits])
    return ClusterHistogram(_as_attribute(sequence), visits.T, shares.T, np.zeros((2, len(visits))))


def _chain_distributions(attribute: Attribute, counts: Floats) -> pa.Array:
    """Return the NODE_DISTRIBUTION of the chains' nodes.

    It is built by columns, as there is a row for each pair of states in each cluster.
    """
    size, starts = len(counts), counts[0].T[:, :, None]
    chances = observed_chances(counts).transpose(2, 0, 1)
    figures = {
        "PROBABILITY": np.hstack([chances[:, :1], chances]).ravel(),
        "SUPPORT": np.hstack([starts.transpose(0, 2, 1), chances * starts]).ravel(),
    }
    places = np.arange(len(figures["SUPPORT"]))
    blank = pa.array(histogram(attribute, np.zeros(size), np.zeros(size)), DISTRIBUTION_ROW)
    columns = [
        figures[field.name]
        if field.name in figures
        else blank.field(field.name).take(places % size)
        for field in DISTRIBUTION_ROW
    ]
    rows = pa.StructArray.from_arrays(columns, fields=list(DISTRIBUTION_ROW))
    return pa.ListArray.from_arrays(np.arange(0, len(rows) + 1, size, dtype=np.int32), rows)


def _distinctive_steps(sequence: SequenceField, counts: Floats) -> Iterator[list[str]]:
    """Yield the steps that most set each cluster apart, by `p · ln(p / overall p)`."""
    labels = sequence.field.coding.labels[1:]
    sources, ends = ("(start)", *labels), ("(end)", *labels)
    shares = counts / np.maximum(counts.sum(axis=(0, 1)), _LEAST_POSITIVE)
    logs = np.log(shares + _LEAST_POSITIVE)
    distinctiveness = (shares * (logs - logs[:, :, -1:])).reshape(len(counts) ** 2, -1)
    for own in distinctiveness.T[:-1]:
        best = np.argsort(-own, kind="stable")[:_MOST_STEPS_DESCRIBED]
        pairs = zip(*np.divmod(best[own[best] >= LEAST_DISTINCTIVENESS], len(counts)), strict=True)
        yield [f"{sources[source]} -> {ends[end]}" for source, end in pairs]
