"""Cross-validation of three models against scikit-learn's cross_validate of their counterparts."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import dmxlite
from benchmarks.races import Entry, Race, job
from benchmarks.synthetic import CONTINUOUS, DISCRETE, INPUTS, mixed_cases
from dmxlite.runtime.threads import thread_count

_FOLDS = 10
_BUCKETS = 10
_BUCKETED = [f"b{name}" for name in CONTINUOUS]
# The parameters make each model use every input and every case, as its counterpart does.
_MODELS = {
    "Tree": (INPUTS, "Microsoft_Decision_Trees"),
    "Bayes": (DISCRETE + _BUCKETED, "Microsoft_Naive_Bayes (MINIMUM_DEPENDENCY_PROBABILITY = 0)"),
    "Logistic": (INPUTS, "Microsoft_Logistic_Regression (SAMPLE_SIZE = 0, HOLDOUT_PERCENTAGE = 0)"),
}


def _loaded(frame: pd.DataFrame) -> dmxlite.Connection:
    """The models are added to a loaded structure, so none is trained yet."""
    columns = {
        "id": "LONG KEY",
        **dict.fromkeys(DISCRETE, "TEXT DISCRETE"),
        **dict.fromkeys(CONTINUOUS, "DOUBLE CONTINUOUS"),
        "y": "LONG DISCRETE",
        **dict.fromkeys(_BUCKETED, f"DOUBLE DISCRETIZED(EQUAL_AREAS, {_BUCKETS})"),
    }
    rows = frame.assign(
        **{copy: frame[name] for copy, name in zip(_BUCKETED, CONTINUOUS, strict=True)}
    )
    db = dmxlite.connect()
    db.execute(f"CREATE MINING STRUCTURE S ({', '.join(map(' '.join, columns.items()))})")
    db.execute(f"INSERT INTO S ({', '.join(columns)}) @rows", {"rows": rows})
    for name, (inputs, using) in _MODELS.items():
        uses = f"id, {', '.join(inputs)}, y PREDICT"
        db.execute(f"ALTER MINING STRUCTURE S ADD MINING MODEL {name} ({uses}) USING {using}")
    return db


def _log_losses(frame: pd.DataFrame) -> list[float]:
    call = f"CALL SystemGetCrossValidationSummary(S, {', '.join(_MODELS)}, {_FOLDS}, 0, 'y')"
    summary = _loaded(frame).execute(call).to_pandas()
    return list(-summary["Average"][summary["Measure"] == "Log Score"])


def _leaf_count(frame: pd.DataFrame) -> int:
    db = _loaded(frame)
    db.execute("INSERT INTO MINING MODEL Tree")
    return len(db.execute("SELECT NODE_TYPE FROM Tree.CONTENT WHERE NODE_TYPE = 4").fetchall())


def _counterparts(leaves: int) -> list[Any]:
    """The tree is held to the size of ours: unchecked, it is slower and far worse."""
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.naive_bayes import CategoricalNB
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import (
        KBinsDiscretizer,
        OneHotEncoder,
        OrdinalEncoder,
        StandardScaler,
    )
    from sklearn.tree import DecisionTreeClassifier

    parts = [
        (
            OrdinalEncoder(),
            "passthrough",
            DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0),
        ),
        (OrdinalEncoder(), KBinsDiscretizer(_BUCKETS, encode="ordinal"), CategoricalNB()),
        (OneHotEncoder(), StandardScaler(), LogisticRegression()),
    ]
    return [
        make_pipeline(make_column_transformer((states, DISCRETE), (numbers, CONTINUOUS)), model)
        for states, numbers, model in parts
    ]


def _peer_log_losses(frame: pd.DataFrame, leaves: int) -> list[float]:
    from joblib import parallel_config
    from sklearn.model_selection import cross_validate

    settings = {"cv": _FOLDS, "scoring": "neg_log_loss", "n_jobs": thread_count()}
    # By default the job could not end until its workers had been idle for five minutes.
    with parallel_config("loky", idle_worker_timeout=20):
        return [
            -cross_validate(pipeline, frame[INPUTS], frame["y"], **settings)["test_score"].mean()
            for pipeline in _counterparts(leaves)
        ]


@job("Cross-validation: three models, ten folds of 200,000 cases")
def _cross_validation() -> Race:
    frame = mixed_cases(200_000)[["id", *INPUTS, "y"]]
    peer = Entry(partial(_peer_log_losses, frame, _leaf_count(frame)), np.mean)
    return Race(
        Entry(partial(_log_losses, frame), np.mean), {"cross_validate": peer}, "mean log loss"
    )
