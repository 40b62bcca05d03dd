"""A database's rows: first as a driver hands them over, and then as Arrow batches.

A `DriverResult` gives Python objects, some rows at a time. In `DatabaseRows` each column has one
type in every batch.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
import sqlalchemy as sa

from dmxlite.cases.conversion import ConversionError, convert_column
from dmxlite.cases.schema import DataType
from dmxlite.errors import ProgrammingError
from dmxlite.runtime.interrupting import interruptible
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Expected, Rows
from dmxlite.sources.values.arrays import plain_array

BATCH_ROWS = 1 << 11  # Python's objects for so many rows stay in the processor's cache.
Values: TypeAlias = Sequence[Any]


class DatabaseColumn(NamedTuple):
    """A result's column, with the type in which it is read."""

    name: str
    data_type: DataType
    # Decimals and mixed numbers have no one type that keeps every value, so their reader chooses.
    is_loose: bool = False


class DatabaseRows(Rows):
    """The batches that `read` gives, each converted to the columns' types."""

    def __init__(
        self, columns: list[DatabaseColumn], read: Callable[[Monitor], Iterable[pa.RecordBatch]]
    ) -> None:
        self._columns = columns
        self._read = read
        self.schema = pa.schema([(column.name, column.data_type.arrow) for column in columns])

    def column(self, position: int) -> "DatabaseRows":
        """Return the same rows with only one column."""

        def read(monitor: Monitor) -> Iterator[pa.RecordBatch]:
            return (batch.select([position]) for batch in self._read(monitor))

        return DatabaseRows([self._columns[position]], read)

    def expecting(self, types: Expected) -> "DatabaseRows":
        columns = [
            column._replace(data_type=types[position,])
            if column.is_loose and (position,) in types
            else column
            for position, column in enumerate(self._columns)
        ]
        return DatabaseRows(columns, self._read)

    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        first_row = 0
        for batch in self._read(monitor):
            monitor.check()
            pairs = zip(batch.columns, self._columns, strict=True)
            arrays = [_converted(values, column, first_row) for values, column in pairs]
            yield pa.record_batch(arrays, schema=self.schema)
            first_row += len(batch)


def _converted(values: pa.Array, column: DatabaseColumn, first_row: int) -> pa.Array:
    values = plain_array(values, column.name)
    if values.type == column.data_type.arrow:
        return values
    try:
        return convert_column(values, column.data_type)
    except ConversionError as error:
        raise error.in_column(column.name, first_row) from None


class DriverColumn(NamedTuple):
    """A result's column, as its driver describes it."""

    name: str
    kind: type | None = None  # What it is read as if it has no values.
    mend: Callable[[Values], Values] | None = None  # Gives the values that the driver's stand for.


class DriverResult(NamedTuple):
    """A result that is being fetched from a driver."""

    columns: list[DriverColumn]
    parts: Iterable[Sequence[Values]]  # Each holds some rows.
    description: Sequence[Any] = ()  # As PEP 249 has it.


@contextmanager
def query_result(
    connection: sa.Connection, sql: str, values: Values, monitor: Monitor
) -> Iterator[DriverResult]:
    """Run one SELECT through any driver, and keep its result open."""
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
