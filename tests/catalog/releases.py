"""Catalogs and exports that earlier versions wrote, which every later version must open.

`python -m tests.catalog.releases NAME` writes this version's, from synthetic data, with the answers
that its models gave before they were saved. Between them its objects hold every saved class. Run it
once for each version of the format, just before that is released.
"""

import json
import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge

import dmxlite
from dmxlite.algorithms.registry import ALGORITHMS

RELEASES = Path(__file__).parent / "released"
_SHOP = """
CREATE DATA SOURCE Files FROM 'data' WITH (DATE_ORDER = 'DMY', MISSING = ('?', '-'));
CREATE MINING STRUCTURE Shop (Id LONG KEY, Colour TEXT DISCRETE, Age LONG DISCRETIZED,
  Size DOUBLE CONTINUOUS, Joined DATE CONTINUOUS, Bought BOOLEAN DISCRETE, Spent DOUBLE CONTINUOUS,
  Basket TABLE (Item TEXT KEY, Price DOUBLE CONTINUOUS),
  Path TABLE (Step LONG KEY SEQUENCE, Page TEXT DISCRETE)) WITH HOLDOUT (20 PERCENT);
ALTER MINING STRUCTURE Shop ADD MINING MODEL Trees
  (Id, Colour, Age, Size, Joined, Bought PREDICT, Spent PREDICT_ONLY) USING Microsoft_Decision_Trees;
ALTER MINING STRUCTURE Shop ADD MINING MODEL Bayes
  (Id, Colour, Age, Bought PREDICT, Basket (Item) WITH FILTER (Price > 1)) USING Microsoft_Naive_Bayes
  WITH DRILLTHROUGH, FILTER (Colour <> 'green');
ALTER MINING STRUCTURE Shop ADD MINING MODEL Clusters
  (Id, Colour, Size, Bought PREDICT) USING Microsoft_Clustering (CLUSTER_COUNT = 3);
ALTER MINING STRUCTURE Shop ADD MINING MODEL Rules
  (Id, Basket PREDICT (Item)) USING Microsoft_Association_Rules;
ALTER MINING STRUCTURE Shop ADD MINING MODEL Line
  (Id, Size, Spent PREDICT) USING Microsoft_Linear_Regression;
ALTER MINING STRUCTURE Shop ADD MINING MODEL Logistic
  (Id, Colour, Size, Bought PREDICT) USING Microsoft_Logistic_Regression;
ALTER MINING STRUCTURE Shop ADD MINING MODEL Network
  (Id, Colour, Size, Bought PREDICT, Spent PREDICT) USING Microsoft_Neural_Network;
ALTER MINING STRUCTURE Shop ADD MINING MODEL Paths
  (Id, Path PREDICT (Step, Page PREDICT)) USING Microsoft_Sequence_Clustering (CLUSTER_COUNT = 2);
ALTER MINING STRUCTURE Shop ADD MINING MODEL Boosted
  (Id, Colour, Size, Bought PREDICT, Spent PREDICT) USING Gradient_Boosted_Trees (TREE_COUNT = 5);
ALTER MINING STRUCTURE Shop ADD MINING MODEL Forest
  (Id, Colour, Size, Bought PREDICT, Spent PREDICT) USING Random_Forest (TREE_COUNT = 5);
INSERT INTO Shop (Id, Colour, Age, Size, Joined, Bought, Spent, Basket (Item, Price), Path (Step, Page))
  @customers;
UPDATE Clusters.CONTENT SET NODE_CAPTION = 'Regulars' WHERE NODE_CAPTION = 'Cluster 1';
CREATE MINING STRUCTURE Visits (Id LONG KEY, Age LONG DISCRETE) WITH HOLDOUT (20 PERCENT) GROUP BY Age;
INSERT INTO Visits (Id, Age) (SELECT Id, Age FROM Shop.CASES);
CREATE MINING MODEL Sales (Month DATE KEY TIME, Amount DOUBLE CONTINUOUS PREDICT)
  USING Microsoft_Time_Series;
INSERT INTO Sales (Month, Amount) @sales;
"""
_PREDICTIONS = {
    "Trees": "Bought, PredictProbability(Bought), Spent",
    "Bayes": "Bought, PredictProbability(Bought)",
    "Clusters": "Cluster(), ClusterProbability(), PredictProbability(Bought)",
    "Rules": "Predict(Basket, INCLUDE_STATISTICS, 2)",
    "Line": "Spent, PredictStdev(Spent)",
    "Logistic": "Bought, PredictProbability(Bought)",
    "Network": "PredictProbability(Bought), Spent",
    "Boosted": "PredictProbability(Bought), Spent",
    "Forest": "PredictProbability(Bought), Spent",
    "Paths": "ClusterProbability(), PredictSequence(Path, 2)",
}
_MORE = """
ALTER MINING STRUCTURE Shop ADD MINING MODEL Means
  (Id, Colour, Size, Spent PREDICT) USING Microsoft_Clustering (CLUSTERING_METHOD = 3, CLUSTER_COUNT = 3);
ALTER MINING STRUCTURE Shop ADD MINING MODEL Slopes
  (Id, Size REGRESSOR, Joined, Spent PREDICT) USING Microsoft_Decision_Trees;
ALTER MINING STRUCTURE Shop ADD MINING MODEL Added
  (Id, Colour, Size, Bought PREDICT, Spent PREDICT) USING Stored_Estimator;
ALTER MINING STRUCTURE Shop ADD MINING MODEL Oddities (Id, Colour, Age, Size) USING Anomaly_Detection;
INSERT INTO Oddities; INSERT INTO Means; INSERT INTO Slopes; INSERT INTO Added;
CREATE MINING MODEL Towns (Id LONG KEY, Size TEXT ORDERED, Town TEXT DISCRETE PREDICT,
  County TEXT DISCRETE RELATED TO Town) USING Microsoft_Naive_Bayes;
INSERT INTO Towns.COLUMN_VALUES (Size) (SELECT 'small' UNION SELECT 'medium' UNION SELECT 'large');
INSERT INTO Towns (Id, Size, Town, County)
  (SELECT 1, 'small', 'Leek', 'Staffs' UNION SELECT 2, 'large', 'Bath', 'Avon');
INSERT OR REPLACE INTO Towns (Id, Size, Town, County)
  (SELECT 1, 'small', 'Leek', 'Staffs' UNION SELECT 2, 'large', 'York', 'Yorks');
CREATE MINING MODEL Blanks (Id LONG KEY, Size TEXT DISCRETE, Town TEXT DISCRETE PREDICT)
  USING Microsoft_Association_Rules;
ALTER MINING MODEL Blanks SET THRESHOLD 0.3 FOR 'Leek';
INSERT INTO Blanks (Id, Size, Town)
  (SELECT 1, 'small', 'Leek' UNION SELECT 2, 'large', 'Bath' UNION SELECT 3, 'large', NULL);
CREATE MINING MODEL ImportedTree FROM PMML @tree;
CREATE MINING MODEL ImportedCentres FROM PMML @centres;
CREATE MINING MODEL Regions (Region TEXT KEY, Months TABLE (Month LONG KEY TIME, Amount DOUBLE CONTINUOUS PREDICT))
  USING Microsoft_Time_Series (FORECAST_METHOD = 'ENSEMBLE', PERIODICITY_HINT = '{12}');
INSERT INTO Regions (Region, Months (Month, Amount)) @regions;
CREATE MINING MODEL Regimes (Step LONG KEY TIME, Amount DOUBLE CONTINUOUS PREDICT)
  USING Microsoft_Time_Series (FORECAST_METHOD = 'ARTXP');
INSERT INTO Regimes (Step, Amount) @regimes;
CREATE MINING MODEL Workdays (Day LONG KEY TIME, Amount DOUBLE CONTINUOUS PREDICT)
  USING Microsoft_Time_Series (FORECAST_METHOD = 'ARIMA');
INSERT INTO Workdays (Day, Amount) @workdays;
CREATE MINING MODEL Years (Year DOUBLE KEY TIME, Amount DOUBLE CONTINUOUS PREDICT) USING Microsoft_Time_Series;
INSERT INTO Years (Year, Amount) @years;
CREATE MINING MODEL Blended (Id LONG KEY, Note TEXT WORDS, Town TEXT DISCRETE, Joined DATE CONTINUOUS,
  Size DOUBLE CONTINUOUS, Bought BOOLEAN DISCRETE PREDICT, Spent DOUBLE CONTINUOUS PREDICT_ONLY)
  USING Automatic (EFFORT = 1);
INSERT INTO Blended (Id, Note, Town, Joined, Size, Bought, Spent) @notes;
CREATE MINING MODEL Deals (Store TEXT KEY, Product LONG KEY, Week LONG KEY TIME, Amount DOUBLE CONTINUOUS PREDICT,
  Deal TEXT DISCRETE REGRESSOR) USING Microsoft_Time_Series (TIME_STEP = '1 week');
INSERT INTO Deals (Store, Product, Week, Amount, Deal) @deals;
CREATE MINING MODEL Hours (Day DATE KEY TIME, Amount DOUBLE CONTINUOUS PREDICT)
  USING Microsoft_Time_Series (HOLIDAYS = 'US');
INSERT INTO Hours (Day, Amount) @hours;
CREATE MINING MODEL Paydays (Day DATE KEY TIME, Amount DOUBLE CONTINUOUS PREDICT) USING Microsoft_Time_Series;
INSERT INTO Paydays (Day, Amount) @paydays;
CREATE MINING MODEL Closes (Day DATE KEY TIME, Amount DOUBLE CONTINUOUS PREDICT) USING Microsoft_Time_Series;
INSERT INTO Closes (Day, Amount) @closes;
CREATE DATA SOURCE Shelves FROM 'shelves' WITH (SEPARATOR = ';', MISSING = ('?', '-'));
CREATE MINING STRUCTURE Stock (Id LONG KEY, Units LONG CONTINUOUS);
INSERT INTO Stock (Id, Units) OPENQUERY(Shelves, 'SELECT * FROM stock');
"""
_PMML = """<PMML version="4.4" xmlns="http://www.dmg.org/PMML-4_4"><Header/><DataDictionary>
<DataField name="Colour" optype="categorical" dataType="string"/>
<DataField name="Size" optype="continuous" dataType="double"/>
<DataField name="Kind" optype="categorical" dataType="string"><Value value="a"/><Value value="b"/></DataField>
</DataDictionary>{}</PMML>"""
_TREE = """<TreeModel functionName="classification"><MiningSchema><MiningField name="Colour"/>
<MiningField name="Kind" usageType="target"/></MiningSchema><Node score="a"><True/>
<Node score="b"><SimplePredicate field="Colour" operator="equal" value="red"/></Node>
<Node score="a"><True/></Node></Node></TreeModel>"""
_CENTRES = """<ClusteringModel functionName="clustering" modelClass="centerBased" numberOfClusters="2">
<MiningSchema><MiningField name="Size"/></MiningSchema>
<ComparisonMeasure kind="distance"><squaredEuclidean/></ComparisonMeasure><ClusteringField field="Size"/>
<Cluster name="Small"><Array type="real">0</Array></Cluster>
<Cluster name="Large"><Array type="real">2</Array></Cluster></ClusteringModel>"""
_ASKED = [
    *_PREDICTIONS.items(),
    ("Means", "Cluster(), Spent"),
    ("Slopes", "Spent, PredictNodeId(Spent)"),
    ("Added", "PredictProbability(Bought), Spent"),
    ("Oddities", "PredictAnomaly()"),
    ("ImportedTree", "Kind"),
    ("ImportedCentres", "Cluster()"),
    ("Clusters", "PredictCaseLikelihood(NONNORMALIZED)"),
    *(
        (model, "PredictStdev(Spent)")
        for model in ("Slopes", "Network", "Boosted", "Forest", "Added")
    ),
]
_QUERIES = [
    *(
        f"SELECT {items} FROM {model} NATURAL PREDICTION JOIN "
        "(SELECT * FROM MINING STRUCTURE Shop.CASES WHERE Id < 8) AS t ORDER BY t.Id"
        for model, items in _ASKED
    ),
    *(
        f"SELECT TOP 12 NODE_UNIQUE_NAME, NODE_CAPTION, NODE_SUPPORT FROM {model}.CONTENT"
        for model in ("Trees", "Bayes", "Clusters", "Rules", "Paths", "Sales", "Regimes")
    ),
    *(
        f"SELECT PredictTimeSeries(Amount, 3) FROM {model}"
        for model in (
            "Sales",
            "Regimes",
            "Workdays",
            "Years",
            "Deals",
            "Hours",
            "Paydays",
            "Closes",
        )
    ),
    "SELECT Region, PredictTimeSeries(Months, 2) FROM Regions",
    "SELECT Id, Joined FROM Shop.CASES WHERE IsTestCase() AND Id < 30 ORDER BY Id",
    "SELECT Id, Basket FROM Bayes.CASES WHERE Id < 8 ORDER BY Id",
    "SELECT PredictProbability(Bought), Spent, PredictStdev(Spent) FROM Blended NATURAL PREDICTION JOIN "
    "(SELECT 'very glad' AS Note, 'town 3' AS Town, '2020-03-07' AS Joined, 2 AS Size) AS t",
    "SELECT DISTINCT Size FROM Towns",
    "SELECT DISTINCT Town FROM Towns VERSION 1",
    "CALL SystemGetDrift(Towns VERSION 1, (SELECT 'large' AS Size, 'York' AS Town))",
    "SELECT PredictHistogram(Town) FROM Blanks NATURAL PREDICTION JOIN (SELECT 'large' AS Size) AS t",
    "SELECT Town, County FROM Towns NATURAL PREDICTION JOIN (SELECT 'large' AS Size) AS t",
]


def register_estimator():
    dmxlite.register_algorithm("Stored_Estimator", LogisticRegression(max_iter=1000), Ridge())


def answers(db, query):
    return json.loads(json.dumps(db.execute(query).fetchall(), default=str))


def _customers(count=200):
    random = np.random.default_rng(0)
    kind = random.integers(0, 3, count)
    size = kind + random.normal(size=count) / 2
    items, pages = ["tea", "milk", "jam", "bread"], ["home", "list", "cart"]
    return pd.DataFrame(
        {
            "Id": np.arange(count),
            "Colour": np.array(["red", "green", "blue"])[kind],
            "Age": np.append(random.integers(20, 40, count - 4) + 10 * kind[:-4], [999999] * 4),
            "Size": np.where(random.random(count) < 0.05, np.nan, size),
            "Joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(count), "D"),
            "Bought": size + random.normal(size=count) / 3 > 1,
            "Spent": 10 + 5 * size + random.normal(size=count) * (0.2 + kind**2),
            "Basket": [[{"Item": items[at], "Price": at + 0.5} for at in (k, k + 1)] for k in kind],
            "Path": [[{"Step": at, "Page": pages[at * k % 3]} for at in range(4)] for k in kind],
        }
    )


def _notes(count=400):
    """A column for each kind of derived input, and outcomes that need both a line and trees."""
    random = np.random.default_rng(0)
    is_glad, size = random.random(count) < 0.5, random.lognormal(size=count)
    spent = 5 * size + 9 * is_glad * (size > 1) + random.normal(size=count)
    return pd.DataFrame(
        {
            "Id": np.arange(count),
            "Note": np.where(is_glad, "very glad", "not glad at all"),
            "Town": [f"town {number}" for number in random.integers(0, 40, count)],
            "Joined": pd.date_range("2020-01-01", periods=count),
            "Size": size,
            "Bought": spent + random.normal(size=count) * 3 > 9,
            "Spent": spent,
        }
    )


def _sales(count=48):
    steps = np.arange(count)
    amounts = (
        50 + steps + 9 * np.sin(steps * np.pi / 6) + np.random.default_rng(0).normal(size=count)
    )
    return pd.DataFrame(
        {"Month": pd.date_range("2020-01", periods=count, freq="MS"), "Amount": amounts}
    )


def _other_series():
    """One for each kind of calendar, and one that behaves in two ways, so that its tree splits."""
    amounts = _sales()["Amount"].to_numpy()
    months = pd.date_range("2020-01", periods=len(amounts), freq="MS").strftime("%Y%m").astype(int)
    days = pd.bdate_range("2024-01-01", periods=len(amounts)).strftime("%Y%m%d").astype(int)
    regimes = [50.0]
    for noise in np.random.default_rng(0).normal(size=300):
        regimes.append((regimes[-1] + 9 if regimes[-1] < 100 else 50) + noise)

    def region(factor):
        return [{"Month": m, "Amount": factor * a} for m, a in zip(months, amounts, strict=True)]

    steps = np.arange(len(amounts))
    fridays = pd.date_range("2020-10-02", periods=len(amounts), freq="W-FRI")
    dates = {
        "hours": pd.date_range("2024-03-27", periods=len(amounts), freq="bh").tz_localize(
            "Europe/Berlin"
        ),
        "paydays": pd.date_range("2020-01", periods=len(amounts), freq="SMS"),
        "closes": fridays - pd.to_timedelta((steps % 9 == 4).astype(int), "D"),
    }
    deals = {"Store": "North", "Product": 1, "Week": fridays.strftime("%G%V").astype(int)}
    deals |= {"Amount": amounts + 30 * (steps % 5 == 0), "Deal": np.where(steps % 5, "no", "yes")}
    return {
        **{name: pd.DataFrame({"Day": days, "Amount": amounts}) for name, days in dates.items()},
        "deals": pd.DataFrame(deals),
        "regions": pd.DataFrame({"Region": ["North", "South"], "Months": [region(1), region(3)]}),
        "regimes": pd.DataFrame({"Step": range(len(regimes)), "Amount": regimes}),
        "workdays": pd.DataFrame({"Day": days, "Amount": amounts}),
        "years": pd.DataFrame(
            {"Year": (2001 + np.arange(len(amounts)) / 12).round(3), "Amount": amounts}
        ),
    }


def save_shop(db):
    """A model of each built-in algorithm."""
    db.executescript(_SHOP, {"customers": _customers(), "sales": _sales()})


def write_release(folder):
    folder.mkdir()
    register_estimator()
    db = dmxlite.connect(folder / "catalog")
    documents = {"tree": _PMML.format(_TREE), "centres": _PMML.format(_CENTRES)}
    # The folder that a script runs in is saved, so make it one that says nothing of this machine.
    with chdir(tempfile.gettempdir()):
        Path("shelves").mkdir(exist_ok=True)
        Path("shelves", "stock.csv").write_text("Id;Units\n1;5\n2;-\n", "utf-8")
        save_shop(db)
        db.executescript(_MORE, documents | _other_series() | {"notes": _notes()})
    snapshot = db._catalog.snapshot
    used = {model.algorithm.name for model in snapshot.models.values()}
    assert used >= {each.name for each in ALGORITHMS}, "add a model for each new algorithm"
    structures = ", ".join(structure.name for structure in snapshot.structures.values())
    export = {"export": os.fspath(folder / "export.dmb")}
    db.execute(f"EXPORT MINING STRUCTURE {structures} TO @export WITH DEPENDENCIES", export)
    expected = {query: answers(db, query) for query in _QUERIES}
    lines = (f"{json.dumps(query)}: {json.dumps(rows)}" for query, rows in expected.items())
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
    (folder / "catalog" / "catalog.lock").unlink(missing_ok=True)


if __name__ == "__main__":
    write_release(RELEASES.absolute() / sys.argv[1])
