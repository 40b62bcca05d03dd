"""T-SQL's operators, and the types of their results."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from typing import NamedTuple

from dmxlite.errors import Error, ProgrammingError
from dmxlite.sources.tsql import types
from dmxlite.sources.tsql.conversions import (
    ANY_NUMBER,
    DAY_ZERO,
    as_condition,
    as_number,
    as_text,
    coerced,
    highest_type,
    unified,
)
from dmxlite.sources.tsql.date_text import read_moment
from dmxlite.sources.tsql.dates import within_calendar
from dmxlite.sources.tsql.numbers import widened
from dmxlite.sources.tsql.text import like
from dmxlite.sources.tsql.types import (
    BIT,
    MOST_DIGITS,
    SqlType,
    TypeFamily,
    common_type,
    decimal_type,
)
from dmxlite.sources.tsql.values import SqlValue, cast, constant, failure, fill
from dmxlite.sources.values.notation import is_missing_mark

_LEAST_SCALE = 6  # A quotient has at least so many digits after the point.
# Past so many digits after the point, too few are left for the rest of an exact result.
_MOST_WORKING_SCALE = 24
_RANGES = ("<", "<=", ">", ">=", "BETWEEN")


class SqlOperator(NamedTuple):
    """One operator: its form and its result as the manual shows them, and its translation."""

    form: str
    result: str
    translate: Callable[..., SqlValue]


def comparable(values: Sequence[SqlValue], operator: str = "=") -> list[str]:
    """Return SQL for each value in the form in which they are compared with one another."""
    if operator not in _RANGES and (text := _marked_text(values)):
        return [(value if value.is_constant else text).key for value in values]
    target = highest_type(values)
    if target.is_text and operator in _RANGES and any(map(_spells_date, values)):
        target = types.DATETIME  # Dates that were left as text must not compare by spelling.
    if target.family is TypeFamily.WHOLE and any(map(_may_have_fraction, values)):
        target = ANY_NUMBER
    elif target.family is TypeFamily.DECIMAL and target.precision == MOST_DIGITS:
        # The common type may have given up digits after the point, which count here.
        target = decimal_type(MOST_DIGITS, max(value.type.scale for value in values))
    return [coerced(value, target).key for value in values]


def _marked_text(values: Sequence[SqlValue]) -> SqlValue | None:
    """Return a file's text, if its column of numbers or dates is compared with marks such as '?'
    alone.
    """
    columns = [value for value in values if not value.is_constant]
    text = columns[0].file_text if len(columns) == 1 else None
    marks = [value.constant for value in values if value.is_constant]
    if not (text and text.is_guessed and marks):
        return None
    options = text.table.notation.options
    if all(isinstance(mark, str) and mark and is_missing_mark(mark, options) for mark in marks):
        return SqlValue(text.select(), types.VARCHAR)
    return None


def _spells_date(value: SqlValue) -> bool:
    """Whether it is written text that is plainly a date, and not a code or a version."""
    text = value.constant
    if not isinstance(text, str) or text.strip().isdecimal():
        return False
    return bool(re.search(r"\d{4}|/", text) and read_moment(text, 0))


def _may_have_fraction(value: SqlValue) -> bool:
    return value.type.is_text and not (
        isinstance(value.constant, str) and value.constant.isdecimal()
    )


def _compare(operator: str, *operands: SqlValue) -> SqlValue:
    left, right = comparable(operands, operator)
    return SqlValue(f"({left} {operator} {right})", BIT)


def _between(*operands: SqlValue) -> SqlValue:
    return SqlValue("({} BETWEEN {} AND {})".format(*comparable(operands, "BETWEEN")), BIT)


def _among(*operands: SqlValue) -> SqlValue:
    value, *choices = comparable(operands)
    return SqlValue(f"({value} IN ({', '.join(choices)}))", BIT)


def _connect(word: str, *operands: SqlValue) -> SqlValue:
    return SqlValue("(" + f" {word} ".join(as_condition(side).sql for side in operands) + ")", BIT)


def _negative(operand: SqlValue) -> SqlValue:
    number = as_number(operand)
    if isinstance(written := number.constant, int | float | Decimal):
        negated = written.copy_negate() if isinstance(written, Decimal) else -written
        return constant(negated)
    return SqlValue(f"(- {number.sql})", widened(number.type))


def _bitwise(template: str, *operands: SqlValue) -> SqlValue:
    result = common_type(operand.type for operand in operands)
    if result.family not in (TypeFamily.BIT, TypeFamily.WHOLE):
        raise _misfit("a bitwise operator", operands)
    sql = fill(template, *(coerced(operand, types.BIGINT) for operand in operands))
    if result.family is TypeFamily.BIT:
        return SqlValue(f"({sql} & 1 = 1)", BIT)
    return SqlValue(f"({sql} & 255)" if result.name == "tinyint" else sql, result)


def _misfit(operator: str, operands: Sequence[SqlValue], hint: str | None = None) -> Error:
    given = " and ".join(str(operand.type) for operand in operands)
    return ProgrammingError(f"the source query cannot apply {operator} to {given}", hint=hint)


def _arithmetic(sign: str, left: SqlValue, right: SqlValue) -> SqlValue:
    has_separator = sign == "+" and any(map(_has_separator, (left, right)))
    if has_separator:  # A file's column beside it is a code that only looks like a number.
        left, right = (as_text(side) if side.file_text else side for side in (left, right))
    result = common_type([left.type, right.type])
    if result.is_text and sign == "+":
        first, second = unified([left, right])
        joined = types.NVARCHAR if result.is_unicode else types.VARCHAR
        if isinstance(left.constant, str) and isinstance(right.constant, str):
            return constant(left.constant + right.constant)._replace(type=joined)
        return SqlValue(f"({first.sql} || {second.sql})", joined, has_separator=has_separator)
    if result.is_temporal:
        return _date_arithmetic(sign, left, right)
    if result.family in (TypeFamily.NULL, TypeFamily.BIT):
        result = types.INT
    if not result.is_number:
        raise _misfit(sign, [left, right], "CAST text to a number" if result.is_text else None)
    if result.family is TypeFamily.DECIMAL:
        left, right = as_number(left), as_number(right)
        return _exact(sign, left, right, _decimal_result(sign, left.exact_type, right.exact_type))
    left, right = coerced(left, result), coerced(right, result)
    if result.family is TypeFamily.MONEY:
        return _exact(sign, left, right, types.MONEY)
    if result.family is TypeFamily.WHOLE and result.precision < types.INT.precision:
        result = types.INT
    if sign == "%" and result.is_float:
        by_zero = failure("divides $0 by zero")
        return SqlValue(
            fill(f"CASE WHEN $1 = 0 THEN {by_zero} ELSE $0 % $1 END", left, right), result
        )
    if result.is_unsigned:
        wide = f"{left.sql}::HUGEINT {sign.replace('/', '//')} {right.sql}::HUGEINT"
        return cast(wide, types.BIGINT)
    # DuckDB's // cuts only a quotient of integers, and unlike its / it refuses zero.
    return SqlValue(f"({left.sql} {'//' if sign == '/' else sign} {right.sql})", result)


def _has_separator(value: SqlValue) -> bool:
    written = value.constant
    return value.has_separator or (isinstance(written, str) and bool(re.fullmatch(r"\D+", written)))


def _concatenation(left: SqlValue, right: SqlValue) -> SqlValue:
    return _arithmetic("+", as_text(left), as_text(right))


def _decimal_result(sign: str, left: SqlType, right: SqlType) -> SqlType:
    """Return the precision and scale of a result, by SQL Server's rules."""
    scale = max(left.scale, right.scale)
    if sign == "%":
        return decimal_type(min(left.whole_digits, right.whole_digits) + scale, scale)
    if sign in "+-":
        whole_digits = max(left.whole_digits, right.whole_digits)
        scale = min(scale, MOST_DIGITS - whole_digits)
        return decimal_type(min(whole_digits + scale + 1, MOST_DIGITS), scale)
    if sign == "*":
        whole_digits, scale = left.whole_digits + right.whole_digits + 1, left.scale + right.scale
    else:
        whole_digits = left.whole_digits + right.scale
        scale = max(_LEAST_SCALE, left.scale + right.precision + 1)
    scale = min(scale, max(MOST_DIGITS - whole_digits, _LEAST_SCALE))
    return decimal_type(min(whole_digits + scale, MOST_DIGITS), scale)


def _exact(sign: str, left: SqlValue, right: SqlValue, result: SqlType) -> SqlValue:
    """Translate arithmetic on decimals.

    DuckDB would divide them as floats, and overflow at 18 digits.
    """

    def stretched(value: SqlValue, scale: int) -> str:
        return cast(value.sql, decimal_type(MOST_DIGITS, scale)).sql

    scales = left.type.scale, right.type.scale
    working_scale = {"*": sum(scales), "/": max(result.scale + scales[1], 2 * max(scales))}
    if working_scale.get(sign, 0) > _MOST_WORKING_SCALE:
        return _arithmetic(sign, coerced(left, types.FLOAT), right)
    if sign == "/":  # The quotient is cut, not rounded.
        units = _quotient(left, right, result.scale + scales[1] - scales[0])
        unit = constant(Decimal(1).scaleb(-result.scale))
        sql = f"CAST({units} AS DECIMAL({MOST_DIGITS}, 0)) * {unit.sql}"
    elif result.precision <= 18:
        sql = f"{_as_decimal(left)} {sign} {_as_decimal(right)}"
    else:
        sql = f"{stretched(left, scales[0])} {sign} {stretched(right, scales[1])}"
    return cast(sql, result)


def _quotient(left: SqlValue, right: SqlValue, shift: int) -> str:
    """Divide two numbers, each counted in units of its last digit, to `shift` more digits.

    DuckDB divides 128 bits one at a time, so a long division in 64 is ten times as quick.
    """

    def in_units(place: str, scale: int, digits: int, whole: str) -> str:
        scaled = f"CAST({place} AS DECIMAL({digits}, {scale})) * {10**scale}" if scale else place
        return f"CAST({scaled} AS {whole})"

    sides = ("$0", left.type.scale), ("$1", right.type.scale)
    dividend, divisor = (in_units(*side, MOST_DIGITS, "HUGEINT") for side in sides)
    wide = f"{dividend} {f'* {10**shift}' if shift >= 0 else f'// {10**-shift}'} // {divisor}"
    first, second = shift // 2, shift - shift // 2
    room = 18 - 2 * left.type.scale, 18 - max(second, right.type.scale) - right.type.scale
    if shift < 0 or min(room) < 1:
        return fill(wide, left, right)
    a, b = (in_units(*side, 18, "BIGINT") for side in sides)
    fits = " AND ".join(f"abs(${n}::DOUBLE) < 0.9e{digits}" for n, digits in enumerate(room))
    rest = f"{a} % {b} * {10**first}"
    narrow = f"""({a} // {b})::HUGEINT * {10**shift} + ({rest} // {b})::HUGEINT * {10**second}
        + {rest} % {b} * {10**second} // {b}"""
    return fill(f"CASE WHEN {fits} THEN {narrow} ELSE {wide} END", left, right)


def _as_decimal(value: SqlValue) -> str:
    return cast(value.sql, decimal_type(18, value.type.scale)).sql


def _date_arithmetic(sign: str, left: SqlValue, right: SqlValue) -> SqlValue:
    """Add or subtract dates. Each side counts as the days since 1900, and so does the result."""
    families = {left.type.family, right.type.family}
    is_shift = left.type.is_number or right.type.is_number or TypeFamily.NULL in families
    if sign not in "+-" or not (is_shift or max(families) is TypeFamily.DATETIME):
        raise _misfit(sign, [left, right], "use DATEADD or DATEDIFF")
    first, second = (coerced(side, types.DATETIME).sql for side in (left, right))
    span = f"to_microseconds(epoch_us({second}) - epoch_us({DAY_ZERO}))"
    result = types.DATETIME._replace(is_guessed=left.type.is_guessed)
    return SqlValue(within_calendar(f"({first} {sign} {span})"), result)


_HIGHER = "The higher of the two types"
OPERATORS = {
    "+": SqlOperator(
        "a + b", f"{_HIGHER}; it joins texts, and adds days to a date", partial(_arithmetic, "+")
    ),
    "-": SqlOperator(
        "a - b", f"{_HIGHER}; two datetimes give a datetime", partial(_arithmetic, "-")
    ),
    "*": SqlOperator("a * b", _HIGHER, partial(_arithmetic, "*")),
    "/": SqlOperator("a / b", f"{_HIGHER}, so `41 / 2` is 20", partial(_arithmetic, "/")),
    "%": SqlOperator("a % b", _HIGHER, partial(_arithmetic, "%")),
    "||": SqlOperator("a || b", "Both as text, joined", _concatenation),
    "NEGATIVE": SqlOperator("-a", "The type of `a`", _negative),
    "&": SqlOperator("a & b", "A whole number or a bit", partial(_bitwise, "$0 & $1")),
    "|": SqlOperator("a | b", "A whole number or a bit", partial(_bitwise, "$0 | $1")),
    "^": SqlOperator("a ^ b", "A whole number or a bit", partial(_bitwise, "xor($0, $1)")),
    "~": SqlOperator("~a", "A whole number or a bit", partial(_bitwise, "~ $0")),
    **{
        sign: SqlOperator(f"a {sign} b", "A condition", partial(_compare, sign))
        for sign in ("=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM")
    },
    "BETWEEN": SqlOperator("a BETWEEN b AND c", "A condition", _between),
    "IN": SqlOperator("a IN (b, ...)", "A condition", _among),
    "LIKE": SqlOperator("a LIKE b [ESCAPE c]", "A condition", like),
    "IS NULL": SqlOperator(
        "a IS NULL", "A condition", lambda a: SqlValue(f"({a.sql} IS NULL)", BIT)
    ),
    "NOT": SqlOperator(
        "NOT a", "A condition", lambda a: SqlValue(f"(NOT {as_condition(a).sql})", BIT)
    ),
    "AND": SqlOperator("a AND b", "A condition", partial(_connect, "AND")),
    "OR": SqlOperator("a OR b", "A condition", partial(_connect, "OR")),
}
