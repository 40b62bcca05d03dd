"""Counting the cases in each pair of a target's state and an input's, and adding up their weights.

The kernels serve case-level inputs. Input i has the row `inputs[i]` of `codes`, and its states are
numbered from `offsets[i]`. Indices are cast to unsigned, so that Numba does not test each for being
negative.
"""

from dataclasses import dataclass

import numpy as np

from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block
from dmxlite.common.arrays import (
    Codes,
    Floats,
    Indices,
    Selection,
    offsets_of,
    select,
    select_lists,
)
from dmxlite.runtime.kernels import kernel

# So many cases' sums stay in the fastest cache while every input is added.
_TILE = 2**11


@dataclass(frozen=True, eq=False)
class StateNumbering:
    """One numbering of the states of a target's inputs: input i has `offsets[i:i + 2]`."""

    target: int
    inputs: Indices
    offsets: Indices
    dense_count: int  # How many of the inputs, which come first, are case-level.

    @staticmethod
    def of(attributes: Attributes, target: int, inputs: Indices) -> "StateNumbering":
        """Number the states of these inputs, which must rise."""
        offsets = offsets_of(attributes.state_counts[inputs])
        # A saved model's array is read-only, for which the kernels would compile again.
        return StateNumbering(
            target, inputs.copy(), offsets, int(inputs.searchsorted(attributes.dense_count))
        )

    @property
    def state_count(self) -> int:
        """How many states the inputs have in all."""
        return int(self.offsets[-1])

    @property
    def dense_inputs(self) -> Indices:
        """The inputs that are case-level."""
        return self.inputs[: self.dense_count]

    def nested_states(self, block: Block, cases: Selection) -> tuple[Indices, Indices]:
        """Return the nested inputs' states but Missing, and where in `cases` each is held."""
        firsts = np.full(len(block.attributes), -1)
        firsts[self.inputs] = self.offsets[:-1]
        offsets, entries = select_lists(block.offsets, cases)
        found = firsts.take(select(block.items, entries))
        used = np.flatnonzero(found >= 0)
        states = found[used] + select(block.values, entries)[used].astype(np.int64)
        return states, offsets.searchsorted(used, side="right") - 1

    @property
    def has_nested(self) -> bool:
        """Whether any input belongs to a nested table."""
        return self.dense_count < len(self.inputs)


def tally(numbering: StateNumbering, block: Block) -> Indices | Floats:
    """Count a block's cases per [target's state, input's state], as a flat array.

    Absent nested rows are left for `complete_counts` to add.
    """
    cases, target_states = _holders(block, numbering.target)
    firsts = target_states * numbering.state_count
    weights = None if block.weights is None else select(block.weights, cases)
    size = block.attributes.state_counts[numbering.target] * numbering.state_count
    cells = np.zeros(size, np.int64 if weights is None else np.float64)
    codes = block.codes if isinstance(cases, range) else block.codes.take(cases, axis=1)
    count_pairs(codes, numbering.dense_inputs, numbering.offsets, firsts, weights, cells)
    if numbering.has_nested:
        states, holders = numbering.nested_states(block, cases)
        np.add.at(cells, states + firsts[holders], 1 if weights is None else weights[holders])
    return cells


def _holders(block: Block, target: int) -> tuple[Selection, Indices]:
    """Return the cases that record the target, and its state in each."""
    if target < len(block.codes):
        return range(len(block)), block.codes[target].astype(np.int64)
    entries = np.flatnonzero(block.items == target)
    cases = block.offsets.searchsorted(entries, side="right") - 1
    return cases, block.values[entries].astype(np.int64)


def complete_counts(
    numbering: StateNumbering, tallied: Indices | Floats, attributes: Attributes
) -> Floats:
    """Turn the tallies into [input's state, target's state], giving Missing what the rest leave."""
    totals, missing = attributes.counts_of(numbering.target), numbering.offsets[:-1]
    counts = tallied.reshape(len(totals), numbering.state_count).astype(np.float64)
    counts[:, missing] += totals[:, None] - np.add.reduceat(counts, missing, axis=1)
    _, states = select_lists(attributes.state_offsets, numbering.inputs)
    counts[0] += select(attributes.marginals.counts, states) - counts.sum(axis=0)
    return counts.T


@kernel
def count_pairs(
    codes: Codes,
    inputs: Indices,
    offsets: Indices,
    firsts: Indices,
    weights: Floats | None,
    cells: Indices | Floats,
) -> None:
    """Count each case's input states in `cells`, in the table that starts at its `firsts`."""
    for position in range(len(inputs)):
        states, own = codes[inputs[position]], cells[offsets[position] :]
        for case in range(len(firsts)):
            own[np.uint64(firsts[case] + states[case])] += 1 if weights is None else weights[case]


@kernel
def count_known(codes: Codes, inputs: Indices, counts: Codes) -> None:
    """Add to each case's count the inputs that are not Missing."""
    for position in range(len(inputs)):
        states = codes[inputs[position]]
        for case in range(len(counts)):
            counts[case] += states[case] != 0


@kernel
def add_weights(
    codes: Codes, inputs: Indices, offsets: Indices, weights: Floats, logs: Floats
) -> None:
    """Add the weights of each case's input states to its logs.

    `weights` is [row, state of an input] and `logs` is [row, case].
    """
    in_fours = len(inputs) - len(inputs) % 4  # Four at a time store each sum less often.
    for start in range(0, logs.shape[1], _TILE):
        tile = slice(start, start + _TILE)
        for row in range(len(logs)):
            own, sums = weights[row], logs[row, tile]
            for i in range(0, in_fours, 4):
                a, of_a = codes[inputs[i], tile], own[offsets[i] :]
                b, of_b = codes[inputs[i + 1], tile], own[offsets[i + 1] :]
                c, of_c = codes[inputs[i + 2], tile], own[offsets[i + 2] :]
                d, of_d = codes[inputs[i + 3], tile], own[offsets[i + 3] :]
                for case in range(len(sums)):
                    pair = of_a[np.uint32(a[case])] + of_b[np.uint32(b[case])]
                    sums[case] += pair + (of_c[np.uint32(c[case])] + of_d[np.uint32(d[case])])
            for i in range(in_fours, len(inputs)):
                a, of_a = codes[inputs[i], tile], own[offsets[i] :]
                for case in range(len(sums)):
                    sums[case] += of_a[np.uint32(a[case])]
