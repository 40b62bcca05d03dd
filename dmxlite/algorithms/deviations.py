"""Widening the deviations that models state, so that they cover the errors on new cases.

A mean squared error is too small where errors grow with the estimate, where a few are far larger
than the rest, and where a case is later than any in training. The first two depend on the model, so
each kind has its own remedy. A formula (linear regression or a network) gets an `ErrorSlope`. A
regression tree, whose leaves each have a variance already, gets a `Widening`. An ensemble or an
added estimator, which has no variance of its own, gets a `Spread`. The last two are fitted alike,
by `_normal_loss` and `_covering`.

For late dates, `Ageing` widens a variance once more, as the model predicts.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dmxlite.algorithms.forms.expressions import Definitions, Expression, Input, Operator
from dmxlite.algorithms.forms.scorings import Estimate
from dmxlite.cases.attributes import Attributes, Numbers
from dmxlite.cases.blocks import Block, Cases
from dmxlite.cases.schema import DataType
from dmxlite.common.arrays import Floats, Indices
from dmxlite.runtime.monitor import Monitor

# So many cases say enough about a model's errors.
MOST_CHECKED = 2**13
# An exact fit still states this share of the target's variance, which covers rounding.
LEAST_SHARE = 1e-12

# Cases are in random order, and so many of the first are enough to fit a line to.
_MOST_SLOPE_CASES = 2**12
_MOST_SLOPE_CELLS, _FEWEST_SLOPE_CASES = 2**18, 2**10  # Wide cases cost more, so fewer are taken.
# Errors count as growing only if their slope is this many standard errors from 0.
_CLEAR_SLOPE = 4.0

# To grow with the estimate, a variance must add so much to the log likelihood of the errors.
_GROWTH_COST = 3.0
_GROWTHS = np.append(0, 2.0 ** np.arange(-14, 2))
_STEADY_SHARES = 2.0 ** -np.arange(1, 7)
# All but one error in 20 is to be within 1.96 deviations.
_USUAL_SHARE, _USUAL_DEVIATIONS = 0.95, 1.96
# All but one in 1,000 is to be within 5, so that few are beyond 10. Training cases understate it.
_RARE_SHARE, _RARE_DEVIATIONS, _RARE_FITTED_DEVIATIONS = 0.999, 5.0, 4.0

# A date widens a deviation by at most so many times its own size.
MOST_AGEING = 3.0


@dataclass(frozen=True)
class ErrorSlope:
    """How a formula's deviation grows with its estimate, as the errors on large sales do.

    The deviation is multiplied by `1 + rate * (estimate - centre)`, where that is over 1. So it
    grows on the side of the mean where the mean squared error is too small, and stays on the other.
    """

    centre: float
    rate: float

    def variances(self, usual: float, estimates: Floats) -> Floats:
        """Return the variance at each estimate, given the formula's usual one."""
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(usual * np.fmax(1 + self.rate * (estimates - self.centre), 1) ** 2)

    def expression(
        self, usual: float, estimate: Expression, definitions: Definitions
    ) -> Expression:
        """Write `variances` as an expression, for an export."""
        rise = Operator.MULTIPLY(Operator.SUBTRACT(estimate, self.centre), self.rate)
        factor = definitions.define("widening", Operator.MAX(Operator.ADD(rise, 1.0), 1.0))
        return Operator.MULTIPLY(Operator.MULTIPLY(factor, factor), usual)


def fit_error_slopes(
    cases: Cases,
    targets: Sequence[int],
    estimate: Callable[[Block], Sequence[Floats]],
    monitor: Monitor,
) -> list[ErrorSlope | None]:
    """Find for each target how its errors grow, or None. `estimate` gives a row for each."""
    if not targets:
        return []
    count = min(
        max(_MOST_SLOPE_CELLS // (cases.attributes.dense_count + 1), _FEWEST_SLOPE_CASES),
        _MOST_SLOPE_CASES,
    )
    monitor.check()
    block = cases[:count].block()
    return [
        _fit_slope(estimates, np.abs(estimates - block.numbers_of(target)))
        for target, estimates in zip(targets, estimate(block), strict=True)
    ]


def _fit_slope(estimates: Floats, errors: Floats) -> ErrorSlope | None:
    """Fit a straight line through the sizes of the errors, as in Glejser's test."""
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


class Widening(NamedTuple):
    """How to widen the variances of a tree's leaves.

    A case's variance is `scale * its first guess + floor + growth * its distance²`.
    """

    scale: float
    floor: float
    growth: float


def widening_for(errors: Floats, guesses: Floats, distances: Floats) -> Widening:
    """Fit a widening to some cases' errors, given a positive first guess at each one's variance."""
    squares, spreads = errors**2, distances**2
    losses = [_normal_loss(squares, guesses + growth * spreads) for growth in _GROWTHS]
    growth = float(_GROWTHS[np.argmin(losses + _GROWTH_COST * (_GROWTHS > 0))])
    scale, floor = _covering(squares, guesses + growth * spreads, len(errors))
    return Widening(scale, floor, scale * growth)


class Spread(NamedTuple):
    """The variance of a model that has none of its own.

    A case's is `variance + growth * (its estimate - centre)²`.
    """

    variance: float
    growth: float
    centre: float


def spread_for(answers: Floats, estimates: Floats, unseen_count: int) -> Spread:
    """Fit a spread to some cases, of which the model was not trained on `unseen_count`.

    Errors may grow away from the lowest estimate, the highest or the middle one.
    """
    squares = (answers - estimates) ** 2
    mean_square = float(max(squares.mean(), LEAST_SHARE * answers.var(), np.finfo(float).tiny))
    choices = [Spread(mean_square, 0.0, 0.0)]
    for centre in np.quantile(estimates, [0, 0.5, 1]).tolist() if np.ptp(estimates) else ():
        growth = mean_square / np.mean((estimates - centre) ** 2)
        choices += [Spread(own * mean_square, (1 - own) * growth, centre) for own in _STEADY_SHARES]

    def variances(spread: Spread) -> Floats:
        return spread.variance + spread.growth * (estimates - spread.centre) ** 2

    def loss(spread: Spread) -> float:
        return _normal_loss(squares, variances(spread)) + _GROWTH_COST * (spread.growth > 0)

    best = min(choices, key=loss)
    scale, floor = _covering(squares, variances(best), unseen_count)
    return Spread(float(scale * best.variance + floor), float(scale * best.growth), best.centre)


def _normal_loss(squares: Floats, variances: Floats) -> float:
    """Return the negative log likelihood of normal errors, but for a constant."""
    return float((squares / variances + np.log(variances)).sum() / 2)


def _covering(squares: Floats, variances: Floats, count: int) -> tuple[float, float]:
    """Find what the variances must be multiplied by, and then raised by, to cover the errors.

    `count` of them are errors on unseen cases. Those measure the usual share only so well, so it is
    taken one standard error higher.
    """
    share = min(1, _USUAL_SHARE + math.sqrt(_USUAL_SHARE * (1 - _USUAL_SHARE) / count))
    scale = max(1.0, float(np.quantile(squares / variances, share)) / _USUAL_DEVIATIONS**2)
    most = _RARE_DEVIATIONS if count == len(squares) else _RARE_FITTED_DEVIATIONS
    shortfall = np.quantile(squares / most**2 - scale * variances, _RARE_SHARE)
    return scale, max(0.0, float(shortfall))


class Ageing(NamedTuple):
    """A date input, past whose `latest` training value errors grow, because the world drifts.

    As a trend would have it, a stated deviation gains its own size for each `deviation` of the
    training dates, up to `MOST_AGEING` times.
    """

    attribute: int
    latest: float
    deviation: float


def ageings_of(attributes: Attributes, target: int, inputs: Indices) -> list[Ageing]:
    """List the case-level dates among the inputs that a model reads for a continuous target."""
    if not attributes.is_continuous[target]:
        return []
    variances = attributes.marginals.variances
    return [
        Ageing(index, coding.high, math.sqrt(variances[index]))
        for index in inputs[inputs < attributes.dense_count].tolist()
        if isinstance(coding := attributes.dense[index].coding, Numbers)
        and coding.data_type is DataType.DATE
        and variances[index]
    ]


def aged(variances: Floats, block: Block, ageings: Sequence[Ageing]) -> Floats:
    """Return the cases' variances, each widened by the date that is farthest past its latest."""
    if not ageings:
        return variances
    ages = [(block.numbers_of(index) - latest) / deviation for index, latest, deviation in ageings]
    return np.asarray(variances * (1 + np.fmin(np.fmax.reduce(ages, initial=0), MOST_AGEING)) ** 2)


def aged_estimate(outcome: Estimate, attributes: Attributes, ageings: Sequence[Ageing]) -> Estimate:
    """Return the estimate with its variance widened as by `aged`, for an export."""
    if not ageings:
        return outcome
    ages = []
    for index, latest, deviation in ageings:
        date = Operator.COALESCE(Input(attributes.dense[index].name), latest)
        ages.append(Operator.DIVIDE(Operator.SUBTRACT(date, latest), deviation))
    factor = Operator.ADD(1.0, Operator.CLAMP(Operator.MAX(*ages), 0.0, MOST_AGEING))
    return replace(
        outcome, variance=Operator.MULTIPLY(outcome.variance, Operator.MULTIPLY(factor, factor))
    )
