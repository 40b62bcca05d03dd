"""Quick handling of missing numbers, both as Arrow's nulls and as NaN.

Arrow and NumPy test each value in turn. Where gaps are common, the processor's wrong guesses make
that ten times slower than the arithmetic on bits that is done here.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dmxlite.cases.conversion import valid_where
from dmxlite.common.arrays import Floats, Mask, gather

# With fewer values, one plain call is quicker than several quick ones.
_MANY_VALUES = 2**11
_NUMBERS_A_CACHE_LINE = 8
_NUMPY_TYPES = {pa.float64(): np.float64, pa.int64(): np.int64}


def are_many_numbers(values: pa.Array) -> bool:
    """Whether `nan_for_null` and `take_numbers` suit these values."""
    return len(values) >= _MANY_VALUES and values.type in _NUMPY_TYPES


def validity_of(values: pa.Array) -> Mask:
    """Return which values are not null. The array must have some nulls."""
    start, stop = values.offset, values.offset + len(values)
    bits = np.frombuffer(values.buffers()[0], np.uint8)[start // 8 : (stop + 7) // 8]
    return np.unpackbits(bits, bitorder="little")[start % 8 :][: len(values)].view(np.bool_)


def nan_for_null(values: pa.Array) -> Floats:
    """Return the numbers with NaN in place of each null.

    Nothing is copied if NaN lies under each null already, as it does in stored cases.
    """
    numbers, is_valid = _beneath(values).astype(np.float64, copy=False), validity_of(values)
    if (is_valid | np.isnan(numbers)).all():
        return numbers
    all_ones = is_valid.view(np.int8) - 1  # As a float, that is NaN.
    return np.asarray(numbers.view(np.int64) | all_ones).view(np.float64)


def null_for_nan(numbers: Floats) -> pa.Array:
    """Return the numbers as an Arrow array, with null in place of each NaN."""
    return valid_where(pa.array(numbers), numbers == numbers)


def take_numbers(values: pa.Array, rows: NDArray[Any]) -> pa.Array:
    """Return the values in these rows, which should be most of them.

    What lies under a null moves with it, so `nan_for_null` still need not copy.
    """
    numbers = _beneath(values)
    # Reading the numbers once in order brings them into the processor's cache. Without that,
    # training a linear regression on a million cases takes nearly a tenth longer.
    numbers.view(np.int64)[::_NUMBERS_A_CACHE_LINE].max()
    taken = pa.array(gather(numbers, rows))
    if not values.null_count:
        return taken
    return valid_where(taken, gather(validity_of(values).view(np.uint8), rows).view(np.bool_))


def filled(numbers: Floats, fillers: Floats) -> Floats:
    """Return numbers laid out as [row, case], with each row's filler in place of NaN."""
    if numbers.size < _MANY_VALUES:
        return np.where(np.isnan(numbers), fillers[:, None], numbers)
    filler_bits = fillers.view(np.int64)[:, None]
    bits = numbers.view(np.int64) ^ filler_bits
    bits *= numbers == numbers
    bits ^= filler_bits
    return np.asarray(bits).view(np.float64)


def zero_gaps(numbers: Floats) -> None:
    """Replace each NaN with 0, in place."""
    bits = numbers.view(np.int64)
    bits *= numbers == numbers


def _beneath(values: pa.Array) -> NDArray[Any]:
    """Return a read-only view of an array's numbers, including whatever lies under its nulls."""
    kind = _NUMPY_TYPES[values.type]
    numbers = np.frombuffer(values.buffers()[1], kind, len(values), values.offset * 8)
    numbers.flags.writeable = False
    return numbers
