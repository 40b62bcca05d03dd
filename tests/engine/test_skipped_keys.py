"""INSERT ... WITH (SKIP_REPEATED_KEYS, SKIP_NULL_KEYS)."""

import numpy as np
import pandas as pd
import pytest

import dmxlite

ROWS = pd.DataFrame(
    {"Id": pd.array([*range(400), *range(300), None, None], "Int64"), "Copy": [0] * 400 + [1] * 302}
)
BOTH = "SKIP_REPEATED_KEYS = TRUE, SKIP_NULL_KEYS = TRUE"


def load(options, rows=ROWS, **settings):
    db = dmxlite.connect(sources={"Shop": {"T": rows}}, **settings)
    db.execute("CREATE MINING STRUCTURE S (Id LONG KEY, Copy LONG DISCRETE)")
    result = db.execute(
        f"INSERT INTO S BY NAME WITH ({options}) OPENQUERY(Shop, 'SELECT * FROM T')"
    )
    return db, result.notices


def cases(db):
    return db.execute("SELECT * FROM S.CASES ORDER BY Id").fetchall()


def test_one_row_is_kept_for_each_key_whatever_the_order(monkeypatch):
    db, notices = load(BOTH)
    kept = cases(db)
    assert [key for key, _ in kept] == list(range(400))
    assert 120 < sum(copy for _, copy in kept) < 180  # Neither value is favoured.
    assert notices == [
        "2 rows with a null case key left out",
        "300 rows with the case key of another row left out",
    ]
    monkeypatch.setenv("DMXLITE_SPILL_MB", "0.002")
    assert cases(load(BOTH, ROWS.take(np.random.default_rng(0).permutation(len(ROWS))))[0]) == kept
    db.execute("INSERT OR REPLACE INTO S")
    assert cases(db) == kept


def test_a_key_of_two_columns_with_a_nested_table():
    db = dmxlite.connect()
    db.executescript("""
        CREATE MINING STRUCTURE S (Id TEXT KEY, Part LONG KEY, Items TABLE (Item TEXT KEY));
        INSERT INTO S (Id, Part, Items (SKIP, Item)) WITH (SKIP_REPEATED_KEYS = 1)
        SHAPE {(SELECT 'a' AS Id, 1 AS Part UNION SELECT 'a', 2 UNION SELECT 'a', 1)}
        APPEND ({(SELECT 'a' AS Id, 'tea' AS Item)} RELATE Id TO Id) AS Items""")
    assert sorted(db.execute("SELECT FLATTENED * FROM S.CASES")) == [
        ("a", 1, "tea"),
        ("a", 2, "tea"),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("SKIP_REPEATED_KEYS = TRUE", "row 701: a key has no value"),
        ("SKIP_NULL_KEYS = 2, SKIP_REPEATED_KEYS = FALSE", "have the same key"),
        ("SKIP_NULL_KEYS = 1", "found 2 rows with a null case key, but SKIP_NULL_KEYS allows 1"),
        ("SKIP_NULL_KEYS = 2, SKIP_REPEATED_KEYS = 299", "found 300 rows"),
        ("SKIP_NULL_KEYS = 'yes'", "must be TRUE, FALSE, or the most rows"),
        ("SKIP_NULL_KEYS = -1", "must be TRUE, FALSE, or the most rows"),
        ("SKIP_NULL_KEYS = 1, skip_null_keys = 2", "is given twice"),
        ("SKIP_KEYS = TRUE", "INSERT has no option"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(dmxlite.Error, match=message):
        load(options)


def test_strict_mode_skips_nothing_and_nor_does_a_series():
    with pytest.raises(dmxlite.Error, match="strict mode"):
        load(BOTH, strict=True)
    with pytest.raises(dmxlite.Error, match="one value at each time"):
        dmxlite.connect().executescript("""
            CREATE MINING STRUCTURE S (Day LONG KEY TIME, Sold LONG CONTINUOUS);
            INSERT INTO S (Day, Sold) WITH (SKIP_REPEATED_KEYS = TRUE) (SELECT 1, 2)""")
