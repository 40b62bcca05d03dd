"""The procedure that back-tests a forecasting model."""

import pyarrow as pa

from dmxlite.algorithms.model import Forecaster
from dmxlite.algorithms.predictions import limit_forecast_size
from dmxlite.engine.binder.context import capability
from dmxlite.engine.evaluator.rows import ComputedRows
from dmxlite.engine.procedures.arguments import Arguments, mining_model, whole
from dmxlite.engine.procedures.registry import procedure
from dmxlite.errors import bracket
from dmxlite.limits import MOST_ORIGINS, MOST_STEPS
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Rows
from dmxlite.validation.backtests import MEASURES, back_test

_MODEL = mining_model("model")
_HORIZON = whole("horizon", 1, MOST_STEPS, called="the horizon")
_ORIGINS = whole("origins", 1, MOST_ORIGINS, called="the number of origins")
_SPACING = whole("spacing", 1, MOST_STEPS, called="the spacing").optional(None)


@procedure(
    "SystemGetForecastAccuracy",
    [_MODEL, _HORIZON, _ORIGINS, _SPACING],
    "Errors and interval coverage for each series, from models trained on less of its past, "
    "and the errors of a seasonal naive forecast.",
    example="SystemGetForecastAccuracy(DemoForecast, 3, 2)",
)
def _forecast_accuracy(arguments: Arguments) -> Rows:
    model = arguments.read(_MODEL)
    forecaster = capability(model, Forecaster, "back-testing", arguments.span)
    horizon = arguments.read(_HORIZON)
    limit_forecast_size(len(forecaster.panel), horizon)
    origins, spacing = arguments.read(_ORIGINS), arguments.read(_SPACING)

    def compute(monitor: Monitor) -> pa.Table:
        about = monitor.about(bracket(model.name))
        return back_test(forecaster, model.name, horizon, origins, spacing, about)

    return ComputedRows(MEASURES, compute)
