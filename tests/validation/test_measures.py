import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import dmxlite
from dmxlite.validation.measures import Measure
from dmxlite.validation.partitions import Score, summarise
from tests import adventureworks
from tests.engine.echo import ACTUAL, CHANCES, echoing_models


@pytest.fixture
def echoing(monkeypatch):
    return echoing_models(monkeypatch)


def measures(db, call):
    return {row[6]: row[7] for row in db.execute(f"CALL SystemGet{call}")}


@pytest.mark.parametrize(
    ("arguments", "counts"), [(", 1", [3, 2, 4, 1]), (", 1, 0.7", [2, 0, 6, 2]), ("", [7, 3])]
)
def test_a_worked_example_of_a_discrete_target(echoing, arguments, counts):
    found = measures(echoing(CHANCES, ACTUAL), f"AccuracyResults(M_Structure, 1, 'Y'{arguments})")
    assert list(found.values()) == pytest.approx([*counts, -0.517279, 0.155732, 0.420119], abs=5e-7)
    assert list(found)[-3:] == ["Log Score", "Lift", "Root Mean Square Error"]


def test_a_worked_example_of_a_continuous_target(echoing):
    db = echoing([11.0, 12, 13, 24, 99], [10, 12, 15, 20, None], "DOUBLE CONTINUOUS")
    assert measures(db, "AccuracyResults(M_Structure, 1, 'Y')") == pytest.approx(
        {"Root Mean Square Error": 2.291288, "Mean Absolute Error": 1.75, "Log Score": -2.268336},
        abs=5e-7,
    )


def test_a_missing_target_counts_only_in_the_partition_size(echoing):
    db = echoing([*CHANCES, 0.99], [*ACTUAL, None])
    rows = db.execute("CALL SystemGetAccuracyResults(M_Structure, 1, 'Y')").fetchall()
    assert [row[4] for row in rows] == [11] * 5
    assert [row[7] for row in rows[:3]] == pytest.approx([7, 3, -0.517279], abs=5e-7)


def test_folds_are_even_and_each_learns_from_the_others_alone(echoing):
    values = 2.0 ** np.arange(11)  # A sum of some of these says which they were.
    db = echoing(values, values, "DOUBLE CONTINUOUS")
    echoing.seen.clear()
    rows = db.execute("CALL SystemGetCrossValidationResults(M_Structure, 3, 0, 'Y')").fetchall()
    assert [(row[3], row[4]) for row in rows[::3]] == [(1, 4), (2, 4), (3, 3)]
    trained_on = [
        round(each.marginals.means[0] * each.marginals.case_count) for each in echoing.seen
    ]
    left_out = [2**11 - 1 - total for total in trained_on]
    assert sorted(each.bit_count() for each in left_out) == [3, 4, 4]
    assert sum(left_out) == 2**11 - 1


def test_max_cases_caps_all_folds_together(echoing):
    db = echoing(np.arange(50.0), np.arange(50.0), "DOUBLE CONTINUOUS")
    for arguments, sizes in ("2, 9", [5, 4]), ("2, 500", [25, 25]), ("2", [25, 25]):
        rows = db.execute(
            f"CALL SystemGetCrossValidationResults(M_Structure, {arguments}, 'Y')"
        ).fetchall()
        assert [row[4] for row in rows[::3]] == sizes


def test_buckets_are_learnt_afresh_in_each_fold(echoing):
    db = echoing(np.full(12, 0.5), np.arange(12.0), "DOUBLE DISCRETIZED(EQUAL_AREAS, 2)")
    echoing.seen.clear()
    db.execute("CALL SystemGetCrossValidationResults(M_Structure, 12, 0, 'Y')").fetchall()
    extremes = [
        (each.discrete[0].coding.bounds[0], each.discrete[0].coding.bounds[-1])
        for each in echoing.seen
    ]
    assert sorted(extremes) == [(0, 10), *[(0, 11)] * 10, (1, 11)]


def test_a_state_that_training_never_saw_is_a_failure_not_a_missing_target():
    db = dmxlite.connect()
    db.executescript(
        """CREATE MINING MODEL M (Id LONG KEY, Y TEXT DISCRETE PREDICT) USING Microsoft_Decision_Trees;
        INSERT INTO M (Id, Y) @rows""",
        {"rows": pd.DataFrame({"Id": range(4), "Y": ["a", "a", "a", "b"]})},
    )
    table = db.execute(
        "CALL SystemGetCrossValidationResults(M_Structure, 4, 0, 'Y', 'b')"
    ).to_pandas()
    by_measure = table.groupby("Measure")["Value"]
    assert by_measure.sum()[["True Negative", "False Negative"]].tolist() == [3, 1]
    assert by_measure.min()["Log Score"] == pytest.approx(math.log(1e-300))


def test_the_filter_applies_only_with_flag_4():
    db = dmxlite.connect()
    db.executescript(
        """CREATE MINING STRUCTURE S (Id LONG KEY, Odd LONG DISCRETE, Y LONG DISCRETE)
          WITH HOLDOUT (20 CASES) VALIDATION (10 CASES);
        ALTER MINING STRUCTURE S ADD MINING MODEL M (Id, Y PREDICT) USING Microsoft_Decision_Trees
          WITH FILTER(Odd = 1);
        INSERT INTO S (Id, Odd, Y) @rows""",
        {
            "rows": pd.DataFrame(
                {"Id": range(100), "Odd": np.arange(100) % 2, "Y": np.arange(100) % 3}
            )
        },
    )
    odd_tests = len(db.execute("SELECT Id FROM S.CASES WHERE IsTestCase() AND Odd = 1").fetchall())
    for data_set, size in {1: 70, 2: 20, 3: 90, 8: 10, 6: odd_tests, 15: 50}.items():
        assert (
            db.execute(f"CALL SystemGetAccuracyResults(S, {data_set}, 'Y')").fetchone()[4] == size
        )


@pytest.mark.parametrize("call", ["AccuracyResults(TM, 2", "CrossValidationResults(TM, 2, 1000"])
def test_lift_less_log_score_is_the_partitions_entropy(real_data, call):
    db = adventureworks.targeted_mailing(real_data, "30 PERCENT")
    table = db.execute(f"CALL SystemGet{call}, 'BikeBuyer', 1)").to_pandas()
    for (_, size), fold in table.groupby(["PartitionIndex", "PartitionSize"]):
        value = fold.set_index("Measure")["Value"]
        share = (value["True Positive"] + value["False Negative"]) / size
        entropy = -share * math.log(share) - (1 - share) * math.log(1 - share)
        assert value["Lift"] - value["Log Score"] == pytest.approx(entropy, abs=1e-13)
    assert len(table) in (7, 14)


def test_measures_equal_scikit_learns_on_a_plain_prediction_join(real_data):
    db = adventureworks.targeted_mailing(real_data, "30 PERCENT")
    joined = db.execute(
        """SELECT t.BikeBuyer AS actual, BikeBuyer AS predicted, PredictProbability(BikeBuyer, 1) AS p
        FROM Buyers NATURAL PREDICTION JOIN (SELECT * FROM TM.CASES WHERE IsTestCase()) AS t"""
    ).to_pandas()
    (tn, fp), (fn, tp) = metrics.confusion_matrix(joined["actual"], joined["predicted"])
    found = measures(db, "AccuracyResults(TM, Buyers, 2, 'BikeBuyer', 1)")
    assert list(found.values())[:4] == [tp, fp, tn, fn]
    assert found["Log Score"] == pytest.approx(-metrics.log_loss(joined["actual"], joined["p"]))
    brier = metrics.brier_score_loss(joined["actual"], joined["p"])
    assert found["Root Mean Square Error"] == pytest.approx(math.sqrt(brier))


def test_worked_lift_and_its_score(echoing):
    db = echoing(CHANCES, ACTUAL)
    lines = db.execute("CALL SystemGetLiftTable(M_Structure, 1, 'Y', 1)").to_pandas()
    values = lines.pivot(index="Percentile", columns="ModelName", values="Value")
    assert list(lines) == [
        "ModelName",
        "Percentile",
        "Value",
        "Threshold",
        "TotalCases",
        "TotalAttributeValueCases",
    ]
    assert list(values["M"][10::10]) == [25, 50, 50, 75, 75, 75, 100, 100, 100, 100]
    assert list(lines["Threshold"][10:101:10]) == CHANCES
    assert list(values["Ideal Model"]) == pytest.approx(np.minimum(100, np.arange(101) / 0.4))
    assert list(values["Random Guess"]) == list(range(101))
    assert measures(db, "Scores(M_Structure, 1, 'Y', 1)")["Lift Score"] == pytest.approx(0.875)


def test_lift_without_a_state_ends_at_the_accuracy(echoing):
    # By falling confidence: two right, two right, one right (0.75), two wrong (0.7), and so on.
    db = echoing(CHANCES, ACTUAL)
    lines = db.execute("CALL SystemGetLiftTable(M_Structure, 1, 'Y')").to_pandas()
    values = lines.pivot(index="Percentile", columns="ModelName", values="Value")
    assert list(values["M"][10::10]) == [10, 20, 30, 40, 50, 50, 50, 60, 70, 70]
    assert list(values.loc[50, ["Ideal Model", "Random Guess"]]) == [50, 30]
    area = (5 + 15 + 25 + 35 + 45 + 50 + 50 + 55 + 65 + 70) / 1000
    assert measures(db, "Scores(M_Structure, 1, 'Y')")["Lift Score"] == pytest.approx(area / 0.5)


def best_profit(db, amounts):
    call = f"CALL SystemGetProfitTable(M_Structure, 1, 'Y', 1, {amounts})"
    return db.execute(
        f"SELECT Percentile, [Value], Threshold FROM ({call}) WHERE IsBest"
    ).fetchall()


@pytest.mark.parametrize(
    ("amounts", "best"),
    [
        ("1000, 100, 4, 10", (40, 1300, 0.6)),
        ("1000, 0, 0.1, 0.2", (20, 20, 0.8)),  # 40% earns as much, and the earlier wins.
        ("1000, 100, 11, 10", (0, -100, None)),
    ],
)
def test_worked_profit(echoing, amounts, best):
    assert best_profit(echoing(CHANCES, ACTUAL), amounts) == [pytest.approx(best)]


def test_the_peak_may_lie_between_whole_percents(echoing):
    db = echoing([0.9, 0.5, 0.1], [1, 0, 0])
    assert best_profit(db, "300, 0, 1, 3") == [pytest.approx((100 / 3, 200, 0.9))]


def test_profit_from_mailing_everyone(real_data):
    db = adventureworks.targeted_mailing(real_data, "30 PERCENT")
    rows = db.execute("CALL SystemGetProfitTable(TM, 3, 'BikeBuyer', 1, 20000, 500, 3, 400)")
    assert rows.fetchall()[-1][1:3] == pytest.approx((100, 3_891_891), abs=0.5)


def test_the_summary_is_the_folds_mean_and_population_deviation():
    folds = [
        Score(None, 1, 1, [Measure("Clustering", "Case Likelihood", value)])
        for value in (0.930525, 0.919184, None, 0.929651)
    ]
    [summary] = summarise(folds)
    assert summary[3:] == pytest.approx((3, 0.926453, 0.005152), abs=1e-6)  # Of rounded folds.


def test_the_scatter_score_compares_densities_with_the_training_normal(echoing):
    actual, predicted = np.array([10.0, 12, 15, 20]), [11.0, 12, 13, 24]
    found = measures(echoing(predicted, actual, "DOUBLE CONTINUOUS"), "Scores(M_Structure, 1, 'Y')")
    ratios = stats.norm.pdf(actual, predicted, 2) / stats.norm.pdf(actual, *stats.norm.fit(actual))
    assert found["Scatter Score"] == pytest.approx(stats.gmean(ratios))


def test_long_curves_are_thinned_and_counted_but_scores_use_every_case(echoing):
    random = np.random.default_rng(0)
    chances = random.random(30_000)
    actual = (random.random(30_000) < chances / 20).astype(int)
    db = echoing(chances, actual)
    result = db.execute("CALL SystemGetRocTable(M_Structure, 1, 'Y', 1)")
    curve, area = result.to_pandas(), metrics.roc_auc_score(actual, chances)
    assert 2000 < len(curve) <= 5000
    assert result.notices == [f"[M]: {30_001 - len(curve):,} points left out at even steps"]
    assert curve.iloc[[0, -1], 1:3].to_numpy().tolist() == [[0, 0], [1, 1]]
    assert metrics.auc(curve.iloc[:, 1], curve.iloc[:, 2]) == pytest.approx(area, abs=1e-4)
    assert measures(db, "Scores(M_Structure, 1, 'Y', 1)")["AUC"] == pytest.approx(area, abs=1e-12)


def test_an_exact_fit_does_not_ruin_the_log_score():
    db, ids = dmxlite.connect(), np.arange(200)
    rows = pd.DataFrame({"Id": ids, "Grade": ids % 2, "Pay": 1000 + 200 * (ids % 2)})
    db.executescript(
        """CREATE MINING MODEL Pay (Id LONG KEY, Grade LONG CONTINUOUS, Pay DOUBLE CONTINUOUS PREDICT)
             USING Microsoft_Linear_Regression;
           INSERT INTO Pay (Id, Grade, Pay) @rows""",
        {"rows": rows},
    )
    *_, (*_, measure, value) = db.execute(
        "CALL SystemGetAccuracyResults(Pay_Structure, @rows, 'Pay')",
        {"rows": rows.assign(Pay=rows.Pay + 2)},
    )
    # The target's deviation is 100, so the least is 1, and each case is off by 2.
    assert (measure, value) == ("Log Score", pytest.approx(-(np.log(2 * np.pi) + 4) / 2))
