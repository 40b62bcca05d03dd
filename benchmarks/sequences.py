"""Microsoft_Sequence_Clustering against a mixture of Markov chains in NumPy and SciPy."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import dmxlite
from benchmarks.races import Entry, Race, Reading, best_time, job, real_data

_CLUSTERS, _PAGES, _MEAN_LENGTH = 10, 20, 10
_MOST_ROUNDS = 200
_IDLE_GAIN = 1e-4  # Per case: where dmxlite stops too.
_SHAPE = "SHAPE { @sessions } APPEND ({ @clicks } RELATE session TO session) AS Clicks"


def _clicks(event_count: int, seed: int) -> pd.DataFrame:
    """Synthetic visits from ten chains of unequal weights. All seeds share one population."""
    population, random = np.random.default_rng(2024), np.random.default_rng(seed)
    common = population.dirichlet(np.ones(_PAGES), _PAGES + 1)
    own = population.dirichlet(np.full(_PAGES, 0.2), (_CLUSTERS, _PAGES + 1))
    running = ((common + own) / 2).cumsum(axis=2)[:, :, :-1]
    count = event_count // _MEAN_LENGTH
    kinds = random.choice(_CLUSTERS, count, p=population.dirichlet(np.full(_CLUSTERS, 5)))
    sessions, pages, steps = np.arange(count), np.full(count, _PAGES), []
    while len(sessions):
        pages = (running[kinds[sessions], pages] < random.random((len(pages), 1))).sum(axis=1)
        steps.append(pd.DataFrame({"session": sessions, "position": len(steps), "page": pages}))
        goes_on = random.random(len(pages)) > 1 / _MEAN_LENGTH
        sessions, pages = sessions[goes_on], pages[goes_on]
    clicks = pd.concat(steps).sort_values(["session", "position"], ignore_index=True)
    return clicks.assign(page="page " + clicks["page"].astype(str))


def _tables(clicks: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {"sessions": pd.DataFrame({"session": clicks["session"].unique()}), "clicks": clicks}


def _train(clicks: pd.DataFrame) -> dmxlite.Connection:
    db = dmxlite.connect()
    db.executescript(
        f"""CREATE MINING MODEL M (session LONG KEY,
          Clicks TABLE PREDICT (position LONG KEY SEQUENCE, page TEXT DISCRETE PREDICT))
        USING Microsoft_Sequence_Clustering (CLUSTER_COUNT = {_CLUSTERS});
        INSERT INTO M (session, Clicks (SKIP, position, page)) {_SHAPE}""",
        _tables(clicks),
    )
    return db


def _log_loss(test: pd.DataFrame, db: dmxlite.Connection) -> float:
    """Per step, the end of each visit included."""
    query = f"SELECT PredictCaseLikelihood(NONNORMALIZED) FROM M NATURAL PREDICTION JOIN {_SHAPE} t"
    likelihoods = db.execute(query, _tables(test)).to_arrow()[0].to_numpy()
    return float(-np.log(likelihoods).sum() / (len(test) + len(likelihoods)))


def _transition_counts(clicks: pd.DataFrame, pages: Any = None) -> tuple[Any, Any]:
    """A sparse [visit, transition] matrix, and the pages. Page 0 is the start and the end."""
    from scipy import sparse

    clicks = clicks.sort_values(["session", "position"])
    visits = pd.factorize(clicks["session"])[0]
    if pages is None:
        codes, pages = pd.factorize(clicks["page"])
    else:
        codes = pages.get_indexer(clicks["page"])
    states, size = codes + 1, len(pages) + 1
    is_last = np.append(visits[1:] != visits[:-1], True)
    before = np.roll(states * ~is_last, 1)
    rows = np.concatenate([visits, visits[is_last]])
    cells = np.concatenate([before * size + states, states[is_last] * size])
    return sparse.csr_array((np.ones(len(rows)), (rows, cells)), (rows[-1] + 1, size**2)), pages


def _expectation(counts: Any, log_weights: Any, log_chances: Any) -> tuple[Any, float]:
    scores = counts @ log_chances
    scores += log_weights
    best = scores.max(axis=1, keepdims=True)
    scores -= best
    np.exp(scores, out=scores)
    totals = scores.sum(axis=1, keepdims=True)
    scores /= totals
    return scores, float((best + np.log(totals)).sum())


def _numpy_em(clicks: pd.DataFrame) -> tuple[Any, Any, Any]:
    """One run from random memberships, with dmxlite's prior: a step more, spread as overall."""
    counts, pages = _transition_counts(clicks)
    size, case_count = len(pages) + 1, counts.shape[0]
    overall = counts.sum(axis=0).reshape(size, size, 1) + 1 / size
    overall /= overall.sum(axis=1, keepdims=True)
    memberships = np.random.default_rng(0).dirichlet(np.ones(_CLUSTERS), case_count)
    score, gain = -np.inf, 0.0
    for _ in range(_MOST_ROUNDS):
        tallies = (counts.T @ memberships).reshape(size, size, -1) + overall
        log_chances = np.log(tallies / tallies.sum(axis=1, keepdims=True)).reshape(size**2, -1)
        log_weights = np.log(memberships.mean(axis=0))
        memberships, latest = _expectation(counts, log_weights, log_chances)
        # The clusters start nearly alike, so gains are small at first, but growing.
        if 0 < gain < np.inf and latest - score < min(gain, _IDLE_GAIN * case_count):
            break
        score, gain = latest, latest - score
    return pages, log_weights, log_chances


def _peer_log_loss(test: pd.DataFrame, fitted: tuple[Any, Any, Any]) -> float:
    counts, _ = _transition_counts(test, fitted[0])
    return float(-_expectation(counts, *fitted[1:])[1] / counts.sum())


def _race(clicks: pd.DataFrame, test: pd.DataFrame) -> Race:
    peer = Entry(partial(_numpy_em, clicks), partial(_peer_log_loss, test))
    ours = Entry(partial(_train, clicks), partial(_log_loss, test))
    return Race(ours, {"NumPy and SciPy EM": peer}, "log loss")


@job("Sequence clustering: 1M clicks, 10 clusters", 3)
def _synthetic() -> Race:
    return _race(_clicks(10**6, 0), _clicks(200_000, 1))


@job("Sequence clustering: msnbc, 10 clusters")
def _msnbc() -> Race:
    clicks = pd.read_csv(real_data("public/msnbc.csv"))
    # A much longer visit's likelihood is too small for a float.
    is_short = clicks.groupby("session")["page"].transform("size") <= 200
    is_test = clicks["session"] % 5 == 0
    return _race(clicks[~is_test], clicks[is_test & is_short])


@job("Sequence clustering: time for 4M clicks over that for 1M")
def _growth() -> Reading:
    few, many = (best_time(Entry(partial(_train, _clicks(n * 10**6, 0)))) for n in (1, 4))
    return Reading(many.seconds / few.seconds, 4.4, "x")
