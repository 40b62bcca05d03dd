"""The five algorithms that learn a target, trained and predicting on every size and shape."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import dmxlite
from benchmarks import peers, shapes
from benchmarks.races import Entry, Race, job
from benchmarks.shapes import Shape, continuous_inputs, discrete_inputs
from benchmarks.synthetic import CONTINUOUS, log_loss, predicted, trained

# As the peers do, the models use every input, every state and every case.
_ALL_INPUTS = "MAXIMUM_INPUT_ATTRIBUTES = 0"
_EVERYTHING = f"{_ALL_INPUTS}, MAXIMUM_STATES = 0"
_REGRESSORS = ", ".join(f"[{name}]" for name in CONTINUOUS)
_CUTS = (-np.inf, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, np.inf)
_MOST_CASES_BEFORE_PREDICTING = 100_000
_MOST_TEST_CASES = 100_000


def _all_inputs(frame: pd.DataFrame) -> pd.DataFrame:
    return frame[discrete_inputs(frame) + continuous_inputs(frame)]


@dataclass(frozen=True)
class Learner:
    name: str
    using: str
    # Given our trained model, the shape and whether training is what is timed.
    peers: Callable[[dmxlite.Connection, Shape, bool], dict[str, peers.Learn]]
    shapes: tuple[Shape, ...]
    inputs: Callable[[pd.DataFrame], pd.DataFrame] = _all_inputs
    target: str = "y"

    @property
    def measure(self) -> str:
        return "log loss" if self.target == "y" else "RMSE"

    @property
    def item(self) -> str:
        return "PredictProbability(y, 1)" if self.target == "y" else self.target

    def cases(self, frame: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([frame["id"], self.inputs(frame), frame[self.target]], axis="columns")

    def train(self, cases: pd.DataFrame) -> dmxlite.Connection:
        return trained(cases, self.using, self.target)

    def predict(self, db: dmxlite.Connection, inputs: pd.DataFrame) -> pd.Series:
        return predicted(db, f"{self.item} AS p", inputs)["p"]

    def loss(self, test: pd.DataFrame, estimates: Any) -> float:
        if self.target == "y":
            return log_loss(test, estimates)
        return float(np.sqrt(np.mean((test[self.target] - estimates) ** 2)))


def leaf_count(db: dmxlite.Connection) -> int:
    return len(db.execute("SELECT NODE_TYPE FROM M.CONTENT WHERE NODE_TYPE = 4").fetchall())


def _tree_peers(db: dmxlite.Connection, shape: Shape, training: bool) -> dict[str, peers.Learn]:
    """Each grows as many leaves as ours. scikit-learn trains 20 times slower on large data."""
    leaves = leaf_count(db)
    found = {"LightGBM": peers.lightgbm_tree(leaves), "XGBoost": peers.xgboost_tree(leaves)}
    if training:
        found["LightGBM, by rows"] = peers.lightgbm_tree(leaves, by_rows=True)
    if shape.count <= 1000 or not training:
        found["DecisionTreeClassifier"] = peers.scikit_tree(leaves)
    return found


def _logistic_peers(_: object, shape: Shape, __: bool) -> dict[str, peers.Learn]:
    """A dense matrix, or a Newton step, is hopeless with thousands of columns."""
    found = {"LogisticRegression, sparse": peers.scikit_logistic("lbfgs", is_sparse=True)}
    if shape not in (shapes.WIDE, shapes.MANY_STATES):
        found["glum"] = peers.glum_logistic
        found["LogisticRegression, Newton"] = peers.scikit_logistic("newton-cholesky", False)
    return found


def _as_ranges(frame: pd.DataFrame) -> pd.DataFrame:
    """Naive Bayes takes only states, so the continuous inputs are cut into ranges."""
    kind, labels = frame["d0"].dtype, [f"to {cut}" for cut in _CUTS[1:]]
    ranges = {
        f"d{name}": pd.cut(frame[name], _CUTS, labels=labels).astype(kind.name)
        for name in continuous_inputs(frame)
    }
    return pd.concat([frame[discrete_inputs(frame)], pd.DataFrame(ranges)], axis="columns")


_NUMERIC = (*shapes.SIZES, shapes.WIDE, shapes.HALF_MISSING)
_MIXED = (*_NUMERIC, shapes.MANY_STATES, shapes.OBJECTS)
TREE = Learner(
    "Tree", f"Microsoft_Decision_Trees ({_ALL_INPUTS})", _tree_peers, (*_MIXED, shapes.STRINGS)
)
BAYES = Learner(
    "Naive Bayes",
    f"Microsoft_Naive_Bayes ({_EVERYTHING}, MINIMUM_DEPENDENCY_PROBABILITY = 0)",
    lambda *_: {"CategoricalNB": peers.categorical_bayes},
    _MIXED,
    _as_ranges,
)
LINEAR = Learner(
    "Linear regression",
    f"Microsoft_Linear_Regression ({_ALL_INPUTS}, FORCE_REGRESSOR = '{_REGRESSORS}')",
    lambda *_: {"Ridge": peers.least_squares},
    _NUMERIC,
    lambda frame: frame[continuous_inputs(frame)],
    "z",
)
LOGISTIC = Learner(
    "Logistic regression",
    f"Microsoft_Logistic_Regression ({_EVERYTHING}, SAMPLE_SIZE = 0, HOLDOUT_PERCENTAGE = 0)",
    _logistic_peers,
    _MIXED,
)
NETWORK = Learner(
    "Neural network",
    f"Microsoft_Neural_Network ({_EVERYTHING}, SAMPLE_SIZE = 0, HOLDOUT_PERCENTAGE = 10)",
    lambda *_: {"MLPClassifier": peers.perceptron()},
    _NUMERIC,
)
LEARNERS = (TREE, BAYES, LINEAR, LOGISTIC, NETWORK)


def _training(learner: Learner, shape: Shape) -> Race:
    cases = learner.cases(shape.make(shape.count, 0))
    test = shape.make(min(_MOST_TEST_CASES, max(shape.count, 20_000)), 1)
    inputs, target = cases.drop(columns=["id", learner.target]), cases[learner.target]
    asked, loss = learner.inputs(test), partial(learner.loss, test)
    ours = Entry(partial(learner.train, cases), lambda db: loss(learner.predict(db, asked)))
    others = {
        name: Entry(partial(learn, inputs, target), lambda predict: loss(predict(asked)))
        for name, learn in learner.peers(ours.run(), shape, True).items()
    }
    return Race(ours, others, learner.measure, given=[cases])


def _predicting(learner: Learner, shape: Shape) -> Race:
    cases = learner.cases(shape.make(min(shape.count, _MOST_CASES_BEFORE_PREDICTING), 0))
    db, test = learner.train(cases), shape.make(shape.count, 1)
    inputs, target = cases.drop(columns=["id", learner.target]), cases[learner.target]
    asked, loss = learner.inputs(test), partial(learner.loss, test)
    others = {
        name: Entry(partial(learn(inputs, target), asked), loss)
        for name, learn in learner.peers(db, shape, False).items()
    }
    ours = Entry(partial(learner.predict, db, asked), loss)
    return Race(ours, others, learner.measure, given=[asked])


for _learner in LEARNERS:
    for _verb, _race in ("train on", _training), ("predict", _predicting):
        for _shape in _learner.shapes:
            job(f"{_learner.name}: {_verb} {_shape}")(partial(_race, _learner, _shape))
