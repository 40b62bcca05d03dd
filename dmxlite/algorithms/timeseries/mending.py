"""Finding the series of a stored model whose formulas run away or follow one last wild value."""

from dataclasses import replace

import numpy as np

from dmxlite.algorithms.timeseries.envelopes import extents_of, limits_of
from dmxlite.algorithms.timeseries.outliers import repaired
from dmxlite.algorithms.timeseries.outsets import Outset
from dmxlite.cases.arrays import Floats, Indices
from dmxlite.limits import MOST_SLICES

CHECKED_STEPS = 60
_NEAR_STEPS = 12
_FAR_OUTSIDE = 3  # Times the distance between the limits.
_FOLLOWS = 0.25  # Of the way from a stand-in to its wild value.
_ROUNDING = 1e-9


def faulty_series(outset: Outset, means: Floats) -> Indices:
    """`means` is what the formulas say with no limits, scaled, as [series, step]."""
    history, near = outset.history, means[:, :_NEAR_STEPS]
    believed = replace(history, values=history.values.copy())
    follows_wild = np.zeros(len(history), dtype=np.bool_)
    for series in np.flatnonzero(history.lengths).tolist():
        recent = believed[series][-MOST_SLICES:]
        recent[:] = repaired(recent, outset.fits[series].periods)
        if jump := history[series][-1] - recent[-1]:
            shares = (near[series] - recent[-1]) / jump
            follows_wild[series] = ((shares > _FOLLOWS) | (shares < -1)).any()
    # A drift that reaches the limits only after many steps is sound until then.
    lows, highs = limits_of(outset.extents, _NEAR_STEPS)
    leaves_soon = np.abs(near - near.clip(lows, highs)) > _ROUNDING
    lows, highs = limits_of(extents_of(believed), CHECKED_STEPS)
    room = _FAR_OUTSIDE * np.maximum(highs - lows, np.maximum(highs, -lows)) + _ROUNDING
    explodes = (means < lows - room) | (means > highs + room)
    return np.flatnonzero(follows_wild | leaves_soon.any(axis=1) | explodes.any(axis=1))
