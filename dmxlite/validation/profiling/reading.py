"""Read a source for profiling: type its columns, and order its rows by their hashes.

That order owes nothing to the source's, and gives a key to rows that have none.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dmxlite.cases.conversion import convert_column, convert_or_null
from dmxlite.cases.hashing import hash_keys
from dmxlite.cases.schema import DataType
from dmxlite.cases.source_options import SourceOptions
from dmxlite.common.arrays import lengths_of, offsets_of
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.rows import Expected, Rows
from dmxlite.sources.values.cells import Cells
from dmxlite.sources.values.notation import Notation

NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
NUMBER_COLUMN = "RowNumber"


def typed(values: pa.Array, options: SourceOptions) -> pa.Array:
    """Convert a column to a type of DMX, or raise `ConversionError`.

    Text is read as a file's is.
    """
    values = convert_column(values, DataType.of_arrow(values.type))
    if values.type != pa.string():
        return values
    cells = Cells([values], Notation(replace(options, missing=None)))
    [guessed] = cells.guessed
    if cells.doubt:
        raise cells.doubt
    return values if guessed.type == pa.string() and guessed.null_count < len(values) else guessed


def is_whole(values: pa.Array) -> bool:
    """Say whether the values are all numbers that a LONG holds."""
    if values.type != pa.float64():
        return bool(values.type == pa.int64())
    numbers = values.drop_null().to_numpy()
    return bool(((numbers == np.floor(numbers)) & (np.abs(numbers) < 2.0**63)).all())


def row_hashes(columns: list[pa.Array]) -> NDArray[np.uint64]:
    """Hash each row. Equal rows have equal hashes, wherever they stand."""
    return hash_keys(list(map(_hashable, columns)), seed=0)


def _hashable(values: pa.Array) -> pa.Array:
    if pa.types.is_list(values.type):
        offsets = offsets_of(lengths_of(values))
        sums = np.cumsum(np.insert(row_hashes(values.flatten().flatten()), 0, 0))
        return pa.array(np.diff(sums[offsets]))
    plain = convert_or_null(values, DataType.of_arrow(values.type))
    if plain.type == pa.string():
        return plain.fill_null("\0")
    bits = plain.cast(pa.int64()) if plain.type == pa.bool_() else plain.view(pa.int64())
    return bits.fill_null(np.iinfo(np.int64).min)


class NumberedRows(Rows):
    """Rows with a last column that counts from 1, in the order of their hashes.

    It serves as a key that does not depend on the source's order.
    """

    def __init__(self, rows: Rows) -> None:
        self.schema = rows.schema.append(pa.field(NUMBER_COLUMN, pa.int64()))
        self._rows = rows

    def expecting(self, types: Expected) -> Rows:
        own = {path: kind for path, kind in types.items() if path[0] < len(self._rows.schema)}
        return NumberedRows(self._rows.expecting(own))

    def batches(self, monitor: Monitor) -> Iterator[pa.RecordBatch]:
        batches, hashes = [], [np.zeros(0, np.uint64)]
        for batch in self._rows.batches(monitor):
            monitor.check()
            batches.append(batch)
            hashes.append(row_hashes(batch.columns))
        order = np.argsort(np.concatenate(hashes))
        numbers = np.empty(len(order), np.int64)
        numbers[order] = np.arange(1, len(order) + 1)
        for batch in batches:
            own, numbers = np.split(numbers, [len(batch)])
            yield pa.record_batch([*batch.columns, own], schema=self.schema)
