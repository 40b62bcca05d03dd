"""MySQL and MariaDB: values that their drivers leave raw, and tables that cannot roll back."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from typing import Any

import sqlalchemy as sa

from dmxlite.errors import Error, OperationalError, bracket, counted
from dmxlite.runtime.interrupting import interruptible
from dmxlite.runtime.losses import Loss
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.databases.connecting import Server
from dmxlite.sources.databases.rows import DriverColumn, DriverResult, Values, query_result

# The protocol's type codes.
_BIT, _TIME, _DATES = 16, 11, (7, 10, 12)
_ENGINE_WITHOUT_ROLLBACK = sa.text(
    """SELECT t.engine FROM information_schema.tables AS t
    JOIN information_schema.engines AS e ON e.engine = t.engine AND e.transactions = 'NO'
    WHERE t.table_schema = COALESCE(:owner, DATABASE()) AND t.table_name = :name"""
)


@contextmanager
def mysql_result(
    server: Server, connection: sa.Connection, sql: str, values: Values, monitor: Monitor
) -> Iterator[DriverResult]:
    """Run one SELECT, and mend the bits, times and zero dates that the driver leaves raw.

    Another connection kills the query if the statement is cancelled.
    """
    number = int(connection.exec_driver_sql("SELECT CONNECTION_ID()").scalar_one())

    def kill() -> None:
        with suppress(Error), server.connection() as other:
            other.exec_driver_sql(f"KILL QUERY {number}")

    with interruptible(kill, monitor), query_result(connection, sql, values, monitor) as result:
        columns = list(map(partial(_mended, monitor), result.columns, result.description))
        yield result._replace(columns=columns)


def _mended(monitor: Monitor, column: DriverColumn, described: Any) -> DriverColumn:
    type_code, size = described[1], described[3]
    if type_code == _BIT and size == 1:
        return column._replace(kind=bool, mend=_truths)
    if type_code == _TIME:
        return column._replace(mend=_times)
    if type_code in _DATES:
        return column._replace(mend=partial(_without_zero_dates, column.name, monitor))
    return column


def _truths(bits: Values) -> Values:
    """Convert bits to Booleans.

    A column's own bit comes as a byte, and a computed one as a digit.
    """
    return [None if bit is None else bit in (b"\x01", b"1") for bit in bits]


def _times(spans: Values) -> Values:
    """Spell times as text such as 09:30:00. A TIME may also be negative, or longer than a day."""

    def spelt(span: timedelta) -> str:
        hours, rest = divmod(abs(span), timedelta(hours=1))
        return f"{'-' * (span.days < 0)}{hours:02}{str(rest)[1:]}"

    return [None if span is None else spelt(span) for span in spans]


def _without_zero_dates(name: str, monitor: Monitor, dates: Values) -> Values:
    are_zero = [isinstance(day, str) and day.startswith("0000-00-00") for day in dates]
    monitor.count(
        sum(are_zero), "zero date", f"in column {bracket(name)} read as missing", loss=Loss.VALUE
    )
    return [None if is_zero else day for day, is_zero in zip(dates, are_zero, strict=True)]


@contextmanager
def reporting_rows_left(server: Server, table: sa.Table) -> Iterator[None]:
    """Make a failure to write a table say what stays in it, if it cannot roll back."""
    with server.connection() as connection:
        place = {"owner": table.schema, "name": table.name}
        engine = connection.scalar(_ENGINE_WITHOUT_ROLLBACK, place)
    if engine is None:
        yield
        return
    before = _row_count(server, table)
    try:
        yield
    except (Error, KeyboardInterrupt) as failure:
        left = None
        with suppress(Error):
            left = _row_count(server, table) - before
        if left == 0:
            raise
        error = failure if isinstance(failure, Error) else OperationalError("COPY was interrupted")
        amount = "rows may have been" if left is None else counted(left, "row")
        verb = "" if left is None else " was" if left == 1 else " were"
        raise type(error)(
            f"{error.message}; {amount}{verb} left in table {bracket(table.name)}, "
            f"because a {engine} table cannot roll back",
            hint="delete those rows before you run it again, or make it an InnoDB table",
        ) from None


def _row_count(server: Server, table: sa.Table) -> int:
    with server.connection() as connection:
        return connection.execute(sa.select(sa.func.count()).select_from(table)).scalar_one()
