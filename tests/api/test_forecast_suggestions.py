"""SystemSuggestStructure with a time column, on synthetic tables."""

import numpy as np
import pandas as pd
import pytest

import dmxlite

DAYS = pd.date_range("2024-01-01", periods=70)


def suggested(rows, target="Units", time="Day"):
    """Return the CREATE on one line, the notices, and the forecast that the script ends with."""
    db = dmxlite.connect()
    result = db.execute(f"CALL SystemSuggestStructure(@rows, '{target}', '{time}')", {"rows": rows})
    script = result.script
    *_, scores, forecast = db.executescript(script, {"rows": rows})
    assert scores.to_pandas()["Points"].max() > 0
    return " ".join(script.partition(";")[0].split()), result.notices, forecast.to_pandas()


def shop():
    random = np.random.default_rng(0)
    rows = pd.MultiIndex.from_product([[7, 9], ["Tea", "Jam", "Oil"], DAYS]).to_frame(
        index=False, name=["Store", "Product", "Day"]
    )
    rows.insert(0, "Cents", random.choice([199, 249, 299], len(rows) // 7).repeat(7))
    rows.insert(0, "Flag", random.integers(0, 2, len(rows)))
    rows["Units"] = random.poisson(rows.Product.map({"Tea": 9, "Jam": 4, "Oil": 0.4}))
    return rows.assign(
        Revenue=rows.Units * rows.Cents, Area=rows.Store * 100, DayOfWeek=rows.Day.dt.day_of_week
    )


def test_an_extract_gets_its_keys_step_zeros_and_inputs():
    create, notices, forecast = suggested(shop().query("Units > 0").sample(frac=1, random_state=0))
    assert create == (
        "CREATE MINING MODEL [Units Forecast] ( [Flag] LONG DISCRETE REGRESSOR, "
        "[Cents] LONG CONTINUOUS REGRESSOR, [Store] LONG KEY, [Product] TEXT KEY, "
        "[Day] DATE KEY TIME, [Units] LONG CONTINUOUS PREDICT ) USING Microsoft_Time_Series "
        "(TIME_STEP = '1 day', MISSING_VALUE_SUBSTITUTION = 0)"
    )
    assert "[Area] is left out: it never changes within a series" in notices
    assert any(
        notice.startswith("[Revenue] is left out: it may not be known") for notice in notices
    )
    assert set(forecast.groupby(["Store", "Product"])["Next.$TIME"].min()) == {DAYS[-1] + DAYS.freq}


@pytest.mark.parametrize(
    ("times", "settings"),
    [
        (pd.date_range("2020-01-31", periods=40, freq="ME"), " (TIME_STEP = '1 month')"),
        (pd.date_range("2020-01-05", periods=40, freq="2W"), " (TIME_STEP = '2 weeks')"),
        (DAYS.delete(9), " (TIME_STEP = '1 day', MISSING_VALUE_SUBSTITUTION = 'Previous')"),
        (DAYS[DAYS.day_of_week < 6], ""),
        (DAYS[DAYS.day_of_week < 5].delete(9), " (MISSING_VALUE_SUBSTITUTION = 'Previous')"),
        (range(1, 41), " (TIME_STEP = '1')"),
        ([*range(202230, 202253), *range(202301, 202320)], " (TIME_STEP = '1 week')"),
        (2001 + np.arange(40) / 4, ""),
    ],
)
def test_one_series_gets_its_step_and_its_gaps_filled(times, settings):
    values = 100 + np.random.default_rng(0).normal(size=len(times))
    create, _, forecast = suggested(pd.DataFrame({"Day": times, "Units": values}))
    assert create.endswith(f"PREDICT ) USING Microsoft_Time_Series{settings}")
    assert forecast["Next.Units"].between(97, 103).all()


def test_long_holes_among_large_values_are_not_taken_for_zeros():
    days = pd.date_range("2024-01-01", periods=400)
    rows = pd.DataFrame({"Day": days, "Units": 20 + 2 * np.minimum(np.arange(400) ** 1.5, 500)})
    assert suggested(rows[days.day < 20])[0].endswith("SUBSTITUTION = 'Previous')")
    assert suggested(rows.drop([2, 5, 7]))[0].endswith("SUBSTITUTION = 0)")


@pytest.mark.parametrize(
    ("rows", "target", "time", "complaint"),
    [
        (shop(), "Units", "Units", "both the target and the time"),
        (shop(), "Units", "Dya", r"no column \[Dya\]"),
        (shop(), "Units", "Product", r"\[Product\] cannot be the time"),
        (shop(), "Product", "Day", r"\[Product\] cannot be the target"),
        (pd.concat([shop()] * 2), "Units", "Day", "several rows share a time"),
        (shop()[:2], "Units", "Day", "no series has the 3 values"),
    ],
)
def test_a_table_that_holds_no_series_is_refused(rows, target, time, complaint):
    with pytest.raises(dmxlite.Error, match=complaint):
        suggested(rows, target, time)
