"""Where the databases differ, beyond what sqlglot knows. In a template, `x` is the argument."""

from collections.abc import Mapping
from dataclasses import dataclass

from dmxlite.cases.schema import DataType
from dmxlite.errors import BindError, did_you_mean


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """One database's limits and spellings."""

    title: str
    names: tuple[str, ...]  # The first is sqlglot's.
    # From a column. A date gives microseconds since 1970. A boolean is read as text.
    readers: Mapping[DataType, str]
    date_of: str  # From microseconds since 1970.
    date_literal: str
    has_single_precision: bool = True  # As the type REAL.
    extremes: tuple[str, str] | None = ("LEAST", "GREATEST")
    logarithm: str = "LN"
    most_columns: int = 1_600
    most_name_bytes: int = 128  # Of UTF-8. SQL Server counts characters, which are never more.
    # Its planner would copy an expression into each place that reads it, unless OFFSET forbids.
    needs_offset: bool = False
    has_decimal_literals: bool = False  # Even 1e0 is no float.
    pads_text: bool = False  # So that trailing spaces make no difference.
    has_national_text: bool = False
    has_booleans: bool = True
    advice_if_long: str = ""


_WHOLE = "CAST(x AS BIGINT)"
_NUMBER = "NULLIF(CAST(x AS DOUBLE PRECISION), 'NaN')"

DIALECTS = (
    Dialect(
        title="SQL Server",
        names=("tsql", "sqlserver", "mssql"),
        readers={
            DataType.LONG: _WHOLE,
            DataType.DOUBLE: "CAST(x AS FLOAT)",
            DataType.TEXT: "CAST(x AS NVARCHAR(MAX)) COLLATE Latin1_General_100_BIN2",
            DataType.DATE: "DATEDIFF_BIG(MICROSECOND, CAST('1970-01-01' AS DATETIME2), "
            "CAST(x AS DATETIME2))",
        },
        date_of="DATEADD(MILLISECOND, x / 1000 % 86400000, "
        "DATEADD(DAY, x / 1000 / 86400000, CAST('1970-01-01' AS DATETIME2)))",
        date_literal="CAST(x AS DATETIME2)",
        extremes=None,  # LEAST and GREATEST came only with SQL Server 2022.
        logarithm="LOG",
        most_columns=4_096,
        pads_text=True,
        has_national_text=True,
        has_booleans=False,
    ),
    Dialect(
        title="PostgreSQL",
        names=("postgres", "postgresql"),
        readers={
            DataType.LONG: _WHOLE,
            DataType.DOUBLE: _NUMBER,
            DataType.TEXT: 'CAST(x AS TEXT) COLLATE "C"',
            DataType.DATE: "EXTRACT(EPOCH FROM CAST(x AS TIMESTAMP)) * 1000000",
        },
        date_of="CAST('1970-01-01' AS TIMESTAMP) + x * CAST('1 microsecond' AS INTERVAL)",
        date_literal="CAST(x AS TIMESTAMP)",
        needs_offset=True,
        has_decimal_literals=True,
        most_name_bytes=63,
        advice_if_long="run SET jit = off before so long a query, "
        "or PostgreSQL can spend minutes compiling it",
    ),
    Dialect(
        title="SQLite",
        names=("sqlite",),
        # A blank would be cast to 0. Dates are text, which it reads to the millisecond.
        readers={
            DataType.LONG: "CAST(NULLIF(x, '') AS INTEGER)",
            DataType.DOUBLE: "CAST(NULLIF(x, '') AS REAL)",
            DataType.TEXT: "CAST(x AS TEXT)",
            DataType.DATE: "ROUND((JULIANDAY(x) - 2440587.5) * 86400000) * 1000",
        },
        date_of="STRFTIME('%Y-%m-%d %H:%M:%f', x / 1e6, 'unixepoch')",
        date_literal="x",
        has_single_precision=False,
        extremes=("MIN", "MAX"),
        most_columns=2_000,
        needs_offset=True,
    ),
    Dialect(
        title="DuckDB",
        names=("duckdb",),
        readers={
            DataType.LONG: _WHOLE,
            DataType.DOUBLE: _NUMBER,
            DataType.TEXT: 'CAST(x AS TEXT) COLLATE "binary"',
            DataType.DATE: "EPOCH_US(CAST(x AS TIMESTAMP))",
        },
        date_of="MAKE_TIMESTAMP(x)",
        date_literal="CAST(x AS TIMESTAMP)",
        most_columns=10_000,
    ),
)


def find_dialect(name: str) -> Dialect:
    """Return the dialect of this name, ignoring letter case and spaces."""
    for dialect in DIALECTS:
        if name.lower().replace(" ", "") in dialect.names:
            return dialect
    hint = did_you_mean(name, (dialect.title for dialect in DIALECTS)) or ""
    raise BindError(
        f"there is no SQL dialect {name!r}", hint=hint.replace("[", "'").replace("]", "'")
    )
