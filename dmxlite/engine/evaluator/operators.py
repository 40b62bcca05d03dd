"""DMX's operators, as functions from bound expressions to a bound expression.

The binder has already given the operands types that fit.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.conversion import ConversionError, convert_column
from dmxlite.cases.schema import DataType
from dmxlite.common.arrays import Mask
from dmxlite.engine.evaluator.frames import Frame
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
        try:
            return convert_column(bound.array(frame), data_type)
        except ConversionError as error:
            raise error.at(span) from None

    return bound if bound.type is data_type else Bound(data_type, evaluate)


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


def calculate(
    operands: Sequence[Bound], operators: Sequence[str], result: DataType, span: Span
) -> Bound:
    """Make a chain of + - * / that is worked out from left to right.

    It runs in a loop, so a long chain cannot overflow the stack.
    """

    def function(total: pa.Array, *others: pa.Array) -> pa.Array:
        try:
            for operator, other in zip(operators, others, strict=True):
                total = _step(operator, total, other)
        except pa.ArrowInvalid as error:
            reason = "division by zero" if "zero" in str(error) else "the result is too large"
            raise DataError(reason, span=span) from None
        if (
            result is DataType.DOUBLE
            and not pc.all(_as_array(pc.is_finite(total)), min_count=0).as_py()
        ):
            raise DataError("the result is too large", span=span)
        return unsigned_zero(total)

    return apply(result, function, *operands)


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


def _fill(values: pa.Array, chosen: Mask, bound: Bound, frame: Frame) -> pa.Array:
    """Return `values` with the chosen rows replaced by `bound`, which sees only those rows."""
    replacements = bound.array(frame.take(np.flatnonzero(chosen)))
    return pc.replace_with_mask(values, pa.array(chosen), replacements)


def is_true(condition: pa.Array) -> Mask:
    """Return a mask of the rows where a condition is true. NULL counts as false."""
    known = condition.fill_null(False) if condition.null_count else condition
    return np.asarray(known.to_numpy(zero_copy_only=False))
