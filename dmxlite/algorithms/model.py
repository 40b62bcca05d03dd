"""A trained model, and the capabilities that it may offer.

Functions, measures and procedures are written once against these, never against an algorithm.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.content import Content
from dmxlite.algorithms.predictions import Forecast, Prediction
from dmxlite.algorithms.recommendations import (
    Candidates,
    ItemRequest,
    Presence,
    Recommendations,
    rank_items,
)
from dmxlite.algorithms.viewer_data import (
    ClusterHistogram,
    InputGain,
    ItemLists,
    NodeEstimate,
    TargetWeights,
)
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block
from dmxlite.cases.series.panels import NO_POINTS, NewPoints, Panel
from dmxlite.cases.validation import require
from dmxlite.common.arrays import Codes, Floats, Indices, Mask
from dmxlite.runtime.monitor import Monitor

if TYPE_CHECKING:
    from dmxlite.algorithms.equations import Equation
    from dmxlite.algorithms.explain.explainer import Explainer
    from dmxlite.algorithms.forms.scorings import RuleSet, Scoring

LOG_OF_LARGEST_FLOAT = 709.0


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """What an algorithm has learnt. It is immutable, and so safe to share between threads.

    Its fields are only NumPy arrays, JSON scalars, and tuples and frozen dataclasses of those, so
    that one piece of code can save any model. What is derived from them is a `cached_property`.
    """

    attributes: Attributes

    @abstractmethod
    def content(self) -> Content:
        """Return the nodes of `.CONTENT`, the root first and each parent before its children."""

    @abstractmethod
    def validate(self) -> None:
        """Raise ValueError unless the arrays of this saved model fit together.

        Kernels check no bounds. The types of its fields, and its attributes, are checked first.
        """

    def inputs_used(self) -> Indices:
        """Return the only inputs that can change any of its answers. By default that is all."""
        return np.flatnonzero(self.attributes.is_input)

    @cached_property
    def unused_columns(self) -> frozenset[str]:
        """The names of the case-level attributes that are not among `inputs_used`.

        In a model from PMML, a target that is also an input has two attributes of one name.
        """
        names = [field.name for field in self.attributes.dense]
        used = (names[index] for index in self.inputs_used().tolist() if index < len(names))
        return frozenset(names).difference(used)

    def tells_unmapped(self) -> Mask:
        """Mark the case-level attributes for which an unmapped column is not the same as NULL.

        Whether a target has any mapped input at all may matter in any model.
        """
        return np.ones(self.attributes.dense_count, dtype=np.bool_)

    def node_estimates(self) -> dict[str, NodeEstimate]:
        """Return, by node id, the estimate of each tree node that predicts a number."""
        return {}

    def mended(self) -> Model:
        """Return this model, saved in format 1, with whatever gave wrong answers trained again."""
        return self


class Predictor(Model):
    """A model that gives a distribution over any target attribute."""

    @abstractmethod
    def predict(self, block: Block, target: int) -> Prediction:
        """Predict one target for a block of cases.

        A case's answer depends neither on the block's other cases nor on its own target.
        """

    def learnt(self, targets: Indices) -> Mask:
        """Mark the targets for which more was learnt than their marginals."""
        return np.ones(len(targets), dtype=np.bool_)

    def inputs_read(self, target: int) -> Indices:
        """Return, rising, the only attributes that can change what is predicted of `target`."""
        return np.flatnonzero(self.attributes.inputs_for(target))

    def input_gains(self) -> list[InputGain]:
        """Return the gain of each split and formula term. A model that has neither gives none."""
        return []

    def explainer(self, target: int) -> Explainer:
        """Return what explains a target's predictions: by sampling, unless this is overridden."""
        from dmxlite.algorithms.explain.sampling import SamplingExplainer

        return SamplingExplainer(self, target)

    def presence(self, block: Block, targets: Indices) -> Presence:
        """Predict many items' attributes. A model overrides this if they can share the work."""
        predictions = (self.predict(block, target) for target in targets.tolist())
        return Presence.of(predictions, len(targets), len(block))

    def recommend(self, block: Block, request: ItemRequest) -> Recommendations:
        """Rank a predictable table's items. By default each is predicted as a target of its own."""
        learnt = self.learnt(request.targets)
        presence = self.presence(block, request.targets[learnt])
        return rank_items(block, request, learnt, presence, self.predict)

    def items_held(self, request: ItemRequest) -> int:
        """Estimate how many items `recommend` holds per case, which bounds a block's size."""
        if request.count is None or request.candidates is Candidates.INPUT_ONLY:
            return len(request.targets)
        return int(self.learnt(request.targets).sum()) + request.count


class Portable(Model):
    """A model that can describe its arithmetic, for a database or another tool to follow."""

    @abstractmethod
    def scorings(self) -> list[Scoring]:
        """Describe how each target is predicted, and last how a case's cluster is found.

        Raises NotSupportedError if this model cannot be described so.
        """


class StateCounter(Model):
    """Knows how many training cases have each state of an input with each state of a target."""

    @abstractmethod
    def counts_by_input(self, target: int) -> dict[int, Floats]:
        """Return counts [input's state, target's state] by input attribute, the strongest first."""


class Layered(Model):
    """Predicts through layers of weights, which it can hand to a viewer."""

    @property
    @abstractmethod
    def layered_targets(self) -> list[int]:
        """The targets that have output nodes, in the order of those nodes."""

    @abstractmethod
    def weights(self, target: int) -> TargetWeights:
        """Return the weights that lead to one of `layered_targets`."""


class Regressor(Model):
    """A model that may be a weighted sum of its inputs, and can then list the weights."""

    @abstractmethod
    def equations(self) -> list[Equation]:
        """Return an equation for each target that was learnt, or raise NotSupportedError."""


class NodeSorter(Model):
    """A model that can say which cases fall in a node of its content."""

    @abstractmethod
    def in_node(self, block: Block, node_id: str) -> Mask:
        """Mark the cases that are in the node or below it. The id is one of the content's."""


class Clusterer(NodeSorter):
    """A model that shares each case among clusters, which are nodes of its content."""

    @property
    @abstractmethod
    def cluster_ids(self) -> tuple[str, ...]:
        """The clusters' node ids. The first is captioned `Cluster 1`, and so on."""

    @property
    def assigns_wholly(self) -> bool:
        """Whether every membership is 0 or 1."""
        return False

    @abstractmethod
    def memberships(self, block: Block) -> Floats:
        """Return each case's share in each cluster, as [case, cluster], given all the inputs.

        Each row adds up to 1.
        """

    @abstractmethod
    def likeliest(self, block: Block) -> Indices:
        """Return each case's cluster of highest membership, the first on a tie."""

    @abstractmethod
    def log_likelihoods(self, block: Block) -> tuple[Floats, Floats]:
        """Return how likely each case's inputs are, in logs: by the model, and without clusters.

        The second is the figure that is typical without clusters, against which the first is
        normalized.
        """

    def cluster_histograms(self) -> list[ClusterHistogram]:
        """Return each attribute's distribution in the clusters, or none if the model lacks them."""
        return []

    def case_likelihood(self, block: Block, normalized: bool = True) -> Floats:
        """Return PredictCaseLikelihood: how usual each case is, from 0 to 1 if `normalized`."""
        modelled, marginal = self.log_likelihoods(block)
        if block.has_wild is not None:  # The value was read as Missing, but the case is not usual.
            modelled = np.where(block.has_wild, -np.inf, modelled)
        if normalized:
            return np.exp(-np.logaddexp(0, marginal - modelled))
        return np.exp(np.minimum(modelled, LOG_OF_LARGEST_FLOAT))

    def in_node(self, block: Block, node_id: str) -> Mask:
        """A case is in its likeliest cluster, and in every node that is not a cluster."""
        if node_id not in self.cluster_ids:
            return np.ones(len(block), dtype=np.bool_)
        return np.asarray(self.likeliest(block) == self.cluster_ids.index(node_id))


class AnomalyScorer(Model):
    """A model that says how odd each case is."""

    @abstractmethod
    def anomaly(self, block: Block) -> Floats:
        """Return each case's score from 0 to 1, whatever the block's other cases are."""

    @abstractmethod
    def anomaly_explainer(self) -> Explainer:
        """Return what shares those scores among the inputs."""


class Continuation(NamedTuple):
    """How sequences go on, if each step takes its likeliest state."""

    states: Codes  # [case, step]
    probabilities: Floats  # [case, step, state], given the steps before. State 0 is the end.


class Sequencer(Clusterer):
    """A clusterer whose clusters also tell how the sequence of `attributes` goes."""

    @abstractmethod
    def continuation(self, block: Block, step_count: int) -> Continuation:
        """Predict the next steps of each case's sequence.

        Here a sequence is read as a beginning; everywhere else it is read as whole.
        """

    @abstractmethod
    def step_chances(self) -> Floats:
        """Return the chances [group, from, to] of each step: in all cases, then in each cluster.

        State 0 is no state: row 0 holds the chances of starting, and column 0 those of ending.
        """

    @abstractmethod
    def sample_cases(self, monitor: Monitor) -> tuple[Block, Indices]:
        """Draw synthetic cases, and return them with the cluster that each came from."""

    @abstractmethod
    def clusters_of(self, node_id: str) -> Mask:
        """Mark the clusters whose cases a node of the content speaks of."""


def cluster_caption(position: int) -> str:
    """Return the default caption of the cluster at this position, which counts from 0."""
    return f"Cluster {position + 1}"


@dataclass(frozen=True, eq=False)
class Forecaster(Model):
    """A model that continues each series of its panel from that series' own end."""

    panel: Panel

    @property
    @abstractmethod
    def node_ids(self) -> pa.Array:
        """The ids of the nodes that can answer. A forecast's `nodes` are positions in these."""

    @property
    @abstractmethod
    def seasons(self) -> Indices:
        """Each series' main period; 1 if it has none."""

    @property
    @abstractmethod
    def bounds(self) -> tuple[Floats, Floats]:
        """Each series' floor and ceiling, for its forecasts and their bands; infinite if none."""

    @abstractmethod
    def equation_figures(self) -> dict[str, list[tuple[str, float]]]:
        """Return, by node id, the named figures of each ARIMA and smoothing model."""

    @abstractmethod
    def forecast(self, step_count: int, monitor: Monitor, new: NewPoints = NO_POINTS) -> Forecast:
        """Forecast every series, as a query shows it: in bounds, and whole for a LONG column.

        A step that has a new point echoes it, and later steps build on it. The steps' known
        inputs are `panel.future_inputs(step_count, new)`.
        """

    @abstractmethod
    def quantiles(self, forecast: Forecast, series: Indices, probability: float) -> Floats:
        """Return, within the bounds, the values that are this likely not to be exceeded.

        `forecast` holds any cells of this model's forecasts, and `series` says whose they are.
        """

    @abstractmethod
    def hindcast(self, step_count: int, monitor: Monitor) -> Forecast:
        """Predict each series' last slices, with models that had not seen them."""

    @abstractmethod
    def replacing(self, new: NewPoints, monitor: Monitor) -> Forecaster:
        """Return a copy in which the new points push out the oldest values.

        Its coefficients and times stay the same.
        """

    @abstractmethod
    def without_last(self, slices: int, monitor: Monitor) -> Forecaster:
        """Train afresh on shorter series. There is no answer for those that become too short."""


@dataclass(frozen=True, kw_only=True)
class RulePage:
    """Which rules or itemsets to list: filter, then sort, then take `first` to `last` from 0."""

    first: int
    last: int
    sort: int
    pattern: str
    long_names: bool


class RuleBook(Model):
    """A model that holds itemsets and rules. Arguments that make no sense raise BindError."""

    @abstractmethod
    def baskets(self) -> RuleSet:
        """Describe its items, itemsets and rules as a form, for an export."""

    @abstractmethod
    def statistics(self) -> pa.Table:
        """Return the summary of its itemsets and rules that GetStatistics lists."""

    @abstractmethod
    def all_rules(self) -> ItemLists:
        """Return the rules as arrays, the likeliest first."""

    @abstractmethod
    def all_itemsets(self) -> ItemLists:
        """Return the listed itemsets as arrays, the commonest first."""

    @abstractmethod
    def list_rules(
        self, page: RulePage, least_probability: float, least_importance: float
    ) -> pa.Table:
        """Return a page of the rules that reach both thresholds."""

    @abstractmethod
    def list_itemsets(self, page: RulePage, least_size: int, least_support: float) -> pa.Table:
        """Return a page of the itemsets that reach both thresholds."""


def target_state_count(attributes: Attributes, target: int) -> int:
    """Return how many states a saved model's target has. Raise ValueError if it is no target."""
    require(0 <= target < len(attributes) and attributes.is_target[target])
    return int(attributes.state_counts[target])
