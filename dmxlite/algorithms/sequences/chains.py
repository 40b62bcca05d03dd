"""The mixture's factor for a sequence: in a cluster, each state depends only on the one before it.

State 0 is no state. A step from it starts a sequence, and a step to it ends one.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dmxlite.algorithms.sequences import kernels
from dmxlite.cases.blocks import Block
from dmxlite.common.arrays import Floats, Mask

_BLUR = 0.007


@dataclass(frozen=True, eq=False)
class Chains:
    """The `Factor` that gives each cluster a Markov chain. It tallies steps between states."""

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
        """A copy that smooths more.

        A sharp chain keeps the cases that it happened to start with.
        """
        return Chains(self.counts, _BLUR)

    def tally(self, block: Block, memberships: Floats, tallies: Floats) -> None:
        assert block.sequences is not None
        kernels.tally_steps(*block.sequences, memberships, self.square(tallies))

    def likelihood(self, supports: Floats, tallies: Floats) -> "ChainScorer":
        return ChainScorer(kernels.in_lanes(self._log_chances(tallies)))

    def nearness(self, supports: Floats, tallies: Floats) -> "ChainScorer":
        """Return a scorer whose distance is the share of a case's steps and states that a cluster
        lacks.

        It is per step, or the longest sequences would be the farthest from everything.
        """
        counts = np.where(supports > 0, self.square(tallies), self.counts[:, :, None])
        per_case = counts / counts[0].sum(axis=0)
        known = np.minimum(per_case, 1) + np.minimum(per_case.sum(axis=0), 1)
        return ChainScorer(kernels.in_lanes(known - 2), averaged=True)

    def marginal(self) -> "ChainScorer":
        """Return the scorer for `Mixture.log_marginal`.

        The mean and variance belong to a whole sequence, so its first step scores them.
        """
        table = np.zeros((*self.counts.shape, 4))
        logs = table[:, :, 0] = self._log_chances(np.zeros(self.size))[:, :, 0]
        mean = np.average(logs, weights=self.counts)
        variance = np.average((logs - mean) ** 2, weights=self.counts)
        steps = self.counts.sum() / self.counts[0].sum()
        # As for a sum of independent steps, whose number is geometric.
        table[0, :, 1:3] = steps * mean, steps * (variance + (steps - 1) * mean**2)
        return ChainScorer(kernels.in_lanes(table))

    def square(self, tallies: Floats) -> Floats:
        """Return a view of the tallies as [from, to, cluster]."""
        return tallies.reshape(*self.counts.shape, -1)

    def chances(self, tallies: Floats) -> Floats:
        """Return the smoothed probability of each step, as [from, to, cluster]."""
        counts = self.square(tallies) + self._prior
        counts /= np.einsum("ftc->fc", counts)[:, None]
        return counts

    def _log_chances(self, tallies: Floats) -> Floats:
        logs = np.log(self.chances(tallies))
        logs[0, 0] *= self.counts[0, 0] > 0  # Being empty is no evidence if no training case was.
        return np.asarray(logs)

    @cached_property
    def _prior(self) -> Floats:
        """The counts that smooth each cluster's chain.

        They are one step from each state, spread as in the overall chain, plus the blur. The
        overall chain has an added step too, spread as all steps are, so that none is impossible.
        """
        counts = self.counts + self.counts.sum(axis=0) / self.counts.sum()
        overall = counts / counts.sum(axis=1, keepdims=True)
        return np.asarray(overall + self.blur * self.counts)[:, :, None]


@dataclass(frozen=True, eq=False)
class ChainScorer:
    """The `FactorScorer` of `Chains`, which adds up a table's entries for a sequence's steps."""

    table: Floats  # What each step scores, in lanes.
    averaged: bool = False
    with_end: bool = True  # False reads each sequence as a beginning.

    def add(self, block: Block, evidence: Mask | None, scores: Floats) -> None:
        if block.sequences:
            kernels.score_steps(*block.sequences, self.table, self.with_end, self.averaged, scores)


def count_transitions(block: Block) -> Floats:
    """Count the steps in a block's sequences, as [from, to]."""
    assert block.attributes.sequence is not None
    chains = Chains(np.zeros((block.attributes.sequence.field.coding.state_count,) * 2))
    chains.tally(block, np.ones((1, len(block))), chains.counts)
    return chains.counts


def observed_chances(counts: Floats) -> Floats:
    """Turn counts, [from, to, cluster], into shares of each row. An empty row leads to the end."""
    totals = counts.sum(axis=1, keepdims=True)
    chances = counts / np.where(totals > 0, totals, 1)
    chances[:, :1] += totals == 0
    return np.asarray(chances)
