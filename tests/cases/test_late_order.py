"""A regression on many cases puts off their shuffle, and nothing else can tell."""

import numpy as np
import pandas as pd
import pytest

import dmxlite
from dmxlite.cases import late_order, loading

COUNT = 2**17
NAMES = "Id, Celsius, Fahrenheit, Gappy, Rare, Y"


@pytest.fixture(autouse=True)
def _fewer_cases_wait(monkeypatch):
    monkeypatch.setattr(loading, "FEWEST_CASES", COUNT)


def synthetic(rare_share=0.2):
    random = np.random.default_rng(0)
    celsius, gappy, rare, noise = random.normal(size=(4, COUNT))
    celsius.sort()  # So that the source's first rows are no fair sample.
    frame = pd.DataFrame({"Id": 3 * np.arange(COUNT), "Celsius": celsius})
    frame["Fahrenheit"] = celsius * 1.8 + 32
    frame["Gappy"] = np.where(random.random(COUNT) < 0.5, gappy, np.nan)
    frame.loc[::1000, "Gappy"] = -9999
    frame["Rare"] = np.where(random.random(COUNT) < rare_share, rare, np.nan)
    frame["Y"] = 3 * celsius + gappy + noise * (5 + celsius)
    return frame


def trained(frame):
    db = dmxlite.connect()
    db.add_source("S", {"t": frame})
    inputs = ", ".join(f"{name} DOUBLE CONTINUOUS" for name in frame.columns[1:])
    db.execute(
        f"CREATE MINING MODEL M (Id LONG KEY, {inputs} PREDICT) USING Microsoft_Linear_Regression"
    )
    db.execute(f"INSERT INTO M ({NAMES}) OPENQUERY(S, 'SELECT {NAMES} FROM t')")
    return db


def answers(db):
    query = "SELECT Predict(Y), PredictStdev(Y) FROM M NATURAL PREDICTION JOIN (SELECT {}) AS t"
    cases = "1 AS Celsius, 1 AS Gappy", "40 AS Fahrenheit", "-9999 AS Gappy"
    return [number for case in cases for number in db.execute(query.format(case)).fetchone()]


@pytest.fixture
def sorted_counts(monkeypatch):
    """How many cases each sort of late columns took."""
    counts, case_order = [], late_order.case_order

    def counted(keys, *rest):
        counts.append(len(*keys.values()))
        return case_order(keys, *rest)

    monkeypatch.setattr(late_order, "case_order", counted)
    return counts


@pytest.mark.parametrize("rare_share", [0.2, 0.01])
def test_row_order_changes_no_regression(rare_share, sorted_counts):
    frame = synthetic(rare_share)
    rising, falling = answers(trained(frame)), answers(trained(frame[::-1]))
    assert rising == pytest.approx(falling, rel=1e-11)
    assert len(sorted_counts) == 1
    assert sorted_counts[0] < COUNT / 3


def test_whatever_else_reads_the_cases_finds_them_shuffled(sorted_counts, tmp_path):
    def folds(db):
        call = "CALL SystemGetCrossValidationResults(M_Structure, M, 2, 50000, 'Y')"
        return db.execute(call).fetchall()

    frame = synthetic()
    expected = folds(trained(frame[::-1]))
    late, exported, imported = trained(frame), trained(frame), dmxlite.connect()
    frame.loc[:, "Y"] = 0.0  # The store has its own copy.
    exported.execute(f"EXPORT MINING STRUCTURE M_Structure TO '{tmp_path / 'm.dmb'}'")
    imported.execute(f"IMPORT FROM '{tmp_path / 'm.dmb'}'")
    assert folds(late) == folds(imported) == expected
    assert sorted_counts.count(COUNT) == 2


def test_a_repeated_key_is_still_refused():
    frame = synthetic()
    frame.loc[70_000, "Id"] = frame["Id"][69_999]
    with pytest.raises(dmxlite.IntegrityError, match="rows 70,000 and 70,001 have the same key"):
        trained(frame)
