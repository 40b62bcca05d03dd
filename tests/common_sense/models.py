"""Any algorithm's model of a problem, made by what the algorithm declares that it takes."""

from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dmxlite
from dmxlite.algorithms.estimators.declaration import REGISTERED
from dmxlite.algorithms.registry import ALGORITHMS, find_algorithm
from dmxlite.cases.schema import ContentType
from dmxlite.engine.binder.functions import scores_cases
from tests.common_sense.problems import CLASSES, NUMBER, Problem

ADDED = "Added_Estimator"
ALGORITHM_NAMES = [*(each.name for each in ALGORITHMS if scores_cases(each)), ADDED]
# Whoever chooses these expects a formula to go on beyond the data.
EXTRAPOLATING = {"Microsoft_Linear_Regression", ADDED}

# Its default effort is tried on every real table through the suggestion.
QUICKER = {"Automatic": "Automatic (EFFORT = 1)"}


@contextmanager
def added_estimator():
    estimators = LogisticRegression(C=0.05, max_iter=500), Ridge(alpha=30)
    dmxlite.register_algorithm(ADDED, *(make_pipeline(StandardScaler(), it) for it in estimators))
    yield
    del REGISTERED[ADDED.lower()]


def takes(algorithm, content):
    return algorithm == ADDED or content in find_algorithm(algorithm).content_types


def predicts(algorithm, kind):
    return takes(algorithm, ContentType.DISCRETE if kind == CLASSES else ContentType.CONTINUOUS)


def each_algorithm(kinds=(CLASSES, NUMBER)):
    """Parametrize by every algorithm, with each kind of target that it can predict."""
    pairs = [(name, kind) for name in ALGORITHM_NAMES for kind in kinds if predicts(name, kind)]
    return pytest.mark.parametrize(("algorithm", "kind"), pairs)


def _declared(values, algorithm):
    """None if the algorithm cannot take the column."""
    is_date = pd.api.types.is_datetime64_any_dtype(values)
    if not is_date and not pd.api.types.is_numeric_dtype(values):
        return "TEXT DISCRETE" if takes(algorithm, ContentType.DISCRETE) else None
    content = "CONTINUOUS" if takes(algorithm, ContentType.CONTINUOUS) else "DISCRETIZED"
    return f"{'DATE' if is_date else 'DOUBLE'} {content}"


@dataclass
class Trained:
    """The model M, with default parameters."""

    algorithm: str
    problem: Problem

    @cached_property
    def db(self):
        train = self.problem.train
        declared = {name: _declared(train[name], self.algorithm) for name in train}
        declared |= {"Id": "LONG KEY", "y": f"{declared['y']} PREDICT"}
        used = [name for name in declared if declared[name]]
        db = dmxlite.connect()
        db.executescript(
            f"""CREATE MINING MODEL M ({", ".join(f"[{name}] {declared[name]}" for name in used)})
              USING {QUICKER.get(self.algorithm, self.algorithm)};
            INSERT INTO M ({", ".join(f"[{name}]" for name in used)}) @rows""",
            {"rows": train[used]},
        )
        return db

    def ask(self, items, cases):
        query = f"SELECT {items} FROM M NATURAL PREDICTION JOIN @rows AS t"
        return self.db.execute(query, {"rows": cases.drop(columns="y")}).to_pandas()

    def outcome(self, cases):
        """The estimate, or the chance of `yes`."""
        item = "PredictProbability(y, 'yes')" if self.problem.has_classes else "y"
        return self.ask(item, cases).iloc[:, 0].to_numpy()

    @cached_property
    def losses(self):
        """Each held-out case's squared error, or its log loss given that its target is known."""
        test = self.problem.test
        if not self.problem.has_classes:
            return (self.outcome(test) - test["y"].to_numpy()) ** 2
        states = sorted(self.problem.train["y"].dropna().unique())
        items = ", ".join(f"PredictProbability(y, '{state}') AS [{state}]" for state in states)
        chances = self.ask(items, test).to_numpy()
        actual = chances[np.arange(len(test)), np.searchsorted(states, test["y"].to_numpy())]
        return -np.log(actual / chances.sum(axis=1))

    def measures(self):
        """As the product itself scores the held-out cases."""
        call = "CALL SystemGetAccuracyResults(M, @rows, 'y')"
        rows = self.db.execute(call, {"rows": self.problem.test}).to_pandas()
        return dict(zip(rows["Measure"], rows["Value"], strict=True))


def guessing_losses(problem):
    """Of the training cases' shares, or their mean."""
    known, actual = problem.train["y"].dropna(), problem.test["y"]
    if problem.has_classes:
        return -np.log(actual.map(known.value_counts(normalize=True)).to_numpy(dtype=float))
    return (actual.to_numpy() - known.mean()) ** 2
