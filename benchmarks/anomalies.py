"""Anomaly_Detection against scikit-learn's detectors: each fits a table, and scores its rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import dmxlite
from benchmarks.races import Entry, Race, Reading, job, real_data
from dmxlite.runtime.threads import thread_count

_TABLES = "mammography", "page_blocks", "poor_wines"
_LABEL = "is_anomaly"


def _read(name: str) -> tuple[pd.DataFrame, Callable[[Any], float]]:
    """Return a table without its label, and what gives the AUC of its rows' scores."""
    from sklearn.metrics import roc_auc_score

    frame = pd.read_csv(real_data(f"anomalies/{name}.csv.gz"))
    return frame.drop(columns=_LABEL), partial(roc_auc_score, frame[_LABEL])


def _ours(frame: pd.DataFrame) -> np.ndarray:
    db, inputs = dmxlite.connect(), [f"[{name}]" for name in frame.columns[1:]]
    columns = ", ".join(f"{name} DOUBLE CONTINUOUS" for name in inputs)
    db.execute(f"CREATE MINING MODEL M (id LONG KEY, {columns}) USING Anomaly_Detection")
    db.execute(f"INSERT INTO M (id, {', '.join(inputs)}) @rows", {"rows": frame})
    query = "SELECT PredictAnomaly() FROM M NATURAL PREDICTION JOIN @rows AS t"
    return db.execute(query, {"rows": frame}).to_arrow()[0].to_numpy()


def _peers(frame: pd.DataFrame) -> dict[str, Callable[[], np.ndarray]]:
    from sklearn.ensemble import IsolationForest
    from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
    from sklearn.preprocessing import scale

    def scaled() -> np.ndarray:
        return scale(frame.drop(columns="id").to_numpy(float))

    threads = {"n_jobs": thread_count()}
    forest, local = IsolationForest(random_state=0, **threads), LocalOutlierFactor(**threads)
    nearest = NearestNeighbors(n_neighbors=5, **threads)
    return {
        "IsolationForest": lambda: -forest.fit(rows := scaled()).score_samples(rows),
        "LocalOutlierFactor": lambda: -local.fit(scaled()).negative_outlier_factor_,
        "Fifth neighbour": lambda: nearest.fit(scaled()).kneighbors()[0][:, -1],
    }


def _race(name: str) -> Race:
    frame, area = _read(name)

    def shortfall(scores: object) -> float:
        return 1 - area(scores)  # In a race, lower is better.

    peers = {peer: Entry(run, shortfall) for peer, run in _peers(frame).items()}
    return Race(Entry(partial(_ours, frame), shortfall), peers, "1 - AUC")


for _name in _TABLES:
    job(f"Anomalies: fit and score {_name}")(partial(_race, _name))


@job("Anomalies: mean AUC on the real tables, against the best peer's")
def _mean_area() -> Reading:
    ours, theirs = [], []
    for frame, area in map(_read, _TABLES):
        ours.append(area(_ours(frame)))
        theirs.append([area(run()) for run in _peers(frame).values()])
    best = round(100 * float(np.mean(theirs, axis=0).max()), 2)
    return Reading(100 * float(np.mean(ours)), best, "%", is_floor=True)
