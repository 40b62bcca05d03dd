"""Leaderboards, against scikit-learn and against hiding items by hand. The data are synthetic."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import dmxlite

TEST_CASES = "(SELECT * FROM S.CASES WHERE IsTestCase())"


def rows_of(db, call, parameters=None):
    return db.execute(f"CALL {call}", parameters).to_pandas().set_index("ModelName")


@pytest.fixture(scope="module", params=["", ", W"], ids=["equal", "weighed"])
def db(request):
    random = np.random.default_rng(3)
    x, noise = random.normal(size=(2, 600))
    rows = pd.DataFrame({"Id": range(600), "X": x, "Noise": noise})
    rows["Y"] = x + random.normal(size=600)
    rows["Kind"] = np.array(["a", "b", "c"])[np.digitize(rows.Y, [-0.3, 1])]
    rows["W"] = random.uniform(0.2, 3, 600) if request.param else 1.0
    with dmxlite.connect() as db:
        db.execute(
            """CREATE MINING STRUCTURE S (Id LONG KEY, X DOUBLE CONTINUOUS, Noise DOUBLE CONTINUOUS,
            Y DOUBLE CONTINUOUS, Kind TEXT DISCRETE, W DOUBLE WEIGHT) WITH HOLDOUT (30 PERCENT)"""
        )
        for name, columns, more in [
            ("Blind", "Noise, Kind PREDICT", "Decision_Trees"),
            ("Good", "X, Kind PREDICT", "Decision_Trees"),
            ("Part", "X, Kind PREDICT", "Decision_Trees WITH FILTER(X > 0)"),
            ("Line", "X, Y PREDICT", "Linear_Regression"),
        ]:
            db.execute(
                f"ALTER MINING STRUCTURE S ADD MINING MODEL {name} (Id, {columns}{request.param}) "
                f"USING Microsoft_{more}"
            )
        db.execute("INSERT INTO S BY NAME @rows", {"rows": rows})
        yield db


def test_measures_of_several_classes_are_those_of_scikit_learn(db):
    chances = ", ".join(f"PredictProbability(Kind, '{kind}') AS {kind}" for kind in "abc")
    query = f"SELECT t.Kind, t.W, {chances} FROM Good NATURAL PREDICTION JOIN {TEST_CASES} AS t"
    cases = db.execute(query).to_pandas()
    training = db.execute("SELECT Kind, W FROM S.CASES WHERE IsTrainingCase()").to_pandas()
    shares = training.groupby("Kind").W.sum() / training.W.sum()
    board = rows_of(db, "SystemGetLeaderboard(S, Blind, Good, 2, 'Kind')")
    weights = {"sample_weight": cases.W}
    for name, given in ("Good", cases[[*"abc"]]), ("Guessing", pd.DataFrame([shares] * 180)):
        actual = given.to_numpy()[np.arange(180), cases.Kind.map("abc".index)]
        areas = [metrics.roc_auc_score(cases.Kind == k, given[k], **weights) for k in "abc"]
        expected = [
            np.average(-np.log(actual), weights=cases.W),
            metrics.accuracy_score(cases.Kind, given.idxmax(axis=1), **weights),
            np.mean(areas),
        ]
        assert [*board.loc[name, ["LogLoss", "Accuracy", "AUC"]]] == pytest.approx(expected)
    assert (board.index[0], board.Rank.tolist()) == ("Good", [1, 2, 3])
    assert board.Gap.tolist() == pytest.approx((board.LogLoss - board.LogLoss.min()).tolist())
    assert [*board.BeatsGuessing[["Good", "Blind"]]] == [True, False]

    of_state = rows_of(db, "SystemGetLeaderboard(Good, 2, 'Kind', 'c', 0.3)").loc["Good"]
    assert (
        pytest.approx(metrics.f1_score(cases.Kind == "c", cases.c > 0.3, **weights)) == of_state.F1
    )


def test_measures_of_a_number_are_those_of_scikit_learn_on_external_cases(db):
    query = f"SELECT t.X, t.Y, t.W, Y AS Given FROM Line NATURAL PREDICTION JOIN {TEST_CASES} AS t"
    cases = db.execute(query).to_pandas()
    board = rows_of(db, "SystemGetLeaderboard(S, @cases, 'Y')", {"cases": cases})
    measures = metrics.mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    expected = [measure(cases.Y, cases.Given, sample_weight=cases.W) for measure in measures]
    line = board.loc["Line"]
    assert [line.RMSE**2, line.MAE, line.RSquared] == pytest.approx(expected)
    assert 0 < board.GapLower["Guessing"] < board.Gap["Guessing"] < board.GapUpper["Guessing"]


def test_folds_are_averaged_and_a_filtered_model_is_not_ranked(db):
    board = rows_of(db, "SystemGetCrossValidationLeaderboard(S, 4, 0, 'Kind')")
    folds = rows_of(db, "SystemGetCrossValidationResults(S, 4, 0, 'Kind')")
    losses = -folds[folds.Measure == "Log Score"].Value
    for name in "Good", "Blind", "Part":
        assert board.LogLoss[name] == pytest.approx(losses[name].mean())
    gaps = losses["Blind"].to_numpy() - losses["Good"].to_numpy()
    margin = 3.182446 * gaps.std(ddof=1) * np.sqrt(1 / 4 + 1 / 3)
    assert board.GapUpper["Blind"] == pytest.approx(gaps.mean() + margin)
    assert board.index[-1] == "Part" and np.isnan(board.Rank["Part"])
    assert (board.Cases["Guessing"], board.AUC["Guessing"]) == (420, 0.5)


def test_a_stored_threshold_moves_the_model_but_not_guessing(db):
    call = "SystemGetLeaderboard(Good, 2, 'Kind')"
    before = rows_of(db, call).Accuracy
    db.executescript("BEGIN; ALTER MINING MODEL Good SET THRESHOLD 0.01 FOR 'c'")
    after = rows_of(db, call).Accuracy
    db.execute("ROLLBACK")
    assert after["Good"] < before["Good"] and after["Guessing"] == before["Guessing"]


def shop(baskets, columns, using="Association_Rules (MINIMUM_PROBABILITY = 0.05)"):
    db = dmxlite.connect()
    db.executescript(
        f"""CREATE MINING STRUCTURE S (Id LONG KEY, P TABLE (Item LONG KEY, Size LONG DISCRETE))
            WITH HOLDOUT (30 PERCENT);
        ALTER MINING STRUCTURE S ADD MINING MODEL M (Id, {columns}) USING Microsoft_{using};
        INSERT INTO S BY NAME @rows""",
        {"rows": nested(baskets)},
    )
    return db


def nested(baskets):
    tables = [[{"Item": int(item), "Size": 1} for item in basket] for basket in baskets]
    return pd.DataFrame({"Id": range(len(baskets)), "P": tables})


def themed_baskets():
    """Each basket keeps to one of three aisles, and some have an item that no other has."""
    random = np.random.default_rng(5)
    return [
        [*5 * random.integers(3) + random.choice(5, random.integers(1, 5), replace=False)]
        + [100 + number] * (number % 20 == 0)
        for number in range(400)
    ]


@pytest.mark.parametrize(
    "using", ["Association_Rules (MINIMUM_PROBABILITY = 0.05)", "Decision_Trees"]
)
def test_basket_measures_are_those_of_hiding_each_item_by_hand(using):
    baskets = themed_baskets()
    db = shop(baskets, "P PREDICT (Item)", using)
    held = {row[0] for row in db.execute("SELECT Id FROM S.CASES WHERE IsTestCase()")}
    trials = [(n, item) for n in sorted(held) if len(baskets[n]) > 1 for item in baskets[n]]
    rests = [set(baskets[n]) - {item} for n, item in trials]
    query = "SELECT Predict(P, 3) FROM M NATURAL PREDICTION JOIN @rows AS t"
    offers = [
        [row["Item"] for row in rows] for (rows,) in db.execute(query, {"rows": nested(rests)})
    ]
    sales = [item for n, basket in enumerate(baskets) if n not in held for item in basket]
    by_sales = sorted(set(sales), key=lambda item: (-sales.count(item), item))
    best_sellers = [[item for item in by_sales if item not in rest][:3] for rest in rests]

    board = rows_of(db, "SystemGetBasketLeaderboard(S, 2, 'P', 3)")
    for name, lists in ("M", offers), ("Best Sellers", best_sellers):
        ranks = pd.Series(
            [
                offered.index(item) + 1 if item in offered else np.inf
                for (_, item), offered in zip(trials, lists, strict=True)
            ],
            index=[n for n, _ in trials],
        )
        values = 1 / np.log2(ranks + 1), ranks <= 3, 1 / ranks
        expected = [value.groupby(level=0).mean().mean() for value in values]
        assert [*board.loc[name, ["NDCG", "HitRate", "MRR"]]] == pytest.approx(expected)
        assert board.Cases[name] == ranks.index.nunique()
    assert board.BeatsGuessing["M"]


@pytest.mark.parametrize("columns", ["P PREDICT (Item, Size)", "P PREDICT (Item), P AS Q (Item)"])
def test_nothing_gives_the_hidden_item_away(columns):
    """Items are drawn at random, so 3 of the 18 that a basket lacks hold its third by luck alone."""
    random = np.random.default_rng(1)
    db = shop([random.choice(20, 3, replace=False) for _ in range(900)], columns)
    for call in "Leaderboard(S, 2, 'P', 3)", "CrossValidationLeaderboard(S, 3, 0, 'P', 3)":
        result = db.execute(f"CALL SystemGetBasket{call}")
        assert result.to_pandas().HitRate.tolist() == pytest.approx([1 / 6] * 2, abs=0.04)
        assert any("not clearly better than best sellers" in text for text in result.notices)


def test_baskets_of_one_item_give_no_figures():
    db = shop([[number % 3] for number in range(30)], "P PREDICT (Item)")
    for call in "Leaderboard(S, 2, 'P')", "CrossValidationLeaderboard(S, 3, 0, 'P')":
        assert db.execute(f"CALL SystemGetBasket{call}").fetchall() == [(None, "M", 0, *[None] * 7)]


def test_a_table_and_a_target_are_told_apart():
    db = shop(themed_baskets(), "P PREDICT (Item)")
    with pytest.raises(dmxlite.Error, match="is a nested table"):
        db.execute("CALL SystemGetLeaderboard(S, 2, 'P')")
    with pytest.raises(dmxlite.Error, match="recommends the items of"):
        db.execute("CALL SystemGetBasketLeaderboard(S, 2, 'Q')")
    assert rows_of(db, "SystemGetLeaderboard(S, 2, 'P(1)')").AUC["M"] > 0.7


def test_training_says_when_default_rules_reach_few_items():
    rows = {"rows": nested([[0, 1, 2 + number % 50] for number in range(200)])}
    with dmxlite.connect() as db:
        db.execute(
            "CREATE MINING MODEL M (Id LONG KEY, P TABLE PREDICT (Item LONG KEY)) "
            "USING Microsoft_Association_Rules"
        )
        notices = db.execute("INSERT INTO M BY NAME @rows", rows).notices
    assert any("only 2 of the 52 items" in text for text in notices)
