"""Ordering cases by a seeded hash of their keys, which draws holdouts, folds and samples."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dmxlite.cases.schema import spell
from dmxlite.common.arrays import CACHED_NUMBERS, Indices
from dmxlite.errors import IntegrityError, bracket
from dmxlite.runtime.threads import free_threads, ordered_map


class Order(NamedTuple):
    """The positions of some cases in order of hash, and their hashes."""

    rows: NDArray[Any]
    hashes: NDArray[np.uint64]  # Rising. Only the bits above those of a row's number are true.


def case_order(keys: Mapping[str, pa.Array], seed: int, source_row: Callable[[int], int]) -> Order:
    """Sort cases by the hash of their keys, and refuse a key that repeats.

    `source_row` says which row of the source a case came from, for that error.
    """
    columns = list(keys.values())
    count = len(columns[0])
    # Sorting is several times quicker than argsort, so the row rides in the hash's low bits.
    row_mask = np.uint64((1 << count.bit_length()) - 1)
    packed = np.empty(count, dtype=np.uint64)
    # Every column is gathered by these, and narrow ones take less of the cache.
    rows: NDArray[Any] = np.empty(count, dtype=np.int32 if count < 2**31 else np.int64)

    def pack(start: int) -> None:
        hashes = hash_keys([values.slice(start, CACHED_NUMBERS) for values in columns], seed)
        hashes &= ~row_mask
        own = np.arange(start, start + len(hashes), dtype=np.uint64)
        np.bitwise_or(hashes, own, out=packed[start : start + CACHED_NUMBERS])

    def unpack(start: int) -> Indices:
        """Fill in a piece's rows, and return the places whose hashes tie with the next."""
        own = slice(start, start + CACHED_NUMBERS)
        np.bitwise_and(packed[own], row_mask, out=rows[own], casting="unsafe")
        piece = packed[start : start + CACHED_NUMBERS + 1]
        return start + np.flatnonzero(piece[1:] ^ piece[:-1] <= row_mask)

    starts = range(0, count, CACHED_NUMBERS)
    list(ordered_map(pack, starts))
    _sort_on_threads(packed)
    ties = [np.zeros(0, dtype=np.int64), *ordered_map(unpack, starts)]
    if len(firsts := np.concatenate(ties)):
        is_tied = np.zeros(count, dtype=np.bool_)
        is_tied[firsts] = is_tied[firsts + 1] = True
        rows[is_tied] = _untied(rows[is_tied], keys, seed, source_row)
    return Order(rows, packed)


def _sort_on_threads(numbers: NDArray[np.uint64]) -> None:
    """Sort in place. Dividing the numbers at their median costs a seventh of sorting them."""

    def halves(part: NDArray[np.uint64]) -> list[NDArray[np.uint64]]:
        part.partition(len(part) // 2)
        return np.split(part, [len(part) // 2])

    parts = [numbers]
    while len(parts) < free_threads() and len(parts[0]) > CACHED_NUMBERS:
        parts = [half for pair in ordered_map(halves, parts) for half in pair]
    list(ordered_map(np.ndarray.sort, parts))


def _untied(
    rows: NDArray[Any], keys: Mapping[str, pa.Array], seed: int, source_row: Callable[[int], int]
) -> NDArray[Any]:
    """Order rows whose leading bits tie: by the whole hash, and then by the keys themselves."""
    columns = [values.take(rows) for values in keys.values()]
    names = list(map(str, range(len(columns) + 1)))
    table = pa.table([hash_keys(columns, seed), *columns], names)
    order = pc.sort_indices(table, [(name, "ascending") for name in names]).to_numpy()
    rows, repeats = rows[order], np.ones(len(rows) - 1, dtype=np.bool_)
    for values in (values.take(order) for values in columns):
        repeats &= np.asarray(pc.equal(values[1:], values[:-1]))
    if repeats.any():
        row, other = rows[repeats.argmax() :][:2].tolist()
        key = ", ".join(f"{bracket(name)} = {spell(keys[name][row].as_py())}" for name in keys)
        raise IntegrityError(
            f"rows {source_row(row) + 1:,} and {source_row(other) + 1:,} have the same key, {key}",
            hint="each case needs its own key; rows that belong to one case go in a nested table, "
            "or WITH (SKIP_REPEATED_KEYS = TRUE) before the source keeps one of them",
        )
    return np.asarray(rows)


def hash_keys(keys: Sequence[pa.Array], seed: int) -> NDArray[np.uint64]:
    """Return each case's hash, from the seed and all its key columns."""
    hashes = scramble(np.array([seed % 2**64], dtype=np.uint64) + np.uint64(0x9E3779B97F4A7C15))
    for key in keys:
        hashes = scramble(hashes ^ _bits(key))
    return hashes


def _bits(key: pa.Array) -> NDArray[np.uint64]:
    if pa.types.is_string(key.type):
        from dmxlite.cases.text_hash import hash_text

        return hash_text(key)
    values = key.to_numpy()
    if pa.types.is_floating(key.type):
        values = values + 0.0  # -0.0 is the same key as 0.0.
    return np.asarray(values).view(np.uint64)


def scramble(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Mix the bits in place with SplitMix64's finaliser.

    It is one-to-one, so numeric keys never collide.
    """
    bits ^= bits >> np.uint64(30)
    bits *= np.uint64(0xBF58476D1CE4E5B9)
    bits ^= bits >> np.uint64(27)
    bits *= np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return bits
