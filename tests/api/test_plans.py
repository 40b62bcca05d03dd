"""A cached plan answers only the text that it was made from."""

import pyarrow as pa

import dmxlite


def test_texts_with_the_same_values_keep_their_own_plans():
    db = dmxlite.connect()
    for model, states in ("A", ["a", "a"]), ("B", ["b", "b"]):
        db.executescript(
            f"""CREATE MINING MODEL {model} (id LONG KEY, x LONG DISCRETE, y TEXT DISCRETE PREDICT)
            USING Microsoft_Naive_Bayes; INSERT INTO {model} (id, x, y) @rows""",
            {"rows": pa.table({"id": [1, 2], "x": [1, 2], "y": states})},
        )
    query = "SELECT {} FROM {} NATURAL PREDICTION JOIN (SELECT 1 AS x) AS t"
    asked = [("y", "A"), ("y", "B"), ("t.x", "A")] * 2
    assert [db.execute(query.format(*each)).fetchone()[0] for each in asked] == ["a", "b", 1] * 2


def trained():
    db = dmxlite.connect()
    db.executescript(
        """CREATE MINING MODEL M (id LONG KEY, x LONG DISCRETE, y TEXT DISCRETE PREDICT)
        USING Microsoft_Naive_Bayes; INSERT INTO M (id, x, y) @rows""",
        {"rows": pa.table({"id": [1, 2], "x": [1, 2], "y": ["a", "b"]})},
    )
    return db


def test_a_parameter_in_both_the_case_and_the_select_list_is_read_afresh():
    db, query = (
        trained(),
        "SELECT t.x, @x + 10 FROM M NATURAL PREDICTION JOIN (SELECT @x AS x) AS t",
    )
    rows = [tuple(db.execute(query, {"x": x}).fetchone()) for x in (1, 2, 1)]
    assert rows == [(1, 11), (2, 12), (1, 11)]


def test_a_random_number_inside_another_call_is_drawn_afresh():
    db = trained()
    query = "SELECT t.r FROM M NATURAL PREDICTION JOIN (SELECT 1 AS x, Abs(VBA!Rnd()) AS r) AS t"
    assert len({db.execute(query).fetchone()[0] for _ in range(3)}) == 3
