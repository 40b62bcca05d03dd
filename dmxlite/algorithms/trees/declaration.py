"""Microsoft_Decision_Trees and its parameters."""

from dataclasses import dataclass
from enum import IntEnum

from dmxlite.algorithms.algorithm import MIXED_CONTENT, WEIGHTS, Algorithm, Example
from dmxlite.algorithms.formulas import RegressorParameters
from dmxlite.algorithms.model import NodeSorter, Portable, Predictor
from dmxlite.algorithms.parameters import OneOf, Real, SearchRange, parameter
from dmxlite.algorithms.scores import ScoreMethod
from dmxlite.algorithms.selection import AttributeLimits


class SplitMethod(IntEnum):
    """The values of SPLIT_METHOD."""

    BINARY = 1
    COMPLETE = 2
    BOTH = 3


@dataclass(frozen=True, kw_only=True)
class TreeParameters(RegressorParameters, AttributeLimits):
    """The parameters of Microsoft_Decision_Trees."""

    complexity_penalty: float | None = parameter(
        default=None,
        allowed=Real(0, 1, exclusive=True),
        doc="Higher gives fewer splits and regressors. By default 0.5 for a model of under 10 "
        "attributes, 0.9 under 100, and otherwise 0.99.",
        search=SearchRange(0.01, 0.999),
        example=0.9,
    )
    minimum_support: float = parameter(
        default=10,
        allowed=Real(0, exclusive=True),
        doc="Fewest cases in a leaf; below 1, a share of the training cases.",
        search=SearchRange(2, 200, log=True),
    )
    score_method: int = parameter(
        default=4,
        allowed=OneOf((1, 3, 4)),
        doc="How a split is scored: 1 entropy, 3 Bayesian with the K2 prior, 4 Bayesian with "
        "the BDeu prior.",
        search=(1, 3, 4),
    )
    split_method: int = parameter(
        default=3,
        allowed=OneOf((1, 2, 3)),
        doc="1 binary, 2 complete (a child per state or range), 3 whichever scores better.",
        search=(1, 2, 3),
    )

    @property
    def rescores(self) -> bool:
        """Whether splits get a second, gentler score. A named penalty rules that out."""
        return self.complexity_penalty is None and self.score_method == ScoreMethod.BDEU

    def penalty(self, attribute_count: int) -> float:
        """Return COMPLEXITY_PENALTY, or its default for a model of so many attributes."""
        by_size = 0.5 if attribute_count < 10 else 0.9 if attribute_count < 100 else 0.99
        return self.complexity_penalty or by_size


DECISION_TREES = Algorithm(
    name="Microsoft_Decision_Trees",
    description="A tree of conditions for each target, with a histogram or a formula in each leaf.",
    parameters=TreeParameters,
    content_types=MIXED_CONTENT | WEIGHTS,
    capabilities=(Predictor, NodeSorter, Portable),
    trainer="dmxlite.algorithms.trees.train:train",
    example=Example("Demo", "Id, Age, Cars, Income PREDICT", "Income"),
)


SAVED_CLASSES = {
    "trees.Formulas": "tree.Formulas",
    "trees.Model": "model.TreeModel",
    "trees.Parameters": "declaration.TreeParameters",
    "trees.Tree": "tree.Tree",
}
