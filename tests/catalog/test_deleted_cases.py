"""Cases that were deleted are in no file, even if the INSERT that loaded them wrote them out."""

import pytest

import dmxlite

CREATE = """
    CREATE DATA SOURCE Files FROM '.';
    CREATE MINING STRUCTURE S (Id TEXT KEY, Note TEXT DISCRETE, B LONG DISCRETE,
        Items TABLE (Item TEXT KEY));
    ALTER MINING STRUCTURE S ADD MINING MODEL M (Id, B PREDICT) USING Microsoft_Decision_Trees"""
INSERT = "INSERT INTO S (Id, Note, B) "
WRITTEN_OUT = [
    INSERT + "(SELECT 'secret1' AS i, 'secret' AS n, 1 AS b UNION SELECT 'secret2', 'x', 2)",
    INSERT + "OPENQUERY(Files, 'SELECT ''secret1'' AS i, ''secret'' AS n, 1 AS b')",
    INSERT + "OPENQUERY(Files, 'SELECT * FROM (VALUES (''k'', ''secret'', 1)) AS v (i, n, b)')",
    INSERT + "OPENQUERY(Files, 'SELECT * FROM t UNION ALL SELECT ''k'', ''secret'', 1')",
    INSERT + "OPENQUERY(Files, 'WITH v AS (SELECT 7 i, ''secret'' n, 1 b) SELECT * FROM v')",
    INSERT + "OPENQUERY(Files, 'SELECT k, s, b FROM (SELECT 2 k, ''secret'' s) v JOIN t ON b = k')",
    INSERT + "OPENROWSET('', 'sqlite://', 'WITH v AS (VALUES (7, ''secret'', 1)) SELECT * FROM v')",
    """INSERT INTO S (Id, B, Items (SKIP, Item)) SHAPE {OPENQUERY(Files, 'SELECT i, b FROM t')}
       APPEND ({SELECT 'k1' AS i, 'secret' AS item} RELATE i TO i) AS Items""",
]


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("i,n,b\nk1,x,1\nk2,y,2\n")
    db = dmxlite.connect("catalog")
    db.executescript(CREATE)
    return db


def holds_secret(folder):
    return any(b"secret" in path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("insert", WRITTEN_OUT)
@pytest.mark.parametrize("deleted", ["S", "S.CASES"])
def test_written_out_rows_go_with_the_cases(db, tmp_path, insert, deleted):
    db.execute(insert)
    db.execute("EXPORT MINING MODEL M TO 'model.dmb'")
    assert holds_secret(tmp_path / "catalog")
    dmxlite.connect("catalog").execute(f"DELETE FROM {deleted}")
    db.execute("EXPORT MINING STRUCTURE S TO 'structure.dmb' WITH DEPENDENCIES")
    assert not holds_secret(tmp_path)
    with pytest.raises(dmxlite.ProgrammingError, match="wrote its rows out"):
        db.execute("INSERT OR REPLACE INTO S")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT i, ''fixed'' AS n, b FROM t WHERE i IN (''k1'', ''k2'') AND b > (SELECT 0)",
        "WITH u AS (SELECT * FROM t) SELECT i, n, b + 1 AS b FROM u",
        "SELECT i, n, c FROM t CROSS APPLY (SELECT b * 2 AS c) AS doubled",
        "WITH p AS (SELECT 0 AS least) SELECT i, n, b FROM t CROSS JOIN p WHERE b > p.least",
        "SELECT i, n, b * p.rate AS b FROM t, (SELECT 2 AS rate) AS p",
    ],
)
def test_a_query_of_tables_can_be_run_again_after_a_delete(db, sql):
    db.execute(f"{INSERT} OPENQUERY(Files, '{sql}')")
    db.execute("DELETE FROM S")
    assert dmxlite.connect("catalog").execute("INSERT INTO S").rowcount == 2
