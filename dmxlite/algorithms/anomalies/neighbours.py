"""How far a case is from its neighbours among some training cases, the references.

The references are dealt into small groups, and the case's nearest in each is found. The mean of
those distances says how far it is from the mass of the cases, and repeated anomalies cannot hide
each other from it. The nearest in larger groups say how far it is from its close neighbours.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.anomalies.inputs import ScaledCases
from dmxlite.cases.validation import require, require_counts, require_shape, require_within
from dmxlite.common.arrays import Floats, Indices, Mask
from dmxlite.runtime.kernels import lean_kernel

_Singles: TypeAlias = NDArray[np.float32]
_SMALL_COUNT, _SMALL_SIZE, _LARGE_COUNT, _LARGE_SIZE = 128, 4, 8, 256  # Of the groups.
MOST_REFERENCES = _LARGE_COUNT * _LARGE_SIZE
# Two states that differ add this much each to a squared distance, and their rarities.
_STATE_COST = 0.5
# Of the mean distance. It is added to both sides of a ratio, since repeated cases are 0 apart.
_SLACK_SHARE, _LEAST_SLACK = 0.1, 0.01


class Nearest(NamedTuple):
    """Each case's nearest reference in each group, and the distance to it, as [case, group]."""

    references: Indices
    distances: Floats


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The references, as [input, reference], and the groups that they are dealt into."""

    is_number: Mask  # Per input.
    values: Floats  # An unknown number stands at its mean. An unknown state is -1.
    costs: Floats  # What each state adds to a squared distance if the case's differs.
    members: Indices  # The references in the order in which they are dealt into groups.
    reaches: Floats  # Per reference: its own mean distance from its close neighbours.

    @staticmethod
    def of(cases: ScaledCases, is_number: Mask) -> "Neighbours":
        """Take the first cases as references. If they are few, each is in several groups."""
        cases = ScaledCases(*(own[:, :MOST_REFERENCES] for own in cases))
        count, random = cases.values.shape[1], np.random.default_rng(0)
        deals = [random.permutation(count) for _ in range(-(-MOST_REFERENCES // count))]
        members = np.concatenate(deals)[:MOST_REFERENCES]
        values = np.where(np.isnan(cases.values), np.where(is_number, 0, -1)[:, None], cases.values)
        parts = is_number, values, _costs(cases), members
        _, close = Neighbours(*parts, np.zeros(count)).nearest(cases)
        return Neighbours(*parts, close.distances.mean(axis=1))

    def validate(self, is_number: Mask) -> None:
        """Raise ValueError unless the saved arrays fit each other and these inputs."""
        require(self.reaches.ndim == 1 and np.array_equal(self.is_number, is_number))
        count = len(self.reaches)
        require_counts((count,), self.reaches)
        require_counts((len(is_number), count), self.costs, abs(self.values))
        require_shape((MOST_REFERENCES,), self.members)
        require_within(self.members, count)

    def nearest(self, cases: ScaledCases) -> tuple[Nearest, Nearest]:
        """Find each case's nearest references in the small groups, and in the large ones.

        Its known inputs stand in for the others. The very nearest reference is passed over, since
        for a training case that may be the case itself.
        """
        shape = cases.values.shape[1], _SMALL_COUNT + _LARGE_COUNT
        found, squares = np.empty(shape, dtype=np.int64), np.empty(shape, dtype=np.float32)
        values, costs = _singles(cases.values), _singles(_costs(cases))
        scratch = np.empty(len(self.reaches), dtype=np.float32)
        _find_nearest(values, costs, *self._for_kernel, scratch, found, squares)
        known = np.count_nonzero(~np.isnan(cases.values), axis=0)
        scales = len(self.is_number) / np.maximum(known, 1)
        distances = np.sqrt(squares * scales[:, None])
        small, large = np.s_[:, :_SMALL_COUNT], np.s_[:, _SMALL_COUNT:]
        return Nearest(found[small], distances[small]), Nearest(found[large], distances[large])

    def isolation(self, close: Nearest) -> Floats:
        """Return each case's distance from its close neighbours, over theirs from their own."""
        slack = max(_SLACK_SHARE * float(self.reaches.mean()), _LEAST_SLACK)
        theirs = self.reaches[close.references].mean(axis=1)
        return np.asarray((close.distances.mean(axis=1) + slack) / (theirs + slack))

    def parts(self, cases: ScaledCases, nearest: Nearest) -> Floats:
        """Return each input's part in the sum of a case's distances, as [input, case]."""
        parts, costs = np.zeros(cases.values.shape), _costs(cases)
        per_square = 1 / np.where(nearest.distances, nearest.distances, np.inf)
        for position, values in enumerate(cases.values[:, :, None]):
            theirs = self.values[position].take(nearest.references)
            if self.is_number[position]:
                squares = (theirs - values) ** 2
            else:
                both = self.costs[position].take(nearest.references) + costs[position, :, None]
                squares = both * (theirs != values)
            parts[position] = (squares * per_square).sum(axis=1)
        return np.where(np.isnan(cases.values), 0, parts)

    @cached_property
    def _for_kernel(self) -> tuple[Mask, _Singles, _Singles, NDArray[np.uint32]]:
        references = _singles(self.values), _singles(self.costs)
        return self.is_number.copy(), *references, self.members.astype(np.uint32)


def _costs(cases: ScaledCases) -> Floats:
    return np.where(np.isnan(cases.values), 0, _STATE_COST + cases.rarities)


def _singles(values: Floats) -> _Singles:
    return values.astype(np.float32, order="C")


@lean_kernel
def _find_nearest(
    values: _Singles,
    costs: _Singles,
    is_number: Mask,
    reference_values: _Singles,
    reference_costs: _Singles,
    members: NDArray[np.uint32],
    squares: _Singles,
    found: Indices,
    found_squares: _Singles,
) -> None:
    """Write each case's nearest reference in each group, and its squared distance."""
    for case in range(len(found)):
        squares[:] = 0
        for position in range(len(is_number)):
            value, cost = values[position, case], costs[position, case]
            theirs, their_costs = reference_values[position], reference_costs[position]
            if value != value:
                continue
            if is_number[position]:
                for other in range(len(squares)):
                    squares[other] += (theirs[other] - value) * (theirs[other] - value)
            else:
                for other in range(len(squares)):
                    squares[other] += (cost + their_costs[other]) * np.float32(
                        theirs[other] != value
                    )
        own, own_squares, nearest = found[case], found_squares[case], 0
        for group in range(len(own)):
            own[group], own_squares[group] = _nearest_of(group, members, squares)
            nearest = group if own_squares[group] < own_squares[nearest] else nearest
        if len(squares) > 1:
            passed_over = own[nearest]
            squares[passed_over] = np.inf
            for group in range(len(own)):
                if own[group] == passed_over:
                    own[group], own_squares[group] = _nearest_of(group, members, squares)


@lean_kernel
def _nearest_of(group: int, members: NDArray[np.uint32], squares: _Singles) -> tuple[int, float]:
    """Return a group's nearest member and its squared distance. The small groups come first."""
    is_small = group < _SMALL_COUNT
    size = _SMALL_SIZE if is_small else _LARGE_SIZE
    start = size * (group if is_small else group - _SMALL_COUNT)
    best, least = members[start], squares[members[start]]
    for member in members[start : start + size]:
        if squares[member] < least:
            best, least = member, squares[member]
    return best, least
