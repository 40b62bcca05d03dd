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
from dmxlite.sources.tsql.values import Value, cast, constant, fill

ARGUMENTS: dict[str, Callable[[Value], Value]] = {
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


class Function(NamedTuple):
    signature: str
    result: str  # The name of a type, or else words for a type that `sql` works out.
    # A template, or a function of the arguments that returns SQL or a whole `Value`.
    sql: str | Callable[..., str | Value]
    role: Role = Role.ROW

    @property
    def name(self) -> str:
        return self.signature.partition("(")[0]

    def parameters(self, count: int) -> list[str]:
        """What each of so many arguments is converted to."""
        listed = self.signature.partition("(")[2].partition(")")[0]
        names = re.findall(r"\w+", listed)
        fewest = len(re.findall(r"\w+", listed.partition("[")[0]))
        if count < fewest or (count > len(names) and "..." not in listed):
            raise invalid(
                f"{self.name} cannot take {count} argument{'s' * (count != 1)}",
                f"write {self.signature}",
            )
        return (names + names[-1:] * count)[:count]

    def translate(self, arguments: Sequence[Value | DatePart | bool]) -> Value:
        """The call, for arguments that have been converted. That of a group or window is bare."""
        values = [argument for argument in arguments if isinstance(argument, Value)]
        if isinstance(self.sql, str):
            sql: str | Value = fill(self.sql, *values)
        else:
            sql = self.sql(*arguments)
        if isinstance(sql, Value):
            return sql
        result = self._result_type(values)
        return cast(sql, result) if self.role is Role.ROW else Value(sql, result)

    def _result_type(self, values: Sequence[Value]) -> SqlType:
        if self.result != "text":
            return _RESULTS[self.result]
        return types.NVARCHAR if any(value.type.is_unicode for value in values) else types.VARCHAR


def find_function(name: str) -> Function:
    if name not in FUNCTIONS:
        hint = _INSTEAD.get(name) or did_you_mean(name, FUNCTIONS, most_listed=0)
        raise ProgrammingError(f"the source query cannot use the function {name[:60]}", hint=hint)
    return FUNCTIONS[name]


def _float(signature: str, template: str) -> Function:
    return Function(
        signature, "float", partial(numbers.finite, signature.partition("(")[0], template)
    )


def _joined(template: str, *texts: Value) -> str:
    return template.format(", ".join(value.sql for value in texts))


def _datetime_of(*parts: Value) -> Value:
    return converted(Value(dates.from_parts(*parts), types.DATETIME2), types.DATETIME)


def _own_type(function: str, value: Value) -> Value:
    return Value(f"{function}({value.sql})", value.type)


_FIRST, _HIGHEST = "The first argument's", "The highest of the values'"
_NOW = "now() AT TIME ZONE 'UTC'"
_PERCENTILE = "(number) WITHIN GROUP (ORDER BY value)"
_TEXT = (
    Function("ASCII(text)", "int", text.ASCII),
    Function("CHAR(int)", "varchar", text.character),
    Function("CHARINDEX(text, text [, int])", "int", text.char_index),
    Function("CONCAT(text, text, ...)", "text", partial(_joined, "concat({})")),
    Function(
        "CONCAT_WS(text, text, text, ...)",
        "text",
        lambda between, *texts: _joined(
            "concat_ws({})", choices.is_null(between, constant("")), *texts
        ),
    ),
    Function("DATALENGTH(value)", "int", text.data_length),
    Function("FORMAT(value, text [, text])", "nvarchar", formats.formatted),
    Function("JSON_VALUE(text, text)", "nvarchar", text.json_value),
    Function("LEFT(text, int)", "text", partial(text.with_length, "LEFT", "left($0, $1)")),
    Function("LEN(text)", "int", "length(rtrim($0, ' '))"),
    Function("LOWER(text)", "text", "lower($0)"),
    Function("LTRIM(value [, text])", "text", partial(text.trimmed, "ltrim")),
    Function("NCHAR(int)", "nvarchar", text.NCHAR),
    Function("PATINDEX(text, text)", "int", text.pattern_index),
    Function("QUOTENAME(text [, text])", "nvarchar", text.quote_name),
    Function("REPLACE(text, text, text)", "text", text.replace),
    Function("REPLICATE(text, int)", "text", text.REPLICATE),
    Function("REVERSE(text)", "text", "reverse($0)"),
    Function("RIGHT(text, int)", "text", partial(text.with_length, "RIGHT", "right($0, $1)")),
    Function("RTRIM(value [, text])", "text", partial(text.trimmed, "rtrim")),
    Function("SPACE(int)", "varchar", partial(fill, text.REPLICATE, "' '")),
    Function("STR(float [, int [, int]])", "varchar", numbers.fixed_text),
    Function("STUFF(text, int, int, text)", "text", text.STUFF),
    Function("SUBSTRING(text, int, int)", "text", text.substring),
    Function("TRANSLATE(text, text, text)", "text", text.TRANSLATE),
    Function("TRIM(value [, text])", "text", partial(text.trimmed, "trim")),
    Function("UNICODE(text)", "int", "nullif(unicode($0), -1)"),
    Function("UPPER(text)", "text", "upper($0)"),
)
_NUMBERS = (
    Function("ABS(number)", _FIRST, numbers.absolute),
    _float("ACOS(float)", "acos($0)"),
    _float("ASIN(float)", "asin($0)"),
    Function("ATAN(float)", "float", "atan($0)"),
    Function("ATN2(float, float)", "float", "atan2($0, $1)"),
    Function("BINARY_CHECKSUM(value, ...)", "int", partial(numbers.checksum, "BINARY_CHECKSUM")),
    Function("CEILING(number)", _FIRST, partial(numbers.to_whole, "ceil")),
    Function("CHECKSUM(value, ...)", "int", partial(numbers.checksum, "CHECKSUM")),
    _float("COS(float)", "cos($0)"),
    _float("COT(float)", "cot($0)"),
    Function("DEGREES(number)", "int for an int, else float", partial(numbers.angle, "degrees")),
    _float("EXP(float)", "exp($0)"),
    Function("FLOOR(number)", _FIRST, partial(numbers.to_whole, "floor")),
    Function("ISNUMERIC(value)", "int", text.is_numeric),
    Function("LOG(float [, float])", "float", numbers.logarithm),
    _float("LOG10(float)", "log10($0)"),
    Function("NEWID()", "varchar", numbers.NEW_ID),
    Function("PI()", "float", "pi()"),
    _float("POWER(float, float)", "pow($0, $1)"),
    Function("RADIANS(number)", "int for an int, else float", partial(numbers.angle, "radians")),
    Function("RAND([int])", "float", numbers.random_fraction),
    Function("ROUND(number, int [, int])", _FIRST, numbers.rounded),
    Function("SIGN(number)", _FIRST, numbers.sign),
    _float("SIN(float)", "sin($0)"),
    _float("SQRT(float)", "sqrt($0)"),
    _float("SQUARE(float)", "$0 * $0"),
    _float("TAN(float)", "tan($0)"),
)
_DATES = (
    Function("DATEADD(part, int, date)", "The date's", dates.date_add),
    Function("DATEDIFF(part, date, date)", "int", dates.date_difference),
    Function("DATEDIFF_BIG(part, date, date)", "bigint", dates.date_difference),
    Function("DATEFROMPARTS(int, int, int)", "date", dates.from_parts),
    Function("DATENAME(part, date)", "nvarchar", dates.part_name),
    Function("DATEPART(part, date)", "int", dates.part_number),
    Function("DATETIMEFROMPARTS(int, int, int, int, int, int, int)", "datetime", _datetime_of),
    Function("DATETRUNC(part, date)", "The date's", dates.part_start),
    Function("DAY(date)", "int", partial(dates.part_number, DATE_PARTS["day"])),
    Function("EOMONTH(date [, int])", "date", dates.month_end),
    Function("GETDATE()", "datetime", f"date_trunc('millisecond', {_NOW})"),
    Function("GETUTCDATE()", "datetime", f"date_trunc('millisecond', {_NOW})"),
    Function("ISDATE(value)", "int", dates.is_date),
    Function("MONTH(date)", "int", partial(dates.part_number, DATE_PARTS["month"])),
    Function("SYSDATETIME()", "datetime2", _NOW),
    Function("SYSUTCDATETIME()", "datetime2", _NOW),
    Function("YEAR(date)", "int", partial(dates.part_number, DATE_PARTS["year"])),
)
_CHOICES = (
    Function("CHOOSE(int, value, ...)", _HIGHEST, choices.choose),
    Function("COALESCE(value, value, ...)", _HIGHEST, choices.coalesce),
    Function("GREATEST(value, ...)", _HIGHEST, partial(choices.extreme, "greatest")),
    Function(
        "IIF(condition, value, value)", _HIGHEST, lambda test, *both: choices.case([test], both)
    ),
    Function("ISNULL(value, value)", _FIRST, choices.is_null),
    Function("LEAST(value, ...)", _HIGHEST, partial(choices.extreme, "least")),
    Function("NULLIF(value, value)", _FIRST, choices.null_if),
)
_GROUPS = (
    Function("APPROX_COUNT_DISTINCT(value)", "bigint", "count($0)"),
    Function("AVG(number)", "float", aggregates.average),
    Function("COUNT(value)", "int", "count($0)"),
    Function("COUNT_BIG(value)", "bigint", "count($0)"),
    Function("GROUPING(value)", "int", "grouping($0)"),
    Function("GROUPING_ID(value, ...)", "int", partial(_joined, "grouping({})")),
    Function("MAX(value)", _FIRST, partial(aggregates.extreme_of_rows, "max")),
    Function("MIN(value)", _FIRST, partial(aggregates.extreme_of_rows, "min")),
    Function("STDEV(float)", "float", "stddev_samp($0)"),
    Function("STDEVP(float)", "float", "stddev_pop($0)"),
    Function(
        "STRING_AGG(text, text) [WITHIN GROUP (ORDER BY ...)]", "text", aggregates.joined_text
    ),
    Function("SUM(number)", _FIRST, aggregates.total),
    Function("VAR(float)", "float", "var_samp($0)"),
    Function("VARP(float)", "float", "var_pop($0)"),
)
_WINDOWS = (
    Function("CUME_DIST()", "float", "cume_dist()"),
    Function("DENSE_RANK()", "bigint", "dense_rank()"),
    Function("FIRST_VALUE(value)", _FIRST, partial(_own_type, "first_value")),
    Function("LAG(value [, int [, value]])", _FIRST, partial(aggregates.neighbour, "lag")),
    Function("LAST_VALUE(value)", _FIRST, partial(_own_type, "last_value")),
    Function("LEAD(value [, int [, value]])", _FIRST, partial(aggregates.neighbour, "lead")),
    Function("NTILE(int)", "bigint", aggregates.tile),
    Function(f"PERCENTILE_CONT{_PERCENTILE}", "float", aggregates.continuous_percentile),
    Function(
        f"PERCENTILE_DISC{_PERCENTILE}",
        "The value's",
        partial(aggregates.percentile, "quantile_disc"),
    ),
    Function("PERCENT_RANK()", "float", "percent_rank()"),
    Function("RANK()", "bigint", "rank()"),
    Function("ROW_NUMBER()", "bigint", "row_number()"),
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
