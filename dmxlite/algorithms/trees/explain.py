"""Exact explanations of a decision tree, by TreeSHAP."""

from dataclasses import replace

import numpy as np

from dmxlite.algorithms.explain.explainer import ExactExplainer, Explanation
from dmxlite.algorithms.explain.paths import Edges, Paths, Terms
from dmxlite.algorithms.model import Predictor
from dmxlite.algorithms.trees.tree import Formulas, Tree
from dmxlite.algorithms.trees.walk import choose, estimate, leaves_of
from dmxlite.cases.blocks import Block, values_of
from dmxlite.common.arrays import Codes, Floats, Indices, offsets_of, owners_of


class TreeExplainer(ExactExplainer):
    """Explains one tree. A leaf's formula hangs below it, with a node for each regressor."""

    def __init__(self, model: Predictor, tree: Tree) -> None:
        super().__init__(model, tree.target)
        self._tree, self._is_range = tree, model.attributes.is_continuous[self.inputs]
        split_on = tree.inputs[tree.parents[1:]]
        is_bound = ~np.isnan(tree.bounds[1:])
        # A value's bin is the last of these that it reaches or, for a state, equals; else 0.
        self._marks = [
            np.append(np.nan, np.unique(tree.bounds[1:][is_bound & (split_on == index)]))
            for index in self.inputs
        ]
        formulas = tree.formulas
        owners = owners_of(formulas.offsets) if formulas else np.zeros(0, dtype=np.int64)
        self._terms = np.flatnonzero(tree.inputs[owners] < 0)
        self._term_leaves = owners[self._terms]
        first_turns, turns = self._turns()
        self._paths = Paths(self._edges(first_turns), turns)

    @property
    def work(self) -> int:
        return len(self._paths)

    def _explain(self, block: Block, state: int) -> Explanation:
        tree, numbers = self._tree, values_of(block, self.inputs)
        own = tree.formulas.mean if tree.formulas else tree.probabilities[:, state]
        values = np.append(np.where(tree.inputs < 0, own, 0), np.zeros(len(self._terms)))
        terms = self._priced(tree.formulas, block, numbers) if tree.formulas else None
        found = self._paths.shapley_values(self._bins(numbers), values, terms)
        return Explanation(self._paths.mean(values), found)

    def _bins(self, numbers: Floats) -> Codes:
        bins = np.empty(numbers.shape, dtype=np.int32)
        for row, (marks, values) in enumerate(zip(self._marks, numbers, strict=True)):
            reached = marks[1:].searchsorted(values, side="right")
            is_claimed = (
                values >= marks[reached] if self._is_range[row] else values == marks[reached]
            )
            bins[row] = reached * is_claimed
        return bins

    def _turns(self) -> tuple[Indices, Codes]:
        """Return where each split's turns start, and the turns: the child that each bin goes to."""
        tree, tables = self._tree, []
        for node, row in enumerate(self.inputs.searchsorted(tree.inputs).tolist()):
            children = tree.children(node)
            tables.append(np.empty(len(self._marks[row]) if children else 0, dtype=np.uint32))
            if children:
                bounds, default = tree.bounds[children], tree.defaults[node] - children.start
                choose(self._marks[row], bounds, self._is_range[row], default, tables[-1])
        return offsets_of(np.array([*map(len, tables)])), np.concatenate(tables).astype(np.int32)

    def _edges(self, first_turns: Indices) -> Edges:
        tree, none = self._tree, np.zeros(len(self._terms), dtype=np.int64)
        parents, covers = tree.parents, tree.counts.sum(axis=1)
        regressors = tree.formulas.regressors[self._terms] if tree.formulas else none
        return Edges(
            parents=np.append(parents, self._term_leaves),
            inputs=self.inputs.searchsorted(np.append(tree.inputs[parents], regressors)),
            first_turns=np.append(first_turns[parents], none - 1),
            turn=np.append(np.arange(len(tree)) - tree.child_offsets[parents], none),
            shares=np.append(covers / np.maximum(covers[parents], 1), none),
        )

    def _priced(self, formulas: Formulas, block: Block, numbers: Floats) -> Terms:
        """Return the formulas' terms.

        Where limits hold a case's estimate, its terms shrink alike.
        """
        tree, terms, leaves = self._tree, self._terms, leaves_of(self._tree, block)
        endless = np.full(len(tree), np.inf)
        unbounded = replace(formulas, low=-endless, high=endless)
        held, free = (
            estimate(tree, version, block, leaves)[0] - formulas.mean[leaves]
            for version in (formulas, unbounded)
        )
        return Terms(
            first=len(tree),
            slopes=formulas.coefficients[terms],
            centres=formulas.means[terms],
            lows=formulas.lows[terms],
            highs=formulas.highs[terms],
            numbers=numbers,
            leaves=leaves,
            shrinkages=np.divide(held, free, out=np.ones(len(block)), where=held != free),
        )
