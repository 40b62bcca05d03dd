"""Making a stated variance cover the errors that a model makes on cases that it has not seen.

A mean squared error is not enough where errors are skewed: they grow with the estimate, and a few
are far larger than the rest.

Widening an estimate's deviation where errors are larger than usual, as those of large sales are.

A formula has one mean squared error. It is too small on whichever side of the mean the errors
grow, so on that side the deviation grows in step with the estimate. On the other it stays.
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

# Cases are in random order, and so many of the first are enough to fit a line to.
_MOST_CASES = 2**12
_MOST_CELLS, _FEWEST_CASES = 2**18, 2**10  # Wide cases cost more, so fewer are taken.
# Errors count as growing only if their slope is this many standard errors from 0.
_CLEAR_SLOPE = 4.0
# So many cases say enough about a model's errors.
MOST_CHECKED = 2**13
# An exact fit still states this share of the target's variance, which covers rounding.
LEAST_SHARE = 1e-12
MOST_AGEING = 3.0
# To grow with the estimate, a variance must add so much to the log likelihood of the errors.
_GROWTH_COST = 3.0
_GROWTHS = np.append(0, 2.0 ** np.arange(-14, 2))
_STEADY_SHARES = 2.0 ** -np.arange(1, 7)
# All but one error in 20 is to be within 1.96 deviations.
_USUAL_SHARE, _USUAL_DEVIATIONS = 0.95, 1.96
# All but one in 1,000 is to be within 5, so that few are beyond 10. Training cases understate it.
_RARE_SHARE, _RARE_DEVIATIONS, _RARE_FITTED_DEVIATIONS = 0.999, 5.0, 4.0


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


class Widening(NamedTuple):
    """A case's variance is `scale * its first guess + floor + growth * its distance²`."""

    scale: float
    floor: float
    growth: float


class Spread(NamedTuple):
    """A case's variance is `variance + growth * (its estimate - centre)²`."""

    variance: float
    growth: float
    centre: float


class Ageing(NamedTuple):
    """A date input. The world drifts, so errors grow with the time since its `latest` value.

    As a trend would have it, a stated deviation gains its own size for each `deviation` of the
    training dates, up to `MOST_AGEING` times.
    """

    attribute: int
    latest: float
    deviation: float


def ageings_of(attributes: Attributes, target: int, inputs: Indices) -> list[Ageing]:
    """The case-level dates among the inputs that a model reads for a continuous target."""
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
    """As `deviations.aged` has it."""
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


def widening_for(errors: Floats, guesses: Floats, distances: Floats) -> Widening:
    """Fit a widening to some cases' errors, given a positive first guess at each one's variance."""
    squares, spreads = errors**2, distances**2
    losses = [_normal_loss(squares, guesses + growth * spreads) for growth in _GROWTHS]
    growth = float(_GROWTHS[np.argmin(losses + _GROWTH_COST * (_GROWTHS > 0))])
    scale, floor = _covering(squares, guesses + growth * spreads, len(errors))
    return Widening(scale, floor, scale * growth)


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
    """The negative log likelihood of normal errors, but for a constant."""
    return float((squares / variances + np.log(variances)).sum() / 2)


def _covering(squares: Floats, variances: Floats, count: int) -> tuple[float, float]:
    """What the variances must be multiplied by, and then raised by, to cover the errors.

    `count` of them are errors on unseen cases. Those measure the usual share only so well, so it is
    taken one standard error higher.
    """
    share = min(1, _USUAL_SHARE + math.sqrt(_USUAL_SHARE * (1 - _USUAL_SHARE) / count))
    scale = max(1.0, float(np.quantile(squares / variances, share)) / _USUAL_DEVIATIONS**2)
    most = _RARE_DEVIATIONS if count == len(squares) else _RARE_FITTED_DEVIATIONS
    shortfall = np.quantile(squares / most**2 - scale * variances, _RARE_SHARE)
    return scale, max(0.0, float(shortfall))
