"""How much room a structure or a model takes, in memory and in spill files together."""

import gc
import sys
from enum import Enum
from types import FunctionType, ModuleType

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.algorithm import Algorithm
from dmxlite.catalog.objects import Filter

_SHARED = (type, ModuleType, FunctionType, Enum, Algorithm)
_BYTES_A_FILTER_CHARACTER = 100  # Its test is a tree of functions.


def bytes_held(root: object) -> int:
    """The bytes of everything that `root` refers to, other than code."""
    total, seen, waiting = 0, set(), [root]
    while waiting:
        if id(part := waiting.pop()) in seen or isinstance(part, _SHARED):
            continue
        seen.add(id(part))
        if isinstance(part, pa.Array | pa.ChunkedArray | pa.RecordBatch | pa.Table):
            total += part.get_total_buffer_size()
        elif isinstance(part, np.ndarray):
            total += part.nbytes
        elif isinstance(part, Filter):
            total += len(part.text) * _BYTES_A_FILTER_CHARACTER
        else:
            total += sys.getsizeof(part)
            waiting += gc.get_referents(part)
    return total
