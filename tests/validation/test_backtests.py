"""The back-test, against models that are trained by hand on less of the same synthetic series."""

import numpy as np
import pytest

from tests.series import noise, seasonal, train

_STEPS = """SELECT FLATTENED (SELECT v, PredictQuantile(v, 0.025), PredictQuantile(v, 0.975)
    FROM PredictTimeSeries(v, 5)) FROM M"""


@pytest.mark.parametrize(
    ("arguments", "cuts", "value"),
    [
        ("5, 3", (5, 10, 15), "DOUBLE"),
        ("5, 3, 1", (5, 6, 7), "LONG"),
        ("5, 2, 12", (5, 17), "DOUBLE"),
    ],
)
def test_a_back_test_measures_models_trained_on_less(arguments, cuts, value):
    values = seasonal(72).round() if value == "LONG" else seasonal(72)
    settings = {"value": value, "periodicity_hint": "{12}", "maximum_series_value": 134}
    own, naive = train(values, **settings).execute(
        f"CALL SystemGetForecastAccuracy(M, {arguments})"
    )
    terms = {"M": [], "Seasonal naive": []}
    covered = []
    for cut in cuts:
        past, actual = values[:-cut], values[-cut:][:5]
        means, lows, highs = np.array(train(past, **settings).execute(_STEPS).fetchall()).T
        covered.append((lows <= actual) & (actual <= highs))
        for name, guesses in zip(terms, (means, past[-12:][:5]), strict=True):
            errors, scale = np.abs(guesses - actual), np.abs(past[12:] - past[:-12]).mean()
            terms[name].append(
                [errors, errors**2, 200 * errors / (guesses + actual), errors / scale]
            )
    for row, (name, parts) in zip((own, naive), terms.items(), strict=True):
        mae, mse, smape, mase = np.mean(parts, axis=(0, 2))
        assert row[:4] == (name, "a:v", 12, 5 * len(cuts))
        assert row[4:8] == pytest.approx((mae, np.sqrt(mse), smape, mase))
    assert (own[8], naive[8]) == (pytest.approx(np.mean(covered)), None)


def test_origins_move_closer_to_leave_half_of_the_history():
    db = train(50 + noise(32).cumsum())
    default, two_apart = (
        db.execute(f"CALL SystemGetForecastAccuracy(M, 6, 5{spacing})").fetchall()
        for spacing in ("", ", 2")
    )
    assert default == two_apart
    assert default[0][3] == 30


def test_a_back_test_scores_neither_filled_gaps_nor_series_too_short():
    series = {"a": [1, 2, 3, 4, 5, np.nan, 7], "b": [1, 2, 3, 4], "c": np.zeros(7)}
    result = train(series, missing_value_substitution=0).execute(
        "CALL SystemGetForecastAccuracy(M, 3, 1)"
    )
    rows = result.fetchall()
    assert [row[3] for row in rows] == [2, 0, 3] * 2
    assert rows[1][4:] == (None,) * 5
    assert rows[2][4:] == (0, 0, 0, None, 1)  # MASE would divide by 0.
    assert rows[3][4] == 2  # The naive says 4, where 5 and 7 came.
    assert any(notice.startswith("[M]: 4 points not scored") for notice in result.notices)


def test_days_without_a_row_are_scored_as_zeros():
    sales = {"a": [2, np.nan, 1, 2, np.nan, 3, np.nan, 1], "b": [1, 2, 1, np.nan, 2]}
    db = train(sales, missing_value_substitution=0, time_step=1)
    rows = db.execute("CALL SystemGetForecastAccuracy(M, 3, 1)").fetchall()
    assert [row[3] for row in rows] == [3] * 4
    assert [row[4] for row in rows[2:]] == pytest.approx([4 / 3, 2])
