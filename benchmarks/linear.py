"""Microsoft_Linear_Regression against scikit-learn's LinearRegression."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import dmxlite
from benchmarks.races import Entry, Race, job
from benchmarks.synthetic import CONTINUOUS, mixed_cases, predicted, trained


def _cases(count: int, seed: int) -> pd.DataFrame:
    return mixed_cases(count, seed)[["id", *CONTINUOUS, "z"]]


def _train(frame: pd.DataFrame) -> dmxlite.Connection:
    return trained(frame, "Microsoft_Linear_Regression", "z")


def _estimates(db: dmxlite.Connection, frame: pd.DataFrame) -> pd.Series:
    return predicted(db, "z", frame[CONTINUOUS])["z"]


def _train_peer(frame: pd.DataFrame) -> Any:
    from sklearn.linear_model import LinearRegression

    return LinearRegression().fit(frame[CONTINUOUS], frame["z"])


def _rmse(test: pd.DataFrame, estimates: Any) -> float:
    return float(np.sqrt(np.mean((test["z"] - estimates) ** 2)))


@job("Linear regression: train on 1M cases of 10 inputs", 2)
def _training() -> Race:
    frame, test = _cases(10**6, 0), _cases(200_000, 1)
    ours = Entry(partial(_train, frame), lambda db: _rmse(test, _estimates(db, test)))
    peer = Entry(
        partial(_train_peer, frame), lambda fit: _rmse(test, fit.predict(test[CONTINUOUS]))
    )
    return Race(ours, {"LinearRegression": peer}, "RMSE")


@job("Linear regression: predict 1M cases", 2)
def _predicting() -> Race:
    frame, test = _cases(10**6, 0), _cases(10**6, 1)
    db, fit, quality = _train(frame), _train_peer(frame), partial(_rmse, test)
    peer = Entry(lambda: fit.predict(test[CONTINUOUS]), quality)
    return Race(Entry(partial(_estimates, db, test), quality), {"LinearRegression": peer}, "RMSE")
