"""A model that came from PMML. It keeps the document, and scores as that says."""

from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import Content
from dmxlite.algorithms.forms.answers import answer_of
from dmxlite.algorithms.forms.scorings import Link, Scores, Scoring, Shares, TreeForm
from dmxlite.algorithms.model import Clusterer, Portable, Predictor
from dmxlite.algorithms.predictions import Prediction
from dmxlite.algorithms.viewer_data import NodeEstimate
from dmxlite.cases.attributes import UNSEEN, States
from dmxlite.cases.blocks import Block
from dmxlite.cases.schema import Scalar
from dmxlite.common.arrays import Floats, Indices
from dmxlite.errors import DataError, NotSupportedError
from dmxlite.interop.pmml.content import cluster_id, content_of, estimates_of, node_id
from dmxlite.interop.pmml.evaluation import Evaluator
from dmxlite.interop.pmml.read.document import Document


@dataclass(frozen=True, eq=False)
class OpenStates(States):
    """States whose last value stands for all that are not listed, which to PMML are not missing."""

    @cached_property
    def shown(self) -> pa.Array:
        return pa.array((None, *self.values[:-1]), self.data_type.arrow)

    def code(self, value: Scalar) -> int:
        code = super().code(value)
        return len(self.values) if code == UNSEEN else code


@dataclass(frozen=True, eq=False, kw_only=True)
class _StatedPrediction(Prediction):
    """A prediction that names its states: PMML may predict one that is not likeliest, or none."""

    states: Indices

    def likeliest(self, with_missing: bool = False) -> Indices:
        if not with_missing:
            return self.states
        is_likelier = self.at(self.probability, self.states) > self.probability[:, 0]
        return np.asarray(self.states * is_likelier)


@dataclass(frozen=True, eq=False)
class ImportedModel(Predictor, Portable):
    """Predicts by evaluating the forms that its document is read into.

    A column that is both predicted and an input has a field for each use.
    """

    document: str

    def scorings(self) -> list[Scoring]:
        return self._scorings

    def content(self) -> Content:
        return content_of(self.attributes, self._scorings)

    def node_estimates(self) -> dict[str, NodeEstimate]:
        return estimates_of(self._scorings)

    def predict(self, block: Block, target: int) -> Prediction:
        name = self.attributes.dense[target].name
        position = [scoring.name for scoring in self._scorings].index(name)
        value, presence, variance, node, *chances = self._evaluators[position](*self._inputs(block))
        is_known = ~np.isnan(value)
        known = np.nan_to_num(np.column_stack(chances or [presence])) * is_known[:, None]
        probability = np.column_stack([(1 - known.sum(axis=1)).round(15).clip(0), known])
        nodes, supports = np.nan_to_num(node, nan=-1).astype(np.int64), self._supports[position]
        case_count = self.attributes.marginals.case_count
        return _StatedPrediction(
            probability=probability,
            support=probability * case_count if supports is None else supports[nodes],
            states=(np.nan_to_num(value) if chances else is_known).astype(np.int64),
            mean=None if chances else value,
            variance=None if chances else variance,
            node_ids=lambda: pa.array(
                [node_id(position, number) for number in nodes.tolist()], pa.string()
            ),
        )

    def explainer(self, target: int) -> NoReturn:
        raise NotSupportedError(
            "a model from PMML cannot be explained: it knows no typical case to compare with"
        )

    def validate(self) -> None:
        """Check nothing: its document is read as strictly as at first, and no kernel scores it."""

    def _inputs(self, block: Block) -> tuple[dict[str, object], int]:
        columns = zip(self.attributes.dense, (*block.codes, *block.numbers), strict=True)
        return {field.name: values for field, values in columns if field.is_input}, len(block)

    @cached_property
    def _scorings(self) -> list[Scoring]:
        scorings = (reading.scoring for reading in Document.parse(self.document).readings())
        return sorted(scorings, key=lambda each: each.finds_clusters)

    @cached_property
    def _evaluators(self) -> list[Evaluator]:
        states = {
            field.name: field.coding.values
            for field in self.attributes.discrete
            if field.is_input and isinstance(field.coding, States)
        }
        return [Evaluator(answer_of(scoring), states) for scoring in self._scorings]

    @cached_property
    def _supports(self) -> list[Floats | None]:
        return [
            _node_supports(scoring.form, len(scoring.states))
            if isinstance(scoring.form, TreeForm) and scoring.form.nodes[0].support
            else None
            for scoring in self._scorings
        ]


@dataclass(frozen=True, eq=False)
class ImportedClusters(ImportedModel, Clusterer):
    """An imported model whose last scoring finds clusters."""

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


def _node_supports(tree: TreeForm, state_count: int) -> Floats:
    """Return the supports [node, state], with a last row for no node."""
    supports = np.zeros((len(tree.nodes) + 1, max(1, state_count) + 1))
    for row, node in zip(supports, tree.nodes, strict=False):
        row[1:] = node.outcome.counts if isinstance(node.outcome, Shares) else node.support
        row[0] = max(0, node.support - row.sum())
    return supports
