"""A small synthetic table, and a model of it."""

import numpy as np
import pandas as pd

CREATE = """CREATE MINING MODEL M (Id LONG KEY, Age DOUBLE CONTINUOUS, Town TEXT DISCRETE,
  Bought TEXT DISCRETE PREDICT) USING Microsoft_Decision_Trees WITH DRILLTHROUGH"""
INSERT = "INSERT OR REPLACE INTO M (Id, Age, Town, Bought) @rows"
JOIN = "SELECT t.Id, Bought FROM M NATURAL PREDICTION JOIN @rows AS t"
CASES = "SELECT Id, Age, Town, Bought FROM M.CASES ORDER BY Id"


def people(count=200):
    """Exactly those under 40 bought."""
    ages = np.arange(count) % 50 + 15.0
    towns = np.array(["Leek", "Bath"])[np.arange(count) % 2]
    bought = np.where(ages < 40, "yes", "no")
    return pd.DataFrame({"Id": np.arange(count), "Age": ages, "Town": towns, "Bought": bought})


def tuples(frame):
    return list(frame.itertuples(index=False, name=None))
