"""What a clustering model answers: its content, the cluster functions and its predictions."""

import math
from datetime import datetime
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest

import dmxlite
from dmxlite.algorithms.clustering import content, model
from dmxlite.algorithms.model import Predictor
from dmxlite.errors import BindError
from tests.algorithms.clustering import (
    EM,
    JOIN,
    K_MEANS,
    answers,
    ask,
    baskets,
    blobs,
    cluster_column,
    figures,
    log_likelihoods,
    memberships,
    supports,
    train,
)

both_methods = pytest.mark.parametrize("method", [EM, K_MEANS], ids=["EM", "K-means"])
# Two groups that are so far apart in age that every membership is 0 or 1.
PEOPLE = pd.DataFrame(
    {
        "Age": [18, 22] * 30 + [67, 73] * 20,
        "Town": ["Leek"] * 54 + ["Bude"] * 42 + ["Leek"] * 4,
        "Spend": [8.0, 12.0] * 30 + [45.0, 55.0] * 20,
        "Pet": ["cat"] * 45 + ["dog"] * 45 + [None] * 10,
    }
)
DECLARED = {
    "Age": "LONG CONTINUOUS",
    "Spend": "DOUBLE CONTINUOUS PREDICT_ONLY",
    "Pet": "TEXT DISCRETE PREDICT_ONLY",
}
WEIGHTS = np.array([0.6, 0.4])
IN_LEEK = np.array([54.58 / 61, 4.58 / 41])  # With the extra case, 58% of which is in Leek.


def people(**parameters):
    return train(PEOPLE, DECLARED, cluster_count=2, **parameters)


def one(db, items, values):
    query = f"SELECT {items} FROM M NATURAL PREDICTION JOIN (SELECT {values}) AS t"
    return db.execute(query).fetchone()


@both_methods
def test_nodes(method):
    rows = people(clustering_method=method).execute(
        """SELECT NODE_UNIQUE_NAME, PARENT_UNIQUE_NAME, NODE_TYPE, NODE_CAPTION, NODE_SUPPORT,
          MSOLAP_NODE_SHORT_CAPTION, NODE_PROBABILITY, MARGINAL_PROBABILITY, CHILDREN_CARDINALITY
        FROM M.CONTENT"""
    )
    assert rows.fetchall() == [
        ("000", None, 1, "Cluster Model", 100, "Cluster Model", 1, 1, 2),
        ("001", "000", 5, "Cluster 1", 60, "Cluster 1", 0.6, 0.6, 0),
        ("002", "000", 5, "Cluster 2", 40, "Cluster 2", 0.4, 0.4, 0),
    ]


@both_methods
def test_histograms_are_raw_and_cover_targets(method):
    db = people(clustering_method=method)
    root, _, old = (rows for (rows,) in db.execute("SELECT NODE_DISTRIBUTION FROM M.CONTENT"))
    assert [tuple(row.values()) for row in old] == [
        pytest.approx(row)
        for row in [
            ("Town", "Missing", 0, 0, 0, 1),
            ("Town", "Bude", 36, 0.9, 0, 4),
            ("Town", "Leek", 4, 0.1, 0, 4),
            ("Pet", "Missing", 10, 0.25, 0, 1),
            ("Pet", "cat", 0, 0, 0, 4),
            ("Pet", "dog", 30, 0.75, 0, 4),
            ("Age", "Missing", 0, 0, 0, 1),
            ("Age", "70", 40, 1, 9, 3),
            ("Spend", "Missing", 0, 0, 0, 1),
            ("Spend", "50", 40, 1, 25, 3),
        ]
    ]
    assert [row["SUPPORT"] for row in root] == [0, 42, 58, 10, 45, 45, 0, 100, 0, 100]
    assert tuple(root[7].values()) == ("Age", "40", 100, 1, pytest.approx(606), 3)


def test_descriptions_put_the_most_telling_first():
    # For the old, p ln(p / overall) is 1.81 for Age, 1.56 for Spend, then 0.69, 0.38 and 0.23.
    assert [row[0] for row in people().execute("SELECT NODE_DESCRIPTION FROM M.CONTENT")] == [
        "All",
        "18 <=Age <=22 ,\n8 <=Spend <=12 ,\nTown=Leek ,\nPet=cat",
        "67 <=Age <=73 ,\n45 <=Spend <=55 ,\nTown=Bude ,\nPet=dog ,\nPet=Missing",
    ]


@pytest.mark.parametrize(
    ("value", "stray_share", "expected"),
    [(1, 1e-10, (1, 0)), (0, 1e-5, (0, 0)), (2.5, 1e-8, (2.5, 0)), (2 - 5e-13, 0, (2, 0))],
)
def test_faint_members_do_not_widen_a_description(value, stray_share, expected):
    mean, spread = value + stray_share, math.sqrt(stray_share * (1 - stray_share))
    assert content._without_strays(mean, spread, 0.8) == expected


@pytest.mark.parametrize("moments", [(1013.18, 0.1), (0.15, 0.03), (1013.25, 0), (1000, 50)])
def test_a_tight_cluster_keeps_its_own_range(moments):
    assert content._without_strays(*moments, 500) == moments


def test_describes_dates_buckets_and_items():
    frame = pd.DataFrame(
        {
            "Joined": [datetime(2020, 1, day) for day in (1, 5)] * 30 + [datetime(2024, 6, 1)] * 40,
            "Visits": [1.0] * 60 + [9.0] * 40,
            "Basket": [[{"Item": "tea"}]] * 60 + [[]] * 40,
        }
    )
    declared = {"Joined": "DATE CONTINUOUS", "Visits": "DOUBLE DISCRETIZED(EQUAL_AREAS, 2)"}
    db = train(frame, declared, cluster_count=2)
    assert [set(text.split(" ,\n")) for text in cluster_column(db, "NODE_DESCRIPTION")] == [
        {"2020-01-01 <=Joined <=2020-01-05", "Visits < 5", "tea=Existing"},
        {"Joined=2024-06-01", "Visits >= 5", "tea=Missing"},
    ]
    values = [row["ATTRIBUTE_VALUE"] for row in cluster_column(db, "NODE_DISTRIBUTION")[0]]
    assert values == ["Missing", "< 5", ">= 5", "Missing", "2020-01-03", "Missing", "Existing"]
    assert figures(db, "SUPPORT", "Basket(tea)").tolist() == [[0, 60], [40, 0]]


def test_cluster_functions():
    young, old = WEIGHTS * (1 - IN_LEEK) / (WEIGHTS @ (1 - IN_LEEK))
    expected = {
        "Cluster()": "Cluster 2",
        "$CLUSTER": "Cluster 2",
        "PredictNodeId(Cluster())": "002",
        "PredictNodeId(Pet)": "002",
        "ClusterProbability()": old,
        "ClusterProbability('cluster 1')": young,
        "ClusterProbability(Cluster())": old,
        "PredictProbability(Cluster())": old,
        "PredictProbability($CLUSTER, 'Cluster 1')": young,
        "ClusterDistance()": young,
        "ClusterDistance('Cluster 1')": old,
    }
    row = one(people(), ", ".join(expected), "'Bude' AS Town, NULL AS Age")
    assert dict(zip(expected, row, strict=True)) == pytest.approx(expected)


def test_histogram_of_clusters():
    young, old = WEIGHTS * (1 - IN_LEEK) / (WEIGHTS @ (1 - IN_LEEK))
    items = "PredictHistogram(Cluster()), TopCount(PredictHistogram($CLUSTER), $DISTANCE, 1)"
    rows, farthest = one(people(), items, "'Bude' AS Town")
    assert rows == [
        pytest.approx({"$CLUSTER": "Cluster 2", "$DISTANCE": young, "$PROBABILITY": old}),
        pytest.approx({"$CLUSTER": "Cluster 1", "$DISTANCE": old, "$PROBABILITY": young}),
    ]
    assert farthest == rows[1:]


def test_k_means_assigns_wholly():
    items = "PredictHistogram(Cluster()), ClusterDistance(), ClusterProbability('Cluster 1')"
    assert one(people(clustering_method=K_MEANS), items, "'Bude' AS Town") == (
        [{"$CLUSTER": "Cluster 2", "$DISTANCE": 0, "$PROBABILITY": 1}],
        0,
        0,
    )


def curve(mean, variance, size, overall_mean, overall_variance):
    """A cluster's normal curve, with a hundredth of a case that is spread as all cases are."""
    share = 0.01 / (size + 0.01)
    between = share * (1 - share) * (mean - overall_mean) ** 2
    variance = (1 - share) * variance + share * overall_variance + between
    return NormalDist((1 - share) * mean + share * overall_mean, math.sqrt(variance))


@both_methods
def test_case_likelihood(method):
    ages = curve(20, 4, 60, 40, 606), curve(70, 9, 40, 40, 606)
    x = (WEIGHTS * IN_LEEK) @ [each.pdf(66) for each in ages]
    y = 0.58 / math.sqrt(2 * math.pi * math.e * 606)  # The overall normal curve's typical density.
    items = ", ".join(f"PredictCaseLikelihood({of})" for of in ("NONNORMALIZED", "NORMALIZED", ""))
    row = one(people(clustering_method=method), items, "66 AS Age, 'Leek' AS Town")
    assert row == pytest.approx((x, x / (x + y), x / (x + y)))


@both_methods
def test_a_few_far_out_cases_do_not_vouch_for_each_other(method):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"Spend": random.lognormal(7, 0.5, 2000), "Age": random.normal(40, 9, 2000)}
    )
    frame.loc[:9, "Spend"] *= 100
    found = ask(train(frame, clustering_method=method), "PredictCaseLikelihood()", frame)
    assert found[:10].max() < 0.01 < found[10:].quantile(0.02)


def test_rare_states_that_come_together_are_less_likely_than_common_ones():
    frame, _ = answers(2000, width=6)
    frame.loc[:9] = np.random.default_rng(0).choice(list("xyz"), (10, 6))
    found = ask(train(frame), "PredictCaseLikelihood()", frame)
    assert found[:10].max() < 0.5 < found[10:].quantile(0.25)


@both_methods
def test_a_far_out_case_still_gets_finite_answers(method):
    frame = blobs(200)[0] * 1e-150
    db, far = train(frame, clustering_method=method), frame.head(2) * 1e248
    assert memberships(db, far).sum(axis=1) == pytest.approx([1, 1])
    assert ask(db, "PredictCaseLikelihood()", far).between(0, 1).all()
    assert np.isfinite(log_likelihoods(db, frame)).all()


def test_a_number_beyond_the_training_range_predicts_as_its_nearer_end_does():
    # The old have the wider curve, whose tail would otherwise claim an age of -1000.
    item = "Spend"
    for far, end in (-1000, 18), (1000, 73):
        assert one(people(), item, f"{far} AS Age") == one(people(), item, f"{end} AS Age")


def test_a_target_mixes_the_clusters():
    shares = WEIGHTS * IN_LEEK / (WEIGHTS @ IN_LEEK)
    cat, missing = shares @ [45.45 / 61, 0.45 / 41], shares @ [0.1 / 61, 10.1 / 41]
    spends = curve(10, 4, 60, 26, 396.4), curve(50, 25, 40, 26, 396.4)
    mean = shares @ [each.mean for each in spends]
    variance = shares @ [each.variance + (each.mean - mean) ** 2 for each in spends]
    expected = {
        "Pet": "cat",
        "PredictProbability(Pet)": (100 * cat + 1) / 103,
        "PredictSupport(Pet, NULL)": 100 * (100 * missing + 1) / 103,
        "Spend": mean,
        "PredictVariance(Spend)": variance,
        "PredictProbability(Spend)": 101 / 102,
    }
    row = one(people(), ", ".join(expected), "'Leek' AS Town, 'dog' AS Pet, 50 AS Spend")
    assert dict(zip(expected, row, strict=True)) == pytest.approx(expected)


@both_methods
def test_with_no_inputs_the_clusters_mix_by_weight(method):
    db = people(clustering_method=method)
    row = db.execute("SELECT Cluster(), Spend, PredictCaseLikelihood() FROM M").fetchone()
    assert row == ("Cluster 1", pytest.approx(26, rel=1e-4), pytest.approx(0.5))


def test_only_a_predict_column_shapes_the_clusters():
    frame = blobs(400)[0]
    without = memberships(train(frame[["x0", "x1"]]), frame)
    for usage, is_same in ("PREDICT_ONLY", True), ("PREDICT", False):
        db = train(frame, {"x2": f"DOUBLE CONTINUOUS {usage}"})
        assert np.allclose(memberships(db, frame), without) == is_same


def test_an_absent_row_is_evidence_only_if_its_table_is_mapped():
    frame = PEOPLE[["Age"]].assign(Basket=[[{"Item": "tea"}]] * 60 + [[]] * 40)
    db = train(frame, cluster_count=2)
    query = pd.DataFrame({"Age": [np.nan] * 2, "Basket": [[], [{"Item": "tea"}]]})
    lacking = WEIGHTS * [0.4 / 61, 40.4 / 41]
    assert memberships(db, query)[0] == pytest.approx(lacking / lacking.sum())
    assert memberships(db, query[["Age"]])[0] == pytest.approx(WEIGHTS)


def test_a_mapped_null_is_evidence_where_only_existence_is_modelled():
    frame = PEOPLE[["Age"]].assign(Job=["cook"] * 60 + [None] * 40)
    db = train(frame, {"Job": "TEXT DISCRETE MODEL_EXISTENCE_ONLY"}, cluster_count=2)
    assert one(db, "Cluster()", "NULL AS Job") == ("Cluster 2",)
    assert one(db, "Cluster()", "NULL AS Age") == ("Cluster 1",)


def with_quantities(count):
    frame, kinds = baskets(count, clusters=3, own=4)
    random = np.random.default_rng(0)
    frame["Basket"] = [
        [{**row, "Quantity": 10.0 * kind + random.normal()} for row in rows]
        for rows, kind in zip(frame["Basket"], kinds, strict=True)
    ]
    return frame.assign(x=kinds + random.normal(size=count)), kinds


@both_methods
@pytest.mark.parametrize("limit", [0, 9])
def test_items_are_ranked_as_if_each_were_predicted_alone(method, limit, monkeypatch):
    frame = with_quantities(300)[0]
    declared = {"Basket": "TABLE PREDICT (Item TEXT KEY, Quantity DOUBLE CONTINUOUS)"}
    options = {"clustering_method": method, "maximum_input_attributes": limit}
    query = (
        f"SELECT FLATTENED Predict(Basket, INCLUSIVE, INCLUDE_STATISTICS, INCLUDE_NODE_ID) {JOIN}"
    )
    db = train(frame, declared, cluster_count=3, **options)
    monkeypatch.setattr(model, "_SCORES_AT_ONCE", 500)
    together = db.execute(query, {"rows": frame.head(30)}).to_pandas()
    monkeypatch.setattr(model.ClusteringModel, "recommend", Predictor.recommend)
    pd.testing.assert_frame_equal(together, db.execute(query, {"rows": frame.head(30)}).to_pandas())


def test_a_nested_number_is_predicted_from_the_other_rows():
    frame, kinds = with_quantities(600)
    declared = {"Basket": "TABLE PREDICT (Item TEXT KEY, Quantity DOUBLE CONTINUOUS PREDICT)"}
    db, chosen = train(frame, declared, cluster_count=3), frame["Basket"].map(len) > 1
    best = ask(db, "Predict(Basket, INPUT_ONLY, 1)", frame[chosen])
    errors = np.array([rows[0]["Quantity"] for rows in best]) - 10 * kinds[chosen]
    assert np.median(np.abs(errors)) < 0.3


def test_many_clusters_are_scored_in_parts(monkeypatch):
    frame = shoppers(100)[["Basket", "x"]]
    db = train(frame, {"x": "DOUBLE CONTINUOUS PREDICT"})
    query = f"SELECT Cluster(), PredictCaseLikelihood(), x, PredictNodeId(x) {JOIN}"
    whole = db.execute(query, {"rows": frame}).to_pandas()
    monkeypatch.setattr(model, "_SCORES_AT_ONCE", 70)
    pd.testing.assert_frame_equal(db.execute(query, {"rows": frame}).to_pandas(), whole)


@both_methods
def test_a_case_is_in_its_likeliest_cluster_and_the_root(method):
    db = people(clustering_method=method)
    for node, ids in ("000", range(100)), ("001", range(60)), ("002", range(60, 100)):
        found = db.execute(f"SELECT Id FROM M.CASES WHERE IsInNode('{node}')")
        assert sorted(row[0] for row in found) == list(ids)


def test_new_captions_are_returned_and_accepted():
    db = people()
    assert one(db, "Cluster()", "70 AS Age") == ("Cluster 2",)
    db.execute("UPDATE M.CONTENT SET NODE_CAPTION = 'Retired' WHERE NODE_UNIQUE_NAME = '002'")
    assert cluster_column(db, "NODE_CAPTION") == ["Cluster 1", "Retired"]
    assert one(db, "Cluster()", "70 AS Age") == ("Retired",)
    chance, rows = one(
        db, "ClusterProbability('Retired'), PredictHistogram(Cluster())", "70 AS Age"
    )
    assert (chance, rows[0]["$CLUSTER"]) == (pytest.approx(1), "Retired")
    with pytest.raises(BindError, match="no cluster is captioned 'Cluster 2'"):
        one(db, "ClusterProbability('Cluster 2')", "70 AS Age")
    db.execute("UPDATE M.CONTENT SET NODE_CAPTION = 'Same'")
    with pytest.raises(BindError, match="2 clusters are captioned 'Same'"):
        one(db, "ClusterDistance('Same')", "70 AS Age")


def test_retraining_forgets_captions():
    db = people()
    db.execute("UPDATE M.CONTENT SET NODE_CAPTION = 'Young' WHERE NODE_CAPTION = 'Cluster 1'")
    rows = PEOPLE.reset_index()
    db.execute("INSERT OR REPLACE INTO M (Id, Age, Town, Spend, Pet) @rows", {"rows": rows})
    assert cluster_column(db, "NODE_CAPTION") == ["Cluster 1", "Cluster 2"]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE M.CONTENT SET NODE_SUPPORT = 1", r"\[NODE_SUPPORT\] cannot be updated"),
        ("UPDATE M.CONTENT SET NODE_CAPTION = NULL", "cannot be NULL"),
        ("SELECT PredictCaseLikelihood(RAW) FROM M", "no such option"),
        ("SELECT ClusterProbability('001') FROM M", "no cluster is captioned"),
        ("SELECT Cluster() FROM M.CONTENT", "works only in a prediction query"),
        ("SELECT Id FROM M.CASES WHERE IsInNode('003')", "has no node '003'"),
        ("SELECT Age FROM M", "is not predictable"),
    ],
)
def test_mistakes_are_explained(statement, message):
    with pytest.raises(BindError, match=message):
        people().execute(statement)


def structure(frame, holdout=""):
    db = dmxlite.connect()
    db.executescript(
        f"""CREATE MINING STRUCTURE S (Id LONG KEY, Basket TABLE (Item TEXT KEY),
          x DOUBLE CONTINUOUS) {holdout};
        ALTER MINING STRUCTURE S ADD MINING MODEL M USING Microsoft_Clustering (CLUSTER_COUNT = 4);
        ALTER MINING STRUCTURE S ADD MINING MODEL One USING Microsoft_Clustering (CLUSTER_COUNT = 1);
        ALTER MINING STRUCTURE S ADD MINING MODEL Tree (Id, Basket (Item), x PREDICT)
          USING Microsoft_Decision_Trees;
        INSERT INTO S (Id, Basket (Item), x) @rows""",
        {"rows": frame},
    )
    return db


def shoppers(count):
    frame, kinds = baskets(count, own=3)
    return frame.assign(x=kinds + np.random.default_rng(0).normal(size=count)).reset_index(
        names="Id"
    )


def test_with_no_column_list_every_column_is_an_input():
    frame = shoppers(300)
    listed = train(frame[["Basket", "x"]], cluster_count=4)
    assert supports(structure(frame)).tolist() == supports(listed).tolist()


def test_the_mean_likelihood_of_a_data_set():
    frame = shoppers(300)
    db = structure(frame, "WITH HOLDOUT (30 PERCENT)")
    held_out = [row[0] for row in db.execute("SELECT Id FROM S.CASES WHERE IsTestCase()")]
    mean = ask(db, "PredictCaseLikelihood()", frame.iloc[held_out]).mean()
    assert mean > 0.55
    assert db.execute("CALL SystemGetClusterAccuracyResults(S, 2)").fetchall() == [
        ("M", None, None, 0, 90, "Clustering", "Case Likelihood", pytest.approx(mean)),
        ("One", None, None, 0, 90, "Clustering", "Case Likelihood", pytest.approx(0.5, abs=0.05)),
    ]
    with pytest.raises(BindError, match="is not a clustering model"):
        db.execute("CALL SystemGetClusterAccuracyResults(S, Tree, 2)")


def test_each_fold_is_scored_by_clusters_of_the_others():
    frame = shoppers(200)
    db = structure(frame, "WITH HOLDOUT (0 PERCENT) REPEATABLE(3)")
    first, second = db.execute("CALL SystemGetClusterCrossValidationResults(S, M, 2, 0)")
    # The first fold is the cases that a holdout of the same size would draw.
    halved = structure(frame, "WITH HOLDOUT (50 PERCENT) REPEATABLE(3)")
    [expected] = halved.execute("CALL SystemGetClusterAccuracyResults(S, M, 2)")
    assert first == ("M", None, None, 1, 100, *expected[5:7], pytest.approx(expected[7]))
    assert second[3:5] == (2, 100)
    assert second[7] != first[7]
