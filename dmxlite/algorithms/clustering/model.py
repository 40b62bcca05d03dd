"""A trained clustering model, which says what clusters a case is in and predicts from them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dmxlite.algorithms.clustering.content import cluster_histograms, content_of
from dmxlite.algorithms.clustering.histograms import ClusterProfiles, Histograms, HistogramScorer
from dmxlite.algorithms.clustering.mixture import Mixture, Scorer, best_of, share_by_likelihood
from dmxlite.algorithms.clustering.rounds import split_cases
from dmxlite.algorithms.content import Content
from dmxlite.algorithms.deviations import Ageing, aged, ageings_of
from dmxlite.algorithms.model import Clusterer, Portable, Predictor
from dmxlite.algorithms.predictions import Prediction, smoothed_prediction
from dmxlite.algorithms.recommendations import ItemRequest, Presence
from dmxlite.algorithms.viewer_data import ClusterHistogram
from dmxlite.cases.attributes import fences_of
from dmxlite.cases.blocks import Block
from dmxlite.cases.validation import require, require_counts, require_rising, require_shape
from dmxlite.common.arrays import Floats, Indices

if TYPE_CHECKING:
    from dmxlite.algorithms.forms.scorings import Scoring

_SCORES_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False, kw_only=True)
class ClusteringModel(Clusterer, Predictor, Portable):
    """The clusters that training found, in order of falling support."""

    inputs: Indices
    is_k_means: bool
    normalized: bool
    sums: Floats  # Of the mixture, which places cases.
    profiled: Indices  # The inputs and the targets.
    census: Floats  # Their sums over the training cases, as the mixture places those.
    score: float

    @cached_property
    def mixture(self) -> Mixture:
        """The mixture that `sums` belongs to. Its first factor is the inputs' histograms."""
        inputs = Histograms(self.attributes, self.inputs, self.normalized)
        return Mixture((inputs,), self.is_k_means)

    @cached_property
    def cluster_ids(self) -> tuple[str, ...]:
        return tuple(f"{number:03}" for number in range(1, self.sums.shape[1] + 1))

    @property
    def assigns_wholly(self) -> bool:
        return self.is_k_means

    def memberships(self, block: Block) -> Floats:
        return self.mixture.share(self._scorer(block, block.supplied))[0].T

    def likeliest(self, block: Block) -> Indices:
        return self._by_parts(block, lambda part: best_of(self._scorer(part, part.supplied))[0])

    def log_likelihoods(self, block: Block) -> tuple[Floats, Floats]:
        def modelled(part: Block) -> Floats:
            return share_by_likelihood(self._likelihood(part, part.supplied))[1]

        return self._by_parts(block, modelled), self.mixture.log_marginal(block)

    def predict(self, block: Block, target: int) -> Prediction:
        attributes, profiles = self.attributes, self._profiles
        figures = profiles.figures(target)
        mixed = self._by_parts(block, lambda part: figures @ self._memberships_for(target, part))
        mean = variance = None
        if attributes.is_continuous[target]:
            mean, variance = profiles.mixed_moments(target, mixed)
            variance = aged(variance, block, self._ageings_of(target))
        return smoothed_prediction(
            mixed[: attributes.state_counts[target]].T,
            attributes.marginals.case_count,
            not_null=target < attributes.dense_count and attributes.dense[target].not_null,
            mean=mean,
            variance=variance,
            node_ids=partial(self._node_ids, block, target),
        )

    def inputs_read(self, target: int) -> Indices:
        return np.intersect1d(super().inputs_read(target), self.inputs)

    def inputs_used(self) -> Indices:
        """A wild value makes a case unlikely, even in an input that did not shape the clusters."""
        has_fences = self.attributes.each(lambda field: bool(fences_of(field.coding)), np.bool_)
        return np.union1d(self.inputs, np.flatnonzero(has_fences & self.attributes.is_input))

    def presence(self, block: Block, targets: Indices) -> Presence:
        """Predict many items as `predict` would, but score the cases only once."""
        state_count = int(self.attributes.state_counts[targets].max(initial=2))
        rows = self._profiles.histograms.layout.state_rows[targets, None] + np.arange(state_count)
        shares = self._profiles.estimates.shares[rows]
        posterior = np.empty((len(targets), len(block), state_count))
        for keys, memberships in self._memberships_for_items(targets, block):
            posterior[keys] = (shares[keys] @ memberships).transpose(0, 2, 1)
        case_count = self.attributes.marginals.case_count
        together = smoothed_prediction(posterior.reshape(-1, state_count), case_count)
        tables = together.probability, together.support
        return Presence(*(each.reshape(posterior.shape)[..., 1:].sum(axis=2) for each in tables))

    def items_held(self, request: ItemRequest) -> int:
        states = super().items_held(request) * request.field.coding.state_count
        return max(states, len(self.cluster_ids))

    def scorings(self) -> "list[Scoring]":
        from dmxlite.algorithms.clustering.export import scorings_of

        return scorings_of(
            self._scorer, self._predicting, self._profiles, self._ageings_of, self.is_k_means
        )

    def content(self) -> Content:
        return content_of(replace(self._profiles, is_smoothed=False), self.cluster_ids, self.score)

    def cluster_histograms(self) -> list[ClusterHistogram]:
        return cluster_histograms(replace(self._profiles, is_smoothed=False))

    def validate(self) -> None:
        attributes, cluster_count = self.attributes, self.sums.shape[1]
        require_rising(self.inputs, len(attributes))
        require_rising(self.profiled, len(attributes))
        require_shape((self.mixture.size, cluster_count), self.sums)
        require_shape((1 + self._profiles.histograms.size, cluster_count), self.census)
        require_counts((cluster_count,), self.sums[0], self.census[0])
        require(
            cluster_count and np.isin(np.flatnonzero(attributes.is_target), self.profiled).all()
        )

    def _ageings_of(self, target: int) -> list[Ageing]:
        """List the dates that widen a continuous target's deviation. Each target's are kept."""
        if target not in self._ageings:
            self._ageings[target] = ageings_of(self.attributes, target, self.inputs_read(target))
        return self._ageings[target]

    @cached_property
    def _ageings(self) -> dict[int, list[Ageing]]:
        """Filled as targets are asked about, since a nested table may have thousands."""
        return {}

    def _by_parts(self, block: Block, work: Callable[[Block], NDArray[Any]]) -> NDArray[Any]:
        """Run `work` on parts of a block, and join the results along their last axis.

        The scores of many clusters for a whole block would take too much memory.
        """
        parts = [*map(work, split_cases(block, _SCORES_AT_ONCE // len(self.cluster_ids)))]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)

    def _node_ids(self, block: Block, target: int) -> pa.Array:
        best = self._by_parts(block, lambda part: best_of(self._memberships_for(target, part))[0])
        return pa.array(self.cluster_ids).take(best)

    def _memberships_for(self, target: int, block: Block) -> Floats:
        """Return the memberships that predict a target, from the inputs that it may read."""
        evidence = block.supplied & self.attributes.inputs_for(target)
        return self._mix(self._predicting(block, evidence))

    def _memberships_for_items(
        self, targets: Indices, block: Block
    ) -> Iterator[tuple[Indices, Floats]]:
        """Yield positions in `targets`, with their memberships as [target, cluster, case].

        Each target's memberships ignore its own nested row.
        """
        scores, groups = self._predicting(block, block.supplied), self.attributes.groups[targets]
        counted = self.attributes.groups[self.inputs[block.supplied[self.inputs]]]
        is_counted, by_group = np.isin(groups, counted), np.argsort(groups)
        yield np.flatnonzero(~is_counted), self._mix(scores.copy())[None]
        term, remaining = (
            cast(HistogramScorer, self._predicting.terms[0]),
            by_group[is_counted[by_group]],
        )
        step = max(1, _SCORES_AT_ONCE // scores.size)
        for start in range(0, len(remaining), step):
            keys = remaining[start : start + step]
            without = scores[:, :, None] - term.of_rows(block, groups[keys])
            memberships = self._mix(without.reshape(len(scores), -1))
            yield keys, memberships.reshape(without.shape).transpose(2, 0, 1)

    def _mix(self, scores: Floats) -> Floats:
        """Turn scores into memberships.

        Where K-means finds all clusters tied, use their weights.
        """
        if not self.is_k_means:
            return self.mixture.share(scores)[0]
        undecided = scores.min(axis=0) == scores.max(axis=0)
        memberships = self.mixture.share(scores)[0]
        memberships[:, undecided] = self._profiles.weights[:, None]
        return memberships

    @cached_property
    def _scorer(self) -> Scorer:
        return self.mixture.scorer(self.sums)

    @cached_property
    def _predicting(self) -> Scorer:
        """Scores clusters for a target, with each number held within its training range.

        Beyond it the widest cluster would take every case, whatever the other inputs said.
        """
        first, *others = self._scorer.terms
        term = cast(HistogramScorer, first)
        clamped = replace(term, histograms=replace(term.histograms, is_clamped=True))
        return replace(self._scorer, terms=(clamped, *others))

    @cached_property
    def _likelihood(self) -> Scorer:
        return self.mixture.likelihood(self.sums)

    @cached_property
    def _profiles(self) -> ClusterProfiles:
        return ClusterProfiles(
            Histograms(self.attributes, self.profiled), self.census, is_smoothed=True
        )
