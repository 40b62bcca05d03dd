"""The ways of counting time that a KEY TIME column may follow.

A *stamp* is a key's number, or a date's microseconds. A *calendar* is a way of counting time. Its
`split` divides stamps into whole *ticks*, such as months, and what is left over; its `join` puts
them together again. Its `cycles` are the ticks in a day, a week and so on, and end with the year.
"""

from dataclasses import dataclass
from datetime import date
from enum import Enum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dmxlite.cases.series.zones import to_local, to_utc
from dmxlite.common.arrays import Indices, Mask

Stamps: TypeAlias = NDArray[Any]
MOST_TICKS = 2**62
DAY = 86_400_000_000
WEEK = 7 * DAY
DAYS_A_YEAR = 365.25
MONDAY_TO_FRIDAY = (0, 1, 2, 3, 4)
_WEEKS_A_YEAR = DAYS_A_YEAR / 7
_TO_MONDAY = 3  # Day 0 is a Thursday.
_LAST_DAY = (date.max - date(1970, 1, 1)).days


@dataclass(frozen=True)
class Even:
    """The calendar of whole numbers, or of fixed lengths of time."""

    cycles = DAY, WEEK, DAYS_A_YEAR * DAY

    def split(self, stamps: Stamps) -> tuple[Indices, Stamps]:
        return stamps, np.zeros_like(stamps)

    def join(self, ticks: Indices, rests: Stamps) -> Stamps:
        return ticks


@dataclass(frozen=True)
class Fractions:
    """The calendar of numbers that are even but for rounding, such as 2001.083 and 2001.167."""

    origin: float
    tick: float
    cycles = ()

    @staticmethod
    def fitting(stamps: Stamps, gaps: Stamps) -> "Fractions":
        """Return the calendar whose tick is a quarter of the usual gap between stamps."""
        usual = np.sort(gaps)[(len(gaps) - 1) // 2]
        # Four ticks to a step, so that a stamp between two steps is not taken for either.
        tick = gaps[np.abs(gaps - usual) <= usual / 8].mean() / 4
        return Fractions(float(stamps.min()), float(tick))

    def split(self, stamps: Stamps) -> tuple[Indices, Stamps]:
        reach = self.tick * MOST_TICKS / 2
        ticks = np.rint(np.clip(stamps - self.origin, -reach, reach) / self.tick)
        return ticks.astype(np.int64), stamps - (self.origin + ticks * self.tick)

    def join(self, ticks: Indices, rests: Stamps) -> Stamps:
        stamps = self.origin + ticks * self.tick + rests
        return np.array([float(f"{stamp:.13g}") for stamp in stamps.tolist()])


@dataclass(frozen=True)
class YearParts:
    """The calendar of a year and its month, quarter or week in one number, such as 200112."""

    base: int
    parts: int

    @property
    def cycles(self) -> tuple[float, ...]:
        return (self.parts,)

    def reads(self, stamps: Stamps) -> bool:
        """Whether every stamp can be read as a year and one of its parts."""
        years, parts = np.divmod(stamps, self.base)
        return bool(np.all(_is_year(years) & (parts >= 1) & (parts <= self.parts)))

    def split(self, stamps: Stamps) -> tuple[Indices, Stamps]:
        years, parts = np.divmod(stamps, self.base)
        return years * self.parts + parts - 1, np.zeros_like(stamps)

    def join(self, ticks: Indices, rests: Stamps) -> Stamps:
        years, parts = np.divmod(ticks, self.parts)
        return np.asarray(years * self.base + parts + 1)

    def dates(self, ticks: Indices) -> Stamps:
        """Return the date on which each part begins."""
        years, parts = np.divmod(ticks, self.parts)
        if self.parts > 12:
            return _microseconds(_first_days((years - 1970) * 12) + 7 * parts, 0)
        return _microseconds(_first_days((years - 1970) * 12 + parts * 12 // self.parts), 0)


@dataclass(frozen=True)
class IsoWeeks:
    """The calendar of a year and its ISO week in one number, such as 202053."""

    cycles = (_WEEKS_A_YEAR,)

    def reads(self, stamps: Stamps) -> bool:
        """Whether every stamp spells a real week."""
        in_range = bool(_is_year(stamps // 100).all())
        return in_range and np.array_equal(self.join(*self.split(stamps)), stamps)

    def split(self, stamps: Stamps) -> tuple[Indices, Stamps]:
        years, weeks = np.divmod(stamps, 100)
        fourths_of_january = _first_days((years - 1970) * 12) + 3
        return (fourths_of_january + _TO_MONDAY) // 7 + weeks - 1, np.zeros_like(stamps)

    def join(self, ticks: Indices, rests: Stamps) -> Stamps:
        thursdays = ticks * 7  # A week belongs to the year of its Thursday.
        years = _months_of(thursdays) // 12
        return np.asarray((years + 1970) * 100 + (thursdays - _first_days(years * 12)) // 7 + 1)

    def dates(self, ticks: Indices) -> Stamps:
        """Return each week's Monday."""
        return _microseconds(ticks * 7 - _TO_MONDAY, 0)


class DayOfMonth(Enum):
    """The day on which a monthly series falls."""

    LAST = "last"
    LAST_WEEKDAY = "last weekday"
    SAME = "same"  # Or the last, in a month that is too short.
    FIRST_WEEKDAY = "first weekday"


@dataclass(frozen=True)
class Months:
    """The calendar of dates that are whole months apart."""

    day: DayOfMonth
    cycles = (12,)

    def split(self, stamps: Stamps) -> tuple[Indices, Stamps]:
        months = _months_of(stamps // DAY)
        if self.day is DayOfMonth.SAME:
            return months, stamps - _first_days(months) * DAY
        return months, stamps % DAY

    def join(self, ticks: Indices, rests: Stamps) -> Stamps:
        first, last = _first_days(ticks), _first_days(ticks + 1) - 1
        if self.day is DayOfMonth.SAME:
            days = np.minimum(first + rests // DAY, last)
        elif self.day is DayOfMonth.FIRST_WEEKDAY:
            days = _weekday(_weekdays_before(first))
        elif self.day is DayOfMonth.LAST_WEEKDAY:
            days = _weekday(_weekdays_before(last + 1) - 1)
        else:
            days = last
        return _microseconds(days, rests % DAY)


@dataclass(frozen=True)
class MonthDays:
    """The calendar of a few days in each month, such as the 1st and the 15th. 31 is the last.

    A date counts as the nearest of them, since such days are often moved off a weekend.
    """

    days: tuple[int, ...]

    @property
    def cycles(self) -> tuple[float, ...]:
        return len(self.days), 12 * len(self.days)

    def split(self, stamps: Stamps) -> tuple[Indices, Stamps]:
        days, count = stamps // DAY, len(self.days)
        nearby = _months_of(days)[:, None] * count + np.arange(-1, count + 1)
        nearest = np.abs(self._days_of(nearby) - days[:, None]).argmin(axis=1)
        return nearby[:, 0] + nearest, stamps % DAY

    def join(self, ticks: Indices, rests: Stamps) -> Stamps:
        return _microseconds(self._days_of(ticks), rests)

    def _days_of(self, ticks: Indices) -> Indices:
        months, places = np.divmod(ticks, len(self.days))
        days = np.minimum(_first_days(months) + np.take(self.days, places), _first_days(months + 1))
        return np.asarray(days - 1)


@dataclass(frozen=True)
class Weeks:
    """The calendar of one date in each week from Monday to Sunday, on whichever day."""

    cycles = (_WEEKS_A_YEAR,)

    def split(self, stamps: Stamps) -> tuple[Indices, Stamps]:
        return weeks_and_rests(stamps)

    def join(self, ticks: Indices, rests: Stamps) -> Stamps:
        return _microseconds(ticks * 7 - _TO_MONDAY, rests)


@dataclass(frozen=True)
class Weekdays:
    """The calendar of working days, in which Monday may follow Friday. Monday is day 0."""

    days: tuple[int, ...] = MONDAY_TO_FRIDAY

    @property
    def cycles(self) -> tuple[float, ...]:
        return len(self.days), len(self.days) * _WEEKS_A_YEAR

    def split(self, stamps: Stamps) -> tuple[Indices, Stamps]:
        return _weekdays_before(stamps // DAY, self.days), stamps % DAY

    def join(self, ticks: Indices, rests: Stamps) -> Stamps:
        return _microseconds(_weekday(ticks, self.days), rests)


@dataclass(frozen=True)
class OpeningHours:
    """The calendar of the same times in each week, in which a morning follows an evening."""

    times: tuple[int, ...]  # In microseconds from the start of Monday.

    @property
    def cycles(self) -> tuple[float, ...]:
        a_day = set(np.bincount(np.array(self.times) // DAY).tolist()) - {0}
        weekly = len(self.times), len(self.times) * _WEEKS_A_YEAR
        return (*a_day, *weekly) if len(a_day) == 1 else weekly

    def split(self, stamps: Stamps) -> tuple[Indices, Stamps]:
        weeks, times = weeks_and_rests(stamps)
        return weeks * len(self.times) + np.searchsorted(self.times, times), np.zeros_like(stamps)

    def join(self, ticks: Indices, rests: Stamps) -> Stamps:
        weeks, places = np.divmod(ticks, len(self.times))
        return _microseconds(weeks * 7 - _TO_MONDAY, np.take(self.times, places))


DateCalendar: TypeAlias = Even | Months | MonthDays | Weeks | Weekdays | OpeningHours


@dataclass(frozen=True)
class LocalTime:
    """The calendar of times in UTC that are regular on the clocks of some time zone."""

    zone: str
    dates: DateCalendar

    @property
    def cycles(self) -> tuple[float, ...]:
        return self.dates.cycles

    def split(self, stamps: Stamps) -> tuple[Indices, Stamps]:
        return self.dates.split(to_local(stamps, self.zone))

    def join(self, ticks: Indices, rests: Stamps) -> Stamps:
        return to_utc(self.dates.join(ticks, rests), self.zone)


@dataclass(frozen=True)
class DateDigits:
    """The calendar of dates written as numbers, such as 20011231."""

    dates: DateCalendar

    @property
    def cycles(self) -> tuple[float, ...]:
        return self.dates.cycles

    @staticmethod
    def reads(stamps: Stamps) -> bool:
        """Whether every stamp spells a real date."""
        in_range = bool(_is_year(stamps // 10_000).all())
        return in_range and np.array_equal(_digits_of(_days_of(stamps)), stamps)

    def split(self, stamps: Stamps) -> tuple[Indices, Stamps]:
        return self.dates.split(self.as_dates(stamps))

    def join(self, ticks: Indices, rests: Stamps) -> Stamps:
        return _digits_of(self.dates.join(ticks, rests) // DAY)

    @staticmethod
    def as_dates(stamps: Stamps) -> Stamps:
        """Return the dates that the stamps spell."""
        return _days_of(stamps) * DAY


Calendar: TypeAlias = DateCalendar | Fractions | YearParts | IsoWeeks | LocalTime | DateDigits


def weeks_and_rests(stamps: Stamps) -> tuple[Indices, Stamps]:
    """Return the number of each date's week, and the time since that week's Monday began."""
    return np.divmod(stamps + _TO_MONDAY * DAY, WEEK)


def days_in_month(stamps: Stamps) -> tuple[Indices, Indices, Indices]:
    """Return the number of each date's month, its day of that month, and the month's length."""
    months = _months_of(stamps // DAY)
    firsts = _first_days(months)
    return months, stamps // DAY - firsts + 1, _first_days(months + 1) - firsts


def is_date(microseconds: Stamps) -> Mask:
    """Return which stamps lie within the years 1 to 9999."""
    days = microseconds // DAY
    return np.asarray((days <= _LAST_DAY) & (days >= (date.min - date(1970, 1, 1)).days))


def _microseconds(days: Indices, times_of_day: Stamps | int) -> Stamps:
    # Far enough out to be no date, and near enough not to overflow.
    return np.asarray(np.clip(days, -2 * _LAST_DAY, 2 * _LAST_DAY) * DAY + times_of_day)


def _is_year(numbers: Indices) -> Mask:
    return np.asarray((numbers >= 1000) & (numbers <= 9999))


def _months_of(days: Indices) -> Indices:
    return days.astype("M8[D]").astype("M8[M]").astype(np.int64)


def _first_days(months: Indices) -> Indices:
    return months.astype("M8[M]").astype("M8[D]").astype(np.int64)


def _weekdays_before(days: Indices, working: tuple[int, ...] = MONDAY_TO_FRIDAY) -> Indices:
    weeks, day = np.divmod(days + _TO_MONDAY, 7)
    return np.asarray(weeks * len(working) + np.searchsorted(working, range(7))[day])


def _weekday(counts: Indices, working: tuple[int, ...] = MONDAY_TO_FRIDAY) -> Indices:
    weeks, place = np.divmod(counts, len(working))
    return np.asarray(weeks * 7 + np.take(working, place) - _TO_MONDAY)


def _days_of(digits: Indices) -> Indices:
    months = (digits // 10_000 - 1970) * 12 + digits // 100 % 100 - 1
    return _first_days(months) + digits % 100 - 1


def _digits_of(days: Indices) -> Indices:
    months = _months_of(days)
    return (months // 12 + 1970) * 10_000 + (months % 12 + 1) * 100 + days - _first_days(months) + 1
