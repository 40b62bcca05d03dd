"""Seasons without a hint, blends by back-test, slow sellers, quantiles and very short series."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.series import all_forecasts, forecast, nodes, noise, rows_of, train, values_of

BLEND = 1010
BLENDS = ["MIXED", "ENSEMBLE"]


def named(histories):
    return {f"{key:03}": values for key, values in enumerate(histories)}


def periods(db, key="a"):
    return [int(period) for period in values_of_type(nodes(db, BLEND, key)[0], 12)]


def values_of_type(node, value_type):
    rows = node["NODE_DISTRIBUTION"]
    return [float(row["ATTRIBUTE_VALUE"]) for row in rows if row["VALUETYPE"] == value_type]


def quantiles(db, steps, *probabilities):
    """[probability, series, step]"""
    items = ", ".join(f"PredictQuantile(v, {p}) AS q{at}" for at, p in enumerate(probabilities))
    query = f"SELECT FLATTENED (SELECT {items} FROM PredictTimeSeries(v, {steps})) FROM M"
    return np.array(db.execute(query).fetchall(), float).T.reshape(len(probabilities), -1, steps)


def dated(values, step):
    return rows_of(values).assign(t=pd.date_range("2020-01-06", periods=len(values), freq=step))


@pytest.mark.parametrize("has_dates", [True, False])
def test_days_have_a_week_and_no_period_of_a_year(has_dates):
    time = np.arange(1150)
    values = 100 - 40 * (time % 7 >= 5) + 15 * np.sin(time / 58.13) + 2 * noise(1150)
    values[time % 364 == 100] -= 30
    db = train(dated(values, "D"), time="DATE") if has_dates else train(values)
    assert periods(db) == [7]


@pytest.mark.parametrize("has_dates", [True, False])
def test_hours_have_a_day_and_a_week(has_dates):
    time = np.arange(4 * 168)
    values = (50 + 30 * np.sin(time * np.pi / 12)) * np.where(time % 168 < 120, 1, 0.6) + noise(672)
    db = train(dated(values[:-72], "h"), time="DATE") if has_dates else train(values[:-72])
    assert periods(db) == [24, 168]
    assert forecast(db, 72)[0] == pytest.approx(values[-72:], abs=7)


def test_a_smooth_year_is_found_in_weeks():
    values = 100 + 4 * np.sin(np.arange(115) * np.pi / 26) + 3 * noise(115)
    assert periods(train(dated(values, "7D"), time="DATE")) == [52]


@pytest.mark.parametrize(("step", "cycle", "length"), [("7D", 52, 85), ("MS", 12, 21)])
@pytest.mark.parametrize("strength", [0, 1])
def test_under_two_years_the_last_is_repeated_if_that_has_worked(step, cycle, length, strength):
    truth = 100 + strength * 20 * np.resize(noise(cycle, 99), length + 6).clip(-2)
    times = pd.date_range("2020-01-01", periods=length, freq=step)
    rows = rows_of(named(truth[:length] + 3 * noise(length, key) for key in range(12)))
    means, _ = all_forecasts(train(rows.assign(t=np.tile(times, 12)), time="DATE"), 6)
    assert np.abs(means - truth[length:]).mean() < (4 if strength else 1.3)


def test_a_season_too_weak_for_one_series_is_found_in_many():
    histories = [50 + 0.8 * np.resize(noise(12, 99), 48) + noise(48, key) for key in range(30)]
    together = train(named(histories))
    alone = sum(periods(train(values)) == [12] for values in histories[:10])
    assert sum(periods(together, f"{key:03}") == [12] for key in range(10)) == 10 > 6 >= alone


def test_a_season_of_the_calendar_that_the_panel_lacks_must_stand_out():
    histories = [noise(140, key) for key in range(80)]
    histories[1] += 3 * (np.arange(140) % 7 == 0)
    days = np.tile(pd.date_range("2024-01-01", periods=140), 80)
    db = train(rows_of(named(histories)).assign(t=days), time="DATE")
    assert [key for key in range(80) if periods(db, f"{key:03}")] == [1]


def test_a_panel_of_bursts_has_no_periods():
    random = np.random.default_rng(0)
    db = train(named(random.poisson(4, (80, 40)) * (random.random((80, 40)) < 0.2)))
    query = "SELECT NODE_DISTRIBUTION FROM M.CONTENT WHERE NODE_TYPE = 1010"
    assert not any(row["VALUETYPE"] == 12 for (rows,) in db.execute(query) for row in rows)


@pytest.mark.parametrize("method", BLENDS)
def test_short_series_learn_from_each_other(method):
    """Each value is 0.9 of the one three before, which 14 values cannot show."""
    values = np.random.default_rng(0).normal(size=(150, 57))
    for time in range(3, 57):
        values[:, time] += 0.9 * values[:, time - 3]
    past, future = values[:, 40:54], values[:, 54:]
    errors = [
        np.abs(all_forecasts(train(named(past), forecast_method=each), 3)[0] - future).mean()
        for each in (method, "ARIMA")
    ]
    assert errors[0] < 0.9 * errors[1]


@pytest.mark.parametrize("option", ["EXTEND", "REPLACE"])
def test_a_blend_follows_new_points(option):
    walk = 100 + noise(80).cumsum()
    db, new = train(walk), rows_of(walk[-1] + np.array([2, 4, 6, 6, 6, 6, 6]), 80)
    means, _ = forecast(db, 8, new=new, option=option)
    assert means[7 if option == "EXTEND" else 0] == pytest.approx(walk[-1] + 6, abs=0.7)


def test_a_gap_among_new_points_is_forecast_from_the_points_before_it():
    walk = 100 + noise(80).cumsum()
    db, points = train(walk), walk[-1] + np.array([1, np.nan, np.nan, 3, np.nan, 0])
    whole = forecast(db, 7, new=rows_of(points, 80))
    assert whole[:, :3] == pytest.approx(forecast(db, 3, new=rows_of(points[:1], 80)))
    assert whole[:, :5] == pytest.approx(forecast(db, 5, new=rows_of(points[:4], 80)))


@pytest.fixture(scope="module")
def sales():
    """Synthetic slow sellers: a chance of 0.3 of a sale, whose size is 1 more than a Poisson 2."""
    random = np.random.default_rng(0)
    return (random.random((100, 72)) < 0.3) * (1.0 + random.poisson(2, (100, 72)))


@pytest.mark.parametrize("method", BLENDS)
def test_slow_sellers_get_their_own_method_and_their_true_mean(sales, method):
    db = train(named(sales[:, :60]), forecast_method=method)
    [node] = nodes(db, BLEND, "000")
    weights = values_of(node, 7)
    assert node["NODE_CAPTION"] == "Blend for intermittent demand"
    assert sum(weights.values()) == pytest.approx(1)
    assert max(weights, key=weights.get) == "000:v(Intermittent Demand)"
    means, _ = all_forecasts(db, 12)
    assert means.mean() == pytest.approx(0.9, abs=0.08)
    assert means.std() < 0.35


def test_the_zeros_before_a_launch_make_no_slow_seller():
    db = train(np.append(np.zeros(70), np.random.default_rng(0).poisson(50, 30)))
    assert quantiles(db, 1, 0.1)[0, 0, 0] > 25  # A slow seller's would be 0.


def test_a_slow_sellers_quantiles_are_those_of_its_sales(sales):
    probabilities = 0.05, 0.5, 0.8, 0.9, 0.975
    found = quantiles(train(named(sales[:, :60])), 12, *probabilities)
    sizes = 1 + stats.poisson.ppf((np.array(probabilities[2:]) - 0.7) / 0.3, 2)
    assert np.median(found, axis=(1, 2)) == pytest.approx([0, 0, *sizes], abs=0.5)
    assert (found % 1 == 0).all() and (np.diff(found, axis=0) >= 0).all()


@pytest.mark.parametrize("method", BLENDS)
def test_quantiles_follow_skewed_errors_and_agree_with_the_deviation(method):
    values = 100 + np.random.default_rng(0).gamma(3, 2, (80, 110))
    db, probabilities = (
        train(named(values[:, :100]), forecast_method=method),
        (0.025, 0.1, 0.9, 0.975),
    )
    found = quantiles(db, 10, *probabilities)
    assert (values[:, 100:] <= found).mean(axis=(1, 2)) == pytest.approx(probabilities, abs=0.04)
    means, deviations = all_forecasts(db, 10)
    assert found[-1] - found[0] == pytest.approx(3.92 * deviations, rel=1e-4)
    assert (found[-1] - means > 1.2 * (means - found[0])).all()


@pytest.mark.parametrize("method", BLENDS)
def test_intervals_hold_on_short_series_whose_trends_wander(method):
    random = np.random.default_rng(0)
    slopes = random.normal(3, 2, (300, 1)) + random.normal(0, 0.8, (300, 22)).cumsum(axis=1)
    values = 500 + (slopes + random.normal(0, 2, (300, 22))).cumsum(axis=1)
    low, high = quantiles(train(named(values[:, :16]), forecast_method=method), 6, 0.025, 0.975)
    assert 0.92 < np.mean((low <= values[:, 16:]) & (values[:, 16:] <= high)) < 0.98


def test_quantiles_stay_within_the_bounds():
    db = train(5 + 2 * noise(60).clip(-2), maximum_series_value=7)
    low, high = quantiles(db, 6, 1e-9, 1 - 1e-9)
    assert (low == 0).all() and (high == 7).all()


def test_errors_that_grow_with_the_season_get_wider_bands_at_its_peak():
    season = np.resize([10, 10, 10, 100], 84)
    db = train(named(season * (1 + noise(84, key) / 10) for key in range(40)))
    deviations = all_forecasts(db, 4)[1].mean(axis=0)
    assert deviations[3] == pytest.approx(10, rel=0.35)
    assert deviations[0] < deviations[3] / 3


@pytest.mark.parametrize("method", [*BLENDS, "ARIMA", "ARTXP"])
def test_a_series_too_short_to_fit_repeats_its_last_value(method):
    db = train({"a": noise(30), "b": [4, 7]}, forecast_method=method)
    assert db.notices == [
        "[M]: series [b:v] is too short to fit: the forecast is its last value, if it has one"
    ]
    means, deviations = forecast(db, 4, "b")
    assert list(means) == [7] * 4
    assert deviations[3] == 2 * deviations[0] > 6
    assert list(forecast(db, 3, "b", rows_of({"b": [9]}, 2))[0]) == [9] * 3
