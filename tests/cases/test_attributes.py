import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dmxlite
from dmxlite.cases.schema import state_key
from dmxlite.engine.evaluator.operators import without_case


def test_aliases_of_a_target_do_not_give_it_away():
    rows = pd.DataFrame(
        {
            "Id": range(200),
            "Y": [0, 1] * 100,
            "T": [[{"K": "a", "N": 1}, {"K": "b", "N": 2}], [{"K": "a", "N": 3}]] * 100,
        }
    )
    db = dmxlite.connect()
    db.executescript(
        """CREATE MINING STRUCTURE S (Id LONG KEY, Y LONG DISCRETE, T TABLE (K TEXT KEY, N LONG CONTINUOUS));
        ALTER MINING STRUCTURE S ADD MINING MODEL Scalar (Id, Y AS Copy, Y PREDICT) USING Microsoft_Decision_Trees;
        ALTER MINING STRUCTURE S ADD MINING MODEL Nested
          (Id, T AS Copy (K, N) WITH FILTER(K = 'b'), T PREDICT_ONLY (K)) USING Microsoft_Decision_Trees;
        INSERT INTO S (Id, Y, T (K, N)) @rows""",
        {"rows": rows},
    )
    for model in "Scalar", "Nested":
        assert (
            db.execute(f"SELECT NODE_CAPTION FROM {model}.CONTENT WHERE NODE_TYPE = 4").fetchall()
            == []
        )


def test_held_out_cases_have_no_say_in_a_states_spelling():
    def states(spell_test_cases):
        rows = pd.DataFrame({"Id": range(20), "Y": "yes", "T": [[{"K": "a"}]] * 20})
        db = dmxlite.connect()
        script = """CREATE OR REPLACE MINING STRUCTURE S (Id LONG KEY, Y TEXT DISCRETE, T TABLE (K TEXT KEY))
            WITH HOLDOUT (80 PERCENT);
            INSERT INTO S (Id, Y, T (K)) @rows; SELECT Id FROM S.CASES WHERE IsTestCase()"""
        for (held_out,) in db.executescript(script, {"rows": rows})[-1]:
            rows.at[held_out, "Y"], rows.at[held_out, "T"] = (
                spell_test_cases("yes"),
                [{"K": spell_test_cases("a")}],
            )
        db.executescript(script, {"rows": rows})
        return db.execute("SELECT FLATTENED TOP 1 Y, T FROM S.CASES").fetchall()

    assert states(str.upper) == states(str.lower) == [("yes", "a")]


@given(st.text("aAiIßÉé\u03a3\u03c3\u03c2\u0130\u0131\u1e9e", max_size=4))
def test_states_and_comparisons_ignore_case_alike(text):
    assert state_key(text) == without_case(pa.array([text]))[0].as_py()


def test_the_order_of_a_dicts_keys_does_not_follow_row_order():
    tables = [[{"i": "a", "c": "X"}], [{"c": "Y", "i": "b"}], [{"i": "d", "c": "Z"}]]
    for order in [0, 1, 2], [1, 0, 2]:
        *_, cases = dmxlite.connect().executescript(
            """CREATE MINING STRUCTURE S (Id LONG KEY, T TABLE (i TEXT KEY));
            INSERT INTO S (Id, T (i, SKIP)) @rows; SELECT FLATTENED T FROM S.CASES""",
            {"rows": pd.DataFrame({"Id": order, "T": [tables[at] for at in order]})},
        )
        assert cases.fetchall() == [("a",), ("b",), ("d",)]


@pytest.mark.parametrize(
    "mapping", ["NATURAL PREDICTION JOIN {} AS t", "PREDICTION JOIN {} AS t ON M.T.K = t.T.K"]
)
def test_a_source_with_only_empty_baskets_can_be_scored(mapping):
    db = dmxlite.connect()
    db.executescript(
        """CREATE MINING MODEL M (Id LONG KEY, T TABLE PREDICT (K TEXT KEY)) USING Microsoft_Association_Rules;
        INSERT INTO M (Id, T (K)) @rows""",
        {"rows": pd.DataFrame({"Id": range(3), "T": [["a"], ["b"], ["b"]]})},
    )
    query = f"SELECT FLATTENED Predict(T, 1) FROM M {mapping}"
    for baskets in [[]], [None], []:
        frame = pd.DataFrame({"T": pd.Series(baskets, dtype=object)})
        assert db.execute(query.format("@rows"), {"rows": frame}).fetchall() == [("b",)] * len(
            baskets
        )
    assert db.execute(query.format("(SELECT NULL AS T)")).fetchall() == [("b",)]
