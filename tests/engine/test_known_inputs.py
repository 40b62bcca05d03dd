"""Known inputs, several keys and quantiles in queries, on synthetic sales with planted effects."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import dmxlite

WEEKS = pd.date_range("2022-01-03", periods=86, freq="W-MON")
PAST, STEPS = 80, 6
KEYS = list(product(("North", "South"), (1, 2)))
DEAL = 40  # What a deal adds to each series' level of about 100.
LAYOUTS = {
    "flat": (
        """Store TEXT KEY, Product LONG KEY, Week DATE KEY TIME, Price DOUBLE CONTINUOUS REGRESSOR,
        Deal TEXT DISCRETE REGRESSOR, Units DOUBLE CONTINUOUS PREDICT""",
        None,
    ),
    "nested times": (
        """Store TEXT KEY, Product LONG KEY, Rows TABLE (Week DATE KEY TIME,
        Price DOUBLE CONTINUOUS REGRESSOR, Deal TEXT DISCRETE REGRESSOR,
        Units DOUBLE CONTINUOUS PREDICT)""",
        ["Store", "Product"],
    ),
    "nested products": (
        """Store TEXT KEY, Week DATE KEY TIME, Deal TEXT DISCRETE REGRESSOR, Rows TABLE (
        Product LONG KEY, Price DOUBLE CONTINUOUS REGRESSOR, Units DOUBLE CONTINUOUS PREDICT)""",
        ["Store", "Week", "Deal"],
    ),
}


def _sales():
    random = np.random.default_rng(0)
    deals = {store: random.random(len(WEEKS)) < 0.25 for store, _ in KEYS}
    for store, number in KEYS:
        deals[store][PAST:] = [0, 1, 0, 0, 1, 0]
        price = random.choice([2.0, 2.5, 3.0], len(WEEKS))
        units = 100 + DEAL * deals[store] - 10 * (price - 2.5) + random.normal(size=len(WEEKS))
        named = {"Store": store, "Product": number, "Week": WEEKS, "Price": price}
        yield pd.DataFrame(named | {"Deal": np.where(deals[store], "yes", "no"), "Units": units})


SALES = pd.concat(_sales(), ignore_index=True)
HISTORY, FUTURE = SALES[SALES.Week < WEEKS[PAST]], SALES[SALES.Week >= WEEKS[PAST]]
PLAN, TRUTH = FUTURE.drop(columns="Units"), FUTURE.Units.to_numpy().reshape(len(KEYS), STEPS)


def shaped(rows, layout):
    if not (outer := LAYOUTS[layout][1]):
        return rows
    return pd.DataFrame(
        dict(zip(outer, key, strict=True)) | {"Rows": inner.drop(columns=outer).to_dict("records")}
        for key, inner in rows.groupby(outer)
    )


def trained(rows=HISTORY, layout="flat", db=None):
    db = db or dmxlite.connect()
    db.execute(f"CREATE MINING MODEL M ({LAYOUTS[layout][0]}) USING Microsoft_Time_Series")
    db.notices = db.execute("INSERT INTO M BY NAME @rows", {"rows": shaped(rows, layout)}).notices
    return db


@pytest.fixture(scope="module")
def db():
    return trained()


def forecast(db, rows=None, arguments=f"{STEPS}", item="Units"):
    """Return the values as [key, step], and the notices."""
    join = "" if rows is None else "NATURAL PREDICTION JOIN @rows AS t"
    result = db.execute(
        f"SELECT FLATTENED (SELECT {item} FROM PredictTimeSeries(Units, {arguments})) FROM M {join}",
        {"rows": rows},
    )
    return np.array(result.fetchall(), dtype=float).reshape(len(KEYS), -1), result.notices


def test_a_plan_in_any_order_gives_the_sales_that_followed(db):
    means, notices = forecast(db, PLAN.sample(frac=1, random_state=0))
    assert np.abs(means - TRUTH).max() < 7
    assert notices == []


@pytest.mark.parametrize("layout", list(LAYOUTS)[1:])
def test_nested_layouts_agree_with_the_flat_one(db, layout, tmp_path):
    trained(layout=layout, db=dmxlite.connect(tmp_path)).close()
    query = """SELECT FLATTENED Product, Store, PredictTimeSeries(Units, 6) FROM M
        NATURAL PREDICTION JOIN @rows AS t WHERE Store = 'south' AND Product = 2"""
    rows = dmxlite.connect(tmp_path).execute(query, {"rows": shaped(PLAN, layout)}).fetchall()
    flat = db.execute(query, {"rows": PLAN}).fetchall()
    assert [row[3] for row in rows] == pytest.approx([row[3] for row in flat])
    assert [row[:3] for row in rows] == [(2, "South", week) for week in WEEKS[PAST:]]


def test_keys_name_the_series_everywhere(db):
    assert [row[:2] for row in db.execute("SELECT * FROM M")] == KEYS
    joined = "SELECT t.s, t.p FROM M PREDICTION JOIN (SELECT 'South' AS s, 1 AS p, 1 AS w, 2.0 AS c) AS t"
    pairs = "M.Store = t.s AND M.Product = t.p AND M.Week = t.w AND M.Price = t.c"
    assert db.execute(f"{joined} ON {pairs}").fetchall() == KEYS
    names = {f"{store} / {number}:Units" for store, number in KEYS}
    assert names <= {name for (name,) in db.execute("SELECT ATTRIBUTE_NAME FROM M.CONTENT")}
    assert names == {row[1] for row in db.execute("CALL SystemGetForecastAccuracy(M, 1, 1)")}


def test_what_is_assumed_is_said_and_is_what_is_used(db):
    means, notices = forecast(db)
    usual = HISTORY.groupby(["Store", "Product"]).Price.agg(lambda prices: prices[-25:].median())
    assumed = PLAN.assign(Deal="no", Price=usual.repeat(STEPS).to_numpy())
    assert means == pytest.approx(forecast(db, assumed)[0])
    assert len(notices) == 2
    assert "4 series forecast without some future values of [Deal]" in notices[0]
    assert "'no' for [North / 1:Units]" in notices[0]


def test_a_row_goes_to_its_own_series_and_step(db):
    plain, _ = forecast(db)
    one = {"Store": ["South"], "Product": [1], "Deal": ["yes"]}
    for time in WEEKS[PAST + 3], 4:
        lifts = forecast(db, pd.DataFrame(one | {"Week": [time]}))[0] - plain
        assert lifts[2, 3] == pytest.approx(DEAL, abs=5)
        lifts[2, 3] = 0
        assert np.abs(lifts).max() < 1e-6


def test_rows_without_a_key_are_for_all_its_values(db):
    by_store = PLAN[["Store", "Week", "Deal"]].drop_duplicates()
    assert forecast(db, by_store)[0] == pytest.approx(forecast(db, PLAN.drop(columns="Price"))[0])
    with pytest.raises(dmxlite.ProgrammingError, match=r"nothing is mapped to \[Product\]"):
        forecast(db, FUTURE.drop(columns="Product"))
    with pytest.raises(dmxlite.DataError, match="has two rows at"):
        forecast(db, PLAN.drop(columns="Product"))


@pytest.mark.parametrize("past", [HISTORY, HISTORY.drop(columns="Units")])
def test_past_rows_of_a_plan_are_left_out(db, past):
    means, notices = forecast(db, pd.concat([past, PLAN]))
    assert means == pytest.approx(forecast(db, PLAN)[0])
    assert notices == ["320 rows of the join left out: their times are in the training data"]


@pytest.mark.parametrize(("option", "first"), [("EXTEND", 0), ("REPLACE", 2)])
def test_new_sales_and_a_plan_come_in_one_join(db, option, first):
    rows = FUTURE.assign(Units=FUTURE.Units.where(FUTURE.Week < WEEKS[PAST + 2]))[::-1]
    means, notices = forecast(db, rows, f"{STEPS - first}, {option}_MODEL_CASES")
    assert np.abs(means - TRUTH[:, first:]).max() < 7
    assert option == "REPLACE" or (means[:, :2] == TRUTH[:, :2]).all()
    assert notices == []


def test_a_plan_may_come_with_the_training_rows(db):
    assert forecast(trained(pd.concat([HISTORY, PLAN])))[0] == pytest.approx(forecast(db, PLAN)[0])


def test_an_unseen_state_and_a_stray_time_are_reported(db):
    _, notices = forecast(db, PLAN.replace({"yes": "BOGOF"}))
    assert "8 values of [Deal] not seen in training, and read as missing: 'BOGOF'" in notices
    with pytest.raises(dmxlite.DataError, match="not evenly spaced"):
        forecast(db, PLAN.assign(Week=PLAN.Week + pd.Timedelta(days=2)))


def test_an_input_that_cannot_count_is_not_accepted_silently():
    assert any("[Price] never changes" in n for n in trained(HISTORY.assign(Price=2.0)).notices)
    with pytest.raises(dmxlite.DataError, match=r"\[Deal\] has no value in any series"):
        trained(HISTORY.assign(Deal=None))
    blanks = HISTORY.assign(Price=HISTORY.Price.where(HISTORY.Week != WEEKS[7]))
    assert any("4 past values of [Price] missing" in n for n in trained(blanks).notices)
    create = "CREATE MINING MODEL M ({}) USING Microsoft_Time_Series".format
    with pytest.raises(dmxlite.ProgrammingError, match=r"\[Deal\] is DISCRETE"):
        dmxlite.connect().execute(
            create(LAYOUTS["flat"][0].replace("DISCRETE REGRESSOR", "DISCRETE"))
        )
    db = dmxlite.connect()
    db.execute(create(LAYOUTS["flat"][0].replace("CONTINUOUS REGRESSOR", "CONTINUOUS")))
    notices = db.execute("INSERT INTO M BY NAME @rows", {"rows": HISTORY}).notices
    assert any("[Price] has no effect" in notice and "REGRESSOR" in notice for notice in notices)


def test_the_back_test_and_past_steps_use_the_true_inputs(db):
    errors = (
        db.execute("CALL SystemGetForecastAccuracy(M, 6, 2)").to_pandas().groupby("ModelName").MAE
    )
    assert errors.max()["M"] < 3 < 8 < errors.min()["Seasonal naive"]
    actual = HISTORY.Units.to_numpy().reshape(len(KEYS), -1)[:, -10:]
    assert np.abs(forecast(db, arguments="-10")[0] - actual).max() < 7


def test_quantiles_rise_follow_the_plan_and_answer_any_chosen_rows(db):
    low, middle, high = (
        forecast(db, PLAN, item=f"PredictQuantile(Units, {p})")[0] for p in (0.025, 0.5, 0.975)
    )
    assert ((low < middle) & (middle < high)).all()
    assert ((low < TRUTH) & (high > TRUTH)).mean() > 0.8
    assert (high - low).max() < DEAL / 2
    query = """SELECT PredictQuantile(Units, @p), (SELECT PredictQuantile(Units, @p) AS q
        FROM TopCount(PredictTimeSeries(Units, 6), $TIME, 2) WHERE $TIME < @last)
        FROM M NATURAL PREDICTION JOIN @rows AS t WHERE Product = 2"""
    for p, expected in (0.975, high), (0.025, low):
        rows = db.execute(query, {"p": p, "rows": PLAN, "last": WEEKS[-1]}).fetchall()
        assert rows == [(row[0], [{"q": row[4]}]) for row in expected[1::2]]


@pytest.mark.parametrize("probability", ["0", "1", "95", "NULL", "'high'", "Units"])
def test_a_quantile_needs_a_probability(db, probability):
    with pytest.raises(dmxlite.Error, match=r"probability|'high'"):
        forecast(db, item=f"PredictQuantile(Units, {probability})")
