"""PredictExplanation, which says how much each input moved a prediction; its baseline and scale."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.explain.explainer import Explainer, Explanation
from dmxlite.cases.attributes import UNSEEN, Attributes, Existence, SequenceField, TableField
from dmxlite.cases.blocks import Block, Texts, take_cases, values_of
from dmxlite.cases.conversion import convert_column
from dmxlite.cases.schema import DataType
from dmxlite.cases.store import from_numbers
from dmxlite.common.arrays import Floats, Indices, offsets_of
from dmxlite.engine.binder.context import whole_number
from dmxlite.engine.binder.functions import (
    ASKING_A_TREE,
    FunctionCall,
    function,
    without_predict,
)
from dmxlite.engine.evaluator.frames import Frame, TableColumn
from dmxlite.engine.evaluator.values import Bound, Heading, TableType
from dmxlite.engine.functions.anomalies import anomaly_scorer
from dmxlite.engine.functions.statistics import Target, bind_state, codes_of, target_of
from dmxlite.engine.query.batches import PredictionBatch
from dmxlite.engine.query.prediction_scope import prediction_scope
from dmxlite.errors import BindError, bracket
from dmxlite.syntax import nodes

CONTRIBUTIONS = TableType(
    (
        Heading("Attribute", DataType.TEXT),
        Heading("Value", DataType.TEXT),
        Heading("Contribution", DataType.DOUBLE),
    )
)
# For each row of a frame: the attribute to explain, and its state. Either may be UNSEEN.
Asker: TypeAlias = Callable[[Frame], tuple[Indices, Indices]]
# However much work a case is, batches keep a few hundred: fewer would only be slower.
_MOST_WORK = 2**14
_explaining = partial(
    function, query=ASKING_A_TREE, applies_to=lambda algorithm: not algorithm.forecasts
)


@_explaining(
    "PredictExplanation",
    "[column [, n [, state]]]",
    "The n inputs that moved a prediction most, with their values and contributions; 0 is all. "
    "By default it explains the predicted state. For a nested table, `state` is an item. "
    "To explain PredictAnomaly(), write it in place of the column, or leave the column out.",
    example="PredictExplanation(Bought, 3)",
    gives_table=True,
)
def _explanation(call: FunctionCall) -> Bound:
    rest = _after_subject(call)
    explanations, most_rows = _explanations(call, rest[1:]), 0
    if rest:
        if not isinstance(node := rest[0], nodes.Literal | nodes.Parameter):
            raise call.error("n must be a number, or 0 for all", node)
        most_rows = whole_number(call.scope.context.value(node), "n", node.span)
    return Bound(CONTRIBUTIONS, partial(explanations.tables, most_rows=most_rows))


@_explaining(
    "ExplanationBaseline",
    "[column [, state]]",
    "What PredictExplanation's contributions are added to, to give the prediction.",
    example="ExplanationBaseline(Bought)",
)
def _baseline(call: FunctionCall) -> Bound:
    return Bound(DataType.DOUBLE, _explanations(call, _after_subject(call)).baselines)


@_explaining(
    "ExplanationScale",
    "[column [, state]]",
    "The scale of the baseline and contributions: 'value', 'probability' or 'log odds'.",
    example="ExplanationScale(Bought)",
)
def _scale(call: FunctionCall) -> Bound:
    return Bound(DataType.TEXT, _explanations(call, _after_subject(call)).scales)


def _after_subject(call: FunctionCall) -> Sequence[nodes.Expression]:
    """Return the arguments after the one that says what to explain. An anomaly needs none."""
    if not prediction_scope(call).model.algorithm.finds_anomalies:
        if not call.arguments:
            raise call.error("name the column whose prediction is to be explained")
        return call.arguments[1:]
    match call.arguments:
        case nodes.Function(name, ()), *rest if name.key == "predictanomaly":
            return rest
        case nodes.Reference() | nodes.Function() as column, *_:
            raise call.error("this model has only PredictAnomaly() to explain", column)
    return call.arguments


def _of_anomalies(call: FunctionCall) -> "Explanations":
    model = anomaly_scorer(call)

    def ask(frame: Frame) -> tuple[Indices, Indices]:
        alike = np.zeros(frame.length, dtype=np.int64)
        return alike, alike

    return Explanations(model.attributes, lambda _: model.anomaly_explainer(), ask)


def _explanations(call: FunctionCall, state: Sequence[nodes.Expression]) -> "Explanations":
    scope = prediction_scope(call)
    if scope.model.algorithm.finds_anomalies:
        if state:
            raise call.error("an anomaly has no state", state[0])
        return _of_anomalies(call)
    explaining = partial(Explanations, scope.predictor.attributes, scope.predictor.explainer)
    target = target_of(call, without_predict(call.arguments[0]))
    if not isinstance(target, Target):
        scope.reserve_cells(_MOST_WORK)
        return explaining(_ask_for_item(call, target, state))
    ask = _ask_for_state(target, bind_state(call, target, state[0]) if state else None)
    explanations = explaining(ask)
    explainer = explanations.explainer(target.index)
    scope.reserve_cells(max(min(explainer.work, _MOST_WORK), len(explainer.inputs)))
    return explanations


def _ask_for_state(target: Target, state: Bound | None) -> Asker:
    def ask(frame: Frame) -> tuple[Indices, Indices]:
        targets, cases = np.full(frame.length, target.index), frame.outermost
        if target.field.is_continuous:
            return targets, np.ones_like(targets)
        if state:
            return targets, codes_of(state, frame, target.code)
        return targets, target.states(cases.subject_as(PredictionBatch))[cases.positions]

    return ask


def _ask_for_item(
    call: FunctionCall, table: TableField | SequenceField, item: Sequence[nodes.Expression]
) -> Asker:
    """Ask about an item of a nested table.

    What is explained is the chance that its row is there.
    """
    name, span = bracket(table.name), call.arguments[0].span
    if isinstance(table, SequenceField):
        hint = "PredictSequence with INCLUDE_STATISTICS gives the chance of each step"
        raise BindError(f"the steps of {name} cannot be explained", span=span, hint=hint)
    existence = table.fields[0]
    if not (existence.is_target and isinstance(existence.coding, Existence)):
        hint = "put PREDICT after the table itself to have its items predicted"
        raise BindError(f"the columns of {name} cannot be explained", span=span, hint=hint)
    if not item:
        raise call.error(f"{name} is a nested table, so `state` must name one of its items")
    key = call.operand(item[0]).to(table.keys.data_type)

    def ask(frame: Frame) -> tuple[Indices, Indices]:
        keys = codes_of(key, frame, table.keys.code)
        targets = np.where(keys > 0, table.first + (keys - 1) * len(table.fields), UNSEEN)
        return targets, np.ones_like(targets)

    return ask


class _Contributions(NamedTuple):
    """The rows of some explanations' tables, one table after another."""

    attributes: Indices
    values: Floats
    contributions: Floats
    texts: Texts  # Where the attribute is a WORDS column; otherwise None.


@dataclass(frozen=True, eq=False)
class Explanations:
    """Evaluates one call of an explaining function. `ask` says what each row wants explained."""

    attributes: Attributes
    make_explainer: Callable[[int], Explainer]  # For a target.
    ask: Asker
    _explainers: dict[int, Explainer] = field(default_factory=dict)

    def explainer(self, target: int) -> Explainer:
        """Return the model's explainer for a target. It is made once."""
        if target not in self._explainers:
            self._explainers[target] = self.make_explainer(target)
        return self._explainers[target]

    def baselines(self, frame: Frame) -> pa.Array:
        """Return, for each row, the number that its contributions are added to."""
        baselines = np.full(frame.length, np.nan)
        for rows, cases, explainer, state in self._groups(frame):
            one_case = take_cases(_block_of(frame), cases[:1])
            baselines[rows] = explainer.explain(one_case, state).baseline
        return from_numbers(baselines, DataType.DOUBLE)

    def scales(self, frame: Frame) -> pa.Array:
        """Return, for each row, the name of the scale that its contributions are on."""
        scales = np.full(frame.length, None)
        for rows, _, explainer, _ in self._groups(frame):
            scales[rows] = explainer.scale.value
        return pa.array(scales, pa.string())

    def tables(self, frame: Frame, most_rows: int) -> TableColumn:
        """Return each row's table of contributions, the largest first whatever their sign.

        Those of 0 are left out. A `most_rows` of 0 keeps all the others.
        """
        starts, lengths = np.zeros((2, frame.length), dtype=np.int64)
        none = np.zeros(0, dtype=np.int64), np.zeros(0), np.zeros(0), np.zeros(0, dtype=object)
        parts, total = [_Contributions(*none)], 0
        for rows, cases, explainer, state in self._groups(frame):
            block = take_cases(_block_of(frame), cases)
            explanation = explainer.explain(block, state)
            lengths[rows], listed = _largest_contributions(
                block, explainer.inputs, explanation, most_rows
            )
            starts[rows] = total + offsets_of(lengths[rows])[:-1]
            total += len(listed.attributes)
            parts.append(listed)
        offsets = offsets_of(lengths)
        order = np.repeat(starts - offsets[:-1], lengths) + np.arange(total)
        listed = _Contributions(*(np.concatenate(each)[order] for each in zip(*parts, strict=True)))
        columns = (
            lambda: self._names.take(listed.attributes),
            lambda: self._spelt(listed),
            lambda: pa.array(listed.contributions),
        )
        return TableColumn(offsets, Frame.of(total, lambda position: columns[position]()))

    def _groups(self, frame: Frame) -> Iterator[tuple[Indices, Indices, Explainer, int]]:
        """Yield each set of rows that ask the same thing, with their cases, explainer and state."""
        targets, states = self.ask(frame)
        is_known, cases = (targets != UNSEEN) & (states != UNSEEN), frame.outermost.positions
        for target in np.unique(targets[is_known]).tolist():
            for state in np.unique(states[is_known & (targets == target)]).tolist():
                rows = np.flatnonzero((targets == target) & (states == state))
                yield rows, cases[rows], self.explainer(target), state

    @cached_property
    def _names(self) -> pa.Array:
        sequence = self.attributes.sequence
        return pa.array(
            [*(attribute.name for attribute in self.attributes), sequence.name if sequence else ""]
        )

    @cached_property
    def _labels(self) -> pa.Array:
        """The labels of all attributes' states, laid out by `state_offsets`; then NULL, for a
        sequence.
        """
        labels = [label for attribute in self.attributes for label in attribute.labels]
        return pa.array([*labels, None], pa.string())

    def _spelt(self, listed: _Contributions) -> pa.Array:
        """Return each listed input's value as text."""
        attributes, values = self.attributes, listed.values
        is_number = np.append(attributes.is_continuous, False)[listed.attributes]
        states = np.where(is_number, 0, values).astype(np.int64)
        positions, texts = attributes.state_offsets[listed.attributes] + states, [self._labels]
        numbers = np.flatnonzero(is_number & ~np.isnan(values))
        kinds = self._data_types[listed.attributes[numbers]]
        for kind in np.unique(kinds).tolist():
            rows = numbers[kinds == kind]
            positions[rows] = sum(map(len, texts)) + np.arange(len(rows))
            texts.append(_spelt_numbers(values[rows], list(DataType)[kind]))
        if attributes.worded:
            rows = np.flatnonzero(listed.texts)
            positions[rows] = sum(map(len, texts)) + np.arange(len(rows))
            texts.append(pa.array(listed.texts[rows], pa.string()))
        return pa.concat_arrays(texts).take(positions)

    @cached_property
    def _data_types(self) -> Indices:
        kinds = list(DataType)
        return np.array(
            [kinds.index(attribute.field.coding.data_type) for attribute in self.attributes]
        )


def _block_of(frame: Frame) -> Block:
    return frame.outermost.subject_as(PredictionBatch).block


def _largest_contributions(
    block: Block, inputs: Indices, explanation: Explanation, most_rows: int
) -> tuple[Indices, _Contributions]:
    """Return each case's number of rows, and the rows. A case without a prediction has none."""
    sizes = np.abs(explanation.contributions.T, order="C")
    sizes[~np.isfinite(sizes).all(axis=1)] = 0
    ranked = np.argsort(-sizes, axis=1, kind="stable")[:, : most_rows or None]
    lengths = np.minimum(np.count_nonzero(sizes, axis=1), ranked.shape[1])
    cases, places = np.nonzero(np.arange(ranked.shape[1]) < lengths[:, None])
    rows, read = ranked[cases, places], inputs[inputs < len(block.attributes)]
    values = np.zeros(explanation.contributions.shape)
    values[: len(read)] = values_of(block, read)
    cells = rows * len(block) + cases
    texts = np.full(len(rows), None)
    for index in block.attributes.worded:
        is_own = inputs[rows] == index
        texts[is_own] = block.texts_of(index)[cases[is_own]]
    return lengths, _Contributions(
        inputs[rows], values.take(cells), explanation.contributions.take(cells), texts
    )


def _spelt_numbers(numbers: Floats, data_type: DataType) -> pa.Array:
    typed = from_numbers(numbers, data_type)
    return typed.cast(pa.string()) if data_type.is_number else convert_column(typed, DataType.TEXT)
