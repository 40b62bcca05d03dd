"""NULL in arithmetic, and values that are equal though spelt apart. The data is synthetic."""

import math

import pandas as pd
import pyarrow as pa
import pytest

import dmxlite

LETTERS = [*"iIİıσςΣsSſkKKßẞµμǅǆǄåÅÅ", "\\", ".", "\n", "(", "$"]  # noqa: RUF001


@pytest.fixture
def db():
    return dmxlite.connect()


def column(db, text, **frames):
    return [value for [value] in db.execute(text, frames)]


@pytest.mark.parametrize("operator", "+-*/")
@pytest.mark.parametrize("kind", ["int64", "float64"])
def test_arithmetic_with_null_is_as_in_sql(db, operator, kind):
    rows = pa.table(
        {"a": pa.array([60, None, 60, None], kind), "b": pa.array([4, 4, None, None], kind)}
    )
    value = {"+": 64, "-": 56, "*": 240, "/": 15}[operator]
    both = f"a {operator} b"
    assert column(db, f"SELECT {both} FROM @rows AS t", rows=rows) == [value, None, None, None]
    assert column(db, f"SELECT COUNT(*) FROM @rows AS t WHERE {both} > -99", rows=rows) == [1]
    assert column(db, f"SELECT AVG({both}) FROM @rows AS t", rows=rows) == [value]
    for a, b in (None, 4), (60, None):
        assert column(db, f"SELECT @a {operator} @b", a=a, b=b) == [None]


def test_a_singleton_whose_plan_is_cached_gives_null_too(db):
    db.executescript("""CREATE MINING MODEL M (Id LONG KEY, Price LONG DISCRETE, Cost LONG DISCRETE PREDICT)
        USING Microsoft_Naive_Bayes; INSERT INTO M (Id, Price, Cost) (SELECT 1, 90, 60)""")
    query = """SELECT t.Price - t.Cost FROM M
        NATURAL PREDICTION JOIN (SELECT @price AS Price, 60 AS Cost) AS t"""
    assert [column(db, query, price=price) for price in (90, None, None)] == [[30], [None], [None]]


def test_not_a_number_is_null(db):
    rows = pa.table({"x": [1.0, math.nan, None]})
    assert column(db, "SELECT x + 1 FROM @rows AS t", rows=rows) == [2, None, None]
    assert column(db, "SELECT x IS NULL FROM @rows AS t", rows=rows) == [False, True, True]
    assert column(db, "SELECT DISTINCT x FROM @rows AS t", rows=rows) == [1, None]


@pytest.mark.parametrize("zero", ["Round(x)", "Fix(x)", "x * 0", "-(x - x)", "CStr(Round(x))"])
def test_what_is_computed_has_one_zero(db, zero):
    found = column(db, f"SELECT DISTINCT {zero} FROM @rows AS t", rows=pa.table({"x": [-0.2, 0.2]}))
    assert [str(value).removesuffix(".0") for value in found] == ["0"]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT DISTINCT x FROM @rows AS t",
        "SELECT x FROM @rows AS t GROUP BY x",
        "SELECT FLATTENED TOP 1 (SELECT DISTINCT x FROM inner_rows) FROM @rows AS t",
    ],
)
def test_a_sources_zeros_are_one(db, query):
    rows = pa.table({"x": [-0.0, 0.0], "inner_rows": [[{"x": -0.0}, {"x": 0.0}]] * 2})
    assert column(db, query, rows=rows) == [0]


def test_zeros_are_one_state_and_one_key(db):
    db.execute("""CREATE MINING MODEL M (Id DOUBLE KEY, X DOUBLE DISCRETE PREDICT,
        T TABLE (K DOUBLE KEY)) USING Microsoft_Naive_Bayes""")
    insert = """INSERT INTO M (Id, X, T (SKIP, K))
        SHAPE {(SELECT * FROM @cases AS c)} APPEND ({(SELECT * FROM @lines AS l)} RELATE Id TO Id) AS T"""
    lines = pd.DataFrame({"Id": [0.0, 1.0], "K": [-0.0, 0.0]})
    with pytest.raises(dmxlite.DataError, match="key"):
        db.execute(insert, {"cases": pd.DataFrame({"Id": [-0.0, 0.0], "X": 1.0}), "lines": lines})
    cases = pd.DataFrame({"Id": [-0.0, 1.0], "X": [-0.0, 0.0]})
    db.execute(insert, {"cases": cases, "lines": lines})
    assert (
        column(db, "SELECT DISTINCT X FROM M")
        == column(db, "SELECT DISTINCT T.K FROM M")
        == [None, 0]
    )
    assert column(db, "SELECT SUM((SELECT COUNT(*) FROM T)) FROM M_Structure.CASES") == [2]
    assert column(db, "SELECT PredictSupport(X, @x) > 1 FROM M", x=-0.0) == [True]


@pytest.mark.parametrize("letter", LETTERS)
def test_every_way_to_match_text_agrees_with_equality(db, letter):
    rows = db.execute(
        """SELECT a = @b, a LIKE @b, '<' + a + '>' LIKE '%' + @b + '_', a LIKE '%' + @b + '%',
            a IN (@b, 'x'), a BETWEEN @b AND @b, CASE a WHEN @b THEN TRUE ELSE FALSE END,
            InStr(1, a, @b, 1) = 1, StrComp(a, @b, 1) = 0
        FROM @rows AS t""",
        {"b": letter, "rows": pa.table({"a": LETTERS})},
    ).fetchall()
    assert [len(set(row)) for row in rows] == [1] * len(LETTERS)
    assert rows[LETTERS.index(letter)][0]


@pytest.mark.parametrize("pattern", ["[a-c]%", "x[0-9A-F]", "[^b]%"])
def test_a_range_of_characters_is_refused_and_not_taken_literally(db, pattern):
    with pytest.raises(dmxlite.NotSupportedError, match="ranges or sets"):
        db.execute("SELECT 'a' LIKE @pattern", {"pattern": pattern})
    assert column(db, "SELECT '[draft] a' LIKE '[draft]%'") == [True]
