"""PEP 249's type objects and constructors, which the package offers under its own name."""

import datetime
from typing import TypeAlias

_CYCLE = datetime.timedelta(days=146_097)  # After 400 years, the calendar repeats itself.


class TypeObject:
    """A kind of column. It equals the type code of each such column in a `description`."""

    def __init__(self, *codes: str) -> None:
        self._codes = codes

    def __eq__(self, other: object) -> bool:
        return other is self or other in self._codes

    __hash__ = object.__hash__


STRING = TypeObject("TEXT")
NUMBER = TypeObject("LONG", "DOUBLE", "BOOLEAN")
DATETIME = TypeObject("DATE")
# DMX has no such columns.
BINARY = TypeObject()
ROWID = TypeObject()

Date: TypeAlias = datetime.date
Time: TypeAlias = datetime.time
Timestamp: TypeAlias = datetime.datetime
Binary: TypeAlias = bytes


def DateFromTicks(ticks: float) -> Date:  # noqa: N802
    """Return the local date at so many seconds after the epoch."""
    return TimestampFromTicks(ticks).date()


def TimeFromTicks(ticks: float) -> Time:  # noqa: N802
    """Return the local time of day at so many seconds after the epoch."""
    return TimestampFromTicks(ticks).time()


def TimestampFromTicks(ticks: float) -> Timestamp:  # noqa: N802
    """Return the local date and time at so many seconds after the epoch."""
    try:
        return Timestamp.fromtimestamp(ticks)
    except OSError:  # Windows knows local times only from 1970 to 3000.
        seconds, fraction = divmod(ticks, 1)
        cycles = seconds // _CYCLE.total_seconds() - 1
        known = Timestamp.fromtimestamp(seconds - cycles * _CYCLE.total_seconds())
        return known + cycles * _CYCLE + datetime.timedelta(seconds=fraction)
