"""The functions of groups and windows that need more than a template.

Each gives a bare call, since OVER may follow it. Its result is then cast to the type given.
"""

from decimal import Decimal

from dmxlite.sources.tsql import types
from dmxlite.sources.tsql.choices import as_type_of
from dmxlite.sources.tsql.conversions import as_number, coerced
from dmxlite.sources.tsql.numbers import widened
from dmxlite.sources.tsql.tokens import invalid, refusal
from dmxlite.sources.tsql.types import MOST_DIGITS, Family, decimal_type
from dmxlite.sources.tsql.values import Value, constant, failure, fill, quoted


def total(number: Value) -> Value:
    result = widened(number.type)
    if result.family is Family.DECIMAL:
        result = decimal_type(MOST_DIGITS, result.scale)
    return Value(f"sum({number.sql})", types.BIGINT if result.family is Family.WHOLE else result)


def average(number: Value) -> Value:
    """It is a float, but one of exact fractions must not be cut to six digits as text."""
    given = number.type
    is_exact = given.is_guessed if given.is_float else given.family is not Family.WHOLE
    return Value(f"avg({number.sql})", types.FLOAT._replace(is_guessed=is_exact))


def extreme_of_rows(function: str, value: Value) -> Value:
    """MIN or MAX."""
    if value.type.is_text:
        return Value(f"arg_{function}({value.sql}, {value.key})", value.type)
    return Value(f"{function}({value.sql})", value.type)


def joined_text(text: Value, separator: Value) -> str:
    between = "" if separator.constant is None else separator.written_text("STRING_AGG's separator")
    return f"string_agg({text.sql}, {quoted(between)})"


def neighbour(
    function: str, value: Value, offset: Value | None = None, stand_in: Value | None = None
) -> Value:
    """LAG or LEAD."""
    error = failure(f"gives {function.upper()} the negative offset $0")
    rows = fill(f"CASE WHEN $0 < 0 THEN {error} ELSE $0 END", offset or constant(1))
    if stand_in and value.type.family is Family.NULL:
        value = coerced(value, stand_in.type)
    default = as_type_of(value, stand_in or constant(None))
    return Value(f"{function}({value.sql}, {rows}, {default.sql})", value.type)


def tile(count: Value) -> str:
    error = failure("asks NTILE for $0 groups")
    return f"ntile({fill(f'CASE WHEN $0 < 1 THEN {error} ELSE $0 END', count)})"


def continuous_percentile(share: Value, value: Value, is_descending: bool) -> Value:
    return percentile("quantile_cont", share, coerced(as_number(value), types.FLOAT), is_descending)


def percentile(function: str, share: Value, value: Value, is_descending: bool) -> Value:
    if not isinstance(share.constant, int | float | Decimal):
        raise refusal("anything but a written number or a parameter as a percentile")
    if not 0 <= (fraction := float(share.constant)) <= 1:
        raise invalid(f"a percentile is from 0 to 1, not {fraction:g}")
    if value.type.is_text:
        raise refusal("a percentile of text", "CAST it to a type of number")
    if is_descending:  # DuckDB counts a negative one from the top.
        fraction = -fraction or 1.0
    return Value(f"{function}({value.sql}, {fraction!r}::DOUBLE)", value.type)
