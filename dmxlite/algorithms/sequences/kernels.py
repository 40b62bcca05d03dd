"""The loops over the steps of sequences. State 0 stands before a sequence and after it.

Scores and memberships are [cluster, case], and tables are [from, to, cluster]. To score and tally,
clusters go side by side in *lanes*, [group, from, to, lane], so that a step is one vector addition.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir

from dmxlite.common.arrays import Codes, Floats, Indices, Mask
from dmxlite.runtime.kernels import kernel

_LANES = 12  # Three vectors of four, which hold the default ten clusters.


def in_lanes(table: Floats) -> Floats:
    """Copy a table, [from, to, cluster], into lanes."""
    lanes = _empty_lanes(table)
    for group, own in zip(lanes, _groups(table), strict=True):
        group[:, :, : own.shape[2]] = own
    return lanes


def tally_steps(offsets: Indices, states: Codes, memberships: Floats, counts: Floats) -> None:
    """Add each case's memberships to the counts of the steps in its sequence."""
    lanes = _empty_lanes(counts)
    _tally_steps(offsets, states, memberships, lanes)
    for group, own in zip(lanes, _groups(counts), strict=True):
        own += group[:, :, : own.shape[2]]


def _groups(table: Floats) -> list[Floats]:
    return [table[:, :, first : first + _LANES] for first in range(0, table.shape[2], _LANES)]


def _empty_lanes(table: Floats) -> Floats:
    return np.zeros((-(-table.shape[2] // _LANES), *table.shape[:2], _LANES))


@kernel
def score_steps(
    offsets: Indices, states: Codes, lanes: Floats, with_end: bool, averaged: bool, scores: Floats
) -> None:
    """Add the table's entries for each case's steps to its scores, or their mean if `averaged`."""
    totals, size = np.empty(_LANES), lanes.shape[1]
    for group in range(len(lanes)):
        table, own = lanes[group], scores[group * _LANES : (group + 1) * _LANES]
        for case in range(scores.shape[1]):
            for lane in range(_LANES):
                totals[lane] = 0
            before, first, stop = 0, offsets[case], offsets[case + 1]
            for step in range(first, stop):
                state = states[np.uint64(step)]  # Unsigned, which spares a check.
                _add_lanes(totals, 0, table, before * size + state)
                before = state
            if with_end:
                _add_lanes(totals, 0, table, before * size)
            scale = 1 / (stop - first + 1) if averaged else 1.0
            for lane in range(len(own)):
                own[lane, case] += totals[lane] * scale


@kernel
def _tally_steps(offsets: Indices, states: Codes, memberships: Floats, lanes: Floats) -> None:
    shares, size = np.zeros(_LANES), lanes.shape[1]
    for group in range(len(lanes)):
        counts, own = lanes[group], memberships[group * _LANES : (group + 1) * _LANES]
        for case in range(memberships.shape[1]):
            for lane in range(len(own)):
                shares[lane] = own[lane, case]
            before = 0
            for step in range(offsets[case], offsets[case + 1]):
                state = states[np.uint64(step)]
                _add_lanes(counts, before * size + state, shares, 0)
                before = state
            _add_lanes(counts, before * size, shares, 0)


@kernel
def follow_likeliest(
    last: Codes,
    memberships: Floats,
    chances: Floats,
    is_dead_end: Mask,
    states: Codes,
    probabilities: Floats,
) -> None:
    """Continue each sequence from its `last` state, always taking the likeliest next one.

    This fills `states`, [case, step], and `probabilities`, [case, step, state].
    """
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


def _lane_addition(
    typing: Any, target: Any, target_row: Any, source: Any, source_row: Any
) -> tuple[Any, Callable[..., Any]]:
    """`target[target_row] += source[source_row]`, with both arrays read as [row, lane]."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def row(at: int) -> Any:
            data = context.make_array(signature.args[at])(context, builder, values[at]).data
            first = builder.gep(data, [builder.mul(values[at + 1], ir.IntType(64)(_LANES))])
            return builder.bitcast(first, ir.VectorType(ir.DoubleType(), _LANES).as_pointer())

        total = builder.fadd(builder.load(row(0), align=8), builder.load(row(2), align=8))
        builder.store(total, row(0), align=8)

    return numba.void(target, numba.int64, source, numba.int64), generate


# Numba does not vectorise so short a loop.
_add_lanes = numba.extending.intrinsic(_lane_addition)
