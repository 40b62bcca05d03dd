"""Translates CAST and CONVERT, and the conversions that T-SQL makes without being asked."""

from collections.abc import Sequence
from decimal import Decimal

from dmxlite.cases.conversion import parse_date
from dmxlite.errors import Error, ProgrammingError
from dmxlite.sources.tsql import types
from dmxlite.sources.tsql.date_text import STYLES, UNAMBIGUOUS, read_moment, styled
from dmxlite.sources.tsql.tokens import refusal
from dmxlite.sources.tsql.types import SqlType, TypeFamily, common_type
from dmxlite.sources.tsql.values import SqlValue, cast, constant, failure, fill

DAY_ZERO = "TIMESTAMP '1900-01-01'"
MICROSECONDS_A_DAY = 86_400_000_000
# Text that is compared with a whole number. Unlike an int it may have a fraction.
ANY_NUMBER = SqlType("a number", TypeFamily.DECIMAL, 38, 12)
FLOAT_STYLES = {0: "%.6g", 1: "%.7e", 2: "%.15e", 3: "%.16e", 126: "%.15e"}
_DIGITS = r"(\d+\.?\d*|\.\d+)"
_SPELLINGS = {
    TypeFamily.WHOLE: r" *[+-]?\d+ *",
    TypeFamily.DECIMAL: rf" *[+-]?{_DIGITS} *",
    TypeFamily.FLOAT: rf" *[+-]?{_DIGITS}([eE][+-]?\d+)? *",
    TypeFamily.MONEY: r" *([+-]? *\p{Sc}?|\p{Sc} *[+-]) *[\d,]*\.?\d* *",
}
_ISO_MOMENT = r"[1-9]\d{3}-\d\d-\d\d([ T]([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?)?"
_GUID = r"^\{?([[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12})"
_WHOLE_STORAGE = {"tinyint": "UTINYINT", "smallint": "SMALLINT", "int": "INTEGER"}
_MONEY_LIMITS = {"smallmoney": "214748.3647", "money": "922337203685477.5807"}
_DATE_RANGES = {
    "smalldatetime": ("1900-01-01", "2079-06-06 23:59:00"),
    "datetime": ("1753-01-01", "9999-12-31 23:59:59.999999"),
}
_TRY_HINT = "correct the value, leave its row out with WHERE, or get NULL for it with TRY_CAST"
_ORDER_HINT = (
    "if the day or the month could be first, give the source a DATE_ORDER, or write CONVERT(date, "
    "column, 103) for the day and 101 for the month; TRY_CONVERT gives NULL for what is no date"
)


def coerced(value: SqlValue, target: SqlType) -> SqlValue:
    """Convert a value to `target` as T-SQL does unasked.

    Nothing is cut or rounded that need not be.
    """
    source = value.type
    if source.family is TypeFamily.NULL:
        return SqlValue("NULL", target) if target.is_opaque else cast("NULL", target)
    is_alike = source.family is target.family and source.duckdb == target.duckdb
    if is_alike and source.is_unsigned <= target.is_unsigned:
        return value._replace(type=target)
    if target.is_text:
        return as_text(value)
    value = _plain(value)
    if source.is_number and target.is_number and source.family <= target.family:
        if target.family is TypeFamily.FLOAT and isinstance(value.constant, int | Decimal):
            return constant(float(value.constant))
        return cast(value.sql, target)
    if source.is_text and TypeFamily.DATE <= target.family <= TypeFamily.DATETIME2:
        return cast(_unasked_moment(value).sql, target)
    return converted(value, types.BIGINT if target.family is TypeFamily.WHOLE else target)


def _unasked_moment(text: SqlValue) -> SqlValue:
    """Convert text to a datetime unasked.

    Written text has its month first. A column's dates might not, so they must be clear.
    """
    if not isinstance(written := text.constant, str):
        return _checked(text, types.DATETIME2, UNAMBIGUOUS, "datetime", _ORDER_HINT)
    # It may also be spelt as a file's dates may be, such as 2020-01 for a month.
    moment = read_moment(written, 0) or parse_date(written.strip())
    hint = "write the year first, as in '2020-01-31'"
    return constant(moment) if moment else _checked(text, types.DATETIME2, 0, "datetime", hint)


def highest_type(values: Sequence[SqlValue]) -> SqlType:
    """Return the type that these values all become when they meet."""
    highest = common_type(value.type for value in values)
    is_decimal = highest.family is TypeFamily.DECIMAL
    return common_type(value.exact_type for value in values) if is_decimal else highest


def unified(values: Sequence[SqlValue]) -> list[SqlValue]:
    """Convert the values to the type that is highest among them."""
    target = highest_type(values)
    return [coerced(value, target) for value in values]


def as_text(value: SqlValue) -> SqlValue:
    """Convert a value for a place that needs text.

    A text file's column is then what the file spells.
    """
    if value.type.is_text:
        return value
    if value.file_text and value.type.family is not TypeFamily.BIT:
        sql = f"CASE WHEN {value.sql} IS NOT NULL THEN {value.file_text.select()} END"
        return SqlValue(sql, types.VARCHAR)
    return converted(value, types.VARCHAR)


def as_number(value: SqlValue) -> SqlValue:
    """Convert a value for a place where any number will do."""
    if value.type.family in (TypeFamily.NULL, TypeFamily.BIT):
        return coerced(value, types.INT)
    if value.type.is_temporal:
        raise _impossible(value.type, "a number")
    return value if value.type.is_number else coerced(value, types.FLOAT)


def as_temporal(value: SqlValue) -> SqlValue:
    """Convert a value for a place where any date or time will do.

    A number counts days from 1900.
    """
    return value if value.type.is_temporal else coerced(value, types.DATETIME)


def as_condition(value: SqlValue) -> SqlValue:
    """Check that a value is a condition, as WHERE and WHEN need."""
    if value.type.family not in (TypeFamily.BIT, TypeFamily.NULL):
        raise ProgrammingError(
            f"the source query has a value of type {value.type} where a condition is needed",
            hint="compare it with something, as in <> 0",
        )
    return coerced(value, types.BIT)


def converted(
    value: SqlValue, target: SqlType, style: int | None = None, is_try: bool = False
) -> SqlValue:
    """Translate CAST or CONVERT. With `is_try`, a value that does not convert gives NULL."""
    if value.type.family is TypeFamily.NULL:
        return cast("NULL", target)
    if TypeFamily.OPAQUE in (value.type.family, target.family):
        raise _impossible(value.type, target)
    if target == types.GUID:
        return _guid(value, is_try)
    if target.is_text:
        return _fitted(value, _spelt(value, style), target, is_try)
    if target.is_temporal and style and value.file_text and value.type.is_temporal:
        # The style knows better than the guess which of the file's numbers is the day.
        by_style = _attempt(as_text(value), target, style)
        return SqlValue(
            f"coalesce({by_style}, {converted(value, target, None, is_try).sql})", target
        )
    if target.is_temporal and not style:
        value = _plain(value)
    if is_try:
        return SqlValue(_attempt(value, target, style or 0), target)
    return _checked(value, target, style or 0, str(target), _TRY_HINT)


def _guid(value: SqlValue, is_try: bool) -> SqlValue:
    """Convert text to a uniqueidentifier, held as the text that SQL Server shows for it."""
    if not value.type.is_text:
        raise _impossible(value.type, types.GUID)
    error = "NULL" if is_try else failure("cannot convert '$0' to uniqueidentifier", _TRY_HINT)
    found = f"nullif(upper(regexp_extract($0, '{_GUID}', 1)), '')"
    return SqlValue(fill(f"coalesce({found}, {error})", value), types.VARCHAR)


def _plain(value: SqlValue) -> SqlValue:
    """Respell a table's column of text by the rules for a source's values.

    Other values stay as they are.
    """
    return SqlValue(value.plain_text(), value.type) if value.plain_text else value


def _checked(value: SqlValue, target: SqlType, style: int, name: str, hint: str) -> SqlValue:
    """Convert a value, with SQL that fails the query if it does not convert."""
    shown = "'$0'" if value.type.is_text else "$0"
    error = failure(f"cannot convert {shown} to {name}", hint)
    if value.is_constant:
        return SqlValue(
            fill(f"coalesce($1, {error})", value, _attempt(value, target, style)), target
        )
    attempt = _attempt(SqlValue("$0", value.type), target, style)
    return SqlValue(fill(f"coalesce({attempt}, {error})", value), target)


def _attempt(value: SqlValue, target: SqlType, style: int) -> str:
    """SQL for the value as a number, date or time, which is NULL if it does not convert."""
    source = value.type
    if target.is_temporal:
        return _narrowed(_moment(value, target, style), source, target)
    if source.is_text:
        return _number_in_text(value, target)
    if source.is_temporal:
        if source.family is not TypeFamily.DATETIME:
            raise _impossible(source, target)
        days = f"(epoch_us({value.sql}) - epoch_us({DAY_ZERO})) / {MICROSECONDS_A_DAY}"
        return _in_range(
            f"floor({days} + 0.5)" if target.family is TypeFamily.WHOLE else days, target
        )
    if target.family is TypeFamily.WHOLE and source.family > TypeFamily.MONEY:  # Money is rounded.
        return _in_range(f"trunc({value.sql})", target)
    return _in_range(value.sql, target)


def _impossible(source: SqlType, target: SqlType | str) -> Error:
    hint = None
    if source.is_number and isinstance(target, SqlType) and target.is_temporal:
        hint = "for a number such as 20200131, write CONVERT(date, CAST(column AS varchar(8)))"
    return ProgrammingError(f"the source query cannot convert {source} to {target}", hint=hint)


def _in_range(number: str, target: SqlType) -> str:
    """SQL for a number rounded to `target`, which is NULL if it is too large for that."""
    if target.family is TypeFamily.WHOLE:
        return f"TRY_CAST({number} AS {_WHOLE_STORAGE.get(target.name, 'BIGINT')})::BIGINT"
    sql = f"TRY_CAST({number} AS {target.duckdb})"
    if limit := _MONEY_LIMITS.get(target.name):
        return fill(f"CASE WHEN $0 BETWEEN -{limit} - 0.0001 AND {limit} THEN $0 END", sql)
    return sql


def _number_in_text(text: SqlValue, target: SqlType) -> str:
    family = TypeFamily.FLOAT if target.is_float or target == ANY_NUMBER else target.family
    number, other = "$0", ""
    if family is TypeFamily.BIT:
        family, number = TypeFamily.WHOLE, "TRY_CAST($0 AS DOUBLE)"
        other = "WHEN lower(trim($0)) IN ('true', 'false') THEN lower(trim($0)) = 'true'"
    elif family is TypeFamily.MONEY:
        digits = r"'0' || regexp_replace($0, '[^\d.]', '', 'g')"
        number = f"CASE WHEN contains($0, '-') THEN '-' ELSE '' END || {digits}"
    if family is not TypeFamily.DECIMAL:
        other += f" WHEN trim($0, ' ') = '' THEN CAST(0 AS {target.duckdb})"
    fits = f"regexp_full_match($0, '{_SPELLINGS[family]}')"
    if target.is_float:  # This is twice as quick. DuckDB alone would read 1_0, +-1 and inf.
        number = "TRY_CAST($0 AS DOUBLE)"
        fits = f"isfinite({number}) AND NOT contains($0, '_') AND NOT contains($0, '+-')"
    # Only the last step may name its argument: the text still has other places.
    is_money = family is TypeFamily.MONEY
    read = f"TRY_CAST({number} AS {target.duckdb})" if is_money else _in_range(number, target)
    sql = fill(f"CASE WHEN {fits} THEN {read} {other} END", text)
    return _in_range(sql, target) if is_money else sql


def _moment(value: SqlValue, target: SqlType, style: int) -> str:
    """SQL for any value as DuckDB's TIMESTAMP."""
    source = value.type
    if source.is_text:
        if style != UNAMBIGUOUS:
            _require_date_style(style)
        if isinstance(value.constant, str):
            return f"CAST({constant(read_moment(value.constant, style)).sql} AS TIMESTAMP)"
        is_iso = f"regexp_full_match($0, '{_ISO_MOMENT}')"
        read = f"read_moment($0, {style}::BIGINT)"
        return fill(f"CASE WHEN {is_iso} THEN TRY_CAST($0 AS TIMESTAMP) ELSE {read} END", value)
    if source.is_number:
        if target.family is not TypeFamily.DATETIME:
            raise _impossible(source, target)
        span = f"TRY_CAST(CAST({value.sql} AS DOUBLE) * {MICROSECONDS_A_DAY} AS BIGINT)"
        return fill(f"CASE WHEN abs($0) < 1e18 THEN {DAY_ZERO} + to_microseconds($0) END", span)
    if {source.family, target.family} == {TypeFamily.DATE, TypeFamily.TIME}:
        raise _impossible(source, target)
    return timestamp(value).sql


def timestamp(value: SqlValue) -> SqlValue:
    """Widen a date or a time of day to a datetime, without any rounding."""
    if value.type.family is TypeFamily.TIME:
        return SqlValue(f"(DATE '1900-01-01' + {value.sql})", types.DATETIME)
    return cast(value.sql, types.DATETIME) if value.type.family is TypeFamily.DATE else value


def _narrowed(moment: str, source: SqlType, target: SqlType) -> str:
    """SQL for a TIMESTAMP as `target` holds it: rounded, or NULL if it is out of range."""
    if target.name == "datetime":
        if source.family in (TypeFamily.DATE, TypeFamily.DATETIME):
            return moment
        # It counts three hundredths of a second, and shows them as .000, .003 and .007.
        ticks = "(microsecond($0) * 3 + 5000) // 10000"
        moment = fill(
            f"date_trunc('minute', $0) + to_milliseconds(({ticks} * 10 + 1) // 3)", moment
        )
    elif target.name == "smalldatetime":
        moment = f"date_trunc('minute', {moment} + to_microseconds(30001500))"
    elif target.family is not TypeFamily.DATE and target.scale < 6:
        unit = 10 ** (6 - target.scale)
        rounded = f"(microsecond($0) + {unit // 2}) // {unit} * {unit}"
        moment = fill(f"date_trunc('minute', $0) + to_microseconds({rounded})", moment)
    if target.name in _DATE_RANGES:
        first, last = _DATE_RANGES[target.name]
        return fill(f"CASE WHEN $0 BETWEEN '{first}' AND '{last}' THEN $0 END", moment)
    return cast(moment, target).sql


def _require_date_style(style: int) -> None:
    if style not in STYLES:
        raise refusal(f"the style {style} for a date")


def _spelt(value: SqlValue, style: int | None) -> str:
    """SQL for a value as text of any length."""
    source = value.type
    if source.is_temporal:
        return _spelt_moment(value, style)
    if source.is_float:
        if value.file_text and style is None:  # Nobody declared it a float, so it loses no digit.
            return f"regexp_replace(CAST({value.sql} AS VARCHAR), '\\.0$', '')"
        if source.is_guessed and style is None:  # A sum's last two digits are only noise.
            return f"printf('%.15g', {value.sql} + 0::DOUBLE)"
        if (style or 0) not in FLOAT_STYLES:
            raise refusal(f"the style {style} for a float")
        digits = f"printf('{FLOAT_STYLES[style or 0]}', {value.sql} + 0::DOUBLE)"
        return rf"regexp_replace({digits}, 'e([+-])(\d\d)$', 'e\10\2')"
    if source.family is TypeFamily.MONEY and style not in (2, 126):
        cents = f"CAST({value.sql} AS DECIMAL(19, 2))"
        if style != 1:
            return f"CAST({cents} AS VARCHAR)"
        grouped = "format('{:,}', CAST(trunc(abs($0)) AS BIGINT)) || right(CAST($0 AS VARCHAR), 3)"
        return fill(f"CASE WHEN $0 < 0 THEN '-' ELSE '' END || {grouped}", cents)
    if source.family is TypeFamily.BIT:
        return f"CAST(CAST({value.sql} AS INTEGER) AS VARCHAR)"
    if (
        source.family is TypeFamily.DECIMAL and not source.whole_digits
    ):  # DuckDB writes .5 for these.
        return rf"regexp_replace(CAST({value.sql} AS VARCHAR), '^(-?)\.', '\10.')"
    return value.sql if source.is_text else f"CAST({value.sql} AS VARCHAR)"


def _spelt_moment(value: SqlValue, style: int | None) -> str:
    family, scale = value.type.family, value.type.scale
    if style is not None:
        _require_date_style(style)
        return styled(timestamp(value), family, scale, style)
    usual_style = 0 if family is TypeFamily.DATETIME else 121
    if not (value.type.is_guessed and family is TypeFamily.DATETIME):
        return styled(timestamp(value), family, scale, usual_style)
    # A text file's dates are all read as datetime, but one without a time of day is a date.
    has_clock = f"contains({value.file_text.select()}, ':')" if value.file_text else "$0 > $0::DATE"
    usual = styled(SqlValue("$0", value.type), family, scale, usual_style)
    return fill(f"CASE WHEN {has_clock} THEN {usual} ELSE CAST($0::DATE AS VARCHAR) END", value)


def _fitted(value: SqlValue, text: str, target: SqlType, is_try: bool) -> SqlValue:
    """Cut or pad text to a declared length. A number is never cut."""
    if (length := target.length) is None:
        return SqlValue(text, target)
    if not value.type.is_number:
        text = f"left({text}, {length})"
    else:
        too_long = (
            "NULL" if is_try else failure(f"cannot fit $0 into {target}", "give it more room")
        )
        if value.type.family is TypeFamily.WHOLE and not target.is_unicode:
            too_long = "'*'"
        text = fill(f"CASE WHEN length($0) > {length} THEN {too_long} ELSE $0 END", text)
    if target.name in ("char", "nchar"):
        is_money = value.type.family is TypeFamily.MONEY
        text = f"{'lpad' if is_money else 'rpad'}({text}, {length}, ' ')"
    return SqlValue(text, target)
