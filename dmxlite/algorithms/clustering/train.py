"""Trains a clustering model."""

import numpy as np

from dmxlite.algorithms.clustering.declaration import ClusteringParameters
from dmxlite.algorithms.clustering.histograms import Histograms
from dmxlite.algorithms.clustering.mixture import Mixture, share_by_likelihood
from dmxlite.algorithms.clustering.model import ClusteringModel
from dmxlite.algorithms.clustering.rounds import StreamedCases
from dmxlite.algorithms.clustering.search import (
    SearchSettings,
    check_cluster_count,
    find_clusters,
    stream_cases,
)
from dmxlite.algorithms.selection import select_attributes
from dmxlite.cases.blocks import Block, Cases
from dmxlite.cases.weights import weighed
from dmxlite.common.arrays import Floats
from dmxlite.runtime.monitor import Monitor


def train(cases: Cases, parameters: ClusteringParameters, monitor: Monitor) -> ClusteringModel:
    """Find the clusters, and then take a census of their inputs and targets."""
    selected = select_attributes(cases, parameters, monitor)
    profiled = np.union1d(selected.inputs, selected.targets)
    inputs = Histograms(cases.attributes, selected.inputs, bool(parameters.normalization))
    mixture = Mixture((inputs,), parameters.is_k_means)
    settings = settings_of(parameters)
    all_cases = stream_cases(cases, settings, monitor)
    sums = find_clusters(mixture, all_cases, settings)
    counter = Mixture((Histograms(cases.attributes, profiled),), mixture.is_hard)
    census, score = take_census(mixture, sums, counter, all_cases)
    order = np.argsort(-census[0], kind="stable")
    return ClusteringModel(
        attributes=cases.attributes,
        inputs=selected.inputs,
        is_k_means=mixture.is_hard,
        normalized=inputs.normalized,
        sums=sums.take(order, axis=1),
        profiled=profiled,
        census=census.take(order, axis=1),
        score=score,
    )


def settings_of(parameters: ClusteringParameters) -> SearchSettings:
    """Return the search's settings. The plain methods ignore SAMPLE_SIZE."""
    return SearchSettings(
        cluster_count=parameters.cluster_count,
        minimum_support=parameters.minimum_support,
        cluster_seed=parameters.cluster_seed,
        modelling_cardinality=parameters.modelling_cardinality,
        stopping_tolerance=parameters.stopping_tolerance,
        sample_size=parameters.sample_size if parameters.is_scalable else 0,
    )


def take_census(
    mixture: Mixture, sums: Floats, counter: Mixture, all_cases: StreamedCases
) -> tuple[Floats, float]:
    """Place every case in the clusters, and return the sums of `counter` and the model's BIC.

    `counter` may cover attributes that did not shape the clusters, such as PREDICT_ONLY targets.
    """
    cluster_count = sums.shape[1]
    check_cluster_count(counter, cluster_count)
    likelihood, nearness = mixture.likelihood(sums), mixture.nearness(sums)

    def work(block: Block) -> tuple[float, Floats]:
        memberships, scores = share_by_likelihood(likelihood(block))
        if mixture.is_hard:
            memberships = mixture.share(nearness(block))[0]
        shares = weighed(memberships, block.weights)
        return float(weighed(scores, block.weights).sum()), counter.tally(block, shares)

    total, census = 0.0, counter.empty(cluster_count)
    for score, tallied in all_cases.blocks.map(work, all_cases.monitor, "describing clusters"):
        total += score
        census += tallied
    return census, mixture.bic(cluster_count, total, len(all_cases.cases))
