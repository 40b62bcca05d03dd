"""A model that came from PMML. It keeps the document, and scores as that says.

The content of a model that came from PMML: its trees' nodes and its clusters.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import Content, ContentNode, DistributionRow, NodeType, histogram
from dmxlite.algorithms.forms import scorings as forms
from dmxlite.algorithms.forms.answers import answer_of
from dmxlite.algorithms.forms.scorings import Link, Scores, Scoring, Shares, TreeForm
from dmxlite.algorithms.model import Clusterer, Portable, Predictor, cluster_caption
from dmxlite.algorithms.predictions import Prediction
from dmxlite.cases.attributes import UNSEEN, Attribute, Attributes, States
from dmxlite.cases.blocks import Block
from dmxlite.cases.schema import Scalar
from dmxlite.common.arrays import Floats, Indices
from dmxlite.errors import DataError, NotSupportedError
from dmxlite.interop.pmml.evaluation import Evaluator
from dmxlite.interop.pmml.read.document import Document

_ROOT_ID = "0"


def node_id(tree: int, node: int) -> str | None:
    return None if node < 0 else f"{tree + 1}.{node}"


def cluster_id(position: int) -> str:
    return f"{position + 1:03}"


def content_of(attributes: Attributes, scorings: Sequence[Scoring]) -> Content:
    nodes = [
        ContentNode(node_unique_name=_ROOT_ID, parent_unique_name=None, node_type=NodeType.MODEL)
    ]
    targets = {each.name: each for each in attributes if each.field.is_target}
    for at, scoring in enumerate(scorings):
        if scoring.finds_clusters:
            nodes += _clusters(scoring)
        elif isinstance(scoring.form, TreeForm) and len(scoring.form.nodes) > 1:
            nodes += _tree_nodes(at, scoring.form, targets[scoring.name])
    return Content.of_nodes(nodes)


def _clusters(scoring: Scoring) -> Iterator[ContentNode]:
    for at in range(len(scoring.states)):
        support = scoring.counts[at + 1] if scoring.counts else 0.0
        share = support / (sum(scoring.counts) or 1)
        yield ContentNode(
            node_unique_name=cluster_id(at),
            parent_unique_name=_ROOT_ID,
            node_type=NodeType.CLUSTER,
            node_caption=cluster_caption(at),
            msolap_node_short_caption=cluster_caption(at),
            node_probability=share,
            marginal_probability=share,
            node_support=support,
        )


def _tree_nodes(position: int, tree: TreeForm, target: Attribute) -> Iterator[ContentNode]:
    """They were read depth first, which is the order that content has."""
    parents = {to: at for at, node in enumerate(tree.nodes) for _, to in node.routes if to > at}
    root_type = NodeType.REGRESSION_TREE if target.field.is_continuous else NodeType.TREE
    for at, node in enumerate(tree.nodes):
        caption, parent = node.caption if at else "All", parents.get(at, -1)
        own_type = NodeType.INTERIOR if node.routes else NodeType.DISTRIBUTION
        yield ContentNode(
            node_unique_name=str(node_id(position, at)),
            parent_unique_name=node_id(position, parent) or _ROOT_ID,
            node_type=own_type if at else root_type,
            attribute_name=target.name,
            node_caption=caption,
            node_description=caption,
            node_probability=node.support / (tree.nodes[0].support or 1),
            marginal_probability=node.support / (tree.nodes[max(parent, 0)].support or 1),
            node_distribution=_distribution(node, target),
            node_support=node.support,
            msolap_model_column=target.column,
            msolap_node_short_caption=caption,
        )


def _distribution(node: forms.TreeNode, target: Attribute) -> list[DistributionRow]:
    if isinstance(outcome := node.outcome, Shares):
        counts = np.array([max(0, node.support - sum(outcome.counts)), *outcome.counts])
        shares = np.array([max(0, 1 - sum(outcome.probabilities)), *outcome.probabilities])
        return histogram(target, counts, shares.round(15))
    if outcome is None:
        return []
    variance = outcome.variance if isinstance(outcome.variance, float) else 0.0
    figures = np.array([0, node.support]), np.array([0.0, 1.0])
    return histogram(target, *figures, outcome.sum.constant, variance)


@dataclass(frozen=True, eq=False)
class OpenStates(States):
    """The last value stands for all that are not listed, which to PMML are not missing."""

    @cached_property
    def shown(self) -> pa.Array:
        return pa.array((None, *self.values[:-1]), self.data_type.arrow)

    def code(self, value: Scalar) -> int:
        code = super().code(value)
        return len(self.values) if code == UNSEEN else code


@dataclass(frozen=True, eq=False, kw_only=True)
class _StatedPrediction(Prediction):
    """PMML may predict another state than the likeliest, or none."""

    states: Indices

    def likeliest(self, with_missing: bool = False) -> Indices:
        if not with_missing:
            return self.states
        is_likelier = self.at(self.probability, self.states) > self.probability[:, 0]
        return np.asarray(self.states * is_likelier)


@dataclass(frozen=True, eq=False)
class ImportedModel(Predictor, Portable):
    """A column that is both predicted and an input has a field for each."""

    document: str

    def scorings(self) -> list[Scoring]:
        return self._scorings

    def content(self) -> Content:
        return content_of(self.attributes, self._scorings)

    def predict(self, block: Block, target: int) -> Prediction:
        name = self.attributes.dense[target].name
        at = [each.name for each in self._scorings].index(name)
        value, presence, variance, node, *chances = self._evaluators[at](*self._inputs(block))
        is_known = ~np.isnan(value)
        known = np.nan_to_num(np.column_stack(chances or [presence])) * is_known[:, None]
        probability = np.column_stack([(1 - known.sum(axis=1)).round(15).clip(0), known])
        nodes, supports = np.nan_to_num(node, nan=-1).astype(np.int64), self._supports[at]
        case_count = self.attributes.marginals.case_count
        return _StatedPrediction(
            probability=probability,
            support=probability * case_count if supports is None else supports[nodes],
            states=(np.nan_to_num(value) if chances else is_known).astype(np.int64),
            mean=None if chances else value,
            variance=None if chances else variance,
            node_ids=lambda: pa.array([node_id(at, each) for each in nodes.tolist()], pa.string()),
        )

    def explainer(self, target: int) -> NoReturn:
        raise NotSupportedError(
            "a model from PMML cannot be explained: it knows no typical case to compare with"
        )

    def validate(self) -> None:
        """Its document is read as strictly as at first, and no kernel scores it."""

    def _inputs(self, block: Block) -> tuple[dict[str, object], int]:
        columns = zip(self.attributes.dense, (*block.codes, *block.numbers), strict=True)
        return {field.name: values for field, values in columns if field.is_input}, len(block)

    @cached_property
    def _scorings(self) -> list[Scoring]:
        scorings = (each.scoring for each in Document.parse(self.document).readings())
        return sorted(scorings, key=lambda each: each.finds_clusters)

    @cached_property
    def _evaluators(self) -> list[Evaluator]:
        states = {
            field.name: field.coding.values
            for field in self.attributes.discrete
            if field.is_input and isinstance(field.coding, States)
        }
        return [Evaluator(answer_of(each), states) for each in self._scorings]

    @cached_property
    def _supports(self) -> list[Floats | None]:
        return [
            _node_supports(each.form, len(each.states))
            if isinstance(each.form, TreeForm) and each.form.nodes[0].support
            else None
            for each in self._scorings
        ]


def _node_supports(tree: TreeForm, state_count: int) -> Floats:
    """[node, state], with a last row for no node."""
    supports = np.zeros((len(tree.nodes) + 1, max(1, state_count) + 1))
    for row, node in zip(supports, tree.nodes, strict=False):
        row[1:] = node.outcome.counts if isinstance(node.outcome, Shares) else node.support
        row[0] = max(0, node.support - row.sum())
    return supports


@dataclass(frozen=True, eq=False)
class ImportedClusters(ImportedModel, Clusterer):
    @cached_property
    def cluster_ids(self) -> tuple[str, ...]:
        return tuple(map(cluster_id, range(len(self._scorings[-1].states))))

    @property
    def assigns_wholly(self) -> bool:
        form = self._scorings[-1].form
        return isinstance(form, Scores) and form.link is Link.WINNER

    def memberships(self, block: Block) -> Floats:
        return np.column_stack(self._placed(block)[-len(self.cluster_ids) :])

    def likeliest(self, block: Block) -> Indices:
        return self._placed(block)[0].astype(np.int64) - 1

    def log_likelihoods(self, block: Block) -> tuple[Floats, Floats]:
        raise NotSupportedError("a model from PMML cannot tell how likely a case is")

    def _placed(self, block: Block) -> list[Floats]:
        results = self._evaluators[-1](*self._inputs(block))
        if np.isnan(results[0]).any():
            raise DataError(
                "a case has a value that the model's PMML calls invalid, and so no cluster",
                hint='set invalidValueTreatment="asIs" or "asMissing" on its <MiningField>',
            )
        return results
