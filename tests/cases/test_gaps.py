"""Missing numbers in long columns, against the plain calls of Arrow and NumPy."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dmxlite
from dmxlite.cases.missing import filled, zero_gaps
from dmxlite.cases.moments import moments_of
from dmxlite.cases.store import take, to_numbers
from dmxlite.errors import DataError

COUNT = 5000


def with_gaps(shape):
    random = np.random.default_rng(0)
    return np.where(random.random(shape) < 0.5, np.nan, random.normal(size=shape) * 100)


@pytest.mark.parametrize("start", [0, 3, 16])
@pytest.mark.parametrize("beneath", [np.nan, 7.0, 7])
def test_nulls_are_read_and_moved_whatever_lies_under_them(start, beneath):
    numbers = with_gaps(COUNT)
    gaps = np.isnan(numbers)
    values = pa.array(np.where(gaps, beneath, numbers).astype(type(beneath)), mask=gaps)[start:]
    np.testing.assert_array_equal(to_numbers(values), values.to_numpy(zero_copy_only=False))
    rows = np.random.default_rng(1).permutation(len(values))
    assert take(values, rows).equals(values.take(rows))


@pytest.mark.parametrize("count", [1, COUNT])
def test_gaps_are_filled_exactly(count):
    numbers, fillers = with_gaps((3, count)), np.array([-0.1, 0.0, 1e90])
    expected = np.where(np.isnan(numbers), fillers[:, None], numbers)
    np.testing.assert_array_equal(filled(numbers, fillers), expected)
    expected = np.nan_to_num(numbers)
    zero_gaps(numbers)
    np.testing.assert_array_equal(numbers, expected)


def loaded(rows):
    db = dmxlite.connect()
    db.execute("CREATE MINING STRUCTURE S (Id LONG KEY, X DOUBLE CONTINUOUS)")
    db.execute("INSERT INTO MINING STRUCTURE S (Id, X) @rows", {"rows": rows})
    return db


def test_nan_and_null_are_both_stored_as_missing():
    numbers, is_null = with_gaps(COUNT), np.arange(COUNT) % 3 == 0
    values = pa.array(np.where(is_null, np.inf, numbers), mask=is_null)
    db = loaded(pa.table({"Id": np.arange(COUNT), "X": values}))
    rows = db.execute("SELECT Id, X FROM MINING STRUCTURE S.CASES").fetchall()
    is_missing = is_null | np.isnan(numbers)
    assert dict(map(tuple, rows)) == {
        at: None if is_missing[at] else numbers[at] for at in range(COUNT)
    }


@pytest.mark.parametrize("bad", [np.inf, -1e200])
def test_a_bad_number_among_gaps_is_refused(bad):
    numbers = with_gaps(COUNT)
    numbers[4320] = bad
    with pytest.raises(DataError, match="row 4,321"):
        loaded(pd.DataFrame({"Id": np.arange(COUNT), "X": numbers}))


def test_linear_regression_needs_no_numba():
    program = """
import sys, dmxlite, pyarrow as pa
rows = {"rows": pa.table({"Id": [1, 2, 3, 4], "X": [1, 2, None, 4.0], "Y": [2, 4, 5, 8.0]})}
db = dmxlite.connect()
db.execute('''CREATE MINING MODEL M (Id LONG KEY, X DOUBLE CONTINUOUS, Y DOUBLE CONTINUOUS PREDICT)
    USING Microsoft_Linear_Regression''')
db.execute("INSERT INTO M (Id, X, Y) @rows", rows)
db.execute("SELECT Predict(Y) FROM M NATURAL PREDICTION JOIN @rows AS t", rows).fetchall()
import dmxlite.algorithms.explain.explainer
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_moments_are_merged_over_pieces_that_may_hold_nothing():
    numbers = with_gaps(COUNT) + np.linspace(1e6, 2e6, COUNT)
    numbers[:10] = numbers[2000:2100] = np.nan
    found = moments_of(np.split(numbers, [10, 10, 500, 2000, 2100]))
    present = numbers[~np.isnan(numbers)]
    size = len(present)
    assert found[:4] == (COUNT - size, size, present.min(), present.max())
    assert found[4:6] == pytest.approx((present.mean(), present.var() * size), rel=1e-12)
    assert found.first_values.tolist() == present[:1024].tolist()
