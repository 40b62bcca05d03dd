"""T-SQL's data types, and which of them gives way when two meet."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

import pyarrow as pa

from dmxlite.errors import ProgrammingError, did_you_mean
from dmxlite.sources.tsql.tokens import invalid, refusal

MOST_DIGITS = 38
_LONGEST_TEXT = 8000


class TypeFamily(IntEnum):
    """Types that convert alike, in T-SQL's order of precedence."""

    NULL = 0
    TEXT = 1
    BIT = 2
    WHOLE = 3
    MONEY = 4
    DECIMAL = 5
    REAL = 6
    FLOAT = 7
    TIME = 8
    DATE = 9
    DATETIME = 10
    DATETIME2 = 11
    OPAQUE = 12  # Such as a nested table. It can be selected, but not computed with.


_DUCKDB_TYPES = {
    TypeFamily.NULL: "BIGINT",
    TypeFamily.TEXT: "VARCHAR",
    TypeFamily.BIT: "BOOLEAN",
    TypeFamily.WHOLE: "BIGINT",  # Whatever its declared size, so that sums do not overflow early.
    TypeFamily.REAL: "FLOAT",
    TypeFamily.FLOAT: "DOUBLE",
    TypeFamily.TIME: "TIME",
    TypeFamily.DATE: "DATE",
    TypeFamily.DATETIME: "TIMESTAMP",
    TypeFamily.DATETIME2: "TIMESTAMP",
}


class SqlType(NamedTuple):
    """A T-SQL type with its sizes, such as decimal(9, 2)."""

    name: str
    family: TypeFamily
    precision: int = 0  # The digits of an exact number.
    scale: int = 0  # The digits after the point, of a number or of seconds.
    length: int | None = None  # The characters of text, if a CAST has limited them.
    # Of a text file's column and what is computed from it, which might be a decimal or a date.
    is_guessed: bool = False

    def __str__(self) -> str:
        if self.name == "decimal":
            return f"decimal({self.precision}, {self.scale})"
        return f"{self.name}({self.length})" if self.length else self.name

    @property
    def duckdb(self) -> str:
        if self.is_opaque:
            return self.name  # It is never written, but tells these types apart.
        return _DUCKDB_TYPES.get(self.family) or f"DECIMAL({self.precision}, {self.scale})"

    @property
    def is_text(self) -> bool:
        return self.family is TypeFamily.TEXT

    @property
    def is_unicode(self) -> bool:
        return self.name in ("nchar", "nvarchar")

    @property
    def is_number(self) -> bool:
        return TypeFamily.BIT <= self.family <= TypeFamily.FLOAT

    @property
    def is_float(self) -> bool:
        return self.family in (TypeFamily.REAL, TypeFamily.FLOAT)

    @property
    def is_temporal(self) -> bool:
        return TypeFamily.TIME <= self.family <= TypeFamily.DATETIME2

    @property
    def is_unsigned(self) -> bool:
        """Whether it is that of a column of unsigned 64-bit integers, which no bigint holds."""
        return self.family is TypeFamily.WHOLE and self.precision > BIGINT.precision

    @property
    def is_opaque(self) -> bool:
        return self.family is TypeFamily.OPAQUE

    @property
    def whole_digits(self) -> int:
        return self.precision - self.scale


def decimal_type(precision: int, scale: int) -> SqlType:
    """Return the type decimal(precision, scale)."""
    return SqlType("decimal", TypeFamily.DECIMAL, precision, scale)


NULL = SqlType("NULL", TypeFamily.NULL)
NESTED, DURATION = (
    SqlType("a nested table", TypeFamily.OPAQUE),
    SqlType("a duration", TypeFamily.OPAQUE),
)
BINARY = SqlType("a binary value", TypeFamily.OPAQUE)
# What CAST and CONVERT can make, each with its default size.
TYPES = {
    declared.name: declared
    for declared in (
        SqlType("bit", TypeFamily.BIT, 1),
        SqlType("tinyint", TypeFamily.WHOLE, 3),
        SqlType("smallint", TypeFamily.WHOLE, 5),
        SqlType("int", TypeFamily.WHOLE, 10),
        SqlType("bigint", TypeFamily.WHOLE, 19),
        decimal_type(18, 0),
        SqlType("smallmoney", TypeFamily.MONEY, 10, 4),
        SqlType("money", TypeFamily.MONEY, 19, 4),
        SqlType("real", TypeFamily.REAL),
        SqlType("float", TypeFamily.FLOAT),
        SqlType("char", TypeFamily.TEXT, length=30),
        SqlType("varchar", TypeFamily.TEXT, length=30),
        SqlType("nchar", TypeFamily.TEXT, length=30),
        SqlType("nvarchar", TypeFamily.TEXT, length=30),
        SqlType("time", TypeFamily.TIME, scale=7),
        SqlType("date", TypeFamily.DATE),
        SqlType("smalldatetime", TypeFamily.DATETIME),
        SqlType("datetime", TypeFamily.DATETIME, scale=3),
        SqlType("datetime2", TypeFamily.DATETIME2, scale=7),
    )
}
BIT, INT, BIGINT, FLOAT = TYPES["bit"], TYPES["int"], TYPES["bigint"], TYPES["float"]
MONEY, TIME, DATE = TYPES["money"], TYPES["time"], TYPES["date"]
DATETIME, DATETIME2 = TYPES["datetime"], TYPES["datetime2"]
VARCHAR, NVARCHAR = SqlType("varchar", TypeFamily.TEXT), SqlType("nvarchar", TypeFamily.TEXT)
GUID = SqlType("uniqueidentifier", TypeFamily.TEXT)
SYNONYMS = {
    "integer": INT,
    "numeric": TYPES["decimal"],
    "dec": TYPES["decimal"],
    "text": VARCHAR,
    "ntext": NVARCHAR,
    "character": TYPES["char"],
    "sysname": TYPES["nvarchar"]._replace(length=128),
    "uniqueidentifier": GUID,
    "datetimeoffset": DATETIME2._replace(name="datetimeoffset"),
}
REFUSED_TYPES = """binary varbinary image xml sql_variant timestamp rowversion
    hierarchyid geography geometry""".split()
_WHOLE_BY_BITS = {8: TYPES["smallint"], 16: TYPES["smallint"], 32: INT, 64: BIGINT}


def declared_type(name: str, sizes: tuple[str, ...]) -> SqlType:
    """Return the type that a CAST writes as `name(sizes)`."""
    if (plain := TYPES.get(name) or SYNONYMS.get(name)) is None:
        message = f"the source query cannot convert to the type {name}"
        hint = None if name in REFUSED_TYPES else did_you_mean(name, TYPES)
        raise ProgrammingError(message, hint=hint)
    if not sizes:
        return plain
    if sizes == ("max",) and name in ("varchar", "nvarchar"):
        return plain._replace(length=None)
    numbers = [
        int(size) if size.isascii() and size.isdigit() and len(size) < 6 else -1 for size in sizes
    ]
    match plain.family, numbers:
        case TypeFamily.TEXT, [length] if 1 <= length <= _LONGEST_TEXT:
            return plain._replace(length=length)
        case TypeFamily.DECIMAL, [precision] if 1 <= precision <= MOST_DIGITS:
            return decimal_type(precision, 0)
        case TypeFamily.DECIMAL, [precision, scale] if (
            0 <= scale <= precision <= MOST_DIGITS and precision
        ):
            return decimal_type(precision, scale)
        case TypeFamily.FLOAT, [bits] if 1 <= bits <= 53:
            return TYPES["real"] if bits <= 24 else plain
        case TypeFamily.TIME | TypeFamily.DATETIME2, [scale] if 0 <= scale <= 7:
            return plain._replace(scale=scale)
    raise invalid(f"there is no type {name}({', '.join(sizes)})")


def type_of_arrow(arrow: pa.DataType) -> SqlType:
    """Return the type that a table's column has in a query."""
    if pa.types.is_dictionary(arrow):
        return type_of_arrow(arrow.value_type)
    if pa.types.is_signed_integer(arrow):
        return _WHOLE_BY_BITS[arrow.bit_width]
    if pa.types.is_integer(arrow):
        wider = _WHOLE_BY_BITS.get(2 * arrow.bit_width, BIGINT._replace(precision=20))
        return TYPES["tinyint"] if arrow.bit_width == 8 else wider
    if pa.types.is_decimal(arrow):
        is_held = 0 <= arrow.scale <= arrow.precision <= MOST_DIGITS
        return decimal_type(arrow.precision, arrow.scale) if is_held else FLOAT
    tests = (
        (pa.types.is_float64, FLOAT),
        (pa.types.is_floating, TYPES["real"]),
        (pa.types.is_string, VARCHAR),
        (pa.types.is_large_string, VARCHAR),
        (pa.types.is_boolean, BIT),
        (pa.types.is_timestamp, DATETIME),
        (pa.types.is_date, DATE),
        (pa.types.is_time, TIME),
        (pa.types.is_null, NULL),
        (pa.types.is_nested, NESTED),
        (pa.types.is_duration, DURATION),
    )
    return next((found for is_of, found in tests if is_of(arrow)), BINARY)


def common_type(types: Iterable[SqlType]) -> SqlType:
    """Return the type that values of these types all become, as in CASE, UNION or a comparison."""
    known = {given for given in types if given.family is not TypeFamily.NULL}
    if len(known) < 2:
        return known.pop() if known else NULL
    highest = max(
        known, key=lambda given: (given.family, given.precision, given.scale, given.is_guessed)
    )
    families = {given.family for given in known}
    if highest.is_text:
        is_unicode = any(given.is_unicode for given in known)
        lengths = [given.length or 0 for given in known]
        length = max(lengths) if all(lengths) else None
        return (NVARCHAR if is_unicode else VARCHAR)._replace(length=length)
    if highest.family is TypeFamily.DECIMAL:
        if TypeFamily.TEXT in families:  # SQL Server would round the text to the decimal's digits.
            return FLOAT
        whole_digits = max(given.whole_digits for given in known)
        scale = min(max(given.scale for given in known), MOST_DIGITS - whole_digits)
        return decimal_type(whole_digits + scale, scale)
    if highest.family is TypeFamily.DATE and TypeFamily.TIME in families:
        raise refusal("a date where it meets a time of day", "CAST both to datetime")
    return highest
