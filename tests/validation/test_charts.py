"""Every measure and curve against scikit-learn, SciPy or pandas on a plain prediction join."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

import dmxlite
from tests.engine.members import INPUTS, club, members

MODELS = ["Tree", "Bayes"]  # Both give many cases the same probability.
NEW = members(700, seed=1)


@pytest.fixture(scope="module")
def db():
    return club(members(2000))


@pytest.fixture(params=["2", "8", "@new"])
def cases(request):
    return request.param


def call(db, name, arguments):
    return db.execute(f"CALL SystemGet{name}(S, {arguments})", {"new": NEW}).to_pandas()


def values(db, name, arguments):
    return call(db, name, arguments).set_index("Measure")["Value"].to_dict()


def joined(db, model, cases, target="Tier", state="'gold'"):
    source = {
        "2": "(SELECT * FROM S.CASES WHERE IsTestCase())",
        "8": "(SELECT * FROM S.CASES WHERE IsValidationCase())",
    }.get(cases, cases)
    chance = (
        f"PredictProbability({target}, {state}, IF_KNOWN)" if state else f"PredictStdev({target})"
    )
    query = f"""SELECT t.{target} AS actual, Predict({target}) AS predicted, {chance} AS p,
        PredictProbability({target}, IF_KNOWN) AS top_p
        FROM {model} NATURAL PREDICTION JOIN {source} AS t"""
    frame = db.execute(query, {"new": NEW}).to_pandas().dropna(subset="actual")
    return frame.assign(hit=frame["actual"] == "gold")


@pytest.mark.parametrize("model", MODELS)
def test_roc_and_precision_recall_curves(db, model, cases):
    plain, arguments = joined(db, model, cases), f"{model}, {cases}, 'Tier', 'gold'"
    assert plain.p.nunique() < len(plain) / 2
    *rates, thresholds = metrics.roc_curve(plain.hit, plain.p, drop_intermediate=False)
    thresholds[0] = np.nan
    np.testing.assert_allclose(call(db, "RocTable", arguments).iloc[:, 1:].T, [*rates, thresholds])
    precision, recall, thresholds = metrics.precision_recall_curve(plain.hit, plain.p)
    np.testing.assert_allclose(
        call(db, "PrecisionRecallTable", arguments).iloc[::-1, 1:].T,
        [recall[:-1], precision[:-1], thresholds],
    )


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("threshold", ["NULL", 0.2])
def test_scores_and_counts(db, model, cases, threshold):
    plain = joined(db, model, cases)
    arguments = f"{model}, {cases}, 'Tier', 'gold', {threshold}"
    called = plain.predicted == "gold" if threshold == "NULL" else plain.p > threshold
    (tn, fp), (fn, tp) = metrics.confusion_matrix(plain.hit, called)
    assert list(values(db, "AccuracyResults", arguments).values())[:4] == [tp, fp, tn, fn]
    area, share = metrics.roc_auc_score(plain.hit, plain.p), plain.hit.mean()
    gaps = (plain.hit - plain.p).groupby(np.ceil(plain.p * 10)).sum()
    assert values(db, "Scores", arguments) == pytest.approx(
        {
            "Accuracy": metrics.accuracy_score(plain.hit, called),
            "Precision": metrics.precision_score(plain.hit, called),
            "Recall": metrics.recall_score(plain.hit, called),
            "F1": metrics.f1_score(plain.hit, called),
            "Lift Score": (share / 2 + (1 - share) * area) / (1 - share / 2),
            "AUC": area,
            "Average Precision": metrics.average_precision_score(plain.hit, plain.p),
            "Calibration Error": gaps.abs().sum() / len(plain),
        }
    )


@pytest.mark.parametrize("model", MODELS)
def test_lift_and_profit_share_out_tied_cases(db, model, cases):
    plain = joined(db, model, cases).sort_values("p", ascending=False)
    found = np.r_[0, plain.groupby("p").hit.transform("mean").cumsum()]
    taken = np.arange(101) * len(plain) / 100
    arguments = f"{model}, {cases}, 'Tier', 'gold'"
    lift = call(db, "LiftTable", arguments).query("ModelName == @model")
    expected = np.interp(taken, np.arange(len(found)), found)
    np.testing.assert_allclose(lift.Value, 100 * expected / plain.hit.sum())
    assert list(lift.Threshold[1:]) == list(plain.p.iloc[np.ceil(taken[1:]).astype(int) - 1])

    profit = call(db, "ProfitTable", f"{arguments}, {len(plain)}, 7, 3, 10")
    np.testing.assert_allclose(
        profit.Value[profit.Percentile % 1 == 0], 10 * expected - 3 * taken - 7
    )
    earned = {p: (10 * plain.hit - 3)[plain.p >= p].sum() - 7 for p in plain.p.unique()}
    [[value, threshold]] = profit[profit.IsBest][["Value", "Threshold"]].to_numpy()
    assert (threshold, value) == pytest.approx(max(earned.items(), key=lambda item: item[1]))


@pytest.mark.parametrize("model", MODELS)
def test_matrix_and_calibration(db, model, cases):
    plain = joined(db, model, cases)
    matrix = call(db, "ClassificationMatrix", f"{model}, {cases}, 'Tier'")
    assert list(matrix) == ["ModelName", "Predicted", "Actual", "Count"]
    counts = matrix.pivot(index="Actual", columns="Predicted", values="Count")
    np.testing.assert_array_equal(counts, metrics.confusion_matrix(plain.actual, plain.predicted))
    right = plain.actual == plain.predicted
    for state, truth, chances in ("'gold'", plain.hit, plain.p), ("NULL", right, plain.top_p):
        bins = call(db, "CalibrationTable", f"{model}, {cases}, 'Tier', {state}, 7")
        expected = calibration_curve(truth, chances, n_bins=7)
        np.testing.assert_allclose([bins.Actual, bins.Predicted], expected)
        assert bins.Count.sum() == len(plain)


def test_a_continuous_target(db, cases):
    plain, arguments = joined(db, "Line", cases, "Spend", None), f"Line, {cases}, 'Spend'"
    assert values(db, "AccuracyResults", arguments) == pytest.approx(
        {
            "Root Mean Square Error": metrics.root_mean_squared_error(
                plain.actual, plain.predicted
            ),
            "Mean Absolute Error": metrics.mean_absolute_error(plain.actual, plain.predicted),
            "Log Score": stats.norm.logpdf(plain.actual, plain.predicted, plain.p).mean(),
        }
    )
    explained = metrics.r2_score(plain.actual, plain.predicted)
    assert values(db, "Scores", arguments)["R Squared"] == pytest.approx(explained)
    points = call(db, "ScatterTable", arguments).iloc[:, 1:]
    np.testing.assert_allclose(points, plain.sort_values("actual")[["actual", "predicted"]])


def test_scatter_points_are_a_bounded_sample_whatever_the_row_order(db):
    text = "CALL SystemGetScatterTable(S, Line, @rows, 'Spend', 11)"
    result = db.execute(text, {"rows": NEW})
    points = result.to_pandas()
    assert list(points.Actual) == list(NEW.Spend.quantile(np.arange(11) / 10, "nearest"))
    assert result.notices == ["[Line]: 689 points left out at even steps"]
    pd.testing.assert_frame_equal(db.execute(text, {"rows": NEW[::-1]}).to_pandas(), points)


def test_a_comparison_is_a_paired_t_test_and_delongs_for_auc(db, cases):
    tree, bayes = (joined(db, model, cases) for model in MODELS)
    found = call(db, "ModelComparison", f"Tree, Bayes, {cases}, 'Tier', 'gold', 0.9")
    found = found.set_index("Measure").iloc[:, 3:].astype(float)
    right = [((each.predicted == "gold") == each.hit).astype(float) for each in (tree, bayes)]
    test = stats.ttest_rel(*right)
    assert list(found.loc["Accuracy", "Lower":]) == pytest.approx(
        [*test.confidence_interval(0.9), test.pvalue]
    )
    areas = [metrics.roc_auc_score(each.hit, each.p) for each in (tree, bayes)]
    assert list(found.loc["AUC"][:3]) == pytest.approx([*areas, areas[0] - areas[1]])
    wins = [
        np.sign(np.subtract.outer(*(each.p[side].to_numpy() for side in (each.hit, ~each.hit)))) / 2
        for each in (tree, bayes)
    ]
    error = np.hypot(*(stats.sem((wins[0] - wins[1]).mean(axis)) for axis in (0, 1)))
    margin = found.Upper["AUC"] - found.Difference["AUC"]
    assert margin == pytest.approx(stats.norm.ppf(0.95) * error, rel=0.01)


def test_a_comparison_of_estimates_agrees_with_the_bootstrap(db):
    plain = [joined(db, model, "@new", "Spend", None) for model in ("Line", "Steps")]
    errors = [(each.predicted - each.actual).to_numpy() for each in plain]
    found = call(db, "ModelComparison", "Line, Steps, @new, 'Spend'").set_index("Measure")
    interval = stats.ttest_rel(*np.abs(errors)).confidence_interval()
    assert tuple(found.loc["Mean Absolute Error", ["Lower", "Upper"]]) == pytest.approx(interval)
    draws = np.random.default_rng(0).integers(0, len(NEW), (2000, len(NEW)))
    leads = np.subtract(*(np.sqrt((each[draws] ** 2).mean(axis=1)) for each in errors))
    row = found.loc["Root Mean Square Error"]
    assert row.Upper - row.Difference == pytest.approx(1.96 * leads.std(), rel=0.05)


def test_a_comparison_keeps_to_the_cases_that_both_filters_pass(db):
    found = call(db, "ModelComparison", "Tree, Northern, 6, 'Tier'").set_index("Measure")
    north = "(SELECT * FROM S.CASES WHERE IsTestCase() AND Area = 'north')"
    plain = joined(db, "Tree", north)
    assert found.Cases["Accuracy"] == len(plain)
    assert found.Value["Accuracy"] == pytest.approx((plain.actual == plain.predicted).mean())


def test_the_summary_is_that_of_the_folds(db):
    arguments = "Tree, Bayes, 4, 0, 'Tier', 'gold'"
    folds = call(db, "CrossValidationResults", arguments)
    groups = folds.groupby(["ModelName", "Measure"], sort=False).Value
    summary = call(db, "CrossValidationSummary", arguments).set_index(["ModelName", "Measure"])
    assert list(summary.index) == list(groups.mean().index)
    np.testing.assert_allclose(summary.Average, groups.mean())
    np.testing.assert_allclose(summary.StandardDeviation, groups.std(ddof=0))


def test_guide_lines_are_per_model_only_where_they_differ(db):
    def names(cases):
        return list(
            call(db, "LiftTable", f"Tree, Northern, {cases}, 'Tier', 'gold'").ModelName.unique()
        )

    assert names(2) == ["Tree", "Northern", "Ideal Model", "Random Guess"]
    assert names(6)[2:] == ["Ideal Model for Tree", "Ideal Model for Northern", "Random Guess"]


def test_models_that_bucket_or_name_the_target_differently_share_a_chart(db):
    rows = call(db, "LiftTable", "Halves, Fifths, 2, 'Band', 100").set_index(
        ["ModelName", "Percentile"]
    )
    top_bucket = [10 / rows.Value[f"Ideal Model for {name}", 10] for name in ("Halves", "Fifths")]
    assert top_bucket == pytest.approx([1 / 2, 1 / 5], abs=0.06)

    listed = "Tree, Halves.Band = 100, Fifths.Band = -100"
    together = call(db, "RocTable", f"{listed}, 2, 'Tier', 'gold'")
    for name, target in [("Tree", "'Tier', 'gold'"), ("Fifths", "'Band', -100")]:
        alone = call(db, "RocTable", f"{name}, 2, {target}")
        np.testing.assert_array_equal(
            together[together.ModelName == name].iloc[:, 1:], alone.iloc[:, 1:]
        )
    twice = call(db, "Scores", "Tree, Tree.Tier = 'basic', 2, 'Tier', 'gold'")
    assert list(twice.ModelName.unique()) == ["Tree.Tier = gold", "Tree.Tier = basic"]


@pytest.mark.parametrize("known", [0, 1])
@pytest.mark.parametrize(
    "text",
    [
        *(
            f"{name}(S, Tree, Bayes, @rows, 'Tier', 'gold')"
            for name in (
                "LiftTable",
                "RocTable",
                "PrecisionRecallTable",
                "CalibrationTable",
                "Scores",
                "ModelComparison",
                "AccuracyResults",
            )
        ),
        *(
            f"{name}(S, Tree, @rows, 'Tier')"
            for name in ("LiftTable", "ClassificationMatrix", "Scores")
        ),
        *(f"{name}(S, @rows, 'Spend')" for name in ("ScatterTable", "Scores", "ModelComparison")),
        "ProfitTable(S, Tree, @rows, 'Tier', 'gold', 1, 1, 1, 1)",
    ],
)
def test_with_hardly_any_known_target_what_is_undefined_is_null(db, text, known):
    rows = NEW[INPUTS].head(3).assign(Tier=["basic"] * known + [None] * (3 - known))
    rows["Spend"] = [1.0] * known + [np.nan] * (3 - known)
    result = db.execute(f"CALL SystemGet{text}", {"rows": rows})
    assert all(np.isfinite(cell) for row in result for cell in row if isinstance(cell, float))
    assert any(f"{3 - known} cases not scored" in notice for notice in result.notices)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("LiftTable(S, Line, 2, 'Spend')", "a discrete target is needed"),
        ("ScatterTable(S, Tree, 2, 'Tier')", "a continuous target is needed"),
        ("ModelComparison(S, Tree, Line.Spend, 2, 'Tier')", "a discrete target is needed"),
        ("RocTable(S, 2, 'Tier')", "needs the state"),
        ("RocTable(S, 2, 'Tier', 'glod')", "has no state 'glod'"),
        ("ProfitTable(S, 2, 'Tier', 'gold', 10, -1, 1, 1)", "fixed_cost must be from 0"),
        ("ProfitTable(S, 2, 'Tier', 'gold', 10)", "fixed_cost is missing"),
        ("CalibrationTable(S, 2, 'Tier', 'gold', 0)", "from 1 to 1,000"),
        ("ModelComparison(S, Tree, Tree, 2, 'Tier')", "needs two models"),
        ("ModelComparison(S, Tree.Tier = 'gold', Bayes, 2, 'Tier')", "need a state, or none"),
        ("ModelComparison(S, 2, 'Tier', NULL, 95)", "between 0 and 1"),
        ("LiftTable(S, Tree.Spend, 2, 'Tier')", r"does not predict \[Spend\]"),
        ("LiftTable(S, 2, @new)", "must be a single value"),
        ("CrossValidationResults(S, @new, 0, 'Tier')", "must be a single value"),
        ("CrossValidationSummary(S, 2, -1, 'Tier')", "max_cases must be"),
    ],
)
def test_bad_calls_are_refused(db, text, message):
    with pytest.raises(dmxlite.Error, match=message):
        db.execute(f"CALL SystemGet{text}", {"new": NEW})
