"""Sorting and storing more cases than memory holds.

Cases go to disk in `Runs`, each sorted by hash. A `HashRange` is then one unbroken stretch of every
run, small enough to sort in memory. So runs are both written and read from start to end.

A `ColumnWriter` puts the sorted pieces of a column in a spill file, which is then mapped whole.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from dmxlite.cases.hashing import Order
from dmxlite.cases.reading import joined
from dmxlite.cases.store import CaseColumns, Coded, NestedRows, Stored, take
from dmxlite.common.arrays import (
    BYTES_TO_SORT_A_ROW,
    Indices,
    Mask,
    Selection,
    pieces_of,
    select,
    select_lists,
    text_buffers,
)
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.spill import SpillFile, spill_limit
from dmxlite.runtime.threads import ordered_map

# All hashes are divided into this many equal cells, and a hash range is some whole cells.
_CELL_BITS = 12
_CELL_STARTS = np.arange(1 << _CELL_BITS, dtype=np.uint64) << np.uint64(64 - _CELL_BITS)


@dataclass(frozen=True)
class _Run:
    first_row: int
    cell_offsets: Indices
    # Each column's type and place in the file. The last has each case's row within the run.
    columns: list[tuple[pa.Schema, slice]]


class Runs:
    """Sets of cases in a spill file, each set sorted by hash."""

    def __init__(self) -> None:
        self._file = SpillFile()
        self._runs: list[_Run] = []
        self._arrays: list[list[pa.Array]] = []
        self._case_count = 0

    def __len__(self) -> int:
        return len(self._runs)

    def add(self, columns: Sequence[Callable[[], pa.Array]], order: Order) -> None:
        """Write one run. Each column is asked for once, so that few are held twice at a time."""
        count = len(order.rows)

        def written(values: pa.Array) -> tuple[pa.Schema, slice]:
            batch = pa.record_batch([values], names=[""])
            return batch.schema, self._file.append(batch.serialize())

        places = list(ordered_map(lambda column: written(take(column(), order.rows)), columns))
        places.append(written(pa.array(order.rows)))
        cell_offsets = np.append(order.hashes.searchsorted(_CELL_STARTS), count)
        self._runs.append(_Run(self._case_count, cell_offsets, places))
        self._case_count += count

    def close(self) -> None:
        """Free the disk now. After an error, a traceback may keep this object for a long time."""
        self._arrays = []
        self._file.close()

    def inner_count(self, column: int) -> int:
        """Return how many nested rows, or bytes of text, a column has in all runs."""
        return sum(_inner_count(arrays[column]) for arrays in self._arrays)

    def hash_ranges(self, most: int) -> list["HashRange"]:
        """Divide the cases into up to `most` ranges, in order of hash. No run may follow."""
        data = pa.py_buffer(self._file.mapped())
        self._arrays = [
            [pa.ipc.read_record_batch(data[place], schema)[0] for schema, place in run.columns]
            for run in self._runs
        ]
        count = min(most, len(_CELL_STARTS))
        bounds = np.arange(count + 1) * len(_CELL_STARTS) // count
        offsets = np.array([run.cell_offsets[bounds] for run in self._runs]).T.tolist()
        stretches = (list(map(range, starts, stops)) for starts, stops in pairwise(offsets))
        return [HashRange(self, of_runs) for of_runs in stretches if any(of_runs)]

    def read(self, column: int, stretches: Sequence[range]) -> pa.Array:
        """Return a column's values in one stretch of each run, end to end."""
        pairs = zip(self._arrays, stretches, strict=True)
        return joined([take(arrays[column], stretch) for arrays, stretch in pairs])

    def source_row(self, run: int, position: int) -> int:
        """Return the row of the source that a run's case came from."""
        return self._runs[run].first_row + int(self._arrays[run][-1][position].as_py())


@dataclass(frozen=True)
class HashRange:
    """The cases whose hashes lie in one range. They come run by run, not yet sorted."""

    runs: Runs
    stretches: Sequence[range]

    def column(self, column: int) -> pa.Array:
        return self.runs.read(column, self.stretches)

    def source_row(self, case: int) -> int:
        run = 0
        while case >= len(self.stretches[run]):
            case, run = case - len(self.stretches[run]), run + 1
        return self.runs.source_row(run, self.stretches[run][case])


def _inner_count(values: pa.Array) -> int:
    if pa.types.is_large_list(values.type):
        return len(values.values)
    return int(values.buffers()[2].size) if pa.types.is_string(values.type) else 0


class ColumnWriter(ABC):
    """Writes a stored column to a spill file, piece by piece."""

    @abstractmethod
    def add(self, piece: Any) -> None:
        """Write the next cases."""

    @abstractmethod
    def finished(self, mapped: memoryview) -> Stored | NestedRows:
        """Return the whole column, as views of the file's mapping."""


def writer_like(
    piece: Stored | NestedRows, file: SpillFile, count: int, inner: int = 0
) -> ColumnWriter:
    """Return a writer for the column that `piece` is part of.

    It reserves space for `count` cases, and for `inner` nested rows or bytes of text in all.
    """
    if isinstance(piece, NestedRows):
        return _TableWriter(piece, file, count, inner)
    if isinstance(piece, Coded):
        return _CodedWriter(piece, file, count)
    if pa.types.is_string(piece.type):
        return _KeyTextWriter(file, count, inner)
    return _NumberWriter(piece.type, file, count)


def kept_rows(rows: NestedRows, kept: Mask) -> NestedRows:
    """Return `rows.keeping(kept)`, in a spill file if it is too large for memory."""
    case_count = len(rows.offsets) - 1
    if (len(kept) + case_count) * (BYTES_TO_SORT_A_ROW + 8 * len(rows.columns)) <= spill_limit():
        return rows.keeping(kept)
    with SpillFile() as file:
        writer = _TableWriter(rows, file, case_count, int(np.count_nonzero(kept)))
        for cases in pieces_of(range(case_count)):
            inner = select_lists(rows.offsets, cases)[1]
            writer.add(rows.of_cases(cases).keeping(select(kept, inner)))
        return writer.finished(file.mapped())


def reordered(
    columns: CaseColumns, order: Indices, is_spilled: bool, monitor: Monitor
) -> CaseColumns:
    """Return the columns with their cases in another order, in a spill file if they are in one."""

    def taken(values: Stored | NestedRows, cases: Selection) -> Stored | NestedRows:
        monitor.check()
        return values.of_cases(cases) if isinstance(values, NestedRows) else take(values, cases)

    if not is_spilled:
        return {name: taken(values, order) for name, values in columns.items()}
    writers = {}
    with SpillFile() as file:
        for name, values in columns.items():
            inner = values.offsets[-1] if isinstance(values, NestedRows) else 0
            inner = _inner_count(values) if isinstance(values, pa.Array) else inner
            writers[name] = writer_like(values, file, len(order), inner)
            for cases in pieces_of(order):
                writers[name].add(taken(values, cases))
        mapped = file.mapped()
    return {name: writer.finished(mapped) for name, writer in writers.items()}


class _Region:
    """An array's place in the file."""

    def __init__(self, file: SpillFile, dtype: DTypeLike, capacity: int) -> None:
        self._file = file
        self._dtype = np.dtype(dtype)
        self._place = file.reserve(int(capacity) * self._dtype.itemsize)
        self.count = 0

    def add(self, values: NDArray[Any]) -> None:
        start = self._place.start + self.count * self._dtype.itemsize
        self._file.write(start, np.ascontiguousarray(values, self._dtype))
        self.count += len(values)

    def finished(self, mapped: memoryview) -> NDArray[Any]:
        return np.frombuffer(mapped[self._place], self._dtype, self.count)


class _Offsets:
    def __init__(self, file: SpillFile, dtype: DTypeLike, count: int) -> None:
        self._region = _Region(file, dtype, count + 1)
        self._region.add(np.zeros(1))
        self._end = 0
        self.finished = self._region.finished

    def add(self, offsets: NDArray[Any]) -> None:
        self._region.add(offsets[1:] - offsets[0] + self._end)
        self._end += int(offsets[-1] - offsets[0])


class _CodedWriter(ColumnWriter):
    def __init__(self, like: Coded, file: SpillFile, count: int) -> None:
        self._codes = _Region(file, like.codes.dtype, count)
        self._states, self._data_type = like.states, like.data_type

    def add(self, piece: Coded) -> None:
        self._codes.add(piece.codes)
        self._states = piece.states  # The last piece has the last word on their spelling.

    def finished(self, mapped: memoryview) -> Coded:
        return Coded(self._codes.finished(mapped), self._states, self._data_type)


class _NumberWriter(ColumnWriter):
    """Writes whole numbers, doubles or dates, which all take eight bytes."""

    def __init__(self, kind: pa.DataType, file: SpillFile, count: int) -> None:
        self._type = kind
        self._values = _Region(file, np.int64, count)
        self._validity = _Region(file, np.uint8, count // 8 + 1)
        self._odd_bits = np.zeros(0, dtype=np.bool_)
        self._null_count = 0

    def add(self, piece: pa.Array) -> None:
        if not len(piece):
            return
        self._values.add(np.frombuffer(piece.buffers()[1], np.int64, len(piece), piece.offset * 8))
        valid = np.asarray(piece.is_valid()) if piece.null_count else np.ones(len(piece), np.bool_)
        bits = np.concatenate([self._odd_bits, valid])
        self._validity.count -= bool(len(self._odd_bits))  # A byte left part full is written again.
        self._validity.add(np.packbits(bits, bitorder="little"))
        self._odd_bits = bits[len(bits) // 8 * 8 :].copy()
        self._null_count += piece.null_count

    def finished(self, mapped: memoryview) -> pa.Array:
        validity = pa.py_buffer(self._validity.finished(mapped)) if self._null_count else None
        buffers = [validity, pa.py_buffer(self._values.finished(mapped))]
        return pa.Array.from_buffers(self._type, self._values.count, buffers, self._null_count)


class _KeyTextWriter(ColumnWriter):
    """Writes text that is not coded. That is always a case's key, and so is never null."""

    def __init__(self, file: SpillFile, count: int, byte_count: int) -> None:
        self._offsets = _Offsets(file, np.int32, count)
        self._bytes = _Region(file, np.uint8, byte_count)

    def add(self, piece: pa.Array) -> None:
        offsets, utf8 = text_buffers(piece)
        self._offsets.add(offsets)
        self._bytes.add(utf8[offsets[0] : offsets[-1]])

    def finished(self, mapped: memoryview) -> pa.Array:
        offsets = self._offsets.finished(mapped)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(self._bytes.finished(mapped))]
        return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers, 0)


class _TableWriter(ColumnWriter):
    def __init__(self, like: NestedRows, file: SpillFile, count: int, row_count: int) -> None:
        self._offsets = _Offsets(file, np.int64, count)
        self._columns = {
            name: writer_like(values, file, row_count) for name, values in like.columns.items()
        }

    def add(self, piece: NestedRows) -> None:
        self._offsets.add(piece.offsets)
        for name, writer in self._columns.items():
            writer.add(piece.columns[name])

    def finished(self, mapped: memoryview) -> NestedRows:
        columns = {
            name: cast(Stored, writer.finished(mapped)) for name, writer in self._columns.items()
        }
        return NestedRows(self._offsets.finished(mapped), columns)
