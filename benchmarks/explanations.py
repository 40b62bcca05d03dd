"""PredictExplanation against the shap package, on trees of the same size."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

import dmxlite
from benchmarks.races import Entry, Race, job
from benchmarks.synthetic import DISCRETE, INPUTS, mixed_cases, trained
from dmxlite.runtime.threads import thread_count

_CASES = 100_000
_BOOSTED_CASES = 5_000  # shap needs too long for more.
_ROUNDS = 100
_FOREST_CASES, _FOREST_TREES = 256, 10


def _explain(db: dmxlite.Connection, frame: pd.DataFrame) -> pa.Table:
    """Every contribution, sorted and with its attribute's name and value."""
    query = "SELECT PredictExplanation(y, 0, 1) FROM M NATURAL PREDICTION JOIN @rows AS t"
    return db.execute(query, {"rows": frame}).to_arrow()


def _codes(frame: pd.DataFrame) -> np.ndarray:
    return frame[INPUTS].assign(**{name: frame[name].cat.codes for name in DISCRETE}).to_numpy()


def _shap(model: Any, rows: Callable[[], Any]) -> Entry:
    import shap

    explainer = shap.TreeExplainer(model)
    return Entry(lambda: explainer.shap_values(rows(), check_additivity=False))


def _race(
    db: dmxlite.Connection, frame: pd.DataFrame, count: int, estimator: Any, **settings: Any
) -> Race:
    """shap explains scikit-learn's trees itself, and has LightGBM do so on all cores."""
    import lightgbm

    test = mixed_cases(count, 1)[INPUTS]
    settings |= {"num_threads": thread_count(), "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(frame[INPUTS], frame["y"]))
    peers = {
        "shap, scikit-learn": _shap(estimator.fit(_codes(frame), frame["y"]), lambda: _codes(test)),
        "shap, LightGBM": _shap(booster, lambda: test),
    }
    return Race(Entry(partial(_explain, db, test)), peers)


@job("Explain: 100,000 predictions of a tree")
def _tree() -> Race:
    from sklearn.tree import DecisionTreeRegressor

    frame = mixed_cases(_CASES)[["id", *INPUTS, "y"]]
    db = trained(frame, "Microsoft_Decision_Trees")
    leaves = len(db.execute("SELECT NODE_TYPE FROM M.CONTENT WHERE NODE_TYPE = 4").fetchall())
    estimator = DecisionTreeRegressor(max_leaf_nodes=leaves)
    return _race(db, frame, _CASES, estimator, objective="l2", num_leaves=leaves, num_iterations=1)


@job(f"Explain: {_BOOSTED_CASES:,} predictions of {_ROUNDS} boosted trees")
def _boosted() -> Race:
    from sklearn.ensemble import HistGradientBoostingClassifier

    frame = mixed_cases(20_000)[["id", *INPUTS, "y"]]
    db = trained(frame, f"Gradient_Boosted_Trees (TREE_COUNT = {_ROUNDS}, HOLDOUT_PERCENTAGE = 0)")
    estimator = HistGradientBoostingClassifier(max_iter=_ROUNDS, early_stopping=False)
    return _race(db, frame, _BOOSTED_CASES, estimator, objective="binary", num_iterations=_ROUNDS)


@job(f"Explain: {_FOREST_CASES} predictions of a forest of {_FOREST_TREES} trees")
def _forest() -> Race:
    from sklearn.ensemble import RandomForestRegressor

    frame = mixed_cases(20_000)[["id", *INPUTS, "y"]]
    db = trained(frame, f"Random_Forest (TREE_COUNT = {_FOREST_TREES})")
    leaves = 2000  # About as many as each of ours has.
    estimator = RandomForestRegressor(_FOREST_TREES, max_leaf_nodes=leaves, max_features="sqrt")
    settings = {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.63, "min_data": 3}
    settings |= {"objective": "l2", "num_leaves": leaves, "num_iterations": _FOREST_TREES}
    return _race(db, frame, _FOREST_CASES, estimator, **settings)
