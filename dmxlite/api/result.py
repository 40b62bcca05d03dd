"""What a statement returns: a query's rows, or another statement's status."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
import pyarrow as pa

import dmxlite
from dmxlite.api.guard import Guard
from dmxlite.common.display.preview import HEAD_ROWS, preview
from dmxlite.common.display.text import visible
from dmxlite.engine.evaluator.values import TableType, Type
from dmxlite.errors import InterfaceError
from dmxlite.runtime.monitor import Monitor

if TYPE_CHECKING:
    import pandas as pd

Row: TypeAlias = tuple[Any, ...]
Description: TypeAlias = tuple[tuple[str, str, None, None, None, None, None], ...]
_UNKNOWN = (None, None, None, None, None)
_NO_COLUMNS = pa.schema([])
_MOST_STATEMENTS = 100


class Result:
    """A query's rows, read once, in any mix of the ways below; or another statement's `status`.

    Rows stream from the catalog as it was when the statement began. A fetch can raise, and
    `notices` are complete after the last row. `rowcount` is the number of cases that an INSERT
    loaded or of rows that a COPY wrote, and -1 for other statements.
    """

    arraysize = 1

    def __init__(
        self,
        guard: Guard,
        schema: pa.Schema = _NO_COLUMNS,
        batches: Iterator[pa.RecordBatch] | None = None,
        status: str = "",
        rowcount: int = -1,
    ) -> None:
        self.schema = schema
        self.status = status
        self.rowcount = rowcount
        self._guard = guard
        self._stream = batches or iter(())
        # Reading ahead makes a small query fail, or give all its notices, at once.
        # A strict one gives no row until it is sure that none of the rest loses data.
        self._ahead = deque(islice(self._stream, None if guard.monitor.is_strict else 2))
        self._rows: deque[Row] = deque()
        self._rows_batch: pa.RecordBatch = None
        self._failure: BaseException | None = None
        self._is_closed = False

    @staticmethod
    def empty() -> "Result":
        """Return a result with no columns and no status."""
        return Result(Guard(Monitor(), ""))

    @property
    def description(self) -> Description | None:
        """Each column's name and DMX type, as PEP 249 lays them out; None without columns."""
        columns = TableType.of_arrow(self.schema).columns
        return tuple((name, _type_code(kind), *_UNKNOWN) for name, kind in columns) or None

    @property
    def notices(self) -> list[str]:
        """Messages about what the statement dropped, capped or read as missing."""
        return self._guard.monitor.notices

    @property
    def script(self) -> str:
        """The remaining rows as a script, if they are DMX in a lone column such as `Statement`.

        It is empty otherwise. The rows stay to be fetched.
        """
        if len(self.schema) != 1 or not self.schema.names[0].lower().endswith("statement"):
            return ""
        texts = self.peek(_MOST_STATEMENTS + 1).column(0).to_pylist()
        if len(texts) > _MOST_STATEMENTS or not all(isinstance(it, str) and it for it in texts):
            return ""
        script = "\n".join(f"{text.rstrip(';')};\n" for text in texts)
        return "" if dmxlite.check(script) else script

    def completed(self) -> "Result":
        """Compute the remaining rows now and hold them, so that no fetch can raise."""
        self._ahead = deque(self.batches())
        return self

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Yield the remaining rows as Arrow record batches."""
        while (batch := self._next_batch()) is not None:
            yield batch

    def peek(self, count: int) -> pa.Table:
        """Return the next `count` rows or fewer, which stay to be fetched."""
        seen: list[pa.RecordBatch] = []
        try:
            while sum(map(len, seen)) < count and (batch := self._next_batch()) is not None:
                seen.append(batch)
        finally:
            self._ahead.extendleft(reversed(seen))
        return pa.Table.from_batches(seen, self.schema).slice(0, max(count, 0))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The remaining rows for Polars, DuckDB or any other reader of Arrow streams."""
        reader = pa.RecordBatchReader.from_batches(self.schema, self.batches())
        return reader.__arrow_c_stream__(requested_schema)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Row:
        if (row := self.fetchone()) is None:
            raise StopIteration
        return row

    def fetchone(self) -> Row | None:
        """Return the next row, or None after the last."""
        while not self._rows:
            if (batch := self._next_batch()) is None:
                return None
            self._rows_batch = batch
            self._rows.extend(_rows_of(batch))
        return self._rows.popleft()

    def fetchmany(self, size: int | None = None) -> list[Row]:
        """Return the next `size` rows or fewer. By default that is `arraysize`."""
        if not isinstance(size, Integral | None):
            raise InterfaceError(f"the number of rows must be whole, not a {type(size).__name__}")
        return list(islice(self, self.arraysize if size is None else max(size, 0)))

    def fetchall(self) -> list[Row]:
        """Return the remaining rows as tuples. A nested table is a list of dicts."""
        return [row for batch in self.batches() for row in _rows_of(batch)]

    def to_arrow(self) -> pa.Table:
        """Return the remaining rows as an Arrow table. A nested table is a `list<struct>`."""
        return pa.Table.from_batches(self.batches(), self.schema)

    def to_pandas(self) -> "pd.DataFrame":
        """Return the remaining rows as a DataFrame. A nested table is a list of dicts."""
        import pandas as pd

        columns = dict(enumerate(map(_pandas_values, self.to_arrow().columns)))
        frame = pd.DataFrame(columns, copy=False)
        frame.columns = pd.Index(self.schema.names)
        return frame

    def close(self) -> None:
        """Let go of the remaining rows, and stop computing them."""
        self._stream, self._ahead, self._rows, self._rows_batch = iter(()), deque(), deque(), None
        self._is_closed = True

    def __repr__(self) -> str:
        """The next rows as a table. They stay to be fetched."""
        if self._is_closed or self._failure:
            return "<dmxlite.Result: closed>"
        if not self.schema.names:
            return f"<dmxlite.Result: {self.status}>"
        text = visible(self.script, keep="\n") or preview(self.peek(HEAD_ROWS + 1))
        return "\n".join([text, *(f"-- notice: {visible(each)}" for each in self.notices)])

    def _next_batch(self) -> pa.RecordBatch | None:
        if left := len(self._rows):
            self._rows.clear()
            return self._rows_batch[-left:]
        if self._ahead:
            return self._ahead.popleft()
        if self._is_closed:
            raise InterfaceError("the result is closed")
        if self._failure:
            raise InterfaceError(
                "the rest of these rows was lost to an earlier error"
            ) from self._failure
        try:
            with self._guard:
                return next(self._stream, None)
        except BaseException as failure:
            self._failure = failure
            raise


def _type_code(kind: Type) -> str:
    return "TABLE" if isinstance(kind, TableType) else kind.value


def _rows_of(batch: pa.RecordBatch) -> Iterator[Row]:
    return zip(*(values.to_pylist() for values in batch.columns), strict=True)


def _pandas_values(values: pa.ChunkedArray) -> Any:
    """Convert a column for a DataFrame. The result is writable, as users expect."""
    import pandas as pd

    if pa.types.is_list(values.type):
        return pd.Series(np.fromiter(values.to_pylist(), object, len(values)), dtype=object)
    if pa.types.is_integer(values.type) and values.null_count:
        whole = values.to_pandas(types_mapper=lambda _: pd.Int64Dtype())
        if (abs(whole) > 2**53).any():  # Floats, with NaN for NULL, would round it.
            return whole.copy()
    if pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
        return np.require(values.to_numpy(), requirements="W")
    if pa.types.is_string(values.type):
        return values.to_pandas()
    return pa.table([values], ["values"]).to_pandas()["values"]
