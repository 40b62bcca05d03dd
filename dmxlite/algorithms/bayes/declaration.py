"""Microsoft_Naive_Bayes and its parameters."""

from dataclasses import dataclass

from dmxlite.algorithms.algorithm import DISCRETE_CONTENT, Algorithm, Example
from dmxlite.algorithms.model import Model
from dmxlite.algorithms.parameters import Real, SearchRange, StateLimit, parameter
from dmxlite.algorithms.selection import AttributeLimits
from dmxlite.cases.blocks import Cases
from dmxlite.runtime.monitor import Monitor


@dataclass(frozen=True, kw_only=True)
class BayesParameters(StateLimit, AttributeLimits):
    minimum_dependency_probability: float = parameter(
        default=0.5,
        allowed=Real(0, 1),
        doc="An input is used only if the target depends on it with at least this probability. "
        "0 uses every input.",
        search=SearchRange(0.0, 1.0),
    )


def _train(cases: Cases, parameters: BayesParameters, monitor: Monitor) -> Model:
    from dmxlite.algorithms.bayes.train import train

    return train(cases, parameters, monitor)


NAIVE_BAYES = Algorithm(
    name="Microsoft_Naive_Bayes",
    description="Classifies from counts, taking the inputs as independent given the target.",
    parameters=BayesParameters,
    content_types=DISCRETE_CONTENT,
    train=_train,
    functions_lacked=("IsInNode",),
    example=Example("Demo", "Id, Band, Cars, Bought PREDICT", "PredictHistogram(Bought)"),
)


SAVED_CLASSES = {
    "bayes.Classifier": "classifier.Classifier",
    "bayes.Model": "model.BayesModel",
    "bayes.Parameters": "declaration.BayesParameters",
}
