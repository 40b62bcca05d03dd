"""VBA's functions of text. Positions count characters from 1."""

import re
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.common.arrays import Indices, offsets_of, text_buffers
from dmxlite.engine.binder.functions import FunctionCall
from dmxlite.engine.evaluator.values import Bound
from dmxlite.engine.vba.calls import Refusal, all_within, refuse, within
from dmxlite.engine.vba.declaring import (
    DOUBLE,
    LONG,
    TEXT,
    bind_by_names,
    bind_computation,
    coerced,
    on_columns,
    vba,
)
from dmxlite.engine.vba.formats import formatted, general
from dmxlite.limits import MOST_REPEATED_CHARACTERS, MOST_TEXT_BYTES

_LAST_POSITION = 2**31 - 1
_LEADING_NUMBER = r"^(?P<number>[+-]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][+-]?\d+)?)?"
_OTHER_BASE = re.compile(r"&(?:h([0-9a-f]+)|o?([0-7]+))", re.IGNORECASE)

on_columns("Len", "text", LONG, "The number of characters.", example="Len('bike')")(pc.utf8_length)
on_columns("LCase", "text", TEXT, "In lower case.", example="LCase('Bike')")(pc.utf8_lower)
on_columns("UCase", "text", TEXT, "In upper case.", example="UCase('Bike')")(pc.utf8_upper)
for _name, _trim, _where in (
    ("LTrim", pc.utf8_ltrim, "leading"),
    ("RTrim", pc.utf8_rtrim, "trailing"),
    ("Trim", pc.utf8_trim, "leading and trailing"),
):
    on_columns(_name, "text", TEXT, f"Without {_where} spaces.", example=f"{_name}(' a ')")(
        partial(_trim, characters=" ")
    )


@on_columns(
    "Mid",
    "text, start [, count]",
    TEXT,
    "The characters from a position on.",
    example="Mid('Road-750', 6, 3)",
)
def _mid(text: pa.Array, starts: pa.Array, counts: pa.Array | None = None) -> pa.Array:
    firsts = all_within(starts, 1, _LAST_POSITION, "start") - 1
    return _sliced(text, firsts, firsts + (_LAST_POSITION if counts is None else _counts(counts)))


@on_columns("Left", "text, count", TEXT, "The first characters.", example="Left('Road-750', 4)")
def _left(text: pa.Array, counts: pa.Array) -> pa.Array:
    return _sliced(text, 0, _counts(counts))


@on_columns("Right", "text, count", TEXT, "The last characters.", example="Right('Road-750', 3)")
def _right(text: pa.Array, counts: pa.Array) -> pa.Array:
    return _sliced(text, pc.utf8_length(text).to_numpy() - _counts(counts), _LAST_POSITION)


def _counts(counts: pa.Array) -> Indices:
    return all_within(counts, 0, _LAST_POSITION, "count")


def _sliced(text: pa.Array, starts: Indices | int, stops: Indices | int) -> pa.Array:
    """Cut each text between its own two positions, from 0. Arrow's slice takes one pair for all."""
    (bounds, utf8), lengths = text_buffers(text), pc.utf8_length(text).to_numpy()
    firsts = offsets_of(lengths)
    cuts = np.stack([firsts[:-1] + np.clip(ends, 0, lengths) for ends in (starts, stops)], axis=1)
    utf8, cuts = utf8[bounds[0] : bounds[-1]], cuts.ravel()
    if firsts[-1] < len(utf8):  # Some characters take several bytes.
        cuts = np.append(np.flatnonzero(utf8 >> 6 != 0b10), len(utf8))[cuts]
    buffers = pa.py_buffer(cuts.astype(np.int32)), pa.py_buffer(utf8)
    # Every other one of these is what lies between two slices.
    return pa.StringArray.from_buffers(len(cuts) - 1, *buffers).take(np.arange(0, len(cuts), 2))


def _position(starts: pa.Array | None, text: pa.Array, find: pa.Array, compare: int = 0) -> Indices:
    firsts = 0 if starts is None else all_within(starts, 1, _LAST_POSITION, "start") - 1
    if compare not in (0, 1):
        refuse(pc.not_equal(find, ""), "compare must be from 0 to 1")
    rest = _sliced(text, firsts, _LAST_POSITION)
    if compare:
        rest, find = pc.utf8_lower(rest), pc.utf8_lower(find)
    places = np.fromiter(map(str.find, rest.to_pylist(), find.to_pylist()), np.int64, len(text))
    return np.where((places < 0) | np.asarray(pc.equal(rest, "")), 0, firsts + places + 1)


@vba(
    "InStr",
    "[start,] text, find [, compare]",
    "Where `find` first occurs, or 0. Case matters unless `compare` is 1.",
    example="InStr('Road-750', '-')",
)
def _in_string(call: FunctionCall) -> Bound:
    if len(call.arguments) == 2:
        return bind_by_names(call, partial(_position, None), ["text", "find"], LONG)
    return bind_by_names(call, _position, ["start", "text", "find", "compare"], LONG)


@on_columns(
    "StrComp",
    "text, other [, compare]",
    LONG,
    "-1, 0 or 1 as the text is before, equal to or after the other. "
    "Case matters unless `compare` is 1.",
    example="StrComp('a', 'b')",
)
def _compare(text: pa.Array, other: pa.Array, compare: int = 0) -> pa.Array:
    if within(compare, 0, 1, "compare"):
        text, other = pc.utf8_lower(text), pc.utf8_lower(other)
    return pc.if_else(pc.less(text, other), -1, pc.greater(text, other).cast(pa.int64()))


@on_columns(
    "StrConv",
    "text, conversion",
    TEXT,
    "In upper (1), lower (2) or title (3) case.",
    example="StrConv('road bike', 3)",
)
def _recase(text: pa.Array, conversion: int) -> pa.Array:
    if within(conversion, 1, 3, "conversion") < 3:
        return pc.utf8_upper(text) if conversion == 1 else pc.utf8_lower(text)
    words = pc.split_pattern(text, " ")
    capitals = pa.ListArray.from_arrays(words.offsets, pc.utf8_capitalize(words.values))
    return pc.binary_join(capitals, " ")


@on_columns(
    "Asc", "character", LONG, "The Windows-1252 code of the first character.", example="Asc('A')"
)
def _ansi_code(text: str) -> int:
    return chr(_code_point(text)).encode("cp1252", errors="replace")[0]


@on_columns(
    "AscW", "character", LONG, "The Unicode code point of the first character.", example="AscW('A')"
)
def _code_point(text: str) -> int:
    if not text:
        raise Refusal("the text is empty")
    return ord(text[0])


@on_columns("Chr", "code", TEXT, "The character with a Windows-1252 code.", example="Chr(65)")
def _character(code: int) -> str:
    return bytes([within(code, 0, 255, "code")]).decode("cp1252", errors="ignore") or chr(code)


@on_columns("Space", "count", TEXT, "So many spaces.", example="Space(3)")
def _run(counts: pa.Array, character: str | int = " ") -> pa.Array:
    first = (
        _character(character % 256) if isinstance(character, int) else chr(_code_point(character))
    )
    lengths = all_within(counts, 0, MOST_REPEATED_CHARACTERS, "count")
    if lengths.sum() * len(first.encode()) > MOST_TEXT_BYTES:
        raise pa.ArrowCapacityError("too much text to repeat")
    return pc.binary_repeat(first, counts)


@vba(
    "String",
    "count, character",
    "A character, or the one with that code, so many times.",
    example="String(3, '*')",
)
def _string(call: FunctionCall) -> Bound:
    count, character = map(call.operand, call.arguments)
    wanted = LONG if character.type.is_number else TEXT
    arguments = [coerced(call, count, LONG), coerced(call, character, wanted)]
    return bind_computation(call, _run, arguments, TEXT, [True, False])


def _in_base(letter: str, number: int) -> str:
    """Write a number in hexadecimal or octal.

    A negative one is in two's complement: of 32 bits if it fits, or else of 64.
    """
    return format(number % 2 ** (32 if -(2**31) <= number < 0 else 64), letter)


on_columns("Hex", "integer", TEXT, "In hexadecimal.", example="Hex(255)")(partial(_in_base, "X"))
on_columns("Oct", "integer", TEXT, "In octal.", example="Oct(8)")(partial(_in_base, "o"))


@vba("Str", "number", "As text, with a space where a minus would be.", example="Str(42)")
def _signed_text(call: FunctionCall) -> Bound:
    def spelt(number: float) -> str:
        return ("-" if number < 0 else " ") + re.sub(r"^0\.", ".", general(abs(number)))

    operand = call.operand(call.arguments[0])
    number = operand.bound if operand.type is LONG else coerced(call, operand, DOUBLE)
    return bind_computation(call, spelt, [number], TEXT, [False])


@on_columns(
    "Val", "text", DOUBLE, "The number that the text starts with, or 0.", example="Val('42 miles')"
)
def _leading_number(text: pa.Array) -> pa.Array:
    text = pc.replace_substring_regex(text, r"\s", "")
    digits = pc.extract_regex(text, _LEADING_NUMBER).field("number")
    digits = pc.replace_substring_regex(pc.utf8_ltrim(digits, "+"), "[dD]", "e")
    numbers = pc.if_else(pc.equal(digits, ""), "0", digits).cast(pa.float64())
    is_prefixed = pc.starts_with(text, "&")
    others = [_prefixed_number(each) for each in text.filter(is_prefixed).to_pylist()]
    return pc.replace_with_mask(numbers, is_prefixed, pa.array(others, pa.float64()))


def _prefixed_number(text: str) -> float:
    found = _OTHER_BASE.match(text)
    return float(int(found[1], 16) if found[1] else int(found[2], 8)) if found else 0.0


@vba(
    "Format",
    "value [, format]",
    "A number, date or text laid out by a [format](#formats).",
    example="Format(0.256, '0.0%')",
)
def _format(call: FunctionCall) -> Bound:
    value, *formats = map(call.operand, call.arguments)
    arguments = [value.to_scalar(), *(each.to(TEXT) for each in formats)]
    return bind_computation(call, formatted, arguments, TEXT, [True, False][: len(arguments)])
