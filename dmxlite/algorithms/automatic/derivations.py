"""Derived inputs: plain functions of one attribute each, which are all that a blend's members read.

A derivation gives states, with 0 for Missing, or numbers, with NaN. `derived_block` lays them out
as the attributes of a block of their own.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block
from dmxlite.cases.schema import DataType
from dmxlite.cases.validation import require, require_shape, require_within
from dmxlite.common.arrays import Floats, Indices, Mask


@dataclass(frozen=True, eq=False, kw_only=True)
class Derivation(ABC):
    """A function of one of the model's attributes, which gives one derived input or several."""

    source: int
    state_count: int = 0  # With Missing. It is 0 if the derivation gives numbers.

    @property
    def width(self) -> int:
        """The number of derived inputs that it gives."""
        return 1

    @abstractmethod
    def values(self, block: Block) -> NDArray[Any]:
        """Return the derived values as [case], or as [input, case] if there can be several."""

    @abstractmethod
    def describe(self) -> str:
        """Say in a few words what it reads of its source."""

    @abstractmethod
    def validate(self, attributes: Attributes) -> None:
        """Raise ValueError unless this saved derivation suits its source, and keeps its states."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Unchanged(Derivation):
    """The source's own state or number."""

    def values(self, block: Block) -> NDArray[Any]:
        return (block.states_of if self.state_count else block.numbers_of)(self.source)

    def describe(self) -> str:
        return "its state" if self.state_count else "its value"

    def validate(self, attributes: Attributes) -> None:
        is_number = attributes.is_continuous[self.source]
        require(self.state_count == (0 if is_number else attributes.state_counts[self.source]))


@dataclass(frozen=True, eq=False, kw_only=True)
class Curve(Derivation):
    """A skewed number evened out, by straight lines between knots. Past the ends it is level."""

    knots: Floats  # Rising.
    heights: Floats

    def values(self, block: Block) -> Floats:
        return np.interp(block.numbers_of(self.source), self.knots, self.heights)

    def describe(self) -> str:
        return "its rank"

    def validate(self, attributes: Attributes) -> None:
        require(attributes.is_continuous[self.source] and not self.state_count)
        require_shape((max(2, self.knots.size),), self.knots, self.heights)


@dataclass(frozen=True, eq=False, kw_only=True)
class ByRange(Derivation):
    """A number's range, as a state: 1 plus the cuts that it reaches."""

    cuts: Floats  # Rising.

    def values(self, block: Block) -> Indices:
        numbers = block.numbers_of(self.source)
        return np.where(np.isnan(numbers), 0, 1 + self.cuts.searchsorted(numbers, side="right"))

    def describe(self) -> str:
        return "its range"

    def validate(self, attributes: Attributes) -> None:
        require(attributes.is_continuous[self.source])
        require_shape((self.state_count - 2,), self.cuts)


@dataclass(frozen=True, eq=False, kw_only=True)
class ByState(Derivation):
    """For each state of the source, another state or some numbers."""

    table: Floats  # [derived input, source's state]

    @property
    def width(self) -> int:
        return len(self.table)

    def values(self, block: Block) -> Floats:
        return self.table[:, block.states_of(self.source)]

    def describe(self) -> str:
        return "its common states" if self.state_count else "each state's frequency and outcomes"

    def validate(self, attributes: Attributes) -> None:
        require_shape((self.width, attributes.state_counts[self.source]), self.table)
        if self.state_count:
            require_within(self.table, self.state_count)


class CalendarPart(Enum):
    """A part of a date, which is a whole number from 1."""

    HOUR = "hour"  # The hour after midnight is 1.
    WEEKDAY = "weekday"  # Monday is 1.
    DAY_OF_MONTH = "day of the month"
    DAY_OF_YEAR = "day of the year"
    MONTH = "month"

    @property
    def most(self) -> int:
        """The highest value that it takes."""
        return dict(zip(CalendarPart, (24, 7, 31, 366, 12), strict=True))[self]

    def of(self, days: Floats) -> Indices:
        """Return this part of some dates, which are days from 1970 and are not NaN."""
        # A double holds a time only to some microseconds, so it is rounded to the second.
        hours = np.floor(days * 86_400 + 0.5).astype(np.int64) // 3600
        if self is CalendarPart.HOUR:
            return hours % 24 + 1
        if self is CalendarPart.WEEKDAY:
            return (hours // 24 + 3) % 7 + 1
        dates = (hours // 24).astype("M8[D]")
        if self is CalendarPart.MONTH:
            return dates.astype("M8[M]").astype(np.int64) % 12 + 1
        starts = dates.astype("M8[M]" if self is CalendarPart.DAY_OF_MONTH else "M8[Y]")
        return np.asarray(dates - starts).astype(np.int64) + 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Calendar(Derivation):
    """One part of a date, as a state or as a number."""

    part: CalendarPart

    def values(self, block: Block) -> Floats:
        days = block.numbers_of(self.source)
        parts = self.part.of(np.nan_to_num(days))
        return np.where(np.isnan(days), 0 if self.state_count else np.nan, parts)

    def describe(self) -> str:
        return f"its {self.part.value}"

    def validate(self, attributes: Attributes) -> None:
        require(attributes.is_continuous[self.source])
        require(attributes[self.source].field.coding.data_type is DataType.DATE)
        require(self.state_count in (0, self.part.most + 1))


def sources_of(derivations: Sequence[Derivation]) -> Indices:
    """Return the source of each derived input."""
    sources = np.array([derivation.source for derivation in derivations], dtype=np.int64)
    return sources.repeat([derivation.width for derivation in derivations])


def derived_block(
    derivations: Sequence[Derivation], derived: Attributes, block: Block, is_read: Mask
) -> Block:
    """Work out the derived inputs that are marked as read. The others are Missing.

    So are those whose source the query does not map.
    """
    codes = np.zeros((len(derived.discrete), len(block)), dtype=np.int32)
    numbers = np.full((len(derived.continuous), len(block)), np.nan)
    supplied, first = np.zeros(len(derived), dtype=np.bool_), 0
    for derivation in derivations:
        stop = first + derivation.width
        if block.supplied[derivation.source] and is_read[first:stop].any():
            supplied[first:stop] = True
            if derivation.state_count:
                codes[first:stop] = derivation.values(block)
            else:
                numbers[first - len(codes) : stop - len(codes)] = derivation.values(block)
        first = stop
    return dense_block(block, derived, codes, numbers, supplied)


def dense_block(
    like: Block, derived: Attributes, codes: NDArray[np.int32], numbers: Floats, supplied: Mask
) -> Block:
    """Return a block of the same cases that holds these derived inputs and nothing else."""
    return replace(
        like,
        attributes=derived,
        codes=codes,
        numbers=numbers,
        offsets=np.zeros_like(like.offsets),
        items=np.zeros(0, dtype=np.int32),
        values=np.zeros(0),
        supplied=supplied,
        texts=None,
    )
