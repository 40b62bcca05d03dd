"""A trained decision-trees model."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow.compute as pc

from dmxlite.algorithms.content import Content
from dmxlite.algorithms.deviations import aged
from dmxlite.algorithms.explain.explainer import Explainer
from dmxlite.algorithms.formulas import check_terms, formula_estimate
from dmxlite.algorithms.model import NodeSorter, Portable, target_state_count
from dmxlite.algorithms.per_target import PerTargetModel
from dmxlite.algorithms.predictions import Prediction
from dmxlite.algorithms.trees.content import ROOT_ID, content_of
from dmxlite.algorithms.trees.tree import Tree
from dmxlite.algorithms.trees.walk import estimate, leaves_of
from dmxlite.algorithms.viewer_data import InputGain, NodeEstimate
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block
from dmxlite.cases.validation import (
    require,
    require_counts,
    require_offsets,
    require_shape,
    require_within,
)
from dmxlite.common.arrays import Indices, Mask, owners_of

if TYPE_CHECKING:
    from dmxlite.algorithms.forms.scorings import Scoring


@dataclass(frozen=True, eq=False)
class TreeModel(PerTargetModel[Tree], NodeSorter, Portable):
    """A decision tree for each target."""

    trees: tuple[Tree, ...]

    def scorings(self) -> "list[Scoring]":
        from dmxlite.algorithms.trees.export import scorings_of

        return scorings_of(self.attributes, self.by_target, self.ageings)

    def tells_unmapped(self) -> Mask:
        return np.zeros(self.attributes.dense_count, dtype=np.bool_)

    def content(self) -> Content:
        return content_of(self.attributes, self.trees)

    def node_estimates(self) -> dict[str, NodeEstimate]:
        estimates = {}
        for tree in self.trees:
            if tree.formulas:
                for node, node_id in enumerate(tree.ids.to_pylist()):
                    formula = tree.formulas[node]
                    names = [self.attributes[index].name for index in formula.regressors]
                    estimates[node_id] = formula_estimate(formula, names)
        return estimates

    def parts(self) -> tuple[Tree, ...]:
        return self.trees

    def predict_with(self, tree: Tree, block: Block) -> Prediction:
        nodes = self._nodes_of(tree, block)
        prediction = Prediction(
            probability=tree.probabilities,
            support=tree.counts,
            outcomes=nodes,
            node_ids=lambda: tree.ids,
        )
        if not tree.formulas:
            return prediction
        mean, variance = estimate(tree, tree.formulas, block, nodes)
        return replace(
            prediction, mean=mean, variance=aged(variance, block, self.ageings[tree.target])
        )

    def inputs_of(self, tree: Tree) -> Indices:
        split_on = tree.inputs[tree.inputs >= 0]
        return np.union1d(split_on, tree.formulas.regressors if tree.formulas else split_on)

    def input_gains(self) -> list[InputGain]:
        """Return the splits' gains, then those of the leaves' formulas, which make predictions."""
        splits, terms = [], []
        for tree in self.trees:
            for node in tree.depth_first():
                if (source := int(tree.inputs[node])) >= 0:
                    splits.append(InputGain(source, tree.target, float(tree.gains[node])))
                elif tree.formulas:
                    formula = tree.formulas[node]
                    pairs = zip(formula.regressors.tolist(), formula.gains.tolist(), strict=True)
                    terms += [InputGain(regressor, tree.target, gain) for regressor, gain in pairs]
        return splits + terms

    def exact_explainer(self, tree: Tree) -> Explainer:
        from dmxlite.algorithms.trees.explain import TreeExplainer

        return TreeExplainer(self, tree)

    def in_node(self, block: Block, node_id: str) -> Mask:
        if node_id == ROOT_ID:
            return np.ones(len(block), dtype=np.bool_)
        tree = self.by_target[int(node_id[1:9], 16)]
        below = pc.starts_with(tree.ids, node_id).to_numpy(zero_copy_only=False)
        return np.asarray(below[leaves_of(tree, block)])

    def validate(self) -> None:
        attributes = self.attributes
        for tree in self.trees:
            require_counts((len(tree), target_state_count(attributes, tree.target)), tree.counts)
            require_counts(tree.counts.shape, tree.probabilities)
            require_within(tree.inputs, len(attributes), start=-1)
            _validate_branches(tree)
            _validate_bounds(tree, attributes)
            require(bool(tree.formulas) == attributes.is_continuous[tree.target])
            if formulas := tree.formulas:
                per_node = formulas.mean, formulas.variance, formulas.residual_variance
                require_shape((len(tree),), *per_node, formulas.low, formulas.high)
                require_shape(formulas.regressors.shape, formulas.lows, formulas.highs)
                require_offsets(formulas.offsets, len(tree), len(formulas.regressors))
                require_within(formulas.regressors, len(attributes))
                require(attributes.is_continuous[formulas.regressors].all())
                check_terms(formulas)

    def _nodes_of(self, tree: Tree, block: Block) -> Indices:
        """Return each case's leaf, or the root if the query gives no input at all."""
        supplied = block.supplied
        if len(tree) > 1 and (
            supplied[tree.inputs[0]] or (supplied & self.attributes.inputs_for(tree.target)).any()
        ):
            return leaves_of(tree, block)
        return np.zeros(len(block), dtype=np.int64)


def _validate_branches(tree: Tree) -> None:
    count, offsets = len(tree), tree.child_offsets
    require_shape((count,), tree.inputs, tree.gains, tree.bounds, tree.defaults, tree.has_missing)
    require_offsets(offsets, count, count, start=1)
    require((owners_of(offsets) <= np.arange(count - 1)).all())
    has_default = (offsets[:-1] <= tree.defaults) & (tree.defaults < offsets[1:])
    require(np.where(tree.inputs < 0, offsets[:-1] == offsets[1:], has_default).all())


def _validate_bounds(tree: Tree, attributes: Attributes) -> None:
    bounds, parents = tree.bounds[1:], tree.parents[1:]
    inputs, nodes = tree.inputs[parents], np.arange(1, len(tree))
    is_first, is_last = (nodes == tree.child_offsets[parents + at] - at for at in (0, 1))
    is_range = np.where(is_first, bounds == -np.inf, np.isfinite(bounds))
    is_state = (bounds >= 0) & (bounds < attributes.state_counts[inputs])
    is_rest = np.isnan(bounds) & is_last & ~is_first
    require((np.where(attributes.is_continuous[inputs], is_range, is_state) | is_rest).all())
