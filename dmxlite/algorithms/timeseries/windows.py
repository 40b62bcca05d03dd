"""Cuts the recent past of many series into one matrix, so that a method forecasts all at once."""

from typing import NamedTuple

import numpy as np

from dmxlite.common.arrays import Floats, Indices

_FEWEST_CYCLES, _FEWEST_SLICES = 8, 60


class Windows(NamedTuple):
    """The last values of some series, as [row, slice].

    A row that is too short is padded in front, with copies of its first cycle.
    """

    values: Floats
    counts: Indices  # How many of each row's values are real.

    @staticmethod
    def of(values: Floats, starts: Indices, stops: Indices, width: int, cycle: int) -> "Windows":
        """Take the last `width` values of each range of `values`. Each holds at least a cycle."""
        positions = (stops - starts)[:, None] + np.arange(-width, 0)
        positions = np.maximum(positions, positions % cycle * (positions < 0))
        return Windows(values[starts[:, None] + positions], np.minimum(stops - starts, width))

    @property
    def is_real(self) -> Floats:
        """1 for each real value, and 0 for padding."""
        return (np.arange(self.values.shape[1], 0, -1) <= self.counts[:, None]).astype(np.float64)

    def usual_changes(self, lag: int) -> Floats:
        """Return each row's mean absolute change over `lag` slices, as a column that is never 0."""
        changes = np.abs(self.values[:, lag:] - self.values[:, :-lag]).sum(axis=1)
        return np.asarray(changes / np.maximum(self.counts - lag, 1) + 1e-12)[:, None]


def width_for(cycle: int) -> int:
    """Return how many slices the methods read of a series with this longest period."""
    return cycle * max(_FEWEST_CYCLES, -(-_FEWEST_SLICES // cycle))


def fading(count: int, rate: float) -> Floats:
    """Return weights that add up to 1, and fall by `rate` with each place before the last."""
    weights = (1 - rate) ** np.arange(count - 1, -1, -1)
    return np.asarray(weights / weights.sum())
