"""Reads pandas and Polars DataFrames and Arrow tables as rows, sharing their memory where that is
safe.
"""

import sys
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dmxlite.cases.conversion import valid_where, without_nan
from dmxlite.cases.schema import DataType
from dmxlite.errors import DataError, InterfaceError, bracket
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map
from dmxlite.sources.rows import Expected, Rows, SourceTable
from dmxlite.sources.streams import StreamTable
from dmxlite.sources.values.arrays import plain_array, spelt_periods
from dmxlite.sources.values.objects import from_objects

if TYPE_CHECKING:
    import pandas as pd

# Below this, handing columns to other threads costs more than it saves.
_THREADED_ROWS = 200_000
_DOUBLE = pa.float64()
_SAMPLED_OBJECTS = 1000


def is_frame(value: object) -> bool:
    """Whether `frame_rows` takes this value."""
    return hasattr(type(value), "__arrow_c_stream__")


def frame_rows(frame: object, is_wanted: Callable[[str], bool] | None = None) -> Rows:
    """Return the rows that a pandas, Polars or Arrow table holds now.

    A column whose name fails `is_wanted` may come as nulls, which spares converting it.
    """
    table = frame_table(frame, is_wanted)
    return table.rows(range(len(table.names)))


def frame_table(frame: object, is_wanted: Callable[[str], bool] | None = None) -> SourceTable:
    """Open a DataFrame or an Arrow stream as a table.

    Whatever cannot tell its length is taken for a stream, which may be longer than memory.
    """
    if isinstance(frame, Sized):
        return FrameTable(frame, is_wanted or (lambda _: True))
    if isinstance(frame, pa.RecordBatchReader):  # Exported anew, it would turn Ctrl-C into text.
        return StreamTable(frame)
    with _reading(frame):
        return StreamTable(pa.RecordBatchReader.from_stream(frame))


class FrameTable(SourceTable):
    """A DataFrame whose columns are converted to Arrow only when they are asked for."""

    def __init__(self, frame: Sized, is_wanted: Callable[[str], bool]) -> None:
        pandas = sys.modules.get("pandas")
        is_pandas = pandas and isinstance(frame, pandas.DataFrame)
        labelled = (_pandas_columns if is_pandas else _arrow_columns)(frame, is_wanted)
        self.names = [name for name, _ in labelled]
        self._columns = [column for _, column in labelled]
        self._length = len(labelled[0][1]) if labelled else 0

    def rows(self, columns: Sequence[int]) -> Rows:
        is_long = self._length >= _THREADED_ROWS
        arrays = list((ordered_map if is_long else map)(self._converted, columns))
        table = pa.Table.from_arrays(arrays, names=[self.names[column] for column in columns])
        doubles = {position for position, values in enumerate(arrays) if values.type == _DOUBLE}
        return _HeldRows(table, doubles)

    def _converted(self, column: int) -> pa.Array | pa.ChunkedArray:
        values, name = self._columns[column], self.names[column]
        if isinstance(values, pa.NullArray):
            return values
        try:
            if not isinstance(values, pa.ChunkedArray):
                values = _from_pandas(values, name)
            if values.type == _DOUBLE:
                return values
            if isinstance(values, pa.Array):
                return plain_array(values, name)
            chunks = values.chunks or [pa.nulls(0, values.type)]
            return pa.chunked_array([plain_array(chunk, name) for chunk in chunks])
        except (pa.ArrowException, UnicodeError) as error:
            raise DataError(f"column {bracket(name)} cannot be read: {error}") from None


class _HeldRows(Rows):
    """The rows of an Arrow table in memory.

    NaN in the columns `doubles` becomes null as batches are read, unless the reader will convert
    the column anyway.
    """

    def __init__(self, table: pa.Table, doubles: set[int]) -> None:
        self.schema = table.schema
        self._table = table
        self._doubles = doubles

    def expecting(self, types: Expected) -> Rows:
        return _HeldRows(
            self._table, {at for at in self._doubles if types.get((at,)) is not DataType.DOUBLE}
        )

    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        batches = map(self._checked, self._table.to_batches())
        yield from monitor.tracked("reading rows", batches, len(self._table), len)

    def _checked(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        if not self._doubles:
            return batch
        columns = batch.columns
        for position in self._doubles:
            columns[position] = without_nan(columns[position])
        return pa.record_batch(columns, schema=self.schema)


def _arrow_columns(frame: object, is_wanted: Callable[[str], bool]) -> list[tuple[str, Any]]:
    with _reading(frame):
        table = pa.RecordBatchReader.from_stream(frame).read_all()
    nulls, names = pa.nulls(len(table)), enumerate(table.column_names)
    return [(name, table.column(number) if is_wanted(name) else nulls) for number, name in names]


@contextmanager
def _reading(frame: object) -> Iterator[None]:
    try:
        yield
    except (TypeError, pa.ArrowException) as error:
        raise InterfaceError(
            f"cannot read rows from a {type(frame).__name__}: {error}",
            hint="pass a pandas or Polars DataFrame, or an Arrow table",
        ) from None


def _pandas_columns(frame: Any, is_wanted: Callable[[str], bool]) -> list[tuple[str, Any]]:
    """Return each column with its name, and then each level of the index that has a name."""
    labels, nulls = frame.columns.tolist(), pa.nulls(len(frame))
    names = list(map(_label_text, labels))
    wanted = list(map(is_wanted, names))
    if 2 * sum(wanted) > len(wanted):  # Picking a column out costs twice what passing over it does.
        found = [series for _, series in frame.items()]
    else:
        found = [frame.iloc[:, number] if is_in else None for number, is_in in enumerate(wanted)]
    columns = [
        (name, series if is_in else nulls)
        for name, series, is_in in zip(names, found, wanted, strict=True)
    ]
    for level, name in enumerate(frame.index.names):
        # set_index(drop=False) leaves the same column in both places.
        if name is not None and name not in labels:
            columns.append((_label_text(name), frame.index.get_level_values(level).to_series()))
    return columns


def _label_text(label: object) -> str:
    return " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)


def _from_pandas(series: "pd.Series[Any] | pd.Index[Any]", name: str) -> pa.Array | pa.ChunkedArray:
    import pandas as pd

    if isinstance(dtype := series.dtype, np.dtype) and dtype.kind in "iuf":
        # `without_nan` finds NaN several times faster than `from_pandas` would.
        native = np.asarray(series.values, dtype.newbyteorder("="))
        return _keeping_alive(pa.array(native), series)
    held = series.array
    if isinstance(held, pd.arrays.PeriodArray):
        return spelt_periods(held)
    if isinstance(held, pd.Categorical):
        codes = held.codes
        categories = _from_pandas(held.categories, name)
        if isinstance(categories, pa.ChunkedArray):
            categories = categories.combine_chunks()
        indices = _keeping_alive(pa.array(codes), series)
        if codes.min(initial=0) < 0:
            indices = valid_where(indices, codes >= 0)
        return pa.DictionaryArray.from_arrays(indices, categories, safe=False)
    if dtype == np.object_:
        return _shared_strings(np.asarray(held), name) or from_objects(series.tolist(), name)
    with suppress(pa.ArrowException, TypeError):
        values = pa.array(held, from_pandas=True)
        if not isinstance(values.type, pa.BaseExtensionType):
            return _keeping_alive(values, series)
    return from_objects(series.tolist(), name)


def _shared_strings(objects: NDArray[np.object_], name: str) -> pa.Array | None:
    """Convert a column of much-repeated Python strings to a dictionary array, or return None.

    Readers make one object of each repeated string, and addresses are quick to tell apart.
    """
    import pandas as pd

    sample = objects[:_SAMPLED_OBJECTS]
    if len(sample) < _SAMPLED_OBJECTS or len(set(map(id, sample))) > len(sample) // 2:
        return None
    indices, addresses = pd.factorize(np.frombuffer(objects.tobytes(), np.intp))
    rows = np.empty(len(addresses), dtype=np.intp)
    rows[indices] = np.arange(len(objects))
    if pd.api.types.infer_dtype(objects[rows]) != "string":
        return None
    distinct = from_objects(objects[rows].tolist(), name)
    return pa.DictionaryArray.from_arrays(indices.astype(np.int32), distinct, safe=False)


def _keeping_alive(values: pa.Array, series: object) -> pa.Array:
    """Keep `series` alive as long as the values: pandas then copies before any write to them."""
    if isinstance(values, pa.ChunkedArray) or not pa.types.is_primitive(values.type):
        return values
    validity, data = values.buffers()
    held = pa.foreign_buffer(data.address, data.size, base=(data, series)) if data else data
    return pa.Array.from_buffers(
        values.type, len(values), [validity, held], values.null_count, values.offset
    )
