"""A WEIGHT column, in training and in the measures. All the data is synthetic."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dmxlite
from dmxlite.algorithms.estimators.declaration import REGISTERED
from dmxlite.cases.weights import scaled_weights

STATES = "A TEXT DISCRETE, B LONG DISCRETE"
NUMBERS = "X DOUBLE CONTINUOUS, Z DOUBLE CONTINUOUS"
CLASS, AMOUNT = "Y LONG DISCRETE PREDICT", "V DOUBLE CONTINUOUS PREDICT"
WEIGHT = "Weight DOUBLE WEIGHT"
LOGISTIC = "Microsoft_Logistic_Regression (HOLDOUT_PERCENTAGE = 0)"


@pytest.fixture
def db():
    with dmxlite.connect() as connection:
        yield connection
    REGISTERED.pop("mine", None)


def people(count=1200):
    """Half of the cases weigh 3 and follow other laws than the half that weigh 1."""
    random = np.random.default_rng(0)
    heavy = np.arange(count) % 2
    x, z = random.integers(-20, 21, (2, count)) / 10
    a, b = random.choice(["a", "b", "c"], count), random.integers(0, 3, count)
    odds = np.exp(x + 1.5 * (a == "a") - (b == 1) + 3 * heavy - 2)
    amounts = (1 + 2 * heavy) * x - z + 4 * (a == "b") + random.normal(size=count)
    classes = (random.random(count) < odds / (1 + odds)).astype(int)
    columns = {"A": a, "B": b, "X": x, "Z": z, "Y": classes, "V": amounts}
    return pd.DataFrame({"Id": range(count), **columns, "Weight": 1.0 + 2 * heavy})


def repeated(frame, times):
    rows = frame.loc[frame.index.repeat(times)]
    return rows.assign(Id=range(len(rows)))


def train(db, frame, columns, algorithm, name="M"):
    columns = ", ".join(["Id LONG KEY", *columns])
    db.execute(f"CREATE OR REPLACE MINING MODEL {name} ({columns}) USING {algorithm}")
    names = [column.split()[0] for column in columns.split(", ")]
    return db.execute(f"INSERT INTO {name} ({', '.join(names)}) @rows", {"rows": frame[names]})


def ask(db, item, frame):
    query = f"SELECT {item} FROM M NATURAL PREDICTION JOIN @rows AS t"
    return np.array(db.execute(query, {"rows": frame.drop(columns="Weight")}).fetchall())[:, 0]


def item_for(target):
    return "PredictProbability(Y, 1)" if target == CLASS else "V"


@pytest.mark.parametrize(
    ("algorithm", "inputs", "target"),
    [
        ("Microsoft_Naive_Bayes", [STATES], CLASS),
        ("Microsoft_Naive_Bayes (MAXIMUM_INPUT_ATTRIBUTES = 1)", [STATES], CLASS),
        ("Microsoft_Decision_Trees", [STATES, NUMBERS], CLASS),
        ("Microsoft_Decision_Trees (SCORE_METHOD = 1)", [STATES, NUMBERS], CLASS),
        ("Microsoft_Decision_Trees (SCORE_METHOD = 3)", [STATES, NUMBERS], CLASS),
        ("Microsoft_Decision_Trees", [STATES, NUMBERS], AMOUNT),
        ("Microsoft_Linear_Regression", [NUMBERS], AMOUNT),
        (LOGISTIC, [STATES, NUMBERS], CLASS),
        (LOGISTIC, [STATES, NUMBERS], AMOUNT),
    ],
)
@pytest.mark.parametrize("has_gaps", [False, True])
def test_whole_weights_equal_repeated_rows(db, algorithm, inputs, target, has_gaps):
    frame = people()
    if has_gaps:
        for position, name in enumerate("AXYV"):
            frame[name] = frame[name].mask(frame.Id % 13 == position)
    # Two copies of every case are as many cases as the repeated rows, since the weights average 2.
    train(db, repeated(frame, 2), [*inputs, target, WEIGHT], algorithm)
    weighed = ask(db, item_for(target), frame)
    train(db, repeated(frame, frame.Weight.astype(int)), [*inputs, target], algorithm)
    assert weighed == pytest.approx(ask(db, item_for(target), frame), abs=1e-4)
    train(db, repeated(frame, 2), [*inputs, target], algorithm)
    assert abs(weighed - ask(db, item_for(target), frame)).mean() > 0.05


def test_nested_rows_have_the_weights_of_their_cases(db):
    frame = people(400)
    frame["Items"] = [
        [{"Item": a, "Size": v}] * b.bit_count()
        for a, b, v in zip(frame.A, frame.B.tolist(), frame.V, strict=True)
    ]
    table = "Items TABLE (Item TEXT KEY, Size DOUBLE CONTINUOUS)"
    answers = []
    for rows in repeated(frame, 2), repeated(frame, frame.Weight.astype(int)).assign(Weight=1.0):
        db.execute(
            f"CREATE OR REPLACE MINING MODEL M (Id LONG KEY, {CLASS}, {WEIGHT}, {table}) "
            f"USING {LOGISTIC}"
        )
        given = {"rows": rows[["Id", "Y", "Weight", "Items"]]}
        db.execute("INSERT INTO M (Id, Y, Weight, Items (Item, Size)) @rows", given)
        answers.append(ask(db, item_for(CLASS), frame))
    assert answers[0] == pytest.approx(answers[1], abs=1e-4)


@pytest.mark.parametrize(
    "algorithm", ["Microsoft_Neural_Network", "Gradient_Boosted_Trees", "Random_Forest"]
)
def test_learners_follow_the_weighted_truth(db, algorithm):
    frame = people(3000)
    train(db, frame, [NUMBERS, STATES, CLASS, AMOUNT + "_ONLY", WEIGHT], algorithm)
    share = np.average(frame.Y, weights=frame.Weight)
    assert share - frame.Y.mean() > 0.1
    chances = ask(db, item_for(CLASS), frame.drop(columns="V"))
    assert np.average(chances, weights=frame.Weight) == pytest.approx(share, abs=0.03)
    train(db, frame, [NUMBERS, STATES, AMOUNT, WEIGHT], algorithm)
    # The slopes are 1 and 3, so their weighted mean is 2.5 and their plain mean 2.
    assert np.polyfit(frame.X, ask(db, "V", frame), 1)[0] == pytest.approx(2.5, abs=0.25)


@pytest.mark.parametrize(
    ("algorithm", "peer"),
    [
        ("Gradient_Boosted_Trees", HistGradientBoostingClassifier(max_depth=2, max_iter=50)),
        ("Random_Forest", RandomForestClassifier(30, min_samples_leaf=20, random_state=0)),
    ],
)
def test_ensembles_score_as_well_as_weighted_peers(db, algorithm, peer):
    frame = people(4000)
    seen, unseen = frame[:2000], frame[2000:]
    train(db, seen, [NUMBERS, CLASS, WEIGHT], algorithm)
    peer.fit(seen[["X", "Z"]], seen.Y, seen.Weight)
    ours, theirs = (
        metrics.log_loss(unseen.Y, chances, sample_weight=unseen.Weight)
        for chances in (ask(db, item_for(CLASS), unseen), peer.predict_proba(unseen[["X", "Z"]]))
    )
    assert ours < theirs * 1.08


def test_regressions_match_weighted_fits(db):
    frame = people().assign(Weight=np.random.default_rng(1).exponential(40, 1200))
    inputs = frame[["X", "Z"]]
    train(db, frame, [NUMBERS, AMOUNT, WEIGHT], "Microsoft_Linear_Regression")
    line = LinearRegression().fit(inputs, frame.V, frame.Weight)
    assert ask(db, "V", frame) == pytest.approx(line.predict(inputs))
    train(db, frame, [NUMBERS, CLASS, WEIGHT], LOGISTIC)
    curve = LogisticRegression(C=1e9).fit(inputs, frame.Y, frame.Weight).predict_proba(inputs)
    assert ask(db, item_for(CLASS), frame) == pytest.approx(curve[:, 1], abs=0.004)


@pytest.mark.parametrize("method", [1, 4])
@pytest.mark.parametrize("count", [400, 12_000])
def test_clusters_have_weighted_sizes_and_centres(db, method, count):
    frame = people(count)
    frame["X"] = 50 * (frame.Weight > 1) + frame.X
    frame["Weight"] *= np.where(frame.Z > 0, 2, 1)
    algorithm = f"Microsoft_Clustering (CLUSTER_COUNT = 2, CLUSTERING_METHOD = {method})"
    train(
        db,
        frame.assign(V=frame.X + frame.Z),
        ["X DOUBLE CONTINUOUS", AMOUNT + "_ONLY", WEIGHT],
        algorithm,
    )
    sizes = db.execute("SELECT NODE_SUPPORT FROM M.CONTENT WHERE NODE_TYPE = 5").fetchall()
    far = frame[frame.X > 25]
    assert sizes[0][0] == round(count * far.Weight.sum() / frame.Weight.sum())
    centre = np.average(far.X + far.Z, weights=far.Weight)
    assert ask(db, "V", far) == pytest.approx(centre, abs=0.05)


def test_an_added_estimator_is_given_the_weights_or_refuses_them(db):
    frame = people()
    dmxlite.register_algorithm("Mine", make_pipeline(StandardScaler(), Ridge(1e-9)))
    train(db, frame, [NUMBERS, AMOUNT, WEIGHT], "Mine")
    line = LinearRegression().fit(frame[["X", "Z"]], frame.V, frame.Weight)
    assert ask(db, "V", frame) == pytest.approx(line.predict(frame[["X", "Z"]]))
    dmxlite.register_algorithm("Mine", KNeighborsRegressor())
    db.execute("DELETE FROM M")
    with pytest.raises(dmxlite.Error, match="Mine cannot use a WEIGHT column"):
        db.execute("INSERT INTO M")
    with pytest.raises(dmxlite.Error, match=r"Mine cannot use \[Weight\], which is WEIGHT"):
        train(db, frame, [NUMBERS, AMOUNT, WEIGHT], "Mine")


def test_heavy_cases_get_no_leaves_of_their_own(db):
    frame = people(4000).assign(Y=(np.random.default_rng(2).random(4000) < 0.02).astype(int))
    frame["Weight"] = 1.0 + 48 * frame.Y
    train(db, frame, [NUMBERS, "V DOUBLE CONTINUOUS", CLASS, WEIGHT], "Microsoft_Decision_Trees")
    assert db.execute("SELECT NODE_SUPPORT FROM M.CONTENT WHERE NODE_TYPE > 1").fetchall() == [
        (4000,)
    ]


@pytest.mark.parametrize("unit", [1e-300, 0.001, 1e90])
def test_only_the_ratios_matter(db, unit):
    frame, columns = people(), [STATES, NUMBERS, CLASS, WEIGHT]
    train(db, frame, columns, "Microsoft_Decision_Trees")
    usual = ask(db, item_for(CLASS), frame)
    train(db, frame.assign(Weight=frame.Weight * unit), columns, "Microsoft_Decision_Trees")
    assert ask(db, item_for(CLASS), frame) == pytest.approx(usual)


def test_scaled_weights_add_up_exactly():
    weights = np.random.default_rng(0).lognormal(0, 9, 5000)
    scaled = scaled_weights(weights)
    assert scaled.sum() == scaled[::-1].cumsum()[-1] == 5000
    assert scaled.min() > 0
    assert scaled == pytest.approx(weights / weights.mean(), abs=1e-6)


def test_a_weight_of_0_leaves_the_case_out(db):
    frame = people().assign(Weight=np.arange(1200) % 2 * 7.0)
    result = train(db, frame, [STATES, CLASS, WEIGHT], "Microsoft_Naive_Bayes")
    assert "[M]: 600 cases left out for a weight of 0" in result.notices
    weighed = ask(db, item_for(CLASS), frame)
    train(db, frame[frame.Weight > 0], [STATES, CLASS], "Microsoft_Naive_Bayes")
    assert weighed == pytest.approx(ask(db, item_for(CLASS), frame))
    with pytest.raises(dmxlite.Error, match="every training case has a weight of 0"):
        train(db, frame.assign(Weight=0.0), [STATES, CLASS, WEIGHT], "Microsoft_Naive_Bayes")


@pytest.mark.parametrize(
    "algorithm", ["Microsoft_Decision_Trees", LOGISTIC, "Microsoft_Clustering"]
)
def test_one_huge_weight_is_pointed_out(db, algorithm):
    frame = people(300)
    frame.loc[5, "Weight"] = 1e30
    result = train(db, frame, [STATES, NUMBERS, CLASS, AMOUNT, WEIGHT], algorithm)
    assert "[M]: the weights are so uneven that 300 cases tell as much as 1 would" in result.notices
    assert ask(db, "V", frame[5:6]) == pytest.approx(frame.V[5], abs=0.01)


@pytest.mark.parametrize(
    ("weight", "message"), [(-1, "the weight is -1"), (None, "the weight is missing"), (1e200, "")]
)
def test_a_bad_weight_is_refused_with_its_row(db, weight, message):
    frame = people(30)
    frame.loc[6, "Weight"] = weight
    with pytest.raises(dmxlite.Error, match=rf"\[Weight\], row 7: {message}"):
        train(db, frame, [STATES, CLASS, WEIGHT], "Microsoft_Naive_Bayes")


@pytest.mark.parametrize(
    ("columns", "algorithm", "message"),
    [
        ("W TEXT WEIGHT", "Microsoft_Naive_Bayes", "a TEXT column cannot be WEIGHT"),
        ("W DOUBLE WEIGHT PREDICT", "Microsoft_Naive_Bayes", "so it cannot be PREDICT"),
        ("W DOUBLE WEIGHT, U LONG WEIGHT", "Microsoft_Naive_Bayes", "takes one WEIGHT column"),
        ("T TABLE (K TEXT KEY, W DOUBLE WEIGHT)", "Microsoft_Naive_Bayes", "nested rows cannot"),
        ("W DOUBLE WEIGHT", "Microsoft_Association_Rules", r"cannot use \[W\], which is WEIGHT"),
    ],
)
def test_a_misplaced_weight_is_refused(db, columns, algorithm, message):
    with pytest.raises(dmxlite.Error, match=message):
        db.execute(f"CREATE MINING MODEL M (Id LONG KEY, {CLASS}, {columns}) USING {algorithm}")


def measured(db, call, **parameters):
    table = db.execute(f"CALL {call}", parameters).to_pandas()
    return dict(zip(table.Measure, table.Value, strict=True))


def test_measures_match_weighted_references(db):
    frame = people().assign(Weight=np.random.default_rng(1).exponential(4, 1200).round(1))
    train(db, frame, [STATES, CLASS, WEIGHT], "Microsoft_Naive_Bayes")
    chances, weighing = ask(db, item_for(CLASS), frame), {"sample_weight": frame.Weight}
    called = ask(db, "Y", frame)
    for cases in "1", "@rows":
        scores = measured(db, f"SystemGetScores(M_Structure, M, {cases}, 'Y', 1)", rows=frame)
        assert scores["AUC"] == pytest.approx(metrics.roc_auc_score(frame.Y, chances, **weighing))
        assert scores["F1"] == pytest.approx(metrics.f1_score(frame.Y, called, **weighing))
        precision = metrics.average_precision_score(frame.Y, chances, **weighing)
        assert scores["Average Precision"] == pytest.approx(precision)
    matrix = db.execute("CALL SystemGetClassificationMatrix(M_Structure, M, 1, 'Y')").to_pandas()
    counts = metrics.confusion_matrix(frame.Y, called, **weighing).T.ravel()
    assert matrix.Count.to_numpy() == pytest.approx(counts)
    train(db, frame, [NUMBERS, AMOUNT, WEIGHT], "Microsoft_Linear_Regression")
    errors = measured(db, "SystemGetAccuracyResults(M_Structure, M, 1, 'V')")
    expected = metrics.root_mean_squared_error(frame.V, ask(db, "V", frame), **weighing)
    assert errors["Root Mean Square Error"] == pytest.approx(expected)


def test_a_comparison_is_weighed_and_needs_the_same_weights(db):
    frame = people()
    train(db, frame, [STATES, CLASS, WEIGHT], "Microsoft_Naive_Bayes")
    for name, columns in ("Same", "Id, B, Y PREDICT, Weight"), ("Plain", "Id, A, Y PREDICT"):
        db.execute(
            f"ALTER MINING STRUCTURE M_Structure ADD MINING MODEL {name} ({columns}) "
            "USING Microsoft_Naive_Bayes"
        )
        db.execute(f"INSERT INTO {name}")
    table = db.execute("CALL SystemGetModelComparison(M_Structure, 1, 'Y', 1)").to_pandas()
    areas = table[(table.ModelName == "M") & (table.Measure == "AUC")].set_index("OtherModelName")
    chances = ask(db, item_for(CLASS), frame)
    expected = metrics.roc_auc_score(frame.Y, chances, sample_weight=frame.Weight)
    assert areas.Value["Same"] == pytest.approx(expected)
    assert areas.Lower["Same"] < areas.Difference["Same"] < areas.Upper["Same"]
    assert np.isnan(areas.Difference["Plain"])


def test_a_weighted_model_is_saved_and_reported(tmp_path):
    frame = people(300)
    with dmxlite.connect(tmp_path / "catalog") as db:
        train(db, frame, [STATES, NUMBERS, CLASS, WEIGHT], "Microsoft_Decision_Trees")
        before = ask(db, item_for(CLASS), frame)
    with dmxlite.connect(tmp_path / "catalog") as db:
        assert ask(db, item_for(CLASS), frame) == pytest.approx(before)
        db.execute(
            "CALL SystemWriteReport(M_Structure, @file)", {"file": str(tmp_path / "r.html")}
        ).fetchall()
        folds = db.execute(
            "CALL SystemGetCrossValidationResults(M_Structure, 3, 0, 'Y')"
        ).to_pandas()
    assert folds.Value[folds.Measure.isin(["Pass", "Fail"])].sum() == frame.Weight.sum()


def table_of_counts():
    counts = people().groupby(["A", "B", "Y"], as_index=False).size()
    return counts.assign(Id=range(len(counts)), Weight=counts["size"])


@pytest.mark.parametrize(
    ("algorithm", "tolerance"),
    [("Microsoft_Naive_Bayes", 1e-9), ("Microsoft_Decision_Trees", 1e-9), (LOGISTIC, 0.01)],
)
def test_a_table_of_counts_teaches_what_its_cases_would(db, algorithm, tolerance):
    counts = table_of_counts()
    train(db, people(), [STATES, CLASS], algorithm)
    expected = ask(db, item_for(CLASS), counts)
    notices = train(db, counts, [STATES, CLASS, WEIGHT], algorithm).notices
    assert "18 rows stand for 1,200 cases" in "".join(notices)
    assert np.ptp(expected) > 0.1
    assert ask(db, item_for(CLASS), counts) == pytest.approx(expected, abs=tolerance)


def test_a_table_of_counts_has_the_intervals_of_its_cases(db):
    query = "SELECT Lower, Upper FROM (CALL SystemGetCoefficients(M)) WHERE Note IS NULL"
    train(db, people(), [STATES, CLASS], LOGISTIC)
    expected = np.array(db.execute(query).fetchall())
    train(db, table_of_counts(), [STATES, CLASS, WEIGHT], LOGISTIC)
    assert np.array(db.execute(query).fetchall()) == pytest.approx(expected, abs=1e-5)


def test_huge_counts_are_scaled_down(db, monkeypatch):
    monkeypatch.setattr("dmxlite.cases.count_tables.MOST_COUNTED_CASES", 1200)
    counts = table_of_counts().eval("Weight = Weight * 2**40")
    notices = train(db, counts, [STATES, CLASS, WEIGHT], "Microsoft_Naive_Bayes").notices
    assert "18 rows stand for 1,200 cases" in "".join(notices)


@pytest.mark.parametrize(
    ("frame", "columns"),
    [
        (people(20), [STATES, CLASS]),  # Some are alike.
        (people(20), [STATES, NUMBERS, CLASS]),  # Most combinations have no row.
        (people(20), ["Y LONG DISCRETE", AMOUNT]),
        (table_of_counts().eval("Weight = Weight / 7"), [STATES, CLASS]),
    ],
)
def test_other_weights_are_not_counts(db, frame, columns):
    train(db, frame, [*columns, WEIGHT], "Microsoft_Decision_Trees")
    assert db.execute("SELECT MAX(NODE_SUPPORT) FROM M.CONTENT").fetchone() == (len(frame),)
