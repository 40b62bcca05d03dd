import math
from datetime import datetime

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix

import dmxlite
from dmxlite.engine.evaluator import queries

SCHEMA = pa.schema({"k": pa.string(), "b": pa.bool_(), "n": pa.int64(), "x": pa.float64()})
ROWS = st.lists(
    st.tuples(
        st.sampled_from([None, "", "a", "b"]),
        st.sampled_from([None, True, False]),
        st.none() | st.integers(-3, 3),
        st.none() | st.integers(-99, 99).map(lambda n: n / 8),
    ),
    max_size=12,
)
AGGREGATES = """COUNT(*), COUNT(n), COUNT(DISTINCT k), SUM(n), SUM(x), SUM(DISTINCT n), AVG(n), AVG(x),
    AVG(DISTINCT x), MIN(x), MAX(n), MIN(k), MAX(k), MAX(b)"""


def table(rows):
    return pa.Table.from_pylist([dict(zip(SCHEMA.names, row, strict=True)) for row in rows], SCHEMA)


def run(query, **parameters):
    return dmxlite.connect().execute(query, parameters).fetchall()


@settings(max_examples=40)
@given(ROWS, st.sampled_from(["", "k", "b, n", "x", "k, n * n"]), st.sampled_from([3, 100]))
def test_aggregates_agree_with_duckdb_whatever_the_batch_size(rows, keys, batch_rows):
    query = f"SELECT {keys and keys + ','} {AGGREGATES} FROM @t WHERE n IS NULL OR n < 3"
    query += f" GROUP BY {keys} HAVING COUNT(*) < 9" if keys else ""
    order = f" ORDER BY {keys.replace(',', ' NULLS FIRST,')} NULLS FIRST" if keys else ""
    duckdb.register("t", table(rows))
    expected = duckdb.execute(query.replace("@", "") + order).fetchall()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(queries, "BATCH_ROWS", batch_rows)
        assert run(query, t=table(rows)) == [pytest.approx(row) for row in expected]


@settings(max_examples=15)
@given(st.lists(ROWS, min_size=1, max_size=3), st.sampled_from(["", "GROUP BY k, b"]))
def test_a_sub_select_aggregates_each_nested_table_alone(tables, grouping):
    nested = pa.array([table(rows).to_pylist() for rows in tables], pa.list_(pa.struct(SCHEMA)))
    query = f"SELECT {AGGREGATES} FROM {{}} {grouping}"
    found = run(f"SELECT ({query.format('Items')}) FROM @t", t=pa.table({"Items": nested}))
    assert [[tuple(row.values()) for row in rows] for (rows,) in found] == [
        run(query.format("@t"), t=table(rows)) for rows in tables
    ]


def test_a_sum_of_doubles_owes_nothing_to_row_order_or_batch_size(monkeypatch):
    random = np.random.default_rng(0)
    numbers = random.normal(size=3000) * 10.0 ** random.integers(-8, 8, 3000)
    results = set()
    for batch_rows in 97, 1000, 5000:
        monkeypatch.setattr(queries, "BATCH_ROWS", batch_rows)
        results.update(run("SELECT SUM(x) FROM @t", t=pa.table({"x": random.permutation(numbers)})))
    assert list(results) == [(pytest.approx(math.fsum(numbers), rel=1e-14),)]


def test_only_a_final_sum_can_be_too_large():
    numbers = pa.table({"n": [2**63 - 1, 2**63 - 1, -(2**63 - 1)], "x": [1e308, 1e308, math.nan]})
    assert run("SELECT SUM(n), COUNT(x) FROM @t", t=numbers) == [(2**63 - 1, 2)]
    for query in "SELECT SUM(n) FROM @t WHERE n > 0", "SELECT SUM(x) FROM @t":
        with pytest.raises(dmxlite.DataError, match="the sum is too large"):
            run(query, t=numbers)


def test_text_groups_without_case_under_its_commonest_spelling():
    towns = pa.table({"k": ["LEEK", "leek", "Bath", "leek", "bath"]})
    assert run("SELECT k, COUNT(*) FROM @t GROUP BY k", t=towns) == [("Bath", 2), ("leek", 3)]
    assert run("SELECT COUNT(DISTINCT k), MIN(k), MAX(k) FROM @t", t=towns) == [(2, "Bath", "LEEK")]


def test_dates_have_extremes_and_zero_has_one_sign():
    rows = pa.table({"d": [datetime(2020, 1, 2), datetime(1900, 3, 4)], "x": [0.0, -0.0]})
    assert run("SELECT x, MIN(d) FROM @t GROUP BY x", t=rows) == [(0, datetime(1900, 3, 4))]


@pytest.mark.parametrize("keys", ["t.Y, Y", "Actual, Predicted", "1, 2", "T.y, M.Y"])
def test_a_confusion_matrix_is_one_query(keys):
    random = np.random.default_rng(1)
    x = random.integers(3, size=500)
    y = np.where(random.random(500) < 0.7, x, random.integers(3, size=500))
    rows = {"rows": pa.table({"Id": range(500), "X": x, "Y": y})}
    db = dmxlite.connect()
    db.executescript(
        """CREATE MINING MODEL M (Id LONG KEY, X LONG DISCRETE, Y LONG DISCRETE PREDICT)
        USING Microsoft_Decision_Trees; INSERT INTO M (Id, X, Y) @rows""",
        rows,
    )
    found = db.execute(
        f"""SELECT t.Y AS Actual, Y AS Predicted, COUNT(*) FROM M
        NATURAL PREDICTION JOIN @rows AS t GROUP BY {keys}""",
        rows,
    )
    # Each X's commonest Y is X itself.
    assert found.fetchall() == [(*at, n) for at, n in np.ndenumerate(confusion_matrix(y, x))]
