"""The Markov chains in a model's content."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dmxlite.cases.arrays import Floats
from dmxlite.viewers.listing import ContentNodes

_MOST_STEPS_SEARCHED = 20_000


@dataclass(frozen=True, eq=False)
class Chain:
    """State 0 is no state: row 0 holds the chances of starting, and column 0 those of ending."""

    states: Sequence[str]
    steps: Floats  # [from, to]

    def visits(self) -> Floats:
        """How often a sequence has each state, on average."""
        # A slight leak keeps the sum finite where a chain never ends.
        onward = self.steps[1:, 1:] * (1 - 1e-9)
        visits = np.linalg.solve(np.eye(len(onward)) - onward.T, self.steps[0, 1:])
        return np.concatenate([[0.0], visits.clip(0)])

    def likeliest_sequences(self, count: int) -> list[tuple[list[int], float]]:
        """Whole sequences with their probabilities, by a search from the likeliest beginning."""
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


def chain_of(listing: ContentNodes, sequence_node: int) -> Chain:
    starts = listing.distribution(sequence_node)
    steps = np.zeros((len(starts), len(starts)))
    first_id = int(listing.id(sequence_node)) + 1
    for node in listing.children(sequence_node):
        rows = listing.column("NODE_DISTRIBUTION")[node].values
        steps[int(listing.id(node)) - first_id] = rows.field("PROBABILITY").to_numpy()
    steps[0] = [row.probability for row in starts]
    return Chain([row.attribute_value for row in starts], steps)
