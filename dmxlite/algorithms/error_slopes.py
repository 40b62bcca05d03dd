"""Widening an estimate's deviation where errors are larger than usual, as those of large sales are.

A formula has one mean squared error. It is too small on whichever side of the mean the errors
grow, so on that side the deviation grows in step with the estimate. On the other it stays.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dmxlite.algorithms.scoring.expressions import Definitions, Expression, Operator
from dmxlite.cases.arrays import Floats
from dmxlite.cases.blocks import Block, Cases
from dmxlite.runtime.monitor import Monitor

# Cases are in random order, and so many of the first are enough to fit a line to.
_MOST_CASES = 2**12
_MOST_CELLS, _FEWEST_CASES = 2**18, 2**10  # Wide cases cost more, so fewer are taken.
# Errors count as growing only if their slope is this many standard errors from 0.
_CLEAR_SLOPE = 4.0


@dataclass(frozen=True)
class ErrorSlope:
    """The deviation is multiplied by `1 + rate * (estimate - centre)`, where that is over 1."""

    centre: float
    rate: float

    def variances(self, usual: float, estimates: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(usual * np.fmax(1 + self.rate * (estimates - self.centre), 1) ** 2)

    def expression(
        self, usual: float, estimate: Expression, definitions: Definitions
    ) -> Expression:
        """`variances`, for an export."""
        rise = Operator.MULTIPLY(Operator.SUBTRACT(estimate, self.centre), self.rate)
        factor = definitions.define("widening", Operator.MAX(Operator.ADD(rise, 1.0), 1.0))
        return Operator.MULTIPLY(Operator.MULTIPLY(factor, factor), usual)


def fit_error_slopes(
    cases: Cases,
    targets: Sequence[int],
    estimate: Callable[[Block], Sequence[Floats]],
    monitor: Monitor,
) -> list[ErrorSlope | None]:
    """For each target, how its errors grow, if they do. `estimate` gives a row for each."""
    if not targets:
        return []
    count = min(max(_MOST_CELLS // (cases.attributes.dense_count + 1), _FEWEST_CASES), _MOST_CASES)
    monitor.check()
    block = cases[:count].block()
    return [
        _fit(estimates, np.abs(estimates - block.numbers_of(target)))
        for target, estimates in zip(targets, estimate(block), strict=True)
    ]


def _fit(estimates: Floats, errors: Floats) -> ErrorSlope | None:
    """A straight line through the sizes of the errors, as in Glejser's test."""
    known = np.isfinite(errors)
    estimates, errors = estimates[known], errors[known]
    if not errors.any() or estimates.min() == estimates.max():
        return None
    centre, sizes = float(estimates.mean()), errors / errors.mean()
    offsets = estimates - centre
    squares, product = float(np.square(offsets).sum()), float((offsets * (sizes - 1)).sum())
    if not squares or abs(product) <= _CLEAR_SLOPE * math.sqrt(squares * sizes.var()):
        return None
    rate = product / squares
    # The line is scaled to the mean squared error of the side on which it is to be used.
    line = 1 + rate * offsets
    rising = line >= 1
    scale = math.sqrt(np.square(sizes[rising] / line[rising]).mean() / np.square(sizes).mean())
    return ErrorSlope(centre + (1 / scale - 1) / rate, scale * rate) if scale else None
