"""An INSERT's list against the names of its source's columns. The data is synthetic."""

import pandas as pd
import pytest

import dmxlite

ROWS = pd.DataFrame({"Id": [1, 2], "Spend": [90, 70], "Discount": [5, 0], "Net_Tax": [8, 6]})
LINES = pd.DataFrame({"Id": [1, 2], "Item": ["tea", "jam"], "Shelf": ["a", "b"]})
DEFINITIONS = """
    CREATE MINING STRUCTURE S (Id LONG KEY, Spend LONG DISCRETE, Discount LONG DISCRETE,
        [Net Tax] LONG DISCRETE, Bought TABLE (Item TEXT KEY, Shelf TEXT DISCRETE),
        Viewed TABLE (Item TEXT KEY));
    ALTER MINING STRUCTURE S ADD MINING MODEL M (Id, Spend AS Paid PREDICT, Discount AS Off)
    USING Microsoft_Naive_Bayes"""


@pytest.fixture
def db():
    db = dmxlite.connect(sources={"Shop": {"rows": ROWS, "lines": LINES}})
    db.executescript(DEFINITIONS)
    return db


def rows(columns):
    return f"OPENQUERY(Shop, 'SELECT {columns} FROM rows')"


def shape(**tables):
    appended = ", ".join(
        f"({{OPENQUERY(Shop, 'SELECT Id, {columns} FROM lines')}} RELATE Id TO Id) AS {name}"
        for name, columns in tables.items()
    )
    return f"SHAPE {{{rows('Id')}}} APPEND {appended}"


@pytest.mark.parametrize(
    "text",
    [
        f"S (Id, Spend, Discount) {rows('Id, Discount, Spend')}",
        f"S (Id, spend, [Net Tax]) {rows('Id, Net_Tax, Spend')}",
        f"S (Id, Spend, Discount, [Net Tax]) {rows('Id, Discount, Net_Tax, Spend')}",
        f"M (Id, Paid, Off) {rows('Id, Discount, Spend')}",
        f"M (Id, Paid, Off) {rows('Id, Discount AS [Off], Spend AS Paid')}",
        f"S.COLUMN_VALUES (Spend, Discount) {rows('Discount, Spend')}",
        "S (Id, Spend, Discount) (SELECT 1 AS Id, 5 AS Discount, 90 AS Spend)",
        f"S (Id, Bought (SKIP, Item, Shelf)) {shape(Bought='Shelf, Item')}",
        f"S (Id, Bought (SKIP, Item), Viewed (SKIP, Item)) {shape(Viewed='Item', Bought='Item')}",
    ],
)
def test_columns_that_get_each_others_data_are_refused(db, text):
    with pytest.raises(dmxlite.ProgrammingError, match="columns go by position") as caught:
        db.execute(f"INSERT INTO {text}")
    assert " AS [" in caught.value.hint


@pytest.mark.parametrize(
    ("listed", "columns", "doubts"),
    [
        ("Spend, Discount", "Discount AS Spend, Spend AS Discount", 0),
        ("Spend, Discount", "Discount AS a, Spend AS b", 0),
        ("Spend, Discount", "Discount, Net_Tax", 1),
        ("Spend, SKIP", "Discount, Spend", 1),
    ],
)
def test_other_names_go_by_position(db, listed, columns, doubts):
    result = db.execute(f"INSERT INTO S (Id, {listed}) {rows(f'Id, {columns}')}")
    assert db.execute("SELECT Spend FROM S.CASES").fetchall() == [(5,), (0,)]
    assert sum("by position" in notice for notice in result.notices) == doubts


def test_repeating_a_saved_insert_gives_a_notice(db):
    db.add_source("Live", {"rows": ROWS})
    db.execute("INSERT INTO S (Id, Spend, Discount, SKIP) OPENQUERY(Live, 'SELECT * FROM rows')")
    db.add_source("Live", {"rows": ROWS[["Id", "Discount", "Spend", "Net_Tax"]]})
    notices = db.execute("INSERT OR REPLACE INTO S").notices
    assert any("[Spend] gets the source's [Discount]" in notice for notice in notices)
