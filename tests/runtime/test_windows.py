"""What only Windows does with paths and open files."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pytest

import dmxlite

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="it is about Windows")

ROWS = "(SELECT * FROM @rows AS t)"
GIVEN = {"rows": pa.table({"Id": [1], "Kind": ["éł"]})}


@pytest.fixture(params=["drive", "long form", "share"])
def folder(request, tmp_path):
    """A folder whose name needs escaping in a URI, and is in no code page."""
    parent = {
        "drive": str(tmp_path),
        "long form": rf"\\?\{tmp_path}",
        "share": os.environ.get("DMXLITE_TEST_SHARE"),
    }[request.param]
    if not parent:
        pytest.skip(r"set DMXLITE_TEST_SHARE to a share that can be written, as \\host\share")
    with TemporaryDirectory(prefix="Łódź 名 #1 ", dir=parent) as name:
        yield Path(name)


def test_files_catalogs_and_exports_may_be_anywhere(folder):
    with dmxlite.connect(folder / "models") as db:
        db.executescript(
            rf"""COPY {ROWS} TO '{folder}\a.csv'; COPY {ROWS} TO '{folder}\b.parquet';
            COPY {ROWS} TO '{folder}\c.xlsx';
            CREATE DATA SOURCE Here FROM '{folder}';
            CREATE MINING STRUCTURE S (Id LONG KEY, Kind TEXT DISCRETE);
            INSERT INTO S (Id, Kind) OPENQUERY(Here, 'SELECT Id, Kind FROM a');
            EXPORT MINING STRUCTURE S TO '{folder}\s.abf';
            DROP MINING STRUCTURE S; IMPORT FROM '{folder}\s.abf'""",
            GIVEN,
        )
    with dmxlite.connect(folder / "models") as db:
        tables = [f"OPENQUERY(Here, 'SELECT * FROM {name}') AS t" for name in "abc"]
        for table in ["S.CASES", *tables]:
            assert db.execute(f"SELECT Kind FROM {table}").fetchall() == [("éł",)]


def test_a_sqlite_database_may_be_anywhere(folder):
    url = rf"sqlite:///{folder}\shop.db".replace("?", "%3F")
    with dmxlite.connect(sources={"Shop": url}) as db:
        db.execute(f"COPY {ROWS} TO Shop.kinds", GIVEN)
        rows = db.execute("SELECT * FROM OPENQUERY(Shop, 'SELECT Id FROM kinds') AS t")
        assert rows.fetchall() == [(1,)]
    assert (folder / "shop.db").is_file()


def test_a_file_that_another_program_has_open_is_left_as_it_was(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("old")
    with path.open(), dmxlite.connect() as db, pytest.raises(dmxlite.OperationalError) as caught:
        db.execute(f"COPY {ROWS} TO '{path}' WITH OVERWRITE", GIVEN)
    assert "may have the file open" in caught.value.hint
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
