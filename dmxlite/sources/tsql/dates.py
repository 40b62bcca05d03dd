"""The parts of a date, and the functions that use them. Weeks start on Sunday."""

from typing import NamedTuple

from dmxlite.errors import ProgrammingError, did_you_mean
from dmxlite.sources.tsql import types
from dmxlite.sources.tsql.conversions import as_text, converted, timestamp
from dmxlite.sources.tsql.tokens import refusal
from dmxlite.sources.tsql.types import TypeFamily
from dmxlite.sources.tsql.values import SqlValue, cast, failure, fill


class DatePart(NamedTuple):
    """A part's names, and templates for a datetime in $0. A function refuses what it lacks."""

    name: str
    abbreviations: tuple[str, ...]
    number: str  # For DATEPART.
    step: str = ""  # For DATEADD: the span of $1 of these.
    elapsed: str = ""  # For DATEDIFF: how many have begun since some fixed time.
    start: str = ""  # For DATETRUNC.
    word: str = ""  # For DATENAME, if that is not the number.
    is_clock: bool = False


def _clock_part(name: str, abbreviations: tuple[str, ...], number: str, size: int) -> DatePart:
    """A part that is `size` microseconds long."""
    count = f"(epoch_us($0) - epoch_us(TIMESTAMP '0001-01-01')) // {size}"
    step, start = f"to_microseconds($1 * {size})", f"date_trunc('{name}', $0)"
    return DatePart(name, abbreviations, number, step, count, start, is_clock=True)


_DAYS = "(CAST($0 AS DATE) - DATE '0001-01-01')"  # That day was a Monday.
_DAY = "to_days(CAST($1 AS INTEGER))", _DAYS, "date_trunc('day', $0)"
_PARTS = (
    DatePart(
        "year",
        ("yy", "yyyy"),
        "year($0)",
        "to_years(CAST($1 AS INTEGER))",
        "year($0)",
        "date_trunc('year', $0)",
    ),
    DatePart(
        "quarter",
        ("qq", "q"),
        "quarter($0)",
        "to_months(CAST($1 * 3 AS INTEGER))",
        "year($0) * 4 + quarter($0)",
        "date_trunc('quarter', $0)",
    ),
    DatePart(
        "month",
        ("mm", "m"),
        "month($0)",
        "to_months(CAST($1 AS INTEGER))",
        "year($0) * 12 + month($0)",
        "date_trunc('month', $0)",
        "monthname($0)",
    ),
    DatePart("dayofyear", ("dy", "y"), "dayofyear($0)", *_DAY),
    DatePart("day", ("dd", "d"), "day($0)", *_DAY),
    DatePart(
        "week",
        ("wk", "ww"),
        "(dayofyear($0) + 12 - dayofweek($0)) // 7",
        "to_days(CAST($1 * 7 AS INTEGER))",
        f"({_DAYS} + 1) // 7",
        "CAST($0 AS DATE) - CAST(dayofweek($0) AS INTEGER)",
    ),
    DatePart("iso_week", ("isowk", "isoww"), "week($0)", start="date_trunc('week', $0)"),
    DatePart("weekday", ("dw", "w"), "dayofweek($0) + 1", *_DAY[:2], word="dayname($0)"),
    _clock_part("hour", ("hh",), "hour($0)", 3_600_000_000),
    _clock_part("minute", ("mi", "n"), "minute($0)", 60_000_000),
    _clock_part("second", ("ss", "s"), "second($0)", 1_000_000),
    _clock_part("millisecond", ("ms",), "millisecond($0) % 1000", 1000),
    _clock_part("microsecond", ("mcs",), "microsecond($0) % 1000000", 1),
    DatePart("nanosecond", ("ns",), "microsecond($0) % 1000000 * 1000", is_clock=True),
)
DATE_PARTS = {name: part for part in _PARTS for name in (part.name, *part.abbreviations)}


def date_part(name: str) -> DatePart:
    """Look up a date part by its name or an abbreviation."""
    if name.lower() not in DATE_PARTS:
        hint = did_you_mean(name, (part.name for part in _PARTS))
        raise ProgrammingError(f"the source query cannot use the date part {name[:40]}", hint=hint)
    return DATE_PARTS[name.lower()]


def _template(function: str, template: str, part: DatePart, date: SqlValue | None = None) -> str:
    if not template:
        raise refusal(f"the date part {part.name} in {function}")
    if date and date.type.family is TypeFamily.TIME and not part.is_clock:
        raise ProgrammingError(f"the source query asks {function} for the {part.name} of a time")
    return template


def within_calendar(moment: str) -> str:
    """Wrap the SQL for a date, so that it fails outside the years 1 to 9999."""
    error = failure("computes the date $0, which is not in the years 1 to 9999")
    return fill(f"CASE WHEN year($0) BETWEEN 1 AND 9999 THEN $0 ELSE {error} END", moment)


def part_number(part: DatePart, date: SqlValue) -> str:
    """Translate DATEPART."""
    return fill(_template("DATEPART", part.number, part, date), timestamp(date))


def part_name(part: DatePart, date: SqlValue) -> str:
    """Translate DATENAME."""
    return fill(_template("DATENAME", part.word or part.number, part, date), timestamp(date))


def part_start(part: DatePart, date: SqlValue) -> SqlValue:
    """Translate DATETRUNC."""
    return cast(fill(_template("DATETRUNC", part.start, part, date), timestamp(date)), date.type)


def date_add(part: DatePart, number: SqlValue, date: SqlValue) -> SqlValue:
    """Translate DATEADD."""
    step = _template("DATEADD", part.step, part, date)
    moment = within_calendar(fill(f"$0 + {step}", timestamp(date), number))
    if date.type.name == "smalldatetime":
        return converted(SqlValue(moment, types.DATETIME), date.type)
    gains_clock = part.is_clock and date.type.family is TypeFamily.DATE
    return cast(moment, types.DATETIME if gains_clock else date.type)


def date_difference(part: DatePart, start: SqlValue, end: SqlValue) -> str:
    """Translate DATEDIFF, which counts the boundaries between two dates, not the whole spans."""
    count = _template("DATEDIFF", part.elapsed, part)
    return f"{fill(count, timestamp(end))} - {fill(count, timestamp(start))}"


def month_end(date: SqlValue, months: SqlValue | None = None) -> str:
    """Translate EOMONTH."""
    moment = date_add(DATE_PARTS["month"], months, date) if months else date
    return f"last_day({timestamp(moment).sql})"


def from_parts(*parts: SqlValue) -> str:
    """Return SQL for the date of a year, month and day, and perhaps an hour, minute, second and
    millisecond.
    """
    places = [f"${place}" for place in range(len(parts))]
    limits = [(1, 9999), (1, 12), (1, 31), (0, 23), (0, 59), (0, 59), (0, 999)]
    fits = " AND ".join(
        f"{place} BETWEEN {low} AND {high}"
        for place, (low, high) in zip(places, limits, strict=False)
    )
    moment = "TRY_CAST(printf('%04d-%d-%d', $0, $1, $2) AS TIMESTAMP)"
    if len(parts) > 3:
        moment += " + to_milliseconds((($3 * 60 + $4) * 60 + $5) * 1000 + $6)"
    error = failure(f"cannot make a date of the parts {', '.join(places)}")
    return fill(f"coalesce(CASE WHEN {fits} THEN {moment} END, {error})", *parts)


def is_date(value: SqlValue) -> str:
    """Translate ISDATE."""
    if value.type.is_temporal:
        return f"{value.sql} IS NOT NULL"
    moment = converted(SqlValue("$0", types.VARCHAR), types.DATETIME, is_try=True).sql
    is_coarse = r"NOT regexp_matches($0, ':\d+\.\d{4}')"
    return fill(
        f"coalesce(trim($0) <> '' AND {is_coarse} AND {moment} IS NOT NULL, false)", as_text(value)
    )
