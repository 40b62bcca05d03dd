"""Microsoft_Linear_Regression, against LinearRegression and figures that a server printed."""

import math
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from threadpoolctl import threadpool_info, threadpool_limits

import dmxlite
from dmxlite.algorithms.linear import train as training

JOIN = "FROM M NATURAL PREDICTION JOIN @rows AS t"
ITEMS = ["apples", "bread", "cheese"]


def train(frame, parameters="", **declared):
    """The connection, and the notices of training. Undeclared columns are inputs, but for Y."""
    usual = dict.fromkeys(frame, "DOUBLE CONTINUOUS") | {"Y": "DOUBLE CONTINUOUS PREDICT"}
    columns = ", ".join(f"{name} {declared.get(name, usual[name])}" for name in frame)
    nested = "Item, Size" if "Size" in columns else "Item"
    listed = ", ".join(frame).replace("Basket", f"Basket ({nested})")
    using = "Microsoft_Linear_Regression" + (parameters and f" ({parameters})")
    db = dmxlite.connect()
    db.execute(f"CREATE MINING MODEL M (Id LONG KEY, {columns}) USING {using} WITH DRILLTHROUGH")
    rows = frame.assign(Id=range(len(frame)))
    return db, db.execute(f"INSERT INTO M ({listed}, Id) @rows", {"rows": rows}).notices


def cases(count=500, seed=0):
    """Y depends on A, B and C, which are correlated, and not on Noise."""
    random = np.random.default_rng(seed)
    a, b, c, noise, error = random.normal(size=(5, count))
    frame = pd.DataFrame({"A": a, "Noise": noise, "B": 100 + 20 * (a + b), "C": (c - a) / 1000})
    return frame.assign(Y=7 + 5 * frame["A"] - 0.1 * frame["B"] + 900 * frame["C"] + error)


def distribution(db, target="Y"):
    query = f"SELECT NODE_DISTRIBUTION FROM M.CONTENT WHERE ATTRIBUTE_NAME = '{target}'"
    [(rows,)] = db.execute(query)
    return rows


def values(db, value_type, target="Y"):
    rows = [row for row in distribution(db, target) if row["VALUETYPE"] == value_type]
    return {row["ATTRIBUTE_NAME"]: row["ATTRIBUTE_VALUE"] for row in rows}


def formula(db, target="Y"):
    """The coefficients by name, and the intercept under ''."""
    terms = values(db, 7, target) | values(db, 11, target)
    return {name: float(value) for name, value in terms.items()}


def least_squares(inputs, target):
    fitted = LinearRegression(tol=1e-14).fit(inputs, target)
    return dict(zip(inputs, fitted.coef_, strict=True)) | {"": fitted.intercept_}


def applied(terms, inputs):
    return (terms[""] + inputs @ pd.Series(terms)[inputs.columns]).to_numpy()


def estimates(db, frame, target="Y"):
    return db.execute(f"SELECT {target} {JOIN}", {"rows": frame}).to_pandas()[target].to_numpy()


def log_likelihood_gain(frame, regressors, name):
    """How far `-(n/2) ln(RSS/n)` falls without one of the regressors."""

    def squares(names):
        inputs = frame[list(names)]
        return np.sum((frame["Y"] - applied(least_squares(inputs, frame["Y"]), inputs)) ** 2)

    others = [each for each in regressors if each != name]
    return len(frame) / 2 * math.log(squares(others) / squares(regressors))


@pytest.fixture(scope="module")
def published():
    """17,484 synthetic cases with exactly the moments of the published Yearly Income and Age."""
    drawn = np.random.default_rng(0).normal(size=(17484, 2))
    age, error = np.linalg.qr(drawn - drawn.mean(axis=0))[0].T * math.sqrt(17484)
    slope, age_variance = 471.687717702463, 126.969442359327
    age = 45 + age * math.sqrt(age_variance)
    error = error * math.sqrt(1041275619.52776 - slope**2 * age_variance)
    return pd.DataFrame({"Age": age, "Y": 35793.5477381267 + slope * age + error})


def test_reproduce_the_published_estimate_and_deviation(published):
    db, _ = train(published)
    query = "SELECT Y, PredictVariance(Y), PredictStdev(Y) FROM M NATURAL PREDICTION JOIN (SELECT 20 AS Age) AS t"
    expected = 45227.302092176, 1012968919.28372, 31827.1726561396
    assert db.execute(query).fetchone() == pytest.approx(expected, rel=1e-12)


def test_reproduces_the_published_variance_with_no_regressor(published):
    rows = distribution(train(published[["Y"]])[0])
    assert [row["VALUETYPE"] for row in rows] == [1, 3, 11]
    variances = [0, 1041275619.52776, 1041216662.54387]
    assert [row["VARIANCE"] for row in rows] == pytest.approx(variances, rel=1e-12)


def test_coefficients_agree_with_linear_regression():
    frame, fresh = cases(), cases(50, seed=1)[["A", "B", "C"]]
    db, _ = train(frame)
    expected = least_squares(frame[["A", "B", "C"]], frame["Y"])
    assert formula(db) == pytest.approx(expected, rel=1e-9)
    assert estimates(db, fresh) == pytest.approx(applied(expected, fresh), rel=1e-9)


def test_content():
    frame = cases()[["A", "B", "Y"]]
    db, _ = train(frame)
    listed = db.execute(
        """SELECT NODE_TYPE, NODE_UNIQUE_NAME, PARENT_UNIQUE_NAME, ATTRIBUTE_NAME, NODE_CAPTION,
          NODE_SUPPORT, NODE_PROBABILITY, MARGINAL_PROBABILITY, CHILDREN_CARDINALITY FROM M.CONTENT"""
    )
    assert listed.fetchall() == [
        (1, "0", None, "", "", 0, 0, 0, 1),
        (25, "000000002", "0", "Y", "All", 500, 1, 1, 0),
    ]
    terms, means, variances = (
        least_squares(frame[["A", "B"]], frame["Y"]),
        frame.mean(),
        frame.var(ddof=0),
    )
    expected = [("Y", means["Y"], 500, 1, variances["Y"], 3)]
    for name in "AB":
        gain = log_likelihood_gain(frame, "AB", name) + math.log(0.5) - math.log(500) / 2
        expected += [
            (name, terms[name], 0, 0, variances[name], 7),
            (name, gain, 0, 0, 0, 8),
            (name, means[name], 0, 0, variances[name], 9),
        ]
    residual = np.var(frame["Y"] - applied(terms, frame[["A", "B"]])) * 500.01 / 501
    expected.append(("", terms[""], 0, 0, residual, 11))
    missing, *rows = (tuple(row.values()) for row in distribution(db))
    assert missing == ("Y", "Missing", 0, 0, 0, 1)
    assert [row[0] for row in rows] == [row[0] for row in expected]
    numbers = np.array([row[1:] for row in rows], dtype=float)
    assert numbers == pytest.approx(np.array([row[1:] for row in expected]))


def test_force_regressor_keeps_a_useless_input_beside_the_useful():
    frame = cases()
    db, _ = train(frame, "FORCE_REGRESSOR = '{[noise]}'")
    assert formula(db) == pytest.approx(least_squares(frame.drop(columns="Y"), frame["Y"]))
    with pytest.raises(dmxlite.Error, match=r"FORCE_REGRESSOR names \[Nose\]"):
        train(frame, "FORCE_REGRESSOR = 'Nose'")


def test_every_input_is_a_candidate_whatever_is_flagged():
    db, _ = train(cases(), A="DOUBLE CONTINUOUS REGRESSOR", Noise="DOUBLE CONTINUOUS REGRESSOR")
    assert list(formula(db)) == ["A", "B", "C", ""]


def test_complexity_penalty_decides_on_a_weak_input():
    frame = cases()
    frame["Y"] += 0.15 * frame["Noise"]
    margin = log_likelihood_gain(frame, ["A", "B", "C", "Noise"], "Noise") - math.log(500) / 2
    for change, is_kept in (-0.01, True), (0.01, False):
        db, _ = train(frame, f"COMPLEXITY_PENALTY = {1 - math.exp(-margin - change):.12f}")
        assert ("Noise" in formula(db)) == is_kept


def test_the_parameters_of_splits_are_checked_and_change_nothing():
    frame = cases()
    db, _ = train(frame, "MINIMUM_SUPPORT = 9000, SCORE_METHOD = 1, SPLIT_METHOD = 2")
    assert distribution(db) == distribution(train(frame)[0])
    with pytest.raises(dmxlite.Error, match="SCORE_METHOD cannot be 2"):
        train(frame, "SCORE_METHOD = 2")


def test_only_the_best_and_the_forced_inputs_are_used():
    frame = cases()[["A", "Noise", "B"]]
    frame["Y"] = 5 * frame["A"] + frame["Noise"] / 2 + frame["B"] / 1000
    only = "DOUBLE CONTINUOUS PREDICT_ONLY"
    db, notices = train(frame, "MAXIMUM_INPUT_ATTRIBUTES = 2, FORCE_REGRESSOR = 'Noise'", Y=only)
    assert formula(db) == pytest.approx(least_squares(frame[["A", "Noise"]], frame["Y"]))
    assert notices[0].startswith("[M]: 1 input attribute left out by feature selection")


def test_a_dropped_target_is_predicted_from_its_marginals():
    frame = cases().assign(Z=lambda frame: (frame["A"] > 1) * 1.0)
    db, _ = train(frame, "MAXIMUM_OUTPUT_ATTRIBUTES = 1", Z="DOUBLE CONTINUOUS PREDICT_ONLY")
    query = f"SELECT DISTINCT Z, PredictVariance(Z), PredictNodeId(Z), PredictNodeId(Y) {JOIN}"
    [row] = db.execute(query, {"rows": frame})
    assert row[:2] == pytest.approx((frame["Z"].mean(), frame["Z"].var(ddof=0)))
    assert row[2:] == (None, "000000004")


def test_a_missing_regressor_takes_its_mean():
    frame = cases()[["A", "B", "C", "Y"]]
    frame.loc[::9, "A"] = frame.loc[::13, "B"] = None
    db, _ = train(frame)
    filled = frame.fillna(frame.mean()).drop(columns="Y")
    expected = least_squares(filled, frame["Y"])
    assert formula(db) == pytest.approx(expected)
    assert estimates(db, frame) == pytest.approx(applied(expected, filled))
    unmapped = applied(expected, filled.assign(C=frame["C"].mean()))
    assert estimates(db, frame[["A", "B"]]) == pytest.approx(unmapped)
    assert db.execute("SELECT Y FROM M").fetchone()[0] == pytest.approx(frame["Y"].mean())


def test_cases_without_the_target_change_only_its_probability():
    frame = cases()[["A", "B", "C", "Y"]]
    frame.loc[::9, "A"] = None
    known = frame[100:]
    frame = pd.concat([frame[:100].assign(Y=np.nan, A=1e30), known])
    db, _ = train(frame)
    filled = known.fillna(known.mean()).drop(columns="Y")
    assert formula(db) == pytest.approx(least_squares(filled, known["Y"]))
    query = "SELECT PredictProbability(Y), PredictSupport(Y), PredictProbability(Y, NULL) FROM M"
    assert db.execute(query).fetchone() == pytest.approx((408 / 516, 400, 108 / 516))


def test_several_targets_each_use_their_own_cases_and_inputs():
    frame = cases()[["A", "B", "C", "Y"]]
    frame.insert(
        0, "Z", frame["Y"] + frame["A"] + frame["B"] + 1e3 * frame["C"] + cases(seed=1)["A"]
    )
    frame.loc[::5, "Z"] = None
    db, _ = train(frame, Z="DOUBLE CONTINUOUS PREDICT_ONLY", B="DOUBLE CONTINUOUS PREDICT")
    for target, inputs in {"Y": "ABC", "B": "ACY", "Z": "ABCY"}.items():
        known = frame.dropna(subset=target)
        expected = least_squares(known[list(inputs)], known[target])
        assert formula(db, target) == pytest.approx(expected)
        assert estimates(db, frame, target) == pytest.approx(applied(expected, frame[list(inputs)]))
    listed = db.execute("SELECT ATTRIBUTE_NAME FROM M.CONTENT WHERE NODE_TYPE = 25").fetchall()
    assert listed == [("Z",), ("B",), ("Y",)]


def test_a_large_offset_costs_no_precision():
    frame = cases(70_000)[["A", "B", "C", "Y"]]
    frame["A"] = (frame["A"] + 1e11) - 1e11
    expected = least_squares(frame[["A", "B", "C"]], frame["Y"])
    found = formula(train(frame.assign(A=frame["A"] + 1e11))[0])
    assert [found[name] for name in "ABC"] == pytest.approx(
        [expected[name] for name in "ABC"], rel=1e-9
    )


def test_collinear_and_constant_inputs_leave_the_fit_as_it_was():
    frame = cases()[["A", "B", "C", "Y"]]
    padded = frame.assign(Sum=frame["A"] + frame["B"], Constant=0.1, Never=np.nan)
    db, _ = train(padded)
    inputs = frame.drop(columns="Y")
    assert len(formula(db)) == 4
    assert estimates(db, padded) == pytest.approx(
        applied(least_squares(inputs, frame["Y"]), inputs)
    )


def test_dates_count_as_days_and_estimates_keep_their_type():
    days = [datetime(2020, 1, 1) + timedelta(day) for day in range(21)]
    frame = pd.DataFrame({"Day": days, "Y": 5 + 3 * np.arange(21)})
    db, _ = train(frame, Day="DATE CONTINUOUS PREDICT", Y="LONG CONTINUOUS PREDICT")
    assert (formula(db)["Day"], values(db, 9)) == (pytest.approx(3), {"Day": "2020-01-11"})
    asked = pd.DataFrame({"Day": [datetime(2020, 2, 1)], "Y": [305]})
    [(y, day)] = db.execute(f"SELECT Y, Day {JOIN}", {"rows": asked})
    assert (y, type(y)) == (98, int)
    assert abs(day - days[0] - timedelta(100)) < timedelta(seconds=1)


def test_an_estimate_too_large_for_a_double_is_null():
    frame = cases()[["A", "Y"]]
    db, _ = train(frame.assign(A=frame["A"] * 1e-130, Y=frame["Y"] * 1e98))
    rows = db.execute(f"SELECT Y {JOIN}", {"rows": pd.DataFrame({"A": [1e100, 0]})}).fetchall()
    assert rows[0] == (None,)
    assert math.isfinite(rows[1][0])


def test_every_case_is_in_the_formulas_node():
    db, _ = train(cases(40))
    [(node,)] = db.execute("SELECT PredictNodeId(Y) FROM M")
    assert len(db.execute(f"SELECT Id FROM M.CASES WHERE IsInNode('{node}')").fetchall()) == 40


def test_a_discrete_column_is_refused():
    with pytest.raises(dmxlite.Error, match=r"cannot use \[A\], which is DISCRETE"):
        train(cases(), A="DOUBLE DISCRETE")


def baskets(sizes, sized):
    return [
        [
            {"Item": item, "Size": size} if sized else {"Item": item}
            for item, size in row.items()
            if not np.isnan(size)
        ]
        for row in sizes.to_dict("records")
    ]


def basket_cases():
    """Scalar cases, and the size of each item bought, NaN if it is not."""
    random = np.random.default_rng(5)
    sizes = pd.DataFrame(random.integers(1, 6, (500, 3)), columns=ITEMS)
    return cases()[["A", "Y"]], sizes.where(random.random((500, 3)) < 0.4)


def test_an_item_is_a_regressor_whose_absence_counts_if_the_table_is_mapped():
    frame, sizes = basket_cases()
    held = sizes[["apples", "bread"]].notna().astype(float)
    frame = frame.assign(Y=frame["Y"] + held @ [8, -5], Basket=baskets(sizes, False))
    db, _ = train(frame, Basket="TABLE (Item TEXT KEY)")
    inputs = held.rename(columns="Basket({})".format).assign(A=frame["A"])
    expected = least_squares(inputs, frame["Y"])
    assert formula(db) == pytest.approx(expected)
    assert estimates(db, frame) == pytest.approx(applied(expected, inputs))
    unmapped = inputs.assign(**inputs.drop(columns="A").mean())
    assert estimates(db, frame[["A"]]) == pytest.approx(applied(expected, unmapped))


@pytest.mark.parametrize("lacking", [0, 100])
def test_a_nested_number_and_its_presence_are_both_regressors(lacking):
    frame, sizes = basket_cases()
    frame = frame.assign(Y=frame["Y"] + sizes.fillna(0) @ [8, -5, 3], Basket=baskets(sizes, True))
    frame.loc[frame.index < lacking, "Y"] = None
    db, _ = train(frame, Basket="TABLE (Item TEXT KEY, Size DOUBLE CONTINUOUS)")
    frame, sizes = frame[lacking:], sizes[lacking:].rename(columns="Basket({}).Size".format)
    held = sizes.notna().astype(float).add_suffix(" = Existing")
    inputs = pd.concat([frame["A"], sizes.fillna(sizes.mean()), held], axis=1)
    expected = least_squares(inputs, frame["Y"])
    assert formula(db) == pytest.approx(expected)
    means = {name: float(mean) for name, mean in values(db, 9).items()}
    assert means == pytest.approx(inputs.mean().to_dict())
    assert estimates(db, frame) == pytest.approx(applied(expected, inputs))


@pytest.mark.parametrize("limit", [255, 0])
def test_the_few_items_that_matter_are_found_among_16000(limit, monkeypatch):
    monkeypatch.setattr(training, "MOST_LINEAR_TERMS", 300)
    random = np.random.default_rng(0)
    chosen = random.integers(0, 3, 2000)
    items = np.column_stack([-1 - chosen, random.permutation(16_000).reshape(2000, 8)])
    y = 10 * chosen + random.uniform(-1, 1, 2000)
    frame = pd.DataFrame(
        {"Y": y, "Basket": [[{"Item": item} for item in row] for row in items.tolist()]}
    )
    db, notices = train(
        frame, f"MAXIMUM_INPUT_ATTRIBUTES = {limit}", Basket="TABLE (Item LONG KEY)"
    )
    assert len(formula(db)) == 3
    assert estimates(db, frame) == pytest.approx(
        frame["Y"].groupby(chosen).transform("mean").to_numpy()
    )
    assert any("lowered to 300" in notice for notice in notices) == (limit == 0)


def test_training_leaves_the_threads_of_blas_as_they_were():
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(3) as pool:
        before = threadpool_info()
        list(pool.map(train, [cases(20_000)] * 6))
        assert threadpool_info() == before


def income_by_age(real_data, holdout):
    db = dmxlite.connect(sources={"Shop": real_data / "adventureworks"})
    db.executescript(f"""
        CREATE MINING STRUCTURE S (Id LONG KEY, Age LONG CONTINUOUS, Y DOUBLE CONTINUOUS) {holdout};
        ALTER MINING STRUCTURE S ADD MINING MODEL M (Id, Age, Y PREDICT)
          USING Microsoft_Linear_Regression;
        INSERT INTO S (Id, Age, Y)
          OPENQUERY(Shop, 'SELECT CustomerKey, Age, YearlyIncome FROM vTargetMail')""")
    query = "SELECT Y, PredictStdev(Y) FROM M NATURAL PREDICTION JOIN (SELECT 20 AS Age) AS t"
    return np.array([*formula(db).values(), *db.execute(query).fetchone()])


def test_income_by_age_on_the_whole_data(real_data):
    # 31850.366 is the root of RSS/n, before the correction for the number of terms.
    expected = [469.312, 35989.205, 45375.444, 31850.366 * math.sqrt(18484.01 / 18485)]
    assert income_by_age(real_data, "") == pytest.approx(expected, abs=5e-4)


def test_income_by_age_with_1000_cases_held_out(real_data):
    found = income_by_age(real_data, "WITH HOLDOUT (1000 CASES)")
    assert (np.abs(found - [471.69, 35793.5, 45227.3, 31827.2]) <= [15, 700, 400, 130]).all()


def test_held_out_rmse_is_within_one_percent_of_linear_regression(real_data):
    frame = pd.read_csv(real_data / "public" / "california_housing.csv")
    frame = frame.drop(columns=["id", "ocean_proximity"]).rename(
        columns={"median_house_value": "Y"}
    )
    test = frame.sample(frac=0.3, random_state=1)
    known = frame.drop(test.index)
    means = known.drop(columns="Y").mean()
    peer = least_squares(known[means.index].fillna(means), known["Y"])
    ours, theirs = (
        math.sqrt(np.mean((test["Y"] - found) ** 2))
        for found in (
            estimates(train(known)[0], test),
            applied(peer, test[means.index].fillna(means)),
        )
    )
    assert ours <= 1.01 * theirs


@pytest.mark.parametrize("seed", range(4))
def test_of_inputs_that_say_the_same_the_first_is_taken(seed):
    frame = cases(seed=seed)
    units = {f"A{number}": frame["A"] * 1.8**number + 32 for number in range(1, 7)}
    db, _ = train(pd.DataFrame({"A": frame["A"], **units, "Y": frame["Y"]}))
    query = "SELECT FLATTENED (SELECT ATTRIBUTE_NAME FROM NODE_DISTRIBUTION WHERE VALUETYPE = 7) FROM M.CONTENT WHERE NODE_TYPE = 25"
    assert db.execute(query).fetchall() == [("A",)]
