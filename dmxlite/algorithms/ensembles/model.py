"""A trained ensemble: binary trees as arrays over all their nodes.

A case's scores are `baseline` plus, for each tree, the `values` of the leaf that it reaches. From a
node it goes to `children[node, turns[first_turns[node] + bin]]`, where `bin` is its entry in row
`splits[node]` of `bins.apply(block)`. `scale` says what the scores are. For a case with inputs that
are not known, see `kernels.py`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from dmxlite.algorithms.content import ContentNode, NodeType
from dmxlite.algorithms.ensembles.bins import Binned, Bins
from dmxlite.algorithms.ensembles.kernels import (
    UNKNOWN,
    Steps,
    Turns,
    add_leaves,
    add_mean_leaves,
    mark_unknowns,
    pack_steps,
    reads_missing,
)
from dmxlite.algorithms.explain.explainer import Explainer
from dmxlite.algorithms.learners import Learner, LearnersModel, input_node
from dmxlite.algorithms.model import Portable
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block
from dmxlite.cases.validation import (
    require,
    require_counts,
    require_offsets,
    require_rising,
    require_shape,
    require_within,
)
from dmxlite.common.arrays import Codes, Floats, Indices, Mask
from dmxlite.errors import counted

if TYPE_CHECKING:
    from dmxlite.algorithms.forms.scorings import Scoring


class ScoreScale(Enum):
    """What an ensemble's scores are.

    Two classes have one score, which is the second's. More classes have a score each.
    """

    VALUE = "value"  # Of a continuous target, in its own units.
    PROBABILITY = "probability"  # A forest's. Leaves are already divided by the number of trees.
    LOG_ODDS = "log odds"  # Boosting's, under the logistic function or a softmax.


@dataclass(frozen=True, eq=False, kw_only=True)
class Ensemble(Learner):
    """The trees for one target, whether boosted or a forest."""

    bins: Bins  # Of the inputs that some node splits on.
    scale: ScoreScale
    baseline: Floats  # Per score.
    # Per tree. Its nodes run from its root to the next tree's, each parent before its children.
    roots: Indices
    first_scores: Indices  # Column c of the tree's values adds to score `first_scores[tree] + c`.
    # Per node.
    splits: Codes  # A position in `bins.inputs`; -1 for a leaf.
    children: Codes  # [node, 2], numbered across all trees; -1 for a leaf.
    first_turns: Codes
    covers: Floats  # The cases that it was grown on, counting repeats; its children's sum.
    values: Floats  # [node, column]. Above the leaves, the mean of its children's by cover.
    # For each distinct condition, 0 or 1 for each bin of its input.
    turns: Turns
    gains: Floats  # Per input: its share of what all splits took off the training loss.

    @property
    def has_log_odds(self) -> bool:
        """Whether its scores are log odds."""
        return self.scale is ScoreScale.LOG_ODDS

    def scores(self, binned: Binned) -> Floats:
        """Add up the trees' values, as [score, case]."""
        scores = self.baseline[:, None].repeat(binned.shape[1], axis=1)
        add_leaves(
            binned, self._steps, self.turns, self.roots, self.first_scores, self.values, scores
        )
        return scores

    def _mean_scores(self, binned: Binned) -> Floats:
        """Return `scores` where some bins are UNKNOWN. Alike cases, often many, are walked once."""
        is_partial, scores = (
            (binned == UNKNOWN).any(axis=0),
            np.empty((len(self.baseline), binned.shape[1])),
        )
        scores[:, ~is_partial] = self.scores(binned.compress(~is_partial, axis=1))
        rows = np.ascontiguousarray(binned.T[is_partial])
        distinct, places = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_inverse=True)
        means = self.baseline[:, None].repeat(len(distinct), axis=1)
        add_mean_leaves(
            distinct.view(rows.dtype).reshape(len(distinct), -1),
            *(self.splits, self.children, self.first_turns, self.turns, self.covers),
            *(self.roots, self.first_scores, self.values, means),
        )
        scores[:, is_partial] = means[:, places]
        return scores

    def scores_of(self, block: Block) -> Floats:
        """Bin a block's cases and add up the trees' values, as [score, case]."""
        binned = self.bins.apply(block)
        has_unknowns = mark_unknowns(binned, self.bins.inputs, block)
        return self._mean_scores(binned) if has_unknowns else self.scores(binned)

    def outputs(self, block: Block) -> Floats:
        scores = self.scores_of(block)
        if self.scale is ScoreScale.VALUE:
            return scores.T
        if len(scores) == 1:
            second = 0.5 + 0.5 * np.tanh(scores / 2) if self.has_log_odds else scores
            return np.concatenate([1 - second, second]).T
        if self.scale is ScoreScale.PROBABILITY:
            return scores.T
        odds = np.exp(scores - scores.max(axis=0))
        return np.asarray(odds / odds.sum(axis=0)).T

    def describe(self) -> str:
        leaves = np.count_nonzero(self.splits < 0)
        return f"{counted(len(self.roots), 'tree')}, with {leaves:,} leaves in all"

    def nodes(self, attributes: Attributes, parent: str) -> Iterator[ContentNode]:
        """List the inputs, the most useful first; then the trees, without their branches."""
        uses = np.bincount(self.splits + 1, minlength=len(self.gains) + 1)[1:].tolist()
        for position in np.argsort(-self.gains, kind="stable").tolist():
            index, text = int(self.bins.inputs[position]), counted(uses[position], "split")
            yield input_node(attributes, index, parent, text, self.gains[position])
        target = attributes[self.target]
        leaves = np.add.reduceat(self.splits < 0, self.roots, dtype=np.int64).tolist()
        has_own_state = len(self.baseline) > self.values.shape[1]
        for tree, root in enumerate(self.roots.tolist()):
            caption = f"Tree {tree + 1}"
            text = "1 leaf" if leaves[tree] == 1 else f"{leaves[tree]:,} leaves"
            if self.splits[root] >= 0:
                text += f", first split on {attributes[self.bins.inputs[self.splits[root]]].name}"
            if has_own_state:
                text += f", for {target.labels[self.classes[self.first_scores[tree]]]}"
            yield ContentNode(
                node_unique_name=f"{parent}1{tree:08x}",
                parent_unique_name=parent,
                node_type=NodeType.ENSEMBLE_TREE,
                attribute_name=target.name,
                node_caption=caption,
                node_description=text,
                node_support=self.covers[root],
                msolap_model_column=target.column,
                msolap_node_short_caption=caption,
            )

    @cached_property
    def _steps(self) -> Steps:
        return pack_steps(self.splits, self.first_turns, self.children)


@dataclass(frozen=True, eq=False)
class EnsembleModel(LearnersModel[Ensemble], Portable):
    """An ensemble for each target."""

    learners: tuple[Ensemble, ...]

    def tells_unmapped(self) -> Mask:
        return reads_missing(self.attributes)[: self.attributes.dense_count]

    def inputs_of(self, ensemble: Ensemble) -> Indices:
        return ensemble.bins.inputs

    def scorings(self) -> "list[Scoring]":
        from dmxlite.algorithms.ensembles.export import scorings_of

        return scorings_of(self.attributes, self.by_target, self.ageings)

    def exact_explainer(self, ensemble: Ensemble) -> Explainer:
        from dmxlite.algorithms.ensembles.explain import EnsembleExplainer

        classes = ensemble.classes if ensemble.has_log_odds else None
        return EnsembleExplainer(self, ensemble, classes)

    def validate(self) -> None:
        for ensemble in self.learners:
            ensemble.validate(self.attributes)
            class_count = len(ensemble.classes)
            require((ensemble.scale is type(ensemble.scale).VALUE) == (not class_count))
            require_shape((class_count if class_count > 2 else 1,), ensemble.baseline)
            validate_trees(ensemble, self.attributes)


def validate_trees(trees: Ensemble, attributes: Attributes) -> None:
    """Raise ValueError unless a saved ensemble's bins and nodes fit the attributes."""
    bins = trees.bins
    require_rising(bins.inputs, len(attributes))
    require_shape((len(bins.cuts),), bins.cuts)
    require_offsets(bins.cut_offsets, len(bins.inputs), len(bins.cuts))
    require_shape(bins.inputs.shape, trees.gains)
    bin_counts, (count, width) = bins.counts(attributes), trees.values.shape
    require(width > 0)
    require_shape((count,), trees.splits, trees.first_turns)
    require_counts((count,), trees.covers)
    require_shape((count, 2), trees.children)
    require_rising(trees.roots, count)
    require_shape(trees.roots.shape, trees.first_scores)
    require_within(trees.first_scores, len(trees.baseline) - width + 1)
    require_within(trees.splits, len(bin_counts), start=-1)
    require(trees.turns.ndim == 1 and trees.turns.max() <= 1 and trees.first_turns.min() >= 0)
    require((trees.first_turns + bin_counts[trees.splits.clip(0)]).max() <= len(trees.turns))
    inner = np.flatnonzero(trees.splits >= 0)
    children = trees.children[inner]
    require(trees.roots[0] == 0 and (trees.children[trees.splits < 0] == -1).all())
    require((children > inner[:, None]).all() and children.max() < count)
    ways_in = np.bincount(np.append(children, trees.roots), minlength=count)
    require((ways_in == 1).all())
