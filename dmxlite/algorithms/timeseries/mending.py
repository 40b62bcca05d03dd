"""Finds the series of a stored model whose formulas run away, or follow one last wild value."""

from dataclasses import replace

import numpy as np

from dmxlite.algorithms.timeseries.bounds import extents_of, limits_of
from dmxlite.algorithms.timeseries.history import History
from dmxlite.algorithms.timeseries.wild_values import repaired
from dmxlite.common.arrays import Floats, Indices
from dmxlite.limits import MOST_SLICES

CHECKED_STEPS = 60
_NEAR_STEPS = 12
_FAR_OUTSIDE = 3  # Times the distance between the limits.
_FOLLOWS = 0.25  # Of the way from a stand-in to its wild value.
_ROUNDING = 1e-9


def faulty_series(history: History, means: Floats) -> Indices:
    """Return the series that must be fitted again.

    `means` is what the formulas say with no limits, scaled, as [series, step].
    """
    scaled, near = history.scaled, means[:, :_NEAR_STEPS]
    believed = replace(scaled, values=scaled.values.copy())
    follows_wild = np.zeros(len(scaled), dtype=np.bool_)
    for series in np.flatnonzero(scaled.lengths).tolist():
        recent = believed[series][-MOST_SLICES:]
        recent[:] = repaired(recent, history.fits[series].periods)
        if jump := scaled[series][-1] - recent[-1]:
            shares = (near[series] - recent[-1]) / jump
            follows_wild[series] = ((shares > _FOLLOWS) | (shares < -1)).any()
    # A drift that reaches the limits only after many steps is sound until then.
    lows, highs = limits_of(history.extents, _NEAR_STEPS)
    leaves_soon = np.abs(near - near.clip(lows, highs)) > _ROUNDING
    lows, highs = limits_of(extents_of(believed), CHECKED_STEPS)
    margin = _FAR_OUTSIDE * np.maximum(highs - lows, np.maximum(highs, -lows)) + _ROUNDING
    explodes = (means < lows - margin) | (means > highs + margin)
    return np.flatnonzero(follows_wild | leaves_soon.any(axis=1) | explodes.any(axis=1))
