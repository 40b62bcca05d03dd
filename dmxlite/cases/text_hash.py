"""Hashing text keys. It is apart from `hashing`, so that only text keys load Numba."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dmxlite.common.arrays import text_buffers
from dmxlite.runtime.kernels import kernel


def hash_text(text: pa.Array) -> NDArray[np.uint64]:
    """Return the FNV-1a hash of each string."""
    offsets, utf8 = text_buffers(text)
    offsets.flags.writeable = utf8.flags.writeable = False  # One signature to compile.
    hashes = np.empty(len(text), dtype=np.uint64)
    _fnv1a(offsets, utf8, hashes)
    return hashes


@kernel
def _fnv1a(offsets: NDArray[np.int32], utf8: NDArray[np.uint8], hashes: NDArray[np.uint64]) -> None:
    for row in range(len(hashes)):
        state = np.uint64(0xCBF29CE484222325)
        for position in range(offsets[row], offsets[row + 1]):
            state = (state ^ np.uint64(utf8[position])) * np.uint64(0x100000001B3)
        hashes[row] = state
