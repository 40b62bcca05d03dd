"""Transactions and ASSERT: others see all of a transaction or none of it."""

import gc
import os
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pandas as pd
import pytest

import dmxlite
from dmxlite import Access, IntegrityError, OperationalError, ProgrammingError, connect
from dmxlite.cli import main
from tests.catalog.kills import kill_writers, transact_for_ever
from tests.catalog.shop import LOAD, add_model, answer, cases, contents, shop, state
from tests.manual.pages import ROOT

DROP = "DROP MINING MODEL N"


@pytest.fixture(params=["in memory", "saved"])
def pair(request, tmp_path):
    """Two connections to one catalog."""
    if request.param == "saved":
        return shop(tmp_path / "catalog"), connect(tmp_path / "catalog")
    return (db := shop()), db.clone()


def retrained(db):
    db.execute("BEGIN TRANSACTION")
    db.execute(LOAD, cases("new"))
    assert db.in_transaction
    assert state(db) == {"new"}


def assert_undone(db, other):
    assert not db.in_transaction
    assert state(db) == state(other) == {"yes"}
    other.execute(DROP)  # The writer's turn is free again.


@pytest.mark.parametrize("commit", [lambda db: db.execute("COMMIT"), lambda db: db.commit()])
def test_others_see_nothing_until_the_commit(pair, commit):
    db, other = pair
    retrained(db)
    assert state(other) == {"yes"}
    commit(db)
    assert not db.in_transaction
    assert state(db) == state(other) == {"new"}


@pytest.mark.parametrize("undo", [lambda db: db.execute("ROLLBACK"), lambda db: db.rollback()])
def test_a_rollback_undoes_everything(pair, undo):
    retrained(pair[0])
    undo(pair[0])
    assert_undone(*pair)


@pytest.mark.parametrize(
    "fail",
    [
        lambda db: db.execute("SELEKT 1"),
        lambda db: db.execute("SELECT Nothing FROM M"),
        lambda db: db.execute("ASSERT 1 = 2"),
        lambda db: db.execute("BEGIN TRANSACTION"),
        lambda db: db.execute("SELECT 1", ["not", "a", "mapping"]),
        lambda db: db.execute(None),
        lambda db: db.executemany(LOAD, "no sets"),
        lambda db: db.cursor().executescript("SELECT 1; DROP MINING MODEL Nobody; COMMIT"),
    ],
)
def test_any_error_rolls_back_and_ends_it(pair, fail):
    db, other = pair
    retrained(db)
    with pytest.raises(dmxlite.Error):
        fail(db)
    with pytest.raises(ProgrammingError, match="no transaction to commit"):
        db.execute("COMMIT")
    assert db.execute("ROLLBACK").status == "there was no transaction to roll back"
    assert_undone(db, other)


def test_a_fetch_that_raises_ends_its_own_transaction_and_no_later_one(pair, monkeypatch):
    monkeypatch.setattr("dmxlite.engine.evaluator.queries.BATCH_ROWS", 2)
    (db, other), rows = pair, {"rows": pd.DataFrame({"x": ["1"] * 99 + ["one"]})}
    earlier = db.execute("SELECT CLng(x) FROM @rows", rows)
    retrained(db)
    result = db.execute("SELECT CLng(x) FROM @rows", rows)
    with pytest.raises(dmxlite.Error):
        earlier.fetchall()
    assert db.in_transaction
    with pytest.raises(dmxlite.Error, match="the transaction was rolled back"):
        result.fetchall()
    assert_undone(db, other)


def test_ctrl_c_rolls_back(folder):
    def interrupt(*_):
        raise KeyboardInterrupt

    db = connect(folder, on_progress=interrupt)
    db.executescript(f"BEGIN TRANSACTION; {DROP}")
    with pytest.raises(KeyboardInterrupt):
        db.execute(LOAD, cases("new"))
    assert_undone(db, connect(folder))


def test_closing_or_forgetting_a_connection_rolls_back(pair):
    db, other = pair
    with db.clone() as closed:
        retrained(closed)
    retrained(db.clone())
    gc.collect()
    assert_undone(db, other)


def test_a_commit_that_cannot_be_saved_rolls_back(folder):
    before, db = contents(folder), connect(folder)
    retrained(db)
    db.execute("CREATE DATA SOURCE D FROM 'postgresql://ann:secret@db.invalid/shop'")
    assert contents(folder) == before
    with pytest.raises(OperationalError, match="password"):
        db.commit()
    assert contents(folder) == before
    assert_undone(db, connect(folder))


def test_a_statement_is_not_published_if_its_transaction_ends_under_it(folder):
    def roll_back(*_):
        db.rollback()

    db = connect(folder, on_progress=roll_back)
    db.execute("BEGIN TRANSACTION")
    with pytest.raises(OperationalError, match="ended while it ran"):
        db.execute(LOAD, cases("new"))
    assert_undone(db, connect(folder))


@pytest.mark.parametrize("may_write", [True, False])
def test_session_objects_are_rolled_back_too(pair, may_write):
    sizes = []
    db = pair[0].clone(Access(write=may_write), on_session_size=sizes.append)
    db.executescript(f"BEGIN TRANSACTION; {add_model('Kept', 'SESSION')}; INSERT INTO Kept; COMMIT")
    size = sizes[-1]
    db.executescript(f"BEGIN; DROP MINING MODEL Kept; {add_model('Lost', 'SESSION')}; ROLLBACK")
    assert (answer(db, "Kept"), sizes[-1]) == ("yes", size)
    for connection, name in (db, "Lost"), (pair[1], "Kept"):
        with pytest.raises(ProgrammingError, match="there is no model"):
            answer(connection, name)


def test_one_that_may_not_write_keeps_no_writer_waiting(pair):
    reader = pair[0].clone(Access(write=False))
    reader.execute("BEGIN TRANSACTION")
    pair[1].execute(LOAD, cases("new"))
    assert state(reader) == {"new"}


def test_writers_take_turns_and_lose_no_update(pair):
    root = "FROM M.CONTENT WHERE NODE_TYPE = 1"
    pair[0].execute("UPDATE M.CONTENT SET NODE_CAPTION = '0'")

    def count(db):
        for _ in range(10):
            db.execute("BEGIN TRANSACTION")
            [(seen,)] = db.execute(f"SELECT NODE_CAPTION {root}")
            db.execute("UPDATE M.CONTENT SET NODE_CAPTION = @n", {"n": str(int(seen) + 1)})
            db.commit()

    with ThreadPoolExecutor() as pool:
        list(pool.map(count, pair))
    assert pair[1].execute(f"SELECT NODE_CAPTION {root}").fetchall() == [("20",)]


def test_a_waiting_writer_gives_up_or_is_interrupted(pair, monkeypatch):
    db, other = pair
    retrained(db)
    monkeypatch.setattr("dmxlite.catalog.snapshots.MOST_SECONDS_WAITING_FOR_SELF", 0)
    with pytest.raises(OperationalError, match="this thread has a transaction open"):
        other.execute(DROP)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(other.execute, DROP)
        while not waiting.done():
            other.interrupt()
            Event().wait(0.02)
        with pytest.raises(OperationalError, match="cancelled"):
            waiting.result()
        pool.submit(db.commit).result()  # Any thread may end it.
    assert state(other) == {"new"}


def test_copy_and_export_are_not_undone(folder):
    db = connect(folder)
    retrained(db)
    db.executescript("COPY (SELECT Id FROM S.CASES) TO 'c.csv'; EXPORT MINING MODEL M TO 'm.dmb'")
    db.executescript("ROLLBACK; IMPORT FROM 'm.dmb' AS Trial")
    assert (answer(db), answer(db, "Trial"), len(pd.read_csv("c.csv"))) == ("yes", "new", 60)


def test_a_run_that_ends_inside_a_transaction_fails(folder, capsys):
    run = ["run", "--catalog", str(folder), "-c", f"BEGIN TRANSACTION; {DROP}"]
    assert main(run) == 1
    assert "rolled back" in capsys.readouterr().err
    assert state(connect(folder)) == {"yes"}
    assert main([*run, "-c", "COMMIT"]) == 0
    assert "n" not in connect(folder)._catalog.snapshot.models


def test_the_guide_shows_the_script_that_it_runs():
    script = (ROOT / "samples" / "production" / "retrain.dmx").read_text("utf-8")
    assert script in (ROOT / "docs" / "production.md").read_text("utf-8")


def test_kills_inside_transactions_lose_nothing(tmp_path):
    kill_writers(tmp_path, 2 * int(os.environ.get("DMXLITE_ROUNDS", "1")), transact_for_ever)


@pytest.mark.parametrize(
    ("assertion", "complaint"),
    [
        ("1 < 2 AND @n = 3, 'unused'", None),
        ("(SELECT COUNT(*) FROM S.CASES) = 60", None),
        ("EXISTS (SELECT * FROM M VERSION 1.CONTENT)", None),
        ("(SELECT COUNT(*) FROM S.CASES) > 99, 'too few'", "(?s)failed: too few.*query gave 60"),
        ("NULL", "its condition is NULL"),
        ("NOT (SELECT Size FROM S.CASES WHERE Id < 0) > 1", "is NULL; its query gave NULL"),
        ("FALSE, 'only ' + CStr(@n)", "failed: only 3"),
        (
            """(SELECT Value FROM (CALL SystemGetScores(S, M, 2, 'Bought'))
            WHERE Measure = 'Accuracy') = 1""",
            None,
        ),
    ],
)
def test_an_assertion_needs_no_write_access_and_fails_unless_true(assertion, complaint):
    db = shop().clone(Access(write=False))
    if complaint:
        with pytest.raises(IntegrityError, match=complaint):
            db.execute(f"ASSERT {assertion}", {"n": 3})
    else:
        assert db.execute(f"ASSERT {assertion}", {"n": 3}).status == "the assertion holds"


@pytest.mark.parametrize("assertion", ["'perhaps'", "Size > 1", "TRUE, Nothing"])
def test_an_assertion_that_makes_no_sense_is_refused(assertion):
    with pytest.raises(ProgrammingError):
        connect().execute(f"ASSERT {assertion}")


@pytest.mark.parametrize("given", [[{"Color": "red"}], {"Colour": "red"}])
def test_a_failed_prediction_says_that_it_ended_the_transaction(given):
    db = shop()
    db.executescript("BEGIN TRANSACTION; DROP MINING MODEL N")
    with pytest.raises(db.Error, match="the transaction was rolled back"):
        db.predict("M", given)
    assert (db.in_transaction, answer(db, "N")) == (False, "yes")
