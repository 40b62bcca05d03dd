"""Which learners to try, and how much work each may do.

Work is counted from the sizes of the data and never by a clock, so a model is the same anywhere.
"""

from dataclasses import dataclass
from typing import NamedTuple

from dmxlite.algorithms.automatic.boosting import Recipe
from dmxlite.algorithms.automatic.inputs import DerivedCases
from dmxlite.algorithms.automatic.trials import Folds
from dmxlite.algorithms.network.outputs import NumberOutput

_USUAL_EFFORT = 3
_MOST_CELLS = 2**24


def most_cases(input_count: int, effort: int) -> int:
    """Return how many cases are learnt from, of so many inputs."""
    return int(_MOST_CELLS * 2.0 ** (effort - _USUAL_EFFORT) / max(input_count, 8))


class NetworkPlan(NamedTuple):
    """The size of a network, and the limits of its training."""

    hidden_count: int
    most_cases: int
    most_rounds: int


@dataclass(frozen=True, eq=False)
class Plan:
    """The learners for one target."""

    derived: DerivedCases
    folds: Folds
    effort: int

    @property
    def linear_cases(self) -> int:
        return 50_000

    @property
    def network(self) -> NetworkPlan | None:
        return NetworkPlan(63, 100_000, 60)

    @property
    def recipes(self) -> list[Recipe]:
        goal = self.derived.goal
        fewest = max(2, min(20, len(goal) // 40))
        base = {
            "learning_rate": 0.1,
            "min_data_in_leaf": fewest,
            "lambda_l2": 1,
            "min_data_per_group": 2 * fewest,
        }
        recipes = [
            Recipe("deep trees", 400, {**base, "num_leaves": 31, "feature_fraction": 0.6}),
            Recipe("shallow trees", 400, {**base, "num_leaves": 6, "feature_fraction": 0.6}),
        ]
        if isinstance(goal.output, NumberOutput) and goal.output.low >= 0 and goal.skewness > 0.5:
            recipes.append(
                Recipe("log trees", 400, {**base, "num_leaves": 16, "feature_fraction": 0.6}, True)
            )
        return recipes
