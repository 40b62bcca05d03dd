"""The viewer of time series: each one's history, forecast and equations."""

from collections import defaultdict

import numpy as np

from dmxlite.algorithms.content import NodeType
from dmxlite.algorithms.forecasts import FLOORED
from dmxlite.algorithms.model import Forecaster
from dmxlite.cases.datatypes import DataType, spell
from dmxlite.reports.room import Data, SizeBudget
from dmxlite.viewers.listing import ContentNodes

_STEPS = 36
_MOST_SERIES = 300
_MOST_HISTORY = 1000


def forecasts_view(listing: ContentNodes, room: SizeBudget) -> Data:
    model = listing.trained
    assert isinstance(model, Forecaster)
    panel, forecast = model.panel, model.forecast(_STEPS, room.monitor)
    equations = defaultdict(list)
    for node in listing.of_type(NodeType.ARIMA, NodeType.SMOOTHING):
        rows = [row[:2] for row in listing.distribution(node)]
        equation = listing.caption(node), listing.text("NODE_DESCRIPTION", node), rows
        equations[listing.attribute_name(node)].append(equation)

    def described(series: int) -> Data:
        history, end = panel[series][-_MOST_HISTORY:], panel.ends[series]
        slices = np.arange(end - len(history), end + _STEPS)
        times = panel.timeline.times(np.full(len(slices), panel.names.key_of(series)), slices)
        return {
            "name": panel.names[series],
            "times": [spell(time) for time in times.drop_null().to_pylist()],
            "history": history,
            "means": forecast.means[series],
            "deviations": forecast.deviations[series],
            "bounds": np.array([each[series] for each in model.bounds]),
            "equations": equations[panel.names[series]],
        }

    targets = np.flatnonzero(panel.names.is_target)
    parts = map(described, targets[:_MOST_SERIES].tolist())
    shown = room.fill(parts, len(targets), "forecast", "of the charts")
    floored = forecast.is_floored[targets[: len(shown)]].any(axis=1)
    room.monitor.count(np.count_nonzero(floored), "series", FLOORED)
    early = (panel.lengths[targets[: len(shown)]] - _MOST_HISTORY).clip(0).sum()
    room.leave_out(early, "point", f"of the charts: all but each series' last {_MOST_HISTORY:,}")
    return {"series": shown, "hasDates": panel.timeline.data_type is DataType.DATE}
