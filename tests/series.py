"""Training a forecaster on plain arrays, and reading its answers back as arrays."""

import numpy as np
import pandas as pd

import dmxlite
from dmxlite.algorithms.registry import ALGORITHMS


def _ways(algorithm):
    method = algorithm.parameters.declared().get("FORECAST_METHOD")
    choices = [[("forecast_method", name)] for name in method.allowed.choices] if method else [[]]
    return [(("algorithm", algorithm.name), *choice) for choice in choices]


# The settings of `train`, as pairs, for each method of each algorithm that forecasts.
WAYS_OF_FORECASTING = [way for each in ALGORITHMS if each.forecasts for way in _ways(each)]


def rows_of(series, start=0):
    """One series, or a mapping of them, as rows of k, t and v."""
    named = series if isinstance(series, dict) else {"a": series}
    return pd.DataFrame(
        {
            "k": np.repeat(list(named), [len(values) for values in named.values()]),
            "t": np.concatenate([start + np.arange(len(values)) for values in named.values()]),
            "v": np.concatenate([np.asarray(values, dtype=float) for values in named.values()]),
        }
    )


def train(
    series, time="LONG", value="DOUBLE", algorithm="Microsoft_Time_Series", db=None, **parameters
):
    """The model M, whose `notices` are those of its training."""
    settings = ", ".join(f"{name} = @{name}" for name in parameters)
    db = db or dmxlite.connect()
    *_, result = db.executescript(
        f"""CREATE MINING MODEL M (k TEXT KEY, t {time} KEY TIME, v {value} CONTINUOUS PREDICT)
          USING {algorithm} {f"({settings})" if settings else ""} WITH DRILLTHROUGH;
        INSERT INTO M (k, t, v) @rows""",
        {"rows": series if isinstance(series, pd.DataFrame) else rows_of(series), **parameters},
    )
    db.notices = result.notices
    return db


def forecast(db, steps, key="a", new=None, option="EXTEND"):
    """The means and deviations of one series. `new` is rows for a prediction join."""
    join = "" if new is None else "NATURAL PREDICTION JOIN @new AS n"
    arguments = f"{steps}" if new is None else f"{steps}, {option}_MODEL_CASES"
    query = f"""SELECT FLATTENED (SELECT v, PredictStdev(v) FROM PredictTimeSeries(v, {arguments}))
        FROM M {join} WHERE k = @key"""
    return np.array(db.execute(query, {"key": key, "new": new}).fetchall(), dtype=float).T


def all_forecasts(db, steps):
    """The means and deviations of every series, each as [series, step]."""
    query = f"""SELECT FLATTENED k, (SELECT v, PredictStdev(v) FROM PredictTimeSeries(v, {steps}))
        FROM M"""
    rows = db.execute(query).to_pandas()
    return rows.iloc[:, 1:].to_numpy(float).T.reshape(2, rows["k"].nunique(), -1)


def nodes(db, node_type, key="a"):
    query = "SELECT * FROM M.CONTENT WHERE NODE_TYPE = @type AND ATTRIBUTE_NAME = @name"
    return db.execute(query, {"type": node_type, "name": f"{key}:v"}).to_arrow().to_pylist()


def values_of(node, value_type):
    """A node's distribution rows of one type, by name."""
    return {
        row["ATTRIBUTE_NAME"]: float(row["ATTRIBUTE_VALUE"])
        for row in node["NODE_DISTRIBUTION"]
        if row["VALUETYPE"] == value_type
    }


def noise(length, seed=0):
    return np.random.default_rng(seed).normal(size=length)


def seasonal(length=96, seed=0, strength=5):
    """Synthetic monthly sales: a trend, a yearly wave and noise."""
    time = np.arange(length)
    return 100 + time / 2 + strength * np.sin(time * np.pi / 6) + noise(length, seed)
