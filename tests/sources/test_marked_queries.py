"""A query that is marked as T-SQL, on databases that speak another SQL."""

import pytest

import dmxlite
from dmxlite.cases.schema import DataType
from tests.sources.helpers import query, tuples


def rows(database, sql, **options):
    db = dmxlite.connect(sources={"Shop": database.url}, **options)
    return db.execute("SELECT * FROM OPENQUERY(Shop, @q)", {"q": f" /* t-sql */ {sql}"}).fetchall()


def test_odd_names_of_tables_and_views_are_found_in_any_case(database):
    database.run(
        'CREATE TABLE "a ""b"" %" AS SELECT 41 AS "c]""%s"',
        "CREATE VIEW \"V\" AS SELECT CAST('x' AS char(1)) AS t",
    )
    sql = """SELECT [C]]"%S] / 2, t + 'y' FROM dbo.[A "B" %] CROSS JOIN v"""
    assert rows(database, sql) == rows(database, sql, access=dmxlite.Access()) == [(20, "xy")]
    with pytest.raises(dmxlite.ProgrammingError, match=r"no table \[W\]"):
        rows(database, "SELECT * FROM W")


def test_tables_of_one_name_in_two_schemas_stay_apart(postgres):
    postgres.run(
        "DROP SCHEMA IF EXISTS crm CASCADE",
        "CREATE SCHEMA crm",
        "CREATE TABLE t AS SELECT 1 AS n",
        "CREATE TABLE crm.t AS SELECT 2 AS n",
    )
    assert rows(postgres, "SELECT a.n, b.n FROM dbo.T a, Shop.CRM.T b") == [(1, 2)]


def test_the_mark_gives_a_confined_connection_nothing_more(postgres):
    for sql in "SELECT * FROM information_schema.tables", "SELECT current_setting('port')":
        with pytest.raises(dmxlite.AccessError):
            rows(postgres, sql, access=dmxlite.Access())


def test_a_missing_sqlite_file_is_not_created(sqlite, tmp_path):
    sqlite.url = f"sqlite:///{tmp_path / 'absent.db'}"
    with pytest.raises(dmxlite.OperationalError, match="no SQLite database"):
        rows(sqlite, "SELECT * FROM t")
    assert not (tmp_path / "absent.db").exists()


DECLARED = {
    "sqlite": ("datetime", "bit", "1", "0"),
    "postgresql": ("timestamp", "boolean", "true", "false"),
    "mariadb": ("datetime", "bit(1)", "1", "0"),
}


@pytest.mark.parametrize("options", [{}, {"access": dmxlite.Access()}], ids=["free", "confined"])
def test_declared_types_count(database, options):
    moment, bit, yes, no = DECLARED[database.url.partition(":")[0]]
    database.run(
        f"""CREATE TABLE t (id int, seen {moment}, born date, opens time, price decimal(10, 2),
            big numeric(30, 0), sex char(5), paid {bit}, weight float, blank int)""",
        f"""INSERT INTO t VALUES
            (1, '2020-02-29 00:00:00', '1990-01-31', '09:30:00', 7, 1, 'M', {yes}, 7, NULL),
            (2, '2020-02-29T10:30:00', '1985-12-01', '13:00:00', 0.1, 9007199254740993, 'F', {no}, 0.1, NULL)""",
        "CREATE VIEW v AS SELECT * FROM t",
    )
    for table in "t", "v":
        conditions = [
            ("seen = '2020-02-29'", 1),
            ("seen > '20200229'", 2),
            ("born < '1/1/1990'", 2),
            ("opens < '9:45'", 1),
            ("price * 3 = 0.3", 2),
            ("sex = 'M'", 1),
            ("paid = 'false'", 2),
            ("weight = 0.1", 2),
        ]
        chosen = ", ".join(f"SUM(IIF({condition}, id, 0))" for condition, _ in conditions)
        expected = tuple(key for _, key in conditions)
        assert rows(database, f"SELECT {chosen} FROM {table}", **options) == [expected]
    items = """price / 2, big / 2, weight / 2, id / 2, ISNULL(blank, 7) / 2, DATEPART(dw, seen),
        CAST(price AS varchar(9)), CAST(born AS varchar(10))"""
    assert rows(database, f"SELECT {items} FROM t WHERE id = 1", **options) == [
        (3.5, 0.5, 3.5, 0, 3, 7, "7.00", "1990-01-31")
    ]
    assert rows(database, "SELECT big, price, opens FROM t ORDER BY id", **options) == [
        (1, 7, "09:30:00"),
        (2**53 + 1, 0.1, "13:00:00"),
    ]


def test_sqlite_values_that_break_their_declaration_lose_nothing(sqlite):
    sqlite.run(
        "CREATE TABLE t (n int, x decimal(4, 1), zip int, gaps money, day date, epoch datetime)",
        """INSERT INTO t VALUES (1, 1.25, 12, '', '2020-01-31 10:30', 1580466600),
            (2.5, 12345, 'N1 9GU', '$1,250.50', NULL, NULL)""",
    )
    assert rows(sqlite, "SELECT n / 2, x, zip, gaps * 2, DATEPART(hour, day), epoch FROM t") == [
        (0.5, 1.25, "12", None, 10, 1580466600),
        (1.25, 12345, "N1 9GU", 2501, None, None),
    ]


def test_sqlite_text_that_is_declared_as_dates_is_read_as_in_a_file(sqlite):
    sqlite.run("CREATE TABLE t (day date)", "INSERT INTO t VALUES ('03/04/2020'), ('01/11/2021')")
    text = "SELECT * FROM OPENQUERY(Shop, '/* T-SQL */ SELECT MONTH(day) FROM t')"
    db = dmxlite.connect(sources={"Shop": sqlite.url})
    with pytest.raises(dmxlite.DataError, match="DATE_ORDER"):
        db.execute(text).fetchall()
    db.add_source("Shop", sqlite.url, date_order="DMY")
    assert db.execute(text).fetchall() == [(4,), (11,)]
    sqlite.run("INSERT INTO t VALUES ('soon')")
    with pytest.raises(dmxlite.DataError, match=r"\[day\], row 3: 'soon'"):
        db.execute(text).fetchall()


def test_postgresqls_foreign_tables_domains_and_own_types_are_read(postgres):
    postgres.run(
        "CREATE EXTENSION file_fdw",
        "CREATE SERVER files FOREIGN DATA WRAPPER file_fdw",
        "CREATE FOREIGN TABLE f (n numeric(5, 0)) SERVER files OPTIONS (filename 'PG_VERSION')",
        "CREATE DOMAIN amount AS numeric(9, 0)",
        "CREATE TABLE t (a amount, m money, x numeric(5, 1), free numeric, p point, l int[], b bit)",
        "INSERT INTO t VALUES (1, 2.5, 'NaN', 1, '(1,2)', '{1}', '1')",
    )
    assert rows(postgres, "SELECT n / (2 * n) FROM f") == [(0.5,)]
    assert rows(postgres, "SELECT a / 2, m * 2, x, free / 2, p, l, b FROM t") == [
        (0.5, 5, None, 0.5, "(1,2)", "{1}", True)
    ]


@pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)
def test_a_key_of_no_declared_size_keeps_its_digits(database):
    database.run("CREATE TABLE t (id numeric)", "INSERT INTO t VALUES (9007199254740993)")
    keys = query(database.url, "/* T-SQL */ SELECT id FROM t", DataType.LONG)
    assert tuples(keys) == [(2**53 + 1,)]
