"""Translates the functions of text that need more than a template.

Those that search ignore case.
"""

import re

from dmxlite.sources.tsql import types
from dmxlite.sources.tsql.conversions import as_text, converted
from dmxlite.sources.tsql.tokens import invalid, refusal
from dmxlite.sources.tsql.types import TypeFamily
from dmxlite.sources.tsql.values import SqlValue, constant, failure, fill, quoted

_MATCHES_NOTHING = r"[^\x00-\x{10FFFF}]"
# Windows-1252 differs from Unicode only in the codes 128 to 159.
_WINDOWS_LETTERS = quoted(
    "".join(bytes([code]).decode("cp1252", "ignore") or chr(code) for code in range(128, 160))
)
_JSON_PATH = re.compile(r'(?:lax +)?(\$(?:\.\w+|\."[^"\\*\0]+"|\[[0-9]{1,9}\])*)')
_LONGEST_REPEAT = 8000
_LONGEST_NAME = 128
_QUOTES = {mark: pair for pair in ("[]", "()", "<>", "{}", "''", '""', "``") for mark in pair}
_BYTES = {"bit": 1, "tinyint": 1, "smallint": 2, "int": 4, "bigint": 8, "real": 4, "float": 8}
_BYTES |= {"smallmoney": 4, "money": 8, "date": 3, "smalldatetime": 4, "datetime": 8}

_CHAR = f"""CASE WHEN $0 BETWEEN 128 AND 159 THEN substring({_WINDOWS_LETTERS}, $0 - 127, 1)
    WHEN $0 BETWEEN 0 AND 255 THEN chr($0::INTEGER) END"""
NCHAR = "CASE WHEN $0 BETWEEN 0 AND 55295 OR $0 BETWEEN 57344 AND 65535 THEN chr($0::INTEGER) END"
ASCII = f"""CASE WHEN unicode($0) < 0 THEN NULL WHEN unicode($0) < 256 THEN unicode($0)
    WHEN $0 IS NOT NULL THEN coalesce(nullif(strpos({_WINDOWS_LETTERS}, left($0, 1)), 0) + 127, 63)
    END"""
REPLICATE = f"""CASE WHEN $1 >= 0
    THEN repeat($0, least($1, {_LONGEST_REPEAT} // greatest(length($0), 1))) END"""
STUFF = """CASE WHEN $1 BETWEEN 1 AND length($0) AND $2 >= 0
    THEN left($0, $1 - 1) || coalesce($3, '') || substring($0, $1 + least($2, length($0))) END"""
TRANSLATE = f"""CASE WHEN length($1) <> length($2)
    THEN {failure("gives TRANSLATE lists of unequal length, '$1' and '$2'")}
    ELSE translate($0, lower($1) || upper($1), $2 || $2) END"""


def character(code: SqlValue) -> str | SqlValue:
    """Translate CHAR. CHAR(10) counts as written text, so that it can be a separator."""
    if isinstance(code.constant, int) and 0 <= code.constant < 128:
        return constant(chr(code.constant))
    return fill(_CHAR, code)


def pattern_regex(pattern: str, escape: str) -> str:
    """Turn LIKE's pattern into a regex for text in lower case.

    Group 1 is what a leading % matches.
    """
    escaped = f"{re.escape(escape)}." if escape else "(?!)"
    parts = re.findall(rf"{escaped}|\[(?:{escaped}|[^\]])*\]|.", pattern, re.DOTALL)
    body = "".join(_part_regex(part, escape) for part in parts)
    start, body = ("(.*?)", body[3:]) if body.startswith(".*?") else ("()", body)
    return f"(?s)^{start}{body} *$"


def _part_regex(part: str, escape: str) -> str:
    if part[0] == escape:
        return _letter(part[1]) if part[1:] else _MATCHES_NOTHING
    if part[0] != "[":
        return {"%": ".*?", "_": "."}.get(part) or _letter(part)
    is_negated = part.startswith("[^") and len(part) > 3
    letter = f"{re.escape(escape)}?(.)" if escape else "(.)"
    members = re.findall(f"{letter}(?:-{letter})?", part[1 + is_negated : -1], re.DOTALL)
    ranges = "".join(
        f"{_letter(first)}-{_letter(last or first)}"
        for first, last in members
        if first.lower()[0] <= (last or first).lower()[0]
    )
    if not ranges:
        return "." if is_negated else _MATCHES_NOTHING
    return f"[{'^' * is_negated}{ranges}]"


def _letter(letter: str) -> str:
    return f"\\x{{{ord(letter.lower()[0]):x}}}"


def _regex(pattern: SqlValue, escape: str = "") -> str:
    if isinstance(pattern.constant, str):
        return quoted(pattern_regex(pattern.constant, escape))
    return f"pattern_regex({pattern.sql}, {quoted(escape)})"


def like(value: SqlValue, pattern: SqlValue, escape: SqlValue | None = None) -> SqlValue:
    """Translate LIKE."""
    mark = escape.written_text("the ESCAPE of LIKE") if escape else ""
    if escape and len(mark) != 1:
        raise invalid(f"the ESCAPE of LIKE must be one character, not {mark!r}")
    regex = _regex(as_text(pattern), mark)
    return SqlValue(f"regexp_matches(lower({as_text(value).sql}), {regex})", types.BIT)


def pattern_index(pattern: SqlValue, text: SqlValue) -> str:
    """Translate PATINDEX."""
    template = """CASE regexp_matches(lower($0), $1) WHEN false THEN 0
        WHEN true THEN length(regexp_extract(lower($0), $1, 1)) + 1 END"""
    return fill(template, text, _regex(pattern))


def char_index(sought: SqlValue, text: SqlValue, start: SqlValue | None = None) -> str:
    """Translate CHARINDEX."""
    if start is None:
        return fill("strpos(lower($1), lower($0)) * sign(length($0))", sought, text)
    skipped = "CASE WHEN $2 > 1 THEN least($2 - 1, length($1)) ELSE $2 * 0 END"
    found = f"strpos(lower(substring($1, {skipped} + 1)), lower($0))"
    template = f"CASE {found} * length($0) WHEN 0 THEN 0 ELSE {found} + {skipped} END"
    return fill(template, sought, text, start)


def with_length(name: str, template: str, *arguments: SqlValue) -> str:
    """Translate a call whose last argument is a length, and fail if that is negative.

    DuckDB would count such a length from the end.
    """
    if isinstance(length := arguments[-1].constant, int) and 0 <= length < 2**31:
        return fill(template, *arguments)
    last = f"${len(arguments) - 1}"
    error = failure(
        f"gives {name} the negative length {last} for '$0'",
        "if the length comes from CHARINDEX, NULLIF(CHARINDEX(...), 0) makes it NULL instead",
    )
    return fill(
        f"CASE WHEN {last} < 0 AND $1 IS NOT NULL THEN {error} ELSE {template} END", *arguments
    )


def substring(text: SqlValue, start: SqlValue, length: SqlValue) -> str:
    """Translate SUBSTRING."""
    if isinstance(start.constant, int) and start.constant >= 1:
        return with_length("SUBSTRING", "substring($0, $1, $2)", text, start, length)
    # Places before the first count towards the length.
    template = """CASE WHEN $1 >= 1 THEN substring($0, $1, $2) WHEN $1 + $2 > 1
        THEN left($0, $1 + $2 - 1) WHEN $1 + $2 <= 1 THEN left($0, 0) END"""
    return with_length("SUBSTRING", template, text, start, length)


def replace(text: SqlValue, old: SqlValue, new: SqlValue) -> str:
    """Translate REPLACE."""
    if isinstance(old.constant, str) and old.constant.lower() == old.constant.upper():
        return fill("replace($0, $1, $2)", text, old, new)
    template = r"""CASE WHEN $1 = '' THEN replace($0, $1, $2)
        ELSE regexp_replace($0, regexp_escape($1), replace($2, '\', '\\'), 'gi') END"""
    return fill(template, text, old, new)


def trimmed(function: str, text: SqlValue, letters: SqlValue | None = None) -> SqlValue:
    """Translate TRIM, LTRIM or RTRIM."""
    if letters:
        template = f"{function}($0, lower($1) || upper($1))"
        return SqlValue(fill(template, as_text(text), as_text(letters)), types.VARCHAR)
    # A file's cells are trimmed as they are read, so this is still the file's text.
    return SqlValue(
        f"{function}({as_text(text).sql}, ' ')", types.VARCHAR, file_text=text.file_text
    )


def quote_name(text: SqlValue, quote: SqlValue | None = None) -> str:
    """Translate QUOTENAME."""
    pair = _QUOTES.get(quote.written_text("the quote of QUOTENAME")) if quote else "[]"
    if pair is None:
        return "NULL"
    template = (
        f"CASE WHEN length($0) <= {_LONGEST_NAME} THEN $1 || replace($0, $2, $2 || $2) || $2 END"
    )
    return fill(template, text, *map(constant, pair))


def json_value(text: SqlValue, path: SqlValue) -> str:
    """Translate JSON_VALUE, the single value at a path. An object or an array gives NULL."""
    written = path.written_text("the path of JSON_VALUE")
    if not (steps := _JSON_PATH.fullmatch(written)):
        raise refusal(f"the JSON path {written[:60]!r}", "write one such as '$.orders[0].city'")
    template = f"""CASE WHEN NOT json_valid($0) THEN {failure("cannot read '$0' as JSON")}
        WHEN json_type($0, $1) NOT IN ('OBJECT', 'ARRAY') THEN json_extract_string($0, $1) END"""
    return fill(template, text, quoted(steps[1]))


def data_length(value: SqlValue) -> str:
    """Translate DATALENGTH."""
    if value.type.is_text or value.type.family is TypeFamily.NULL:
        return f"length({as_text(value).sql}) * {1 + value.type.is_unicode}"
    if value.type.name not in _BYTES:
        raise refusal(f"DATALENGTH of {value.type}")
    return f"CASE WHEN {value.sql} IS NOT NULL THEN {_BYTES[value.type.name]} END"


def is_numeric(value: SqlValue) -> str:
    """Translate ISNUMERIC."""
    if not value.type.is_text:
        return f"{value.sql} IS NOT NULL AND {value.type.is_number}"
    place = SqlValue("$0", value.type)
    tests = (converted(place, target, is_try=True).sql for target in (types.FLOAT, types.MONEY))
    template = "coalesce(trim($0) <> '' AND ({} IS NOT NULL OR {} IS NOT NULL), false)"
    return fill(template.format(*tests), value)
