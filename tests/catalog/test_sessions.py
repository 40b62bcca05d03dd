"""SESSION objects are private to their connection, and never saved."""

import pytest

from dmxlite import OperationalError, ProgrammingError, connect
from tests.catalog.shop import LOAD, add_model, answer, cases, contents, state

CREATE = """CREATE {} MINING MODEL Mine (Id LONG KEY, Colour TEXT DISCRETE,
    Bought TEXT DISCRETE PREDICT) USING Microsoft_Naive_Bayes"""
TRAIN = "INSERT OR REPLACE INTO Mine (Id, Colour, SKIP, Bought) @rows"


def with_own_model(folder):
    db = connect(folder)
    db.executescript(f"{add_model('Mine', 'SESSION')}; INSERT INTO Mine")
    return db


def test_session_objects_and_models_on_them_are_neither_shared_nor_saved(folder):
    before, first, second = contents(folder), connect(folder), connect(folder)
    for db, value in (first, "a"), (second, "b"):
        db.executescript(
            f"""{CREATE.format("SESSION")}; {TRAIN};
            ALTER MINING STRUCTURE Mine_Structure ADD MINING MODEL Too (Id, Colour, Bought PREDICT)
              USING Microsoft_Naive_Bayes;
            INSERT INTO Too""",
            cases(value),
        )
    assert contents(folder) == before
    first.execute("DROP MINING MODEL N")
    assert [answer(db, name) for db in (first, second) for name in ("Mine", "Too")] == list("aabb")
    assert list(connect(folder)._catalog.snapshot.models) == ["m"]


def test_a_session_model_follows_its_shared_structure(folder):
    db = with_own_model(folder)
    connect(folder).executescript("DROP MINING MODEL N")
    assert answer(db, "Mine") == "yes"
    db.execute(LOAD, cases("own"))
    assert answer(db, "Mine") == "own"
    connect(folder).execute(LOAD, cases("new"))
    with pytest.raises(ProgrammingError, match="not trained"):
        answer(db, "Mine")
    db.execute("INSERT INTO Mine")
    assert answer(db, "Mine") == "new"
    connect(folder).execute("CREATE OR REPLACE MINING STRUCTURE S (Other LONG KEY)")
    with pytest.raises(ProgrammingError, match="there is no model"):
        answer(db, "Mine")


def test_a_copy_or_a_new_name_of_a_session_model_is_private_too(folder):
    before, db = contents(folder), with_own_model(folder)
    db.executescript(
        """SELECT * INTO Twin USING Microsoft_Naive_Bayes FROM Mine;
        RENAME MINING MODEL Twin TO Other"""
    )
    assert answer(db, "Other") == "yes"
    assert contents(folder) == before


def test_a_session_object_changes_no_shared_one(folder):
    db = with_own_model(folder)
    for statement in TRAIN, "CREATE OR REPLACE SESSION MINING STRUCTURE S (Id LONG KEY)":
        with pytest.raises(ProgrammingError):
            db.execute(statement, cases("new"))
    assert state(db) == state(connect(folder)) == {"yes"}


def test_a_hidden_object_of_the_same_name_is_never_lost(folder):
    db = with_own_model(folder)
    connect(folder).executescript(f"{CREATE.format('')}; {TRAIN}", cases("theirs"))
    assert answer(db, "Mine") == "yes"
    with pytest.raises(OperationalError, match=r"SESSION model \[Mine\] hides"):
        db.execute("DROP MINING MODEL N")
    db.executescript("DROP MINING MODEL Mine; DROP MINING MODEL N")
    assert answer(db, "Mine") == "theirs"


def test_an_exported_session_model_is_imported_for_good(folder):
    with_own_model(folder).execute("EXPORT MINING MODEL Mine TO 'mine.dmb'")
    connect("other").execute("IMPORT FROM 'mine.dmb'")
    assert answer(connect("other"), "Mine") == "yes"
