"""How numbers, dates and missing values may be written as text, in any kind of source."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.conversion import ConversionError, distinct_values, parse_date
from dmxlite.cases.schema import DataType
from dmxlite.cases.source_options import DATE_ORDERS, NO_OPTIONS, SourceOptions

# Outside TEXT columns these stand for a missing value, as do `?`, `.` and stars.
NULL_WORDS = ("null", "na", "n/a", "#n/a", "nan")
_MISSING_MARKS = (*NULL_WORDS, "?", ".")
DECIMAL_MARKS = (".", ",")
_SPACES = " \xa0\u2009\u202f"
_GROUP_MARKS = {".": f"[,'\u2019{_SPACES}]", ",": f"[.'\u2019{_SPACES}]"}
_NUMBERS = {
    mark: rf"^[+-]?(([1-9]\d?\d?({group}\d\d\d)+|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$"
    for mark, group in _GROUP_MARKS.items()
}
_CURRENCY = "(?:[A-Z]{0,2}[$]|[¢£¤¥฿\u20a0-\u20c0])"
_UNIT = f"(?:{_CURRENCY}|%)"
_SPACE = f"[{_SPACES}]*"
# Patterns and replacements, applied in turn. Python and Arrow read them alike.
_STEPS_TO_BARE_NUMBER = (
    ("[\u2212\u2013]", "-"),
    (rf"^(?:([-+(]?){_SPACE}{_CURRENCY}{_SPACE}(.*)|(.*?){_SPACE}{_UNIT}(\)?))$", r"\1\2\3\4"),
    (r"^\(([^-+]+)\)$", r"-\1"),
    (r"^([^-+]*\d)-$", r"-\1"),  # As SAP and ledgers write it.
)
# Dates that begin like 03/04, and those that end in a year of two digits.
EITHER_ORDER = rf"^\d\d?[-/{_SPACES}]\d"
SHORT_YEAR = r"(?i)^(\d\d?|[a-z]+)[-/. ](.*[-/. ])?\d\d(,?[ T]+\d\d?:.*)?$"
_FEWEST_STEPS, _FEWEST_STEPS_OF_DAYS = 2, 4


@dataclass(frozen=True)
class Notation:
    """What is known of the way that a table writes its values, before a column is looked at."""

    options: SourceOptions = NO_OPTIONS
    shown_decimal: str | None = None  # What the file's separator or its other columns show.
    doubts_point: bool = False  # Whether 1.234 may be a whole number, as beside semicolons.
    unit: str | None = None  # The currency or percent sign of a column's earlier values.

    @property
    def decimal(self) -> str | None:
        """The mark that a number without separators is taken to have, if there is one."""
        return self.options.decimal or self.shown_decimal or (None if self.doubts_point else ".")


def shown_decimal(cells: Iterable[str]) -> str | None:
    """Return the decimal mark that these cells show beyond doubt, if they agree on one."""
    shown = set()
    for bare in (_bare(cell) for cell in cells if "." in cell or "," in cell):
        marks = [mark for mark, pattern in _NUMBERS.items() if re.match(pattern, bare)]
        if len(marks) == 1 and marks[0] in bare:
            shown.add(marks[0])
    return shown.pop() if len(shown) == 1 else None


def is_missing_mark(cell: str, options: SourceOptions = NO_OPTIONS) -> bool:
    """Whether a trimmed cell is missing, if it is among numbers or dates."""
    given = map(str.lower, options.missing or ())
    return not cell.strip("*") or cell.lower() in (*_MISSING_MARKS, *given)


def apparent_type(cell: str) -> DataType:
    """Return what one trimmed cell could be read as: DOUBLE for any number, DATE, or else TEXT."""
    if not re.search("[0-9]", cell):
        return DataType.TEXT
    if any(re.match(pattern, _bare(cell)) for pattern in _NUMBERS.values()):
        return DataType.DOUBLE
    is_date = any(parse_date(cell, order) for order in DATE_ORDERS)
    return DataType.DATE if is_date else DataType.TEXT


def _bare(cell: str) -> str:
    """Strip a number of its currency or percent sign, and put any minus in front."""
    for pattern, replacement in (
        _STEPS_TO_BARE_NUMBER if cell.lstrip("-").strip("0123456789.,") else ()
    ):
        cell = re.sub(pattern, replacement, cell[:100])
    return cell


def without_missing_marks(text: pa.Array) -> pa.Array:
    """Return trimmed text with null for the marks that mean missing among numbers and dates."""
    is_mark = pc.is_in(pc.ascii_lower(text), pa.array(_MISSING_MARKS))
    if pc.starts_with(text, "*").true_count:
        is_mark = pc.or_(is_mark, pc.match_substring_regex(text, r"^\*+$"))
    return pc.if_else(is_mark, None, text) if is_mark.true_count else text


def is_declared_missing(values: pa.Array, notation: Notation) -> pa.Array:
    """Mark the values that the MISSING option names.

    Its -999 also stands for -999.0 and the like.
    """
    marks = notation.options.missing or ()
    numbers = {mark: Decimal(mark) for mark in marks if re.fullmatch(r"-?\d+(\.\d+)?", mark)}
    if DataType.of_arrow(values.type).is_number:
        wanted = pa.array(map(float, numbers.values()), pa.float64())
        width = values.type if values.type == pa.float32() else pa.float64()
        return pc.is_in(values.cast(width, safe=False), wanted.cast(width))
    patterns = [re.escape(mark) for mark in marks]
    for number in numbers.values():
        whole, _, fraction = f"{number.normalize():f}".partition(".")
        point = re.escape(notation.decimal or ".")
        patterns.append(f"{whole}({point}{fraction}0*){'' if fraction else '?'}")
    return pc.match_substring_regex(values, rf"(?i)^\s*({'|'.join(patterns)})\s*$").fill_null(False)


def units_of(values: pa.Array) -> pa.Array:
    """Return each value's currency or percent sign, or null."""
    return pc.struct_field(pc.extract_regex(values, f"(?P<unit>{_UNIT})"), "unit")


def plain_numbers(values: pa.Array, mark: str) -> pa.Array:
    """Respell numbers that have this decimal mark: with a point, and without separators or units.

    A value that is no such number raises a `ConversionError`.
    """
    bare, fits = values, pc.match_substring_regex(values, _NUMBERS[mark])
    if has_signs := bool(fits.false_count):
        for pattern, replacement in _STEPS_TO_BARE_NUMBER:
            bare = pc.replace_substring_regex(bare, pattern, replacement)
        fits = pc.match_substring_regex(bare, _NUMBERS[mark])
    if fits.false_count:
        row = pc.index(fits, False).as_py()
        raise ConversionError(values[row].as_py(), DataType.DOUBLE, row)
    plain = pc.replace_substring(pc.replace_substring_regex(bare, _GROUP_MARKS[mark], ""), ",", ".")
    if not has_signs:
        return plain
    # An exponent gives the nearest double to 0.07, which a division by 100 may miss.
    hundredths = pc.binary_join_element_wise(plain, "e-2", "")
    return pc.if_else(pc.match_substring(values, "%"), hundredths, plain)


def dates_in_order(values: pa.Array, order: str) -> pa.Array:
    """Parse text as dates in an order such as DMY, or raise a `ConversionError`."""
    indices, distinct = distinct_values(values)
    dates: list[datetime] = []
    for position, text in enumerate(distinct.to_pylist()):
        if (parsed := parse_date(text, order)) is None:
            raise ConversionError(text, DataType.DATE, pc.index(indices, position).as_py())
        dates.append(parsed)
    return pa.array(dates, DataType.DATE.arrow).take(indices)


def is_even_series(dates: Iterable[pa.Array], beyond_chance: bool) -> bool:
    """Whether the distinct dates are all one step apart, in months or in time.

    With `beyond_chance`, there must also be too many of them for that to be an accident.
    """
    distinct = [piece.drop_null().unique().to_numpy() for piece in dates]
    times = np.unique(np.concatenate(distinct))
    months = times.astype("M8[M]")
    is_monthly = len(np.unique(np.diff(months))) == len(np.unique(times - months)) == 1
    if beyond_chance and len(times) <= (_FEWEST_STEPS if is_monthly else _FEWEST_STEPS_OF_DAYS):
        return False
    return is_monthly or len(np.unique(np.diff(times))) <= 1
