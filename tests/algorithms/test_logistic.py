"""Microsoft_Logistic_Regression against scikit-learn, and cases with derivable answers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import dmxlite
from dmxlite.algorithms.network import examples, linear
from tests.algorithms.networks import (
    EVERY_CASE,
    LOGISTIC,
    NETWORK,
    ask,
    chances,
    nodes_of,
    peer,
    smoothed,
    synthetic_cases,
    train,
    train_with_notices,
    weights_of,
)


def exact_peer(frame):
    return peer(LogisticRegression(solver="newton-cg", tol=1e-10), frame)


def assert_agrees(frame, tolerance=2e-5):
    db, fresh = train(LOGISTIC, frame, **EVERY_CASE), frame.head(200)
    expected = smoothed(exact_peer(frame).predict_proba(fresh), len(frame))
    assert chances(db, fresh, range(expected.shape[1])) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("classes", [2, 3, 7])
def test_probabilities_agree_with_scikit_learn(classes):
    assert_agrees(synthetic_cases(1500, classes=classes))


def test_coefficients_agree_with_scikit_learn():
    frame = synthetic_cases(1500)
    db, reference = train(LOGISTIC, frame, **EVERY_CASE), exact_peer(frame)
    no, yes = map(weights_of, nodes_of(db, 23))
    assert no == {source: -weight for source, weight in yes.items()}

    ids = {node["NODE_DESCRIPTION"]: node["NODE_UNIQUE_NAME"] for node in nodes_of(db, 21)}
    *of_colours, _, _, of_size, of_age = reference[-1].coef_[0]
    ours = [2 * yes[ids["Size"]], 2 * yes[ids["Age"]]]
    assert ours == pytest.approx([of_size, of_age], abs=1e-4)
    shares = frame["Colour"].value_counts(normalize=True).sort_index()
    effects = [2 * yes[ids[f"Colour={name}"]] / np.sqrt(p * (1 - p)) for name, p in shares.items()]
    assert effects == pytest.approx(of_colours - shares @ of_colours, abs=1e-4)


def test_a_continuous_target_is_ridge_regression():
    frame = synthetic_cases(400)
    frame["y"] = frame["Size"] + 300 * frame["y"] + 500 * (frame["Colour"] == "red")
    expected = peer(Ridge(alpha=1), frame).predict(frame)
    answers = ask(train(LOGISTIC, frame, **EVERY_CASE), "y, PredictVariance(y)", frame)
    assert answers[:, 0] == pytest.approx(expected, abs=0.01)
    assert answers[:, 1] == pytest.approx(np.mean((expected - frame["y"]) ** 2), rel=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_converges_without_a_whole_hessian(classes, monkeypatch):
    monkeypatch.setattr(linear, "_MOST_HESSIAN_FEATURES", 0)
    assert_agrees(synthetic_cases(1500, classes=classes), 1e-4)


def test_converges_from_a_pilot_over_chunks_that_are_not_kept(monkeypatch):
    monkeypatch.setattr(linear, "_PILOT_CASES", 200)
    monkeypatch.setattr(examples, "_MOST_CASES_PER_CHUNK", 128)
    monkeypatch.setattr(examples, "_MOST_CELLS_KEPT", 2000)
    assert_agrees(synthetic_cases(1500))


def test_separation_and_collinear_inputs_have_the_priors_answer():
    frame = synthetic_cases(300)
    frame["y"] = (frame["Size"] > 50).astype(int)
    assert_agrees(frame.assign(Twice=frame["Size"] * 2, Again=frame["Colour"]), 1e-4)


def test_cases_without_a_target_are_not_fitted():
    frame = synthetic_cases(600)[["Colour", "Shape", "y"]]
    known = frame[frame.index % 3 > 0]
    frame["y"] = frame["y"].astype("Int64").where(frame.index % 3 > 0)
    expected = smoothed(exact_peer(known).predict_proba(frame), 400)
    db = train(LOGISTIC, frame, **EVERY_CASE)
    assert chances(db, frame, [0, 1]) == pytest.approx(expected, abs=2e-5)


def test_the_holdout_narrows_the_prior_against_noise():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(3000, 200))).add_prefix("x")
    frame["y"] = random.integers(0, 2, len(frame))
    known, fresh = frame.head(1000), frame.tail(2000)
    guarded = chances(train(LOGISTIC, known), fresh, [1])
    unguarded = chances(train(LOGISTIC, known, HOLDOUT_PERCENTAGE=0), fresh, [1])
    assert guarded.std() < 0.1 < 0.2 < unguarded.std()


def test_an_unfinished_fit_is_counted(monkeypatch):
    assert train_with_notices(LOGISTIC, synthetic_cases(300))[1] == []
    monkeypatch.setattr(linear, "MOST_ROUNDS", 2)
    _, notices = train_with_notices(LOGISTIC, synthetic_cases(300))
    assert notices == ["[M]: 1 target not fully fitted after 2 rounds"]


def test_logistic_regression_is_a_network_without_hidden_nodes():
    frame = synthetic_cases(300)
    assert nodes_of(train(NETWORK, frame, HIDDEN_NODE_RATIO=0)) == nodes_of(train(LOGISTIC, frame))
    with pytest.raises(dmxlite.Error, match="no parameter HIDDEN_NODE_RATIO"):
        train(LOGISTIC, frame, HIDDEN_NODE_RATIO=1)


def test_outputs_name_input_nodes_under_a_childless_hidden_layer():
    db = train(LOGISTIC, synthetic_cases(300))
    assert [node["CHILDREN_CARDINALITY"] for node in nodes_of(db, 19)] == [0]
    inputs = [node["NODE_UNIQUE_NAME"] for node in nodes_of(db, 21)]
    assert [list(weights_of(node)) for node in nodes_of(db, 23)] == [[*inputs, ""]] * 2
