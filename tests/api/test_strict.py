"""A strict connection fails a statement that would lose data, and writes nothing."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest

import dmxlite
from dmxlite.cli import main
from dmxlite.engine.evaluator import queries

PEOPLE = pd.DataFrame(
    {
        "Id": range(60),
        "Region": ["north", "south"] * 30,
        "Plan": ["a", "b", "c"] * 20,
        "Left": ["yes", "no"] * 30,
    }
)
CREATE = """CREATE MINING MODEL M (Id LONG KEY, Region TEXT DISCRETE, Plan TEXT DISCRETE,
    [Left] TEXT DISCRETE PREDICT) USING Microsoft_Naive_Bayes"""
SCORE = "SELECT t.Id, Predict([Left]) AS p FROM M NATURAL PREDICTION JOIN @rows AS t"
RENAMED = PEOPLE.rename(columns={"Region": "Region2"})
LATE_LOSS = PEOPLE.assign(Plan=[*PEOPLE.Plan[:-1], "new"])
BASKETS = """CREATE MINING STRUCTURE B (Id LONG KEY,
    Items TABLE (Item TEXT KEY, Size TEXT DISCRETE))"""
FILL = """INSERT OR REPLACE INTO B (Id, Items (SKIP, Item, Size))
    SHAPE {@cases} APPEND ({@items} RELATE Id TO Id) AS Items"""


@pytest.fixture
def folder(tmp_path):
    with dmxlite.connect(tmp_path / "catalog") as db:
        db.execute(CREATE)
        db.execute("INSERT INTO M (Id, Region, Plan, [Left]) @rows", {"rows": PEOPLE})
    return tmp_path / "catalog"


@pytest.fixture
def strict(folder, monkeypatch):
    monkeypatch.setattr(queries, "BATCH_ROWS", 5)
    with dmxlite.connect(folder, strict=True) as db:
        yield db


def test_whole_data_and_nulls_give_the_same_answers(folder, strict):
    rows = {"rows": PEOPLE.assign(Plan=[None, *PEOPLE.Plan[1:]])}
    with dmxlite.connect(folder) as lenient:
        assert strict.execute(SCORE, rows).fetchall() == lenient.execute(SCORE, rows).fetchall()


def test_a_renamed_input_is_named_with_its_near_miss(folder, strict):
    said = "the source has no such column: [Region]; [Region2] is close to [Region]"
    with dmxlite.connect(folder) as lenient:
        assert said in lenient.execute(SCORE, {"rows": RENAMED}).notices[0]
    for db in strict, strict.clone():
        with pytest.raises(dmxlite.DataError, match="strict mode") as caught:
            db.execute(SCORE, {"rows": RENAMED})
        assert said in caught.value.message


@pytest.mark.parametrize(
    "join",
    [
        "PREDICTION JOIN @rows AS t ON M.Region = t.Region",
        "NATURAL PREDICTION JOIN (SELECT 'north' AS Region) AS t",
    ],
)
def test_inputs_that_a_statement_leaves_out_fail_only_when_strict(folder, strict, join):
    text = f"SELECT Predict([Left]) FROM M {join}"
    with dmxlite.connect(folder) as lenient:
        assert lenient.execute(text, {"rows": PEOPLE}).notices == []
    with pytest.raises(dmxlite.DataError, match=r"\[Plan\]"):
        strict.execute(text, {"rows": PEOPLE})


def test_a_cached_plan_is_strict_too(strict):
    text = "SELECT [Left] FROM M NATURAL PREDICTION JOIN (SELECT @r AS Region, NULL AS Plan) AS t"
    for _ in range(2):
        assert strict.execute(text, {"r": "north"}).fetchall() == [("yes",)]
        with pytest.raises(dmxlite.DataError, match="no such state"):
            strict.execute(text, {"r": "west"})


def test_a_late_loss_fails_before_the_first_row(strict):
    with pytest.raises(dmxlite.DataError, match="no such state"):
        strict.execute(SCORE, {"rows": LATE_LOSS})


@pytest.mark.parametrize("mode", ["WITH OVERWRITE", "WITH APPEND"])
@pytest.mark.parametrize("name", ["scores.csv", "scores.jsonl", "scores.xlsx"])
def test_a_late_loss_leaves_a_file_alone(strict, tmp_path, name, mode):
    given = {"rows": PEOPLE, "file": str(tmp_path / name)}
    strict.execute(f"COPY ({SCORE}) TO @file", given)
    before = (tmp_path / name).read_bytes()
    with pytest.raises(dmxlite.DataError, match="strict mode"):
        strict.execute(f"COPY ({SCORE}) TO @file {mode}", given | {"rows": LATE_LOSS})
    assert (tmp_path / name).read_bytes() == before
    assert {path.name for path in tmp_path.iterdir()} == {"catalog", name}


@pytest.mark.parametrize("mode", ["WITH OVERWRITE", "WITH APPEND"])
def test_a_late_loss_leaves_a_table_alone(strict, tmp_path, mode):
    with closing(sqlite3.connect(tmp_path / "out.db")) as database:
        database.executescript("CREATE TABLE s (Id INT, p TEXT); INSERT INTO s VALUES (7, 'old')")
        strict.add_source("Out", f"sqlite:///{tmp_path / 'out.db'}")
        with pytest.raises(dmxlite.DataError, match="strict mode"):
            strict.execute(f"COPY ({SCORE}) TO Out.s {mode}", {"rows": LATE_LOSS})
        assert database.execute("SELECT * FROM s").fetchall() == [(7, "old")]


@pytest.mark.parametrize(
    ("ids", "items", "said"),
    [([1, 9], ["a", "b"], "parent"), ([1, 2], ["a", None], "null key"), ([1, 1], ["a"] * 2, "rep")],
)
def test_lost_rows_leave_the_catalog_alone(strict, ids, items, said):
    def fill(ids, items):
        rows = pd.DataFrame({"Id": ids, "Item": items, "Size": "big"})
        strict.execute(FILL, {"cases": pd.DataFrame({"Id": [1, 2]}), "items": rows})

    strict.execute(BASKETS)
    fill([1, 2], ["x", "y"])
    before = strict.execute("SELECT * FROM MINING STRUCTURE B.CASES").fetchall()
    with pytest.raises(dmxlite.DataError, match=said):
        fill(ids, items)
    assert strict.execute("SELECT * FROM MINING STRUCTURE B.CASES").fetchall() == before


def test_a_mark_is_a_loss_until_it_is_declared(strict, tmp_path):
    (tmp_path / "t.csv").write_text("Id,Amount\n1,2.5\n2,#N/A\n3,\n")
    strict.execute("CREATE MINING STRUCTURE S (Id LONG KEY, Amount DOUBLE CONTINUOUS)")
    insert = "INSERT INTO S (Id, Amount) OPENQUERY(T, 'SELECT * FROM t')"
    strict.add_source("T", tmp_path / "t.csv")
    with pytest.raises(dmxlite.DataError, match="#N/A"):
        strict.execute(insert)
    strict.add_source("T", tmp_path / "t.csv", missing="#N/A")
    assert strict.execute(insert).rowcount == 3


def test_a_state_that_only_test_cases_have_is_no_loss(strict):
    rare = {"rows": PEOPLE.assign(Plan=[f"plan {key}" for key in range(60)])}
    strict.execute(f"{CREATE.replace('CREATE', 'CREATE OR REPLACE')} WITH HOLDOUT (30 PERCENT)")
    strict.execute("INSERT INTO M (Id, Region, Plan, [Left]) @rows", rare)
    scores = strict.execute("CALL SystemGetScores(M, 2, 'Left')")
    assert any("no such state" in notice for notice in scores.notices)
    with pytest.raises(dmxlite.DataError, match="no such state"):
        strict.execute("CALL SystemGetScores(M, @rows, 'Left')", rare)


def test_a_forecast_needs_its_known_inputs(strict):
    strict.execute(
        """CREATE MINING MODEL S (t LONG KEY TIME, Price DOUBLE CONTINUOUS REGRESSOR,
        Sold DOUBLE CONTINUOUS PREDICT) USING Microsoft_Time_Series"""
    )
    past = pd.DataFrame({"t": range(30)}).eval("Price = t * t % 7").eval("Sold = 20 - Price")
    strict.execute("INSERT INTO S (t, Price, Sold) @rows", {"rows": past})
    text = "SELECT PredictTimeSeries(Sold, @steps) FROM S NATURAL PREDICTION JOIN @rows AS t"
    future = pd.DataFrame({"t": [30], "Price": [2]})
    assert strict.execute(text, {"rows": future, "steps": 1}).fetchall()
    with pytest.raises(dmxlite.DataError, match=r"future values of \[Price\]"):
        strict.execute(text, {"rows": future, "steps": 2})


def test_the_command_exits_with_1_and_prints_no_rows(folder, tmp_path, capsys):
    RENAMED.to_csv(tmp_path / "t.csv", index=False)
    text = SCORE.replace("@rows", "OPENQUERY(T, 'SELECT * FROM t')")
    call = ["run", "--catalog", str(folder), "--source", f"T={tmp_path}", "-c", text]
    assert main([*call, "--strict", "--format", "csv"]) == 1
    assert capsys.readouterr().out == ""
    assert main(call) == 0
