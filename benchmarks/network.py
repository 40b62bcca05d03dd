"""Microsoft_Logistic_Regression and Microsoft_Neural_Network against scikit-learn."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import dmxlite
from benchmarks.races import Entry, Race, job
from benchmarks.synthetic import CONTINUOUS, DISCRETE, INPUTS, chances, mixed_cases, trained

LOGISTIC = "Microsoft_Logistic_Regression (SAMPLE_SIZE = 0, HOLDOUT_PERCENTAGE = 0)"
NETWORK = "Microsoft_Neural_Network (SAMPLE_SIZE = 0, HOLDOUT_PERCENTAGE = 10)"


def _train(frame: pd.DataFrame, using: str) -> dmxlite.Connection:
    return trained(frame[["id", *INPUTS, "y"]], using)


def _encoder(sparse: bool = False) -> Any:
    """Gives float32, in which the peers are fastest."""
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

    narrowed = FunctionTransformer(partial(np.asarray, dtype=np.float32))
    return make_column_transformer(
        (OneHotEncoder(sparse_output=sparse, dtype=np.float32), DISCRETE),
        (make_pipeline(narrowed, StandardScaler()), CONTINUOUS),
        sparse_threshold=float(sparse),
    )


def _logistic(frame: pd.DataFrame, solver: str, sparse: bool) -> Any:
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    return make_pipeline(_encoder(sparse), LogisticRegression(solver=solver)).fit(frame, frame["y"])


def _perceptron(frame: pd.DataFrame) -> Any:
    """Stops on a tenth of the cases, as ours does. Three epochs' patience loses it nothing here."""
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline

    perceptron = MLPClassifier(early_stopping=True, n_iter_no_change=3, random_state=0)
    return make_pipeline(_encoder(), perceptron).fit(frame, frame["y"])


def _peer_chances(pipeline: Any, frame: pd.DataFrame) -> Any:
    return pipeline.predict_proba(frame)[:, 1]


def _log_loss(test: pd.DataFrame, predicted: Any) -> float:
    chance = np.asarray(predicted, dtype=np.float64)
    return float(-np.log(np.where(test["y"] == 1, chance, 1 - chance)).mean())


def _training(frame: pd.DataFrame, test: pd.DataFrame, using: str, **peers: Any) -> Race:
    def quality(pipeline: Any) -> float:
        return _log_loss(test, _peer_chances(pipeline, test))

    return Race(
        Entry(partial(_train, frame, using), lambda db: _log_loss(test, chances(db, test))),
        {name: Entry(run, quality) for name, run in peers.items()},
        "log loss",
    )


def _predicting(db: dmxlite.Connection, **pipelines: Any) -> Race:
    test = mixed_cases(1_000_000, 1)
    quality = partial(_log_loss, test)
    return Race(
        Entry(partial(chances, db, test), quality),
        {
            name: Entry(partial(_peer_chances, each, test), quality)
            for name, each in pipelines.items()
        },
        "log loss",
    )


@job("Logistic regression: train on 1M cases", 3)
def _train_logistic() -> Race:
    frame = mixed_cases(1_000_000)
    peers = {
        f"LogisticRegression, {solver}, {'sparse' if sparse else 'dense'}": partial(
            _logistic, frame, solver, sparse
        )
        for solver in ("lbfgs", "newton-cholesky")
        for sparse in (False, True)
    }
    return _training(frame, mixed_cases(200_000, 1), LOGISTIC, **peers)


@job("Logistic regression: predict 1M cases", 2)
def _predict_logistic() -> Race:
    frame = mixed_cases(100_000)
    peers = {
        "LogisticRegression, dense": _logistic(frame, "lbfgs", sparse=False),
        "LogisticRegression, sparse": _logistic(frame, "lbfgs", sparse=True),
    }
    return _predicting(_train(frame, LOGISTIC), **peers)


@job("Neural network: train on 100,000 cases", 2)
def _train_network() -> Race:
    frame, test = mixed_cases(100_000), mixed_cases(200_000, 1)
    return _training(frame, test, NETWORK, MLPClassifier=partial(_perceptron, frame))


@job("Neural network: predict 1M cases", 2)
def _predict_network() -> Race:
    frame = mixed_cases(100_000)
    return _predicting(_train(frame, NETWORK), MLPClassifier=_perceptron(frame))
