"""One small model of any algorithm, whose target follows from its input `x`."""

import numpy as np
import pandas as pd
import pytest

import dmxlite
from dmxlite.algorithms.registry import ALGORITHMS
from dmxlite.cases.schema import ContentType
from dmxlite.engine.binder.functions import scores_cases

JOIN = "FROM M NATURAL PREDICTION JOIN @rows AS t"


def for_algorithms(wanted=lambda algorithm: True):
    chosen = [each for each in ALGORITHMS if scores_cases(each) and wanted(each)]
    return pytest.mark.parametrize("algorithm", chosen, ids=lambda each: each.name)


def takes_states(algorithm):
    return ContentType.DISCRETE in algorithm.content_types


def content(algorithm):
    return "DISCRETE" if takes_states(algorithm) else "CONTINUOUS"


def using(algorithm, **wishes):
    """With those of the parameters that the algorithm has. Few trees are quicker, and will do."""
    declared = algorithm.parameters.declared()
    wishes = {"TREE_COUNT": 10, "LEARNING_RATE": 0.5, "EFFORT": 1, **wishes}
    settings = ", ".join(f"{name} = {value}" for name, value in wishes.items() if name in declared)
    return f"USING {algorithm.name}" + f" ({settings})" * bool(settings)


def cases(count=200):
    """Sorted by class, with keys in the same order."""
    x = np.arange(count) * 2 // count
    return pd.DataFrame({"Id": np.arange(count), "x": x, "y": 10 + 10 * x})


def load(db, frame):
    return db.execute(f"INSERT OR REPLACE INTO M ({', '.join(frame)}) @rows", {"rows": frame})


def trained(algorithm, frame, more="", holdout="", db=None, **wishes):
    """The connection, and the notices of training."""
    db, kind = db or dmxlite.connect(), content(algorithm)
    db.execute(
        f"CREATE MINING MODEL M (Id LONG KEY, x LONG {kind}, y LONG {kind} PREDICT {more}) "
        f"{using(algorithm, **wishes)} {holdout}"
    )
    return db, load(db, frame).notices


def predicted(db, items="y", **inputs):
    return db.execute(f"SELECT {items} {JOIN}", {"rows": pd.DataFrame(inputs)}).fetchall()
