"""Cases that lack an input which the trees never learnt to do without.

scikit-learn sends such a case with the majority at every split, and so answers for a typical case.
With few inputs known, that is worse than the overall distribution. Here the case goes both ways,
in the shares that the training cases did.
"""

import numpy as np

from dmxlite.algorithms.ensembles.bins import Binned
from dmxlite.algorithms.ensembles.walk import Turns
from dmxlite.cases.arrays import Codes, Floats, Indices, Mask
from dmxlite.cases.blocks import Block
from dmxlite.runtime.kernels import kernel

UNKNOWN = 2**16 - 1  # In a bin's place.
# Fewer missing values than both of these show the trees nothing of what Missing stands for.
_TELLING_CASES, _TELLING_SHARE = 10, 0.01


def mark_unknowns(binned: Binned, inputs: Indices, block: Block) -> bool:
    """Missing is unknown if the query leaves the input out, or if too few training cases lacked it.

    Returns whether any bin was changed.
    """
    attributes = block.attributes
    fewest = min(_TELLING_CASES, _TELLING_SHARE * attributes.marginals.case_count)
    return _mark(binned, inputs, block.supplied, attributes.missing_counts, float(fewest))


@kernel
def _mark(
    binned: Binned, inputs: Indices, supplied: Mask, missing_counts: Floats, fewest: float
) -> bool:
    is_changed = False
    for at, attribute in enumerate(inputs):
        if not (supplied[attribute] and missing_counts[attribute] >= fewest):
            for case in range(binned.shape[1]):
                if not binned[at, case]:
                    binned[at, case], is_changed = UNKNOWN, True
    return is_changed


@kernel
def add_mean_leaves(
    cases: Binned,
    splits: Codes,
    children: Codes,
    first_turns: Codes,
    turns: Turns,
    covers: Floats,
    roots: Indices,
    first_scores: Indices,
    values: Floats,
    scores: Floats,
) -> None:
    """As `add_leaves`, for `cases` of [case, input]. Each may reach many of a tree's leaves."""
    waiting, shares = np.empty(len(splits), dtype=np.int64), np.empty(len(splits))
    for tree, root in enumerate(roots):
        for case, bins in enumerate(cases):
            waiting[0], shares[0], count = root, 1.0, 1
            while count:
                count -= 1
                node, share = waiting[count], shares[count]
                while splits[node] >= 0:
                    own = bins[splits[node]]
                    if own == UNKNOWN:
                        first, second = children[node, 0], children[node, 1]
                        share /= max(covers[node], 1.0)
                        waiting[count], shares[count] = second, share * covers[second]
                        node, share, count = first, share * covers[first], count + 1
                    else:
                        node = children[node, turns[first_turns[node] + own]]
                for column in range(values.shape[1]):
                    scores[first_scores[tree] + column, case] += share * values[node, column]
