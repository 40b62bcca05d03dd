"""Microsoft_Clustering against scikit-learn's GaussianMixture and KMeans."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import dmxlite
from benchmarks.races import Entry, Race, Reading, best_time, job
from benchmarks.synthetic import CONTINUOUS, mixed_cases, predicted, trained

_CLUSTERS = 10
_EM = "Microsoft_Clustering (CLUSTERING_METHOD = 2)"
_K_MEANS = "Microsoft_Clustering (CLUSTERING_METHOD = 4, NORMALIZATION = 0)"
# How far the centres are spread, in deviations within a cluster.
_APART, _OVERLAPPING = 3.0, 1.0


def _blobs(count: int, seed: int, spread: float) -> pd.DataFrame:
    """Synthetic normal clusters of unequal sizes and shapes. All seeds share one population."""
    population, random = np.random.default_rng(2024), np.random.default_rng(seed)
    centres = population.normal(size=(_CLUSTERS, len(CONTINUOUS))) * spread
    deviations = population.uniform(0.5, 1.5, centres.shape)
    kinds = random.choice(_CLUSTERS, count, p=population.dirichlet(np.full(_CLUSTERS, 5)))
    values = centres[kinds] + deviations[kinds] * random.normal(size=(count, len(CONTINUOUS)))
    return pd.DataFrame(values, columns=CONTINUOUS)


def _train(frame: pd.DataFrame, using: str) -> dmxlite.Connection:
    return trained(frame.assign(id=np.arange(len(frame))), using, target=None)


def _gaussian_mixture(frame: pd.DataFrame, start: str = "kmeans") -> Any:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    mixture = GaussianMixture(
        _CLUSTERS, covariance_type="diag", init_params=start, max_iter=10, tol=0, random_state=0
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return mixture.fit(frame)


def _k_means(frame: pd.DataFrame) -> Any:
    from sklearn.cluster import KMeans

    return KMeans(_CLUSTERS, random_state=0).fit(frame)


def _log_loss(test: pd.DataFrame, db: dmxlite.Connection) -> float:
    likelihoods = predicted(db, "PredictCaseLikelihood(NONNORMALIZED) AS p", test)["p"]
    return float(-np.log(likelihoods).mean())


def _inertia(test: pd.DataFrame, clusters: Any) -> float:
    """The mean squared distance of the cases from the mean of their cluster."""
    gaps = test - test.groupby(np.asarray(clusters)).transform("mean")
    return float((gaps**2).sum(axis=1).mean())


def _clusters(db: dmxlite.Connection, frame: pd.DataFrame) -> pd.Series:
    return predicted(db, "Cluster() AS c", frame)["c"]


def _em_training(spread: float) -> Race:
    frame, test = _blobs(10**6, 0, spread), _blobs(100_000, 1, spread)
    # Its default start runs K-means to the end. The quickest good start is k-means++ alone.
    peer = Entry(partial(_gaussian_mixture, frame, "k-means++"), lambda fitted: -fitted.score(test))
    ours = Entry(partial(_train, frame, _EM), partial(_log_loss, test))
    return Race(ours, {"diagonal GaussianMixture, 10 rounds": peer}, "log loss")


def _k_means_training(spread: float) -> Race:
    frame, test = _blobs(10**6, 0, spread), _blobs(100_000, 1, spread)
    peer = Entry(partial(_k_means, frame), lambda fitted: _inertia(test, fitted.predict(test)))
    ours = Entry(partial(_train, frame, _K_MEANS), lambda db: _inertia(test, _clusters(db, test)))
    return Race(ours, {"KMeans": peer}, "inertia")


def _predicting(using: str, peer_name: str, fit: Any) -> Race:
    frame, test = _blobs(50_000, 0, _APART), _blobs(10**6, 1, _APART)
    db, peer, quality = _train(frame, using), fit(frame), partial(_inertia, test)
    ours = Entry(partial(_clusters, db, test), quality)
    return Race(ours, {peer_name: Entry(partial(peer.predict, test), quality)}, "inertia")


for _name, _spread in ("", _APART), (", clusters overlapping", _OVERLAPPING):
    job(f"Clustering: EM on 1M cases{_name}", 5)(partial(_em_training, _spread))
    job(f"Clustering: K-means on 1M cases{_name}", 2)(partial(_k_means_training, _spread))
job("Clustering: place 1M cases by EM", 2)(
    partial(_predicting, _EM, "diagonal GaussianMixture", _gaussian_mixture)
)
job("Clustering: place 1M cases by K-means", 2)(partial(_predicting, _K_MEANS, "KMeans", _k_means))


@job("Clustering: ten-fold cross-validation of 1,000 cases of 22 mixed columns")
def _cross_validation() -> Reading:
    db = trained(mixed_cases(1000), "Microsoft_Clustering", target=None)
    call = "CALL SystemGetClusterCrossValidationResults(M_Structure, 10, 0)"
    return Reading(best_time(Entry(lambda: db.execute(call).fetchall())).seconds, 1, "s")
