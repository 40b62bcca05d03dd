"""Frames in and out, from a user's side."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import dmxlite
from dmxlite.engine.evaluator import queries
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.frames import frame_rows
from tests.api.people import CASES, CREATE, INSERT, JOIN, people, tuples

KINDS = {
    "pandas": lambda table: table.to_pandas(),
    "nullable": lambda table: table.to_pandas().convert_dtypes(),
    "arrow-backed": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
    "arrow": lambda table: table,
}
each_kind = pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)


@each_kind
def test_rich_types_arrive_whole(make):
    paris = ZoneInfo("Europe/Paris")
    items = [[{"Name": "a", "Count": 1}, {"Name": "b", "Count": None}], [], None]
    table = pa.table({
        "Id": pa.array([1, 2, 3], pa.uint8()),
        "Town": pa.array(["Leek", None, "Bath"]).dictionary_encode(),
        "Cars": [None, 0, 2],
        "Owner": [True, None, False],
        "Seen": [datetime(2020, 1, 1, 12, tzinfo=paris), datetime(2020, 7, 1, 12, tzinfo=paris), None],
        "Items": pa.array(items, pa.list_(pa.struct([("Name", pa.string()), ("Count", pa.int64())]))),
        "Tags": [["x"], None, ["y", "z"]],
    })  # fmt: skip
    cases = dmxlite.connect().executescript(
        """CREATE MINING STRUCTURE S (Id LONG KEY, Town TEXT DISCRETE, Cars LONG CONTINUOUS,
             Owner BOOLEAN DISCRETE, Seen DATE CONTINUOUS,
             Items TABLE (Name TEXT KEY, [Count] LONG CONTINUOUS), Tags TABLE (Tag TEXT KEY));
           INSERT INTO S (Id, Town, Cars, Owner, Seen, Items (Name, [Count]), Tags (Tag)) @rows;
           SELECT * FROM S.CASES""",
        {"rows": make(table)},
    )[-1]
    assert cases.fetchall() == [
        (1, "Leek", None, True, datetime(2020, 1, 1, 11), items[0], [{"Tag": "x"}]),
        (2, None, 0, None, datetime(2020, 7, 1, 10), [], []),
        (3, "Bath", 2, False, None, [], [{"Tag": "y"}, {"Tag": "z"}]),
    ]


@each_kind
def test_numbers_are_not_copied_and_the_frame_is_not_changed(db, make):
    table = pa.Table.from_pandas(people())
    frame, twin = make(table), make(pa.Table.from_pandas(people()))
    batch = next(frame_rows(frame).batches(Monitor()))
    for name in ("Id", "Age"):
        assert np.shares_memory(batch[name].to_numpy(), pa.table(frame)[name].chunk(0).to_numpy())
    db.execute(INSERT, {"rows": frame})
    assert db.execute(JOIN, {"rows": frame}).fetchall() == tuples(people()[["Id", "Bought"]])
    assert frame.equals(twin)


@pytest.mark.parametrize(
    "make", [lambda columns: pd.DataFrame(columns, copy=False), pl.DataFrame, pa.table]
)
@pytest.mark.parametrize("count", [1, 200])
def test_writing_to_the_arrays_under_a_frame_changes_no_model(db, make, count):
    frame = people(count)
    columns = {name: np.array(frame[name].tolist()) for name in frame}
    db.execute("DELETE FROM M")
    db.execute(INSERT, {"rows": make(columns)})
    columns["Id"][:], columns["Age"][:] = -1, -1
    assert db.execute(CASES).fetchall() == tuples(frame)


def test_writing_to_a_result_changes_neither_the_model_nor_the_frame(db):
    frame = people()
    for text in (CASES, JOIN):
        result = db.execute(text, {"rows": frame}).to_pandas()
        result.loc[:, "Id"] = -1
    assert db.execute(CASES).fetchall() == tuples(frame) == tuples(people())


def test_rows_are_computed_as_they_are_read(db, monkeypatch):
    monkeypatch.setattr(queries, "BATCH_ROWS", 10)
    monkeypatch.setenv("DMXLITE_THREADS", "2")
    frame = people().astype({"Age": str})
    frame.loc[199, "Age"] = "old"
    reader = pa.RecordBatchReader.from_stream(db.execute(JOIN, {"rows": frame}))
    assert [len(reader.read_next_batch()) for _ in range(19)] == [10] * 19
    with pytest.raises(pa.ArrowException, match="'old' is not a DOUBLE"):
        reader.read_next_batch()


@pytest.mark.parametrize(
    "read",
    [
        lambda result: pl.DataFrame(result).rows(),
        lambda result: duckdb.connect().sql("SELECT * FROM result").fetchall(),
        lambda result: [tuple(row.values()) for row in pa.table(result).to_pylist()],
    ],
    ids=["polars", "duckdb", "arrow"],
)
def test_other_libraries_read_the_rest_of_a_result(db, monkeypatch, read):
    monkeypatch.setattr(queries, "BATCH_ROWS", 7)
    text = JOIN.replace("Bought", "PredictHistogram(Bought) AS H")
    expected, result = (db.execute(text, {"rows": people()}) for _ in range(2))
    assert result.fetchmany(3) + read(result) == expected.fetchall()


def test_a_result_can_be_a_parameter(db):
    assert (
        db.execute(
            INSERT, {"rows": db.execute(CASES.replace("ORDER", "WHERE Id < 90 ORDER"))}
        ).rowcount
        == 90
    )


def test_threads_predict_while_another_model_trains():
    training, predicted = threading.Event(), threading.Event()

    def hold(stage, _):
        if stage.startswith("[Other]"):
            training.set()
            assert predicted.wait(60)

    def predict(age):
        single = f"SELECT Bought FROM M NATURAL PREDICTION JOIN (SELECT {age} AS Age) AS t"
        batch = db.cursor().execute(JOIN, {"rows": people(age)}).fetchall()
        return db.execute(single).fetchone()[0], batch

    db, ages = dmxlite.connect(on_progress=hold), range(15, 65)
    db.executescript(f"{CREATE}; {INSERT}; {CREATE.replace(' M ', ' Other ')}", {"rows": people()})
    with ThreadPoolExecutor(5) as pool:
        other = pool.submit(db.execute, INSERT.replace(" M ", " Other "), {"rows": people()})
        assert training.wait(60)
        answers = list(pool.map(predict, ages))
        assert not other.done()
        predicted.set()
    expected = tuples(people()[["Id", "Bought"]])
    assert answers == [("yes" if age < 40 else "no", expected[:age]) for age in ages]
    assert other.result().rowcount == 200


def test_changes_from_many_threads_all_stand(db):
    def train(name):
        db.executescript(f"{CREATE}; {INSERT}".replace(" M ", f" {name} "), {"rows": people()})

    names = [f"M{number}" for number in range(8)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(train, names))
    for name in names:
        assert len(db.execute(f"SELECT Id FROM {name}.CASES").fetchall()) == 200


@pytest.mark.parametrize("batch_rows", [3, 8, 13, 5000])
def test_missing_categories_and_shared_strings_read_as_plain_text(monkeypatch, batch_rows):
    monkeypatch.setattr(queries, "BATCH_ROWS", batch_rows)
    towns = ["Ely", None, "York", "ely", None, None, "Bath"] * 150
    db = dmxlite.connect()
    db.execute(
        "CREATE MINING MODEL M (Id LONG KEY, Town TEXT DISCRETE, Kind TEXT DISCRETE PREDICT) "
        "USING Microsoft_Naive_Bayes"
    )
    kinds = [f"of {town}".lower() for town in towns]
    rows = pd.DataFrame({"Id": range(len(towns)), "Town": towns, "Kind": kinds})
    db.execute("INSERT INTO M (Id, Town, Kind) @rows", {"rows": rows})
    for dtype in "category", object:
        asked = pd.DataFrame({"Town": pd.Series(towns, dtype=dtype)})
        query = "SELECT t.Town, Kind FROM M NATURAL PREDICTION JOIN @rows AS t"
        assert db.execute(query, {"rows": asked}).fetchall() == [*zip(towns, kinds, strict=True)]


def test_a_null_does_not_make_pandas_round_large_whole_numbers():
    rows = pa.table({"large": [2**53 + 1, None], "small": [7, None]})
    frame = dmxlite.connect().execute("SELECT * FROM @rows AS t", {"rows": rows}).to_pandas()
    assert frame["large"].tolist() == [2**53 + 1, pd.NA]
    assert frame["small"].dtype == float
