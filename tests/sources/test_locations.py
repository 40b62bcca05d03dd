import subprocess
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dmxlite.errors import BindError, InterfaceError, NotSupportedError, OperationalError
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.files.decoding import read_text
from dmxlite.sources.locations import open_location
from tests.sources.helpers import query, read, tuples


@pytest.mark.parametrize(
    ("file", "compression"),
    [
        ("vT.csv", None),
        ("vT.TSV", None),
        ("vT.CSV.GZ", "gzip"),
        ("vT.tsv.bz2", "bz2"),
        ("vT.csv.zst", "zstd"),
        ("vT.csv.lz4", "lz4"),
    ],
)
def test_a_file_is_a_table_named_by_its_stem(tmp_path, file, compression):
    with pa.output_stream(tmp_path / file, compression) as stream:
        stream.write(b"a\n1\n")
    for location in (tmp_path, tmp_path / file):
        assert tuples(query(location, "SELECT a FROM VT")) == [(1,)]


def test_only_the_tables_named_matter(tmp_path):
    for file in ("good.csv", "good.md", "twice.csv", "Twice.tsv", "bad.csv.gz", "worse.parquet"):
        (tmp_path / file).write_text("a\n1\n")
    (tmp_path / "book.accdb").touch()
    assert tuples(query(tmp_path, "SELECT a FROM good")) == [(1,)]
    for table, error, text in [
        ("twice", BindError, r"could be .*\.[ct]sv or .*\.[ct]sv"),
        ("bad", OperationalError, r"cannot read .*bad\.csv\.gz"),
        ("worse", OperationalError, r"cannot read .*worse\.parquet as Parquet"),
        ("book", NotSupportedError, r"cannot read book\.accdb as a table"),
    ]:
        with pytest.raises(error, match=text):
            query(tmp_path, f"SELECT a FROM {table}")


def test_variables_are_read_at_each_use_and_paths_start_at_the_base(tmp_path, monkeypatch):
    source = open_location("${SHOP_YEAR}/data", tmp_path)
    with pytest.raises(OperationalError, match="SHOP_YEAR, which is not set"):
        source.query("SELECT a FROM t")
    for year in (2020, 2021):
        (tmp_path / str(year) / "data").mkdir(parents=True)
        (tmp_path / str(year) / "data" / "t.csv").write_text(f"a\n{year}\n")
        monkeypatch.setenv("SHOP_YEAR", str(year))
        assert tuples(source.query("SELECT a FROM t")) == [(year,)]


@pytest.mark.parametrize(
    ("location", "error"),
    [
        ("nosuchbase://ann:hunter2@/shop", NotSupportedError),
        ("Provider=SQLNCLI;Password=hunter2", NotSupportedError),
        ("${SHOP}", OperationalError),
        ("nowhere", OperationalError),
    ],
)
def test_a_bad_location_fails_at_use_and_shows_no_password(tmp_path, monkeypatch, location, error):
    monkeypatch.setenv("SHOP", "hunter2")
    source = open_location(location, tmp_path)
    with pytest.raises(error) as raised:
        source.query("SELECT a FROM t")
    assert "hunter2" not in str(raised.value)


def test_named_frames_are_read_at_each_query():
    frame = pd.DataFrame({"a": [1]})
    source = open_location({"Mine": frame, "wrong": [1]}, Path())
    frame["b"] = 2
    assert tuples(source.query("SELECT * FROM mine")) == [(1, 2)]
    with pytest.raises(InterfaceError, match="cannot read rows from a list"):
        source.query("SELECT * FROM wrong")


@pytest.mark.parametrize("where", ["", "WHERE n >= 0"])
def test_parquet_streams(tmp_path, where):
    file = tmp_path / "t.parquet"
    pq.write_table(pa.table({"n": range(400_000)}), file, row_group_size=50_000)
    rows = query(file, f"SELECT n FROM t {where}")
    assert read(rows)["n"].to_pylist() == list(range(400_000))
    # With its last rows damaged, the first still arrive.
    start = pq.read_metadata(file).row_group(7).column(0).dictionary_page_offset
    with file.open("r+b") as stream:
        stream.seek(start)
        stream.write(b"\xff" * 100)
    batches = rows.batches(Monitor())
    assert next(batches)["n"][0].as_py() == 0
    with pytest.raises(OperationalError, match=r"^error: cannot read .*t\.parquet"):
        list(batches)


def test_parquet_from_pandas_has_nested_tables_and_no_unnamed_index(tmp_path):
    pd.DataFrame({"items": [["tea"], []]}, index=["x", "y"]).to_parquet(tmp_path / "t.parquet")
    assert tuples(query(tmp_path, "SELECT * FROM t")) == [([{"items": "tea"}],), ([],)]


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_unicode_text_is_read_as_written(tmp_path_factory, text):
    file = tmp_path_factory.getbasetemp() / "script.dmx"
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        file.write_bytes(text.encode(encoding))
        assert read_text(file) == text


def test_read_text(tmp_path):
    file = tmp_path / "a.dmx"
    with pytest.raises(OperationalError, match=r"cannot read .*a\.dmx"):
        read_text(file)
    file.write_bytes("SELECT 'ÀÉ€'".encode("cp1252"))
    assert read_text(file) == "SELECT 'ÀÉ€'"
    for binary in (b"\x81\x8d\x90", b"\x7fELF\x02\x01\x00\x00", "SELECT".encode("utf-16-le")):
        file.write_bytes(binary)
        with pytest.raises(OperationalError, match="not a text file"):
            read_text(file)


def test_heavy_imports_wait_until_they_are_needed(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,x\n")
    program = """
import sys, pathlib
from dmxlite.sources.locations import open_location
from dmxlite.sources.shape import shape
source = open_location(sys.argv[1], pathlib.Path())
assert not {"pandas", "sqlglot", "duckdb", "numba"} & set(sys.modules)
source.query("SELECT a, b FROM dbo.t ORDER BY a")
assert not {"duckdb", "numba"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program, str(tmp_path)], check=True)
