"""VBA's Format, for one value, in US English."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

from dmxlite.cases.conversion import MONTH_NAMES, ConversionError, convert_value, parse_date
from dmxlite.cases.schema import DataType, Scalar, spell

# VBA counts days from here, and a time without a date is on this day.
DAY_ZERO = datetime(1899, 12, 30)
_NAMED = {
    "general number": "",
    "currency": "$#,##0.00;($#,##0.00)",
    "fixed": "0.00",
    "standard": "#,##0.00",
    "percent": "0.00%",
    "scientific": "0.00E+00",
    "yes/no": '"Yes";"Yes";"No"',
    "true/false": '"True";"True";"False"',
    "on/off": '"On";"On";"Off"',
    "general date": "c",
    "long date": "dddd, mmmm d, yyyy",
    "medium date": "dd-mmm-yy",
    "short date": "m/d/yyyy",
    "long time": "h:nn:ss AM/PM",
    "medium time": "hh:nn AM/PM",
    "short time": "hh:nn",
}
_DAY_NAMES = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()
_TOKEN = re.compile(
    r'"[^"]*"?|\\.|am/pm|a/p|e[+-][0#]+|yyyy|yy|m{1,4}|d{1,4}|ww?|hh?|nn?|ss?|.',
    re.IGNORECASE | re.DOTALL,
)
_DIGITS = ("0", "#")
_DATE_LETTERS = tuple("cdhmnqswy")
_ANY_DOUBLE = Context(prec=1000, rounding=ROUND_HALF_UP)


def general(value: Scalar) -> str:
    """Write a value as VBA does when no format is given."""
    return f"{value + 0.0:.15G}" if isinstance(value, float) else spell(value)


def format_value(value: Scalar, pattern: str = "") -> str:
    """Lay a number, a date or text out by one of VBA's named or custom formats."""
    sections = _sections(_NAMED.get(pattern.lower(), pattern))
    first = sections[0]
    if not any(sections):
        return general(value)
    if any(token in ("@", "&", "<", ">") for token in first):
        return _text(general(value), first)
    is_date = not any(token in _DIGITS for token in first) and any(
        token[0].lower() in _DATE_LETTERS for token in first
    )
    if isinstance(value, str):
        if (read := _read(value)) is None:
            return value
        value = read
    if isinstance(value, datetime):
        days = (value - DAY_ZERO) / timedelta(days=1)
        return _date(value, first) if is_date else _number(days, sections)
    assert isinstance(value, int | float)
    number = -int(value) if isinstance(value, bool) else value
    if is_date:
        return _date(DAY_ZERO + timedelta(seconds=round(number * 86_400)), first)
    return _number(number, sections)


@lru_cache(maxsize=64)
def _sections(pattern: str) -> list[list[str]]:
    """Split a format into its sections at semicolons, and each section into tokens."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(pattern):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _read(text: str) -> Scalar:
    try:
        return convert_value(text, DataType.DOUBLE)
    except ConversionError:
        return parse_date(text.strip())


def _literal(token: str) -> str:
    return token.strip('"') if token[0] == '"' else token.removeprefix("\\")


def _text(text: str, tokens: Sequence[str]) -> str:
    text = text.upper() if ">" in tokens else text.lower() if "<" in tokens else text
    layout = [token for token in tokens if token not in ("<", ">")]
    if not any(token in ("@", "&") for token in layout):
        layout.append("&")
    return _filled(layout, text, {"@": " ", "&": ""})


def _filled(tokens: Sequence[str], characters: Sequence[str], padding: dict[str, str]) -> str:
    """Fill the placeholders from the right. The first takes all that is left."""
    places = [at for at, token in enumerate(tokens) if token in padding]
    pieces, left = [_literal(token) for token in tokens], list(characters)
    for place in reversed(places):
        pieces[place] = left.pop() if left else padding[tokens[place]]
    pieces.insert(places[0] if places else len(pieces), "".join(left))
    return "".join(pieces)


def _number(number: float, sections: Sequence[Sequence[str]]) -> str:
    """Lay a number out. The sections are for positive numbers, negative ones and zero."""
    own = 1 if number < 0 else 2 if number == 0 else 0
    has_own = own < len(sections) and bool(sections[own])
    tokens = list(sections[own if has_own else 0])
    if not any(token in _DIGITS for token in tokens):
        return "".join(map(_literal, tokens))
    size = Decimal(general(abs(number))).scaleb(2 * tokens.count("%"))
    point = tokens.index(".") if "." in tokens else len(tokens)
    whole, fraction = tokens[:point], tokens[point + 1 :]
    last_digit = max((at for at, token in enumerate(whole) if token in _DIGITS), default=len(whole))
    # A comma between digits groups them; one after the last divides by 1,000.
    is_grouped, size = "," in whole[:last_digit], size.scaleb(-3 * whole[last_digit:].count(","))
    whole = [token for token in whole if token != ","]
    step = Decimal(1).scaleb(-sum(token in _DIGITS for token in fraction))
    exponent = 0
    if size and any(map(_is_exponent, tokens)):
        places = sum(token in _DIGITS for token in whole)
        for _ in range(2):  # Rounding may add a digit.
            shift = size.adjusted() + 1 - places
            size, exponent = (
                size.scaleb(-shift).quantize(step, context=_ANY_DOUBLE),
                exponent + shift,
            )
    size = size.quantize(step, context=_ANY_DOUBLE)
    before, _, after = f"{size:f}".partition(".")
    whole, fraction = ([_with_exponent(t, exponent) for t in part] for part in (whole, fraction))
    sign = "-" if number < 0 and size and not has_own else ""
    decimals = f".{_fraction(after, fraction)}" if point < len(tokens) else ""
    return sign + _whole(before, whole, is_grouped) + decimals


def _is_exponent(token: str) -> bool:
    return token[:2].lower() in ("e+", "e-")


def _with_exponent(token: str, exponent: int) -> str:
    if not _is_exponent(token):
        return token
    sign = "-" if exponent < 0 else token[1].strip("-")
    return f'"{token[0]}{sign}{str(abs(exponent)).zfill(token.count("0"))}"'


def _whole(digits: str, tokens: Sequence[str], is_grouped: bool) -> str:
    places = "".join(token for token in tokens if token in _DIGITS)
    digits = digits.lstrip("0").zfill(len(places.lstrip("#")))
    characters = [
        digit + "," * (is_grouped and left > 0 and left % 3 == 0)
        for left, digit in zip(reversed(range(len(digits))), digits, strict=True)
    ]
    return _filled(tokens, characters, dict.fromkeys(_DIGITS, ""))


def _fraction(digits: str, tokens: Sequence[str]) -> str:
    places = "".join(token for token in tokens if token in _DIGITS)
    shown = iter(digits.rstrip("0").ljust(len(places.rstrip("#")), "0"))
    return "".join(next(shown, "") if token in _DIGITS else _literal(token) for token in tokens)


def _date(date: datetime, tokens: Sequence[str]) -> str:
    keys = [token.lower() for token in tokens]
    parts = _date_parts(date, twelve_hours="am/pm" in keys or "a/p" in keys)
    fields = [at for at, key in enumerate(keys) if key in parts]
    for before, place, after in zip([None, *fields], fields, [*fields[1:], None], strict=False):
        # Beside hours or seconds, m is the minute.
        follows_hour = before is not None and keys[before][0] == "h"
        if keys[place] in ("m", "mm") and (follows_hour or (after and keys[after][0] == "s")):
            keys[place] = keys[place].replace("m", "n")
    pieces = []
    for token, key in zip(tokens, keys, strict=True):
        if key in ("am/pm", "a/p"):
            pieces.append(token.split("/")[date.hour >= 12])
        elif key == "c":
            pieces.append(_general_date(date))
        else:
            pieces.append(parts.get(key) or _literal(token))
    return "".join(pieces)


def _general_date(date: datetime) -> str:
    day = "" if date.date() == DAY_ZERO.date() else format_value(date, "Short Date")
    is_midnight = (date.hour, date.minute, date.second) == (0, 0, 0)
    return day if day and is_midnight else f"{day} {format_value(date, 'Long Time')}".lstrip()


def _date_parts(date: datetime, twelve_hours: bool) -> dict[str, str]:
    weekday, day_of_year = date.isoweekday() % 7 + 1, date.timetuple().tm_yday
    hour = (date.hour - 1) % 12 + 1 if twelve_hours else date.hour
    numbers = {"m": date.month, "d": date.day, "h": hour, "n": date.minute, "s": date.second}
    names = {"m": MONTH_NAMES[date.month - 1].title(), "d": _DAY_NAMES[date.weekday()]}
    return {
        **{key * n: f"{number:0{n}}" for key, number in numbers.items() for n in (1, 2)},
        **{key * 3: name[:3] for key, name in names.items()},
        **{key * 4: name for key, name in names.items()},
        "yyyy": f"{date.year:04}",
        "yy": f"{date.year % 100:02}",
        "y": str(day_of_year),
        "q": str((date.month + 2) // 3),
        "w": str(weekday),
        "ww": str((day_of_year - weekday + 13) // 7),
    }
