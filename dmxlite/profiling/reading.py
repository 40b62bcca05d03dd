"""A source's columns in the types that their values show, and an order that owes it nothing."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dmxlite.cases.arrays import lengths_of, offsets_of
from dmxlite.cases.conversion import convert_column, convert_or_null
from dmxlite.cases.datatypes import DataType
from dmxlite.cases.hashing import hash_keys
from dmxlite.cases.source_options import SourceOptions
from dmxlite.sources.cells import Cells
from dmxlite.sources.notation import Notation

NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def typed(values: pa.Array, options: SourceOptions) -> pa.Array:
    """In a type of DMX, or else a `ConversionError`. Text is read as a file's would be."""
    values = convert_column(values, DataType.of_arrow(values.type))
    if values.type != pa.string():
        return values
    cells = Cells([values], Notation(replace(options, missing=None)))
    [guessed] = cells.guessed
    if cells.doubt:
        raise cells.doubt
    return values if guessed.type == pa.string() and guessed.null_count < len(values) else guessed


def is_whole(values: pa.Array) -> bool:
    """Whether they are numbers that a LONG holds."""
    if values.type != pa.float64():
        return bool(values.type == pa.int64())
    numbers = values.drop_null().to_numpy()
    return bool(((numbers == np.floor(numbers)) & (np.abs(numbers) < 2.0**63)).all())


def row_hashes(columns: list[pa.Array]) -> NDArray[np.uint64]:
    """Equal for equal rows, wherever they stand."""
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
