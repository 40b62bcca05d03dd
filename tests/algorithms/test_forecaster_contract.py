"""What every registered forecasting algorithm must do."""

import math
from functools import cache

import numpy as np
import pandas as pd
import pytest

import dmxlite
from dmxlite.algorithms.registry import ALGORITHMS
from dmxlite.engine.evaluator import queries
from dmxlite.errors import BindError
from tests.algorithms.plain_data import assert_plain_data
from tests.catalog.shop import saved_and_loaded
from tests.series import WAYS_OF_FORECASTING, forecast, noise, rows_of, seasonal, train

FORECASTERS = {each.name: each for each in ALGORITHMS if each.forecasts}
EVERYTHING = "SELECT k, (SELECT *, PredictVariance(v), PredictNodeId(v) FROM PredictTimeSeries(v, -3, 8)) FROM M"


@pytest.fixture(params=WAYS_OF_FORECASTING, ids=str)
def using(request):
    return request.param


def synthetic_series(seed=0):
    """A wave, a walk that starts late, and one that follows the walk and ends early."""
    walk = noise(82, seed + 1).cumsum()
    follower = 2 * walk[:-12] + noise(70, seed + 2) / 10
    return pd.concat(
        [rows_of(seasonal(96, seed)), rows_of({"b": walk}, 14), rows_of({"c": follower}, 16)]
    )


@cache
def trained(using):
    return train(synthetic_series(), **dict(using))


def answers(db):
    return db.execute(EVERYTHING).fetchall(), db.execute("SELECT * FROM M.CONTENT").fetchall()


def test_continues_a_trend_and_a_season(using):
    means, deviations = forecast(trained(using), 12)
    errors = np.abs(means - seasonal(108)[96:])
    assert errors.mean() < 1.7  # The noise alone gives 0.8, and the last value repeated 5.
    assert (deviations > 0.7).all()
    assert (errors < 3 * deviations).all()


def test_row_order_changes_nothing(using):
    shuffled = synthetic_series().sample(frac=1, random_state=3)
    assert answers(train(shuffled, **dict(using))) == answers(trained(using))


def test_thread_count_and_batch_size_change_nothing(using, monkeypatch):
    expected, new = answers(trained(using)), rows_of({"a": [1, 2, 3], "b": [4, 5]})
    extended = forecast(trained(using), 6, new=new)
    monkeypatch.setattr(queries, "BATCH_ROWS", 2)
    for threads in "1", "3":
        monkeypatch.setenv("DMXLITE_THREADS", threads)
        db = train(synthetic_series(), **dict(using))
        assert answers(db) == expected
        assert np.array_equal(forecast(db, 6, new=new[::-1]), extended)


def test_nested_times_give_the_same_forecasts(using):
    settings, rows = dict(using), synthetic_series()
    name = settings.pop("algorithm")
    listed = "".join(f"({key} = '{value}')" for key, value in settings.items())
    *_, nested = dmxlite.connect().executescript(
        f"""CREATE MINING MODEL M (k TEXT KEY, n TABLE (t LONG KEY TIME, v DOUBLE CONTINUOUS PREDICT))
          USING {name} {listed};
        INSERT INTO M (k, n (SKIP, t, v)) SHAPE {{@keys}} APPEND ({{@rows}} RELATE k TO k) AS n;
        {EVERYTHING}""",
        {"keys": rows[["k"]].drop_duplicates(), "rows": rows},
    )
    assert nested.fetchall() == answers(trained(using))[0]


def test_a_step_does_not_depend_on_the_range_asked_for(using):
    for key in "abc":
        whole = forecast(trained(using), 30, key)
        assert forecast(trained(using), "4, 5", key) == pytest.approx(whole[:, 3:5], rel=1e-9)


def test_units_change_nothing_else(using):
    rows = synthetic_series()
    db = train(rows.assign(v=rows["v"] * 1000), **dict(using))
    for key in "abc":
        assert forecast(db, 6, key) == pytest.approx(
            1000 * forecast(trained(using), 6, key), rel=1e-3
        )


def test_extending_by_its_own_forecasts_changes_no_later_one(using):
    means, deviations = forecast(trained(using), 8)
    extended, spread = forecast(trained(using), 8, new=rows_of(means[:3], 96))
    assert extended == pytest.approx(means, abs=0.1)  # The members of a blend differ a little.
    assert list(spread[:3]) == [0, 0, 0]
    assert spread[3:] == pytest.approx(deviations[:5], rel=0.1)


def test_replacing_a_series_by_itself_changes_nothing(using):
    same = forecast(trained(using), 8, new=rows_of(seasonal(96)), option="REPLACE")
    assert np.array_equal(same, forecast(trained(using), 8))


def test_new_points_move_the_forecast_but_not_the_model(using):
    db, before = trained(using), answers(trained(using))
    new = rows_of({"b": np.full(20, 500)}, 96)
    assert forecast(db, 21, "b", new)[0, -1] == pytest.approx(500, rel=0.25)
    assert forecast(db, 1, "b", new, "REPLACE")[0, 0] == pytest.approx(500, rel=0.25)
    assert answers(db) == before


def test_content_is_one_tree_that_holds_the_answering_nodes(using):
    nodes = trained(using).execute("SELECT * FROM M.CONTENT").to_pandas()
    ids, parents = nodes["NODE_UNIQUE_NAME"].tolist(), nodes["PARENT_UNIQUE_NAME"].tolist()
    assert len(set(ids)) == len(ids) > 1
    assert nodes["NODE_TYPE"][0] == 1
    assert pd.isna(parents[0])
    assert all(ids.index(parent) < at for at, parent in enumerate(parents) if at)
    assert nodes["NODE_PROBABILITY"].between(0, 1).all()
    for key, node_id in trained(using).execute("SELECT k, PredictNodeId(v) FROM M"):
        assert nodes["ATTRIBUTE_NAME"][ids.index(node_id)] == f"{key}:v"


EXACT = {
    "constant": np.full(36, 0.1),
    "zeros": np.zeros(36),
    "a line": 5 + np.arange(36) / 10,
    "a pattern": np.resize([1.0, 5, -2, 9], 36),
}
AWKWARD = {
    "three points": [1, 5, 2],
    "one spike": np.eye(30)[17],
    "a late step": np.arange(30) > 27,
    "doubling": 2.0 ** np.arange(60),
    "huge": noise(40) * 1e99,
    "tiny": noise(40) * 1e-300,
    "far from zero": 1e12 + noise(40),
}


@pytest.mark.parametrize("name", EXACT)
def test_an_exact_series_continues_exactly(using, name):
    means, deviations = forecast(train(EXACT[name][:30], **dict(using)), 6)
    assert means == pytest.approx(EXACT[name][30:], abs=1e-9)
    assert deviations == pytest.approx(0, abs=1e-9)


def test_awkward_series_train_together_and_give_no_nan(using):
    db = train(AWKWARD | EXACT, **dict(using))
    for name, values in AWKWARD.items():
        means, deviations = forecast(db, 3, name)
        assert (np.abs(means) <= 10 * np.abs(values).max()).all(), name
        assert ((deviations >= 0) & (deviations <= 10 * np.ptp(np.array(values, float)))).all(), (
            name
        )
    for score, rows in db.execute("SELECT MSOLAP_NODE_SCORE, NODE_DISTRIBUTION FROM M.CONTENT"):
        numbers = [float(row[name]) for row in rows for name in ("ATTRIBUTE_VALUE", "VARIANCE")]
        assert all(map(math.isfinite, [score, *numbers]))


@pytest.mark.parametrize(
    ("times", "values", "complaint"),
    [
        ([7, 8, 10], [1, 2, 3], r"series \[b:v\] has no value at 9"),
        ([7, 8, 9, 10], [1, None, 3, 4], r"series \[b:v\] has no value at 8"),
        ([7, 8, 8], [1, 2, 3], r"\[k\] = b, \[t\] = 8"),
        ([7, 8, 10**15], [1, 2, 3], r"series \[b:v\] has a gap of .* before 1000000000000000"),
    ],
)
def test_a_faulty_series_is_named_with_the_time(using, times, values, complaint):
    faulty = pd.DataFrame({"k": "b", "t": times, "v": np.array(values, dtype=float)})
    with pytest.raises(dmxlite.DataError, match=complaint):
        train(pd.concat([rows_of(noise(20)), faulty]), **dict(using))


def test_an_interrupt_changes_nothing(using):
    armed = []

    def interrupt(stage, share):
        if armed and stage.startswith(armed[0]):
            raise KeyboardInterrupt

    db = train(synthetic_series(), db=dmxlite.connect(on_progress=interrupt), **dict(using))
    for stage, statement in (
        ("[M]", "INSERT OR REPLACE INTO M (k, t, v) @rows"),
        ("[M]", "CALL SystemGetForecastAccuracy(M, 3, 2)"),
        ("without", "SELECT PredictTimeSeries(v, -1) FROM M"),
    ):
        armed[:] = [stage]
        with pytest.raises(KeyboardInterrupt):
            db.execute(statement, {"rows": synthetic_series(9)}).fetchall()
    armed.clear()
    assert answers(db) == answers(trained(using))


@pytest.mark.parametrize("name", FORECASTERS)
def test_parameters_accept_their_defaults_and_refuse_nonsense(name):
    parameters = FORECASTERS[name].parameters
    for declared in parameters.declared().values():
        assert declared.doc.endswith(".")
        if declared.default is not None:
            assert parameters.read(declared.name, declared.default) == declared.default
        for nonsense in None, "soon", math.inf:
            with pytest.raises(BindError, match=f"{declared.name} cannot be"):
                parameters.read(declared.name, nonsense)


def test_a_model_is_plain_data(using):
    assert_plain_data(trained(using)._catalog.snapshot.models["m"].trained)


def test_a_saved_model_is_the_same_model(using, tmp_path):
    assert answers(saved_and_loaded(trained(using), tmp_path)) == answers(trained(using))
