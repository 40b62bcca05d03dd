"""What a model's parameters declare about the spacing of its series."""

import re
from typing import NamedTuple

from dmxlite.cases.schema import spell

SECONDS_IN = {"second": 1, "minute": 60, "hour": 3_600, "day": 86_400, "week": 604_800}
MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
WORKING_DAY = "working day"
UNITS = (*SECONDS_IN, WORKING_DAY, *MONTHS_IN)
REPEATED_TIME_HINT = (
    "add them up with GROUP BY in the source query, or give each series its own KEY; if the time "
    "is repeated because the clocks went back, you can also give times with their UTC offset"
)
_MOST_UNITS = 1_000_000
_STEP = re.compile(r"(?P<count>[0-9]{1,15}(?:\.[0-9]{1,20})?)? ?(?:(?P<unit>[a-z ]+?)s?)?")


class TimeStep(NamedTuple):
    """The time from one slice to the next. Without a unit, it is a difference between numbers."""

    size: float
    unit: str | None

    @staticmethod
    def read(text: str) -> "TimeStep":
        """Read text such as '1 day', '15 minutes' or '5'. Raise ValueError if it is no step."""
        if not text.strip() or not (found := _STEP.fullmatch(" ".join(text.lower().split()))):
            raise ValueError
        size, unit = float(found["count"] or 1), found["unit"]
        if not size or (unit and not (unit in UNITS and size.is_integer() and size <= _MOST_UNITS)):
            raise ValueError
        return TimeStep(size, unit)

    def __str__(self) -> str:
        unit = f" {self.unit}{'s' * (self.size != 1)}" if self.unit else ""
        return spell(self.size) + unit


class Spacing(NamedTuple):
    """How training is to lay rows out in time."""

    step: TimeStep | None = None  # None lets the data decide.
    absent_is_zero: bool = False  # Whether a slice with no value holds 0, up to the panel's end.
