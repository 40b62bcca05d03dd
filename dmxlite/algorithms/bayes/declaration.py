"""Microsoft_Naive_Bayes and its parameters."""

from dataclasses import dataclass

from dmxlite.algorithms.algorithm import DISCRETE_CONTENT, WEIGHTS, Algorithm, Example
from dmxlite.algorithms.model import Portable, Predictor, StateCounter
from dmxlite.algorithms.parameters import Real, SearchRange, StateLimit, parameter
from dmxlite.algorithms.selection import AttributeLimits


@dataclass(frozen=True, kw_only=True)
class BayesParameters(StateLimit, AttributeLimits):
    """The parameters of Microsoft_Naive_Bayes."""

    minimum_dependency_probability: float = parameter(
        default=0.5,
        allowed=Real(0, 1),
        doc="An input is used only if the target depends on it with at least this probability. "
        "0 uses every input.",
        search=SearchRange(0.0, 1.0),
    )


NAIVE_BAYES = Algorithm(
    name="Microsoft_Naive_Bayes",
    description="Classifies from counts, taking the inputs as independent given the target.",
    parameters=BayesParameters,
    content_types=DISCRETE_CONTENT | WEIGHTS,
    capabilities=(Predictor, Portable, StateCounter),
    trainer="dmxlite.algorithms.bayes.train:train",
    example=Example("Demo", "Id, Band, Cars, Bought PREDICT", "PredictHistogram(Bought)"),
)


SAVED_CLASSES = {
    "bayes.Classifier": "classifier.Classifier",
    "bayes.Model": "model.BayesModel",
    "bayes.Parameters": "declaration.BayesParameters",
}
