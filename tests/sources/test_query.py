import signal
import sqlite3
import threading
from datetime import date, datetime

import pandas as pd
import pyarrow as pa
import pytest

from dmxlite.cases.schema import DataType
from dmxlite.errors import (
    BindError,
    DataError,
    NotSupportedError,
    OperationalError,
    ProgrammingError,
)
from dmxlite.runtime.monitor import Monitor
from dmxlite.sources.tsql import duck
from tests.shell.command import dmxlite
from tests.sources.helpers import query, read, tuples

TEXT, LONG, DOUBLE = DataType.TEXT, DataType.LONG, DataType.DOUBLE

PEOPLE = """\
Id,Name,Region,Age,Zip,Version,Joined
1,ann,Europe,41,01234,1.10,2020-01-31
2,Bob,EUROPE,9,00501,1.1,2021-06-01
3,cy,Pacific,NA,99999,2.0,2019-12-25
4,Di,,35,10001,10.5,
"""
ORDERS = "Person,Item,Area\n1,tea,europe\n1,Jam,PACIFIC\n3,TEA,mars\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    (folder / "People.csv").write_text(PEOPLE)
    (folder / "Orders.csv").write_text(ORDERS)
    return folder


@pytest.fixture(scope="module", params=["csv", "parquet", "frames"])
def shop(request, folder, tmp_path_factory):
    if request.param == "csv":
        return folder
    types = {"Zip": str, "Age": "Int64", "Region": "category"}
    frames = {
        "People": pd.read_csv(folder / "People.csv", dtype=types, parse_dates=["Joined"]),
        "Orders": pd.read_csv(folder / "Orders.csv"),
    }
    if request.param == "frames":
        return frames
    other = tmp_path_factory.mktemp("parquet")
    for name, frame in frames.items():
        frame.to_parquet(other / f"{name}.parquet")
    return other


def first_column(source, sql, *types):
    return [row[0] for row in tuples(query(source, sql, *types))]


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        ("age > 30", [1, 4]),
        ("Age > '35.5'", [1]),
        ("Age IS NULL", [3]),
        ("Region = 'europe'", [1, 2]),
        ("Region <> N'europe'", [3]),
        ("Region IN ('PACIFIC', 'x')", [3]),
        ("Region IN (SELECT Area FROM Orders WHERE Item = 'JAM')", [3]),
        ("EXISTS (SELECT * FROM Orders o WHERE o.Person = People.Id)", [1, 3]),
        ("Name BETWEEN 'B' AND 'CZ'", [2, 3]),
        ("Region LIKE 'eu%'", [1, 2]),
        ("Region NOT LIKE 'eu%'", [3]),
        ("Name LIKE '[a-b]__'", [1, 2]),
        ("Name NOT LIKE '[^a-b]%'", [1, 2]),
        ("Name + '%' LIKE 'ANN!%' ESCAPE '!'", [1]),
        ("Age LIKE '4%'", [1]),
        ("Zip > 2000", [3, 4]),
        ("Zip = '01234'", [1]),
        ("Joined >= '20200131'", [1, 2]),
        ("Joined BETWEEN '1/31/2020' AND '2020-12-31'", [1]),
        ("YEAR(Joined) = 2019", [3]),
    ],
)
def test_conditions(shop, condition, ids):
    assert first_column(shop, f"SELECT Id FROM People WHERE {condition} ORDER BY Id") == ids


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("41/2", 20),
        ("-Age/2", -20),
        ("Age/2.0", 20.5),
        ("Age * 3 / 2 * 2", 122),
        ("100 / (Age - 38) / 2", 16),
        ("CAST(Age AS float)/3", 41 / 3),
        ("Age % 2", 1),
        ("Name + ' of ' + Region", "ann of Europe"),
        ("UPPER(Name) + LEFT(Region, 1) + RTRIM(Zip)", "ANNE01234"),
        ("LEFT(Name, 1) + RIGHT(Region, 1)", "ae"),
        ("ISNULL(Name, '') + CONVERT(varchar(9), Age)", "ann41"),
        (
            "CASE WHEN Age > 1 THEN 'a' END + (SELECT MAX(Item) FROM Orders WHERE Person = 3)",
            "aTEA",
        ),
        ("DATENAME(month, Joined) + CONVERT(varchar, Joined, 112)", "January20200131"),
        ("CONVERT(varchar(7), Joined, 120) + CAST(Region AS char(2))", "2020-01Eu"),
        ("CONVERT(date, Joined, 103)", date(2020, 1, 31)),
        ("TRY_CONVERT(int, Name)", None),
        ("Name + NULL", None),
        ("Zip + 1", 1235),
        ("'1' + '2'", "12"),
        ("CAST(2.7 AS int)", 2),
        ("CONVERT(int, Version + 0.8)", 1),
        ("CAST(Age AS bit)", True),
        ("CAST(Version AS money) * 10", 11),
        ("SUBSTRING(Age, 2, 1)", "1"),
        ("REPLACE(Region, 'e', '\\1')", "\\1urop\\1"),
        ("CHARINDEX('ROPE', Region)", 3),
        ("LEN(Name + '  ') + LEN(Age)", 5),
        ("CAST(FLOOR(Age / 10) * 10 AS varchar) + 's'", "40s"),
        ("CEILING(Age) / 2", 20),
        ("FLOOR(Age / 2.0) / 8", 2.5),
        ("DATENAME(qq, Joined) + DATENAME(weekday, Joined) + DATENAME(hour, Joined)", "1Friday0"),
        ("DATENAME(day, Joined + 1) + DATENAME(mm, '2020-03-01')", "1March"),
        ("DATEPART(ms, CAST('2020-01-01 00:00:07.123' AS datetime))", 123),
        ("DATEADD(month, DATEDIFF(month, 0, Joined), 0)", datetime(2020, 1, 1)),
        ("DATEADD(month, DATEDIFF(month, 0, Joined), -1)", datetime(2019, 12, 31)),
        ("DATEPART(year, '1/2/2021') + DATEPART(day, DATEADD(day, 1, '2021-01-01'))", 2023),
        ("Joined + 1", datetime(2020, 2, 1)),
        ("DATEDIFF(yy, Joined, '2022-01-01')", 2),
        ("CAST('1/2/2020' AS datetime)", datetime(2020, 1, 2)),
    ],
)
def test_expressions(folder, expression, value):
    assert first_column(folder, f"SELECT {expression} FROM People WHERE Id = 1") == [value]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT [id] FROM [Shop].[dbo].[people] WITH (NOLOCK);", [1, 2, 3, 4]),
        ("SELECT dbo.People.Id FROM server.db.dbo.People -- all", [1, 2, 3, 4]),
        ("SELECT TOP 2 Id FROM db..People ORDER BY Age DESC", [1, 4]),
        ("SELECT TOP 30 PERCENT Id AS n FROM People ORDER BY n DESC", [4, 3]),
        ("SELECT TOP (1) WITH TIES Person FROM Orders ORDER BY Person", [1, 1]),
        ("SELECT Id FROM People JOIN Orders ON Region = Area ORDER BY 1", [1, 2, 3]),
        ("SELECT COUNT(*) FROM People a, People b WHERE a.Region = b.Region", [5]),
        ("SELECT COUNT(*) FROM People", [4]),
        ("SELECT COUNT(DISTINCT Item) FROM Orders", [2]),
        ("SELECT SUM(Person) FROM Orders GROUP BY Item ORDER BY Item", [1, 4]),
        (
            "SELECT Id FROM People UNION SELECT Person + 4 FROM Orders ORDER BY Id",
            [1, 2, 3, 4, 5, 7],
        ),
        ("SELECT Id FROM People EXCEPT SELECT Person FROM Orders ORDER BY 1", [2, 4]),
        ("WITH old (n) AS (SELECT Id FROM People WHERE Age > 40) SELECT * FROM OLD", [1]),
        ("WITH People AS (SELECT * FROM People WHERE Id > 3) SELECT Id FROM People", [4]),
        ("WITH People AS (SELECT 9 AS Id) SELECT MAX(Id) FROM dbo.People", [4]),
        (
            "WITH n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT i FROM n",
            [1, 2, 3],
        ),
        ("SELECT a + b FROM (SELECT Name a, Zip b FROM People WHERE Id = 1) t", ["ann01234"]),
        ("SELECT x.n FROM People CROSS APPLY (SELECT Id * 2 AS n) x ORDER BY 1", [2, 4, 6, 8]),
        ("SELECT n FROM (VALUES (1), (2)) AS v (n)", [1, 2]),
        ("(SELECT Id FROM People WHERE Id < 0)", []),
    ],
)
def test_queries(shop, sql, expected):
    assert first_column(shop, sql) == expected


@pytest.mark.parametrize("where", ["", "WHERE 1 = 1"], ids=["plain", "computed"])
class TestPlainAndComputedAgree:
    @pytest.mark.parametrize(
        ("order", "ids"),
        [
            ("Age", [3, 2, 4, 1]),
            ("Age DESC", [1, 4, 2, 3]),
            ("People.Name DESC", [4, 3, 2, 1]),
            ("Name", [4, 3, 1, 2]),
            ("Region, Id DESC", [4, 2, 1, 3]),
        ],
    )
    def test_order(self, shop, where, order, ids):
        sql = f"SELECT Id, Joined AS Name FROM People {where} ORDER BY {order}"
        assert first_column(shop, sql) == ids

    def test_names_are_spelt_as_in_the_query(self, shop, where):
        rows = query(
            shop, f"SELECT AGE, age, [Full Name] = name, p.zip AS Code FROM people p {where}"
        )
        assert rows.schema.names == ["AGE", "age", "Full Name", "Code"]
        rows = query(shop, f"SELECT o.*, Item AS Again FROM orders AS o {where}")
        assert rows.schema.names == ["Person", "Item", "Area", "Again"]

    def test_text_stays_as_written_and_sorts_as_guessed(self, folder, where):
        sql = f"SELECT Zip, Version, Age FROM People {where} ORDER BY Age"
        assert tuples(query(folder, sql, LONG, TEXT, TEXT)) == [
            (99999, "2.0", "NA"),
            (501, "1.1", "9"),
            (10001, "10.5", "35"),
            (1234, "1.10", "41"),
        ]

    def test_a_value_that_does_not_convert(self, folder, where):
        with pytest.raises(DataError, match=r"column \[Name\], row 1: 'ann' is not a DOUBLE"):
            read(query(folder, f"SELECT Name FROM People {where}", DOUBLE))

    def test_repeated_labels_and_nested_tables(self, where):
        frame = pd.DataFrame([[1, 2, [{"Item": "tea"}]]], columns=["a", "A", "it.ems"])
        table = read(query({"t": frame}, f"SELECT * FROM t {where}"))
        assert table.to_pylist() == [{"a": 1, "A_2": 2, "it.ems": [{"Item": "tea"}]}]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT Version FROM People WHERE Version < 2 ORDER BY Id",
        "SELECT LTRIM(RTRIM(Version)) FROM People WHERE Version < 2 ORDER BY Id",
        "SELECT * FROM (SELECT Version AS v, Id FROM People) t WHERE v < 2 ORDER BY Id",
        "WITH c (v) AS (SELECT Version FROM People) SELECT v FROM c WHERE v + v < 3",
        "SELECT Version FROM People WHERE Id=1 UNION ALL (SELECT Version FROM People WHERE Id=2)",
        "SELECT Version FROM People WHERE Id = 1 UNION ALL SELECT 1.1",
        "SELECT Version FROM People WHERE Version < 2 GROUP BY Version ORDER BY MIN(Id)",
        "SELECT DISTINCT Version, Id FROM People WHERE Version < 2 ORDER BY Id",
    ],
)
def test_text_is_followed_through_the_query(folder, sql):
    assert first_column(folder, sql, TEXT) == ["1.10", "1.1"]


def test_weeks_start_on_sunday():
    days = pd.date_range("2016-12-20", "2024-01-10")  # Years that start on every day of the week.
    parts = "DATEPART(dw, d), DATEPART(week, d), DATENAME(wk, d), DATEDIFF(ww, '2016-12-20', d)"
    expected, week, sundays = [], 52, 0
    for day in days:
        is_sunday = day.day_name() == "Sunday"
        week, sundays = 1 if day.day_of_year == 1 else week + is_sunday, sundays + is_sunday
        expected.append((int(day.strftime("%w")) + 1, week, str(week), sundays))
    source = {"t": pd.DataFrame({"d": days})}
    assert tuples(query(source, f"SELECT {parts} FROM t ORDER BY d")) == expected


def test_a_rollup_keeps_one_total(folder):
    sql = "SELECT Person, COUNT(*) FROM Orders GROUP BY ROLLUP (Person) ORDER BY 2"
    assert [count for _, count in tuples(query(folder, sql, TEXT))] == [1, 2, 3]


def test_a_computed_column_keeps_its_own_type(folder):
    rows = query(folder, "SELECT Version * 2, SUM(Id) FROM People GROUP BY Version", TEXT)
    assert rows.schema == pa.schema({"Column1": pa.float64(), "Column2": pa.int64()})


def test_rows_left_out_need_not_convert(tmp_path):
    (tmp_path / "t.csv").write_text('n\n"1,200"\nunknown\nNULL\n')
    assert first_column(tmp_path, "SELECT n FROM t WHERE n <> 'unknown'", LONG) == [1200, None]


@pytest.mark.parametrize(
    ("sql", "error", "text"),
    [
        ("SELECT Id FROM Peeple", BindError, r"no table \[Peeple\]\nhint: did you mean \[People\]"),
        ("SELECT Agee FROM People", BindError, r"no column \[Agee\]\nhint: did you mean \[Age\]"),
        ("SELECT Agee AS Agee FROM People", BindError, r"did you mean \[Age\]"),
        ("SELECT Id FROM People WHERE Regoin = 1", BindError, r"did you mean \[Region\]"),
        ("SELECT o.Age FROM Orders o, People", BindError, r"no column \[o\].\[Age\]"),
        ("SELECT Id FROM People a, People b", BindError, "needs its table's name"),
        ("SELECT x.Id FROM People", BindError, r"no column \[x\].\[Id\]"),
        ("SELECT Id FROM People WHERE", ProgrammingError, "'WHERE', on its line 1"),
        ("SELECT 'open FROM People", ProgrammingError, "not valid"),
        ("SELECT FROM People", ProgrammingError, "no columns"),
        ("", ProgrammingError, "exactly one SELECT"),
        ("People", ProgrammingError, "exactly one SELECT"),
        ("SELECT 1; SELECT 2", ProgrammingError, "exactly one SELECT"),
        ("DELETE FROM People", ProgrammingError, "exactly one SELECT"),
        ("DECLARE @a int = 1; SELECT @a", NotSupportedError, "cannot use DECLARE"),
        ("EXEC report", ProgrammingError, "exactly one SELECT"),
        ("SELECT * INTO copy FROM People", ProgrammingError, "without INTO"),
        ("SELECT Id FROM People WHERE Age > @age", ProgrammingError, "no value was given for @age"),
        ("SELECT nothing(Id) FROM People", ProgrammingError, "the function NOTHING"),
        ("SELECT Name, COUNT(*) FROM People", ProgrammingError, "GROUP BY"),
        ("SELECT 1, 2 UNION SELECT 1", ProgrammingError, "equally many columns"),
        ("SELECT Id FROM People FOR XML PATH", NotSupportedError, "FOR XML"),
        (f"SELECT {'(' * 2000}1{')' * 2000}", ProgrammingError, "the source query is"),
        ("SELECT Id FROM People WHERE Name > 1", DataError, "'ann'"),
        ("SELECT CONVERT(int, Name) FROM People", DataError, "'ann'"),
        ("SELECT 1 / (Id - 1) FROM People", DataError, "divides by zero"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_errors(folder, capsys, sql, error, text):
    with pytest.raises(error, match=text):
        read(query(folder, sql))
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    "source",
    ["read_csv('{}')", "'{}'", "[{}]", "People CROSS APPLY read_csv('{}')", "[../other]"],
)
def test_other_files_are_out_of_reach(tmp_path, source):
    (tmp_path / "other.csv").write_text("a\n1\n")
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "People.csv").write_text(PEOPLE)
    with pytest.raises(ProgrammingError, match=r"only the source's tables|has no table"):
        query(tmp_path / "data", f"SELECT * FROM {source.format(tmp_path / 'other.csv')}")


def test_duckdb_itself_refuses_files(folder):
    with pytest.raises(OperationalError, match="disabled"):
        duck.result_schema(f"SELECT * FROM read_csv('{folder / 'People.csv'}')", {})


def test_an_error_in_mid_stream():
    table = pa.table({"text": ["1"] * 1_000_000 + ["one"]})
    batches = query({"t": table}, "SELECT CAST(text AS int) FROM t").batches(Monitor())
    assert len(next(batches)) < len(table)
    with pytest.raises(DataError, match="'one'"):
        list(batches)


def test_a_long_query_can_be_cancelled():
    table = pa.table({"n": range(100_000)})
    rows = query({"t": table}, "SELECT SUM(a.n * b.n % (c.n + 1)) FROM t a, t b, t c")
    monitor = Monitor()
    threading.Timer(0.1, monitor.cancelled.set).start()
    with pytest.raises(OperationalError, match="cancelled"):
        read(rows, monitor)


def test_ctrl_c_in_duckdb_stays_a_keyboard_interrupt():
    table = pa.table({"n": range(100_000)})
    rows = query({"t": table}, "SELECT SUM(a.n % (b.n + 1)) FROM t a, t b")
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
        read(rows)


@pytest.mark.parametrize("sql", ["SELECT n FROM t", "SELECT SUM(n) FROM t"])
def test_ctrl_c_in_a_stream_stays_a_keyboard_interrupt(sql):
    def batches():
        yield pa.record_batch({"n": [1]})
        raise KeyboardInterrupt

    stream = pa.RecordBatchReader.from_batches(pa.schema({"n": pa.int64()}), batches())
    with pytest.raises(KeyboardInterrupt):
        read(query({"t": stream}, sql))


def test_the_machines_time_zone_changes_no_row(tmp_path):
    moments = pd.to_datetime(["2019-12-31T23:00Z", "2020-01-01T02:00Z"])
    pd.DataFrame({"Day": moments}).to_parquet(tmp_path / "t.parquet")
    sql = "SELECT YEAR(Day) AS y FROM t WHERE Day >= ''2020-01-01''"
    script = f"SELECT * FROM OPENQUERY(Here, '{sql}')".encode()
    done = dmxlite("run", "-", "--source", f"Here={tmp_path}", stdin=script, TZ="America/New_York")
    assert done.stdout.split()[2:] == ["2020"], done.stderr


def test_a_join_on_adventureworks_equals_sqlite(real_data):
    folder = real_data / "adventureworks"
    sql = """SELECT o.Region, Model, COUNT(*), SUM(Age / 10) FROM vAssocSeqOrders o
        JOIN vAssocSeqLineItems i ON i.OrderNumber = o.OrderNumber
        JOIN vTargetMail m ON m.CustomerKey = o.CustomerKey
        WHERE Model LIKE 'road%' AND Age > 40 GROUP BY o.Region, Model"""
    database = sqlite3.connect(":memory:")
    for file in ("vAssocSeqOrders.csv", "vAssocSeqLineItems.csv", "vTargetMail.csv.gz"):
        pd.read_csv(folder / file).to_sql(file.partition(".")[0], database)
    expected = sorted(database.execute(sql))
    database.close()
    assert len(expected) > 10
    assert sorted(tuples(query(folder, sql))) == expected


def test_a_duration_passes_through_but_is_no_number():
    source = {"t": pd.DataFrame({"n": [1], "gap": pd.to_timedelta(["36h"])})}
    assert tuples(query(source, "SELECT gap FROM t WHERE n = 1")) == [(pd.Timedelta("36h"),)]
    with pytest.raises(ProgrammingError, match="cannot convert int to a duration"):
        query(source, "SELECT n FROM t WHERE gap > 1")
