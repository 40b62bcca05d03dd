"""Predict, which passes a table, a sequence or a series on to the function that suits it.

A predictable column that is named alone in a prediction query is bound as a call to it.
"""

from functools import partial

from dmxlite.engine.binder.functions import ASKING_A_TREE, FunctionCall, function, option_of
from dmxlite.engine.evaluator.values import Bound
from dmxlite.engine.functions.forecasts import predict_time_series
from dmxlite.engine.functions.items import predict_association
from dmxlite.engine.functions.statistics import NULL_OPTIONS, Target, lets_missing_win, target_of
from dmxlite.engine.query.batches import predicted
from dmxlite.engine.query.forecasts import ForecastScope
from dmxlite.errors import BindError, bracket


@function(
    "Predict",
    "column [, option ...]",
    "The estimate, or the likeliest state unless a threshold is set; "
    "with INCLUDE_NULL, Missing may win. "
    "For a nested table, the same as PredictAssociation; for a sequence, as PredictSequence; "
    "for a series with steps, as PredictTimeSeries.",
    example="Predict(Bought)",
    query=ASKING_A_TREE,
)
def _predict(call: FunctionCall) -> Bound:
    if call.scope.enclosing(ForecastScope):
        return predict_time_series(call)
    target = target_of(call, call.arguments[0])
    if not isinstance(target, Target):
        return predict_association(call)
    options = call.arguments[1:]
    if len(options) > 1 or (options and option_of(options[0]) not in NULL_OPTIONS):
        raise BindError(
            f"for {bracket(target.field.name)}, Predict takes only EXCLUDE_NULL or INCLUDE_NULL",
            span=options[-1].span,
            hint="for the n likeliest states, write TopCount(PredictHistogram(c), $PROBABILITY, n)",
        )
    value = partial(target.value, with_missing=lets_missing_win(call))
    return call.per_case(predicted(target.field.coding.data_type, value))
