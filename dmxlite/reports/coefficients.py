"""The viewer of a linear or logistic regression's coefficients."""

import numpy as np

from dmxlite.algorithms.content import NodeType
from dmxlite.algorithms.model import Regressor
from dmxlite.reports.budget import Data, SizeBudget
from dmxlite.reports.viewers.content import ContentNodes
from dmxlite.validation.coefficients import coefficient_table
from dmxlite.validation.leaderboards import CONFIDENCE

_MOST_TARGETS = 10
# Cases times coefficients. Intervals need a fit of their own, which can take as long as training.
_MOST_REFITTED_CELLS = 5_000_000


def has_coefficients(content: ContentNodes) -> bool:
    """Say whether the model is a weighted sum of its inputs."""
    return isinstance(content.trained, Regressor) and not content.of_type(NodeType.HIDDEN_NODE)


def coefficients_view(content: ContentNodes, budget: SizeBudget) -> Data:
    """Return the rows of SystemGetCoefficients, with intervals unless those would take long."""
    attributes, own = content.trained.attributes, budget.monitor.apart()
    by_target = {
        equation.target: equation for equation in content.trained_as(Regressor).equations()
    }
    targets = np.array(list(by_target), dtype=np.int64)
    equations = [by_target[target] for target in targets[content.commonest_first(targets)]]
    budget.leave_out(len(equations) - _MOST_TARGETS, "target", "of the coefficients")
    equations, training = equations[:_MOST_TARGETS], content.training()
    size = sum(equation.coefficients.size for equation in equations)
    is_slow = training is not None and size * len(training.rows) > _MOST_REFITTED_CELLS
    if is_slow:
        why = "of the coefficients, since they take long: SystemGetCoefficients gives them"
        budget.leave_out(size, "interval", why)
    table = coefficient_table(
        attributes, equations, None if is_slow else training, CONFIDENCE, False, own
    )
    return {
        "columns": table.column_names,
        "rows": budget.fill(
            (list(row.values()) for row in table.to_pylist()),
            len(table),
            "coefficient",
            "of the table",
        ),
        "remarks": [] if is_slow else own.notices,
        "dates": list(content.mean_dates),
    }
