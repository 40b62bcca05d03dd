"""Fits a pool's deviations and quantiles to the errors of its back-tests."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from dmxlite.common.arrays import Floats, Indices

# The normal scores at which the errors' quantiles are kept.
SCORES = np.array([-3, -2.5, -1.96, -1.28, -0.67, 0, 0.67, 1.28, 1.96, 2.5, 3])
_SHARES = np.array([NormalDist().cdf(score) for score in SCORES])
_MEAN_SIZE = 0.8  # Of a standard normal error.
# How many back-tests it takes to be trusted as much as the formula's own figure.
_FOR_A_SERIES, _FOR_THE_POOL, _FOR_THE_POWERS, _FOR_THE_SHAPE = 5, 6, 25, 60
_CHANCE = 0.4  # The standard error of a stretch's logarithm, from one back-test.
_TRUST_IN_CALM = 0.6  # Back-tests that went well may only have met a calm spell.
_FOR_HINDSIGHT = 6.0  # Over the length: the share of variance that a short series' tests miss.
_LEAST_LEVEL = 0.2  # Of a series' usual size.
_MOST_ERRORS = 20_000


@dataclass(frozen=True, eq=False)
class Calibration:
    """What turns ARIMA's deviations into those of a pool's blend, and the shape of its errors."""

    stretches: Floats  # For each series of the pool.
    sizes: Floats  # Each series' usual size; 0 if it has been negative.
    horizon: int  # The last step that was tested.
    step_power: float
    level_power: float  # 1 if errors are in proportion to the forecast, and 0 if they ignore it.
    shape: Floats  # The errors' quantiles at `SCORES`, in deviations.

    def deviations(
        self, of_arima: Floats, means: Floats, disagreements: Floats, ahead: Indices
    ) -> Floats:
        """Return the blend's deviations, given ARIMA's. All the arrays are [series, step].

        `disagreements` is the members' variance about the blend. The back-tests cannot show what
        wrong weights cost, since they chose the weights.
        """
        steps, levels = _features(means, ahead, self.sizes, self.horizon)
        powers = self.step_power * steps + self.level_power * levels
        tested = of_arima * self.stretches[:, None] * np.exp(powers)
        return np.sqrt(tested**2 + disagreements)

    def quantile(self, score: float) -> float:
        """Return the error, in deviations, that is as rare as this normal score."""
        inside = min(max(score, SCORES[0]), SCORES[-1])
        return float(np.interp(inside, SCORES, self.shape)) * (score / inside if inside else 1)


def calibrated(
    errors: Floats, means: Floats, weights: Floats, sizes: Floats, lengths: Indices
) -> Calibration:
    """Fit a calibration to errors that are in ARIMA's deviations.

    The first three arrays are [origin, series, step], and a weight is 0 where there is no error.
    """
    horizon, tests = errors.shape[2], (weights[:, :, 0] > 0).sum(axis=0)
    if not (total := int(tests.sum())):
        return Calibration(np.ones(len(sizes)), sizes, horizon, 0.0, 0.0, SCORES)
    is_scored = weights > 0
    steps, levels = _features(means, np.arange(horizon), sizes, horizon)
    features = np.stack(np.broadcast_arrays(steps, levels), axis=-1)
    relative = np.abs(errors) / _mean_sizes(errors, weights)[:, None]
    powers = _powers(features[is_scored], relative[is_scored], total)
    errors = errors / np.exp(features @ powers)

    own = np.log(_mean_sizes(errors, weights) / _MEAN_SIZE).clip(-5, 3)
    shared = np.average(own, weights=tests)
    own = (own - shared) * tests / (tests + _FOR_A_SERIES)
    standard = (errors / np.exp(own)[:, None])[is_scored]
    standard = standard[:: -(-len(standard) // _MOST_ERRORS) | 1]
    width = max(float(np.quantile(np.abs(standard), 0.95)) / 1.96, 0.01)
    moves = own + _beyond_chance(np.log(width), _CHANCE, total) * total / (total + _FOR_THE_POOL)
    stretches = np.exp(np.maximum(moves, moves * _TRUST_IN_CALM)) * np.sqrt(
        1 + _FOR_HINDSIGHT / lengths
    )
    step_power, level_power = powers.tolist()
    return Calibration(stretches, sizes, horizon, step_power, level_power, _shape(standard, total))


def _features(means: Floats, ahead: Indices, sizes: Floats, horizon: int) -> tuple[Floats, Floats]:
    """Return the logarithms of each step and of each forecast's size, against ordinary ones."""
    steps = np.log(np.clip(ahead + 1, 1, horizon)) - np.log(np.arange(1, horizon + 1)).mean()
    sizes = sizes[:, None]
    shares = np.where(sizes > 0, means / np.where(sizes > 0, sizes, 1), 1)
    return steps, np.log((shares.clip(0, 10) + _LEAST_LEVEL) / (1 + _LEAST_LEVEL))


def _mean_sizes(errors: Floats, weights: Floats) -> Floats:
    totals = weights.sum(axis=(0, 2))
    return np.asarray(((np.abs(errors) * weights).sum(axis=(0, 2)) + 1e-12) / (totals + 1e-12))


def _powers(features: Floats, sizes: Floats, test_count: int) -> Floats:
    """Fit `sizes = exp(features @ powers)` by a gamma regression, shrunk if the tests are few."""
    taken = slice(None, None, -(-len(sizes) // _MOST_ERRORS) | 1)
    features, sizes = features[taken] - features[taken].mean(axis=0), sizes[taken]
    ridge = np.diag([1.0, 0.3]) * len(sizes) * 0.25 * _FOR_THE_POWERS / test_count
    gram, powers = features.T @ features + ridge, np.zeros(2)
    for _ in range(3):
        ratios = sizes / np.exp(features @ powers)
        slope = features.T @ (ratios / (ratios.mean() + 1e-300) - 1) - ridge @ powers
        powers = np.clip(powers + np.linalg.solve(gram, slope), (-0.5, 0), (0.5, 1))
    return _beyond_chance(powers, _CHANCE / 2, test_count)


def _beyond_chance(estimates: Floats, error: float, test_count: int) -> Floats:
    """Move estimates towards 0 by their standard error, which is `error` for one back-test."""
    margin = error / np.sqrt(test_count)
    return np.asarray(estimates - np.clip(estimates, -margin, margin))


def _shape(errors: Floats, test_count: int) -> Floats:
    """Return the errors' quantiles about their median, with 3.92 between those of 95%."""
    quantiles = np.quantile(errors, _SHARES)
    quantiles -= quantiles[SCORES == 0]
    width = np.ptp(quantiles[np.abs(SCORES) == 1.96])
    trust = test_count / (test_count + _FOR_THE_SHAPE) * (width > 1e-9)
    return np.asarray(SCORES + trust * (quantiles * 3.92 / max(width, 1e-9) - SCORES))
