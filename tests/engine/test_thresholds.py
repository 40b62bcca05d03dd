"""SET THRESHOLD, in queries, measures and exports. All the data is synthetic."""

import shutil
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dmxlite
from dmxlite.syntax.parser import parse_statement
from dmxlite.syntax.printer import format_node
from tests.interop.conftest import jpmml  # noqa: F401 (a fixture)
from tests.interop.databases import run_duckdb, run_sqlite

ALGORITHMS = [
    "Microsoft_Decision_Trees",
    "Microsoft_Naive_Bayes",
    "Microsoft_Logistic_Regression",
    "Microsoft_Clustering",
]
TARGET = "Y TEXT DISCRETE PREDICT_ONLY"


@pytest.fixture
def db():
    with dmxlite.connect() as connection:
        yield connection


def loans(states=("bad", "fair", "good"), blank_share=0.0):
    random = np.random.default_rng(0)
    a, b = random.integers(0, 4, (2, 900))
    grades = np.digitize(a + 0.6 * b + random.normal(size=900), [1.0, 2.8])
    outcomes = pd.Series(states, dtype=object).take(grades.clip(0, len(states) - 1)).to_numpy()
    outcomes = np.where(random.random(900) < blank_share * (1 + a) / 2, None, outcomes)
    return pd.DataFrame({"Id": range(900), "A": a, "B": b, "Y": outcomes})


def train(db, frame, algorithm="Microsoft_Naive_Bayes", targets=TARGET):
    columns = f"Id LONG KEY, A LONG DISCRETE, B LONG DISCRETE, {targets}"
    db.execute(f"CREATE MINING MODEL M ({columns}) USING {algorithm}")
    db.execute(f"INSERT INTO M ({', '.join(frame)}) @rows", {"rows": frame})


def ask(db, item, frame, model="M"):
    query = f"SELECT {item} FROM {model} NATURAL PREDICTION JOIN @rows AS t"
    rows = db.execute(query, {"rows": frame[["Id", "A", "B"]]}).fetchall()
    return np.array([row[0] for row in rows])


def set_from_chart(db):
    """Set the threshold of a point on the ROC curve at which many cases are called bad."""
    curve = db.execute("CALL SystemGetRocTable(M_Structure, M, 1, 'Y', 'bad')").to_pandas()
    point = curve[curve.FalsePositiveRate > 0.4].iloc[0]
    db.execute("ALTER MINING MODEL M SET THRESHOLD @at FOR 'BAD'", {"at": point.Threshold})
    return point


@pytest.mark.parametrize("algorithm", [*ALGORITHMS, "Random_Forest (TREE_COUNT = 5)"])
@pytest.mark.parametrize("blank_share", [0, 0.3])
def test_a_threshold_from_a_chart_gives_that_point_everywhere(db, algorithm, blank_share):
    frame = loans(blank_share=blank_share)
    train(db, frame, algorithm)
    before = ask(db, "Y", frame)
    point = set_from_chart(db)
    after, is_bad, is_known = ask(db, "Y", frame), frame.Y == "bad", frame.Y.notna()
    assert (after != before).any()
    assert (after[is_bad] == "bad").mean() == pytest.approx(point.TruePositiveRate)
    assert (after[is_known & ~is_bad] == "bad").mean() == pytest.approx(point.FalsePositiveRate)
    assert (after == before)[after != "bad"].all()
    matrix = db.execute("CALL SystemGetClassificationMatrix(M_Structure, M, 1, 'Y')").to_pandas()
    assert matrix.Count[matrix.Predicted == "bad"].sum() == (after[is_known] == "bad").sum()
    assert (
        ask(db, "PredictProbability(Y)", frame) == ask(db, "PredictProbability(Y, Y)", frame)
    ).all()
    for row in frame.drop_duplicates(["A", "B"]).itertuples():
        query = f"SELECT Predict(Y) FROM M NATURAL PREDICTION JOIN (SELECT {row.A} AS A, {row.B} AS B) t"
        assert db.execute(query).fetchall() == [(after[row.Id],)]
    db.execute("ALTER MINING MODEL M SET THRESHOLD NULL")
    assert (ask(db, "Y", frame) == before).all()


def test_below_its_threshold_the_likeliest_state_gives_way_to_the_next(db):
    frame = loans()
    train(db, frame)
    assert "good" in ask(db, "Y", frame)
    db.execute("ALTER MINING MODEL M SET THRESHOLD 1 FOR 'good'")
    bad, fair = (ask(db, f"PredictProbability(Y, '{state}')", frame) for state in ("bad", "fair"))
    assert (ask(db, "Y", frame) == np.where(bad >= fair, "bad", "fair")).all()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    ("states", "blanks"), [(("bad", "good"), 0), (("fair", "bad", "good"), 0.3)]
)
def test_exports_follow_it(db, tmp_path, request, algorithm, states, blanks):
    frame = loans(states, blanks)
    train(db, frame, algorithm)
    set_from_chart(db)
    expected, cases = ask(db, "Y", frame).tolist(), pa.table(frame[["Id", "A", "B"]])
    for dialect, run in ("duckdb", run_duckdb), ("sqlite", run_sqlite):
        file = tmp_path / f"{dialect}.sql"
        db.execute(f"EXPORT MINING MODEL M TO @file FORMAT SQL '{dialect}'", {"file": str(file)})
        scored = run(file.read_text(), cases)
        assert scored["Y"] == expected
        assert scored["Probability"] == pytest.approx(ask(db, "PredictProbability(Y)", frame))
    db.execute("EXPORT MINING MODEL M TO @file FORMAT PMML", {"file": str(tmp_path / "m.pmml")})
    document = (tmp_path / "m.pmml").read_text()
    db.execute("CREATE MINING MODEL Back FROM PMML @text", {"text": document})
    assert ask(db, "Y", frame, "Back").tolist() == expected
    if shutil.which("java"):
        scored, errors = request.getfixturevalue("jpmml")(
            document, cases[:60], "M" if "Clu" not in algorithm else "M.Y"
        )
        assert (scored["Y"], scored["predicted(Y)"], errors) == (expected[:60], expected[:60], [])
        assert scored["probability(bad)"] == pytest.approx(
            ask(db, "PredictProbability(Y, 'bad')", frame)[:60]
        )
    db.execute("ALTER MINING MODEL Back SET THRESHOLD 0 FOR 'good'")
    assert set(ask(db, "Y", frame, "Back")) == {"good"}
    with pytest.raises(dmxlite.Error, match="its own PMML lacks the threshold"):
        db.execute("EXPORT MINING MODEL Back TO @file FORMAT PMML", {"file": str(tmp_path / "b")})


def thresholds(db):
    return db.execute("SELECT * FROM $SYSTEM.DMSCHEMA_MINING_THRESHOLDS").fetchall()


@pytest.mark.parametrize(
    ("declared", "states", "written"),
    [
        ("BOOLEAN DISCRETE", (True, False), "TRUE"),
        ("LONG DISCRETE", (-1, 0), "-1"),
        ("DOUBLE DISCRETE", (2.0, 0.5), "2"),
        ("DATE DISCRETE", (datetime(2020, 1, 1), datetime(2021, 1, 1)), "'2020-01-01'"),
        ("LONG DISCRETIZED(EQUAL_AREAS, 2)", (10, 20), "9"),
    ],
)
def test_a_state_of_any_type_is_saved(tmp_path, declared, states, written):
    frame = loans(states)
    with dmxlite.connect(tmp_path) as db:
        train(db, frame, targets=f"Y {declared} PREDICT")
        assert len(set(before := ask(db, "Y", frame))) == 2
        db.execute(f"ALTER MINING MODEL M SET THRESHOLD 0 FOR {written}")
    with dmxlite.connect(tmp_path) as db:
        assert set(ask(db, "Y", frame)) == {before[(frame.A + frame.B).argmin()]}


def test_each_target_has_its_own_and_the_last_one_set_holds(db):
    frame = loans().assign(Threshold=loans(("bad", "late")).Y)
    train(db, frame, targets=f"{TARGET}, Threshold TEXT DISCRETE PREDICT")
    with pytest.raises(dmxlite.Error, match=r"may be a state of \[Y\] or of \[Threshold\]"):
        db.execute("ALTER MINING MODEL M SET THRESHOLD 0.3 FOR 'bad'")
    for clause in "0.3 FOR Y = 'bad'", "0.2 FOR 'late'", "0.9 FOR 'good'":
        db.execute(f"ALTER MINING MODEL M SET THRESHOLD {clause}")
    assert thresholds(db) == [("M", "Y", 0.9, "good"), ("M", "Threshold", 0.2, "late")]
    db.execute("ALTER MINING MODEL M SET THRESHOLD NULL FOR Threshold = 'late'")
    db.execute("SELECT * INTO Other USING Microsoft_Decision_Trees FROM M")
    assert thresholds(db) == [("M", "Y", 0.9, "good")]


def test_it_outlives_retraining_and_holds_in_cross_validation(db, tmp_path):
    frame = loans()
    train(db, frame)
    db.execute("ALTER MINING MODEL M SET THRESHOLD 0 FOR 'bad'")
    file = {"file": str(tmp_path / "m.abf")}
    db.execute("EXPORT MINING STRUCTURE M_Structure TO @file", file)
    db.execute("DROP MINING STRUCTURE M_Structure")
    db.execute("IMPORT FROM @file", file)
    retrain = "INSERT OR REPLACE INTO M (Id, A, B, Y) @rows"
    result = db.execute(retrain, {"rows": frame[frame.Y != "bad"]})
    assert any("threshold of [Y] has no effect" in notice for notice in result.notices)
    assert set(ask(db, "Y", frame)) == {"fair", "good"}
    db.execute(retrain, {"rows": frame})
    folds = db.execute("CALL SystemGetCrossValidationResults(M_Structure, 3, 0, 'Y')").to_pandas()
    assert folds.Value[folds.Measure == "Pass"].sum() == (frame.Y == "bad").sum()


@pytest.mark.parametrize(
    ("clause", "message"),
    [
        ("30 FOR 'bad'", "a probability, from 0 to 1"),
        ("TRUE FOR 'bad'", "a probability, from 0 to 1"),
        ("0.3", "a threshold is for one state"),
        ("0.3 FOR 'bda'", r"\[Y\] has no state 'bda'"),
        ("0.3 FOR NULL", "Missing cannot have a threshold"),
        ("0.3 FOR A = 1", r"predicts no states of a column \[A\]"),
    ],
)
def test_mistakes_are_refused(db, clause, message):
    train(db, loans())
    text = f"ALTER MINING MODEL M SET THRESHOLD {clause}"
    assert parse_statement(format_node(parse_statement(text))) == parse_statement(text)
    with pytest.raises(dmxlite.Error, match=message):
        db.execute(text)


def test_a_number_takes_no_threshold(db):
    train(db, loans((1.0, 2.0)), ALGORITHMS[0], "Y DOUBLE CONTINUOUS PREDICT")
    with pytest.raises(dmxlite.Error, match="predicts no column that has states"):
        db.execute("ALTER MINING MODEL M SET THRESHOLD 0.3 FOR 1")


def test_a_sub_select_gives_the_threshold_but_cannot_clear_it(db):
    train(db, loans())
    peak = "SELECT Threshold FROM (CALL SystemGetProfitTable(M, 1, 'Y', 'bad', 100, 0, 1, 5)) WHERE"
    [expected] = db.execute(f"{peak} IsBest").fetchone()
    db.execute(f"ALTER MINING MODEL M SET THRESHOLD ({peak} IsBest) FOR 'bad'")
    with pytest.raises(dmxlite.ProgrammingError, match="gives no threshold"):
        db.execute(f"ALTER MINING MODEL M SET THRESHOLD ({peak} Percentile < 0) FOR 'bad'")
    assert expected in db.execute("SELECT * FROM $SYSTEM.DMSCHEMA_MINING_THRESHOLDS").fetchone()
