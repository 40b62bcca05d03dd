"""Taking many cases down many binary trees, with no branch that depends on a case.

`trees/walk.py` compares raw values with bounds and sorts the cases at every node. That suits one
tree with many-way splits, but it has no split into two sets of states. Here a case is binned once
for all trees, and a step is one look-up.

A case may lack an input that the trees never learnt to do without. scikit-learn sends it with the
majority at every split, and so answers for a typical case. With few inputs known, that is worse
than the overall distribution. Here its bin is UNKNOWN, and it goes both ways, in the shares that
the training cases did.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.ensembles.bins import Binned
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block
from dmxlite.common.arrays import Codes, Floats, Indices, Mask
from dmxlite.runtime.kernels import kernel

# Unsigned indices spare the kernel a check for negative ones.
Steps: TypeAlias = NDArray[np.uint32]
Turns: TypeAlias = NDArray[np.uint8]
# So many cases go down a tree together. With fewer, fetching a deep tree is most of the work.
_TILE = 2**14
# Added to a leaf's number, so that a case is known to have arrived without a look at the node.
_LEAF = 2**31
UNKNOWN = 2**16 - 1  # In a bin's place.
# Fewer missing values than both of these show the trees nothing of what Missing stands for.
_TELLING_CASES, _TELLING_SHARE = 10, 0.01


def pack_steps(splits: Codes, first_turns: Codes, children: Codes) -> Steps:
    """Pack what a step needs as [node, 4]: its input, where its turns start, and its children."""
    targets = np.where(children < 0, np.arange(len(splits))[:, None], children)
    marked = targets + _LEAF * (splits[targets] < 0)
    return np.column_stack([splits.clip(0), first_turns, marked]).astype(np.uint32)


def add_leaves(
    binned: Binned,
    steps: Steps,
    turns: Turns,
    roots: Indices,
    first_scores: Indices,
    values: Floats,
    scores: Floats,
) -> None:
    """Add to `scores`, which is [score, case], the values of the leaves that each case reaches."""
    lanes = np.empty((2, min(_TILE, binned.shape[1])), dtype=np.uint32)
    _add_leaves(binned, steps.ravel(), turns, roots, first_scores, values, lanes, scores)


@kernel
def _add_leaves(
    binned: Binned,
    steps: Steps,
    turns: Turns,
    roots: Indices,
    first_scores: Indices,
    values: Floats,
    lanes: Steps,
    scores: Floats,
) -> None:
    stride, nodes, moving = np.uint64(binned.shape[1]), lanes[0], lanes[1]
    for start in range(0, binned.shape[1], _TILE):
        count, tile = min(_TILE, binned.shape[1] - start), binned.reshape(-1)[start:]
        for tree, root in enumerate(roots):
            for case in range(count):
                nodes[case], moving[case] = root, case
            remaining = np.uint64(count)
            while remaining:
                remaining = _descend(tile, stride, steps, turns, nodes, moving, remaining)
            for column in range(values.shape[1]):
                sums = scores[first_scores[tree] + column, start:]
                for case in range(count):
                    sums[case] += values[np.uint32(nodes[case] - _LEAF), column]


@kernel
def _descend(
    tile: Binned,
    stride: np.uint64,
    steps: Steps,
    turns: Turns,
    nodes: Steps,
    moving: Steps,
    count: np.uint64,
) -> np.uint64:
    """Move `count` cases one level down. Keep and count those that are not yet in a leaf."""
    kept, one, two, four = np.uint64(0), np.uint64(1), np.uint64(2), np.uint64(4)
    for lane in range(count):
        case = moving[lane]
        step = four * nodes[case]
        child = steps[step + two + turns[steps[step + one] + tile[steps[step] * stride + case]]]
        nodes[case], moving[kept] = child, case
        kept += np.uint64(child < _LEAF)
    return kept


def mark_unknowns(binned: Binned, inputs: Indices, block: Block) -> bool:
    """Change Missing to UNKNOWN where the trees cannot read it, and say whether any changed.

    That is where the query leaves the input out, or too few training cases lacked it.
    """
    return _mark(binned, inputs, block.supplied & reads_missing(block.attributes))


def reads_missing(attributes: Attributes) -> Mask:
    """Mark the attributes that enough training cases lacked for trees to learn what that means."""
    fewest = min(_TELLING_CASES, _TELLING_SHARE * attributes.marginals.case_count)
    return attributes.missing_counts >= fewest


@kernel
def _mark(binned: Binned, inputs: Indices, is_read: Mask) -> bool:
    is_changed = False
    for position, attribute in enumerate(inputs):
        if not is_read[attribute]:
            for case in range(binned.shape[1]):
                if not binned[position, case]:
                    binned[position, case], is_changed = UNKNOWN, True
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
    """Do as `add_leaves`, for `cases` of [case, input] that may each reach many leaves."""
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
