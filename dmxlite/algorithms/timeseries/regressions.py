"""Kernels of an autoregressive tree: a node's stepwise formula, and its best split.

A table of cases has a column of ones, then the regressors, then the target. Its Gram matrix holds
the sums of their products.
"""

import math

import numpy as np

from dmxlite.cases.arrays import Floats, Indices, Mask
from dmxlite.runtime.kernels import kernel

_CASES_PER_REGRESSOR = 5
_COLLINEAR = 1e-9


@kernel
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
def select_regressors(
    gram: Floats, costs: Floats, penalty: float, floor: float, swept: Floats, inside: Mask
) -> tuple[float, float]:
    """Return the formula's cost and its residual sum of squares.

    Each coefficient costs `penalty + ln(n) / 2`, and a regressor its own `costs` too. Those in the
    formula are marked in `inside`, and get their coefficients in the last column of `swept`.
    """
    target, count = len(gram) - 1, gram[0, 0]
    for row in range(len(gram)):
        inside[row] = row == 0
        for column in range(len(gram)):
            swept[row, column] = gram[row, column]
    _sweep(swept, 0)
    each, floor = penalty + math.log(count) / 2, floor * count
    cost, room = 2 * each, int(count) // _CASES_PER_REGRESSOR
    # Every step raises the score, so the bound only guards against rounding.
    for _ in range(4 * target):
        squares = max(swept[target, target], floor)
        best, best_gain, best_price = 0, 1e-9, 0.0
        for column in range(1, target):
            diagonal = swept[column, column]
            if inside[column] or (room > 0 and diagonal > _COLLINEAR * gram[column, column]):
                after = max(swept[target, target] - swept[column, target] ** 2 / diagonal, floor)
                price = (each + costs[column]) * (-1 if inside[column] else 1)
                gain = count / 2 * math.log(squares / after) - price
                if gain > best_gain:
                    best, best_gain, best_price = column, gain, price
        if not best:
            break
        cost, room = cost + best_price, room + (1 if inside[best] else -1)
        inside[best] = not inside[best]
        _sweep(swept, best)
    return cost, max(swept[target, target], floor)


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
    """The best cut of any row of `tests`, at a quantile: its score, row, and cases below."""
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
                for column in range(size):
                    below[row, column] += cases[case, row] * cases[case, column]
            is_a_step = tests[test, case] < tests[test, orders[test, place]]
            if place < fewest or place * parts < part * count or not is_a_step:
                continue
            part = place * parts // count + 1
            for row in range(size):
                for column in range(size):
                    above[row, column] = gram[row, column] - below[row, column]
            low_cost, low = select_regressors(below, costs, penalty, floor, swept, inside)
            high_cost, high = select_regressors(above, costs, penalty, floor, swept, inside)
            score = -count / 2 * math.log((low + high) / count) - low_cost - high_cost
            if score > best_score:
                best_score, best_test, best_place = score, test, place
    return best_score - math.log((parts - 1) * len(tests)), best_test, best_place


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
