"""Gradient_Boosted_Trees, Random_Forest and their parameters."""

from dataclasses import dataclass

from dmxlite.algorithms.algorithm import MIXED_CONTENT, WEIGHTS, Algorithm
from dmxlite.algorithms.model import Portable, Predictor
from dmxlite.algorithms.parameters import Real, SearchRange, StateLimit, Whole, parameter
from dmxlite.algorithms.selection import AttributeLimits

_TREE_COUNTS = Whole(1, 10_000)
_SUPPORTS = Whole(1, 10**9)
_SHARES = Real(0.001, 1)


@dataclass(frozen=True, kw_only=True)
class EnsembleParameters(StateLimit, AttributeLimits):
    """The parameters that both kinds of ensemble take."""

    maximum_states: int = parameter(
        default=100,
        allowed=Whole(2, 255),
        doc="Most states to keep per discrete column; rarer ones are read as missing.",
    )
    maximum_depth: int = parameter(
        default=0,
        allowed=Whole(0, 1000),
        doc="Most splits between a tree's root and a leaf. 0 is no limit.",
    )
    seed: int = parameter(default=0, allowed=Whole(0, 2**32 - 1), doc="Seeds every random choice.")


@dataclass(frozen=True, kw_only=True)
class BoostingParameters(EnsembleParameters):
    """The parameters of Gradient_Boosted_Trees."""

    tree_count: int = parameter(
        default=100,
        allowed=_TREE_COUNTS,
        doc="Most rounds. A round adds a tree, or one per state if the target has more than two.",
        search=SearchRange(50, 1000, log=True),
    )
    learning_rate: float = parameter(
        default=0.1,
        allowed=_SHARES,
        doc="The share of each tree's correction that is applied. Lower needs more trees.",
        search=SearchRange(0.02, 0.3, log=True),
    )
    maximum_leaves: int = parameter(
        default=31,
        allowed=Whole(2, 2**16),
        doc="Most leaves in a tree.",
        search=SearchRange(4, 255, log=True),
    )
    minimum_support: int = parameter(
        default=20,
        allowed=_SUPPORTS,
        doc="Fewest cases in a leaf.",
        search=SearchRange(2, 200, log=True),
    )
    l2_penalty: float | None = parameter(
        default=None,
        allowed=Real(0, 10**6),
        doc="Shrinks the values of leaves that have little evidence. By default 1 if a state of "
        "the target has under 5% of the cases, and otherwise 0.",
        search=SearchRange(0.01, 100.0, log=True),
        example=1,
    )
    input_share: float = parameter(
        default=1.0,
        allowed=_SHARES,
        doc="The share of the inputs, drawn afresh, that each split chooses from.",
        search=SearchRange(0.2, 1.0),
        example=0.5,
    )
    holdout_percentage: int = parameter(
        default=10,
        allowed=Whole(0, 50),
        doc="Percentage of the training cases set aside, apart from the structure's own holdout. "
        "When 10 rounds do not lower their loss, training stops and drops those rounds. If they "
        "would be under 100, cross-validation decides instead. 0 runs every round.",
    )


@dataclass(frozen=True, kw_only=True)
class ForestParameters(EnsembleParameters):
    """The parameters of Random_Forest."""

    tree_count: int = parameter(default=100, allowed=_TREE_COUNTS, doc="How many trees to average.")
    minimum_support: int = parameter(
        default=3,
        allowed=_SUPPORTS,
        doc="Fewest distinct cases in a leaf.",
        search=SearchRange(1, 50, log=True),
    )
    input_share: float | None = parameter(
        default=None,
        allowed=_SHARES,
        doc="The share of the inputs, drawn afresh, that each split chooses from. By default the "
        "square root of their number for a discrete target, and half for a continuous one.",
        search=SearchRange(0.1, 1.0),
        example=0.5,
    )


BOOSTED_TREES = Algorithm(
    name="Gradient_Boosted_Trees",
    description="A sum of small trees, each of which corrects the errors of those before it.",
    parameters=BoostingParameters,
    content_types=MIXED_CONTENT | WEIGHTS,
    capabilities=(Predictor, Portable),
    trainer="dmxlite.algorithms.ensembles.boosting:train",
    gives_node_ids=False,
)

RANDOM_FOREST = Algorithm(
    name="Random_Forest",
    description="The average of deep trees, each grown on its own random draw of the cases.",
    parameters=ForestParameters,
    content_types=MIXED_CONTENT | WEIGHTS,
    capabilities=(Predictor, Portable),
    trainer="dmxlite.algorithms.ensembles.forest:train",
    gives_node_ids=False,
)


SAVED_CLASSES = {
    "ensembles.Bins": "bins.Bins",
    "ensembles.BoostingParameters": "declaration.BoostingParameters",
    "ensembles.Ensemble": "model.Ensemble",
    "ensembles.ForestParameters": "declaration.ForestParameters",
    "ensembles.Model": "model.EnsembleModel",
    "ensembles.Scale": "model.ScoreScale",
}
