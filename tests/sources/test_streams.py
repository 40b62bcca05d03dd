import pyarrow as pa
import pytest

import dmxlite
from dmxlite.sources import streams
from tests.sources.helpers import query, tuples

SCHEMA = pa.schema({"Id": pa.int64(), "X": pa.string()})
JOIN = "SELECT t.Id, Y FROM M NATURAL PREDICTION JOIN {} AS t"
TWICE = "SELECT COUNT(*) FROM t AS a JOIN t AS b ON a.Id = b.Id"


class Counted:
    def __init__(self, batch_count, size=2, failure=None):
        self.read = 0
        self.reader = pa.RecordBatchReader.from_batches(
            SCHEMA, self._batches(batch_count, size, failure)
        )

    def _batches(self, batch_count, size, failure):
        for first in range(0, batch_count * size, size):
            self.read += 1
            yield pa.record_batch([range(first, first + size), ["a", "b"] * (size // 2)], SCHEMA)
        if failure:
            raise failure


@pytest.fixture
def db():
    db = dmxlite.connect()
    db.execute(
        """CREATE MINING MODEL M (Id LONG KEY, X TEXT DISCRETE, Y TEXT DISCRETE PREDICT)
        USING Microsoft_Naive_Bayes"""
    )
    cases = pa.table({"Id": range(40), "X": ["a", "b"] * 20, "Y": ["A", "B"] * 20})
    db.execute("INSERT INTO M (Id, X, Y) @rows", {"rows": cases.to_reader(7)})
    return db


@pytest.mark.parametrize(
    ("source", "size"),
    [
        ("@rows", 2),
        ("OPENQUERY(S, 'SELECT * FROM t')", 2),
        ("OPENQUERY(S, 'SELECT Id + 0 AS Id, X FROM t WHERE Id >= 0')", 2**16),
        ("OPENQUERY(S, 'SELECT Id, X FROM t JOIN known ON X = k')", 2**16),
    ],
)
def test_a_join_reads_a_stream_only_as_far_as_its_caller_does(db, monkeypatch, source, size):
    monkeypatch.setenv("DMXLITE_THREADS", "2")
    stream = Counted(100, size)
    db.add_source("S", {"t": stream.reader, "known": pa.table({"k": ["a", "b"]})})
    result = db.execute(JOIN.format(source), {"rows": stream.reader} if "@" in source else None)
    assert result.fetchmany(2) == [(0, "A"), (1, "B")]
    assert stream.read < 30


def test_one_query_streams_into_another(db):
    first = db.execute("SELECT * FROM @rows", {"rows": Counted(50).reader})
    rows = db.execute(JOIN.format("@rows"), {"rows": first}).fetchall()
    assert rows == [(at, "AB"[at % 2]) for at in range(100)]


def test_only_a_short_stream_can_be_scanned_twice(monkeypatch):
    assert tuples(query({"t": Counted(5).reader}, TWICE)) == [(10,)]
    monkeypatch.setattr(streams, "_KEPT_BYTES", 60)
    with pytest.raises(dmxlite.InterfaceError, match="reads a stream twice"):
        tuples(query({"t": Counted(5).reader}, TWICE))


def test_a_failing_stream_fails_the_statement(db):
    stream = Counted(20, failure=ValueError("the cable is out"))
    with pytest.raises(dmxlite.OperationalError, match="the cable is out") as error:
        db.execute(JOIN.format("@rows"), {"rows": stream.reader}).fetchall()
    assert "Traceback" not in str(error.value)
