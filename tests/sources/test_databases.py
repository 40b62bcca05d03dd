import sys
import traceback
from datetime import datetime
from pathlib import Path
from threading import Timer

import pytest

import dmxlite
from dmxlite.cases.schema import DataType
from dmxlite.errors import DataError, NotSupportedError, OperationalError, ProgrammingError
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.databases import fetching, postgresql
from dmxlite.sources.databases.connecting import Server
from dmxlite.sources.databases.readonly import checked_query
from dmxlite.sources.locations import open_location
from tests.sources.helpers import query, read, tuples
from tests.sources.postgres import PASSWORD

STRUCTURE = "CREATE MINING STRUCTURE S (Id LONG KEY, Town TEXT DISCRETE)"


def loaded(url, sql, *columns, **options):
    """The cases of a structure with these columns, in the order of their keys."""
    db, names = dmxlite.connect(), [f"C{number}" for number in range(len(columns))]
    db.add_source("Shop", url, **options)
    db.execute(f"CREATE MINING STRUCTURE S ({', '.join(map('{} {}'.format, names, columns))})")
    load = f"INSERT INTO MINING STRUCTURE S ({', '.join(names)}) OPENQUERY(Shop, @sql)"
    db.execute(load, {"sql": sql})
    return db.execute("SELECT * FROM MINING STRUCTURE S.CASES ORDER BY C0").fetchall()


@pytest.fixture(params=["tiny batches", "usual batches"])
def batch_sizes(request, monkeypatch):
    if request.param == "tiny batches":
        monkeypatch.setattr("dmxlite.sources.databases.rows.BATCH_ROWS", 1)
        monkeypatch.setattr(postgresql, "CHUNK_BYTES", 1)
        monkeypatch.setenv("DMXLITE_SPILL_MB", "0.000001")


@pytest.mark.parametrize("source", ["OPENQUERY(Shop, {})", "OPENROWSET('SQLOLEDB', @url, {})"])
def test_text_reaches_the_database_unchanged(database, source):
    database.run("CREATE TABLE t (id int, town text)", "INSERT INTO t VALUES (1, 'Ås'), (2, 'Bø')")
    sql = "SELECT id, town || ':x ?%s;' FROM t WHERE town LIKE 'Å%' -- :y\n; -- done"
    db = dmxlite.connect(sources={"Shop": database.url})
    db.execute(STRUCTURE)
    statement = f"INSERT INTO MINING STRUCTURE S (Id, Town) {source.format('@sql')}"
    db.execute(statement, {"sql": sql, "url": database.url})
    assert db.execute("SELECT * FROM MINING STRUCTURE S.CASES").fetchall() == [(1, "Ås:x ?%s;")]


def test_openrowset_takes_files_relative_to_the_script_and_explains_ole_db(tmp_path):
    (tmp_path / "t.csv").write_text("id,town\n1,007\n")
    db = dmxlite.connect()
    db.execute(STRUCTURE)
    load = "INSERT INTO MINING STRUCTURE S (Id, Town) OPENROWSET('', '{}', 'SELECT * FROM t')"
    with pytest.raises(NotSupportedError, match=r"(?s)OLE DB.*mssql://") as raised:
        db.execute(load.format("Server=.;Pwd={a;hunter2};Database=x"))
    assert "hunter2" not in str(raised.value)
    db.executescript(load.format("t.csv"), path=tmp_path / "a.dmx")
    assert db.execute("SELECT * FROM MINING STRUCTURE S.CASES").fetchall() == [(1, "007")]


def test_types_hold_when_the_first_batch_is_null(database, batch_sizes):
    database.run(
        "CREATE TABLE t (id int, n bigint, x float, s text)",
        "INSERT INTO t VALUES (1, NULL, NULL, NULL), (2, 9007199254740993, 0.1, '')",
    )
    rows = query(database.url, "SELECT * FROM t ORDER BY id")
    assert list(map(str, rows.schema.types)) == ["int64", "int64", "double", "string"]
    assert tuples(rows) == tuples(rows) == [(1, None, None, None), (2, 2**53 + 1, 0.1, "")]
    assert tuples(query(database.url, "SELECT s FROM t ORDER BY id")) == [(None,), ("",)]
    assert tuples(query(database.url, "SELECT id, id FROM t WHERE id > 2")) == []


def test_sqlite_mixtures_take_the_type_that_is_wanted(sqlite, batch_sizes):
    sqlite.run(
        "CREATE TABLE t (a, b, c)",
        "INSERT INTO t VALUES (1, 9007199254740993, 1), (2.5, 2.0, x'0f'), (3, '', 'many')",
    )
    assert tuples(query(sqlite.url, "SELECT * FROM t")) == [
        (1.0, "9007199254740993", "1"),
        (2.5, "2", "0f"),
        (3.0, "", "many"),
    ]
    assert loaded(sqlite.url, "SELECT b, a FROM t WHERE a < 3", "LONG KEY", "TEXT DISCRETE") == [
        (2, "2.5"),
        (2**53 + 1, "1"),
    ]
    with pytest.raises(DataError, match=r"column \[\w+\], row 2: '0f' is not a DOUBLE"):
        loaded(sqlite.url, "SELECT rowid, c FROM t", "LONG KEY", "DOUBLE CONTINUOUS")


@pytest.mark.parametrize("mark", ["", "/* T-SQL */"])
def test_text_becomes_numbers_and_dates_as_it_does_in_a_file(database, mark):
    database.run(
        "CREATE TABLE t (id int, price text, day text)",
        "INSERT INTO t VALUES (1, '$1,250.50', '03/04/2020'), (2, '?', '25/04/2020'), (3, '-', NULL)",
    )
    sql, columns = f"{mark} SELECT * FROM t", ("LONG KEY", "DOUBLE CONTINUOUS", "DATE CONTINUOUS")
    assert loaded(database.url, sql, *columns, missing="-") == [
        (1, 1250.5, datetime(2020, 4, 3)),
        (2, None, datetime(2020, 4, 25)),
        (3, None, None),
    ]
    with pytest.raises(DataError, match="MISSING"):
        loaded(database.url, sql, *columns)
    database.run("DELETE FROM t WHERE id > 1")
    with pytest.raises(DataError, match="DATE_ORDER"):
        loaded(database.url, sql, *columns)


def test_text_among_a_sqlite_columns_numbers_goes_by_the_same_rules(sqlite):
    sqlite.run("CREATE TABLE t (n real)", "INSERT INTO t VALUES (2.5), ('N/A'), (''), ('1,250.50')")
    cases = loaded(sqlite.url, "SELECT rowid, n FROM t", "LONG KEY", "DOUBLE CONTINUOUS")
    assert cases == [(1, 2.5), (2, None), (3, None), (4, 1250.5)]


def test_postgresql_money_is_a_number(postgres):
    sql = """SELECT 1250.5::money AS "a""b", (-3)::money AS m, NULL::money AS m, 'x' AS t -- end"""
    rows = query(postgres.url, sql)
    assert (rows.schema.names, tuples(rows)) == (['a"b', "m", "m", "t"], [(1250.5, -3, None, "x")])


def test_mariadb_gives_bits_times_and_zoned_times_as_they_are_meant(mariadb, batch_sizes):
    mariadb.run(
        "CREATE TABLE t (id int, b bit(1), z timestamp NULL, d date, s time(1))",
        "SET time_zone = '+09:00', sql_mode = ''",
        """INSERT INTO t VALUES (1, 1, '2020-01-31 09:00', '2020-01-31', '09:05'),
            (2, 0, NULL, '0000-00-00', '-25:00:00.5'), (3, NULL, NULL, NULL, NULL)""",
    )
    db, day = dmxlite.connect(sources={"Shop": mariadb.url}), datetime(2020, 1, 31)
    result = db.execute("SELECT * FROM OPENQUERY(Shop, 'SELECT b, z, d, s FROM t ORDER BY id')")
    assert result.fetchall() == [
        (True, day, day, "09:05:00"),
        (False, None, None, "-25:00:00.500000"),
        (None,) * 4,
    ]
    assert [column[1] for column in result.description] == ["BOOLEAN", "DATE", "DATE", "TEXT"]
    assert result.notices == ["1 zero date in column [d] read as missing"]
    assert tuples(query(mariadb.url, "SELECT MAX(b), MIN(b) FROM t")) == [(True, False)]


def test_a_package_that_cannot_load_is_not_called_missing(monkeypatch, tmp_path):
    failure = "ImportError('libodbc.so.2: cannot open shared object file', name='pyodbc')"
    (tmp_path / "pyodbc.py").write_text(f"raise {failure}")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "pyodbc", raising=False)
    with pytest.raises(NotSupportedError, match=r"installed but cannot be loaded: libodbc\.so\.2"):
        query("mssql+pyodbc:///shop?driver=x", "SELECT 1")


def test_postgresql_gives_the_same_through_copy_and_through_a_cursor(postgres, batch_sizes):
    sql = """SELECT * FROM (VALUES
        (NULL, NULL, NULL, NULL, NULL::numeric(20), NULL, NULL, NULL, NULL),
        (true, 0.1::real, 'NaN'::float8, 0.35::numeric(5, 2), 9007199254740993::numeric(20),
         date '2020-01-31', timestamp '2020-01-31 10:00:00.5', timestamptz '2020-01-31 10:00+05:30',
         E'a,"b"\\r\\n\\\\.'),
        (false, 1e30, 5e-324, 'NaN'::numeric(5, 2), (-1)::numeric(20), NULL, NULL, NULL, 'NULL')) AS t"""
    day = datetime(2020, 1, 31)
    times = (day, day.replace(hour=10, microsecond=500_000), day.replace(hour=4, minute=30))
    expected = [
        (None,) * 9,
        (True, 0.1, None, 0.35, 2**53 + 1, *times, 'a,"b"\r\n\\.'),
        (False, 1e30, 5e-324, None, -1, None, None, None, "NULL"),
    ]
    assert tuples(query(postgres.url, sql)) == expected
    assert tuples(fetching.fetched_rows(Server(postgres.url, Path()), sql, Monitor())) == expected
    decimals = query(postgres.url, "SELECT 1.10, 9007199254740993.0", DataType.TEXT, DataType.LONG)
    assert tuples(decimals) == [("1.10", 2**53 + 1)]
    assert tuples(query(postgres.url, "VALUES ('\ufeffa'), ('\\.')")) == [("\ufeffa",), ("\\.",)]
    with pytest.raises(DataError, match=r"column \[d\], row 1: 'infinity' is not a DATE"):
        read(query(postgres.url, "SELECT date 'infinity' AS d"))


def test_postgresql_streams_and_stops_when_the_reader_does(postgres, monkeypatch):
    monkeypatch.setattr(postgresql, "CHUNK_BYTES", 1000)
    batches = query(postgres.url, "SELECT generate_series(1, 10000000000)").batches(Monitor())
    assert next(batches).column(0)[0].as_py() == 1
    batches.close()
    active = "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'COPY%'"
    assert postgres.run(active) == [(0,)]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM t RETURNING a",
        "DROP TABLE t",
        "SELECT 1; COMMIT; DELETE FROM t; COMMIT",
        "WITH x AS (SELECT 1) DELETE FROM t RETURNING a",
        "WITH x AS (DELETE FROM t RETURNING a) SELECT * FROM x",
        "SELECT * INTO u FROM t",
        "VACUUM INTO 'copy.db'",
        "SELECT * FROM t INTO OUTFILE 'copy.db'",
        "PRAGMA user_version = 1",
        "",
    ],
)
def test_a_query_cannot_change_the_database(database, sql, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    database.run("CREATE TABLE t (a int)", "INSERT INTO t VALUES (1)")
    with pytest.raises((ProgrammingError, OperationalError)):
        read(query(database.url, sql))
    assert database.run("SELECT * FROM t") == [(1,)]
    assert not (tmp_path / "copy.db").exists()


def test_a_query_that_gives_no_rows_for_long_can_be_cancelled(database):
    monitor = Monitor()
    source = open_location(database.url, Path()).reporting_to(monitor)
    forever = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT max(n) FROM r"
    Timer(0.2, monitor.cancelled.set).start()
    with pytest.raises(OperationalError, match="was cancelled"):
        read(source.query(forever), monitor)


def test_a_function_cannot_change_the_database(postgres):
    postgres.run("CREATE SEQUENCE s")
    with pytest.raises(dmxlite.Error, match="read-only transaction"):
        read(query(postgres.url, "SELECT nextval('s')"))
    assert postgres.run("SELECT nextval('s')") == [(1,)]


def test_sql_server_may_run_a_script_that_does_not_commit():
    script = "PRINT 'commit' DECLARE @a int = 1; SELECT [commit], 'commit' FROM t PRINT 'commit'"
    assert checked_query(script, "mssql") == script


@pytest.mark.parametrize(
    "before", ["DELETE FROM t", "PRINT 'a'", "SELECT 1; FETCH c", "BEGIN PRINT 1", "BEGIN x; END"]
)
def test_sql_server_may_not_commit(before):
    with pytest.raises(ProgrammingError, match="cannot COMMIT"):
        checked_query(f"{before} COMMIT SELECT 1", "mssql")


def test_autocommit_in_a_url_leaves_the_query_in_its_transaction(postgres):
    url = f"{postgres.url}{'&' if '?' in postgres.url else '?'}autocommit=true"
    assert tuples(query(url, "SELECT current_setting('transaction_read_only')")) == [("on",)]


def test_a_sqlite_file_is_relative_to_the_script_and_is_never_created(sqlite, tmp_path):
    sqlite.run("CREATE TABLE t AS SELECT 7 AS a")
    assert tuples(open_location("sqlite:///shop 100%.db", tmp_path).query("SELECT a FROM t")) == [
        (7,)
    ]
    with pytest.raises(OperationalError, match=r"no SQLite database at .*other\.db"):
        open_location("sqlite:///other.db", tmp_path).query("SELECT 1")
    assert not (tmp_path / "other.db").exists()


@pytest.mark.parametrize(
    ("old", "new", "sql", "message"),
    [
        ("", "", "SELECT a FROM absent", '"absent" does not exist'),
        (PASSWORD, f"{PASSWORD}x", "SELECT 1", "authentication failed"),
        (PASSWORD, f"x@{PASSWORD}", "SELECT 1", "%40"),
        ("", "", f'SELECT "{PASSWORD}"', "does not exist"),
        ("127.0.0.1:", "127.0.0.1:port", "SELECT 1", "URL is not valid"),
        ("postgresql:", "postgersql:", "SELECT 1", "knows no database"),
    ],
)
def test_no_error_shows_the_password(postgres, old, new, sql, message):
    db = dmxlite.connect()
    db.execute(STRUCTURE)
    url = postgres.url.replace(old, new)
    statement = f"INSERT INTO MINING STRUCTURE S (Id) OPENROWSET('', '{url}', @sql)"
    with pytest.raises(dmxlite.Error, match=message) as raised:
        db.execute(statement, {"sql": sql})
    assert PASSWORD not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    ("package", "location", "extra"),
    [
        ("sqlalchemy", "sqlite://", "databases"),
        ("psycopg", "postgresql:///shop", "postgresql"),
        ("mssql_python", "mssql:///shop", "sqlserver"),
        ("pyodbc", "mssql:///shop?driver=x", "sqlserver"),
        ("pymysql", "mariadb:///shop", "mysql"),
        ("python_calamine", "book.xlsx", "excel"),
    ],
)
def test_a_missing_extra_gives_its_command(monkeypatch, tmp_path, package, location, extra):
    (tmp_path / "book.xlsx").touch()
    for name in list(sys.modules):
        if name.startswith(("dmxlite.sources.databases.", "dmxlite.sources.files.sheets")):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(NotSupportedError, match=rf'pip install "path/to/dmxlite\[{extra}\]"'):
        open_location(location, tmp_path).query("SELECT * FROM book")
