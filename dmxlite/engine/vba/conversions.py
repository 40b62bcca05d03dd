"""VBA's conversions."""

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.schema import DataType
from dmxlite.engine.binder.coercion import Operand
from dmxlite.engine.binder.functions import FunctionCall
from dmxlite.engine.evaluator.values import Bound
from dmxlite.engine.vba.calls import all_within
from dmxlite.engine.vba.declaring import (
    BOOLEAN,
    DATE,
    DOUBLE,
    LONG,
    TEXT,
    bind_computation,
    coerced,
    on_columns,
    vba,
)


def _convert(wanted: DataType, call: FunctionCall) -> Bound:
    return coerced(call, call.operand(call.arguments[0]), wanted)


for _name, _example, _type, _doc in (
    ("CDate", "'2024-02-29'", DATE, "As a DATE. A number counts days from 1899-12-30."),
    ("CDbl", "'1.5'", DOUBLE, "As a DOUBLE."),
    ("CDec", "'1.5'", DOUBLE, "As a DOUBLE."),
    ("CLng", "'42'", LONG, "As a LONG of 64 bits, a half rounded to the even neighbour."),
    ("CStr", "42", TEXT, "As TEXT: a number to 15 digits, a date in ISO 8601."),
):
    vba(_name, "value", _doc, example=f"{_name}({_example})")(partial(_convert, _type))


def _narrow(low: int, high: int, call: FunctionCall) -> Bound:
    operand = call.operand(call.arguments[0])
    is_truth = operand.type is BOOLEAN

    def checked(numbers: pa.Array) -> pa.Array:
        if is_truth and low == 0:  # TRUE has every bit set.
            return pc.bit_wise_and(numbers, high)
        return pa.array(all_within(numbers, low, high, "the number"))

    return bind_computation(call, checked, [coerced(call, operand, LONG)], LONG)


vba("CByte", "value", "As CLng, from 0 to 255.", example="CByte(7.6)")(partial(_narrow, 0, 255))
vba("CInt", "value", "As CLng, from -32,768 to 32,767.", example="CInt(2.5)")(
    partial(_narrow, -(2**15), 2**15 - 1)
)
on_columns("CCur", "number", DOUBLE, "Rounded to four decimals.", example="CCur(1.23456)")(
    partial(pc.round, ndigits=4)
)


@on_columns("CSng", "number", DOUBLE, "Rounded to single precision.", example="CSng(0.1)")
def _single(numbers: pa.Array) -> pa.Array:
    return numbers.cast(pa.float32(), safe=False)


@vba(
    "CBool",
    "value",
    "Whether a number is not 0, or text is `true` or such a number.",
    example="CBool('true')",
)
def _boolean(call: FunctionCall) -> Bound:
    def as_digits(text: pa.Array) -> pa.Array:
        text = pc.replace_substring_regex(text, r"(?i)^\s*true\s*$", "1")
        return pc.replace_substring_regex(text, r"(?i)^\s*false\s*$", "0")

    operand = call.operand(call.arguments[0])
    if operand.type is TEXT:
        operand = Operand(bind_computation(call, as_digits, [operand.bound], TEXT), operand.span)
    return Operand(coerced(call, operand, DOUBLE), operand.span).to_condition()


@vba("CVar", "value", "The value itself.", example="CVar(42)")
def _variant(call: FunctionCall) -> Bound:
    return call.operand(call.arguments[0]).to_scalar()
