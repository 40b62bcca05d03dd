"""Converting values to the types that columns declare.

A value that does not convert is an error, and never reads as Missing.
"""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.schema import DataType, Scalar, spell
from dmxlite.cases.source_options import SourceOptions
from dmxlite.common.arrays import Indices, Mask, gather
from dmxlite.errors import DataError, bracket

_MANY_ROWS = 2**12
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,4})?", re.IGNORECASE | re.ASCII)
TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "-1", "-1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
}
_DATE = re.compile(
    r"(\d{1,4}|[a-z]+)([-/. ]) ?(\d\d?|[a-z]+)(?:\2|, ) ?(\d{1,4})"
    r"(?:,?[ T]+(\d\d?)(:\d\d(?::\d\d(?:\.\d+)?)?) ?([ap]m)?)?",
    re.IGNORECASE | re.ASCII,
)
# Each stands for its first day.
_PERIODS = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})(?:[-/ ]|M(?=\d))(?P<month>\d\d|[a-z]+)",
        r"(?P<year>\d{4})[-/](?P<month>\d)",
        r"(?P<month>\d\d?(?=[-/])|[a-z]+),?[-/ ](?P<year>\d{4})",
        r"(?P<month>[a-z]+)-(?P<year>\d\d)",
        r"(?P<year>\d{4})[-/ ]?(?P<month>Q\d)",
        r"(?P<month>Q\d)[-/ ](?P<year>\d{4})",
    )
]
_PERIOD_YEARS = range(1600, 2200)  # 4711-03 is sooner a part's number than a month.
_LAST_SHORT_YEAR = 2049  # As in SQL Server.
# Not the calendar module's names, which follow the locale.
MONTH_NAMES = (
    "january february march april may june july august september october november december"
).split()
_MONTHS = {
    spelling: number
    for number, name in enumerate(MONTH_NAMES, 1)
    for spelling in (name, name[:3], str(number), f"{number:02}")
} | {"sept": 9}
_FIRST_MONTHS = _MONTHS | {"q1": 1, "q2": 4, "q3": 7, "q4": 10}
_LONGEST_SHOWN = 80


class ConversionError(DataError):
    """A value is not of its column's type. `row` counts from 0 within the values given."""

    cell = ""  # The value, if it is text that a source's MISSING option could name.

    def __init__(self, value: object, data_type: DataType, row: int = 0) -> None:
        shown = repr(value) if isinstance(value, str) else str(value)
        if len(shown) > _LONGEST_SHOWN:
            shown = f"{shown[:_LONGEST_SHOWN]}..."
        super().__init__(f"{shown} is not a {data_type.value}")
        self.row = row

    def in_column(self, column: str, first_row: int = 0, table: str | None = None) -> DataError:
        """Return the error that users see, which names the column and the source's row."""
        row = f"row {first_row + self.row + 1:,}"
        place = f"{row} of nested table {bracket(table)}" if table else row
        hint = "correct the value, convert it in the source query, or declare another type"
        if re.fullmatch(r"#.{1,20}|\D{1,40}", self.cell):
            hint += (
                f". A data source WITH ({SourceOptions(missing=(self.cell,))}) reads it as missing"
            )
        return DataError(
            f"column {bracket(column)}, {place}: {self.message}", hint=self.hint or hint
        )


def convert_value(value: object, data_type: DataType) -> Scalar:
    """Convert one value. NaN is missing, and so is blank text in any column but a TEXT one."""
    if isinstance(value, np.generic):
        value = (value.astype("M8[us]") if isinstance(value, np.datetime64) else value).item()
    if isinstance(value, str):
        if data_type is DataType.TEXT:
            return value
        if not value.strip():
            return None
    elif value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    try:
        return _CONVERTERS[data_type](value)
    except (ValueError, OverflowError):
        raise ConversionError(value, data_type) from None


def convert_column(values: pa.Array, data_type: DataType) -> pa.Array:
    """Convert a column by the rules of `convert_value`.

    Arrow's quicker cast is used wherever it agrees with those rules.
    """
    with suppress(pa.ArrowInvalid):
        if (cast := _cast(values, data_type)) is not None:
            return cast
    indices, distinct = distinct_values(values)
    return pa.array(convert_distinct(indices, distinct, data_type), data_type.arrow).take(indices)


def convert_or_null(values: pa.Array, data_type: DataType) -> pa.Array:
    """Convert a column, with null for each value that does not convert.

    This is for matching, where such a value equals nothing. It is not for storing.
    """
    if data_type.is_number and values.type == pa.string():  # Words would each take Python's time.
        values = pc.utf8_trim_whitespace(values)
        is_number = pc.match_substring_regex(values, f"(?i)^{_NUMBER.pattern}$")
        values = pc.if_else(is_number, values, None)
    with suppress(ConversionError):
        return convert_column(values, data_type)
    indices, distinct = distinct_values(values)
    converted: list[Scalar] = [None] * len(distinct)
    for position, value in enumerate(distinct.to_pylist()):
        with suppress(ConversionError):
            converted[position] = convert_value(value, data_type)
    return pa.array(converted, data_type.arrow).take(indices)


def without_nan(values: pa.Array) -> pa.Array:
    """Return these floats with null in place of each NaN."""
    if not len(values):
        return values
    # A minimum is NaN if any value is, and is the quickest way to find out.
    numbers = np.frombuffer(
        values.buffers()[1], f"f{values.type.byte_width}", values.offset + len(values)
    )
    if not np.isnan(numbers[values.offset :].min()):
        return values
    if values.null_count:
        return pc.if_else(pc.is_nan(values), None, values)
    return valid_where(values, numbers == numbers)


def valid_where(values: pa.Array, is_valid: Mask) -> pa.Array:
    """Return the numbers with null wherever `is_valid` is false, without copying them.

    The mask starts where their buffer does, which is before their offset.
    """
    buffers = [pa.py_buffer(np.packbits(is_valid, bitorder="little")), values.buffers()[1]]
    return pa.Array.from_buffers(values.type, len(values), buffers, offset=values.offset)


def distinct_values(values: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Return each row's position among the distinct values (null for null), and those values."""
    if pa.types.is_null(values.type):
        values = values.cast(pa.string())
    if values.type == pa.string_view():
        values = values.cast(pa.large_string())
    if pa.types.is_nested(values.type):  # Arrow cannot hash these.
        return pa.array(np.arange(len(values)), mask=np.asarray(values.is_null())), values
    if values.type == pa.int64() and len(values) >= _MANY_ROWS and not values.null_count:
        numbers = values.to_numpy()
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < len(numbers):
            return _distinct_offsets(numbers - low, low, high)
    coded = values if pa.types.is_dictionary(values.type) else values.dictionary_encode()
    return coded.indices, coded.dictionary


def _distinct_offsets(offsets: Indices, low: int, high: int) -> tuple[pa.Array, pa.Array]:
    """Do the work of `distinct_values` without hashing, for whole numbers that lie close together.

    With hashing, training Naive Bayes on a million cases of LONG columns takes nearly half as long
    again.
    """
    is_used = np.zeros(high - low + 1, dtype=np.bool_)
    is_used[offsets] = True
    indices = offsets if is_used.all() else gather(is_used.cumsum(dtype=np.int32) - 1, offsets)
    return pa.array(indices), pa.array(np.flatnonzero(is_used) + low)


def convert_distinct(indices: pa.Array, distinct: pa.Array, data_type: DataType) -> list[Scalar]:
    """Convert the result of `distinct_values`. A category that no row holds may be anything."""
    if data_type is DataType.TEXT and distinct.type in (pa.string(), pa.large_string()):
        return list(distinct.to_pylist())
    with suppress(pa.ArrowInvalid):
        if (cast := _cast(distinct, data_type)) is not None:
            return list(cast.to_pylist())
    values = distinct.to_pylist()
    converted: list[Scalar] = [None] * len(values)
    # In order of first appearance, so that an error names the first bad row.
    for position in indices.unique().drop_null().to_pylist():
        try:
            converted[position] = convert_value(values[position], data_type)
        except ConversionError as error:
            error.row = pc.index(indices, position).as_py()
            error.cell = values[position] if isinstance(values[position], str) else ""
            raise
    return converted


def _cast(values: pa.Array, data_type: DataType) -> pa.Array | None:
    """Convert with Arrow's cast, or return None if it might not agree with `convert_value`."""
    given = values.type
    if pa.types.is_null(given):
        return pa.nulls(len(values), data_type.arrow)
    if pa.types.is_dictionary(given):
        distinct = _cast(values.dictionary, data_type)
        return None if distinct is None else distinct.take(values.indices)
    if pa.types.is_decimal(given) and data_type is DataType.DOUBLE:
        # Arrow's direct cast can miss the nearest double: 0.35 would not equal the literal 0.35.
        return _cast(values.cast(pa.string()), data_type)
    if given == pa.string_view():
        return _cast(values.cast(pa.large_string()), data_type)
    if given in (pa.string(), pa.large_string()):
        return _cast_text(values, data_type)
    if given == DataType.DATE.arrow and data_type is DataType.TEXT:
        years = pc.min_max(pc.year(values)).as_py()
        if values.null_count < len(values) and not 1 <= years["min"] <= years["max"] <= 9999:
            return None
        days = pc.replace_substring(values.cast(pa.string()), " 00:00:00.000000", "")
        return pc.replace_substring(days, ".000000", "")
    is_integer, is_floating = pa.types.is_integer(given), pa.types.is_floating(given)
    if is_floating and data_type.is_number and pc.is_finite(values).false_count:
        if pc.is_inf(values).true_count:
            return None
        values = without_nan(values)
    agrees = {
        DataType.LONG: is_integer or is_floating or pa.types.is_decimal(given),
        DataType.DOUBLE: is_integer or is_floating,
        DataType.TEXT: is_integer,
        DataType.DATE: DataType.of_arrow(given) is DataType.DATE,
        DataType.BOOLEAN: pa.types.is_boolean(given),
    }
    if not agrees[data_type]:
        return None
    return values.cast(data_type.arrow, safe=data_type is DataType.LONG)


def _cast_text(text: pa.Array, data_type: DataType) -> pa.Array | None:
    if data_type is DataType.BOOLEAN:
        return None
    cast = text.cast(data_type.arrow)
    # Arrow also reads 0x1F, nan, inf and the year 0.
    if data_type is DataType.LONG:
        agrees = not pc.ascii_is_decimal(pc.ascii_ltrim(text, "-")).false_count
    elif data_type is DataType.DOUBLE:
        agrees = not pc.is_finite(cast).false_count
    else:
        agrees = data_type is DataType.TEXT or pc.min(pc.year(cast)).as_py() != 0
    return cast if agrees else None


def _number(value: object) -> Decimal | int | float:
    if isinstance(value, int | float | Decimal):
        return value
    if isinstance(value, str) and _NUMBER.fullmatch(value.strip()):
        return Decimal(value)
    raise ValueError


def _to_long(value: object) -> int:
    number = _number(value)
    whole = math.trunc(number)
    if whole != number or not -(2**63) <= whole < 2**63:
        raise ValueError
    return int(whole)


def _to_double(value: object) -> float:
    number = float(_number(value))
    if not math.isfinite(number):
        raise ValueError
    return number


def _to_text(value: object) -> str:
    if isinstance(value, bytes | list | dict):
        raise ValueError
    return spell(value) if isinstance(value, float | datetime) else str(value)


def _to_boolean(value: object) -> bool:
    truth = TRUTHS.get(_to_text(value).strip().lower())
    if truth is None:
        raise ValueError
    return truth


def _to_date(value: object) -> datetime:
    if isinstance(value, datetime):
        return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day)
    if not isinstance(value, str):
        raise ValueError
    if (parsed := parse_date(value.strip())) is None:
        raise ValueError
    return parsed


def parse_date(text: str, order: str | None = None) -> datetime | None:
    """Return the date and time that `text` spells, or None if it spells none.

    `order`, such as "DMY", settles 03/04/20. Without it a year needs four digits, and the month
    comes first unless dots separate the parts, as in 03.04.2020.
    """
    with suppress(ValueError, OverflowError):
        return _to_date(datetime.fromisoformat(text))
    # Web pages have no-break spaces, and recent locales put a narrow one before AM and PM.
    text = text.replace("\xa0", " ").replace("\u202f", " ")
    with suppress(KeyError, ValueError):
        if match := _DATE.fullmatch(text):
            return _day_and_time(match, order)
        for pattern in _PERIODS:
            if (match := pattern.fullmatch(text)) and (
                year := _full_year(match["year"], order)
            ) in _PERIOD_YEARS:
                return datetime(year, _FIRST_MONTHS[match["month"].lower()], 1)
    return None


def _day_and_time(match: re.Match[str], order: str | None) -> datetime:
    first, separator, second, third, hour, rest, half = match.groups()
    if not first.isdigit():
        month, day, year = first, second, third
    elif len(first) == 4 or order == "YMD":
        year, month, day = first, second, third
    elif order == "DMY" or second.isalpha() or (separator == "." and not order):
        day, month, year = first, second, third
    else:
        month, day, year = first, second, third
    if separator == "." and len(year) == 2 and len(day + month) < 4:
        raise ValueError  # 1.2.10 is a version.
    hours = int(hour or 0)
    if half and hours <= 12:
        hours = hours % 12 + (12 if half.lower() == "pm" else 0)
    day_text = f"{_full_year(year, order):04}-{_MONTHS[month.lower()]:02}-{day:0>2}"
    return datetime.fromisoformat(f"{day_text} {hours:02}{rest or ''}")


def _full_year(year: str, order: str | None) -> int:
    if len(year) == 2 and order:
        return _LAST_SHORT_YEAR - (_LAST_SHORT_YEAR - int(year)) % 100
    if len(year) != 4:
        raise ValueError
    return int(year)


_CONVERTERS: dict[DataType, Callable[[object], Scalar]] = {
    DataType.LONG: _to_long,
    DataType.DOUBLE: _to_double,
    DataType.TEXT: _to_text,
    DataType.BOOLEAN: _to_boolean,
    DataType.DATE: _to_date,
}
