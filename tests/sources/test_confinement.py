"""Without external access, source SQL reads the source's tables and nothing else."""

import socket

import pyarrow as pa
import pytest

import dmxlite
from dmxlite import Access, AccessError
from dmxlite.sources.databases.confinement import confined_query

PEOPLE = pa.table({"id": [1, 2, 3], "town": ["Leek", "Ely", "Leek"], "age": [30, 41, 52]})
ORDINARY = [
    "SELECT * FROM people ORDER BY id;",
    "SELECT SUM(age * 1e-2) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) AS s FROM people",
    "SELECT UPPER(town) AS t, COUNT(*) AS n FROM people GROUP BY UPPER(town) ORDER BY (1) -- towns",
    "SELECT id, CASE WHEN (age > 40) THEN 'it''s' ELSE 'no' END AS c FROM people ORDER BY id",
    "WITH c(n) AS (SELECT age / 2 FROM people) SELECT CAST(n AS VARCHAR(9)) AS n FROM c ORDER BY 1",
    "SELECT a.id, RANK() OVER (ORDER BY a.age) AS r FROM people a JOIN people b ON (a.id = b.id) "
    "WHERE a.id IN (SELECT id FROM people WHERE COALESCE(town, '') LIKE 'L%') ORDER BY 1",
]


def select(location, sql, **options):
    db = dmxlite.connect(sources={"Shop": location}, **options)
    return db.execute("SELECT * FROM OPENQUERY(Shop, @sql)", {"sql": sql}).to_arrow()


def confined(location, sql):
    return select(location, sql, access=Access(write=True))


@pytest.fixture
def shop(database):
    database.run(
        "CREATE TABLE people (id INT, town TEXT, age INT)",
        "INSERT INTO people VALUES (1, 'Leek', 30), (2, 'Ely', 41), (3, 'Leek', 52)",
    )
    return database


def test_ordinary_queries_give_what_they_give_unconfined(shop):
    for location in shop.url, {"people": PEOPLE}:
        for sql in ORDINARY:
            assert confined(location, sql) == select(location, sql), sql


def test_a_database_is_never_written(shop):
    db = dmxlite.connect(sources={"Shop": shop.url}, access=Access(write=True))
    with pytest.raises(AccessError, match="write to a data source"):
        db.execute("COPY (SELECT * FROM $SYSTEM.DBSCHEMA_TABLES) TO Shop.people WITH OVERWRITE")
    for sql in (
        "DELETE FROM people RETURNING id",
        "WITH gone AS (DELETE FROM people RETURNING id) SELECT * FROM gone",
        "SELECT * INTO copied FROM people",
        "SELECT 1; DROP TABLE people",
    ):
        with pytest.raises(AccessError):
            confined(shop.url, sql)
    assert shop.run("SELECT COUNT(*) FROM people") == [(3,)]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT pg_read_file('PG_VERSION')",
        "SELECT pg_catalog.\"pg_read_file\" /**/ ('PG_VERSION')",
        "SELECT ('PG_VERSION'::text).pg_read_file",
        "SELECT t.pg_read_file FROM upper('pg_version') AS t",
        "SELECT * FROM pg_ls_dir('.')",
        "SELECT current_setting('data_directory')",
        "SELECT setting FROM pg_settings",
    ],
)
def test_postgresql_would_show_its_files_but_is_not_asked(postgres_url, sql):
    assert len(select(postgres_url, sql))
    with pytest.raises(AccessError):
        confined(postgres_url, sql)


def test_sqlite_would_show_its_path_but_is_not_asked(sqlite):
    sql = "SELECT file FROM pragma_database_list"
    assert "shop" in str(select(sqlite.url, sql)[0][0])
    with pytest.raises(AccessError, match="pragma_database_list"):
        confined(sqlite.url, sql)


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("tsql", "EXEC refresh"),
        ("tsql", "SELECT 1 AS a EXEC refresh"),
        ("tsql", "SELECT * FROM OPENROWSET(BULK 'notes.txt', SINGLE_CLOB) AS t"),
        ("tsql", "SELECT * FROM OPENQUERY(linked, 'SELECT 1')"),
        ("tsql", "SELECT * FROM linked.shop.dbo.people"),
        ("tsql", "SELECT * FROM payroll.dbo.people"),
        ("tsql", "SELECT * FROM [sys].database_files"),
        ("tsql", "SELECT * FROM sysfiles"),
        ("tsql", "SELECT * FROM ##others"),
        ("tsql", "SELECT dbo.len(town) FROM people"),
        ("tsql", "SELECT NEXT VALUE FOR numbers"),
        ("tsql", "SELECT @@SERVERNAME"),
        ("mysql", "SELECT LOAD_FILE('notes.txt')"),
        ("mysql", "SELECT * FROM people INTO OUTFILE 'people.txt'"),
        ("mysql", "SELECT @@datadir"),
        ("mysql", "SELECT * FROM payroll.people"),
        ("sqlite", "SELECT load_extension('more')"),
        ("sqlite", "SELECT 1 IN pragma_compile_options"),
        ("sqlite", "ATTACH 'other.db' AS other"),
        ("postgres", "SELECT 'a\\' AS a"),
        ("postgres", 'SELECT EXTRACT("day FROM now()), version(), EXTRACT(day" FROM now())'),
    ],
)
def test_what_leaves_the_database_is_refused(dialect, sql):
    with pytest.raises(AccessError):
        confined_query(sql, dialect, "shop")


def test_what_is_sent_is_what_was_checked():
    sql = "SELECT TOP (2) ISNULL(age, 0) AS age FROM [Shop].[dbo].[people] WITH (NOLOCK)"
    assert "[Shop].[dbo].[people]" in confined_query(sql, "tsql", "shop")
    assert confined_query("SELECT 1 /*! , SLEEP(1) */", "mysql", "shop") == "SELECT 1"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM read_csv('{file}')",
        "SELECT * FROM '{file}'",
        "SELECT * FROM [{file}]",
        'SELECT * FROM "../private.csv"',
        "SELECT * FROM [../private]",
        "SELECT * FROM duckdb_settings()",
        "SELECT * FROM pg_settings",
        "SELECT CAST(id AS [uinteger), version(), CAST(1 AS int]) AS d FROM people",
        "SELECT DATEADD([day, version() --], 1, GETDATE()) AS d FROM people",
        "SELECT current_setting('secret_directory') AS s FROM people",
        "SELECT (SELECT content FROM read_text('{file}')) AS s FROM people",
    ],
)
def test_a_folders_query_reads_only_its_tables(tmp_path, sql):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "people.csv").write_text("id\n1\n")
    (file := tmp_path / "private.csv").write_text("id\n2\n")
    with pytest.raises((AccessError, dmxlite.ProgrammingError)):
        confined(tmp_path / "shop", sql.format(file=file))


def test_an_unreachable_database_is_not_located(caplog):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))  # Ours, and never listening.
        with pytest.raises(dmxlite.OperationalError) as caught:
            confined(f"postgresql://ann@127.0.0.1:{unused.getsockname()[1]}/shop", "SELECT 1")
    assert caught.value.message == "cannot open the data source"
    assert "127.0.0.1" in caplog.text
