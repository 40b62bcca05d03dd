"""Holdouts, folds and intervals that go by group or by time. All data is synthetic."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import dmxlite
from dmxlite.cases.splits import Split
from dmxlite.cases.store import SplitKind

SETS = "IsTestCase()", "IsValidationCase()", "IsTrainingCase()"


@pytest.fixture
def db():
    with dmxlite.connect() as connection:
        yield connection


def load(db, values, kind, holdout, **others):
    """Load structure s, whose column G has these values, and return the notices."""
    frame = pd.DataFrame({"Id": range(len(values)), "G": values, **others})
    more = "".join(f", {name} DOUBLE CONTINUOUS" for name in others)
    db.execute(
        f"CREATE OR REPLACE MINING STRUCTURE s (Id LONG KEY, G {kind}{more}) WITH HOLDOUT {holdout}"
    )
    return db.execute(f"INSERT INTO s ({', '.join(frame)}) @rows", {"rows": frame}).notices


def sets(db, column="G"):
    queries = (f"SELECT {column} FROM s.CASES WHERE {test}" for test in SETS)
    return [[value for (value,) in db.execute(query)] for query in queries]


def add_model(db, name, algorithm, columns="Id, G, X, Y PREDICT", more=""):
    db.execute(
        f"ALTER MINING STRUCTURE s ADD MINING MODEL {name} ({columns}) USING {algorithm} {more}"
    )
    db.execute(f"INSERT INTO {name}")


@pytest.mark.parametrize(
    ("kind", "spell"),
    [
        ("LONG DISCRETE", int),
        ("LONG CONTINUOUS", int),
        ("DOUBLE CONTINUOUS", lambda group: group / 8 - 3),
        ("TEXT DISCRETE", "c{}".format),
        ("TEXT KEY", "c{}".format),
        ("DATE DISCRETIZED", lambda group: datetime(1969, 12, 1) + timedelta(days=group)),
    ],
)
def test_a_group_stays_on_one_side(db, kind, spell):
    groups = np.random.default_rng(0).integers(0, 200, 1000).tolist()
    load(db, list(map(spell, groups)), kind, "(20 PERCENT) VALIDATION (100 CASES) GROUP BY g")
    test, validation, training = sets(db)
    assert len(set(test)) + len(set(validation)) + len(set(training)) == len(set(groups))
    assert (len(test), len(validation)) == pytest.approx((200, 100), abs=1)


@pytest.mark.parametrize("kind", ["TEXT DISCRETE", "TEXT KEY"])
def test_a_group_ignores_case_as_a_state_does(db, kind):
    load(db, [f"{'cC'[row % 2]}{row // 2}" for row in range(200)], kind, "(30 PERCENT) GROUP BY G")
    test, _, training = sets(db, "LCase(G)")
    assert len(test) == 60
    assert not set(test) & set(training)


def test_the_seed_draws_the_groups_and_row_order_does_not(db):
    def drawn(groups, seed):
        load(db, groups, "LONG DISCRETE", f"(20 PERCENT) REPEATABLE({seed}) GROUP BY G")
        return set(sets(db)[0])

    groups = list(range(100)) * 3
    assert drawn(groups, 1) == drawn(sorted(groups), 1) != drawn(groups, 2)


@pytest.mark.parametrize("seed", range(1, 6))
def test_one_huge_group_is_passed_over(db, seed):
    groups = [0] * 600 + list(range(1, 101)) * 4
    assert not load(db, groups, "LONG DISCRETE", f"(20 PERCENT) REPEATABLE({seed}) GROUP BY G")
    assert len(sets(db)[0]) == 200


def test_a_set_far_from_its_size_is_noticed(db):
    [notice] = load(db, [0] * 50 + [1] * 45 + [2] * 55, "LONG DISCRETE", "(5 PERCENT) GROUP BY G")
    assert "the test cases are 45, and not 7" in notice


def test_a_case_without_a_group_is_alone(db):
    [notice] = load(db, [None] * 90 + ["a"] * 10, "TEXT DISCRETE", "(20 PERCENT) GROUP BY G")
    assert "90 cases without a value for [G]" in notice
    assert len(sets(db)[0]) == 20


@pytest.mark.parametrize(
    ("kind", "spell"),
    [
        ("LONG DISCRETE", int),
        ("LONG KEY", int),
        ("DOUBLE CONTINUOUS", lambda day: day / 8 - 11),
        ("DATE CONTINUOUS", lambda day: datetime(1969, 10, 5) + timedelta(days=day)),
        ("DATE DISCRETE", lambda day: datetime(1969, 10, 5) + timedelta(days=day)),
    ],
)
def test_the_latest_are_held_out_and_no_tie_is_divided(db, kind, spell):
    days = np.random.default_rng(0).permutation(np.arange(100).repeat(7)).tolist()
    load(db, list(map(spell, days)), kind, "(72 CASES) VALIDATION (75 CASES) ORDER BY G")
    expected = range(90, 100), range(79, 90), range(79)
    assert list(map(sorted, sets(db))) == [sorted([*map(spell, own)] * 7) for own in expected]


def test_a_case_without_a_time_is_trained_on(db):
    [notice] = load(db, [None] * 4 + [-3, -2, -1, 0], "LONG CONTINUOUS", "(25 PERCENT) ORDER BY G")
    assert "earlier than all others" in notice
    assert sorted(sets(db)[0]) == [-1, 0]


@pytest.mark.parametrize(
    ("values", "kind", "holdout", "message"),
    [
        ([1] * 9, "LONG DISCRETE", "(20 PERCENT) GROUP BY G", "1 distinct value, and"),
        ([1, 2] * 9, "LONG DISCRETE", "(2 CASES) VALIDATION (2 CASES) ORDER BY G", "needs 3"),
        ([None] * 9, "LONG DISCRETE", "(0 PERCENT) GROUP BY G", "no case has a value"),
        (["May"], "TEXT DISCRETE", "(20 PERCENT) ORDER BY G", "what came later"),
        ([1], "TABLE (k LONG KEY)", "(20 PERCENT) GROUP BY G", "nested table"),
        ([1], "LONG DISCRETE", "(20 PERCENT) GROUP BY Gg", r"no column \[Gg\]"),
    ],
)
def test_what_cannot_be_split_is_refused(db, values, kind, holdout, message):
    with pytest.raises(dmxlite.Error, match=message):
        load(db, values, kind, holdout)


@pytest.mark.parametrize("clause", ["GROUP BY G", "ORDER BY T"])
def test_spilled_cases_are_split_alike_and_keep_their_rows(db, monkeypatch, clause):
    ids = range(1500)
    frame = pd.DataFrame({"Id": map("k{}".format, ids), "G": [row % 97 for row in ids]})
    frame["T"] = [row % 53 if row % 11 else None for row in ids]
    frame["Items"] = [[{"Item": row + own} for own in range(row % 3)] for row in ids]

    def loaded():
        db.execute(
            "CREATE OR REPLACE MINING STRUCTURE s (Id TEXT KEY, G LONG DISCRETE, T LONG CONTINUOUS,"
            f" Items TABLE (Item LONG KEY)) WITH HOLDOUT (20 PERCENT) VALIDATION (9 PERCENT) {clause}"
        )
        db.execute("INSERT INTO s (Id, G, T, Items (Item)) @rows", {"rows": frame})
        return db.execute(f"SELECT Id, G, Items, T, {', '.join(SETS)} FROM s.CASES").fetchall()

    held = loaded()
    assert {row[:2]: row[2] for row in held} == {(a, b): c for a, b, _, c in frame.to_numpy()}
    monkeypatch.setenv("DMXLITE_SPILL_MB", "0.02")
    assert loaded() == held


def test_the_group_is_no_input_but_the_time_is(db):
    groups = list(range(40)) * 5
    for clause, is_input in ("GROUP BY G", False), ("ORDER BY G", True):
        load(db, groups, "LONG CONTINUOUS", f"(0 PERCENT) {clause}", X=[1, 2] * 100, Y=groups)
        add_model(db, "m", "Microsoft_Linear_Regression")
        listed = "SELECT IS_INPUT FROM $SYSTEM.DMSCHEMA_MINING_COLUMNS WHERE COLUMN_NAME = 'G'"
        assert db.execute(listed).fetchall() == [(is_input,)]
        asked = "SELECT Y FROM m NATURAL PREDICTION JOIN (SELECT 39 AS G, 2 AS X) AS t"
        assert db.execute(asked).fetchone()[0] == pytest.approx(39 if is_input else 19.5, abs=0.6)


def test_the_group_cannot_be_predicted(db):
    with pytest.raises(dmxlite.Error, match="holdout is grouped by it"):
        db.execute(
            "CREATE MINING MODEL m (Id LONG KEY, G LONG DISCRETE PREDICT) "
            "USING Microsoft_Naive_Bayes WITH HOLDOUT (0 PERCENT) GROUP BY G"
        )


def test_completion_offers_the_declared_columns(db):
    columns = "Id LONG KEY, [Shop No] TEXT DISCRETE, Items TABLE (Item TEXT KEY)"
    found = db.complete(f"CREATE MINING STRUCTURE s ({columns}) WITH HOLDOUT (9 CASES) GROUP BY ")
    assert [offer.text for offer in found] == ["Id", "[Shop No]"]


def fold_errors(db, model, folds):
    rows = db.execute(
        f"CALL SystemGetCrossValidationResults(s, {model}, {folds}, 0, 'Y')"
    ).to_pandas()
    return rows[rows.Measure == "Mean Absolute Error"]


def test_the_choice_is_saved_printed_and_reported(tmp_path):
    days = list(range(40))
    with dmxlite.connect(tmp_path / "catalog") as db:
        load(
            db, days, "LONG CONTINUOUS", "(0 PERCENT) REPEATABLE(3) ORDER BY g", X=[1] * 40, Y=days
        )
        add_model(db, "m", "Microsoft_Linear_Regression", "Id, X, Y PREDICT")
    with dmxlite.connect(tmp_path / "catalog") as db:
        query = "SELECT CREATION_STATEMENT FROM $SYSTEM.DMSCHEMA_MINING_STRUCTURES"
        assert db.execute(query).fetchone()[0].endswith("(0 PERCENT) REPEATABLE(3) ORDER BY G")
        # The model can only guess the mean of the days before each ten.
        assert fold_errors(db, "m", 3).Value.tolist() == pytest.approx([10, 15, 20])
        db.execute("CALL SystemWriteReport(s, @file)", {"file": str(tmp_path / "report.html")})
    assert "The latest cases by [G]" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_folds_keep_groups_whole_under_a_filter(db):
    groups = np.arange(6).repeat(10)
    load(db, groups, "LONG DISCRETE", "(0 PERCENT) GROUP BY G", X=[1] * 60, Y=groups)
    add_model(db, "m", "Microsoft_Linear_Regression", more="WITH FILTER (G <> 5)")
    # Each group is guessed by the mean of the other four.
    assert sorted(fold_errors(db, "m", 5).Value) == pytest.approx([0, 1.25, 1.25, 2.5, 2.5])
    with pytest.raises(dmxlite.Error, match=r"5 distinct values of \[G\] to train on, too few"):
        fold_errors(db, "m", 6)


@given(
    st.lists(st.integers(1, 60), min_size=2, max_size=12),
    st.sampled_from([SplitKind.GROUP, SplitKind.ORDER]),
    st.integers(2, 8),
)
def test_any_units_give_honest_folds(sizes, kind, count):
    labels = np.random.default_rng(0).permutation(np.arange(len(sizes)).repeat(sizes))
    split = Split(len(labels), kind, labels)
    folds = split.folds(count)
    assert len(folds) == min(count, split.most_folds)
    for fitted, held_out in *folds, split.holdout(len(labels) // count + 1):
        assert len(fitted) > 0 < len(held_out)
        assert not set(labels[fitted]) & set(labels[held_out])
        assert kind is SplitKind.GROUP or labels[fitted].max() < labels[held_out].min()
        assert split.apart_from(held_out).tolist() == fitted.tolist()
    never = folds[0].fitted if kind is SplitKind.ORDER else []
    assert sorted(np.concatenate([never, *(fold.held_out for fold in folds)])) == [
        *range(sum(sizes))
    ]


@pytest.mark.parametrize("cases", ["2", "(SELECT * FROM s.CASES WHERE IsTestCase())"])
@pytest.mark.parametrize("clause", ["GROUP BY G", "ORDER BY G"])
def test_a_comparison_counts_groups_or_stretches_and_not_cases(db, clause, cases):
    random, groups = np.random.default_rng(0), np.arange(60).repeat(8)
    x = random.normal(size=480)
    y = x + random.normal(size=60)[groups] * (1 + x)
    load(db, groups, "LONG CONTINUOUS", f"(50 PERCENT) {clause}", X=x, Y=y, Z=x * 0)
    add_model(db, "a", "Microsoft_Linear_Regression", "Id, X, Y PREDICT")
    add_model(db, "b", "Microsoft_Linear_Regression", "Id, Z, Y PREDICT")
    first, second = (
        db.execute(
            f"SELECT t.G, Abs({name}.Y - t.Y) AS Error FROM {name} NATURAL PREDICTION JOIN "
            "(SELECT * FROM s.CASES WHERE IsTestCase()) AS t"
        ).to_pandas()
        for name in "ab"
    )
    lots = first.G if "GROUP" in clause else first.G // 3
    # With lots of one size, the test is the plain t test of their means.
    expected = stats.ttest_1samp((first.Error - second.Error).groupby(lots).mean(), 0)
    rows = db.execute(f"CALL SystemGetModelComparison(s, a, b, {cases}, 'Y')").to_pandas()
    row = rows[rows.Measure == "Mean Absolute Error"].iloc[0]
    assert (row.Lower, row.Upper) == pytest.approx(tuple(expected.confidence_interval()))
    assert row.PValue == pytest.approx(expected.pvalue)
