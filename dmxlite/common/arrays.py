"""Names for array types, and arithmetic on ragged arrays.

A ragged array holds many lists as one flat array of elements. Its `offsets` say where each list
starts, and then where the last one ends.
"""

from collections.abc import Sequence
from math import prod
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Codes: TypeAlias = NDArray[np.int32]
Indices: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
# Positions of cases. A range costs nothing to select by.
Selection: TypeAlias = range | Indices
# So many floats fit a core's own cache, where a second pass over them is nearly free.
CACHED_NUMBERS = 2**16
# A step that looks at a whole column takes so many cases at a time.
PIECE_CASES = 2**17
# Below this, handing columns to other threads costs more than it saves.
THREADED_CASES = 2**15
# What a case or a nested row takes, beside its values, while it is moved: its hash and positions.
BYTES_TO_SORT_A_ROW = 24
# For so few values, a call into Arrow costs more than plain Python or NumPy takes for the work.
FEW_VALUES = 32
_FEW_TO_POOL = 256
_FEW_TO_GATHER = 2**13


def pooled(shape: tuple[int, ...], dtype: type[np.generic]) -> NDArray[Any]:
    """Return an uninitialised array, like `np.empty`, from Arrow's memory pool.

    The pool starts each array on a cache line, and reuses large blocks.
    """
    if (size := prod(shape)) < _FEW_TO_POOL:
        return np.empty(shape, dtype)
    return np.ndarray(shape, dtype, pa.allocate_buffer(size * np.dtype(dtype).itemsize))


def as_indices(rows: Selection) -> Indices:
    """Return a selection as an array of positions, even if it is a range."""
    return np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows


def pieces_of(rows: Selection) -> list[Selection]:
    """Cut a selection into pieces of `PIECE_CASES`. An empty one gives one empty piece."""
    return [rows[start : start + PIECE_CASES] for start in range(0, len(rows) or 1, PIECE_CASES)]


def compress(rows: Selection, kept: Mask) -> Indices:
    """Return those positions of a selection for which `kept` is true."""
    if not isinstance(rows, range):
        return rows.compress(kept)
    positions = np.flatnonzero(kept)
    positions += rows.start
    return positions


def gather(values: NDArray[Any], positions: NDArray[Any]) -> NDArray[Any]:
    """Return `values[positions]` as a read-only array, without checking bounds.

    Unlike NumPy, Arrow need not widen narrow positions first.
    """
    if len(positions) > _FEW_TO_GATHER:
        return np.asarray(pc.take(values, positions, boundscheck=False))
    gathered: NDArray[Any] = values.take(positions)
    gathered.setflags(write=False)
    return gathered


def select(values: NDArray[Any], rows: Selection) -> NDArray[Any]:
    """Return the values at the selected positions. A range gives a view, not a copy."""
    return values[rows.start : rows.stop] if isinstance(rows, range) else values.take(rows)


def offsets_of(lengths: NDArray[Any]) -> Indices:
    """Return the offsets of lists that have these lengths."""
    offsets = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def lengths_of(lists: pa.Array) -> Indices:
    """Return the length of each list in an Arrow array, with 0 for a null."""
    if lists.null_count or not pa.types.is_list(lists.type):
        return np.asarray(pc.list_value_length(lists).fill_null(0), dtype=np.int64)
    offsets = lists.offsets.to_numpy()
    return np.asarray(np.subtract(offsets[1:], offsets[:-1], dtype=np.int64))


def text_buffers(text: pa.Array) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Return a string array's offsets, and the UTF-8 bytes that they point into."""
    _, offsets, utf8 = text.buffers()
    return (
        np.frombuffer(offsets, np.int32, len(text) + 1, text.offset * 4),
        np.frombuffer(utf8 or b"", np.uint8),
    )


def owners_of(offsets: Indices) -> Indices:
    """Return, for each element, the number of the list that it is in."""
    return np.repeat(np.arange(len(offsets) - 1), offsets[1:] - offsets[:-1])


def places_in(offsets: Indices) -> Indices:
    """Return, for each element, its position within its list."""
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], offsets[1:] - offsets[:-1])


def offsets_after(offsets: Indices, kept: Mask) -> Indices:
    """Return the offsets that the lists have once only the `kept` elements remain."""
    return offsets_of(kept)[offsets]


def select_lists(offsets: Indices, rows: Selection) -> tuple[Indices, Selection]:
    """Choose some lists, and return their new offsets and the positions of their elements."""
    if isinstance(rows, range):
        chosen = offsets[rows.start : rows.start + len(rows) + 1]
        return chosen - chosen[0], range(int(chosen[0]), int(chosen[-1]))
    starts = offsets[rows]
    lengths = offsets[rows + 1] - starts
    chosen = offsets_of(lengths)
    return chosen, np.repeat(starts - chosen[:-1], lengths) + np.arange(chosen[-1])


def table_of(rows: Sequence[Sequence[object]], schema: pa.Schema) -> pa.Table:
    """Turn rows of Python values into an Arrow table."""
    return pa.table([[row[column] for row in rows] for column in range(len(schema))], schema=schema)
