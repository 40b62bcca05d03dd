import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dmxlite
from dmxlite.cases.hashing import case_order, hash_keys
from tests import adventureworks


def keys_in(db, condition, structure="S"):
    return [row[0] for row in db.execute(f"SELECT * FROM {structure}.CASES WHERE {condition}")]


def loaded(keys, clause, key_type="LONG", name="S"):
    db = dmxlite.connect()
    db.execute(f"CREATE MINING STRUCTURE {name} (Id {key_type} KEY) WITH HOLDOUT {clause}")
    db.execute(f"INSERT INTO {name} (Id) @rows", {"rows": pd.DataFrame({"Id": keys})})
    return db


@pytest.mark.parametrize(
    ("holdout", "training", "test"),
    [("30 PERCENT", 12939, 5545), ("30 PERCENT OR 1000 CASES", 17484, 1000)],
)
def test_targeted_mailing_sizes(real_data, holdout, training, test):
    db = adventureworks.targeted_mailing(real_data, holdout)
    assert len(keys_in(db, "IsTestCase()", "TM")) == test
    assert db.execute("SELECT NODE_SUPPORT FROM Buyers.CONTENT WHERE NODE_TYPE = 2").fetchall() == [
        (training,)
    ]


def test_market_basket_rounds_down(real_data):
    db = adventureworks.connect(real_data)
    db.execute("CREATE MINING STRUCTURE S (OrderNumber TEXT KEY) WITH HOLDOUT (30 PERCENT)")
    db.execute(
        "INSERT INTO S (OrderNumber) OPENQUERY(Shop, 'SELECT OrderNumber FROM vAssocSeqOrders')"
    )
    assert len(keys_in(db, "IsTrainingCase()")) == 14879


@pytest.mark.parametrize(
    ("key_type", "keys"),
    [
        ("LONG", st.integers(-(2**63), 2**63 - 1)),
        ("TEXT", st.text(max_size=4)),
        ("DOUBLE", st.floats(allow_nan=False, allow_infinity=False)),
    ],
)
@given(data=st.data())
def test_three_sets_share_out_the_cases_whatever_their_order(key_type, keys, data):
    written = data.draw(st.lists(keys, min_size=1, max_size=30, unique=True))
    splits = []
    for ordering in written, data.draw(st.permutations(written)):
        db = loaded(ordering, "(30 PERCENT) VALIDATION (20 PERCENT)", key_type)
        splits.append(
            [set(keys_in(db, f"Is{part}Case()")) for part in ("Test", "Validation", "Training")]
        )
    test, validation, training = splits[0]
    assert splits[0] == splits[1]
    assert (len(test), len(validation)) == (len(written) * 3 // 10, len(written) // 5)
    assert sorted([*test, *validation, *training]) == sorted(written)


def test_the_seed_or_else_the_name_decides_the_split():
    def held_out(clause, name):
        return keys_in(loaded(range(200), clause, name=name), "IsTestCase()", name)

    seeded, unseeded = "(50 PERCENT) REPEATABLE(7)", "(50 PERCENT)"
    assert (
        held_out(seeded, "A")
        == held_out(seeded, "B")
        != held_out("(50 PERCENT) REPEATABLE(8)", "A")
    )
    assert (
        held_out(unseeded, "A")
        == held_out(f"{unseeded} REPEATABLE(0)", "a")
        != held_out(unseeded, "B")
    )


@pytest.mark.parametrize("spell", [int, "SO{:06}".format], ids=["numbers", "text"])
def test_consecutive_keys_are_held_out_evenly(spell):
    keys = [spell(number) for number in range(20_000)]
    db = loaded(keys, "(25 PERCENT)", "LONG" if spell is int else "TEXT")
    held = np.isin(keys, keys_in(db, "IsTestCase()"))
    # Each tenth, by position and by last digit, has 500 on average with a deviation of 18.
    for counts in held.reshape(10, -1).sum(axis=1), held.reshape(-1, 10).sum(axis=0):
        assert np.abs(counts - 500).max() < 75


def test_the_stores_order_is_that_of_the_whole_hash(monkeypatch):
    # Few distinct high bits, so that the low ones must settle many ties.
    def weak_hash(keys, seed):
        values = keys[0].to_numpy().astype(np.uint64)
        return (values % np.uint64(7) << np.uint64(60)) | values // np.uint64(7)

    monkeypatch.setattr("dmxlite.cases.hashing.hash_keys", weak_hash)
    keys = pa.array(np.random.default_rng(0).permutation(200))
    order = case_order({"Id": keys}, 0, int).rows
    assert order.tolist() == np.argsort(weak_hash([keys], 0)).tolist()


def test_the_order_is_the_same_when_threads_share_the_sorting(monkeypatch):
    monkeypatch.setattr("dmxlite.cases.hashing.CACHED_NUMBERS", 16)
    monkeypatch.setenv("DMXLITE_THREADS", "3")
    keys = pa.array(np.random.default_rng(0).permutation(1001))
    order = case_order({"Id": keys}, 5, int).rows
    assert order.tolist() == np.argsort(hash_keys([keys], 5)).tolist()
    with pytest.raises(dmxlite.IntegrityError, match="rows 1 and 1,002 have the same key"):
        case_order({"Id": pa.concat_arrays([keys, keys[:1]])}, 5, int)
