"""Functions that ask which cluster a case belongs to, and how well."""

from functools import partial

import pyarrow as pa

from dmxlite.cases.schema import DataType
from dmxlite.engine.binder.functions import FunctionCall, function, option_of
from dmxlite.engine.evaluator import operators
from dmxlite.engine.evaluator.values import Bound, constant
from dmxlite.engine.query.batches import predicted
from dmxlite.engine.query.memberships import Clusters
from dmxlite.errors import BindError, did_you_mean
from dmxlite.syntax import nodes

_of_clusters = partial(
    function,
    query="SELECT {} AS Answer\nFROM DemoClusters NATURAL PREDICTION JOIN (SELECT 35 AS Age) AS t",
    applies_to=lambda algorithm: algorithm.finds_clusters,
)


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
            lambda scoring: pa.array(model.case_likelihood(scoring.block, normalized)),
        )
    )


def clusters_of(call: FunctionCall) -> Clusters:
    return call.predictions.clusters(call.node.span)


def is_cluster(node: nodes.Expression) -> bool:
    """`Cluster()` or `$CLUSTER`, which some functions take in place of a column."""
    is_call = isinstance(node, nodes.Function) and node.name.key == "cluster" and not node.arguments
    return is_call or option_of(node) == "$CLUSTER"


def cluster_probability(call: FunctionCall, caption: nodes.Expression | None) -> Bound:
    clusters = clusters_of(call)
    cluster = None if caption is None or is_cluster(caption) else _find(call, clusters, caption)
    chance = predicted(
        DataType.DOUBLE, lambda scoring: pa.array(clusters.probability(scoring, cluster))
    )
    return call.per_case(chance)


def _find(call: FunctionCall, clusters: Clusters, node: nodes.Expression) -> int:
    caption = call.text(node, "a cluster's caption")
    found = [at for at, each in enumerate(clusters.captions) if each.lower() == caption.lower()]
    if len(found) > 1:
        hint = "give them different captions with UPDATE model.CONTENT"
        raise BindError(
            f"{len(found)} clusters are captioned {caption!r}", span=node.span, hint=hint
        )
    if not found:
        close = did_you_mean(caption, clusters.captions)
        raise BindError(f"no cluster is captioned {caption!r}", span=node.span, hint=close)
    return found[0]
