"""The loops over the states of case-level inputs.

Input i has the row `inputs[i]` of `codes`, and its states are numbered from `offsets[i]`. Indices
are cast to unsigned, so that Numba does not test each for being negative.
"""

import numpy as np

from dmxlite.cases.arrays import Codes, Floats, Indices
from dmxlite.runtime.kernels import kernel

# So many cases' sums stay in the fastest cache while every input is added.
_TILE = 2**11


@kernel
def count_pairs(
    codes: Codes, inputs: Indices, offsets: Indices, firsts: Indices, cells: Indices
) -> None:
    """A case counts in the table that starts at its `firsts`."""
    for at in range(len(inputs)):
        states, own = codes[inputs[at]], cells[offsets[at] :]
        for case in range(len(firsts)):
            own[np.uint64(firsts[case] + states[case])] += 1


@kernel
def count_known(codes: Codes, inputs: Indices, counts: Codes) -> None:
    """Add to each case's count the inputs that are not Missing."""
    for at in range(len(inputs)):
        states = codes[inputs[at]]
        for case in range(len(counts)):
            counts[case] += states[case] != 0


@kernel
def add_weights(
    codes: Codes, inputs: Indices, offsets: Indices, weights: Floats, logs: Floats
) -> None:
    """`weights` is [row, state of an input] and `logs` is [row, case]."""
    in_fours = len(inputs) - len(inputs) % 4  # Four at a time store each sum less often.
    for start in range(0, logs.shape[1], _TILE):
        tile = slice(start, start + _TILE)
        for row in range(len(logs)):
            own, sums = weights[row], logs[row, tile]
            for at in range(0, in_fours, 4):
                a, of_a = codes[inputs[at], tile], own[offsets[at] :]
                b, of_b = codes[inputs[at + 1], tile], own[offsets[at + 1] :]
                c, of_c = codes[inputs[at + 2], tile], own[offsets[at + 2] :]
                d, of_d = codes[inputs[at + 3], tile], own[offsets[at + 3] :]
                for case in range(len(sums)):
                    pair = of_a[np.uint32(a[case])] + of_b[np.uint32(b[case])]
                    sums[case] += pair + (of_c[np.uint32(c[case])] + of_d[np.uint32(d[case])])
            for at in range(in_fours, len(inputs)):
                a, of_a = codes[inputs[at], tile], own[offsets[at] :]
                for case in range(len(sums)):
                    sums[case] += of_a[np.uint32(a[case])]
