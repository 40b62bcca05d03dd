import sqlite3
import time
from datetime import datetime, timedelta

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dmxlite
from dmxlite.engine.evaluator import queries
from tests.api.people import CASES, CREATE, INSERT, JOIN, people, tuples

ONE_CASE = "INSERT OR REPLACE INTO M (Id, Age, Town, Bought) (SELECT @Id, @Age, @Town, @Bought)"
ERRORS = [name for name in dir(sqlite3) if name.endswith(("Error", "Warning"))]


@pytest.mark.parametrize("name", ERRORS)
def test_exceptions_descend_as_in_sqlite3(db, name):
    ours, theirs = getattr(dmxlite, name), getattr(sqlite3, name)
    assert getattr(db, name) is ours
    for base in ("Error", "DatabaseError", "Warning"):
        assert issubclass(ours, getattr(dmxlite, base)) == issubclass(
            theirs, getattr(sqlite3, base)
        )


def test_every_exported_name_exists():
    assert all(hasattr(dmxlite, name) for name in dmxlite.__all__)
    assert (dmxlite.apilevel, dmxlite.threadsafety, dmxlite.paramstyle) == ("2.0", 2, "named")


@pytest.mark.parametrize("year", [1850, 1969, 1970, 3500])
def test_ticks_may_be_of_any_year(year):
    noon = datetime(year, 1, 15, 12, 0, 0, 250_000)
    moment = dmxlite.TimestampFromTicks((noon - datetime(1970, 1, 1)).total_seconds())
    assert abs(moment - noon) <= timedelta(hours=16)  # No zone is further from Greenwich.
    assert moment.microsecond == 250_000


def test_type_objects_and_constructors(db):
    ticks = time.mktime((2020, 3, 4, 5, 6, 7, 0, 0, -1))
    assert dmxlite.TimeFromTicks(ticks) == dmxlite.Time(5, 6, 7)
    values = {"day": dmxlite.DateFromTicks(ticks), "at": dmxlite.TimestampFromTicks(ticks)}
    cursor = db.cursor().execute("SELECT 'a', 1, 1.5, @day, @at", values)
    assert cursor.fetchone()[3:] == (datetime(2020, 3, 4), dmxlite.Timestamp(2020, 3, 4, 5, 6, 7))
    kinds = ["STRING", "NUMBER", "DATETIME", "BINARY", "ROWID"]
    found = [
        kind for each in cursor.description for kind in kinds if each[1] == getattr(dmxlite, kind)
    ]
    assert found == ["STRING", "NUMBER", "NUMBER", "DATETIME", "DATETIME"]
    with pytest.raises(dmxlite.InterfaceError, match="DMX has no type"):
        cursor.execute("SELECT @x", {"x": dmxlite.Binary(b"x")})


STEPS = st.sampled_from([("fetchone",), ("fetchall",), ("fetchmany",)]) | st.tuples(
    st.just("fetchmany"), st.integers(1, 6)
)


@given(count=st.integers(0, 12), arraysize=st.integers(1, 5), steps=st.lists(STEPS, max_size=6))
def test_a_cursor_fetches_as_one_of_sqlite3_does(count, arraysize, steps):
    rows = [(number,) for number in range(count)]
    theirs = sqlite3.connect(":memory:").cursor()
    theirs.execute("CREATE TABLE t (n)").executemany("INSERT INTO t VALUES (?)", rows)
    theirs.execute("SELECT n FROM t")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(queries, "BATCH_ROWS", 3)
        ours = dmxlite.connect().cursor()
        ours.connection.executescript(f"{CREATE}; {INSERT}", {"rows": people(12)})
        ours.execute("SELECT Id FROM M.CASES WHERE Id < @count", {"count": count})
        ours.arraysize = theirs.arraysize = arraysize
        for name, *arguments in steps:
            ours.result.peek(4)
            assert getattr(ours, name)(*arguments) == getattr(theirs, name)(*arguments)
        assert (list(ours), ours.rowcount) == (list(theirs), theirs.rowcount)
    theirs.connection.close()


def test_a_cursor_holds_only_its_last_statement(db):
    cursor, other = db.cursor(), db.cursor().execute(CASES, ())
    assert (cursor.description, cursor.rowcount, cursor.fetchall()) == (None, -1, [])
    assert cursor.execute(INSERT, {"rows": people(60)}).rowcount == 60
    assert cursor.executescript("SELECT 1; SELECT 2 UNION SELECT 3").fetchone() == (2,)
    with pytest.raises(dmxlite.ProgrammingError):
        cursor.execute("SELECT Nothing FROM M")
    db.rollback()
    assert (cursor.description, cursor.fetchone()) == (None, None)
    assert (len(other.fetchall()), len(db.execute(CASES).fetchall())) == (200, 60)


def test_what_is_closed_says_so(db):
    result, left_open = db.execute(CASES), db.cursor()
    result.fetchone()
    result.close()
    with db.cursor() as cursor:
        cursor.execute(CASES)
    for call in (result.fetchone, cursor.fetchone, lambda: cursor.execute(CASES)):
        with pytest.raises(dmxlite.InterfaceError, match=r"(result|cursor) is closed"):
            call()
    db.close()
    for call in (db.cursor, db.rollback, left_open.fetchall, lambda: db.executemany(INSERT, [])):
        with pytest.raises(dmxlite.InterfaceError, match="connection is closed"):
            call()


def test_executemany_trains_once_on_all_the_rows(db):
    content = "SELECT NODE_CAPTION, NODE_SUPPORT FROM M.CONTENT"
    at_once, frame = db.execute(content).fetchall(), people()
    chunks = ({"rows": frame[start : start + 150]} for start in (0, 150))
    for text, sets in ((ONE_CASE, frame.to_dict("records")), (INSERT, chunks)):
        db.execute("DELETE FROM M")
        assert db.cursor().executemany(text, sets).rowcount == 200
        assert db.execute(content).fetchall() == at_once
        assert db.execute(CASES).fetchall() == tuples(frame)


def test_executemany_takes_values_whose_types_vary(db):
    rows = [(1, None, None, "no"), (2, 30, 7, "yes"), (3, 30.5, "Leek", "no")]
    db.executemany(ONE_CASE, [dict(zip(people().columns, row, strict=True)) for row in rows])
    assert db.execute(CASES).fetchall() == [rows[0], (2, 30.0, "7", "yes"), rows[2]]


@pytest.mark.parametrize(
    ("second", "kind", "message"),
    [
        ({"rows": people(5)}, dmxlite.IntegrityError, "same key"),
        ({}, dmxlite.ProgrammingError, "parameter set 2: no value was given for @rows"),
        ({"rows": people().iloc[5:, [0, 1, 3, 2]]}, dmxlite.ProgrammingError, "set 2: its columns"),
    ],
)
def test_a_bad_set_changes_nothing(db, second, kind, message):
    with pytest.raises(kind, match=message):
        db.executemany(INSERT, [{"rows": people(5)}, second])
    assert db.executemany(INSERT, []).rowcount == 0
    assert db.execute(CASES).fetchall() == tuples(people())


def test_executemany_updates_all_or_nothing(db):
    db.executescript(
        CREATE.replace("Decision_Trees", "Clustering (CLUSTER_COUNT = 2)").replace(" M ", " C ")
        + "; INSERT INTO C (Id, Age, Town, Bought) @rows",
        {"rows": people()},
    )
    update = "UPDATE C.CONTENT SET NODE_CAPTION = @caption WHERE NODE_UNIQUE_NAME = @node"
    db.executemany(update, [{"caption": "A", "node": "001"}, {"caption": "B", "node": "002"}])
    with pytest.raises(dmxlite.ProgrammingError):
        db.executemany(update, [{"caption": "Z", "node": "001"}, {"node": "002"}])
    captions = db.execute("SELECT NODE_CAPTION FROM C.CONTENT WHERE NODE_TYPE = 5")
    assert captions.fetchall() == [("A",), ("B",)]


def test_executemany_refuses_queries_and_a_lone_set(db):
    query = "SELECT Bought FROM M NATURAL PREDICTION JOIN (SELECT 20 AS Age) AS t"
    db.execute(query)  # Its plan is now cached.
    with pytest.raises(dmxlite.ProgrammingError, match="PREDICTION JOIN @rows"):
        db.executemany(query, [{}])
    with pytest.raises(dmxlite.InterfaceError, match="sequence of parameter sets"):
        db.executemany(INSERT, {"rows": people()})


@pytest.mark.filterwarnings("ignore:pandas only supports SQLAlchemy")
def test_pandas_read_sql(db):
    frame = people()
    expected = frame[["Id", "Bought"]]
    pd.testing.assert_frame_equal(pd.read_sql(JOIN, db, params={"rows": frame}), expected)
    chunks = list(
        pd.read_sql(f"{JOIN} WHERE t.Id < @n", db, params={"rows": frame, "n": 25}, chunksize=10)
    )
    assert list(map(len, chunks)) == [10, 10, 5]
    pd.testing.assert_frame_equal(pd.concat(chunks, ignore_index=True), expected[:25])


def test_a_progress_callback_that_cannot_be_called_is_refused_at_once():
    with pytest.raises(dmxlite.InterfaceError, match="on_progress"):
        dmxlite.connect(on_progress=True)
