from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest

import dmxlite
from dmxlite.algorithms.registry import ALGORITHMS
from dmxlite.engine.rowsets import ROWSETS


@pytest.mark.parametrize(
    ("name", "width", "first", "last"),
    [
        ("MODELS", 20, "MODEL_CATALOG", "TRAINING_SET_SIZE"),
        ("STRUCTURES", 15, "STRUCTURE_CATALOG", "HOLDOUT_ACTUAL_SIZE"),
        ("COLUMNS", 42, "MODEL_CATALOG", "FILTER"),
        ("STRUCTURE_COLUMNS", 35, "STRUCTURE_CATALOG", "IS_POPULATED"),
        ("SERVICES", 26, "SERVICE_NAME", "MSOLAP_SUPPORTS_DRILLTHROUGH"),
        ("SERVICE_PARAMETERS", 10, "SERVICE_NAME", "HELP_CONTEXT"),
        ("FUNCTIONS", 7, "SERVICE_NAME", "HELP_CONTEXT"),
        ("MODEL_CONTENT", 21, "MODEL_CATALOG", "MSOLAP_NODE_SHORT_CAPTION"),
    ],
)
def test_rowsets_have_the_documented_columns(name, width, first, last):
    found = dmxlite.connect().execute(f"SELECT * FROM $SYSTEM.DMSCHEMA_MINING_{name}").to_arrow()
    assert (found.num_columns, *found.column_names[:: width - 1]) == (width, first, last)
    flags = [each for each in found.schema if each.name.startswith(("IS_", "ALLOW_", "RETURNS_"))]
    assert all(each.type == pa.bool_() for each in flags)


def test_lists_every_rowset():
    listed = dmxlite.connect().execute("SELECT TABLE_NAME FROM $SYSTEM.DBSCHEMA_TABLES")
    assert {name.lower() for (name,) in listed} == set(ROWSETS)


def test_times_are_in_utc_and_in_order():
    db, before = dmxlite.connect(), datetime.now(UTC).replace(tzinfo=None, microsecond=0)
    db.executescript(
        """CREATE MINING MODEL M (Id LONG KEY, X LONG DISCRETE PREDICT) USING Microsoft_Decision_Trees;
        INSERT INTO M (Id, X) (SELECT 1, 1)"""
    )
    for name in "MODELS", "STRUCTURES":
        query = f"SELECT DATE_CREATED, LAST_PROCESSED FROM $SYSTEM.DMSCHEMA_MINING_{name}"
        created, processed = db.execute(query).fetchone()
        assert before <= created <= processed
        assert (processed - before).total_seconds() < 600


def test_each_listed_default_can_be_given_back():
    rows = dmxlite.connect().execute(
        "SELECT SERVICE_NAME, PARAMETER_NAME, DEFAULT_VALUE FROM $SYSTEM.DMSCHEMA_MINING_SERVICE_PARAMETERS"
    ).fetchall()  # fmt: skip
    parameters = {each.name: each.parameters for each in ALGORITHMS}
    assert len(rows) == sum(len(each.declared()) for each in parameters.values())
    for service, name, default in rows:
        declared = parameters[service].declared()[name]
        assert default is None or declared.allowed.read(default) == declared.default


@pytest.mark.parametrize(
    "name",
    ["Decision_Trees", "Naive_Bayes", "Clustering", "Association_Rules", "Neural_Network", "Logistic_Regression", "Linear_Regression"],
)  # fmt: skip
def test_an_algorithm_answers_just_the_functions_listed_for_it(name):
    content = "CONTINUOUS" if name == "Linear_Regression" else "DISCRETIZED"
    x = np.arange(60) % 4
    db = dmxlite.connect()
    db.executescript(
        f"""CREATE MINING MODEL M (Id LONG KEY, X LONG {content}, Y LONG {content} PREDICT)
        USING Microsoft_{name} WITH DRILLTHROUGH; INSERT INTO M (Id, X, Y) @rows""",
        {"rows": pa.table({"Id": range(60), "X": x, "Y": x // 2})},
    )
    root = db.execute("SELECT TOP 1 NODE_UNIQUE_NAME FROM M.CONTENT").fetchone()[0]
    of_column = "Predict PredictNodeId PredictStdev PredictSupport PredictHistogram RangeMid PredictTimeSeries PredictSequence"
    queries = {
        each: f"SELECT {each}(Y) FROM M NATURAL PREDICTION JOIN (SELECT 0 AS X)"
        for each in of_column.split()
    }
    queries["Cluster"] = "SELECT Cluster() FROM M"
    queries["IsInNode"] = f"SELECT * FROM M.CASES WHERE IsInNode('{root}')"

    def answers(query):
        try:
            return db.execute(query).fetchone()[0] is not None
        except dmxlite.ProgrammingError:
            return False

    listed = db.execute(
        f"SELECT FUNCTION_NAME FROM $SYSTEM.DMSCHEMA_MINING_FUNCTIONS WHERE SERVICE_NAME = 'Microsoft_{name}'"
    )
    assert {each for each in queries if answers(queries[each])} == {f for (f,) in listed} & {
        *queries
    }
