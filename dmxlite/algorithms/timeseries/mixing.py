"""The weights that MIXED and ENSEMBLE give each series' own methods; and the last resort."""

import numpy as np

from dmxlite.algorithms.timeseries.artxp import leaves_of
from dmxlite.algorithms.timeseries.declaration import TimeSeriesParameters
from dmxlite.algorithms.timeseries.fitting import PanelFit, SeriesFit
from dmxlite.cases.series.panels import Panel
from dmxlite.common.arrays import Floats, Indices

_ARTXP_ODDS = 0.4  # Against ARIMA, where both fit equally well.
_UNTESTED = 0.4  # What those odds are cut to beside a pool, whose members have been back-tested.
_ENSEMBLE_ODDS = (1.5, 1, 1)
_ROUNDING = 1e-26  # Of the variance of a scaled series.
_UNKNOWN_CHANGE = 0.25  # Of the last value, where one or two values are all that is known.


def mixes_of(fitted: PanelFit, parameters: TimeSeriesParameters) -> Floats:
    """Return a row for each series: ARTXP's weight, and its pool's share of the rest.

    At a PREDICTION_SMOOTHING of 0.5, ARTXP's weight follows from how well each method fits, and the
    pool has all the rest. From there the blend moves in straight lines to ARTXP alone at 0, and to
    ARIMA alone at 1.
    """
    smoothing = parameters.prediction_smoothing if parameters.forecast_method == "MIXED" else 0.5
    of_arima = np.ones(len(fitted.fits))
    for pool in fitted.pools:
        of_arima[pool.series] = _UNTESTED * pool.weights[:, 0]
    odds = np.array([*map(_artxp_odds, range(len(of_arima)), fitted.fits, of_arima.tolist())])
    weights = odds / (1 + odds)
    if smoothing <= 0.5:
        return np.column_stack([1 - (1 - weights) * 2 * smoothing, np.ones(len(odds))])
    reach = 2 * (1 - smoothing)
    return np.column_stack([weights * reach, reach * (1 - weights) / (1 - weights * reach)])


def _artxp_odds(series: int, fit: SeriesFit, of_arima: float) -> float:
    """ARTXP's odds against the other methods, given ARIMA's weight among those."""
    if not (fit.tree and fit.arima):
        return 0.0
    leaves = list(leaves_of(fit.tree))
    variance = sum(leaf.variance * leaf.support for leaf in leaves) / fit.tree.support
    ratio = (fit.arima.deviation**2 + _ROUNDING) / (variance + _ROUNDING)
    # What a leader foretells, no other method can know.
    is_led = any(term.series != series for leaf in leaves for term in leaf.terms)
    return _ARTXP_ODDS * ratio**2 * (1 if is_led else of_arima)


def ensemble_weights(fit: SeriesFit) -> Floats:
    """Weigh ARIMA, exponential smoothing and Theta by their inverse one-step variances."""
    assert fit.arima and fit.smoothing
    members = fit.arima, fit.smoothing.damped, fit.smoothing.theta
    precisions = np.array([1 / (member.deviation**2 + _ROUNDING) for member in members])
    return np.asarray(precisions * _ENSEMBLE_ODDS / (precisions @ _ENSEMBLE_ODDS))


def steps_ahead(known: Floats) -> Indices:
    """Count the forecasts between each step and the last value given, where uncertainty starts."""
    steps = np.arange(known.shape[1])
    return np.asarray(steps - 1 - np.maximum.accumulate(np.where(np.isnan(known), -1, steps), 1))


def last_value_forecasts(panel: Panel, series: Indices, known: Floats) -> tuple[Floats, Floats]:
    """Forecast series that are too short to fit as random walks: their means and deviations."""
    first, last = panel.values[[panel.offsets[series], panel.offsets[series + 1] - 1]]
    ahead = steps_ahead(known)
    latest = np.arange(known.shape[1]) - ahead
    means = np.take_along_axis(np.column_stack([last, known]), latest, axis=1)
    change = np.hypot(last - first, _UNKNOWN_CHANGE * last)
    return means, change[:, None] * np.sqrt(ahead + 1)
