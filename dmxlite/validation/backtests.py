"""Measure a forecaster from rolling origins: train on the past, and forecast what came next."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.model import Forecaster
from dmxlite.algorithms.predictions import FLOORED, Forecast
from dmxlite.cases.series.panels import FEWEST_POINTS, Panel
from dmxlite.common.arrays import Floats, Indices
from dmxlite.errors import DataError, counted
from dmxlite.runtime.monitor import Monitor

_NAMES = ("MAE", "RMSE", "sMAPE", "MASE", "Coverage")
MEASURES = pa.schema(
    {"ModelName": pa.string(), "Series": pa.string(), "Period": pa.int64(), "Points": pa.int64()}
    | dict.fromkeys(_NAMES, pa.float64())
)
NAIVE = "Seasonal naive"


class OriginForecast(NamedTuple):
    """What was forecast from one origin, and what came true. The arrays are [series, step]."""

    cut: int  # The slices from the origin to the end of each series.
    actual: Floats  # NaN where there is nothing to score.
    means: Floats
    lows: Floats
    highs: Floats
    naive: Floats
    scales: Floats  # By series, as a column: what MASE divides by.


def band_of(model: Forecaster, forecast: Forecast) -> tuple[Floats, Floats]:
    """Return the two ends of a forecast's 95% interval, each as [series, step]."""
    series = np.arange(len(model.panel))[:, None]
    return model.quantiles(forecast, series, 0.025), model.quantiles(forecast, series, 0.975)


def usual_horizon(cycles: Sequence[float], length: int) -> int:
    """Return a horizon that suits a calendar and a history, such as 14 days or 13 weeks."""
    cycle = round(cycles[0]) if cycles else 3
    wanted = 2 * cycle if cycle < 10 else cycle if cycle < 50 else min(cycle // 4, 48)
    return max(1, min(wanted, length // 6))


def origin_cuts(panel: Panel, horizon: int, origins: int, spacing: int | None = None) -> range:
    """Return how many slices each origin holds back, the latest origin first.

    By default origins are a horizon apart, so that no value is scored twice. They move closer if
    the earliest would otherwise leave under half of the longest series to train on.
    """
    targets = np.flatnonzero(panel.names.is_target)
    longest = int(targets[panel.lengths[targets].argmax()])
    if (length := int(panel.lengths[longest])) - horizon < FEWEST_POINTS:
        raise DataError(
            f"even {panel.names.describe(longest)} is too short to hold back "
            f"{counted(horizon, 'slice')}: it has {length:,}, from {panel.spell_time(longest, 0)}",
            hint=f"choose a horizon that leaves at least {FEWEST_POINTS} to train on",
        )
    spacing = spacing or max(1, min(horizon, (length // 2 - horizon) // max(origins - 1, 1)))
    return range(horizon, length - FEWEST_POINTS + 1, spacing)[:origins]


def forecasts_from(
    model: Forecaster, horizon: int, cuts: range, monitor: Monitor
) -> Iterator[OriginForecast]:
    """Train afresh at each origin, and forecast with the known inputs that really followed."""
    panel = model.panel
    is_floored = np.zeros(len(panel), dtype=np.bool_)
    for cut in cuts:
        earlier = model.without_last(cut, monitor.about(f"without the last {cut:,}"))
        forecast = earlier.forecast(horizon, monitor)
        is_scored = (earlier.panel.lengths >= FEWEST_POINTS)[:, None] & ~np.isnan(forecast.means)
        is_floored |= (forecast.is_floored & is_scored).any(axis=1)
        points = np.maximum(panel.offsets[1:, None] - cut + np.arange(horizon), 0)
        yield OriginForecast(
            cut,
            np.where(is_scored, panel.values[points], np.nan),
            forecast.means,
            *band_of(earlier, forecast),
            _seasonal_naive(earlier.panel, model.seasons, horizon),
            _naive_errors(earlier.panel, model.seasons)[:, None],
        )
    monitor.count(
        np.count_nonzero(is_floored & panel.names.is_target), "series", FLOORED, loss=None
    )


def measures_of(model: Forecaster, name: str, forecasts: Iterable[OriginForecast]) -> pa.Table:
    """Return a row of measures for each predicted series, and then one for its seasonal naive.

    Both are scored on the same points.
    """
    panel, targets = model.panel, np.flatnonzero(model.panel.names.is_target)
    totals = np.zeros((len(_NAMES), 2, len(panel)))  # The model's, and then the naive's.
    counts = np.zeros(totals.shape, dtype=np.int64)
    for forecast in forecasts:
        for measure, terms in enumerate(_terms(forecast)):
            totals[measure] += np.nansum(terms, axis=-1)
            counts[measure] += np.count_nonzero(~np.isnan(terms), axis=-1)
    means = (totals / np.maximum(counts, 1))[..., targets].reshape(len(_NAMES), -1)
    points = counts[..., targets].reshape(means.shape)
    means[_NAMES.index("RMSE")] **= 0.5
    columns = [
        [name] * len(targets) + [NAIVE] * len(targets),
        [panel.names[series] for series in targets.tolist()] * 2,
        np.tile(model.seasons[targets], 2),
        points[0],
        *(pa.array(mean, mask=count == 0) for mean, count in zip(means, points, strict=True)),
    ]
    return pa.table(columns, schema=MEASURES)


def back_test(
    model: Forecaster, name: str, horizon: int, origins: int, spacing: int | None, monitor: Monitor
) -> pa.Table:
    """Return the measures over all origins, with a notice of the points that were not scored."""
    cuts = origin_cuts(model.panel, horizon, origins, spacing)
    measures = measures_of(model, name, forecasts_from(model, horizon, cuts, monitor))
    points = measures["Points"].to_numpy()[: len(measures) // 2]
    text = "not scored: too little came before, the value is a gap, or the model had no answer"
    monitor.count(len(points) * horizon * origins - points.sum(), "point", text, loss=None)
    return measures


def _terms(forecast: OriginForecast) -> Iterator[Floats]:
    """Yield what each measure is the mean of, as [model or naive, series, step], or else NaN."""
    actual, means = forecast.actual, np.stack([forecast.means, forecast.naive])
    errors, sizes = np.abs(means - actual), np.abs(means) + np.abs(actual)
    yield errors
    yield errors**2
    yield 200 * errors / np.where(sizes > 0, sizes, 1)
    yield errors / forecast.scales
    rounding = 1e-12 * sizes[0]
    is_within = (forecast.lows - rounding <= actual) & (actual <= forecast.highs + rounding)
    yield np.stack([np.where(np.isnan(actual), np.nan, is_within), np.full(actual.shape, np.nan)])


def _seasonal_naive(panel: Panel, seasons: Indices, horizon: int) -> Floats:
    """Repeat each series' last period, or its last value if it is shorter than that.

    A gap takes the value before it.
    """
    places = np.arange(len(panel.values))
    values = panel.values[np.maximum.accumulate(np.where(np.isnan(panel.values), 0, places))]
    periods = np.where(seasons <= panel.lengths, seasons, 1)[:, None]
    repeated = panel.offsets[1:, None] - periods + np.arange(horizon) % periods
    return np.asarray(values[np.maximum(repeated, 0)])


def _naive_errors(panel: Panel, seasons: Indices) -> Floats:
    """Return each series' mean absolute change over its period; NaN if that is 0, or unknown."""
    errors = np.full(len(panel), np.nan)
    for series, period in enumerate(seasons.tolist()):
        changes = np.abs(panel[series][period:] - panel[series][:-period])
        if total := np.nansum(changes):
            errors[series] = total / np.count_nonzero(~np.isnan(changes))
    return errors
