"""Trains a time series model."""

from dmxlite.algorithms.timeseries.declaration import TimeSeriesParameters
from dmxlite.algorithms.timeseries.effect_fitting import report_idle_inputs
from dmxlite.algorithms.timeseries.fitting import (
    count_wild,
    fit_panel,
    report_limits,
)
from dmxlite.algorithms.timeseries.gaps import count_gaps
from dmxlite.algorithms.timeseries.model import SeriesModel
from dmxlite.cases.series.panels import SeriesCases
from dmxlite.runtime.monitor import Monitor


def train(cases: SeriesCases, parameters: TimeSeriesParameters, monitor: Monitor) -> SeriesModel:
    """Fit every series, with notices about what was filled in, replaced or left out."""
    count_gaps(cases.panel, monitor)
    report_limits(cases.panel, parameters, monitor)
    fits = (fitted := fit_panel(cases.panel, parameters, monitor)).fits
    count_wild(sum(len(fit.wild_positions) for fit in fits), monitor)
    report_idle_inputs(cases.panel, fitted.effects, monitor)
    lowered = sum(
        len(plain.ar) < parameters.arima_ar_order or len(plain.ma) < parameters.arima_ma_order
        for plain in (fit.arima.factors[0] for fit in fits if fit.arima)
    )
    monitor.count(
        lowered, "ARIMA model", "given lower orders than were set: too few values", loss=None
    )
    model = SeriesModel(cases.attributes, cases.panel, parameters, *fitted)
    model.read_history(monitor)
    return model
