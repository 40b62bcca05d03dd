"""Microsoft_Time_Series against statsforecast, from rows of monthly series to 18 forecasts each.

Both sides are told that the season is 12. On the synthetic series, Theta is the quickest of
statsforecast's models whose error is near ours: the naive and smoothing ones err a seventh more.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any

import numpy as np
import pandas as pd

import dmxlite
from benchmarks.races import Entry, Race, Reading, job, real_data
from benchmarks.shapes import spell_count
from benchmarks.singletons import CALLS
from dmxlite.algorithms.timeseries.model import SeriesModel
from dmxlite.common.arrays import Floats

_STEPS, _SEASON, _LENGTH = 18, 12, 100
_MEANS = f"SELECT FLATTENED (SELECT v FROM PredictTimeSeries(v, {_STEPS})) FROM M"


def train(rows: pd.DataFrame, method: str = "MIXED") -> dmxlite.Connection:
    db = dmxlite.connect()
    db.executescript(
        f"""
        CREATE MINING MODEL M (series TEXT KEY, t LONG KEY TIME, v DOUBLE CONTINUOUS PREDICT)
          USING Microsoft_Time_Series (FORECAST_METHOD = @method, PERIODICITY_HINT = {_SEASON});
        INSERT INTO M (series, t, v) @rows""",
        {"rows": rows, "method": method},
    )
    return db


def _forecast(db: dmxlite.Connection, query: str = _MEANS) -> Floats:
    """[series, step]"""
    return db.execute(query).to_arrow()[0].to_numpy().reshape(-1, _STEPS)


def _fresh_forecast(db: dmxlite.Connection) -> Floats:
    """Forecast as for the first time. A model keeps its last blend, and the peers keep nothing."""
    model = db._catalog.snapshot.models["m"].trained
    assert isinstance(model, SeriesModel)
    model._kept.clear()
    return _forecast(db)


def _by_series(rows: pd.DataFrame) -> list[Floats]:
    """It leans on the rows being in order."""
    return np.split(rows["value"].to_numpy(), np.flatnonzero(np.diff(rows["t"]) < 0) + 1)


def _fit(name: str, values: Floats) -> Any:
    """Models are called directly, which is quicker than through the library's frame interface."""
    from statsforecast import models

    return getattr(models, name)(season_length=_SEASON).fit(values)


def _peer_forecast(fitted: Sequence[Any]) -> Floats:
    return np.array([model.predict(_STEPS)["mean"] for model in fitted])


def _mase(rows: pd.DataFrame, actual: Floats) -> Callable[[Floats], float]:
    naive = [np.abs(each[_SEASON:] - each[:-_SEASON]).mean() for each in _by_series(rows)]
    return lambda means: float(np.mean(np.abs(means - actual).mean(axis=1) / naive))


def synthetic(point_count: int) -> tuple[pd.DataFrame, Floats]:
    """Random walks, each with its own yearly wave, and noise; and what follows."""
    random, count = np.random.default_rng(0), point_count // _LENGTH
    time = np.arange(_LENGTH + _STEPS)
    sizes, phases = random.uniform(0, 6, (2, count, 1))
    walks, noise = random.normal(size=(2, count, len(time)))
    values = 100 + walks.cumsum(axis=1) + sizes * np.sin(phases + time * np.pi / 6) + noise
    rows = {
        "series": np.repeat([f"S{at:05}" for at in range(count)], _LENGTH),
        "t": np.tile(time[:_LENGTH], count),
        "value": values[:, :_LENGTH].ravel(),
    }
    return pd.DataFrame(rows), values[:, _LENGTH:]


def _thetas(rows: pd.DataFrame) -> list[Any]:
    """A process per core, unless there are too few series to pay for starting them."""
    import statsforecast.models  # noqa: F401  Once, rather than in each process.

    series, fit = _by_series(rows), partial(_fit, "Theta")
    if len(series) < 100:
        return [*map(fit, series)]
    with ProcessPoolExecutor(mp_context=get_context("fork")) as pool:
        return list(pool.map(fit, series, chunksize=50))


def _training(point_count: int, method: str = "MIXED") -> Race:
    rows, actual = synthetic(point_count)
    mase = _mase(rows, actual)
    peer = Entry(partial(_thetas, rows), lambda fitted: mase(_peer_forecast(fitted)))
    ours = Entry(partial(train, rows, method), lambda db: mase(_forecast(db)))
    return Race(ours, {"statsforecast Theta": peer}, "MASE")


def _forecasting(point_count: int, calls: int = 1) -> Race:
    rows, actual = synthetic(point_count)
    mase = _mase(rows, actual)

    def entry(forecast: Callable[[Any], Floats], model: Any) -> Entry:
        return Entry(lambda: [forecast(model) for _ in range(calls)][-1], mase)

    peers = {"statsforecast Theta": entry(_peer_forecast, _thetas(rows))}
    return Race(entry(_fresh_forecast, train(rows)), peers, "MASE", calls)


def _m3(every: int = 3) -> tuple[pd.DataFrame, Floats]:
    """The training rows and the test values. Of every third series, none was used in tuning."""
    m3 = pd.read_csv(real_data("public/m3_monthly.csv"))
    m3 = m3[m3["series"].isin(m3["series"].unique()[::every])]
    is_test = m3["split"] == "test"
    actual = m3.loc[is_test, "value"].to_numpy().reshape(-1, _STEPS)
    return m3.loc[~is_test, ["series", "t", "value"]], actual


def _on_m3(method: str, peer: str, every: int) -> Race:
    """Training and forecasting, each side on one thread."""
    os.environ["DMXLITE_THREADS"] = "1"
    rows, actual = _m3(every)
    mase = _mase(rows, actual)
    theirs = Entry(lambda: _peer_forecast([_fit(peer, each) for each in _by_series(rows)]), mase)
    ours = Entry(lambda: _forecast(train(rows, method)), mase)
    return Race(ours, {peer: theirs}, "MASE", calls=len(actual))


def _misses(method: str) -> Reading:
    rows, actual = _m3()
    db = train(rows, method)
    deviations = _forecast(db, _MEANS.replace("SELECT v", "SELECT PredictStdev(v)"))
    return Reading(100 * np.mean(np.abs(_forecast(db) - actual) > 1.96 * deviations), 12, "%")


for _count in 1000, 100_000, 10**6:
    _size = f"{spell_count(_count)} points"
    job(f"Time series: train on {_size}")(partial(_training, _count))
    job(f"Time series: forecast from {_size}")(partial(_forecasting, _count))
job("Time series: train ENSEMBLE on 100,000 points")(partial(_training, 100_000, "ENSEMBLE"))
job("Time series: a single forecast")(partial(_forecasting, _LENGTH, CALLS))
for _method, _peer, _every in (
    ("MIXED", "AutoARIMA", 12),  # It takes over half a second a series.
    ("MIXED", "AutoETS", 3),
    ("ENSEMBLE", "AutoTheta", 3),
):
    job(f"Time series: {_method} per M3 series, against {_peer}")(
        partial(_on_m3, _method, _peer, _every)
    )
for _method in "MIXED", "ENSEMBLE":
    job(f"Time series: {_method}, M3 points outside 1.96 deviations")(partial(_misses, _method))
