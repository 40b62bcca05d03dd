"""Works out the quantiles of forecasts from their means and deviations."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from dmxlite.algorithms.predictions import Forecast
from dmxlite.algorithms.timeseries.pools import RECENT, Pool
from dmxlite.algorithms.timeseries.windows import Windows
from dmxlite.cases.series.panels import Panel
from dmxlite.common.arrays import Floats, Indices


def quantiles_of(
    forecast: Forecast, series: Indices, probability: float, pools: Sequence[Pool], past: Panel
) -> Floats:
    """Return the quantile of each cell of a forecast, whose owners are `series`, with no bounds.

    A pool's series have the shape of its errors, and other series a normal one. `past` is the
    history, in the units of the data.
    """
    score = NormalDist().inv_cdf(probability)
    scores, sales = np.full(len(past), score), np.full((len(past), 4), np.nan)
    for pool in pools:
        scores[pool.series] = pool.calibration.quantile(score)
        if pool.is_slow:
            sales[pool.series] = _sales(past, pool.series)
    result = forecast.estimates + scores[series] * forecast.deviations
    cells = np.broadcast_to(sales[series], (*result.shape, 4))
    if (is_slow := ~np.isnan(cells[..., 0])).any():
        means, deviations = forecast.estimates[is_slow], forecast.deviations[is_slow]
        result[is_slow] = _of_sales(means, deviations, cells[is_slow], probability)
    return np.asarray(result)


def _sales(past: Panel, series: Indices) -> Floats:
    """Return each series' recent share of zeros, mean and most variation, and 1 if it is whole.

    A *variation* is the variance of a sale's size over its squared mean. The row is NaN for a
    series that has been negative.
    """
    windows = Windows.of(past.values, past.offsets[series], past.offsets[series + 1], RECENT, 1)
    values, shares = windows.values, windows.is_real / windows.counts[:, None]
    zeros, means, squares = (
        (terms * shares).sum(axis=1) for terms in (values == 0, values, values**2)
    )
    # A few sales show less than all that sizes may do.
    doubt = 1 / np.maximum((1 - zeros) * windows.counts, 1)
    variation = np.maximum(squares * (1 - zeros) / (means**2 + 1e-300) - 1, 0) + doubt
    figures = np.column_stack([zeros, means, variation, (values % 1 == 0).all(axis=1)])
    return np.where(values.min(axis=1, keepdims=True) >= 0, figures, np.nan)


def _of_sales(means: Floats, deviations: Floats, sales: Floats, probability: float) -> Floats:
    """The quantiles of amounts that are either 0 or log-normal, with these means and deviations."""
    from scipy.special import ndtri

    zeros, usual, most_variation, is_whole = sales.T
    means = np.maximum(means, 1e-12 * usual + 1e-100)
    # Twice the demand makes a slice without a sale as rare as two in a row.
    chances = np.maximum(1 - zeros ** (means / (usual + 1e-100)), 1e-100)
    variation = np.clip((1 + (deviations / means) ** 2) * chances - 1, 0, most_variation)
    spreads, shares = np.log1p(variation), 1 - (1 - probability) / chances
    scores = ndtri(shares.clip(1e-300, 1 - 1e-16))
    sizes = means / chances * np.exp(np.sqrt(spreads) * scores - spreads / 2)
    return np.where(shares > 0, np.where(is_whole, np.maximum(np.rint(sizes), 1), sizes), 0.0)
