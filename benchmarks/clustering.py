"""Microsoft_Clustering against GaussianMixture, KMeans and StepMix."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import dmxlite
from benchmarks.races import Entry, Race, Reading, best_time, job
from benchmarks.shapes import Shape
from benchmarks.singletons import CALLS, from_dicts, with_parameters
from benchmarks.synthetic import mixed_cases, predicted, trained

_CLUSTERS = 10
EM = "Microsoft_Clustering (CLUSTERING_METHOD = 2, MAXIMUM_INPUT_ATTRIBUTES = 0)"
_K_MEANS = (
    "Microsoft_Clustering (CLUSTERING_METHOD = 4, NORMALIZATION = 0, MAXIMUM_INPUT_ATTRIBUTES = 0)"
)
# How far the centres are spread, in deviations within a cluster.
_APART, _OVERLAPPING = 3.0, 1.0


def blobs(count: int, seed: int = 0, spread: float = _APART, width: int = 10) -> pd.DataFrame:
    """Synthetic normal clusters of unequal sizes and shapes. All seeds share one population."""
    population, random = np.random.default_rng(2024), np.random.default_rng(seed)
    centres = population.normal(size=(_CLUSTERS, width)) * spread
    deviations = population.uniform(0.5, 1.5, centres.shape)
    kinds = random.choice(_CLUSTERS, count, p=population.dirichlet(np.full(_CLUSTERS, 5)))
    values = centres[kinds] + deviations[kinds] * random.normal(size=(count, width))
    return pd.DataFrame(values, columns=[f"c{number}" for number in range(width)])


def train(frame: pd.DataFrame, using: str) -> dmxlite.Connection:
    return trained(frame.assign(id=np.arange(len(frame))), using, target=None)


def _gaussian_mixture(frame: pd.DataFrame) -> Any:
    """Ten rounds from k-means++ alone: its default start would run K-means to the end."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    mixture = GaussianMixture(
        _CLUSTERS,
        covariance_type="diag",
        init_params="k-means++",
        max_iter=10,
        tol=0,
        random_state=0,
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


def _em_training(shape: Shape) -> Race:
    frame, test = shape.make(shape.count, 0), shape.make(20_000, 1)
    if len(frame.columns) > 100:  # The likelihood of so wide a case is too small for a float.
        return _by_inertia(frame, test, EM, "GaussianMixture", _gaussian_mixture)
    peer = Entry(partial(_gaussian_mixture, frame), lambda fitted: -fitted.score(test))
    ours = Entry(partial(train, frame, EM), partial(_log_loss, test))
    return Race(ours, {"GaussianMixture": peer}, "log loss")


def _k_means_training(shape: Shape) -> Race:
    frame, test = shape.make(shape.count, 0), shape.make(20_000, 1)
    return _by_inertia(frame, test, _K_MEANS, "KMeans", _k_means)


def _by_inertia(frame: pd.DataFrame, test: pd.DataFrame, using: str, name: str, fit: Any) -> Race:
    peer = Entry(partial(fit, frame), lambda fitted: _inertia(test, fitted.predict(test)))
    ours = Entry(partial(train, frame, using), lambda db: _inertia(test, _clusters(db, test)))
    return Race(ours, {name: peer}, "inertia")


def _placing(using: str, peer_name: str, fit: Any, shape: Shape) -> Race:
    frame, test = shape.make(min(shape.count, 50_000), 0), shape.make(shape.count, 1)
    db, peer, quality = train(frame, using), fit(frame), partial(_inertia, test)
    ours = Entry(partial(_clusters, db, test), quality)
    peers = {peer_name: Entry(partial(peer.predict, test), quality)}
    return Race(ours, peers, "inertia", given=[test])


def _mixed(count: int, seed: int) -> pd.DataFrame:
    """Half of the columns are cut into four states, and half of all values are missing."""
    frame = blobs(count, seed)
    for name in frame.columns[:5]:
        frame[name] = pd.cut(frame[name], [-np.inf, -2, 0, 2, np.inf], labels=list("abcd"))
    return frame.mask(np.random.default_rng([seed, 1]).random(frame.shape) < 0.5)


def _coded(frame: pd.DataFrame) -> pd.DataFrame:
    codes = {name: frame[name].cat.codes.where(frame[name].notna()) for name in frame.columns[:5]}
    return frame.assign(**codes)


def _step_mix(frame: pd.DataFrame) -> Any:
    from sklearn.exceptions import ConvergenceWarning
    from stepmix.stepmix import StepMix

    parts = {
        "states": {"model": "categorical_nan", "n_columns": 5},
        "numbers": {"model": "gaussian_diag_nan", "n_columns": 5},
    }
    mixture = StepMix(_CLUSTERS, measurement=parts, max_iter=20, random_state=0, progress_bar=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return mixture.fit(_coded(frame))


@job("Clustering: EM on 50,000 mixed cases, half missing")
def _mixed_training() -> Race:
    frame, test = _mixed(50_000, 0), _mixed(20_000, 1)
    inertia = partial(_inertia, blobs(len(test), 1))
    peer = Entry(partial(_step_mix, frame), lambda fitted: inertia(fitted.predict(_coded(test))))
    ours = Entry(partial(train, frame, EM), lambda db: inertia(_clusters(db, test)))
    return Race(ours, {"StepMix": peer}, "inertia")


@job("Clustering: place 200,000 mixed cases by EM, half missing")
def _mixed_placing() -> Race:
    frame, test = _mixed(10_000, 0), _mixed(200_000, 1)
    db, fitted, inertia = train(frame, EM), _step_mix(frame), partial(_inertia, blobs(len(test), 1))
    peer = Entry(lambda: fitted.predict(_coded(test)), inertia)
    return Race(Entry(partial(_clusters, db, test), inertia), {"StepMix": peer}, "inertia")


@job("Clustering: singleton")
def _singleton() -> Race:
    from sklearn.mixture import GaussianMixture

    frame, test = blobs(20_000), blobs(CALLS, 1)
    mixture = GaussianMixture(_CLUSTERS, covariance_type="diag", random_state=0)
    pipeline, cases = from_dicts(mixture, frame), test.to_dict("records")
    inertia = partial(_inertia, test)
    ours = Entry(partial(with_parameters, train(frame, EM), "Cluster()", cases), inertia)
    peer = Entry(lambda: [pipeline.predict([case])[0] for case in cases], inertia)
    return Race(ours, {"scikit-learn pipeline": peer}, "inertia", CALLS)


_SHAPES = [
    *(Shape(count, blobs) for count in (1000, 100_000, 10**6)),
    Shape(10**6, partial(blobs, spread=_OVERLAPPING), "clusters overlapping"),
    Shape(20_000, partial(blobs, spread=0.2, width=500), "500 attributes"),
]
for _shape in _SHAPES:
    _races = {
        f"EM on {_shape}": _em_training,
        f"K-means on {_shape}": _k_means_training,
    }
    if "overlapping" not in _shape.oddity:
        _races[f"place {_shape} by EM"] = partial(
            _placing, EM, "GaussianMixture", _gaussian_mixture
        )
        _races[f"place {_shape} by K-means"] = partial(_placing, _K_MEANS, "KMeans", _k_means)
    for _name, _race in _races.items():
        job(f"Clustering: {_name}")(partial(_race, _shape))


@job("Clustering: ten-fold cross-validation of 1,000 cases of 22 mixed columns")
def _cross_validation() -> Reading:
    db = trained(mixed_cases(1000), "Microsoft_Clustering", target=None)
    call = "CALL SystemGetClusterCrossValidationResults(M_Structure, 10, 0)"
    return Reading(best_time(Entry(lambda: db.execute(call).fetchall())).seconds, 1, " s")
