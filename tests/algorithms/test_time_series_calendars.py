"""$TIME against pandas' calendars, and against plain counting."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest

import dmxlite
from tests.series import forecast, train


def model(times, time, **parameters):
    named = times if isinstance(times, dict) else {"a": times}
    parts = (
        pd.DataFrame({"k": key, "t": each, "v": np.arange(len(each))})
        for key, each in named.items()
    )
    return train(pd.concat(parts), time, forecast_method="ARIMA", **parameters)


def times_of(db, steps):
    query = f"SELECT FLATTENED (SELECT $TIME FROM PredictTimeSeries(v, {steps})) FROM M"
    return [time for (time,) in db.execute(query)]


@pytest.mark.parametrize(
    "frequency",
    [
        *"D 2D B W-MON 2W 28D 30D h 15min 250ms MS ME 2ME QS QE QE-NOV YS YE YE-FEB".split(),
        *"BME BMS BQE BQS BYE".split(),
    ],
)
@pytest.mark.parametrize("start", ["1965-11-17", "2022-12-28 09:30"])
def test_dates_continue_as_pandas_counts_them(frequency, start):
    dates = pd.date_range(start, periods=44, freq=frequency)
    db = model(dates[:14], "DATE")
    assert times_of(db, "-14, 30") == list(dates)
    assert [lag for (lag,) in db.execute("SELECT Lag() FROM M.CASES")] == list(range(13, -1, -1))


@pytest.mark.parametrize("day", [15, 28, 29, 30])
@pytest.mark.parametrize("length", [4, 9])
def test_a_monthly_date_keeps_its_day_past_a_short_month(day, length):
    dates = [pd.Timestamp(2022, 11, day) + pd.DateOffset(months=each) for each in range(30)]
    assert times_of(model(dates[:length], "DATE"), 30 - length) == dates[length:]


@pytest.mark.parametrize(
    ("keys", "following"),
    [
        ([200110, 200111, 200112], [200201, 200202]),
        ([200106, 200109, 200112], [200203, 200206]),
        ([200103, 200104, 200201, 200202, 200203], [200204, 200301]),
        ([20013, 20014, 20021, 20022, 20023], [20024, 20031]),
        ([200111, 200112, 200113], [200114, 200115]),
        ([10002, 10003, 10004], [10005, 10006]),
        ([20040226, 20040227, 20040228], [20040229, 20040301]),
        ([20030930, 20031031, 20031130], [20031231, 20040131]),
        ([2010, 2011, 2012], [2013, 2014]),
        ([-20, -13, -6], [1, 8]),
        ([2**60, 2**60 + 1, 2**60 + 2], [2**60 + 3, 2**60 + 4]),
    ],
)
def test_whole_numbers_continue_the_way_they_read(keys, following):
    assert times_of(model(keys, "LONG"), 2) == following


@pytest.mark.parametrize(
    ("keys", "following"),
    [
        ([0.1, 0.2, 0.3, 0.4, 0.5, 0.6], [0.7, 0.8]),
        ([2001.25, 2001.5, 2001.75], [2002, 2002.25]),
        ([200110.0, 200111.0, 200112.0], [200201, 200202]),
        ([1e-30, 2e-30, 3e-30], [4e-30, 5e-30]),
        ([-0.3, -0.2, -0.1], [0, 0.1]),
    ],
)
def test_fractions_continue_without_rounding_error(keys, following):
    assert times_of(model(keys, "DOUBLE"), 2) == following


def test_rounded_fractions_of_a_year_are_even_enough():
    years = 1949 + np.arange(146) / 12
    assert times_of(model(years[:144].round(3), "DOUBLE"), 2) == pytest.approx(
        years[144:], abs=0.002
    )


def test_each_series_keeps_its_own_day():
    for frequencies in ("W-MON", "W-THU"), ("MS", pd.DateOffset(months=1)):
        first, second = (pd.date_range("2024-01-10", periods=8, freq=each) for each in frequencies)
        db = model({"a": first[:6], "b": second[:4]}, "DATE")
        assert times_of(db, 2) == [*first[6:], *second[4:6]]


def test_a_month_end_that_a_holiday_moved_is_still_its_month():
    dates = list(pd.date_range("2024-01-01", periods=14, freq="BME"))
    dates[2] -= pd.Timedelta(days=1)
    assert times_of(model(dates[:9], "DATE"), 5) == dates[9:]


def test_gaps_are_counted_in_the_calendar():
    with pytest.raises(dmxlite.DataError, match=r"series \[a:v\] has no value at 200201"):
        model([200110, 200111, 200112, 200202], "LONG")
    weekdays = pd.bdate_range("2024-12-02", "2024-12-31").drop(pd.Timestamp("2024-12-25"))
    with pytest.raises(dmxlite.DataError, match="has no value at 2024-12-25"):
        model(weekdays, "DATE")
    db = model(weekdays, "DATE", missing_value_substitution="Previous")
    assert db.notices == ["[M]: 1 missing value filled in by MISSING_VALUE_SUBSTITUTION"]


@pytest.mark.parametrize(
    ("times", "time", "stray"),
    [
        ([10, 20, 30, 35, 40, 50], "LONG", "35"),
        ([0.1, 0.2, 0.3, 0.44, 0.5, 0.6], "DOUBLE", "0.44"),
        (
            [*pd.date_range("2024-01-01", periods=6, freq="MS"), datetime(2024, 3, 9)],
            "DATE",
            "2024-03-09",
        ),
    ],
)
def test_a_time_between_slices_is_named(times, time, stray):
    with pytest.raises(dmxlite.DataError, match=rf"series \[a\] is not evenly spaced at {stray}\n"):
        model(times, time)


def test_keys_that_differ_only_in_case_are_one_series():
    assert times_of(model({"a": [1, 2], "A": [3, 4]}, "LONG"), 1) == [5]
    with pytest.raises(dmxlite.DataError, match="has two rows at 2"):
        model({"a": [1, 2], "A": [2, 3]}, "LONG")


def test_a_time_past_the_end_of_its_type_is_null():
    db = model(np.array(["9996", "9997", "9998"], dtype="M8[us]"), "DATE")
    assert times_of(db, 10_000) == [datetime(9999, 1, 1)] + [None] * 9999
    assert forecast(db, 3)[0] == pytest.approx([3, 4, 5])
    db = model(np.array(["2000-01-01", "2003-03-02", "2006-05-01"], dtype="M8[us]"), "DATE")
    assert times_of(db, "10000, 10000") == [None]
    assert times_of(model([0, 10**18, 2 * 10**18], "LONG"), "20, 20") == [None]
    with pytest.raises(dmxlite.DataError, match=r"the time 1e\+300 is too large"):
        model([1, 2, 1e300], "DOUBLE")
