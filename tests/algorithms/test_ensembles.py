"""Boosted trees and forests against scikit-learn's own predictions, and what they add to it."""

import copy
import threading

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import ensemble
from sklearn.inspection import partial_dependence
from threadpoolctl import threadpool_limits

import dmxlite
from dmxlite.algorithms import learners
from dmxlite.algorithms.ensembles import bins, boosting, forest
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import run_detached
from tests.algorithms.ensembles import Boosted, Forest
from tests.algorithms.trees import JOIN

FEW = "TREE_COUNT = 8"
BOTH = pytest.mark.parametrize("kind", [Boosted, Forest])
TARGETS = pytest.mark.parametrize("class_count", [0, 2, 3])


@pytest.fixture(autouse=True)
def one_openmp_thread():
    with threadpool_limits(1):
        yield


def synthetic_cases(class_count, count=1500, seed=0):
    """Under 255 values a column, so that binning loses nothing. 0 classes: a continuous target."""
    random = np.random.default_rng(seed)
    shop, a, b = random.integers(0, [[40], [30], [12]], (3, count))
    score = np.sin(shop) + (a > 11) * np.cos(b) + random.normal(size=count) / 2
    frame = pd.DataFrame({"shop": [f"s{at:02}" for at in shop], "a": a / 4, "b": b - 5.0})
    frame.loc[(score > 1) & (random.random(count) < 0.5), "a"] = None
    frame.loc[(score < 0) & (random.random(count) < 0.2), "shop"] = None
    return frame.assign(y=pd.qcut(score, class_count, False) if class_count else 50 + 9 * score)


def learner_of(model):
    return model.db._catalog.snapshot.models["m"].trained.learners[0]


def in_training_order(model):
    ids = model.db._catalog.snapshot.structures["s"].store.columns["Id"]
    return model.frame.iloc[np.asarray(ids)]


def assert_predicts_as(model, peer, rows, inputs):
    """dmxlite adds one case to each state, Missing included."""
    if not hasattr(peer, "classes_"):
        np.testing.assert_allclose(model.predict("y", rows), peer.predict(inputs), rtol=1e-6)
        return
    count = len(model.frame)
    expected = (peer.predict_proba(inputs) * count + 1) / (count + len(peer.classes_) + 1)
    ours = [model.predict(f"PredictProbability(y, {state})", rows) for state in peer.classes_]
    np.testing.assert_allclose(np.transpose(ours), expected, atol=1e-7)


@TARGETS
def test_boosting_predicts_as_scikit_learn_does_from_the_raw_values(class_count):
    frame = synthetic_cases(class_count)
    settings = "HOLDOUT_PERCENTAGE = 0, LEARNING_RATE = 0.3, MAXIMUM_LEAVES = 9, L2_PENALTY = 2"
    model = Boosted(frame, f"{FEW}, {settings}, MINIMUM_SUPPORT = 30, MAXIMUM_DEPTH = 4")
    kind = "Classifier" if class_count else "Regressor"
    peer = getattr(ensemble, f"HistGradientBoosting{kind}")(
        max_iter=8,
        learning_rate=0.3,
        max_leaf_nodes=9,
        l2_regularization=2,
        min_samples_leaf=30,
        max_depth=4,
    )
    peer.fit(frame[["shop", "a", "b"]].astype({"shop": "category"}), frame["y"])
    fresh = synthetic_cases(class_count, 2100, seed=1).drop(columns="y")
    fresh.loc[40:90, "shop"], fresh.loc[80:99, "a"] = "new", 1e9
    assert_predicts_as(model, peer, fresh, fresh.astype({"shop": "category"}))


@pytest.mark.parametrize("class_count", [2, 3])
def test_a_forest_predicts_as_scikit_learn_does_however_it_is_grown_in_steps(
    class_count, monkeypatch
):
    monkeypatch.setattr(forest, "_CASES_PER_STEP", 3 * 1500)
    model = Forest(synthetic_cases(class_count).drop(columns="shop"), f"{FEW}, SEED = 5")
    cases = in_training_order(model)
    peer = ensemble.RandomForestClassifier(8, min_samples_leaf=3, random_state=5)
    peer.fit(cases[["a", "b"]], cases["y"])
    fresh = synthetic_cases(class_count, 2100, seed=1)[["a", "b"]]
    assert_predicts_as(model, peer, fresh, fresh)


@pytest.mark.parametrize("lacking", ["left out", "null"])
def test_an_unknown_input_is_averaged_over_as_in_partial_dependence(lacking):
    frame = synthetic_cases(0).drop(columns="shop").dropna()
    model = Boosted(frame, f"{FEW}, HOLDOUT_PERCENTAGE = 0")
    peer = ensemble.HistGradientBoostingRegressor(max_iter=8).fit(frame[["a", "b"]], frame["y"])
    curve = partial_dependence(peer, frame[["a", "b"]], ["a"], method="recursion")
    rows = pd.DataFrame({"a": np.tile(curve["grid_values"][0], 2)})
    expected = np.tile(curve["average"][0], 2) + frame["y"].mean()
    if lacking == "null":
        rows["b"] = np.where(rows.index % 3, np.nan, 2)
        expected[::3] = peer.predict(rows[::3])
    np.testing.assert_allclose(model.predict("y", rows), expected, rtol=1e-6)


@BOTH
def test_an_input_that_is_left_out_is_not_taken_for_a_telling_gap(kind):
    kinds, noise = np.arange(2000) % 4, np.arange(2000) // 4 % 2
    frame = pd.DataFrame({"a": np.where(kinds, kinds, np.nan), "y": 8.0 * (kinds == 0) + noise})
    model = kind(frame.assign(b=noise), "INPUT_SHARE = 1")
    assert model.predict("y", {"a": [np.nan], "b": [1]}) == pytest.approx([9], abs=0.1)
    assert model.predict("y", {"b": [1]}) == pytest.approx([8 / 4 + 1], abs=0.1)


@BOTH
def test_one_missing_value_does_not_decide_the_answer_for_all_others(kind):
    frame = pd.DataFrame({"a": np.arange(1000) % 100 / 1, "y": np.arange(1000) % 100 / 1})
    frame.loc[0, "a"] = None
    assert kind(frame).predict("y", {"a": [np.nan]}) == pytest.approx([frame["y"].mean()], abs=3)


def test_a_regression_forest_ranks_states_by_their_means():
    model = Forest(synthetic_cases(0), "TREE_COUNT = 30, MINIMUM_SUPPORT = 40, INPUT_SHARE = 0.7")
    cases = in_training_order(model)
    ranks = cases.groupby(cases["shop"].fillna(""))["y"].mean().rank()
    inputs = cases[["shop", "a", "b"]].assign(shop=cases["shop"].fillna("").map(ranks))
    peer = ensemble.RandomForestRegressor(30, min_samples_leaf=40, max_features=0.7, random_state=0)
    peer.fit(inputs, cases["y"])
    assert_predicts_as(model, peer, cases, inputs)


def test_a_regression_forest_states_a_little_more_than_its_out_of_bag_error():
    frame = synthetic_cases(0).drop(columns="shop")
    model = Forest(frame, "TREE_COUNT = 30, MINIMUM_SUPPORT = 40, INPUT_SHARE = 1")
    cases = in_training_order(model)
    peer = ensemble.RandomForestRegressor(30, min_samples_leaf=40, random_state=0, oob_score=True)
    errors = peer.fit(cases[["a", "b"]], cases["y"]).oob_prediction_ - cases["y"]
    assert 0.99 < np.mean(model.predict("PredictVariance(y)")) / np.mean(errors**2) < 1.15


@BOTH
def test_one_split_parts_the_states_that_go_with_a_class(kind):
    shop = np.arange(1200) % 12
    frame = pd.DataFrame({"shop": shop, "y": np.where(shop % 3, 1 + shop % 2 * (shop > 6), 0)})
    model = kind(frame, "TREE_COUNT = 1, MAXIMUM_DEPTH = 1")
    chances = np.array(model.predict("PredictProbability(y, 0)"))
    best = np.array(model.predict("PredictProbability(y, 1)"))
    assert chances[frame["y"] == 0].min() > chances[frame["y"] == 1].max()
    assert best[frame["y"] == 1].min() > best[frame["y"] == 0].max()


@BOTH
@TARGETS
def test_a_node_sums_up_its_children(kind, class_count):
    trees = learner_of(kind(synthetic_cases(class_count, 250), FEW))
    branches = np.flatnonzero(trees.splits >= 0)
    children, totals = trees.children[branches], trees.values * trees.covers[:, None]
    assert (children > branches[:, None]).all()
    assert (trees.covers[trees.roots] == 250).all()
    np.testing.assert_array_equal(trees.covers[children].sum(axis=1), trees.covers[branches])
    np.testing.assert_allclose(totals[children].sum(axis=1), totals[branches], atol=1e-9)


@given(st.sets(st.integers(-300, 300), max_size=70), st.lists(st.integers(-301, 301), max_size=30))
def test_a_numbers_bin_counts_the_cuts_that_it_reaches(cuts, numbers):
    cuts, numbers = np.array(sorted(cuts), dtype=float), np.array([*numbers, np.nan])
    row = np.zeros(len(numbers), dtype=np.uint16)
    bins._bin_numbers(numbers, cuts, row)
    assert row.tolist() == [*(cuts.searchsorted(numbers[:-1], side="right") + 1), 0]


@BOTH
def test_many_cases_are_walked_as_few_are(kind):
    trees = learner_of(kind(synthetic_cases(3, 300), FEW))
    binned = np.random.default_rng(0).integers(0, 12, (3, 2**14 + 50), dtype=np.uint16)
    np.testing.assert_array_equal(
        trees.scores(binned)[:, -99:], trees.scores(binned[:, -99:].copy())
    )


@BOTH
def test_nested_items_states_and_numbers_are_inputs(kind):
    random = np.random.default_rng(0)
    has, litres, size = random.random(900) < 0.7, random.integers(1, 9, 900), random.choice(list("SML"), 900)  # fmt: skip
    baskets = [
        [{"Item": "bag", "Litres": None, "Size": own}]
        + [{"Item": "milk", "Litres": float(amount), "Size": None}] * int(milk)
        for milk, amount, own in zip(has, litres, size, strict=True)
    ]
    frame = pd.DataFrame({"Basket": baskets, "y": (has & (litres > 4)) != (size == "M")})
    table = "TABLE (Item TEXT KEY, Litres DOUBLE CONTINUOUS, Size TEXT DISCRETE)"
    model = kind(frame, "TREE_COUNT = 20, INPUT_SHARE = 1", Basket=table)
    assert model.predict("y") == frame["y"].tolist()


@BOTH
def test_close_dates_and_many_buckets_are_told_apart(kind):
    at = np.arange(1200)
    frame = pd.DataFrame({"t": pd.Timestamp("2024-05-01") + pd.to_timedelta(at % 60, "s")})
    frame = frame.assign(x=at * 1.0, y=(at % 60 >= 30) & (at >= 600))
    model = kind(
        frame, "TREE_COUNT = 20, INPUT_SHARE = 1", x="DOUBLE DISCRETIZED(EQUAL_AREAS, 400)"
    )
    assert np.mean(model.predict("y") == frame["y"]) > 0.99


def test_boosting_keeps_no_round_that_fits_noise():
    frame = synthetic_cases(0, 3000)
    frame["y"] = np.random.default_rng(1).normal(size=3000)
    model = Boosted(frame)
    assert len(learner_of(model).roots) < 10
    assert model.predict("PredictVariance(y)")[0] == pytest.approx(1, abs=0.25)


def change_nodes(monkeypatch, change):
    """As a later scikit-learn might lay out its trees, while it still predicts aright."""
    read = boosting._read

    def changed(booster, *others):
        booster = copy.deepcopy(booster)
        for [tree] in booster._predictors:
            change(tree)
        return read(booster, *others)

    monkeypatch.setattr(boosting, "_read", changed)


@pytest.mark.parametrize(
    ("change", "symptom"),
    [
        (lambda tree: delattr(tree, "raw_left_cat_bitsets"), "AttributeError"),
        (lambda tree: setattr(tree, "nodes", tree.nodes[["value"]]), "no field of name left"),
        (lambda tree: tree.nodes["value"].__imul__(10), "do not predict as it does"),
        (lambda tree: tree.nodes["missing_go_to_left"].__ixor__(1), "do not predict as it does"),
        (lambda tree: tree.nodes["is_leaf"].fill(1), "do not predict as it does"),
    ],
)
def test_trees_that_scikit_learn_has_changed_are_refused(change, symptom, monkeypatch):
    change_nodes(monkeypatch, change)
    with pytest.raises(dmxlite.NotSupportedError, match=f"with scikit-learn 1.*{symptom}"):
        Boosted(synthetic_cases(2, 400), "TREE_COUNT = 3")


def test_a_scikit_learn_that_does_not_report_its_rounds_is_refused(monkeypatch):
    monkeypatch.delattr(boosting._ReportsRounds, "_check_early_stopping_loss")
    with pytest.raises(dmxlite.NotSupportedError, match="did not report its rounds"):
        Boosted(synthetic_cases(0, 400), "TREE_COUNT = 3")


def test_rare_states_and_values_may_fall_among_the_cases_set_aside():
    frame = synthetic_cases(2, 400)
    last = in_training_order(Boosted(frame, "TREE_COUNT = 1")).index[-3:]
    frame.loc[last, "y"], frame.loc[last, "shop"] = [7, 8, 8], "rare"
    frame.loc[last[-1:], "lone"] = 1.5
    model = Boosted(frame, FEW)
    assert learner_of(model).classes.tolist() == [1, 2, 3, 4]
    assert max(model.predict("PredictProbability(y, 7)")) < 0.05


@BOTH
def test_threads_change_nothing(kind, monkeypatch):
    monkeypatch.setattr(boosting, "_CELLS_PER_THREAD", 1)
    results = []
    for threads in "1", "2":
        monkeypatch.setenv("DMXLITE_THREADS", threads)
        model = kind(synthetic_cases(0, 2500), "TREE_COUNT = 3, MAXIMUM_DEPTH = 3")
        results.append(model.predict("y"))
    assert results[0] == results[1]


@BOTH
def test_content_ranks_the_inputs_and_lists_the_trees(kind):
    frame = synthetic_cases(2)
    model = kind(frame.assign(b=frame["y"] * 1.0), f"{FEW}, INPUT_SHARE = 1")
    [target], trees = model.nodes("NODE_TYPE = 1001").itertuples(), model.nodes("NODE_TYPE = 1002")
    inputs = model.nodes("NODE_TYPE = 10")
    assert target.NODE_DESCRIPTION.startswith("8 trees, with ")
    assert (inputs["ATTRIBUTE_NAME"][0], inputs["MSOLAP_NODE_SCORE"][0]) == ("b", pytest.approx(1))
    assert trees["NODE_DESCRIPTION"].str.endswith("first split on b").tolist() == [True] * 8


@BOTH
def test_the_report_draws_what_the_target_depends_on(kind, tmp_path):
    model = kind(synthetic_cases(2), FEW, holdout="WITH HOLDOUT (25 PERCENT)")
    model.db.execute("CALL SystemWriteReport(S, @file)", {"file": str(tmp_path / "r.html")})
    assert "8 trees, with " in (tmp_path / "r.html").read_text("utf-8")
    graph = model.db.execute("CALL System.DecisionTreesDepNet.DTGetNodeGraph('M', 9)").to_pandas()
    assert set(graph["NODE_CAPTION"].dropna()) == {"shop", "a", "b", "y"}


def test_limits_are_told_of(monkeypatch):
    frame = synthetic_cases(2, 1000).assign(many=np.arange(1000) % 300)
    model = Boosted(frame, f"{FEW}, MAXIMUM_STATES = 255, MAXIMUM_INPUT_ATTRIBUTES = 3")
    assert [notice.split()[1] for notice in model.notices] == ["2", "45"]  # y is an input too.
    with pytest.raises(dmxlite.Error, match="MAXIMUM_STATES cannot be 256"):
        Boosted(frame, "MAXIMUM_STATES = 256")
    keyed = Forest(frame.head(90).assign(y=np.arange(90)))
    assert "[y] left to the overall distribution" in keyed.notices[0]

    monkeypatch.setattr(forest, "MOST_FOREST_NUMBERS", 5000)
    model = Forest(frame.drop(columns="many"), FEW)
    assert "MINIMUM_SUPPORT raised to 13" in model.notices[0]  # 2 * 632 * 8 * (4 + 2) / 5000
    assert len(learner_of(model).splits) * 6 <= 5000
    monkeypatch.setattr(learners, "MOST_LEARNER_CELLS", 3999)
    with pytest.raises(dmxlite.OperationalError, match="1,000 cases by 5 columns"):
        Boosted(frame)


@pytest.mark.parametrize(("kind", "stage"), [(Boosted, "boosting"), (Forest, "growing")])
def test_training_reports_its_rounds_and_stops_at_an_interrupt(kind, stage, monkeypatch):
    monkeypatch.setattr(forest, "_CASES_PER_STEP", 1)
    shares = []

    def watch(name, share):
        if name == f"[M]: {stage}":
            shares.append(share)
            if len(shares) == 3:
                raise KeyboardInterrupt

    db = dmxlite.connect(on_progress=watch)
    db.execute(f"""CREATE MINING MODEL M (Id LONG KEY, a DOUBLE CONTINUOUS, y LONG DISCRETE PREDICT)
        USING {kind.using}""")
    rows = {"rows": synthetic_cases(2, 1000)[["a", "y"]].reset_index()}
    with pytest.raises(KeyboardInterrupt):
        db.execute("INSERT INTO M (Id, a, y) @rows", rows)
    assert shares == [0, 0.01, 0.02]
    with pytest.raises(dmxlite.Error, match="trained"):
        db.execute(f"SELECT y {JOIN}", rows)


def test_cancelling_does_not_wait_for_a_call_that_cannot_be_interrupted():
    monitor, release, given = Monitor(), threading.Event(), []

    def stuck(own):
        given.append(own)
        monitor.cancelled.set()
        release.wait(30)

    with pytest.raises(dmxlite.OperationalError, match="cancelled"):
        run_detached(stuck, monitor)
    assert given[0].cancelled.is_set()
    release.set()
