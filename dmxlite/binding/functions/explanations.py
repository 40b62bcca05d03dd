"""Functions that say how much each input moved a prediction."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from dmxlite.binding.context import whole_number
from dmxlite.binding.functions.predictions import bind_state
from dmxlite.binding.functions.registry import (
    ASKING_A_TREE,
    FunctionCall,
    function,
    scores_cases,
    without_predict,
)
from dmxlite.cases.arrays import Indices
from dmxlite.cases.attributes import SequenceField, TableField
from dmxlite.cases.codings import UNSEEN, Existence
from dmxlite.cases.datatypes import DataType
from dmxlite.errors import BindError, bracket
from dmxlite.execution.explanations import CONTRIBUTIONS, Asker, Explanations
from dmxlite.execution.frames import Frame
from dmxlite.execution.statistics import Target, codes_of
from dmxlite.execution.values import Bound
from dmxlite.syntax import nodes

# However much work a case is, batches keep a few hundred: fewer would only be slower.
_MOST_WORK = 2**14
_explaining = partial(function, query=ASKING_A_TREE, applies_to=scores_cases)


@_explaining(
    "PredictExplanation",
    "column [, n [, state]]",
    "The n inputs that moved a prediction most, with their values and contributions; 0 is all. "
    "By default it explains the likeliest state. For a nested table, `state` is an item.",
    example="PredictExplanation(Bought, 3)",
    gives_table=True,
)
def _explanation(call: FunctionCall) -> Bound:
    explanations, most_rows = _explanations(call, call.arguments[2:]), 0
    if len(call.arguments) > 1:
        if not isinstance(node := call.arguments[1], nodes.Literal | nodes.Parameter):
            raise call.error("n must be a number, or 0 for all", node)
        most_rows = whole_number(call.scope.context.value(node), "n", node.span)
    return Bound(CONTRIBUTIONS, partial(explanations.tables, most_rows=most_rows))


@_explaining(
    "ExplanationBaseline",
    "column [, state]",
    "What PredictExplanation's contributions are added to, to give the prediction.",
    example="ExplanationBaseline(Bought)",
)
def _baseline(call: FunctionCall) -> Bound:
    return Bound(DataType.DOUBLE, _explanations(call, call.arguments[1:]).baselines)


@_explaining(
    "ExplanationScale",
    "column [, state]",
    "The scale of the baseline and contributions: 'value', 'probability' or 'log odds'.",
    example="ExplanationScale(Bought)",
)
def _scale(call: FunctionCall) -> Bound:
    return Bound(DataType.TEXT, _explanations(call, call.arguments[1:]).scales)


def _explanations(call: FunctionCall, state: Sequence[nodes.Expression]) -> Explanations:
    scope = call.predictions
    target = scope.predictable(without_predict(call.arguments[0]))
    if not isinstance(target, Target):
        scope.hold(_MOST_WORK)
        return Explanations(scope.predictor, _ask_for_item(call, target, state))
    ask = _ask_for_state(target, bind_state(call, target, state[0]) if state else None)
    explanations = Explanations(scope.predictor, ask)
    explainer = explanations.explainer(target.index)
    scope.hold(max(min(explainer.work, _MOST_WORK), len(explainer.inputs)))
    return explanations


def _ask_for_state(target: Target, state: Bound | None) -> Asker:
    def ask(frame: Frame) -> tuple[Indices, Indices]:
        targets, cases = np.full(frame.length, target.index), frame.outermost
        if target.field.is_continuous:
            return targets, np.ones_like(targets)
        if state:
            return targets, codes_of(state, frame, target.code)
        return targets, target.likeliest(cases.data)[cases.positions]

    return ask


def _ask_for_item(
    call: FunctionCall, table: TableField | SequenceField, item: Sequence[nodes.Expression]
) -> Asker:
    """What is explained is the chance that the item's row is there."""
    name, span = bracket(table.name), call.arguments[0].span
    if isinstance(table, SequenceField):
        hint = "PredictSequence with INCLUDE_STATISTICS gives the chance of each step"
        raise BindError(f"the steps of {name} cannot be explained", span=span, hint=hint)
    existence = table.fields[0]
    if not (existence.is_target and isinstance(existence.coding, Existence)):
        hint = "put PREDICT after the table itself to have its items predicted"
        raise BindError(f"the columns of {name} cannot be explained", span=span, hint=hint)
    if not item:
        raise call.error(f"{name} is a nested table, so `state` must name one of its items")
    key = call.operand(item[0]).to(table.keys.data_type)

    def ask(frame: Frame) -> tuple[Indices, Indices]:
        keys = codes_of(key, frame, table.keys.code)
        targets = np.where(keys > 0, table.first + (keys - 1) * len(table.fields), UNSEEN)
        return targets, np.ones_like(targets)

    return ask
