"""Microsoft_Sequence_Clustering: what it learns, its parameters and its content."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import dmxlite
from dmxlite.algorithms.clustering import rounds, search
from dmxlite.errors import BindError, DataError
from tests.algorithms.sequences import (
    CLICKS,
    JOIN,
    PAGES,
    WEIGHTS,
    ask,
    chain_of,
    content,
    counts_of,
    frame_of,
    planted_chain,
    planted_visits,
    train,
)

PATHS, KINDS = planted_visits(3000)


@cache
def planted(settings="CLUSTER_COUNT = 3"):
    return train(frame_of(PATHS), settings)[0]


def supports(db):
    nodes = content(db)
    return nodes.NODE_SUPPORT[nodes.NODE_TYPE == 5].to_numpy()


def states(db):
    return [state for (state,) in db.execute("SELECT DISTINCT Clicks.Page FROM M")]


@pytest.mark.parametrize("settings", ["CLUSTER_COUNT = 3", "CLUSTER_COUNT = 0"])
def test_planted_chains_are_recovered(settings):
    db = planted(settings)
    assert supports(db) / len(PATHS) == pytest.approx(WEIGHTS, abs=0.03)
    for kind in range(3):
        assert chain_of(content(db), str(kind + 1)) == pytest.approx(planted_chain(kind), abs=0.05)


def test_more_cases_than_the_trials_hold_give_one_model_on_any_threads(monkeypatch):
    monkeypatch.setattr(search, "_TRIAL_CASES", 300)
    monkeypatch.setattr(rounds, "_SCORES_PER_CHUNK", 1)
    chains = []
    for threads in "1", "3":
        monkeypatch.setenv("DMXLITE_THREADS", threads)
        chains.append(chain_of(content(train(frame_of(PATHS), "CLUSTER_COUNT = 3")[0]), "3"))
    assert chains[0] == pytest.approx(chains[1], rel=1e-9)
    assert chains[0] == pytest.approx(planted_chain(2), abs=0.05)


def test_more_clusters_than_one_vector_holds():
    paths = [page * 30 for page in "abcdefghijklmn"]
    db, _ = train(frame_of(paths * 20), "CLUSTER_COUNT = 14")
    found = ask(db, "Cluster(), PredictCaseLikelihood(NONNORMALIZED)", paths)
    assert len({cluster for cluster, _ in found}) == 14
    expected = (29 / 30) ** 29 / 30 / 14
    assert [likelihood for _, likelihood in found] == pytest.approx([expected] * 14, rel=0.01)


def test_case_attributes_and_sequences_predict_each_other():
    devices = np.array(["desk", "phone", "tablet"])[KINDS]
    spend = KINDS * 10 + np.random.default_rng(0).normal(size=len(KINDS))
    db, _ = train(
        frame_of(PATHS, Device=devices, Spend=spend),
        "CLUSTER_COUNT = 3",
        "Device TEXT DISCRETE PREDICT, Spend DOUBLE CONTINUOUS PREDICT_ONLY,",
    )
    found = ask(db, "Device, Spend", ["aaaaaaa", "bcdabcd", "cacacac"])
    assert [device for device, _ in found] == ["desk", "phone", "tablet"]
    assert [amount for _, amount in found] == pytest.approx([0, 10, 20], abs=0.3)
    found = ask(db, "Clicks", ["a"] * 3, Device=["desk", "phone", "tablet"])
    assert [steps[0]["Page"] for (steps,) in found] == ["a", "b", "c"]


def test_another_nested_table_is_recommended_from_the_sequence():
    frame = frame_of(PATHS[:600], Cart=[[{"Item": f"item {kind}"}] for kind in KINDS[:600]])
    db = dmxlite.connect()
    db.executescript(
        f"""CREATE MINING MODEL M (Id LONG KEY, Cart TABLE PREDICT (Item TEXT KEY), {CLICKS})
        USING Microsoft_Sequence_Clustering (CLUSTER_COUNT = 3);
        INSERT INTO M (Id, Cart (Item), Clicks (Step, Page)) @rows""",
        {"rows": frame},
    )
    found = ask(db, "PredictAssociation(Cart, 1)", ["aaaaaaa", "cacacac"])
    assert found == [([{"Item": "item 0"}],), ([{"Item": "item 2"}],)]


def test_the_key_only_orders_the_rows():
    frame = frame_of(PATHS).sample(frac=1, random_state=0)
    frame["Clicks"] = [
        [{"Step": row["Step"] ** 2 * 7 - 50, "Page": row["Page"]} for row in reversed(rows)]
        for rows in frame["Clicks"]
    ]
    query = "SELECT * FROM M.CONTENT"
    db, notices = train(frame, "CLUSTER_COUNT = 3")
    assert db.execute(query).fetchall() == planted().execute(query).fetchall()
    assert notices == []


@pytest.mark.parametrize("order", [1, -1])
def test_a_repeated_key_keeps_both_steps_in_order_of_value(order):
    rows = [{"Step": step, "Page": page} for step, page in zip([1, 2, 2, 3], "dcab", strict=True)]
    frame = pd.DataFrame({"Id": [1], "Clicks": [rows[::order]]})
    db, notices = train(frame, "CLUSTER_COUNT = 1")
    assert chain_of(content(db), "0").tolist() == counts_of(["dacb"]).tolist()
    assert notices == ["1 step of [Clicks] put in order of value for repeating a key"]
    result = db.execute(f"SELECT PredictCaseLikelihood(NONNORMALIZED) {JOIN}", {"rows": frame})
    assert result.fetchall() == ask(db, "PredictCaseLikelihood(NONNORMALIZED)", ["dacb"])
    assert result.notices == notices


def test_steps_in_rare_or_missing_states_are_left_out_and_counted():
    paths = ["abcd", "dxcba", ["a", None, "y", "b"], "cd"]
    db, notices = train(frame_of(paths), "CLUSTER_COUNT = 1, MAXIMUM_SEQUENCE_STATES = 4")
    counts = counts_of(["abcd", "dcba", "ab", "cd"])
    assert chain_of(content(db), "1") == pytest.approx(counts / counts.sum(axis=1, keepdims=True))
    assert notices == [
        "[M]: 2 rare states of [Page] read as missing, past MAXIMUM_SEQUENCE_STATES",
        "[M]: 3 steps of [Clicks] left out for a missing state",
    ]


def test_each_state_limit_has_its_own_columns():
    frame = frame_of([[f"p{at}"] for at in range(80)], Town=list("xyz" * 26 + "xy"))
    db, _ = train(frame, "MAXIMUM_STATES = 2", "Town TEXT DISCRETE,")
    assert len(states(db)) == 1 + 64
    assert db.execute("SELECT DISTINCT Town FROM M").fetchall() == [(None,), ("x",), ("y",)]
    assert len(states(train(frame, "MAXIMUM_SEQUENCE_STATES = 0", "Town TEXT DISCRETE,")[0])) == 81


def test_too_many_states_are_refused():
    with pytest.raises(DataError, match=r"\[Page\] has 100,000 states"):
        train(frame_of([[str(at) for at in range(100_000)]]), "MAXIMUM_SEQUENCE_STATES = 0")


def test_minimum_support_and_cluster_count():
    assert len(supports(planted(""))) == 10
    assert supports(planted("")).min() >= 10
    assert 700 <= supports(planted("MINIMUM_SUPPORT = 700")).min() < 2000


def test_the_seed_chooses_the_starting_points():
    assert supports(planted("")) != pytest.approx(supports(planted("CLUSTER_SEED = 1")))


AWKWARD = {
    "one step each": ["a", "b", "a"] * 20,
    "one state": ["aaa"] * 30,
    "one case": ["ab"],
    "7,000 steps": ["ab" * 3500, "cd" * 3500, *PATHS[:50]],
    "some empty": ["", "ab", ""] * 20,
    "no states": [[None]] * 30,
}


@pytest.mark.parametrize("awkward", AWKWARD)
def test_awkward_sequences_train_and_answer(awkward):
    paths = AWKWARD[awkward]
    db, _ = train(frame_of(paths), "MINIMUM_SUPPORT = 1")
    assert supports(db).sum() == pytest.approx(len(paths))
    assert chain_of(content(db), "1").sum(axis=1) == pytest.approx(1)
    items = "ClusterProbability(), PredictCaseLikelihood(), Predict(Clicks, INCLUDE_STATISTICS, 3)"
    for chance, likelihood, steps in ask(db, items, [*paths, "", "ba", "zz"]):
        assert 0 < chance <= 1
        assert 0 <= likelihood <= 1
        assert [0 < step["$PROBABILITY"] <= 1 + 1e-12 for step in steps] == [True] * 3
    assert len(db.execute("SELECT * FROM M.SAMPLE_CASES").fetchall()) >= 1000


def test_nodes_and_their_ids():
    nodes = content(planted())
    above = nodes[nodes.NODE_TYPE != 14]
    assert list(above.index) == ["0", "1", "2", "3", "4", "10", "16", "22"]
    assert list(above.NODE_TYPE) == [1, 5, 5, 5, 13, 13, 13, 13]
    assert list(above.PARENT_UNIQUE_NAME[1:]) == ["0", "0", "0", "1", "2", "3", "0"]
    assert nodes.NODE_CAPTION["22"] == "Sequence level for cluster 4"
    assert nodes.NODE_CAPTION["25"] == "Transition row for sequence state 2"
    assert (nodes.MSOLAP_NODE_SHORT_CAPTION["25"], nodes.PARENT_UNIQUE_NAME["25"]) == ("b", "22")
    chains = nodes[nodes.NODE_TYPE >= 13]
    assert list(chains.NODE_DESCRIPTION) == list(chains.NODE_CAPTION)
    assert [row["ATTRIBUTE_VALUE"] for row in nodes.NODE_DISTRIBUTION["22"]] == ["Missing", *PAGES]
    assert not nodes.NODE_PROBABILITY[nodes.NODE_TYPE != 5].any()
    assert not nodes.NODE_SUPPORT[nodes.NODE_TYPE == 13].any()
    assert {"a -> b", "b -> c", "c -> d", "d -> a"} < set(nodes.NODE_DESCRIPTION["2"].split(" ,\n"))


def test_content_agrees_with_plain_counting():
    nodes, counts = content(planted()), counts_of(PATHS)
    chances = counts / counts.sum(axis=1, keepdims=True)
    assert chain_of(nodes, "0") == pytest.approx(chances)
    assert chain_of(nodes, "0", "SUPPORT") == pytest.approx(chances * counts[0, :, None])
    assert [row["SUPPORT"] for row in nodes.NODE_DISTRIBUTION["22"]] == list(counts[0])
    assert list(nodes.NODE_SUPPORT["23":"27"]) == list(counts.sum(axis=1))
    visits = np.array([[row["SUPPORT"] for row in nodes.NODE_DISTRIBUTION[at]] for at in "0123"])
    assert list(visits[0]) == [0, *("".join(PATHS).count(page) for page in PAGES)]
    assert visits[1:].sum(axis=0) == pytest.approx(visits[0])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("Step LONG KEY SEQUENCE, Page TEXT DISCRETE", "belongs in a nested table"),
        (f"{CLICKS}, {CLICKS.replace('Clicks', 'Taps')}", "both sequences"),
        ("Clicks TABLE (Step LONG KEY SEQUENCE)", "exactly one column"),
        ("Clicks TABLE (Step LONG KEY SEQUENCE, Price DOUBLE CONTINUOUS)", "a discrete one"),
        ("Clicks TABLE (Step LONG KEY SEQUENCE, A TEXT DISCRETE, B TEXT DISCRETE)", "exactly one"),
    ],
)
def test_a_model_has_one_sequence_of_one_discrete_column(columns, message):
    with pytest.raises(BindError, match=message):
        dmxlite.connect().execute(
            f"CREATE MINING MODEL M (Id LONG KEY, {columns}) USING Microsoft_Sequence_Clustering"
        )


def test_states_may_be_buckets_and_keys_dates():
    rows = [{"Step": f"2024-01-{day:02}", "Page": day % 2 * 10.0} for day in range(1, 21)]
    clicks = "Clicks TABLE PREDICT_ONLY (Step DATE KEY SEQUENCE, Page DOUBLE DISCRETIZED(EQUAL_AREAS, 2))"
    frame = pd.DataFrame({"Id": [1], "Clicks": [rows]})
    db, _ = train(frame, clicks=clicks)
    [(steps,)] = db.execute(f"SELECT PredictSequence(Clicks, 2) {JOIN}", {"rows": frame})
    assert steps[0]["Page"] > steps[1]["Page"]
    assert db.execute("SELECT TOP 1 * FROM M.SAMPLE_CASES").fetchone()[1][0]["Step"].year == 1970
