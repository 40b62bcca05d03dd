"""`@name` inside the text of an OPENQUERY is a value, on every kind of source."""

from datetime import datetime
from types import SimpleNamespace

import pyarrow as pa
import pytest

import dmxlite
from dmxlite.sources.databases.placeholders import driver_query
from dmxlite.sources.rows import QueryParameters

ODD = "O'Hara \\ 100% $1 ? :x -- @low"
NAMES, DAYS = ["Ann", ODD, "Cy"], ["2020-01-31", "2020-02-29", "2021-01-01"]
PEOPLE = pa.table({"id": [1, 2, 3], "name": NAMES, "day": pa.array(DAYS).cast(pa.date32())})
CASES = [
    ("id > @low AND id <= @LOW + 1", {"low": 1}, [2]),
    ("id > 1-@low", {"low": -1}, [3]),
    ("id > @share", {"share": 2.5}, [3]),
    ("name = @name", {"name": ODD}, [2]),
    ("name = @name", {"name": None}, []),
    ("day >= @since", {"since": datetime(2020, 2, 29)}, [2, 3]),
    ("name LIKE '%@low' /* @absent */ AND id > @low", {"low": 0}, [2]),
]


def ids(db, condition, parameters, mark=""):
    sql = f"{mark} SELECT id FROM people WHERE {condition} ORDER BY id"
    result = db.execute("SELECT * FROM OPENQUERY(Shop, @sql)", parameters | {"sql": sql})
    return [row[0] for row in result]


@pytest.mark.parametrize("access", [{}, {"access": dmxlite.Access()}], ids=["free", "confined"])
def test_values_reach_frames_and_databases(database, access):
    database.run("CREATE TABLE people (id INT, name TEXT, day DATE)")
    dmxlite.connect(sources={"Shop": database.url}).execute(
        "COPY (SELECT * FROM @rows AS t) TO Shop.people WITH APPEND", {"rows": PEOPLE}
    )
    sources = [({"people": PEOPLE}, ""), (database.url, ""), (database.url, "/* T-SQL */")]
    for location, mark in sources:
        db = dmxlite.connect(sources={"Shop": location}, **access)
        for condition, parameters, expected in CASES:
            assert ids(db, condition, parameters, mark) == expected, (location, mark, condition)


def test_a_parameter_can_count_rows_and_give_a_pattern():
    db = dmxlite.connect(sources={"Shop": {"people": PEOPLE}})
    text = "SELECT * FROM OPENQUERY(Shop, 'SELECT TOP (@n) id FROM people WHERE name LIKE @p')"
    assert db.execute(text, {"n": 1, "p": "[c-z]%"}).fetchall() == [(2,)]
    assert db.execute(text, {"n": 5, "p": "[c-z]%"}).fetchall() == [(2,), (3,)]


def test_a_parameter_must_be_given_and_be_one_value():
    db = dmxlite.connect(sources={"Shop": {"people": PEOPLE}})
    with pytest.raises(dmxlite.ProgrammingError, match=r"(?s)no value was given for @lwo.*low"):
        ids(db, "id > @lwo", {"low": 1})
    with pytest.raises(dmxlite.ProgrammingError, match="a single value is needed"):
        ids(db, "id > @low", {"low": PEOPLE})


def sent(dialect, placeholder, sql, **values):
    server = SimpleNamespace(dialect=dialect, is_psycopg=False, placeholder=lambda _: placeholder)
    query = driver_query(sql, server, QueryParameters(values, lambda name: values[name.lower()]))
    return " ".join(query.sql.split()), query.values


def test_sql_server_gets_variables_but_keeps_a_scripts_own():
    script = "DECLARE @a int = 1, @b AS date; EXEC report @year = @Year, @x = @a, @y = @b"
    assert sent("mssql", "?", script, a=5, b=6, year=2020) == (
        "DECLARE @year bigint = ?; DECLARE @a int = 1, @b AS date; "
        "EXEC report @year = @Year , @x = @a, @y = @b",
        (2020,),
    )


def test_mysql_keeps_its_percent_signs_and_other_variables():
    sql = "SELECT @n % 2, @own, @@n, '@n%'"
    assert sent("mysql", "%s", sql, n=3) == ("SELECT %s %% 2, @own, @@n, '@n%%'", (3,))
    assert sent("mysql", "%s", sql) == (sql, ())
