"""Cases that spill to disk give the results of cases that do not."""

import errno
import gc
import mmap
import os
import stat
import tempfile
import time
import tracemalloc
import weakref
from contextlib import suppress
from io import FileIO

import numpy as np
import pyarrow as pa
import pytest

import dmxlite
from dmxlite.cases import hashing, loading
from dmxlite.common import arrays
from dmxlite.runtime import spill

COUNT = 1200
COLUMNS = """Id LONG KEY, Town TEXT DISCRETE, Land TEXT DISCRETE RELATED TO Town, Code LONG DISCRETE,
    Age LONG DISCRETIZED, Pay DOUBLE CONTINUOUS, Born DATE CONTINUOUS, Bought BOOLEAN DISCRETE,
    Items TABLE (Item TEXT KEY, Price DOUBLE CONTINUOUS, Shop TEXT DISCRETE),
    Clicks TABLE (Step LONG KEY SEQUENCE, Page TEXT DISCRETE)"""
INSERT = """INSERT INTO S (Id, Town, Land, Code, Age, Pay, Born, Bought,
    Items (Item, Price, Shop), Clicks (Step, Page)) @rows"""
MODELS = """
    ALTER MINING STRUCTURE S ADD MINING MODEL Tree (Id, Town, Land, Code, Age, Pay, Born,
        Bought PREDICT, Items (Item, Price, Shop) WITH FILTER (Price > 0.2))
    USING Microsoft_Decision_Trees WITH DRILLTHROUGH, FILTER (Age <> 30 AND EXISTS (Items));
    ALTER MINING STRUCTURE S ADD MINING MODEL Bayes (Id, Town, Age, Bought PREDICT)
    USING Microsoft_Naive_Bayes;
    ALTER MINING STRUCTURE S ADD MINING MODEL Groups (Id, Town, Pay)
    USING Microsoft_Clustering (CLUSTER_COUNT = 2)"""
QUERIES = [
    "SELECT *, IsTestCase() FROM MINING STRUCTURE S.CASES",
    "SELECT * FROM Tree.CASES",
    "SELECT * FROM Tree.CONTENT",
    "SELECT * FROM Bayes.CONTENT",
    "SELECT * FROM Groups.CONTENT",
    "SELECT DISTINCT Land FROM Tree",
    "CALL SystemGetAccuracyResults(S, Tree, Bayes, 6, 'Bought')",
    "CALL SystemGetCrossValidationResults(S, Tree, Bayes, 2, 0, 'Bought')",
]


def synthetic_rows(count=COUNT):
    """Later rows bring more than 255 states, other spellings, and a column's first null."""
    random = np.random.default_rng(0)

    def pick(*values):
        return values[random.integers(len(values))]

    def case(at):
        late, pay = at > count // 2, random.normal()
        return {
            "Id": at,
            "Town": pick("OSLO", "oslo", "Bern", None) if late else pick("Oslo", "Bern", "Rome"),
            "Land": pick("North", "North", "South"),
            "Code": at // 3,
            "Age": pick(None, *range(20, 60)),
            "Pay": pick(None, pay) if late else pay,
            "Born": f"{pick(1970, 1980, 1990)}-01-{pick(10, 20)}",
            "Bought": bool(pay + random.normal() > 0),
            "Items": [
                {"Item": pick("tea", "TEA", "jam", None), "Price": pick(None, random.random())}
                | {"Shop": f"shop {at // 4 if at % 2 else 0}"}
                for _ in range(pick(0, 1, 4))
            ],
            "Clicks": [{"Step": pick(1, 2, 3), "Page": pick("a", "b")} for _ in range(late * 3)],
        }

    return pa.Table.from_pylist(list(map(case, range(count))))


def trained(rows, folder=None):
    db = dmxlite.connect(folder)
    db.execute(f"CREATE MINING STRUCTURE S ({COLUMNS}) WITH HOLDOUT (30 PERCENT)")
    db.executescript(MODELS)
    return db, db.execute(INSERT, {"rows": rows}).notices


def answers(db):
    return [db.execute(query).fetchall() for query in QUERIES]


def load(db, columns="Id LONG KEY, X DOUBLE CONTINUOUS", **values):
    db.execute(f"CREATE OR REPLACE MINING STRUCTURE S ({columns})")
    db.execute(f"INSERT INTO S ({', '.join(values)}) @rows", {"rows": pa.table(values)})
    return db


def numbers(count=3000):
    return {"Id": np.arange(count), "X": np.arange(count) / 2}


@pytest.fixture(scope="module")
def rows():
    return synthetic_rows()


@pytest.fixture(scope="module")
def in_memory(rows):
    db, notices = trained(rows)
    return notices, answers(db)


class Watch:
    def __init__(self, folder):
        self.folder, self.files, self.mappings = folder, [], weakref.WeakSet()

    @property
    def holds_disk(self):
        """A thread that was at work when its statement failed lets go a moment later."""
        deadline = time.monotonic() + 30
        while self.mappings and time.monotonic() < deadline:
            time.sleep(0.01)
        return bool(self.mappings) or not all(file.closed for file in self.files)


@pytest.fixture
def spills(monkeypatch, tmp_path):
    """Sets a tiny limit, and watches the files."""
    watch = Watch(tmp_path / "spill")
    monkeypatch.setenv("DMXLITE_SPILL_MB", "0.03")
    monkeypatch.setenv("DMXLITE_SPILL_FOLDER", str(watch.folder))

    def temporary_file(**options):
        watch.files.append(tempfile.TemporaryFile(**options))  # noqa: SIM115
        return watch.files[-1]

    class Mapping(mmap.mmap):
        def __init__(self, *_, **__):
            watch.mappings.add(self)

    monkeypatch.setattr(spill, "TemporaryFile", temporary_file)
    monkeypatch.setattr(mmap, "mmap", Mapping)
    return watch


@pytest.mark.parametrize("step", [1, -1], ids=["forwards", "backwards"])
def test_spilled_cases_give_the_same_results(rows, in_memory, spills, monkeypatch, step):
    monkeypatch.setattr(loading, "THREADED_CASES", 1 if step == 1 else COUNT)
    db, notices = trained(rows.take(np.arange(COUNT)[::step]))
    assert spills.mappings
    assert (notices, answers(db)) == in_memory


def test_small_pieces_change_only_rounding(rows, in_memory, spills, monkeypatch):
    def leaves(value):
        if not isinstance(value, list | tuple | dict):
            with suppress(TypeError, ValueError):
                return [float(value)]
            return [str(value)]
        inner = value.values() if isinstance(value, dict) else value
        return [leaf for each in inner for leaf in leaves(each)]

    monkeypatch.setattr(arrays, "PIECE_CASES", 101)
    db, notices = trained(rows)
    assert leaves((notices, answers(db))) == pytest.approx(leaves(in_memory))


def test_spilled_cases_are_saved_exported_and_reopened(rows, in_memory, spills, tmp_path):
    db, _ = trained(rows, tmp_path / "catalog")
    file = {"file": str(tmp_path / "s.dmxlite")}
    db.execute("EXPORT MINING STRUCTURE S TO @file", file)
    assert answers(dmxlite.connect(tmp_path / "catalog")) == in_memory[1]
    other = dmxlite.connect()
    other.execute("IMPORT FROM @file", file)
    assert answers(other) == in_memory[1]


def test_memory_does_not_grow_with_the_cases(spills, monkeypatch, tmp_path):
    """From loading and training to saving and reopening, in NumPy's, Python's and Arrow's pools."""
    count, used = 600_000, []
    rows = pa.table(numbers(count) | {name: np.arange(count) % 1000 for name in "ABC"})
    script = """CREATE OR REPLACE MINING MODEL M (Id LONG KEY, X DOUBLE DISCRETIZED PREDICT,
        A LONG DISCRETIZED, B LONG DISCRETIZED, C LONG DISCRETE) USING Microsoft_Naive_Bayes;
        INSERT INTO M (Id, X, A, B, C) @rows"""
    monkeypatch.setenv("DMXLITE_SPILL_MB", "2")
    monkeypatch.setenv("DMXLITE_THREADS", "1")
    monkeypatch.setattr(arrays, "PIECE_CASES", 2**13)
    dmxlite.connect().executescript(script, {"rows": rows[:100]})  # Imports and kernels.
    folder = tmp_path / "catalog"
    db = dmxlite.connect(folder, on_progress=lambda *_: used.append(pa.total_allocated_bytes()))
    used.append(pa.total_allocated_bytes())
    tracemalloc.start()
    try:
        db.executescript(script, {"rows": rows})
        dmxlite.connect(folder).executescript("DELETE FROM M.CONTENT; INSERT INTO M")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(used) > 10
    assert peak + max(used) - used[0] < rows.nbytes / 4


def test_text_keys_spill(spills):
    keys = [f"å{at}" * (at % 3) for at in range(1, 2000) if at % 3] + [""]
    db = load(dmxlite.connect(), "Id TEXT KEY", Id=keys)
    assert spills.mappings
    stored = db.execute("SELECT Id FROM MINING STRUCTURE S.CASES").fetchall()
    assert sorted(key for (key,) in stored) == sorted(keys)


@pytest.mark.parametrize("filled", [range(1000), range(2000, 3000), range(4000, 5000)])
def test_whole_runs_may_have_no_nested_rows(spills, filled):
    items = [[{"Item": f"item {at}"}] if at in filled else [] for at in range(5000)]
    db, rows = dmxlite.connect(), pa.table({"Id": range(5000), "Items": items})
    db.execute("CREATE MINING STRUCTURE S (Id LONG KEY, Items TABLE (Item TEXT KEY))")
    db.execute("INSERT INTO S (Id, Items (Item)) @rows", {"rows": rows})
    assert spills.mappings
    stored = db.execute("SELECT Id, Items FROM MINING STRUCTURE S.CASES").fetchall()
    assert dict(stored) == dict(enumerate(items))


def test_text_keys_past_their_limit_are_refused(spills, monkeypatch):
    monkeypatch.setattr(loading, "MOST_TEXT_BYTES", 9999)
    with pytest.raises(dmxlite.DataError, match=r"keys in \[Id\] come to more than 2 GB"):
        load(dmxlite.connect(), "Id TEXT KEY", Id=[f"{at:05}" for at in range(2000)])


def test_keys_that_share_a_hash_go_in_order_of_value(monkeypatch):
    monkeypatch.setattr(hashing, "hash_keys", lambda keys, _: np.zeros(len(keys[0]), np.uint64))
    assert hashing.case_order({"Id": pa.array([*"cab"])}, 0, int).rows.tolist() == [1, 2, 0]
    with pytest.raises(dmxlite.IntegrityError, match="rows 1 and 3 have the same key"):
        hashing.case_order({"Id": pa.array([*"aba"])}, 0, int)


@pytest.mark.parametrize(
    ("row", "key", "message"),
    [
        (2900, 7, "rows 8 and 2,901 have the same key"),
        (2901, 2900, "rows 2,901 and 2,902 have the same key"),
        (2900, None, "row 2,901: a key has no value"),
    ],
)
def test_an_error_names_the_source_row_and_frees_the_disk(spills, row, key, message):
    keys = list(range(3000))
    keys[row] = key
    with pytest.raises(dmxlite.IntegrityError, match=message) as kept_traceback:
        load(dmxlite.connect(), **numbers() | {"Id": keys})
    assert spills.files
    assert not spills.holds_disk, kept_traceback


def test_ctrl_c_frees_the_disk(spills):
    def interrupt(stage, share):
        if stage == "storing cases" and share > 0.5:
            raise KeyboardInterrupt

    db = dmxlite.connect(on_progress=interrupt)
    with pytest.raises(KeyboardInterrupt) as kept_traceback:
        load(db, **numbers())
    assert len(spills.files) == 2
    assert not spills.holds_disk, kept_traceback


def test_dropping_the_cases_frees_the_disk(spills):
    db = load(dmxlite.connect(), **numbers())
    assert len(spills.mappings) == 1
    db.execute("DROP MINING STRUCTURE S")
    gc.collect()
    assert not spills.holds_disk


@pytest.mark.skipif(os.name == "nt", reason="Windows lists the file until its last handle closes")
def test_a_spill_file_is_private_and_has_no_name_to_leave_behind(spills):
    with spill.SpillFile() as file:
        file.append(b"secret")
        assert stat.S_IMODE(os.fstat(spills.files[0].fileno()).st_mode) == 0o600
        assert not list(spills.folder.iterdir())


@pytest.mark.parametrize("room", [0, 80_000], ids=["while reading", "while merging"])
def test_a_full_disk_is_an_error_that_changes_nothing(spills, monkeypatch, tmp_path, room):
    class Filling(FileIO):
        def write(self, data):
            nonlocal room
            if room <= 0:
                raise OSError(errno.ENOSPC, "No space left on device")
            room -= (written := super().write(data[:100]))
            return written

    names = (tmp_path / str(at) for at in range(2))
    monkeypatch.setattr(spill, "TemporaryFile", lambda **_: Filling(next(names), "w+"))
    db = dmxlite.connect()
    with pytest.raises(dmxlite.OperationalError, match=r"cannot spill rows to .*No space") as error:
        load(db, **numbers())
    assert "DMXLITE_SPILL_FOLDER" in error.value.hint
    monkeypatch.delenv("DMXLITE_SPILL_MB")
    assert db.execute("INSERT INTO S (Id, X) @r", {"r": pa.table(numbers())}).rowcount == 3000


@pytest.mark.parametrize("limit", ["2GB", "0", "-1", "nan"])
def test_the_limit_must_be_a_positive_number(monkeypatch, limit):
    monkeypatch.setenv("DMXLITE_SPILL_MB", limit)
    with pytest.raises(dmxlite.OperationalError, match="not a positive number"):
        load(dmxlite.connect(), **numbers(3))
