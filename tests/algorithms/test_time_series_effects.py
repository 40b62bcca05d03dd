"""Known inputs, holidays and the time of year, against the effects that were planted."""

import numpy as np
import pandas as pd
import pytest

import dmxlite
from tests.series import nodes, noise, values_of

METHODS = ["MIXED", "ENSEMBLE", "ARIMA", "ARTXP"]
EFFECTS = 1011


def trained(rows, settings="", db=None):
    kinds = {"f": "DOUBLE CONTINUOUS", "O": "TEXT DISCRETE"}
    inputs = "".join(
        f", {name} {kinds[rows[name].dtype.kind]} REGRESSOR" for name in rows.columns[3:]
    )
    time = "DATE" if rows["t"].dtype.kind == "M" else "LONG"
    db = db or dmxlite.connect()
    *_, result = db.executescript(
        f"""CREATE MINING MODEL M (k TEXT KEY, t {time} KEY TIME, v DOUBLE CONTINUOUS PREDICT {inputs})
          USING Microsoft_Time_Series {f"({settings})" if settings else ""};
        INSERT INTO M ({", ".join(rows.columns)}) @rows""",
        {"rows": rows},
    )
    db.notices = result.notices
    return db


def forecast(db, steps, new=None, key="a"):
    join = "" if new is None else "NATURAL PREDICTION JOIN @new AS n"
    query = f"SELECT FLATTENED (SELECT v FROM PredictTimeSeries(v, {steps})) FROM M {join} WHERE k = @key"
    return np.array(db.execute(query, {"new": new, "key": key}).fetchall())[:, 0]


def effects(db, key="a"):
    [node] = nodes(db, EFFECTS, key)
    found = {name.split("(", 1)[1][:-1]: value for name, value in values_of(node, 7).items()}
    return node["NODE_CAPTION"], found


def priced(length=130):
    """Synthetic sales that wander, fall by 8 for each unit of price, and rise with a display."""
    random = np.random.default_rng(0)
    price, display = (
        random.uniform(4, 9, length),
        random.choice(["no", "no", "end", "door"], length),
    )
    lift = np.select([display == "end", display == "door"], [25, 60])
    values = 150 + noise(length).cumsum() / 5 - 8 * price + lift + noise(length, 1)
    return pd.DataFrame(
        {"k": "a", "t": range(length), "v": values, "price": price, "display": display}
    )


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_and_uses_effects_that_add(method):
    rows = priced()
    db = trained(rows[:120], f"FORECAST_METHOD = '{method}'")
    planted = {"price": -8, "display = door": 60, "display = end": 25}
    assert effects(db) == ("Effects that add", pytest.approx(planted, abs=0.7))
    assert forecast(db, 10, rows[120:].drop(columns="v")) == pytest.approx(rows.v[120:], abs=4)
    assert db.notices == []  # A promotion's peak is not wild.


def test_new_points_and_past_steps_lose_their_own_effects():
    rows = priced()
    db, new = trained(rows[:110]), rows[110:].assign(v=rows.v[110:120])
    extended = forecast(db, 20, new)
    assert list(extended[:10]) == list(rows.v[110:120])
    assert extended[10:] == pytest.approx(rows.v[120:], abs=4)
    assert forecast(db, "10, REPLACE_MODEL_CASES", new) == pytest.approx(rows.v[120:], abs=4)
    assert forecast(db, "-10, -1") == pytest.approx(rows.v[100:110], abs=4)


def stores(count=8, length=80):
    """Synthetic stores of very different sizes, whose sales a deal multiplies by 3."""
    parts = []
    for store in range(count):
        deal = (np.random.default_rng(store).random(length) < 0.2) * float(store > 0)
        level = 10.0**store * np.exp(np.arange(length) / 50 + noise(length, store) / 20)
        key = chr(ord("a") + store)
        parts.append(
            pd.DataFrame({"k": key, "t": range(length), "v": level * 3**deal, "deal": deal})
        )
    return pd.concat(parts, ignore_index=True)


def test_effects_that_multiply_are_told_apart():
    found = effects(trained(stores()), "c")
    assert found == ("Effects that multiply", {"deal": pytest.approx(np.log(3), abs=0.05)})


def test_a_store_that_never_had_a_deal_learns_from_the_others():
    db = trained(stores())
    off, on = (
        forecast(db, 1, pd.DataFrame({"k": ["a"], "t": 80, "deal": deal})) for deal in (0.0, 1.0)
    )
    assert on / off == pytest.approx(3, rel=0.1)


def test_an_input_that_only_shares_a_trend_gets_next_to_no_effect():
    time = np.arange(150)
    rows = pd.DataFrame({"k": "a", "t": time, "v": 50 + time + noise(150)})
    db = trained(rows.assign(x=2 * time + 3 * noise(150, 1).cumsum()))
    assert abs(effects(db)[1]["x"]) < 0.05  # A plain regression gives about 0.5.


def test_an_input_with_no_effect_is_named():
    rows = pd.DataFrame({"k": "a", "t": range(4), "v": [5.0, 7, 6, 8], "x": [1.0, 0, 0, 1]})
    assert trained(rows).notices == ["[M]: [x] has no effect on the forecasts: the data shows none"]


def test_an_effect_that_was_seen_once_is_less_sure():
    deal = (np.arange(100) == 50) * 1.0
    db = trained(
        pd.DataFrame({"k": "a", "t": range(100), "v": 50 + 20 * deal + noise(100), "deal": deal})
    )
    query = """SELECT FLATTENED (SELECT PredictStdev(v) FROM PredictTimeSeries(v, 2)) FROM M
        NATURAL PREDICTION JOIN (SELECT 100 AS t, 0 AS deal UNION SELECT 101 AS t, 1 AS deal) AS n"""
    (without,), (on_deal,) = db.execute(query).fetchall()
    assert on_deal / without == pytest.approx(2**0.5, rel=0.1)


def test_an_input_that_comes_at_fixed_intervals_is_not_taken_for_a_season():
    deal = (np.arange(100) % 4 == 0) * 1.0
    rows = pd.DataFrame(
        {"k": "a", "t": range(100), "v": 100 + 40 * deal + noise(100), "deal": deal}
    )
    new = pd.DataFrame({"k": "a", "t": range(100, 104), "deal": [0.0, 1, 0, 0]})
    assert forecast(trained(rows), 4, new) == pytest.approx([100, 140, 100, 100], abs=3)


@pytest.mark.parametrize("closed", [0.1, 0.4])
def test_a_shop_sells_nothing_when_it_is_closed(closed):
    is_open = (np.random.default_rng(0).random(210) > closed) * 1.0
    values = is_open * (200 + 10 * noise(210))
    rows = pd.DataFrame({"k": "a", "t": range(210), "v": values, "is_open": is_open})
    means = forecast(trained(rows[:190]), 20, rows[190:].drop(columns="v"))
    assert means == pytest.approx(200 * is_open[190:], abs=8)


def test_a_slow_seller_keeps_its_mean_with_and_without_a_deal():
    random = np.random.default_rng(0)
    deal = (random.random((20, 150)) < 0.2) * 1.0
    values = random.poisson(0.4 + 0.8 * deal).astype(float)
    keys, times = np.repeat([*"abcdefghijklmnopqrst"], 150), np.tile(range(150), 20)
    db = trained(pd.DataFrame({"k": keys, "t": times, "v": values.ravel(), "deal": deal.ravel()}))
    new = pd.DataFrame({"k": keys, "t": times + 150, "deal": times % 2.0})
    means = np.mean([forecast(db, 2, new, key) for key in set(keys)], axis=0)
    assert means == pytest.approx([0.4, 1.2], rel=0.15)


def test_a_sentinel_does_not_move_the_effects():
    rows = priced()
    rows.loc[[30, 70], "v"] = [999999, -9999]
    assert effects(trained(rows))[1]["price"] == pytest.approx(-8, abs=0.7)


def test_an_input_far_outside_its_range_has_a_limited_effect():
    db, new = trained(stores(3)), pd.DataFrame({"k": ["b"], "t": 80, "deal": 9999.0})
    query = "SELECT FLATTENED PredictTimeSeries(v, 1) FROM M NATURAL PREDICTION JOIN @new AS n WHERE k = 'b'"
    [(_, mean)] = (result := db.execute(query, {"new": new})).fetchall()
    assert mean < 50 * forecast(db, 1, key="b")[0]
    assert any("1 forecast given a limited effect" in notice for notice in result.notices)


# The federal holidays that fall on a fixed weekday, or on a weekday in these years.
THANKSGIVINGS = pd.to_datetime(["2017-11-23", "2018-11-22", "2019-11-28"])
CHRISTMASES = pd.to_datetime(["2017-12-25", "2018-12-25", "2019-12-25"])


def daily(end="2019-12-31"):
    """Synthetic days with a weekly pattern, quiet holidays and a rush after Thanksgiving."""
    days = pd.date_range("2017-01-01", end)
    values = 500 + 80 * (days.day_of_week >= 5) + 5 * noise(len(days))
    values -= 300 * days.isin(THANKSGIVINGS) + 400 * days.isin(CHRISTMASES)
    values += 250 * days.isin(THANKSGIVINGS + pd.Timedelta(days=1))
    return pd.DataFrame({"k": "a", "t": days, "v": values})


@pytest.mark.parametrize("method", ["MIXED", "ARIMA"])
def test_holidays_are_forecast_on_their_own_dates(method, tmp_path):
    rows = daily()
    with dmxlite.connect(tmp_path) as db:
        trained(rows[:-45], f"HOLIDAYS = 'us', FORECAST_METHOD = '{method}'", db)
    with dmxlite.connect(tmp_path) as db:
        assert forecast(db, 45) == pytest.approx(rows.v[-45:], abs=25)
        replaced = forecast(db, "42, REPLACE_MODEL_CASES", rows[-45:-42])
        assert replaced == pytest.approx(rows.v[-42:], abs=25)
        found = {name: value for name, value in effects(db)[1].items() if abs(value) > 30}
    planted = {"Thanksgiving Day": -300, "Christmas Day": -400, "After Thanksgiving Day": 250}
    assert found == pytest.approx(planted, abs=15)


def test_a_holiday_lifts_the_week_that_holds_it():
    weeks = pd.date_range("2013-01-07", "2019-05-20", freq="7D")
    easters = ["2013-03-31", "2014-04-20", "2015-04-05", "2016-03-27", "2017-04-16", "2018-04-01"]
    mondays = pd.to_datetime([*easters, "2019-04-21"]) - pd.Timedelta(days=6)
    rows = pd.DataFrame(
        {"k": "a", "t": weeks, "v": 100 + 50 * weeks.isin(mondays) + noise(len(weeks))}
    )
    db = trained(rows[:-12], "HOLIDAYS = 'DE-BY'")
    assert forecast(db, 12) == pytest.approx(rows.v[-12:], abs=6)


def test_holidays_that_do_nothing_to_slow_sellers_get_no_effect():
    days, keys = pd.date_range("2020-01-01", periods=400), [*"abcdefghij"]
    values = np.random.default_rng(0).poisson(0.3, 4000).astype(float)
    rows = pd.DataFrame({"k": np.repeat(keys, 400), "t": np.tile(days, 10), "v": values})
    db = trained(rows, "HOLIDAYS = 'US'")
    assert sum(len(effects(db, key)[1]) for key in keys) <= 20  # Of over 400 terms.


def test_holidays_need_a_known_country_and_dates():
    with pytest.raises(dmxlite.ProgrammingError, match="ISO code of a country"):
        trained(daily(), "HOLIDAYS = 'Narnia'")
    with pytest.raises(dmxlite.DataError, match="HOLIDAYS needs times that are dates"):
        trained(priced(), "HOLIDAYS = 'US'")
    months = priced().assign(t=pd.date_range("2001-01-01", periods=130, freq="MS"))
    assert "HOLIDAYS is not used" in trained(months, "HOLIDAYS = 'US'").notices[0]


def test_the_year_of_daily_data_is_a_smooth_effect_and_a_walk_has_none():
    days = pd.date_range("2017-01-01", periods=1000)
    wave = 40 * np.cos(2 * np.pi * days.day_of_year.to_numpy() / 365.25)
    rows = pd.DataFrame({"k": "a", "t": days, "v": 300 + wave + 4 * noise(1000)})
    db = trained(rows[:850])
    assert forecast(db, 150) == pytest.approx(300 + wave[850:], abs=6)
    assert list(values_of(nodes(db, EFFECTS)[0], 12).values()) == [365]
    assert nodes(trained(rows.assign(v=300 + noise(1000).cumsum())), EFFECTS) == []


ZEROS = "TIME_STEP = '1 day', MISSING_VALUE_SUBSTITUTION = 0"


def promoted(lift, run, is_shared):
    """Synthetic slow sellers, at 0.4 a day, with promotions that last `run` days."""
    random, count, length = np.random.default_rng(0), 20, 280
    is_on = (random.random((1 if is_shared else count, length // run)) < 0.2).repeat(run, axis=1)
    is_on = np.broadcast_to(is_on, (count, length)).ravel()
    return pd.DataFrame(
        {
            "k": np.repeat([*"abcdefghijklmnopqrst"], length),
            "t": np.tile(pd.date_range("2024-01-01", periods=length), count),
            "v": random.poisson(0.4 * np.where(is_on, lift, 1)).astype(float),
            "deal": np.where(is_on, "on", "off"),
        }
    )


@pytest.mark.parametrize(
    ("lift", "run", "is_shared"), [(1, 1, False), (1, 7, False), (2, 14, False), (2, 1, True)]
)
def test_an_extract_without_its_zeros_shows_the_true_effect(lift, run, is_shared):
    db = trained(promoted(lift, run, is_shared).query("v > 0"), ZEROS)
    plan = pd.DataFrame({"t": [1, 2], "deal": ["off", "on"]})
    means = np.mean([forecast(db, 2, plan, key) for key in "abcdefghijklmnopqrst"], axis=0)
    assert means == pytest.approx([0.4, 0.4 * lift], rel=0.15)


def test_the_inputs_of_an_extract_do_not_give_its_sales_away_in_a_back_test():
    rows, call = promoted(1, 1, False), "CALL SystemGetForecastAccuracy(M, 28, 1)"
    whole, extract = (
        trained(given, ZEROS).execute(call).to_pandas()["RMSE"][:20].mean()
        for given in (rows, rows.query("v > 0"))
    )
    assert extract == pytest.approx(whole, rel=0.01)


def test_a_missing_holiday_is_refused_with_the_parameters_that_mend_it():
    days = pd.bdate_range("2023-01-03", "2023-12-22")
    closed = ["01-16", "02-20", "05-29", "06-19", "07-04", "09-04", "10-09", "11-10", "11-23"]
    days = days[~days.strftime("%m-%d").isin(closed)]
    rows = pd.DataFrame({"k": "a", "t": days, "v": 100 + noise(len(days))})
    with pytest.raises(dmxlite.DataError, match="no value at 2023-01-16") as refusal:
        trained(rows)
    settings = ["MISSING_VALUE_SUBSTITUTION = 0", "HOLIDAYS = 'US'"]
    assert all(setting in refusal.value.hint for setting in settings)
    assert forecast(trained(rows, ", ".join(settings)), 2) == pytest.approx([0, 100], abs=3)
