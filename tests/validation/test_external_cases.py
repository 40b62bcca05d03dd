"""A source in place of a data set."""

import numpy as np
import pandas as pd
import pytest

import dmxlite
from tests.engine.members import MODELS, club, members

NEW = members(300, seed=1)
TEST_CASES = "(SELECT * FROM S.CASES WHERE IsTestCase())"


@pytest.fixture(scope="module")
def db():
    models = MODELS | {"Groups": "Visits, Income) USING Microsoft_Clustering (CLUSTER_COUNT = 2)"}
    return club(members(1000), models)


def accuracy(db, source, rows=NEW, models="Tree, Bayes", target="'Tier'"):
    text = f"CALL SystemGetAccuracyResults(S, {models}, {source}, {target})"
    return db.execute(text, {"rows": rows})


def assert_same(first, second):
    pd.testing.assert_frame_equal(first.to_pandas(), second.to_pandas(), rtol=1e-12)


def test_the_test_cases_score_alike_as_a_source_under_aliases_too(db):
    for listed in {}, {"models": "Halves, Fifths", "target": "'Band', 12"}:
        assert_same(accuracy(db, TEST_CASES, **listed), accuracy(db, 2, **listed))
    assert_same(
        *(
            db.execute(f"CALL SystemGetClusterAccuracyResults(S, {cases})")
            for cases in (TEST_CASES, 2)
        )
    )


def test_every_kind_of_source_takes_a_filter(db, tmp_path):
    NEW.to_csv(tmp_path / "new.csv", index=False)
    db.add_source("Files", tmp_path)
    for source in (
        "OPENQUERY(Files, 'SELECT * FROM new WHERE Visits > 1')",
        "(SELECT * FROM @rows WHERE Visits > 1)",
        "(SELECT t.* FROM @rows AS t WHERE t.Visits > 1)",
    ):
        assert_same(accuracy(db, source), accuracy(db, "@rows", NEW[NEW.Visits > 1]))
    written = accuracy(db, "(SELECT 4 AS Visits, 'west' AS Area, 'gold' AS Tier)", models="Bayes")
    assert [row[7] for row in written][:2] == [1, 0]


def test_what_is_left_out_is_said_and_model_filters_do_not_apply(db):
    rows = NEW.dropna().drop(columns="Income").head(20).assign(Area=["moon"] * 2 + ["west"] * 18)
    result = accuracy(db, "@rows", rows, "Tree, Northern")
    assert {row[4] for row in result} == {20}
    assert sorted(result.notices) == [
        "[Northern]: its filter does not apply to external cases",
        "[Tree]: 2 values of [Area] read as missing: the model has no such state",
        "[Tree]: inputs read as missing, since the source has no such column: [Income]",
    ]


def test_a_state_that_only_the_source_has_is_a_column_of_the_matrix(db):
    rows = NEW.head(5).assign(Tier=["new", "NEW", "new", "GOLD", "other"])
    matrix = db.execute(
        "CALL SystemGetClassificationMatrix(S, Tree, @rows, 'Tier')", {"rows": rows}
    )
    totals = matrix.to_pandas().groupby("Actual").Count.sum().to_dict()
    assert totals == {"basic": 0, "gold": 1, "silver": 0, "new": 3, "other": 1}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (NEW.drop(columns="Tier"), r"no column for \[Tier\], the target of model \[Tree\]"),
        (NEW[["Tier"]], "no column of the source is mapped to an input"),
        (NEW.head(0), "the source has no rows"),
        (NEW.assign(Visits="often"), r"column \[Visits\], row 1"),
    ],
)
def test_unfit_sources_are_refused(db, rows, message):
    with pytest.raises(dmxlite.Error, match=message):
        accuracy(db, "@rows", rows).fetchall()


def test_a_source_needs_no_cached_cases():
    db = club(members(300), {name: MODELS[name] for name in ("Tree", "Bayes")})
    before = accuracy(db, "@rows", target="'Tier', 'gold'").fetchall()
    db.execute("DELETE FROM MINING STRUCTURE S.CASES")
    assert accuracy(db, "@rows", target="'Tier', 'gold'").fetchall() == before
    for source, state, message in (2, "gold", "holds no cases"), ("@rows", "tin", "no state"):
        with pytest.raises(dmxlite.Error, match=message):
            accuracy(db, source, target=f"'Tier', '{state}'")


@pytest.mark.parametrize("target", ["'Cart(tea)', 'Existing'", "'Cart(tea).Amount'"])
def test_nested_tables_and_targets(target):
    random = np.random.default_rng(0)
    lines = pd.DataFrame(
        {"Id": random.integers(0, 300, 600), "Item": random.choice(["tea", "jam", "bun"], 600)}
    ).drop_duplicates()
    lines["Size"] = random.choice(["big", "small"], len(lines))
    shape = """SHAPE { SELECT * FROM @orders WHERE Id < %d }
        APPEND ({ @lines } RELATE Id TO Id) AS Items"""
    frames = {"orders": pd.DataFrame({"Id": range(400)}), "lines": lines}
    db = dmxlite.connect()
    db.executescript(
        f"""CREATE MINING STRUCTURE S (Id LONG KEY, Items TABLE (Item TEXT KEY, Size TEXT DISCRETE));
        ALTER MINING STRUCTURE S ADD MINING MODEL M
          (Id, Items AS Cart PREDICT (Item, Size AS Amount PREDICT)) USING Microsoft_Decision_Trees;
        INSERT INTO S (Id, Items (SKIP, Item, Size)) {shape % 320}""",
        frames,
    )
    calls = (
        f"CALL SystemGetAccuracyResults(S, {cases}, {target})" for cases in (1, f"({shape % 320})")
    )
    assert_same(*(db.execute(text, frames) for text in calls))
    no_lines = {"rows": pd.DataFrame({"Items": [[], []]})}
    with pytest.raises(dmxlite.Error, match=r"no column for \[Items\].\[Amount\]"):
        db.execute("CALL SystemGetAccuracyResults(S, @rows, 'Cart(tea).Amount')", no_lines)
    matrix = db.execute("CALL SystemGetClassificationMatrix(S, @rows, 'Cart(tea)')", no_lines)
    assert matrix.to_pandas().groupby("Actual").Count.sum().to_dict() == {
        "Existing": 0,
        "Missing": 2,
    }
