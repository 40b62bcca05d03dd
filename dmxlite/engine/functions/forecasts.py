"""PredictTimeSeries, PredictQuantile and Lag.

A bare column of a forecasting model is also a forecast, so the table of steps is in
`query/forecasts.py`, beside the scope that shares it.
"""

from collections.abc import Sequence
from functools import partial
from typing import cast

import pyarrow as pa

from dmxlite.algorithms.model import Forecaster
from dmxlite.algorithms.predictions import limit_forecast_size
from dmxlite.cases.schema import DataType, Scalar
from dmxlite.cases.series.roles import find_series_columns
from dmxlite.cases.store import from_numbers
from dmxlite.engine.binder.coercion import Operand
from dmxlite.engine.binder.context import capability, converted, whole_number
from dmxlite.engine.binder.functions import FunctionCall, function, option_of, without_predict
from dmxlite.engine.binder.scopes import Scope
from dmxlite.engine.evaluator.frames import Frame
from dmxlite.engine.evaluator.values import Bound, TableType, computed
from dmxlite.engine.functions.browsing import model_of_cases
from dmxlite.engine.query.forecasts import (
    QUANTILE,
    ForecastScope,
    SharedForecasts,
    StepCells,
    StepTable,
)
from dmxlite.engine.query.prediction_scope import prediction_scope
from dmxlite.errors import BindError, bracket, did_you_mean, placed_at
from dmxlite.limits import MOST_STEPS
from dmxlite.syntax import nodes

_EXTEND, _REPLACE = "EXTEND_MODEL_CASES", "REPLACE_MODEL_CASES"
_of_series = partial(function, applies_to=lambda algorithm: algorithm.forecasts)


@_of_series(
    "PredictTimeSeries",
    f"column [, n | first, last] [, {_EXTEND} | {_REPLACE}]",
    "A table of $TIME and the forecast, for the next n steps or a range of them. Negative steps "
    "are in the past. In a sub-select, PredictQuantile and PredictStdev answer for each step.",
    example="PredictTimeSeries(Quantity, 3)",
    query="SELECT {} AS Next FROM DemoForecast",
    gives_table=True,
)
def predict_time_series(call: FunctionCall) -> Bound:
    """Bind PredictTimeSeries, or Predict in a forecasting query."""
    scope = prediction_scope(call)
    model = capability(scope.model, Forecaster, call.function.name, call.node.span)
    assert isinstance(scope, ForecastScope)
    columns = scope.series_columns(call.arguments[0])
    words = [argument for argument in call.arguments[1:] if option_of(argument)]
    numbers = [argument for argument in call.arguments[1:] if not option_of(argument)]
    steps = _steps(call, numbers)
    if scope.joined and steps.start < 0:
        raise BindError(
            "a prediction join cannot ask for past steps",
            span=numbers[0].span,
            hint=f"select them FROM {bracket(scope.model.name)} alone",
        )
    with placed_at(call.node.span):
        limit_forecast_size(len(model.panel), max(-steps.start, steps.stop))
    table = StepTable(model, columns, steps, _is_replacing(call, words, scope))
    return call.per_case(computed(table.type, SharedForecasts, table.rows))


@_of_series(
    QUANTILE,
    "column, probability",
    "The value that a forecast's step stays at or below with this probability, within the series' "
    "bounds. It is of each step in a sub-select of PredictTimeSeries, and otherwise of the next.",
    example="PredictQuantile(Quantity, 0.9)",
    query="SELECT (SELECT $TIME, {} AS Stock\n  FROM PredictTimeSeries(Quantity, 3)) AS Next\n"
    "FROM DemoForecast",
)
def _predict_quantile(call: FunctionCall) -> Bound:
    scope = prediction_scope(call)
    capability(scope.model, Forecaster, QUANTILE, call.node.span)
    assert isinstance(scope, ForecastScope)
    column, written = without_predict(call.arguments[0]), call.arguments[1]
    scope.series_columns(column)
    assert isinstance(column, nodes.Reference)
    asked = QUANTILE.lower(), column.parts[-1].key
    if asked not in scope.calls:
        raise call.error(f"{QUANTILE} takes one of the table's columns, not the table", column)
    if asked not in call.scope.calls:
        raise BindError(
            f"these rows are not the steps of a forecast of {column.parts[-1]}",
            span=call.node.span,
            hint=f"write (SELECT $TIME, {QUANTILE}(c, 0.9) FROM PredictTimeSeries(c, n))",
        )
    value = _constant(call, written, "a probability")
    probability = converted(value, DataType.DOUBLE, written.span)
    if not isinstance(probability, float) or not 0 < probability < 1:
        raise call.error("the probability must be above 0 and below 1, such as 0.9", written)
    steps = call.scope.calls[asked]
    assert isinstance(steps.type, TableType)
    data_type = steps.type.columns[0].type
    assert isinstance(data_type, DataType)

    def quantiles(cells: StepCells) -> pa.Array:
        values = cells.model.quantiles(cells.forecast, cells.series, probability)
        return from_numbers(values, data_type)

    return Bound(data_type, lambda frame: steps.tables(frame).rows.compute(StepCells, quantiles))


@_of_series(
    "Lag",
    "",
    "The time slices from a case to the last training slice, which is 0.",
    example="Lag()",
    query="SELECT * FROM DemoForecast.CASES WHERE {} < 3",
)
def _lag(call: FunctionCall) -> Bound:
    model = model_of_cases(call)
    panel = capability(model, Forecaster, "Lag", call.node.span).panel
    roles = find_series_columns(model.columns)
    reference = nodes.Reference((nodes.Name(roles.time.name),), span=call.node.span)
    if roles.table and not any(scope.find(reference) for scope in call.scope.chain()):
        raise BindError(
            f"the times of {model} are nested, so Lag belongs in a sub-select",
            span=call.node.span,
            hint=f"write (SELECT * FROM {bracket(roles.table.name)} WHERE Lag() < 3)",
        )
    times, last = call.scope.resolve(reference), panel.ends.max() - 1
    return Bound(
        DataType.LONG, lambda frame: pa.array(last - panel.timeline.slices(times.array(frame)))
    )


def _steps(call: FunctionCall, arguments: Sequence[nodes.Expression]) -> range:
    """Return the steps asked for, counted from 0 for the next slice.

    DMX calls that slice step 1, and has no step 0.
    """
    if len(arguments) > 2:
        raise call.error("there are too many steps", arguments[2])
    numbers = [_step(call, argument) for argument in arguments] or [1]
    if numbers[0] == 0:
        hint = "1 is the next time slice, and -1 the last one of the training data"
        raise BindError("there is no step 0", span=arguments[0].span, hint=hint)
    if len(numbers) == 1:
        return range(min(numbers[0], 0), max(numbers[0], 0))
    first, last = numbers
    if last < first:
        raise call.error("the last step cannot come before the first", arguments[1])
    return range(first - (first > 0), last + (last < 0))


def _constant(call: FunctionCall, node: nodes.Expression, description: str) -> Scalar:
    """Evaluate an argument that may read no column."""
    no_columns = Scope(context=call.scope.context, description=description)
    operand = Operand(call.bind(node, no_columns), node.span)
    return cast(Scalar, operand.to_scalar().array(Frame({}, 1))[0].as_py())


def _step(call: FunctionCall, node: nodes.Expression) -> int:
    value = _constant(call, node, "a number of steps")
    return whole_number(value, "a step", node.span, -MOST_STEPS, MOST_STEPS)


def _is_replacing(
    call: FunctionCall, words: Sequence[nodes.Expression], scope: ForecastScope
) -> bool:
    for word in words:
        option = option_of(word) or ""
        if option == "INCLUDE_STATISTICS":
            hint = "write (SELECT $TIME, c, PredictStdev(c) FROM PredictTimeSeries(c, n))"
            raise BindError("a forecast has no statistics columns", span=word.span, hint=hint)
        if option not in (_EXTEND, _REPLACE):
            close = did_you_mean(option, (_EXTEND, _REPLACE))
            raise BindError(f"a forecast has no option {option}", span=word.span, hint=close)
        if not scope.joined:
            hint = "add a PREDICTION JOIN whose rows are the new points"
            raise BindError(f"{option} needs new cases", span=word.span, hint=hint)
    if len(words) > 1:
        raise call.error("a forecast takes only one option", words[1])
    return [option_of(word) for word in words] == [_REPLACE]
