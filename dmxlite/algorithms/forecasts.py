"""What a model says of its series over some steps."""

from typing import NamedTuple

import numpy as np

from dmxlite.cases.arrays import Codes, Floats, Mask
from dmxlite.errors import BindError
from dmxlite.limits import MOST_FORECASTS, MOST_STEPS

# What a notice says of the series that `Forecast.is_floored` marks.
FLOORED = "held at 0 for never having been negative; set MINIMUM_SERIES_VALUE to allow less"


class Forecast(NamedTuple):
    """Each array is [series, step]. The first two are NaN where the model has no answer."""

    means: Floats
    deviations: Floats
    nodes: Codes  # The node that answered, as a position in the model's `node_ids`; or -1.
    is_floored: Mask  # Whether it was raised to 0 only because the series was never negative.

    @staticmethod
    def unknown(series_count: int, step_count: int) -> "Forecast":
        shape = series_count, step_count
        nodes = np.full(shape, -1, dtype=np.int32)
        is_floored = np.zeros(shape, dtype=np.bool_)
        return Forecast(np.full(shape, np.nan), np.full(shape, np.nan), nodes, is_floored)


def require_room(series_count: int, step_count: int) -> None:
    """Series are forecast all together, so every step of each is held in memory."""
    if step_count > (most := min(MOST_STEPS, MOST_FORECASTS // series_count)):
        raise BindError(
            f"{step_count:,} steps are too many: this model can give {most:,}",
            hint=f"the limits are {MOST_STEPS:,} steps, and {MOST_FORECASTS:,} over all series",
        )
