"""Wild values, runaway formulas, the floor at zero and whole numbers, on every path to a forecast."""

import numpy as np
import pandas as pd
import pytest

import dmxlite
from tests.series import WAYS_OF_FORECASTING, all_forecasts, forecast, noise, rows_of, train
from tests.synthetic_series import generate

RISING = 100 * 1.04 ** np.arange(19) + noise(19)
LOW = 3 + noise(24) / 2
FALLING = 180 - 5 * np.arange(36) + noise(36)
FLOORED = "held at 0 for never having been negative; set MINIMUM_SERIES_VALUE to allow less"
WILD = "not followed: too far from the values nearby"


@pytest.fixture(params=WAYS_OF_FORECASTING, ids=lambda way: "-".join(dict(way).values()))
def way(request):
    return dict(request.param)


def notices_of(db, query, **parameters):
    (result := db.execute(query, parameters)).fetchall()
    return result.notices


# A history, its wild ending, and the range of the next six values without that ending.
ENDINGS = {
    "a spike": (LOW, [120], (2, 4.5)),
    "a step and a spike": (LOW, [9, 120], (2, 4.5)),
    "a partial last month": (RISING, [60], (195, 290)),
    "a first sale": (np.zeros(38), [40], (0, 2)),
    "a sentinel": (LOW, [-9999], (2, 4.5)),
}


@pytest.mark.parametrize("name", ENDINGS)
def test_a_wild_ending_is_not_followed_however_it_arrives(way, name):
    history, ending, (low, high) = ENDINGS[name]
    whole, before = train([*history, *ending], **way), train(history, **way)
    new, count = rows_of(ending, len(history)), len(ending)
    extended = forecast(before, count + 6, new=new)
    assert list(extended[0, :count]) == ending
    historic = train([*history, *ending, *history[-6:]], historical_model_gap=6, **way)
    for means, deviations in (
        forecast(whole, 6),
        extended[:, count:],
        forecast(before, 6, new=new, option="REPLACE"),
        forecast(historic, "-6, -1"),
    ):
        assert low <= means.min() <= means.max() <= high
        # It may yet prove to be the new level, and the band allows for that.
        assert (np.abs(ending[-1] - means) < 2.5 * deviations)[0]
    counted = f"{count} wild value{'s' * (count > 1)} {WILD}"
    assert whole.notices == [f"[M]: {counted}"]
    for option in "EXTEND", "REPLACE":
        query = f"""SELECT PredictTimeSeries(v, 6, {option}_MODEL_CASES) FROM M
            NATURAL PREDICTION JOIN @new AS n"""
        assert counted in notices_of(before, query, new=new)


def test_a_short_series_does_not_follow_a_spike_either(way):
    assert forecast(train([3, 2, 4, 3, 2, 3, 120], **way), 6)[0] == pytest.approx(3, abs=1)


def test_a_wild_last_value_is_seen_through_a_season(way):
    values = 200 + 60 * np.sin(np.arange(60) * np.pi / 6) + noise(60)
    db = train([*values[:45], values[45] + 100], **way)  # Within the range of the history.
    assert forecast(db, 12)[0] == pytest.approx(values[46:58], abs=6)


@pytest.mark.parametrize("lasted", [2, 4, 12])
@pytest.mark.parametrize("level", [20, 400])
def test_a_shift_that_has_lasted_is_followed_and_starts_no_trend(way, level, lasted):
    db = train(np.append(100 + noise(36), level + noise(lasted, 1)), **way)
    assert forecast(db, 12)[0] == pytest.approx(level, abs=abs(level - 100) / 10)
    assert db.notices == []


def test_a_return_after_a_closure_is_believed(way):
    db = train(np.concatenate([100 + noise(40), np.zeros(4), [101]]), **way)
    assert forecast(db, 6)[0].mean() > 70


def test_a_new_point_after_a_gap_is_believed(way):
    db, new = train(3 * np.arange(30) + noise(30), **way), rows_of([90, *[np.nan] * 19, 150], 30)
    assert forecast(db, 22, new=new)[0, -1] == pytest.approx(153, abs=4)


def test_a_yearly_peak_is_not_wild_even_when_it_comes_last(way):
    [values] = generate("yearly peak", 1, 60)
    db = train(values[:48], **way)
    assert db.notices == []
    assert forecast(db, 12)[0] == pytest.approx(values[48:], rel=0.25)


@pytest.mark.parametrize("sizes", [(60, 140), (100, 100)], ids=["varied", "a standard order"])
def test_bursts_that_keep_coming_count_in_the_average(way, sizes):
    random = np.random.default_rng(0)
    values = np.where(
        random.random(200) < 0.12, random.uniform(*sizes, 200), random.poisson(2, 200)
    )
    assert forecast(train(values, **way), 24)[0].mean() == pytest.approx(values.mean(), rel=0.3)


@pytest.mark.parametrize("wild", [[0], [9.97e36], [-9999] * 7], ids=["a zero", "huge", "a run"])
def test_wild_values_within_a_history_are_counted_and_stay_in_its_cases(way, wild):
    values = 100 + noise(60)
    values[30 : 30 + len(wild)] = wild
    means, deviations = forecast(db := train(values, **way), 6)
    assert means == pytest.approx(100, abs=2)
    assert deviations == pytest.approx(1.2, abs=0.6)
    assert db.notices[0].startswith(f"[M]: {len(wild)} wild value")
    assert db.execute("SELECT v FROM M.CASES WHERE t = 30").fetchone() == (wild[0],)


@pytest.mark.parametrize("kind", ["lumpy", "spiky"])
def test_no_bursty_series_is_forecast_far_above_its_highest_value(way, kind):
    histories = generate(kind, 300, 36)
    db = train({f"{key:03}": values for key, values in enumerate(histories)}, **way)
    means, _ = all_forecasts(db, 24)
    assert (means <= 1.5 * histories.max(axis=1, keepdims=True)).all()


def test_a_line_goes_on_far_beyond_its_range(way):
    means, _ = forecast(train(50 + 3 * np.arange(40) + noise(40), **way), 400)
    assert means[[0, 99, 399]] == pytest.approx([170, 467, 1367], rel=0.05)


@pytest.mark.parametrize("rate", [1.03, 1.1, 1.3])
@pytest.mark.parametrize("base", [0, 500])
def test_artxp_follows_exponential_growth(rate, base):
    values = base + 20 * rate ** np.arange(42) * (1 + noise(42) / 1000)
    db = train(values[:30], forecast_method="ARTXP")
    assert forecast(db, 12)[0] == pytest.approx(values[30:], rel=0.05)


def test_artxp_follows_growth_that_is_reset_again_and_again():
    values = [10.0]
    for shock in noise(303):
        values.append(1.25 * values[-1] * (1 + shock / 300) if values[-1] < 100 else 20 + 3 * shock)
    start = max(time for time in range(290) if values[time] < 30)
    means, _ = forecast(train(values[: start + 1], forecast_method="ARTXP"), 4)
    assert means == pytest.approx(values[start + 1 : start + 5], rel=0.03)


def test_a_given_model_that_runs_away_is_held_near_the_history():
    values = np.append(10 + noise(30), [30, 50])
    orders = {"arima_ar_order": 0, "arima_difference_order": 2, "arima_ma_order": 0}
    means, _ = forecast(train(values, forecast_method="ARIMA", **orders), 50)
    assert means[:2] == pytest.approx([70, 90])
    assert means.max() == means[-1] == pytest.approx(2.5 * 50)


def test_a_series_that_was_never_negative_stops_at_zero(way):
    series = {"a": FALLING, "b": 2 * FALLING, "c": np.append(FALLING[1:], -1), "d": FALLING + 500}
    db, free = train(series, **way), train(series, minimum_series_value=-1e9, **way)
    (means, deviations), (lower, spread) = all_forecasts(db, 6), all_forecasts(free, 6)
    assert (lower[:3, -1] < -15).all()
    assert np.array_equal(means, np.maximum(lower, [[0], [0], [-np.inf], [0]]))
    assert np.array_equal(deviations, spread)
    twice = "SELECT PredictTimeSeries(v, 6), PredictTimeSeries(v, 4, 9) FROM M"
    assert notices_of(db, twice) == [f"2 series {FLOORED}"]
    assert notices_of(db, "SELECT PredictTimeSeries(v, -9, -8) FROM M") == []
    assert notices_of(free, twice) == []


def test_the_floor_holds_for_new_points_past_steps_and_back_tests(way):
    db = train(np.append(FALLING, np.zeros(6)), historical_model_gap=6, **way)
    assert list(forecast(db, "-4, -1")[0]) == [0] * 4
    assert notices_of(db, "SELECT PredictTimeSeries(v, -4) FROM M") == [f"1 series {FLOORED}"]
    scores = (result := db.execute("CALL SystemGetForecastAccuracy(M, 6, 1)")).to_pandas()
    assert scores["MAE"][0] < 0.5
    assert result.notices == [f"[M]: 1 series {FLOORED}"]

    db = train(FALLING[:30], **way)
    for option in "EXTEND", "REPLACE":
        assert forecast(db, 12, new=rows_of(FALLING[30:], 30), option=option)[0, -1] == 0
        assert forecast(db, 12, new=rows_of(FALLING[30:] - 6, 30), option=option)[0, -1] < -15


def test_a_negative_sentinel_does_not_lift_the_floor_and_a_negative_ceiling_does(way):
    assert forecast(train(np.where(np.arange(36) == 9, -9999, FALLING), **way), 6)[0, -1] == 0
    assert forecast(train(FALLING, maximum_series_value=-2, **way), 6)[0, -1] < -15


@pytest.fixture
def counts():
    slow = {f"{key:02}": values for key, values in enumerate(generate("slow", 20, 60))}
    return slow | {"busy": np.round(12.4 + noise(60))}


def test_whole_forecasts_of_slow_series_keep_the_running_total(way, counts):
    whole, exact = (train(counts, value=kind, **way) for kind in ("LONG", "DOUBLE"))
    (rounded, deviations), (means, spread) = all_forecasts(whole, 28), all_forecasts(exact, 28)
    assert np.abs((rounded - means)[:-1].cumsum(axis=1)).max() < 0.5 + 1e-9
    assert np.array_equal(rounded[-1], np.floor(means[-1] + 0.5))
    assert np.array_equal(deviations, spread)
    assert np.array_equal(all_forecasts(whole, "4, 6")[0], rounded[:, 3:6])


def test_whole_totals_hold_for_new_points_and_past_steps(way, counts):
    whole, exact = (train(counts["00"], value=kind, **way) for kind in ("LONG", "DOUBLE"))
    new = rows_of([1, 0, 2], 60)
    for steps, options in (28, {"new": new}), (28, {"new": new, "option": "REPLACE"}), (-10, {}):
        rounded, means = (forecast(db, steps, **options)[0] for db in (whole, exact))
        assert np.abs((rounded - means).cumsum()).max() < 0.5 + 1e-9


def test_each_column_of_a_nested_table_is_rounded_and_floored_by_itself():
    rows = pd.DataFrame({"k": 1, "t": range(36), "n": generate("slow", 1, 36)[0], "v": FALLING})
    *_, result = dmxlite.connect().executescript(
        """CREATE MINING MODEL M (k LONG KEY, s TABLE PREDICT (t LONG KEY TIME, n LONG CONTINUOUS,
          v DOUBLE CONTINUOUS)) USING Microsoft_Time_Series;
        INSERT INTO M (k, s (SKIP, t, n, v)) SHAPE {(SELECT 1 AS k)} APPEND ({@rows} RELATE k TO k) AS s;
        SELECT FLATTENED PredictTimeSeries(s, 36) FROM M""",
        {"rows": rows},
    )
    _, sold, falling = np.array(result.fetchall()).T
    assert sold.sum() == pytest.approx(rows["n"].sum(), rel=0.25)
    assert len(set(sold)) > 1
    assert falling.min() == falling[-1] == 0


def test_a_back_test_scores_the_whole_numbers_that_a_query_gives(way, counts):
    earlier = train({key: values[:-7] for key, values in counts.items()}, value="LONG", **way)
    errors = np.abs(all_forecasts(earlier, 7)[0] - [values[-7:] for values in counts.values()])
    result = train(counts, value="LONG", **way).execute("CALL SystemGetForecastAccuracy(M, 7, 1)")
    assert result.to_pandas()["MAE"].tolist()[: len(counts)] == pytest.approx(errors.mean(axis=1))
