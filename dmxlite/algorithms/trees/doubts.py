"""Making a tree no surer than a trial tree proved to be on other groups, or at later times.

A tree takes each case as separate evidence, so it can give a leaf to one customer's rows alone.
"""

from dataclasses import replace

import numpy as np

from dmxlite.algorithms.deviations import LEAST_SHARE, widening_for
from dmxlite.algorithms.discounting import best_discount
from dmxlite.algorithms.trees.tree import Tree
from dmxlite.algorithms.trees.walk import estimate, leaves_of
from dmxlite.cases.blocks import Block
from dmxlite.cases.weights import weighed, weights_at


def doubted(tree: Tree, trial: Tree, judging: Block) -> Tree:
    """Return the tree, as much less sure as `trial` should have been of the `judging` cases."""
    return (_widened if tree.formulas else _discounted)(tree, trial, judging)


def _discounted(tree: Tree, trial: Tree, judging: Block) -> Tree:
    """Move each node's probabilities towards the root's."""
    first = 0 if judging.attributes.learns_missing(tree.target) else 1
    states = judging.states_of(tree.target)
    is_known = (states >= first) & (trial.counts[0, states] > 0)
    states, leaves = states[is_known], leaves_of(trial, judging)[is_known]
    totals, weights = (
        trial.probabilities[:, first:].sum(axis=1),
        weights_at(judging.weights, is_known),
    )
    by_leaf = np.array([trial.probabilities[leaves, states], totals[leaves]])
    by_root = np.array([trial.probabilities[0, states], np.full(len(states), totals[0])])

    def log_likelihood(discount: float) -> float:
        actual, known = by_leaf + discount * (by_root - by_leaf)
        return float(weighed(np.log(actual / known), weights).sum())

    own = tree.probabilities
    return replace(tree, probabilities=own + best_discount(log_likelihood) * (own[0] - own))


def _widened(tree: Tree, trial: Tree, judging: Block) -> Tree:
    """Add to each node's variance what the trial's fell short by."""
    assert tree.formulas
    assert trial.formulas
    answers = judging.numbers_of(tree.target)
    is_known = ~np.isnan(answers)
    if not is_known.any() or not (least := LEAST_SHARE * tree.formulas.variance[0]):
        return tree
    estimates, stated = estimate(trial, trial.formulas, judging, leaves_of(trial, judging))
    errors, stated = (answers - estimates)[is_known], stated[is_known] + least
    shortfall = max(
        0.0, float(np.average(errors**2 - stated, weights=weights_at(judging.weights, is_known)))
    )
    scale, floor, _ = widening_for(errors, stated + shortfall, np.zeros(len(errors)))
    variances = scale * (tree.formulas.residual_variance + shortfall) + floor
    return replace(tree, formulas=replace(tree.formulas, residual_variance=variances))
