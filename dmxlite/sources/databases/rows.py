"""A database's rows, each column with one type in every batch."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa

from dmxlite.cases.conversion import ConversionError, convert_column
from dmxlite.cases.datatypes import DataType
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.arrays import plain_array
from dmxlite.sources.rows import Expected, Rows


class DatabaseColumn(NamedTuple):
    name: str
    data_type: DataType
    # Decimals and mixed numbers have no one type that keeps every value, so their reader chooses.
    is_loose: bool = False


class DatabaseRows(Rows):
    def __init__(
        self, columns: list[DatabaseColumn], read: Callable[[Monitor], Iterable[pa.RecordBatch]]
    ) -> None:
        self._columns = columns
        self._read = read
        self.schema = pa.schema([(column.name, column.data_type.arrow) for column in columns])

    def column(self, position: int) -> "DatabaseRows":
        """One column alone."""

        def read(monitor: Monitor) -> Iterator[pa.RecordBatch]:
            return (batch.select([position]) for batch in self._read(monitor))

        return DatabaseRows([self._columns[position]], read)

    def expecting(self, types: Expected) -> "DatabaseRows":
        columns = [
            column._replace(data_type=types[at,]) if column.is_loose and (at,) in types else column
            for at, column in enumerate(self._columns)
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
