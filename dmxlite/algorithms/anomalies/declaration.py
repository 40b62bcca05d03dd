"""The declaration of Anomaly_Detection."""

from dataclasses import dataclass

from dmxlite.algorithms.algorithm import MIXED_CONTENT, Algorithm, Example
from dmxlite.algorithms.model import AnomalyScorer
from dmxlite.algorithms.selection import InputLimit


@dataclass(frozen=True, kw_only=True)
class AnomalyParameters(InputLimit):
    """The parameters of Anomaly_Detection."""


ANOMALY_DETECTION = Algorithm(
    name="Anomaly_Detection",
    description="Scores how odd each case is, by its distance from others and by its rare values.",
    parameters=AnomalyParameters,
    content_types=MIXED_CONTENT,
    capabilities=(AnomalyScorer,),
    trainer="dmxlite.algorithms.anomalies.train:train",
    example=Example("Demo", "Id, Age, Income, Cars", "PredictAnomaly()"),
    predicts_tables=False,
    gives_node_ids=False,
)

SAVED_CLASSES = {
    "anomalies.Model": "model.AnomalyModel",
    "anomalies.Neighbours": "neighbours.Neighbours",
    "anomalies.Pairs": "pairs.Pairs",
    "anomalies.Parameters": "declaration.AnomalyParameters",
}
