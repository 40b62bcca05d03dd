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
