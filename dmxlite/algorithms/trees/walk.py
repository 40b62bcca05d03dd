"""Taking cases down a tree, and reading the formulas of its leaves."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.trees.tree import Formulas, Tree
from dmxlite.cases.blocks import Block
from dmxlite.common.arrays import Codes, Floats, Indices, Mask
from dmxlite.runtime.kernels import kernel

# Positions of cases, rising. Unsigned indices spare the kernels a check for negative ones.
Rows: TypeAlias = NDArray[np.uint32]
# With more children than this, a binary search beats comparing with every bound.
_MOST_COMPARED = 16
# Likewise, a counting sort beats a sweep for each child.
_MOST_SWEPT = 6


def leaves_of(tree: Tree, block: Block) -> Indices:
    """Return the leaf that each case reaches."""
    leaves = np.empty(len(block), dtype=np.int64)
    _walk(
        *(block.codes, block.numbers, block.offsets, block.items, block.values),
        block.attributes.is_continuous,
        *(tree.child_offsets, tree.inputs, tree.bounds, tree.defaults),
        np.empty((3, len(block) + 1), dtype=np.uint32),
        np.empty(len(block)),
        np.empty((4, len(tree) + 1), dtype=np.int64),
        leaves,
    )
    return leaves


def estimate(tree: Tree, formulas: Formulas, block: Block, nodes: Indices) -> tuple[Floats, Floats]:
    """Return each case's value by its node's formula, held within limits, and its variance.

    The variance gains the square of the amount by which the limits held the value back.
    """
    estimates, variances = np.empty(len(block)), np.empty(len(block))
    _estimate(
        *(len(block.codes), block.numbers, block.offsets, block.items, block.values),
        *(formulas.mean, formulas.low, formulas.high, formulas.residual_variance, formulas.offsets),
        *(formulas.regressors, formulas.coefficients, formulas.means),
        *(formulas.lows, formulas.highs),
        formulas.growth,
        tree.greatest_shift,
        nodes,
        estimates,
        variances,
    )
    return estimates, variances


@kernel
def _walk(
    codes: Codes,
    numbers: Floats,
    offsets: Indices,
    items: Codes,
    values: Floats,
    is_continuous: Mask,
    child_offsets: Indices,
    inputs: Indices,
    bounds: Floats,
    defaults: Indices,
    per_case: Rows,
    read: Floats,
    per_node: Indices,
    leaves: Indices,
) -> None:
    """Sort a node's cases among its children, node by node: no branch then depends on a case."""
    waiting, starts, stops, ends = per_node[0], per_node[1], per_node[2], per_node[3]
    for case in range(len(leaves)):
        per_case[0, case] = case
    waiting[0], starts[0], stops[0], count = 0, 0, len(leaves), 1
    while count:
        count -= 1
        node = waiting[count]
        rows = per_case[0, starts[node] : stops[node]]
        attribute, first, stop = inputs[node], child_offsets[node], child_offsets[node + 1]
        if attribute < 0:
            for row in rows:
                leaves[row] = node
            continue
        spare, children = per_case[1], per_case[2, : len(rows)]
        if attribute < len(codes):
            for place, row in enumerate(rows):
                read[place] = codes[attribute, row]
        elif attribute < len(codes) + len(numbers):
            for place, row in enumerate(rows):
                read[place] = numbers[attribute - len(codes), row]
        else:
            absent = np.nan if is_continuous[attribute] else 0.0
            for place, row in enumerate(rows):
                read[place] = _nested_value(offsets, items, values, row, attribute, absent)
        choose(read, bounds[first:stop], is_continuous[attribute], defaults[node] - first, children)

        sort_by_child(rows, children, spare, ends[: stop - first])
        for child in range(stop - first):
            starts[first + child] = starts[node] + (ends[child - 1] if child else 0)
            stops[first + child] = starts[node] + ends[child]
            waiting[count] = first + child
            count += stops[first + child] > starts[first + child]


@kernel
def sort_by_child(rows: Rows, children: Rows, spare: Rows, ends: Indices) -> None:
    """Sort `rows` stably, and note where each child's rows end. `spare` has one more place."""
    if len(ends) <= _MOST_SWEPT:
        end = np.uint64(0)
        for child in range(len(ends)):
            for place in range(len(rows)):
                spare[end] = rows[place]
                end += np.uint64(children[place] == child)
            ends[child] = end
    else:
        for child in range(len(ends)):
            ends[child] = 0
        for child in children:
            ends[child] += 1
        start = 0
        for child in range(len(ends)):
            start, ends[child] = start + ends[child], start
        for place, child in enumerate(children):
            spare[np.uint64(ends[child])] = rows[place]
            ends[child] += 1
    for place in range(len(rows)):
        rows[place] = spare[place]


@kernel
def choose(read: Floats, bounds: Floats, is_range: bool, default: int, children: Rows) -> None:
    """Send each value to the last child whose bound it reaches or, for a state, equals."""
    if len(bounds) <= _MOST_COMPARED:
        for case in range(len(children)):
            children[case] = default
        for child, bound in enumerate(bounds):
            top = np.inf if is_range else bound
            for case in range(len(children)):
                children[case] = (
                    child if (read[case] >= bound) & (read[case] <= top) else children[case]
                )
        return
    for case in range(len(children)):
        low, width = 0, len(bounds)
        while width > 1:
            half = width // 2
            low += half * (read[case] >= bounds[low + half])
            width -= half
        reached = read[case] >= bounds[low] if is_range else read[case] == bounds[low]
        children[case] = low if reached else default


@kernel
def _nested_value(
    offsets: Indices, items: Codes, values: Floats, case: int, attribute: int, absent: float
) -> float:
    for entry in range(offsets[case], offsets[case + 1]):
        if items[entry] == attribute:
            return float(values[entry])
    return absent


@kernel
def _estimate(
    discrete_count: int,
    numbers: Floats,
    offsets: Indices,
    items: Codes,
    values: Floats,
    mean: Floats,
    low: Floats,
    high: Floats,
    variance: Floats,
    term_offsets: Indices,
    regressors: Indices,
    coefficients: Floats,
    means: Floats,
    lows: Floats,
    highs: Floats,
    growth: float,
    greatest_shift: float,
    nodes: Indices,
    estimates: Floats,
    variances: Floats,
) -> None:
    for case, node in enumerate(nodes):
        held = free = 0.0
        for term in range(term_offsets[node], term_offsets[node + 1]):
            attribute = regressors[term]
            if attribute < discrete_count + len(numbers):
                value = numbers[attribute - discrete_count, case]
            else:
                value = _nested_value(offsets, items, values, case, attribute, np.nan)
            if not np.isnan(value):
                held += coefficients[term] * (
                    min(max(value, lows[term]), highs[term]) - means[term]
                )
                free += coefficients[term] * (value - means[term])
        estimates[case] = min(max(mean[node] + held, low[node]), high[node])
        free = min(max(free, -greatest_shift), greatest_shift)
        held_back = mean[node] + free - estimates[case]
        variances[case] = variance[node] + growth * free**2 + held_back**2
