"""Turning a KEY TIME column into numbered slices, and slices into times again."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dmxlite.cases.schema import DataType, spell
from dmxlite.cases.series.calendars import (
    DAYS_A_YEAR,
    MOST_TICKS,
    WEEK,
    Calendar,
    DateDigits,
    Even,
    Fractions,
    IsoWeeks,
    LocalTime,
    MonthDays,
    OpeningHours,
    Stamps,
    Weekdays,
    YearParts,
    is_date,
)
from dmxlite.cases.series.zones import ZONES
from dmxlite.cases.validation import require, require_rising, require_shape
from dmxlite.common.arrays import Indices, Mask


@dataclass(frozen=True, eq=False)
class Timeline:
    """Converts between a model's times and its slices.

    All series share a calendar and a step, in ticks. Each key has its own place within the step.
    """

    data_type: DataType
    calendar: Calendar
    step: int
    phases: Indices  # Per key, in ticks.
    rests: Stamps  # Per key: what its stamps usually have besides ticks, such as a time of day.

    @property
    def has_dates(self) -> bool:
        """Whether the times are dates, or numbers that spell dates."""
        return self.data_type is DataType.DATE or not isinstance(self.calendar, Even | Fractions)

    @property
    def cycles(self) -> tuple[float, ...]:
        """The slices in a day, a week and a year, shortest first, where those hold several.

        Only the year's may be a fraction. Plain numbers have none.
        """
        if not self.has_dates:
            return ()
        *shorter, year = (ticks / self.step for ticks in self.calendar.cycles)
        whole = [length for length in shorter if length.is_integer()]
        return tuple(length for length in dict.fromkeys([*whole, year]) if length >= 2)

    @property
    def days_per_slice(self) -> float:
        """The mean time from one slice to the next, in days; 0 for plain numbers."""
        return DAYS_A_YEAR * self.step / self.calendar.cycles[-1] if self.has_dates else 0.0

    def ticks(self, times: pa.Array) -> Indices:
        return self.calendar.split(self._stamps(times))[0]

    def is_open(self, times: pa.Array) -> Mask:
        """Return which times do not fall on a day or an hour that the calendar skips."""
        if not isinstance(self._unwrapped, Weekdays | OpeningHours):
            return np.ones(len(times), dtype=np.bool_)
        stamps = self._stamps(times)
        return np.asarray(self.calendar.join(*self.calendar.split(stamps)) == stamps)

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

    def dates(self, keys: Indices, slices: Indices) -> NDArray[np.datetime64]:
        """Return the local date and time of each key's slice, if the timeline `has_dates`."""
        calendar, ticks = self._unwrapped, slices * self.step + self.phases[keys]
        if isinstance(calendar, YearParts | IsoWeeks):
            return calendar.dates(ticks).astype("M8[us]")
        return calendar.join(ticks, self.rests[keys]).astype("M8[us]")

    def spell(self, key: int, slice_: int) -> str:
        """Return the time of one key's slice, as captions show it."""
        return spell(self.times(np.array([key]), np.array([slice_]))[0].as_py())

    def validate(self, key_count: int) -> None:
        """Raise ValueError unless the parts that were read from a file fit together."""
        require_shape((key_count,), self.phases, self.rests)
        calendar = self.calendar
        is_fractional = isinstance(calendar, Fractions)
        require(self.rests.dtype == (np.float64 if is_fractional else np.int64))
        require(0 < self.step < 2**63)
        require(self.data_type is DataType.DOUBLE or not is_fractional)
        require(not isinstance(calendar, LocalTime) or calendar.zone in ZONES)
        match self._unwrapped:
            case Weekdays(days):
                _require_some_rising(days, 0, 7)
            case MonthDays(days):
                _require_some_rising(days, 1, 32)
            case OpeningHours(times):
                _require_some_rising(times, 0, WEEK)
            case YearParts(base, parts):
                require(0 < parts < base)

    @property
    def _unwrapped(self) -> Calendar:
        """The calendar, less any time zone or spelling in digits."""
        calendar = self.calendar
        return calendar.dates if isinstance(calendar, LocalTime | DateDigits) else calendar

    def _stamps(self, times: pa.Array) -> Stamps:
        stamps = stamps_of(times)
        if isinstance(self.calendar, Fractions):
            return stamps
        return np.asarray(np.clip(stamps, -MOST_TICKS, MOST_TICKS).astype(np.int64))


def stamps_of(times: pa.Array) -> Stamps:
    """Return times as plain numbers. Dates become microseconds."""
    numbers = times.view(pa.int64()) if pa.types.is_timestamp(times.type) else times
    return np.asarray(numbers.to_numpy(zero_copy_only=False))


def _require_some_rising(numbers: tuple[int, ...], start: int, stop: int) -> None:
    require(numbers)
    require_rising(np.array(numbers), stop, start)
