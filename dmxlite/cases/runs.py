"""Sorting more cases than memory holds.

Cases go to disk in *runs*, each sorted by hash. A *bucket* is a range of hashes, and so one
unbroken stretch of every run. Runs are written, and then read, from start to end.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from dmxlite.cases.arrays import Indices
from dmxlite.cases.ordering import Order
from dmxlite.cases.reading import joined
from dmxlite.cases.stored import take
from dmxlite.runtime.spill import SpillFile
from dmxlite.runtime.threads import ordered_map

# Buckets are made of whole cells, which are equal ranges of hashes.
_CELL_BITS = 12
_CELL_STARTS = np.arange(1 << _CELL_BITS, dtype=np.uint64) << np.uint64(64 - _CELL_BITS)


@dataclass(frozen=True)
class _Run:
    first_row: int
    cell_offsets: Indices
    # Each column's type and place in the file. The last has each case's row within the run.
    columns: list[tuple[pa.Schema, slice]]


class Runs:
    def __init__(self) -> None:
        self._file = SpillFile()
        self._runs: list[_Run] = []
        self._arrays: list[list[pa.Array]] = []
        self._case_count = 0

    def __len__(self) -> int:
        return len(self._runs)

    def add(self, columns: Sequence[Callable[[], pa.Array]], order: Order) -> None:
        """Each column is asked for once, so that only a few are held twice at a time."""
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
        """Free the disk now: after an error, a traceback may keep this object for long."""
        self._arrays = []
        self._file.close()

    def inner_count(self, column: int) -> int:
        """How many nested rows, or bytes of text, a column needs room for."""
        return sum(_inner_count(arrays[column]) for arrays in self._arrays)

    def buckets(self, most: int) -> list["HashRange"]:
        """In order of hash. This ends the adding and starts the reading."""
        data = pa.py_buffer(self._file.mapped())
        self._arrays = [
            [pa.ipc.read_record_batch(data[place], schema)[0] for schema, place in run.columns]
            for run in self._runs
        ]
        count = min(most, len(_CELL_STARTS))
        bounds = np.arange(count + 1) * len(_CELL_STARTS) // count
        offsets = np.array([run.cell_offsets[bounds] for run in self._runs]).T.tolist()
        stretches = (list(map(range, starts, stops)) for starts, stops in pairwise(offsets))
        return [HashRange(self, each) for each in stretches if any(each)]

    def read(self, column: int, stretches: Sequence[range]) -> pa.Array:
        pairs = zip(self._arrays, stretches, strict=True)
        return joined([take(arrays[column], stretch) for arrays, stretch in pairs])

    def source_row(self, run: int, position: int) -> int:
        return self._runs[run].first_row + int(self._arrays[run][-1][position].as_py())


@dataclass(frozen=True)
class HashRange:
    """Its cases come run by run."""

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
