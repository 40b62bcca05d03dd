"""Declaring a library's function, and converting its arguments as VBA does.

Running a VBA or Excel function on columns.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.schema import DataType, spell
from dmxlite.cases.store import to_number, to_numbers
from dmxlite.engine.binder.coercion import Operand
from dmxlite.engine.binder.functions import FunctionCall, function
from dmxlite.engine.evaluator.frames import Frame
from dmxlite.engine.evaluator.operators import unsigned_zero
from dmxlite.engine.evaluator.ordering import combinations
from dmxlite.engine.evaluator.values import Bound, Constant
from dmxlite.engine.vba.formats import DAY_ZERO, general
from dmxlite.errors import DataError, Span

_FAILURES = (ValueError, ArithmeticError)  # ArrowInvalid is a ValueError.
_LONGEST_SHOWN = 40
_Compute = TypeVar("_Compute", bound=Callable[..., Any])
LONG, DOUBLE, TEXT = DataType.LONG, DataType.DOUBLE, DataType.TEXT
DATE, BOOLEAN = DataType.DATE, DataType.BOOLEAN
# An argument's name in a signature gives its type, and whether it comes as a whole column.
_COLUMNS = {
    **dict.fromkeys(["number", "power", "step"], DOUBLE),
    **dict.fromkeys(["year", "month", "day", "hour", "minute", "second"], LONG),
    **dict.fromkeys(["text", "other"], TEXT),
    **dict.fromkeys(["date", "until"], DATE),
}
_SETTINGS = {
    **dict.fromkeys("code compare conversion count digits first_day integer start".split(), LONG),
    **dict.fromkeys(["character", "find", "interval"], TEXT),
    "base": DOUBLE,
}
vba = partial(function, library="VBA")


class Refusal(ValueError):  # noqa: N818
    """Why a function cannot take its arguments, in the user's terms."""


@dataclass(frozen=True)
class ScalarCall:
    """A row with a NULL argument gives NULL, so `compute` never meets one.

    `compute` is given an Arrow array for each argument that `is_column`, and a Python value for any
    other, once for each combination of those. With no column, it returns a Python value too.
    """

    name: str
    compute: Callable[..., Any]
    arguments: Sequence[Bound]
    is_column: Sequence[bool]
    result: DataType
    span: Span

    def evaluate(self, frame: Frame) -> pa.Array:
        columns = [each.array(frame) for each in self.arguments]
        if frame.length and not any(each.null_count for each in columns):
            return self._checked(columns)
        known = np.logical_and.reduce([np.asarray(each.is_valid()) for each in columns])
        missing = pa.nulls(frame.length, self.result.arrow)
        if not known.any():
            return missing
        values = self._checked([each.filter(known) for each in columns])
        return pc.replace_with_mask(missing, pa.array(known), values)

    def _checked(self, columns: Sequence[pa.Array]) -> pa.Array:
        try:
            return self._run(columns)
        except _FAILURES as error:
            raise self._first_failure(columns, error) from None

    def _run(self, columns: Sequence[pa.Array]) -> pa.Array:
        values = self._by_setting(columns) if any(self.is_column) else self._by_value(columns)
        if self.result is DataType.DOUBLE and pc.is_finite(values).false_count:
            raise ValueError
        if self.result is DataType.DATE:
            years = pc.min_max(pc.year(values)).as_py()
            if values.null_count < len(values) and not 1 <= years["min"] <= years["max"] <= 9999:
                raise Refusal("a date's year is from 1 to 9999")
        return unsigned_zero(values)

    def _by_value(self, columns: Sequence[pa.Array]) -> pa.Array:
        groups, firsts = combinations(columns)
        rows = zip(*(each.take(firsts).to_pylist() for each in columns), strict=True)
        return pa.array([self.compute(*row) for row in rows], self.result.arrow).take(groups)

    def _by_setting(self, columns: Sequence[pa.Array]) -> pa.Array:
        varying = [
            values
            for values, bound, is_column in zip(
                columns, self.arguments, self.is_column, strict=True
            )
            if not is_column and not isinstance(bound, Constant)
        ]
        if not varying:
            return self._once(columns)
        groups, _ = combinations(varying)
        order = np.argsort(groups, kind="stable")
        runs = np.split(order, np.cumsum(np.bincount(groups))[:-1])
        parts = [self._once([each.take(rows) for each in columns]) for rows in runs]
        return pa.concat_arrays(parts).take(np.argsort(order))

    def _once(self, columns: Sequence[pa.Array]) -> pa.Array:
        given = zip(columns, self.is_column, strict=True)
        values = self.compute(
            *(each if is_column else each[0].as_py() for each, is_column in given)
        )
        return pa.array(values).cast(self.result.arrow)

    def _first_failure(self, columns: Sequence[pa.Array], error: Exception) -> DataError:
        """Halve the rows until one is left, to name its values."""
        while (half := len(columns[0]) // 2) > 0:
            head = [each[:half] for each in columns]
            try:
                self._run(head)
                columns = [each[half:] for each in columns]
            except _FAILURES as earlier:
                columns, error = head, earlier
        shown = ", ".join(_shown(each[0].as_py()) for each in columns)
        hint = str(error) if isinstance(error, Refusal) else None
        return DataError(f"{self.name}({shown}) has no value", span=self.span, hint=hint)


def within(number: int, low: int, high: int, what: str) -> int:
    if not low <= number <= high:
        raise Refusal(f"{what} must be from {low:,} to {high:,}")
    return number


def _shown(value: Any) -> str:
    if not isinstance(value, str):
        return spell(value)
    return repr(value[:_LONGEST_SHOWN] + "..." * (len(value) > _LONGEST_SHOWN))


def on_columns(
    name: str, arguments: str, result: DataType, doc: str, *, example: str, library: str = "VBA"
) -> Callable[[_Compute], _Compute]:
    """Declare a function of Arrow arrays; see `ScalarCall`."""

    def register(compute: _Compute) -> _Compute:
        names = re.findall(r"\w+", arguments)
        declare = function(name, arguments, doc, example=example, library=library)
        declare(lambda call: applied(call, compute, names, result))
        return compute

    return register


def applied(
    call: FunctionCall, compute: Callable[..., Any], names: Sequence[str], result: DataType
) -> Bound:
    named = list(zip(call.arguments, names, strict=False))
    arguments = [coerced(call, call.operand(node), (_COLUMNS | _SETTINGS)[n]) for node, n in named]
    return computed(call, compute, arguments, result, [name in _COLUMNS for _, name in named])


def computed(
    call: FunctionCall,
    compute: Callable[..., Any],
    arguments: Sequence[Bound],
    result: DataType,
    is_column: Sequence[bool] = (True,),
) -> Bound:
    run = ScalarCall(call.function.name, compute, arguments, is_column, result, call.node.span)
    return Bound(result, run.evaluate)


def coerced(call: FunctionCall, operand: Operand, wanted: DataType) -> Bound:
    """Halves round to even, TRUE is -1, and a date is a number of days."""
    given = operand.type
    if operand.is_null or given is wanted:
        return operand.to(wanted)
    if wanted is TEXT and given is DOUBLE:
        return computed(call, general, [operand.bound], TEXT, [False])
    if wanted.is_number and given in (BOOLEAN, DATE):
        number = computed(call, _as_number, [operand.bound], DOUBLE)
        return coerced(call, Operand(number, operand.span), wanted)
    if wanted is LONG:
        number = operand.to_number()
        return number if number.type is LONG else computed(call, pc.round, [number], LONG)
    if wanted is DATE and given is TEXT:
        dated = computed(call, with_a_day, [operand.bound], TEXT)
        return Operand(dated, operand.span).to(DATE)
    if wanted is DATE:
        return computed(call, _as_date, [coerced(call, operand, DOUBLE)], DATE)
    return operand.to(wanted)


def with_a_day(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, r"^\s*(\d\d?:\d\d)", rf"{DAY_ZERO.date()} \1")


def _as_number(values: pa.Array) -> pa.Array:
    if pa.types.is_boolean(values.type):
        return pc.if_else(values, -1.0, 0.0)
    return pa.array(to_numbers(values) - to_number(DAY_ZERO))


def _as_date(days: pa.Array) -> pa.Array:
    """To the second. Before day zero, too, the fraction counts on from midnight."""
    fractions, whole = np.modf(days.to_numpy().clip(-1e7, 1e7))  # Past any date either way.
    seconds = np.rint((whole + np.abs(fractions) + to_number(DAY_ZERO)) * 86_400)
    return pa.array(seconds).cast(pa.int64()).cast(pa.timestamp("s"))
