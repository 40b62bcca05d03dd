"""INSERT ... BY NAME."""

import pandas as pd
import pytest

import dmxlite
from dmxlite.syntax.parser import parse_statement
from dmxlite.syntax.printer import format_node

ORDERS = pd.DataFrame(
    {"yearly_income": [5, 7], "Note": ["x", "y"], "NAME": ["b", "a"], "id": [2, 1]}
)
LINES = pd.DataFrame({"Qty": [3, 4], "item": ["p", "q"], "OrderId": [1, 2]})
SHAPE = "SHAPE {@orders} APPEND ({@lines} RELATE id TO OrderId) AS Items"


@pytest.fixture
def db():
    with dmxlite.connect() as db:
        db.executescript(
            """
            CREATE MINING STRUCTURE S (Id LONG KEY, Name TEXT DISCRETE,
                [Yearly Income] LONG CONTINUOUS, Items TABLE (Item TEXT KEY, Qty LONG CONTINUOUS));
            ALTER MINING STRUCTURE S ADD MINING MODEL M (Id, Name PREDICT, [Yearly Income] AS Pay)
                USING Microsoft_Decision_Trees;
            """
        )
        yield db


@pytest.mark.parametrize("target", ["S", "M"])
def test_columns_pair_by_name_in_any_order(db, target):
    frames = {"orders": ORDERS, "lines": LINES}
    result = db.execute(f"INSERT INTO {target} BY NAME {SHAPE}", frames)
    (skipped,) = [notice for notice in result.notices if "not loaded" in notice]
    assert skipped.endswith("no such column: [Note]")
    assert db.execute("SELECT * FROM S.CASES").fetchall() == [
        (1, "a", 7, [{"Item": "p", "Qty": 3}]),
        (2, "b", 5, [{"Item": "q", "Qty": 4}]),
    ]


def test_a_models_own_name_wins(db):
    db.execute(
        "INSERT INTO M BY NAME (SELECT 1 AS [Yearly Income], 2 AS Pay, 3 AS Id, 'a' AS Name)"
    )
    assert db.execute("SELECT [Yearly Income] FROM S.CASES").fetchall() == [(2,)]


def test_a_column_without_a_partner_is_an_error_with_near_misses(db):
    orders = ORDERS.rename(columns={"yearly_income": "YearIncome"})
    with pytest.raises(dmxlite.Error, match=r"no column for \[Yearly Income\]") as raised:
        db.execute(f"INSERT INTO S BY NAME {SHAPE}", {"orders": orders, "lines": LINES})
    assert "[YearIncome] is close to [Yearly Income]" in raised.value.hint


def test_a_plain_column_cannot_feed_a_table(db):
    with pytest.raises(dmxlite.Error, match="is a nested table, but"):
        db.execute("INSERT INTO S BY NAME @rows", {"rows": ORDERS.assign(Items=1)})


def test_the_last_source_is_paired_afresh(db, tmp_path):
    db.add_source("Files", tmp_path)
    (tmp_path / "t.csv").write_text("Id,Name,Pay\n1,007,5\n")
    db.execute("INSERT INTO M BY NAME OPENQUERY(Files, 'SELECT * FROM t')")
    (tmp_path / "t.csv").write_text("Pay,New,Name,Id\n6,x,008,2\n")
    db.execute("INSERT OR REPLACE INTO S")
    assert db.execute("SELECT Id, Name, [Yearly Income] FROM S.CASES").fetchall() == [(2, "008", 6)]


def test_the_words_print_complete_and_are_checked(db):
    text = "INSERT OR REPLACE INTO Name BY NAME (SELECT (CALL p()) AS Name)"
    assert format_node(parse_statement(text)) == text
    assert [found.text for found in db.complete("INSERT INTO S BY ")] == ["NAME"]
    with pytest.raises(dmxlite.Error, match="expected NAME"):
        db.execute("INSERT INTO S BY POSITION @rows")
