"""Trees for a continuous target."""

import math

import numpy as np
import pandas as pd
import pytest

import dmxlite
from dmxlite.algorithms.trees import data
from tests.algorithms.trees import Trained, satisfies, values_of

COEFFICIENT, INTERCEPT = 7, 11


@pytest.fixture(scope="module")
def synthetic():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.uniform(-5, 5, (2000, 3)).round(1), columns=["a", "b", "idle"])
    frame["g"] = random.choice(["up", "down"], 2000)
    y = np.where(frame["g"] == "up", 3 * frame["a"], frame["b"] - 3 * frame["a"])
    return frame.assign(y=y + random.normal(size=2000) * 0.5)


def regressors(model):
    return [sorted(values_of(node, COEFFICIENT)) for _, node in model.nodes().iterrows()]


def test_a_split_is_found_where_only_the_slopes_differ(synthetic):
    model = Trained(synthetic)
    leaves = model.nodes("NODE_TYPE = 4")
    assert len(leaves) == 2
    for _, leaf in leaves.iterrows():
        [group] = set(synthetic["g"][satisfies(synthetic, leaf["NODE_RULE"])])
        slopes = {
            name: float(row["ATTRIBUTE_VALUE"])
            for name, row in values_of(leaf, COEFFICIENT).items()
        }
        assert slopes == pytest.approx({"a": 3} if group == "up" else {"a": -3, "b": 1}, abs=0.03)


def test_lines_are_split_at_their_knot_and_one_line_not_at_all():
    x = np.arange(200.0)
    bent = Trained(pd.DataFrame({"x": x, "y": abs(x - 79.5)}))
    assert bent.captions() == ["x < 79.5", "x >= 79.5"]
    assert bent.predict("y", {"x": [10.0, 150.0]}) == pytest.approx([69.5, 70.5])
    straight = Trained(pd.DataFrame({"x": x, "y": 2 * x + 1}))
    assert straight.nodes()["NODE_TYPE"].tolist() == [25]
    assert straight.predict("y", {"x": [250.0, np.nan]}) == pytest.approx([501, 200])


def test_a_difference_in_spread_alone_is_a_split():
    random = np.random.default_rng(0)
    wide = random.random(2000) < 0.5
    model = Trained(pd.DataFrame({"wide": wide, "y": random.normal(size=2000) * (1 + 2 * wide)}))
    assert model.predict("PredictStdev(y)", {"wide": [False, True]}) == pytest.approx(
        [1, 3], rel=0.06
    )


def test_the_score_of_a_split_follows_from_least_squares(synthetic):
    frame = synthetic[["a", "g", "y"]].assign(y=synthetic["y"] + 5 * synthetic["a"])

    def residuals(rows):
        return rows["y"] - np.polyval(np.polyfit(rows["a"], rows["y"], 1), rows["a"])

    unit = math.sqrt((residuals(frame) ** 2).mean() * 2000.01 / 2001)
    before = residuals(frame) / unit
    weight = (1 - (before**3).mean() ** 2) / max(2, (before**4).mean() - 1)

    def score(rows):
        count, left = len(rows), (residuals(rows) ** 2).sum() / unit**2
        variance = 0.1 + 0.9 * left / count
        fit = ((before[rows.index] ** 2).sum() - left) / (2 * max(1, left / count))
        spread = weight * count / 2 * (variance - 1 - math.log(variance))
        return fit + spread - (2 + 2 * weight) * (math.log(2000 / 2) / 2 - math.log(1 - 0.5))

    expected = sum(score(rows) for _, rows in frame.groupby("g")) - score(frame)
    assert Trained(frame).nodes()["MSOLAP_NODE_SCORE"][0] == pytest.approx(expected)


@pytest.mark.parametrize("single_precision", [False, True])
def test_each_node_holds_least_squares_on_its_cases(synthetic, single_precision, monkeypatch):
    monkeypatch.setattr(data, "_MOST_DOUBLES", 0 if single_precision else 10**6)
    random = np.random.default_rng(1)
    frame = synthetic.assign(y=synthetic["y"] + synthetic["b"] ** 2, b=synthetic["b"] + 1e9)
    for name in "ay":
        frame.loc[random.random(2000) < 0.05, name] = np.nan
    model = Trained(frame)
    predicted, stated = (np.array(model.predict(item)) for item in ("y", "PredictVariance(y)"))
    assert model.leaf_count() > 4
    for _, node in model.nodes().iterrows():
        inside, rows = satisfies(frame, node["NODE_RULE"]), node["NODE_DISTRIBUTION"]
        cases = frame[inside].dropna(subset="y")
        names, count = list(values_of(node, COEFFICIENT)), len(cases)
        assert [row["VALUETYPE"] for row in rows] == [1, 3, *[7, 8, 9] * len(names), 11]
        assert [row["SUPPORT"] for row in rows[:3]] == [inside.sum() - count, count, 0]
        assert (float(rows[1]["ATTRIBUTE_VALUE"]), rows[1]["VARIANCE"]) == pytest.approx(
            (cases["y"].mean(), cases["y"].var(ddof=0))
        )
        means = cases[names].mean()
        centred, y = (cases[names] - means).fillna(0).to_numpy(), cases["y"] - cases["y"].mean()
        slopes = np.linalg.lstsq(centred, y)[0]
        shown = np.array([float(row["ATTRIBUTE_VALUE"]) for row in rows[2:]])
        assert shown[:-1:3] == pytest.approx(slopes, rel=1e-5)
        assert shown[2::3] == pytest.approx(means.to_numpy(), abs=1e-6)
        assert shown[-1] == pytest.approx(cases["y"].mean() - slopes @ means, rel=1e-5)
        residual = ((y - centred @ slopes) ** 2).mean() * (count + 0.01) / (count + 1)
        assert rows[-1]["VARIANCE"] > residual
        if node["NODE_TYPE"] == 4:
            fitted = cases["y"].mean() + centred @ slopes
            is_within = (cases["y"].min() <= fitted) & (fitted <= cases["y"].max())
            free = cases.index[is_within]
            assert predicted[free] == pytest.approx(fitted[is_within], abs=1e-4)
            assert stated[free] == pytest.approx(rows[-1]["VARIANCE"])


def test_only_flagged_and_forced_columns_are_regressors(synthetic):
    flagged = {"b": "DOUBLE CONTINUOUS REGRESSOR"}
    assert {name for names in regressors(Trained(synthetic, **flagged)) for name in names} == {"b"}
    forced = regressors(Trained(synthetic, "FORCE_REGRESSOR = '{[IDLE]}'", **flagged))
    assert set(map(tuple, forced)) == {("idle",), ("b", "idle")}
    assert ["a", "b"] in regressors(Trained(synthetic, y="DOUBLE CONTINUOUS REGRESSOR"))


@pytest.mark.parametrize("name", ["g", "idel", "Id"])
def test_force_regressor_must_name_a_continuous_input(synthetic, name):
    with pytest.raises(dmxlite.ProgrammingError, match=rf"FORCE_REGRESSOR names \[{name}\]"):
        Trained(synthetic, f"FORCE_REGRESSOR = '{name}'")


def test_more_regressors_than_the_search_refits_all_reach_the_leaves():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(3000, 25))).add_prefix("x")
    flag = random.random(3000) < 0.5
    frame = frame.assign(flag=flag, y=frame.sum(axis=1) + 4 * flag + random.normal(size=3000))
    assert list(map(len, regressors(Trained(frame)))) == [25, 25, 25]


def test_an_exact_formula_goes_on_for_half_its_range_and_then_says_that_it_is_unsure():
    x = np.arange(12.0)
    model = Trained(pd.DataFrame({"x": x, "twin": 2 * x, "y": 10 * x - 20}))
    far = {"x": [1e9, -1e9, 15, 20], "twin": [2e9, -2e9, 30, 40]}
    assert model.predict("y", far) == pytest.approx([90 + 55, -20 - 55, 130, 145])
    *_, within, beyond = model.predict("PredictStdev(y)", far)
    assert 0 < within < 0.01 and beyond > 0.2 * (180 - 145)


def test_a_loose_formula_stops_where_its_leaf_did():
    random = np.random.default_rng(0)
    low = np.arange(2000) % 2 == 0
    x = random.random(2000) * np.where(low, 1, 100)
    frame = pd.DataFrame(
        {"low": low, "x": x, "y": np.where(low, 3 * x, 50) + random.normal(size=2000)}
    )
    at_edge, beyond = Trained(frame).predict("y", {"low": [True] * 2, "x": [1.0, 90.0]})
    assert at_edge == pytest.approx(3, abs=0.2) and beyond == pytest.approx(at_edge, abs=0.01)


def test_a_good_formula_follows_a_long_tail_but_not_past_the_targets_ends():
    random = np.random.default_rng(0)
    small = np.arange(600) % 2 == 0
    x = random.lognormal(size=600) * np.where(small, 1, 10)
    y = x * np.where(small, 5, 2) * random.normal(1, 0.1, 600)
    model = Trained(pd.DataFrame({"small": small, "x": x, "y": y}))
    larger = 2 * x[small].max()
    near, far, below = model.predict("y", {"small": [True] * 3, "x": [larger, 1e9, -1e9]})
    assert near == pytest.approx(5 * larger, rel=0.15)
    assert far <= 1.5 * y.max() and below >= 0


def test_the_last_few_days_do_not_answer_for_the_future():
    random = np.random.default_rng(0)
    days = np.arange(400).repeat(10)
    y = np.where(days < 396, 200, 20) + random.normal(size=4000) * 30
    day = pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D")
    model = Trained(
        pd.DataFrame({"day": day, "y": y}), y="DOUBLE CONTINUOUS", day="DATE CONTINUOUS"
    )
    assert model.nodes("NODE_TYPE = 4")["NODE_SUPPORT"].iloc[-1] >= 200


def test_whether_the_target_has_a_value_is_learnt_too():
    kind = np.arange(300) % 3
    model = Trained(pd.DataFrame({"kind": kind, "y": np.array([np.nan, 4, 8])[kind]}))
    rows = {"kind": [0, 1, 2]}
    assert model.predict("PredictSupport(y)", rows) == [0, 100, 100]
    assert model.predict("y", rows)[1:] == [4, 8]
    assert 4 <= model.predict("y", rows)[0] <= 8


def test_dates_are_regressed_as_days_and_shown_as_dates():
    ordered = pd.Series(pd.date_range("2020-01-01", periods=101).repeat(2))
    slow = np.arange(202) % 2
    model = Trained(
        pd.DataFrame(
            {"Ordered": ordered, "slow": slow, "y": ordered + pd.to_timedelta(2 + 8 * slow, "D")}
        )
    )
    [due] = model.predict("y", {"Ordered": [pd.Timestamp("2020-05-01")], "slow": [1]})
    assert abs(due - pd.Timestamp("2020-05-11")) < pd.Timedelta("1ms")
    rows = model.nodes()["NODE_DISTRIBUTION"][0]
    assert [rows[at]["ATTRIBUTE_VALUE"] for at in (1, 4)] == ["2020-02-26", "2020-02-20"]
    assert float(rows[2]["ATTRIBUTE_VALUE"]) == pytest.approx(1)


def test_a_constant_with_gaps_is_no_regressor():
    gap = np.arange(3000) % 3 == 0
    model = Trained(pd.DataFrame({"x": np.where(gap, np.nan, 0.1), "y": gap * 5.0}))
    assert regressors(model) == [[], [], []]
    assert model.predict("y") == (gap * 5.0).tolist()
