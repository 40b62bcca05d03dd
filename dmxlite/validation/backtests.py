"""Measure a forecaster from rolling origins: train on the past, and forecast what came next."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.model import Forecaster
from dmxlite.algorithms.predictions import FLOORED
from dmxlite.cases.series.panels import FEWEST_POINTS, Panel
from dmxlite.common.arrays import Floats, Indices
from dmxlite.errors import DataError, counted
from dmxlite.runtime.monitor import Monitor

_NAMES = ("MAE", "RMSE", "sMAPE", "MASE", "Coverage")
MEASURES = pa.schema(
    {"Series": pa.string(), "Period": pa.int64(), "Points": pa.int64()}
    | dict.fromkeys(_NAMES, pa.float64())
)
_DEVIATIONS = 1.96


def back_test(model: Forecaster, horizon: int, origins: int, monitor: Monitor) -> pa.Table:
    """Return the error measures of each predicted series, over all origins.

    Origins are a slice apart, and the last is `horizon` slices from the end of each series.
    """
    panel, targets = model.panel, np.flatnonzero(model.panel.names.is_target)
    _require_length(panel, targets, horizon)
    totals = {name: np.zeros(len(panel)) for name in _NAMES}
    counts = {name: np.zeros(len(panel), dtype=np.int64) for name in _NAMES}
    for terms in _terms_by_origin(model, horizon, origins, monitor):
        for name, values in terms.items():
            totals[name] += np.nansum(values, axis=1)
            counts[name] += np.count_nonzero(~np.isnan(values), axis=1)
    points = counts["MAE"][targets]
    text = "not scored: too little came before, the value is a gap, or the model had no answer"
    monitor.count(len(targets) * horizon * origins - points.sum(), "point", text, loss=None)

    means = {name: totals[name] / np.maximum(counts[name], 1) for name in _NAMES}
    means["RMSE"] = np.sqrt(means["RMSE"])
    measures = [pa.array(means[name], mask=counts[name] == 0).take(targets) for name in _NAMES]
    names = [panel.names[series] for series in targets.tolist()]
    return pa.table([names, model.seasons[targets], points, *measures], schema=MEASURES)


def _require_length(panel: Panel, targets: Indices, horizon: int) -> None:
    longest = int(targets[panel.lengths[targets].argmax()])
    if (length := int(panel.lengths[longest])) - horizon < FEWEST_POINTS:
        raise DataError(
            f"even {panel.names.describe(longest)} is too short to hold back "
            f"{counted(horizon, 'slice')}: it has {length:,}, from {panel.spell_time(longest, 0)}",
            hint=f"choose a horizon that leaves at least {FEWEST_POINTS} to train on",
        )


def _terms_by_origin(
    model: Forecaster, horizon: int, origins: int, monitor: Monitor
) -> Iterator[Mapping[str, Floats]]:
    """Yield, for each origin, the terms [series, step] that each measure is the mean of.

    A term is NaN where there is nothing to score.
    """
    panel = model.panel
    cuts = range(horizon, min(horizon + origins, panel.lengths.max() - FEWEST_POINTS + 1))
    is_floored = np.zeros(len(panel), dtype=np.bool_)
    for cut in cuts:
        earlier = model.without_last(cut, monitor.about(f"without the last {cut:,}"))
        forecast = earlier.forecast(horizon, monitor)
        is_floored |= forecast.is_floored.any(axis=1)
        # A series that is shorter than the cut has no forecast, so any values will do for it.
        points = np.maximum(panel.offsets[1:, None] - cut + np.arange(horizon), 0)
        actual = panel.values[points]
        errors = np.abs(forecast.means - actual)
        sizes = np.abs(forecast.means) + np.abs(actual)
        within = errors <= _DEVIATIONS * forecast.deviations + 1e-12 * sizes  # Of rounding.
        yield {
            "MAE": errors,
            "RMSE": errors**2,
            "sMAPE": 200 * errors / np.where(sizes > 0, sizes, 1),
            "MASE": errors / _naive_errors(earlier.panel, model.seasons)[:, None],
            "Coverage": np.where(np.isnan(errors), np.nan, within),
        }
    monitor.count(
        np.count_nonzero(is_floored & panel.names.is_target), "series", FLOORED, loss=None
    )


def _naive_errors(panel: Panel, seasons: Indices) -> Floats:
    """Return each series' mean absolute change over its period; NaN if that is 0, or unknown."""
    errors = np.full(len(panel), np.nan)
    for series, period in enumerate(seasons.tolist()):
        changes = np.abs(panel[series][period:] - panel[series][:-period])
        if total := np.nansum(changes):
            errors[series] = total / np.count_nonzero(~np.isnan(changes))
    return errors
