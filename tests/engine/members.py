"""A synthetic club, and a structure of several models over it."""

import numpy as np
import pandas as pd

import dmxlite

INPUTS = ["Area", "Visits", "Income"]


def members(count, seed=0):
    random = np.random.default_rng(seed)
    area, visits = random.integers(0, 3, count), random.integers(0, 5, count)
    income = random.normal(size=count)
    keenness = area + visits + income + random.logistic(size=count)
    tiers = pd.Series(np.array(["basic", "silver", "gold"])[np.digitize(keenness, [2, 4])])
    return pd.DataFrame(
        {
            "Id": np.arange(count),
            "Area": np.array(["north", "south", "west"])[area],
            "Visits": visits,
            "Income": income,
            "Tier": tiers.where(random.random(count) > 0.05),
            "Spend": 10 + 3 * income + visits + random.normal(size=count),
        }
    )


MODELS = {
    "Tree": "Area, Visits, Income, Tier PREDICT) USING Microsoft_Decision_Trees",
    "Bayes": "Area, Visits, Tier PREDICT_ONLY) USING Microsoft_Naive_Bayes",
    "Northern": "Visits, Tier PREDICT) USING Microsoft_Decision_Trees WITH FILTER(Area = 'north')",
    "Line": "Income, Spend PREDICT) USING Microsoft_Linear_Regression",
    "Steps": "Visits, Spend PREDICT) USING Microsoft_Decision_Trees",
    "Halves": "Visits, Spend2 AS Band PREDICT) USING Microsoft_Naive_Bayes",
    "Fifths": "Income, Spend5 AS Band PREDICT) USING Microsoft_Decision_Trees",
}


def club(frame, models=MODELS):
    db = dmxlite.connect()
    db.execute(
        """CREATE MINING STRUCTURE S (Id LONG KEY, Area TEXT DISCRETE, Visits LONG DISCRETE,
        Income DOUBLE CONTINUOUS, Tier TEXT DISCRETE, Spend DOUBLE CONTINUOUS,
        Spend2 DOUBLE DISCRETIZED(EQUAL_AREAS, 2), Spend5 DOUBLE DISCRETIZED(EQUAL_AREAS, 5))
        WITH HOLDOUT (25 PERCENT) VALIDATION (15 PERCENT) REPEATABLE(3)"""
    )
    for name, definition in models.items():
        db.execute(f"ALTER MINING STRUCTURE S ADD MINING MODEL {name} (Id, {definition}")
    rows = frame.assign(Spend2=frame["Spend"], Spend5=frame["Spend"])
    db.execute(f"INSERT INTO S ({', '.join(rows)}) @rows", {"rows": rows})
    return db
