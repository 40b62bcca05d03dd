"""Functions that ask which cluster a case belongs to, and how well."""

import pyarrow as pa

from dmxlite.binding.functions.registry import Call, function, option_of
from dmxlite.binding.prediction_scope import PREDICTION_QUERY, PredictionScope
from dmxlite.cases.datatypes import DataType
from dmxlite.errors import BindError, did_you_mean
from dmxlite.execution import operators
from dmxlite.execution.clusters import Clusters
from dmxlite.execution.values import Bound, column, constant
from dmxlite.syntax import nodes


@function("Cluster", "", "The caption of the likeliest cluster.")
def _cluster(call: Call) -> Bound:
    return call.per_case(column(DataType.TEXT, clusters_of(call).caption))


@function(
    "ClusterProbability",
    "['caption']",
    "The chance of being in a cluster; by default the likeliest.",
)
def _cluster_probability(call: Call) -> Bound:
    return cluster_probability(call, call.arguments[0] if call.arguments else None)


@function("ClusterDistance", "['caption']", "1 less ClusterProbability.")
def _cluster_distance(call: Call) -> Bound:
    operands = [constant(1.0, DataType.DOUBLE), _cluster_probability(call)]
    return operators.calculate(operands, "-", DataType.DOUBLE, call.node.span)


@function(
    "PredictCaseLikelihood",
    "[NORMALIZED | NONNORMALIZED]",
    "How well the clusters explain a case: from 0 to 1, where 0.5 is no better than independent "
    "columns; or, NONNORMALIZED, its probability under the model.",
)
def _case_likelihood(call: Call) -> Bound:
    option = option_of(call.arguments[0]) if call.arguments else "NORMALIZED"
    if option not in ("NORMALIZED", "NONNORMALIZED"):
        raise call.error("PredictCaseLikelihood has no such option", call.arguments[0])
    model, normalized = clusters_of(call).model, option == "NORMALIZED"
    return call.per_case(
        column(
            DataType.DOUBLE,
            lambda scoring: pa.array(model.case_likelihood(scoring.block, normalized)),
        )
    )


def clusters_of(call: Call) -> Clusters:
    return call.domain(PredictionScope, PREDICTION_QUERY).clusters(call.node.span)


def is_cluster(node: nodes.Expression) -> bool:
    """`Cluster()` or `$CLUSTER`, which some functions take in place of a column."""
    is_call = isinstance(node, nodes.Function) and node.name.key == "cluster" and not node.arguments
    return is_call or option_of(node) == "$CLUSTER"


def cluster_probability(call: Call, caption: nodes.Expression | None) -> Bound:
    clusters = clusters_of(call)
    cluster = None if caption is None or is_cluster(caption) else _find(call, clusters, caption)
    chance = column(
        DataType.DOUBLE, lambda scoring: pa.array(clusters.probability(scoring, cluster))
    )
    return call.per_case(chance)


def _find(call: Call, clusters: Clusters, node: nodes.Expression) -> int:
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
