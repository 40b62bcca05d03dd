"""Values to declared types. What does not convert is an error, never Missing."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.datatypes import DataType, Scalar, spell
from dmxlite.errors import DataError, bracket

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,4})?", re.IGNORECASE | re.ASCII)
_TRUTHS = {
    "true": True,
    "yes": True,
    "1": True,
    "-1": True,
    "false": False,
    "no": False,
    "0": False,
}
_US_DATES = ("%m/%d/%Y", "%m/%d/%Y %H:%M", "%m/%d/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p")


class ConversionError(DataError):
    """`row` counts from 0 within the values given; `in_column` adds what the caller knows."""

    def __init__(self, value: object, data_type: DataType, row: int = 0) -> None:
        shown = repr(value) if isinstance(value, str) else str(value)
        super().__init__(f"{shown} is not a {data_type.value}")
        self.row = row

    def in_column(self, column: str, first_row: int = 0, table: str | None = None) -> DataError:
        row = f"row {first_row + self.row + 1:,}"
        place = f"{row} of nested table {bracket(table)}" if table else row
        return DataError(
            f"column {bracket(column)}, {place}: {self.message}",
            hint="correct the value, convert it in the source query, or declare another type",
        )


def convert_value(value: object, data_type: DataType) -> Scalar:
    """One value. NaN, and blank text in any column but a TEXT one, are missing."""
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
    """A column, by the rules of `convert_value`; Arrow's cast is used where it agrees with them."""
    with suppress(pa.ArrowInvalid):
        if (cast := _cast(values, data_type)) is not None:
            return cast
    indices, distinct = distinct_values(values)
    return pa.array(convert_distinct(indices, distinct, data_type), data_type.arrow).take(indices)


def convert_or_null(values: pa.Array, data_type: DataType) -> pa.Array:
    """For matching, not for storing: a value that does not convert is null, and equals nothing."""
    with suppress(ConversionError):
        return convert_column(values, data_type)
    indices, distinct = distinct_values(values)
    converted: list[Scalar] = [None] * len(distinct)
    for position, value in enumerate(distinct.to_pylist()):
        with suppress(ConversionError):
            converted[position] = convert_value(value, data_type)
    return pa.array(converted, data_type.arrow).take(indices)


def distinct_values(values: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each row's position among the distinct values (null for null), and those values."""
    if pa.types.is_null(values.type):
        values = values.cast(pa.string())
    coded = values if pa.types.is_dictionary(values.type) else values.dictionary_encode()
    return coded.indices, coded.dictionary


def convert_distinct(indices: pa.Array, distinct: pa.Array, data_type: DataType) -> list[Scalar]:
    """Convert the result of `distinct_values`. A category that no row holds may be anything."""
    with suppress(pa.ArrowInvalid):
        if (cast := _cast(distinct, data_type)) is not None:
            return list(cast.to_pylist())
    converted: list[Scalar] = []
    for position, value in enumerate(distinct.to_pylist()):
        try:
            converted.append(convert_value(value, data_type))
        except ConversionError:
            if (row := pc.index(indices, position).as_py()) >= 0:
                raise ConversionError(value, data_type, row) from None
            converted.append(None)
    return converted


def _cast(values: pa.Array, data_type: DataType) -> pa.Array | None:
    given = values.type
    if pa.types.is_null(given):
        return pa.nulls(len(values), data_type.arrow)
    if pa.types.is_dictionary(given):
        distinct = _cast(values.dictionary, data_type)
        return None if distinct is None else distinct.take(values.indices)
    is_text = given in (pa.string(), pa.large_string(), pa.string_view())
    is_number = pa.types.is_integer(given) or pa.types.is_floating(given)
    if data_type is DataType.DOUBLE and (is_number or is_text):
        doubles = values.cast(pa.float64(), safe=False)
        if pc.all(pc.is_finite(doubles), min_count=0).as_py():
            return doubles
        if is_text or pc.any(pc.is_inf(doubles)).as_py():
            return None
        return pc.if_else(pc.is_nan(doubles), None, doubles)
    agrees = {
        DataType.LONG: is_number or (is_text and _all_digits(values)),
        DataType.TEXT: is_text or pa.types.is_integer(given),
        DataType.DATE: DataType.of_arrow(given) is DataType.DATE,
        DataType.BOOLEAN: pa.types.is_boolean(given),
    }
    if not agrees.get(data_type):
        return None
    return values.cast(data_type.arrow, safe=data_type is not DataType.DATE)


def _all_digits(text: pa.Array) -> bool:
    # Arrow would also read 0x1F.
    return text.type != pa.string_view() and bool(pc.all(pc.ascii_is_decimal(text)).as_py())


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
    truth = _TRUTHS.get(_to_text(value).strip().lower())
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
    for pattern in _US_DATES if "/" in value else ():
        with suppress(ValueError):
            return datetime.strptime(value.strip(), pattern)
    return _to_date(datetime.fromisoformat(value.strip()))


_CONVERTERS: dict[DataType, Callable[[object], Scalar]] = {
    DataType.LONG: _to_long,
    DataType.DOUBLE: _to_double,
    DataType.TEXT: _to_text,
    DataType.BOOLEAN: _to_boolean,
    DataType.DATE: _to_date,
}
