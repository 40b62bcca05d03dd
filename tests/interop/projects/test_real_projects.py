"""Projects that the designer saved, trained on tables made from vTargetMail."""

import pandas as pd
import pytest

import dmxlite
from tests.interop.projects.assl import rows, run

SOURCE = "Adventure Works DW2014"


@pytest.fixture(scope="module")
def customers(real_data):
    frame = pd.read_csv(real_data / "adventureworks" / "vTargetMail.csv.gz")
    absent = "SpanishEducation FrenchEducation SpanishOccupation FrenchOccupation".split()
    return frame.assign(**dict.fromkeys(absent, "x"), TrainTest=1 + (frame.CustomerKey % 10 < 3))


@pytest.fixture(scope="module")
def tables(customers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    for marker, name in enumerate(("TMTrainingSet", "TMTestSet"), 1):
        customers[customers.TrainTest == marker].to_csv(folder / f"{name}.csv", index=False)
    return folder


def converted(real_data, name):
    done = dmxlite.convert(real_data / "ssas-projects" / name)
    assert done.omissions == []
    return done


def test_the_bayes_project_predicts_buyers(real_data, tables):
    db = run(converted(real_data, "bike-buyer-bayes"), **{SOURCE: tables})
    [(name,)] = rows(db, "SELECT MODEL_NAME FROM $SYSTEM.DMSCHEMA_MINING_MODELS")
    query = f"""SELECT AVG(Predict([Bike Buyer]) = t.BikeBuyer) FROM [{name}]
        NATURAL PREDICTION JOIN OPENQUERY([{SOURCE}], 'SELECT * FROM TMTestSet') AS t"""
    assert rows(db, query)[0][0] > 0.6  # Half of them buy.


def test_the_tree_project_finds_its_two_tables_alike(real_data, tables, customers):
    db = run(converted(real_data, "bike-buyer-tree"), **{SOURCE: tables})
    assert rows(db, "SELECT COUNT(*) FROM MINING STRUCTURE [Train Test].CASES") == [
        (len(customers),)
    ]
    query = f"""SELECT AVG(PredictProbability([Train Test], 2)) FROM [Train Test]
        NATURAL PREDICTION JOIN OPENQUERY([{SOURCE}], 'SELECT * FROM TMTrainingSet') AS t"""
    assert rows(db, query)[0][0] == pytest.approx(0.3, abs=0.02)


def test_the_four_structures_of_one_view_train(real_data):
    numbers = range(200)
    sick = [n % 2 == 0 for n in numbers]
    heart = pd.DataFrame(
        {"Id": numbers, "Disease": sick, "ExerciceAngina": sick, "BloodSugar": True}
    )
    heart = heart.assign(
        Age=50, MaxHeartRate=150, RestBloodPressure=120, ChestPainType="a", RestElectro="b"
    )
    tennis = pd.DataFrame(
        {"Id": numbers, "outlook": ["rain", "sun"] * 100, "play": ["no", "yes"] * 100}
    )
    tennis = tennis.assign(temp="mild", humidity="high", wind="weak")
    done = converted(real_data, "tennis-and-heart")
    assert "FROM [SVUDataSet].[Tennis]" in done.script
    db = run(done, **{"Local SvuDb": {"Tennis": tennis, "HeartDisease": heart}})
    for kind in ("Bayes", "ID3"):
        join = f"MM {kind}] NATURAL PREDICTION JOIN"
        assert rows(db, f"SELECT Play FROM [Tennis {join} (SELECT 'sun' AS Outlook) AS t") == [
            ("yes",)
        ]
        query = f"SELECT Disease FROM [Heart Disease {join} (SELECT TRUE AS [Exercice Angina]) AS t"
        assert rows(db, query) == [(True,)]
