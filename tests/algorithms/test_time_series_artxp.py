"""Autoregressive trees against least squares, and against planted regimes and leaders."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import dmxlite
from dmxlite.algorithms.timeseries import leaders
from tests.series import forecast, nodes, noise, rows_of, seasonal, train, values_of


def artxp(series, **parameters):
    return train(series, forecast_method="ARTXP", **parameters)


def terms(db, key="a"):
    """The coefficients of an unsplit tree."""
    return values_of(nodes(db, 16, key)[0], 7)


def cross_terms(db):
    query = "SELECT FLATTENED ATTRIBUTE_NAME, (SELECT ATTRIBUTE_NAME FROM NODE_DISTRIBUTION WHERE VALUETYPE = 7) FROM M.CONTENT WHERE NODE_TYPE IN (15, 16)"
    return {
        (series, term)
        for series, term in db.execute(query)
        if term and not term.startswith(f"v({series.removesuffix(':v')},")
    }


def led(length=120, lag=3, seed=0):
    """`a` is 5 plus twice what `x`, a random walk, was `lag` slices before."""
    walk = noise(length + lag, seed).cumsum()
    return {"a": 5 + 2 * walk[:-lag] + noise(length, seed + 1) / 10, "x": walk[lag:]}


def regimes(length=600):
    values, shocks = [0.0], noise(length)
    for shock in shocks:
        values.append((2 + 0.6 * values[-1] if values[-1] < 0 else -1 - 0.5 * values[-1]) + shock)
    return np.array(values)


def test_a_formula_is_least_squares_and_its_variance_its_impulse_response():
    values = 50 + lfilter([1], [1, -0.6, 0.4], noise(500))
    db = artxp(values)
    inputs = np.column_stack([np.ones(492), values[7:-1], values[6:-2]])  # 8 lags were offered.
    (intercept, first, second), [squares], *_ = np.linalg.lstsq(inputs, values[8:])
    [tree] = nodes(db, 16)
    head, _, statistics, *_ = tree["NODE_DISTRIBUTION"]
    assert terms(db) == pytest.approx({"v(a,-1)": first, "v(a,-2)": second})
    assert head["ATTRIBUTE_NAME"] == "v(a,y-intercept)"
    assert (float(head["ATTRIBUTE_VALUE"]), head["SUPPORT"], head["VARIANCE"]) == pytest.approx(
        (intercept, 492, squares / 489)
    )
    assert float(statistics["ATTRIBUTE_VALUE"]) == pytest.approx(values[7:-1].mean())
    assert statistics["VARIANCE"] == pytest.approx(values[7:-1].var())

    expected = list(values)
    for _ in range(20):
        expected.append(intercept + first * expected[-1] + second * expected[-2])
    response = lfilter([1], [1, -first, -second], np.eye(20)[0])
    means, deviations = forecast(db, 20)
    assert means == pytest.approx(expected[500:])
    assert deviations == pytest.approx(np.sqrt(squares / 489 * np.cumsum(response**2)))


@pytest.mark.parametrize("lag", [1, 3, 11])
def test_a_planted_leader_is_recovered(lag):
    db = artxp(led(lag=lag))
    assert terms(db) == pytest.approx({f"v(x,-{lag})": 2}, abs=0.01)
    assert cross_terms(db) == {("a:v", f"v(x,-{lag})")}


@pytest.mark.parametrize("method", ["ARTXP", "MIXED"])
def test_a_follower_is_sure_only_as_far_as_its_leader_has_gone(method):
    series = led()
    db = train(series, forecast_method=method)
    (means, deviations), leader = forecast(db, 6), forecast(artxp(series), 3, "x")
    assert means == pytest.approx(5 + 2 * np.append(series["x"][-3:], leader[0]), abs=0.1)
    assert deviations[:3] == pytest.approx(0.1, rel=0.2)
    assert deviations[3:] == pytest.approx(2 * leader[1], rel=0.02)


def test_new_points_of_a_leader_reach_its_follower():
    means, deviations = forecast(artxp(led()), "4, 5", new=rows_of({"x": [30, -30]}, 120))
    assert means == pytest.approx([65, -55], abs=0.5)
    assert (deviations < 0.15).all()


def test_a_sentinel_among_a_leaders_new_points_does_not_reach_its_follower():
    series = led()
    means, _ = forecast(artxp(series), "4, 4", new=rows_of({"x": [999999]}, 120))
    assert means == pytest.approx(5 + 2 * series["x"][-1], abs=4)


def test_a_series_feeds_only_those_that_it_covers():
    series = led()
    rows = rows_of(series)
    for leader_lacks in 0, 119:
        assert not cross_terms(artxp(rows[(rows["k"] == "a") | (rows["t"] != leader_lacks)]))
    db = artxp(rows[(rows["k"] == "x") | rows["t"].between(10, 109)])
    assert forecast(db, 13)[0] == pytest.approx(5 + 2 * series["x"][107:], abs=0.1)


@pytest.mark.parametrize(
    ("usage", "feeds"), [("", True), ("PREDICT", True), ("PREDICT_ONLY", False)]
)
def test_a_column_feeds_others_unless_it_is_predict_only(usage, feeds):
    *_, result = dmxlite.connect().executescript(
        f"""CREATE MINING MODEL M (t LONG KEY TIME, a DOUBLE CONTINUOUS PREDICT_ONLY,
          x DOUBLE CONTINUOUS {usage}) USING Microsoft_Time_Series;
        INSERT INTO M (t, a, x) @rows;
        SELECT FLATTENED (SELECT PredictStdev(a) FROM PredictTimeSeries(a, 5)) FROM M""",
        {"rows": pd.DataFrame({"t": range(120), **led()})},
    )
    first, *_, last = (deviation for (deviation,) in result)
    assert (first < 0.2) == feeds
    assert last > 2


UNRELATED = {
    "walks with drift": lambda seed: (noise(80, seed) + 0.5).cumsum(),
    "one season": lambda seed: seasonal(80, seed),
    "growth": lambda seed: np.exp(np.arange(80) / 20 + noise(80, seed) / 5),
    "rare sales": lambda seed: noise(80, seed) > 1.5,
}


@pytest.mark.parametrize("kind", UNRELATED)
def test_only_the_planted_link_is_found_among_unrelated_series(kind):
    series = {f"n{seed}": UNRELATED[kind](seed) for seed in range(10, 160)} | led(80)
    assert cross_terms(artxp(series)) == {("a:v", "v(x,-3)")}


def test_leaders_are_sought_within_groups_and_a_notice_says_so(monkeypatch):
    monkeypatch.setattr(leaders, "MOST_LINKED_SERIES", 2)
    near, far = led(seed=5), led()
    db = artxp({"a": far["a"], "b": noise(120, 9), "c": near["a"], "d": near["x"], "x": far["x"]})
    assert cross_terms(db) == {("c:v", "v(d,-3)")}
    assert db.notices == ["[M]: series can feed each other only within groups of 2, in key order"]


def test_planted_regimes_become_leaves():
    values = regimes()
    db = artxp({"<a&>": values})
    low, high = leaves = nodes(db, 15, "<a&>")
    rule = ElementTree.fromstring(low["NODE_RULE"])
    assert rule.get("field") == "v(<a&>,-1)"
    assert abs(float(rule.get("value"))) < 0.05
    assert values_of(low, 7) == pytest.approx({"v(<a&>,-1)": 0.6}, abs=0.15)
    assert values_of(high, 7) == pytest.approx({"v(<a&>,-1)": -0.5}, abs=0.15)
    assert sum(leaf["NODE_SUPPORT"] for leaf in leaves) == len(values) - 8
    assert sum(leaf["NODE_PROBABILITY"] for leaf in leaves) == pytest.approx(1)
    for last, leaf, expected in (-3, low, 0.2), (3, high, -2.5):
        [(mean, node_id)] = db.execute(
            f"""SELECT FLATTENED (SELECT v, PredictNodeId(v) FROM PredictTimeSeries(v, 2, 2))
            FROM M NATURAL PREDICTION JOIN (SELECT 1 AS t, {last} AS v) AS n"""
        )
        assert (mean, node_id) == (pytest.approx(expected, abs=0.3), leaf["NODE_UNIQUE_NAME"])


def test_a_change_of_behaviour_splits_on_the_time():
    before, after = (
        lfilter([1], [1, each], noise(length, length)) for each, length in ((-0.8, 208), (0.8, 200))
    )
    rows = rows_of(np.append(before, after))
    db = artxp(rows.assign(t=pd.date_range("2001-01-01", periods=408)), time="DATE")
    early, late = nodes(db, 15)
    cut = pd.Timestamp("2001-01-01") + pd.Timedelta(days=8 + early["NODE_SUPPORT"])  # 8 lags.
    assert early["NODE_SUPPORT"] == pytest.approx(200, abs=10)
    assert (early["NODE_CAPTION"], late["NODE_CAPTION"]) == (
        f"$TIME < {cut:%Y-%m-%d}",
        f"$TIME >= {cut:%Y-%m-%d}",
    )
    assert forecast(db, 1)[0] == pytest.approx(-0.8 * after[-1], abs=0.3)


def test_minimum_support_and_complexity_penalty_prune():
    def leaves(values, **parameters):
        return [leaf["NODE_SUPPORT"] for leaf in nodes(artxp(values, **parameters), 15)]

    assert min(leaves(regimes())) < 295 <= min(leaves(regimes(), minimum_support=295))
    assert leaves(regimes(), minimum_support=1e30) == []
    assert leaves(regimes(200))
    assert leaves(regimes(200), complexity_penalty=1 - 1e-9) == []
    weak = lfilter([1], [1, -0.25], noise(400))
    assert terms(artxp(weak))
    assert not terms(artxp(weak, complexity_penalty=1 - 1e-9))


def test_an_unstable_forecast_stops_and_mixed_goes_on_without_it():
    values = lfilter([1], [1, -1.1], noise(40) + 1)

    def last_step(sensitivity):
        means, _ = forecast(artxp(values, instability_sensitivity=sensitivity), 300)
        return np.count_nonzero(~np.isnan(means))

    [tree] = nodes(db := artxp(values), 16)
    weights = [-terms(db).get(f"v(a,-{lag})", 0) for lag in range(1, 9)]
    response = lfilter([1], [1, *weights], np.eye(300)[0])
    unstopped = np.sqrt(tree["NODE_DISTRIBUTION"][0]["VARIANCE"] * np.cumsum(response**2))
    assert last_step(0) == 300
    for sensitivity in 1, 0.1:
        limit = 10 * values.std() / sensitivity
        assert last_step(sensitivity) == np.count_nonzero(unstopped <= limit) < 300
    stop = last_step(1)
    (result := db.execute("SELECT PredictTimeSeries(v, 300) FROM M")).fetchall()
    assert result.notices == [
        "1 series given NULL where the forecast is too uncertain; see INSTABILITY_SENSITIVITY"
    ]
    # Below 0.5, the smoothing only moves weight between ARTXP and all the rest.
    mixed, other = (
        forecast(train(values, prediction_smoothing=each), 300)[0] for each in (0.5, 0.1)
    )
    assert list(mixed[stop:]) == list(other[stop:])
    assert mixed[stop - 1] != other[stop - 1]
