"""The options of a data source, which settle what its files or DataFrames leave open."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

from dmxlite.errors import ProgrammingError, did_you_mean

DATE_ORDERS = ("DMY", "MDY", "YMD")


@dataclass(frozen=True)
class SourceOptions:
    """How a source's text is to be read. An option that is None is judged from the data."""

    header: bool | None = None
    separator: str | None = None  # Empty if each line is one value.
    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] | None = None
    skip_rows: int | None = None

    def given(self) -> dict[str, Any]:
        """Return the options that are set, by their names in DMX."""
        values = {field.name.upper(): getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if value is not None}

    def setting(self, name: str, value: object) -> "SourceOptions":
        """Return a copy with one option set to a user's value, which is checked."""
        if name.upper() not in _RULES:
            raise ProgrammingError(
                f"a data source has no option {name}", hint=did_you_mean(name, OPTION_NAMES)
            )
        read, allowed = _RULES[name.upper()]
        if (checked := read(value)) is None:
            raise ProgrammingError(f"{name.upper()} must be {allowed}, not {value!r}")
        return replace(self, **{name.lower(): checked})

    def over(self, others: "SourceOptions") -> "SourceOptions":
        """Return these options, with the others' where these are not set."""
        return replace(others, **{name.lower(): value for name, value in self.given().items()})

    def __str__(self) -> str:
        return ", ".join(f"{name} = {_written(value)}" for name, value in self.given().items())

    def advice(self) -> str:
        """Return a hint that tells a user how to set these options."""
        keywords = (f"{name.lower()}={_alone(value)!r}" for name, value in self.given().items())
        return f"add WITH ({self}) to CREATE DATA SOURCE, or {', '.join(keywords)} to add_source"


NO_OPTIONS = SourceOptions()


def _alone(value: Any) -> Any:
    return value[0] if isinstance(value, tuple) and len(value) == 1 else value


def _written(value: Any) -> str:
    if isinstance(value := _alone(value), tuple):
        return f"({', '.join(map(_written, value))})"
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value).upper()


def _truth(value: object) -> bool | None:
    return value if isinstance(value, bool) else None


def _separator(value: object) -> str | None:
    if value == r"\t":  # DMX has no way to escape a tab.
        return "\t"
    is_one = isinstance(value, str) and len(value) <= 1 and value.isascii()
    return str(value) if is_one and value not in ('"', "\r", "\n", "\0") else None


def _choice(*allowed: str) -> Callable[[object], str | None]:
    return lambda value: next((one for one in allowed if one == str(value).upper()), None)


def _marks(value: object) -> tuple[str, ...] | None:
    marks = value if isinstance(value, tuple | list) else [value]
    if all(isinstance(mark, str | int | float) and not isinstance(mark, bool) for mark in marks):
        return tuple(str(mark).strip() for mark in marks)
    return None


def _count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None


_RULES: dict[str, tuple[Callable[[object], Any], str]] = {
    "HEADER": (_truth, "TRUE or FALSE"),
    "SEPARATOR": (_separator, r"one ASCII character other than a quote, '\t' for a tab, or ''"),
    "DECIMAL": (_choice(".", ","), "'.' or ','"),
    "DATE_ORDER": (_choice(*DATE_ORDERS), "'DMY', 'MDY' or 'YMD'"),
    "MISSING": (_marks, "text, a number, or a list of those"),
    "SKIP_ROWS": (_count, "a whole number, 0 or more"),
}
OPTION_NAMES = tuple(_RULES)
