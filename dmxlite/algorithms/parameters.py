"""Algorithm parameters, each declared once, for validation, rowsets and docs to read."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Protocol, TypeAlias

from dmxlite.cases.conversion import ConversionError, convert_value
from dmxlite.cases.schema import DataType, ModelColumn, ModelTable, Scalar, spell
from dmxlite.errors import BindError, did_you_mean


class Allowed(Protocol):
    """The values that a parameter takes. `str` describes them: "a whole number from 0"."""

    def read(self, value: Scalar) -> object:
        """The value as the algorithm wants it. Raises ValueError if it is not allowed."""


@dataclass(frozen=True)
class Whole:
    low: int = 0
    high: float = math.inf
    or_zero: bool = False

    def read(self, value: Scalar) -> int:
        number = convert_value(value, DataType.LONG)
        if isinstance(number, int) and (
            self.low <= number <= self.high or (self.or_zero and not number)
        ):
            return number
        raise ValueError

    def __str__(self) -> str:
        limit = f" to {self.high:,}" if self.high < math.inf else ""
        return f"{'0, or ' if self.or_zero else ''}a whole number from {self.low}{limit}"


@dataclass(frozen=True)
class Real:
    low: float = -math.inf
    high: float = math.inf
    exclusive: bool = False  # Of both ends.

    def read(self, value: Scalar) -> float:
        number = convert_value(value, DataType.DOUBLE)
        if not isinstance(number, float) or not self.low <= number <= self.high:
            raise ValueError
        if self.exclusive and number in (self.low, self.high):
            raise ValueError
        return number

    def __str__(self) -> str:
        words = (" above", " and below") if self.exclusive else (" from", " to")
        ends = zip(words, (self.low, self.high), strict=True)
        return "a number" + "".join(f"{word} {end:g}" for word, end in ends if math.isfinite(end))


@dataclass(frozen=True)
class OneOf:
    choices: tuple[int | str, ...]

    def read(self, value: Scalar) -> int | str:
        spellings = [spell(choice).lower() for choice in self.choices]
        return self.choices[spellings.index(spell(value).strip().lower())]

    def __str__(self) -> str:
        *others, last = map(repr, self.choices)
        return f"{', '.join(others)} or {last}"


@dataclass(frozen=True)
class SearchRange:
    """A range for tuning to search: of whole numbers, if its ends are."""

    low: float
    high: float
    log: bool = False  # Whether each doubling deserves as many trials.


# What tuning tries: a range, some choices, or nothing.
Search: TypeAlias = SearchRange | tuple[int | float | str | None, ...]


@dataclass(frozen=True)
class AlgorithmParameter:
    name: str
    default: object
    allowed: Allowed
    doc: str
    search: Search = ()
    example: object = None  # What the help sets it to, if not the default.


def parameter(
    *, default: object, allowed: Allowed, doc: str, search: Search = (), example: object = None
) -> Any:
    """A field of a `Parameters` class. A default of None depends on the data, as `doc` says."""
    metadata = {"allowed": allowed, "doc": doc, "search": search, "example": example}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Parameters:
    """An algorithm subclasses this. A field `minimum_support` is DMX's MINIMUM_SUPPORT."""

    @classmethod
    def declared(cls) -> Mapping[str, AlgorithmParameter]:
        return {
            each.name.upper(): AlgorithmParameter(each.name.upper(), each.default, **each.metadata)
            for each in fields(cls)
        }

    @classmethod
    def read(cls, name: str, value: Scalar) -> object:
        declared = cls.declared().get(name.upper())
        if declared is None:
            hint = did_you_mean(name, cls.declared(), most_listed=20)
            raise BindError(f"this algorithm has no parameter {name}", hint=hint)
        try:
            return declared.allowed.read(value)
        except (ValueError, ConversionError):
            shown = "NULL" if value is None else repr(value)
            raise BindError(
                f"{declared.name} cannot be {shown}", hint=f"give {declared.allowed}"
            ) from None

    @property
    def state_limit(self) -> int:
        """The most states that the encoder keeps per column; 0 is no limit."""
        return 0

    @property
    def sequence_state_limit(self) -> int:
        """Likewise, for the states of a sequence."""
        return 0

    def check(self, columns: Sequence[ModelColumn | ModelTable]) -> None:
        """Raise BindError if the values contradict each other or the model's columns."""


@dataclass(frozen=True, kw_only=True)
class StateLimit(Parameters):
    maximum_states: int = parameter(
        default=100,
        allowed=Whole(2, or_zero=True),
        doc="Most states to keep per discrete column; rarer ones are read as missing. "
        "0 is no limit.",
    )

    @property
    def state_limit(self) -> int:
        return self.maximum_states
