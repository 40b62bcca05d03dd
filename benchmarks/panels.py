"""MIXED and ENSEMBLE on seven real panels, with no hint, beside the recorded figures of peers.

The peers take over five minutes, so they are not run again. Their CPU is an estimate: AutoTheta is
timed here on two panels, and the recorded times are scaled by how much quicker or slower it was.
"""

import os
import time
from functools import cache, partial
from statistics import geometric_mean, mean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import dmxlite
from benchmarks.races import Reading, job, real_data
from dmxlite.common.arrays import Floats

_YARDSTICKS = {"m3_quarterly": (4, 8), "hospital": (12, 12)}  # With the period and the horizon.


class _Score(NamedTuple):
    error: float
    coverage: float
    seconds: float


@cache
def _panel(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The training rows and the test rows."""
    rows = pd.read_csv(real_data(f"series/{name}.csv.gz"))
    if not pd.api.types.is_numeric_dtype(rows["time"]):
        rows["time"] = pd.to_datetime(rows["time"])
    is_test = rows.pop("split") == "test"
    return rows[~is_test], rows[is_test]


def _by_series(rows: pd.DataFrame) -> list[Floats]:
    return [values.to_numpy(float) for _, values in rows.groupby("series")["value"]]


def _forecast(method: str, name: str, horizon: int) -> Floats:
    """The means, and the lower and upper ends of the 95% intervals, each as [series, step]."""
    past, future = _panel(name)
    time_type = "LONG" if pd.api.types.is_numeric_dtype(past["time"]) else "DATE"
    inputs = "".join(f", {column} DOUBLE CONTINUOUS REGRESSOR" for column in past.columns[3:])
    *_, result = dmxlite.connect().executescript(
        f"""CREATE MINING MODEL M (series TEXT KEY, t {time_type} KEY TIME,
          v DOUBLE CONTINUOUS PREDICT {inputs})
          USING Microsoft_Time_Series (FORECAST_METHOD = @method);
        INSERT INTO M (series, t, {", ".join(["v", *past.columns[3:]])}) @past;
        SELECT FLATTENED
          (SELECT v, PredictQuantile(v, 0.025) AS low, PredictQuantile(v, 0.975) AS high
          FROM PredictTimeSeries(v, {horizon}))
        FROM M {"NATURAL PREDICTION JOIN @future AS n" if inputs else ""}""",
        {
            "past": past,
            "future": future.drop(columns="value").rename(columns={"time": "t"}),
            "method": method,
        },
    )
    return np.asarray(result.to_pandas().to_numpy(float).T.reshape(3, -1, horizon))


def _scored(method: str, panel: Any) -> _Score:
    """Score one row of the panels' index, by MASE or by RMSSE."""
    _forecast(method, panel.name, panel.horizon)  # It loads the kernels.
    start = time.process_time()
    means, lows, highs = _forecast(method, panel.name, panel.horizon)
    seconds = time.process_time() - start
    past, future = map(_by_series, _panel(panel.name))
    period, power = int(panel.periods.split("|")[0]), 2 if panel.metric == "RMSSE" else 1
    units = [np.mean(np.abs(values[period:] - values[:-period]) ** power) for values in past]
    errors = ((np.abs(means - future) ** power).mean(axis=1) / units) ** (1 / power)
    return _Score(errors.mean(), np.mean((lows <= future) & (future <= highs)), seconds)


def _pace(peers: pd.DataFrame) -> float:
    """How long AutoTheta takes here, over its recorded time."""
    from statsforecast.models import AutoTheta

    histories = {name: _by_series(_panel(name)[0]) for name in _YARDSTICKS}
    start = time.process_time()
    for name, (period, horizon) in _YARDSTICKS.items():
        for values in histories[name]:
            AutoTheta(period).forecast(values, horizon, level=[95])
    seconds = time.process_time() - start
    is_timed = (peers["peer"] == "AutoTheta") & peers["name"].isin(_YARDSTICKS)
    return float(seconds / peers.loc[is_timed, "cpu_seconds"].sum())


def _on_panels(method: str, most_error: float, most_on_one: float | None) -> dict[str, Reading]:
    os.environ["DMXLITE_THREADS"] = "1"
    index, peers = (pd.read_csv(real_data(f"series/{name}.csv")) for name in ("index", "peers"))
    scores = {str(panel.name): _scored(method, panel) for panel in index.itertuples()}
    best = peers.groupby("name")["error"].min()
    ratios = {name: score.error / best[name] for name, score in scores.items()}
    readings = {
        "error over the best peer's": Reading(geometric_mean(ratios.values()), most_error, "x"),
        "95% coverage": Reading(100 * mean(s.coverage for s in scores.values()), 92, "%", True),
    }
    ours, pace = geometric_mean(score.seconds for score in scores.values()), _pace(peers)
    for peer, least in ("SCUM", 30), ("LightGBM", 3):
        theirs = pace * geometric_mean(peers.loc[peers["peer"] == peer, "cpu_seconds"])
        label = f"{peer}'s CPU (estimated, not run) over ours"
        readings[label] = Reading(theirs / ours, least, "x", is_floor=True)
    for name, score in scores.items():
        readings[f"{name}, error over the best peer's"] = Reading(ratios[name], most_on_one, "x")
        readings[f"{name}, 95% coverage"] = Reading(100 * score.coverage, 85, "%", is_floor=True)
    return readings


job("Time series: MIXED on real panels")(partial(_on_panels, "MIXED", 1.1, None))
job("Time series: ENSEMBLE on real panels")(partial(_on_panels, "ENSEMBLE", 1.0, 1.15))
