"""Translates the functions of groups and windows that need more than a template.

Each gives a bare call, since OVER may follow it. Its result is then cast to the type given.
"""

from decimal import Decimal

from dmxlite.sources.tsql import types
from dmxlite.sources.tsql.choices import as_type_of
from dmxlite.sources.tsql.conversions import as_number, coerced
from dmxlite.sources.tsql.numbers import widened
from dmxlite.sources.tsql.tokens import invalid, refusal
from dmxlite.sources.tsql.types import MOST_DIGITS, TypeFamily, decimal_type
from dmxlite.sources.tsql.values import SqlValue, constant, failure, fill, quoted


def total(number: SqlValue) -> SqlValue:
    """Translate SUM."""
    result = widened(number.type)
    if result.family is TypeFamily.DECIMAL:
        result = decimal_type(MOST_DIGITS, result.scale)
    return SqlValue(
        f"sum({number.sql})", types.BIGINT if result.family is TypeFamily.WHOLE else result
    )


def average(number: SqlValue) -> SqlValue:
    """Translate AVG.

    It is a float, but one of exact fractions must not be cut to six digits as text.
    """
    given = number.type
    is_exact = given.is_guessed if given.is_float else given.family is not TypeFamily.WHOLE
    return SqlValue(f"avg({number.sql})", types.FLOAT._replace(is_guessed=is_exact))


def extreme_of_rows(function: str, value: SqlValue) -> SqlValue:
    """Translate MIN or MAX."""
    if value.type.is_text:
        return SqlValue(f"arg_{function}({value.sql}, {value.key})", value.type)
    return SqlValue(f"{function}({value.sql})", value.type)


def joined_text(text: SqlValue, separator: SqlValue) -> str:
    """Translate STRING_AGG."""
    between = "" if separator.constant is None else separator.written_text("STRING_AGG's separator")
    return f"string_agg({text.sql}, {quoted(between)})"


def neighbour(
    function: str, value: SqlValue, offset: SqlValue | None = None, stand_in: SqlValue | None = None
) -> SqlValue:
    """Translate LAG or LEAD."""
    error = failure(f"gives {function.upper()} the negative offset $0")
    rows = fill(f"CASE WHEN $0 < 0 THEN {error} ELSE $0 END", offset or constant(1))
    if stand_in and value.type.family is TypeFamily.NULL:
        value = coerced(value, stand_in.type)
    default = as_type_of(value, stand_in or constant(None))
    return SqlValue(f"{function}({value.sql}, {rows}, {default.sql})", value.type)


def tile(count: SqlValue) -> str:
    """Translate NTILE."""
    error = failure("asks NTILE for $0 groups")
    return f"ntile({fill(f'CASE WHEN $0 < 1 THEN {error} ELSE $0 END', count)})"


def continuous_percentile(share: SqlValue, value: SqlValue, is_descending: bool) -> SqlValue:
    """Translate PERCENTILE_CONT."""
    return percentile("quantile_cont", share, coerced(as_number(value), types.FLOAT), is_descending)


def percentile(function: str, share: SqlValue, value: SqlValue, is_descending: bool) -> SqlValue:
    """Translate a percentile, which DuckDB's `function` computes."""
    if not isinstance(share.constant, int | float | Decimal):
        raise refusal("anything but a written number or a parameter as a percentile")
    if not 0 <= (fraction := float(share.constant)) <= 1:
        raise invalid(f"a percentile is from 0 to 1, not {fraction:g}")
    if value.type.is_text:
        raise refusal("a percentile of text", "CAST it to a type of number")
    if is_descending:  # DuckDB counts a negative one from the top.
        fraction = -fraction or 1.0
    return SqlValue(f"{function}({value.sql}, {fraction!r}::DOUBLE)", value.type)
