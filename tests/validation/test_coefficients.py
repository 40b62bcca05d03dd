"""Regressions' coefficients, against their own predictions and statsmodels, on synthetic data."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import softmax

import dmxlite
from dmxlite.validation import refits

COUNT = 900
COLUMNS = {
    "Age": "DOUBLE CONTINUOUS",
    "Pay": "DOUBLE CONTINUOUS",
    "Twin": "DOUBLE CONTINUOUS",
    "Town": "TEXT DISCRETE",
    "Owns": "BOOLEAN DISCRETE",
    "Odd": "TEXT DISCRETE",
    "Spend": "DOUBLE CONTINUOUS",
    "Bought": "LONG DISCRETE",
    "Brand": "TEXT DISCRETE",
    "Shop": "LONG DISCRETE",
    "W": "DOUBLE WEIGHT",
    "Items": "TABLE (Item TEXT KEY, Qty DOUBLE CONTINUOUS)",
}
INPUTS = "Age, Pay, Town, Owns"


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(11)
    rows = pd.DataFrame({"Id": range(COUNT), "Age": random.uniform(20, 70, COUNT)})
    rows["Pay"], rows["Twin"] = random.normal(5e4, 1e4, COUNT), 12 * rows.Age
    rows["Town"] = random.choice(["a", "b", "c", None], COUNT, p=[0.2, 0.5, 0.2, 0.1])
    rows["Owns"], rows["Shop"] = random.random(COUNT) < 0.7, random.integers(40, size=COUNT)
    signal = 0.04 * (rows.Age - 45) + (rows.Pay - 5e4) / 2e4 + (rows.Town == "c") - 0.5 * rows.Owns
    rows["Spend"] = 100 + 20 * signal + random.normal(0, 10, COUNT)
    rows["Bought"] = (signal + random.logistic(size=COUNT) > 0).astype(int)
    rows["Brand"] = np.array([*"xyz"])[np.digitize(signal + random.logistic(size=COUNT), [-2, 1])]
    rows["Odd"] = np.where((rows.Bought == 1) & (rows.Id < 30), "only", "usual")
    rows["W"] = random.uniform(0.2, 3, COUNT)
    rows["Items"] = [[{"Item": "p", "Qty": n % 7 + 1.0}] * (n % 3 == 0) for n in range(COUNT)]
    rows.loc[::9, "Pay"] = np.nan
    return rows


def trained(rows, columns, using="Logistic_Regression", holdout=""):
    db = dmxlite.connect()
    declared = ", ".join(map(" ".join, COLUMNS.items()))
    db.executescript(
        f"""CREATE MINING STRUCTURE S (Id LONG KEY, {declared}) {holdout};
        ALTER MINING STRUCTURE S ADD MINING MODEL M (Id, {columns}) USING Microsoft_{using};
        INSERT INTO S BY NAME @rows""",
        {"rows": rows},
    )
    return db


def table_of(db, more=""):
    table = db.execute(f"CALL SystemGetCoefficients(M{more})").to_pandas()
    return table.set_index(table.Attribute + ("=" + table.State.astype("string")).fillna(""))


def design(rows):
    """Each term, by the name that `table_of` gives it."""
    quantity = rows.Items.map(lambda items: items[0]["Qty"] if items else np.nan)
    terms = {
        "(Intercept)": 1,
        "Age": rows.Age,
        "Pay": rows.Pay.fillna(rows.Pay.mean()),
        "Pay=Missing": rows.Pay.isna(),
        "Town=Missing": rows.Town.isna(),
        "Town=a": rows.Town == "a",
        "Town=c": rows.Town == "c",
        "Owns=True": rows.Owns,
        "Items(p).Qty": quantity.fillna(quantity.mean()),
        "Items(p).Qty=Existing": quantity.notna(),
    }
    return pd.DataFrame(terms).astype(float)


def assert_same(table, fit, confidence=0.95):
    table = table.loc[fit.params.index]
    lower, upper = fit.conf_int(1 - confidence).T.to_numpy()
    found = table[["Estimate", "StandardError", "Lower", "Upper", "PValue"]].T.to_numpy()
    np.testing.assert_allclose(found, [fit.params, fit.bse, lower, upper, fit.pvalues], 1e-4, 1e-12)


def test_log_odds_are_the_models_and_intervals_are_those_of_statsmodels(rows):
    db = trained(rows, f"{INPUTS}, Bought PREDICT")
    table, terms = table_of(db, ", 'Bought', 0.9"), design(rows).iloc[:, :8]
    query = """SELECT Log(PredictProbability(Bought, 1) - PredictProbability(Bought, NULL))
        - Log(PredictProbability(Bought, 0) - PredictProbability(Bought, NULL))
        FROM M NATURAL PREDICTION JOIN @rows AS t"""
    odds = db.execute(query, {"rows": rows}).to_pandas().iloc[:, 0]
    np.testing.assert_allclose(terms @ table.Coefficient[terms.columns], odds, atol=1e-9)
    assert_same(table, sm.Logit(rows.Bought, terms).fit(disp=0), 0.9)
    assert [*table.index[table.Note == "reference"]] == ["Town=b", "Owns=False"]
    assert {*table.TargetState + table.AgainstState} == {"10"}
    np.testing.assert_allclose(
        table[["OddsRatio", "OddsRatioUpper"]], np.exp(table[["Coefficient", "Upper"]])
    )


def test_each_of_several_classes_is_set_against_the_commonest(rows):
    db = trained(rows, f"{INPUTS}, Brand PREDICT")
    table, terms = table_of(db), design(rows).iloc[:, :8]
    fit = sm.MNLogit(rows.Brand.map("yxz".index), terms).fit(disp=0)
    scores = [np.zeros(COUNT)]
    for place, state in enumerate("xz"):
        own = table[table.TargetState == state].loc[terms.columns]
        np.testing.assert_allclose(own.Estimate, fit.params[place], 1e-5)
        np.testing.assert_allclose(own.StandardError, fit.bse[place], 1e-5)
        scores.append(terms @ own.Coefficient)
    query = "SELECT PredictProbability(Brand, 'z') FROM M NATURAL PREDICTION JOIN @rows AS t"
    chances = db.execute(query, {"rows": rows}).to_pandas().iloc[:, 0]
    np.testing.assert_allclose(softmax(scores, axis=0)[2], chances, atol=0.005)  # Smoothed.


@pytest.mark.parametrize(
    ("columns", "using"),
    [
        ("Age, Pay, Twin", "Linear_Regression (FORCE_REGRESSOR = 'Age')"),
        (f"{INPUTS}, Items (Item, Qty)", "Logistic_Regression"),
    ],
)
def test_a_number_is_given_in_its_own_units(rows, columns, using):
    db = trained(rows, f"{columns}, Spend PREDICT", using)
    table = table_of(db)
    terms = design(rows)[table.index[table.Note.isna()]]
    query = "SELECT Spend FROM M NATURAL PREDICTION JOIN @rows AS t"
    estimates = db.execute(query, {"rows": rows}).to_pandas().Spend
    np.testing.assert_allclose(terms @ table.Coefficient[terms.columns], estimates)
    assert_same(table, sm.OLS(rows.Spend, terms).fit())
    assert_same(
        table_of(db, ", '', 0.95, TRUE"), sm.OLS(rows.Spend, terms).fit("pinv", "HC1", use_t=True)
    )
    assert table.OddsRatio.isna().all()
    assert "Twin" not in columns or table.Note["Twin"] == "left out"


def test_weights_and_groups_give_sandwich_errors(rows, monkeypatch):
    monkeypatch.setattr(refits, "_CELLS_PER_CHUNK", 30)  # A group then spans several chunks.
    terms, grouped = design(rows)[["(Intercept)", "Age"]], "WITH HOLDOUT (0 PERCENT) GROUP BY Shop"
    db = trained(rows, "Age, W, Spend PREDICT", "Linear_Regression")
    assert_same(table_of(db), sm.WLS(rows.Spend, terms, rows.W).fit("pinv", "HC1", use_t=True))
    db = trained(rows, "Age, Bought PREDICT", holdout=grouped)
    by_shop = {"cov_type": "cluster", "cov_kwds": {"groups": rows.Shop}, "use_t": True}
    assert_same(table_of(db), sm.Logit(rows.Bought, terms).fit(disp=0, **by_shop))


def test_collinear_and_separating_terms_get_no_interval_and_spoil_no_other(rows):
    table = table_of(trained(rows, "Age, Twin, Odd, Owns, Bought PREDICT"))
    notes = table.Note.dropna().to_dict()
    assert (
        notes.items() >= {"Age": "collinear", "Twin": "collinear", "Odd=usual": "separated"}.items()
    )
    assert table.Lower[[*notes]].isna().all() and table.Coefficient.notna().all()
    usual = rows[rows.Odd == "usual"]
    fit = sm.Logit(usual.Bought, design(usual)[["(Intercept)", "Age", "Owns=True"]]).fit(disp=0)
    expected = fit.params["Owns=True"], fit.bse["Owns=True"]
    assert (*table.loc["Owns=True", ["Estimate", "StandardError"]],) == pytest.approx(expected)


def test_only_the_training_cases_that_pass_the_filter_count(rows):
    using = "Logistic_Regression WITH FILTER(Age > 30)"
    db = trained(
        rows.assign(Bought=rows.Bought.where(rows.Id % 5 > 0)),
        "Age, Bought PREDICT",
        using,
        "WITH HOLDOUT (30 PERCENT)",
    )
    query = "SELECT * FROM S.CASES WHERE IsTrainingCase() AND Age > 30 AND Bought IS NOT NULL"
    used = rows.iloc[db.execute(query).to_pandas().Id]
    assert_same(table_of(db), sm.Logit(used.Bought, design(used).iloc[:, :2]).fit(disp=0))


def test_without_its_cases_a_model_has_coefficients_but_no_intervals(rows):
    db = trained(rows, "Age, Bought PREDICT")
    before = table_of(db)
    db.execute("INSERT OR REPLACE INTO S BY NAME @rows", {"rows": rows[:300]})
    old = table_of(db, " VERSION 1")
    assert old.Coefficient.equals(before.Coefficient) and old.Lower.isna().all()
    db.execute("DELETE FROM S.CASES")
    result = db.execute("CALL SystemGetCoefficients(M)")
    assert result.to_pandas().StandardError.isna().all() and "no intervals" in result.notices[0]


@pytest.mark.parametrize(
    ("using", "message"), [("Neural_Network", "hidden layer"), ("Decision_Trees", "does not apply")]
)
def test_other_models_are_refused(rows, using, message):
    with pytest.raises(dmxlite.Error, match=message):
        table_of(trained(rows[:60], "Age, Bought PREDICT", using))
