"""Declaring a VBA or Excel function, and converting its arguments as VBA does."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.schema import DataType
from dmxlite.cases.store import to_number, to_numbers
from dmxlite.engine.binder.coercion import Operand
from dmxlite.engine.binder.functions import FunctionCall, function
from dmxlite.engine.evaluator.values import Bound
from dmxlite.engine.vba.calls import ScalarCall, refuse
from dmxlite.engine.vba.formats import DAY_ZERO, general

_Compute = TypeVar("_Compute", bound=Callable[..., Any])
LONG, DOUBLE, TEXT = DataType.LONG, DataType.DOUBLE, DataType.TEXT
DATE, BOOLEAN = DataType.DATE, DataType.BOOLEAN
# An argument's name in a signature gives its type, and whether it comes as a whole column.
_COLUMNS = {
    **dict.fromkeys(["number", "power", "step", "base"], DOUBLE),
    **dict.fromkeys(["year", "month", "day", "hour", "minute", "second"], LONG),
    **dict.fromkeys(["start", "count"], LONG),
    **dict.fromkeys(["text", "other", "find"], TEXT),
    **dict.fromkeys(["date", "until"], DATE),
}
_SETTINGS = {
    **dict.fromkeys("code compare conversion digits first_day integer".split(), LONG),
    **dict.fromkeys(["character", "interval"], TEXT),
}
vba = partial(function, library="VBA")


def on_columns(
    name: str, arguments: str, result: DataType, doc: str, *, example: str, library: str = "VBA"
) -> Callable[[_Compute], _Compute]:
    """Declare a function that works on Arrow arrays, as `ScalarCall` describes.

    The names in `arguments` give their types, by `_COLUMNS` and `_SETTINGS`.
    """

    def register(compute: _Compute) -> _Compute:
        names = re.findall(r"\w+", arguments)
        declare = function(name, arguments, doc, example=example, library=library)
        declare(lambda call: bind_by_names(call, compute, names, result))
        return compute

    return register


def bind_by_names(
    call: FunctionCall, compute: Callable[..., Any], names: Sequence[str], result: DataType
) -> Bound:
    """Bind a call to `compute`, converting each argument to the type that its name stands for."""
    named = list(zip(call.arguments, names, strict=False))
    arguments = [coerced(call, call.operand(node), (_COLUMNS | _SETTINGS)[n]) for node, n in named]
    return bind_computation(
        call, compute, arguments, result, [name in _COLUMNS for _, name in named]
    )


def bind_computation(
    call: FunctionCall,
    compute: Callable[..., Any],
    arguments: Sequence[Bound],
    result: DataType,
    is_column: Sequence[bool] = (True,),
) -> Bound:
    """Bind a call to `compute`, with arguments that are bound and converted already."""
    run = ScalarCall(call.function.name, compute, arguments, is_column, result, call.node.span)
    return Bound(result, run.evaluate)


def coerced(call: FunctionCall, operand: Operand, wanted: DataType) -> Bound:
    """Convert an operand as VBA does: halves round to even, TRUE is -1, and a date is a number of
    days.
    """
    given = operand.type
    if operand.is_null or given is wanted:
        return operand.to(wanted)
    if wanted is TEXT and given is DOUBLE:
        return bind_computation(call, general, [operand.bound], TEXT, [False])
    if wanted.is_number and given in (BOOLEAN, DATE):
        number = bind_computation(call, _as_number, [operand.bound], DOUBLE)
        return coerced(call, Operand(number, operand.span), wanted)
    if wanted is LONG:
        number = operand.to_number()
        return number if number.type is LONG else bind_computation(call, _whole, [number], LONG)
    if wanted is DATE and given is TEXT:
        dated = bind_computation(call, with_a_day, [operand.bound], TEXT)
        return Operand(dated, operand.span).to(DATE)
    if wanted is DATE:
        return bind_computation(call, _as_date, [coerced(call, operand, DOUBLE)], DATE)
    return operand.to(wanted)


def with_a_day(text: pa.Array) -> pa.Array:
    """Put VBA's day zero before any text that starts with a time, so that it reads as a date."""
    return pc.replace_substring_regex(text, r"^\s*(\d\d?:\d\d)", rf"{DAY_ZERO.date()} \1")


def _whole(numbers: pa.Array) -> pa.Array:
    refuse(pc.greater(pc.abs(numbers), 2.0**63))
    return pc.round(numbers)


def _as_number(values: pa.Array) -> pa.Array:
    if pa.types.is_boolean(values.type):
        return pc.if_else(values, -1.0, 0.0)
    return pa.array(to_numbers(values) - to_number(DAY_ZERO))


def _as_date(days: pa.Array) -> pa.Array:
    """Turn VBA's day numbers into dates, to the second.

    Before day zero, too, the fraction counts on from midnight.
    """
    fractions, whole = np.modf(days.to_numpy().clip(-1e7, 1e7))  # Past any date either way.
    seconds = np.rint((whole + np.abs(fractions) + to_number(DAY_ZERO)) * 86_400)
    return pa.array(seconds).cast(pa.int64()).cast(pa.timestamp("s"))
