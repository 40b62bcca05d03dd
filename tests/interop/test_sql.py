"""FORMAT SQL: the databases give the predictions that dmxlite gives."""

import re
import sqlite3
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
import sqlglot
from sqlglot import exp

import dmxlite
from dmxlite.errors import bracket
from dmxlite.interop.sql import dialects
from tests.interop.databases import run_duckdb, run_sqlite
from tests.interop.documents import DOUBLE, INTEGER, document, imported
from tests.interop.models import (
    ID,
    LABELS,
    MODELS,
    QUERIED,
    SQL_ONLY_MODELS,
    assert_same,
    exported,
    predictions,
    subjects_of,
    trained_catalog,
)


@pytest.fixture
def db():
    return trained_catalog()


def assert_same_dates(found, expected):
    """SQLite has them as text, to the millisecond."""
    found = [datetime.fromisoformat(at) if isinstance(at, str) else at for at in found]
    gaps = (abs(left - right) for left, right in zip(found, expected, strict=True))
    assert max(gaps) <= timedelta(milliseconds=1)


@pytest.mark.parametrize("model", MODELS | SQL_ONLY_MODELS)
def test_a_database_predicts_as_dmxlite_does(db, model, engine, tmp_path):
    dialect, run = engine
    found = run(exported(db, model, tmp_path / "m.sql", f"SQL '{dialect}'"), QUERIED)
    names, subjects = list(found), subjects_of(model)
    assert names[0] == ID and names[2] == "Probability"
    names = names[: 1 + 2 * len(subjects)]
    assert sorted(names[1::2]) == sorted(subjects)
    for name, chance in zip(names[1::2], names[2::2], strict=True):
        values, probabilities = predictions(db, model, subjects[name])
        assert len(set(values)) > 1 or model == "existence"
        compare = assert_same_dates if isinstance(values[0], datetime) else assert_same
        compare(found[name], values)
        assert_same(found[chance], probabilities)


@pytest.mark.parametrize(
    ("model", "target", "states"),
    [
        ("tree", "Label", LABELS),
        ("tree_of_several", "Cars", [0, 1, 2, 3]),
        ("bayes_of_several", "Bought", [False, True]),
        ("logistic", "Patchy", LABELS),
        ("predicting_clusters", "Patchy", LABELS),
        ("predicting_k_means", "Label", LABELS),
        ("clusters", "Cluster", ["Cluster 1", "Tom's", "Cluster 3", "Cluster 4"]),
    ],
)
def test_each_state_has_a_column_of_its_probability(db, model, target, states, engine, tmp_path):
    found = engine[1](exported(db, model, tmp_path / "m.sql", f"SQL '{engine[0]}'"), QUERIED)
    assert sum(name.startswith(f"{target}=") for name in found) == len(states)
    for state in states:
        literal = "'" + state.replace("'", "''") + "'" if isinstance(state, str) else state
        call = "ClusterProbability(" if target == "Cluster" else f"PredictProbability({target}, "
        assert_same(found[f"{target}={state}"], *predictions(db, model, [f"{call}{literal})"]))


def copying_model(target, states):
    """Case n is most likely to have the nth state."""
    db = dmxlite.connect()
    db.execute(
        f"CREATE MINING MODEL m ([y=a] LONG KEY, x LONG DISCRETE, [{target}] TEXT DISCRETE PREDICT) "
        "USING Microsoft_Decision_Trees (COMPLEXITY_PENALTY = 0.01)"
    )
    count = len(states)
    rows = pa.table({"y=a": range(20 * count), "x": [*range(count)] * 20, "y": states * 20})
    db.execute(f"INSERT INTO m ([y=a], x, [{target}]) @rows", {"rows": rows})
    return db, rows[:count]


@pytest.mark.parametrize("target", ["y", "é" * 24])
def test_long_odd_and_clashing_states_get_columns_of_their_own(target, engine, tmp_path):
    states = ["a", "a~1", "a ", "", 'x"]; --', "b\nGO\n", "ß" * 90 + "1", "ß" * 90 + "2", "ss", "ß"]
    db, cases = copying_model(target, states)
    for dialect in ("tsql", engine[0]):
        path = tmp_path / f"{dialect}.sql"
        notices = db.execute(
            f"EXPORT MINING MODEL m TO @path FORMAT SQL '{dialect}'", {"path": str(path)}
        ).notices
        written = sqlglot.parse_one(path.read_text("utf-8"), dialect).named_selects
        assert len({name.lower().rstrip() for name in written}) == 3 + len(states)
        assert max(map(len, written)) <= 128 and "\n" not in "".join(written)
    found = engine[1](path.read_text("utf-8"), cases)
    assert list(found) == written
    for name in written[3:]:
        state = states[np.argmax(found[name])]
        told = f"the probability of {state!r} is in the column {bracket(name)}"
        assert name == f"{target}={state}" or any(told in notice for notice in notices)


def test_states_past_the_limit_on_columns_are_left_out(tmp_path, monkeypatch):
    narrow = replace(dialects.find_dialect("duckdb"), most_columns=10)
    monkeypatch.setattr(dialects, "DIALECTS", [narrow])
    db, cases = copying_model("y", list("abcdefgh"))
    path = tmp_path / "m.sql"
    result = db.execute("EXPORT MINING MODEL m TO @f FORMAT SQL 'duckdb'", {"f": str(path)})
    assert "8 states are left out" in result.notices[0]
    assert list(run_duckdb(path.read_text(), cases)) == ["y=a", "y", "Probability"]


def single_precision_tree():
    nodes = (
        '<Node><True/><Node score="1"><SimplePredicate field="x" operator="lessThan" value="0.7"/>'
        '</Node><Node score="2"><SimplePredicate field="x" operator="equal" value="0.7"/></Node>'
        '<Node score="3"><True/></Node></Node>'
    )
    fields = {"x": DOUBLE.replace("double", "float"), "y": DOUBLE}
    return imported(document(fields, "TreeModel", "regression", nodes))


def test_a_float_field_is_rounded_to_single_precision(engine, tmp_path):
    if engine[0] == "sqlite":
        pytest.skip("SQLite has no single precision")
    values = [0.7, 0.70000001, 0.6999999, 0.7000001, 1e-60, -1e60, 1e60]
    query = exported(single_precision_tree(), "m", tmp_path / "m.sql", f"SQL '{engine[0]}'")
    assert engine[1](query, pa.table({"Id": range(7), "x": values}))["y"] == [2, 2, 1, 3, 1, 1, 3]


def test_single_precision_is_real_in_sql_server_where_float_is_double(tmp_path):
    query = exported(single_precision_tree(), "m", tmp_path / "m.sql", "SQL 'tsql'")
    assert re.search(r"CAST\(CAST\(\w+ AS REAL\) AS FLOAT\)", query)


@pytest.mark.parametrize("model", MODELS | SQL_ONLY_MODELS)
def test_sql_server_gets_one_query_within_its_limits(db, model, tmp_path):
    """There is no server to run it on, so it is read back and its structure is checked."""
    (query,) = sqlglot.parse(exported(db, model, tmp_path / "m.sql", "SQL 'SQL Server'"), "tsql")
    assert isinstance(query, exp.Select)
    assert deepest_case(query) <= 10
    assert not any(query.find_all(exp.Boolean, exp.Greatest, exp.Least, exp.Offset))
    for value in query.find_all(exp.Alias):
        assert not isinstance(value.this, exp.Predicate | exp.Connector)


def deepest_case(query):
    kinds = exp.Case, exp.Coalesce, exp.Nullif

    def depth(node):
        return 0 if node is None else isinstance(node, kinds) + depth(node.parent)

    return max(map(depth, query.find_all(*kinds)))


def test_sql_server_is_kept_from_ignoring_trailing_spaces_and_accents(db, tmp_path):
    text = exported(db, "bayes", tmp_path / "m.sql", "SQL 'tsql'")
    for part in "N'pad|'", "N'pad |'", "+ N'|'", "N'o''hare|'", "COLLATE Latin1_General_100_BIN2":
        assert part in text


def chain(depth):
    """A tree with a leaf for each whole x: there is no shallower way to score it."""
    test = '<SimplePredicate field="x" operator="lessThan" value="{0}"/>'
    levels = (
        f'<Node><True/><Node score="{at}">{test.format(at + 1)}</Node>' for at in range(depth)
    )
    nodes = "".join(levels) + f'<Node score="{depth}"><True/></Node>' + "</Node>" * depth
    return document({"x": DOUBLE, "y": DOUBLE}, "TreeModel", "regression", nodes)


def test_a_deep_tree_stays_within_the_limits_on_nesting(engine, tmp_path):
    (dialect, run), db = engine, imported(chain(300))
    cases = pa.table({"Id": range(302), "x": [*np.arange(301) + 0.5, None]})
    found = run(exported(db, "m", tmp_path / "m.sql", f"SQL '{dialect}'"), cases)
    assert found["y"] == [*range(301), 300]
    for_sql_server = exported(db, "m", tmp_path / "t.sql", "SQL 'tsql'")
    assert deepest_case(sqlglot.parse_one(for_sql_server, "tsql")) <= 10


def test_a_long_formula_is_not_too_deep_an_expression(engine, tmp_path):
    terms = '<NumericPredictor name="x" coefficient="0.5"/>' * 1200
    table = f'<RegressionTable intercept="1">{terms}</RegressionTable>'
    db = imported(document({"x": INTEGER, "y": DOUBLE}, "RegressionModel", "regression", table))
    query = exported(db, "m", tmp_path / "m.sql", f"SQL '{engine[0]}'")
    assert engine[1](query, pa.table({"Id": [1, 2], "x": [3, None]}))["y"] == [1801, None]


@pytest.mark.parametrize("model", ["logistic", "predicting_clusters"])
def test_extreme_values_neither_overflow_nor_underflow(db, model, engine, tmp_path):
    incomes = [1e100, -1e100, 1e-300, 5e-324, 1e20, float("nan")]
    cases = QUERIED[1:7].set_column(QUERIED.column_names.index("Income"), "Income", [incomes])
    found = engine[1](exported(db, model, tmp_path / "m.sql", f"SQL '{engine[0]}'"), cases)
    values, probabilities = predictions(db, model, subjects_of(model)["Patchy"], cases)
    assert found["Patchy"] == values
    assert_same(
        found["Patchy Probability" if "Patchy Probability" in found else "Probability"],
        probabilities,
    )


def test_text_with_many_capitals_beyond_ascii_still_ignores_case(engine, tmp_path):
    words = ["абвгдеёжзийклмнопрстуфхцчшщъыьэюя", "αβγδεζηθικλμνξοπρστυφχψω"]
    db = dmxlite.connect()
    db.execute(
        "CREATE MINING MODEL m (Id LONG KEY, x TEXT DISCRETE, y LONG DISCRETE PREDICT) "
        "USING Microsoft_Naive_Bayes"
    )
    rows = pa.table({"Id": range(40), "x": words * 20, "y": [2**60, 2**60 + 1] * 20})
    db.execute("INSERT INTO m (Id, x, y) @rows", {"rows": rows})
    cases = pa.table({"Id": [1, 2], "x": [each.upper() for each in words]})
    found = engine[1](exported(db, "m", tmp_path / "m.sql", f"SQL '{engine[0]}'"), cases)
    assert found["y"] == [2**60, 2**60 + 1]
    assert min(found["Probability"]) > 0.8


def test_a_column_that_the_table_lacks_is_an_error_in_sqlite(db, tmp_path):
    query = exported(db, "linear", tmp_path / "m.sql", "SQL 'sqlite'")
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        run_sqlite(query, QUERIED.drop_columns("Income"))


def test_an_export_that_was_made_into_a_view_is_not_replaced(db, tmp_path):
    path = tmp_path / "m.sql"
    path.write_text("CREATE VIEW v AS\n" + exported(db, "linear", path, "SQL 'sqlite'"), "utf-8")
    with pytest.raises(dmxlite.OperationalError, match="not replaced"):
        exported(db, "linear", path, "SQL 'sqlite'")
