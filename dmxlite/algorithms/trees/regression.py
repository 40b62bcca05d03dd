"""A continuous target, as a growing tree sees it: each node has a formula of its own."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import iadd
from typing import NamedTuple, TypeVar

import numpy as np

from dmxlite.algorithms.formulas import centred_squares, fit_formula, gram_matrix
from dmxlite.algorithms.trees.classification import class_histograms
from dmxlite.algorithms.trees.counting import sum_products
from dmxlite.algorithms.trees.data import Matrix, Regressors
from dmxlite.algorithms.trees.growth import Branch, Proposal, Siblings
from dmxlite.algorithms.trees.search import CASES_PER_REGRESSOR, SplitSettings
from dmxlite.algorithms.trees.shards import Passes, Runs, SortedCases, Summing, Sums
from dmxlite.algorithms.trees.splits import Splitter
from dmxlite.algorithms.trees.walk import Rows
from dmxlite.cases.weights import weighed, weights_at
from dmxlite.common.arrays import Floats, Indices, Mask
from dmxlite.runtime.kernels import kernel
from dmxlite.runtime.threads import ordered_map

_Given = TypeVar("_Given")
# A formula that leaves less than this share of the variance is exact.
EXACT = 1e-9
_ROWS_PER_PIECE = 2**14
_LIGHT_RUNS = 32


@dataclass(eq=False)
class _Node:
    branch: Branch
    centres: Floats  # Of the regressors, and then of the target.
    valued_count: float = 0


class _Refit(NamedTuple):
    """How children refit a node's strongest regressors, keeping its other coefficients."""

    centres: Floats
    unit: float  # The deviation of the node's residuals.
    slopes: Floats
    searched: Indices
    spreads: Floats  # Of those searched.


@dataclass(frozen=True, eq=False)
class ContinuousTarget:
    """Proposes splits for a continuous target.

    They are scored on the children's formulas, and on whether the target has a value.
    """

    passes: Passes
    splitter: Splitter
    regressors: Regressors
    columns: Indices  # Those of the regressors that this target may use.
    forced: Mask  # Per column.
    complexity_penalty: float
    most_searched: int  # Regressors that a child may refit while splits are compared.

    @property
    def histogram_cells(self) -> int:
        """How many numbers one node's histogram holds at most."""
        searched_count = min(self.most_searched, len(self.columns))
        return self.splitter.bins.histogram_rows * _width(searched_count)

    def examine(self, wave: list[Siblings]) -> Iterator[Proposal]:
        """Fit each node's formula, and propose the best split of those that might have one."""
        nodes = self._centred([branch for family in wave for branch in family.branches])
        grams = self._add_up(_gram, nodes, [node.centres for node in nodes], _LIGHT_RUNS)
        exact, inexact, refits = [], [], []
        for node, gram in zip(nodes, grams, strict=True):
            is_exact = self._fit(node, gram)
            if not self.splitter.may_split(node.branch.size):
                continue
            if not is_exact:
                inexact.append(node)
                refits.append(self._refit(node, gram))
            elif node.valued_count < node.branch.size:
                exact.append(node.branch)
        self._note_extremes(nodes)
        missing = class_histograms(self.splitter.bins, np.arange(2))
        counts = self.passes.add_up([branch.number for branch in exact], missing)
        tasks = [(*each, self.splitter.settings) for each in zip(exact, counts, strict=True)]
        products = self._add_up(_products, inexact, refits, 1)
        for node, refit, sums in zip(inexact, refits, products, strict=True):
            tasks.append((node.branch, sums[:-1], self._settings(node, refit, sums[-1, :2])))
        return ordered_map(lambda task: self._propose(*task), tasks)

    def _centred(self, branches: list[Branch]) -> list[_Node]:
        """Find the means of the nodes in which the target has a value, and return those nodes."""
        nodes = [_Node(branch, np.zeros(len(self.columns) + 1)) for branch in branches]
        # Gaps take the mean. Were that off by rounding, a constant would seem to vary.
        self._move_centres(self._move_centres(nodes))
        return [node for node in nodes if node.valued_count]

    def _move_centres(self, nodes: list[_Node]) -> list[_Node]:
        """Move the nodes' centres to their means, and return the nodes that have gaps."""
        totals = self._add_up(_totals, nodes, [node.centres for node in nodes], _LIGHT_RUNS)
        for node, (sums, counts) in zip(nodes, totals, strict=True):
            node.centres += sums / np.where(counts, counts, 1)
            node.valued_count = float(counts[-1])
        return [node for node, own in zip(nodes, totals, strict=True) if own[1].min() < own[1, -1]]

    def _fit(self, node: _Node, gram: Floats) -> bool:
        """Give the node its formula, and tell whether that is exact."""
        gram[0, 0] = node.valued_count  # The other cases are all 0, and add nothing else.
        node.branch.formula = formula = fit_formula(
            gram,
            node.centres + np.append(self.regressors.origins[self.columns], 0),
            self.regressors.inputs[self.columns],
            self.forced,
            self.complexity_penalty,
            max(node.valued_count // CASES_PER_REGRESSOR, self.forced.sum()),
        )
        return formula.residual_variance <= EXACT * formula.variance

    def _note_extremes(self, nodes: list[_Node]) -> None:
        """Note the range of each formula's regressors and target."""
        fitted = [(node, node.branch.formula) for node in nodes]
        used = {
            node: self.regressors.inputs.searchsorted(formula.regressors)
            for node, formula in fitted
            if formula and len(formula.regressors)
        }
        found = self._add_up(_extremes, [*used], [*used.values()], _LIGHT_RUNS, _widen)
        for (node, columns), extremes in zip(used.items(), found, strict=True):
            node.branch.extremes = extremes + np.append(self.regressors.origins[columns], 0)

    def _refit(self, node: _Node, gram: Floats) -> _Refit:
        formula = node.branch.formula
        assert formula
        spreads = np.sqrt(centred_squares(gram)[:-1] / node.valued_count)
        used = self.regressors.inputs[self.columns].searchsorted(formula.regressors)
        unit = math.sqrt(formula.residual_variance)
        slopes, merits = np.zeros((2, len(spreads)))
        slopes[used], merits[used] = formula.coefficients / unit, np.maximum(formula.gains, 1)
        order = np.argsort(-merits, kind="stable")
        searched = order[spreads[order] > 0][: self.most_searched]
        return _Refit(node.centres, unit, slopes, searched, spreads[searched])

    def _settings(self, node: _Node, refit: _Refit, powers: Floats) -> SplitSettings:
        settings = self.splitter.settings
        return settings._replace(
            gram_size=len(refit.searched) + 2,
            term_cost=math.log(node.valued_count / 2) / 2 + settings.parameter_cost,
            variance_weight=_variance_weight(*(powers / node.valued_count).tolist()),
        )

    def _propose(self, branch: Branch, histogram: Sums, settings: SplitSettings) -> Proposal:
        self.passes.monitor.check()
        return Proposal(branch, self.splitter.best_splits([histogram], settings)[0])

    def _add_up(
        self,
        work: Callable[[SortedCases, Indices, Rows, _Given], Floats],
        nodes: list[_Node],
        given: Sequence[_Given],
        most_runs: int,
        add: Callable[[Floats, Floats], object] = iadd,
    ) -> list[Floats]:
        """For each node, the sum of `work` over pieces of its rows, with what is `given` for it."""
        most_rows = max(2**8, min(_ROWS_PER_PIECE, 2**22 // max(1, self.splitter.bins.dense_count)))
        summing = Summing(partial(_each_run, work, self.columns, given), most_rows, most_runs, add)
        return self.passes.add_up([node.branch.number for node in nodes], summing)


def _each_run(
    work: Callable[[SortedCases, Indices, Rows, _Given], Floats],
    columns: Indices,
    given: Sequence[_Given],
    cases: SortedCases,
    runs: Runs,
) -> list[Floats]:
    return [
        work(cases, columns, cases.rows[start:stop], given[place]) for place, start, stop in runs
    ]


def _totals(cases: SortedCases, columns: Indices, rows: Rows, centres: Floats) -> Floats:
    totals = np.zeros((2, len(centres)))
    _total(cases.data.regressors, columns, cases.values, rows, centres, cases.data.weights, totals)
    return totals


def _extremes(cases: SortedCases, _: Indices, rows: Rows, columns: Indices) -> Floats:
    extremes = np.array([[np.inf], [-np.inf]]).repeat(len(columns) + 1, axis=1)
    _find_extremes(cases.data.regressors, columns, cases.values, rows, extremes)
    return extremes


def _widen(extremes: Floats, others: Floats) -> None:
    extremes[:] = np.minimum(extremes[0], others[0]), np.maximum(extremes[1], others[1])


def _deviations(
    cases: SortedCases, columns: Indices, rows: Rows, centres: Floats
) -> tuple[Mask, Floats]:
    """Which rows have a target value; and [variable, row], in which what is missing reads as 0."""
    present, deviations = np.empty(len(rows), dtype=np.bool_), np.empty((len(centres), len(rows)))
    _centre(cases.data.regressors, columns, cases.values, rows, centres, present, deviations)
    return present, deviations


def _gram(cases: SortedCases, columns: Indices, rows: Rows, centres: Floats) -> Floats:
    deviations = _deviations(cases, columns, rows, centres)[1]
    return gram_matrix(deviations, weights=weights_at(cases.data.weights, rows))


def _products(cases: SortedCases, columns: Indices, rows: Rows, refit: _Refit) -> Floats:
    """The histogram, and one more row that starts with the residuals' third and fourth powers."""
    centres, unit, slopes, searched, spreads = refit
    present, deviations = _deviations(cases, columns, rows, centres)
    residuals = deviations[-1] / unit - slopes @ deviations[:-1]
    variables = np.empty((len(searched) + 2, len(rows)))
    variables[0], variables[1:-1] = present, deviations[searched]
    variables[-1] = residuals + slopes[searched] @ variables[1:-1]
    variables[1:-1] /= spreads[:, None]
    binned, squares = cases.data.binned, residuals * residuals
    sums = np.zeros((binned.bins.histogram_rows + 1, _width(len(searched))))
    sum_products(binned, variables, residuals, rows, cases.data.weights, sums[:-1])
    counted = weighed(squares, weights_at(cases.data.weights, rows))
    sums[-1, :2] = (counted * residuals).sum(), (counted * squares).sum()
    return sums


def _width(searched_count: int) -> int:
    """Count a histogram's columns: two counts, a triangle of products, and squared residuals."""
    return 3 + (searched_count + 2) * (searched_count + 3) // 2


def _variance_weight(skewness: float, kurtosis: float) -> float:
    """Say how far to trust a difference in the children's variances.

    Heavy tails make sample variances differ by chance, and skew ties them to the means.
    """
    return max(0.0, 1 - skewness**2) / max(2.0, kurtosis - 1)


@kernel
def _total(
    values: Matrix,
    columns: Indices,
    numbers: Floats,
    rows: Rows,
    centres: Floats,
    weights: Floats | None,
    totals: Floats,
) -> None:
    """Each variable's summed deviation and count, over the cases that have a target value."""
    for row in rows:
        if np.isnan(numbers[row]):
            continue
        weight = 1.0 if weights is None else weights[row]
        for variable, column in enumerate(columns):
            value = values[row, np.uint64(column)]
            if not np.isnan(value):
                totals[0, variable] += weight * (value - centres[variable])
                totals[1, variable] += weight
        totals[0, len(columns)] += weight * (numbers[row] - centres[len(columns)])
        totals[1, len(columns)] += weight


@kernel
def _find_extremes(
    values: Matrix, columns: Indices, numbers: Floats, rows: Rows, extremes: Floats
) -> None:
    """Each variable's least and greatest value, over the cases that have a target value."""
    for row in rows:
        for variable in range(0 if np.isnan(numbers[row]) else len(columns) + 1):
            value = numbers[row] if variable == len(columns) else values[row, columns[variable]]
            if value < extremes[0, variable]:
                extremes[0, variable] = value
            if value > extremes[1, variable]:
                extremes[1, variable] = value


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
    for place, row in enumerate(rows):
        has_value = not np.isnan(numbers[row])
        for variable, column in enumerate(columns):
            deviation = values[row, np.uint64(column)] - centres[variable]
            deviations[variable, place] = (
                deviation if has_value and not np.isnan(deviation) else 0.0
            )
        deviations[len(columns), place] = numbers[row] - centres[len(columns)] if has_value else 0.0
        present[place] = has_value
