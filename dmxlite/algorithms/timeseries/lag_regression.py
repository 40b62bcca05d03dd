"""One ridge regression on earlier values, which all the series of a pool share.

Each series is taken from its recent level and divided by its usual change, so that series of any
size can teach each other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from dmxlite.algorithms.timeseries.artxp import is_stable
from dmxlite.algorithms.timeseries.members import Projection
from dmxlite.algorithms.timeseries.windows import Windows, width_for
from dmxlite.cases.series.panels import Panel
from dmxlite.common.arrays import Floats, Indices

_RIDGE, _DRIFT_RIDGE = 20.0, 0.05
_MOST_CASES, _MOST_CASES_OF_A_SERIES = 12_000, 800
_ORDINARY_ERROR = 1.5  # Times the median. A case with a larger one counts for less.
_FASTEST_GROWTH = 1.0005


@dataclass(frozen=True, eq=False)
class LagRegression:
    """Forecasts a value as a weighted average of earlier ones, plus a drift."""

    weights: Floats  # From the earliest value to the last. They add up to 1.
    drift: float  # In usual changes.

    def __call__(self, windows: Windows, periods: Sequence[int]) -> Projection:
        drifts = self.drift * windows.usual_changes(max(periods, default=1))[:, 0]
        return partial(self._continued, windows.values[:, -len(self.weights) :].T.copy(), drifts)

    def _continued(self, latest: Floats, drifts: Floats, steps: int) -> Floats:
        reach = len(self.weights)
        values = np.empty((reach + steps, len(drifts)))
        values[:reach] = latest
        for step in range(steps):
            values[reach + step] = self.weights @ values[step : step + reach] + drifts
        return values[reach:].T


def fit_lag_regressions(
    panel: Panel, series: Indices, periods: Sequence[int], cuts: Sequence[int], is_robust: bool
) -> list[LagRegression]:
    """Fit a regression for each of `cuts`, which rise, without each series' last so many values."""
    lags = _lags(periods, int(np.median(panel.lengths[series])))
    span = min(lags[-1], periods[0] if periods else 3, 24)
    cases, ages = _cases(panel, series, max(periods, default=1), lags, span)
    ridge = np.diag([0.0, *[_RIDGE] * len(lags), _DRIFT_RIDGE])

    def solved(gram: Floats) -> Floats:
        return np.asarray(np.linalg.solve(gram[1:, 1:], gram[1:, 0]), dtype=np.float64)

    if is_robust:
        errors = np.abs(cases[:, 0] - cases[:, 1:] @ solved(cases.T @ cases + ridge))
        ordinary = _ORDINARY_ERROR * np.median(errors) + 1e-9
        cases *= np.sqrt(ordinary / np.maximum(errors, ordinary))[:, None]

    def stable(gram: Floats) -> LagRegression:
        # Enough ridge leaves only the recent level, which is stable.
        strength = 1.0
        while True:
            *coefficients, drift = solved(gram + strength * ridge).tolist()
            weights = np.zeros(lags[-1] + 1)
            weights[lags] = coefficients
            weights[1 : span + 1] += (1 - weights.sum()) / span
            if is_stable(weights / _FASTEST_GROWTH ** np.arange(len(weights))):
                return LagRegression(weights[:0:-1].copy(), drift)
            strength *= 4

    gram, fitted, oldest = np.zeros_like(ridge), [], np.inf
    for cut in reversed(cuts):
        added = cases[(ages > cut) & (ages <= oldest)]
        gram, oldest = gram + added.T @ added, cut
        fitted.append(stable(gram))
    return fitted[::-1]


def _lags(periods: Sequence[int], length: int) -> Indices:
    """List the lags to read: the latest, and those about a whole number of cycles back."""
    if not periods:
        return np.arange(1, min(max(length // 3, 2), 12) + 1)
    shortest = periods[0]
    latest = min(2 * shortest + 1, length // 2) if shortest <= 12 else 0
    lags = set(range(1, max(min(shortest, 24) + 2, latest) + 1))
    for period in periods:
        for cycles in range(1, 8 if period < 12 else 5):
            if cycles == 1 or cycles * period < 0.45 * length:
                lags |= {cycles * period - 1, cycles * period, cycles * period + 1}
    return np.array(sorted(lags))


def _cases(
    panel: Panel, series: Indices, cycle: int, lags: Indices, span: int
) -> tuple[Floats, Indices]:
    """Return cases of a value, its lags and a 1; and how far each is from its series' end."""
    counts = panel.lengths[series] - max(cycle + 1, lags[-1] // 2, 2)
    counts = counts.clip(1, _MOST_CASES_OF_A_SERIES)
    taken = slice(None, None, -(-counts.sum() // _MOST_CASES))
    counts, starts, stops = counts[taken], panel.offsets[series[taken]], panel.offsets[series + 1]
    width = max(counts.max() + lags[-1], width_for(cycle))
    values, lengths = Windows.of(panel.values, starts, stops[taken], width, cycle)
    values /= Windows(values, lengths).usual_changes(cycle)
    rows, ages = np.nonzero(np.arange(width) < counts[:, None])
    cases = values[rows[:, None], (width - 1 - ages)[:, None] - np.array([0, *lags, 0])]
    cases -= cases[:, 1 : span + 1].mean(axis=1, keepdims=True)
    cases[:, -1] = 1
    return cases, ages + 1
