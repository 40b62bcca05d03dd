"""One case at a time, as named raw values, against scikit-learn's quickest way to take those."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

import dmxlite
from benchmarks.races import Entry, Race, job
from benchmarks.supervised import BAYES, LINEAR, LOGISTIC, NETWORK, TREE, Learner, leaf_count
from benchmarks.synthetic import mixed_cases

CALLS = 500
Case = dict[Any, Any]


def with_parameters(db: dmxlite.Connection, item: str, cases: list[Case]) -> list[Any]:
    query = _query(item, ", ".join(f"@{name} AS {name}" for name in cases[0]))
    return [db.execute(query, case).fetchall()[0][0] for case in cases]


def _with_literals(db: dmxlite.Connection, item: str, cases: list[Case]) -> list[Any]:
    rows = (", ".join(f"{value!r} AS {name}" for name, value in case.items()) for case in cases)
    return [db.execute(_query(item, row)).fetchall()[0][0] for row in rows]


def _query(item: str, values: str) -> str:
    return f"SELECT {item} FROM M NATURAL PREDICTION JOIN (SELECT {values}) AS t"


def from_dicts(estimator: Any, inputs: pd.DataFrame, target: Any = None) -> Any:
    """DictVectorizer is ten times quicker on one case than a frame and a ColumnTransformer."""
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.pipeline import make_pipeline

    pipeline = make_pipeline(DictVectorizer(sparse=False), estimator)
    return pipeline.fit(inputs.to_dict("records"), target)


def _estimator(learner: Learner, db: dmxlite.Connection) -> Any:
    from sklearn import linear_model, naive_bayes, neural_network, tree

    if learner is TREE:
        return tree.DecisionTreeClassifier(max_leaf_nodes=leaf_count(db), random_state=0)
    return {
        BAYES: naive_bayes.MultinomialNB(),
        LINEAR: linear_model.LinearRegression(),
        LOGISTIC: linear_model.LogisticRegression(),
        NETWORK: neural_network.MLPClassifier(early_stopping=True, random_state=0),
    }[learner]


def _race(learner: Learner, ask: Callable[..., list[Any]]) -> Race:
    frame, test = mixed_cases(20_000, 0, False), mixed_cases(CALLS, 1, False)
    db, cases = learner.train(learner.cases(frame)), learner.inputs(test).to_dict("records")
    pipeline = from_dicts(_estimator(learner, db), learner.inputs(frame), frame[learner.target])

    def peer() -> list[float]:
        if learner is LINEAR:
            return [pipeline.predict([case])[0] for case in cases]
        return [pipeline.predict_proba([case])[0, 1] for case in cases]

    loss = partial(learner.loss, test)
    ours = Entry(partial(ask, db, learner.item, cases), loss)
    return Race(ours, {"scikit-learn pipeline": Entry(peer, loss)}, learner.measure, CALLS)


for _learner in TREE, BAYES, LINEAR, LOGISTIC, NETWORK:
    job(f"{_learner.name}: singleton")(partial(_race, _learner, with_parameters))
job("Tree: singleton with fresh literals")(partial(_race, TREE, _with_literals))
