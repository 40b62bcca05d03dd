"""What the checks of saved cases and models are written with."""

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
    if not holds:
        raise ValueError("its parts do not fit together")


def require_shape(shape: tuple[int, ...], *arrays: NDArray[Any]) -> None:
    require(all(each.shape == shape for each in arrays))


def require_within(positions: NDArray[Any], stop: int, start: int = 0) -> None:
    require(not positions.size or (start <= positions.min() and positions.max() < stop))


def require_rising(positions: Indices, stop: int, start: int = 0) -> None:
    require(positions.ndim == 1 and (positions[1:] > positions[:-1]).all())
    require_within(positions, stop, start)


def require_offsets(offsets: Indices, count: int, stop: int, start: int = 0) -> None:
    """They cut the range from `start` to `stop` into `count` lists."""
    require_shape((count + 1,), offsets)
    require((offsets[0], offsets[-1]) == (start, stop) and (offsets[1:] >= offsets[:-1]).all())


def require_counts(shape: tuple[int, ...], *arrays: Floats) -> None:
    require_shape(shape, *arrays)
    require(all(each.min(initial=0) >= 0 and each.max(initial=0) < np.inf for each in arrays))


def require_values(values: Iterable[object], data_type: DataType) -> None:
    require(set(map(type, values)) <= {_VALUE_TYPES[data_type]})
