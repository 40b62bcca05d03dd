"""Microsoft_Linear_Regression and its parameters, which are those of a tree that never splits."""

from dataclasses import dataclass
from typing import Any

from dmxlite.algorithms.algorithm import Algorithm, Example
from dmxlite.algorithms.model import NodeSorter, Portable, Predictor, Regressor
from dmxlite.algorithms.parameters import parameter
from dmxlite.algorithms.trees.declaration import TreeParameters
from dmxlite.cases.schema import ContentType


def _for_splits_only(name: str) -> Any:
    declared = TreeParameters.declared()[name]
    doc = "No effect: it governs a tree's splits, and is accepted for scripts that set it."
    return parameter(default=declared.default, allowed=declared.allowed, doc=doc)


@dataclass(frozen=True, kw_only=True)
class LinearParameters(TreeParameters):
    """The parameters of Microsoft_Linear_Regression. Those about splits have no effect."""

    minimum_support: float = _for_splits_only("MINIMUM_SUPPORT")
    score_method: int = _for_splits_only("SCORE_METHOD")
    split_method: int = _for_splits_only("SPLIT_METHOD")


LINEAR_REGRESSION = Algorithm(
    name="Microsoft_Linear_Regression",
    description="Estimates a number by least squares, from the inputs that help to explain it.",
    parameters=LinearParameters,
    content_types=frozenset({ContentType.KEY, ContentType.CONTINUOUS, ContentType.WEIGHT}),
    capabilities=(Predictor, NodeSorter, Portable, Regressor),
    trainer="dmxlite.algorithms.linear.train:train",
    predicts_tables=False,
    example=Example("Demo", "Id, Age, Income PREDICT", "Income"),
)


SAVED_CLASSES = {
    "linear.Model": "model.LinearModel",
    "linear.Parameters": "declaration.LinearParameters",
    "linear.Regression": "regression.Regression",
}
