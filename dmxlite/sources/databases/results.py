"""A query's result as a driver hands it over: Python objects, some rows at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple, TypeAlias

import sqlalchemy as sa

from dmxlite.errors import ProgrammingError
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.interrupting import interruptible

BATCH_ROWS = 1 << 11  # Python's objects for so many rows stay in the processor's cache.
Values: TypeAlias = Sequence[Any]


class DriverColumn(NamedTuple):
    name: str
    kind: type | None = None  # What it is read as if it has no values.
    mend: Callable[[Values], Values] | None = None  # Gives the values that the driver's stand for.


class DriverResult(NamedTuple):
    columns: list[DriverColumn]
    parts: Iterable[Sequence[Values]]  # Each holds some rows.
    description: Sequence[Any] = ()  # As PEP 249 has it.


@contextmanager
def query_result(
    connection: sa.Connection, sql: str, values: Values, monitor: Monitor
) -> Iterator[DriverResult]:
    """The result of one SELECT, through any driver."""
    driver: Any = connection.connection.driver_connection
    is_sqlite = connection.dialect.name == "sqlite"
    # Without no_parameters, some drivers take a % in the text for a placeholder.
    options = {"stream_results": True, "no_parameters": True}
    with (
        interruptible(driver.interrupt, monitor) if is_sqlite else nullcontext(),
        connection.exec_driver_sql(sql, tuple(values), execution_options=options) as result,
    ):
        if not result.returns_rows:
            raise ProgrammingError("the source query gives no rows")
        columns = list(map(DriverColumn, result.keys()))
        yield DriverResult(columns, result.partitions(BATCH_ROWS), result.cursor.description or ())
