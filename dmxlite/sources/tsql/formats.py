"""FORMAT and STR: dates and numbers as text, by the patterns of .NET."""

import math
import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import cache, lru_cache
from typing import NamedTuple

from dmxlite.sources.tsql.conversions import timestamp
from dmxlite.sources.tsql.date_text import written
from dmxlite.sources.tsql.tokens import refusal
from dmxlite.sources.tsql.types import TypeFamily
from dmxlite.sources.tsql.values import SqlValue, fill, quoted


class Culture(NamedTuple):
    """The currency sign and the date patterns that FORMAT uses for a culture such as en-GB."""

    currency: str
    date_patterns: dict[str, str]  # By the letter of a standard format.


def _culture(currency: str, short: str, long: str, clock: str, **others: str) -> Culture:
    minutes = clock.replace(":ss", "")
    patterns = {"d": short, "D": long, "t": minutes, "T": clock, "g": f"{short} {minutes}"}
    patterns |= {"G": f"{short} {clock}", "s": "yyyy-MM-ddTHH:mm:ss", "u": "yyyy-MM-dd HH:mm:ssZ"}
    return Culture(currency, patterns | dict.fromkeys("yY", "MMMM yyyy") | others)


CULTURES = {
    "en-US": _culture("$", "M/d/yyyy", "dddd, MMMM d, yyyy", "h:mm:ss tt", M="MMMM d", m="MMMM d"),
    "en-GB": _culture("£", "dd/MM/yyyy", "dd MMMM yyyy", "HH:mm:ss", M="d MMMM", m="d MMMM"),
}
_STANDARD_NUMBER = re.compile(r"([CDFNP])(\d\d?)?", re.IGNORECASE)
_CUSTOM_NUMBER = re.compile(
    r"(?P<before>[$£€ ]*)(?P<whole>[#0](?:[-#0 ]*|[#0,]*)(?<!,))?"
    r"(?:\.(?P<fraction>0*#*))?(?P<after>[$£€ ]*%?)"
)
_ROUNDING = Context(prec=500, rounding=ROUND_HALF_UP)
_LONGEST_STR = 8000


def formatted(value: SqlValue, pattern: SqlValue, culture: SqlValue | None = None) -> str:
    """Translate FORMAT, whose pattern and culture must be constants."""
    text = pattern.written_text("the format of FORMAT")
    name = culture.written_text("the culture of FORMAT") if culture else "en-US"
    known = {key.lower(): entry for key, entry in CULTURES.items()}
    if name.lower() not in known:
        raise refusal(f"the culture {name!r}", f"FORMAT knows {' and '.join(CULTURES)}")
    currency, date_patterns = known[name.lower()]
    family = value.type.family
    if family is TypeFamily.NULL:
        return "NULL"
    if family is TypeFamily.TIME:
        # .NET takes it for a span of time, whose hh counts to 23 and whose marks need escapes.
        is_valid = re.fullmatch(r"(hh?|mm?|ss?|f+|\\.)+", text) and len(text) > 1
        if not is_valid:
            raise refusal(f"the format {text!r} for a time", r"write 'hh\:mm'")
        return written(timestamp(value), re.sub(r"(?<!\\)h", "H", text))
    if value.type.is_temporal and (len(text) > 1 or text in date_patterns):
        return written(timestamp(value), date_patterns.get(text, text))
    custom = _custom_pattern(text, currency, family is TypeFamily.WHOLE)
    if not value.type.is_number or family is TypeFamily.BIT or custom is None:
        raise refusal(f"the format {text!r} for {value.type}")
    # .NET keeps 15 digits of a float.
    digits = "printf('%.15g', $0)" if value.type.is_float else "CAST($0 AS VARCHAR)"
    return fill(f"formatted_number({digits}, $1)", value, quoted(custom))


def _custom_pattern(pattern: str, currency: str, is_whole: bool) -> str | None:
    """Spell out a number's format, as `#,0.00` for `N`. Return None if it is not supported."""
    if not (standard := _STANDARD_NUMBER.fullmatch(pattern)):
        custom = _CUSTOM_NUMBER.fullmatch(pattern)
        return pattern if custom and (custom["whole"] or custom["fraction"]) else None
    letter, digits = standard[1].upper(), standard[2]
    if letter == "D":
        return "0" * max(int(digits or 1), 1) if is_whole else None
    fraction = "." + "0" * int(digits or 2)
    return {"C": f"{currency}#,0{fraction}", "F": f"0{fraction}", "N": f"#,0{fraction}"}.get(
        letter, f"#,0{fraction}%"
    )


def formatted_number(digits: str, pattern: str) -> str | None:
    """Format a number, given as text, in a pattern that `_custom_pattern` has accepted."""
    number = Decimal(digits)
    return _layout(pattern)(number) if number.is_finite() else None


@lru_cache
def _layout(pattern: str) -> Callable[[Decimal], str]:
    """Read a pattern once, and return the function that lays numbers out by it."""
    parts = _CUSTOM_NUMBER.fullmatch(pattern)
    assert parts
    before, places, decimals, after = parts.groups("")
    slots, shift = re.sub("[^#0]", "", places), 2 * ("%" in pattern)
    width, least_decimals = len(slots.lstrip("#")), decimals.count("0")
    grouping = f"0{width + max(width - 1, 0) // 3}," if "," in places else f"0{width}"
    has_marks = "," not in places and len(slots) < len(places)

    def laid_out(number: Decimal) -> str:
        number = _rounded(number.scaleb(shift, _ROUNDING) if shift else number, len(decimals))
        digits, _, fraction = f"{number.copy_abs():f}".partition(".")
        whole = format(int(digits), grouping) if width or digits != "0" else ""
        if has_marks and (rest := len(slots) - 1):
            # Digits fill the places from the right, and the first takes the rest.
            fillers = iter([whole[:-rest], *[""] * (rest - len(whole)), *whole[-rest:]])
            whole = re.sub("[#0]", lambda _: next(fillers), places)
        fraction = fraction.rstrip("0").ljust(least_decimals, "0")
        return f"{'-' * (number < 0)}{before}{whole}{fraction and '.'}{fraction}{after}"

    return laid_out


def padded_number(number: float, length: int, decimals: int) -> str | None:
    """Compute STR: as many of the decimals as fit, or stars if not even the whole number does."""
    if not 0 < length <= _LONGEST_STR or decimals < 0 or not math.isfinite(number):
        return None
    for places in range(min(decimals, 16), -1, -1):
        if len(text := f"{_rounded(Decimal(number), places):f}") <= length:
            return text.rjust(length)
    return "*" * length


def _rounded(number: Decimal, places: int) -> Decimal:
    return _ROUNDING.quantize(number, _step(places))


@cache
def _step(places: int) -> Decimal:
    return Decimal(1).scaleb(-places)
