"""The suggested model on ten real tables, beside the peers' recorded figures."""

import re
import time
from statistics import geometric_mean
from typing import Any

import numpy as np
import pandas as pd

import dmxlite
from benchmarks.races import Reading, job, real_data

_SMALLEST_CHANCE = 1e-6


def _read(name: str) -> pd.DataFrame:
    return pd.read_csv(real_data(f"tables/{name}"), keep_default_na=False, na_values=[""])


def _holdout(table: Any) -> str:
    """The peers learn from every training row, and are told of groups and times."""
    if pd.notna(table.group_column):
        return f"WITH HOLDOUT (0 PERCENT) GROUP BY [{table.group_column}]"
    order = f" ORDER BY [{table.time_column}]" if pd.notna(table.time_column) else ""
    return f"WITH HOLDOUT (0 PERCENT){order}"


def _loss(table: Any, train: pd.DataFrame, test: pd.DataFrame) -> float:
    """Run the suggested CREATE and INSERT, and return the log loss or the RMSE on `test`."""
    db, target = dmxlite.connect(), table.target
    suggested = db.execute(f"CALL SystemSuggestStructure(@rows, '{target}')", {"rows": train})
    create, insert = (statement for (statement,) in suggested.fetchmany(2))
    db.execute(re.sub(r"WITH HOLDOUT.*", _holdout(table), create, flags=re.S))
    db.execute(insert, {"rows": train})
    join = f"FROM [{target} Model] NATURAL PREDICTION JOIN @rows AS t"
    cases = {"rows": test.rename(columns={target: "actual_answer"})}
    if table.task == "regression":
        errors = db.execute(f"SELECT [{target}] - t.actual_answer {join}", cases).to_pandas()
        return float(np.sqrt(np.mean(errors.to_numpy() ** 2)))
    chances = db.execute(f"SELECT PredictProbability([{target}], t.actual_answer) {join}", cases)
    return float(-np.log(chances.to_pandas().fillna(0).to_numpy().clip(_SMALLEST_CHANCE)).mean())


@job("Real tables: the suggested model", on_request=True)
def _tables() -> dict[str, Reading]:
    peers, readings = _read("peers.csv"), {}
    ratios, seconds = [], []
    for number, table in enumerate(_read("index.csv").itertuples()):
        rows, own = _read(f"{table.name}.csv.gz"), peers[peers["name"] == table.name]
        train, test = (
            rows[rows["split"] == part].drop(columns="split") for part in ("train", "test")
        )
        if not number:  # Load the libraries and the kernels, as the peers' figures do not count it.
            _loss(table, train.head(500), test.head(50))
        start = time.process_time()
        loss = _loss(table, train, test)
        seconds.append(time.process_time() - start)
        best = own.loc[own["loss"].idxmin()]
        ratios.append(loss / best["loss"])
        text = f"{table.name}: loss {loss:.4g} in {seconds[-1]:.1f} CPU seconds"
        readings[f"{text}, against {best['peer']}"] = Reading(ratios[-1], 1.1, "x")
    flaml = peers.loc[peers["peer"] == "flaml", "cpu_seconds"].sum()
    return readings | {
        "loss against the best peer, geometric mean": Reading(geometric_mean(ratios), 1.0, "x"),
        "CPU time against FLAML's": Reading(sum(seconds) / flaml, 0.2, "x"),
    }


def _boosters(table: Any) -> tuple[Any, Any]:
    """LightGBM, and the booster under Gradient_Boosted_Trees, with the same settings."""
    from lightgbm import LGBMClassifier, LGBMRegressor
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    light, hist = LGBMClassifier, HistGradientBoostingClassifier
    if table.task == "regression":
        light, hist = LGBMRegressor, HistGradientBoostingRegressor  # type: ignore[assignment]
    return (
        light(learning_rate=0.05, reg_lambda=1, n_jobs=1, verbose=-1),
        hist(learning_rate=0.05, l2_regularization=1, early_stopping=False),
    )


@job("Real tables: LightGBM against scikit-learn's boosting", on_request=True)
def _boosting() -> dict[str, Reading]:
    """Both read the columns of numbers and of few states, on one thread."""
    from threadpoolctl import threadpool_limits

    losses, seconds = [], []
    for table in _read("index.csv").itertuples():
        rows = _read(f"{table.name}.csv.gz").drop(columns="id")
        answers, is_training = rows.pop(table.target), rows.pop("split") == "train"
        states = [
            name for name in rows.select_dtypes(exclude="number") if rows[name].nunique() < 255
        ]
        inputs = rows.select_dtypes("number").join(rows[states].astype("category"))
        for booster in _boosters(table):
            start = time.process_time()
            with threadpool_limits(1):
                booster.fit(inputs[is_training], answers[is_training])
                seconds.append(time.process_time() - start)
                losses.append(_booster_loss(booster, inputs[~is_training], answers[~is_training]))
    return {
        name: Reading(geometric_mean(figures[::2]) / geometric_mean(figures[1::2]), most, "x")
        for name, figures, most in (("loss", losses, 1.01), ("CPU time", seconds, 1.0))
    }


def _booster_loss(booster: Any, inputs: pd.DataFrame, answers: pd.Series) -> float:
    if not hasattr(booster, "classes_"):
        return float(np.sqrt(np.mean((booster.predict(inputs) - answers) ** 2)))
    is_actual = answers.to_numpy()[:, None] == booster.classes_
    chances = (booster.predict_proba(inputs) * is_actual).sum(axis=1)
    return float(-np.log(chances.clip(_SMALLEST_CHANCE)).mean())
