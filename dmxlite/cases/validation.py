"""Checks that the arrays of saved cases and models fit together. Each raises ValueError.

Kernels check no bounds, so what is read from a file must pass these first.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmxlite.cases.schema import DataType
from dmxlite.common.arrays import Floats, Indices

_VALUE_TYPES = {
    DataType.LONG: int,
    DataType.DOUBLE: float,
    DataType.TEXT: str,
    DataType.DATE: datetime,
    DataType.BOOLEAN: bool,
}


def require(holds: object) -> None:
    """Refuse the saved object unless the condition holds."""
    if not holds:
        raise ValueError("its parts do not fit together")


def require_shape(shape: tuple[int, ...], *arrays: NDArray[Any]) -> None:
    """Require that every array has this shape."""
    require(all(each.shape == shape for each in arrays))


def require_within(positions: NDArray[Any], stop: int, start: int = 0) -> None:
    """Require that every position is at least `start` and less than `stop`."""
    require(not positions.size or (start <= positions.min() and positions.max() < stop))


def require_rising(positions: Indices, stop: int, start: int = 0) -> None:
    """Require a list of positions that rise strictly, from `start` to less than `stop`."""
    require(positions.ndim == 1 and (positions[1:] > positions[:-1]).all())
    require_within(positions, stop, start)


def require_offsets(offsets: Indices, count: int, stop: int, start: int = 0) -> None:
    """Require offsets that cut the range from `start` to `stop` into `count` lists."""
    require_shape((count + 1,), offsets)
    require((offsets[0], offsets[-1]) == (start, stop) and (offsets[1:] >= offsets[:-1]).all())


def require_counts(shape: tuple[int, ...], *arrays: Floats) -> None:
    """Require arrays of this shape whose numbers are finite and not negative."""
    require_shape(shape, *arrays)
    require(all(each.min(initial=0) >= 0 and each.max(initial=0) < np.inf for each in arrays))


def require_values(values: Iterable[object], data_type: DataType) -> None:
    """Require that every value has the Python type of `data_type`."""
    require(set(map(type, values)) <= {_VALUE_TYPES[data_type]})
