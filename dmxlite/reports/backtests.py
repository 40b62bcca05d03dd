"""The report's back-test: what a forecasting model would have said of its series' last values."""

import numpy as np

from dmxlite.algorithms.model import Forecaster
from dmxlite.cases.schema import DataType, spell
from dmxlite.cases.series.panels import FEWEST_POINTS
from dmxlite.reports.budget import Data, SizeBudget
from dmxlite.reports.viewers.content import ContentNodes
from dmxlite.validation.backtests import forecasts_from, measures_of, origin_cuts, usual_horizon

MOST_SERIES = 300
_ORIGINS = 3  # Each is a training of every series, so a larger panel gets just one.


def back_test_view(content: ContentNodes, budget: SizeBudget) -> Data:
    """Return each predicted series' last values, the forecasts of them, and their errors."""
    model = content.trained_as(Forecaster)
    panel, targets = model.panel, np.flatnonzero(model.panel.names.is_target)
    if (longest := int(panel.lengths[targets].max())) <= FEWEST_POINTS:
        return {"series": []}
    horizon = usual_horizon(panel.timeline.cycles, longest)
    cuts = origin_cuts(panel, horizon, _ORIGINS if len(targets) <= MOST_SERIES else 1)
    # What each earlier training has to say would only repeat the model's own notices.
    origins = list(forecasts_from(model, horizon, cuts, budget.monitor.apart()))
    measures = measures_of(model, "", origins)
    own, naive = (
        measures.slice(first, min(len(targets), MOST_SERIES)).to_pylist()
        for first in (0, len(targets))
    )

    def described(place: int) -> Data:
        series = int(targets[place])
        actual, end = panel[series][-(cuts[-1] + 2 * horizon) :], panel.ends[series]
        keys = np.full(len(actual), panel.names.key_of(series))
        times = panel.timeline.times(keys, np.arange(end - len(actual), end))
        forecasts = [
            {"first": len(actual) - origin.cut}
            | {name: getattr(origin, name)[series] for name in ("means", "lows", "highs", "naive")}
            for origin in origins
            if not np.isnan(origin.actual[series]).all()
        ]
        return {
            "name": panel.names[series],
            "times": [spell(time) for time in times.to_pylist()],
            "actual": actual,
            "forecasts": forecasts,
            "points": own[place]["Points"],
            "error": own[place]["MAE"],
            "naiveError": naive[place]["MAE"],
            "coverage": own[place]["Coverage"],
        }

    shown = budget.fill(map(described, range(len(own))), len(targets), "series", "of the back-test")
    return {
        "series": shown,
        "horizon": horizon,
        "origins": len(cuts),
        "knownInputs": [column.name for column in panel.inputs.columns],
        "hasDates": panel.timeline.data_type is DataType.DATE,
    }
