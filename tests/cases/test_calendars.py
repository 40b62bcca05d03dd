"""Real calendars, against the times that pandas counts. All the data is synthetic."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dmxlite
from dmxlite.cases.schema import DataType
from dmxlite.cases.series.recognition import fit_timeline, misfits
from dmxlite.cases.series.steps import TimeStep
from tests.series import train

DAYS = pd.date_range("2023-01-04", "2023-06-30")
HOURS = pd.date_range("2023-01-04", "2023-02-28", freq="h")
HALF_HOURS = pd.date_range("2023-01-04", "2023-02-28", freq="30min")
OPEN = HOURS[(HOURS.hour >= 9) & (HOURS.hour < 17)]
TWO_YEARS = pd.date_range("2023-01-01", "2024-12-31")
MONDAYS = pd.date_range("2019-06-03", periods=400, freq="W-MON")
YEAR_IN_WEEKS = 365.25 / 7


def in_utc(times, zone):
    return times.tz_localize(zone).tz_convert(None)


def fitted(times, step=None):
    values = pa.array(np.asarray(times))
    data_type = DataType.of_arrow(values.type)
    values, keys = values.cast(data_type.arrow), np.zeros(len(values), dtype=np.int64)
    timeline = fit_timeline(keys, values, data_type, step and TimeStep.read(step))
    assert not misfits(timeline, keys, timeline.ticks(values)).any()
    return timeline, timeline.slices(values)


def whole_span(timeline, first, count):
    return timeline.times(np.zeros(count, dtype=np.int64), first + np.arange(count)).to_pylist()


CALENDARS = {
    "six days": (DAYS[DAYS.day_of_week != 6], (6, 6 * YEAR_IN_WEEKS)),
    "Sunday to Thursday": (DAYS[~DAYS.day_of_week.isin([4, 5])], (5, 5 * YEAR_IN_WEEKS)),
    "closed on Wednesday": (DAYS[~DAYS.day_of_week.isin([2, 6])], (5, 5 * YEAR_IN_WEEKS)),
    "three days": (DAYS[DAYS.day_of_week.isin([0, 2, 4])], (3, 3 * YEAR_IN_WEEKS)),
    "weekends": (DAYS[DAYS.day_of_week >= 5], (2, 2 * YEAR_IN_WEEKS)),
    "opening hours": (OPEN, (8, 56, 56 * YEAR_IN_WEEKS)),
    "office hours": (OPEN[OPEN.day_of_week < 5], (8, 40, 40 * YEAR_IN_WEEKS)),
    "lunch break": (OPEN[OPEN.hour != 13], (7, 49, 49 * YEAR_IN_WEEKS)),
    "short Saturday": (OPEN[OPEN.day_of_week + (OPEN.hour > 12) < 6], (44, 44 * YEAR_IN_WEEKS)),
    "nights": (HALF_HOURS[(HALF_HOURS.hour + 4) % 24 < 7], (14, 98, 98 * YEAR_IN_WEEKS)),
    "weekdays, all hours": (HOURS[HOURS.day_of_week < 5], (24, 120, 120 * YEAR_IN_WEEKS)),
    "1st and 15th": (TWO_YEARS[TWO_YEARS.day.isin([1, 15])], (2, 24)),
    "15th and last": (TWO_YEARS[(TWO_YEARS.day == 15) | TWO_YEARS.is_month_end], (2, 24)),
    "thrice a month": (TWO_YEARS[TWO_YEARS.day.isin([1, 11, 21])], (3, 36)),
    "ISO weeks": (MONDAYS.strftime("%G%V").astype(int), (YEAR_IN_WEEKS,)),
    "52 weeks": ([y * 100 + w for y in range(2019, 2029) for w in range(1, 53)], (52,)),
    "six days in digits": (DAYS[DAYS.day_of_week != 6].strftime("%Y%m%d").astype(int), None),
    "Chicago's days": (in_utc(TWO_YEARS, "America/Chicago"), (7, 365.25)),
    "London's weekdays": (in_utc(TWO_YEARS[TWO_YEARS.day_of_week < 5], "Europe/London"), None),
    "Sydney's weeks": (in_utc(MONDAYS, "Australia/Sydney"), (YEAR_IN_WEEKS,)),
    "Paris's months": (in_utc(pd.date_range("2020", "2025", freq="MS"), "Europe/Paris"), (12,)),
    "Denver's hours": (in_utc(OPEN + pd.Timedelta(days=56), "America/Denver"), None),
}


@pytest.mark.parametrize("has_holidays", [False, True])
@pytest.mark.parametrize("name", CALENDARS)
def test_a_calendar_is_continued(name, has_holidays):
    times, cycles = CALENDARS[name]
    known = np.arange(len(times) * 2 // 3)
    known = known[known % 23 != 10] if has_holidays else known
    timeline, slices = fitted(np.asarray(times)[known])
    assert list(slices - slices[0]) == list(known)
    assert whole_span(timeline, slices[0], len(times)) == list(times)
    assert cycles is None or timeline.cycles == pytest.approx(cycles)


def test_dates_are_local_and_weeks_begin_on_monday():
    for times, dates in (in_utc(DAYS, "Europe/Rome"), DAYS), (CALENDARS["ISO weeks"][0], MONDAYS):
        timeline, slices = fitted(times)
        assert list(timeline.dates(np.zeros_like(slices), slices)) == list(dates.to_numpy())


def test_paydays_and_closing_days_may_move():
    paydays = TWO_YEARS[TWO_YEARS.day.isin([1, 15])]
    fridays = MONDAYS + pd.Timedelta(days=4)
    for due, moves in (
        (paydays, np.maximum(paydays.day_of_week - 4, 0)),
        (fridays, np.arange(400) % 17 == 3),
    ):
        timeline, slices = fitted((due - pd.to_timedelta(np.asarray(moves, int), "D"))[:-6])
        assert whole_span(timeline, slices[0], len(due)) == list(due)


def test_one_absence_is_a_gap_and_no_pattern():
    _, slices = fitted(DAYS[:10].delete(6))
    assert slices[-1] - slices[0] == 9


@pytest.mark.parametrize(
    ("step", "times"),
    [
        ("1 day", DAYS),
        ("2 WEEKS", MONDAYS[::2]),
        ("15 minutes", pd.date_range("2023-01-01", periods=60, freq="15min")),
        ("month", pd.date_range("2019-01-31", periods=60, freq="ME")),
        ("1 quarter", pd.date_range("2001", periods=60, freq="QS")),
        ("1 working day", pd.bdate_range("2023-01-02", periods=60)),
        ("1 day", DAYS.strftime("%Y%m%d").astype(int)),
        ("1 week", CALENDARS["ISO weeks"][0]),
        ("1 day", in_utc(DAYS + pd.Timedelta(days=50), "America/New_York")),
        ("5", range(0, 300, 5)),
        ("0.25", np.arange(60) / 4),
    ],
)
def test_a_declared_step_holds_however_few_rows_are_neighbours(step, times):
    known = [0, 3, 6, 9, 12, 14, 17, 20, 28, 31, 37, 40]
    timeline, slices = fitted(np.asarray(times)[known], step)
    assert whole_span(timeline, slices[0], len(times)) == list(times)


@pytest.mark.parametrize("step", ["", "0 days", "1.5 days", "-1 day", "1 fortnight", "s"])
def test_a_step_that_is_none_is_refused(step):
    with pytest.raises(dmxlite.ProgrammingError, match="TIME_STEP cannot be"):
        train([1, 2, 3], time_step=step)


def test_a_step_must_suit_the_times():
    rows = pd.DataFrame({"k": "a", "t": HOURS[:30], "v": 1.0})
    with pytest.raises(dmxlite.DataError, match="not evenly spaced"):
        train(rows, "DATE", time_step="1 day")
    with pytest.raises(dmxlite.DataError, match="TIME_STEP = '1' does not suit"):
        train(rows, "DATE", time_step=1)
    with pytest.raises(dmxlite.DataError, match="TIME_STEP = '1 day' does not suit"):
        train([1, 2, 3], time_step="1 day")


def test_an_extract_is_the_same_as_its_table_with_zeros():
    random = np.random.default_rng(0)
    sold = {
        "daily": random.poisson(4, 150),
        "slow": random.poisson(0.2, 150),
        "once": np.zeros(150),
    }
    sold["slow"][-9:] = 0
    for values in sold.values():
        values[0] = 1
    sold["daily"][-1] = 3
    table = pd.concat(pd.DataFrame({"k": k, "t": DAYS[:150], "v": v}) for k, v in sold.items())
    extract = train(table[table.v > 0], "DATE", time_step="1 day", missing_value_substitution=0)
    query = "SELECT FLATTENED k, PredictTimeSeries(v, 7) FROM M"
    rows = extract.execute(query).fetchall()
    assert rows == train(table, "DATE").execute(query).fetchall()
    assert [time for _, time, _ in rows] == list(DAYS[150:157]) * 3
    assert any(
        f"{(table.v == 0).sum()} missing values filled in with 0" in n for n in extract.notices
    )

    new = pd.DataFrame({"k": ["slow", "daily"], "t": DAYS[[151, 152]], "v": [2, 5]})
    joined = extract.execute(f"{query} NATURAL PREDICTION JOIN @n AS n", {"n": new}).fetchall()
    assert [[v for _, _, v in joined[first : first + 3]] for first in (0, 14)] == [
        [0, 0, 5],
        [0, 2, 0],
    ]


def test_an_extract_may_be_nearly_all_zeros_up_to_a_limit(monkeypatch):
    rows = pd.DataFrame({"k": [*"abc"], "t": TWO_YEARS[[0, 200, 500]], "v": 1.0})
    settings = {"time_step": "1 day", "missing_value_substitution": 0}
    assert any("800 missing values" in notice for notice in train(rows, "DATE", **settings).notices)
    monkeypatch.setattr("dmxlite.cases.series.loading.MOST_ADDED_ZEROS", 799)
    with pytest.raises(dmxlite.DataError, match="the series lack 800 values"):
        train(rows, "DATE", **settings)


def test_one_mistyped_year_in_an_extract_is_refused():
    rows = pd.DataFrame({"k": "a", "t": [*DAYS[:9], pd.Timestamp("2203-01-13")], "v": 1.0})
    with pytest.raises(dmxlite.DataError, match=r"no series has a value in .* before 2203-01-13"):
        train(rows, "DATE", time_step="1 day", missing_value_substitution=0)


@pytest.mark.parametrize("skipped", ["2023-03-12 02:00", "2023-03-26 02:00", "2023-03-26 01:00"])
def test_the_hour_that_clocks_skip_is_no_gap(skipped):
    hours = pd.date_range(skipped[:10], periods=30, freq="h") - pd.Timedelta(hours=9)
    rows = pd.DataFrame({"k": "a", "t": hours, "v": 5.0})
    db = train(rows[rows.t != skipped], "DATE")
    assert any("the clocks went forward" in notice for notice in db.notices)
    with pytest.raises(dmxlite.DataError, match="has no value at"):
        train(rows[rows.t.dt.hour != 5], "DATE")


def test_the_hour_that_clocks_repeat_is_explained_and_trains_with_its_offset():
    hours = pd.date_range("2023-10-28 12:00", periods=30, freq="h", tz="Europe/Berlin")
    train(pd.DataFrame({"k": "a", "t": hours, "v": 5.0}), "DATE")
    with pytest.raises(dmxlite.IntegrityError) as raised:
        train(pd.DataFrame({"k": "a", "t": hours.tz_localize(None), "v": 5.0}), "DATE")
    assert "clocks went back" in raised.value.hint


@pytest.mark.parametrize("name", ["Denver's hours", "15th and last", "ISO weeks", "six days"])
def test_a_reopened_model_keeps_its_calendar(name, tmp_path):
    times = CALENDARS[name][0][:200]
    rows = pd.DataFrame({"k": "a", "t": times[:-10], "v": 1.0})
    train(rows, "LONG" if name == "ISO weeks" else "DATE", db=dmxlite.connect(tmp_path)).close()
    steps = dmxlite.connect(tmp_path).execute("SELECT FLATTENED PredictTimeSeries(v, 10) FROM M")
    assert [time for time, _ in steps] == list(times[-10:])
