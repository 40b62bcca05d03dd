"""A continuous target, as a growing tree sees it: each node has a formula of its own."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dmxlite.algorithms.formulas import Formula, centred_squares, fit_formula, gram_matrix
from dmxlite.algorithms.trees.counting import Counter, Labels
from dmxlite.algorithms.trees.growth import Task
from dmxlite.algorithms.trees.reading import Matrix, Regressors
from dmxlite.algorithms.trees.search import CASES_PER_REGRESSOR, Scoring
from dmxlite.algorithms.trees.walk import Rows
from dmxlite.cases.arrays import Floats, Indices, Mask
from dmxlite.runtime.kernels import kernel

# A formula that leaves less than this share of the variance is exact.
_EXACT = 1e-9
_ROWS_PER_PIECE = 2**14


@dataclass(frozen=True, eq=False)
class ContinuousTarget:
    """Splits are scored on the children's formulas, and on whether the target has a value."""

    counter: Counter
    numbers: Floats
    regressors: Regressors
    columns: Indices  # Those of the regressors that this target may use.
    forced: Mask  # Per column.
    complexity_penalty: float
    most_searched: int  # Regressors that a child may refit while splits are compared.
    scoring: Scoring

    def examine(self, task: Task, may_split: bool) -> tuple[Floats, Scoring] | None:
        node = _NodeCases(self, task.rows)
        if not node.valued_count:
            return None
        gram = node.add_up(lambda _rows, _present, deviations: gram_matrix(deviations))
        gram[0, 0] = node.valued_count  # The other cases are all 0, and add nothing else.
        task.branch.formula = formula = fit_formula(
            gram,
            node.centres + np.append(self.regressors.origins[self.columns], 0),
            self.regressors.inputs[self.columns],
            self.forced,
            self.complexity_penalty,
            max(node.valued_count // CASES_PER_REGRESSOR, self.forced.sum()),
        )
        has_missing = node.valued_count < len(task.rows)
        is_exact = formula.residual_variance <= _EXACT * formula.variance
        if not may_split or (is_exact and not has_missing):
            return None
        scoring = self.scoring._replace(seen_classes=1 + has_missing)
        if is_exact:
            return self.counter.add_up(self._count_missing, task.rows), scoring
        return self._sum_products(node, gram, formula, scoring)

    def hand_down(self, histogram: Floats, children: list[Task]) -> list[Task]:
        return children

    def count_states(self, rows: Rows) -> Floats:
        missing = np.count_nonzero(np.isnan(self.numbers.take(rows)))
        return np.array([missing, len(rows) - missing], dtype=np.float64)

    def _count_missing(self, rows: Rows) -> Floats:
        return self.counter.count_classes(self._states, 2, rows)

    @cached_property
    def _states(self) -> Labels:
        return np.asarray(~np.isnan(self.numbers), dtype=np.uint16)

    def _sum_products(
        self, node: "_NodeCases", gram: Floats, formula: Formula, scoring: Scoring
    ) -> tuple[Floats, Scoring]:
        """Children refit the strongest regressors, and keep the node's other coefficients."""
        spreads = np.sqrt(centred_squares(gram)[:-1] / node.valued_count)
        used = self.regressors.inputs[self.columns].searchsorted(formula.regressors)
        unit = math.sqrt(formula.residual_variance)
        slopes, merits = np.zeros((2, len(spreads)))
        slopes[used], merits[used] = formula.coefficients / unit, np.maximum(formula.gains, 1)
        order = np.argsort(-merits, kind="stable")
        searched = order[spreads[order] > 0][: self.most_searched]

        def residuals_of(deviations: Floats) -> Floats:
            return np.asarray(deviations[-1] / unit - slopes @ deviations[:-1])

        def sum_products(rows: Rows, present: Mask, deviations: Floats) -> Floats:
            residuals = residuals_of(deviations)
            variables = np.empty((len(searched) + 2, len(rows)))
            variables[0], variables[1:-1] = present, deviations[searched]
            variables[-1] = residuals + slopes[searched] @ variables[1:-1]
            variables[1:-1] /= spreads[searched, None]
            return self.counter.sum_products(variables, residuals, rows)

        powers = node.add_up(lambda _, __, deviations: _higher_powers(residuals_of(deviations)))
        weight = _variance_weight(*(powers / node.valued_count).tolist())
        cost = math.log(node.valued_count / 2) / 2 + scoring.parameter_cost
        scoring = scoring._replace(
            gram_size=len(searched) + 2, term_cost=cost, variance_weight=weight
        )
        return node.add_up(sum_products), scoring


def _higher_powers(residuals: Floats) -> Floats:
    squares = residuals * residuals
    return np.array([(squares * residuals).sum(), (squares * squares).sum()])


def _variance_weight(skewness: float, kurtosis: float) -> float:
    """Heavy tails make sample variances differ by chance, and skew ties them to the means."""
    return max(0.0, 1 - skewness**2) / max(2.0, kurtosis - 1)


class _NodeCases:
    """A node's regressors and target, less their means. Whatever is missing reads as 0."""

    def __init__(self, target: ContinuousTarget, rows: Rows) -> None:
        self._target, self._rows = target, rows
        self.centres = np.zeros(len(target.columns) + 1)
        counts = self._move_centres()
        if counts.min() < counts.max():
            # Gaps take the mean. Were that off by rounding, a constant would seem to vary.
            self._move_centres()
        self.valued_count = int(counts[-1])
        self._only_piece = self._read(rows) if len(rows) <= _ROWS_PER_PIECE else None

    def add_up(self, work: Callable[[Rows, Mask, Floats], Floats]) -> Floats:
        """Sum `work(rows, which have a target value, deviations [variable, row])` over pieces."""
        if self._only_piece:
            return work(*self._only_piece)
        counter = self._target.counter
        return counter.add_up(lambda rows: work(*self._read(rows)), self._rows, _ROWS_PER_PIECE)

    def _move_centres(self) -> Floats:
        """Move them to the means, and give the number of values behind each."""
        sums, counts = self._target.counter.add_up(self._totals, self._rows, _ROWS_PER_PIECE)
        self.centres += sums / np.maximum(counts, 1)
        return np.asarray(counts)

    def _totals(self, rows: Rows) -> Floats:
        target = self._target
        totals = np.zeros((2, len(target.columns) + 1))
        _total(target.regressors.values, target.columns, target.numbers, rows, self.centres, totals)
        return totals

    def _read(self, rows: Rows) -> tuple[Rows, Mask, Floats]:
        target = self._target
        present = np.empty(len(rows), dtype=np.bool_)
        deviations = np.empty((len(self.centres), len(rows)))
        values = target.regressors.values
        _centre(values, target.columns, target.numbers, rows, self.centres, present, deviations)
        return rows, present, deviations


@kernel
def _total(
    values: Matrix, columns: Indices, numbers: Floats, rows: Rows, centres: Floats, totals: Floats
) -> None:
    """Each variable's summed deviation and count, over the cases that have a target value."""
    for row in rows:
        if np.isnan(numbers[row]):
            continue
        for variable, column in enumerate(columns):
            value = values[row, np.uint64(column)]
            if not np.isnan(value):
                totals[0, variable] += value - centres[variable]
                totals[1, variable] += 1
        totals[0, len(columns)] += numbers[row] - centres[len(columns)]
        totals[1, len(columns)] += 1


@kernel
def _centre(
    values: Matrix,
    columns: Indices,
    numbers: Floats,
    rows: Rows,
    centres: Floats,
    present: Mask,
    deviations: Floats,
) -> None:
    for at, row in enumerate(rows):
        has_value = not np.isnan(numbers[row])
        for variable, column in enumerate(columns):
            deviation = values[row, np.uint64(column)] - centres[variable]
            deviations[variable, at] = deviation if has_value and not np.isnan(deviation) else 0.0
        deviations[len(columns), at] = numbers[row] - centres[len(columns)] if has_value else 0.0
        present[at] = has_value
