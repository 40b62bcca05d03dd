"""Gradient_Boosted_Trees and Random_Forest against scikit-learn and LightGBM."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.peers import Coder, Predict, categories
from benchmarks.races import Entry, Race, job
from benchmarks.singletons import CALLS, with_parameters
from benchmarks.synthetic import DISCRETE, INPUTS, chances, log_loss, mixed_cases, trained
from dmxlite.runtime.threads import thread_count

BOOSTED, FOREST = "Gradient_Boosted_Trees", "Random_Forest"
_BOOSTING = "HistGradientBoosting"


def _hist_boosting(inputs: Any, answers: pd.Series) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier

    discrete = list(range(len(DISCRETE)))
    booster = HistGradientBoostingClassifier(categorical_features=discrete, random_state=0)
    return booster.fit(inputs, answers)


def _random_forest(inputs: Any, answers: pd.Series) -> Any:
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(min_samples_leaf=3, n_jobs=thread_count(), random_state=0)
    return forest.fit(inputs, answers)


def _scikit(using: str, frame: pd.DataFrame) -> Predict:
    coder, learn = Coder(), _hist_boosting if using == BOOSTED else _random_forest
    fitted = learn(coder.ordinal(frame[INPUTS]), frame["y"])
    return lambda cases: fitted.predict_proba(coder.ordinal(cases[INPUTS]))[:, 1]


def _lightgbm(inputs: Any, answers: pd.Series, **options: Any) -> Any:
    """Its defaults grow as many trees and leaves as ours do."""
    import lightgbm

    settings = {"objective": "binary", "num_threads": thread_count(), "verbose": -1}
    return lightgbm.train(settings, lightgbm.Dataset(inputs, answers, **options))


def _ours(using: str, frame: pd.DataFrame) -> Any:
    return trained(frame[["id", *INPUTS, "y"]], using)


def _peer_name(using: str) -> str:
    return _BOOSTING if using == BOOSTED else "RandomForestClassifier"


def _training(using: str, count: int) -> Race:
    """The peer is the library that does our training too."""
    frame, test = mixed_cases(count), mixed_cases(50_000, 1)
    ours = Entry(partial(_ours, using, frame), lambda db: log_loss(test, chances(db, test)))
    peer = Entry(partial(_scikit, using, frame), lambda predict: log_loss(test, predict(test)))
    return Race(ours, {_peer_name(using): peer}, "log loss")


def _predicting(using: str, count: int) -> Race:
    frame, test = mixed_cases(20_000), mixed_cases(count, 1)
    loss = partial(log_loss, test)
    peers = {_peer_name(using): Entry(partial(_scikit(using, frame), test), loss)}
    if using == BOOSTED:
        booster = _lightgbm(categories(frame[INPUTS]), frame["y"])
        predict = partial(booster.predict, num_threads=thread_count())
        peers["LightGBM"] = Entry(lambda: predict(test[INPUTS]), loss)
    return Race(Entry(partial(chances, _ours(using, frame), test), loss), peers, "log loss")


def _singletons() -> Race:
    """Each side is given a dict of raw values by name, and all that it does with it is timed.

    The peers' quickest way is a NumPy row, coded by dicts. A frame of one row is far slower.
    """
    frame, test = mixed_cases(20_000, 0, False), mixed_cases(CALLS // 2, 1, False)
    db, cases = _ours(BOOSTED, frame), test[INPUTS].to_dict("records")
    codes = {name: {s: at for at, s in enumerate(sorted(set(frame[name])))} for name in DISCRETE}

    def coded(*rows: dict[Any, Any]) -> Any:
        return np.array(
            [[codes[k][row[k]] if k in codes else row[k] for k in INPUTS] for row in rows]
        )

    inputs = coded(*frame[INPUTS].to_dict("records"))
    hist = _hist_boosting(inputs, frame["y"])
    light = _lightgbm(inputs, frame["y"], categorical_feature=list(range(len(DISCRETE))))
    loss = partial(log_loss, test)
    peers = {
        f"{_BOOSTING}, dict to NumPy row": Entry(
            lambda: [hist.predict_proba(coded(case))[0, 1] for case in cases], loss
        ),
        "LightGBM, dict to NumPy row": Entry(
            lambda: [light.predict(coded(case), num_threads=1)[0] for case in cases], loss
        ),
    }
    ours = Entry(partial(with_parameters, db, "PredictProbability(y, 1)", cases), loss)
    return Race(ours, peers, "log loss", len(cases))


job("Boosted trees: train on 20,000 cases")(partial(_training, BOOSTED, 20_000))
job("Boosted trees: train on 200,000 cases")(partial(_training, BOOSTED, 200_000))
job("Boosted trees: predict 200,000 cases")(partial(_predicting, BOOSTED, 200_000))
job("Boosted trees: singleton")(_singletons)
job("Random forest: train on 20,000 cases")(partial(_training, FOREST, 20_000))
job("Random forest: predict 100,000 cases")(partial(_predicting, FOREST, 100_000))
