"""Microsoft_Clustering's fitting: against scikit-learn, derivations and planted mixtures."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture

from dmxlite.algorithms.clustering import search
from dmxlite.algorithms.clustering import train as training
from dmxlite.algorithms.clustering.histograms import Histograms
from dmxlite.algorithms.clustering.mixture import Mixture
from dmxlite.algorithms.clustering.rounds import RoundRunner, StreamedCases
from dmxlite.errors import DataError
from dmxlite.runtime.monitor import Monitor
from tests.algorithms.clustering import (
    EM,
    JOIN,
    K_MEANS,
    agreement,
    answers,
    ask,
    baskets,
    blobs,
    content,
    figures,
    log_likelihoods,
    memberships,
    squared_distances,
    supports,
    train,
)

both_methods = pytest.mark.parametrize("method", [EM, K_MEANS], ids=["EM", "K-means"])
PLANTED = {"numeric": blobs, "discrete": answers, "nested": baskets}


def mixed(count, seed=0):
    """Unrelated mixtures side by side, so that EM has far to go. Some values are missing."""
    random = np.random.default_rng(seed)
    frame = pd.concat(
        [make(count, seed=seed + at)[0] for at, make in enumerate(PLANTED.values())], axis=1
    )
    for name in "x0", "q0":
        frame.loc[random.random(count) < 0.2, name] = None
    frame["Basket"] = [
        [{**row, "Quantity": float(random.poisson(3))} for row in rows] for rows in frame["Basket"]
    ]
    return frame, {"Basket": "TABLE (Item TEXT KEY, Quantity DOUBLE CONTINUOUS)"}


def encoded(monkeypatch, frame, declared=None):
    """The cases that INSERT hands to the algorithm."""
    seen = []

    def spy(mixture, everything, settings):
        seen.append(everything.cases)
        return search.find_clusters(mixture, everything, settings)

    monkeypatch.setattr(training, "find_clusters", spy)
    train(frame, declared, cluster_count=1)
    return seen[0]


def test_agrees_with_a_diagonal_gaussian_mixture():
    frame, kinds = blobs(6000, spread=2.5)
    db = train(frame, cluster_count=4, stopping_tolerance=1e-6)
    peer = GaussianMixture(4, covariance_type="diag", tol=1e-10, max_iter=999, random_state=0)
    peer.set_params(means_init=frame.groupby(kinds).mean(), init_params="random").fit(frame)
    order, fresh = np.argsort(-peer.weights_), blobs(500, spread=2.5, seed=1)[0]
    assert (peer.predict_proba(fresh).max(axis=1) < 0.9).mean() > 0.03  # The clusters overlap.
    assert memberships(db, fresh) == pytest.approx(peer.predict_proba(fresh)[:, order], abs=1e-3)
    assert log_likelihoods(db, fresh) == pytest.approx(peer.score_samples(fresh), abs=2e-3)
    weights = db.execute("SELECT NODE_PROBABILITY FROM M.CONTENT WHERE NODE_TYPE = 5").fetchall()
    assert np.ravel(weights) == pytest.approx(peer.weights_[order], abs=1e-4)
    assert figures(db, "ATTRIBUTE_VALUE") == pytest.approx(peer.means_[order], abs=1e-3)
    assert figures(db, "VARIANCE") == pytest.approx(peer.covariances_[order], abs=1e-3)
    [(score,)] = db.execute("SELECT MSOLAP_NODE_SCORE FROM M.CONTENT WHERE NODE_TYPE = 1")
    assert score == pytest.approx(-peer.bic(frame) / 2, abs=0.01)


def test_the_penalised_likelihood_never_falls(monkeypatch):
    frame, declared = mixed(400)
    cases = encoded(monkeypatch, frame.assign(x1=frame["x1"].round(-1)), declared)
    inputs = Histograms(cases.attributes, np.arange(len(cases.attributes)))
    mixture = Mixture((inputs,), is_hard=False)
    rounds = RoundRunner(mixture, StreamedCases(cases, 256, Monitor(), ""), 1, 0)
    overall = inputs.marginal_shares
    seen, varies = overall[:, 0] > 0, inputs.deviations[inputs.continuous, None] > 0
    fractions = np.maximum(overall[inputs.present_rows - 1], 0.01) * varies

    def penalty(sums):
        """The log likelihood that each cluster's extra case can expect."""
        shares, means, variances = inputs.smoothed(sums[0], sums[1:])
        of_numbers = -fractions / 2 * (np.log(variances) + (1 + means**2) / variances)
        return (overall[seen] * np.log(shares[seen])).sum() + of_numbers.sum()

    start = np.random.default_rng(0).dirichlet(np.ones(6), len(cases)).T.copy()
    sums, objective = mixture.tally(cases.block(), start), []
    for _ in range(80):
        done = rounds.run(sums)
        objective.append(done.score + penalty(sums))
        sums = done.tallied
    assert np.diff(objective).min() > -1e-8
    assert objective[-1] > objective[0] + 400


@both_methods
@pytest.mark.parametrize("kind", PLANTED)
def test_recovers_planted_mixtures(kind, method):
    db = train(PLANTED[kind](1500)[0], cluster_count=4, clustering_method=method)
    assert agreement(db, *PLANTED[kind](1000, seed=1)) > 0.96


@both_methods
@pytest.mark.parametrize("kind", PLANTED)
@pytest.mark.parametrize("planted", [1, 3, 6])
def test_cluster_count_0_finds_the_planted_number(kind, planted, method):
    db = train(PLANTED[kind](1200, planted)[0], cluster_count=0, clustering_method=method)
    assert len(supports(db)) == planted


@both_methods
def test_recovers_many_clusters_from_any_seed(method):
    frame, kinds = blobs(3000, clusters=20, width=8, spread=4.0)
    for seed in range(3):
        db = train(frame, cluster_count=20, cluster_seed=seed, clustering_method=method)
        assert agreement(db, frame, kinds) > 0.99


@pytest.mark.parametrize("normalization", [0, 1])
def test_agrees_with_k_means(normalization):
    frame = blobs(2000, spread=2.5)[0] * [1, 3, 1]
    scales = frame.std(ddof=0).to_numpy() if normalization else 1
    options = {"normalization": normalization, "stopping_tolerance": 1e-9}
    db = train(frame, cluster_count=4, clustering_method=K_MEANS, **options)
    distances = squared_distances(db, frame, scales)
    assert (memberships(db, frame) == np.eye(4)[distances.argmin(axis=1)]).all()
    assert (supports(db) == np.bincount(distances.argmin(axis=1))).all()
    peer = KMeans(4, n_init=5, tol=0, random_state=0).fit(frame / scales)
    assert distances.min(axis=1).sum() == pytest.approx(peer.inertia_, rel=1e-4)


def test_a_state_is_as_far_as_1_less_its_share():
    frame = pd.concat([blobs(600, spread=1.0)[0], answers(600, width=4)[0]], axis=1)
    db = train(frame, cluster_count=3, clustering_method=K_MEANS, stopping_tolerance=1e-9)
    numbers = frame.filter(like="x")
    distances = squared_distances(db, numbers, numbers.std(ddof=0).to_numpy())
    for name in frame.filter(like="q"):
        states = frame[name].map(" abcde".index).to_numpy()
        distances += 1 - figures(db, "PROBABILITY", name)[:, states].T
    assert (memberships(db, frame).argmax(axis=1) == distances.argmin(axis=1)).all()


@pytest.mark.parametrize("scalable", [1, 3])
def test_up_to_sample_size_scalable_is_plain(scalable):
    frame = blobs(500)[0]
    db = train(frame, clustering_method=scalable, sample_size=500)
    assert content(db) == content(train(frame, clustering_method=scalable + 1, sample_size=20))
    assert content(db) != content(train(frame, clustering_method=scalable, sample_size=499))
    assert db.training_notices == []


@pytest.mark.parametrize("scalable", [1, 3])
@pytest.mark.parametrize("sample_size", [200, 10_000])
def test_cases_past_sample_size_are_counted_and_still_tallied(scalable, sample_size):
    frame, kinds = blobs(12_000)
    order = np.argsort(kinds)  # The source's first rows are all of one cluster.
    db = train(
        frame.iloc[order], cluster_count=4, clustering_method=scalable, sample_size=sample_size
    )
    [notice] = db.training_notices
    assert notice.startswith(f"[M]: {12_000 - sample_size:,} cases left out of the search")
    assert supports(db).sum() == pytest.approx(12_000)
    assert figures(db, "ATTRIBUTE_VALUE") == pytest.approx(frame.groupby(kinds).mean(), abs=0.1)


@both_methods
def test_plain_methods_find_a_few_far_cases_among_many(method):
    frame = blobs(100_000, clusters=2)[0]
    frame.iloc[:3] += 3000
    assert supports(train(frame, cluster_count=3, clustering_method=method))[2] == pytest.approx(3)


@both_methods
def test_threads_change_nothing_past_the_trial_cases(method, monkeypatch):
    frame, results = blobs(40_000, spread=1.5)[0], []
    for threads in "1", "3":
        monkeypatch.setenv("DMXLITE_THREADS", threads)
        results.append(content(train(frame, clustering_method=method, modelling_cardinality=5)))
    assert results[0] == results[1]


def test_cluster_seed_picks_the_starting_points():
    frame = blobs(300)[0]
    assert content(train(frame, cluster_seed=5)) == content(train(frame, cluster_seed=5))
    assert content(train(frame, cluster_seed=5)) != content(train(frame, cluster_seed=6))


def test_more_candidates_and_less_tolerance_fit_better():
    frame = blobs(1000, clusters=12, spread=3.0)[0]

    def fit(**parameters):
        models = (train(frame, cluster_seed=seed, **parameters) for seed in range(3))
        return np.mean([log_likelihoods(db, frame) for db in models])

    single = fit(modelling_cardinality=1)
    assert fit(modelling_cardinality=1, stopping_tolerance=1e6) < single - 0.005
    assert fit(modelling_cardinality=12) > single + 0.005


@both_methods
def test_a_small_cluster_is_reseeded(method):
    frame = blobs(600, clusters=3)[0]
    frame.iloc[:4] += 40
    options = {"cluster_count": 4, "clustering_method": method}
    assert supports(train(frame, **options))[3] == pytest.approx(4)
    sizes = supports(train(frame, minimum_support=20, **options))
    assert len(sizes) == 4
    assert sizes.min() >= 20


@both_methods
@pytest.mark.parametrize("count", [600, 12_000])
def test_clusters_that_stay_under_minimum_support_go(method, count):
    db = train(blobs(count)[0], minimum_support=count * 0.3, clustering_method=method)
    sizes = supports(db)
    assert sizes.min() >= count * 0.3
    assert sizes.sum() == pytest.approx(count)
    assert db.training_notices[0].startswith(f"[M]: {10 - len(sizes)} clusters fewer than")
    assert len(supports(train(blobs(50)[0], minimum_support=1e9, clustering_method=method))) == 1


@both_methods
@pytest.mark.parametrize("copies", [1, 200])
def test_no_more_clusters_than_distinct_cases(method, copies):
    frame = pd.DataFrame({"x": [1.0, 5.0, 9.0] * copies, "same": 0.1, "word": "a"})
    db = train(frame, clustering_method=method, minimum_support=0, cluster_count=1000)
    assert supports(db) == pytest.approx([copies] * 3)
    assert sorted(figures(db, "ATTRIBUTE_VALUE").tolist()) == [[1, 0.1], [5, 0.1], [9, 0.1]]
    assert not figures(db, "VARIANCE").any()


@both_methods
@pytest.mark.parametrize("count", [0, 10])
def test_without_inputs_there_is_one_cluster(method, count):
    frame = pd.DataFrame({"y": ["a", "a", "b"]})
    options = {"clustering_method": method, "cluster_count": count}
    db = train(frame, {"y": "TEXT DISCRETE PREDICT_ONLY"}, **options)
    assert db.execute("SELECT Cluster(), y FROM M").fetchall() == [("Cluster 1", "a")]
    assert supports(train(frame[[]], **options)).tolist() == [3]


def test_a_constant_column_changes_nothing():
    frame, declared = mixed(300)
    padded = frame.assign(same=0.1, word="a", nothing=np.nan)
    db = train(padded, declared)
    expected = log_likelihoods(train(frame, declared), frame)
    assert log_likelihoods(db, padded.assign(same=7.0, nothing=1.0)) == pytest.approx(expected)


def test_a_constant_nested_number_is_no_evidence():
    frame = baskets(300)[0]

    def priced(price):
        return frame.map(lambda rows: [{**row, "Quantity": price} for row in rows])

    db = train(priced(0.1), {"Basket": "TABLE (Item TEXT KEY, Quantity DOUBLE CONTINUOUS)"})
    assert memberships(db, priced(0.2)) == pytest.approx(memberships(train(frame), frame))


def test_missing_is_a_state_in_training():
    frame = pd.DataFrame({"x": [1.0, None] * 100, "word": ["a", None] * 100})
    db = train(frame, cluster_count=2)
    assert sorted(figures(db, "PROBABILITY", "x", "Missing")[:, 0]) == pytest.approx(
        [0, 1], abs=1e-3
    )


def test_states_and_inputs_past_their_limits_are_left_out():
    frame = answers(400, width=2)[0].assign(rare=["yes"] + ["no"] * 399)
    db = train(frame, maximum_input_attributes=2, maximum_states=3, cluster_count=2)
    assert figures(db, "SUPPORT", "rare").size == 0
    assert figures(db, "SUPPORT", "q0").shape == (2, 4)
    assert (memberships(db, frame.assign(rare="yes")) == memberships(db, frame)).all()
    assert any("1 input attribute left out" in notice for notice in db.training_notices)


@pytest.mark.parametrize(("limit", "least_agreement"), [(255, 0.95), (0, 0.65)])
def test_50000_nested_items(limit, least_agreement):
    """Without feature selection, a case's own rare items hold it in the cluster it starts in."""
    frame, kinds = baskets(2000, clusters=2)
    for case, rows in enumerate(frame["Basket"]):
        rows += [{"Item": f"rare {case * 25 + at}"} for at in range(25)]
    declared = {"Basket": "TABLE PREDICT (Item TEXT KEY)"}
    options = {"cluster_count": 2, "modelling_cardinality": 3, "maximum_input_attributes": limit}
    db = train(frame, declared, **options)
    assert agreement(db, frame, kinds) > least_agreement
    typical = pd.DataFrame({"Basket": [[{"Item": f"i{item}"} for item in range(20, 26)]]})
    [[best]] = ask(db, "Predict(Basket, 1)", typical)
    assert "i15" <= best["Item"] < "i30"


_NUMBERS = st.sampled_from([None, 0.0, 0.1, 1.0, -7.0, 1e-160, 1e-300, 9e99])
_CASES = st.fixed_dictionaries(
    {
        "x": _NUMBERS,
        "word": st.sampled_from([None, "a", "b"]),
        "Basket": st.dictionaries(st.sampled_from("pqr"), _NUMBERS).map(
            lambda rows: [{"Item": item, "Quantity": number} for item, number in rows.items()]
        ),
    }
)


@settings(max_examples=40)
@given(
    cases=st.lists(_CASES, max_size=12),
    clustering_method=st.integers(1, 4),
    cluster_count=st.sampled_from([0, 2, 5]),
    minimum_support=st.sampled_from([0, 1, 2.5]),
    sample_size=st.sampled_from([0, 1, 4]),
    normalization=st.integers(0, 1),
)
def test_any_few_cases_give_a_sound_model(cases, **parameters):
    typed = {"x": 2.0, "word": "a", "Basket": [{"Item": "p", "Quantity": 2.0}]}
    frame = pd.DataFrame([typed, *cases])
    declared = {
        "x": "DOUBLE CONTINUOUS PREDICT",
        "Basket": "TABLE PREDICT (Item TEXT KEY, Quantity DOUBLE CONTINUOUS PREDICT)",
    }
    db = train(frame, declared, **parameters)
    sizes = supports(db)
    assert sizes.sum() == pytest.approx(len(frame))
    assert (np.diff(sizes) <= 0).all()
    assert sizes.min() > max(0, min(parameters["minimum_support"], len(frame)) - 0.01)
    assert memberships(db, frame).sum(axis=1) == pytest.approx(1)
    items = "PredictCaseLikelihood(), PredictHistogram(x), Predict(Basket, INCLUDE_STATISTICS)"
    answered = db.execute(f"SELECT {items} {JOIN}", {"rows": frame}).fetchall()
    assert not re.search(r"\b(nan|inf)\b", str([answered, content(db)]))


def test_too_many_clusters_are_refused():
    with pytest.raises(DataError, match=r"1,500 clusters are too many: .* room for 1,000"):
        train(blobs(1500)[0], cluster_count=10**9)


@dataclass(frozen=True)
class Counts:
    """A factor of another kind: the first number is Poisson in each cluster."""

    overall: float
    rates: np.ndarray | None = None
    size = parameter_count = 1

    def tally(self, block, memberships, tallies):
        tallies[0] += memberships @ block.numbers[0]

    def likelihood(self, supports, tallies):
        return Counts(self.overall, (tallies[0] + self.overall) / (supports + 1))

    def nearness(self, supports, tallies):
        return self.likelihood(supports, tallies)

    def add(self, block, evidence, scores):
        counts, rates = block.numbers[0], self.rates[:, None]
        scores += counts * np.log(rates / np.maximum(counts, 1)) + counts - rates


def test_the_mixture_takes_further_factors(monkeypatch):
    random = np.random.default_rng(0)
    counts = random.poisson(np.tile([3, 30], 400)).astype(float)
    cases = encoded(
        monkeypatch, pd.DataFrame({"n": counts, "x": random.normal(size=800) + [0, 0, 9, 9] * 200})
    )
    mixture = Mixture((Histograms(cases.attributes, np.array([1])), Counts(counts.mean())), False)
    settings = search.SearchSettings(
        cluster_count=0,
        minimum_support=1,
        cluster_seed=0,
        modelling_cardinality=10,
        stopping_tolerance=10,
        sample_size=0,
    )
    sums = search.find_clusters(mixture, search.stream_cases(cases, settings, Monitor()), settings)
    assert np.sort(sums[-1] / sums[0]) == pytest.approx([3, 3, 30, 30], rel=0.1)
