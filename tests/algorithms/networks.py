"""Training and reading networks through DMX, and scikit-learn's counterparts."""

import numpy as np
import pandas as pd

import dmxlite

NETWORK, LOGISTIC = "Microsoft_Neural_Network", "Microsoft_Logistic_Regression"
JOIN = "FROM M NATURAL PREDICTION JOIN @rows AS t"
EVERY_CASE = {"HOLDOUT_PERCENTAGE": 0, "SAMPLE_SIZE": 0}


def declared(name, values):
    if pd.api.types.is_float_dtype(values):
        return f"[{name}] DOUBLE CONTINUOUS"
    return f"[{name}] {'LONG' if pd.api.types.is_integer_dtype(values) else 'TEXT'} DISCRETE"


def train(algorithm, frame, usage=None, **parameters):
    """Model M of all the frame's columns, by default predicting y. Gives the connection."""
    return train_with_notices(algorithm, frame, usage, **parameters)[0]


def train_with_notices(algorithm, frame, usage=None, **parameters):
    usage = usage or {"y": "PREDICT"}
    columns = ", ".join(f"{declared(name, frame[name])} {usage.get(name, '')}" for name in frame)
    names = ", ".join(f"[{name}]" for name in frame)
    rows = frame.reset_index(drop=True).reset_index(names="Id")
    return train_on(algorithm, columns, names, rows, **parameters)


def train_on(algorithm, columns, names, rows, **parameters):
    settings = ", ".join(f"{name} = {value}" for name, value in parameters.items())
    db = dmxlite.connect()
    db.execute(
        f"CREATE MINING MODEL M (Id LONG KEY, {columns}) USING {algorithm} "
        + (f"({settings})" if settings else "")
    )
    return db, db.execute(f"INSERT INTO M (Id, {names}) @rows", {"rows": rows}).notices


def ask(db, items, frame):
    return db.execute(f"SELECT {items} {JOIN}", {"rows": frame}).to_pandas().to_numpy()


def chances(db, frame, states, target="y"):
    """[case, state]"""
    items = (f"PredictProbability({target}, {state!r}) AS p{at}" for at, state in enumerate(states))
    return ask(db, ", ".join(items), frame)


def smoothed(posterior, case_count):
    """What a model fitted on that many cases reports. Missing is one more state."""
    return (posterior * case_count + 1) / (case_count + posterior.shape[1] + 1)


def nodes_of(db, kind=None):
    nodes = db.execute("SELECT * FROM M.CONTENT").to_arrow().to_pylist()
    return [node for node in nodes if kind in (None, node["NODE_TYPE"])]


def weights_of(node):
    """By the id of the node that each comes from; the bias is under ''."""
    rows = node["NODE_DISTRIBUTION"]
    return {
        row["ATTRIBUTE_NAME"]: float(row["ATTRIBUTE_VALUE"])
        for row in rows
        if row["VALUETYPE"] == 7
    }


def synthetic_cases(count, seed=0, classes=2):
    """Two discrete and two continuous inputs, on which `y` depends linearly."""
    random = np.random.default_rng(seed)
    colour, shape = random.integers(0, 4, count), random.integers(0, 2, count)
    size, age = random.normal(size=(2, count))
    score = (colour - 1.5) * 0.6 + shape - 0.5 + size - age / 2
    scores = score[:, None] * np.linspace(0, 1, classes) + random.gumbel(size=(count, classes))
    return pd.DataFrame(
        {
            "Colour": np.array(["blue", "green", "grey", "red"])[colour],
            "Shape": np.array(["flat", "round"])[shape],
            "Size": size * 1000 + 50,
            "Age": age / 100 + 3,
            "y": scores.argmax(axis=1),
        }
    )


def peer(estimator, frame):
    """Fitted on one-hot states and z-scores, with a missing number at its mean."""
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    inputs = frame.drop(columns="y")
    numbers = list(inputs.select_dtypes(float))
    encoder = make_column_transformer(
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            [name for name in inputs if name not in numbers],
        ),
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
    )
    return make_pipeline(encoder, estimator).fit(inputs, frame["y"])
