"""Parameters, targets and predictions of the neural network, and of its linear special case."""

import numpy as np
import pandas as pd
import pytest

import dmxlite
from dmxlite.algorithms.network import examples, forward_pass
from dmxlite.algorithms.network import train as training
from tests.algorithms.networks import (
    EVERY_CASE,
    JOIN,
    LOGISTIC,
    NETWORK,
    ask,
    chances,
    nodes_of,
    synthetic_cases,
    train,
    train_on,
    train_with_notices,
    weights_of,
)

both = pytest.mark.parametrize("algorithm", [NETWORK, LOGISTIC])


def fitted_count(db, frame):
    [(support, probability)] = ask(db, "PredictSupport(y), PredictProbability(y)", frame.head(1))
    return round(support / probability, 6)


def baskets(count, item_count, seed=0):
    """Items come in pairs, 0 with 1 and so on. A basket holds two pairs."""
    random = np.random.default_rng(seed)
    pairs = [set(random.integers(0, item_count // 2, 2).tolist()) for _ in range(count)]
    items = [[{"Item": 2 * pair + at} for pair in each for at in (0, 1)] for each in pairs]
    return pd.DataFrame({"Id": np.arange(count), "Items": items})


@pytest.mark.parametrize("percentage", [30, 0])
def test_learns_what_no_linear_model_can(percentage):
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (600, 4)), columns=list("abcd"))
    frame["y"] = frame["a"] ^ frame["b"] ^ frame["c"]
    db = train(NETWORK, frame, HOLDOUT_PERCENTAGE=percentage)
    assert chances(db, frame, [1])[:, 0] == pytest.approx(frame["y"], abs=0.15)


def test_fits_a_curve_and_knows_its_error():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.uniform(-3, 3, (3000, 2)), columns=["a", "b"])
    truth = 100 * np.sin(frame["a"]) + 10 * frame["b"] ** 2
    db = train(NETWORK, frame.assign(y=truth + random.normal(size=3000) * 10))
    estimates, deviations = ask(db, "y, PredictStdev(y)", frame).T
    assert len(nodes_of(db, 22)) == 6
    assert np.std(estimates - truth) < 4
    assert deviations == pytest.approx(10.3, rel=0.1)


def test_many_inputs_that_say_nothing_mislead_it_no_more_than_a_tuned_linear_model():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(0, 5, (14_000, 200))).add_prefix("x")
    truth = 0.1 + 0.2 * frame["x0"]
    frame["y"] = (random.random(len(frame)) < truth).astype(int)

    def error(algorithm):
        db = train(algorithm, frame[:10_000], HOLDOUT_PERCENTAGE=20)
        return np.std(chances(db, frame[10_000:], [1])[:, 0] - truth[10_000:])

    assert error(NETWORK) < 1.1 * error(LOGISTIC)


@pytest.mark.parametrize("percentage", [30, 0])
def test_stops_before_it_learns_noise(percentage):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(0, 5, (4000, 10))).add_prefix("x")
    frame["y"] = random.integers(0, 2, len(frame))
    db = train(NETWORK, frame.head(3000), HOLDOUT_PERCENTAGE=percentage)
    assert chances(db, frame.tail(1000), [1]).std() < 0.1


@pytest.mark.parametrize(("ratio", "count"), [(4, 16), (1.3, 5), (0.01, 1), (20, 80)])
def test_hidden_node_ratio(ratio, count):
    db = train(NETWORK, synthetic_cases(200), HIDDEN_NODE_RATIO=ratio)  # 8 inputs, 2 outputs.
    assert len(nodes_of(db, 22)) == count


@both
@pytest.mark.parametrize(
    ("count", "parameters", "fitted", "left_out"),
    [
        (120, {}, 84, 0),
        (120, {"HOLDOUT_PERCENTAGE": 50}, 60, 0),
        (120, {"HOLDOUT_PERCENTAGE": 99}, 2, 0),
        (120, EVERY_CASE, 120, 0),
        (30, {}, 30, 0),
        (120, {"SAMPLE_SIZE": 50}, 50, 34),
        (120, {"SAMPLE_SIZE": 50, "HOLDOUT_PERCENTAGE": 0}, 50, 70),
        (15_000, {}, 10_000, 500),
        (120_000, {"SAMPLE_SIZE": 500}, 500, 89_500),
    ],
)
def test_holdout_and_sample(algorithm, count, parameters, fitted, left_out):
    frame = synthetic_cases(count)
    db, notices = train_with_notices(algorithm, frame, **parameters)
    assert fitted_count(db, frame) == fitted
    assert notices == [f"[M]: {left_out:,} cases left out, past SAMPLE_SIZE"] * bool(left_out)


@both
def test_holdout_seed(algorithm):
    frame = synthetic_cases(200)
    first, again, *others = (
        nodes_of(train(algorithm, frame, HOLDOUT_SEED=seed), 23) for seed in (7, 7, 0, -7)
    )
    assert first == again
    assert first not in others


@both
def test_threads_and_the_memory_limit_change_no_weight(algorithm, monkeypatch):
    monkeypatch.setattr(examples, "_MOST_CASES_PER_CHUNK", 200)
    frame, usage = synthetic_cases(1000), {"y": "PREDICT", "Size": "PREDICT"}
    monkeypatch.setenv("DMXLITE_THREADS", "1")
    expected = nodes_of(train(algorithm, frame, usage))
    monkeypatch.setenv("DMXLITE_THREADS", "3")
    monkeypatch.setattr(examples, "_MOST_CELLS_KEPT", 1500)
    assert nodes_of(train(algorithm, frame, usage)) == expected


@both
def test_tiles_change_no_prediction(algorithm, monkeypatch):
    frame = synthetic_cases(100)
    db = train(algorithm, frame)
    whole = chances(db, frame, [0, 1])
    monkeypatch.setattr(forward_pass, "_CELLS_PER_TILE", 1)
    assert chances(db, frame, [0, 1]) == pytest.approx(whole, abs=1e-12)


@both
def test_limits(algorithm):
    frame = synthetic_cases(2000)
    db, notices = train_with_notices(algorithm, frame, MAXIMUM_STATES=2)
    colours = [node for node in nodes_of(db, 21) if node["ATTRIBUTE_NAME"] == "Colour"]
    assert (len(colours), len(notices)) == (3, 1)

    db, notices = train_with_notices(
        algorithm, frame, {"y": "PREDICT_ONLY"}, MAXIMUM_INPUT_ATTRIBUTES=1
    )
    assert [node["ATTRIBUTE_NAME"] for node in nodes_of(db, 21)] == ["Size"]
    assert "3 input attributes left out" in notices[0]

    usage = {"y": "PREDICT", "Colour": "PREDICT"}
    db = train(algorithm, frame, usage, MAXIMUM_OUTPUT_ATTRIBUTES=1)
    assert {node["ATTRIBUTE_NAME"] for node in nodes_of(db, 23)} == {"Colour"}
    assert chances(db, frame, [1]) == pytest.approx(frame["y"].mean())


@both
def test_predict_only_targets_share_networks(algorithm, monkeypatch):
    usage = {
        "Colour": "PREDICT_ONLY",
        "Shape": "PREDICT",
        "Age": "PREDICT_ONLY",
        "y": "PREDICT_ONLY",
    }

    def networks():
        targets = {}
        for node in nodes_of(train(algorithm, synthetic_cases(100), usage), 23):
            targets.setdefault(node["PARENT_UNIQUE_NAME"], set()).add(node["ATTRIBUTE_NAME"])
        return list(targets.values())

    assert networks() == [{"Shape"}, {"Colour", "y", "Age"}]
    monkeypatch.setattr(training, "_MOST_SHARED_OUTPUT_NODES", 5)
    assert networks() == [{"Shape"}, {"Colour"}, {"y", "Age"}]


@both
def test_a_network_has_no_weight_from_its_own_target(algorithm):
    db = train(algorithm, synthetic_cases(100), {"y": "PREDICT", "Size": "PREDICT"})
    names = {node["NODE_UNIQUE_NAME"]: node["ATTRIBUTE_NAME"] for node in nodes_of(db, 21)}
    read = {}
    for node in nodes_of(db, 22 if algorithm == NETWORK else 23):
        read[node["PARENT_UNIQUE_NAME"]] = {names[each] for each in weights_of(node) if each}
    assert [set(names.values()) - each for each in read.values()] == [{"y"}, {"Size"}]


@both
def test_histograms(algorithm):
    frame = synthetic_cases(120, classes=3)
    db = train(algorithm, frame, {"y": "PREDICT", "Size": "PREDICT"})
    query = f"SELECT PredictHistogram(y), PredictHistogram(Size) {JOIN}"
    states, (estimate, missing) = db.execute(query, {"rows": frame.head(1)}).fetchone()
    assert states[-1]["$PROBABILITY"] == pytest.approx(1 / 88)
    assert (estimate["$PROBABILITY"], missing["$PROBABILITY"]) == pytest.approx((85 / 86, 1 / 86))
    for row in states:
        share = np.mean(frame["y"] == row["y"])
        assert row["$SUPPORT"] == pytest.approx(row["$PROBABILITY"] * 84)
        adjusted = row["$PROBABILITY"] * (1 - share) ** (17 / 3)
        assert row["$ADJUSTEDPROBABILITY"] == pytest.approx(adjusted)


@both
def test_not_null_leaves_missing_nothing(algorithm):
    frame = synthetic_cases(100)[["Size", "y"]].reset_index(names="Id")
    columns = "Size DOUBLE CONTINUOUS, y LONG NOT NULL DISCRETE PREDICT"
    db, _ = train_on(algorithm, columns, "Size, y", frame)
    assert chances(db, frame, [0, 1]).sum(axis=1) == pytest.approx(1)


@both
def test_variance_is_measured_on_the_holdout(algorithm):
    # Each case has a state of its own, so the fitted ones can be memorised and the others cannot.
    y = np.random.default_rng(0).normal(size=400)
    frame = pd.DataFrame({"Name": np.arange(400), "y": y})
    db = train(algorithm, frame, MAXIMUM_STATES=0, HOLDOUT_PERCENTAGE=50)
    estimates, variances = ask(db, "y, PredictVariance(y)", frame).T
    assert np.mean((estimates - y) ** 2) < variances[0] == pytest.approx(1, abs=0.3)


@both
def test_no_inputs_give_the_training_distribution(algorithm):
    frame = synthetic_cases(100)
    db = train(algorithm, frame, {"y": "PREDICT", "Size": "PREDICT"})
    answer = db.execute("SELECT PredictProbability(y, 1), Size, PredictVariance(Size) FROM M")
    expected = (70 * frame["y"].mean() + 1) / 73, frame["Size"].mean(), frame["Size"].var(ddof=0)
    assert answer.fetchone() == pytest.approx(expected)


@both
def test_wild_inputs_give_finite_answers(algorithm):
    frame = synthetic_cases(200, classes=3)
    frame = frame.assign(Age=(frame["Age"] - 3) * 1e-140, z=frame["Size"] * 1e95)
    db = train(algorithm, frame, {"y": "PREDICT_ONLY", "z": "PREDICT_ONLY"})
    wild = pd.DataFrame({"Size": [1e100, -1e100, 0, 1e100], "Age": [1e100, 1e100, -1e100, -1e100]})
    assert np.isfinite(ask(db, "z, PredictStdev(z)", wild)).all()
    assert chances(db, wild, [0, 1, 2]).sum(axis=1) == pytest.approx(143 / 144)


@both
def test_each_of_many_items_is_a_target(algorithm):
    columns = "Items TABLE PREDICT (Item LONG KEY)"
    db, _ = train_on(algorithm, columns, "Items (Item)", baskets(1500, 40))
    assert len(nodes_of(db, 17)) == 40
    halves = pd.DataFrame({"Items": [[{"Item": item}] for item in range(40)]})
    best = [row["Item"] for [[row]] in ask(db, "PredictAssociation(Items, 1)", halves)]
    assert best == [item ^ 1 for item in range(40)]


@both
def test_items_that_share_a_network_and_their_values(algorithm):
    random = np.random.default_rng(0)
    kinds = random.integers(0, 3, 900)
    frame = pd.DataFrame({"Id": np.arange(900), "Kind": kinds, "Size": random.normal(size=900)})
    frame["Items"] = [
        [{"Item": kind, "Price": 10 * kind + size}]
        for kind, size in zip(kinds.tolist(), frame["Size"], strict=True)
    ]
    columns = """Kind LONG DISCRETE, Size DOUBLE CONTINUOUS,
        Items TABLE PREDICT_ONLY (Item LONG KEY, Price DOUBLE CONTINUOUS PREDICT_ONLY)"""
    db, _ = train_on(algorithm, columns, "Kind, Size, Items (Item, Price)", frame)
    assert len(nodes_of(db, 17)) == 1
    asked = pd.DataFrame({"Kind": [0, 1, 2], "Size": 1.0})
    for kind, [[row]] in enumerate(ask(db, "Predict(Items, 1, INCLUDE_STATISTICS)", asked)):
        assert (row["Item"], row["Price"]) == pytest.approx((kind, 10 * kind + 1), abs=0.15)
        assert row["$PROBABILITY"] > 0.9


@pytest.mark.parametrize(
    ("algorithm", "targets", "parameters", "message"),
    [
        (LOGISTIC, 1001, {}, r"\[y\] has 1,001 states"),
        (LOGISTIC, 1000, {}, "over 30,000,000 weights"),
        (NETWORK, 2, {}, "over 30,000,000 weights"),
        (NETWORK, 2, {"HIDDEN_NODE_RATIO": 1e300}, "over 10,000 hidden nodes"),
    ],
)
def test_too_large_a_model_is_refused(algorithm, targets, parameters, message):
    frame = pd.DataFrame({"Name": np.arange(100_000), "y": np.arange(100_000) % targets})
    with pytest.raises(dmxlite.OperationalError, match=message) as raised:
        train(algorithm, frame, MAXIMUM_STATES=0, **parameters)
    assert "MAXIMUM_STATES" in raised.value.hint
