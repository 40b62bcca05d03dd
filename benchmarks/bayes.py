"""Microsoft_Naive_Bayes against scikit-learn's OrdinalEncoder and CategoricalNB."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import dmxlite
from benchmarks.races import Entry, Race, job
from benchmarks.synthetic import CONTINUOUS, INPUTS, chances, mixed_cases, trained

_CUTS = (-np.inf, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, np.inf)
_PEER = "OrdinalEncoder and CategoricalNB"


def _discrete_cases(seed: int, categorical: bool) -> pd.DataFrame:
    """1M cases whose twenty inputs are all text: the continuous ones are cut into ranges."""
    frame = mixed_cases(10**6, seed, categorical)[["id", *INPUTS, "y"]]
    for name in CONTINUOUS:
        ranges = pd.cut(frame[name], _CUTS, labels=[f"to {cut}" for cut in _CUTS[1:]])
        frame[name] = ranges if categorical else ranges.astype(str)
    return frame


def _train(frame: pd.DataFrame) -> dmxlite.Connection:
    return trained(frame, "Microsoft_Naive_Bayes")


def _train_peer(frame: pd.DataFrame) -> Any:
    from sklearn.naive_bayes import CategoricalNB
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OrdinalEncoder

    encoder = OrdinalEncoder(dtype=np.int64)
    return make_pipeline(encoder, CategoricalNB()).fit(frame[INPUTS], frame["y"])


def _peer_chances(pipeline: Any, frame: pd.DataFrame) -> Any:
    return pipeline.predict_proba(frame[INPUTS])[:, 1]


def _log_loss(test: pd.DataFrame, predicted: Any) -> float:
    return float(-np.log(np.where(test["y"] == 1, predicted, 1 - predicted)).mean())


def _training(categorical: bool) -> Race:
    frame, test = _discrete_cases(0, categorical), _discrete_cases(1, categorical).head(200_000)
    ours = Entry(partial(_train, frame), lambda db: _log_loss(test, chances(db, test)))
    peer = Entry(partial(_train_peer, frame), lambda fit: _log_loss(test, _peer_chances(fit, test)))
    return Race(ours, {_PEER: peer}, "log loss")


def _predicting(categorical: bool) -> Race:
    frame, test = _discrete_cases(0, categorical), _discrete_cases(1, categorical)
    ours = Entry(partial(chances, _train(frame), test), partial(_log_loss, test))
    peer = Entry(partial(_peer_chances, _train_peer(frame), test), partial(_log_loss, test))
    return Race(ours, {_PEER: peer}, "log loss")


job("Naive Bayes: train on 1M cases", 10)(partial(_training, True))
job("Naive Bayes: train on 1M cases, text as strings", 10)(partial(_training, False))
job("Naive Bayes: predict 1M cases", 2)(partial(_predicting, True))
job("Naive Bayes: predict 1M cases, text as strings", 2)(partial(_predicting, False))
