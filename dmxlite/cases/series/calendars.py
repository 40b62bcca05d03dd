"""Turning a KEY TIME column into numbered slices, and slices into times again.

A *stamp* is a key's number, or a date's microseconds. A *calendar* is a way of counting time. Its
`split` divides stamps into whole *ticks*, such as months, and what is left over; its `join` puts
them together again. A `Timeline` says how many ticks make a slice.
"""

from dataclasses import dataclass
from datetime import date
from enum import Enum
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dmxlite.cases.schema import DataType, spell
from dmxlite.common.arrays import Indices, Mask, offsets_of
from dmxlite.errors import DataError

Stamps: TypeAlias = NDArray[Any]
MOST_TICKS = 2**62
_DAY = 86_400_000_000
_LAST_DAY = (date.max - date(1970, 1, 1)).days


@dataclass(frozen=True)
class Even:
    """The calendar of whole numbers, or of fixed lengths of time."""

    def split(self, stamps: Stamps) -> tuple[Indices, Stamps]:
        return stamps, np.zeros_like(stamps)

    def join(self, ticks: Indices, rests: Stamps) -> Stamps:
        return ticks


@dataclass(frozen=True)
class Fractions:
    """The calendar of numbers that are even but for rounding, such as 2001.083 and 2001.167."""

    origin: float
    tick: float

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
    """The calendar of a year and its month or quarter in one number, such as 200112 or 20014."""

    base: int
    parts: int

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
    """The calendar of working days, in which Monday follows Friday."""

    def split(self, stamps: Stamps) -> tuple[Indices, Stamps]:
        return _weekdays_before(stamps // _DAY), stamps % _DAY

    def join(self, ticks: Indices, rests: Stamps) -> Stamps:
        return _microseconds(_weekday(ticks), rests)


@dataclass(frozen=True)
class DateDigits:
    """The calendar of dates written as numbers, such as 20011231."""

    dates: Even | Months | Weekdays

    @staticmethod
    def reads(stamps: Stamps) -> bool:
        """Whether every stamp spells a real date."""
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
    """Return the calendars that can read all these whole numbers, the likeliest first."""
    if DateDigits.reads(stamps):
        return [*map(DateDigits, DATE_CALENDARS), Even()]
    # 10001 to 10004 could be quarters, but it takes a change of year to show that they are.
    calendars = YearParts(100, 12), Even(), YearParts(10, 4), YearParts(100, 4)
    return [each for each in calendars if isinstance(each, Even) or each.reads(stamps)]


def is_date(microseconds: Stamps) -> Mask:
    """Return which stamps lie within the years 1 to 9999."""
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


@dataclass(frozen=True, eq=False)
class Timeline:
    """Converts between a model's times and its slices.

    All series share a calendar and a step. Each key has its own place within the step.
    """

    data_type: DataType
    calendar: Calendar
    step: int
    phases: Indices  # Per key, in ticks.
    rests: Stamps  # Per key: what its stamps usually have besides ticks, such as a time of day.

    def ticks(self, times: pa.Array) -> Indices:
        stamps = stamps_of(times)
        if not isinstance(self.calendar, Fractions):
            stamps = np.clip(stamps, -MOST_TICKS, MOST_TICKS).astype(np.int64)
        return self.calendar.split(stamps)[0]

    def slices(self, times: pa.Array) -> Indices:
        return self.ticks(times) // self.step

    def times(self, keys: Indices, slices: Indices) -> pa.Array:
        """Return the time of each key's slice, or null where the type cannot hold it."""
        beyond = np.abs(slices) > MOST_TICKS // self.step + 1
        ticks = np.where(beyond, 0, slices) * self.step + self.phases[keys]
        stamps = self.calendar.join(ticks, self.rests[keys])
        if self.data_type is DataType.DATE:
            beyond |= ~is_date(stamps)
        return pa.array(stamps, mask=beyond).cast(self.data_type.arrow, safe=False)

    def spell(self, key: int, slice_: int) -> str:
        """Return the time of one key's slice, as captions show it."""
        return spell(self.times(np.array([key]), np.array([slice_]))[0].as_py())


def stamps_of(times: pa.Array) -> Stamps:
    """Return times as plain numbers. Dates become microseconds."""
    numbers = times.view(pa.int64()) if pa.types.is_timestamp(times.type) else times
    return np.asarray(numbers.to_numpy(zero_copy_only=False))


def fit_timeline(keys: Indices, times: pa.Array, data_type: DataType) -> Timeline:
    """Choose the calendar and the step by which most neighbouring rows are one step apart.

    The rows must be sorted by key and time, with no time repeated and several rows for each key.
    """
    stamps, is_neighbour = stamps_of(times), keys[1:] == keys[:-1]
    if stamps.max() >= MOST_TICKS or stamps.min() <= -MOST_TICKS:
        raise DataError(
            f"the time {spell(times[np.abs(stamps / 2).argmax()].as_py())} is too large",
            hint=f"the limit is ±{MOST_TICKS:.2g}; rescale the column in the source query",
        )
    calendars: list[Calendar]
    if data_type is DataType.DATE:
        calendars = list(DATE_CALENDARS)
    elif np.array_equal(stamps, np.rint(stamps)):
        stamps = stamps.astype(np.int64)
        calendars = number_calendars(stamps)
    else:
        calendars = [Fractions.fitting(stamps, np.diff(stamps)[is_neighbour])]

    offsets = offsets_of(np.bincount(keys))
    middles = (offsets[:-1] + offsets[1:]) // 2

    def fitted(calendar: Calendar) -> tuple[tuple[int, int], Timeline]:
        ticks, rests = calendar.split(stamps)
        gaps = np.diff(ticks)[is_neighbour]
        steps, counts = np.unique(gaps[gaps > 0], return_counts=True)
        step = int(steps[counts.argmax()]) if len(steps) else 1
        phases, rests = (_medians(each, keys, middles) for each in (ticks % step, rests))
        reproduced = np.count_nonzero(calendar.join(ticks, rests[keys]) == stamps)
        timeline = Timeline(data_type, calendar, step, phases, rests)
        return (int(counts.max(initial=0)), int(reproduced)), timeline

    return max(map(fitted, calendars), key=lambda scored: scored[0])[1]


def _medians(values: Stamps, keys: Indices, middles: Indices) -> Stamps:
    if np.array_equal(values, values[middles][keys]):
        return values[middles]
    return np.asarray(values[np.lexsort((values, keys))[middles]])
