"""Synthetic customers, and a model of each kind that the JSON API answers for."""

from datetime import datetime

import numpy as np
import pyarrow as pa

import dmxlite

ODD_NAME = "50% a/b ]'é? VERSION 1"
_INPUTS = "Age LONG CONTINUOUS, [Home Town] TEXT DISCRETE"
_SCRIPT = f"""
CREATE MINING STRUCTURE People (Id LONG KEY, {_INPUTS}, Joined DATE CONTINUOUS,
    Member BOOLEAN DISCRETE, Spend DOUBLE CONTINUOUS, Band DOUBLE DISCRETIZED(EQUAL_AREAS, 3),
    Renewal DATE DISCRETE, Plan TEXT DISCRETE, Basket TABLE (Item TEXT KEY, Size TEXT DISCRETE));
ALTER MINING STRUCTURE People ADD MINING MODEL Tree (Id, Age, [Home Town], Joined, Member PREDICT,
    Spend PREDICT_ONLY, Band PREDICT_ONLY, Renewal PREDICT_ONLY, Plan PREDICT_ONLY)
    USING Microsoft_Decision_Trees;
ALTER MINING STRUCTURE People ADD MINING MODEL [{ODD_NAME.replace("]", "]]")}] (Id,
    [Home Town] AS [To]]wn'], Plan AS [Pl]]an] PREDICT) USING Microsoft_Naive_Bayes;
ALTER MINING STRUCTURE People ADD MINING MODEL Shoppers (Id, [Home Town], Plan PREDICT,
    Basket (Item, Size)) USING Microsoft_Naive_Bayes;
ALTER MINING STRUCTURE People ADD MINING MODEL Groups (Id, Age, [Home Town], Spend)
    USING Microsoft_Clustering (CLUSTER_COUNT = 2);
ALTER MINING STRUCTURE People ADD MINING MODEL Odd (Id, Age, [Home Town], Spend)
    USING Anomaly_Detection;
ALTER MINING STRUCTURE People ADD MINING MODEL Offers (Id, Basket PREDICT (Item))
    USING Microsoft_Association_Rules;
INSERT INTO People (Id, Age, [Home Town], Joined, Member, Spend, Band, Renewal, Plan,
    Basket (Item, Size)) @people;
CREATE MINING MODEL Paths (Id LONG KEY, Path TABLE PREDICT (Step LONG KEY SEQUENCE,
    Page TEXT DISCRETE PREDICT)) USING Microsoft_Sequence_Clustering (CLUSTER_COUNT = 1);
INSERT INTO Paths (Id, Path (Step, Page)) @paths;
CREATE MINING MODEL Sales (Month LONG KEY TIME, Amount DOUBLE CONTINUOUS PREDICT)
    USING Microsoft_Time_Series (FORECAST_METHOD = 'ARTXP');
INSERT INTO Sales (Month, Amount) @sales;
CREATE MINING MODEL Untrained (Id LONG KEY, {_INPUTS}, Plan TEXT DISCRETE PREDICT)
    USING Microsoft_Decision_Trees
"""


def _person(key, random):
    is_ely, age = bool(random.random() < 0.5), int(random.integers(20, 70))
    spend = float(age * 2 + 50 * is_ely + random.normal(0, 5))
    items = ["tea", "milk"] if is_ely else ["bread", "jam", "milk"][: 2 + key % 2]
    return {
        "Id": key,
        "Age": age,
        "Town": None if key % 9 == 0 and is_ely else "Ely" if is_ely else "Leek",
        "Joined": datetime(2010 + key % 10, 1, 1),
        "Member": key % 10 < 4,
        "Spend": spend,
        "Band": spend,
        "Renewal": datetime(2030, 1 + is_ely, 1),
        "Plan": "gold" if is_ely != (key % 7 == 0) else "basic",
        "Basket": [{"Item": item, "Size": "big" if age > 40 else "small"} for item in items],
    }


def trained_catalog(**options):
    random, db = np.random.default_rng(0), dmxlite.connect(**options)
    path = [{"Step": step, "Page": page} for step, page in enumerate(["home", "shop", "pay"], 1)]
    rows = {
        "people": [_person(key, random) for key in range(300)],
        "paths": [{"Id": key, "Path": path} for key in range(40)],
        "sales": [{"Month": month, "Amount": 10.0 + month % 3} for month in range(24)],
    }
    db.executescript(_SCRIPT, {name: pa.Table.from_pylist(own) for name, own in rows.items()})
    return db
