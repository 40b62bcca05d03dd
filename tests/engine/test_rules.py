"""Rules of the language, and habits of real scripts, that no test of a feature shows by the way."""

import numpy as np
import pyarrow as pa
import pytest

import dmxlite
from dmxlite.cli import main

# Won follows Town exactly. Leek has 30 cases, which all borrow Emma; Bath has 10, which borrow Kim.
TOWNS = ["Leek"] * 30 + ["Bath"] * 10
CASES = pa.table(
    {
        "Id": range(40),
        "Town": TOWNS,
        "Won": ["y" if town == "Leek" else "n" for town in TOWNS],
        "Loans": [[{"Title": "Emma" if town == "Leek" else "Kim"}] for town in TOWNS],
    }
)
IN_BATH = "FROM M NATURAL PREDICTION JOIN (SELECT 'Bath' AS Town) AS t"


@pytest.fixture
def db():
    db = dmxlite.connect()
    db.executescript(
        """CREATE MINING STRUCTURE S (Id LONG KEY, Town TEXT DISCRETE, Won TEXT DISCRETE,
            Loans TABLE (Title TEXT KEY));
        ALTER MINING STRUCTURE S ADD MINING MODEL M (Id, Town, Won PREDICT)
            USING Microsoft_Decision_Trees (MINIMUM_SUPPORT = 2);
        INSERT INTO S (Id, Town, Won, Loans (Title)) @cases""",
        {"cases": CASES},
    )
    return db


def rows(db, query, **parameters):
    return db.execute(query, parameters).fetchall()


def headers(db, query):
    return [column[0] for column in db.execute(query).description]


def tree_of(content, values):
    db = dmxlite.connect()
    db.executescript(
        f"""CREATE MINING MODEL M (Id LONG KEY, Z LONG DISCRETE, X {content}, Y LONG DISCRETE PREDICT)
        USING Microsoft_Decision_Trees (MINIMUM_SUPPORT = 2); INSERT INTO M (Id, Z, X, Y) @rows""",
        {"rows": pa.table({"Id": range(60), "Z": [0] * 60, "X": values * 20, "Y": [0, 1, 0] * 20})},
    )
    return db


def test_brackets_delimit_any_name(db):
    assert headers(db, "SELECT 1 AS [a]]b [--'c.d]") == ["a]b [--'c.d"]
    query = "SELECT FLATTENED (SELECT {} FROM PredictHistogram([M] . [Won])) FROM M"
    assert (
        rows(db, query.format("[$SUPPORT]"))
        == rows(db, query.format("$support"))
        == [(30,), (10,), (0,)]
    )


def test_literals_and_comments(db):
    query = """SELECT 'it''s\n\\n', "Leek", -- one
        7, .25, 1e3, // two
        TRUE, NULL, /* three /* and no deeper */ 1 < 2"""
    assert rows(db, query) == [("it's\n\\n", "Leek", 7, 0.25, 1000.0, True, None, True)]


@pytest.mark.parametrize(
    ("name", "values", "arrow"),
    [
        ("LONG", [2**62, 2**62 + 1, 3], pa.int64()),
        ("DOUBLE", [0.5, 1.5, 2.5], pa.float64()),
        ("TEXT", ["a", "b", "c"], pa.string()),
        ("DATE", ["2020-01-01", "2020-01-02", "2020-01-03"], pa.timestamp("us")),
        ("BOOLEAN", [True, False, True], pa.bool_()),
    ],
)
def test_any_type_can_be_discrete(name, values, arrow):
    states = tree_of(f"{name} DISCRETE", values).execute("SELECT DISTINCT X FROM M").to_arrow()
    assert (states.schema.types, len(states)) == ([arrow], len(set(values)) + 1)


@pytest.mark.parametrize("content", ["ORDERED", "CYCLICAL"])
def test_ordered_and_cyclical_are_discrete(content):
    query = "SELECT * FROM M.CONTENT"
    found = rows(tree_of(f"LONG {content}", [1, 2, 3]), query)
    assert len(found) > 2
    assert found == rows(tree_of("LONG DISCRETE", [1, 2, 3]), query)


def test_a_related_column_is_no_input():
    query = "SELECT COUNT(*) > 2 FROM M.CONTENT"
    assert rows(tree_of("LONG DISCRETE", [1, 2, 3]), query) == [(True,)]
    assert rows(tree_of("LONG DISCRETE RELATED TO Z", [1, 2, 3]), query) == [(False,)]


def test_only_null_is_missing():
    found = rows(tree_of("TEXT DISCRETE", ["Missing", "a", "a"]), "SELECT DISTINCT X FROM M")
    assert found == [(None,), ("a",), ("Missing",)]


def test_the_statistics_are_those_of_the_histogram(db):
    [(histogram, support, adjusted)] = rows(
        db, "SELECT PredictHistogram(Won), PredictSupport(Won, 'n'), PredictAdjustedProbability(Won, 'n') FROM M"
    )  # fmt: skip
    assert [(each["Won"], each["$SUPPORT"]) for each in histogram] == [
        ("y", 30),
        ("n", 10),
        (None, 0),
    ]
    assert (support, adjusted) == (10, histogram[1]["$ADJUSTEDPROBABILITY"])


def test_a_prediction_names_its_node_in_the_content(db):
    [(node,)] = rows(db, f"SELECT PredictNodeId(Won) {IN_BATH}")
    query = (
        f"SELECT NODE_SUPPORT FROM M.CONTENT WHERE NODE_TYPE = 4 AND NODE_UNIQUE_NAME = '{node}'"
    )
    assert rows(db, query) == [(10,)]


@pytest.mark.parametrize(
    ("total", "states"), [(30, ["y"]), (31, ["y", "n"]), (99, ["y", "n", None])]
)
def test_top_sum_includes_the_crossing_row(db, total, states):
    [(table,)] = rows(db, f"SELECT TopSum(PredictHistogram(Won), $SUPPORT, {total}) FROM M")
    assert [each["Won"] for each in table] == states


def test_an_unknown_state_from_a_column_has_no_chance(db):
    assert rows(db, f"SELECT PredictProbability(Won, t.Town) {IN_BATH}") == [(0,)]


def test_nested_rows_go_in_and_items_come_out_best_first(db):
    db.executescript(
        """ALTER MINING STRUCTURE S ADD MINING MODEL A (Id, Loans PREDICT (Title))
        USING Microsoft_Association_Rules; INSERT INTO A"""
    )
    query = """SELECT FLATTENED Predict(Loans, {}, INCLUDE_STATISTICS, INCLUDE_NODE_ID) AS p
        FROM A NATURAL PREDICTION JOIN (SELECT (SELECT 'Kim' AS Title) AS Loans) AS t"""
    assert headers(db, query.format("EXCLUSIVE")) == [
        f"p.{name}" for name in "Title $SUPPORT $PROBABILITY $ADJUSTEDPROBABILITY $NODEID".split()
    ]
    assert [row[0] for row in rows(db, query.format("INPUT_ONLY"))] == ["Kim"]
    assert [row[:2] for row in rows(db, query.format("INCLUSIVE"))] == [("Emma", 30), ("Kim", 10)]


def test_a_procedure_gives_a_rowset(db):
    db.execute("SELECT INTO A USING Microsoft_Association_Rules FROM M")
    call = "CALL System.Microsoft.AnalysisServices.System.DataMining.AssociationRules.GetStatistics('A')"
    [found] = db.execute(call).to_arrow().to_pylist()
    assert list(found.items())[:5] == [
        ("MAX_PAGE_SIZE", 2000),
        ("MIN_SUPPORT", 10),
        ("MAX_SUPPORT", 30),
        ("MIN_ITEMSET_SIZE", 1),
        ("MAX_ITEMSET_SIZE", 2),
    ]


def test_accuracy_counts_a_states_hits(db):
    found = {
        row[6]: row[7] for row in rows(db, "CALL SystemGetAccuracyResults(S, M, 1, 'Won', 'n')")
    }
    assert (found["True Positive"], found["True Negative"], found["False Positive"]) == (10, 30, 0)


def test_the_source_gets_its_text_with_quotes_undone(db):
    db.add_source("Lib", {"cases": CASES.drop_columns("Loans")})
    source = "OPENQUERY(Lib, 'SELECT Town FROM cases WHERE Won = ''n''')"
    assert rows(db, f"SELECT Won FROM M NATURAL PREDICTION JOIN {source} AS t") == [("n",)] * 10


def test_unmapped_inputs_are_missing_and_extra_columns_ignored(db):
    db.executescript(
        """ALTER MINING STRUCTURE S ADD MINING MODEL B (Id, Town, Won PREDICT, Loans (Title))
        USING Microsoft_Naive_Bayes; INSERT INTO B"""
    )
    query = "SELECT PredictProbability(Won, 'n') FROM B NATURAL PREDICTION JOIN @t AS t"
    loans = CASES["Loans"][-1:]
    lacking = rows(db, query, t=pa.table({"Loans": loans, "Shoe": [9]}))
    assert lacking == rows(
        db, query, t=pa.table({"Loans": loans, "Town": pa.nulls(1, pa.string())})
    )
    assert lacking != rows(db, query, t=pa.table({"Loans": loans, "Town": ["Bath"]}))


def test_queries_pasted_together_each_get_their_own_answer(db):
    towns = np.random.default_rng(0).choice(["Leek", "Bath"], 8)
    found = [rows(db, f"SELECT UCase(Won) {IN_BATH}".replace("Bath", town)) for town in towns]
    assert found == [[("Y" if town == "Leek" else "N",)] for town in towns]


def test_flattened_headers_keep_the_querys_spelling(db):
    result = db.execute(f"SELECT FLATTENED won, Predict(won), PredictHistogram(won) {IN_BATH}")
    names = [
        "won",
        "Expression",
        "Expression.won",
        "Expression.$SUPPORT",
        "Expression.$PROBABILITY",
    ]
    assert result.schema.names[:5] == names
    assert not any(map(pa.types.is_nested, result.schema.types))


def test_the_t_sql_around_a_linked_servers_query_is_refused(db):
    with pytest.raises(dmxlite.ProgrammingError, match="there is no data source"):
        db.execute("SELECT * FROM OPENQUERY(Link, 'SELECT FLATTENED Won FROM M')")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig"])
def test_scripts_come_in_western_encodings_with_any_line_ends(encoding, tmp_path, capsys):
    path = tmp_path / "script.dmx"
    path.write_bytes("-- Données\r\nSELECT 'Besançon' AS Ville\r\nGO\r\n".encode(encoding))
    assert main(["run", str(path), "--format", "csv"]) == 0
    assert capsys.readouterr().out.split() == ["Ville", "Besançon"]
