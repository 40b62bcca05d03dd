"""Microsoft_Time_Series against statsforecast, from rows of monthly series to 18 forecasts each.

Both sides run on one thread, and are told that the season is 12.
"""

import os
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

import dmxlite
from benchmarks.races import Entry, Race, Reading, best_time, job, real_data
from dmxlite.cases.arrays import Floats

_STEPS, _SEASON = 18, 12


def _ours(rows: pd.DataFrame, method: str) -> tuple[Floats, Floats]:
    """Means and deviations, as [series, step]."""
    *_, result = dmxlite.connect().executescript(
        f"""
        CREATE MINING MODEL M (series TEXT KEY, t LONG KEY TIME, v DOUBLE CONTINUOUS PREDICT)
          USING Microsoft_Time_Series (FORECAST_METHOD = @method, PERIODICITY_HINT = {_SEASON});
        INSERT INTO M (series, t, v) @rows;
        SELECT FLATTENED (SELECT v, PredictStdev(v) FROM PredictTimeSeries(v, {_STEPS})) FROM M""",
        {"rows": rows, "method": method},
    )
    means, deviations = (each.to_numpy().reshape(-1, _STEPS) for each in result.to_arrow().columns)
    return means, deviations


def _by_series(rows: pd.DataFrame) -> list[Floats]:
    return [values.to_numpy() for _, values in rows.groupby("series")["value"]]


def _statsforecast(rows: pd.DataFrame, name: str) -> tuple[Floats]:
    """The model called directly, which is quicker than through the library's frame interface."""
    from statsforecast import models

    model = getattr(models, name)(season_length=_SEASON)
    return (np.array([model.forecast(values, _STEPS)["mean"] for values in _by_series(rows)]),)


def _m3() -> tuple[pd.DataFrame, Floats]:
    """The training rows and the test values of every third series. None was used in tuning."""
    m3 = pd.read_csv(real_data("public/m3_monthly.csv"))
    m3 = m3[m3["series"].isin(m3["series"].unique()[::3])]
    is_test = m3["split"] == "test"
    return m3.loc[~is_test, ["series", "t", "value"]], np.array(_by_series(m3[is_test]))


def _mase(rows: pd.DataFrame, actual: Floats) -> Callable[[tuple[Floats, ...]], float]:
    naive = [np.abs(each[_SEASON:] - each[:-_SEASON]).mean() for each in _by_series(rows)]
    return lambda result: float(np.mean(np.abs(result[0] - actual).mean(axis=1) / naive))


def _race(method: str, peer: str) -> Race:
    os.environ["DMXLITE_THREADS"] = "1"
    rows, actual = _m3()
    mase = _mase(rows, actual)
    peers = {peer: Entry(partial(_statsforecast, rows, peer), mase)}
    return Race(Entry(partial(_ours, rows, method), mase), peers, "MASE", calls=len(actual))


def _misses(method: str) -> Reading:
    rows, actual = _m3()
    means, deviations = _ours(rows, method)
    return Reading(100 * np.mean(np.abs(means - actual) > 1.96 * deviations), 12, "%")


def _synthetic(count: int, length: int = 96) -> pd.DataFrame:
    """Random walks, each with a yearly wave of its own size and phase, and noise."""
    random, time = np.random.default_rng(0), np.arange(length)
    sizes, phases = random.uniform(0, 6, (2, count, 1))
    walks, noise = random.normal(size=(2, count, length))
    values = 100 + walks.cumsum(axis=1) + sizes * np.sin(phases + time * np.pi / 6) + noise
    names = np.repeat([f"S{at:05}" for at in range(count)], length)
    return pd.DataFrame({"series": names, "t": np.tile(time, count), "value": values.ravel()})


@job("Time series: MIXED, 10,000 series over 1,000")
def _growth() -> Reading:
    few, many = (
        best_time(Entry(partial(_ours, _synthetic(count), "MIXED"))) for count in (1000, 10_000)
    )
    return Reading(many.seconds / few.seconds, 12, "x")


for _method, _peer, _least in (
    ("MIXED", "AutoARIMA", 10),
    ("MIXED", "AutoETS", 2),
    ("ENSEMBLE", "AutoARIMA", 10),
    ("ENSEMBLE", "AutoETS", 2),
    ("ENSEMBLE", "AutoTheta", None),
):
    job(f"Time series: {_method} per M3 series, against {_peer}", _least)(
        partial(_race, _method, _peer)
    )
for _method in "MIXED", "ENSEMBLE":
    job(f"Time series: {_method}, M3 points outside 1.96 deviations")(partial(_misses, _method))
