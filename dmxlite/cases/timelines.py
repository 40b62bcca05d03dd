"""A KEY TIME column as numbered slices, and slices as times again."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dmxlite.cases.arrays import Indices, offsets_of
from dmxlite.cases.calendars import (
    DATE_CALENDARS,
    MOST_TICKS,
    Calendar,
    Fractions,
    Stamps,
    is_date,
    number_calendars,
)
from dmxlite.cases.datatypes import DataType, spell
from dmxlite.errors import DataError


@dataclass(frozen=True, eq=False)
class Timeline:
    """All series share a calendar and a step. Each key has its own place within the step."""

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
        """Null where the type cannot hold the time."""
        beyond = np.abs(slices) > MOST_TICKS // self.step + 1
        ticks = np.where(beyond, 0, slices) * self.step + self.phases[keys]
        stamps = self.calendar.join(ticks, self.rests[keys])
        if self.data_type is DataType.DATE:
            beyond |= ~is_date(stamps)
        return pa.array(stamps, mask=beyond).cast(self.data_type.arrow, safe=False)

    def spell(self, key: int, slice_: int) -> str:
        return spell(self.times(np.array([key]), np.array([slice_]))[0].as_py())


def stamps_of(times: pa.Array) -> Stamps:
    numbers = times.view(pa.int64()) if pa.types.is_timestamp(times.type) else times
    return np.asarray(numbers.to_numpy(zero_copy_only=False))


def fit_timeline(keys: Indices, times: pa.Array, data_type: DataType) -> Timeline:
    """The calendar in which most neighbours are one step apart.

    The rows are sorted by key and time, no time repeats, and each key has several rows.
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
