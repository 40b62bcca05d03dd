"""Some of a model's training cases, made fit to train a trial model on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dmxlite.cases.blocks import Block, Cases
from dmxlite.cases.weights import scaled_weights
from dmxlite.common.arrays import Floats, as_indices, owners_of
from dmxlite.runtime.chunks import summed
from dmxlite.runtime.monitor import Monitor

_MOST_JUDGING = 2**12


class HeldOutTrial(NamedTuple):
    """Cases to train a trial model on, and cases of other groups or later times to judge it on."""

    fitted: Cases
    judging: Block


def trial_cases(cases: Cases, monitor: Monitor) -> HeldOutTrial | None:
    """Hold out a quarter of the cases, or return None if the structure splits them at random.

    This is for algorithms that otherwise judge each case as if it alone were left out. That is no
    test while the rest of its group, or the cases just after it, stay in.
    """
    if (split := cases.split()).is_random:
        return None
    fold = split.holdout(max(1, len(cases) // 4))
    fitted = recounted(cases[fold.fitted], monitor)
    judging = cases[fold.held_out[:_MOST_JUDGING]].block()
    return HeldOutTrial(fitted, replace(judging, attributes=fitted.attributes))


def recounted(cases: Cases, monitor: Monitor) -> Cases:
    """Return the same cases, with marginals whose counts are of them alone."""
    if cases.row_weights is not None:
        row_weights, rows = np.array(cases.row_weights), as_indices(cases.rows)
        row_weights[rows] = scaled_weights(row_weights[rows])
        cases = replace(cases, row_weights=row_weights)
    attributes = cases.attributes
    offsets = attributes.state_offsets

    def count(block: Block) -> list[Floats]:
        dense = np.vstack([block.codes, ~np.isnan(block.numbers)])
        nested = np.where(attributes.is_continuous[block.items], 1, block.values).astype(np.int64)
        states = np.append(dense + offsets[: len(dense), None], offsets[block.items] + nested)
        weights = None
        if block.weights is not None:
            owners = np.append(np.tile(np.arange(len(block)), len(dense)), owners_of(block.offsets))
            weights = block.weights[owners]
        return [np.bincount(states, weights, offsets[-1]).astype(np.float64)]

    [counts] = summed(cases.map(count, monitor, "counting states"))
    counts[offsets[:-1]] += len(cases) - np.add.reduceat(counts, offsets[:-1])
    marginals = replace(attributes.marginals, case_count=len(cases), counts=counts)
    return replace(cases, attributes=replace(attributes, marginals=marginals))
