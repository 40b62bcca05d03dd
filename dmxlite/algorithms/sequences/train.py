"""Training: the search of Microsoft_Clustering, with a chain as one more factor."""

import numpy as np

from dmxlite.algorithms.clustering import train as clustering
from dmxlite.algorithms.clustering.declaration import ClusteringParameters
from dmxlite.algorithms.clustering.histograms import Histograms
from dmxlite.algorithms.clustering.mixture import Mixture
from dmxlite.algorithms.clustering.model import Clustering
from dmxlite.algorithms.clustering.search import find_clusters, stream
from dmxlite.algorithms.sequences.chains import Chains, count_transitions
from dmxlite.algorithms.sequences.declaration import SequenceParameters
from dmxlite.algorithms.sequences.model import SequenceClustering
from dmxlite.cases.attributes import SequenceField
from dmxlite.cases.blocks import Cases
from dmxlite.errors import DataError, bracket
from dmxlite.limits import MOST_SEQUENCE_STATES
from dmxlite.runtime.monitor import Monitor

_PLAIN_EM = 2
_CANDIDATES = 4


def train(cases: Cases, parameters: SequenceParameters, monitor: Monitor) -> Clustering:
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
    _require_room(attributes.sequence)
    chains = Chains(np.asarray(sum(cases.map(count_transitions, monitor, "counting steps"))))
    inputs = np.flatnonzero(attributes.is_input)
    profiled = np.flatnonzero(attributes.is_input | attributes.is_target)
    # Histograms of nothing take no room in the sums, but would take time in every round.
    histograms = (Histograms(attributes, inputs),) if len(inputs) else ()
    mixture, blurred = (Mixture((*histograms, each), False) for each in (chains, chains.blurred))
    settings = clustering.settings_of(plain)
    everything = stream(cases, settings, monitor)
    sums = find_clusters(mixture, everything, settings, blurred)
    counter = Mixture((Histograms(attributes, profiled), chains), is_hard=False)
    census, score = clustering.take_census(mixture, sums, counter, everything)
    order = np.argsort(-census[0], kind="stable")
    census, transitions = np.split(census.take(order, axis=1), [-chains.size])
    return SequenceClustering(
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


def _require_room(sequence: SequenceField) -> None:
    """A chain grows with the square of its states."""
    if (count := sequence.field.coding.state_count - 1) > MOST_SEQUENCE_STATES:
        raise DataError(
            f"{bracket(sequence.field.name)} has {count:,} states, "
            f"and a sequence can have {MOST_SEQUENCE_STATES}",
            hint="lower MAXIMUM_SEQUENCE_STATES, or group the states in the source query",
        )
