"""How much each method counts in a series' forecast."""

import numpy as np

from dmxlite.algorithms.timeseries.artxp import leaves_of
from dmxlite.algorithms.timeseries.train import Fit
from dmxlite.common.arrays import Floats

_ARTXP_ODDS = 0.4  # Against ARIMA, where both fit equally well.
_ENSEMBLE_ODDS = (1.5, 1, 1)
_ROUNDING = 1e-26  # Of the variance of a scaled series.


def artxp_weight(fit: Fit, smoothing: float) -> float:
    """Under MIXED. It moves in a straight line from the fitted weight to either end."""
    assert fit.tree and fit.arima
    variance = sum(leaf.variance * leaf.support for leaf in leaves_of(fit.tree)) / fit.tree.support
    ratio = (fit.arima.deviation**2 + _ROUNDING) / (variance + _ROUNDING)
    odds = _ARTXP_ODDS * ratio**2
    fitted = odds / (1 + odds)
    return 1 - (1 - fitted) * 2 * smoothing if smoothing < 0.5 else fitted * 2 * (1 - smoothing)


def ensemble_weights(fit: Fit) -> Floats:
    """Of ARIMA, exponential smoothing and Theta: inverse to their one-step variances."""
    assert fit.arima and fit.smoothing
    members = fit.arima, fit.smoothing.damped, fit.smoothing.theta
    precisions = np.array([1 / (each.deviation**2 + _ROUNDING) for each in members])
    return np.asarray(precisions * _ENSEMBLE_ODDS / (precisions @ _ENSEMBLE_ODDS))
