"""Declares Microsoft_Neural_Network and Microsoft_Logistic_Regression, with their parameters."""

from dataclasses import dataclass

from dmxlite.algorithms.algorithm import MIXED_CONTENT, WEIGHTS, Algorithm
from dmxlite.algorithms.model import Layered, Portable, Predictor, Regressor
from dmxlite.algorithms.parameters import Real, SearchRange, StateLimit, Whole, parameter
from dmxlite.algorithms.selection import AttributeLimits


@dataclass(frozen=True, kw_only=True)
class LogisticParameters(StateLimit, AttributeLimits):
    """The parameters of Microsoft_Logistic_Regression, which a neural network also has."""

    holdout_percentage: int = parameter(
        default=30,
        allowed=Whole(0, 99),
        doc="Percentage of the training cases set aside to guard against overfitting, apart from "
        "the structure's own holdout.",
        search=SearchRange(5, 50),
    )
    holdout_seed: int = parameter(
        default=0,
        allowed=Whole(-(2**31)),
        doc="Seeds every random choice, such as which cases are set aside.",
    )
    sample_size: int = parameter(
        default=10_000,
        allowed=Whole(),
        doc="Most cases to fit, not counting those set aside. 0 is no limit.",
        search=(10_000, 100_000),
    )

    @property
    def hidden_ratio(self) -> float:
        """The relative size of the hidden layer, which logistic regression does not have."""
        return 0


@dataclass(frozen=True, kw_only=True)
class NetworkParameters(LogisticParameters):
    """The parameters of Microsoft_Neural_Network."""

    hidden_node_ratio: float = parameter(
        default=4,
        allowed=Real(0),
        doc="Hidden nodes are this times the square root of input nodes times output nodes. "
        "0 gives logistic regression.",
        search=SearchRange(0.25, 8.0, log=True),
    )

    @property
    def hidden_ratio(self) -> float:
        return self.hidden_node_ratio


NEURAL_NETWORK = Algorithm(
    name="Microsoft_Neural_Network",
    description="A network with one hidden layer, for discrete and continuous targets.",
    parameters=NetworkParameters,
    content_types=MIXED_CONTENT | WEIGHTS,
    capabilities=(Predictor, Portable, Layered, Regressor),
    trainer="dmxlite.algorithms.network.train:train",
    gives_node_ids=False,
)

LOGISTIC_REGRESSION = Algorithm(
    name="Microsoft_Logistic_Regression",
    description="A weighted sum of the inputs for each state of a target, or for its value.",
    parameters=LogisticParameters,
    content_types=MIXED_CONTENT | WEIGHTS,
    capabilities=(Predictor, Portable, Layered, Regressor),
    trainer="dmxlite.algorithms.network.train:train",
    gives_node_ids=False,
)


SAVED_CLASSES = {
    "network.Classes": "outputs.StateOutput",
    "network.Estimate": "outputs.NumberOutput",
    "network.LogisticParameters": "declaration.LogisticParameters",
    "network.Model": "model.NetworkModel",
    "network.Network": "forward_pass.Network",
    "network.Parameters": "declaration.NetworkParameters",
}
