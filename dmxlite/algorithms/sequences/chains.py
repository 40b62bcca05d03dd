"""Synthetic cases, drawn from the clusters' histograms and chains.

The factor for a sequence: in a cluster, each state depends on the one before it alone.

State 0 is no state. A step from it starts a sequence, and a step to it ends one.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dmxlite.algorithms.clustering.histograms import ClusterProfiles
from dmxlite.algorithms.sequences import kernels
from dmxlite.cases.attributes import Numbers
from dmxlite.cases.blocks import Block, Sequences
from dmxlite.common.arrays import Codes, Floats, Indices, Mask, offsets_of
from dmxlite.runtime.monitor import Monitor

_BLUR = 0.007
_CASES = 1000
_MOST_STEPS = 1000


@dataclass(frozen=True, eq=False)
class Chains:
    counts: Floats  # [from, to], over the training cases.
    blur: float = 0.0  # The share of those counts that smooths each cluster's own.

    @property
    def size(self) -> int:
        return self.counts.size

    @property
    def parameter_count(self) -> int:
        return int(np.count_nonzero(self.counts)) - len(self.counts)

    @property
    def blurred(self) -> "Chains":
        """Smoothed more. A sharp chain holds on to the cases that it happened to start with."""
        return Chains(self.counts, _BLUR)

    def tally(self, block: Block, memberships: Floats, tallies: Floats) -> None:
        assert block.sequences is not None
        kernels.tally_steps(*block.sequences, memberships, self.square(tallies))

    def likelihood(self, supports: Floats, tallies: Floats) -> "ChainTerm":
        return ChainTerm(kernels.in_lanes(self._log_chances(tallies)))

    def nearness(self, supports: Floats, tallies: Floats) -> "ChainTerm":
        """The share of a sequence's steps, and of its states, that a cluster's cases lack.

        It is per step, or the longest sequences would be the farthest from everything.
        """
        counts = np.where(supports > 0, self.square(tallies), self.counts[:, :, None])
        per_case = counts / counts[0].sum(axis=0)
        known = np.minimum(per_case, 1) + np.minimum(per_case.sum(axis=0), 1)
        return ChainTerm(kernels.in_lanes(known - 2), averaged=True)

    def marginal(self) -> "ChainTerm":
        """A whole sequence's mean and variance are scored by its first step."""
        table = np.zeros((*self.counts.shape, 4))
        logs = table[:, :, 0] = self._log_chances(np.zeros(self.size))[:, :, 0]
        mean = np.average(logs, weights=self.counts)
        variance = np.average((logs - mean) ** 2, weights=self.counts)
        steps = self.counts.sum() / self.counts[0].sum()
        # As for a sum of independent steps, whose number is geometric.
        table[0, :, 1:3] = steps * mean, steps * (variance + (steps - 1) * mean**2)
        return ChainTerm(kernels.in_lanes(table))

    def square(self, tallies: Floats) -> Floats:
        """A view as [from, to, cluster]."""
        return tallies.reshape(*self.counts.shape, -1)

    def chances(self, tallies: Floats) -> Floats:
        """[from, to, cluster]"""
        counts = self.square(tallies) + self._prior
        counts /= np.einsum("ftc->fc", counts)[:, None]
        return counts

    def _log_chances(self, tallies: Floats) -> Floats:
        logs = np.log(self.chances(tallies))
        logs[0, 0] *= self.counts[0, 0] > 0  # Being empty is no evidence if no training case was.
        return np.asarray(logs)

    @cached_property
    def _prior(self) -> Floats:
        """One step from each state, spread as in the overall chain; and the blur.

        That chain has an added step too, spread as all steps are, so that none is impossible.
        """
        counts = self.counts + self.counts.sum(axis=0) / self.counts.sum()
        overall = counts / counts.sum(axis=1, keepdims=True)
        return np.asarray(overall + self.blur * self.counts)[:, :, None]


@dataclass(frozen=True, eq=False)
class ChainTerm:
    table: Floats  # What each step scores, in lanes.
    averaged: bool = False
    with_end: bool = True  # False reads each sequence as a beginning.

    def add(self, block: Block, evidence: Mask | None, scores: Floats) -> None:
        if block.sequences:
            kernels.score_steps(*block.sequences, self.table, self.with_end, self.averaged, scores)


def count_transitions(block: Block) -> Floats:
    """[from, to]"""
    assert block.attributes.sequence is not None
    chains = Chains(np.zeros((block.attributes.sequence.field.coding.state_count,) * 2))
    chains.tally(block, np.ones((1, len(block))), chains.counts)
    return chains.counts


def observed_chances(counts: Floats) -> Floats:
    """Counts, [from, to, cluster], as shares of each row. A row without any leads to the end."""
    totals = counts.sum(axis=1, keepdims=True)
    chances = counts / np.where(totals > 0, totals, 1)
    chances[:, :1] += totals == 0
    return np.asarray(chances)


def draw_cases(
    profiles: ClusterProfiles, transitions: Floats, monitor: Monitor
) -> tuple[Block, Indices]:
    """Cases without other nested tables, and their clusters. They are the same on each call."""
    attributes, random = profiles.histograms.attributes, np.random.default_rng(0)
    sizes = np.ceil(profiles.weights * _CASES).astype(np.int64)
    clusters = np.repeat(np.arange(len(sizes)), sizes)
    codes = np.empty((len(attributes.discrete), len(clusters)), dtype=np.int32)
    numbers = np.empty((len(attributes.continuous), len(clusters)))
    for index, field in enumerate(attributes.dense):
        states = _draw(profiles.counts(index).T[clusters], random)
        if isinstance(coding := field.coding, Numbers):
            means, variances = profiles.moments(index)
            values = random.normal(means[clusters], np.sqrt(variances[clusters]))
            values = values.clip(coding.low, coding.high)
            numbers[index - len(codes)] = np.where(states, values, np.nan)
        else:
            codes[index] = states
    sequences = _walk(observed_chances(transitions), clusters, random, monitor)
    no_entries = np.zeros(len(clusters) + 1, dtype=np.int64), np.zeros(0, np.int32), np.zeros(0)
    supplied = np.arange(len(attributes)) < attributes.dense_count
    return Block(attributes, codes, numbers, *no_entries, supplied, sequences), clusters


def _walk(
    chances: Floats, clusters: Indices, random: np.random.Generator, monitor: Monitor
) -> Sequences:
    paths = np.zeros((len(clusters), _MOST_STEPS), dtype=np.int32)
    going, states = np.arange(len(clusters)), np.zeros(len(clusters), dtype=np.int32)
    for step in range(_MOST_STEPS + 1):
        monitor.check()
        states = _draw(chances[states, :, clusters[going]], random)
        going, states = going[states > 0], states[states > 0]
        if step == _MOST_STEPS or not len(going):
            break
        paths[going, step] = states
    monitor.count(len(going), "sample sequence", f"cut short at {_MOST_STEPS:,} steps")
    return Sequences(offsets_of(np.count_nonzero(paths, axis=1)), paths[paths > 0])


def _draw(weights: Floats, random: np.random.Generator) -> Codes:
    """A column for each row, in proportion to its weights."""
    running = weights.cumsum(axis=1)
    drawn = random.random((len(weights), 1)) * running[:, -1:]
    return np.asarray((running[:, :-1] <= drawn).sum(axis=1), dtype=np.int32)
