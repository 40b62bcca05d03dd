"""Builds the content: a root and the clusters, each with its histograms and a description."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.clustering.histograms import VARIANCE_FLOOR, ClusterProfiles
from dmxlite.algorithms.content import (
    NODE_COLUMNS,
    Content,
    ContentNode,
    NodeType,
)
from dmxlite.algorithms.model import cluster_caption
from dmxlite.algorithms.viewer_data import ClusterHistogram
from dmxlite.cases.attributes import Attribute, Buckets, Numbers, spell_bound
from dmxlite.cases.schema import DataType
from dmxlite.common.arrays import Floats, owners_of

_ROOT_ID = "000"
_MOST_CONDITIONS = 20
CONDITION_SEPARATOR = " ,\n"  # Programs that were written for SSAS split a description at it.
# A condition that tells less than this about a cluster, in nats, does not distinguish it.
LEAST_DISTINCTIVENESS = 0.01
_WITHIN_ONE_DEVIATION = math.erf(math.sqrt(0.5))
# A mean is kept to this many digits of the overall deviation; the rest is rounding error.
_MEAN_DIGITS = 12
# Of the overall deviation. A smaller spread is lost in the rounding of its square.
_ROUNDING_SPREAD = 1e-8


def content_of(profiles: ClusterProfiles, cluster_ids: Sequence[str], score: float) -> Content:
    """Return the content. Descriptions and distributions are worked out only when read."""
    return Content.of_nodes(
        cluster_nodes(profiles, _ROOT_ID, cluster_ids, score),
        NODE_DESCRIPTION=lambda: pa.array(["All", *descriptions(profiles)]),
        NODE_DISTRIBUTION=lambda: distributions(cluster_histograms(profiles), len(cluster_ids)),
    )


def cluster_nodes(
    profiles: ClusterProfiles, root_id: str, cluster_ids: Sequence[str], score: float
) -> list[ContentNode]:
    """List the root and the clusters, without descriptions or distributions."""
    root = ContentNode(
        node_unique_name=root_id,
        parent_unique_name=None,
        node_type=NodeType.MODEL,
        node_caption="Cluster Model",
        msolap_node_short_caption="Cluster Model",
        node_probability=1.0,
        marginal_probability=1.0,
        node_support=profiles.histograms.attributes.marginals.case_count,
        msolap_node_score=score,
    )
    supports = _whole(profiles.supports)
    clusters = [
        ContentNode(
            node_unique_name=cluster_id,
            parent_unique_name=root_id,
            node_type=NodeType.CLUSTER,
            node_caption=cluster_caption(cluster),
            msolap_node_short_caption=cluster_caption(cluster),
            node_probability=profiles.weights[cluster],
            marginal_probability=profiles.weights[cluster],
            node_support=supports[cluster],
        )
        for cluster, cluster_id in enumerate(cluster_ids)
    ]
    return [root, *clusters]


def _whole(supports: Floats) -> Floats:
    """Round the supports so that they keep their sum: those with the largest fractions go up."""
    whole = np.floor(supports)
    fractions = supports - whole
    whole[np.argsort(-fractions, kind="stable")[: round(fractions.sum())]] += 1
    return whole


def cluster_histograms(profiles: ClusterProfiles) -> list[ClusterHistogram]:
    """Return each profiled attribute's distribution over all training cases and in each cluster."""
    attributes = profiles.histograms.attributes
    marginals = attributes.marginals
    sizes = np.r_[marginals.case_count, np.where(profiles.supports > 0, profiles.supports, 1)]
    histograms = []
    for index in profiles.histograms.chosen.tolist():
        attribute = attributes[index]
        counts = np.column_stack([attributes.counts_of(index), profiles.counts(index)]) + 0.0
        overall = marginals.means[index], marginals.variances[index]
        moments = np.array([overall, *_moments(profiles, attribute)]).T
        histograms.append(ClusterHistogram(attribute, counts, counts / sizes, moments))
    return histograms


def distributions(histograms: Sequence[ClusterHistogram], cluster_count: int) -> pa.Array:
    """Return the NODE_DISTRIBUTION of the root, and then of each cluster."""
    rows = [
        [row for histogram in histograms for row in histogram.rows(group)]
        for group in range(1 + cluster_count)
    ]
    return pa.array(rows, NODE_COLUMNS["NODE_DISTRIBUTION"])


def descriptions(profiles: ClusterProfiles) -> list[str]:
    """Describe each cluster by the conditions that most set it apart from the training cases."""
    histograms = profiles.histograms
    owners = histograms.chosen[owners_of(histograms.state_offsets)]

    def conditions(cluster: int, distinctiveness: Floats) -> Iterator[str]:
        for row in np.argsort(-distinctiveness, kind="stable")[:_MOST_CONDITIONS]:
            if distinctiveness[row] >= LEAST_DISTINCTIVENESS:
                attribute = histograms.attributes[owners[row]]
                state = row - histograms.layout.state_rows[attribute.index]
                yield _condition(profiles, attribute, state, cluster)

    by_cluster = enumerate(_distinctiveness(profiles).T)
    return [CONDITION_SEPARATOR.join(conditions(*column)) for column in by_cluster]


def _distinctiveness(profiles: ClusterProfiles) -> Floats:
    """Return how much each state sets each cluster apart: `p · ln(p / overall p)`.

    The result is [state, cluster]. A number's state is the range of its mean ± one deviation.
    """
    histograms, (shares, means, variances) = profiles.histograms, profiles.estimates
    inside, overall = shares.copy(), np.repeat(histograms.marginal_shares, shares.shape[1], axis=1)
    varies = histograms.deviations[histograms.continuous] > 0
    means, spreads = means[varies], np.sqrt(np.maximum(variances[varies], VARIANCE_FLOOR))
    below = np.vectorize(lambda z: math.erfc(z / math.sqrt(2)) / 2, otypes=[np.float64])
    rows = histograms.present_rows[varies]
    inside[rows] *= _WITHIN_ONE_DEVIATION
    overall[rows] *= below(np.abs(means) - spreads) - below(np.abs(means) + spreads)
    tiny = np.finfo(np.float64).tiny
    return np.asarray(inside * (np.log(inside + tiny) - np.log(overall + tiny)))


def _condition(profiles: ClusterProfiles, attribute: Attribute, state: int, cluster: int) -> str:
    """Spell one state of a cluster, such as `Region=Pacific` or `32 <=Age <=48`."""
    coding, name, label = attribute.field.coding, attribute.short_name, attribute.labels[state]
    if not (state and isinstance(coding, Numbers)):
        is_open_ended = isinstance(coding, Buckets) and label.startswith(("< ", ">= "))
        return f"{name} {label}" if is_open_ended else f"{name}={label}"
    mean, variance = _moments(profiles, attribute)[cluster]
    deviation = profiles.histograms.deviations[attribute.index]
    mean, spread = _without_strays(mean, math.sqrt(variance), deviation)
    ends = [max(mean - spread, coding.low), min(mean + spread, coding.high)]
    if spread:
        digits = 2 - math.floor(math.log10(spread))
        is_whole = coding.data_type is DataType.LONG or (
            coding.data_type is DataType.DATE and spread >= 1
        )
        ends = [round(end, 0 if is_whole else digits) + 0.0 for end in ends]
    low, high = (spell_bound(end, coding.data_type) for end in ends)
    return f"{name}={low}" if low == high else f"{low} <={name} <={high}"


def _without_strays(mean: float, spread: float, deviation: float) -> tuple[float, float]:
    """Return a cluster's mean and spread, or a round value and 0 if all its cases seem to have it.

    Other cases belong to it faintly. They give it a slight spread, and move its mean far less.
    """
    if spread**2 >= VARIANCE_FLOOR * deviation**2:
        return mean, spread
    slight = max(spread, deviation * _ROUNDING_SPREAD)
    value = round(mean, -2 - math.floor(math.log10(slight))) + 0.0
    return (value, 0.0) if abs(mean - value) < slight / 50 else (mean, spread)


def _moments(profiles: ClusterProfiles, attribute: Attribute) -> list[tuple[float, float]]:
    """Return each cluster's mean and variance, which are zeros for a discrete attribute."""
    if not attribute.field.is_continuous:
        return [(0.0, 0.0)] * len(profiles.supports)
    means, variances = (each.tolist() for each in profiles.moments(attribute.index))
    if deviation := profiles.histograms.deviations[attribute.index]:
        digits = _MEAN_DIGITS - math.floor(math.log10(deviation))
        means = [round(mean, digits) + 0.0 for mean in means]
    return list(zip(means, variances, strict=True))
