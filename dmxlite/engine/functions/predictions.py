"""Functions that ask a model about a predictable column."""

from dataclasses import replace
from functools import partial

from dmxlite.algorithms.recommendations import Candidates, ItemRequest, RankBy
from dmxlite.cases.attributes import Numbers, SequenceField, TableField
from dmxlite.cases.schema import DataType
from dmxlite.engine.binder.context import whole_number
from dmxlite.engine.binder.functions import (
    ASKING_A_TREE,
    FunctionCall,
    function,
    option_of,
    scores_cases,
    without_predict,
)
from dmxlite.engine.evaluator.values import Bound, Constant
from dmxlite.engine.functions.clusters import cluster_probability, clusters_of, is_cluster
from dmxlite.engine.functions.forecasts import predict_time_series
from dmxlite.engine.functions.sequences import predict_sequence
from dmxlite.engine.query.batches import predicted
from dmxlite.engine.query.forecasts import ForecastScope
from dmxlite.engine.query.memberships import MEMBERSHIPS
from dmxlite.engine.query.states import require_state
from dmxlite.engine.query.statistics import (
    RANGE_FUNCTIONS,
    STATISTIC_FUNCTIONS,
    Statistic,
    Target,
    bucket_ranges,
)
from dmxlite.errors import BindError, bracket, did_you_mean
from dmxlite.syntax import nodes

_NULL_OPTIONS = ("EXCLUDE_NULL", "INCLUDE_NULL")
_CANDIDATES = {each.value: each for each in Candidates}
_RANKINGS = {each.value: each for each in RankBy}
_TABLE_OPTIONS = (*_CANDIDATES, *_RANKINGS, "INCLUDE_STATISTICS", "INCLUDE_NODE_ID", *_NULL_OPTIONS)


@function(
    "Predict",
    "column [, option ...]",
    "The likeliest state or the estimate; with INCLUDE_NULL, Missing may win. "
    "For a nested table, the same as PredictAssociation; for a sequence, as PredictSequence; "
    "for a series with steps, as PredictTimeSeries.",
    example="Predict(Bought)",
    query=ASKING_A_TREE,
)
def _predict(call: FunctionCall) -> Bound:
    if call.scope.enclosing(ForecastScope):
        return predict_time_series(call)
    target = call.predictions.predictable(call.arguments[0])
    if not isinstance(target, Target):
        return _predict_association(call)
    options = call.arguments[1:]
    if len(options) > 1 or (options and option_of(options[0]) not in _NULL_OPTIONS):
        raise BindError(
            f"for {bracket(target.field.name)}, Predict takes only EXCLUDE_NULL or INCLUDE_NULL",
            span=options[-1].span,
            hint="for the n likeliest states, write TopCount(PredictHistogram(c), $PROBABILITY, n)",
        )
    value = partial(target.value, with_missing=_lets_missing_win(call))
    return call.per_case(predicted(target.field.coding.data_type, value))


@function(
    "PredictAssociation",
    "table [, option ...] [, n]",
    "The n best items of a nested table. Options: EXCLUSIVE, INCLUSIVE or INPUT_ONLY; "
    "INCLUDE_STATISTICS; INCLUDE_NODE_ID; and $PROBABILITY, $ADJUSTEDPROBABILITY or $SUPPORT.",
    example="PredictAssociation(Products, INCLUDE_STATISTICS, 3)",
    query="SELECT {} AS Offers\nFROM DemoBaskets NATURAL PREDICTION JOIN\n"
    "  (SELECT (SELECT 'Road-750' AS Model) AS Products) AS t",
    gives_table=True,
    applies_to=lambda algorithm: algorithm.predicts_tables and scores_cases(algorithm),
)
def _predict_association(call: FunctionCall) -> Bound:
    scope = call.predictions
    table = scope.predictable(without_predict(call.arguments[0]))
    if isinstance(table, SequenceField):
        return predict_sequence(call)
    if not isinstance(table, TableField):
        raise BindError(
            f"{bracket(table.field.name)} is not a nested table",
            span=call.arguments[0].span,
            hint="PredictHistogram ranks the states of a plain column",
        )
    request, options = ItemRequest(table), [option_of(each) for each in call.arguments[1:]]
    for argument, option in zip(call.arguments[1:], options, strict=True):
        if isinstance(argument, nodes.Literal | nodes.Parameter) and request.count is None:
            count = whole_number(
                scope.context.value(argument), "the number of items", argument.span
            )
            request = replace(request, count=min(count, len(table.keys.values)))
        elif option in _CANDIDATES:
            request = replace(request, candidates=_CANDIDATES[option])
        elif option in _RANKINGS:
            request = replace(request, ranking=_RANKINGS[option])
        elif option not in _TABLE_OPTIONS:
            raise BindError(
                f"{call.function.name} takes options and one number here",
                span=argument.span,
                hint=did_you_mean(option or "", _TABLE_OPTIONS),
            )
    items = scope.items(request, "INCLUDE_STATISTICS" in options, "INCLUDE_NODE_ID" in options)
    return call.per_case(items)


@function(
    "PredictHistogram",
    "column | Cluster()",
    "Each state or cluster with its statistics, likeliest first.",
    example="PredictHistogram(Bought)",
    query=ASKING_A_TREE,
    gives_table=True,
    applies_to=scores_cases,
)
def _predict_histogram(call: FunctionCall) -> Bound:
    if is_cluster(call.arguments[0]):
        return call.per_case(predicted(MEMBERSHIPS, clusters_of(call).histogram))
    target, reference = plain_target(call), without_predict(call.arguments[0])
    assert isinstance(reference, nodes.Reference)
    return call.per_case(
        predicted(target.histogram_type(reference.parts[-1].text), target.histogram)
    )


@function(
    "PredictNodeId",
    "column | Cluster()",
    "The NODE_UNIQUE_NAME of the node that made the prediction.",
    example="PredictNodeId(Bought)",
    query=ASKING_A_TREE,
)
def _predict_node_id(call: FunctionCall) -> Bound:
    ids = (
        clusters_of(call).node_id if is_cluster(call.arguments[0]) else plain_target(call).node_ids
    )
    return call.per_case(predicted(DataType.TEXT, ids))


def _statistic(statistic: Statistic, call: FunctionCall) -> Bound:
    if statistic is Statistic.PROBABILITY and is_cluster(call.arguments[0]):
        if len(call.arguments) > 2:
            raise call.error("nothing can follow a cluster's caption", call.arguments[-1])
        return cluster_probability(call, call.arguments[-1])
    target = plain_target(call)
    rest = list(call.arguments[1:])
    if statistic is Statistic.PROBABILITY and rest and option_of(rest[-1]) == "IF_KNOWN":
        target, rest = replace(target, if_known=True), rest[:-1]
    if len(rest) > 1:
        raise call.error("only IF_KNOWN can follow the state", rest[-1])
    if not rest or option_of(rest[0]) in _NULL_OPTIONS:
        of_likeliest = partial(
            target.of_likeliest, statistic=statistic, with_missing=_lets_missing_win(call)
        )
        return call.per_case(predicted(DataType.DOUBLE, of_likeliest))
    return target.statistic_of(statistic, bind_state(call, target, rest[0]))


def bind_state(call: FunctionCall, target: Target, node: nodes.Expression) -> Bound:
    """A state to ask about. A literal or a parameter must name one that exists."""
    state = call.operand(node)
    coding = target.field.coding
    if isinstance(coding, Numbers) and not state.is_null:
        raise BindError(
            f"{bracket(target.field.name)} is continuous, so it has no states",
            span=state.span,
            hint="use PredictStdev for its spread, or declare it DISCRETIZED",
        )
    typed = state.to(coding.data_type)
    if isinstance(typed, Constant) and typed.value is not None:
        require_state(typed.value, target.field, call.predictions.structure, state.span)
    return typed


def _range(position: int, call: FunctionCall) -> Bound:
    target = plain_target(call)
    coding = target.field.coding
    if not bucket_ranges(coding):
        raise call.error(f"{bracket(target.field.name)} is not discretized", call.arguments[0])
    return call.per_case(predicted(coding.data_type, partial(target.bucket_range, part=position)))


function(
    "PredictProbability",
    "column [, state] [, IF_KNOWN]",
    "The probability of a state: by default the likeliest; NULL asks for Missing. "
    "With IF_KNOWN, it is given that the column is not missing, as in measures and charts.",
    example="PredictProbability(Bought, 1)",
    query=ASKING_A_TREE,
    applies_to=scores_cases,
)(partial(_statistic, Statistic.PROBABILITY))
for _name, _example, _doc in (
    ("PredictAdjustedProbability", "Bought, 1", "The probability, favouring rare states,"),
    ("PredictSupport", "Bought", "The training cases behind the prediction"),
):
    function(
        _name,
        "column [, state]",
        f"{_doc} of a state: by default the likeliest; NULL asks for Missing.",
        example=f"{_name}({_example})",
        query=ASKING_A_TREE,
        applies_to=scores_cases,
    )(partial(_statistic, STATISTIC_FUNCTIONS[_name]))
for _name, _kind in ("PredictVariance", Statistic.VARIANCE), ("PredictStdev", Statistic.STDEV):
    _doc = f"The {_kind.name.lower()} of an estimate; 0 for a discrete column."
    function(_name, "column", _doc, example=f"{_name}(Income)", query=ASKING_A_TREE)(
        partial(_statistic, _kind)
    )
for _position, _part in enumerate(("lower bound", "midpoint", "upper bound")):
    function(
        RANGE_FUNCTIONS[_position],
        "column",
        f"The {_part} of the predicted bucket, or of each listed one.",
        example=f"{RANGE_FUNCTIONS[_position]}(Band)",
        query="SELECT {} AS Age\nFROM DemoBayes NATURAL PREDICTION JOIN (SELECT 0 AS Cars) AS t",
        applies_to=scores_cases,
    )(partial(_range, _position))


def plain_target(call: FunctionCall) -> Target:
    """The predictable column that the first argument names."""
    target = call.predictions.predictable(without_predict(call.arguments[0]))
    if not isinstance(target, Target):
        ask = "PredictAssociation" if isinstance(target, TableField) else "PredictSequence"
        raise BindError(
            f"{call.function.name} takes a plain column, not the table {bracket(target.name)}",
            span=call.arguments[0].span,
            hint=f"write {ask}({bracket(target.name)}, INCLUDE_STATISTICS)",
        )
    return target


def _lets_missing_win(call: FunctionCall) -> bool:
    first = call.arguments[0]
    arguments = (
        *call.arguments[1:],
        *(first.arguments[1:] if isinstance(first, nodes.Function) else ()),
    )
    return any(option_of(each) == "INCLUDE_NULL" for each in arguments)
