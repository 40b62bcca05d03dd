import subprocess
import sys
import threading
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dmxlite
from dmxlite.api import connection
from dmxlite.engine.evaluator import queries

CREATE = """CREATE MINING MODEL M (Id LONG KEY, Age LONG CONTINUOUS, Town TEXT DISCRETE,
  Bought TEXT DISCRETE PREDICT) USING Microsoft_Decision_Trees"""
INSERT = "INSERT OR REPLACE INTO M (Id, Age, Town, Bought) @rows"
JOIN = "FROM M NATURAL PREDICTION JOIN"


def people(young="yes", old="no"):
    ages = np.arange(200) % 50 + 15
    towns = np.array(["Leek", "Bath"])[np.arange(200) % 2]
    return pd.DataFrame(
        {"Id": range(200), "Age": ages, "Town": towns, "Bought": np.where(ages < 40, young, old)}
    )


@pytest.fixture
def db():
    with dmxlite.connect() as opened:
        opened.execute(CREATE)
        opened.execute(INSERT, {"rows": people()})
        yield opened


def test_rows_come_as_tuples_arrow_or_pandas(db):
    query = f"SELECT t.Age, Bought, PredictHistogram(Bought) AS h, t.Age {JOIN} (SELECT @age AS Age) AS t"
    result = db.execute(query, {"age": 20})
    assert [column[:2] for column in result.description] == [
        ("Age", "LONG"),
        ("Bought", "TEXT"),
        ("h", "TABLE"),
        ("Age", "LONG"),
    ]
    [(age, bought, histogram, _)] = result.fetchall()
    assert (age, bought, [row["Bought"] for row in histogram]) == (20, "yes", ["yes", "no", None])
    assert pa.types.is_struct(
        db.execute(query, {"age": 20}).to_arrow().schema.field(2).type.value_type
    )
    frame = db.execute(query, {"age": 20}).to_pandas()
    assert frame.columns.tolist() == ["Age", "Bought", "h", "Age"]
    assert frame["h"][0] == histogram
    frame.iloc[0, 0] = 21
    assert frame.iloc[0, 0] == 21


def test_fetches_can_be_mixed_and_lose_no_row(db, monkeypatch):
    monkeypatch.setattr(queries, "BATCH_ROWS", 7)
    result = db.execute("SELECT Id FROM M_Structure.CASES")
    assert (result.fetchone(), result.fetchmany(9)) == ((0,), [(key,) for key in range(1, 10)])
    assert result.to_arrow()["Id"].to_pylist() == list(range(10, 200))
    assert (result.fetchone(), result.fetchall()) == (None, [])


def test_an_empty_result_keeps_its_columns(db):
    empty = people().head(0)
    table = db.execute(
        f"SELECT FLATTENED t.Id, PredictHistogram(Bought) AS h {JOIN} @rows AS t ORDER BY 1",
        {"rows": empty},
    )
    assert table.to_pandas().columns.tolist()[:3] == ["Id", "h.Bought", "h.$SUPPORT"]


def test_a_statement_without_rows_has_a_status(db):
    result = db.execute(INSERT, {"rows": people()})
    assert (result.description, result.fetchall()) == (None, [])
    assert result.status == "loaded 200 cases; trained [M] on 200 cases as version 2"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (np.int16(3), 3),
        (np.float32(0.5), 0.5),
        (np.bool_(True), True),
        (Decimal("1.25"), 1.25),
        (date(2024, 2, 29), datetime(2024, 2, 29)),
        (np.datetime64("2024-02-29"), datetime(2024, 2, 29)),
        (pd.Timestamp("2024-02-29 01:00", tz="Europe/Paris"), datetime(2024, 2, 29)),
        (pd.NA, None),
        (pd.NaT, None),
        (float("nan"), None),
        ("it's; --", "it's; --"),
    ],
)
def test_parameters_keep_their_values(given, expected):
    assert dmxlite.connect().execute("SELECT @Value", {"VALUE": given}).fetchall() == [(expected,)]


@pytest.mark.parametrize("parameters", [(1,), {"a": object()}, {1: 2}])
def test_parameters_of_the_wrong_kind_are_explained(parameters):
    with pytest.raises(dmxlite.InterfaceError) as raised:
        dmxlite.connect().execute("SELECT @a", parameters)
    assert raised.value.hint


def test_an_error_in_a_script_has_its_place_and_stops_the_run(db, tmp_path):
    script = (
        "DROP MINING MODEL IF EXISTS X;\n\nSELECT\n  Predict(Bougth) FROM M;\nDROP MINING MODEL M"
    )
    with pytest.raises(dmxlite.ProgrammingError) as raised:
        db.executescript(script, path=tmp_path / "a.dmx")
    error = raised.value
    assert (error.line, error.column, error.hint) == (4, 11, "did you mean [Bought]?")
    assert f"{tmp_path / 'a.dmx'}:4:11" in str(error)
    assert db.execute("SELECT Bought FROM M").fetchall() == [("no",)]


def test_parse_and_check_run_nothing():
    assert [
        type(each).__name__ for each in dmxlite.parse("DROP MINING MODEL a\nGO\nSELECT * FROM b")
    ] == ["Drop", "Select"]
    assert [error.line for error in dmxlite.check("SELEC 1;\nSELECT 1;\nDROP a b")] == [1, 3]


def test_a_failed_retraining_leaves_the_old_model(db):
    broken = people("no", "yes").astype({"Age": object})
    broken.loc[150, "Age"] = "old"
    with pytest.raises(dmxlite.DataError, match=r"\[Age\], row 151: 'old' is not a LONG"):
        db.execute(INSERT, {"rows": broken})
    assert db.execute(f"SELECT Bought {JOIN} (SELECT 20 AS Age) AS t").fetchall() == [("yes",)]


def test_a_late_bad_value_raises_at_its_fetch_and_is_never_taken_for_the_end(db, monkeypatch):
    monkeypatch.setattr(queries, "BATCH_ROWS", 10)
    rows = people().astype({"Age": str})
    rows.loc[150, "Age"] = "old"
    result = db.execute(f"SELECT Bought {JOIN} @rows AS t", {"rows": rows})
    assert len(result.fetchmany(150)) == 150
    with pytest.raises(dmxlite.DataError, match=r"\[Age\], row 151") as raised:
        result.fetchall()
    assert raised.value.line == 1
    with pytest.raises(dmxlite.InterfaceError):
        result.fetchall()


def test_a_query_streams_from_the_version_it_began_with(db, monkeypatch):
    monkeypatch.setattr(queries, "BATCH_ROWS", 5)
    result = db.execute(f"SELECT Bought {JOIN} @rows AS t", {"rows": people()})
    db.execute(INSERT, {"rows": people("no", "yes")})
    assert result.to_pandas()["Bought"].tolist() == people()["Bought"].tolist()


def test_the_old_model_answers_until_retraining_ends():
    answers, armed = [], []

    def ask():
        answers.extend(db.execute(f"SELECT Bought {JOIN} (SELECT 20 AS Age) AS t").fetchone())

    def ask_from_another_thread(stage, share):
        if armed:
            (reader := threading.Thread(target=ask)).start()
            reader.join()

    db = dmxlite.connect(on_progress=ask_from_another_thread)
    db.executescript(f"{CREATE}; {INSERT}", {"rows": people()})
    armed.append(True)
    db.execute(INSERT, {"rows": people("no", "yes")})
    assert set(answers) == {"yes"}
    ask()
    assert answers[-1] == "no"


def test_changing_the_frame_later_changes_no_case(db):
    ages = np.arange(200)
    db.execute(
        INSERT,
        {"rows": pa.table({"Id": ages, "Age": ages, "Town": pa.nulls(200), "Bought": ages % 2})},
    )
    ages[:] = 0
    assert db.execute(
        "SELECT TOP 1 Id, Age FROM M_Structure.CASES ORDER BY Id DESC"
    ).fetchall() == [(199, 199)]


def test_a_given_source_wins_over_the_scripts(tmp_path):
    (tmp_path / "t.csv").write_text("Id\n1\n")
    script = """CREATE DATA SOURCE Shop FROM '.'; CREATE MINING STRUCTURE S (Id LONG KEY);
        INSERT INTO S (Id) OPENQUERY(Shop, 'SELECT Id FROM t'); SELECT * FROM S.CASES"""
    for sources, expected in (None, 1), ({"SHOP": {"t": pd.DataFrame({"Id": [2]})}}, 2):
        results = dmxlite.connect(sources=sources).executescript(script, path=tmp_path / "a.dmx")
        assert results[-1].fetchall() == [(expected,)]


def test_a_closed_connection_says_so(db):
    db.close()
    with pytest.raises(dmxlite.InterfaceError, match="closed"):
        db.execute("SELECT 1")


def test_fresh_literals_skip_the_parser(db, monkeypatch):
    db.execute(f"SELECT Bought {JOIN} (SELECT 20 AS Age, 'Leek' AS Town) AS t")
    monkeypatch.setattr(connection, "_parse_again", None)
    assert db.execute(
        f"SELECT Bought {JOIN} (SELECT 61 AS Age, 'Bath' AS Town) AS t"
    ).fetchall() == [("no",)]


LITERALS = st.sampled_from(
    [
        "20",
        "61",
        "-5",
        "- 7",
        "/**/-8",
        "/**/-70",
        "2.0",
        "'45'",
        "'x'",
        "NULL",
        "@p",
        "10+20",
        "10+40",
    ]
)


@given(
    st.lists(
        st.tuples(
            LITERALS,
            LITERALS,
            st.sampled_from(["'yes'", "'no'", "@p"]),
            st.sampled_from([30, "no", None]),
        ),
        max_size=8,
    )
)
def test_a_cached_plan_answers_as_a_fresh_one(calls):
    def outcome(db, text, value):
        try:
            return db.execute(text, {"p": value}).fetchall()
        except dmxlite.Error as error:
            return str(error)

    db = dmxlite.connect()
    db.executescript(f"{CREATE}; {INSERT}", {"rows": people()})
    for age, tag, state, value in calls:
        text = f"SELECT PredictProbability(Bought, {state}), t.Tag {JOIN} (SELECT {age} AS Age, {tag} AS Tag) AS t"
        assert outcome(db, text, value) == outcome(connection.Connection(db._catalog), text, value)


def test_long_machine_written_statements_run(db):
    rows = " UNION ".join(f"SELECT {age % 90} AS Age" for age in range(3000))
    chosen = " OR ".join(f"t.Age = {age}" for age in range(-999, 1))
    total = " + ".join(["1"] * 2000)
    result = db.execute(f"SELECT Bought, {total} {JOIN} ({rows}) AS t WHERE {chosen}")
    assert result.fetchall() == [("yes", 2000)] * 34


def test_importing_loads_nothing_heavy():
    code = "import sys, dmxlite; dmxlite.check('SELECT 1'); print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "lark" in modules
    assert not {"numpy", "pyarrow", "pandas", "numba", "duckdb"} & set(modules)


@pytest.mark.parametrize(
    "call",
    [
        lambda: dmxlite.connect().add_source("a", 3),
        lambda: dmxlite.connect().add_source(1, "x"),
        lambda: dmxlite.connect(sources=["a"]),
        lambda: dmxlite.connect().execute(None),
        lambda: dmxlite.parse(None),
        lambda: dmxlite.connect().execute("SELECT 1").fetchmany("2"),
    ],
)
def test_a_wrong_call_is_an_interface_error(call):
    with pytest.raises(dmxlite.InterfaceError):
        call()
