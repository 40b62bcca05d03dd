"""Fetches a query's rows through any driver."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from itertools import chain
from types import NoneType
from typing import Any

import pyarrow as pa

from dmxlite.cases.conversion import convert_value
from dmxlite.cases.schema import DataType, spell
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.batches import DATABASE_BYTES, gathered, set_aside
from dmxlite.sources.databases.connecting import Server
from dmxlite.sources.databases.mysql import mysql_result
from dmxlite.sources.databases.readonly import read_only
from dmxlite.sources.databases.rows import (
    DatabaseColumn,
    DatabaseRows,
    DriverColumn,
    Values,
    query_result,
)
from dmxlite.sources.databases.sqlserver import script_result

_PLAIN = {
    int: DataType.LONG,
    float: DataType.DOUBLE,
    str: DataType.TEXT,
    bool: DataType.BOOLEAN,
    date: DataType.DATE,
    datetime: DataType.DATE,
}


def fetched_rows(server: Server, sql: str, monitor: Monitor, values: Values = ()) -> DatabaseRows:
    """Run a query now, and set all of its rows aside, since only their values tell the columns'
    types.
    """
    run = script_result if server.dialect == "mssql" else query_result
    run = partial(mysql_result, server) if server.is_mysql else run
    with read_only(server) as connection, run(connection, sql, values, monitor) as result:
        columns = [_Values(column, number) for number, column in enumerate(result.columns, 1)]
        held = set_aside(gathered(_batches(result.parts, columns, monitor)), DATABASE_BYTES)
    return DatabaseRows([column.settled() for column in columns], lambda _: held)


class _Values:
    """Converts one column's values part by part, and remembers which types they had."""

    def __init__(self, column: DriverColumn, number: int) -> None:
        self.name = column.name or f"Column{number}"
        self._column = column
        self._types: set[DataType] = set()
        self._has_decimals = False

    def array(self, values: Values) -> pa.Array:
        """Convert values to their own type if they share one, or else to text, which loses none."""
        values = self._column.mend(values) if self._column.mend else values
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

    def settled(self) -> DatabaseColumn:
        """Choose the column's type, once all of its values have been seen."""
        if not self._types and (declared := _PLAIN.get(self._column.kind or NoneType)):
            return DatabaseColumn(self.name, declared, is_loose=True)
        if len(self._types) == 1:
            return DatabaseColumn(self.name, next(iter(self._types)), self._has_decimals)
        if self._types == {DataType.LONG, DataType.DOUBLE}:
            return DatabaseColumn(self.name, DataType.DOUBLE, is_loose=True)
        return DatabaseColumn(self.name, DataType.TEXT, is_loose=not self._types)


def _batches(
    parts: Iterable[Sequence[Values]], columns: list[_Values], monitor: Monitor
) -> Iterator[pa.RecordBatch]:
    for rows in parts:
        monitor.check()
        cells = list(chain.from_iterable(rows))  # `zip` would hold an iterator for each row.
        arrays = [
            column.array(cells[first :: len(columns)]) for first, column in enumerate(columns)
        ]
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
