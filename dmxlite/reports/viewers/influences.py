"""How each value of each input shifts a prediction between two outcomes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from dmxlite.algorithms.model import Predictor
from dmxlite.cases.attributes import Attribute, Attributes
from dmxlite.cases.blocks import Block
from dmxlite.cases.encoder import Encoder
from dmxlite.common.arrays import Floats, Mask, offsets_of
from dmxlite.reports.viewers.attributes import (
    ShownValue,
    normal_shares,
    shown_values_of,
    stand_ins_for_unknown,
)
from dmxlite.reports.viewers.content import ContentNodes
from dmxlite.runtime.monitor import Monitor

Inputs: TypeAlias = Mapping[int, ShownValue]  # By attribute. The others are unknown.
_LEAST_PROBABILITY = 1e-300
_FIGURES = "Scores NodeProbability1 NodeProbability2 MarginalProbability1 MarginalProbability2"
INFLUENCES = pa.schema(
    {"Attributes": pa.string(), "Values": pa.string()}
    | dict.fromkeys(_FIGURES.split(), pa.float64())
)


class Sides(NamedTuple):
    """Two sets of a target's outcomes, which are Missing and then its states or ranges."""

    masks: Sequence[Mask]
    edges: Sequence[float] = ()  # Between the ranges, if the target is a number.


def influence_table(
    model: Predictor,
    content: ContentNodes,
    target: Attribute,
    sides: Sides,
    inputs: Sequence[Attribute],
    fixed: Inputs,
    least_probability: float,
    monitor: Monitor,
) -> pa.Table:
    """Score how far each value of each input favours one side over the other, the strongest first.

    A score is the change that the value makes to the log odds between the sides, scaled so that
    the largest is 100. It is measured from the same prediction without that input, never from the
    training share.
    """

    def chances(cases: Sequence[Inputs]) -> Floats:
        block = _block(model.attributes, cases)
        return _outcomes(model, target, sides.edges, block) @ np.transpose(sides.masks)

    names: list[str] = []
    labels: list[str] = []
    parts = [np.zeros((2, 0, 2))]  # [with the value or without it, row, side]
    for attribute in inputs:
        monitor.check()
        if attribute.index not in fixed:
            shown_values = shown_values_of(model.attributes, attribute)
            unknown, shares = stand_ins_for_unknown(content, attribute)
            names += [attribute.name] * len(shown_values)
            labels += [shown.label for shown in shown_values]
            tried = chances([{**fixed, attribute.index: shown} for shown in shown_values + unknown])
            with_values, without = np.split(tried, [len(shown_values)])
            parts.append(np.array(np.broadcast_arrays(with_values, shares @ without)))
    after, before = np.maximum(np.concatenate(parts, axis=1), _LEAST_PROBABILITY)
    scores = np.log(after / before) @ [1, -1]
    rows = np.flatnonzero(after.max(axis=1) >= least_probability)
    scores *= 100 / (np.abs(scores[rows]).max(initial=0) or 1)
    columns = [names, labels, scores, *after.T, *before.T]
    return pa.table(columns, schema=INFLUENCES).take(
        rows[np.argsort(-np.abs(scores[rows]), kind="stable")]
    )


def _outcomes(model: Predictor, target: Attribute, edges: Sequence[float], block: Block) -> Floats:
    """Predict chances [case, outcome]: of Missing, and then of the target's states or ranges."""
    prediction = model.predict(block, target.index)
    states = prediction.rows_of(prediction.probability)
    if prediction.mean is None or prediction.variance is None:
        return states
    shares = normal_shares(edges, prediction.mean, prediction.variance)
    return np.column_stack([states[:, 0], shares.T * states[:, 1:]])


def _block(attributes: Attributes, cases: Sequence[Inputs]) -> Block:
    """Encode made-up cases, which must all give values to the same attributes."""
    block = Encoder(attributes, {})(range(len(cases)))
    entries = np.zeros(len(cases), dtype=np.int64)
    items, values = [], []
    for case, inputs in enumerate(cases):
        for index, shown in sorted(inputs.items()):
            block.supplied[index] = True
            if index < len(block.codes):
                block.codes[index, case] = shown.state
            elif index < attributes.dense_count:
                block.numbers[index - len(block.codes), case] = shown.number
            elif shown.state:
                entries[case] += 1
                items.append(index)
                values.append(shown.number if attributes.is_continuous[index] else shown.state)
    return replace(
        block,
        offsets=offsets_of(entries),
        items=np.array(items, dtype=np.int32),
        values=np.array(values, dtype=np.float64),
    )
