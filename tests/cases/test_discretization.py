from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dmxlite


def buckets(values, declaration):
    """Each bucket's low, midpoint, high and training cases."""
    db = dmxlite.connect()
    db.executescript(
        f"""CREATE MINING MODEL M (Id LONG KEY, X {declaration} PREDICT) USING Microsoft_Decision_Trees;
        INSERT INTO M (Id, X) @rows""",
        {"rows": pd.DataFrame({"Id": range(len(values)), "X": values})},
    )
    return db.execute(
        """SELECT FLATTENED (SELECT RangeMin(X), X, RangeMax(X), $SUPPORT FROM PredictHistogram(X)
        WHERE X IS NOT NULL ORDER BY RangeMin(X)) FROM M"""
    ).fetchall()


def test_equal_areas_have_equal_counts_and_show_as_midpoints():
    assert buckets(np.arange(12.0) ** 2, "DOUBLE DISCRETIZED(EQUAL_AREAS, 3)") == [
        (0, 6.25, 12.5, 4),
        (12.5, 34.5, 56.5, 4),
        (56.5, 88.75, 121, 4),
    ]


def test_ties_are_never_divided():
    counts = [
        row[3] for row in buckets([1] * 90 + list(range(2, 12)), "LONG DISCRETIZED(EQUAL_AREAS, 5)")
    ]
    assert counts == [90, 10]


def test_automatic_turns_to_clusters_when_ties_lose_buckets():
    values = [0] * 900 + [100, 101] * 30 + [500, 501] * 20
    assert [row[3] for row in buckets(values, "LONG DISCRETIZED(AUTOMATIC, 3)")] == [900, 60, 40]


def test_clusters_cut_between_planted_groups():
    random = np.random.default_rng(0)
    values = np.concatenate(
        [random.normal(mean, 1, size) for mean, size in ((0, 2000), (15, 300), (40, 700))]
    )
    assert [row[3] for row in buckets(values, "DOUBLE DISCRETIZED(CLUSTERS, 3)")] == [
        2000,
        300,
        700,
    ]


def test_dates_and_text_are_cut_too():
    days = pd.date_range("2024-01-01", periods=4, freq="2D")
    first, second = buckets(days, "DATE DISCRETIZED(EQUAL_AREAS, 2)")
    assert first == (datetime(2024, 1, 1), datetime(2024, 1, 2, 12), datetime(2024, 1, 4), 2)
    assert second[2] == datetime(2024, 1, 7)
    assert buckets(list("dBca"), "TEXT DISCRETIZED(EQUAL_AREAS, 2)") == [
        ("a", "a", "c", 2),
        ("c", "c", "d", 2),
    ]


def test_a_whole_midpoint_rounds_half_up():
    db = dmxlite.connect()
    db.executescript("""
        CREATE MINING MODEL M (Id LONG KEY, Age LONG CONTINUOUS PREDICT) USING Microsoft_Decision_Trees;
        INSERT INTO M (Id, Age) (SELECT 1, 26 UNION SELECT 2, 97)""")
    assert db.execute("SELECT DISTINCT Age FROM M").fetchall() == [(None,), (62,)]


@pytest.mark.parametrize("method", ["AUTOMATIC", "EQUAL_AREAS", "CLUSTERS"])
@given(values=st.lists(st.integers(-20, 20), min_size=1, max_size=40), count=st.integers(1, 6))
def test_buckets_are_half_open_and_hold_their_midpoints(method, values, count):
    found = buckets(values, f"LONG DISCRETIZED({method}, {count})")
    assert len(found) <= count
    assert (found[0][0], found[-1][2]) == (min(values), max(values))
    for low, middle, high, support in found:
        inside = range(low, high + ((low, high) == found[-1][::2]))
        assert middle in inside
        assert support == sum(value in inside for value in values) > 0
