"""How far a regression tree's formulas are trusted: their limits, and the variances they state."""

from dataclasses import replace

import numpy as np

from dmxlite.algorithms.deviations import LEAST_SHARE, widening_for
from dmxlite.algorithms.formulas import Formula
from dmxlite.algorithms.trees.regression import EXACT
from dmxlite.algorithms.trees.tree import Formulas, Tree
from dmxlite.algorithms.trees.walk import estimate, leaves_of
from dmxlite.cases.attributes import Numbers
from dmxlite.cases.blocks import Block
from dmxlite.common.arrays import Floats

# A formula that explains 99% of the variance goes 85% of the way on; at 80%, it goes 3%.
_EXACTNESS_POWER = 16
# A tail is what lies over so many deviations from the mean, and is lengthened by so many times.
_TAIL_FROM, _TAIL_STRETCH = 2, 4
# Ancestors count as so many cases if residuals are normal, and as more if their tails are heavy.
_BORROWED_CASES = 4.0
_NORMAL_KURTOSIS = 3.0
# Choosing a term from many costs about as much as fitting it.
_CASES_PER_TERM = 2
_MOST_HIDDEN = 0.99


def limits_of(target: Numbers, formula: Formula, extremes: Floats | None) -> Floats:
    """Return how far each regressor, and then the estimate, may go: as far as the cases went.

    A formula that is all but exact goes on for up to half of that range. A good one also follows a
    long tail, where the next case may well be the largest yet, but only to the target's own ends.
    """
    means = np.append(formula.means, formula.mean)
    if extremes is None:
        return np.array([means, means])
    ends = np.array([np.minimum(extremes[0], means), np.maximum(extremes[1], means)])
    explained = 1 - formula.residual_variance / formula.variance if formula.variance else 0
    deviations = np.sqrt(np.append(formula.variances, formula.variance))
    tails = _TAIL_STRETCH * explained**2 * (abs(ends - means) - _TAIL_FROM * deviations)
    tails[:, -1] = np.minimum(tails[:, -1], abs(ends[:, -1] - (target.low, target.high)))
    margins = np.maximum(tails, (ends[1] - ends[0]) / 2 * explained**_EXACTNESS_POWER)
    limits = ends + margins * [[-1], [1]]
    if target.low >= 0:
        limits[0, -1] = max(limits[0, -1], 0)
    return np.asarray(limits)


def with_spreads(tree: Tree, sample: Block) -> Tree:
    """Return the tree with variances that cover unseen cases, given some training cases.

    A leaf's own residuals say too little: it has few cases, and was chosen because they fit. So it
    borrows from its ancestors, and the whole tree is then checked against its errors.
    """
    formulas, targets = tree.formulas, sample.numbers_of(tree.target)
    assert formulas
    sizes, leaves = tree.counts[:, 1], leaves_of(tree, sample)
    known = ~np.isnan(targets)
    estimates, leaves = estimate(tree, formulas, sample, leaves)[0][known], leaves[known]
    errors = targets[known] - estimates
    least = LEAST_SHARE * formulas.variance[0]
    if not least:
        return tree
    borrowed = _BORROWED_CASES * _tail_weight(errors, formulas.residual_variance[leaves] + least)
    variances = _borrowing(tree, formulas, borrowed) + least
    if not len(errors):
        return replace(tree, formulas=replace(formulas, residual_variance=variances))
    # What each case's leaf would state without that case.
    weights = sizes[leaves] + borrowed
    guesses = np.maximum(variances[leaves] * weights - errors**2, 0) / (weights - 1) + least
    shifts = estimates - formulas.mean[leaves]
    # A case far along its formula pulls the formula to itself, and so hides most of its error.
    explained = sizes * np.maximum(formulas.variance - formulas.residual_variance, least)
    hidden = np.minimum(shifts**2 / explained[leaves], _MOST_HIDDEN)
    scale, floor, growth = widening_for(errors / (1 - hidden), guesses, shifts)
    widened = replace(formulas, residual_variance=scale * variances + floor, growth=growth)
    return replace(tree, formulas=widened)


def _tail_weight(errors: Floats, variances: Floats) -> float:
    """The kurtosis of the standardised errors over a normal's, and at least 1."""
    squares = errors**2 / variances
    if squares.sum() < 1:  # The errors are only rounding.
        return 1.0
    kurtosis = float(np.mean(squares**2) / squares.mean() ** 2)
    return max(1.0, kurtosis / _NORMAL_KURTOSIS)


def _borrowing(tree: Tree, formulas: Formulas, borrowed: float) -> Floats:
    """Each node's variance, raised towards that of the leaves under its ancestors."""
    sizes, parents = tree.counts[:, 1], tree.parents.tolist()
    squares = formulas.residual_variance * sizes * (tree.inputs < 0)
    for node in range(len(tree) - 1, 0, -1):
        squares[parents[node]] += squares[node]
    pooled = squares / (sizes + borrowed)
    pooled[0] = squares[0] / sizes[0]
    if len(tree) > 1 and pooled[0] <= EXACT * formulas.variance[0]:
        # With no error to go by, suppose that one more case had landed in the wrong leaf.
        pooled[0] = formulas.variance[0] / (sizes[0] + 1)
    shares = borrowed / (sizes + borrowed)
    for node in range(1, len(tree)):
        pooled[node] += shares[node] * pooled[parents[node]]
    variances = np.max([formulas.residual_variance, pooled, shares * pooled[0]], axis=0)
    spent = _CASES_PER_TERM * (np.diff(formulas.offsets) + 1)
    return np.asarray(variances * np.minimum((sizes + spent) / np.maximum(sizes - spent, 1), 4))
