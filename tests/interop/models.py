"""Synthetic cases with awkward names and states, and a model of each kind that can be exported."""

from datetime import datetime, timedelta
from functools import cache

import numpy as np
import pyarrow as pa
import pytest

import dmxlite
from dmxlite.errors import bracket

PLACE = "Place \"x\" 'y' [z] <&>"
PLACES = ["O'Hare", 'Say "hi"', "Zürich", "İzmir", "ΟΔΟΣ", "pad", "pad ", "a\\", "", "<a&b>\r\n%s"]
LABELS = ["it's", 'a "B"', "c\\"]
ID = "Case Id"
COLUMNS = {
    ID: "LONG KEY",
    PLACE: "TEXT DISCRETE",
    "Cars": "LONG DISCRETE",
    "Rate": "DOUBLE DISCRETE",
    "Owner": "BOOLEAN DISCRETE",
    "Day": "DATE DISCRETE",
    "Band": "LONG DISCRETIZED",
    "Season": "DATE DISCRETIZED",
    "Word": "TEXT DISCRETIZED",
    "Note": "DOUBLE CONTINUOUS MODEL_EXISTENCE_ONLY",
    "Age": "LONG CONTINUOUS",
    "Income": "DOUBLE CONTINUOUS",
    "Joined": "DATE CONTINUOUS",
    "Label": "TEXT DISCRETE",
    "Patchy": "TEXT DISCRETE",
    "Bought": "BOOLEAN DISCRETE NOT NULL",
    "Spend": "DOUBLE CONTINUOUS",
    "Visits": "LONG CONTINUOUS",
    "Left": "DATE CONTINUOUS",
}
STATES = f"{bracket(PLACE)}, Cars, Rate, Owner, [Day], Band, Season, Note"
NUMBERS = "Age, Income, Joined"
ALL = f"{STATES}, {NUMBERS}"
TREES = "Microsoft_Decision_Trees (COMPLEXITY_PENALTY = 0.01, MINIMUM_SUPPORT = 3)"
BAYES = "Microsoft_Naive_Bayes (MINIMUM_DEPENDENCY_PROBABILITY = 0)"
LOGISTIC = "Microsoft_Logistic_Regression"
NETWORK = "Microsoft_Neural_Network (HIDDEN_NODE_RATIO = 1)"
BOOSTING = "Gradient_Boosted_Trees (TREE_COUNT = 18, MAXIMUM_LEAVES = 5)"
FOREST = "Random_Forest (TREE_COUNT = 2, MINIMUM_SUPPORT = 6)"
EM = "Microsoft_Clustering (CLUSTER_COUNT = 4, MODELLING_CARDINALITY = 1)"
K_MEANS = (
    "Microsoft_Clustering (CLUSTER_COUNT = 4, MODELLING_CARDINALITY = 1, CLUSTERING_METHOD = 4)"
)
# By name: inputs, targets and algorithm. Targets are PREDICT, so each is an input to the others.
MODELS = {
    "tree": (ALL, ["Label"], TREES),
    "tree_of_several": (NUMBERS, ["Patchy", "Bought", "Band", "Cars", "Day"], TREES),
    "regression_tree": (ALL, ["Spend", "Visits"], TREES),
    "stepped_tree": (STATES, ["Visits"], TREES),
    "bayes": (STATES, ["Label"], BAYES),
    "bayes_of_several": ("Owner, Note", ["Patchy", "Bought", "Band", PLACE], BAYES),
    "linear": (NUMBERS, ["Spend", "Visits"], "Microsoft_Linear_Regression"),
    "logistic": (ALL, ["Patchy", "Bought", "Spend"], LOGISTIC),
    "network": (ALL, ["Patchy", "Bought", "Spend"], NETWORK),
    "boosted": (ALL, ["Patchy", "Bought", "Visits"], BOOSTING),
    "forest": (ALL, ["Patchy", "Bought", "Spend"], FOREST),
    "clusters": (ALL, [], EM),
    "predicting_clusters": (ALL, ["Patchy", "Spend"], EM),
    "k_means": (ALL, [], K_MEANS),
    "predicting_k_means": (f"Cars, {NUMBERS}", ["Label", "Visits"], K_MEANS),
}
SQL_ONLY_MODELS = {
    "text_buckets": ("Word, Cars", ["Label"], BAYES),
    "date_estimate": (NUMBERS, ["Left"], "Microsoft_Linear_Regression"),
    "existence": ("Cars, Label", ["Note"], LOGISTIC),
}

# Both the training cases and the queried ones have a few of these.
WILD = {
    "Income": [999999.0, -9999.0],
    "Joined": [datetime(9999, 12, 31)],
    "Band": [999999],
    "Season": [datetime(1900, 1, 1)],
    "Visits": [-9999],
}


def days(numbers):
    return [datetime(1969, 6, 1) + timedelta(seconds=round(each * 86_400)) for each in numbers]


def synthetic_cases(count, seed, is_strange=False):
    """Strange cases have unseen states, other letter case and values far out of range."""
    random = np.random.default_rng(seed)
    place, cars = random.integers(len(PLACES), size=count), random.integers(4, size=count)
    age, income = random.integers(18, 80, count), random.normal(50, 15, count)
    band, joined = random.integers(100, size=count), random.integers(900, size=count) / 2
    owner, noted, day = random.random(count) < 0.5, random.random(count) < 0.5, age // 30
    word = random.integers(6, size=count)
    signal = place % 4 + cars + age / 20 + (income > 55) + owner + noted + band / 40 + joined / 200
    signal += word / 3 + random.normal(0, 0.3, count)
    label = np.array(LABELS)[np.digitize(signal, [8.5, 10.5])]
    spend = np.where(owner, 3 * income, 400 - age * cars) + joined / 9 + random.normal(0, 3, count)
    columns = {
        ID: np.arange(count).tolist(),
        PLACE: [PLACES[at] for at in place],
        "Cars": cars.tolist(),
        "Rate": (cars / 10 + owner).tolist(),
        "Owner": owner.tolist(),
        "Day": days(day * 200.25),
        "Band": band.tolist(),
        "Season": days(band * 3.5),
        "Word": [["ant", "Bee", "bee ", "cat", "Émeu", "ñu"][at] for at in word],
        "Note": [1.5 if each else None for each in noted],
        "Age": age.tolist(),
        "Income": income.tolist(),
        "Joined": days(joined),
        "Label": label.tolist(),
        "Patchy": [
            None if each > 11.5 else str(state) for each, state in zip(signal, label, strict=True)
        ],
        "Bought": (signal > 9.5).tolist(),
        "Spend": spend.tolist(),
        "Visits": (spend // 7).astype(int).tolist(),
        "Left": days(joined + age),
    }
    strange = {
        PLACE: ["Nowhere", "o'HARE", "ZÜRICH", "PAD ", "pad  ", " pad"],
        "Cars": [9, -1],
        "Rate": [0.25],
        "Day": days([5]),
        "Band": [-5, 10_000],
        "Word": ["", "BEE", "bee  ", "zebra", "ÉMEU"],
        "Age": [-400, 10**6],
        "Income": [1e5, -1e5, 0.0],
    }
    for name, values in columns.items():
        for at in np.flatnonzero(random.random(count) < 0.08) if name not in (ID, "Bought") else ():
            values[at] = None
        for value in strange.get(name, []) * 3 if is_strange else ():
            values[random.integers(1, count)] = value
        for row, value in enumerate(WILD.get(name, []) * 2, start=2 * len(name)):
            values[row] = value
        if is_strange and name != ID:
            values[0] = None
    return pa.table(columns)


QUERIED = synthetic_cases(250, seed=2, is_strange=True)


@cache
def trained_catalog():
    db = dmxlite.connect()
    declared = ", ".join(f"{bracket(name)} {kind}" for name, kind in COLUMNS.items())
    db.execute(f"CREATE MINING STRUCTURE S ({declared})")
    for name, (inputs, targets, algorithm) in (MODELS | SQL_ONLY_MODELS).items():
        predicted = "".join(f", {bracket(each)} PREDICT" for each in targets)
        columns = f"[{ID}], {inputs}{predicted}"
        db.execute(
            f"ALTER MINING STRUCTURE S ADD MINING MODEL {name} ({columns}) USING {algorithm}"
        )
    listed = ", ".join(map(bracket, COLUMNS))
    db.execute(f"INSERT INTO S ({listed}) @rows", {"rows": synthetic_cases(1500, seed=1)})
    db.execute("UPDATE clusters.CONTENT SET NODE_CAPTION = 'Tom''s' WHERE NODE_UNIQUE_NAME = '002'")
    return db


def subjects_of(name):
    """What a model predicts, as DMX asks for it and for its probability."""
    _, targets, algorithm = (MODELS | SQL_ONLY_MODELS)[name]
    subjects = {
        at: (f"Predict({bracket(at)})", f"PredictProbability({bracket(at)})") for at in targets
    }
    clusters = {"Cluster": ("Cluster()", "ClusterProbability()")}
    return subjects | (clusters if algorithm in (EM, K_MEANS) else {})


def predictions(db, model, items, cases=QUERIED):
    """A list for each item."""
    query = f"SELECT {', '.join(items)} FROM {model} NATURAL PREDICTION JOIN @rows AS t"
    return [column.to_pylist() for column in db.execute(query, {"rows": cases}).to_arrow().columns]


def assert_same(found, expected):
    if any(isinstance(each, float) for each in expected):
        expected = [
            None if at is None else pytest.approx(at, rel=1e-9, abs=1e-12) for at in expected
        ]
    assert list(found) == expected


def exported(db, model, path, form):
    db.execute(f"EXPORT MINING MODEL {model} TO @path FORMAT {form}", {"path": str(path)})
    return path.read_bytes().decode()
