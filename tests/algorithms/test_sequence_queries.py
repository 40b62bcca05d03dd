"""What a sequence clustering model answers, against plain derivations."""

from functools import cache

import numpy as np
import pytest

import dmxlite
from dmxlite.engine.evaluator import queries
from dmxlite.errors import BindError
from tests.algorithms.sequences import (
    CLICKS,
    JOIN,
    PAGES,
    ask,
    chain_of,
    content,
    counts_of,
    frame_of,
    planted_visits,
    steps_of,
    train,
)

PATHS, _ = planted_visits(600)
FRESH, _ = planted_visits(30, seed=2)
STEPS = "(SELECT Page, PredictProbability(Page) AS p FROM PredictSequence(Clicks, 4))"


@cache
def planted():
    return train(frame_of(PATHS), "CLUSTER_COUNT = 3")[0]


def smoothed(counts, everything):
    overall = everything + everything.sum(axis=0) / everything.sum()
    counts = counts + overall / overall.sum(axis=1, keepdims=True)
    return counts / counts.sum(axis=1, keepdims=True)


@cache
def two_kinds():
    """Paths so long and so unlike that each is wholly in one cluster, whose chain is then known."""
    groups = [["ab" * 20, "abc" + "ab" * 20 + "d"] * 15, ["c" * 40, "dd" + "c" * 40 + "a"] * 10]
    paths = groups[0] + groups[1]
    chains = np.array([smoothed(counts_of(group), counts_of(paths)) for group in groups])
    return train(frame_of(paths), "CLUSTER_COUNT = 2")[0], chains, counts_of(paths)


def joint(path, with_end=True):
    before, after = (states[: len(path) + with_end] for states in steps_of(path))
    return np.array([0.6, 0.4]) * two_kinds()[1][:, before, after].prod(axis=1)


def test_likelihoods_and_memberships_follow_the_formula():
    db, _, counts = two_kinds()
    items = (
        "PredictCaseLikelihood(NONNORMALIZED), PredictCaseLikelihood(), "
        "ClusterProbability('Cluster 2'), Cluster()"
    )
    # One deviation under the mean log likelihood of a whole path, with a geometric length.
    logs, shares, length = np.log(smoothed(0, counts)), counts / counts.sum(), counts.sum() / 50
    mean, square = (shares * logs).sum(), (shares * logs**2).sum()
    variance = length * (square - mean**2) + length * (length - 1) * mean**2
    floor = np.exp(length * mean - np.sqrt(variance))
    assert min(smoothed(0, counts)[steps_of(path)].prod() for path in FRESH) < floor
    for path, (plain, normalized, chance, cluster) in zip(
        FRESH, ask(db, items, FRESH), strict=True
    ):
        each, single = joint(path), max(floor, smoothed(0, counts)[steps_of(path)].prod())
        assert plain == pytest.approx(each.sum(), rel=1e-6, abs=0)
        assert normalized == pytest.approx(each.sum() / (each.sum() + single), rel=1e-6)
        assert chance == pytest.approx(each[1] / each.sum(), rel=1e-6)
        assert cluster == f"Cluster {each.argmax() + 1}"


def test_each_step_is_the_likeliest_given_those_before():
    db, chains, _ = two_kinds()
    items = """(SELECT Page, PredictProbability(Page) AS p, PredictHistogram(Page) AS h
        FROM PredictSequence(Clicks, 4))"""
    paths = [*FRESH, ""]
    for path, (steps,) in zip(paths, ask(db, items, paths), strict=True):
        known = path
        for step in steps:
            weights = joint(known, with_end=False)
            chances = weights / weights.sum() @ chains[:, steps_of(known)[0][-1]]
            assert step["Page"] == step["h"][0]["Page"] == PAGES[chances[1:].argmax()]
            assert step["p"] == pytest.approx(chances[1:].max(), rel=1e-6)
            listed = {row["Page"]: row["$PROBABILITY"] for row in step["h"]}
            assert [listed[page] for page in (None, *PAGES)] == pytest.approx(chances, rel=1e-6)
            known += step["Page"]


def test_a_chain_that_runs_out_repeats_its_state():
    db, _ = train(frame_of(["abc", "bc", "a"] * 5))
    [(steps,)] = ask(db, "PredictSequence(Clicks, 4)", ["a"])
    assert [step["Page"] for step in steps] == ["b", "c", "c", "c"]


def test_the_forms_of_the_call():
    [(five, one, bare, predict, association, middle)] = ask(
        planted(),
        """PredictSequence(Clicks, 5), PredictSequence(Clicks), Clicks, Predict(Clicks, 5),
        PredictAssociation(Clicks, 5), PredictSequence(Clicks, 2, 4)""",
        ["bcd"],
    )
    assert five == [
        {"$SEQUENCE": at, "Step": None, "Page": page} for at, page in enumerate("abcda", 1)
    ]
    assert (one, bare, predict, association, middle) == (five[:1], five[:1], five, five, five[1:4])


def test_no_input_starts_from_the_start_rows():
    assert planted().execute(f"SELECT {STEPS} FROM M").fetchall() == ask(planted(), STEPS, [""])
    [(chance,)] = planted().execute("SELECT ClusterProbability() FROM M")
    assert chance == pytest.approx(content(planted()).NODE_PROBABILITY["1"], abs=0.01)


def test_an_unseen_state_is_skipped_and_counted():
    items = f"{STEPS}, ClusterProbability()"
    result = planted().execute(f"SELECT {items} {JOIN}", {"rows": frame_of(["bzcz", "z"])})
    assert result.fetchall() == ask(planted(), items, ["bc", ""])
    assert "3 steps of [Clicks] left out for a missing state" in result.notices


def test_singletons_and_batches_of_any_size_agree(monkeypatch):
    whole = ask(planted(), STEPS, FRESH)
    for path, expected in zip(FRESH, whole, strict=True):
        rows = [f"SELECT {at} AS Step, '{page}' AS Page" for at, page in enumerate(path)]
        source = f"(SELECT ({' UNION '.join(reversed(rows))}) AS Clicks)"
        query = f"SELECT {STEPS} FROM M NATURAL PREDICTION JOIN {source} AS t"
        [(steps,)] = planted().execute(query)
        assert steps == [pytest.approx(step) for step in expected[0]]
    monkeypatch.setattr(queries, "BATCH_ROWS", 2)
    for (steps,), (expected,) in zip(ask(planted(), STEPS, FRESH), whole, strict=True):
        assert steps == [pytest.approx(step) for step in expected]


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ("PredictSequence(Clicks, 0)", "a step"),
        ("PredictSequence(Clicks, 1000000)", "a step"),
        ("PredictSequence(Clicks, 3, 2)", "cannot come before"),
        ("PredictSequence(Clicks, 1, 2, 3)", "one whole number or two"),
        ("Predict(Clicks, INPUT_ONLY)", "no option INPUT_ONLY"),
        ("PredictSequence(Id)", "not predictable"),
        ("PredictProbability(Clicks)", "takes a plain column"),
    ],
)
def test_mistaken_calls_are_explained(item, message):
    with pytest.raises(BindError, match=message):
        planted().execute(f"SELECT {item} FROM M")


def test_cases_are_in_their_clusters_and_its_chain():
    captions = np.array(ask(planted(), "Cluster()", PATHS)).ravel()
    for node in "2", "10", "15":
        found = planted().execute(f"SELECT Id FROM M.CASES WHERE IsInNode('{node}')").to_pandas()
        assert list(found.Id) == list(np.flatnonzero(captions == "Cluster 2"))
    for node in "0", "22", "27":
        query = f"SELECT Id FROM M.CASES WHERE IsInNode('{node}')"
        assert len(planted().execute(query).fetchall()) == len(PATHS)


def test_sample_cases_follow_their_cluster():
    paths, kinds = planted_visits(600)
    frame = frame_of(paths, Kind=kinds, Size=kinds * 10 + np.arange(600) % 2)
    db, _ = train(frame, "CLUSTER_COUNT = 3", "Kind LONG DISCRETE, Size DOUBLE CONTINUOUS,")
    nodes = content(db)
    for kind in range(3):
        query = f"SELECT * FROM M.SAMPLE_CASES WHERE IsInNode('{kind + 1}')"
        cases = db.execute(query).to_pandas()
        assert list(cases) == ["Id", "Kind", "Size", "Clicks"]
        assert len(cases) == pytest.approx(1000 * np.mean(kinds == kind), abs=1.01)
        assert set(cases.Kind) == {kind}
        assert cases.Size.mean() == pytest.approx(kind * 10 + 0.5, abs=0.2)
        counts = counts_of([[row["Page"] for row in rows] for rows in cases.Clicks])
        chances = counts / counts.sum(axis=1, keepdims=True)
        assert chances == pytest.approx(chain_of(nodes, str(kind + 1)), abs=0.08)
        assert db.execute(query).fetchall() == db.execute(query).fetchall()


def test_sample_cases_need_a_sequence_and_drillthrough():
    db = dmxlite.connect()
    db.executescript(
        f"""CREATE MINING STRUCTURE S (Id LONG KEY, {CLICKS.replace(" PREDICT", "")});
        ALTER MINING STRUCTURE S ADD MINING MODEL Closed USING Microsoft_Sequence_Clustering;
        ALTER MINING STRUCTURE S ADD MINING MODEL Plain (Id)
          USING Microsoft_Sequence_Clustering WITH DRILLTHROUGH;
        INSERT INTO S (Id, Clicks (Step, Page)) @rows""",
        {"rows": frame_of(FRESH)},
    )
    for model, message in ("Closed", "WITH DRILLTHROUGH"), ("Plain", "needs a sequence"):
        with pytest.raises(BindError, match=message):
            db.execute(f"SELECT * FROM {model}.SAMPLE_CASES")


def test_the_cluster_procedures_measure_sequences():
    db = planted()
    [measured] = db.execute("CALL SystemGetClusterAccuracyResults(M_Structure, 1)")
    assert measured[-1] == pytest.approx(np.mean(ask(db, "PredictCaseLikelihood()", PATHS)))
    folds = db.execute("CALL SystemGetClusterCrossValidationResults(M_Structure, 3, 0)").fetchall()
    assert [fold[-1] for fold in folds] == pytest.approx([measured[-1]] * 3, abs=0.05)
    for target in "Clicks", "Clicks(1)", "Clicks(1).Page":
        with pytest.raises(BindError, match="does not predict"):
            db.execute(f"CALL SystemGetAccuracyResults(M_Structure, M, 1, '{target}')")
