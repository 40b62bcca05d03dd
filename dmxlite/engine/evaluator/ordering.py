"""Sorting rows, and finding those that have the same values."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dmxlite.common.arrays import Indices, Mask
from dmxlite.common.sorting import stable_order
from dmxlite.engine.evaluator.operators import unsigned_zero, without_case


def sort_order(keys: Sequence[tuple[pa.Array, bool]]) -> Indices:
    """Return the rows' positions in sorted order. Each key comes with whether it descends.

    The sort is stable, NULL is lowest, and text is compared without regard to case.
    """
    return stable_order((without_case(values), descending) for values, descending in keys)


def first_of_each(columns: Sequence[pa.Array], length: int) -> Mask:
    """Mark the first row that has each combination of values, ignoring the case of text."""
    names = [str(position) for position in range(len(columns))]
    keys = [unsigned_zero(without_case(values)) for values in columns]
    table = pa.table([*keys, np.arange(length)], [*names, "row"])
    first = np.zeros(length, dtype=np.bool_)
    first[table.group_by(names).aggregate([("row", "min")])["row_min"].to_numpy()] = True
    return first


def combinations(columns: Sequence[pa.Array]) -> tuple[Indices, Indices]:
    """Number the distinct combinations of exact values.

    Return each row's number, and the first row that has each number.
    """
    numbers = np.zeros(len(columns[0]), dtype=np.int64)
    count = 1
    for values in columns:
        coded = values.dictionary_encode(null_encoding="encode")
        if count > 1:
            pairs = numbers * len(coded.dictionary) + coded.indices.to_numpy()
            coded = pa.array(pairs).dictionary_encode()
        numbers, count = coded.indices.to_numpy().astype(np.int64), len(coded.dictionary)
    firsts = np.full(count, len(numbers))
    np.minimum.at(firsts, numbers, np.arange(len(numbers)))
    return numbers, firsts
