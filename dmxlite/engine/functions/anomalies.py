"""PredictAnomaly, which says how odd a case is."""

import pyarrow as pa

from dmxlite.algorithms.model import AnomalyScorer
from dmxlite.cases.schema import DataType
from dmxlite.engine.binder.context import capability
from dmxlite.engine.binder.functions import FunctionCall, function
from dmxlite.engine.evaluator.values import Bound
from dmxlite.engine.query.batches import PredictionBatch, predicted
from dmxlite.engine.query.prediction_scope import prediction_scope

# A case is compared with thousands of others, so batches are kept small enough to be interrupted.
_CELLS_PER_INPUT = 2**6


@function(
    "PredictAnomaly",
    "",
    "How odd a case is, from 0 to 1. Usual cases score under 0.1, and clearly odd ones over 0.5.",
    example="PredictAnomaly()",
    query="SELECT {} AS Odd\nFROM DemoAnomalies NATURAL PREDICTION JOIN (SELECT 135 AS Age) AS t",
    applies_to=lambda algorithm: algorithm.finds_anomalies,
)
def _anomaly(call: FunctionCall) -> Bound:
    model = anomaly_scorer(call)

    def scores(batch: PredictionBatch) -> pa.Array:
        return pa.array(batch.once("anomaly", model.anomaly))

    return call.per_case(predicted(DataType.DOUBLE, scores))


def anomaly_scorer(call: FunctionCall) -> AnomalyScorer:
    """Return the query's trained model, which must be one that scores anomalies."""
    scope = prediction_scope(call)
    model = capability(scope.model, AnomalyScorer, "PredictAnomaly", call.node.span)
    scope.reserve_cells(_CELLS_PER_INPUT * min(len(model.attributes), 2**8))
    return model
