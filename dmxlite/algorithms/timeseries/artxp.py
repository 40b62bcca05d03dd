"""Grows the autoregressive tree (ARTXP) of one series.

Each slice is a case, whose inputs are earlier values. A table of cases has a column of ones, then
the regressors, then the target. Its Gram matrix holds the sums of the columns' products.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from dmxlite.algorithms.timeseries.declaration import TimeSeriesParameters
from dmxlite.algorithms.timeseries.periods import persistence_of
from dmxlite.algorithms.timeseries.wild_values import sum_of_jumps
from dmxlite.common.arrays import Floats, Indices, Mask
from dmxlite.runtime.kernels import kernel, lean_kernel
from dmxlite.runtime.monitor import Monitor

_CASES_PER_REGRESSOR = 5
_COLLINEAR = 1e-9
TIME = 0  # The lag of a split on the time.
_MOST_PLAIN_LAGS = 8
_ROUGH_PARTS, _FINE_PARTS = 8, 128  # Quantiles: to choose an input, and then to place its cut.
_ROUNDING = 1e-13  # Of the series' variance.
# In log-likelihood. On real series, a split that gains less makes forecasts worse.
_COST_OF_A_SPLIT = 5
_FAVOUR_FOR_CHANGES = 2
_FASTEST_GROWTH = 1.01
_DECISIVE = 0.1  # The share of the error that a split leaves.
_DAMPINGS = (0.999, 0.997, 0.99, 0.98, 0.96, 0.93)  # For each lag.
_PERSISTENT = 0.1  # The correlation of each value with the next.


class LaggedInput(NamedTuple):
    """An input of a tree: the value that a series had `lag` slices earlier."""

    series: int
    lag: int


@dataclass(frozen=True)
class LagTerm:
    """One term of a leaf's formula, with the mean and variance of its input in that leaf."""

    series: int
    lag: int
    coefficient: float
    mean: float
    variance: float


@dataclass(frozen=True)
class Leaf:
    """A leaf, which forecasts by a linear formula. `support` counts its training slices."""

    support: int
    intercept: float
    terms: tuple[LagTerm, ...]
    variance: float  # Of the residuals.


@dataclass(frozen=True)
class LagSplit:
    """A split on an earlier value of some series, or on the time if `lag` is `TIME`."""

    support: int
    series: int
    lag: int
    cut: float  # Lower values go to `low`. A time is a position within the series.
    gain: float
    low: "Tree"
    high: "Tree"


Tree: TypeAlias = Leaf | LagSplit


def walk(tree: Tree, path: str = "") -> Iterator[tuple[str, Tree]]:
    """Yield each node, parents first, with the hex digits that its id adds to the root's."""
    yield path, tree
    if isinstance(tree, LagSplit):
        yield from walk(tree.low, f"{path}00")
        yield from walk(tree.high, f"{path}01")


def leaves_of(tree: Tree) -> Iterator[Leaf]:
    """Yield a tree's leaves, from low to high."""
    if isinstance(tree, Leaf):
        yield tree
    else:
        yield from leaves_of(tree.low)
        yield from leaves_of(tree.high)


def own_lags(length: int, periods: Sequence[int]) -> list[int]:
    """List the lags of its own past that a series' tree may read.

    A lag of n loses the first n cases, so a short series gets fewer lags.
    """
    lags = set(plain_lags(length))
    for period in periods:
        lags |= {period, period + 1} if length > 2 * period + 4 else set()
        lags |= {2 * period} if length >= 8 * period else set()
    return sorted(lags)


def plain_lags(length: int) -> range:
    """Return the non-seasonal lags to try for a series of this length."""
    return range(1, max(1, min(_MOST_PLAIN_LAGS, length // 4)) + 1)


class _Formula(NamedTuple):
    """A linear formula that is fitted to some cases. A higher score is better."""

    score: float
    squares: float
    size: int  # Its coefficients.
    weights: Floats  # The intercept, then one for each input.
    gram: Floats
    of_changes: bool  # Whether its cases are changes from the last value.


class TreeGrower:
    """Grows one series' tree.

    `histories` has the series and its leaders, all over the same slices. The first input is the
    series' own last value. Formulas are chosen either among the plain inputs or among changes from
    that value, where a random walk needs no regressor at all. They may grow as fast as
    `growth_rate`, a logarithm, and by 1% a slice in any case.
    """

    def __init__(
        self,
        histories: Mapping[int, Floats],
        inputs: Sequence[LaggedInput],
        parameters: TimeSeriesParameters,
        growth_rate: float,
    ) -> None:
        own = histories[inputs[0].series]
        sources, lags = map(np.array, zip(*inputs, strict=True))
        first = max(lags.tolist())
        self._inputs = inputs
        self._is_own = sources == inputs[0].series
        self._tests = np.array([histories[series][first - lag : -lag] for series, lag in inputs])
        self._centres = np.array([histories[series][-1] for series, _ in inputs])
        self._fewest = math.ceil(min(parameters.minimum_support, len(own)))
        self._penalty = -math.log1p(-parameters.complexity_penalty)
        self._costs = np.zeros(len(inputs) + 2)
        self._costs[1:-1] = np.where(self._is_own, 0.5, 1) * math.log(len(inputs))
        self._first = first
        self._own_lags = lags[self._is_own]
        self._fastest_growth = max(_FASTEST_GROWTH, math.exp(growth_rate))

        cases = np.ones((len(own) - first, len(inputs) + 2))
        cases[:, 1:-1], cases[:, -1] = self._tests.T - self._centres, own[first:] - own[-1]
        self._floor = _ROUNDING * float(cases[:, -1] @ cases[:, -1]) / len(cases) + 1e-200
        changes = cases - cases[:, 1:2] * np.array([0.0, 0.0, *self._is_own[1:].tolist(), 1.0])
        # A random walk is favoured only where one value is at all like the next.
        favour = _FAVOUR_FOR_CHANGES if persistence_of(own) > _PERSISTENT else 0

        def merit(formula: _Formula) -> float:
            return formula.score + favour * formula.of_changes

        tables = cases, changes
        formulas = [self._formula(cases, of_changes=False), self._formula(changes, of_changes=True)]
        self._root = max(formulas, key=merit)
        if not self._is_stable(self._root):
            self._root = max(map(self._stabilised, formulas, tables), key=merit)
        self._cases: Floats = tables[self._root.of_changes]
        # The errors of the unsplit formula, which are all 0 if it is exact.
        self.residuals: Floats = self._cases[:, -1] - self._cases[:, :-1] @ self._root.weights
        if self._is_exact(self._root):
            self.residuals[:] = 0

    def grow(self, first_position: int, monitor: Monitor) -> Tree:
        """Grow the tree. `first_position` is where the histories start within the series."""
        rows = np.arange(len(self._cases))
        tests = np.vstack([self._tests, rows + self._first + first_position])
        tree = self._node(rows, tests, self._root, monitor)
        if isinstance(tree, Leaf) and self._root.of_changes and not self._root.weights[1]:
            return replace(tree, intercept=tree.intercept - self._false_drift())
        return tree

    def _false_drift(self) -> float:
        """The part of a walk's intercept that comes from shifts of level, or from chance."""
        residuals, weights = self.residuals, self._root.weights
        if weights[1:][~self._is_own].any():
            return 0.0  # A leader's mean is in the intercept too.
        of_shifts = sum_of_jumps(residuals) / len(residuals)
        is_chance = 2 * ((weights[0] - of_shifts) * len(residuals)) ** 2 < self._root.squares
        return float(weights[0]) if is_chance else of_shifts

    def _node(self, rows: Indices, tests: Floats, formula: _Formula, monitor: Monitor) -> Tree:
        """Grow the subtree for some cases. `tests` has a row for each thing to split on."""
        monitor.check()
        if len(rows) < 2 * self._fewest or self._is_exact(formula):
            return self._leaf(tests, formula)
        orders = np.argsort(tests, axis=1, kind="stable")
        score, test, _ = self._best_split(rows, formula, tests, orders, _ROUGH_PARTS)
        if (gain := score - formula.score - _COST_OF_A_SPLIT) <= 0:
            return self._leaf(tests, formula)
        *_, place = self._best_split(rows, formula, tests[[test]], orders[[test]], _FINE_PARTS)
        parts = orders[test, :place], orders[test, place:]
        formulas = [self._formula(self._cases[rows[part]], formula.of_changes) for part in parts]
        # A rise that speeds up until it is reset needs an unstable leaf. So, falsely, does a spike.
        is_decisive = sum(side.squares for side in formulas) < _DECISIVE * formula.squares
        may_be_unstable = is_decisive and test < len(self._inputs)
        if not all(
            self._is_stable(side)
            or (may_be_unstable and _has_light_tails(self._cases[rows[part], -1]))
            for side, part in zip(formulas, parts, strict=True)
        ):
            return self._leaf(tests, formula)
        low, high = (
            self._node(rows[part], tests.take(part, axis=1), side, monitor)
            for part, side in zip(parts, formulas, strict=True)
        )
        cut = float(tests[test, orders[test, place - 1 : place + 1]].mean())
        tested = [*self._inputs, self._inputs[0]._replace(lag=TIME)][test]
        return LagSplit(len(rows), *tested, cut, gain, low, high)

    def _best_split(
        self, rows: Indices, formula: _Formula, tests: Floats, orders: Indices, parts: int
    ) -> tuple[float, int, int]:
        prices = self._costs, self._penalty, self._floor
        return best_split(
            self._cases[rows], formula.gram, tests, orders, *prices, self._fewest, parts
        )

    def _stabilised(self, formula: _Formula, cases: Floats) -> _Formula:
        """The best formula that does not run away, by damping one or by using fewer regressors."""
        if self._is_stable(formula):
            return formula
        damped, surcharge = self._damped(formula), 1.0
        while not self._is_stable(formula := self._formula(cases, formula.of_changes, surcharge)):
            surcharge *= 2
        simpler = formula._replace(score=formula.score + surcharge * (formula.size - 1))
        return simpler if damped is None or simpler.score > damped.score else damped

    def _damped(self, formula: _Formula) -> _Formula | None:
        """The formula with its own terms shrunk a little, if that makes it stable."""
        lags = np.array([each.lag for each in self._inputs]) * self._is_own
        coefficients, gram = self._coefficients(formula), formula.gram
        for damping in _DAMPINGS:
            weights = np.append(0, coefficients * damping**lags)
            if formula.of_changes:
                weights[1] = weights[1:] @ self._is_own - 1
            if self._is_stable(formula._replace(weights=weights)):
                weights[0] = (gram[0, -1] - gram[0, :-1] @ weights) / gram[0, 0]
                error = np.append(weights, -1)
                squares = max(float(error @ gram @ error), formula.squares)
                score = formula.score - gram[0, 0] / 2 * math.log(squares / formula.squares)
                return formula._replace(score=score, squares=squares, weights=weights)
        return None

    def _formula(self, cases: Floats, of_changes: bool, surcharge: float = 0.0) -> _Formula:
        gram = cases.T @ cases
        swept, inside = np.empty_like(gram), np.empty(len(gram), dtype=np.bool_)
        cost, squares = select_regressors(
            gram, self._costs + surcharge, self._penalty, self._floor, swept, inside
        )
        score = -len(cases) / 2 * math.log(squares / len(cases)) - cost
        weights = (swept[:, -1] * inside)[:-1]
        return _Formula(score, squares, int(np.count_nonzero(inside)), weights, gram, of_changes)

    def _is_exact(self, formula: _Formula) -> bool:
        return bool(formula.squares <= self._floor * formula.gram[0, 0])

    def _coefficients(self, formula: _Formula) -> Floats:
        """Return a formula's coefficients for the plain inputs, even if it is one of changes."""
        coefficients = formula.weights[1:].copy()
        if formula.of_changes:
            coefficients[0] += 1 - coefficients[1:] @ self._is_own[1:]
        return coefficients

    def _is_stable(self, formula: _Formula) -> bool:
        lags = self._own_lags
        weights = np.zeros(self._first + 1)
        weights[lags] = self._coefficients(formula)[self._is_own] / self._fastest_growth**lags
        return is_stable(weights)

    def _leaf(self, tests: Floats, formula: _Formula) -> Leaf:
        support, coefficients = tests.shape[1], self._coefficients(formula)
        (used,) = coefficients.nonzero()
        values = tests[used]
        means = values.sum(axis=1) / support
        variances = ((values - means[:, None]) ** 2).sum(axis=1) / support
        columns = (column.tolist() for column in (used, coefficients[used], means, variances))
        variance = formula.squares / max(support - formula.size, 1)
        return Leaf(
            support=support,
            intercept=float(formula.weights[0] + (self._centres[0] - coefficients @ self._centres)),
            terms=tuple(
                LagTerm(*self._inputs[index], *row) for index, *row in zip(*columns, strict=True)
            ),
            variance=0.0 if self._is_exact(formula) else variance,
        )


def _has_light_tails(values: Floats) -> bool:
    """Whether no few values make up most of the variance: the kurtosis is at most about normal."""
    squares = (values - values.mean()) ** 2
    return bool(len(values) * (squares @ squares) < 4 * squares.sum() ** 2)


@kernel
def best_split(
    cases: Floats,
    gram: Floats,
    tests: Floats,
    orders: Indices,
    costs: Floats,
    penalty: float,
    floor: float,
    fewest: int,
    parts: int,
) -> tuple[float, int, int]:
    """Find the best cut of any row of `tests`, trying `parts` quantiles of each.

    Return its score, its row, and the number of cases below it.
    """
    count, size = cases.shape
    below, above, swept = np.zeros((size, size)), np.zeros((size, size)), np.zeros((size, size))
    inside = np.zeros(size, dtype=np.bool_)
    best_score, best_test, best_place = -math.inf, 0, 0
    for test in range(len(tests)):
        below.fill(0)
        part = 1
        for place in range(1, count - fewest + 1):
            case = orders[test, place - 1]
            for row in range(size):
                value = cases[case, row]
                for column in range(row + 1):
                    below[row, column] += value * cases[case, column]
            is_a_step = tests[test, case] < tests[test, orders[test, place]]
            if place < fewest or place * parts < part * count or not is_a_step:
                continue
            part = place * parts // count + 1
            for row in range(size):
                for column in range(row + 1):
                    below[column, row] = below[row, column]
                    above[row, column] = above[column, row] = gram[row, column] - below[row, column]
            low_cost, low = select_regressors(below, costs, penalty, floor, swept, inside)
            high_cost, high = select_regressors(above, costs, penalty, floor, swept, inside)
            score = -count / 2 * math.log((low + high) / count) - low_cost - high_cost
            if score > best_score:
                best_score, best_test, best_place = score, test, place
            if part == parts:
                break
    return best_score - math.log((parts - 1) * len(tests)), best_test, best_place


@lean_kernel
def select_regressors(
    gram: Floats, costs: Floats, penalty: float, floor: float, swept: Floats, inside: Mask
) -> tuple[float, float]:
    """Choose a formula's regressors stepwise, and return its cost and residual sum of squares.

    Each coefficient costs `penalty + ln(n) / 2`, and a regressor its own `costs` too. Those in the
    formula are marked in `inside`, and get their coefficients in the last column of `swept`.
    """
    target, count = len(gram) - 1, gram[0, 0]
    for row in range(len(gram)):
        inside[row] = row == 0
        for column in range(len(gram)):
            swept[row, column] = gram[row, column]
    _sweep(swept, 0)
    per_coefficient, floor = penalty + math.log(count) / 2, floor * count
    cost, places_left = 2 * per_coefficient, int(count) // _CASES_PER_REGRESSOR
    # Every step raises the score, so the bound only guards against rounding.
    for _ in range(4 * target):
        squares = max(swept[target, target], floor)
        best, best_gain, best_price = 0, 1e-9, 0.0
        for column in range(1, target):
            diagonal = swept[column, column]
            if inside[column] or (places_left > 0 and diagonal > _COLLINEAR * gram[column, column]):
                after = max(swept[target, target] - swept[column, target] ** 2 / diagonal, floor)
                price = (per_coefficient + costs[column]) * (-1 if inside[column] else 1)
                # As ln(x) is at most x - 1, most columns need no logarithm to be ruled out.
                if count / 2 * (squares - after) < (best_gain + price) * after:
                    continue
                gain = count / 2 * math.log(squares / after) - price
                if gain > best_gain:
                    best, best_gain, best_price = column, gain, price
        if not best:
            break
        cost, places_left = cost + best_price, places_left + (1 if inside[best] else -1)
        inside[best] = not inside[best]
        _sweep(swept, best)
    return cost, max(swept[target, target], floor)


@lean_kernel
def _sweep(matrix: Floats, pivot: int) -> None:
    """Take a regressor into the formula, or out of it again."""
    diagonal = matrix[pivot, pivot]
    for row in range(len(matrix)):
        if row != pivot:
            ratio = matrix[row, pivot] / diagonal
            for column in range(len(matrix)):
                matrix[row, column] -= ratio * matrix[pivot, column]
            matrix[row, pivot] = ratio if diagonal > 0 else -ratio
    for column in range(len(matrix)):
        matrix[pivot, column] = matrix[column, pivot]
    matrix[pivot, pivot] = -1 / diagonal


@kernel
def is_stable(weights: Floats) -> bool:
    """Whether `x[t] = Σ weights[lag] x[t - lag]` dies away. This overwrites `weights`."""
    for lag in range(len(weights) - 1, 0, -1):
        last = weights[lag]
        if abs(last) >= 1:
            return False
        for low in range(1, lag // 2 + 1):
            first, second = weights[low], weights[lag - low]
            weights[low] = (first + last * second) / (1 - last * last)
            weights[lag - low] = (second + last * first) / (1 - last * last)
    return True
