"""Trains a sequence clustering model, by clustering's search with one more factor."""

import numpy as np

from dmxlite.algorithms.clustering import train as clustering
from dmxlite.algorithms.clustering.declaration import ClusteringParameters
from dmxlite.algorithms.clustering.histograms import Histograms
from dmxlite.algorithms.clustering.mixture import Mixture
from dmxlite.algorithms.clustering.model import ClusteringModel
from dmxlite.algorithms.clustering.search import find_clusters, stream_cases
from dmxlite.algorithms.sequences.chains import Chains, count_transitions
from dmxlite.algorithms.sequences.declaration import SequenceParameters
from dmxlite.algorithms.sequences.model import SequenceModel
from dmxlite.cases.attributes import SequenceField
from dmxlite.cases.blocks import Cases
from dmxlite.errors import DataError, bracket
from dmxlite.limits import MOST_SEQUENCE_STATES
from dmxlite.runtime.monitor import Monitor

_PLAIN_EM = 2
_CANDIDATES = 4


def train(cases: Cases, parameters: SequenceParameters, monitor: Monitor) -> ClusteringModel:
    """Find the clusters and their chains. With no sequence, this is plain clustering."""
    plain = ClusteringParameters(
        clustering_method=_PLAIN_EM,
        cluster_count=parameters.cluster_count,
        cluster_seed=parameters.cluster_seed,
        minimum_support=parameters.minimum_support,
        modelling_cardinality=_CANDIDATES,
        maximum_input_attributes=0,
    )
    attributes = cases.attributes
    if attributes.sequence is None:
        return clustering.train(cases, plain, monitor)
    _check_state_count(attributes.sequence)
    chains = Chains(np.asarray(sum(cases.map(count_transitions, monitor, "counting steps"))))
    inputs = np.flatnonzero(attributes.is_input)
    profiled = np.flatnonzero(attributes.is_input | attributes.is_target)
    # Histograms of nothing take no room in the sums, but would take time in every round.
    histograms = (Histograms(attributes, inputs),) if len(inputs) else ()
    mixture, blurred = (
        Mixture((*histograms, factor), False) for factor in (chains, chains.blurred)
    )
    settings = clustering.settings_of(plain)
    all_cases = stream_cases(cases, settings, monitor)
    sums = find_clusters(mixture, all_cases, settings, blurred)
    counter = Mixture((Histograms(attributes, profiled), chains), is_hard=False)
    census, score = clustering.take_census(mixture, sums, counter, all_cases)
    order = np.argsort(-census[0], kind="stable")
    census, transitions = np.split(census.take(order, axis=1), [-chains.size])
    return SequenceModel(
        attributes=attributes,
        inputs=inputs,
        is_k_means=False,
        normalized=True,
        sums=sums.take(order, axis=1),
        profiled=profiled,
        census=census,
        score=score,
        overall=chains.counts,
        transitions=chains.square(transitions),
    )


def _check_state_count(sequence: SequenceField) -> None:
    """Raise DataError if the sequence has too many states. A chain grows with their square."""
    if (count := sequence.field.coding.state_count - 1) > MOST_SEQUENCE_STATES:
        raise DataError(
            f"{bracket(sequence.field.name)} has {count:,} states, "
            f"and a sequence can have {MOST_SEQUENCE_STATES}",
            hint="lower MAXIMUM_SEQUENCE_STATES, or group the states in the source query",
        )
