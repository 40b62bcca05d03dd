"""Algorithm parameters, each declared once, for validation, rowsets and docs to read."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Protocol, TypeAlias

from dmxlite.cases.conversion import ConversionError, convert_value
from dmxlite.cases.schema import DataType, ModelColumn, ModelTable, Scalar, spell
from dmxlite.cases.series.steps import Spacing
from dmxlite.errors import BindError, did_you_mean


class Allowed(Protocol):
    """The values that a parameter takes. `str` describes them: "a whole number from 0"."""

    def read(self, value: Scalar) -> object:
        """Return the value as the algorithm wants it. Raise ValueError if it is not allowed."""


@dataclass(frozen=True)
class Whole:
    """Allows the whole numbers from `low` to `high`, and also 0 if `or_zero`."""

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
    """Allows the numbers from `low` to `high`."""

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
    """Allows some listed numbers or words, the words in any letter case."""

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
    """All that is declared of one parameter, under its DMX name."""

    name: str
    default: object
    allowed: Allowed
    doc: str
    search: Search = ()
    example: object = None  # What the help sets it to, if not the default.


def parameter(
    *, default: object, allowed: Allowed, doc: str, search: Search = (), example: object = None
) -> Any:
    """Declare a field of a `Parameters` class.

    A default of None means that the value depends on the data, as `doc` must say.
    """
    metadata = {"allowed": allowed, "doc": doc, "search": search, "example": example}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Parameters:
    """The values of an algorithm's parameters. Each algorithm subclasses this.

    A field `minimum_support` is DMX's MINIMUM_SUPPORT.
    """

    @classmethod
    def declared(cls) -> Mapping[str, AlgorithmParameter]:
        """Return the parameters that USING can set, by their DMX names."""
        return {
            own.name.upper(): AlgorithmParameter(own.name.upper(), own.default, **own.metadata)
            for own in fields(cls)
        }

    @classmethod
    def read(cls, name: str, value: Scalar) -> object:
        """Check and convert a value that USING gives.

        Raise BindError if it or its name is wrong.
        """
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
        """The most states that the encoder keeps for a sequence; 0 is no limit."""
        return 0

    @property
    def spacing(self) -> Spacing:
        """How the encoder is to lay a forecasting model's rows out in time."""
        return Spacing()

    def check(self, columns: Sequence[ModelColumn | ModelTable]) -> None:
        """Raise BindError if the values contradict each other or the model's columns."""


@dataclass(frozen=True, kw_only=True)
class StateLimit(Parameters):
    """The parameter MAXIMUM_STATES, which several algorithms share."""

    maximum_states: int = parameter(
        default=100,
        allowed=Whole(2, or_zero=True),
        doc="Most states to keep per discrete column; rarer ones are read as missing. "
        "0 is no limit.",
    )

    @property
    def state_limit(self) -> int:
        return self.maximum_states
