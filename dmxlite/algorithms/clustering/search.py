"""The search for clusters: hold trials on a few cases, then finish the winner on more."""

from dataclasses import dataclass, replace

import numpy as np

from dmxlite.algorithms.clustering.mixture import Mixture
from dmxlite.algorithms.clustering.rounds import MOST_ROUNDS, Rounds
from dmxlite.algorithms.clustering.samples import StreamedCases, chunk_size, hold
from dmxlite.algorithms.clustering.trials import STAGE, Trials
from dmxlite.cases.arrays import Floats
from dmxlite.cases.blocks import Cases
from dmxlite.errors import DataError
from dmxlite.limits import MOST_CLUSTER_FIGURES, MOST_CLUSTERS
from dmxlite.runtime.monitor import Monitor

_TRIAL_CASES = 8192
# Wide cases are tried on fewer.
_TRIAL_CELLS, _LEAST_TRIAL_CASES = 2**20, 2048
_TRIAL_CASES_PER_CLUSTER = 50
_MOST_CHOSEN_CLUSTERS = 20
# One round adjusts the clusters to all the cases, and the next finds their supports.
_ADJUSTING_ROUNDS = 2


@dataclass(frozen=True, kw_only=True)
class SearchSettings:
    """The parameters of the same names."""

    cluster_count: int
    minimum_support: float
    cluster_seed: int
    modelling_cardinality: int
    stopping_tolerance: float
    sample_size: int


def stream(cases: Cases, settings: SearchSettings, monitor: Monitor) -> StreamedCases:
    """The cases, in chunks for the search and the census to share."""
    return StreamedCases(cases, chunk_size(_most_clusters(settings, len(cases))), monitor, STAGE)


def _most_clusters(settings: SearchSettings, case_count: int) -> int:
    most = settings.cluster_count or _MOST_CHOSEN_CLUSTERS
    return max(1, min(most, int(case_count / max(1, settings.minimum_support))))


def find_clusters(
    mixture: Mixture,
    everything: StreamedCases,
    settings: SearchSettings,
    blurred: Mixture | None = None,
) -> Floats:
    """The clusters' sums, in no particular order.

    `blurred` has the same factors, smoothed more, for trials whose cases each stand for several.
    """
    cases, monitor = everything.cases, everything.monitor
    most = _most_clusters(settings, len(cases))
    require_room(mixture, most)
    sample = everything.first(settings.sample_size or len(cases))
    left_out = len(cases) - len(sample.cases)
    text = "left out of the search for clusters, past SAMPLE_SIZE; they only adjust the result"
    monitor.count(left_out, "case", text)

    affordable = max(_LEAST_TRIAL_CASES, _TRIAL_CELLS // max(1, cases.attributes.dense_count))
    size = max(min(_TRIAL_CASES, affordable), _TRIAL_CASES_PER_CLUSTER * most)
    held = hold(mixture, sample, size, len(cases), np.random.default_rng(settings.cluster_seed))
    rounds = Rounds(mixture, held, settings.stopping_tolerance, settings.minimum_support)
    blurred = blurred if len(held.block) < len(cases) else None
    trials = Trials(held, rounds, settings.modelling_cardinality, settings.cluster_seed, blurred)
    best = trials.best_with(most) if settings.cluster_count else trials.best_up_to(most)
    if left_out and len(held.block) < len(sample.cases):
        best = replace(rounds, sample=sample).converge(best.tallied)
    if len(held.block) < len(cases):
        rounds = replace(rounds, sample=everything)
        most_rounds = _ADJUSTING_ROUNDS if left_out else MOST_ROUNDS
        best = rounds.without_small(rounds.converge(best.tallied, most_rounds), most_rounds)

    text = "fewer than CLUSTER_COUNT: any more would be empty or under MINIMUM_SUPPORT"
    monitor.count(max(0, settings.cluster_count - len(best.supports)), "cluster", text)
    return best.sums


def require_room(mixture: Mixture, cluster_count: int) -> None:
    if cluster_count > (room := min(MOST_CLUSTERS, MOST_CLUSTER_FIGURES // mixture.size)):
        raise DataError(
            f"{cluster_count:,} clusters are too many: this model has room for {room:,}",
            hint="lower CLUSTER_COUNT, or model fewer attributes and states",
        )
