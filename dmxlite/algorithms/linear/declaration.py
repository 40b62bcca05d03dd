"""Microsoft_Linear_Regression and its parameters, which are those of a tree that never splits."""

from dataclasses import dataclass
from typing import Any

from dmxlite.algorithms.algorithm import Algorithm, Example
from dmxlite.algorithms.model import Model
from dmxlite.algorithms.parameters import parameter
from dmxlite.algorithms.trees.declaration import TreeParameters
from dmxlite.cases.blocks import Cases
from dmxlite.cases.schema import ContentType
from dmxlite.runtime.monitor import Monitor


def _for_splits_only(name: str) -> Any:
    declared = TreeParameters.declared()[name]
    doc = "No effect: it governs a tree's splits, and is accepted for scripts that set it."
    return parameter(default=declared.default, allowed=declared.allowed, doc=doc)


@dataclass(frozen=True, kw_only=True)
class LinearParameters(TreeParameters):
    minimum_support: float = _for_splits_only("MINIMUM_SUPPORT")
    score_method: int = _for_splits_only("SCORE_METHOD")
    split_method: int = _for_splits_only("SPLIT_METHOD")


def _train(cases: Cases, parameters: LinearParameters, monitor: Monitor) -> Model:
    from dmxlite.algorithms.linear.train import train

    return train(cases, parameters, monitor)


LINEAR_REGRESSION = Algorithm(
    name="Microsoft_Linear_Regression",
    description="Estimates a number by least squares, from the inputs that help to explain it.",
    parameters=LinearParameters,
    content_types=frozenset({ContentType.KEY, ContentType.CONTINUOUS}),
    train=_train,
    predicts_tables=False,
    example=Example("Demo", "Id, Age, Income PREDICT", "Income"),
)


SAVED_CLASSES = {
    "linear.Model": "model.LinearModel",
    "linear.Parameters": "declaration.LinearParameters",
    "linear.Regression": "regression.Regression",
}
