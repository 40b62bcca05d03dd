"""A trained sequence clustering model: a clustering model that also says what comes next."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from dmxlite.algorithms.clustering.histograms import Histograms
from dmxlite.algorithms.clustering.mixture import Mixture, Scorer
from dmxlite.algorithms.clustering.model import ClusteringModel
from dmxlite.algorithms.content import Content
from dmxlite.algorithms.model import Continuation, Sequencer
from dmxlite.algorithms.sequences.chains import Chains, ChainScorer, observed_chances
from dmxlite.algorithms.sequences.content import NodeNumbering, content_of, visits_histogram
from dmxlite.algorithms.sequences.kernels import follow_likeliest
from dmxlite.algorithms.sequences.sample_cases import draw_cases
from dmxlite.algorithms.viewer_data import ClusterHistogram
from dmxlite.cases.blocks import Block
from dmxlite.cases.validation import require, require_counts
from dmxlite.common.arrays import Floats, Indices, Mask
from dmxlite.runtime.monitor import Monitor


@dataclass(frozen=True, eq=False, kw_only=True)
class SequenceModel(ClusteringModel, Sequencer):
    """Clusters that each have a Markov chain, besides their histograms."""

    overall: Floats  # [from, to]: the steps of the training cases.
    transitions: Floats  # [from, to, cluster]: the same, as the mixture places those cases.

    @cached_property
    def mixture(self) -> Mixture:
        return Mixture((Histograms(self.attributes, self.inputs), Chains(self.overall)), False)

    @cached_property
    def cluster_ids(self) -> tuple[str, ...]:
        return self._numbering.cluster_ids

    def continuation(self, block: Block, step_count: int) -> Continuation:
        last = np.zeros(len(block), dtype=np.int32)
        if block.sequences:
            offsets, given = block.sequences
            has_steps = offsets[1:] > offsets[:-1]
            last[has_steps] = given[offsets[1:][has_steps] - 1]
        memberships = self.mixture.share(self._beginnings(block, block.supplied))[0]
        states = np.empty((len(block), step_count), dtype=np.int32)
        probabilities = np.empty((*states.shape, len(self.overall)))
        follow_likeliest(last, memberships, self._chances, self._dead_ends, states, probabilities)
        return Continuation(states, probabilities)

    def sample_cases(self, monitor: Monitor) -> tuple[Block, Indices]:
        return draw_cases(replace(self._profiles, is_smoothed=False), self.transitions, monitor)

    def clusters_of(self, node_id: str) -> Mask:
        return self._numbering.clusters_of(node_id)

    def in_node(self, block: Block, node_id: str) -> Mask:
        return np.asarray(self.clusters_of(node_id)[self.likeliest(block)])

    def content(self) -> Content:
        profiles = replace(self._profiles, is_smoothed=False)
        return content_of(profiles, self.transitions, self.overall, self.score)

    def cluster_histograms(self) -> list[ClusterHistogram]:
        assert self.attributes.sequence is not None
        counts = np.dstack([self.transitions, self.overall])
        return [visits_histogram(self.attributes.sequence, counts), *super().cluster_histograms()]

    def step_chances(self) -> Floats:
        return observed_chances(np.dstack([self.overall, self.transitions])).transpose(2, 0, 1)

    def validate(self) -> None:
        sequence = self.attributes.sequence
        size = sequence.coding.state_count if sequence else 0
        require(size)
        require_counts((size, size), self.overall)
        super().validate()
        require_counts((size, size, self.sums.shape[1]), self.transitions)

    @cached_property
    def _numbering(self) -> NodeNumbering:
        return NodeNumbering(*self.transitions.shape[1:])

    @cached_property
    def _beginnings(self) -> Scorer:
        """The scorer that reads a sequence as unfinished, so its last step is not to the end."""
        histograms, chains = self._scorer.terms
        unfinished = replace(cast(ChainScorer, chains), with_end=False)
        return replace(self._scorer, terms=(histograms, unfinished))

    @cached_property
    def _chances(self) -> Floats:
        return Chains(self.overall).chances(self.sums[self.mixture.rows[-1]])

    @cached_property
    def _dead_ends(self) -> Mask:
        """The states that only the end has ever followed."""
        return np.asarray(~self.overall[:, 1:].any(axis=1))
