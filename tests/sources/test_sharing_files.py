"""Several writers of one file, and writers that are killed."""

import errno
import multiprocessing
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dmxlite
from dmxlite.errors import DataError, OperationalError
from dmxlite.runtime import files
from dmxlite.runtime.monitor import Monitor
from tests.sources.helpers import query, tuples

ONE_ROW = "$SYSTEM.DBSCHEMA_CATALOGS"
FILES = ["a.csv", "b.tsv.gz", "c.jsonl", "d.parquet", "e.xlsx"]
WRITES = {
    **{file: f"COPY (SELECT 1 AS n FROM {ONE_ROW}) TO '{file}' WITH OVERWRITE" for file in FILES},
    "m.dmb": "EXPORT MINING MODEL M TO 'm.dmb'",
    "m.sql": "EXPORT MINING MODEL M TO 'm.sql' FORMAT SQL 'sqlite'",
    "m.pmml": "EXPORT MINING MODEL M TO 'm.pmml' FORMAT PMML",
    "m.html": "CALL SystemWriteReport(M, 'm.html')",
}
PROCESSES = multiprocessing.get_context("spawn")


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return dmxlite.connect()


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def append_in_threads(first, start):
    def append(number):
        for file in FILES:
            db.execute(f"COPY (SELECT {number} AS n FROM {ONE_ROW}) TO '{file}' WITH APPEND")

    db = dmxlite.connect()
    start.wait(60)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(append, range(first, first + 15)))


def test_every_append_of_rival_processes_and_threads_is_kept(db, tmp_path):
    start = PROCESSES.Barrier(2)
    rival = PROCESSES.Process(target=append_in_threads, args=(15, start))
    rival.start()
    append_in_threads(0, start)
    rival.join()
    assert names_in(tmp_path) == FILES
    for file in FILES:
        assert tuples(query(tmp_path, f"SELECT n FROM {file[0]} ORDER BY n")) == [
            (number,) for number in range(30)
        ]


def test_only_one_of_several_writers_creates_a_file(db):
    with ThreadPoolExecutor(6) as pool:
        runs = [
            pool.submit(db.execute, f"COPY (SELECT {n} AS n FROM {ONE_ROW}) TO 't.csv'")
            for n in range(6)
        ]
    (winner,) = (number for number, run in enumerate(runs) if not run.exception())
    assert Path("t.csv").read_text() == f"n\n{winner}\n"


def die_while_writing(names):
    writes = [files.replacing(Path(name), Monitor()) for name in names]
    for write in writes:
        write.__enter__().write(b"half" * 10_000)
    os._exit(1)


def test_the_next_write_clears_away_what_a_killed_one_left(db, tmp_path):
    db.executescript(
        """CREATE MINING MODEL M (Id LONG KEY, A TEXT DISCRETE, B TEXT DISCRETE PREDICT)
             USING Microsoft_Naive_Bayes;
           INSERT INTO M (Id, A, B) (SELECT 1 AS i, 'a' AS a, 'b' AS b UNION SELECT 2, 'c', 'd')"""
    )
    killed = PROCESSES.Process(target=die_while_writing, args=(list(WRITES),))
    killed.start()
    killed.join()
    assert len(list(tmp_path.glob(".*.tmp"))) == len(WRITES)
    for statement in WRITES.values():
        db.execute(statement)
    assert names_in(tmp_path) == sorted(WRITES)


def test_a_writer_that_waits_too_long_harms_nothing(db, monkeypatch):
    monkeypatch.setattr(files, "MOST_SECONDS_WAITING", 0.05)
    with files.replacing(Path("a.csv"), Monitor()) as stream:
        stream.write(b"n\n7\n")
        with pytest.raises(OperationalError, match=r"another statement is still writing .*a\.csv"):
            db.execute(WRITES["a.csv"])
    assert Path("a.csv").read_text() == "n\n7\n"


def test_a_disk_without_locks_can_be_written(db, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("filelock.lock_descriptor", refuse)
    db.execute(WRITES["a.csv"])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["n\n1\n"]


def test_a_name_may_be_as_long_as_the_disk_allows(db, tmp_path):
    name = "n" * 251 + ".csv"
    db.execute(f"COPY (SELECT 1 AS n FROM {ONE_ROW}) TO @name", {"name": name})
    assert names_in(tmp_path) == [name]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes, groups or FIFOs")
def test_a_replaced_file_keeps_who_may_read_it_and_only_a_file_is_replaced(db):
    path = Path("a.csv")
    path.write_text("n\n")
    group = 4242 if os.geteuid() == 0 else [os.getgid(), *os.getgroups()][-1]
    os.chown(path, -1, group)
    path.chmod(0o640)
    os.utime(path, (0, 0))
    db.execute(WRITES["a.csv"])
    assert (path.stat().st_mode & 0o777, path.stat().st_gid) == (0o640, group)
    assert path.stat().st_mtime > 0
    os.mkfifo("c.jsonl")
    with pytest.raises(OperationalError, match="it is not a file"):
        db.execute(WRITES["c.jsonl"])


@pytest.mark.parametrize(
    ("kind", "held", "altered"),
    [
        (pa.float32(), "0.1", "1234567.89"),
        (pa.decimal128(9, 2), "19.99", "0.125"),
        (pa.decimal128(9, 2), "0.1 * 3", "0.3000000001"),
        (pa.date32(), "CDate('2020-01-31')", "CDate('2020-01-31 10:30')"),
    ],
)
def test_an_append_to_parquet_never_rounds_a_value(db, kind, held, altered):
    pq.write_table(pa.table({"x": pa.array([None], kind)}), "t.parquet")
    db.execute(f"COPY (SELECT {held} AS x FROM {ONE_ROW}) TO 't.parquet' WITH APPEND")
    with pytest.raises(DataError, match="cannot hold the query's values"):
        db.execute(f"COPY (SELECT {altered} AS x FROM {ONE_ROW}) TO 't.parquet' WITH APPEND")
    assert pq.read_table("t.parquet").num_rows == 2
