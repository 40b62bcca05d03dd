"""Ways of counting time. Each splits a stamp into a whole number of ticks and what is left over.

A stamp is a key's number, or a date's microseconds.
"""

from dataclasses import dataclass
from datetime import date
from enum import Enum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dmxlite.cases.arrays import Indices, Mask

Stamps: TypeAlias = NDArray[Any]
MOST_TICKS = 2**62
_DAY = 86_400_000_000
_LAST_DAY = (date.max - date(1970, 1, 1)).days


@dataclass(frozen=True)
class Even:
    """Whole numbers, or fixed lengths of time."""

    def split(self, stamps: Stamps) -> tuple[Indices, Stamps]:
        return stamps, np.zeros_like(stamps)

    def join(self, ticks: Indices, rests: Stamps) -> Stamps:
        return ticks


@dataclass(frozen=True)
class Fractions:
    """Numbers that are even but for rounding, such as 2001.083 and 2001.167."""

    origin: float
    tick: float

    @staticmethod
    def fitting(stamps: Stamps, gaps: Stamps) -> "Fractions":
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
    """A year and its month or quarter in one number: 200112, or 20014."""

    base: int
    parts: int

    def reads(self, stamps: Stamps) -> bool:
        years, parts = np.divmod(stamps, self.base)
        return bool(np.all(_is_year(years) & (parts >= 1) & (parts <= self.parts)))

    def split(self, stamps: Stamps) -> tuple[Indices, Stamps]:
        years, parts = np.divmod(stamps, self.base)
        return years * self.parts + parts - 1, np.zeros_like(stamps)

    def join(self, ticks: Indices, rests: Stamps) -> Stamps:
        years, parts = np.divmod(ticks, self.parts)
        return np.asarray(years * self.base + parts + 1)


class DayOfMonth(Enum):
    LAST = "last"
    LAST_WEEKDAY = "last weekday"
    SAME = "same"  # Or the last, in a month that is too short.
    FIRST_WEEKDAY = "first weekday"


@dataclass(frozen=True)
class Months:
    day: DayOfMonth

    def split(self, stamps: Stamps) -> tuple[Indices, Stamps]:
        months = _months_of(stamps // _DAY)
        if self.day is DayOfMonth.SAME:
            return months, stamps - _first_days(months) * _DAY
        return months, stamps % _DAY

    def join(self, ticks: Indices, rests: Stamps) -> Stamps:
        first, last = _first_days(ticks), _first_days(ticks + 1) - 1
        if self.day is DayOfMonth.SAME:
            days = np.minimum(first + rests // _DAY, last)
        elif self.day is DayOfMonth.FIRST_WEEKDAY:
            days = _weekday(_weekdays_before(first))
        elif self.day is DayOfMonth.LAST_WEEKDAY:
            days = _weekday(_weekdays_before(last + 1) - 1)
        else:
            days = last
        return _microseconds(days, rests % _DAY)


@dataclass(frozen=True)
class Weekdays:
    """Monday follows Friday."""

    def split(self, stamps: Stamps) -> tuple[Indices, Stamps]:
        return _weekdays_before(stamps // _DAY), stamps % _DAY

    def join(self, ticks: Indices, rests: Stamps) -> Stamps:
        return _microseconds(_weekday(ticks), rests)


@dataclass(frozen=True)
class DateDigits:
    """Dates written as numbers, such as 20011231."""

    dates: Even | Months | Weekdays

    @staticmethod
    def reads(stamps: Stamps) -> bool:
        in_range = bool(_is_year(stamps // 10_000).all())
        return in_range and np.array_equal(_digits_of(_days_of(stamps)), stamps)

    def split(self, stamps: Stamps) -> tuple[Indices, Stamps]:
        return self.dates.split(_days_of(stamps) * _DAY)

    def join(self, ticks: Indices, rests: Stamps) -> Stamps:
        return _digits_of(self.dates.join(ticks, rests) // _DAY)


Calendar: TypeAlias = Even | Fractions | YearParts | Months | Weekdays | DateDigits
DATE_CALENDARS: tuple[Even | Months | Weekdays, ...] = (
    *map(Months, DayOfMonth),
    Even(),
    Weekdays(),
)


def number_calendars(stamps: Stamps) -> list[Calendar]:
    """Those that can read all these whole numbers, the likeliest first."""
    if DateDigits.reads(stamps):
        return [*map(DateDigits, DATE_CALENDARS), Even()]
    # 10001 to 10004 could be quarters, but it takes a change of year to show that they are.
    calendars = YearParts(100, 12), Even(), YearParts(10, 4), YearParts(100, 4)
    return [each for each in calendars if isinstance(each, Even) or each.reads(stamps)]


def is_date(microseconds: Stamps) -> Mask:
    days = microseconds // _DAY
    return np.asarray((days <= _LAST_DAY) & (days >= (date.min - date(1970, 1, 1)).days))


def _microseconds(days: Indices, times_of_day: Stamps) -> Stamps:
    # Far enough out to be no date, and near enough not to overflow.
    return np.asarray(np.clip(days, -2 * _LAST_DAY, 2 * _LAST_DAY) * _DAY + times_of_day)


def _is_year(numbers: Indices) -> Mask:
    return np.asarray((numbers >= 1000) & (numbers <= 9999))


def _months_of(days: Indices) -> Indices:
    return days.astype("M8[D]").astype("M8[M]").astype(np.int64)


def _first_days(months: Indices) -> Indices:
    return months.astype("M8[M]").astype("M8[D]").astype(np.int64)


def _weekdays_before(days: Indices) -> Indices:
    weeks, day = np.divmod(days + 3, 7)  # Day 0 is a Thursday.
    return np.asarray(weeks * 5 + np.minimum(day, 5))


def _weekday(counts: Indices) -> Indices:
    weeks, day = np.divmod(counts, 5)
    return np.asarray(weeks * 7 + day - 3)


def _days_of(digits: Indices) -> Indices:
    months = (digits // 10_000 - 1970) * 12 + digits // 100 % 100 - 1
    return _first_days(months) + digits % 100 - 1


def _digits_of(days: Indices) -> Indices:
    months = _months_of(days)
    return (months // 12 + 1970) * 10_000 + (months % 12 + 1) * 100 + days - _first_days(months) + 1
