"""Dates to and from text, as SQL Server reads and writes them in US English."""

import re
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from dmxlite.sources.tsql.tokens import refusal
from dmxlite.sources.tsql.types import TypeFamily
from dmxlite.sources.tsql.values import SqlValue, fill, quoted

DAY_ZERO = datetime(1900, 1, 1)
# In a style's place: read only dates that mean the same with the day or the month first.
UNAMBIGUOUS = -1
_LAST_SHORT_YEAR = 49  # 49 is 2049, and 50 is 1950.
_MONTHS = """january february march april may june july august september october november
    december""".split()
_MONTH_NUMBERS = {
    name: number for number, month in enumerate(_MONTHS, 1) for name in (month, month[:3])
}
_CLOCK = re.compile(
    r"""(?:^|(?<=[ t]))(?P<hour>\d\d?)
    (?: :(?P<minute>\d\d?) (?: :(?P<second>\d\d?) (?:\.(?P<fraction>\d{0,9})|:(?P<ms>\d{1,3}))? )?
      | (?=\ ?[ap]m) )
    \ ?(?P<half>[ap]m)? \ ?(?:z|(?P<sign>[+-])(?P<zone_hours>\d\d?):(?P<zone_minutes>\d\d?))?$""",
    re.VERBOSE | re.ASCII,
)
_LONGEST_DATE = 60


class Style(NamedTuple):
    """How CONVERT writes a date, in the patterns of FORMAT. `_` pads a number with a space."""

    day: str
    clock: str = ""
    between: str = " "


_SHORT_STYLES = {
    1: "MM/dd/yy",
    2: "yy.MM.dd",
    3: "dd/MM/yy",
    4: "dd.MM.yy",
    5: "dd-MM-yy",
    6: "dd MMM yy",
    7: "MMM dd, yy",
    10: "MM-dd-yy",
    11: "yy/MM/dd",
    12: "yyMMdd",
}
STYLES = {
    **{number: Style(day) for number, day in _SHORT_STYLES.items()},
    **{number + 100: Style(day.replace("yy", "yyyy")) for number, day in _SHORT_STYLES.items()},
    **dict.fromkeys((0, 100), Style("MMM _d yyyy", "_h:mmtt")),
    **dict.fromkeys((8, 24, 108), Style("", "HH:mm:ss")),
    **dict.fromkeys((9, 109), Style("MMM _d yyyy", "_h:mm:ss:ffftt")),
    **dict.fromkeys((13, 113), Style("dd MMM yyyy", "HH:mm:ss:fff")),
    **dict.fromkeys((14, 114), Style("", "HH:mm:ss:fff")),
    **dict.fromkeys((20, 120), Style("yyyy-MM-dd", "HH:mm:ss")),
    **dict.fromkeys((21, 25, 121), Style("yyyy-MM-dd", "HH:mm:ss.fff")),
    22: Style("MM/dd/yy", "_h:mm:ss tt"),
    23: Style("yyyy-MM-dd"),
    **dict.fromkeys((126, 127), Style("yyyy-MM-dd", "HH:mm:ss.fff", "T")),
}
# Each is a directive of strftime, or else a template.
_FIELDS = {
    "yyyy": "lpad(CAST(year($0) AS VARCHAR), 4, '0')",
    "yy": "%y",
    "y": "%-y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%-m",
    "dddd": "%A",
    "ddd": "%a",
    "dd": "%d",
    "d": "%-d",
    "HH": "%H",
    "H": "%-H",
    "hh": "%I",
    "h": "%-I",
    "mm": "%M",
    "m": "%-M",
    "ss": "%S",
    "s": "%-S",
    "tt": "%p",
    "t": "left(strftime($0, '%p'), 1)",
    "_d": "lpad(strftime($0, '%-d'), 2, ' ')",
    "_h": "lpad(strftime($0, '%-I'), 2, ' ')",
    **{"f" * digits: f"left(strftime($0, '%f0'), {digits})" for digits in range(1, 8)},
}
_FIELD = r"""([yMdHhmstfFgKz])\1*|\\.|'[^']*'|"[^"]*"|."""


def written(moment: SqlValue, pattern: str, is_style: bool = False) -> str:
    """Return SQL that spells a datetime by one of .NET's custom patterns, such as `dd/MM/yyyy`."""
    pieces = []
    for match in re.finditer(f"_[dh]|{_FIELD}" if is_style else _FIELD, pattern, re.DOTALL):
        field = match[0]
        if match[1] and field not in _FIELDS:
            raise refusal(f"{field!r} in the format of a date")
        text = field if len(field) == 1 else field[1:] if field[0] == "\\" else field[1:-1]
        piece = _FIELDS.get(field, "" if field == "%" else text.replace("%", "%%"))
        pieces.append((field in _FIELDS and "$0" in piece, piece))
    parts, formats = [], []
    for is_template, run in groupby(pieces, key=lambda piece: piece[0]):
        if is_template:
            parts += [template for _, template in run]
        else:
            formats.append(quoted("".join(directive for _, directive in run)))
            parts.append(f"strftime($0, ${len(formats)})")
    return fill(" || ".join(parts), moment, *formats)


def styled(moment: SqlValue, family: TypeFamily, scale: int, number: int) -> str:
    """Return SQL that spells a datetime in one of CONVERT's styles.

    `family` and `scale` are of its original type.
    """
    day, clock, between = STYLES[number]
    if family is TypeFamily.DATE and day:
        clock = ""
    elif family is TypeFamily.TIME and clock:
        day, clock = "", clock.replace("_h", "h")
    fraction = "." + "f" * scale if scale else ""
    if family is not TypeFamily.DATETIME:
        clock = re.sub("[:.]fff", fraction, clock)
    sql = written(moment, between.join(filter(None, (day, clock))), is_style=True)
    return f"regexp_replace({sql}, '\\.0+$', '')" if between == "T" else sql


def read_moment(text: str, style: int) -> datetime | None:
    """Parse text as a date and time, or return None. A time with a zone is moved to UTC."""
    text = text.strip(" ").lower()
    if len(text) > _LONGEST_DATE:
        return None
    clock = _CLOCK.search(text)
    day = re.sub(r"(?<=\d)t$", "", text[: clock.start()]) if clock else text
    try:
        moment = _read_day(day.strip(" "), style) if day.strip(" ") else DAY_ZERO
        return moment + _read_clock(clock) if clock else moment
    except (ValueError, OverflowError):
        return None


def _read_clock(clock: re.Match[str]) -> timedelta:
    hour, minute, second = (int(clock[part] or 0) for part in ("hour", "minute", "second"))
    if clock["half"] == "pm" and 0 < hour < 12:
        hour += 12
    elif clock["half"] == "am" and hour >= 12:
        hour = 0 if hour == 12 else 24
    if hour > 23 or minute > 59 or second > 59:
        raise ValueError
    microseconds = int((clock["fraction"] or "").ljust(6, "0")[:6]) + 1000 * int(clock["ms"] or 0)
    zone = 60 * int(clock["zone_hours"] or 0) + int(clock["zone_minutes"] or 0)
    minute += zone if clock["sign"] == "-" else -zone
    return timedelta(hours=hour, minutes=minute, seconds=second, microseconds=microseconds)


def _read_day(text: str, style: int) -> datetime:
    if re.fullmatch(r"[0-9]{4}([0-9]{2}){,2}", text):
        year, month, day = (
            (text, "1", "1") if len(text) == 4 else (text[:-4], text[-4:-2], text[-2:])
        )
    elif numbers := re.fullmatch(r"([0-9]+)([-/.])([0-9]+)\2([0-9]+)", text):
        year, month, day = _in_order([numbers[1], numbers[3], numbers[4]], style)
    else:
        year, month, day = _with_month_name(re.findall(r"[0-9]+|[a-z]+|[^ ,/.-]", text))
    if len(year) not in (1, 2, 4):
        raise ValueError
    century = 0 if len(year) == 4 else 2000 if int(year) <= _LAST_SHORT_YEAR else 1900
    return datetime(century + int(year), int(month), int(day))


def _in_order(numbers: list[str], style: int) -> list[str]:
    """The year, month and day among three numbers. A year of four digits may stand anywhere."""
    if len(numbers[0]) == 4:
        return numbers
    pattern = STYLES[max(style, 0)].day
    has_century = 4 in map(len, numbers)
    if style % 100 in _SHORT_STYLES and has_century != ("yyyy" in pattern):
        raise ValueError
    if not has_century and pattern.startswith("y"):
        return numbers
    year = numbers.pop(1 if len(numbers[1]) == 4 else 2)
    if style == UNAMBIGUOUS and int(numbers[0]) != int(numbers[1]) <= 12:
        raise ValueError
    return [year, *(reversed(numbers) if pattern.startswith("d") else numbers)]


def _with_month_name(parts: list[str]) -> list[str]:
    """The year, month and day of a date such as `15 April 96` or `Apr 1996`."""
    numbers = [part for part in parts if part not in _MONTH_NUMBERS]
    (month,) = (str(_MONTH_NUMBERS[part]) for part in parts if part in _MONTH_NUMBERS)
    if len(numbers) == 1 and len(numbers[0]) == 4:
        return [numbers[0], month, "1"]
    first, second = numbers
    return [first, month, second] if len(first) == 4 else [second, month, first]
