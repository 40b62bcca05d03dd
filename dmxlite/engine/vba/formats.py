"""VBA's Format, in US English. A format is read once, and lays out a whole column."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from itertools import groupby
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.conversion import MONTH_NAMES, convert_or_null
from dmxlite.cases.schema import DataType, Scalar, spell
from dmxlite.common.arrays import Floats, Indices
from dmxlite.common.digits import Digits, from_right, in_thousands
from dmxlite.engine.evaluator.values import repeated
from dmxlite.engine.vba.calls import Refusal, refuse

_Tokens: TypeAlias = Sequence[str]
_Piece: TypeAlias = "pa.Array | str"  # Part of each row's text, or the same part of all.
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
_DAY_NAMES = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split()
_TOKEN = re.compile(
    r'"[^"]*"?|\\.|am/pm|a/p|e[+-][0#]+|yyyy|yy|m{1,4}|d{1,4}|ww?|hh?|nn?|ss?|.',
    re.IGNORECASE | re.DOTALL,
)
_DIGITS = ("0", "#")
_DATE_LETTERS = tuple("cdhmnqswy")
_ZERO = np.datetime64(DAY_ZERO, "us")
_SECONDS = [
    (end - DAY_ZERO).total_seconds() for end in (datetime.min, datetime(9999, 12, 31, 23, 59, 59))
]


def general(value: Scalar) -> str:
    """Write a value as VBA does when no format is given."""
    return f"{value + 0.0:.15G}" if isinstance(value, float) else spell(value)


def formatted(values: pa.Array, pattern: str = "") -> pa.Array:
    """Lay numbers, dates or text out by one of VBA's named or custom formats. None is NULL."""
    sections = _sections(_NAMED.get(pattern.lower(), pattern))
    first = sections[0]
    if not any(sections) or any(token in ("@", "&", "<", ">") for token in first):
        return _text(list(map(general, values.to_pylist())), first)
    if pa.types.is_string(values.type):
        return _read_and_formatted(values, pattern)
    is_date = not any(token in _DIGITS for token in first) and any(
        token[0].lower() in _DATE_LETTERS for token in first
    )
    if pa.types.is_timestamp(values.type):
        if is_date:
            return _date(values, first)
        return _numbers((values.to_numpy() - _ZERO) / np.timedelta64(1, "D"), sections)
    is_truth = pa.types.is_boolean(values.type)
    numbers = -values.cast(pa.int64()).to_numpy() if is_truth else values.to_numpy()
    if not is_date:
        return _numbers(numbers, sections)
    seconds = np.rint(numbers.clip(-1e7, 1e7) * 86_400)
    refuse((seconds < _SECONDS[0]) | (seconds > _SECONDS[1]))
    return _date(pa.array(_ZERO + seconds.astype(np.int64).astype("m8[s]")), first)


def _sections(pattern: str) -> list[list[str]]:
    """Split a format into its sections at semicolons, and each section into tokens."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(pattern):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _read_and_formatted(text: pa.Array, pattern: str) -> pa.Array:
    """Format the texts that spell numbers or dates as those. The others stay as they are."""
    unread = text
    for data_type in DataType.DOUBLE, DataType.DATE:
        values = convert_or_null(unread, data_type)
        if (is_read := values.is_valid()).true_count:
            try:
                laid_out = formatted(values.drop_null(), pattern)
            except Refusal as refusal:  # Its rows are counted among those that were read.
                marks = pc.replace_with_mask(is_read, is_read, pa.array(refusal.rows))
                raise Refusal(rows=np.asarray(marks)) from None
            text = pc.replace_with_mask(text, is_read, laid_out)
            unread = pc.if_else(is_read, None, unread)
    return text


def _literal(token: str) -> str:
    return token.strip('"') if token[0] == '"' else token.removeprefix("\\")


def _joined(pieces: Iterable[_Piece], count: int) -> pa.Array:
    runs = groupby(pieces, lambda piece: isinstance(piece, str))
    parts = [part for is_fixed, run in runs for part in (["".join(run)] if is_fixed else run)]
    text = pc.binary_join_element_wise(*([part for part in parts if len(part)] or [""]), "")
    return repeated(text, count) if isinstance(text, pa.Scalar) else text


def _text(texts: list[str], tokens: _Tokens) -> pa.Array:
    if ">" in tokens or "<" in tokens:
        texts = list(map(str.upper if ">" in tokens else str.lower, texts))
    layout = [token for token in tokens if token not in ("<", ">")]
    return _joined(_filled(layout, pa.array(texts, pa.string()), ("@", "&"), _literal), len(texts))


def _filled(
    tokens: _Tokens,
    text: pa.Array,
    placeholders: _Tokens,
    spelt: Callable[[str], _Piece],
    has_commas: bool = False,
) -> list[_Piece]:
    """Fill the placeholders from the right. The first takes all that is left.

    With `has_commas`, each comma in the text goes with the digit before it.
    """

    def width(count: int) -> int:
        return count + (count - 1) // 3 * (has_commas and count > 0)

    left = total = sum(token in placeholders for token in tokens)
    pieces: list[_Piece] = []
    for token, same in groupby("0" if it == "#" and it in placeholders else it for it in tokens):
        count = len(list(same))
        if token not in placeholders:
            pieces += [spelt(token)] * count
            continue
        piece = from_right(text, None if left == total else width(left), width(left - count))
        pieces.append(pc.utf8_lpad(piece, count) if token == "@" else piece)
        left -= count
    return pieces if total else [*pieces, text]


def _numbers(numbers: Floats | Indices, sections: Sequence[_Tokens]) -> pa.Array:
    """Lay numbers out. The sections are for positive numbers, negative ones and zero."""
    chosen = np.zeros(len(numbers), dtype=np.int8)
    for section, suits in (1, numbers < 0), (2, numbers == 0):
        if section < len(sections) and sections[section]:
            chosen[suits] = section
    groups = [np.flatnonzero(chosen == section) for section in range(3)]
    texts = [
        _number(numbers[rows], sections[section], is_signed=section == 0)
        for section, rows in enumerate(groups)
        if len(rows)
    ]
    if len(texts) == 1:
        return texts[0]
    return pa.concat_arrays(texts).take(np.argsort(np.concatenate(groups), kind="stable"))


def _number(numbers: Floats | Indices, tokens: _Tokens, is_signed: bool) -> pa.Array:
    if not any(token in _DIGITS for token in tokens):
        return _joined(map(_literal, tokens), len(numbers))
    point = tokens.index(".") if "." in tokens else len(tokens)
    whole, fraction = tokens[:point], tokens[point + 1 :]
    last_digit = max((at for at, token in enumerate(whole) if token in _DIGITS), default=len(whole))
    # A comma between digits groups them; one after the last divides by 1,000.
    is_grouped = "," in whole[:last_digit]
    sizes = Digits.of(numbers).shifted(2 * tokens.count("%") - 3 * whole[last_digit:].count(","))
    places, decimals = ("".join(t for t in part if t in _DIGITS) for part in (whole, fraction))
    exponents = np.zeros(len(numbers), dtype=np.int64)
    for _ in range(2 * any(map(_is_exponent, tokens))):  # Rounding may add a digit.
        shifts = np.where(sizes.units, sizes.whole_counts - len(places), 0)
        sizes, exponents = sizes.shifted(-shifts).rounded(len(decimals)), exponents + shifts
    sizes = sizes.rounded(len(decimals))
    before, after = sizes.parts(len(decimals))
    before = pc.ascii_lpad(before, len(places.lstrip("#")), "0")
    after = pc.ascii_rpad(after, len(decimals.rstrip("#")), "0")
    spelt = partial(_beside_digits, exponents=exponents)
    pieces = [
        pc.if_else((numbers < 0) & (sizes.units > 0) & is_signed, "-", ""),
        *_filled(
            [token for token in whole if token != ","],
            in_thousands(before) if is_grouped else before,
            *(_DIGITS, spelt, is_grouped),
        ),
        "." * (point < len(tokens)),
        *_fraction(after, fraction, spelt),
    ]
    return _joined(pieces, len(numbers))


def _is_exponent(token: str) -> bool:
    return token[:2].lower() in ("e+", "e-")


def _beside_digits(token: str, exponents: Indices) -> _Piece:
    if not _is_exponent(token):
        return _literal(token)
    signs = pc.if_else(exponents < 0, "-", token[1].strip("-"))
    return _joined([token[0], signs, _padded(np.abs(exponents), token.count("0"))], len(exponents))


def _padded(numbers: Indices, width: int) -> pa.Array:
    """Spell small numbers, each of them once."""
    spelt = pa.array(np.arange(least := numbers.min(), numbers.max() + 1)).cast(pa.string())
    return pc.ascii_lpad(spelt, width, "0").take(numbers - least)


def _fraction(
    digits: pa.Array, tokens: _Tokens, spelt: Callable[[str], _Piece]
) -> Iterator[_Piece]:
    done = 0
    for is_digit, run in groupby(tokens, _DIGITS.__contains__):
        if is_digit:
            yield pc.utf8_slice_codeunits(digits, done, done := done + len(list(run)))
        else:
            yield from map(spelt, run)


def _date(dates: pa.Array, tokens: _Tokens) -> pa.Array:
    keys = [token.lower() for token in tokens]
    parts = _date_parts(dates, twelve_hours="am/pm" in keys or "a/p" in keys)
    fields = [at for at, key in enumerate(keys) if key in parts]
    for before, place, after in zip([None, *fields], fields, [*fields[1:], None], strict=False):
        # Beside hours or seconds, m is the minute.
        follows_hour = before is not None and keys[before][0] == "h"
        if keys[place] in ("m", "mm") and (follows_hour or (after and keys[after][0] == "s")):
            keys[place] = keys[place].replace("m", "n")
    pieces = []
    for token, key in zip(tokens, keys, strict=True):
        if key in ("am/pm", "a/p"):
            pieces.append(pc.if_else(pc.less(pc.hour(dates), 12), *token.split("/")))
        elif key == "c":
            pieces.append(_general_date(dates))
        else:
            pieces.append(parts[key]() if key in parts else _literal(token))
    return _joined(pieces, len(dates))


def _general_date(dates: pa.Array) -> pa.Array:
    """Leave out day zero, or else midnight."""
    seconds = dates.to_numpy().astype("M8[s]")
    days = seconds.astype("M8[D]")
    day, time = formatted(dates, "Short Date"), formatted(dates, "Long Time")
    dated = pc.if_else(seconds == days, day, _joined([day, " ", time], len(dates)))
    return pc.if_else(days == _ZERO, time, dated)


def _date_parts(dates: pa.Array, twelve_hours: bool) -> Mapping[str, Callable[[], pa.Array]]:
    """Return a function for each token, which spells that part of the dates."""

    def weekday() -> Indices:
        return np.asarray(pc.day_of_week(dates, week_start=7))

    def part(name: str) -> Indices:
        return np.asarray(pc.call_function(name, [dates]))

    numbers: dict[str, Callable[[], Indices]] = {
        **dict.fromkeys(("m", "mm"), partial(part, "month")),
        **dict.fromkeys(("d", "dd"), partial(part, "day")),
        **dict.fromkeys(
            ("h", "hh"), lambda: (part("hour") - 1) % 12 + 1 if twelve_hours else part("hour")
        ),
        **dict.fromkeys(("n", "nn"), partial(part, "minute")),
        **dict.fromkeys(("s", "ss"), partial(part, "second")),
        "yyyy": partial(part, "year"),
        "yy": lambda: part("year") % 100,
        "y": partial(part, "day_of_year"),
        "q": partial(part, "quarter"),
        "w": lambda: weekday() + 1,
        "ww": lambda: (part("day_of_year") - weekday() + 12) // 7,
    }

    def number(key: str) -> pa.Array:
        return _padded(numbers[key](), 1 if key == "ww" else len(key))

    def name(key: str) -> pa.Array:
        names, chosen = (MONTH_NAMES, part("month") - 1) if "m" in key else (_DAY_NAMES, weekday())
        return pa.array(name.title()[: 3 if len(key) == 3 else None] for name in names).take(chosen)

    return {key: partial(number, key) for key in numbers} | {
        key: partial(name, key) for key in ("mmm", "mmmm", "ddd", "dddd")
    }
