"""Microsoft's real drivers, against a mock that gives the replies that a test has written."""

import re
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path
from threading import Timer
from urllib.parse import quote_plus
from uuid import UUID

import pyarrow as pa
import pytest
import sqlalchemy as sa

import dmxlite
from dmxlite.sources.databases import sqlserver
from dmxlite.sources.databases.drivers import driver_of
from tests.sources import tds
from tests.sources.tds import done, error, in_procedure, printed, rows
from tests.wine import UNDER_WINE

TWO_ROWS = rows("id int; town nvarchar", [1, "Ås"], [2, None])
FETCHED = [(1, "Ås"), (2, None)]
INSERTED = done(3, command=0xC3)
FAILURE = error(50000, "The load is incomplete.")


@pytest.fixture
def server():
    with tds.running_mock() as server:
        yield server


@pytest.fixture(params=["mssql-python", "pyodbc"])
def url(request, server):
    if UNDER_WINE:
        pytest.skip(
            "Microsoft's ODBC driver does not start without NtCompareTokens, which Wine lacks"
        )
    login = f"ann:{tds.PASSWORD}@127.0.0.1:{server.server_address[1]}/shop?Encrypt=no"
    url = f"mssql://{login}"
    if request.param == "pyodbc":
        pytest.importorskip("pyodbc", exc_type=ImportError)
        # The driver that mssql-python brings is Microsoft's ODBC driver.
        package = Path(find_spec("mssql_python_odbc").origin).parent
        if not (found := sorted(package.glob("libs/linux/debian_ubuntu/*/lib/libmsodbcsql*"))):
            pytest.skip("the ODBC driver's file is known only for Linux")
        url = f"mssql+pyodbc://{login}&driver={quote_plus(str(found[0]))}"
    try:
        server.answer("^ready", TWO_ROWS)
        select(url, "ready")
    except dmxlite.Error as failure:
        if re.search("Failed to load the driver|Can't open lib", failure.message):
            pytest.skip(f"{failure.message}")
        raise
    server.asked.clear()
    return url


def select(url, sql, **parameters):
    db = dmxlite.connect(sources={"Shop": url})
    return db.execute("SELECT * FROM OPENQUERY(Shop, @sql)", {"sql": sql, **parameters}).completed()


def sent(server, start):
    return [asked for asked in server.asked if asked[0].lstrip().startswith(start)]


@pytest.mark.parametrize(
    ("script", "reply"),
    [
        ("SELECT * INTO #t FROM t; SELECT * FROM #t", INSERTED + TWO_ROWS),
        ("USE shop; SELECT * FROM t", tds.database_changed("shop") + TWO_ROWS),
        ("PRINT 'a'; SELECT * FROM t; PRINT 'b'", printed("a") + TWO_ROWS + printed("b")),
        ("EXEC report", in_procedure(INSERTED, printed("a"), INSERTED, TWO_ROWS, INSERTED)),
    ],
    ids=["into", "use", "print", "procedure"],
)
def test_a_script_gives_its_first_result_that_has_columns(server, url, script, reply):
    server.answer(re.escape(script), reply)
    result = select(url, script)
    assert (result.fetchall(), result.notices) == (FETCHED, [])
    assert server.asked[server.asked.index((script,)) + 1] == ("ROLLBACK",)
    assert ("COMMIT",) not in server.asked


def test_later_results_are_counted_and_none_is_an_error(server, url):
    server.answer("EXEC two", in_procedure(TWO_ROWS, INSERTED, rows("n int", [5])))
    result = select(url, "EXEC two")
    assert result.fetchall() == FETCHED
    assert result.notices == ["1 later result of the source query left out: it has several"]
    server.answer("EXEC none", in_procedure(INSERTED, printed("a")))
    with pytest.raises(dmxlite.ProgrammingError, match="gives no rows"):
        select(url, "EXEC none")


@pytest.mark.parametrize(
    "reply",
    [
        FAILURE + TWO_ROWS,
        printed("a") + FAILURE + TWO_ROWS,
        INSERTED + FAILURE + TWO_ROWS,
        TWO_ROWS + FAILURE,
        TWO_ROWS + printed("a") + INSERTED + TWO_ROWS + printed("b") + FAILURE,
        TWO_ROWS + tds.unfinished_rows("n int", [1]) + FAILURE,
        in_procedure(TWO_ROWS, FAILURE),
        *(tds.unfinished_rows("n int", *[[1]] * count) + FAILURE for count in (0, 1, 2, 3, 4)),
        tds.unfinished_rows("long nvarchar(max)", ["a"], ["b"], ["c"]) + FAILURE,
    ],
    ids=lambda _: "",
)
@pytest.mark.parametrize("batch_rows", [2, 2048])
def test_an_error_fails_the_query_wherever_it_comes(server, url, reply, batch_rows, monkeypatch):
    monkeypatch.setattr("dmxlite.sources.databases.rows.BATCH_ROWS", batch_rows)
    server.answer("EXEC load", reply)
    with pytest.raises(dmxlite.Error) as raised:
        select(url, "EXEC load")
    assert raised.value.message == "the database says: The load is incomplete."


def test_values_keep_their_meaning_and_empty_columns_their_types(server, url):
    day, zone = datetime(2020, 1, 31), timezone(-timedelta(hours=5, minutes=30))
    cases = [
        ("bigint", 2**53 + 1, 2**53 + 1),
        ("bit", True, True),
        ("float", 0.1, 0.1),
        ("money", Decimal("-1250.5"), -1250.5),
        ("decimal(30,0)", Decimal(2**53 + 1), 2**53 + 1),
        ("decimal(30,2)", Decimal("1.10"), 1.1),
        ("date", date(2020, 1, 31), day),
        ("time", time(9, 30), "09:30:00"),
        ("datetime2", day.replace(microsecond=7), day.replace(microsecond=7)),
        ("datetimeoffset", day.replace(tzinfo=zone), day.replace(hour=5, minute=30)),
        ("uniqueidentifier", UUID(int=255), "00000000-0000-0000-0000-0000000000FF"),
        ("varbinary", b"\x0f", "0f"),
        ("varchar", "Å€", "Å€"),
        ("nvarchar", "Ω😀", "Ω😀"),
        ("nvarchar(max)", "é" * 20_000, "é" * 20_000),
    ]
    types, stored, read = zip(*cases, strict=True)
    columns = "; ".join(f"c{number} {name}" for number, name in enumerate(types))
    server.answer("FROM t", rows(columns, stored, [None] * len(cases)))
    assert select(url, "SELECT * FROM t").fetchall() == [read, (None,) * len(cases)]
    server.answer("FROM t", rows("a int; b bit; c date; d decimal(30,2); e decimal(30,0);  float"))
    assert [column[:2] for column in select(url, "SELECT * FROM t").description] == [
        *zip("abcde", ["LONG", "BOOLEAN", "DATE", "DOUBLE", "LONG"], strict=True),
        ("Column6", "DOUBLE"),
    ]


def test_sql_variant_is_read_or_named(server, url, capfd, caplog):
    server.answer("FROM t", rows("v sql_variant", [1], ["a"], [None]))
    if "pyodbc" in url:
        with pytest.raises(dmxlite.Error, match="CAST a sql_variant"):
            select(url, "SELECT v FROM t")
    else:
        assert select(url, "SELECT v FROM t").fetchall() == [("1",), ("a",), (None,)]
    assert capfd.readouterr().err == caplog.text == ""


def test_parameters_travel_apart_from_a_text_that_is_otherwise_unchanged(server, url):
    server.answer("EXEC report", in_procedure(INSERTED, TWO_ROWS))
    script = "EXEC report @town = @town, @since = @since, @like = '5%? %(a)s'"
    values = {"town": "O'Hare", "since": datetime(2020, 1, 31, 10)}
    assert select(url, script, **values).fetchall() == FETCHED
    ((text, *given),) = sent(server, "DECLARE")
    assert given == list(values.values())
    assert text.startswith("DECLARE @town nvarchar(max) = @P1, @since datetime2 = @P2;")
    assert text.endswith("@like = '5%? %(a)s'")


def test_a_query_can_be_cancelled(server, url):
    db = dmxlite.connect(sources={"Shop": url})

    def wait():
        Timer(0.05, db.interrupt).start()
        return tds.SILENCE

    server.answer("WAITFOR", wait)
    with pytest.raises(dmxlite.OperationalError, match="was cancelled"):
        db.execute("SELECT * FROM OPENQUERY(Shop, 'WAITFOR DELAY ''01:00''')")
    assert ("ATTENTION",) in server.asked


def test_a_wrong_password_is_said_and_not_shown(url):
    with pytest.raises(dmxlite.OperationalError, match="Login failed for user 'ann'") as raised:
        select(url.replace(tds.PASSWORD, "tiger9"), "SELECT 1")
    assert "tiger9" not in str(raised.value)


def test_a_setting_that_the_driver_does_not_know_is_named(server):
    url = f"mssql://ann:{tds.PASSWORD}@127.0.0.1:{server.server_address[1]}/shop?Encrypted=no"
    with pytest.raises(dmxlite.OperationalError, match="Unknown keyword 'encrypted'"):
        select(url, "SELECT 1")


def copy(url, target, **columns):
    db = dmxlite.connect(sources={"Shop": url})
    return db.execute(f"COPY (SELECT * FROM @t AS t) TO Shop.{target}", {"t": pa.table(columns)})


def test_copy_creates_and_fills_a_table_or_else_rolls_back(server, url):
    server.answer("INFORMATION_SCHEMA", rows("TABLE_NAME nvarchar"))
    row = {"id": 2**40, "town": "Ω", "x": 0.1, "day": datetime(1700, 1, 31, 10), "paid": True}
    columns = {name: [value, None] for name, value in row.items()}
    copy(url, "t", **columns)
    ((create,),) = sent(server, "CREATE")
    assert " ".join(create.split()) == (
        "CREATE TABLE t ( id BIGINT NULL, town NVARCHAR(max) NULL, x DOUBLE PRECISION NULL, "
        "day DATETIME2 NULL, paid BIT NULL )"
    )
    assert [asked[1:] for asked in sent(server, "INSERT")] == [(*row.values(), *[None] * 5)]
    assert sent(server, "COMMIT")
    server.asked.clear()
    server.answer("^INSERT", in_procedure(printed("a trigger"), INSERTED, FAILURE))
    with pytest.raises(dmxlite.Error, match="The load is incomplete"):
        copy(url, "t", **columns)
    assert sent(server, "ROLLBACK") and not sent(server, "COMMIT")


def test_an_append_refuses_letters_that_varchar_would_lose(server, url, monkeypatch):
    """SQLAlchemy's own look at the system views is not mocked, but replaced."""
    narrow = sa.VARCHAR(20, collation="SQL_Latin1_General_CP1_CI_AS")
    columns = [{"name": "town", "type": narrow}, {"name": "paid", "type": sa.Boolean()}]
    monkeypatch.setattr(sa.Inspector, "get_columns", lambda *_: columns)
    server.answer("INFORMATION_SCHEMA", rows("TABLE_NAME nvarchar", ["t"]))
    server.answer("COLLATIONPROPERTY", rows("page int", [1252]))
    assert copy(url, "t WITH APPEND", town=["Ås€", None], paid=[1, 0]).rowcount == 2
    with pytest.raises(dmxlite.DataError, match=r"row 2: .*\[town\].*would change 'Łódź'"):
        copy(url, "t WITH APPEND", town=["Ås", "Łódź"])
    with pytest.raises(dmxlite.DataError, match=r"\[paid\] is BIT, which would change '5'"):
        copy(url, "t WITH APPEND", paid=[5])


@pytest.mark.parametrize(
    ("location", "driver"),
    [
        ("mssql://ann:x@host/shop?Encrypt=no", "mssqlpython"),
        ("mssql://ann:x@host/shop?driver=ODBC+Driver+18+for+SQL+Server", "pyodbc"),
        ("mssql:///?odbc_connect=DSN%3Dshop", "pyodbc"),
        ("mssql+pyodbc://ann:x@shop", "pyodbc"),
    ],
)
def test_a_url_that_names_an_odbc_driver_goes_through_pyodbc(location, driver):
    assert driver_of(location) == f"mssql+{driver}"


def test_a_url_without_a_user_asks_for_windows_authentication():
    def settings(location):
        return dict(sqlserver.with_login(sa.make_url(location)).query)

    assert settings("mssql://host/shop") == {"Trusted_Connection": "yes"}
    assert settings("mssql://ann@host/shop") == {}
    assert settings("mssql://host/shop?Authentication=x") == {"Authentication": "x"}
