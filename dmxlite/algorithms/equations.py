"""A regression as one equation in its columns' own units, which is how a reader wants it."""

from dataclasses import dataclass, field

import numpy as np

from dmxlite.cases.blocks import Block, values_of
from dmxlite.common.arrays import Floats, Indices

NUMBER = -1  # In place of a state, for a term that is an attribute's value.


@dataclass(frozen=True, eq=False, kw_only=True)
class Equation:
    """An intercept plus a coefficient for each term gives a target's value, or its log odds.

    A term is a number, or is 1 in the cases that have some state and 0 in the rest.
    """

    target: int
    # A discrete target's states. The first is the reference, and each other has its own log odds.
    outcomes: tuple[int, ...] = ()
    attributes: Indices  # Per term.
    states: Indices  # Per term; NUMBER for a value.
    means: Floats  # Per term: what stands in for a missing number. 0 for a state.
    coefficients: Floats  # [intercept and then term, outcome but the first]
    references: dict[int, int] = field(
        default_factory=dict
    )  # By attribute: the state with no term.

    def centred_terms(self, block: Block) -> Floats:
        """Return a row of ones, and then each term's values less its mean, as [row, case]."""
        chosen, places = np.unique(self.attributes, return_inverse=True)
        values, terms = values_of(block, chosen), np.ones((len(places) + 1, len(block)))
        is_continuous = block.attributes.is_continuous[self.attributes]
        for term, (place, state) in enumerate(zip(places, self.states, strict=True)):
            own = values[place]
            if state == NUMBER:
                terms[term + 1] = np.nan_to_num(own - self.means[term])
            else:
                terms[term + 1] = (~np.isnan(own) if is_continuous[term] else own) == state
        return terms


def reference_state(counts: Floats) -> int:
    """Choose the state that the others are compared with, from each state's training cases.

    It is the first of two, as FALSE is, or else the commonest. It is Missing only beside one state.
    """
    seen = np.flatnonzero(counts[1:]) + 1
    if len(seen) < 2:
        return 0
    return int(seen[0] if len(seen) == 2 else 1 + counts[1:].argmax())
