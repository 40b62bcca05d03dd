"""VBA's functions that choose a value or ask what kind it is."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.conversion import convert_or_null
from dmxlite.cases.schema import DataType
from dmxlite.engine.binder.coercion import Operand, alike
from dmxlite.engine.binder.functions import FunctionCall
from dmxlite.engine.evaluator import operators
from dmxlite.engine.evaluator.frames import Frame
from dmxlite.engine.evaluator.values import Bound, TableType, constant
from dmxlite.engine.vba.declaring import BOOLEAN, DATE, DOUBLE, LONG, TEXT, coerced, vba, with_a_day
from dmxlite.syntax import nodes

_TYPE_NAMES = {LONG: "Long", DOUBLE: "Double", TEXT: "String", DATE: "Date", BOOLEAN: "Boolean"}


def _first_that_holds(
    call: FunctionCall, conditions: Sequence[Bound], outcomes: Sequence[nodes.Expression]
) -> Bound:
    """Bind the outcome of the first condition that holds.

    If none does, that is the one extra outcome, or else NULL.
    """
    results = alike([call.operand(each) for each in (*outcomes, nodes.Literal(None))])
    branches = list(zip(conditions, results, strict=False))
    return operators.choose(branches, otherwise=results[len(conditions)])


@vba(
    "IIf",
    "condition, value, otherwise",
    "One of two values. Only that one is evaluated.",
    example="IIf(2 > 1, 'yes', 'no')",
)
def _if(call: FunctionCall) -> Bound:
    condition = call.operand(call.arguments[0]).to_condition()
    return _first_that_holds(call, [condition], call.arguments[1:])


@vba(
    "Switch",
    "condition, value [, ...]",
    "The value of the first condition to hold, or NULL.",
    example="Switch(1 > 2, 'a', 2 > 1, 'b')",
)
def _switch(call: FunctionCall) -> Bound:
    if len(call.arguments) % 2:
        raise call.error("this condition has no value after it", call.arguments[-1])
    conditions = [call.operand(each).to_condition() for each in call.arguments[::2]]
    return _first_that_holds(call, conditions, call.arguments[1::2])


@vba(
    "Choose",
    "position, value [, ...]",
    "The value at a position, from 1, or NULL.",
    example="Choose(2, 'a', 'b')",
)
def _choose(call: FunctionCall) -> Bound:
    number = coerced(call, call.operand(call.arguments[0]), DOUBLE)
    position = operators.apply(DOUBLE, pc.trunc, number)
    conditions = [
        operators.compare("=", position, constant(float(at), DOUBLE))
        for at in range(1, len(call.arguments))
    ]
    return _first_that_holds(call, conditions, call.arguments[1:])


@vba("IsEmpty", "value", "Whether it is NULL.", example="IsEmpty('a')")
@vba("IsMissing", "value", "Whether it is NULL.", example="IsMissing(1)")
@vba("IsNull", "value", "Whether it is NULL.", example="IsNull(NULL)")
def _is_null(call: FunctionCall) -> Bound:
    return operators.apply(BOOLEAN, pc.is_null, _value(call).bound)


def _converts(wanted: DataType, natural: Sequence[DataType], call: FunctionCall) -> Bound:
    operand = _value(call)

    def evaluate(frame: Frame) -> pa.Array:
        values = operand.bound.array(frame)
        if operand.type is TEXT:
            values = convert_or_null(with_a_day(values) if wanted is DATE else values, wanted)
        return pc.and_(values.is_valid(), operand.type in (TEXT, *natural))

    return Bound(BOOLEAN, evaluate)


vba(
    "IsDate",
    "value",
    "Whether it is a date, or text that spells one.",
    example="IsDate('2023-02-29')",
)(partial(_converts, DATE, [DATE]))
vba(
    "IsNumeric",
    "value",
    "Whether it is a number or a Boolean, or text that spells a number.",
    example="IsNumeric('1.5')",
)(partial(_converts, DOUBLE, [LONG, DOUBLE, BOOLEAN]))


@vba("IsArray", "value", "Whether it is a nested table.", example="IsArray(1)")
def _is_array(call: FunctionCall) -> Bound:
    return constant(isinstance(call.bind(call.arguments[0], call.scope).type, TableType), BOOLEAN)


@vba(
    "IsError",
    "value",
    "Whether working it out fails, as dividing by zero does.",
    example="IsError(1)",
)
def _is_error(call: FunctionCall) -> Bound:
    return operators.fails(_value(call).bound)


@vba("TypeName", "value", "Long, Double, String, Date, Boolean or Null.", example="TypeName(1.5)")
def _type_name(call: FunctionCall) -> Bound:
    operand = _value(call)
    name = _TYPE_NAMES[operand.type]
    return operators.apply(
        TEXT, lambda values: pc.if_else(pc.is_null(values), "Null", name), operand.bound
    )


def _value(call: FunctionCall) -> Operand:
    operand = call.operand(call.arguments[0])
    return Operand(operand.to_scalar(), operand.span)
