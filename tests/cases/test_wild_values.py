"""A few wild values read as missing, and honest long tails are left whole. All data is synthetic."""

from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

import dmxlite

COUNT = 3000
LINEAR, LOGISTIC = "Microsoft_Linear_Regression", "Microsoft_Logistic_Regression"
CLUSTERS = "Microsoft_Clustering (CLUSTER_COUNT = 3, MODELLING_CARDINALITY = 1)"
TREES = "Microsoft_Decision_Trees"


def trained(columns, algorithm, rows=slice(None), **values):
    """A connection that holds the model `m`, and the notices of its training."""
    db, count = dmxlite.connect(), len(next(iter(values.values())))
    db.execute(f"CREATE MINING MODEL m (Id LONG KEY, {columns}) USING {algorithm}")
    table = pa.table({"Id": np.arange(count), **values}).take(np.arange(count)[rows])
    insert = f"INSERT INTO m ({', '.join(table.column_names)}) @rows"
    return db, wild_notices(db.execute(insert, {"rows": table}))


def wild_notices(result):
    return [notice.removeprefix("[m]: ") for notice in result.notices if "wild" in notice]


def notice(count, column):
    noun = "value" if count == 1 else "values"
    return f"{count:,} wild {noun} of [{column}] read as missing: far from all its other values"


def ask(db, item, **values):
    query = f"SELECT {item} FROM m NATURAL PREDICTION JOIN @rows AS t"
    return [row[0] for row in db.execute(query, {"rows": pa.table(values)}).fetchall()]


def spoilt(values, wild):
    """The values with their first few replaced by wild ones, and with those blank instead."""
    rest = list(values[len(wild) :])
    return [*wild, *rest], [None] * len(wild) + rest


@pytest.fixture
def random():
    return np.random.default_rng(3)


@pytest.mark.parametrize(
    "wild",
    [[999999.0], [-9999.0] * 60, [999.0] * 45, [999999.0] * 600, [1e9, -999.0, 4321.0, 1e50] * 9],
    ids=["one", "negative", "near", "a fifth", "several"],
)
@pytest.mark.parametrize(
    ("content", "algorithm"),
    [
        ("CONTINUOUS", LOGISTIC),
        ("CONTINUOUS", CLUSTERS),
        ("CONTINUOUS", TREES),
        ("DISCRETIZED (CLUSTERS, 4)", "Microsoft_Naive_Bayes"),
    ],
)
def test_wild_inputs_train_and_predict_as_blank_ones_do(random, wild, content, algorithm):
    age = random.uniform(18, 80, COUNT)
    bought = random.logistic(age - 49, 6) > 0
    columns, item = (
        f"Age DOUBLE {content}, Y BOOLEAN DISCRETE PREDICT",
        "PredictProbability(Y, TRUE)",
    )
    (db, notices), (blank, none) = (
        trained(columns, algorithm, Age=ages, Y=bought) for ages in spoilt(age, wild)
    )
    assert (notices, none) == ([notice(len(wild), "Age")], [])
    young, old, _ = expected = ask(blank, item, Age=[20.0, 79.0, None])
    assert young < 0.25 and old > 0.75
    assert ask(db, item, Age=[20.0, 79.0, wild[0]]) == pytest.approx(expected, rel=1e-9)


def test_a_singleton_and_a_batch_both_count_a_wild_value(random):
    age = random.integers(18, 80, COUNT)
    ages, _ = spoilt(age.tolist(), [999999])
    columns = "Age LONG CONTINUOUS, Band LONG DISCRETIZED, Y DOUBLE CONTINUOUS PREDICT"
    db, _ = trained(columns, LOGISTIC, Age=ages, Band=ages, Y=2.0 * age)
    for source in "(SELECT 999999 AS Age, 999999 AS Band)", "@rows":
        rows = {"rows": pa.table({"Age": [999999], "Band": [999999]})} if "@" in source else {}
        result = db.execute(f"SELECT Y FROM m NATURAL PREDICTION JOIN {source} AS t", rows)
        blank = pa.nulls(1, pa.int64())
        assert [*result.fetchone()] == pytest.approx(ask(db, "Y", Age=blank, Band=blank))
        result.fetchall()
        assert wild_notices(result) == [notice(1, "Age"), notice(1, "Band")]


def test_linear_regression_keeps_its_slope_and_still_extrapolates(random):
    x = random.uniform(0, 10, COUNT)
    xs, _ = spoilt(x, [999999.0] * 30)
    ys, _ = spoilt((3 * x + 1)[::-1], [-9999.0] * 30)
    columns = "X DOUBLE CONTINUOUS, Y DOUBLE CONTINUOUS PREDICT"
    db, notices = trained(columns, LINEAR, X=xs, Y=ys[::-1])
    assert notices == [notice(30, "X"), notice(30, "Y")]
    found = ask(db, "Y", X=[5.0, 1e4, -1e7, 999999.0])
    assert found == pytest.approx([16, 30001, -3e7, 16], rel=0.02)


def test_a_placeholder_below_is_found_though_an_honest_tail_reaches_as_far_above(random):
    x = np.append(random.lognormal(6, 0.9, COUNT - 3), [9000, 11_000, 14_000])
    xs, _ = spoilt(x, [-9999.0] * 50 + [999999.0])
    db, notices = trained("X DOUBLE CONTINUOUS, Y DOUBLE CONTINUOUS PREDICT", LINEAR, X=xs, Y=x)
    assert notices == [notice(51, "X")]
    assert ask(db, "Y", X=[14_000.0]) == pytest.approx([14_000], rel=0.01)
    with pytest.raises(dmxlite.DataError, match="inf is not a DOUBLE"):
        ask(db, "Y", X=[np.inf])


def test_wild_targets_are_not_scored(random):
    x = random.uniform(0, 10, COUNT)
    ys, _ = spoilt(3 * x + random.normal(size=COUNT), [999999.0] * 30)
    db, _ = trained("X DOUBLE CONTINUOUS, Y DOUBLE CONTINUOUS PREDICT", LINEAR, X=x, Y=ys)
    rows = db.execute("CALL SystemGetCrossValidationResults(m_Structure, m, 3, 0, 'Y')").to_arrow()
    errors = [row["Value"] for row in rows.to_pylist() if row["Measure"].startswith("Root")]
    assert errors == pytest.approx([1, 1, 1], abs=0.1)


@pytest.mark.parametrize(
    "wild", [datetime(1900, 1, 1), datetime(9999, 12, 31), datetime(201, 5, 6)]
)
def test_a_wild_date(random, wild):
    days = random.integers(0, 2000, COUNT)
    dates, _ = spoilt([datetime(2015, 1, 1) + timedelta(day) for day in days.tolist()], [wild] * 20)
    columns = "Sold DATE CONTINUOUS, Y DOUBLE CONTINUOUS PREDICT"
    db, notices = trained(columns, LINEAR, Sold=dates, Y=1.0 * days)
    assert notices == [notice(20, "Sold")]
    assert ask(db, "Y", Sold=[datetime(2025, 1, 1)]) == pytest.approx([3653], rel=0.01)


def test_a_discretized_target_is_predicted_within_its_honest_range(random):
    x = random.uniform(18, 80, COUNT)
    ages, _ = spoilt(x, [999999.0, -9999.0])
    db, _ = trained("X DOUBLE CONTINUOUS, Age DOUBLE DISCRETIZED PREDICT", TREES, X=x, Age=ages)
    assert ask(db, "Age", X=[19.0, 79.0]) == pytest.approx([24, 74], abs=2)


def test_a_wild_case_has_no_likelihood_though_its_cluster_comes_from_the_rest(random):
    a = random.normal(size=COUNT) + 8 * random.integers(2, size=COUNT)
    bs, _ = spoilt(random.normal(a), [999999.0])
    db, _ = trained("A DOUBLE CONTINUOUS, B DOUBLE CONTINUOUS", CLUSTERS, A=a, B=bs)
    usual, wild = ask(db, "PredictCaseLikelihood()", A=[8.0, 8.0], B=[8.0, 999999.0])
    assert wild < 1e-9 and usual > 0.3
    assert len(set(ask(db, "Cluster()", A=[8.0, 8.0], B=[None, 999999.0]))) == 1


def nested(random, rare_price=None):
    """Milk's amount tells the target. A car, if it has a price, is in one basket of a hundred."""
    milk = random.uniform(1, 9, COUNT)
    baskets = [[{"Item": "Milk", "Amount": amount}] for amount in milk.tolist()]
    for basket in baskets[::100]:
        if rare_price:
            basket.append({"Item": "Car", "Amount": rare_price})
        else:
            basket[0]["Amount"] = 5555.0
    db = dmxlite.connect()
    db.execute(
        "CREATE MINING MODEL m (Id LONG KEY, Y DOUBLE CONTINUOUS PREDICT, "
        f"Basket TABLE (Item TEXT KEY, Amount DOUBLE CONTINUOUS)) USING {LINEAR}"
    )
    rows = pa.table({"Id": np.arange(COUNT), "Y": 2 * milk, "Basket": baskets})
    result = db.execute("INSERT INTO m (Id, Y, Basket (Item, Amount)) @rows", {"rows": rows})
    return db, wild_notices(result)


@pytest.mark.parametrize(("amount", "expected"), [(8.0, 16), (5555.0, 10)])
def test_wild_nested_values(random, amount, expected):
    db, notices = nested(random)
    assert notices == [notice(30, "Amount")]
    [in_batch] = ask(db, "Y", Basket=[[{"Item": "Milk", "Amount": amount}]])
    source = f"(SELECT (SELECT 'Milk' AS Item, {amount} AS Amount) AS Basket)"
    [alone] = db.execute(f"SELECT Y FROM m NATURAL PREDICTION JOIN {source} AS t").fetchone()
    assert alone == pytest.approx(in_batch) == pytest.approx(expected, abs=1)


def test_a_rare_item_may_have_a_scale_of_its_own(random):
    assert nested(random, rare_price=30_000.0)[1] == []


HONEST = {
    "incomes": lambda random: random.lognormal(10, 2, COUNT),
    "fortunes": lambda random: random.pareto(1.1, COUNT),
    "profits": lambda random: random.standard_t(1.5, COUNT),
    "rare amounts": lambda random: (random.random(COUNT) < 0.01) * random.lognormal(6, 2, COUNT),
    "rare flag": lambda random: 1.0 * (random.random(COUNT) < 0.003),
    "price list": lambda random: random.choice([0.0, 5, 500], COUNT, p=[0.8, 0.19, 0.01]),
    "large claims": lambda random: (
        random.uniform(50, 150, COUNT) * np.where(random.random(COUNT) < 0.01, 100, 1)
    ),
}


@pytest.mark.parametrize("kind", HONEST)
def test_an_honest_tail_stays_in_a_target_and_in_the_input_that_tells_it(kind):
    for seed in range(5):
        x = HONEST[kind](np.random.default_rng(seed))
        columns = "X DOUBLE CONTINUOUS, Y DOUBLE CONTINUOUS PREDICT"
        db, notices = trained(columns, LINEAR, X=x, Y=2 * x)
        assert notices == []
        assert ask(db, "Y", X=[x.max(), None]) == pytest.approx([2 * x.max(), 2 * x.mean()])


def test_slips_of_the_unit_are_wild_in_an_input_whose_target_does_not_follow(random):
    x = random.uniform(50, 150, COUNT)
    xs, _ = spoilt(x, (100 * x[:40]).tolist())
    db, notices = trained("X DOUBLE CONTINUOUS, Y DOUBLE CONTINUOUS PREDICT", LINEAR, X=xs, Y=x)
    assert notices == [notice(40, "X")]
    assert ask(db, "Y", X=[60.0]) == pytest.approx([60], rel=0.01)


def test_a_far_target_that_a_state_explains_is_kept(random):
    plan = np.where(np.arange(COUNT) < 40, "site", "seat")
    price = np.where(plan == "site", 50_000, random.uniform(5, 50, COUNT))
    columns = "Plan TEXT DISCRETE, Y DOUBLE CONTINUOUS PREDICT"
    db, notices = trained(columns, TREES, Plan=plan, Y=price)
    assert notices == []
    assert ask(db, "Y", Plan=["site"]) == pytest.approx([50_000], rel=0.05)


def test_log_normal_keeps_all_but_placeholders(random):
    xs, _ = spoilt(random.uniform(0, 10, COUNT), [5000.0, 999999.0])
    for flag, count in ("", 2), ("LOG_NORMAL", 1):
        assert trained(f"X DOUBLE {flag} CONTINUOUS", CLUSTERS, X=xs)[1] == [notice(count, "X")]


def test_row_order_and_pieces_change_nothing(random, monkeypatch):
    x = random.lognormal(3, 0.5, COUNT)
    xs, _ = spoilt(x, [7000.0, 999999.0, -9999.0])
    columns, asked = "X DOUBLE CONTINUOUS, Y DOUBLE CONTINUOUS PREDICT", np.arange(-9e3, 9e3, 10)
    expected = ask(trained(columns, LINEAR, X=xs, Y=x)[0], "Y", X=asked)
    monkeypatch.setattr("dmxlite.common.arrays.PIECE_CASES", 100)
    db, notices = trained(columns, LINEAR, random.permutation(COUNT), X=xs, Y=x)
    assert notices == [notice(3, "X")]
    assert ask(db, "Y", X=asked) == pytest.approx(expected)
