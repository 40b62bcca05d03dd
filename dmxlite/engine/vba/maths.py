"""VBA's and Excel's functions of numbers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.hashing import hash_keys
from dmxlite.engine.binder.coercion import Operand, alike
from dmxlite.engine.binder.functions import FunctionCall, function
from dmxlite.engine.evaluator import operators
from dmxlite.engine.evaluator.frames import Frame
from dmxlite.engine.evaluator.values import Bound
from dmxlite.engine.vba.calls import refuse, within
from dmxlite.engine.vba.declaring import (
    DOUBLE,
    LONG,
    bind_by_names,
    bind_computation,
    coerced,
    on_columns,
    vba,
)

_MOST_DIGITS = 22
excel = partial(on_columns, result=DOUBLE, library="Excel")

for _name, _example, _compute, _doc in (
    ("Atn", "1", pc.atan, "The arctangent, in radians."),
    ("Cos", "0", pc.cos, "The cosine of an angle in radians."),
    ("Exp", "1", pc.exp, "e to a power."),
    ("Log", "100", pc.ln, "The natural logarithm."),
    ("Sin", "1", pc.sin, "The sine of an angle in radians."),
    ("Sqr", "16", pc.sqrt, "The square root."),
    ("Tan", "1", pc.tan, "The tangent of an angle in radians."),
):
    on_columns(_name, "number", DOUBLE, _doc, example=f"{_name}({_example})")(_compute)
on_columns("Sgn", "number", LONG, "-1, 0 or 1.", example="Sgn(-3)")(pc.sign)
excel("Ln", "number", doc="The natural logarithm.", example="Ln(10)")(pc.ln)
excel("Sqrt", "number", doc="The square root.", example="Sqrt(16)")(pc.sqrt)
excel("Power", "number, power", doc="A number to a power.", example="Power(2, 10)")(pc.power)


def _keeping_type(
    of_double: Callable[..., Any], of_long: Callable[..., Any], call: FunctionCall
) -> Bound:
    first, *others = map(call.operand, call.arguments)
    compute, result = (of_long, LONG) if first.type is LONG else (of_double, DOUBLE)
    arguments = [coerced(call, first, result), *(coerced(call, each, LONG) for each in others)]
    return bind_computation(call, compute, arguments, result, [True, *(False for _ in others)])


def _round(numbers: pa.Array, digits: int = 0) -> pa.Array:
    return pc.round(numbers, within(digits, 0, _MOST_DIGITS, "digits"), "half_to_even")


vba("Abs", "number", "The absolute value.", example="Abs(-2.5)")(
    partial(_keeping_type, pc.abs, pc.abs_checked)
)
vba("Int", "number", "Rounded down.", example="Int(-2.5)")(partial(_keeping_type, pc.floor, _round))
vba("Fix", "number", "Rounded towards zero.", example="Fix(-2.5)")(
    partial(_keeping_type, pc.trunc, _round)
)
vba(
    "Round",
    "number [, digits]",
    "Rounded, a half to the even neighbour.",
    example="Round(3.14159, 2)",
)(partial(_keeping_type, _round, _round))


@vba(
    "Rnd",
    "[number]",
    "A random number from 0 up to 1. A negative number always gives the same one, so "
    "`Rnd(-Id) < 0.1` is a repeatable sample.",
    example="Rnd()",
    is_volatile=True,
)
def _random(call: FunctionCall) -> Bound:
    def fresh(frame: Frame) -> pa.Array:
        return pa.array(np.random.default_rng().random(frame.length))

    def seeded(seeds: pa.Array) -> pa.Array:
        repeatable = (hash_keys([seeds], 0) >> np.uint64(11)) / 2.0**53
        return pc.if_else(pc.less(seeds, 0), repeatable, fresh(Frame({}, len(seeds))))

    return (
        bind_by_names(call, seeded, ["number"], DOUBLE) if call.arguments else Bound(DOUBLE, fresh)
    )


@excel(
    "Log", "number [, base]", doc="The logarithm, by default to base 10.", example="Excel!Log(8, 2)"
)
def _logarithm(numbers: pa.Array, bases: pa.Array | None = None) -> pa.Array:
    if bases is None:
        return pc.log10(numbers)
    refuse(pc.less_equal(bases, 0), "the base must be above 0")
    return pc.if_else(pc.equal(bases, 10), pc.log10(numbers), pc.logb(numbers, bases))


def _to_multiple(direction: np.ufunc, numbers: pa.Array, steps: pa.Array | None = None) -> pa.Array:
    values, sizes = numbers.to_numpy(), np.ones(1) if steps is None else steps.to_numpy()
    refuse((values > 0) & (sizes < 0), "a positive number needs a positive step")
    with np.errstate(all="ignore"):
        ratios = values / np.where(sizes == 0, 1, sizes)
        # 0.3 / 0.1 is a little under 3, and must not go down to 2.
        is_whole = np.isclose(ratios, np.rint(ratios), rtol=1e-15, atol=0)
        return pa.array(np.where(is_whole & (sizes != 0), values, direction(ratios) * sizes + 0.0))


def _extreme(pick: Callable[..., pa.Array], call: FunctionCall) -> Bound:
    operands = map(call.operand, call.arguments)
    numbers = alike([Operand(each.to_number(), each.span) for each in operands])
    return operators.apply(LONG if numbers[0].type is LONG else DOUBLE, pick, *numbers)


for _name, _direction, _way in ("Ceiling", np.ceil, "up"), ("Floor", np.floor, "down"):
    _doc = f"Rounded {_way} to a multiple of the step, by default 1."
    excel(_name, "number [, step]", doc=_doc, example=f"{_name}(42, 10)")(
        partial(_to_multiple, _direction)
    )
for _name, _pick, _end in (
    ("Min", pc.min_element_wise, "least"),
    ("Max", pc.max_element_wise, "greatest"),
):
    _doc = f"The {_end} of the numbers that are not NULL."
    function(_name, "number [, ...]", _doc, example=f"{_name}(3, 1, 2)", library="Excel")(
        partial(_extreme, _pick)
    )
