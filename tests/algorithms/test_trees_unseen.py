"""A tree, boosted trees and a forest on synthetic cases that they were not trained on."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from tests.algorithms.ensembles import Boosted, Forest
from tests.algorithms.trees import Trained

ALL = pytest.mark.parametrize("kind", [Trained, Boosted, Forest])
ENSEMBLES = pytest.mark.parametrize("kind", [Boosted, Forest])


def weak_hints(count, seed):
    """Ten inputs, of which six each say a little."""
    random = np.random.default_rng(seed)
    numbers, states = random.normal(size=(5, count)), random.integers(0, 4, (5, count))
    level = 0.4 * numbers[:3].sum(axis=0) + 0.35 * (states[:3] - 1.5).sum(axis=0)
    frame = pd.DataFrame(dict(zip("abcdefghij", [*numbers, *states], strict=True)))
    return frame.assign(y=level + random.logistic(size=count) > 0)


def loss_on(model, test):
    """Given that the target is known."""
    no, yes = (np.array(model.predict(f"PredictProbability(y, {y})", test)) for y in (False, True))
    return log_loss(test["y"], yes / (no + yes))


def deviations_out(model, test):
    estimates, stated = (np.array(model.predict(item, test)) for item in ("y", "PredictStdev(y)"))
    assert stated.min() > 0
    return abs(test["y"].to_numpy() - estimates) / stated


@pytest.mark.parametrize("count", [100, 500])
def test_a_small_tree_is_as_good_as_a_cross_validated_cart(count):
    test, ours, theirs = weak_hints(3000, 99), [], []
    for seed in range(6):
        train = weak_hints(count, seed)
        ours.append(loss_on(Trained(train), test))
        cart = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=20, random_state=0)
        search = GridSearchCV(cart, {"max_depth": [1, 2, 3]}, scoring="neg_log_loss", cv=3)
        search.fit(train.drop(columns="y"), train["y"])
        theirs.append(log_loss(test["y"], search.predict_proba(test.drop(columns="y"))))
    assert np.mean(ours) < np.mean(theirs)
    assert count == 100 or max(ours) < np.log(2)


@pytest.mark.parametrize("is_number", [False, True])
def test_blank_targets_have_no_say_in_the_splits(is_number):
    known, blank = weak_hints(1500, 0), weak_hints(1500, 1).assign(y=None)
    known["y"] = known["y"] + known["f"] / 4 if is_number else known["y"]
    known, blank = (frame[[*"fghij", "y"]] for frame in (known, blank))
    declared = {"y": "DOUBLE CONTINUOUS" if is_number else "BOOLEAN DISCRETE"}
    clean, messy = (
        Trained(frame, "MINIMUM_SUPPORT = 1", **declared).nodes()
        for frame in (known, pd.concat([known, blank]))
    )
    assert len(clean) > 8
    assert sorted(messy["MSOLAP_NODE_SCORE"]) == pytest.approx(sorted(clean["MSOLAP_NODE_SCORE"]))


def test_blanks_that_follow_an_input_are_still_learnt():
    frame = weak_hints(2000, 0).astype({"y": object})
    frame.loc[frame["j"] == 0, "y"] = None
    chances = np.array(Trained(frame, y="BOOLEAN DISCRETE").predict("PredictProbability(y, NULL)"))
    assert chances[frame["j"] == 0].mean() > 0.6 and chances[frame["j"] != 0].mean() < 0.1


def orders(count, seed):
    """Profit is a share of skewed sales, and nearly the same share within a line and a discount."""
    random = np.random.default_rng(seed)
    line, sales = random.integers(0, 6, count), random.lognormal(4, 1.2, count).round(2)
    discount = random.choice([0, 0.2, 0.6], count, p=[0.6, 0.35, 0.05])
    share = 0.07 * line - discount + (line % 2) * random.choice([0, 0.1, -0.2], count)
    return pd.DataFrame({"line": line, "sales": sales, "off": discount, "y": sales * share})


@ALL
def test_deviations_cover_skewed_profits_and_are_narrower_for_small_sales(kind):
    model, test = kind(orders(1500, 0)), orders(5000, 1)
    out = deviations_out(model, test)
    assert np.mean(out < 1.96) > 0.92 and np.mean(out > 10) < 0.001
    small, large = model.predict("PredictStdev(y)", {"line": 5, "sales": [20.0, 900], "off": 0.0})
    assert 1.3 * small < large


@ALL
def test_deviations_of_normal_errors_are_not_much_too_wide(kind):
    train, test = (
        frame.assign(y=3 * frame["a"] + frame.pop("e"))
        for frame in map(weak_hints, (2000, 2000), (0, 1))
    )
    assert 0.93 < np.mean(deviations_out(kind(train[["a", "b", "y"]]), test) < 1.96) < 0.98


def test_a_pure_leaf_has_a_deviation():
    group = np.arange(300) % 3
    y = np.where(group, 10.0 * group, np.random.default_rng(0).normal(size=300))
    mixed, *pure = Trained(pd.DataFrame({"g": group, "y": y})).predict(
        "PredictStdev(y)", {"g": [0, 1, 2]}
    )
    assert mixed == pytest.approx(1, rel=0.2) and min(pure) > 0.1 and max(pure) < 0.5


@ALL
def test_deviations_grow_with_the_time_since_training(kind):
    days = np.arange(600)
    y = (days > 300) * 5 + np.random.default_rng(0).normal(size=600)
    frame = pd.DataFrame({"day": pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D"), "y": y})
    later = frame["day"].max() + pd.to_timedelta([0, days.std(), 50_000], "D")
    now, soon, never = kind(frame).predict("PredictVariance(y)", {"day": later})
    assert (soon, never) == pytest.approx((4 * now, 16 * now))


@ENSEMBLES
@pytest.mark.parametrize("target", ["rare", "number"])
def test_an_ensemble_on_a_few_cases_of_noise_is_no_worse_than_guessing(kind, target):
    random = np.random.default_rng(0)
    frame = weak_hints(3250, 0).assign(shop=random.integers(0, 60, 3250))
    frame["y"] = random.random(3250) < 0.1 if target == "rare" else random.normal(size=3250)
    train, test = frame[:250], frame[250:]
    model, guess = kind(train), np.full(3000, train["y"].mean())
    if target == "rare":
        assert loss_on(model, test) < 1.03 * log_loss(test["y"], guess)
    else:
        assert np.std(test["y"] - model.predict("y", test)) < 1.01 * np.std(test["y"])
        assert np.mean(deviations_out(model, test) < 1.96) > 0.92


@ENSEMBLES
def test_an_ensemble_on_a_few_cases_still_learns_what_only_two_inputs_say_together(kind):
    a, b = np.arange(400) % 4, np.arange(400) // 4 % 5
    model = kind(pd.DataFrame({"a": a, "b": b, "y": (a + b) % 2 == 0}))
    assert loss_on(model, model.frame) < 0.3
