"""Translates the functions of numbers that need more than a template."""

from dmxlite.sources.tsql import types
from dmxlite.sources.tsql.conversions import coerced
from dmxlite.sources.tsql.tokens import refusal
from dmxlite.sources.tsql.types import MOST_DIGITS, SqlType, TypeFamily, decimal_type
from dmxlite.sources.tsql.values import SqlValue, cast, constant, failure, fill

NEW_ID = "upper(CAST(uuid() AS VARCHAR))"
_RANDOM_INT = "floor(random() * 4294967295) - 2147483647"


def finite(name: str, template: str, *arguments: SqlValue) -> str:
    """Translate a function of floats so that it fails where it has no value.

    DuckDB would give NaN or infinity.
    """
    places = ", ".join(f"${place}" for place in range(len(arguments)))
    error = failure(f"cannot compute {name}({places})", "leave such rows out with WHERE or CASE")
    return fill(f"CASE WHEN isfinite({template}) THEN {template} ELSE {error} END", *arguments)


def logarithm(number: SqlValue, base: SqlValue | None = None) -> str:
    """Translate LOG."""
    if base is None:
        return finite("LOG", "ln($0)", number)
    return finite("LOG", "ln($0) / nullif(ln($1), '-inf')", number, base)


def widened(given: SqlType) -> SqlType:
    """Return the type that most functions give for a number of this type."""
    if given.family is TypeFamily.WHOLE and given.precision < types.INT.precision:
        return types.INT
    return {TypeFamily.REAL: types.FLOAT, TypeFamily.MONEY: types.MONEY}.get(given.family, given)


def absolute(number: SqlValue) -> SqlValue:
    """Translate ABS."""
    return cast(f"abs({number.sql})", widened(number.type))


def sign(number: SqlValue) -> SqlValue:
    """Translate SIGN."""
    result = widened(number.type)
    if result.family is TypeFamily.DECIMAL and not result.whole_digits:
        result = decimal_type(
            min(result.precision + 1, MOST_DIGITS), min(result.scale, MOST_DIGITS - 1)
        )
    return cast(f"sign({number.sql})", result)


def to_whole(function: str, number: SqlValue) -> SqlValue:
    """Translate FLOOR or CEILING."""
    result = widened(number.type)
    if result.family is TypeFamily.WHOLE:
        return SqlValue(number.sql, result)
    if result.family is TypeFamily.DECIMAL:
        result = decimal_type(result.precision, 0)
    return cast(f"{function}({number.sql})", result)


def angle(function: str, number: SqlValue) -> SqlValue:
    """Translate DEGREES or RADIANS, which cut the result of a whole number."""
    sql = f"{function}({coerced(number, types.FLOAT).sql})"
    if number.type.family is TypeFamily.WHOLE:
        return cast(f"trunc({sql})", widened(number.type))
    return SqlValue(sql, types.FLOAT)


def rounded(number: SqlValue, digits: SqlValue, cuts: SqlValue | None = None) -> SqlValue:
    """Translate ROUND, which cuts instead if its third argument is not 0."""
    result = widened(number.type)
    if result.family is TypeFamily.DECIMAL:  # Room for 9.5 to become 10.0.
        result = decimal_type(min(result.precision + 1, MOST_DIGITS), result.scale)
    mode = cuts.constant if cuts else 0
    if not isinstance(mode, int):
        raise refusal("anything but a written number as the third argument of ROUND")
    if isinstance(digits.constant, int):
        places = str(max(-MOST_DIGITS, min(digits.constant, 308)))
        number = coerced(number, result)
    else:  # DuckDB rounds a decimal only to written places.
        places = f"CAST({digits.sql} AS INTEGER)"
        number = number if result.family is TypeFamily.WHOLE else coerced(number, types.FLOAT)
    if not mode:
        return cast(fill("round($0, $1)", number, places), result)
    if not number.type.is_float:
        return cast(fill("trunc($0, $1)", number, places), result)
    # The float 0.29 is a little under 0.29, yet must not be cut to 0.28.
    template = "CASE WHEN round($0, $1) = $0 THEN $0 ELSE trunc($0, $1) END"
    return cast(fill(template, number, places), result)


def checksum(name: str, *values: SqlValue) -> str:
    """Translate CHECKSUM(NEWID()), the idiom for a random number. Any other checksum is refused."""
    if not any(NEW_ID in value.sql for value in values):
        raise refusal(f"{name} of anything but NEWID()")
    return _RANDOM_INT


def random_fraction(seed: SqlValue | None = None) -> str:
    """Translate RAND, which is one number for all rows, unless each row has a random seed."""
    if seed is None:
        return "(SELECT random())"
    if _RANDOM_INT not in seed.sql:
        raise refusal("RAND with any seed but CHECKSUM(NEWID())")
    return "random()"


def fixed_text(
    number: SqlValue, length: SqlValue | None = None, digits: SqlValue | None = None
) -> str:
    """Translate STR."""
    return fill("padded_number($0, $1, $2)", number, length or constant(10), digits or constant(0))
