"""PostgreSQL with psycopg. Rows travel as CSV through COPY, and never become Python objects."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import sqlalchemy as sa

from dmxlite.cases.schema import DataType
from dmxlite.errors import OperationalError, ProgrammingError, bracket
from dmxlite.runtime.interrupting import interruptible
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map
from dmxlite.sources.databases.connecting import Server
from dmxlite.sources.databases.readonly import read_only
from dmxlite.sources.databases.rows import DatabaseColumn, DatabaseRows
from dmxlite.sources.writers.targets import Batches

CHUNK_BYTES = 4 << 20
# By the OIDs of pg_type. Any other type is read as the text that PostgreSQL shows for it.
_MONEY, _NUMERIC, _ZONED_TIMESTAMP = 790, 1700, 1184
_TYPES = {
    16: DataType.BOOLEAN,
    **dict.fromkeys((20, 21, 23, 26), DataType.LONG),
    **dict.fromkeys((700, 701), DataType.DOUBLE),
    **dict.fromkeys((1082, 1114, _ZONED_TIMESTAMP), DataType.DATE),
}
_MOST_NAME_BYTES = 63
_EXACT_OUTPUT = "SET DateStyle = ISO; SET extra_float_digits = 3; SET client_encoding = UTF8"


def copied_rows(server: Server, sql: str) -> DatabaseRows:
    """Return a query's rows. It is described now, and run each time that they are read."""
    with read_only(server) as connection:
        described = _described(connection, sql)
        if any(column.type_code == _MONEY for column in described):
            sql = _with_money_as_numbers(sql, described)
            described = _described(connection, sql)
    if not described:
        raise ProgrammingError("the source query selects no columns")
    return DatabaseRows(list(map(_column, described)), partial(_batches, server, sql, described))


def _driver(connection: sa.Connection) -> Any:
    return connection.connection.driver_connection


def _described(connection: sa.Connection, sql: str) -> list[Any]:
    """Describe a query's columns by declaring a cursor for it.

    That runs nothing, and fails for all but one query that changes no table.
    """
    with _driver(connection).cursor("described") as cursor:
        return list(cursor.execute(sql).description or [])


def _with_money_as_numbers(sql: str, described: list[Any]) -> str:
    """Wrap a query to cast its money to numeric. As text, money follows the server's locale."""
    items, names = [], []
    for position, column in enumerate(described):
        cast, name = "::numeric" * (column.type_code == _MONEY), column.name.replace('"', '""')
        items.append(f'c{position}{cast} AS "{name}"')
        names.append(f"c{position}")
    return f"SELECT {', '.join(items)} FROM ({sql}\n) AS given ({', '.join(names)})"


def _column(described: Any) -> DatabaseColumn:
    if described.type_code == _NUMERIC:
        is_whole = described.scale == 0
        return DatabaseColumn(
            described.name, DataType.LONG if is_whole else DataType.DOUBLE, is_loose=True
        )
    return DatabaseColumn(described.name, _TYPES.get(described.type_code, DataType.TEXT))


def _batches(
    server: Server, sql: str, described: list[Any], monitor: Monitor
) -> Iterator[pa.RecordBatch]:
    parse = partial(_parsed, [column.type_code for column in described])
    with closing(_chunks(server, sql, described, monitor)) as chunks:
        yield from ordered_map(parse, chunks)


def _chunks(
    server: Server, sql: str, described: list[Any], monitor: Monitor
) -> Generator[bytearray, None, None]:
    """Yield the query's rows as chunks of CSV.

    The connection, with its locks, goes as soon as the last chunk has been read ahead.
    """
    with read_only(server) as connection:
        connection.exec_driver_sql(_EXACT_OUTPUT)
        if list(map(tuple, _described(connection, sql))) != list(map(tuple, described)):
            raise OperationalError("the columns of the source query changed after it began")
        driver = _driver(connection)
        with ExitStack() as stack:
            with interruptible(driver.cancel_safe, monitor):
                # The text may end in a comment.
                copy = driver.cursor().copy(f"COPY ({sql}\n) TO STDOUT (FORMAT csv)")
                lines = iter(stack.enter_context(copy))

            def next_chunk() -> bytearray | None:
                with interruptible(driver.cancel_safe, monitor):
                    return _chunk(lines)

            yield from iter(next_chunk, None)


def _chunk(lines: Iterator[memoryview]) -> bytearray | None:
    # It begins with a line to skip, or Arrow would strip a U+FEFF from the first value.
    chunk = bytearray(b"\n")
    for line in lines:
        chunk += line
        if len(chunk) >= CHUNK_BYTES:
            break
    return chunk if len(chunk) > 1 else None


def _parsed(type_codes: list[int], chunk: bytearray) -> pa.RecordBatch:
    # Dates and decimals stay text, so that one that does not convert can be named.
    types = (_TYPES.get(code, DataType.TEXT) for code in type_codes)
    schema = pa.schema(
        (str(position), pa.string() if kind is DataType.DATE else kind.arrow)
        for position, kind in enumerate(types)
    )
    table = pyarrow.csv.read_csv(
        pa.py_buffer(chunk),
        pyarrow.csv.ReadOptions(
            column_names=schema.names, skip_rows=1, use_threads=False, block_size=len(chunk) + 1
        ),
        pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=schema,
            null_values=[""],
            true_values=["t"],
            false_values=["f"],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    (batch,) = table.combine_chunks().to_batches()
    return pa.record_batch(list(map(_tidied, batch.columns, type_codes)), names=schema.names)


def _tidied(values: pa.Array, type_code: int) -> pa.Array:
    if type_code == _ZONED_TIMESTAMP:
        with suppress(pa.ArrowInvalid):
            return values.cast(pa.timestamp("us", "UTC"))
    return pc.if_else(pc.equal(values, "NaN"), None, values) if type_code == _NUMERIC else values


def require_short_names(names: list[str]) -> None:
    """Refuse a name of over 63 bytes, which PostgreSQL would cut short."""
    for name in names:
        if len(name.encode()) > _MOST_NAME_BYTES:
            raise ProgrammingError(
                f"PostgreSQL cannot hold the name {bracket(name)}, which is over 63 bytes",
                hint="choose a shorter one; a column is named with AS",
            )


def copy_into(connection: sa.Connection, table: sa.Table, batches: Batches) -> None:
    """Add the batches to a table, through PostgreSQL's COPY."""
    quoting = connection.dialect.identifier_preparer
    columns = ", ".join(map(quoting.format_column, table.columns))
    # SQLAlchemy doubles a % for the driver's placeholders, which COPY does not have.
    target = f"{quoting.format_table(table)} ({columns})".replace("%%", "%")
    statement = f"COPY {target} FROM STDIN (FORMAT csv, ENCODING 'UTF8')"
    with _driver(connection).cursor().copy(statement) as copy:
        for batch in batches:
            lines = pa.BufferOutputStream()
            pyarrow.csv.write_csv(batch, lines, pyarrow.csv.WriteOptions(include_header=False))
            copy.write(memoryview(lines.getvalue()))
