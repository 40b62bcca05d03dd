"""Runs translated queries on DuckDB, which is shut off from everything but the rows that it is
handed.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache, wraps

import duckdb
import pyarrow as pa
from duckdb.func import FunctionNullHandling, PythonUDFType

from dmxlite.errors import DataError, Error, NotSupportedError, OperationalError, ProgrammingError
from dmxlite.runtime.interrupting import interruptible
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.tsql.date_text import read_moment
from dmxlite.sources.tsql.formats import formatted_number, padded_number
from dmxlite.sources.tsql.text import pattern_regex
from dmxlite.sources.tsql.values import FAILURE_MARK, HINT_MARK

_BATCH_ROWS = 1 << 17
_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "max_expression_depth": 2500,  # It counts each pair of parentheses too.
    # With more, the order of rows and the last digits of sums would change from run to run.
    "threads": 1,
    # It cannot know the tables' sizes. This way a join streams its first table and holds the rest.
    "disabled_optimizers": "build_side_probe_side",
}
# Those above are applied in an order that differs between systems, and temp_directory is refused
# once external access is off. The zone and the calendar are unknown until the database is open.
_LAST_SETTINGS = """
    SET enable_external_access = false;
    SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'; SET lock_configuration = true
"""
# What SQL cannot say, or only at great length. A translation calls these by name.
_PYTHON_FUNCTIONS: tuple[tuple[Callable[..., object], list[str], pa.DataType], ...] = (
    (read_moment, ["VARCHAR", "BIGINT"], pa.timestamp("us")),
    (pattern_regex, ["VARCHAR", "VARCHAR"], pa.string()),
    (formatted_number, ["VARCHAR", "VARCHAR"], pa.string()),
    (padded_number, ["DOUBLE", "BIGINT", "BIGINT"], pa.string()),
)
_REMEMBERED_VALUES = 1 << 14
# DuckDB's own errors, by a pattern in their text: what the query did, and what to do about it.
_FAILURES = (
    ("Division by zero", DataError, "divides by zero", "divide by NULLIF(divisor, 0) to get NULL"),
    (
        "More than one row returned",
        DataError,
        "has a sub-query that stands for one value, but gives several rows",
        "use TOP 1, an aggregate or IN",
    ),
    ("Max expression depth|stack depth", ProgrammingError, "is nested too deeply", None),
    ("Out of Memory", OperationalError, "needs more memory than there is", "select fewer rows"),
    (
        "(?i)(date|timestamp|interval).* (range|overflow)|overflow.* (date|timestamp)",
        DataError,
        "computes a date that is not in the years 1 to 9999",
        None,
    ),
    (
        "(?i)overflow|out of .*range|Could not cast value|can't be cast",
        DataError,
        "computes a number that is too large for its type",
        "CAST the operands to float",
    ),
    (
        "Correlated columns",
        NotSupportedError,
        "cannot use an outer query's column in OFFSET or FETCH",
        "number the rows with ROW_NUMBER, and filter on that",
    ),
)


def result_schema(sql: str, tables: Mapping[str, pa.Schema]) -> pa.Schema:
    """Check a query against tables of these types, without running it."""
    with _connection({name: schema.empty_table() for name, schema in tables.items()}) as connection:
        return connection.sql(sql).limit(0).to_arrow_reader().schema


def run(sql: str, tables: Mapping[str, object], monitor: Monitor) -> Iterator[pa.RecordBatch]:
    """Yield the rows of a query over objects that have `__arrow_c_stream__`."""
    with _connection(tables) as connection:
        with interruptible(connection.interrupt, monitor):
            reader = connection.sql(sql).to_arrow_reader(_BATCH_ROWS)
        while True:
            with interruptible(connection.interrupt, monitor):
                batch = next(reader, None)
            if batch is None:
                return
            yield batch


@cache
def _database(process: int) -> duckdb.DuckDBPyConnection:
    # Opening one takes 15 ms, and a cursor on it 0.1 ms. Each cursor has its own tables.
    database = duckdb.connect(config=_SETTINGS).execute(_LAST_SETTINGS)
    for function, parameters, result in _PYTHON_FUNCTIONS:
        database.create_function(
            function.__name__,
            _over_columns(function, result),
            list(map(duckdb.sqltype, parameters)),
            duckdb.sqltype("VARCHAR" if result == pa.string() else "TIMESTAMP"),
            type=PythonUDFType.ARROW,
            null_handling=FunctionNullHandling.SPECIAL,
        )
    return database


def _over_columns(function: Callable[..., object], result: pa.DataType) -> Callable[..., pa.Array]:
    """Turn a function of single values into one of columns, which gives NULL for NULL."""
    remembered = lru_cache(_REMEMBERED_VALUES)(function)

    @wraps(function)  # DuckDB counts its parameters.
    def over_columns(*columns: pa.ChunkedArray) -> pa.Array:
        rows = zip(*(column.to_pylist() for column in columns), strict=True)
        return pa.array([None if None in row else remembered(*row) for row in rows], result)

    return over_columns


@contextmanager
def _connection(tables: Mapping[str, object]) -> Iterator[duckdb.DuckDBPyConnection]:
    try:
        with _database(os.getpid()).cursor() as connection:
            for name, table in tables.items():
                connection.register(name, table)
            yield connection
    # An error in mid-stream arrives through Arrow, as one of the last two.
    except (duckdb.Error, OSError, pa.ArrowException) as error:
        if "KeyboardInterrupt" in str(error).partition(FAILURE_MARK)[0]:  # In a Python function.
            raise KeyboardInterrupt from None
        raise _translated(error) from None
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # What DuckDB makes of Ctrl-C.
            raise KeyboardInterrupt from None
        raise


def _translated(error: Exception) -> Error:
    """Restate an error in the query's terms.

    DuckDB's text speaks of the translation and its settings.
    """
    _, is_own, text = str(error).partition(FAILURE_MARK)
    if is_own:
        message, _, hint = text.partition("\n\nLINE ")[0].rpartition(HINT_MARK)
        return DataError(f"the source query {message}", hint=hint or None)
    reason = str(error).partition("\n")[0]
    for pattern, kind, message, advice in _FAILURES:
        if re.search(pattern, reason):
            return kind(f"the source query {message}", hint=advice)
    return OperationalError(f"the source query failed: {reason.split(' Error: ')[-1]}")
