"""Synthetic mixtures, and short ways to train and read a clustering model."""

import numpy as np
import pandas as pd

import dmxlite

JOIN = "FROM M NATURAL PREDICTION JOIN @rows AS t"
EM, K_MEANS = 2, 4


def blobs(count, clusters=4, width=3, seed=0, spread=6.0):
    """Normal clusters of unequal sizes and shapes, and each case's cluster."""
    population, random = np.random.default_rng(clusters), np.random.default_rng(seed)
    centres = population.normal(size=(clusters, width)) * spread
    deviations = population.uniform(0.6, 1.4, (clusters, width))
    sizes = np.linspace(2, 1, clusters)
    kinds = random.choice(clusters, count, p=sizes / sizes.sum())
    values = centres[kinds] + deviations[kinds] * random.normal(size=(count, width))
    return pd.DataFrame(values).add_prefix("x"), kinds


def answers(count, clusters=4, width=12, seed=0):
    """Discrete columns, each of which has its cluster's favourite state seven times in ten."""
    favourites = np.random.default_rng(clusters).integers(0, 5, (clusters, width))
    random = np.random.default_rng(seed)
    kinds = random.integers(0, clusters, count)
    typical = random.random((count, width)) < 0.7
    states = np.where(typical, favourites[kinds], random.integers(0, 5, (count, width)))
    return pd.DataFrame(np.array(list("abcde"))[states]).add_prefix("q"), kinds


def baskets(count, clusters=4, own=15, seed=0):
    """A nested table. Each cluster has `own` items that it buys far more often than the others."""
    random = np.random.default_rng(seed)
    kinds = random.integers(0, clusters, count)
    chances = np.where(np.arange(clusters * own) // own == kinds[:, None], 0.4, 0.02)
    held = random.random(chances.shape) < chances
    rows = [[{"Item": f"i{item:02}"} for item in np.flatnonzero(row)] for row in held]
    return pd.DataFrame({"Basket": rows}), kinds


def train(frame, declared=None, **parameters):
    """Model M of all the frame's columns. `declared` overrides their definitions by name."""
    definitions = {name: _definition(frame[name]) for name in frame} | (declared or {})
    columns = "".join(f", {name} {definition}" for name, definition in definitions.items())
    given = ", ".join(f"{name.upper()} = {value}" for name, value in parameters.items())
    bound = "".join(
        f", {name} (Item{', Quantity' * ('Quantity' in text)})" if "TABLE" in text else f", {name}"
        for name, text in definitions.items()
    )
    db = dmxlite.connect()
    db.execute(
        f"CREATE MINING MODEL M (Id LONG KEY{columns}) "
        f"USING Microsoft_Clustering {given and f'({given})'} WITH DRILLTHROUGH"
    )
    rows = frame.assign(Id=np.arange(len(frame)))[["Id", *definitions]]
    db.training_notices = db.execute(f"INSERT INTO M (Id{bound}) @rows", {"rows": rows}).notices
    return db


def _definition(values):
    if values.name == "Basket":
        return "TABLE (Item TEXT KEY)"
    return "DOUBLE CONTINUOUS" if pd.api.types.is_numeric_dtype(values) else "TEXT DISCRETE"


def ask(db, expression, frame):
    return db.execute(f"SELECT {expression} {JOIN}", {"rows": frame}).to_pandas().iloc[:, 0]


def log_likelihoods(db, frame):
    return np.log(ask(db, "PredictCaseLikelihood(NONNORMALIZED)", frame).to_numpy())


def memberships(db, frame):
    """[case, cluster]."""
    captions = [f"'Cluster {number + 1}'" for number in range(len(supports(db)))]
    items = ", ".join(f"ClusterProbability({caption})" for caption in captions)
    return db.execute(f"SELECT {items} {JOIN}", {"rows": frame}).to_pandas().to_numpy()


def content(db):
    return db.execute("SELECT * FROM M.CONTENT").fetchall()


def cluster_column(db, name):
    return [row[0] for row in db.execute(f"SELECT {name} FROM M.CONTENT WHERE NODE_TYPE = 5")]


def supports(db):
    return np.array(cluster_column(db, "NODE_SUPPORT"))


def figures(db, column, attribute=None, value=None):
    """[cluster, row] of NODE_DISTRIBUTION: its continuous rows, or those of an attribute."""

    def wanted(row):
        if attribute is None:
            return row["VALUETYPE"] == 3
        return row["ATTRIBUTE_NAME"] == attribute and value in (None, row["ATTRIBUTE_VALUE"])

    distributions = cluster_column(db, "NODE_DISTRIBUTION")
    return np.array([[float(row[column]) for row in rows if wanted(row)] for rows in distributions])


def squared_distances(db, frame, scales=1):
    """[case, cluster], from the means in the content."""
    gaps = (frame.to_numpy()[:, None] - figures(db, "ATTRIBUTE_VALUE")) / scales
    return (gaps**2).sum(axis=2)


def agreement(db, frame, kinds):
    """The share of cases that are in the right cluster, if each kind has one of its own."""
    table = pd.crosstab(kinds, ask(db, "Cluster()", frame).to_numpy()).to_numpy()
    assert len(set(table.argmax(axis=1))) == len(table)
    return table.max(axis=1).sum() / len(kinds)
