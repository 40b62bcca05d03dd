"""Association rules as a classifier of a case-level target. The data is synthetic."""

import numpy as np
import pandas as pd
import pytest

import dmxlite


def trained(frame):
    db = dmxlite.connect()
    inputs = "".join(f", {name} LONG DISCRETE" for name in frame if name != "Y")
    db.executescript(
        f"""CREATE MINING MODEL M (Id LONG KEY{inputs}, Y LONG DISCRETE PREDICT)
        USING Microsoft_Association_Rules; INSERT INTO M ({", ".join(frame)}, Id) @rows""",
        {"rows": frame.assign(Id=range(len(frame)))},
    )
    return db


def chances(db, frame):
    query = "SELECT PredictProbability(Y, 1) FROM M NATURAL PREDICTION JOIN @rows AS t"
    return np.ravel(db.execute(query, {"rows": frame}).fetchall())


def coins(count, seed):
    """Y is a fair coin, and the inputs are noise."""
    return (
        pd.DataFrame(np.random.default_rng(seed).integers(0, 2, (count, 31)))
        .add_prefix("X")
        .rename(columns={"X0": "Y"})
    )


def test_the_luckiest_of_many_rules_is_not_believed():
    db = trained(coins(300, seed=0))
    [(best,)] = db.execute("SELECT MAX(NODE_PROBABILITY) FROM M.CONTENT WHERE NODE_TYPE = 8")
    assert best > 0.66
    assert np.abs(chances(db, coins(200, seed=1)) - 0.5).max() < 0.1


def test_a_lone_input_gets_its_rules_own_probability():
    frame = coins(300, seed=0)
    frame["X1"] = frame["Y"].where(frame.index % 10 > 3, frame["X1"])
    expected = frame["Y"][frame["X1"] == 1].mean()
    assert chances(trained(frame), pd.DataFrame({"X1": [1]})) == pytest.approx(
        [expected], abs=0.002
    )


def test_a_rule_that_never_failed_leaves_one_cases_chance_to_the_shares():
    frame = pd.DataFrame({"X": [0] * 30 + [1] * 10, "Y": [0] * 30 + [1] * 10})
    assert chances(trained(frame), frame.head(1)) == pytest.approx([10 / 40 / 41])
