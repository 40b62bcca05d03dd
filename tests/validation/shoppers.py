"""Synthetic shoppers with baskets, and ways to ask about them."""

import numpy as np
import pandas as pd

import dmxlite

GOODS = ["bread", "eggs", "jam", "milk", "tea"]
TREES = "Microsoft_Decision_Trees"


def shoppers(count, seed=0):
    """Noise tells nothing. Milk goes with bread, and jam with buying."""
    random = np.random.default_rng(seed)
    area, income, age = random.integers(0, 4, count), *random.normal(size=(2, count))
    held = random.random((count, len(GOODS))) < 0.35
    held[:, 3] = random.random(count) < 0.15 + 0.7 * held[:, 0]
    amounts = random.integers(1, 9, held.shape).astype(float)
    keenness = np.array([-2, -0.7, 0.7, 2])[area] + income * (1 + (age > 0)) + 2 * held[:, 2] - 0.7
    keenness += random.logistic(size=count) / 2
    spend = np.where(area > 1, 20 + 5 * income, 3 * age - income) + 2 * area
    return pd.DataFrame(
        {
            "Id": np.arange(count),
            "Area": np.array(["east", "north", "south", "west"])[area],
            "Income": np.where(random.random(count) < 0.1, np.nan, income),
            "Age": age,
            "Band": age,
            "Noise": random.integers(0, 3, count),
            "Buys": np.where(keenness > 0, "yes", "no"),
            "Tier": np.array(["basic", "silver", "gold"])[np.digitize(keenness, [-1, 1.5])],
            "Spend": spend + held[:, 4] * amounts[:, 4] + random.normal(size=count),
            "Basket": [
                [{"Good": GOODS[at], "Amount": amounts[case, at]} for at in np.flatnonzero(row)]
                for case, row in enumerate(held)
            ],
        }
    )


def shop(frame, db=None, **models):
    db = db or dmxlite.connect()
    db.execute(
        """CREATE MINING STRUCTURE S (Id LONG KEY, Area TEXT DISCRETE, Income DOUBLE CONTINUOUS,
        Age DOUBLE CONTINUOUS, Band DOUBLE DISCRETIZED(EQUAL_AREAS, 3), Noise LONG DISCRETE,
        Buys TEXT DISCRETE, Tier TEXT DISCRETE, Spend DOUBLE CONTINUOUS,
        Basket TABLE (Good TEXT KEY, Amount DOUBLE CONTINUOUS))
        WITH HOLDOUT (20 PERCENT) VALIDATION (10 PERCENT) REPEATABLE(1)"""
    )
    columns = ", ".join(frame.columns)
    db.execute(f"INSERT INTO MINING STRUCTURE S ({columns} (Good, Amount)) @rows", {"rows": frame})
    for name, definition in models.items():
        add(db, name, definition)
    return db


def add(db, name, definition):
    db.execute(f"ALTER MINING STRUCTURE S ADD MINING MODEL {name} (Id, {definition}")
    db.execute(f"INSERT INTO MINING MODEL {name}")


def part(db, frame, test):
    """The rows of the cases that pass a test such as IsTestCase()."""
    keys = db.execute(f"SELECT Id FROM S.CASES WHERE {test}").to_pandas().Id
    return frame[frame.Id.isin(keys)].reset_index(drop=True)


def ask(db, model, items, frame):
    query = f"SELECT {items} FROM {model} NATURAL PREDICTION JOIN @rows AS t"
    return db.execute(query, {"rows": frame}).fetchall()


def explained(db, model, target, frame, state=None):
    """The baselines, and the contributions with a column for each attribute."""
    state = "" if state is None else f", '{state}'"
    items = f"ExplanationBaseline({target}{state}), PredictExplanation({target}, 0{state})"
    baselines, tables = zip(*ask(db, model, items, frame), strict=True)
    rows = [{row["Attribute"]: row["Contribution"] for row in table} for table in tables]
    return np.array(baselines), pd.DataFrame(rows).fillna(0)
