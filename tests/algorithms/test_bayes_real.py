"""Microsoft_Naive_Bayes on real data: published figures, and quality against CategoricalNB."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from sklearn.naive_bayes import CategoricalNB

import dmxlite

MAILING = (
    "adventureworks/vTargetMail.csv.gz",
    "CustomerKey",
    "BikeBuyer",
    "CommuteDistance EnglishEducation EnglishOccupation Gender HouseOwnerFlag MaritalStatus "
    "NumberCarsOwned NumberChildrenAtHome Region TotalChildren",
    "Age YearlyIncome",
)
ADULT = (
    "public/adult.csv.gz",
    "id",
    "income",
    "workclass education marital_status occupation relationship race sex native_country",
    "age fnlwgt education_num capital_gain capital_loss hours_per_week",
)
TELCO = (
    "public/telco_churn.csv",
    "customerID",
    "Churn",
    "gender SeniorCitizen Partner Dependents PhoneService MultipleLines InternetService "
    "OnlineSecurity OnlineBackup DeviceProtection TechSupport StreamingTV StreamingMovies Contract "
    "PaperlessBilling PaymentMethod",
    "tenure MonthlyCharges TotalCharges",
)


def train(real_data, data_set, holdout="", parameters=""):
    """The connection, with model M of structure S, and all the cases."""
    path, key, target, discrete, numeric = data_set
    declared = {key: "TEXT KEY"}
    declared |= dict.fromkeys(discrete.split(), "TEXT DISCRETE")
    declared |= dict.fromkeys(numeric.split(), "DOUBLE DISCRETIZED")
    declared[target] = "TEXT DISCRETE"
    frame = pd.read_csv(real_data / path, dtype={key: str, target: str})[list(declared)]
    names, db = ", ".join(declared), dmxlite.connect()
    db.executescript(
        f"""CREATE MINING STRUCTURE S ({", ".join(map(" ".join, declared.items()))}) {holdout};
        ALTER MINING STRUCTURE S ADD MINING MODEL M ({names} PREDICT)
          USING Microsoft_Naive_Bayes {parameters};
        INSERT INTO S ({names}) @rows""",
        {"rows": frame},
    )
    return db, frame


def marginals(db, attribute):
    [(rows,)] = db.execute("SELECT NODE_DISTRIBUTION FROM M.CONTENT WHERE NODE_TYPE = 26")
    return {
        row["ATTRIBUTE_VALUE"]: row["SUPPORT"] for row in rows if row["ATTRIBUTE_NAME"] == attribute
    }


def commuter(db):
    return db.execute(
        """SELECT BikeBuyer, PredictProbability(BikeBuyer) FROM M NATURAL PREDICTION JOIN
        (SELECT '5-10 Miles' AS CommuteDistance, 'F' AS Gender) AS t"""
    ).fetchone()


@pytest.fixture(scope="module")
def whole(real_data):
    return train(real_data, MAILING)[0]


def test_class_totals_and_commute_shares_are_the_published_ones(whole):
    totals = marginals(whole, "BikeBuyer")
    assert totals == {"Missing": 0, "0": 9352, "1": 9132}
    [(rows,)] = whole.execute(
        """SELECT NODE_DISTRIBUTION FROM M.CONTENT
        WHERE NODE_CAPTION = 'BikeBuyer -> CommuteDistance = 0-1 Miles'"""
    )
    shares = [row["SUPPORT"] / totals[row["ATTRIBUTE_VALUE"]] for row in rows[1:]]
    assert shares == pytest.approx([0.296, 0.387], abs=5e-4)


def test_marginals_and_a_prediction_on_the_whole_data(whole, real_data):
    regions = {"Missing": 0, "Europe": 5503, "North America": 9390, "Pacific": 3591}
    assert marginals(whole, "Region") == regions
    # Smoothing takes up to 1e-4 from the figures of plain counting. Gender is not kept by default.
    assert commuter(whole) == ("0", pytest.approx(0.5899, abs=2e-4))
    with_gender, _ = train(real_data, MAILING, parameters="(MINIMUM_DEPENDENCY_PROBABILITY = 0)")
    # Two inputs overlap a little, so this is SSAS's figure and not that of plain counting.
    assert commuter(with_gender) == ("0", pytest.approx(0.5812, abs=0.015))


def test_input_scores_fall_in_the_published_order(whole):
    published = "TotalChildren CommuteDistance EnglishEducation NumberChildrenAtHome Region MaritalStatus EnglishOccupation"
    ranked = whole.execute(
        "SELECT ATTRIBUTE_NAME FROM M.CONTENT WHERE NODE_TYPE = 10 ORDER BY MSOLAP_NODE_SCORE DESC"
    ).fetchall()
    assert ranked[0] == ("NumberCarsOwned",)
    assert [name for (name,) in ranked if name in published.split()] == published.split()


def test_marginals_and_a_prediction_with_1000_cases_held_out(real_data):
    db, _ = train(real_data, MAILING, "WITH HOLDOUT (1000 CASES)")
    assert commuter(db) == ("0", pytest.approx(0.5812, abs=0.015))
    regions = marginals(db, "Region")
    assert sum(regions.values()) == 17484
    assert regions == pytest.approx(
        {"Missing": 0, "Europe": 5208, "North America": 8886, "Pacific": 3390}, abs=0.005 * 17484
    )


@pytest.mark.parametrize("data_set", [MAILING, ADULT, TELCO], ids=["mailing", "adult", "telco"])
def test_held_out_log_loss_is_within_one_percent_of_categorical_nb(real_data, data_set):
    _, key, target, discrete, numeric = data_set
    db, frame = train(real_data, data_set, "WITH HOLDOUT (30 PERCENT) REPEATABLE(1)")
    coded = {name: pd.factorize(frame[name], use_na_sentinel=False)[0] for name in discrete.split()}
    for name in numeric.split():
        lows = db.execute(f"SELECT DISTINCT RangeMin({name}) FROM M").fetchall()
        cuts = sorted(low for (low,) in lows if low is not None)[1:]
        buckets = np.searchsorted(cuts, frame[name], side="right")
        coded[name] = np.where(frame[name].isna(), len(cuts) + 1, buckets)
    inputs = pd.DataFrame(coded).to_numpy()
    held_out = db.execute(f"SELECT {key} FROM S.CASES WHERE IsTestCase()").to_pandas()[key]
    is_test, actual = frame[key].isin(held_out).to_numpy(), frame[target].to_numpy()
    peer = CategoricalNB(min_categories=inputs.max(axis=0) + 1).fit(
        inputs[~is_test], actual[~is_test]
    )

    items = ", ".join(f"PredictProbability({target}, '{state}')" for state in peer.classes_)
    query = f"SELECT {items} FROM M NATURAL PREDICTION JOIN @rows AS t"
    chances = np.array(db.execute(query, {"rows": frame[is_test]}).fetchall())
    ours = -np.log(chances[actual[is_test, None] == peer.classes_]).mean()
    theirs = log_loss(actual[is_test], peer.predict_proba(inputs[is_test]))
    assert ours <= 1.01 * theirs
