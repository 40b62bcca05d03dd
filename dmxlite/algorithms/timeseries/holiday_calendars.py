"""Reads a country's public holidays from the `holidays` library, and finds them in slices."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product

import numpy as np

from dmxlite.cases.schema import Scalar, spell
from dmxlite.cases.validation import require, require_offsets
from dmxlite.common.arrays import Floats, Indices, offsets_of

_YEARS_AHEAD = 30
_SIDES = {0: "{}", 1: "Before {}", -1: "After {}"}  # By the slices from this one to the holiday.
GENERAL_TERMS = ("Holiday", "Holiday at a weekend")


class Countries:
    """The values that HOLIDAYS allows."""

    def read(self, value: Scalar) -> str:
        """Return the code in capitals, if the library has a calendar for it."""
        import holidays

        country, _, part = (code := spell(value).strip().upper()).partition("-")
        parts = holidays.list_supported_countries().get(country)
        if parts is None or ("-" in code and part not in parts):
            raise ValueError
        return code

    def __str__(self) -> str:
        return "the ISO code of a country or of a part of one, such as 'US' or 'DE-BY'"


@dataclass(frozen=True, eq=False)
class HolidayCalendar:
    """The days of each holiday. A model keeps them, so a newer library changes no answer."""

    names: tuple[str, ...]
    offsets: Indices
    days: Indices  # From 1970, rising for each name.

    @staticmethod
    def of(code: str, first_year: int, last_year: int) -> "HolidayCalendar":
        """Look up the holidays of some years of training data, and of the years to come."""
        import holidays

        country, _, part = code.partition("-")
        years = range(max(first_year - 1, 1), min(last_year + _YEARS_AHEAD, 9998) + 1)
        calendar = holidays.country_holidays(country, part or None, language="en_US")
        # Left to itself, the library names them in the language of the user's environment.
        language = "en_US" if "en_US" in calendar.supported_languages else calendar.default_language
        calendar = holidays.country_holidays(country, part or None, years, language=language)
        dates = defaultdict(list)
        for day in sorted(calendar):
            for name in calendar.get_list(day):
                dates[name].append(day)
        names = tuple(sorted(dates))
        days = np.array([day for name in names for day in dates[name]], dtype="M8[D]")
        counts = np.array([len(dates[name]) for name in names], dtype=np.int64)
        return HolidayCalendar(names, offsets_of(counts), days.astype(np.int64))

    @property
    def term_names(self) -> list[str]:
        """Name the columns of `terms`: those of any holiday, then those of each by itself."""
        named = (side.format(name) for side, name in product(_SIDES.values(), self.names))
        return [*GENERAL_TERMS, *named]

    def terms(self, days: Indices, span: int) -> Floats:
        """Mark the holidays in, after and before slices of `span` days that start on `days`."""
        distinct, rows = np.unique(days, return_inverse=True)
        lists = np.split(self.days, self.offsets[1:-1])[: len(self.names)]
        named = np.zeros((len(distinct), len(_SIDES) * len(lists)))
        for column, (side, own) in enumerate(product(_SIDES, lists)):
            firsts = distinct + side * span
            named[:, column] = own.searchsorted(firsts + span) > own.searchsorted(firsts)
        is_holiday = named[:, : len(lists)].any(axis=1)
        is_weekend = ((distinct + 3) % 7 >= 5) & (span == 1)  # Day 0 is a Thursday.
        return np.column_stack([is_holiday & ~is_weekend, is_holiday & is_weekend, named])[rows]

    def validate(self) -> None:
        """Raise ValueError unless the arrays fit together."""
        require(self.days.ndim == 1)
        require_offsets(self.offsets, len(self.names), len(self.days))
