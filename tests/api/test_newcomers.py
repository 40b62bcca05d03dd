"""What someone used to SQL, pandas or DuckDB tries first."""

import re
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pandas as pd
import pytest

import dmxlite
from dmxlite.engine.statements import training
from tests.shell.command import dmxlite as command

PEOPLE = pd.DataFrame({"Id": range(100), "X": np.arange(100) // 50, "Y": np.arange(100) // 50 * 7})
MODEL = """CREATE MINING MODEL M (Id LONG KEY, X LONG DISCRETE, Y LONG {} PREDICT)
    USING Microsoft_Decision_Trees {}"""
INSERT = "INSERT INTO M (Id, X, Y) OPENQUERY(Shop, 'SELECT * FROM people')"


@pytest.fixture
def db():
    return dmxlite.connect(sources={"Shop": {"people": PEOPLE}})


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("SELECT * FROM people", "OPENQUERY(Shop, 'SELECT * FROM people')"),
        ("SELECT * FROM Shop.people", "OPENQUERY(Shop, 'SELECT * FROM people')"),
        ("SELECT * FROM Shop", "OPENQUERY(Shop, 'SELECT * FROM name')"),
        ("SELECT * FROM frame", "@frame"),
        ("SELECT * FROM 'people.csv'", "CREATE DATA SOURCE"),
        ("OPENQUERY(Shop, 'SELECT 1')", "SELECT * FROM before"),
        ("SELECT * FROM OPENQUERY(Shop, 'SELECT * FROM people.csv')", "extension: [people]"),
        ("ALTER MINING STRUCTURE S ADD MINING MODEL M (*) USING x", "SELECT * INTO"),
    ],
)
def test_sql_habits_are_answered_with_the_way_to_do_it(text, hint, db):
    with pytest.raises(dmxlite.ProgrammingError) as raised:
        db.execute(text, {"frame": PEOPLE})
    assert hint in raised.value.hint


def test_data_given_in_the_wrong_place_is_pointed_to_the_right_one(db, tmp_path):
    with pytest.raises(dmxlite.InterfaceError, match='"rows": frame'):
        db.execute("SELECT * FROM @rows", PEOPLE)
    (tmp_path / "people.csv").touch()
    with pytest.raises(dmxlite.OperationalError, match="a file of data is a source"):
        dmxlite.connect(tmp_path / "people.csv")


def test_the_command_takes_statements_and_help_with_no_more_ado():
    assert command("-c", "SELECT 6 * 7 AS a", "--format", "csv").stdout == "a\n42\n"
    assert command("help").stdout == command("--help").stdout
    assert "--source NAME=FILE" in command("people.csv").stderr


def test_a_result_prints_its_head_and_keeps_its_rows(db):
    result = db.execute("SELECT Id, Y FROM @rows", {"rows": PEOPLE})
    header, _, *rows, summary = str(result).splitlines()
    assert (header, summary) == ("Id | Y", "first 20 rows")
    assert rows == [f"{number:2} | 0" for number in range(20)]
    assert result.script == ""
    assert len(result.fetchall()) == 100
    result.close()
    assert "closed" in repr(result)


def test_a_models_own_holdout_is_that_of_a_structure_and_the_model_can_be_scored(db):
    holdout = "WITH HOLDOUT (30 PERCENT) REPEATABLE(5)"
    db.executescript(f"""{MODEL.format("DISCRETE", f"WITH DRILLTHROUGH {holdout}")}; {INSERT};
        CREATE MINING STRUCTURE S (Id LONG KEY, X LONG DISCRETE, Y LONG DISCRETE) {holdout};
        {INSERT.replace("INTO M", "INTO S")};
        SELECT * INTO Other USING Microsoft_Naive_Bayes FROM M""")
    own, plain = (
        db.execute(f"SELECT Id FROM {name}.CASES WHERE IsTestCase()").fetchall()
        for name in ("M_Structure", "S")
    )
    assert len(own) == 30 and own == plain
    alone, listed = (
        db.execute(f"CALL SystemGetScores({subject}, 2, 'Y')").fetchall()
        for subject in ("M", "M_Structure, M")
    )
    assert alone == listed


@pytest.mark.parametrize("state", ["", ", 1"])
def test_the_lift_score_is_the_ratio_of_the_areas_in_the_lift_table(state, db):
    rows = PEOPLE.assign(Y=(PEOPLE.X == 1) ^ (PEOPLE.Id % 5 == 0) ^ (PEOPLE.Id < 10))
    db.execute(MODEL.format("DISCRETE", ""))
    db.execute("INSERT INTO M (Id, X, Y) @rows", {"rows": rows})
    lines = db.execute(f"CALL SystemGetLiftTable(M, 1, 'Y'{state})").to_pandas()
    areas = {name: line.Value.rolling(2).mean().sum() for name, line in lines.groupby("ModelName")}
    scores = {row[-2]: row[-1] for row in db.execute(f"CALL SystemGetScores(M, 1, 'Y'{state})")}
    assert scores["Lift Score"] == pytest.approx(areas["M"] / areas["Ideal Model"])


def test_a_leaf_whose_cases_agree_has_a_small_deviation(db):
    db.executescript(f"{MODEL.format('CONTINUOUS', '')}; {INSERT}")
    query = "SELECT Y, PredictStdev(Y) FROM M NATURAL PREDICTION JOIN (SELECT 1 AS X) AS t"
    [(estimate, deviation)] = db.execute(query)
    assert estimate == 7 and 0.01 < deviation < 0.5


def test_a_forecast_past_the_range_of_a_long_says_so(db):
    db.execute("""CREATE MINING MODEL M (T LONG KEY TIME, Y LONG CONTINUOUS PREDICT)
        USING Microsoft_Time_Series (FORECAST_METHOD = 'ARIMA')""")
    rows = pd.DataFrame({"T": range(40), "Y": np.arange(40) * 2 * 10**17})
    db.execute("INSERT INTO M (T, Y) @rows", {"rows": rows})
    near, far = (db.execute(f"SELECT PredictTimeSeries(Y, {steps}) FROM M") for steps in (2, 20))
    assert near.notices == []
    assert re.match(r".* of \[Y\] capped at the limits of a LONG", *far.notices)


def test_training_that_cannot_stop_does_not_hold_up_the_next_change(db, monkeypatch):
    released, ended = Event(), Event()

    def compiling(*_):
        db.interrupt()
        released.wait(20)
        ended.set()

    monkeypatch.setattr(training, "fit_model", compiling)
    db.execute(MODEL.format("DISCRETE", ""))
    with ThreadPoolExecutor() as shell, pytest.raises(dmxlite.OperationalError, match="cancelled"):
        shell.submit(db.execute, INSERT).result()
    assert "dropped" in db.execute("DROP MINING MODEL M").status
    assert not ended.is_set()
    released.set()
