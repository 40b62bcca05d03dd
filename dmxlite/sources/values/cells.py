"""Reads a column of text as numbers, dates or Booleans.

A column is read one way throughout, or not at all.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import filterfalse
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.conversion import ConversionError, convert_column
from dmxlite.cases.schema import DataType
from dmxlite.cases.source_options import SourceOptions
from dmxlite.common.arrays import text_buffers
from dmxlite.errors import DataError, counted
from dmxlite.runtime.losses import Loss
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.values.notation import (
    DECIMAL_MARKS,
    EITHER_ORDER,
    NULL_WORDS,
    SHORT_YEAR,
    Notation,
    apparent_type,
    dates_in_order,
    is_declared_missing,
    is_even_series,
    is_missing_mark,
    plain_numbers,
    units_of,
    without_missing_marks,
)

_SAMPLE_ROWS = 100
_SEARCHED_VALUES = 4096
_LONGEST_NULL_WORD = max(map(len, NULL_WORDS))
_LOWER_CASE_BIT = 0x20
_LIKE_A_NUMBER = (
    r"^[-+(\p{Sc}\p{Zs}]*[\d.,]+(\p{Zs}\d{3}[\d.,]*)*([eE][-+]?\d+)?[-%)\p{Sc}\p{Zs}]*$"
)
_TRAILING_MINUS = r"\d[-\x{2212}\x{2013}]"
# A column, in at least one piece.
Pieces: TypeAlias = Sequence[pa.Array]
_Conversion: TypeAlias = Callable[[pa.Array], pa.Array]

_NUMBER_DOUBT = (
    "could have a decimal mark or a thousands separator, and no other value shows which",
    f"{SourceOptions(decimal='.').advice()}; for a decimal comma, write ','",
)
_DATE_DOUBT = (
    "could have the day or the month first, and no other value shows which",
    f"{SourceOptions(date_order='DMY').advice()}; for the month first, write 'MDY'. For one "
    "column, CONVERT(date, column, 103) reads the day first, and CONVERT(date, column, 101) the "
    "month",
)


class DoubtfulValueError(ConversionError):
    """A value that is a number or a date, but whose meaning the column leaves open."""

    def __init__(self, value: str, row: int, doubt: str, hint: str) -> None:
        DataError.__init__(self, f"{value!r} {doubt}", hint=hint)
        self.row = row


class _Converted(Sequence[pa.Array]):
    """Pieces that are converted each time that they are read, and so take no memory."""

    def __init__(self, convert: _Conversion, pieces: Pieces) -> None:
        self._convert, self._pieces = convert, pieces

    def __len__(self) -> int:
        return len(self._pieces)

    def __getitem__(self, position: Any) -> pa.Array:
        return self._convert(self._pieces[position])


class Cells:
    """A column of text, and the one set of rules by which text is read as other types.

    A column that `is_large` keeps no converted values, but converts each piece anew when it is
    read.
    """

    doubt: DoubtfulValueError | None = None  # Why `guessed` left numbers or dates as text.
    chosen: str | None = None  # The decimal mark or the order of dates that the values showed.
    is_read_as_series = False  # Whether only the dates' even steps showed their order.
    _is_plain = False  # Whether the text was all bare numbers.
    _may_have_short_years = False

    def __init__(
        self, raw: Pieces, notation: Notation, is_large: bool = False, is_computed_on: bool = False
    ) -> None:
        self._notation = notation
        self._is_computed_on = is_computed_on  # A query uses it as numbers or dates.
        self._is_large = is_large
        self.unit = notation.unit
        self._given = raw
        self._raw = self._mapped(self._undeclared, raw) if notation.options.missing else raw

    @cached_property
    def first_value(self) -> str:
        """The first value that is no mark for a missing one; empty if there is none."""
        cells = ((cell.as_py() or "").rstrip("\0").strip() for cell in self._raw[0][:_SAMPLE_ROWS])
        return next(filterfalse(is_missing_mark, cells), "") or _first_value(self._raw)

    @cached_property
    def guessed(self) -> Pieces:
        """The column as numbers, Booleans or dates, if every value is one; or else as text."""
        apparent = apparent_type(self.first_value)
        try:
            if apparent.is_number:
                return self._guessed_numbers() or self._text
            if self.first_value.lower() in ("true", "false"):
                return self._read(DataType.BOOLEAN)
            if apparent is DataType.DATE:
                return self._read(DataType.DATE)
        except ConversionError as error:
            self.doubt = error if isinstance(error, DoubtfulValueError) else None
        return self._text

    def read_as(self, data_type: DataType) -> Pieces:
        """Return the values as this type, or raise a `ConversionError`."""
        if data_type is DataType.TEXT:
            return self._text
        guessed = self.guessed[0].type
        if guessed == data_type.arrow:
            return self.guessed
        if data_type is DataType.DOUBLE and guessed == pa.int64():
            return _Converted(lambda whole: whole.cast(pa.float64(), safe=False), self.guessed)
        return self._read(data_type)

    def report(self, data_type: DataType, monitor: Monitor, column: str) -> None:
        """Give notice of what reading the column as this type has made of its text."""
        if self._raw is not self._given:
            count_missing(self._given, self._raw, monitor, column, loss=None)
        if data_type is DataType.TEXT:
            self._report_null_words(monitor, column)
        elif not self._is_plain:
            count_missing(self._raw, self._values, monitor, column, loss=Loss.VALUE)
        if data_type is DataType.DATE and self.is_read_as_series:
            monitor.notice(
                f"{column} is read as {self.chosen}, since only that is an even series", loss=None
            )
        if (
            data_type is DataType.DATE
            and self._may_have_short_years
            and _any_match(self._values, SHORT_YEAR)
        ):
            years = pa.chunked_array(map(pc.year, self.read_as(data_type)))
            first, last = pc.min_max(years).as_py().values()
            span = f"{first} to {last}" if first < last else first
            monitor.notice(f"{column} has years of two digits, read as {span}", loss=None)

    def why_text(self) -> str | None:
        """Say why a column that looks like numbers or dates was left as text, if it was."""
        if self.doubt:
            return f"{self.doubt.message}; {self.doubt.hint}"
        sample = _present(self._raw[0][:_SAMPLE_ROWS]).drop_null()
        if pc.match_substring_regex(sample, _LIKE_A_NUMBER).true_count <= 0.8 * len(sample):
            return None
        first_row = 0
        for piece in self._values:
            if (
                row := pc.index(pc.match_substring_regex(piece, _LIKE_A_NUMBER), False).as_py()
            ) >= 0:
                return f"row {first_row + row + 1:,} has {piece[row].as_py()[:40]!r} among numbers"
            first_row += len(piece)
        if self._may_be_open_ranges():
            return "every value ends in a minus, as an open range such as 2019- does"
        return self._other_decimal_mark()

    def _other_decimal_mark(self) -> str | None:
        """Say so if the values are numbers, but only by the mark that the file does not use."""
        mark = "." if self._notation.decimal == "," else ","
        if not _any_match(self._values, f"[{mark}]"):
            return None
        try:
            self._checked(partial(plain_numbers, mark=mark), self._values)
        except ConversionError:
            return None
        advice = SourceOptions(decimal=mark).advice()
        return f"it is numbers only if {mark!r} is the decimal mark; if so, {advice}"

    def _report_null_words(self, monitor: Monitor, column: str) -> None:
        words = _counted_values(filter(len, map(_null_words, self._text)))
        for word, count in words.items():
            monitor.notice(
                f"{column} has {word!r} in {counted(count, 'row')}, {_kept(word)}", loss=None
            )

    @cached_property
    def _text(self) -> Pieces:
        return self._mapped(_trimmed, self._raw)

    @cached_property
    def _values(self) -> Pieces:
        return self._mapped(_present, self._raw)

    def _undeclared(self, raw: pa.Array) -> pa.Array:
        return pc.if_else(is_declared_missing(raw, self._notation), None, raw)

    def _mapped(self, convert: _Conversion, pieces: Pieces) -> Pieces:
        return _Converted(convert, pieces) if self._is_large else list(map(convert, pieces))

    def _checked(self, convert: _Conversion, pieces: Pieces) -> Pieces:
        """Convert each piece as `_mapped` does, but raise any error now, with its row in the
        column.
        """
        kept, first_row = [], 0
        for piece in pieces:
            try:
                converted = convert(piece)
            except ConversionError as error:
                error.row += first_row
                raise
            kept += [] if self._is_large else [converted]
            first_row += len(piece)
        return kept or _Converted(convert, pieces)

    def _guessed_numbers(self) -> Pieces | None:
        """Return the column as numbers, trying the cheapest reading first, or None."""
        mark = self._notation.decimal
        with suppress(pa.ArrowInvalid):
            numbers = self._cast_numbers(self._raw, mark)
            self._is_plain = True
            return numbers
        with suppress(pa.ArrowInvalid):
            return self._cast_numbers(self._values, mark)
        if not self._is_computed_on and self._may_be_open_ranges():
            return None
        with suppress(pa.ArrowInvalid):
            return self._cast_numbers(self._plain_numbers(is_declared=False), ".")
        return None

    def _may_be_open_ranges(self) -> bool:
        """Whether every value has a minus after its digits, as `2019-` does."""
        matches = (pc.match_substring_regex(piece, _TRAILING_MINUS) for piece in self._values)
        return not any(found.false_count for found in matches)

    def _cast_numbers(self, text: Pieces, mark: str | None) -> Pieces | None:
        """Cast numbers that have no separators, or raise `ArrowInvalid`.

        Codes such as 01234 give None.
        """
        with suppress(pa.ArrowInvalid):
            whole = self._checked(partial(_cast, arrow_type=pa.int64()), text)
            return None if any(map(_has_leading_zeros, text)) else whole
        doubles = self._checked(partial(_cast_doubles, mark=mark), text)
        too_long = all(pc.ascii_is_decimal(piece).false_count == 0 for piece in text)
        return None if too_long else doubles

    def _read(self, data_type: DataType) -> Pieces:
        convert = partial(convert_column, data_type=data_type)
        try:
            if data_type is DataType.DATE and _any_match(self._values, r"^\d{0,2}\D"):
                return self._dates()
            values = self._plain_numbers(is_declared=True) if data_type.is_number else self._values
            return self._checked(convert, values)
        except DoubtfulValueError:
            raise
        except ConversionError as error:
            as_written = ConversionError(cell := _value_at(self._values, error.row), data_type)
            as_written.row, as_written.cell = error.row, cell
            raise as_written from None

    def _plain_numbers(self, is_declared: bool) -> Pieces:
        """Respell the column as bare numbers, by the one decimal mark that suits all of it.

        A column that is declared to be numbers may have another mark than its file shows.
        """
        notation, marks = self._notation, DECIMAL_MARKS
        readings = {mark: partial(plain_numbers, mark=mark) for mark in marks}
        likely = notation.options.decimal or notation.shown_decimal
        if not likely and not notation.doubts_point and not _any_match(self._values, ","):
            likely = "."
        try:
            fitting = self._fitting({likely: readings[likely]} if likely else readings)
        except ConversionError:
            if notation.options.decimal or not (likely and is_declared):
                raise
            fitting = self._fitting(readings)
        self._require_one_unit()
        return self._agreed(fitting, _NUMBER_DOUBT)

    def _require_one_unit(self) -> None:
        units, first_row = [self.unit] if self.unit else [], 0
        for piece in self._values:
            signs = units_of(piece)
            units = list(dict.fromkeys([*units, *signs.drop_null().unique().to_pylist()]))
            if len(units) > 1:
                row = pc.index(signs, units[1]).as_py()
                raise DoubtfulValueError(
                    piece[row].as_py(),
                    first_row + row,
                    f"is in {units[1]}, but an earlier value is in {units[0]}",
                    "convert the amounts to one unit, in the source or in its query",
                )
            first_row += len(piece)
        self.unit = next(iter(units), None)

    def _dates(self) -> Pieces:
        """Read dates that may have the day or the month first, in the one order that the column
        shows.
        """
        given, self._may_have_short_years = self._notation.options.date_order, True
        if not given and not _any_match(self._values, EITHER_ORDER):
            given = "DMY"  # As in 5-Feb-01 and 31.01.2020.
        orders = [given] if given else ["MDY", "DMY"]
        fitting = self._fitting({order: partial(dates_in_order, order=order) for order in orders})
        try:
            return self._agreed(fitting, _DATE_DOUBT)
        except DoubtfulValueError:
            even = [order for order in orders if is_even_series(fitting[order], False)]
            if len(even) != 1 or not is_even_series(fitting[even[0]], beyond_chance=True):
                raise
        self.chosen, self.is_read_as_series = even[0], True
        return fitting[even[0]]

    def _fitting(self, readings: Mapping[str, _Conversion]) -> dict[str, Pieces]:
        """Try each reading, and return the results of those that suit every value. One must."""
        results, failures = {}, []
        for name, reading in readings.items():
            try:
                results[name] = self._checked(reading, self._values)
            except ConversionError as failure:
                failures.append(failure)
        if not results:
            raise max(failures, key=lambda failure: failure.row)
        if failures:
            self.chosen = next(iter(results))
        return results

    def _agreed(self, fitting: Mapping[str, Pieces], doubt: tuple[str, str]) -> Pieces:
        """Return the values if all fitting readings agree, or raise a `DoubtfulValueError`."""
        results, first_row = list(fitting.values()), 0
        for one, other in zip(*results, strict=True) if len(results) > 1 else ():
            if (row := pc.index(pc.equal(one, other), False).as_py()) >= 0:
                row += first_row
                raise DoubtfulValueError(_value_at(self._values, row), row, *doubt)
            first_row += len(one)
        return results[0]


def count_missing(
    before: Pieces, after: Pieces, monitor: Monitor, column: str, loss: Loss | None
) -> None:
    """Give notice of the values that have become null, blank text aside."""
    lost = (
        _trimmed(old.filter(new.is_null()).cast(pa.string()))
        for old, new in zip(before, after, strict=True)
        if new.null_count > old.null_count
    )
    for mark, count in _counted_values(lost).items():
        monitor.count(count, "value", f"{mark!r} in {column} read as missing", loss=loss)


def report_null_words(text: pa.Array, monitor: Monitor, column: str) -> None:
    """Give notice of words such as NULL and NA in one batch of a column that stays text.

    A long batch is sampled at even steps, so a rare word may be missed. To look at every value
    would make loading a DataFrame of text up to 40% slower.
    """
    if (step := -(-len(text) // _SEARCHED_VALUES)) > 1:
        text = text.take(np.arange(0, len(text), step))
    for word in _null_words(text.cast(pa.string())).unique().to_pylist():
        monitor.notice(f"{column} has {word!r}, {_kept(word)}", loss=None)


def _kept(word: str) -> str:
    return f"kept as text; the source's option {SourceOptions(missing=(word,))} makes it missing"


def _counted_values(pieces: Iterable[pa.Array]) -> Counter[str]:
    counts = Counter[str]()
    for piece in pieces:
        found = piece.drop_null().value_counts().to_pylist()
        counts.update({entry["values"]: entry["counts"] for entry in found})
    return counts


def _any_match(pieces: Pieces, pattern: str) -> bool:
    return any(pc.match_substring_regex(piece, pattern).true_count for piece in pieces)


def _first_value(raw: Pieces) -> str:
    present = (_present(piece).drop_null() for piece in raw)
    return next((str(piece[0].as_py()) for piece in present if len(piece)), "")


def _value_at(pieces: Pieces, row: int) -> str:
    for piece in pieces:
        if row < len(piece):
            break
        row -= len(piece)
    return str(piece[row].as_py())


def _trimmed(raw: pa.Array) -> pa.Array:
    """Trim spaces from both ends, and make blank text null.

    A NUL is blank too: bcp writes '' so.
    """
    if _is_tight(raw):
        return raw
    text = pc.utf8_trim_whitespace(pc.ascii_rtrim(raw, "\0"))
    return pc.if_else(pc.equal(text, ""), None, text)


def _is_tight(text: pa.Array) -> bool:
    """Whether each value begins and ends in visible ASCII. Quicker than a trim, which copies."""
    if text.null_count == len(text):
        return True
    bounds, utf8 = text_buffers(text)
    if not len(utf8) or np.count_nonzero(bounds[1:] == bounds[:-1]) != text.null_count:
        return False
    signed = utf8.view(np.int8)[: bounds[-1]]
    return all(signed.take(ends, mode="clip").min() > 32 for ends in (bounds[:-1], bounds[1:] - 1))


def _present(raw: pa.Array) -> pa.Array:
    return without_missing_marks(_trimmed(raw))


def _null_words(text: pa.Array) -> pa.Array:
    """Return the values that are NULL, NA or the like.

    First letters rule out most, without a search.
    """
    if text.null_count == len(text):
        return text[:0]
    bounds, utf8 = text_buffers(text)
    if not len(utf8):
        return text[:0]
    initials = utf8.take(bounds[:-1], mode="clip") | _LOWER_CASE_BIT
    rows = np.flatnonzero((initials == ord("n")) | (initials == ord("#")))
    lengths = bounds.take(rows + 1) - bounds.take(rows)
    if not len(rows := rows[(lengths > 1) & (lengths <= _LONGEST_NULL_WORD)]):
        return text[:0]
    short = text.take(rows)
    return short.filter(pc.is_in(pc.ascii_lower(short), pa.array(NULL_WORDS)))


def _has_leading_zeros(text: pa.Array) -> bool:
    if text.null_count == len(text):
        return False
    bounds, utf8 = text_buffers(text)
    begins_with_zero = utf8.take(bounds[:-1], mode="clip") == ord("0")
    found = np.flatnonzero(begins_with_zero & (np.diff(bounds) > 1))
    return bool(len(found)) and text.take(found).null_count < len(found)


def _cast_doubles(text: pa.Array, mark: str | None) -> pa.Array:
    if mark is None or (mark == "," and pc.match_substring(text, ".").true_count):
        raise pa.ArrowInvalid("a point may separate thousands")
    doubles = _cast(pc.replace_substring(text, ",", ".") if mark == "," else text, pa.float64())
    if pc.is_finite(doubles).false_count:
        raise pa.ArrowInvalid("not finite")
    return doubles


def _cast(text: pa.Array, arrow_type: pa.DataType) -> pa.Array:
    # Arrow words an error for every bad value before it raises one, so fail on a few if possible.
    text[:_SAMPLE_ROWS].cast(arrow_type)
    return text.cast(arrow_type)
