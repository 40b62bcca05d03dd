"""The text in a file's cells as values. A column is read one way throughout, or not at all."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.conversion import ConversionError, convert_column, distinct_values, parse_date
from dmxlite.cases.datatypes import DataType
from dmxlite.errors import DataError

# Outside TEXT columns, these stand for a missing value.
_NO_VALUE = ["null", "na", "n/a", "#n/a", "nan"]
_GROUP_MARKS = {".": "[, '\xa0\u202f]", ",": "[. '\xa0\u202f]"}
_NUMBERS = {
    mark: rf"^[+-]?(([1-9]\d?\d?({group}\d\d\d)+|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$"
    for mark, group in _GROUP_MARKS.items()
}
_SAMPLE_ROWS = 100

_NUMBER_DOUBT = (
    "could have a decimal mark or a thousands separator",
    "save the file without thousands separators and with commas between fields, or settle it in "
    "the query: REPLACE(column, '.', '') drops points, REPLACE(column, ',', '.') reads commas as "
    "decimal marks, and CAST(column AS float) reads points as decimal marks",
)
_DATE_DOUBT = (
    "could have the day or the month first",
    "write dates year first, or settle it in the query: CONVERT(date, column, 103) reads the day "
    "first, and CONVERT(date, column, 101) the month",
)


class _AmbiguousValueError(ConversionError):
    def __init__(self, value: str, row: int, doubt: str, hint: str) -> None:
        DataError.__init__(self, f"{value!r} {doubt}, and no other value shows which", hint=hint)
        self.row = row


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that these cells show beyond doubt, if they agree on one."""
    shown = set()
    for cell in cells:
        marks = [mark for mark, pattern in _NUMBERS.items() if re.match(pattern, cell)]
        if len(marks) == 1 and marks[0] in cell:
            shown.add(marks[0])
    return shown.pop() if len(shown) == 1 else None


class Cells:
    """A column of text. `mark` is the file's decimal mark, or None if the file leaves it open."""

    def __init__(self, raw: pa.ChunkedArray, mark: str | None) -> None:
        self._raw = raw.cast(pa.string())
        self._mark = mark

    @cached_property
    def guessed(self) -> pa.ChunkedArray:
        """Numbers, truth values or dates if every value is one; else text."""
        present = _present(self._raw[:_SAMPLE_ROWS]).drop_null() or self._values.drop_null()
        first = present[0].as_py() if present else ""
        with suppress(ConversionError):
            if any(re.match(pattern, first) for pattern in _NUMBERS.values()):
                return self._guessed_numbers() or self._text
            if first.lower() in ("true", "false"):
                return self._read(DataType.BOOLEAN)
            if parse_date(first) or parse_date(first, day_first=True):
                return self._read(DataType.DATE)
        return self._text

    def read_as(self, data_type: DataType) -> pa.ChunkedArray:
        """The values as this type, or else a `ConversionError`."""
        if data_type is DataType.TEXT:
            return self._text
        if self.guessed.type == data_type.arrow:
            return self.guessed
        if data_type is DataType.DOUBLE and self.guessed.type == pa.int64():
            return self.guessed.cast(pa.float64(), safe=False)
        return self._read(data_type)

    @cached_property
    def _text(self) -> pa.ChunkedArray:
        return _trimmed(self._raw)

    @cached_property
    def _values(self) -> pa.Array:
        return _present(self._raw).combine_chunks()

    def _guessed_numbers(self) -> pa.ChunkedArray | None:
        with suppress(pa.ArrowInvalid):
            return _cast_numbers(self._raw, self._mark)
        with suppress(pa.ArrowInvalid):
            return _cast_numbers(_present(self._raw), self._mark)
        with suppress(pa.ArrowInvalid):
            plain = self._plain_numbers([self._mark] if self._mark else _NUMBERS)
            return _cast_numbers(pa.chunked_array([plain]), ".")
        return None

    def _read(self, data_type: DataType) -> pa.ChunkedArray:
        values = self._values
        if data_type is DataType.DATE:
            return pa.chunked_array([_dates(values)])
        try:
            plain = self._plain_numbers(_NUMBERS) if data_type.is_number else values
            return pa.chunked_array([convert_column(plain, data_type)])
        except _AmbiguousValueError:
            raise
        except ConversionError as error:
            raise ConversionError(values[error.row].as_py(), data_type, error.row) from None

    def _plain_numbers(self, marks: Iterable[str]) -> pa.Array:
        if self._mark:
            with suppress(ConversionError):
                return _respelt(self._values, self._mark)
        readings = [partial(_respelt, self._values, mark) for mark in marks]
        return _only_reading(self._values, readings, _NUMBER_DOUBT)


def _trimmed(raw: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without spaces at either end, and null if nothing else was there."""
    if all(map(_is_tight, raw.chunks)):
        return raw
    text = pc.utf8_trim_whitespace(raw)
    return pc.if_else(pc.equal(text, ""), None, text)


def _is_tight(text: pa.Array) -> bool:
    """Whether each value begins and ends in visible ASCII. Quicker than a trim, which copies."""
    if text.null_count == len(text):
        return True
    _, offsets, data = text.buffers()
    bounds = np.frombuffer(offsets, np.int32, text.offset + len(text) + 1)[text.offset :]
    if not data or np.count_nonzero(bounds[1:] == bounds[:-1]) != text.null_count:
        return False
    signed = np.frombuffer(data, np.int8)[: bounds[-1]]
    return all(signed.take(ends, mode="clip").min() > 32 for ends in (bounds[:-1], bounds[1:] - 1))


def _present(raw: pa.ChunkedArray) -> pa.ChunkedArray:
    text = _trimmed(raw)
    return pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(_NO_VALUE)), None, text)


def _cast_numbers(text: pa.ChunkedArray, mark: str | None) -> pa.ChunkedArray | None:
    """Numbers without separators, or else `ArrowInvalid`. None for codes, such as 01234."""
    with suppress(pa.ArrowInvalid):
        whole = _cast(text, pa.int64())
        longest = pc.max(pc.binary_length(text.filter(pc.starts_with(text, "0")))).as_py()
        return whole if (longest or 0) <= 1 else None
    if mark is None or (mark == "," and pc.any(pc.match_substring(text, ".")).as_py()):
        raise pa.ArrowInvalid("a point may separate thousands")
    doubles = _cast(pc.replace_substring(text, ",", ".") if mark == "," else text, pa.float64())
    if not pc.all(pc.is_finite(doubles)).as_py():
        raise pa.ArrowInvalid("not finite")
    too_long = all(pc.ascii_is_decimal(chunk).false_count == 0 for chunk in text.chunks)
    return None if too_long else doubles


def _cast(text: pa.ChunkedArray, arrow_type: pa.DataType) -> pa.ChunkedArray:
    # Arrow words an error for every bad value before it raises one, so fail on a few if possible.
    text[:_SAMPLE_ROWS].cast(arrow_type)
    return text.cast(arrow_type)


def _respelt(values: pa.Array, mark: str) -> pa.Array:
    """Numbers with this decimal mark, spelt with a point and no separators."""
    fits = pc.match_substring_regex(values, _NUMBERS[mark])
    if fits.false_count:
        row = pc.index(fits, False).as_py()
        raise ConversionError(values[row].as_py(), DataType.DOUBLE, row)
    ungrouped = pc.replace_substring_regex(values, _GROUP_MARKS[mark], "")
    return pc.replace_substring(ungrouped, ",", ".")


def _dates(values: pa.Array) -> pa.Array:
    if not pc.match_substring_regex(values, r"^\d\d?[-/ ]\d").true_count:
        return convert_column(values, DataType.DATE)
    indices, distinct = distinct_values(values)
    spellings = distinct.to_pylist()

    def reading(day_first: bool) -> pa.Array:
        dates: list[datetime] = []
        for position, text in enumerate(spellings):
            if (parsed := parse_date(text, day_first)) is None:
                raise ConversionError(text, DataType.DATE, pc.index(indices, position).as_py())
            dates.append(parsed)
        return pa.array(dates, DataType.DATE.arrow).take(indices)

    return _only_reading(values, [partial(reading, False), partial(reading, True)], _DATE_DOUBT)


def _only_reading(
    values: pa.Array, readings: Iterable[Callable[[], pa.Array]], doubt: tuple[str, str]
) -> pa.Array:
    """The result of the one reading that suits every value, or of several that agree."""
    results, failures = [], []
    for reading in readings:
        try:
            results.append(reading())
        except ConversionError as failure:
            failures.append(failure)
    if not results:
        raise max(failures, key=lambda failure: failure.row)
    row = pc.index(pc.equal(results[0], results[-1]), False).as_py()
    if row >= 0:
        raise _AmbiguousValueError(values[row].as_py(), row, *doubt)
    return results[0]
