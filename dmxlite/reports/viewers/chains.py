"""The Markov chains of a sequence clustering model, and the sequences that they make likeliest."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dmxlite.algorithms.model import Sequencer
from dmxlite.common.arrays import Floats

_MOST_STEPS_SEARCHED = 20_000


@dataclass(frozen=True, eq=False)
class Chain:
    """A Markov chain: the chance of each step from one state to the next.

    State 0 is no state: row 0 holds the chances of starting, and column 0 those of ending.
    """

    states: Sequence[str]
    steps: Floats  # [from, to]

    def visits(self) -> Floats:
        """Return how often a sequence has each state, on average."""
        visits = np.linalg.solve(self._leaving().T, self.steps[0, 1:])
        return np.concatenate([[0.0], visits.clip(0)])

    def step_shares(self) -> Floats:
        """Return [from, to]: the chance that a sequence takes each step at least once."""
        # [first, other]: how often a sequence that is at one state is at the other from then on.
        later = np.pad(np.linalg.inv(self._leaving()).clip(0), (1, 0))
        visits = np.append(1, self.steps[0] @ later[:, 1:])
        # A sequence that takes a step at all takes it once, and then this many times more.
        repeats = later.T * self.steps
        return np.asarray((visits[:, None] * self.steps / (1 + repeats)).clip(0, 1))

    def _leaving(self) -> Floats:
        # A slight leak keeps the sums finite where a chain never ends.
        return np.asarray(np.eye(len(self.steps) - 1) - self.steps[1:, 1:] * (1 - 1e-9))

    def likeliest_sequences(self, count: int) -> list[tuple[list[int], float]]:
        """Return up to `count` whole sequences with their probabilities, the likeliest first.

        The search always extends the likeliest beginning, and gives up after a fixed number of
        steps.
        """
        found: list[tuple[list[int], float]] = []
        followers = np.argsort(-self.steps, axis=1, kind="stable")[:, :count].tolist()
        beginnings: list[tuple[float, tuple[int, ...]]] = [(-1.0, (0,))]
        for _ in range(_MOST_STEPS_SEARCHED):
            if not beginnings or len(found) == count:
                break
            negated, path = heapq.heappop(beginnings)
            if len(path) > 1 and path[-1] == 0:
                found.append((list(path[1:-1]), -negated))
                continue
            for state in followers[path[-1]]:
                if chance := float(self.steps[path[-1], state]):
                    heapq.heappush(beginnings, (negated * chance, (*path, state)))
        return found


def chains_of(model: Sequencer) -> list[Chain]:
    """Return the chain of all cases, and then each cluster's."""
    assert model.attributes.sequence is not None
    states = model.attributes.sequence.field.coding.labels
    return [Chain(states, steps) for steps in model.step_chances()]
