"""The loops over steps. State 0 stands before a sequence and after it.

Scores and memberships are [cluster, case], and tables are [from, to, cluster].
"""

import numpy as np

from dmxlite.cases.arrays import Codes, Floats, Indices, Mask
from dmxlite.runtime.kernels import kernel


@kernel
def score_steps(
    offsets: Indices, states: Codes, table: Floats, with_end: bool, averaged: bool, scores: Floats
) -> None:
    totals = np.empty(len(scores))
    for case in range(scores.shape[1]):
        first, stop = offsets[case], offsets[case + 1]
        totals[:] = 0
        before = np.uint32(0)  # Unsigned, which spares a check on each use.
        for step in range(first, stop + with_end):
            state = np.uint32(states[step] if step < stop else 0)
            for cluster in range(len(totals)):
                totals[cluster] += table[before, state, cluster]
            before = state
        scale = 1 / (stop - first + 1) if averaged else 1.0
        for cluster in range(len(totals)):
            scores[cluster, case] += totals[cluster] * scale


@kernel
def tally_steps(offsets: Indices, states: Codes, memberships: Floats, counts: Floats) -> None:
    own = np.empty(len(memberships))
    for case in range(memberships.shape[1]):
        first, stop = offsets[case], offsets[case + 1]
        for cluster in range(len(own)):
            own[cluster] = memberships[cluster, case]
        before = np.uint32(0)
        for step in range(first, stop + 1):
            state = np.uint32(states[step] if step < stop else 0)
            for cluster in range(len(own)):
                counts[before, state, cluster] += own[cluster]
            before = state


@kernel
def follow_likeliest(
    last: Codes,
    memberships: Floats,
    chances: Floats,
    is_dead_end: Mask,
    states: Codes,
    probabilities: Floats,
) -> None:
    """Fill `states`, [case, step], and `probabilities`, [case, step, state]."""
    own = np.empty(len(memberships))
    for case in range(len(states)):
        for cluster in range(len(own)):
            own[cluster] = memberships[cluster, case]
        before = last[case]
        for step in range(states.shape[1]):
            mixed, best = probabilities[case, step], 1
            for state in range(len(mixed)):
                total = 0.0
                for cluster in range(len(own)):
                    total += own[cluster] * chances[before, state, cluster]
                mixed[state] = total
                if state > 1 and total > mixed[best]:
                    best = state
            chosen = before if is_dead_end[before] else best
            for cluster in range(len(own)):
                own[cluster] *= chances[before, chosen, cluster] / mixed[chosen]
            states[case, step] = before = chosen
