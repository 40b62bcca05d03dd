"""COPY into a table that exists: what the database would lose without a word."""

from datetime import datetime

import pyarrow as pa
import pytest

import dmxlite
from dmxlite.engine.statements import copy
from dmxlite.sources.databases import writing

DAY = datetime(2020, 1, 31)


def append(database, values, target="t WITH APPEND"):
    db = dmxlite.connect(sources={"Shop": database.url})
    rows = {"rows": pa.table({"v": values})}
    return db.execute(f"COPY (SELECT * FROM @rows AS r) TO Shop.{target}", rows)


@pytest.mark.parametrize("database", ["postgres", "mariadb"], indirect=True)
@pytest.mark.parametrize(
    ("declared", "fitting", "changed"),
    [
        ("int", 3.0, 0.73),
        ("int", "3", "2.5"),
        ("int", 3, 2**40),
        ("decimal(18, 0)", 3.0, 0.73),
        ("decimal(3, 1)", 3.5, 1000.0),
        ("double precision", 2**53, 2**53 + 1),
        ("float(24)", 2**24, 2**24 + 1),
        ("date", DAY, DAY.replace(hour=10)),
        ("date", "2020-01-31", "2020-01-31 10:00"),
        ("time", None, DAY),
        ("varchar(4)", "abcd", "abcde"),
        ("varchar(4)", 0.25, 0.123456),
    ],
)
def test_a_value_that_the_column_would_change_is_refused(database, declared, fitting, changed):
    database.run(f"CREATE TABLE t (v {declared})")
    append(database, [fitting])
    with pytest.raises(dmxlite.Error, match=r"would change|the database says"):
        append(database, [fitting, changed])
    assert database.run("SELECT COUNT(*) FROM t") == [(1,)]


@pytest.mark.parametrize("database", ["postgres", "mariadb"], indirect=True)
def test_rounding_to_a_decimals_places_is_counted(database):
    database.run("CREATE TABLE t (v decimal(4, 2))")
    (notice,) = append(database, [0.07, 0.734, None]).notices
    assert notice.startswith("1 number rounded for column [v]")
    assert [str(v) for (v,) in database.run("SELECT v FROM t")] == ["0.07", "0.73", "None"]


def test_a_double_keeps_its_digits_in_a_column_of_text(database):
    database.run("CREATE TABLE t (v text)")
    append(database, [0.1 + 0.2])
    assert database.run("SELECT v FROM t") == [("0.30000000000000004",)]


def test_mariadb_keeps_a_key_of_zero_a_time_in_utc_and_every_letter(mariadb):
    mariadb.run(
        "CREATE TABLE t (v int AUTO_INCREMENT PRIMARY KEY)",
        "CREATE TABLE z (v timestamp NULL)",
        "CREATE TABLE s (v text CHARACTER SET latin1)",
    )
    append(mariadb, [0])
    append(mariadb, [DAY], "z WITH APPEND")
    assert mariadb.run("SELECT t.v, UNIX_TIMESTAMP(z.v) FROM t, z") == [(0, 1580428800)]
    with pytest.raises(dmxlite.DataError, match="Incorrect string value"):
        append(mariadb, ["Ω"], "s WITH APPEND")


@pytest.mark.parametrize("engine", ["MyISAM", "Aria", "MEMORY"])
def test_a_table_that_cannot_roll_back_says_what_was_left(mariadb, engine):
    mariadb.run(f"CREATE TABLE t (v varchar(3) UNIQUE) ENGINE = {engine}")
    with pytest.raises(dmxlite.DataError, match=rf"2 rows were left in table \[t\].*{engine}"):
        append(mariadb, ["a", "b", "a"])
    with pytest.raises(dmxlite.DataError, match="1 row was left"):
        append(mariadb, ["c", "long"])
    with pytest.raises(dmxlite.DataError, match="Duplicate") as raised:
        append(mariadb, ["a", "d"])
    assert "left" not in str(raised.value)
    assert sorted(mariadb.run("SELECT v FROM t")) == [("a",), ("b",), ("c",)]


def test_an_interrupted_copy_says_so_too(mariadb, monkeypatch):
    def insert_and_interrupt(connection, table, batches):
        insert(connection, table, [next(iter(batches))])
        raise KeyboardInterrupt

    insert = writing._insert
    monkeypatch.setattr(writing, "_insert", insert_and_interrupt)
    monkeypatch.setattr(copy, "_BATCH_CELLS", 2)
    mariadb.run("CREATE TABLE t (v int) ENGINE = MyISAM")
    with pytest.raises(dmxlite.OperationalError, match="interrupted; 2 rows were left"):
        append(mariadb, [1, 2, 3, 4])


def test_innodb_is_left_as_it_was_and_is_never_dropped(mariadb):
    mariadb.run("CREATE TABLE t (v int UNIQUE)", "INSERT INTO t VALUES (7)")
    with pytest.raises(dmxlite.DataError, match="Duplicate") as raised:
        append(mariadb, [1, 7])
    assert "left" not in str(raised.value)
    with pytest.raises(dmxlite.NotSupportedError, match="could not undo"):
        append(mariadb, [1], "t WITH OVERWRITE")
    assert mariadb.run("SELECT v FROM t") == [(7,)]


def test_postgresql_is_not_left_to_choose_or_to_shorten_a_name(postgres):
    postgres.run('CREATE TABLE "Ab" AS SELECT 1 AS v', 'CREATE TABLE "AB" AS SELECT 2 AS v')
    with pytest.raises(dmxlite.ProgrammingError, match=r"could be \[AB\] or \[Ab\]"):
        append(postgres, [3], "ab WITH OVERWRITE")
    with pytest.raises(dmxlite.ProgrammingError, match="over 63 bytes"):
        append(postgres, [3], "é" * 32)
