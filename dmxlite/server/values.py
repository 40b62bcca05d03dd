"""Names and values as XML writes them, in both directions."""

import math
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple

import pyarrow as pa

from dmxlite.errors import DataError

_MARKUP = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\r": "&#13;"}
_IN_TEXT = str.maketrans(_MARKUP)
_IN_ATTRIBUTE = str.maketrans(_MARKUP | {"\n": "&#10;", "\t": "&#9;"})
# Editions of XML disagree on which other letters a name may hold.
_NOT_IN_NAME = re.compile(r"^[0-9.-]|_(?=x[0-9A-Fa-f]{4})|[^A-Za-z0-9_.À-ÖØ-öø-ÿ-]")
_ESCAPED_IN_NAME = re.compile(r"_x((?:000[0-9A-Fa-f]|0010)?[0-9A-Fa-f]{4})_")
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def text(value: str) -> str:
    """Escape a value for use as an element's text."""
    return value.translate(_IN_TEXT)


def attribute(value: str) -> str:
    """Escape a value for use in an attribute."""
    return value.translate(_IN_ATTRIBUTE)


def element_name(name: str) -> str:
    """Escape a column's name for use as an element's, so that `A B` becomes `A_x0020_B`."""

    def escaped(match: re.Match[str]) -> str:
        code = ord(match[0])
        return f"_x{code:0{4 if code < 2**16 else 8}X}_"

    return _NOT_IN_NAME.sub(escaped, name) or "_"


def column_name(element: str) -> str:
    """Undo the escapes of `element_name`.

    Half of a surrogate pair is replaced, because Arrow cannot hold one in a name.
    """
    name = _ESCAPED_IN_NAME.sub(lambda match: chr(int(match[1], 16)), element)
    return name.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _write_double(value: float) -> str:
    if math.isfinite(value):
        return repr(value)
    return "NaN" if math.isnan(value) else "INF" if value > 0 else "-INF"


def _read_long(written: str) -> int:
    if not -(2**63) <= (value := int(written)) < 2**63:
        raise ValueError
    return value


def _read_date(written: str) -> datetime:
    value = datetime.fromisoformat(written.strip())
    return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value


class XsdType(NamedTuple):
    """A type of XML Schema, with its Arrow type and how its values are written and parsed."""

    name: str
    arrow: pa.DataType
    write: Callable[[Any], str]
    parse: Callable[[str], object]

    def read(self, written: str, subject: str) -> object:
        """Parse a value, or raise a DataError that begins with `subject`."""
        try:
            return self.parse(written)
        except (ValueError, KeyError, OverflowError):
            raise DataError(f"{subject}: {written[:50]!r} is not an xsd:{self.name}") from None


LONG = XsdType("long", pa.int64(), str, _read_long)
DOUBLE = XsdType("double", pa.float64(), _write_double, float)
STRING = XsdType("string", pa.string(), lambda value: text(str(value)), str)
DATE = XsdType("dateTime", pa.timestamp("us"), lambda value: value.isoformat(), _read_date)
BOOLEAN = XsdType(
    "boolean",
    pa.bool_(),
    lambda value: "true" if value else "false",
    lambda written: _BOOLEANS[written.strip().lower()],
)
_BY_NAME = {
    **dict.fromkeys("byte short int long integer".split(), LONG),
    **dict.fromkeys("unsignedByte unsignedShort unsignedInt unsignedLong".split(), LONG),
    **dict.fromkeys(("float", "double", "decimal"), DOUBLE),
    **dict.fromkeys(("date", "dateTime"), DATE),
    "boolean": BOOLEAN,
}


def qualified(name: str) -> str:
    """Return a type's name as a schema writes it. A rowset's schema defines `uuid` for itself."""
    return name if name == "uuid" else f"xsd:{name}"


def type_named(written: str | None) -> XsdType:
    """Return the type for a name such as `xsd:int`. Any that DMX lacks is text."""
    return _BY_NAME.get((written or "").rpartition(":")[2], STRING)


def type_of(arrow: pa.DataType) -> XsdType:
    """Return the type in which an Arrow type's values are written."""
    if pa.types.is_dictionary(arrow):
        return type_of(arrow.value_type)
    if pa.types.is_integer(arrow):
        return LONG
    if pa.types.is_floating(arrow):
        return DOUBLE
    if pa.types.is_timestamp(arrow):
        return DATE
    return BOOLEAN if pa.types.is_boolean(arrow) else STRING
