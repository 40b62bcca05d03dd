"""Functions that ask which cluster a case belongs to, and how well."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.model import Clusterer, cluster_caption
from dmxlite.cases.schema import DataType
from dmxlite.common.arrays import Floats, Indices, offsets_of, owners_of
from dmxlite.engine.binder.context import capability
from dmxlite.engine.binder.functions import FunctionCall, function, option_of
from dmxlite.engine.evaluator import operators
from dmxlite.engine.evaluator.frames import Frame, TableColumn
from dmxlite.engine.evaluator.values import Bound, Heading, TableType, constant
from dmxlite.engine.query.batches import PredictionBatch, predicted
from dmxlite.engine.query.prediction_scope import PredictionScope, prediction_scope
from dmxlite.errors import BindError, Span, did_you_mean
from dmxlite.syntax import nodes

MEMBERSHIPS = TableType(
    (
        Heading("$CLUSTER", DataType.TEXT),
        Heading("$DISTANCE", DataType.DOUBLE),
        Heading("$PROBABILITY", DataType.DOUBLE),
    )
)


_of_clusters = partial(
    function,
    query="SELECT {} AS Answer\nFROM DemoClusters NATURAL PREDICTION JOIN (SELECT 35 AS Age) AS t",
    applies_to=lambda algorithm: algorithm.finds_clusters,
)


@dataclass(frozen=True, eq=False)
class Clusters:
    """A model's clusters, with the columns that it gives for a batch of cases."""

    model: Clusterer
    captions: tuple[str, ...]

    @cached_property
    def _shown(self) -> pa.Array:
        return pa.array(self.captions)

    def memberships(self, batch: PredictionBatch) -> Floats:
        """Return each case's probability of each cluster, as [case, cluster]."""
        return np.asarray(batch.once("memberships", self.model.memberships))

    def likeliest(self, batch: PredictionBatch) -> Indices:
        """Return the index of each case's likeliest cluster."""
        return np.asarray(batch.once("cluster", self.model.likeliest))

    def caption(self, batch: PredictionBatch) -> pa.Array:
        """Return the caption of each case's likeliest cluster."""
        return self._shown.take(self.likeliest(batch))

    def node_id(self, batch: PredictionBatch) -> pa.Array:
        """Return the node id of each case's likeliest cluster."""
        return pa.array(self.model.cluster_ids).take(self.likeliest(batch))

    def probability(self, batch: PredictionBatch, cluster: int | None) -> Floats:
        """Return each case's probability of one cluster, or of its likeliest if that is None."""
        memberships = self.memberships(batch)
        return np.asarray(memberships.max(axis=1) if cluster is None else memberships[:, cluster])

    def histogram(self, batch: PredictionBatch) -> TableColumn:
        """Return a table for each case, which lists the clusters by falling probability.

        Where membership is all or none, it lists only the case's own cluster.
        """
        memberships = self.memberships(batch)
        ranked = np.argsort(-memberships, axis=1, kind="stable")
        ranked = ranked[:, :1] if self.model.assigns_wholly else ranked
        offsets = offsets_of(np.full(len(ranked), ranked.shape[1]))
        chances = memberships[owners_of(offsets), ranked.ravel()]
        columns = (
            self._shown.take(ranked.ravel()),
            pa.array(1 - chances),
            pa.array(chances),
        )
        return TableColumn(offsets, Frame.of(len(chances), columns.__getitem__))


@_of_clusters("Cluster", "", "The caption of the likeliest cluster.", example="Cluster()")
def _cluster(call: FunctionCall) -> Bound:
    return call.per_case(predicted(DataType.TEXT, clusters_of(call).caption))


@_of_clusters(
    "ClusterProbability",
    "['caption']",
    "The chance of being in a cluster; by default the likeliest.",
    example="ClusterProbability('Cluster 2')",
)
def _cluster_probability(call: FunctionCall) -> Bound:
    return cluster_probability(call, call.arguments[0] if call.arguments else None)


@_of_clusters(
    "ClusterDistance", "['caption']", "1 less ClusterProbability.", example="ClusterDistance()"
)
def _cluster_distance(call: FunctionCall) -> Bound:
    operands = [constant(1.0, DataType.DOUBLE), _cluster_probability(call)]
    return operators.calculate(operands, "-", DataType.DOUBLE, call.node.span)


@_of_clusters(
    "PredictCaseLikelihood",
    "[NORMALIZED | NONNORMALIZED]",
    "How usual a case is: from 0 for one far from all the data, through 0.5 for one that is "
    "typical without clusters, to 1; or, NONNORMALIZED, its probability under the model.",
    example="PredictCaseLikelihood()",
)
def _case_likelihood(call: FunctionCall) -> Bound:
    option = option_of(call.arguments[0]) if call.arguments else "NORMALIZED"
    if option not in ("NORMALIZED", "NONNORMALIZED"):
        raise call.error("PredictCaseLikelihood has no such option", call.arguments[0])
    model, normalized = clusters_of(call).model, option == "NORMALIZED"
    return call.per_case(
        predicted(
            DataType.DOUBLE,
            lambda batch: pa.array(model.case_likelihood(batch.block, normalized)),
        )
    )


def clusters_of(call: FunctionCall) -> Clusters:
    """Return the clusters of the model that a call asks about."""
    return clusters_in(prediction_scope(call), call.node.span)


def clusters_in(scope: PredictionScope, span: Span) -> Clusters:
    """Return the clusters of the query's model, with any captions that UPDATE gave them."""
    model = capability(scope.model, Clusterer, "asking for a cluster", span)
    scope.reserve_cells(len(model.cluster_ids))
    renamed, ids = scope.model.captions, enumerate(model.cluster_ids)
    return Clusters(model, tuple(renamed.get(id_, cluster_caption(index)) for index, id_ in ids))


def is_cluster(node: nodes.Expression) -> bool:
    """Whether an argument is `Cluster()` or `$CLUSTER`, which some functions take for a column."""
    is_call = isinstance(node, nodes.Function) and node.name.key == "cluster" and not node.arguments
    return is_call or option_of(node) == "$CLUSTER"


def cluster_probability(call: FunctionCall, caption: nodes.Expression | None) -> Bound:
    """Bind the probability of the cluster that has a caption, or else of the likeliest."""
    clusters = clusters_of(call)
    cluster = None if caption is None or is_cluster(caption) else _find(call, clusters, caption)
    chance = predicted(
        DataType.DOUBLE, lambda batch: pa.array(clusters.probability(batch, cluster))
    )
    return call.per_case(chance)


def _find(call: FunctionCall, clusters: Clusters, node: nodes.Expression) -> int:
    caption = call.text(node, "a cluster's caption")
    found = [
        position
        for position, known in enumerate(clusters.captions)
        if known.lower() == caption.lower()
    ]
    if len(found) > 1:
        hint = "give them different captions with UPDATE model.CONTENT"
        raise BindError(
            f"{len(found)} clusters are captioned {caption!r}", span=node.span, hint=hint
        )
    if not found:
        close = did_you_mean(caption, clusters.captions)
        raise BindError(f"no cluster is captioned {caption!r}", span=node.span, hint=close)
    return found[0]
