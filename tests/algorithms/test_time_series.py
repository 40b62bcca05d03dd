"""Blends, bounds, gaps, historic models and back-tests; and accuracy on real series."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from statsmodels.tsa.holtwinters import SimpleExpSmoothing

import dmxlite
from dmxlite.algorithms import predictions
from dmxlite.algorithms.timeseries import fitting
from tests.series import forecast, nodes, noise, rows_of, seasonal, train, values_of

SAMPLE = Path(__file__).resolve().parents[2] / "samples" / "forecasting.dmx"


def test_smoothing_moves_in_straight_lines_from_artxp_to_arima():
    artxp, arima = (
        forecast(train(seasonal(), forecast_method=each), 9) for each in ("ARTXP", "ARIMA")
    )
    blends = {
        each: forecast(train(seasonal(), prediction_smoothing=each), 9)
        for each in (0, 0.25, 0.5, 0.75, 1)
    }
    assert blends[0] == pytest.approx(artxp)
    assert blends[1] == pytest.approx(arima)
    assert blends[0.5] != pytest.approx(artxp) and blends[0.5] != pytest.approx(arima)
    assert blends[0.25] == pytest.approx((artxp + blends[0.5]) / 2)
    assert blends[0.75] == pytest.approx((arima + blends[0.5]) / 2)


@pytest.mark.parametrize(
    ("method", "types"),
    [
        ("ARTXP", [16]),
        ("ARIMA", [27]),
        ("MIXED", [16, 27, 1010]),
        ("ENSEMBLE", [27, 1000, 1000, 1010]),
    ],
)
def test_the_method_says_what_is_trained(method, types):
    query = "SELECT NODE_TYPE FROM M.CONTENT WHERE PARENT_UNIQUE_NAME = 'TS'"
    assert [each for (each,) in train(seasonal(), forecast_method=method).execute(query)] == types


def test_the_ensembles_smoothing_weight_agrees_with_statsmodels():
    values = lfilter([1, -0.55], [1, -1], noise(2000))  # Smoothing by 0.45 is best for this.
    reference = SimpleExpSmoothing(values, initialization_method="estimated").fit()
    db = train(values, forecast_method="ENSEMBLE")
    for node in nodes(db, 1000):
        weight = values_of(node, 7)["a:v(Level Weight)"]
        assert weight == pytest.approx(reference.params["smoothing_level"], abs=0.05)
    means, deviations = forecast(db, 5)
    assert means == pytest.approx(reference.forecast(5), abs=0.15)
    assert deviations == pytest.approx(np.sqrt(1 + 0.45**2 * np.arange(5)), rel=0.05)


def test_the_ensemble_follows_seasons_that_grow_with_the_series():
    time = np.arange(108)
    values = (20 + 3 * time) * (1 + 0.4 * np.sin(time * np.pi / 6)) * (1 + noise(108) / 50)
    db = train(values[:96], forecast_method="ENSEMBLE")
    assert "multiplicative" in nodes(db, 1000)[0]["NODE_DESCRIPTION"]
    assert forecast(db, 12)[0] == pytest.approx(values[96:], rel=0.08)
    assert (
        "additive"
        in nodes(train(seasonal() - 120, forecast_method="ENSEMBLE"), 1000)[0]["NODE_DESCRIPTION"]
    )
    assert np.isfinite(forecast(db, 3, new=rows_of([0, -5]), option="REPLACE")).all()


def test_bounds_clamp_forecasts_but_neither_deviations_nor_new_points():
    free = forecast(train(seasonal()), "-10, 24")
    db = train(seasonal(), minimum_series_value=145, maximum_series_value=155)
    means, deviations = forecast(db, "-10, 24")
    assert free[0].min() < 145 < 155 < free[0].max()
    assert list(means) == list(free[0].clip(145, 155))
    assert list(deviations) == list(free[1])
    assert forecast(db, 1, new=rows_of([999]))[0] == [999]


@pytest.mark.parametrize("substitute", ["Previous", "mean", 7.5, "-3"])
def test_a_substitute_acts_as_if_it_had_been_in_the_data(substitute):
    gappy, whole = seasonal(60), seasonal(60)
    gappy[[20, 21, 58]] = np.nan
    for at in 20, 21, 58:
        stand_ins = {"Previous": whole[at - 1], "mean": np.nanmean(gappy[:at])}
        whole[at] = stand_ins.get(substitute, substitute)
    db, expected = (
        train(rows_of(gappy).drop(21), missing_value_substitution=substitute),
        train(whole),
    )
    assert forecast(db, 6) == pytest.approx(forecast(expected, 6))
    filled = "[M]: 3 missing values filled in by MISSING_VALUE_SUBSTITUTION"
    assert db.notices == [filled, *expected.notices]
    stand_in = {"Previous": 130, "mean": np.append(whole, 130).mean()}.get(substitute, substitute)
    assert forecast(db, 6, new=rows_of([130, np.nan, 135]), option="REPLACE") == pytest.approx(
        forecast(expected, 6, new=rows_of([130, stand_in, 135]), option="REPLACE")
    )


def test_missing_values_at_either_end_are_no_gaps():
    db = train([np.nan, np.nan, 1, 2, 3, 4, np.nan])
    assert db.execute("SELECT FLATTENED PredictTimeSeries(v) FROM M").fetchall() == [(6, 5)]


def test_columns_that_end_apart_share_their_times_in_a_table():
    rows = pd.DataFrame({"k": 1, "t": range(6), "a": range(6), "b": [0, 10, 20, 30, None, None]})
    *_, result = dmxlite.connect().executescript(
        """CREATE MINING MODEL M (k LONG KEY, n TABLE PREDICT (t LONG KEY TIME, a LONG CONTINUOUS,
          b LONG CONTINUOUS)) USING Microsoft_Time_Series;
        INSERT INTO M (k, n (SKIP, t, a, b)) SHAPE {(SELECT 1 AS k)} APPEND ({@rows} RELATE k TO k) AS n;
        SELECT n, PredictTimeSeries(b) FROM M""",
        {"rows": rows},
    )
    assert result.fetchall() == [([{"$TIME": 6, "a": 6, "b": 60}], [{"$TIME": 4, "b": 40}])]


@pytest.mark.parametrize("gap_name", ["historical_model_gap", "historic_model_gap"])
def test_a_past_step_comes_from_the_latest_model_that_has_not_seen_it(gap_name):
    values = seasonal(60)
    db = train(values, historic_model_count=2, **{gap_name: 4})
    expected = np.hstack(
        [np.full((2, 2), np.nan), *(forecast(train(values[:-cut]), 4) for cut in (8, 4))]
    )
    np.testing.assert_array_equal(forecast(db, "-10, -1"), expected)
    np.testing.assert_array_equal(forecast(db, "-6, -3"), expected[:, 4:8])
    assert np.isnan(forecast(train(values, historic_model_count=0), -1)).all()


def test_other_models_of_a_structure_with_times_are_still_measured():
    rows = rows_of({str(key): noise(5, key) for key in range(30)})
    *_, result = dmxlite.connect().executescript(
        """CREATE MINING STRUCTURE S (k TEXT KEY, size LONG CONTINUOUS,
          n TABLE (t LONG KEY TIME, v DOUBLE CONTINUOUS));
        ALTER MINING STRUCTURE S ADD MINING MODEL M (k, n (t, v PREDICT)) USING Microsoft_Time_Series;
        ALTER MINING STRUCTURE S ADD MINING MODEL T (k, size PREDICT) USING Microsoft_Decision_Trees;
        INSERT INTO S (k, size, n (SKIP, t, v)) SHAPE {@keys} APPEND ({@rows} RELATE k TO k) AS n;
        CALL SystemGetAccuracyResults(S, 1, 'size')""",
        {"keys": rows[["k"]].drop_duplicates().assign(size=range(30)), "rows": rows},
    )
    assert set(result.to_pandas()["ModelName"]) == {"T"}


def test_only_the_latest_slices_of_a_very_long_series_are_fitted():
    values = seasonal(fitting.MOST_SLICES + 50)
    db = train(values)
    assert forecast(db, 5) == pytest.approx(forecast(train(values[50:]), 5))
    assert db.notices == ["[M]: 50 early values left out: a series is fitted to its last 10,000"]


def test_more_forecasts_than_fit_in_memory_are_refused(monkeypatch):
    monkeypatch.setattr(predictions, "MOST_FORECASTS", 100)
    db = train({"a": noise(9), "b": noise(9)})
    assert forecast(db, 50).shape == (2, 50)
    with pytest.raises(
        dmxlite.ProgrammingError, match="51 steps are too many: this model can give 50"
    ):
        forecast(db, 51)


def test_a_reused_plan_takes_each_querys_own_points():
    db = train(np.arange(9))
    for value in 100, 200:
        query = f"""SELECT FLATTENED PredictTimeSeries(v, 2) FROM M
            NATURAL PREDICTION JOIN (SELECT 9 AS t, {value} AS v) AS n"""
        assert db.execute(query).fetchall() == [(9, value), (10, value + 1)]


@pytest.mark.parametrize(("method", "limit"), [("MIXED", 1.03 * 0.832), ("ENSEMBLE", 0.832)])
def test_m3_series_are_forecast_as_well_as_by_statsforecast(real_data, method, limit):
    """On every third series, AutoARIMA has a MASE of 0.832, AutoETS 0.841 and AutoTheta 0.858."""
    m3 = pd.read_csv(real_data / "public" / "m3_monthly.csv")
    rows = m3[m3["series"].isin(m3["series"].unique()[::3])][["series", "t", "value"]]
    db = train(rows, forecast_method=method, periodicity_hint="{12}")
    scores = db.execute("CALL SystemGetForecastAccuracy(M, 18, 1)").to_pandas()
    scores = scores[scores["ModelName"] == "M"]
    assert (len(scores), set(scores["Period"])) == (119, {12})
    assert scores["MASE"].mean() < limit
    assert 0.88 < scores["Coverage"].mean() < 0.98


@pytest.mark.parametrize("data", ["synthetic", "real"])
def test_the_sample_runs_twice_and_forecasts_from_july_2004(data, request):
    real = (
        {"Shop": request.getfixturevalue("real_data") / "adventureworks"} if data == "real" else {}
    )
    db = dmxlite.connect(sources=real)
    first, second = (
        [
            each.to_pandas()
            for each in db.executescript(SAMPLE.read_text("utf-8"), path=SAMPLE)
            if each.description
        ]
        for _ in range(2)
    )
    assert all(len(a) and a.equals(b) for a, b in zip(first, second, strict=True))
    assert list(first[0]["Next.$TIME"][:2]) == list(pd.to_datetime(["2004-07-25", "2004-08-25"]))
    assert (first[0]["Next.Quantity"] > 0).all()


def test_rounding_to_long_stays_within_the_bounds():
    rows = pd.DataFrame({"k": [*"aaaabbbb"], "t": [1, 2, 3, 4] * 2, "n": [0] * 4 + [9] * 4})
    *_, result = dmxlite.connect().executescript(
        """CREATE MINING MODEL M (k TEXT KEY, t LONG KEY TIME,
          n LONG CONTINUOUS PREDICT, v DOUBLE CONTINUOUS PREDICT)
          USING Microsoft_Time_Series (MINIMUM_SERIES_VALUE = 0.25, MAXIMUM_SERIES_VALUE = 7.75);
        INSERT INTO M (k, t, n, v) @rows;
        SELECT n, v FROM M""",
        {"rows": rows.assign(v=rows.n)},
    )
    assert result.fetchall() == [(1, 0.25), (7, 7.75)]
