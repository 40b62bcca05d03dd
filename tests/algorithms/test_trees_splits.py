"""Which splits are chosen, against a derivation by brute force."""

import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.special import betaln

from dmxlite.algorithms.trees import growth, train
from tests.algorithms.trees import Trained, satisfies

LEAST, PENALTY = 8, 0.3


def score(labels, states, method, children):
    counts, total = Counter(labels).values(), len(labels)
    if method == 1:
        return sum(count * math.log(count / total) for count in counts)
    prior = 1 if method == 3 else 1 / (states * children)
    of_states = sum(math.lgamma(prior + count) - math.lgamma(prior) for count in counts)
    return math.lgamma(states * prior) - math.lgamma(states * prior + total) + of_states


def gain(labels, parts, method):
    states = len(set(labels))
    cost = -math.log(1 - PENALTY) + (method == 1) * math.log(len(labels)) / 2
    divided = sum(score(labels[part], states, method, len(parts)) for part in parts)
    return divided - score(labels, states, method, 1) - (len(parts) - 1) * (states - 1) * cost


def is_allowed(parts):
    return len(parts) > 1 and min(part.sum() for part in parts) >= LEAST


def splits_of_states(column, labels, method, split_method):
    masks = [column == state for state in np.unique(column)]
    binary = [[mask, ~mask] for mask in masks[: 1 if len(masks) == 2 else None]]
    common = sorted((mask for mask in masks if mask.sum() >= LEAST), key=np.sum)
    if 0 < len(column) - sum(map(np.sum, common)) < LEAST:
        common = common[1:]
    others = ~np.any([*common, np.zeros(len(column), bool)], axis=0)
    complete = [*common, others] if others.any() else common
    tried = [parts for parts in binary if split_method != 2 and is_allowed(parts)]
    if is_allowed(complete) and (split_method == 2 or (split_method == 3 and len(complete) > 2)):
        tried.append(complete)
    return [(gain(labels, parts, method) - math.log(len(tried)), parts) for parts in tried]


def add_cut(column, labels, method, cuts):
    """The best split with one more cut: its gain, parts, cuts and the new cut's smaller side."""
    values, options = np.unique(column), []
    for cut in set(values[1:]) - set(cuts):
        bounds = [-np.inf, *sorted([*cuts, cut]), np.inf]
        parts = [(column >= low) & (column < high) for low, high in pairwise(bounds)]
        if is_allowed(parts):
            own = gain(labels, parts, method) - (len(parts) - 1) * math.log(len(values) - 1)
            sides = parts[bounds.index(cut) - 1 :][:2]
            options.append((own, parts, bounds[1:-1], min(map(np.sum, sides))))
    return max(options, key=lambda option: option[0], default=(-np.inf, [], [], 0))


def best_split(frame, method, split_method):
    labels, column = frame["y"].to_numpy(), frame["x"].to_numpy()
    options = [(0, [])]
    for name in "ab":
        options += splits_of_states(frame[name].to_numpy(), labels, method, split_method)
    rival = max(own for own, _ in options) * (split_method == 3)
    ranges = add_cut(column, labels, method, [])
    more, owed = ranges, 0
    while split_method != 1 and more[1] and len(more[1]) < len(ranges[1]) + 2:
        more = add_cut(column, labels, method, more[2])
        owed += rival * 2 * more[3] / len(frame)
        if more[0] > ranges[0] + owed:
            ranges, owed = more, 0
    return max([*options, ranges[:2]], key=lambda option: option[0])


@pytest.mark.parametrize("split_method", [1, 2, 3])
@pytest.mark.parametrize("method", [1, 3, 4])
@pytest.mark.parametrize("seed", range(3))
def test_every_node_has_the_best_split_and_its_score(seed, method, split_method):
    random, count = np.random.default_rng(seed), 500
    a = random.choice(5, count, p=[0.35, 0.3, 0.2, 0.13, 0.02])
    b, x = random.integers(0, 2, count), random.integers(0, 20, count)
    level = random.normal(size=5)[a] + b + 1.5 * (abs(x - 9) < 4) + random.normal(size=count) * 0.6
    y = np.digitize(level, np.quantile(level, [0.4, 0.75][: 1 + seed % 2]))
    model = Trained(
        pd.DataFrame({"a": a, "b": b, "x": x / 4, "y": y}),
        f"SCORE_METHOD = {method}, SPLIT_METHOD = {split_method}, MINIMUM_SUPPORT = {LEAST}, "
        f"COMPLEXITY_PENALTY = {PENALTY}",
    )
    nodes = model.nodes()
    assert len(nodes) > 5
    for node in nodes.itertuples():
        cases = model.frame[satisfies(model.frame, node.NODE_RULE)]
        expected, _ = best_split(cases, method, split_method)
        assert pytest.approx(expected, abs=1e-7) == node.MSOLAP_NODE_SCORE
        rules = nodes["MARGINAL_RULE"][nodes["PARENT_UNIQUE_NAME"] == node.NODE_UNIQUE_NAME]
        # Splits can tie, so compare by score: the children's own gain, before its ln(c).
        if chosen := [satisfies(cases, rule) for rule in rules]:
            own = gain(cases["y"].to_numpy(), chosen, method)
            best = best_split(cases, method, split_method)[1]
            assert own == pytest.approx(gain(cases["y"].to_numpy(), best, method))


def test_the_second_score_has_a_prior_centred_on_the_node():
    counts = np.array([[260, 40], [150, 50]])
    cells = [(a, y) for (a, y), count in np.ndenumerate(counts) for _ in range(count)] * 2
    frame = pd.DataFrame(cells, columns=["a", "y"]).assign(idle=np.arange(1000) // 500)
    shares = counts.sum(axis=0) / 500
    prior = 6 * shares / (1 - shares @ shares)

    def evidence(own):
        return betaln(*(2 * own + prior)) - betaln(*prior)

    expected = sum(map(evidence, counts)) - evidence(counts.sum(axis=0)) - math.log(2) / 2
    assert Trained(frame).nodes()["MSOLAP_NODE_SCORE"][0] == pytest.approx(expected)
    named = Trained(frame, "COMPLEXITY_PENALTY = 0.5").nodes()["MSOLAP_NODE_SCORE"][0]
    assert 2 < named < expected


NOISES = {
    "coin": lambda random, count: random.integers(0, 2, count),
    "rare": lambda random, count: random.random(count) < 0.04,
    "five states": lambda random, count: random.integers(0, 5, count),
    "normal": lambda random, count: random.normal(size=count),
    "skewed": lambda random, count: random.lognormal(size=count),
    "mostly zero": lambda random, count: (random.random(count) < 0.1) * random.random(count),
}


@pytest.mark.parametrize("noise", NOISES)
def test_pure_noise_is_not_split(noise):
    split = 0
    for seed in range(100):
        random, count = np.random.default_rng(seed), (200, 2000)[seed % 2]
        columns = {f"d{states}": random.integers(0, states, count) for states in (2, 5, 12)}
        columns |= {f"c{at}": random.normal(size=count) for at in range(3)}
        split += (
            Trained(pd.DataFrame(columns).assign(y=NOISES[noise](random, count))).leaf_count() > 1
        )
    assert split <= 4  # The most that the specification's simulation allows.


def repeated(**groups):
    """`a=(30, "yes")`: 30 cases in which `s` is 'a' and `y` is 'yes'. `_` is Missing."""
    rows = [
        (None if state == "_" else state, y) for state, (n, y) in groups.items() for _ in range(n)
    ]
    return pd.DataFrame(rows, columns=["s", "y"])


def test_binary_is_one_state_against_the_rest_which_takes_the_unknown():
    model = Trained(repeated(a=(30, "no"), b=(40, "yes"), c=(25, "no")), "SPLIT_METHOD = 1")
    assert model.captions() == ["s = 'b'", "s not = 'b'"]
    assert model.predict("y", {"s": ["b", "new", None]}) == ["yes", "no", "no"]


def test_complete_gives_missing_a_child_if_it_is_common_and_else_the_largest():
    groups = {"a": (30, "p"), "b": (40, "q"), "c": (25, "r")}
    common = Trained(repeated(**groups, _=(12, "s")), "SPLIT_METHOD = 2")
    assert common.captions() == ["s = Missing", "s = 'a'", "s = 'b'", "s = 'c'"]
    assert common.predict("y", {"s": ["new", None]}) == ["s", "s"]
    rare = Trained(repeated(**groups, _=(3, "s")), "SPLIT_METHOD = 2")
    assert rare.captions() == ["s = 'a'", "s = 'b' or Missing", "s = 'c'"]
    absent = Trained(repeated(**groups), "SPLIT_METHOD = 2")
    assert absent.predict("y", {"s": ["new", None, "c"]}) == ["q", "q", "r"]


def test_complete_pools_undersized_states():
    groups = {"a": (30, "p"), "b": (40, "q"), "c": (25, "r"), "d": (6, "s")}
    enough = Trained(repeated(**groups, e=(6, "s")), "SPLIT_METHOD = 2")
    assert enough.captions()[3:] == ["s not = 'a' and not = 'b' and not = 'c'"]
    too_few = Trained(repeated(**groups), "SPLIT_METHOD = 2")
    assert too_few.captions() == ["s = 'a'", "s = 'b'", "s not = 'a' and not = 'b'"]


def test_a_band_takes_several_ranges_unless_splits_are_binary():
    x = np.arange(20, 70).repeat(6)
    frame = pd.DataFrame({"Age": x, "y": (x >= 33) & (x < 48)})
    assert Trained(frame, Age="LONG CONTINUOUS").captions() == [
        "Age < 33",
        "Age >= 33 and < 48",
        "Age >= 48",
    ]
    frame = pd.concat([frame, pd.DataFrame({"Age": [None] * 30, "y": True})])
    assert Trained(frame, Age="LONG CONTINUOUS").captions()[3:] == ["Age = Missing"]
    binary = Trained(frame, "SPLIT_METHOD = 1", Age="LONG CONTINUOUS")
    assert set(binary.nodes()["CHILDREN_CARDINALITY"]) == {0, 2}
    assert binary.predict("y") == frame["y"].tolist()


def test_having_a_value_can_be_the_whole_split():
    x = np.where(np.arange(200) % 4, np.arange(200.0), np.nan)
    model = Trained(pd.DataFrame({"x": x, "y": np.isnan(x)}))
    assert model.captions() == ["x not = Missing", "x = Missing"]


@pytest.mark.parametrize(
    ("declared", "low", "high", "cut"),
    [
        ("DOUBLE", 0.28, 0.33, "0.3"),
        ("DOUBLE", -0.004, 0.003, "0"),
        ("DOUBLE", 1.0, 2.0, "1.5"),
        ("DOUBLE", 1.0, math.nextafter(1, 2), "1.0000000000000002"),
        ("DOUBLE", 1.2e90, 2.9e90, "2e+90"),
        ("LONG", 39, 40, "40"),
        ("LONG", 30_000, 40_000, "35000"),
        ("DATE", pd.Timestamp("2020-02-11"), pd.Timestamp("2020-03-09"), "2020-03-01"),
        ("DATE", pd.Timestamp("1950-05-04"), pd.Timestamp("1950-05-05"), "1950-05-05"),
        (
            "DATE",
            pd.Timestamp("2020-01-01 09:10:01"),
            pd.Timestamp("2020-01-01 09:10:02"),
            "2020-01-01 09:10:02",
        ),
    ],
)
def test_a_cut_is_round_and_is_the_one_shown(declared, low, high, cut):
    frame = pd.DataFrame({"x": [low, high] * 20, "y": ["below", "above"] * 20})
    model = Trained(frame, x=f"{declared} CONTINUOUS")
    assert model.captions() == [f"x < {cut}", f"x >= {cut}"]
    assert model.predict("y", {"x": [str(low), cut, str(high)]}) == ["below", "above", "above"]


def test_a_threshold_among_many_values_is_found_even_in_a_rare_column():
    random = np.random.default_rng(0)
    x = random.random(150_000)
    rare = np.where(random.random(len(x)) < 0.001, x, np.nan)
    assert Trained(pd.DataFrame({"x": x, "y": x >= 0.3})).captions() == ["x < 0.3", "x >= 0.3"]
    model = Trained(pd.DataFrame({"x": rare, "y": rare >= 0.3}))
    assert model.predict("y") == (rare >= 0.3).tolist()


@pytest.fixture(scope="module")
def smooth():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(3000, 3)), columns=list("abc"))
    return frame.assign(y=frame.sum(axis=1) + random.normal(size=3000) > 0)


@pytest.mark.parametrize(("support", "least"), [(1, 1), (100, 100), (0.07, 210), (99.5, 100)])
def test_minimum_support_is_a_count_or_a_share(smooth, support, least):
    leaves = Trained(smooth, f"MINIMUM_SUPPORT = {support}").nodes("NODE_TYPE = 4")
    assert least <= leaves["NODE_SUPPORT"].min() < max(10, 1.3 * least)


def test_complexity_penalty_gives_fewer_splits_and_grows_with_the_model(smooth):
    def leaves(penalty, extra=0, score="SCORE_METHOD = 4"):
        frame = smooth.join(pd.DataFrame(0, smooth.index, [f"k{at}" for at in range(extra)]))
        return Trained(
            frame, f"{score}, COMPLEXITY_PENALTY = {penalty}" if penalty else score
        ).leaf_count()

    assert leaves(0.5) > leaves(0.9) > leaves(0.99)

    # The second score, which a named penalty turns off, would blur the comparison.
    def by_k2(penalty, extra=0):
        return leaves(penalty, extra, "SCORE_METHOD = 3")

    assert [by_k2(None, extra) for extra in (5, 6, 95, 96)] == list(
        map(by_k2, (0.5, 0.9, 0.9, 0.99))
    )
    assert leaves(0.01) > leaves(None) > leaves(0.99)


def test_limits_on_a_tree_are_announced(smooth, monkeypatch):
    monkeypatch.setattr(growth, "MOST_TREE_DEPTH", 1)
    model = Trained(smooth, "SPLIT_METHOD = 1")
    assert model.leaf_count() == 2
    assert model.notices == ["[M]: 2 nodes left unsplit at the greatest depth, 1"]
    monkeypatch.undo()
    monkeypatch.setattr(train, "MOST_LEAF_CELLS", 30)
    model = Trained(smooth)
    assert model.nodes()["NODE_SUPPORT"].min() >= 300
    assert model.notices == ["[M]: MINIMUM_SUPPORT raised to 300 to bound the tree for [y]"]


def test_a_target_of_very_many_states_is_scored_on_its_commonest():
    x = np.arange(6000.0)
    model = Trained(
        pd.DataFrame({"x": x, "z": -x, "y": np.where(x < 1500, x // 750 - 2, x).astype(int)})
    )
    assert any("rare states of [y] scored as one" in notice for notice in model.notices)
    assert model.predict("PredictSupport(y, 5999)", {"x": [5999.0], "z": [-5999.0]}) == [1]


def test_large_trees_do_not_depend_on_the_threads(monkeypatch):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(140_000, 2)), columns=["a", "b"])
    frame["y"] = frame["a"] * frame["b"] + random.normal(size=len(frame))
    frame["z"] = frame["y"] + frame["a"] > random.normal(size=len(frame))
    contents = []
    for threads, target in ("1", "y"), ("3", "y"), ("1", "z"), ("3", "z"):
        monkeypatch.setenv("DMXLITE_THREADS", threads)
        contents.append(
            Trained(frame, target=target).db.execute("SELECT * FROM M.CONTENT").fetchall()
        )
    assert contents[0] == contents[1] != contents[2] == contents[3]
