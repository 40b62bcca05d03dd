"""Counting the cases in each pair of a target's state and an input's state."""

from dataclasses import dataclass

import numpy as np

from dmxlite.algorithms.bayes.kernels import count_pairs
from dmxlite.cases.arrays import Floats, Indices, Selection, offsets_of, select, select_lists
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block


@dataclass(frozen=True, eq=False)
class StateNumbering:
    """One numbering of the states of a target's inputs: input i has `offsets[i:i + 2]`."""

    target: int
    inputs: Indices
    offsets: Indices
    dense_count: int  # How many of the inputs, which come first, are case-level.

    @staticmethod
    def of(attributes: Attributes, target: int, inputs: Indices) -> "StateNumbering":
        offsets = offsets_of(attributes.state_counts[inputs])
        # A saved model's array is read-only, for which the kernels would compile again.
        return StateNumbering(
            target, inputs.copy(), offsets, int(inputs.searchsorted(attributes.dense_count))
        )

    @property
    def state_count(self) -> int:
        return int(self.offsets[-1])

    @property
    def dense_inputs(self) -> Indices:
        return self.inputs[: self.dense_count]

    def nested_states(self, block: Block, cases: Selection) -> tuple[Indices, Indices]:
        """The nested inputs' states other than Missing, and where in `cases` each is held."""
        firsts = np.full(len(block.attributes), -1)
        firsts[self.inputs] = self.offsets[:-1]
        offsets, entries = select_lists(block.offsets, cases)
        found = firsts.take(select(block.items, entries))
        used = np.flatnonzero(found >= 0)
        states = found[used] + select(block.values, entries)[used].astype(np.int64)
        return states, offsets.searchsorted(used, side="right") - 1

    @property
    def has_nested(self) -> bool:
        return self.dense_count < len(self.inputs)


def tally(layout: StateNumbering, block: Block) -> Indices:
    """Cases per [target's state, input's state], flat. `complete` adds absent nested rows."""
    cases, target_states = _holders(block, layout.target)
    firsts = target_states * layout.state_count
    cells = np.zeros(block.attributes.state_counts[layout.target] * layout.state_count, np.int64)
    codes = block.codes if isinstance(cases, range) else block.codes.take(cases, axis=1)
    count_pairs(codes, layout.dense_inputs, layout.offsets, firsts, cells)
    if layout.has_nested:
        states, holders = layout.nested_states(block, cases)
        np.add.at(cells, states + firsts[holders], 1)
    return cells


def _holders(block: Block, target: int) -> tuple[Selection, Indices]:
    """The cases that record the target, and its state in each."""
    if target < len(block.codes):
        return range(len(block)), block.codes[target].astype(np.int64)
    entries = np.flatnonzero(block.items == target)
    cases = block.offsets.searchsorted(entries, side="right") - 1
    return cases, block.values[entries].astype(np.int64)


def complete(layout: StateNumbering, tallied: Indices, attributes: Attributes) -> Floats:
    """Cases per [input's state, target's state]. Missing has whatever the other states leave."""
    totals, missing = attributes.counts_of(layout.target), layout.offsets[:-1]
    counts = tallied.reshape(len(totals), layout.state_count).astype(np.float64)
    counts[:, missing] += totals[:, None] - np.add.reduceat(counts, missing, axis=1)
    _, states = select_lists(attributes.state_offsets, layout.inputs)
    counts[0] += select(attributes.marginals.counts, states) - counts.sum(axis=0)
    return counts.T
