"""The checks that several algorithms make in `Model.validate`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dmxlite.cases.attributes import Attributes
from dmxlite.cases.sound_arrays import require, require_rising, require_shape

if TYPE_CHECKING:
    from dmxlite.algorithms.formulas import Formula
    from dmxlite.algorithms.learners import Learner
    from dmxlite.algorithms.trees.tree import Formulas


def target_state_count(attributes: Attributes, target: int) -> int:
    require(0 <= target < len(attributes) and attributes.is_target[target])
    return int(attributes.state_counts[target])


def check_learner(learner: Learner, attributes: Attributes) -> None:
    require_rising(learner.classes, target_state_count(attributes, learner.target))
    is_number = attributes.is_continuous[learner.target]
    require(learner.case_count > 0)
    require(not len(learner.classes) if is_number else len(learner.classes) > 1)


def check_terms(formula: Formula | Formulas) -> None:
    per_term = formula.coefficients, formula.gains, formula.means, formula.variances
    require_shape((len(formula.regressors),), formula.regressors, *per_term)
