import csv
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dmxlite
from dmxlite.cases.schema import DataType
from dmxlite.engine.statements import copy as copying
from dmxlite.errors import BindError, DataError, NotSupportedError, OperationalError
from dmxlite.sources.writers import sheets
from tests.sources.helpers import query, tuples

FILES = ["t.csv", "t.tsv.gz", "t.jsonl", "t.jsonl.zst", "t.parquet", "t.xlsx"]
NAMES = ["id", "note", "x", "day", "paid"]
TYPES = (DataType.LONG, DataType.TEXT, DataType.DOUBLE, DataType.DATE, DataType.BOOLEAN)
ROWS = [
    (1, '=1+1,\t"é"\r\n_x0041_\x01b', 0.1, datetime(2020, 1, 31, 10, 30), True),
    (2**53 + 1, "#N/A", -2.5e-9, datetime(1850, 1, 1), False),
    (3, None, None, None, None),
]
FRAME = pa.table(list(zip(*ROWS, strict=True)), NAMES)


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(copying, "_BATCH_CELLS", 5)
    db = dmxlite.connect()
    db.executescript(
        """CREATE MINING MODEL M (Id LONG KEY, A TEXT DISCRETE, B TEXT DISCRETE PREDICT)
             USING Microsoft_Naive_Bayes;
           INSERT INTO M (Id, A, B) (SELECT 1 AS i, 'a' AS a, 'b' AS b UNION SELECT 2, 'c', 'd')"""
    )
    return db


def copy(db, target, items="t.*", rows=FRAME):
    select = f"SELECT {items} FROM M PREDICTION JOIN @rows AS t ON M.A = t.note"
    return db.execute(f"COPY ({select}) TO {target}", {"rows": rows})


def copy_failing_late(db, target):
    """The query fails in its last row, when others have been written."""
    batches = [pa.record_batch({"id": [1], "note": ["a"], "n": [n]}) for n in [1] * 30 + [0]]
    with pytest.raises(DataError, match="zero"):
        copy(db, target, "t.id / t.n AS id", pa.Table.from_batches(batches))


@pytest.mark.parametrize("file", FILES)
def test_a_file_is_refused_appended_to_or_overwritten(db, tmp_path, file):
    result = copy(db, f"'{file}'")
    assert (result.status, result.rowcount) == (f"copied 3 rows to {file}", 3)
    with pytest.raises(OperationalError, match=r"(?s)already exists.*WITH OVERWRITE"):
        copy(db, f"'{file}'")
    copy(db, f"'{file}' WITH APPEND", "t.paid, t.day, t.x, t.note, t.id")
    assert tuples(query(tmp_path, "SELECT * FROM t", *TYPES)) == ROWS * 2
    copy(db, f"'{file}' WITH OVERWRITE", "t.id")
    assert tuples(query(tmp_path, "SELECT * FROM t", DataType.LONG)) == [row[:1] for row in ROWS]


@pytest.mark.parametrize("file", FILES)
def test_a_failure_leaves_the_folder_as_it_was(db, tmp_path, file):
    copy_failing_late(db, f"'{file}'")
    assert list(tmp_path.iterdir()) == []
    copy(db, f"'{file}' WITH APPEND", "t.id")
    before = (tmp_path / file).read_bytes()
    for mode in ("APPEND", "OVERWRITE"):
        copy_failing_late(db, f"'{file}' WITH {mode}")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize("file", ["t.csv", "t.parquet", "t.xlsx"])
def test_columns_must_match_to_append_even_to_no_rows(db, file):
    copy(db, f"'{file}'", "t.id", FRAME[:0])
    with pytest.raises(BindError, match=r"has the columns \[id\], and the query has \[x\]"):
        copy(db, f"'{file}' WITH APPEND", "t.x")


def test_appending_keeps_a_file_sound(db, tmp_path):
    (tmp_path / "t.csv").write_bytes(b'\xef\xbb\xbf"ID"\r\n7')
    copy(db, "'t.csv' WITH APPEND", "t.id", FRAME[:1])
    assert (tmp_path / "t.csv").read_bytes() == b'\xef\xbb\xbf"ID"\r\n7\n1\n'
    (tmp_path / "t.csv").write_text("id\né\n", "cp1252")
    with pytest.raises(DataError, match="UTF-8"):
        copy(db, "'t.csv' WITH APPEND", "t.id")
    copy(db, "'t.parquet'", "t.id")
    with pytest.raises(DataError, match=r"column \[id\] is int64"):
        copy(db, "'t.parquet' WITH APPEND", "t.x AS id")


@pytest.mark.parametrize(
    ("file", "old", "message"),
    [
        ("t.tsv", "note\tx\na\t1,5\n", "decimal commas"),
        ("t.csv", "note,x\r\na,1\r\nb,2\r\nTotal,3\r\n,\r\n", "holds totals"),
        ("t.jsonl", '[\n{"note": "a", "x": 1}\n]\n', "not a JSON object"),
    ],
)
def test_an_append_that_would_be_misread_is_refused(db, tmp_path, file, old, message):
    (tmp_path / file).write_bytes(old.encode())
    with pytest.raises(DataError, match=message):
        copy(db, f"'{file}' WITH APPEND", "t.note, t.x")
    assert (tmp_path / file).read_bytes() == old.encode()


@pytest.mark.parametrize(
    ("file", "old"), [("t.csv", "note,ID\nShell,5\nBP,7\nTotal,9\n"), ("t.jsonl", '{"ID": 9}\n')]
)
def test_an_append_joins_the_columns_that_are_there(db, tmp_path, file, old):
    (tmp_path / file).write_text(old)
    copy(db, f"'{file}' WITH APPEND", "t.id, t.note", FRAME[:1])
    assert tuples(query(tmp_path, "SELECT id FROM t"))[-2:] == [(9,), (1,)]


def test_repeated_names_are_numbered(db, tmp_path):
    result = copy(db, "'t.csv' WITH RAW", "t.id, t.x AS ID, t.note AS id_2")
    with (tmp_path / "t.csv").open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file))[:2] == [["id", "ID_3", "id_2"], ["1", "0.1", ROWS[0][1]]]
    assert "a repeated column name, [ID], is written as [ID_3]" in result.notices


def test_nested_tables_are_kept_or_need_flattening(db, tmp_path, sqlite):
    db.add_source("Shop", sqlite.url)
    select = "SELECT NODE_TYPE, NODE_DISTRIBUTION FROM M.CONTENT"
    expected = db.execute(select).to_arrow().to_pylist()
    db.executescript(f"COPY ({select}) TO 't.parquet'; COPY ({select}) TO 't.jsonl'")
    assert pq.read_table("t.parquet").to_pylist() == expected
    assert list(map(json.loads, (tmp_path / "t.jsonl").read_text().splitlines())) == expected
    for target in ("'t.csv'", "'t.xlsx'", "Shop.t"):
        with pytest.raises(BindError, match=r"(?s)\[NODE_DISTRIBUTION\].*SELECT FLATTENED"):
            db.execute(f"COPY ({select}) TO {target}")
        db.execute(f"COPY ({select.replace('SELECT', 'SELECT FLATTENED')}) TO {target}")


def test_a_call_is_copied_beside_its_script(db, tmp_path):
    (tmp_path / "scripts").mkdir()
    call = "CALL SystemGetAccuracyResults(M_Structure, 1, 'B')"
    db.executescript(f"COPY ({call}) TO @f", {"f": "t.parquet"}, path="scripts/a.dmx")
    stored = pq.read_table("scripts/t.parquet").to_pylist()
    assert stored == db.execute(call).to_arrow().to_pylist() != []


def test_text_stays_text_in_excel(db, monkeypatch):
    copy(db, "'t.xlsx'", "'=1+1' AS [=A2], t.note, t.x, t.day")
    book = openpyxl.load_workbook("t.xlsx")
    kinds = ["".join(cell.data_type for cell in row) for row in book.active.rows]
    assert kinds[:3] == ["ssss", "ssnd", "ssns"]
    assert [cell.value for cell in book.active["A"]] == ["=A2", "=1+1", "=1+1", "=1+1"]
    book.active["F1"] = "=1+1"
    book.save("t.xlsx")
    with pytest.raises(NotSupportedError, match="formula results"):
        copy(db, "'t.xlsx' WITH APPEND")
    with pytest.raises(DataError, match="32,767 characters"):
        copy(db, "'u.xlsx'", f"'{'a' * 32_768}' AS a")
    monkeypatch.setattr(sheets, "MOST_SHEET_ROWS", 3)
    with pytest.raises(DataError, match="at most 3 rows"):
        copy(db, "'u.xlsx'")


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("'t.txt'", "how to write t.txt"),
        ("'t.xlsx.gz'", "how to write"),
        ("'absent/t.csv'", "cannot write .*No such file"),
        ("t", "TO source.table"),
        ("Here.t", "TO 't.csv'"),
        ("Memory.t", "would be gone"),
    ],
)
def test_a_bad_target_is_explained(db, target, message):
    db.add_source("Here", ".")
    db.add_source("Memory", "sqlite://")
    with pytest.raises(dmxlite.Error, match=message):
        copy(db, target)


def test_the_catalog_can_change_while_a_copy_runs(db, monkeypatch, tmp_path):
    def slow(*arguments):
        pool.submit(db.execute, "DROP MINING MODEL M").result(timeout=20)
        return sliced(*arguments)

    sliced = copying.sliced
    monkeypatch.setattr(copying, "sliced", slow)
    with ThreadPoolExecutor(1) as pool:
        copy(db, "'t.csv'", "B")
    assert len((tmp_path / "t.csv").read_text().splitlines()) == 4


@pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)
def test_a_table_is_refused_appended_to_or_overwritten(db, database):
    db.add_source("Shop", database.url)
    table, quoted = 'Shop.[My "t"; 5%]', '"My ""t""; 5%"'
    copy(db, table)
    with pytest.raises(OperationalError, match="already exists"):
        copy(db, table.lower())
    copy(db, f"{table} WITH APPEND", "t.note AS NOTE, t.id", FRAME[:1])
    rows = database.run(f"SELECT id, note, x, paid FROM {quoted}")
    assert rows == [(*row[:3], row[4]) for row in ROWS] + [(*ROWS[0][:2], None, None)]
    days = query(database.url, f"SELECT day FROM {quoted} LIMIT 1", DataType.DATE)
    assert pd.Timestamp(tuples(days)[0][0]) == ROWS[0][3]
    with pytest.raises(BindError, match=r"the query has \[other\]"):
        copy(db, f"{table} WITH APPEND", "t.id AS other")
    source = f"OPENQUERY(Shop, 'SELECT * FROM {quoted} WHERE id = 3')"
    select = (
        f"SELECT t.id + 1 AS [a%:b], '' AS e FROM M PREDICTION JOIN {source} AS t ON M.A = t.note"
    )
    db.execute(f"COPY ({select}) TO {table} WITH OVERWRITE")
    assert database.run(f"SELECT * FROM {quoted}") == [(4, "")]


@pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)
def test_a_failure_leaves_the_database_as_it_was(db, database):
    db.add_source("Shop", database.url)
    database.run("CREATE TABLE t (id bigint CHECK (id <> 3))", "INSERT INTO t VALUES (7)")
    copy_failing_late(db, "Shop.t WITH OVERWRITE")
    with pytest.raises(DataError, match=r"(?i)check constraint"):
        copy(db, "Shop.t WITH APPEND", "t.id")
    # Both databases refuse so many columns, but only after the old table has been dropped.
    with pytest.raises(dmxlite.Error, match="columns"):
        copy(db, "Shop.t WITH OVERWRITE", ", ".join(["t.id"] * 2001), FRAME[:0])
    assert database.run("SELECT * FROM t") == [(7,)]


def test_a_table_may_be_in_a_schema_and_a_sqlite_file_may_be_new(db, postgres, tmp_path):
    db.add_source("Shop", postgres.url)
    db.add_source("New", "sqlite:///new.db")
    copy(db, "Shop.[Public].t", "t.x")
    copy(db, "New.t", "t.x")
    expected = [row[2:3] for row in ROWS]
    assert postgres.run("SELECT * FROM t") == expected
    assert tuples(query("sqlite:///new.db", "SELECT * FROM t")) == expected


def test_times_go_into_a_zoned_column_as_utc_whatever_the_server_prefers(db, postgres):
    url = f"{postgres.url}?options=-cTimeZone%3DAsia/Tokyo+-cDateStyle%3DGerman"
    db.add_source("Shop", url)
    postgres.run("CREATE TABLE t (day timestamptz)")
    copy(db, "Shop.t WITH APPEND", "t.day", FRAME[:1])
    assert tuples(query(url, "SELECT day FROM t")) == [(ROWS[0][3],)]
