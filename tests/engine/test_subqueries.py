"""Sub-selects that stand alone, as single values."""

import pandas as pd
import pytest

import dmxlite

AGES = [20, 30, 40, 50, 60, 100]
MEAN_AGE = "(SELECT AVG(Age) FROM People.CASES)"
PREDICTED = "SELECT Spend FROM Line NATURAL PREDICTION JOIN (SELECT {} AS Age) AS t"


@pytest.fixture
def db():
    rows = pd.DataFrame({"Id": range(6), "Age": AGES, "Spend": [2 * age for age in AGES]})
    rows["Line"] = [[{"Item": "a"}, {"Item": "b"}]] * 6
    with dmxlite.connect() as db:
        db.executescript(
            """
            CREATE MINING STRUCTURE People (Id LONG KEY, Age DOUBLE CONTINUOUS,
                Spend DOUBLE CONTINUOUS, Line TABLE (Item TEXT KEY));
            ALTER MINING STRUCTURE People ADD MINING MODEL Line (Id, Age, Spend PREDICT)
                USING Microsoft_Linear_Regression;
            INSERT INTO People (Id, Age, Spend, Line (Item)) @rows;
            """,
            {"rows": rows},
        )
        yield db


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (f"SELECT {MEAN_AGE} + 1", [(51,)]),
        (f"SELECT Id FROM People.CASES WHERE Age > {MEAN_AGE}", [(4,), (5,)]),
        (f"SELECT TOP 2 Age - {MEAN_AGE}, {MEAN_AGE} FROM People.CASES", [(-30, 50), (-20, 50)]),
        (f"SELECT MAX(Age) / {MEAN_AGE} FROM People.CASES HAVING MIN(Age) < {MEAN_AGE}", [(2,)]),
        (f"SELECT Age > {MEAN_AGE}, COUNT(*) FROM People.CASES GROUP BY 1", [(0, 4), (1, 2)]),
        (f"SELECT ROUND(({PREDICTED.format(MEAN_AGE)}), 6)", [(100,)]),
        ("SELECT (SELECT Age FROM People.CASES WHERE Id = 9) IS NULL", [(True,)]),
        ("SELECT EXISTS (SELECT * FROM People.CASES WHERE Age > 99)", [(True,)]),
        ("SELECT EXISTS (SELECT * FROM People.CASES WHERE Age > 100)", [(False,)]),
        (
            "SELECT FLATTENED (SELECT COUNT(*) FROM PredictExplanation(Spend, (SELECT 1))) "
            "FROM Line NATURAL PREDICTION JOIN (SELECT 30 AS Age) AS t",
            [(1,)],
        ),
        ("SELECT 1 + (SELECT 2), 1 + (SELECT 2.5)", [(3, 3.5)]),
        ("SELECT (SELECT COUNT(*) FROM $SYSTEM.DMSCHEMA_MINING_MODELS)", [(1,)]),
        (
            "SELECT (SELECT Value FROM (CALL SystemGetScores(People, (SELECT 0) + 1, "
            "(SELECT 'Spend'))) WHERE Measure = 'R Squared') > 0.999",
            [(True,)],
        ),
        ("SELECT (Call IN (1, 2)) FROM (SELECT 1 AS Call FROM People.CASES WHERE Id = 0)", [(1,)]),
    ],
)
def test_a_query_of_one_cell_is_a_value(db, query, expected):
    assert db.execute(query).fetchall() == expected


def test_a_nested_table_wins_over_a_model_of_its_name(db):
    query = "SELECT TOP 1 (SELECT Item FROM Line) FROM People.CASES"
    assert db.execute(query).fetchall() == [([{"Item": "a"}, {"Item": "b"}],)]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("(SELECT Age FROM People.CASES)", "more than one row"),
        ("(SELECT TOP 1 Id, Age FROM People.CASES)", "has 2 columns"),
        ("(SELECT TOP 1 Line FROM People.CASES)", "gives a nested table"),
        ("(CALL SystemGetScores(People, 1, 'Spend'))", "has 8 columns"),
        ("(SELECT Spend FROM Lime)", "there is no model"),
        ("(SELECT Age FROM Peple.CASES)", "there is no model"),
    ],
)
def test_anything_else_is_refused_where_it_stands(db, value, message):
    with pytest.raises(dmxlite.Error, match=message) as raised:
        db.execute(f"SELECT 1 + {value}").fetchall()
    assert raised.value.column > len("SELECT 1 + ")


def test_the_enclosing_row_is_out_of_reach(db):
    with pytest.raises(dmxlite.Error) as raised:
        db.execute(
            "SELECT (SELECT MAX(Id) FROM People.CASES WHERE Id < t.Id) FROM People.CASES AS t"
        )
    assert "enclosing row" in raised.value.hint


def test_a_cached_plan_never_keeps_the_value(db, tmp_path):
    query = PREDICTED.format("(SELECT Age FROM OPENQUERY(Files, 'SELECT * FROM one'))")
    db.add_source("Files", tmp_path)
    for age in (25, 135):
        (tmp_path / "one.csv").write_text(f"Age\n{age}\n")
        assert db.execute(query).fetchone()[0] == pytest.approx(2 * age)


def test_it_runs_once_for_all_rows(db):
    query = "SELECT COUNT(DISTINCT (SELECT TOP 1 Rnd() FROM People.CASES)) FROM People.CASES"
    assert db.execute(query).fetchall() == [(1,)]
