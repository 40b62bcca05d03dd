"""The synthetic shop, with a model of every algorithm."""

from pathlib import Path

import pandas as pd

import dmxlite

DATA = Path(__file__).resolve().parents[2] / "samples" / "data"
FOLDS = ", 3, 600"
_STATES = "Id, Cars, Children, Commute, Region, Occupation"
_ALL = f"{_STATES}, Age, Income"

MAILING = f"""
    CREATE MINING STRUCTURE Mailing (Id LONG KEY, Email TEXT DISCRETE, Cars LONG DISCRETE,
      Children LONG DISCRETE, Commute TEXT DISCRETE, Region TEXT DISCRETE, Occupation TEXT DISCRETE,
      Age LONG CONTINUOUS, Income DOUBLE CONTINUOUS, [Bike Buyer] TEXT DISCRETE
    ) WITH HOLDOUT (30 PERCENT) VALIDATION (10 PERCENT) REPEATABLE(1);
    ALTER MINING STRUCTURE Mailing ADD MINING MODEL Tree ({_ALL}, [Bike Buyer] PREDICT)
      USING Microsoft_Decision_Trees;
    ALTER MINING STRUCTURE Mailing ADD MINING MODEL Bayes ({_STATES}, [Bike Buyer] PREDICT)
      USING Microsoft_Naive_Bayes;
    ALTER MINING STRUCTURE Mailing ADD MINING MODEL Network ({_ALL}, [Bike Buyer] PREDICT)
      USING Microsoft_Neural_Network (SAMPLE_SIZE = 2000);
    ALTER MINING STRUCTURE Mailing ADD MINING MODEL Logistic ({_ALL}, [Bike Buyer] PREDICT)
      USING Microsoft_Logistic_Regression;
    ALTER MINING STRUCTURE Mailing ADD MINING MODEL Segments ({_ALL}, [Bike Buyer] PREDICT)
      USING Microsoft_Clustering (CLUSTER_COUNT = 6, MODELLING_CARDINALITY = 2);
    ALTER MINING STRUCTURE Mailing ADD MINING MODEL [Income Line] (Id, Age, Income PREDICT)
      USING Microsoft_Linear_Regression;
    ALTER MINING STRUCTURE Mailing ADD MINING MODEL [Income Tree] ({_ALL} PREDICT)
      USING Microsoft_Decision_Trees;
    INSERT INTO Mailing (Id, Email, Cars, Children, Commute, Region, Occupation, Age, Income, [Bike Buyer])
      @customers;
"""
_ORDERS = """SHAPE { OPENQUERY(Shop, 'SELECT OrderNumber, Region FROM vAssocSeqOrders') }
    APPEND ({ OPENQUERY(Shop, 'SELECT OrderNumber, %s FROM vAssocSeqLineItems') }
    RELATE OrderNumber TO OrderNumber) AS Products"""
BASKETS = f"""
    CREATE MINING STRUCTURE Orders (Id TEXT KEY, Region TEXT DISCRETE, Products TABLE (Model TEXT KEY));
    ALTER MINING STRUCTURE Orders ADD MINING MODEL Baskets (Id, Products PREDICT (Model))
      USING Microsoft_Association_Rules (MINIMUM_SUPPORT = 0.005, MINIMUM_PROBABILITY = 0.2);
    INSERT INTO Orders (Id, Region, Products (SKIP, Model)) {_ORDERS % "Model"};
"""
SEQUENCES = f"""
    CREATE MINING MODEL Paths (Id TEXT KEY, Region TEXT DISCRETE,
      Products TABLE PREDICT (Line LONG KEY SEQUENCE, Model TEXT DISCRETE PREDICT)
    ) USING Microsoft_Sequence_Clustering (CLUSTER_COUNT = 4);
    INSERT INTO Paths (Id, Region, Products (SKIP, Line, Model)) {_ORDERS % "LineNumber, Model"};
"""
SERIES = """
    CREATE MINING MODEL Sales (Day DATE KEY TIME, Line TEXT KEY, Quantity DOUBLE CONTINUOUS PREDICT)
      USING Microsoft_Time_Series (PERIODICITY_HINT = '{12}');
    INSERT INTO Sales (Day, Line, Quantity)
      OPENQUERY(Shop, 'SELECT ReportingDate, ModelRegion, Quantity FROM vTimeSeries');
"""


def customers():
    names = {
        "CustomerKey": "Id",
        "EmailAddress": "Email",
        "NumberCarsOwned": "Cars",
        "NumberChildrenAtHome": "Children",
        "CommuteDistance": "Commute",
        "Region": "Region",
        "EnglishOccupation": "Occupation",
        "Age": "Age",
        "YearlyIncome": "Income",
        "BikeBuyer": "Bike Buyer",
    }
    frame = pd.read_csv(DATA / "vTargetMail.csv.gz")[list(names)].rename(columns=names)
    return frame.replace({"Bike Buyer": {0: "No", 1: "Yes"}})


def connect(*scripts):
    db = dmxlite.connect(sources={"Shop": DATA})
    db.executescript("".join(scripts), {"customers": customers()})
    return db
