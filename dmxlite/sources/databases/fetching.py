"""Rows through any driver. Only the values tell the types, so all rows are fetched first."""

import json
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import date, datetime
from decimal import Decimal
from itertools import chain
from types import NoneType
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from dmxlite.cases.conversion import convert_value
from dmxlite.cases.datatypes import DataType, spell
from dmxlite.errors import ProgrammingError
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.databases.connecting import Server
from dmxlite.sources.databases.readonly import read_only
from dmxlite.sources.databases.rows import Column, DatabaseRows
from dmxlite.sources.interrupting import interruptible
from dmxlite.sources.rows import Rows
from dmxlite.sources.spool import DATABASE_BYTES, set_aside

BATCH_ROWS = 1 << 11  # Python's objects for so many rows stay in the processor's cache.
_PLAIN = {
    int: DataType.LONG,
    float: DataType.DOUBLE,
    str: DataType.TEXT,
    bool: DataType.BOOLEAN,
    date: DataType.DATE,
    datetime: DataType.DATE,
}


def fetched_rows(
    server: Server, sql: str, monitor: Monitor, values: tuple[object, ...] = ()
) -> Rows:
    with read_only(server) as connection, _stoppable(server, connection, monitor):
        # Without no_parameters, some drivers take a % in the text for a placeholder.
        options = {"stream_results": True, "no_parameters": True}
        with connection.exec_driver_sql(sql, values, execution_options=options) as result:
            if not result.returns_rows:
                raise ProgrammingError("the source query gives no rows")
            names = result.keys()
            columns = [_Values(name or f"Column{at}") for at, name in enumerate(names, 1)]
            spool = set_aside(_batches(result, columns, monitor), DATABASE_BYTES)
    return DatabaseRows([column.settled() for column in columns], lambda _: spool)


def _stoppable(
    server: Server, connection: sa.Connection, monitor: Monitor
) -> AbstractContextManager[None]:
    driver: Any = connection.connection.driver_connection
    return interruptible(driver.interrupt, monitor) if server.dialect == "sqlite" else nullcontext()


class _Values:
    """What a column has held so far."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._types: set[DataType] = set()
        self._has_decimals = False

    def array(self, values: Sequence[Any]) -> pa.Array:
        """The values in their own type if they share one, and else as text, which loses none."""
        kinds = set(map(type, values)) - {NoneType}
        if not kinds:
            return pa.nulls(len(values))
        if len(kinds) == 1 and (plain := _PLAIN.get(next(iter(kinds)))):
            with suppress(OverflowError, pa.ArrowException):
                array = pa.array(values, pa.date32() if date in kinds else plain.arrow)
                self._types.add(plain)
                return array
        self._has_decimals |= Decimal in kinds
        self._types.update(_type_of(value) for value in values if not _is_missing(value))
        return pa.array(map(_spelt, values), pa.string())

    def settled(self) -> Column:
        if len(self._types) == 1:
            return Column(self.name, next(iter(self._types)), self._has_decimals)
        is_number = self._types == {DataType.LONG, DataType.DOUBLE}
        return Column(self.name, DataType.DOUBLE if is_number else DataType.TEXT, is_loose=True)


def _batches(
    result: sa.CursorResult[Any], columns: list[_Values], monitor: Monitor
) -> Iterator[pa.RecordBatch]:
    for rows in result.partitions(BATCH_ROWS):
        monitor.check()
        cells = list(chain.from_iterable(rows))  # `zip` would hold an iterator for each row.
        arrays = [column.array(cells[at :: len(columns)]) for at, column in enumerate(columns)]
        yield pa.record_batch(arrays, names=[column.name for column in columns])


def _is_missing(value: object) -> bool:
    return value is None or value != value


def _type_of(value: Any) -> DataType:
    if type(value) in (int, Decimal):
        is_whole = Decimal(value).as_tuple().exponent == 0 and abs(value) < 2**63
        return DataType.LONG if is_whole else DataType.DOUBLE
    return _PLAIN.get(type(value), DataType.TEXT)


def _spelt(value: Any) -> str | None:
    if _is_missing(value):
        return None
    if isinstance(value, bytes | bytearray | memoryview):
        return value.hex()
    if isinstance(value, dict | list):
        return json.dumps(value, default=str)
    if isinstance(value, Decimal):
        return f"{value:f}"
    return spell(convert_value(value, DataType.DATE) if isinstance(value, date) else value)
