"""What every registered algorithm must do. A test applies wherever the declaration allows it."""

import math
from functools import cache

import numpy as np
import pandas as pd
import pytest

import dmxlite
from dmxlite.algorithms.registry import ALGORITHMS
from dmxlite.cases import blocks
from dmxlite.cases.schema import ContentType
from dmxlite.engine.evaluator import queries
from dmxlite.errors import BindError
from tests.algorithms.plain_data import assert_plain_data
from tests.catalog.shop import saved_and_loaded
from tests.common_sense.models import QUICKER

CASE_ALGORITHMS = [each for each in ALGORITHMS if ContentType.KEY_TIME not in each.content_types]
COLUMNS = "Id, Colour, Size, Weight, Noise, Outcome, Amount, Basket (Item)"
ITEMS = ["apples", "bread", "cheese", "dates", "eggs"]
JOIN = "FROM M NATURAL PREDICTION JOIN @rows AS t"

pytestmark = pytest.mark.parametrize("algorithm", CASE_ALGORITHMS, ids=lambda each: each.name)


def synthetic_cases(count=900, seed=1):
    """Three kinds of case, which every column but Noise hints at. Some values are missing."""
    random = np.random.default_rng(seed)
    kind = random.integers(0, 3, count)

    def blurred(labels, noise):
        chosen = np.where(random.random(count) < noise, random.integers(0, 3, count), kind)
        return np.array(labels, dtype=object)[chosen]

    chances = np.array(
        [[0.9, 0.8, 0.1, 0.1, 0.3], [0.1, 0.2, 0.9, 0.1, 0.3], [0.1, 0.1, 0.2, 0.9, 0.3]]
    )
    held = random.random((count, len(ITEMS))) < chances[kind]
    frame = pd.DataFrame(
        {
            "Id": np.arange(count),
            "Colour": blurred(["red", "green", "blue"], 0.15),
            "Size": kind * 3 + random.normal(size=count),
            "Weight": 50 - kind * 10 + random.normal(size=count) * 8,
            "Noise": random.normal(size=count),
            "Outcome": blurred(["low", "mid", "high"], 0.1),
            "Amount": 100 + kind * 40 + random.normal(size=count) * 5,
            "Basket": [
                [{"Item": item} for item, has in zip(ITEMS, row, strict=True) if has]
                for row in held
            ],
        }
    )
    for name in "Colour", "Weight", "Outcome", "Amount":
        frame.loc[random.random(count) < 0.04, name] = None
    return frame


def takes(algorithm, content):
    return content in algorithm.content_types


def targets_of(algorithm):
    if algorithm.finds_anomalies:
        pytest.skip("it predicts no column")
    kinds = {"Outcome": ContentType.DISCRETE, "Amount": ContentType.CONTINUOUS}
    return [name for name, content in kinds.items() if takes(algorithm, content)]


def items_of(algorithm):
    if algorithm.finds_anomalies:
        return "PredictAnomaly(), PredictExplanation()"
    return ", ".join(f"Predict({name}), PredictHistogram({name})" for name in targets_of(algorithm))


def train(algorithm, frame, holdout="", basket="", usage="PREDICT", **options):
    number = "CONTINUOUS" if takes(algorithm, ContentType.CONTINUOUS) else "DISCRETIZED"
    inputs = ["Colour"] * takes(algorithm, ContentType.DISCRETE) + ["Size", "Weight", "Noise"]
    targets = [] if algorithm.finds_anomalies else targets_of(algorithm)
    used = ", ".join(inputs + [f"{name} {usage}" for name in targets])
    db = dmxlite.connect(**options)
    db.executescript(
        f"""
        CREATE MINING STRUCTURE S (Id LONG KEY, Colour TEXT DISCRETE, Size DOUBLE {number},
          Weight DOUBLE {number}, Noise DOUBLE {number}, Outcome TEXT DISCRETE,
          Amount DOUBLE CONTINUOUS, Basket TABLE (Item TEXT KEY)) {holdout};
        ALTER MINING STRUCTURE S ADD MINING MODEL M (Id, {used}, Basket {basket} (Item))
          USING {QUICKER.get(algorithm.name, algorithm.name)} WITH DRILLTHROUGH;
        INSERT INTO S ({COLUMNS}) @rows""",
        {"rows": frame},
    )
    return db


@cache
def trained(algorithm):
    return train(algorithm, synthetic_cases())


def predictions(db, algorithm, frame):
    items = items_of(algorithm)
    return db.execute(f"SELECT {items} {JOIN}", {"rows": frame}).fetchall()


def content(db):
    return db.execute("SELECT * FROM M.CONTENT").fetchall()


def leaves(value):
    """Every scalar of a result, with numbers that content spells as text read back."""
    if isinstance(value, list | tuple | dict):
        return [
            leaf
            for each in (value.values() if isinstance(value, dict) else value)
            for leaf in leaves(each)
        ]
    try:
        return [float(value)]
    except (TypeError, ValueError):
        return [value]


def assert_same(first, second):
    close = [
        pytest.approx(each, rel=1e-9, abs=1e-9) if isinstance(each, float) else each
        for each in leaves(second)
    ]
    assert leaves(first) == close


def assert_finite(rows):
    assert all(math.isfinite(each) for each in leaves(rows) if isinstance(each, float))


def test_learns_a_planted_signal(algorithm):
    fresh = synthetic_cases(seed=2)
    for name in targets_of(algorithm):
        known = fresh.dropna(subset=name)
        predicted = (
            trained(algorithm).execute(f"SELECT {name} {JOIN}", {"rows": known}).to_pandas()[name]
        )
        if name == "Outcome":
            assert (
                np.mean(predicted.to_numpy() == known[name].to_numpy()) > 0.75
            )  # A third by chance.
        else:
            assert np.std(predicted.to_numpy() - known[name].to_numpy()) < 0.6 * known[name].std()


def test_row_order_changes_nothing(algorithm):
    frame = synthetic_cases()
    shuffled = frame.sample(frac=1, random_state=3)
    shuffled["Basket"] = [rows[::-1] for rows in shuffled["Basket"]]
    db = train(algorithm, shuffled)
    assert content(db) == content(trained(algorithm))
    assert predictions(db, algorithm, frame) == predictions(trained(algorithm), algorithm, frame)


def test_thread_count_changes_nothing(algorithm, monkeypatch):
    monkeypatch.setattr(blocks, "_CELLS_PER_CHUNK", 1)  # Several chunks, even of few cases.
    results = []
    for threads in "1", "3":
        monkeypatch.setenv("DMXLITE_THREADS", threads)
        db = train(algorithm, synthetic_cases())
        results.append(predictions(db, algorithm, synthetic_cases(60, seed=2)))
    assert_same(*results)


def test_batch_size_changes_nothing(algorithm, monkeypatch):
    frame = synthetic_cases(41, seed=2)
    whole = predictions(trained(algorithm), algorithm, frame)
    monkeypatch.setattr(queries, "BATCH_ROWS", 2)
    assert_same(predictions(trained(algorithm), algorithm, frame), whole)


def test_singleton_equals_batch(algorithm):
    frame = synthetic_cases(40, seed=2)
    frame = frame[frame["Basket"].map(len) > 0]
    db = trained(algorithm)
    items = items_of(algorithm)
    for case, expected in zip(
        frame.to_dict("records"), predictions(db, algorithm, frame), strict=True
    ):
        basket = " UNION ".join(f"SELECT '{row['Item']}' AS Item" for row in case.pop("Basket"))
        values = ", ".join(f"@{name} AS {name}" for name in case)
        source = f"(SELECT {values}, ({basket}) AS Basket)"
        query = f"SELECT {items} FROM M NATURAL PREDICTION JOIN {source} AS t"
        assert_same(db.execute(query, case).fetchone(), expected)


def test_histograms_are_distributions(algorithm):
    targets = targets_of(algorithm)
    for row in predictions(trained(algorithm), algorithm, synthetic_cases(100, seed=2)):
        for name, best, histogram in zip(targets, row[::2], row[1::2], strict=True):
            chances = [state["$PROBABILITY"] for state in histogram]
            assert all(0 <= chance <= 1 for chance in chances)
            assert sum(chances) == pytest.approx(1)
            assert chances[:-1] == sorted(chances[:-1], reverse=True)
            assert (histogram[0][name], histogram[-1][name]) == (best, None)
            assert all(state["$SUPPORT"] >= 0 and state["$STDEV"] >= 0 for state in histogram)


def test_a_target_is_not_its_own_input(algorithm):
    frame, db = synthetic_cases(100, seed=2), trained(algorithm)
    for name in targets_of(algorithm):
        query = f"SELECT PredictHistogram({name}) {JOIN}"
        altered = frame.assign(**{name: frame[name].to_numpy()[::-1]})
        assert_same(*(db.execute(query, {"rows": rows}).fetchall() for rows in (frame, altered)))


def test_a_predict_only_column_is_no_input(algorithm):
    db = train(algorithm, synthetic_cases(), usage="PREDICT_ONLY")
    for name in targets_of(algorithm):
        scores = db.execute(f"CALL SystemGetAccuracyResults(S, M, 1, '{name}')").to_pandas()
        measured = scores.set_index("Measure")["Value"]
        frame = synthetic_cases().dropna(subset=name)
        hidden = frame.drop(columns=["Outcome", "Amount"])
        predicted = (
            db.execute(f"SELECT {name} {JOIN}", {"rows": hidden}).to_pandas()[name].to_numpy()
        )
        if name == "Outcome":
            assert measured["Pass"] == np.sum(predicted == frame[name].to_numpy())
        else:
            assert measured["Mean Absolute Error"] == pytest.approx(
                np.abs(predicted - frame[name]).mean()
            )


def test_an_unseen_state_is_missing_and_counted(algorithm):
    frame, db, target = synthetic_cases(30, seed=2), trained(algorithm), targets_of(algorithm)[0]
    strange = frame.assign(
        Colour="mauve", Basket=[[*rows, {"Item": "figs"}] for rows in frame["Basket"]]
    )
    assert predictions(db, algorithm, strange) == predictions(
        db, algorithm, frame.assign(Colour=None)
    )
    result = db.execute(f"SELECT {target} {JOIN}", {"rows": strange})
    assert any(notice.startswith("30 values of [Basket]") for notice in result.notices)


def test_predicts_with_no_inputs(algorithm):
    for name in targets_of(algorithm):
        [(value, support)] = trained(algorithm).execute(
            f"SELECT {name}, PredictSupport({name}) FROM M"
        )
        assert value in ("low", "mid", "high") or 100 < value < 180
        assert support > 0


def test_content_is_one_tree(algorithm):
    nodes = trained(algorithm).execute("SELECT * FROM M.CONTENT").to_pandas()
    ids, parents = nodes["NODE_UNIQUE_NAME"].tolist(), nodes["PARENT_UNIQUE_NAME"].tolist()
    assert len(set(ids)) == len(ids) > 1
    assert nodes["NODE_TYPE"][0] == 1
    assert pd.isna(parents[0])
    position = {node: at for at, node in enumerate(ids)}
    assert all(position[parent] < at for at, parent in enumerate(parents) if at)
    assert nodes["CHILDREN_CARDINALITY"].sum() == len(ids) - 1
    assert nodes["NODE_PROBABILITY"].between(0, 1 + 1e-12).all()
    assert_finite(nodes.select_dtypes("number").to_numpy().tolist())


def test_held_out_cases_change_no_model(algorithm):
    frame, holdout = synthetic_cases(), "WITH HOLDOUT (30 PERCENT) REPEATABLE(5)"
    db = train(algorithm, frame, holdout)
    is_test = frame["Id"].isin(
        db.execute("SELECT Id FROM S.CASES WHERE IsTestCase()").to_pandas()["Id"]
    )
    frame.loc[is_test, ["Colour", "Outcome", "Size", "Amount"]] = ["amber", "other", 1e6, -5.0]
    assert is_test.sum() == 270
    assert content(train(algorithm, frame, holdout)) == content(db)


def test_cross_validates(algorithm):
    for name in targets_of(algorithm):
        scores = trained(algorithm).execute(
            f"CALL SystemGetCrossValidationResults(S, M, 3, 0, '{name}')"
        )
        table = scores.to_pandas()
        assert table.groupby("PartitionIndex")["PartitionSize"].first().tolist() == [300, 300, 300]
        assert np.isfinite(table["Value"]).all()


def test_recommends_what_goes_together(algorithm):
    if not algorithm.predicts_tables:
        with pytest.raises(BindError, match="cannot predict a nested table"):
            train(algorithm, synthetic_cases(), basket="PREDICT")
        return
    db = train(algorithm, synthetic_cases(), basket="PREDICT")
    [(exclusive, inclusive, own)] = db.execute(
        """SELECT Predict(Basket, INCLUDE_STATISTICS), Predict(Basket, INCLUSIVE),
          Predict(Basket, INPUT_ONLY)
        FROM M NATURAL PREDICTION JOIN
        (SELECT 'red' AS Colour, 0 AS Size, 'low' AS Outcome, 100 AS Amount,
          (SELECT 'apples' AS Item) AS Basket) AS t"""
    )
    chances = [row["$PROBABILITY"] for row in exclusive]
    assert exclusive[0]["Item"] == "bread"
    assert chances == sorted(chances, reverse=True)
    assert (len(exclusive), len(inclusive), own) == (4, 5, [{"Item": "apples"}])


AWKWARD = {
    "one case": lambda frame: frame[frame["Basket"].map(len) > 0].head(1),
    "three cases": lambda frame: frame.head(3),
    "constant inputs": lambda frame: frame.assign(Colour="red", Size=1.0, Weight=0.0, Noise=-3.0),
    "missing inputs": lambda frame: frame.assign(Colour=None, Size=None, Weight=None),
    "constant targets": lambda frame: frame.assign(Outcome="low", Amount=7.0),
    "missing targets": lambda frame: frame.assign(Outcome=None, Amount=None),
    "collinear inputs": lambda frame: frame.assign(Weight=frame["Size"] * 2, Noise=frame["Size"]),
    "perfect separation": lambda frame: frame.assign(Colour=frame["Outcome"], Size=frame["Amount"]),
    "huge values": lambda frame: frame.assign(
        Size=frame["Size"] * 1e98, Amount=frame["Amount"] * 1e97
    ),
    "tiny values": lambda frame: frame.assign(
        Size=frame["Size"] * 1e-300, Amount=frame["Amount"] * 1e-300
    ),
    "a state per case": lambda frame: frame.assign(
        Colour=frame["Id"].astype(str), Outcome=frame["Id"].astype(str)
    ),
}


@pytest.mark.parametrize("awkward", AWKWARD)
def test_awkward_data_trains_and_gives_no_nan(algorithm, awkward):
    frame = synthetic_cases(200)
    changed = AWKWARD[awkward](frame)
    db = train(algorithm, changed)
    for rows in changed, frame:
        assert_finite(predictions(db, algorithm, rows))
    nodes = db.execute(
        "SELECT NODE_PROBABILITY, NODE_SUPPORT, MSOLAP_NODE_SCORE, NODE_DISTRIBUTION FROM M.CONTENT"
    )
    rows = nodes.fetchall()
    assert_finite([row[:3] for row in rows])
    for entry in (entry for row in rows for entry in row[3]):
        assert_finite([entry["SUPPORT"], entry["PROBABILITY"], entry["VARIANCE"]])
        assert entry["ATTRIBUTE_VALUE"] not in ("nan", "inf", "-inf")


def test_values_too_large_to_square_are_refused(algorithm):
    frame = synthetic_cases(50)
    frame.loc[7, "Size"] = 1e300
    with pytest.raises(dmxlite.DataError, match=r"\[Size\], row 8: 1e\+300 is too large"):
        train(algorithm, frame)


def test_an_interrupt_during_training_changes_nothing(algorithm):
    armed = []

    def interrupt(stage, share):
        if armed and stage.startswith("[M]"):
            raise KeyboardInterrupt

    db = train(algorithm, synthetic_cases(), on_progress=interrupt)
    before = content(db)
    armed.append(True)
    with pytest.raises(KeyboardInterrupt):
        db.execute(
            f"INSERT OR REPLACE INTO S ({COLUMNS}) @rows", {"rows": synthetic_cases(500, seed=9)}
        )
    assert content(db) == before


def test_parameters_accept_their_defaults_and_refuse_nonsense(algorithm):
    for declared in algorithm.parameters.declared().values():
        assert declared.doc.endswith(".")
        if declared.default not in (None, "", ()):
            assert algorithm.parameters.read(declared.name, declared.default) == declared.default
        with pytest.raises(BindError, match=f"{declared.name} cannot be NULL"):
            algorithm.parameters.read(declared.name, None)


def test_a_model_is_plain_data(algorithm):
    assert_plain_data(trained(algorithm)._catalog.snapshot.models["m"].trained)


def test_a_saved_model_is_the_same_model(algorithm, tmp_path):
    frame = synthetic_cases(60, seed=2)
    db = train(algorithm, synthetic_cases(300), basket="PREDICT" * algorithm.predicts_tables)
    loaded = saved_and_loaded(db, tmp_path)
    assert content(loaded) == content(db)
    assert predictions(loaded, algorithm, frame) == predictions(db, algorithm, frame)


def test_cases_that_leave_out_different_fields_get_the_answers_that_they_get_alone(algorithm):
    number = "CONTINUOUS" if takes(algorithm, ContentType.CONTINUOUS) else "DISCRETIZED"
    columns = [f"{name} DOUBLE {number}" for name in ("Size", "Weight")]
    columns.append(f"Amount DOUBLE {number} {'' if algorithm.finds_anomalies else 'PREDICT'}")
    if takes(algorithm, ContentType.DISCRETE):
        columns.append("Colour TEXT DISCRETE")
    names = [column.split()[0] for column in columns]
    frame, db = synthetic_cases(300)[["Id", *names]], dmxlite.connect()
    db.executescript(
        f"""CREATE MINING MODEL M (Id LONG KEY, {", ".join(columns)})
          USING {QUICKER.get(algorithm.name, algorithm.name)};
        INSERT INTO M (Id, {", ".join(names)}) @rows""",
        {"rows": frame},
    )
    cases = [
        {name: row[name] for bit, name in enumerate(names) if number >> bit & 1}
        for number, row in enumerate(frame.dropna()[:32].to_dict("records"))
    ]
    alone = [db.predict("M", [case]).predictions[0] for case in cases]
    together = db.predict("M", cases).predictions
    pd.testing.assert_frame_equal(pd.json_normalize(together), pd.json_normalize(alone))
