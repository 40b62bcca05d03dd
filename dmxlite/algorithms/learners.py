"""What the algorithms that scikit-learn trains share: a separate learner for each target.

`learn_each` gives each target its cases and inputs, and `LearnersModel` holds what comes of them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from dmxlite.algorithms.content import Content, ContentNode, NodeType, overall_histogram
from dmxlite.algorithms.deviations import Ageing, aged, aged_estimate
from dmxlite.algorithms.forms.building import formula, smoothing, softmax_scores
from dmxlite.algorithms.forms.expressions import Definitions, Expression, Operator
from dmxlite.algorithms.forms.scorings import Estimate, Scores, Sum, TreeForm
from dmxlite.algorithms.model import target_state_count
from dmxlite.algorithms.per_target import PerTargetModel
from dmxlite.algorithms.predictions import Prediction, smoothed_prediction
from dmxlite.algorithms.selection import Selected
from dmxlite.cases.attributes import Attributes
from dmxlite.cases.blocks import Block
from dmxlite.cases.splits import Split
from dmxlite.cases.validation import require, require_rising
from dmxlite.cases.weights import scaled_weights
from dmxlite.common.arrays import Floats, Indices, Mask
from dmxlite.errors import OperationalError, bracket
from dmxlite.limits import MOST_LEARNER_CELLS
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map, run_detached

_ROOT_ID = "0"
_FEW_CASES = 20


@dataclass(frozen=True, eq=False, kw_only=True)
class Learner(ABC):
    """What was learnt about one target, such as a forest or a fitted estimator."""

    target: int
    classes: Indices  # The target's states that were learnt, rising. Empty if it is continuous.
    case_count: int  # The training cases with an answer.
    # A continuous target's errors have the variance `variance + growth * (estimate - centre)²`.
    variance: float
    growth: float = 0.0
    centre: float = 0.0

    @abstractmethod
    def outputs(self, block: Block) -> Floats:
        """Return probabilities as [case, class], or a continuous target's values as [case, 1]."""

    @abstractmethod
    def describe(self) -> str:
        """Say in a line what was learnt."""

    @abstractmethod
    def nodes(self, attributes: Attributes, parent: str) -> Iterable[ContentNode]:
        """List the nodes below the target's, whose id is `parent` and starts each of theirs."""

    def validate(self, attributes: Attributes) -> None:
        """Raise ValueError unless this saved learner's classes suit its target."""
        require_rising(self.classes, target_state_count(attributes, self.target))
        is_number = attributes.is_continuous[self.target]
        require(self.case_count > 0)
        require(not len(self.classes) if is_number else len(self.classes) > 1)

    def prediction(self, block: Block, ageings: Sequence[Ageing]) -> Prediction:
        """Turn the outputs into a prediction: smoothed probabilities, or a mean with a variance."""
        attributes, outputs = block.attributes, self.outputs(block)
        not_null = attributes[self.target].field.not_null
        if len(self.classes):
            posterior = np.zeros((len(block), attributes.state_counts[self.target]))
            posterior[:, self.classes] = outputs
            return smoothed_prediction(posterior, self.case_count, not_null=not_null)
        is_nested = self.target >= attributes.dense_count
        presence = self.case_count / attributes.marginals.case_count if is_nested else 1.0
        return smoothed_prediction(
            np.array([[1 - presence, presence]]),
            self.case_count,
            not_null=not_null,
            outcomes=np.zeros(len(block), dtype=np.int64),
            mean=outputs[:, 0],
            variance=aged(self._variances(outputs[:, 0]), block, ageings),
        )

    def log_odds_form(
        self, attributes: Attributes, sums: tuple[Sum, ...], definitions: Definitions
    ) -> Scores:
        """Describe, for an export, the `prediction` from each class's log odds, or the second's."""
        field, sums = attributes.dense[self.target], (Sum(0.0), *sums) if len(sums) == 1 else sums
        return softmax_scores(field, self.case_count, sums, self.classes.tolist(), definitions)

    def number_form(
        self,
        attributes: Attributes,
        total: Sum,
        ageings: Sequence[Ageing],
        definitions: Definitions,
        widening: Expression = None,
    ) -> TreeForm:
        """Describe, for an export, the `prediction` of a number that `total` estimates."""
        variance: Expression = self.variance
        if self.growth:
            gap = definitions.define("gap", Operator.SUBTRACT(total.expression, self.centre))
            variance = Operator.ADD(
                variance, Operator.MULTIPLY(self.growth, Operator.MULTIPLY(gap, gap))
            )
        if widening is not None:
            variance = Operator.MULTIPLY(variance, widening)
        presence = sum(smoothing(attributes.dense[self.target], self.case_count))
        return formula(aged_estimate(Estimate(total, presence, variance), attributes, ageings))

    def _variances(self, estimates: Floats) -> Floats:
        if not self.growth:
            return np.full(len(estimates), self.variance)
        return self.variance + self.growth * (estimates - self.centre) ** 2


_Learner = TypeVar("_Learner", bound=Learner)


@dataclass(frozen=True, eq=False)
class LearnersModel(PerTargetModel[_Learner]):
    """A model of learners. Its content has a node for each, above the learner's own nodes."""

    learners: tuple[_Learner, ...]

    def parts(self) -> tuple[_Learner, ...]:
        return self.learners

    def predict_with(self, learner: _Learner, block: Block) -> Prediction:
        """Ask the learner, unless the query gives no input at all. Then guess."""
        if (block.supplied & self._inputs[learner.target]).any():
            return learner.prediction(block, self.ageings[learner.target])
        return self.guess(block, learner.target)

    def content(self) -> Content:
        attributes = self.attributes
        root = ContentNode(
            node_unique_name=_ROOT_ID,
            parent_unique_name=None,
            node_type=NodeType.MODEL,
            node_probability=1,
            node_support=attributes.marginals.case_count,
        )
        nodes = [root]
        for learner in self.learners:
            target = attributes[learner.target]
            own = ContentNode(
                node_unique_name=f"{_ROOT_ID}{target.index:08x}",
                parent_unique_name=_ROOT_ID,
                node_type=NodeType.LEARNER,
                attribute_name=target.name,
                node_caption=target.name,
                node_description=learner.describe(),
                node_probability=1,
                marginal_probability=1,
                node_distribution=overall_histogram(attributes, target.index),
                node_support=learner.case_count,
                msolap_model_column=target.column,
                msolap_node_short_caption=target.short_name,
            )
            nodes += [own, *learner.nodes(attributes, own.node_unique_name)]
        return Content.of_nodes(nodes)

    @cached_property
    def _inputs(self) -> dict[int, Mask]:
        return {target: self.attributes.inputs_for(target) for target in self.by_target}


def input_node(
    attributes: Attributes, index: int, parent: str, description: str, score: float = 0
) -> ContentNode:
    """Make the content node for one of a learner's inputs."""
    attribute = attributes[index]
    return ContentNode(
        node_unique_name=f"{parent}0{index:08x}",
        parent_unique_name=parent,
        node_type=NodeType.INPUT_ATTRIBUTE,
        attribute_name=attribute.name,
        node_caption=attribute.name,
        node_description=description,
        node_support=attributes.counts_of(index)[1:].sum(),
        msolap_model_column=attribute.column,
        msolap_node_score=score,
        msolap_node_short_caption=attribute.short_name,
    )


@dataclass(frozen=True, eq=False)
class LearningTask:
    """One target to learn, with its inputs and answers. It varies, and has at least one input."""

    attributes: Attributes
    target: int
    inputs: Indices
    known: Mask  # Per training case: whether it has an answer.
    answers: NDArray[Any]  # Per known case: a position in `classes`, or a number.
    classes: Indices
    split: Split  # Of the known cases.
    weights: Floats | None = None  # Per known case, averaging 1; None if all weigh the same.

    @property
    def name(self) -> str:
        """The target's name in brackets, for messages."""
        return bracket(self.attributes[self.target].name)


def learn_each(
    blocks: Sequence[Block],
    split: Split,
    selected: Selected,
    learn: Callable[[LearningTask, Monitor], _Learner | None],
    monitor: Monitor,
    stops_soon: bool = False,
) -> tuple[_Learner, ...]:
    """Call `learn` for each selected target that can be learnt, and return the learners.

    The work is done on a thread that Ctrl-C can leave behind. If `learn` `stops_soon` once it is
    cancelled, Python waits for that before it exits. A lone target reports its own progress, and
    may use every thread.
    """
    targets = selected.targets.tolist()

    def learn_all(own: Monitor) -> tuple[_Learner, ...]:
        quiet = own if len(targets) == 1 else replace(own, on_progress=None)

        def learn_one(target: int) -> _Learner | None:
            quiet.check()
            task = _task(blocks, split, selected.inputs, target, quiet)
            return learn(task, quiet) if task else None

        learners = own.tracked("fitting", ordered_map(learn_one, targets), len(targets))
        return tuple(filter(None, learners))

    return run_detached(learn_all, monitor, daemon=not stops_soon)


def limit_matrix_size(case_count: int, column_count: int) -> None:
    """Refuse to give scikit-learn more numbers at once than the limit allows."""
    if case_count * column_count > MOST_LEARNER_CELLS:
        raise OperationalError(
            f"{case_count:,} cases by {column_count:,} columns are more than the "
            f"{MOST_LEARNER_CELLS:,} numbers that scikit-learn is given at once",
            hint="lower MAXIMUM_INPUT_ATTRIBUTES or MAXIMUM_STATES, or filter the cases",
        )


def _task(
    blocks: Sequence[Block], split: Split, inputs: Indices, target: int, monitor: Monitor
) -> LearningTask | None:
    """Gather a target's inputs and answers. Return None if there is nothing to learn from them."""
    attributes = blocks[0].attributes
    inputs = inputs[attributes.inputs_for(target)[inputs]]
    if not len(inputs):
        return None
    if attributes.is_continuous[target]:
        if not attributes.marginals.variances[target]:
            return None
        numbers = np.concatenate([block.numbers_of(target) for block in blocks])
        known = ~np.isnan(numbers)
        return LearningTask(
            attributes,
            target,
            inputs,
            known,
            numbers[known],
            np.zeros(0, dtype=np.int64),
            split[known],
            _weights(blocks, known),
        )
    is_class = attributes.counts_of(target) > 0
    is_class[0] &= attributes.learns_missing(target)
    if is_class.sum() < 2:
        return None
    states = np.concatenate([block.states_of(target) for block in blocks])
    known = is_class[states]
    if known.sum() > _FEW_CASES and 2 * is_class.sum() > known.sum():
        name = bracket(attributes[target].name)
        monitor.notice(
            f"{name} left to the overall distribution: it has under 2 cases per state", loss=None
        )
        return None
    answers = (is_class.cumsum() - 1)[states[known]]
    classes, weights = np.flatnonzero(is_class), _weights(blocks, known)
    return LearningTask(attributes, target, inputs, known, answers, classes, split[known], weights)


def _weights(blocks: Sequence[Block], known: Mask) -> Floats | None:
    parts = [block.weights for block in blocks if block.weights is not None]
    return scaled_weights(np.concatenate(parts)[known]) if parts else None
