"""Searches for clusters: first in trials on a few cases, and then by finishing the winner on more.

Rounds only ever reach the nearest optimum. So several candidates start from different points. The
best is then given spare clusters and pruned back, which moves some to where they are needed.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from dmxlite.algorithms.clustering.mixture import Mixture, best_of, share_by_likelihood
from dmxlite.algorithms.clustering.rounds import (
    MOST_ROUNDS,
    Round,
    RoundRunner,
    StreamedCases,
    TrialCases,
    chunk_size,
    draw_trial_cases,
)
from dmxlite.algorithms.clustering.seeding import Seeder
from dmxlite.cases.blocks import Block, Cases
from dmxlite.common.arrays import Floats
from dmxlite.errors import DataError
from dmxlite.limits import MOST_CLUSTER_FIGURES, MOST_CLUSTERS
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map

STAGE = "finding clusters"
_FIRST_ROUNDS = 5
_JUDGING_ROUNDS = 20
_CANDIDATES_PER_PRUNING = 5
_MOST_SPARES = 25
_RESEEDINGS = 3
# Choosing the count stops once this many in a row have done no better.
_PATIENCE = 3
_TRIAL_CASES = 8192
# Wide cases are tried on fewer.
_TRIAL_CELLS, _LEAST_TRIAL_CASES = 2**20, 2048
_TRIAL_CASES_PER_CLUSTER = 50
# Candidates only have to be ranked, which takes fewer cases than improving the best does.
_CANDIDATE_THINNING = 4
# Splitting and pruning that ends this near its start has found the same clusters again.
_SAME_SCORE = 1e-6
_MOST_CHOSEN_CLUSTERS = 20
# One round adjusts the clusters to all the cases, and the next finds their supports.
_ADJUSTING_ROUNDS = 2


@dataclass(frozen=True, kw_only=True)
class SearchSettings:
    """What the search needs of an algorithm's parameters, under the same names."""

    cluster_count: int
    minimum_support: float
    cluster_seed: int
    modelling_cardinality: int
    stopping_tolerance: float
    sample_size: int


def find_clusters(
    mixture: Mixture,
    all_cases: StreamedCases,
    settings: SearchSettings,
    blurred: Mixture | None = None,
) -> Floats:
    """Find the clusters, and return their sums in no particular order.

    `blurred` has the same factors, smoothed more, for trials whose cases each stand for several.
    """
    cases, monitor = all_cases.cases, all_cases.monitor
    most = _most_clusters(settings, len(cases))
    check_cluster_count(mixture, most)
    sample = all_cases.first(settings.sample_size or len(cases))
    left_out = len(cases) - len(sample.cases)
    text = "left out of the search for clusters, past SAMPLE_SIZE; they only adjust the result"
    monitor.count(left_out, "case", text, loss=None)

    affordable = max(_LEAST_TRIAL_CASES, _TRIAL_CELLS // max(1, cases.attributes.dense_count))
    size = max(min(_TRIAL_CASES, affordable), _TRIAL_CASES_PER_CLUSTER * most)
    trial_cases = draw_trial_cases(
        mixture, sample, size, len(cases), np.random.default_rng(settings.cluster_seed)
    )
    rounds = RoundRunner(
        mixture, trial_cases, settings.stopping_tolerance, settings.minimum_support
    )
    trials = Trials(trial_cases, rounds, settings.modelling_cardinality, settings.cluster_seed)
    if len(trial_cases.block) < len(cases):
        trials = replace(trials, blurred=blurred, candidate_cases=size // _CANDIDATE_THINNING)
    best = trials.best_with(most) if settings.cluster_count else trials.best_up_to(most)
    if left_out and len(trial_cases.block) < len(sample.cases):
        best = replace(rounds, sample=sample).converge(best.tallied)
    if len(trial_cases.block) < len(cases):
        rounds = replace(rounds, sample=all_cases)
        most_rounds = _ADJUSTING_ROUNDS if left_out else MOST_ROUNDS
        best = rounds.without_small(rounds.converge(best.tallied, most_rounds), most_rounds)

    text = "fewer than CLUSTER_COUNT: any more would be empty or under MINIMUM_SUPPORT"
    monitor.count(max(0, settings.cluster_count - len(best.supports)), "cluster", text, loss=None)
    return best.sums


def stream_cases(cases: Cases, settings: SearchSettings, monitor: Monitor) -> StreamedCases:
    """Cut the cases into chunks, which the search and the census both use."""
    return StreamedCases(cases, chunk_size(_most_clusters(settings, len(cases))), monitor, STAGE)


def check_cluster_count(mixture: Mixture, cluster_count: int) -> None:
    """Raise DataError if the mixture cannot have this many clusters within its limits."""
    if cluster_count > (most_allowed := min(MOST_CLUSTERS, MOST_CLUSTER_FIGURES // mixture.size)):
        raise DataError(
            f"{cluster_count:,} clusters are too many: this model has room for {most_allowed:,}",
            hint="lower CLUSTER_COUNT, or model fewer attributes and states",
        )


def _most_clusters(settings: SearchSettings, case_count: int) -> int:
    most = settings.cluster_count or _MOST_CHOSEN_CLUSTERS
    return max(1, min(most, int(case_count / max(1, settings.minimum_support))))


@dataclass(frozen=True, eq=False)
class Trials:
    """Tries candidate models on the trial cases, to find which clusters are worth finishing."""

    trial_cases: TrialCases
    rounds: RoundRunner  # Over `trial_cases`.
    candidate_count: int
    seed: int
    blurred: Mixture | None = None
    candidate_cases: int | None = None  # If the candidates run on only some of the trial cases.

    @property
    def mixture(self) -> Mixture:
        return self.rounds.mixture

    def best_with(self, count: int) -> Round:
        """Return the best model of `count` clusters, or of fewer if some would be too small."""
        if count == 1:
            return self.rounds.run(self.rounds.run(self.mixture.empty(1)).tallied)
        random = np.random.default_rng([self.seed, count])
        rounds = self.rounds
        if self.blurred:  # It starves clusters, which must stay to be started afresh at the end.
            rounds = replace(rounds, mixture=self.blurred, minimum_support=0)
        best = replace(self, rounds=rounds)._explored(count, random)
        return self._settled(best.tallied, MOST_ROUNDS, random)

    def best_up_to(self, most: int) -> Round:
        """Try ever more clusters, and return the model that has the best BIC."""
        best = self.best_with(1)
        best_bic, best_count = self._bic(best), 1
        for count in range(2, most + 1):
            if count > best_count + _PATIENCE:
                break
            found = self.best_with(count)
            if (bic := self._bic(found)) > best_bic:
                best, best_bic, best_count = found, bic, count
        return best

    def _explored(self, count: int, random: np.random.Generator) -> Round:
        """Take the best candidate, and try to improve it by splitting and pruning its clusters."""
        size = self.candidate_cases or len(self.trial_cases.block)
        few = self.trial_cases.first(max(size, _TRIAL_CASES_PER_CLUSTER * count))
        on_few = replace(self, trial_cases=few, rounds=replace(self.rounds, sample=few))
        best = self.rounds.converge(on_few._best_candidate(count).tallied, _JUDGING_ROUNDS)
        for _ in range(round(self.candidate_count / _CANDIDATES_PER_PRUNING)):
            other = self._grown_and_pruned(best, random)
            has_come_back = math.isclose(other.score, best.score, rel_tol=_SAME_SCORE)
            if other.score > best.score and not self.rounds.small(other).any():
                best = other
            if has_come_back:
                break
        return best

    def _best_candidate(self, count: int) -> Round:
        def candidate(number: int) -> Round:
            random = np.random.default_rng([self.seed, count, number + 1])
            sums = Seeder(self.mixture, random).clusters(self.trial_cases, count)
            return self._settled(sums, _FIRST_ROUNDS, random)

        def reported(done: int, found: Round) -> Round:
            self.trial_cases.monitor.progress(STAGE, (done + 1) / self.candidate_count)
            return found

        numbers = range(self.candidate_count)
        candidates = map(reported, numbers, ordered_map(candidate, numbers))
        return max(candidates, key=lambda found: found.score)

    def _settled(self, sums: Floats, most_rounds: int, random: np.random.Generator) -> Round:
        """Converge, replacing small clusters by halves of large ones, or failing that dropping
        them.
        """
        found = self.rounds.converge(sums, most_rounds)
        seeder = Seeder(self.mixture, random, favours_far=False)
        for attempt in range(_RESEEDINGS):
            by_size = np.argsort(-found.supports, kind="stable")
            is_small = self.rounds.small(found)[by_size]
            small, large = by_size[is_small], by_size[~is_small]
            if not (count := min(len(small), len(large))):
                break
            # Each attempt splits others, as the same far cases would draw the same half away.
            split = np.roll(large, -attempt)[:count]
            kept = np.delete(found.tallied, [*split, *small[:count]], axis=1)
            halves = seeder.halves(self.trial_cases, found.sums, split)
            found = self.rounds.converge(np.hstack([kept, halves]), most_rounds)
        return self.rounds.without_small(found, most_rounds)

    def _grown_and_pruned(self, found: Round, random: np.random.Generator) -> Round:
        """Split each cluster, or a draw that favours large ones, then drop the least useful."""
        count = len(found.supports)
        turns = random.exponential(size=count) / (found.supports + 1)
        split = np.argsort(turns)[:_MOST_SPARES]
        halves = Seeder(self.mixture, random).halves(self.trial_cases, found.sums, split)
        sums = np.hstack([np.delete(found.tallied, split, axis=1), halves])
        sums = self.rounds.converge(sums, _FIRST_ROUNDS).tallied
        while sums.shape[1] > count:
            pruned = np.delete(sums, self._usefulness(sums).argmin(), axis=1)
            sums = self.rounds.run(pruned).tallied
        return self.rounds.converge(sums, _JUDGING_ROUNDS)

    def _usefulness(self, sums: Floats) -> Floats:
        """Return how far the score would fall without each cluster."""
        mixture, scorer = self.mixture, self.mixture.scorer(sums)

        def work(block: Block, weights: Floats | float) -> Floats:
            scores = scorer(block)
            memberships, with_all = mixture.share(scores.copy())
            # A case's best cluster may have all but a rounding error of it, so is scored apart.
            best = best_of(scores)[0], np.arange(len(block))
            scores[best], memberships[best] = -np.inf, 0
            losses = memberships if mixture.is_hard else -np.log1p(-memberships)
            losses[best] = with_all - mixture.share(scores)[1]
            losses *= weights
            return np.asarray(losses.sum(axis=1))

        usefulness, total = np.asarray(sum(self.trial_cases.map(work))), sums[0].sum()
        # Under EM the other clusters would inherit its weight.
        return (
            usefulness if mixture.is_hard else usefulness + total * np.log1p(-sums[0] / (total + 1))
        )

    def _bic(self, found: Round) -> float:
        """Return a model's BIC for the number of trial cases, since it was fitted only to those."""
        likelihood = self.mixture.likelihood(found.sums)

        def work(block: Block, weights: Floats | float) -> float:
            return float((share_by_likelihood(likelihood(block))[1] * weights).sum())

        size = len(self.trial_cases.block)
        total = sum(self.trial_cases.map(work)) * size / float(self.trial_cases.weights.sum())
        return self.mixture.bic(len(found.supports), total, size)
