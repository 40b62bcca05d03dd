"""Checks that rows fit the columns of a table that exists.

A database refuses text that is too long. But it rounds a number, drops a time of day or puts a
question mark for a letter without a word, so those are looked for before anything is written.
"""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from dmxlite.cases.conversion import convert_column, convert_or_null
from dmxlite.cases.schema import DataType, spell
from dmxlite.errors import DataError, bracket
from dmxlite.runtime.losses import Loss
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.databases.sqlserver import encoding_of
from dmxlite.sources.databases.typed import DeclaredColumn

_NARROW_TEXT = re.compile(r"(?:char|varchar|text)\b.*COLLATE (\w+)", re.IGNORECASE)
_LONGEST_SHOWN = 40
_HINT = "round or convert it in the query, or give the table's column a type that holds it"


class ColumnFit:
    """Checks the values that are to be appended to one column."""

    def __init__(
        self, connection: sa.Connection, name: str, declared: DeclaredColumn, given: pa.DataType
    ) -> None:
        self._name = name
        self._declared = declared
        self._stores_as_given = connection.dialect.name == "sqlite"
        narrow = connection.dialect.name == "mssql" and _NARROW_TEXT.match(declared.written)
        self._encoding = encoding_of(connection, narrow[1]) if narrow else None
        # Left to spell a DOUBLE itself, a database keeps only some of its digits.
        is_spelt = given == pa.float64() and declared.arrow == pa.string()
        self.sent_as = DataType.TEXT if is_spelt else DataType.of_arrow(given)

    def checked(self, values: pa.Array, first_row: int, monitor: Monitor) -> pa.Array:
        """Return the values to send, or refuse the first that the column would change."""
        if values.type != self.sent_as.arrow:
            return convert_column(values, self.sent_as)
        if (changed := self._changed(values, monitor)) is not None and changed.true_count:
            row = changed.index(True).as_py()
            shown = spell(values[row].as_py())[:_LONGEST_SHOWN]
            raise DataError(
                f"row {first_row + row + 1:,}: the table's column {bracket(self._name)} is "
                f"{self._declared.written}, which would change {shown!r}",
                hint=_HINT,
            )
        return values

    def _changed(self, values: pa.Array, monitor: Monitor) -> pa.Array | None:
        """Mark each value that the column would hold as another. None means that there are none."""
        if (held := self._declared.arrow) is None or held == pa.timestamp("us"):
            return None
        if held == pa.string():
            is_narrowed = self._encoding and values.type == held
            return _unencodable(values, self._encoding or "") if is_narrowed else None
        if pa.types.is_floating(held):
            if values.type != pa.int64():
                return None
            return pc.not_equal(values, values.cast(held, safe=False).cast(pa.int64(), safe=False))
        if self._stores_as_given:
            return None
        if held == pa.time64("us"):
            return values.is_valid() if pa.types.is_timestamp(values.type) else None
        if held == pa.date32():
            dates = convert_or_null(values, DataType.DATE)
            return pc.not_equal(dates, pc.floor_temporal(dates, unit="day"))
        return self._rounded(convert_or_null(values, DataType.DOUBLE), held, monitor)

    def _rounded(self, numbers: pa.Array, held: pa.DataType, monitor: Monitor) -> pa.Array | None:
        if held == pa.bool_():
            return pc.and_(pc.not_equal(numbers, 0), pc.not_equal(numbers, 1))
        if not (places := getattr(held, "scale", 0)):
            return pc.not_equal(numbers, pc.trunc(numbers))
        # To declare the places of a decimal is to ask for that rounding.
        count = sum(round(number, places) != number for number in numbers.drop_null().to_pylist())
        text = f"rounded for column {bracket(self._name)}, which is {self._declared.written}"
        monitor.count(count, "number", text, loss=Loss.PRECISION)
        return None


def checked_batches(
    batches: list[pa.RecordBatch], fits: Sequence[ColumnFit], monitor: Monitor
) -> list[pa.RecordBatch]:
    """Check every value, and return the batches to send."""
    sent, first_row = [], 0
    for batch in batches:
        monitor.check()
        pairs = zip(fits, batch.columns, strict=True)
        columns = [fit.checked(values, first_row, monitor) for fit, values in pairs]
        sent.append(pa.record_batch(columns, names=batch.schema.names))
        first_row += len(batch)
    return sent


def _unencodable(texts: pa.Array, encoding: str) -> pa.Array:
    unusual = texts.filter(pc.invert(pc.string_is_ascii(texts))).unique().to_pylist()
    lost = [text for text in unusual if text.encode(encoding, "replace").decode(encoding) != text]
    return pc.is_in(texts, pa.array(lost, pa.string()))
