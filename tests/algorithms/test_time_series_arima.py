"""ARIMA against statsmodels, and against planted orders and periods."""

import numpy as np
import pytest
from scipy.signal import lfilter
from statsmodels.tsa.arima.model import ARIMA

from tests.series import forecast, nodes, noise, rows_of, seasonal, train, values_of

pytestmark = pytest.mark.filterwarnings("ignore:::statsmodels")


def planted(ar=(), differences=0, ma=(), length=400, seed=0):
    values = lfilter([1, *ma], [1, *(-each for each in ar)], noise(length + 100, seed))[100:]
    for _ in range(differences):
        values = values.cumsum()
    return values + 20


def arima(values, **parameters):
    return train(values, forecast_method="ARIMA", **parameters)


def of_order(values, p, d, q):
    return arima(values, arima_ar_order=p, arima_difference_order=d, arima_ma_order=q)


def coefficients(db):
    """Each factor's AR and then its MA coefficients."""
    sides = [side for pair in zip(nodes(db, 29), nodes(db, 30), strict=True) for side in pair]
    return [value for side in sides for value in values_of(side, 7).values()]


def periods(db):
    rows = nodes(db, 27)[0]["NODE_DISTRIBUTION"]
    return {int(row["ATTRIBUTE_VALUE"]) for row in rows if row["VALUETYPE"] == 12} - {1}


def assert_agrees(db, reference, parameter_count):
    means, deviations = forecast(db, 24)
    expected = reference.get_forecast(24)
    assert (np.abs(means - expected.predicted_mean) < 0.01 * expected.se_mean).all()
    # statsmodels divides the squared shocks by n, and we by n less the parameters.
    count = reference.nobs_effective
    assert deviations == pytest.approx(
        expected.se_mean * np.sqrt(count / (count - parameter_count)), rel=0.01
    )
    assert nodes(db, 27)[0]["MSOLAP_NODE_SCORE"] == pytest.approx(reference.bic, abs=0.02)


@pytest.mark.parametrize(
    ("ar", "d", "ma", "length"),
    [
        ((0.7,), 0, (), 40),
        ((0.6, -0.3), 0, (), 400),
        ((), 0, (0.5, 0.3), 400),
        ((0.8,), 0, (0.4,), 60),
        ((0.5, -0.4), 1, (0.6,), 400),
        ((), 1, (-0.7,), 50),
        ((0.4,), 2, (), 200),
    ],
)
def test_a_given_order_agrees_with_statsmodels(ar, d, ma, length):
    values = planted(ar, d, ma, length)
    db = of_order(values, len(ar), d, len(ma))
    [root] = nodes(db, 27)
    intercept = values_of(root, 11)["a:v(Intercept)"]
    trend = "n" if intercept == 0 else "ct"[d]
    reference = ARIMA(values, order=(len(ar), d, len(ma)), trend=trend).fit()
    assert root["NODE_CAPTION"] == f"ARIMA ({len(ar)},{d},{len(ma)})"
    assert coefficients(db) == pytest.approx([*reference.arparams, *reference.maparams], abs=2e-3)
    if intercept:
        mean = intercept / (1 - reference.arparams.sum())
        assert mean == pytest.approx(reference.params[0], rel=0.01)
    assert_agrees(db, reference, len(reference.params) - 1)


def test_the_airline_model_is_found_and_agrees_with_statsmodels():
    shocks = lfilter(np.convolve([1, -0.4], [1, *[0] * 11, -0.6]), [1], noise(360))
    values = lfilter([1], np.convolve([1, -1], [1, *[0] * 11, -1]), shocks)
    values += np.resize(10 * noise(12, seed=1), 360)
    db = arima(values)
    assert nodes(db, 27)[0]["NODE_CAPTION"] == "ARIMA (0,1,1) X (0,1,1)(12)"
    reference = ARIMA(values, order=(0, 1, 1), seasonal_order=(0, 1, 1, 12)).fit()
    assert coefficients(db) == pytest.approx(reference.params[:2], abs=2e-3)
    assert_agrees(db, reference, 2)


def test_new_points_are_filtered_with_the_old_coefficients():
    values = planted((0.8,), 0, (0.4,), 130)
    db, reference = of_order(values[:100], 1, 0, 1), ARIMA(values[:100], order=(1, 0, 1)).fit()
    extended = forecast(db, "31, 36", new=rows_of(values[100:]))[0]
    assert extended == pytest.approx(reference.append(values[100:]).forecast(6), abs=0.01)
    replaced = forecast(db, 6, new=rows_of(values[100:]), option="REPLACE")[0]
    assert replaced == pytest.approx(reference.apply(values[30:]).forecast(6), abs=0.01)


@pytest.mark.parametrize(
    ("ar", "d", "ma"),
    [
        ((), 0, ()),
        ((0.7,), 0, ()),
        ((0.6, -0.5), 0, ()),
        ((0, 0, 0.6), 0, ()),
        ((), 0, (0.7,)),
        ((), 1, ()),
        ((0.6,), 1, ()),
        ((), 1, (-0.6,)),
        ((), 2, ()),
    ],
)
def test_planted_orders_are_usually_chosen(ar, d, ma):
    db = arima({str(seed): planted(ar, d, ma, 500, seed) for seed in range(20)})
    captions = [nodes(db, 27, str(seed))[0]["NODE_CAPTION"] for seed in range(20)]
    assert captions.count(f"ARIMA ({len(ar)},{d},{len(ma)})") >= 15


def test_the_description_spells_the_coefficients():
    db = of_order(planted((0.6, -0.3), 0, (0.5,)), 2, 0, 1)
    [root], (first, second, third) = nodes(db, 27), coefficients(db)
    equation, intercept = root["NODE_DESCRIPTION"].split(" Intercept:")
    assert equation == f"ARIMA ({{1,{first:.15g},{second:.15g}}},0,{{1,{third:.15g}}})"
    assert float(intercept) == pytest.approx(20 * (1 - 0.6 + 0.3), rel=0.15)
    assert [*values_of(nodes(db, 28)[0], 13).values()] == [2]


@pytest.mark.parametrize("planted_periods", [(2,), (5,), (12,), (52,), (7, 30)])
def test_planted_periods_are_found(planted_periods):
    patterns = (np.resize(4 * noise(period, seed=period), 400) for period in planted_periods)
    assert periods(arima(sum(patterns) + noise(400).cumsum() / 3)) == set(planted_periods)


def test_noise_and_walks_seldom_have_a_period():
    series = {f"{d}{seed}": planted((), d, (), 100, seed) for d in (0, 1) for seed in range(100)}
    found = arima(series).execute("CALL SystemGetForecastAccuracy(M, 1, 1)").to_pandas()["Period"]
    assert (found > 1).mean() < 0.05


def test_a_weak_cycle_needs_a_higher_setting_or_a_hint():
    weak, strong = seasonal(600, strength=0.5), seasonal()
    assert periods(arima(weak)) == set()
    assert periods(arima(weak, auto_detect_periodicity=0.9)) == {12}
    assert periods(arima(weak, periodicity_hint="{12}")) == {12}
    assert periods(arima(strong)) == {12}
    assert periods(arima(strong, auto_detect_periodicity=0)) == set()


def test_a_hint_needs_two_cycles():
    db = arima(seasonal(23), periodicity_hint="{12.2, 1}")
    assert periods(db) == set()
    assert db.notices == ["[M]: the period 12 is ignored in 1 series of under two cycles"]
    assert periods(arima(seasonal(24), periodicity_hint=12)) == {12}


def test_given_orders_are_lowered_for_a_series_too_short_for_them():
    db = of_order({"a": noise(12), "b": noise(32)}, 8, 0, 8)
    assert nodes(db, 27)[0]["NODE_CAPTION"] == "ARIMA (3,0,3)"
    assert nodes(db, 27, "b")[0]["NODE_CAPTION"] == "ARIMA (8,0,8)"
    assert forecast(db, 1)[1] > 0.3  # The noise has a deviation of 1.
    assert any("1 ARIMA model given lower orders" in notice for notice in db.notices)
