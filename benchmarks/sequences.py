"""Microsoft_Sequence_Clustering against a mixture of Markov chains in NumPy and SciPy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import dmxlite
from benchmarks.races import Entry, Race, job, real_data
from benchmarks.shapes import spell_count
from benchmarks.singletons import CALLS

_CLUSTERS, _PAGES, _MEAN_LENGTH = 10, 20, 10
_MOST_ROUNDS = 200
_IDLE_GAIN = 1e-4  # Per case: where dmxlite stops too.
_SHAPE = "SHAPE { @sessions } APPEND ({ @clicks } RELATE session TO session) AS Clicks"
_NEXT = "SELECT FLATTENED (SELECT page FROM PredictSequence(Clicks)) FROM M NATURAL PREDICTION JOIN"
_CLICKS_BEFORE_PREDICTING = 100_000


def synthetic_clicks(event_count: int, seed: int) -> pd.DataFrame:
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


def _train(tables: dict[str, pd.DataFrame]) -> dmxlite.Connection:
    db = dmxlite.connect()
    db.executescript(
        f"""CREATE MINING MODEL M (session LONG KEY,
          Clicks TABLE PREDICT (position LONG KEY SEQUENCE, page TEXT DISCRETE PREDICT))
        USING Microsoft_Sequence_Clustering (CLUSTER_COUNT = {_CLUSTERS});
        INSERT INTO M (session, Clicks (SKIP, position, page)) {_SHAPE}""",
        tables,
    )
    return db


def trained(clicks: pd.DataFrame) -> dmxlite.Connection:
    return _train(_tables(clicks))


def _log_loss(test: pd.DataFrame, db: dmxlite.Connection) -> float:
    """Per step, the end of each visit included."""
    query = f"SELECT PredictCaseLikelihood(NONNORMALIZED) FROM M NATURAL PREDICTION JOIN {_SHAPE} t"
    likelihoods = db.execute(query, _tables(test)).to_arrow()[0].to_numpy()
    return float(-np.log(likelihoods).sum() / (len(test) + len(likelihoods)))


def _steps(clicks: pd.DataFrame, pages: Any) -> tuple[Any, Any, Any]:
    """Each click's state, whether it ends its visit, and the pages. It leans on their order."""
    codes, found = pd.factorize(clicks["page"])
    states = codes + 1 if pages is None else (pages.get_indexer(found) + 1)[codes]
    sessions = clicks["session"].to_numpy()
    return states, np.append(sessions[1:] != sessions[:-1], True), found if pages is None else pages


def _transition_counts(clicks: pd.DataFrame, pages: Any = None) -> tuple[Any, Any]:
    """A sparse [visit, transition] matrix, and the pages. Page 0 is the start and the end."""
    from scipy import sparse

    states, is_last, pages = _steps(clicks, pages)
    visits, size = is_last.cumsum() - is_last, len(pages) + 1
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


def _training(make: Callable[[], tuple[pd.DataFrame, pd.DataFrame]]) -> Race:
    clicks, test = make()
    peer = Entry(partial(_numpy_em, clicks), partial(_peer_log_loss, test))
    ours = Entry(partial(_train, _tables(clicks)), partial(_log_loss, test))
    return Race(ours, {"NumPy and SciPy EM": peer}, "log loss")


def _synthetic(count: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    return synthetic_clicks(count, 0), synthetic_clicks(200_000, 1)


def _msnbc() -> tuple[pd.DataFrame, pd.DataFrame]:
    clicks = pd.read_csv(real_data("public/msnbc.csv"))
    # A much longer visit's likelihood is too small for a float.
    is_short = clicks.groupby("session")["page"].transform("size") <= 200
    is_test = clicks["session"] % 5 == 0
    return clicks[~is_test], clicks[is_test & is_short]


def _next_pages(fitted: tuple[Any, Any, Any], clicks: pd.DataFrame) -> Any:
    from scipy import sparse

    pages, log_weights, log_chances = fitted
    (states, is_last, _), size = _steps(clicks, pages), len(pages) + 1
    cells = np.roll(states * ~is_last, 1) * size + states
    offsets = np.append(0, np.flatnonzero(is_last) + 1)
    counts = sparse.csr_array((np.ones(len(cells)), cells, offsets), (len(offsets) - 1, size**2))
    memberships, last = _expectation(counts, log_weights, log_chances)[0], states[is_last]
    chances, best = np.exp(log_chances).reshape(size, size, -1), np.empty_like(last)
    for state in np.unique(last):
        rows = np.flatnonzero(last == state)
        best[rows] = (memberships[rows] @ chances[state, 1:].T).argmax(axis=1)
    return pages.take(best)


def _next_page(fitted: tuple[Any, Any, Any]) -> Callable[[list[str]], str]:
    pages, log_weights = fitted[0].tolist(), fitted[1]
    logs = fitted[2].reshape(len(pages) + 1, len(pages) + 1, -1)
    chances, codes = np.exp(logs[:, 1:]), {page: at for at, page in enumerate(pages, 1)}

    def predict(visit: list[str]) -> str:
        states = [0, *map(codes.get, visit)]
        scores = logs[states[:-1], states[1:]].sum(axis=0) + log_weights
        return pages[(chances[states[-1]] @ np.exp(scores - scores.max())).argmax()]

    return predict


def _asked(count: int) -> tuple[dmxlite.Connection, tuple[Any, Any, Any], pd.DataFrame, Any]:
    """Both models, and visits of several clicks, each less its last one; then those last ones."""
    clicks, test = synthetic_clicks(_CLICKS_BEFORE_PREDICTING, 0), synthetic_clicks(count, 1)
    goes_on = test["session"].duplicated(keep="last")
    hidden = test["page"][~goes_on & (test["position"] > 0)].to_numpy()
    return trained(clicks), _numpy_em(clicks), test[goes_on], hidden


def _miss_rate(hidden: Any, pages: Any) -> float:
    return float(np.mean(np.asarray(pages) != hidden))


def _predicting(count: int) -> Race:
    db, fitted, clicks, hidden = _asked(count)
    tables, misses = _tables(clicks), partial(_miss_rate, hidden)
    ours = Entry(lambda: db.execute(f"{_NEXT} {_SHAPE} t", tables).to_pandas().iloc[:, 0], misses)
    peer = Entry(partial(_next_pages, fitted, clicks), misses)
    return Race(ours, {"NumPy and SciPy": peer}, "miss rate")


def _singleton(peer: str) -> Race:
    db, fitted, clicks, hidden = _asked(2 * CALLS * _MEAN_LENGTH)
    visits = clicks.groupby("session")["page"].agg(list).tolist()[:CALLS]

    def ours(visit: list[str]) -> str:
        rows = (f"SELECT {at} AS position, '{page}' AS page" for at, page in enumerate(visit))
        return db.execute(f"{_NEXT} (SELECT ({' UNION '.join(rows)}) AS Clicks) t").fetchall()[0][0]

    def as_a_batch(visit: list[str]) -> str:
        return _next_pages(fitted, pd.DataFrame({"session": 0, "page": visit}))[0]

    def entry(predict: Callable[[list[str]], str]) -> Entry:
        return Entry(lambda: [*map(predict, visits)], partial(_miss_rate, hidden[:CALLS]))

    theirs = _next_page(fitted) if peer == "NumPy" else as_a_batch
    return Race(entry(ours), {peer: entry(theirs)}, "miss rate", CALLS)


for _count in 1000, 100_000, 10**6:
    _size = f"{spell_count(_count)} clicks"
    job(f"Sequence clustering: train on {_size}")(partial(_training, partial(_synthetic, _count)))
    job(f"Sequence clustering: predict after {_size}")(partial(_predicting, _count))
job("Sequence clustering: train on msnbc")(partial(_training, _msnbc))
job("Sequence clustering: singleton")(partial(_singleton, "NumPy and SciPy"))
job("Sequence clustering: singleton, against a function written for it")(
    partial(_singleton, "NumPy")
)
