"""The table of functions. One that is not here is refused, and the manual's list is made from it.

A signature names what each argument is converted to, by the keys of `ARGUMENTS`. Square brackets
hold optional arguments, and `...` repeats the one before it.
"""

import re
from collections.abc import Callable, Sequence
from enum import Enum
from functools import partial
from typing import NamedTuple

from dmxlite.errors import ProgrammingError, did_you_mean
from dmxlite.sources.tsql import aggregates, choices, dates, formats, numbers, text, types
from dmxlite.sources.tsql.conversions import (
    as_condition,
    as_number,
    as_temporal,
    as_text,
    coerced,
    converted,
)
from dmxlite.sources.tsql.dates import DATE_PARTS, DatePart
from dmxlite.sources.tsql.tokens import invalid
from dmxlite.sources.tsql.types import SqlType
from dmxlite.sources.tsql.values import SqlValue, cast, constant, fill

ARGUMENTS: dict[str, Callable[[SqlValue], SqlValue]] = {
    "text": as_text,
    "int": partial(coerced, target=types.BIGINT),
    "float": partial(coerced, target=types.FLOAT),
    "number": as_number,
    "date": as_temporal,
    "condition": as_condition,
    "value": lambda value: value,
}
_RESULTS = types.TYPES | {"varchar": types.VARCHAR, "nvarchar": types.NVARCHAR}
_INSTEAD = {
    "PARSE": "use CONVERT with a style",
    "TRY_PARSE": "use TRY_CONVERT with a style",
    "LENGTH": "write LEN",
    "SUBSTR": "write SUBSTRING",
    "IFNULL": "write ISNULL",
    "NOW": "write GETDATE",
    "LN": "write LOG",
    "CEIL": "write CEILING",
    "STDDEV": "write STDEV",
    "RANDOM": "write RAND, or ORDER BY NEWID() to shuffle rows",
    "MEDIAN": "write PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY column) OVER ()",
}


class Role(Enum):
    """Which rows a function sees."""

    ROW = "row"
    GROUP = "group"  # With OVER, a window instead.
    WINDOW = "window"


class SqlFunction(NamedTuple):
    """One T-SQL function: how it is called, what it gives, and how it is translated."""

    signature: str
    result: str  # The name of a type, or else words for a type that `sql` works out.
    # A template, or a function of the arguments that returns SQL or a whole `SqlValue`.
    sql: str | Callable[..., str | SqlValue]
    role: Role = Role.ROW

    @property
    def name(self) -> str:
        return self.signature.partition("(")[0]

    def parameters(self, count: int) -> list[str]:
        """Return what each of so many arguments is converted to, or refuse that count."""
        listed = self.signature.partition("(")[2].partition(")")[0]
        names = re.findall(r"\w+", listed)
        fewest = len(re.findall(r"\w+", listed.partition("[")[0]))
        if count < fewest or (count > len(names) and "..." not in listed):
            raise invalid(
                f"{self.name} cannot take {count} argument{'s' * (count != 1)}",
                f"write {self.signature}",
            )
        return (names + names[-1:] * count)[:count]

    def translate(self, arguments: Sequence[SqlValue | DatePart | bool]) -> SqlValue:
        """Translate a call whose arguments have been converted.

        That of a group or window is left bare.
        """
        values = [argument for argument in arguments if isinstance(argument, SqlValue)]
        if isinstance(self.sql, str):
            sql: str | SqlValue = fill(self.sql, *values)
        else:
            sql = self.sql(*arguments)
        if isinstance(sql, SqlValue):
            return sql
        result = self._result_type(values)
        return cast(sql, result) if self.role is Role.ROW else SqlValue(sql, result)

    def _result_type(self, values: Sequence[SqlValue]) -> SqlType:
        if self.result != "text":
            return _RESULTS[self.result]
        return types.NVARCHAR if any(value.type.is_unicode for value in values) else types.VARCHAR


def find_function(name: str) -> SqlFunction:
    """Look up a function by its name in upper case, or refuse it with a hint."""
    if name not in FUNCTIONS:
        hint = _INSTEAD.get(name) or did_you_mean(name, FUNCTIONS, most_listed=0)
        raise ProgrammingError(f"the source query cannot use the function {name[:60]}", hint=hint)
    return FUNCTIONS[name]


def _float(signature: str, template: str) -> SqlFunction:
    return SqlFunction(
        signature, "float", partial(numbers.finite, signature.partition("(")[0], template)
    )


def _joined(template: str, *texts: SqlValue) -> str:
    return template.format(", ".join(value.sql for value in texts))


def _datetime_of(*parts: SqlValue) -> SqlValue:
    return converted(SqlValue(dates.from_parts(*parts), types.DATETIME2), types.DATETIME)


def _own_type(function: str, value: SqlValue) -> SqlValue:
    return SqlValue(f"{function}({value.sql})", value.type)


_FIRST, _HIGHEST = "The first argument's", "The highest of the values'"
_NOW = "now() AT TIME ZONE 'UTC'"
_PERCENTILE = "(number) WITHIN GROUP (ORDER BY value)"
_TEXT = (
    SqlFunction("ASCII(text)", "int", text.ASCII),
    SqlFunction("CHAR(int)", "varchar", text.character),
    SqlFunction("CHARINDEX(text, text [, int])", "int", text.char_index),
    SqlFunction("CONCAT(text, text, ...)", "text", partial(_joined, "concat({})")),
    SqlFunction(
        "CONCAT_WS(text, text, text, ...)",
        "text",
        lambda between, *texts: _joined(
            "concat_ws({})", choices.is_null(between, constant("")), *texts
        ),
    ),
    SqlFunction("DATALENGTH(value)", "int", text.data_length),
    SqlFunction("FORMAT(value, text [, text])", "nvarchar", formats.formatted),
    SqlFunction("JSON_VALUE(text, text)", "nvarchar", text.json_value),
    SqlFunction("LEFT(text, int)", "text", partial(text.with_length, "LEFT", "left($0, $1)")),
    SqlFunction("LEN(text)", "int", "length(rtrim($0, ' '))"),
    SqlFunction("LOWER(text)", "text", "lower($0)"),
    SqlFunction("LTRIM(value [, text])", "text", partial(text.trimmed, "ltrim")),
    SqlFunction("NCHAR(int)", "nvarchar", text.NCHAR),
    SqlFunction("PATINDEX(text, text)", "int", text.pattern_index),
    SqlFunction("QUOTENAME(text [, text])", "nvarchar", text.quote_name),
    SqlFunction("REPLACE(text, text, text)", "text", text.replace),
    SqlFunction("REPLICATE(text, int)", "text", text.REPLICATE),
    SqlFunction("REVERSE(text)", "text", "reverse($0)"),
    SqlFunction("RIGHT(text, int)", "text", partial(text.with_length, "RIGHT", "right($0, $1)")),
    SqlFunction("RTRIM(value [, text])", "text", partial(text.trimmed, "rtrim")),
    SqlFunction("SPACE(int)", "varchar", partial(fill, text.REPLICATE, "' '")),
    SqlFunction("STR(float [, int [, int]])", "varchar", numbers.fixed_text),
    SqlFunction("STUFF(text, int, int, text)", "text", text.STUFF),
    SqlFunction("SUBSTRING(text, int, int)", "text", text.substring),
    SqlFunction("TRANSLATE(text, text, text)", "text", text.TRANSLATE),
    SqlFunction("TRIM(value [, text])", "text", partial(text.trimmed, "trim")),
    SqlFunction("UNICODE(text)", "int", "nullif(unicode($0), -1)"),
    SqlFunction("UPPER(text)", "text", "upper($0)"),
)
_NUMBERS = (
    SqlFunction("ABS(number)", _FIRST, numbers.absolute),
    _float("ACOS(float)", "acos($0)"),
    _float("ASIN(float)", "asin($0)"),
    SqlFunction("ATAN(float)", "float", "atan($0)"),
    SqlFunction("ATN2(float, float)", "float", "atan2($0, $1)"),
    SqlFunction("BINARY_CHECKSUM(value, ...)", "int", partial(numbers.checksum, "BINARY_CHECKSUM")),
    SqlFunction("CEILING(number)", _FIRST, partial(numbers.to_whole, "ceil")),
    SqlFunction("CHECKSUM(value, ...)", "int", partial(numbers.checksum, "CHECKSUM")),
    _float("COS(float)", "cos($0)"),
    _float("COT(float)", "cot($0)"),
    SqlFunction("DEGREES(number)", "int for an int, else float", partial(numbers.angle, "degrees")),
    _float("EXP(float)", "exp($0)"),
    SqlFunction("FLOOR(number)", _FIRST, partial(numbers.to_whole, "floor")),
    SqlFunction("ISNUMERIC(value)", "int", text.is_numeric),
    SqlFunction("LOG(float [, float])", "float", numbers.logarithm),
    _float("LOG10(float)", "log10($0)"),
    SqlFunction("NEWID()", "varchar", numbers.NEW_ID),
    SqlFunction("PI()", "float", "pi()"),
    _float("POWER(float, float)", "pow($0, $1)"),
    SqlFunction("RADIANS(number)", "int for an int, else float", partial(numbers.angle, "radians")),
    SqlFunction("RAND([int])", "float", numbers.random_fraction),
    SqlFunction("ROUND(number, int [, int])", _FIRST, numbers.rounded),
    SqlFunction("SIGN(number)", _FIRST, numbers.sign),
    _float("SIN(float)", "sin($0)"),
    _float("SQRT(float)", "sqrt($0)"),
    _float("SQUARE(float)", "$0 * $0"),
    _float("TAN(float)", "tan($0)"),
)
_DATES = (
    SqlFunction("DATEADD(part, int, date)", "The date's", dates.date_add),
    SqlFunction("DATEDIFF(part, date, date)", "int", dates.date_difference),
    SqlFunction("DATEDIFF_BIG(part, date, date)", "bigint", dates.date_difference),
    SqlFunction("DATEFROMPARTS(int, int, int)", "date", dates.from_parts),
    SqlFunction("DATENAME(part, date)", "nvarchar", dates.part_name),
    SqlFunction("DATEPART(part, date)", "int", dates.part_number),
    SqlFunction("DATETIMEFROMPARTS(int, int, int, int, int, int, int)", "datetime", _datetime_of),
    SqlFunction("DATETRUNC(part, date)", "The date's", dates.part_start),
    SqlFunction("DAY(date)", "int", partial(dates.part_number, DATE_PARTS["day"])),
    SqlFunction("EOMONTH(date [, int])", "date", dates.month_end),
    SqlFunction("GETDATE()", "datetime", f"date_trunc('millisecond', {_NOW})"),
    SqlFunction("GETUTCDATE()", "datetime", f"date_trunc('millisecond', {_NOW})"),
    SqlFunction("ISDATE(value)", "int", dates.is_date),
    SqlFunction("MONTH(date)", "int", partial(dates.part_number, DATE_PARTS["month"])),
    SqlFunction("SYSDATETIME()", "datetime2", _NOW),
    SqlFunction("SYSUTCDATETIME()", "datetime2", _NOW),
    SqlFunction("YEAR(date)", "int", partial(dates.part_number, DATE_PARTS["year"])),
)
_CHOICES = (
    SqlFunction("CHOOSE(int, value, ...)", _HIGHEST, choices.choose),
    SqlFunction("COALESCE(value, value, ...)", _HIGHEST, choices.coalesce),
    SqlFunction("GREATEST(value, ...)", _HIGHEST, partial(choices.extreme, "greatest")),
    SqlFunction(
        "IIF(condition, value, value)", _HIGHEST, lambda test, *both: choices.case([test], both)
    ),
    SqlFunction("ISNULL(value, value)", _FIRST, choices.is_null),
    SqlFunction("LEAST(value, ...)", _HIGHEST, partial(choices.extreme, "least")),
    SqlFunction("NULLIF(value, value)", _FIRST, choices.null_if),
)
_GROUPS = (
    SqlFunction("APPROX_COUNT_DISTINCT(value)", "bigint", "count($0)"),
    SqlFunction("AVG(number)", "float", aggregates.average),
    SqlFunction("COUNT(value)", "int", "count($0)"),
    SqlFunction("COUNT_BIG(value)", "bigint", "count($0)"),
    SqlFunction("GROUPING(value)", "int", "grouping($0)"),
    SqlFunction("GROUPING_ID(value, ...)", "int", partial(_joined, "grouping({})")),
    SqlFunction("MAX(value)", _FIRST, partial(aggregates.extreme_of_rows, "max")),
    SqlFunction("MIN(value)", _FIRST, partial(aggregates.extreme_of_rows, "min")),
    SqlFunction("STDEV(float)", "float", "stddev_samp($0)"),
    SqlFunction("STDEVP(float)", "float", "stddev_pop($0)"),
    SqlFunction(
        "STRING_AGG(text, text) [WITHIN GROUP (ORDER BY ...)]", "text", aggregates.joined_text
    ),
    SqlFunction("SUM(number)", _FIRST, aggregates.total),
    SqlFunction("VAR(float)", "float", "var_samp($0)"),
    SqlFunction("VARP(float)", "float", "var_pop($0)"),
)
_WINDOWS = (
    SqlFunction("CUME_DIST()", "float", "cume_dist()"),
    SqlFunction("DENSE_RANK()", "bigint", "dense_rank()"),
    SqlFunction("FIRST_VALUE(value)", _FIRST, partial(_own_type, "first_value")),
    SqlFunction("LAG(value [, int [, value]])", _FIRST, partial(aggregates.neighbour, "lag")),
    SqlFunction("LAST_VALUE(value)", _FIRST, partial(_own_type, "last_value")),
    SqlFunction("LEAD(value [, int [, value]])", _FIRST, partial(aggregates.neighbour, "lead")),
    SqlFunction("NTILE(int)", "bigint", aggregates.tile),
    SqlFunction(f"PERCENTILE_CONT{_PERCENTILE}", "float", aggregates.continuous_percentile),
    SqlFunction(
        f"PERCENTILE_DISC{_PERCENTILE}",
        "The value's",
        partial(aggregates.percentile, "quantile_disc"),
    ),
    SqlFunction("PERCENT_RANK()", "float", "percent_rank()"),
    SqlFunction("RANK()", "bigint", "rank()"),
    SqlFunction("ROW_NUMBER()", "bigint", "row_number()"),
)
SECTIONS = {
    "Text": _TEXT,
    "Numbers": _NUMBERS,
    "Dates": _DATES,
    "Choices": _CHOICES,
    "Groups": tuple(function._replace(role=Role.GROUP) for function in _GROUPS),
    "Windows": tuple(function._replace(role=Role.WINDOW) for function in _WINDOWS),
}
FUNCTIONS = {function.name: function for section in SECTIONS.values() for function in section}
