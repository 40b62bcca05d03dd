"""Automatic, on synthetic tables whose best possible answers are known."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import dmxlite
from dmxlite.algorithms.automatic import blending
from dmxlite.algorithms.automatic.boosting import Boosting
from dmxlite.algorithms.automatic.derivations import CalendarPart
from dmxlite.algorithms.automatic.goal import Goal
from dmxlite.algorithms.automatic.members import TreesMember
from dmxlite.algorithms.ensembles.bins import matrix_of
from dmxlite.algorithms.network.outputs import StateOutput
from tests.catalog.shop import saved_and_loaded

JOIN = "FROM M NATURAL PREDICTION JOIN @rows AS t"
SHOP = "Town TEXT DISCRETE, Day DATE CONTINUOUS, Size DOUBLE CONTINUOUS, Noise DOUBLE CONTINUOUS"
NUMBER, CLASS = "y DOUBLE CONTINUOUS PREDICT", "y TEXT DISCRETE PREDICT"


def trained(columns, frame, holdout="", using="Automatic (EFFORT = 1)"):
    db = dmxlite.connect()
    db.execute(f"CREATE MINING MODEL M (Id LONG KEY, {columns}) USING {using} {holdout}")
    db.notices = db.execute(
        "INSERT INTO M BY NAME @rows", {"rows": frame.assign(Id=range(len(frame)))}
    ).notices
    return db


def ask(db, item, frame):
    return db.execute(f"SELECT {item} {JOIN}", {"rows": frame}).to_pandas().iloc[:, 0].to_numpy()


def rmse(db, frame):
    return np.sqrt(np.mean((ask(db, "y", frame) - frame["y"].to_numpy()) ** 2))


def blend_of(db):
    return db._catalog.snapshot.models["m"].trained.learners[0]


def shop(count, seed):
    """Each of 300 towns has an effect, as have weekends and the evening. The noise is 1."""
    random, effects = np.random.default_rng(seed), np.random.default_rng(0).normal(size=300) * 2
    towns = random.integers(0, 300, count)
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 9000, count), "h")
    size = random.lognormal(size=count)
    y = effects[towns] + 4 * (days.day_of_week >= 5) + 3 * (days.hour >= 18) + 2 * np.log(size)
    frame = pd.DataFrame({"Town": [f"town {town}" for town in towns], "Day": days, "Size": size})
    return frame.assign(Noise=random.normal(size=count), y=y + random.normal(size=count))


def in_classes(frame):
    return frame.assign(y=np.array(["low", "mid", "high"])[np.digitize(frame["y"], [0, 4])])


@cache
def shop_model(kind):
    frame = shop(4000, 1)
    frame.loc[::9, "Size"] = None
    if kind == "amount":
        frame["y"] = np.exp(frame["y"] / 4)
    if kind in ("classes", "two classes"):
        frame = in_classes(frame)
        frame = frame.replace({"y": {"mid": "low"}}) if kind == "two classes" else frame
        return trained(f"{SHOP}, {CLASS}", frame)
    return trained(f"{SHOP}, {NUMBER}", frame)


@pytest.mark.parametrize("part", CalendarPart)
def test_calendar_parts_are_those_of_pandas(part):
    hours = np.random.default_rng(0).integers(-2_000_000, 2_000_000, 3000)
    dates = pd.Timestamp("1970-01-01") + pd.to_timedelta(hours, "h")
    expected = {
        "HOUR": dates.hour + 1,
        "WEEKDAY": dates.day_of_week + 1,
        "DAY_OF_MONTH": dates.day,
        "DAY_OF_YEAR": dates.day_of_year,
        "MONTH": dates.month,
    }[part.name]
    assert part.of(hours / 24).tolist() == expected.tolist()
    assert max(expected) == part.most


def test_it_learns_many_states_calendar_parts_and_a_skewed_number():
    # Without the rarest 200 towns the least error is 1.9, and without either part of the date 1.6.
    assert rmse(shop_model("number"), shop(1500, 2)) < 1.3
    assert not shop_model("number").notices


def test_the_content_says_what_was_chosen():
    nodes = shop_model("number").execute("SELECT * FROM M.CONTENT").to_pandas()
    [summary] = nodes.loc[nodes["NODE_TYPE"] == 1001, "NODE_DESCRIPTION"]
    assert "on 4,000 cases held out in" in summary
    learners = nodes[nodes["NODE_TYPE"] == 1020]
    learners = learners[~learners["NODE_CAPTION"].str.endswith("for a new Town")]
    assert {"Linear model", "Network"} < set(learners["NODE_CAPTION"])
    assert learners["NODE_PROBABILITY"].sum() == pytest.approx(1)
    for name in learners.loc[learners["NODE_PROBABILITY"] > 0, "NODE_CAPTION"]:
        assert name.lower() in summary
    inputs = nodes[nodes["NODE_TYPE"] == 10].set_index("ATTRIBUTE_NAME")
    assert list(inputs.index)[-1] == "Noise"
    assert "its weekday" in inputs.loc["Day", "NODE_DESCRIPTION"]


@pytest.mark.parametrize("kind", ["number", "amount", "two classes", "classes"])
def test_contributions_go_by_column_and_add_up_to_the_prediction(kind):
    db, cases = shop_model(kind), shop(40, 3).drop(columns="y")
    cases.loc[::4, "Size"], cases.loc[1::7, "Town"], cases.loc[2::9, "Day"] = None, "new", None
    for rows in cases, cases.drop(columns="Day"):
        state = ", 'high'" * ("classes" in kind)
        tables = ask(db, f"PredictExplanation(y, 0{state})", rows)
        totals = [sum(row["Contribution"] for row in table) for table in tables]
        if state:
            rivals = ["low", "mid"] if kind == "classes" else ["low"]
            # Predictions count one more case in each state.
            logs = [
                np.log(ask(db, f"PredictProbability(y, '{name}')", rows) * (4002 + len(rivals)) - 1)
                for name in ("high", *rivals)
            ]
            expected = logs[0] - np.mean(logs[1:], axis=0)
        else:
            expected = ask(db, "y", rows)
        explained = ask(db, f"ExplanationBaseline(y{state})", rows) + totals
        assert explained == pytest.approx(expected, abs=1e-4)
        assert {row["Attribute"] for table in tables for row in table} <= set(cases)


@pytest.mark.parametrize("kind", ["number", "amount", "classes"])
def test_the_trees_that_are_read_score_as_lightgbm_does(kind, monkeypatch):
    shown, to_text = [], lightgbm.Booster.model_to_string

    def spy_text(booster, **options):
        shown.append(lightgbm.Booster(model_str=(text := to_text(booster, **options))))
        return text

    def spy_trial(boosting, *arguments):
        shown.clear()
        trial, block = try_recipe(boosting, *arguments), boosting._derived.block
        matrix = matrix_of(boosting.features, boosting._bins.apply(block), np.float32)
        theirs = np.mean([it.predict(matrix, raw_score=True) for it in shown], axis=0)
        ensemble = trial.member.ensemble
        ours = ensemble.scores_of(block).T - ensemble.baseline
        assert ours.squeeze() == pytest.approx(theirs, abs=1e-9)
        compared.append(trial.member)
        return trial

    compared, try_recipe = [], Boosting.try_recipe
    monkeypatch.setattr(lightgbm.Booster, "model_to_string", spy_text)
    monkeypatch.setattr(Boosting, "try_recipe", spy_trial)
    frame = shop(1200, 4)
    frame["Town"] = frame["Town"].str[:7].where(frame.index % 11 > 0)
    frame["y"] += 3 * frame["Town"].str[-1].isin(list("147")) + 5 * (frame.index % 5 == 0)
    frame.loc[::5, "Size"] = None
    frame = frame.assign(y=np.exp(frame["y"] / 4)) if kind == "amount" else frame
    is_classes = kind == "classes"
    trained(
        f"{SHOP}, {CLASS if is_classes else NUMBER}", in_classes(frame) if is_classes else frame
    )
    assert all(isinstance(member, TreesMember) for member in compared)
    assert any(member.log_shift for member in compared) == (kind == "amount")
    assert compared


def test_the_weights_are_those_that_scipy_finds():
    random = np.random.default_rng(0)
    signals = random.normal(size=(3, 2000, 1))
    answers = random.logistic(size=2000) < (0.7 * signals[0] + 0.3 * signals[1] - signals[2])[:, 0]
    output = StateOutput(
        attribute=0, not_null=False, case_count=2000, baseline=np.zeros(1), first_state=1
    )
    goal = Goal(output, answers.astype(float), np.ones(2000))

    def penalised(weights):
        losses = np.logaddexp(0, (weights @ signals[:2, :, 0]) * (1 - 2 * answers))
        prior = blending._PRECISION * weights.var()
        return losses.sum() + prior + blending._COST * weights.sum()

    expected = minimize(penalised, [0.5, 0.5]).x
    found = blending.blend_weights(goal, np.arange(2000), list(signals))
    assert found == pytest.approx([*expected, 0], abs=2e-3)


def test_an_exact_line_is_found():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["a", "b"])
    frame["y"] = -1000 + 3 * frame["a"] - 2 * frame["b"]
    db = trained(f"a DOUBLE CONTINUOUS, b DOUBLE CONTINUOUS, {NUMBER}", frame[:300])
    assert rmse(db, frame[300:]) < 0.01


def test_noise_and_identifiers_teach_it_nothing():
    frame = shop(1600, 1).assign(Town=[f"code {number // 2}" for number in range(1600)])
    frame["y"] = np.random.default_rng(5).normal(size=1600)
    db = trained(f"{SHOP}, {NUMBER}", frame[::2])
    assert ask(db, "y", frame[1::2]).std() < 0.08


def test_its_folds_keep_a_group_together():
    """The inputs name a customer and say nothing else, so only a leak could do better than 1."""
    random = np.random.default_rng(0)
    customers = pd.DataFrame(random.normal(size=(150, 3)), columns=["a", "b", "y"])
    frame = customers.assign(Customer=range(150)).loc[np.arange(150).repeat(8)]
    columns = f"Customer LONG DISCRETE, a DOUBLE CONTINUOUS, b DOUBLE CONTINUOUS, {NUMBER}"
    grouped = blend_of(trained(columns, frame, "WITH HOLDOUT (0 PERCENT) GROUP BY Customer"))
    assert grouped.loss > 0.9 * grouped.guessing_loss
    assert blend_of(trained(columns, frame)).loss < 0.5


@pytest.mark.parametrize("inputs", ["", "a DOUBLE CONTINUOUS, x DOUBLE CONTINUOUS,"])
def test_a_new_group_is_answered_by_what_holds_across_groups(inputs):
    """Without GROUP BY. The input `a` tells customers apart, and says nothing of a new one."""
    random = np.random.default_rng(0)
    customers = pd.DataFrame(random.normal(size=(200, 2)), columns=["a", "y"])
    frame = customers.assign(Customer=range(200)).loc[np.arange(200).repeat(12)]
    frame["x"] = random.normal(size=2400)
    frame["y"] += frame["x"] * bool(inputs) + 0.1 * random.normal(size=2400)
    db = trained(f"Customer LONG DISCRETE, {inputs} {NUMBER}", frame[:1200])
    known, new = frame[:1200], frame[1200:]
    assert rmse(db, known) < 0.2
    assert rmse(db, new) < 1.03 * customers["y"][100:].std() + 0.03
    errors = abs(ask(db, "y", new) - new["y"])
    assert np.mean(errors < 1.96 * ask(db, "PredictStdev(y)", new)) > 0.9
    captions = db.execute("SELECT NODE_CAPTION FROM M.CONTENT WHERE NODE_TYPE = 1020").fetchall()
    assert ("Linear model, for a new Customer",) in captions


def test_in_time_order_it_follows_a_trend_and_learns_the_latest_cases():
    days = pd.date_range("2022-01-01", periods=700)
    y = (
        0.05 * np.arange(700)
        + 5 * (days.day_of_week == 0)
        + np.random.default_rng(0).normal(size=700)
    )
    frame = pd.DataFrame({"Day": days, "y": y})
    holdout = "WITH HOLDOUT (0 PERCENT) ORDER BY Day"
    db = trained(f"Day DATE CONTINUOUS, {NUMBER}", frame[:550], holdout)
    assert rmse(db, frame[550:]) < 1.4  # Staying level would give 4.4.


def test_more_effort_tries_more_learners():
    frame, fresh = shop(300, 1).assign(Town="one"), shop(300, 2).assign(Town="one")
    least, most = (
        trained(f"{SHOP}, {NUMBER}", frame, using=f"Automatic (EFFORT = {effort})")
        for effort in (1, 4)
    )
    names = [{verdict.name for verdict in blend_of(db).verdicts} for db in (least, most)]
    assert names[0] | {"a network of ranges", "large trees", "random trees"} <= names[1]
    assert rmse(most, fresh) < 1.03 * rmse(least, fresh)


def test_weights_tilt_it():
    """Half the cases rise with x and half fall. Those that rise weigh nine times as much."""
    x = np.random.default_rng(0).uniform(-1, 1, 1200)
    rises = np.arange(1200) % 2
    frame = pd.DataFrame({"x": x, "w": 1.0 + 8 * rises, "y": np.where(rises, x, -x)})
    db = trained(f"x DOUBLE CONTINUOUS, w DOUBLE WEIGHT, {NUMBER}", frame)
    assert np.polyfit(x, ask(db, "y", frame), 1)[0] == pytest.approx(0.8, abs=0.06)


def test_classes_of_one_case_do_no_harm():
    frame = in_classes(shop(600, 1))
    frame.loc[:2, "y"] = ["odd", "odder", "oddest"]
    db, fresh = trained(f"{SHOP}, {CLASS}", frame), in_classes(shop(400, 2))
    assert np.mean(ask(db, "y", fresh) == fresh["y"].to_numpy()) > 0.6
    assert ask(db, "PredictProbability(y, 'odd')", fresh).mean() < 0.01


def test_too_many_classes_are_refused():
    frame = pd.DataFrame({"x": np.arange(3003.0), "y": (np.arange(3003) // 3).astype(str)})
    with pytest.raises(dmxlite.OperationalError, match=r"\[y\] has 1,001 states"):
        trained(f"x DOUBLE CONTINUOUS, {CLASS}", frame)


@pytest.mark.parametrize("kind", ["amount", "classes"])
def test_every_kind_of_member_is_saved(kind, tmp_path):
    db, cases = shop_model(kind), shop(50, 2).drop(columns="y")
    query = f"SELECT PredictHistogram(y), PredictExplanation(y) {JOIN}"
    loaded = saved_and_loaded(db, tmp_path)
    assert [*loaded.execute(query, {"rows": cases})] == [*db.execute(query, {"rows": cases})]


def test_lightgbm_prints_nothing_on_any_thread(monkeypatch, capfd):
    """Each fold may move to a thread that has not yet been told to be quiet."""

    def on_new_threads(work, items):
        for item in items:
            with ThreadPoolExecutor(1) as pool:
                yield pool.submit(work, item).result()

    monkeypatch.setattr("dmxlite.algorithms.automatic.boosting.ordered_map", on_new_threads)
    trained(f"{SHOP}, {NUMBER}", shop(100, 1))
    assert capfd.readouterr() == ("", "")


def test_without_openmp_it_blends_the_other_learners_and_gives_the_remedy(monkeypatch):
    def fail():
        raise OSError("libgomp.so.1: cannot open shared object file")

    monkeypatch.setattr("dmxlite.algorithms.automatic.boosting._lightgbm", fail)
    db, fresh = trained(f"{SHOP}, {NUMBER}", shop(300, 1)), shop(300, 2)
    [notice] = db.notices
    assert "no trees were tried" in notice
    assert "brew install libomp" in notice
    assert rmse(db, fresh) < 0.8 * fresh["y"].std()
