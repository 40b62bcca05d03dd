"""How one column's values become an attribute's states or numbers. State 0 is Missing."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import count, pairwise
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from dmxlite.cases.arrays import Codes, Floats, Mask
from dmxlite.cases.datatypes import DataType, Scalar, spell, state_key, state_keys
from dmxlite.cases.stored import from_numbers, to_number

UNSEEN = -1


@dataclass(frozen=True)
class Fences:
    """Where a column's wild values begin. A number below `low` or above `high` reads as Missing.

    Only a side on which training found wild values has a fence. The other is infinite.
    """

    low: float
    high: float

    def shut_out(self, numbers: Floats) -> Mask:
        """Return which of these numbers are wild."""
        return (numbers < self.low) | (numbers > self.high)

    def tamed(self, numbers: Floats) -> Floats:
        """Return the numbers with NaN in place of the wild ones."""
        return np.where(self.shut_out(numbers), np.nan, numbers)


@dataclass(frozen=True, eq=False)
class States:
    """The values seen in training, in order."""

    data_type: DataType
    values: tuple[Scalar, ...]

    @property
    def state_count(self) -> int:
        return len(self.values) + 1

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(map(spell, (None, *self.values)))

    @cached_property
    def shown(self) -> pa.Array:
        """What a prediction of each state returns."""
        return pa.array((None, *self.values), self.data_type.arrow)

    def code(self, value: Scalar) -> int:
        return self._codes.get(state_key(value), UNSEEN)

    def codes_of(self, values: tuple[Scalar, ...]) -> Codes:
        """Of Missing and then of each value. Batch after batch may ask about the same tuple."""
        last = self._last_asked[0]
        if last is None or last[0] is not values:
            exact = self.exact_codes.get
            codes = np.array([0, *[exact(it) or self.code(it) for it in values]], dtype=np.int32)
            codes.flags.writeable = False
            last = self._last_asked[0] = values, codes
        return last[1]

    @cached_property
    def _last_asked(self) -> list[tuple[tuple[Scalar, ...], Codes] | None]:
        return [None]

    @cached_property
    def exact_codes(self) -> dict[Scalar, int]:
        """For values spelt as in training."""
        return dict(zip(self.values, count(1)))

    @cached_property
    def _codes(self) -> dict[Scalar, int]:
        return dict(zip((None, *state_keys(self.values)), count()))


@dataclass(frozen=True, eq=False)
class Buckets:
    """Ranges `[low, high)` between `bounds`, whose ends are the extremes seen in training.

    Bounds are numbers, days for dates, or strings for text. With no bounds there is no bucket.
    """

    data_type: DataType
    bounds: tuple[Any, ...]
    fences: Fences | None = None

    @property
    def state_count(self) -> int:
        return max(1, len(self.bounds))

    @cached_property
    def cuts(self) -> tuple[Any, ...]:
        return tuple(map(state_key, self.bounds[1:-1]))

    @cached_property
    def labels(self) -> tuple[str, ...]:
        bounds = [spell_bound(bound, self.data_type) for bound in self.bounds]
        labels = [f"{low} - {high}" for low, high in pairwise(bounds)]
        if len(labels) > 1:
            labels[0], labels[-1] = f"< {bounds[1]}", f">= {bounds[-2]}"
        return ("Missing", *labels)

    @cached_property
    def shown(self) -> pa.Array:
        """Midpoints, kept inside their buckets. Text has none, and shows a bucket's first value."""
        if self.data_type is DataType.TEXT:
            return self.lows
        bounds = np.array(self.bounds, dtype=np.float64)
        middles = (bounds[:-1] + bounds[1:]) / 2
        if self.data_type is DataType.LONG:
            middles[:-1] = np.minimum(middles[:-1], np.ceil(bounds[1:-1]) - 1)
        return self._typed(middles)

    @cached_property
    def lows(self) -> pa.Array:
        return self._typed(self.bounds[:-1])

    @cached_property
    def highs(self) -> pa.Array:
        return self._typed(self.bounds[1:])

    def code(self, value: Scalar) -> int:
        if value is None:
            return 0
        if not self.bounds:
            return UNSEEN
        position: Any = state_key(value) if isinstance(value, str) else to_number(value)
        return bisect_right(self.cuts, position) + 1

    def _typed(self, bounds: Any) -> pa.Array:
        if self.data_type is DataType.TEXT:
            return pa.array((None, *bounds), pa.string())
        return from_numbers(np.array((np.nan, *bounds)), self.data_type)


@dataclass(frozen=True, eq=False)
class Existence:
    """Only whether there is a value, or a nested row."""

    data_type = DataType.TEXT
    state_count = 2
    labels = ("Missing", "Existing")

    @cached_property
    def shown(self) -> pa.Array:
        return pa.array([None, "Existing"])

    def code(self, value: Scalar) -> int:
        return int(value is not None)


@dataclass(frozen=True, eq=False)
class Numbers:
    """A continuous scale, with the extremes seen in training (NaN if there were none)."""

    data_type: DataType
    low: float
    high: float
    fences: Fences | None = None
    state_count = 2
    labels = ("Missing", "Existing")


DiscreteCoding: TypeAlias = States | Buckets | Existence
Coding: TypeAlias = DiscreteCoding | Numbers


def fences_of(coding: Coding) -> Fences | None:
    """Return a coding's fences, which only a column that had wild values in training has."""
    return coding.fences if isinstance(coding, Numbers | Buckets) else None


def spell_bound(bound: float | str, data_type: DataType) -> str:
    """A cut on a column's scale, as captions show it."""
    if isinstance(bound, str):
        return bound
    if data_type is DataType.DATE:
        return spell(from_numbers(np.array([bound]), data_type)[0].as_py().replace(microsecond=0))
    return spell(float(f"{bound:.15g}"))
