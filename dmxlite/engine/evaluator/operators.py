"""DMX's operators, as functions from bound expressions to a bound expression.

The binder has already given the operands types that fit.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.conversion import ConversionError, convert_column, convert_or_null
from dmxlite.cases.schema import DataType, Scalar
from dmxlite.common.arrays import Mask
from dmxlite.engine.evaluator.frames import FailedRowsError, Frame, Suspects
from dmxlite.engine.evaluator.values import Bound, constant, repeated
from dmxlite.errors import DataError, Span
from dmxlite.limits import MOST_PATTERN_CHARACTERS

COMPARISONS = {
    "=": "equal",
    "<>": "not_equal",
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
}
_ARITHMETIC = {
    "+": "add_checked",
    "-": "subtract_checked",
    "*": "multiply_checked",
    "/": "divide_checked",
}
_BEYOND_LONG = 9.3e18  # By more than a float's rounding.
_WILDCARDS = {"%": ".*", "_": "."}


def apply(
    result: DataType, function: Callable[..., pa.Array | pa.Scalar], *operands: Bound
) -> Bound:
    """Make an expression that applies an elementwise Arrow function to its operands.

    The function is given an array for each operand, or a scalar for one that is constant.
    """

    def evaluate(frame: Frame) -> pa.Array:
        if frame.length == 0:  # With no row to answer for, even 1 / 0 is no error.
            return pa.nulls(0, result.arrow)
        value = function(*(operand.operand(frame) for operand in operands))
        return repeated(value, frame.length) if isinstance(value, pa.Scalar) else value

    return Bound(result, evaluate)


def convert(bound: Bound, data_type: DataType, span: Span) -> Bound:
    """Convert an expression to a type. A value that does not convert is an error at `span`."""

    def evaluate(frame: Frame) -> pa.Array:
        values = bound.array(frame)
        try:
            return convert_column(values, data_type)
        except ConversionError as error:
            frame.blame(partial(_unconvertible, values, data_type))
            raise error.at(span) from None

    return bound if bound.type is data_type else Bound(data_type, evaluate)


def _unconvertible(values: pa.Array, data_type: DataType) -> Mask:
    is_given = values.is_valid()
    if pa.types.is_string(values.type):
        is_given = pc.not_equal(pc.utf8_trim_whitespace(values), "")
    return is_true(pc.and_(is_given, convert_or_null(values, data_type).is_null()))


def without_case(values: pa.Array | pa.Scalar) -> pa.Array | pa.Scalar:
    """Put text in lower case, which is how it compares and sorts. Other types are unchanged."""
    return pc.utf8_lower(values) if pa.types.is_string(values.type) else values


def unsigned_zero(values: pa.Array | pa.Scalar) -> pa.Array | pa.Scalar:
    """Turn -0.0 into 0.0. The two are equal, but hash and print differently."""
    return pc.add(values, pa.scalar(0.0)) if pa.types.is_float64(values.type) else values


def compare(operator: str, left: Bound, right: Bound) -> Bound:
    """Compare two expressions of one type. Text compares without regard to case."""

    def function(*values: pa.Array) -> pa.Array:
        return pc.call_function(COMPARISONS[operator], [without_case(each) for each in values])

    return apply(DataType.BOOLEAN, function, left, right)


def among(operand: Bound, choices: Sequence[Scalar]) -> Bound:
    """IN: whether a value equals one of some others of its type, none of which is NULL."""
    wanted = unsigned_zero(without_case(pa.array(choices, operand.type.arrow)))

    def function(values: pa.Array) -> pa.Array:
        found = pc.is_in(unsigned_zero(without_case(values)), wanted)
        return pc.if_else(pc.is_valid(values), found, None)

    return apply(DataType.BOOLEAN, function, operand)


def calculate(
    operands: Sequence[Bound], operators: Sequence[str], result: DataType, span: Span
) -> Bound:
    """Make a chain of + - * / that is worked out from left to right.

    It runs in a loop, so a long chain cannot overflow the stack.
    """

    def evaluate(frame: Frame) -> pa.Array:
        if frame.length == 0:
            return pa.nulls(0, result.arrow)
        total, *others = (operand.operand(frame) for operand in operands)
        for operator, other in zip(operators, others, strict=True):
            try:
                total = _step(operator, total, other)
            except pa.ArrowInvalid as error:
                frame.blame(partial(_impossible, operator, total, other))
                reason = "division by zero" if "zero" in str(error) else "the result is too large"
                raise DataError(reason, span=span) from None
        if result is DataType.DOUBLE and (finite := _as_array(pc.is_finite(total))).false_count:
            frame.blame(lambda: is_true(pc.invert(finite)))
            raise DataError("the result is too large", span=span)
        total = unsigned_zero(total)
        return repeated(total, frame.length) if isinstance(total, pa.Scalar) else total

    return Bound(result, evaluate)


def _impossible(operator: str, left: pa.Array, right: pa.Array) -> Mask:
    """Mark the rows that divide by zero, or that plainly overflow a LONG."""
    if operator == "/":
        return is_true(_as_array(pc.and_(pc.is_valid(left), pc.equal(right, 0))))
    rough = _step(operator, left.cast(pa.float64(), safe=False), right)
    return is_true(_as_array(pc.greater(pc.abs(rough), _BEYOND_LONG)))


def _step(operator: str, left: pa.Array, right: pa.Array) -> pa.Array:
    if pa.types.is_string(left.type):  # As in SSAS, a NULL drops out of text that is joined.
        return pc.coalesce(pc.binary_join_element_wise(left, right, ""), left, right)
    if operator == "/" or left.type != right.type:
        left, right = (operand.cast(pa.float64(), safe=False) for operand in (left, right))
    return pc.call_function(_ARITHMETIC[operator], [left, right])


def _as_array(values: pa.Array | pa.Scalar) -> pa.Array:
    return pa.repeat(values, 1) if isinstance(values, pa.Scalar) else values


def combine(operator: str, conditions: Sequence[Bound]) -> Bound:
    """Join conditions by AND or OR, in three-valued logic.

    A condition cannot fail on a row that an earlier one has already settled.
    """
    merge, settled = (pc.and_kleene, False) if operator == "AND" else (pc.or_kleene, True)

    def evaluate(frame: Frame) -> pa.Array:
        result = conditions[0].array(frame)
        for condition in conditions[1:]:
            try:
                result = merge(result, condition.array(frame))
            except DataError:
                undecided = ~is_true(pc.equal(result, settled))
                result = merge(
                    result, _fill(pa.nulls(frame.length, pa.bool_()), undecided, condition, frame)
                )
        return result

    return Bound(DataType.BOOLEAN, evaluate)


def negate(condition: Bound) -> Bound:
    """NOT: true becomes false, false becomes true, and NULL stays NULL."""
    return apply(DataType.BOOLEAN, pc.invert, condition)


def like(text: Bound, pattern: str) -> Bound:
    """Match text against a pattern in which `%` is any run of characters and `_` is any one.

    A backslash is not special.
    """
    if len(pattern) > MOST_PATTERN_CHARACTERS:
        raise DataError(f"a pattern can have at most {MOST_PATTERN_CHARACTERS:,} characters")
    # Arrow's own LIKE folds some letters otherwise than `=` does, or else misreads backslashes.
    lowered = without_case(pa.scalar(pattern)).as_py()
    parts = "".join(_WILDCARDS.get(letter) or re.escape(letter) for letter in lowered)
    return apply(
        DataType.BOOLEAN,
        lambda values: pc.match_substring_regex(without_case(values), f"(?s)^{parts}$"),
        text,
    )


def choose(branches: Sequence[tuple[Bound, Bound]], otherwise: Bound) -> Bound:
    """CASE: give the result of the first condition that holds.

    Each condition and result is evaluated only for the rows that need it.
    """

    def evaluate(frame: Frame) -> pa.Array:
        values = pa.nulls(frame.length, otherwise.type.arrow)
        waiting = np.arange(frame.length)
        for condition, outcome in (*branches, (constant(True, DataType.BOOLEAN), otherwise)):
            holds = is_true(condition.array(frame.take(waiting)))
            chosen = np.zeros(frame.length, dtype=np.bool_)
            chosen[waiting[holds]] = True
            values, waiting = _fill(values, chosen, outcome, frame), waiting[~holds]
        return values

    return Bound(otherwise.type, evaluate)


def fails(bound: Bound) -> Bound:
    """IsError: whether working an expression out fails.

    It is worked out again without the rows that an error names, or in halves if that names none.
    """

    def evaluate(frame: Frame) -> pa.Array:
        failed = np.zeros(frame.length, dtype=np.bool_)
        waiting = [np.arange(frame.length)]
        while waiting:
            rows = waiting.pop()
            part = frame if len(rows) == frame.length else frame.take(rows)
            try:
                bound.evaluate(part.suspected(Suspects(failed, rows)))
            except DataError as error:
                named = error.suspects if isinstance(error, FailedRowsError) else None
                if len(rows) <= 1:
                    failed[rows] = True
                elif named and named.asker is failed and len(named.rows):
                    failed[named.rows] = True
                    waiting.append(rows[~failed[rows]])
                else:
                    waiting += np.array_split(rows, 2)
        return pa.array(failed)

    return Bound(DataType.BOOLEAN, evaluate)


def _fill(values: pa.Array, chosen: Mask, bound: Bound, frame: Frame) -> pa.Array:
    """Return `values` with the chosen rows replaced by `bound`, which sees only those rows."""
    replacements = bound.array(frame.take(np.flatnonzero(chosen)))
    return pc.replace_with_mask(values, pa.array(chosen), replacements)


def is_true(condition: pa.Array) -> Mask:
    """Return a mask of the rows where a condition is true. NULL counts as false."""
    known = condition.fill_null(False) if condition.null_count else condition
    return np.asarray(known.to_numpy(zero_copy_only=False))
