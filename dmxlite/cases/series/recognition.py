"""Recognising the calendar and the step that a KEY TIME column follows."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from dmxlite.cases.schema import DataType, spell
from dmxlite.cases.series.calendars import (
    DAY,
    MONDAY_TO_FRIDAY,
    MOST_TICKS,
    WEEK,
    Calendar,
    DateCalendar,
    DateDigits,
    DayOfMonth,
    Even,
    Fractions,
    IsoWeeks,
    LocalTime,
    MonthDays,
    Months,
    OpeningHours,
    Stamps,
    Weekdays,
    Weeks,
    YearParts,
    days_in_month,
    weeks_and_rests,
)
from dmxlite.cases.series.steps import MONTHS_IN, SECONDS_IN, WORKING_DAY, TimeStep
from dmxlite.cases.series.timelines import Timeline, stamps_of
from dmxlite.cases.series.zones import find_zone, to_local
from dmxlite.common.arrays import Indices, Mask, offsets_of
from dmxlite.errors import DataError

# A calendar, with the ticks in a step if TIME_STEP settles them.
_Candidate: TypeAlias = tuple[Calendar, int | None]
_EVERY_DAY = Weekdays(tuple(range(7)))
# Of a pattern's slices, the share that must have rows. Fewer could leave any pattern by chance.
_LEAST_FILLED = 0.8
_MOST_DAYS_A_MONTH = 4
_YEARS_OF_WEEKS = range(1900, 2200)


class _Fit(NamedTuple):
    """How well a calendar suits the rows. The greater fit is the better."""

    on_a_step: int  # Rows that have a slice to themselves. It counts only under TIME_STEP.
    a_step_apart: int
    reproduced: int


def fit_timeline(
    keys: Indices, times: pa.Array, data_type: DataType, declared: TimeStep | None = None
) -> Timeline:
    """Choose the calendar and the step by which most neighbouring rows are one step apart.

    The rows must be sorted by key and time, with no time repeated. Unless the step is declared,
    some key must have several.
    """
    stamps, is_neighbour = stamps_of(times), keys[1:] == keys[:-1]
    if stamps.max() >= MOST_TICKS or stamps.min() <= -MOST_TICKS:
        raise DataError(
            f"the time {spell(times[np.abs(stamps / 2).argmax()].as_py())} is too large",
            hint=f"the limit is ±{MOST_TICKS:.2g}; rescale the column in the source query",
        )
    candidates: Iterator[_Candidate]
    if data_type is DataType.DATE:
        candidates = _of_dates(stamps, declared)
    elif np.array_equal(stamps, np.rint(stamps)) and (not declared or declared.size.is_integer()):
        stamps = stamps.astype(np.int64)
        candidates = _of_whole_numbers(stamps, declared)
    elif data_type is DataType.DOUBLE:
        candidates = _of_fractions(stamps, np.diff(stamps)[is_neighbour], declared)
    else:
        candidates = iter(())
    offsets = offsets_of(np.bincount(keys))
    middles = (offsets[:-1] + offsets[1:]) // 2
    perfect = _Fit(len(keys) if declared else 0, int(is_neighbour.sum()), len(keys))

    def fitted(calendar: Calendar, step: int | None) -> tuple[_Fit, Timeline]:
        ticks, rests = calendar.split(stamps)
        gaps = np.diff(ticks)[is_neighbour]
        if step is None:
            steps, counts = np.unique(gaps[gaps > 0], return_counts=True)
            step = int(steps[counts.argmax()]) if len(steps) else 1
        phases, rests = (_medians(part, keys, middles) for part in (ticks % step, rests))
        timeline = Timeline(data_type, calendar, step, phases, rests)
        fit = _Fit(
            int(np.count_nonzero(~misfits(timeline, keys, ticks))) if declared else 0,
            int(np.count_nonzero(gaps == step)),
            int(np.count_nonzero(calendar.join(ticks, rests[keys]) == stamps)),
        )
        return fit, timeline

    best: tuple[_Fit, Timeline] | None = None
    for candidate in candidates:
        tried = fitted(*candidate)
        best = tried if best is None or tried[0] > best[0] else best
        if best[0] == perfect:
            break
    if best is None:
        raise DataError(
            f"TIME_STEP = '{declared}' does not suit times such as {spell(times[0].as_py())}",
            hint="dates take a step with a unit, such as '1 day', and so do numbers like 20240131 "
            "or 202401; other numbers take their difference, such as 1",
        )
    return best[1]


def misfits(timeline: Timeline, keys: Indices, ticks: Indices) -> Mask:
    """Return which sorted rows lie between two slices, or in the slice of the row before."""
    crowded = (np.diff(ticks, prepend=0) <= 0) & (np.diff(keys, prepend=-1) == 0)
    return np.asarray(crowded | (ticks % timeline.step != timeline.phases[keys]))


def _of_dates(stamps: Stamps, declared: TimeStep | None) -> Iterator[_Candidate]:
    yield from _date_calendars(stamps, declared)
    if zone := find_zone(distinct := np.unique(stamps)):
        for calendar, step in _date_calendars(to_local(distinct, zone), declared):
            yield LocalTime(zone, calendar), step


def _date_calendars(
    stamps: Stamps, declared: TimeStep | None
) -> Iterator[tuple[DateCalendar, int | None]]:
    """Yield the calendars that dates may follow, the likeliest first."""
    months = [*map(Months, DayOfMonth)]
    if declared is None:
        plain: list[DateCalendar] = [*months, Even(), Weekdays()]
        yield from ((calendar, None) for calendar in plain)
        yield from ((calendar, 1) for calendar in _patterns(np.unique(stamps)))
        return
    size, unit = int(declared.size), declared.unit
    if unit in MONTHS_IN:
        yield from ((calendar, size * MONTHS_IN[unit]) for calendar in months)
    elif unit in SECONDS_IN:
        yield Even(), size * SECONDS_IN[unit] * 1_000_000
        if unit in ("day", "week"):
            yield _EVERY_DAY if unit == "day" else Weeks(), size
    elif unit == WORKING_DAY:
        yield Weekdays(_working_days(np.unique(stamps))), size


def _patterns(stamps: Stamps) -> Iterator[DateCalendar]:
    """Yield the calendars that are read off distinct, sorted dates, if those nearly fill them."""
    days = _working_days(stamps)
    patterns: list[DateCalendar | None] = [Weekdays(days), _month_days(stamps), Weeks()]
    if (np.diff(stamps // DAY) == 0).any():
        patterns.append(_opening_hours(stamps, days))
    for calendar in filter(None, patterns):
        ticks = np.unique(calendar.split(stamps)[0])
        if len(ticks) >= _LEAST_FILLED * (ticks[-1] - ticks[0] + 1):
            yield calendar


def _times_passed(stamps: Stamps, times: Stamps) -> Indices:
    """Return how often each time of the week comes between the first stamp and the last."""
    weeks, rests = weeks_and_rests(stamps[[0, -1]])
    return np.asarray(weeks[1] - weeks[0] + 1 - (times < rests[0]) - (times > rests[1]))


def _working_days(stamps: Stamps) -> tuple[int, ...]:
    """Return the days of the week, less those that the dates skip.

    One absence may be a holiday, so it takes two, unless both Saturday and Sunday are absent.
    """
    midnights = stamps // DAY * DAY
    is_seen = np.bincount(weeks_and_rests(midnights)[1] // DAY, minlength=7) > 0
    is_open = is_seen | (_times_passed(midnights, np.arange(7) * DAY) < 2)
    is_open[len(MONDAY_TO_FRIDAY) :] &= is_seen[len(MONDAY_TO_FRIDAY) :].any()
    return tuple(np.flatnonzero(is_open).tolist())


def _opening_hours(stamps: Stamps, days: tuple[int, ...]) -> OpeningHours | None:
    """Return the times of the week that the dates keep to, if most times of day come again."""
    times_of_day, counts = np.unique(stamps % DAY, return_counts=True)
    # A stray time would otherwise become an opening hour that is nearly always a gap.
    if np.count_nonzero(np.diff(stamps // DAY)) < 2 or counts.min() < 2:
        return None
    times = (np.array(days)[:, None] * DAY + times_of_day).ravel()
    is_open = np.isin(times, weeks_and_rests(stamps)[1]) | (_times_passed(stamps, times) < 2)
    gaps = np.diff(times[is_open], append=times[is_open][0] + WEEK)
    return OpeningHours(tuple(times[is_open].tolist())) if gaps.min() < gaps.max() else None


def _month_days(stamps: Stamps) -> MonthDays | None:
    """Return the days that most of the months have, if there are a few."""
    months, days, lengths = days_in_month(np.unique(stamps // DAY) * DAY)
    counts = np.array([np.count_nonzero(np.minimum(day, lengths) == days) for day in range(32)])
    month_end = 31 - counts[:27:-1].argmax()  # February's last day stands for all the later ones.
    usual = [
        day
        for day in (*range(1, 28), int(month_end))
        if counts[day] > max(1, (months[-1] - months[0]) / 2)
    ]
    return MonthDays(tuple(usual)) if 1 < len(usual) <= _MOST_DAYS_A_MONTH else None


def _of_whole_numbers(stamps: Stamps, declared: TimeStep | None) -> Iterator[_Candidate]:
    """Yield the calendars that can read all these whole numbers, the likeliest first."""
    size, unit = (int(declared.size), declared.unit) if declared else (None, None)
    if DateDigits.reads(stamps):
        step = TimeStep(size, unit or "day") if size else None
        if unit not in ("second", "minute", "hour"):
            for dates, ticks in _date_calendars(DateDigits.as_dates(stamps), step):
                yield DateDigits(dates), ticks
        if not unit:
            yield Even(), size
        return
    months, quarters = YearParts(100, 12), [YearParts(10, 4), YearParts(100, 4)]
    has_weeks = all(int(end) // 100 in _YEARS_OF_WEEKS for end in (stamps.min(), stamps.max()))
    # Some businesses give every year 52 weeks, and spreadsheets give it 53.
    weeks: list[YearParts | IsoWeeks] = [IsoWeeks(), YearParts(100, 52), YearParts(100, 53)]
    weeks = weeks if has_weeks else []
    by_unit: dict[str | None, list[tuple[YearParts | IsoWeeks | Even, int]]] = {
        # 10001 to 10004 could be quarters, but it takes a change of year to show that they are.
        None: [(calendar, 1) for calendar in (months, *weeks, Even(), *quarters)],
        "week": [(calendar, 1) for calendar in weeks],
        "month": [(months, 1)],
        "quarter": [*((calendar, 1) for calendar in quarters), (months, 3)],
        "year": [(months, 12), (Even(), 1)],
    }
    for calendar, per_unit in by_unit.get(unit, ()):
        if isinstance(calendar, Even) or calendar.reads(stamps):
            yield calendar, size and size * per_unit


def _of_fractions(stamps: Stamps, gaps: Stamps, declared: TimeStep | None) -> Iterator[_Candidate]:
    if declared is None:
        yield Fractions.fitting(stamps, gaps), None
    elif declared.unit is None:
        yield Fractions.fitting(stamps, np.array([declared.size])), 4


def _medians(values: Stamps, keys: Indices, middles: Indices) -> Stamps:
    if np.array_equal(values, values[middles][keys]):
        return values[middles]
    return np.asarray(values[np.lexsort((values, keys))[middles]])
