"""VBA's functions of dates and times."""

from datetime import datetime, time
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dmxlite.common.arrays import Indices
from dmxlite.engine.binder.functions import FunctionCall
from dmxlite.engine.evaluator.values import Bound, constant
from dmxlite.engine.vba.calls import Refusal, refuse, within
from dmxlite.engine.vba.declaring import DATE, DOUBLE, LONG, on_columns, vba
from dmxlite.engine.vba.formats import DAY_ZERO

_Dates: TypeAlias = NDArray[np.datetime64]
# Each interval as a NumPy unit and how many of those it holds.
_INTERVALS = {
    "yyyy": ("M", 12),
    "q": ("M", 3),
    "m": ("M", 1),
    "y": ("D", 1),
    "d": ("D", 1),
    "w": ("D", 1),
    "ww": ("D", 7),
    "h": ("h", 1),
    "n": ("m", 1),
    "s": ("s", 1),
}
_PARTS = {
    "yyyy": pc.year,
    "q": pc.quarter,
    "m": pc.month,
    "y": pc.day_of_year,
    "d": pc.day,
    "h": pc.hour,
    "n": pc.minute,
    "s": pc.second,
}
# More of a unit than the calendar holds, yet too few to overflow a count of microseconds.
_MOST = {"M": 2 * 10**5, "D": 4 * 10**6, "h": 10**8, "m": 6 * 10**9, "s": 4 * 10**11}
_SUNDAY = 1

for _name in "year", "month", "day", "hour", "minute", "second":
    _example = f"{_name.title()}('2024-02-29 13:45:30')"
    on_columns(_name.title(), "date", LONG, f"The {_name}, as a number.", example=_example)(
        getattr(pc, _name)
    )


@vba(
    "Now",
    "",
    "The local date and time when the statement began.",
    example="Now()",
    is_volatile=True,
)
def _now(call: FunctionCall) -> Bound:
    return constant(call.scope.context.now.replace(microsecond=0), DATE)


@vba("Date", "", "The day on which the statement began.", example="Date()", is_volatile=True)
def _today(call: FunctionCall) -> Bound:
    return constant(datetime.combine(call.scope.context.now, time()), DATE)


@vba(
    "Timer",
    "",
    "The seconds from midnight to when the statement began.",
    example="Timer()",
    is_volatile=True,
)
def _timer(call: FunctionCall) -> Bound:
    now = call.scope.context.now
    return constant((now - datetime.combine(now, time())).total_seconds(), DOUBLE)


@on_columns(
    "Weekday",
    "date [, first_day]",
    LONG,
    "The day of the week, from 1.",
    example="Weekday('2024-02-29')",
)
def _weekday(dates: pa.Array, first_day: int = _SUNDAY) -> pa.Array:
    from_monday = ((within(first_day, 0, 7, "first_day") or _SUNDAY) + 5) % 7 + 1
    return pc.day_of_week(dates, count_from_zero=False, week_start=from_monday)


@on_columns(
    "DatePart",
    "interval, date [, first_day]",
    LONG,
    "One part. Week 1 holds the 1st of January.",
    example="DatePart('q', '2024-02-29')",
)
def _date_part(interval: str, dates: pa.Array, first_day: int = _SUNDAY) -> Any:
    if (key := _known(interval)) in _PARTS:
        return _PARTS[key](dates)
    weekdays = _weekday(dates, first_day).to_numpy()
    return weekdays if key == "w" else (pc.day_of_year(dates).to_numpy() - weekdays + 13) // 7


@on_columns(
    "DateAdd",
    "interval, number, date",
    DATE,
    "So many whole intervals later. A day past its month's end becomes the last.",
    example="DateAdd('m', 1, '2024-01-31')",
)
def _date_add(interval: str, numbers: pa.Array, dates: pa.Array) -> _Dates:
    unit, size = _INTERVALS[_known(interval)]
    given, steps = _numpy(dates), _steps(np.trunc(numbers.to_numpy()) * size, unit)
    if unit != "M":
        return np.asarray(given + steps)
    days, months = given.astype("M8[D]"), given.astype("M8[M]")
    last_days = (months + steps + np.timedelta64(1, "M")).astype("M8[D]") - np.timedelta64(1, "D")
    return np.asarray(np.minimum(months + steps + (days - months), last_days) + (given - days))


@on_columns(
    "DateDiff",
    "interval, date, until [, first_day]",
    LONG,
    "How many of an interval's boundaries lie between two dates; for `w`, whole weeks.",
    example="DateDiff('d', '2024-01-01', '2024-03-01')",
)
def _date_difference(
    interval: str, dates: pa.Array, until: pa.Array, first_day: int = _SUNDAY
) -> Indices:
    unit, size = _INTERVALS[key := _known(interval)]

    def counted(values: pa.Array) -> Indices:
        units = _numpy(values).astype(f"M8[{unit}]").astype(np.int64)
        return (units - _weekday(values, first_day).to_numpy() if key == "ww" else units) // size

    difference = counted(until) - counted(dates)
    return np.sign(difference) * (np.abs(difference) // 7) if key == "w" else difference


@on_columns(
    "DateSerial",
    "year, month, day",
    DATE,
    "A date. Months and days out of range carry over. Years 0 to 99 are 1930 to 2029.",
    example="DateSerial(2024, 2, 29)",
)
def _date_serial(*parts: pa.Array) -> _Dates:
    years, months, days = (each.to_numpy().astype(np.float64) for each in parts)
    years = np.where((years >= 0) & (years < 100), (years + 70) % 100 + 1930, years)
    firsts = np.datetime64("0000-01") + _steps(years * 12 + months - 1, "M")
    return np.asarray(firsts + _steps(days - 1, "D"), dtype="M8[us]")


@on_columns(
    "TimeSerial",
    "hour, minute, second",
    DATE,
    "A time, on 1899-12-30.",
    example="TimeSerial(13, 45, 30)",
)
def _time_serial(*parts: pa.Array) -> _Dates:
    hours, minutes, seconds = (each.to_numpy().astype(np.float64) for each in parts)
    return np.asarray(np.datetime64(DAY_ZERO) + _steps(hours * 3600 + minutes * 60 + seconds, "s"))


on_columns(
    "DateValue",
    "date",
    DATE,
    "The date without its time.",
    example="DateValue('2024-02-29 13:45:30')",
)(partial(pc.floor_temporal, unit="day"))


@on_columns(
    "TimeValue",
    "date",
    DATE,
    "The time, on 1899-12-30.",
    example="TimeValue('2024-02-29 13:45:30')",
)
def _time_value(dates: pa.Array) -> _Dates:
    given = _numpy(dates)
    return np.asarray(np.datetime64(DAY_ZERO) + (given - given.astype("M8[D]")))


def _known(interval: str) -> str:
    if interval.lower() not in _INTERVALS:
        raise Refusal(f"an interval is one of {', '.join(_INTERVALS)}")
    return interval.lower()


def _numpy(dates: pa.Array) -> _Dates:
    return np.asarray(dates.to_numpy())


def _steps(counts: NDArray[Any], unit: str) -> NDArray[np.timedelta64]:
    refuse(np.abs(counts) > _MOST[unit], "a date's year is from 1 to 9999")
    return counts.astype(np.int64).astype(f"m8[{unit}]")
