"""Turning grown branches, which speak of bins, into a tree, which speaks of values."""

from functools import partial

import numpy as np

from dmxlite.algorithms.formulas import Formula
from dmxlite.algorithms.trees.binning import TreeBins
from dmxlite.algorithms.trees.cuts import central_cuts
from dmxlite.algorithms.trees.growth import Branch
from dmxlite.algorithms.trees.inheritance import smoothed_shares
from dmxlite.algorithms.trees.splits import NodeSplit
from dmxlite.algorithms.trees.spreads import limits_of
from dmxlite.algorithms.trees.tree import Formulas, Tree
from dmxlite.cases.attributes import Numbers
from dmxlite.common.arrays import Floats, Indices, offsets_of

_NO_SPLIT = NodeSplit(-1, 0.0, [], [], [], 0, False)


def assemble(root: Branch, target: int, bins: TreeBins, has_blanks: bool) -> Tree:
    """Number the branches breadth first, and pack them into a tree."""
    branches = [root]
    for branch in branches:
        branches += branch.children
    splits = [branch.split or _NO_SPLIT for branch in branches]
    child_offsets = offsets_of(np.array([len(split.firsts) for split in splits])) + 1
    counts = _counts(branches, child_offsets, bins.attributes.state_counts[target])
    coding = bins.attributes[target].field.coding
    return Tree(
        target=target,
        child_offsets=child_offsets,
        inputs=np.append(bins.inputs, -1)[[split.feature for split in splits]],
        gains=np.array([split.gain for split in splits]),
        bounds=_bounds(splits, bins),
        defaults=child_offsets[:-1] + np.array([split.default for split in splits], dtype=np.int64),
        has_missing=np.array([split.has_missing for split in splits]),
        counts=counts,
        probabilities=smoothed_shares(counts, child_offsets, has_blanks),
        formulas=_formulas(branches, coding) if isinstance(coding, Numbers) else None,
    )


def _bounds(splits: list[NodeSplit], bins: TreeBins) -> Floats:
    """Return what leads to each node: its state, or the cut at which its range starts."""
    features = np.array([-1, *(split.feature for split in splits for _ in split.firsts)])
    firsts = np.array([0, *(first for split in splits for first in split.firsts)])
    previous_lasts = np.array([0, 0, *(last for split in splits for last in split.lasts)])[:-1]
    eldest = np.array(
        [True, *(not child for split in splits for child in range(len(split.firsts)))]
    )
    bounds = np.full(len(features), np.nan)
    for feature in set(features[1:].tolist()):
        meaning, nodes = bins.meanings[feature], features == feature
        bounds[nodes] = meaning[firsts[nodes]]
        if not bins.is_ordered[feature]:
            continue
        bounds[nodes & eldest] = -np.inf
        # Where empty bins lie between two ranges, any cut across them divides the cases alike.
        if (gaps := nodes & ~eldest & (firsts > previous_lasts + 1)).any():
            data_type = bins.attributes[bins.inputs[feature]].field.coding.data_type
            cuts = central_cuts(meaning[previous_lasts[gaps] + 1], bounds[gaps], data_type)
            bounds[gaps] = np.fmin(cuts, bounds[gaps])
    return bounds


def _counts(branches: list[Branch], child_offsets: Indices, state_count: int) -> Floats:
    counts = np.empty((len(branches), state_count))
    for node in reversed(range(len(branches))):
        own = branches[node].counts
        below = counts[child_offsets[node] : child_offsets[node + 1]]
        counts[node] = below.sum(axis=0) if own is None else own
    return counts


def _formulas(branches: list[Branch], target: Numbers) -> Formulas:
    """Pack the formulas.

    A node in which the target is always missing estimates its parent's mean.
    """

    def constant(mean: float, variance: float) -> Formula:
        none = np.zeros(0)
        return Formula(
            mean=mean,
            variance=variance,
            residual_variance=variance,
            regressors=none.astype(np.int64),
            coefficients=none,
            gains=none,
            means=none,
            variances=none,
        )

    formulas = [branches[0].formula or constant(0, 0)]
    for node, branch in enumerate(branches):
        own = formulas[node]
        formulas += [child.formula or constant(own.mean, own.variance) for child in branch.children]
    extremes = (branch.extremes for branch in branches)
    return Formulas.of(formulas, [*map(partial(limits_of, target), formulas, extremes)])
