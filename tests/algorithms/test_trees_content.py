"""What trees show and predict."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import betabinom

import dmxlite
from tests.algorithms.trees import Trained, satisfies


def synthetic_cases(seed, count=2500):
    """Every kind of input, with common and rare gaps."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "Town": random.choice(list("abcdef"), count, p=[0.4, 0.3, 0.2, 0.08, 0.01, 0.01]),
            "Owner": random.random(count) < 0.4,
            "Size": random.lognormal(size=count),
            "Age": random.integers(18, 90, count).astype(float),
            "Band": random.normal(size=count).round(2),
            "Since": pd.Timestamp("2001-01-01")
            + pd.to_timedelta(random.integers(0, 10**8, count), "s"),
        }
    )
    level = frame["Town"].map(dict(zip("abcdef", random.normal(size=6), strict=True)))
    level += frame["Owner"] + np.sin(frame["Age"] / 9) + np.log(frame["Size"]) * 0.7
    level += abs(frame["Band"]) + frame["Since"].dt.year % 2 + random.normal(size=count) * 0.2
    frame["y"] = pd.qcut(level, 3, labels=["low", "mid", "high"]).astype(object)
    for name, share in ("Town", 0.01), ("Size", 0.15), ("Age", 0.01), ("Band", 0.02), ("y", 0.02):
        frame.loc[random.random(count) < share, name] = None
    return frame


@pytest.fixture(scope="module", params=[1, 2, 3])
def model(request):
    declared = {"Age": "LONG CONTINUOUS", "Band": "DOUBLE DISCRETIZED"}
    return Trained(synthetic_cases(request.param), f"SPLIT_METHOD = {request.param}", **declared)


def test_rules_supports_and_histograms_are_those_of_the_cases_routed_there(model):
    frame, leaves = model.frame, pd.Series(model.predict("PredictNodeId(y)"))
    nodes = model.nodes()
    assert len(nodes) > 50
    for node in nodes.itertuples():
        routed = leaves.str.startswith(node.NODE_UNIQUE_NAME).to_numpy()
        assert (satisfies(frame, node.NODE_RULE) == routed).all(), node.NODE_DESCRIPTION
        assert node.NODE_SUPPORT == routed.sum() >= 10
        shown = {
            row["ATTRIBUTE_VALUE"]: row["SUPPORT"]
            for row in node.NODE_DISTRIBUTION
            if row["SUPPORT"]
        }
        assert shown == frame["y"][routed].fillna("Missing").value_counts().to_dict()


def test_is_in_node_covers_a_node_and_those_below(model):
    for node in model.nodes()[:6].itertuples():
        query = f"SELECT Id FROM M.CASES WHERE IsInNode('{node.NODE_UNIQUE_NAME}')"
        ids = sorted(case for (case,) in model.db.execute(query))
        assert ids == np.flatnonzero(satisfies(model.frame, node.NODE_RULE)).tolist()
    assert len(model.db.execute("SELECT Id FROM M.CASES WHERE IsInNode('0')").fetchall()) == 2500


def test_each_node_follows_from_its_parent(model):
    nodes = model.nodes().set_index("NODE_UNIQUE_NAME", drop=False)
    top = nodes.iloc[0]
    assert (top["PARENT_UNIQUE_NAME"], top["NODE_TYPE"], top["NODE_CAPTION"]) == ("0", 2, "All")
    assert len(top.name) == 9
    assert nodes.index.is_monotonic_increasing  # Depth first.
    assert set(nodes["ATTRIBUTE_NAME"]) == set(nodes["MSOLAP_MODEL_COLUMN"]) == {"y"}
    paths = {top.name: []}
    for node in nodes[1:].itertuples():
        parent = nodes.loc[node.PARENT_UNIQUE_NAME]
        assert node.Index[:-2] == parent.name
        assert int(node.Index[-2:], 16) < parent["CHILDREN_CARDINALITY"]
        assert (node.NODE_TYPE, node.MSOLAP_NODE_SCORE > 0) == (
            (3, True) if node.CHILDREN_CARDINALITY else (4, False)
        )
        paths[node.Index] = [*paths[parent.name], node.NODE_CAPTION]
        assert " and ".join(paths[node.Index]) == node.NODE_DESCRIPTION
        assert node.NODE_PROBABILITY == node.NODE_SUPPORT / 2500
        assert node.NODE_SUPPORT / parent["NODE_SUPPORT"] == node.MARGINAL_PROBABILITY
        shares = [row["PROBABILITY"] for row in node.NODE_DISTRIBUTION]
        assert sum(shares) == pytest.approx(1) and min(shares) > 0
    for row in top["NODE_DISTRIBUTION"]:
        assert row["PROBABILITY"] == pytest.approx((row["SUPPORT"] + 16 / 4) / (2500 + 16))


def test_children_borrow_from_their_parent_as_far_as_their_counts_suggest():
    counts = np.array([[130, 70], [95, 105], [70, 130]])
    cells = [(g, y) for (g, y), count in np.ndenumerate(counts) for _ in range(count)]
    model = Trained(pd.DataFrame(cells, columns=["g", "y"]), "SPLIT_METHOD = 2")
    centre = 0.98 * (counts.sum(axis=0) + 1) / 602 + 0.02 / 2
    sizes = 2.0 ** np.arange(-4, 9)
    weights = [betabinom.pmf(counts[:, 0], 200, *size * centre).prod() for size in sizes]
    prior = 6 * np.exp(np.average(np.log(sizes), weights=weights))
    assert model.predict("PredictProbability(y, 1)", {"g": [0, 1, 2]}) == pytest.approx(
        (counts[:, 1] + prior * centre[1]) / (200 + prior)
    )


def test_the_published_leaf_in_which_missing_was_never_seen():
    group = np.arange(13).repeat(205)
    yes = np.tile(np.arange(205), 13) < 4 + group * 16
    model = Trained(pd.DataFrame({"g": group, "y": yes}), "SPLIT_METHOD = 2")
    [histogram] = model.predict("PredictHistogram(y)", {"g": [0]})
    assert [(row["y"], row["$SUPPORT"]) for row in histogram] == [
        (False, 201),
        (True, 4),
        (None, 0),
    ]
    assert [row["$PROBABILITY"] for row in histogram[1:]] == pytest.approx([0.0223797090637822, 0])


def test_no_inputs_reads_the_root_but_missing_inputs_a_leaf(model):
    root = model.nodes()["NODE_UNIQUE_NAME"][0]
    query = "SELECT PredictNodeId(y), PredictSupport(y, 'low') FROM M"
    assert model.db.execute(query).fetchall() == [(root, (model.frame["y"] == "low").sum())]
    [leaf] = model.predict("PredictNodeId(y)", {"Size": [np.nan]})
    assert leaf in model.nodes("NODE_TYPE = 4")["NODE_UNIQUE_NAME"].tolist()


def test_ids_stay_distinct_with_more_than_256_children():
    random = np.random.default_rng(0)
    group, flag = np.arange(300).repeat(80), random.random(24_000) < 0.5
    y = np.where(group == 1, flag, group % 2 == 0)
    model = Trained(pd.DataFrame({"g": group, "flag": flag, "y": y}), "SPLIT_METHOD = 2")
    root = model.nodes()["NODE_UNIQUE_NAME"][0]
    expected = [
        f"{root}{g:04x}" + int(g == 1) * f"{int(on):02x}" for g, on in zip(group, flag, strict=True)
    ]
    assert model.predict("PredictNodeId(y)") == expected
    assert model.predict("y") == y.tolist()
    inside = model.db.execute(f"SELECT g FROM M.CASES WHERE IsInNode('{root}0001')").fetchall()
    assert inside == [(1,)] * 80


def test_awkward_text_stays_text():
    name, state = 'a "<&>" b', 'O\'Neil & <Sons>\n"Ltd"'
    frame = pd.DataFrame(
        {name: [state] * 20 + ["z\x01"] * 30 + ["zz"] * 40, "y": [*"p" * 20, *"q" * 30, *"r" * 40]}
    )
    model = Trained(frame)
    assert model.captions()[0] == f"{name} = 'O''Neil & <Sons>\n\"Ltd\"'"
    assert [satisfies(frame, rule).sum() for rule in model.nodes()["NODE_RULE"]] == [90, 20, 0, 40]


def test_each_target_has_a_tree_and_may_use_the_others():
    random = np.random.default_rng(0)
    y, other = random.integers(0, 2, (2, 300))
    frame = pd.DataFrame({"y": y, "other": other, "w": y * 10.0 + random.normal(size=300)})
    model = Trained(frame, target="y w")
    roots = model.nodes("PARENT_UNIQUE_NAME = '0'")
    assert dict(zip(roots["ATTRIBUTE_NAME"], roots["NODE_TYPE"], strict=True)) == {"y": 2, "w": 25}
    assert model.predict("y", {"w": [0.0, 10.0]}) == [0, 1]
    assert model.predict("w", {"y": [0, 1]}) == pytest.approx([0, 10], abs=0.3)


@pytest.mark.parametrize("kinds", [(1, 3), (2,), (4,), (99,)])
def test_some_nodes_have_the_distributions_that_they_have_among_all(kinds):
    frame, db = synthetic_cases(1, 600)[["Town", "Size", "y"]].reset_index(), dmxlite.connect()
    db.executescript(
        """CREATE MINING MODEL M (Id LONG KEY, Town TEXT DISCRETE, Size DOUBLE CONTINUOUS PREDICT,
          y TEXT DISCRETE PREDICT) USING Microsoft_Decision_Trees;
        INSERT INTO M (Id, Town, Size, y) @rows""",
        {"rows": frame},
    )
    query = "SELECT NODE_TYPE, NODE_DISTRIBUTION FROM M.CONTENT"
    some = db.execute(f"{query} WHERE NODE_TYPE IN ({', '.join(map(str, kinds))})").fetchall()
    assert some == [row for row in db.execute(query).fetchall() if row[0] in kinds]
    assert some or kinds == (99,)
